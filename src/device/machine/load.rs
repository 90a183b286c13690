//! Checks a machine's states, variables and screen, and puts them together with its rules.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::rule::RuleLoader;
use super::text::VariableText;
use super::{
    Attachment, Clause, ConnectionSettings, Contract, Effect, Flow, LoadContext, Machine, MachineText, Owner, Peers,
    Power, Trigger, Variable, discovery,
};
use crate::lang::{At, Cause, Content, Domain, Expression, Many, Named, Node, Result, Scope, Template, is_name};

impl Machine {
    /// `count` devices will run it, which matters where each replays a log of its own.
    pub(crate) fn load_device(name: &str, text: &MachineText, count: usize, context: &mut LoadContext) -> Result<Self> {
        let mut scope = context.scope.clone();
        scope.add_position();
        Self::load(name, text, count, scope, Owner::Device, context)
    }

    /// A model for a monitor, which follows a single run of it.
    pub(crate) fn load_specification(text: &MachineText, context: &mut LoadContext) -> Result<Self> {
        let machine = Self::load_model(text, context)?;
        if let Some(either) = machine.effects().into_iter().find(|effect| matches!(effect, Effect::Either(_))) {
            let message = "a monitor cannot know which branch of `either:` the system took";
            let help = "use `choose:`, or test against this model with `mqrig model walk`";
            return Err(either.branches()[0].place.error(message).help(help));
        }
        Ok(machine)
    }

    pub(crate) fn load_model(text: &MachineText, context: &mut LoadContext) -> Result<Self> {
        let of_rules = text.rules.iter().flat_map(|rule| [&rule.jitter, &rule.connection]);
        let places = of_rules.chain([&text.count]).flatten().map(|node| &node.place);
        if let Some(place) = places.chain(text.connection.iter().map(|connection| &connection.place)).next() {
            return Err(place.error("only a device can have `count:`, `jitter:` or `connection:`, not a specification"));
        }
        let of_rules = text.rules.iter().flat_map(|rule| [&rule.requires, &rule.ensures]);
        let places = of_rules.chain([&text.invariant, &text.announce, &text.present]).flatten().map(|node| &node.place);
        if let Some(place) = places.chain(text.peers.0.iter().map(|(name, _)| &name.place)).next() {
            return Err(place.error("only a device can have contracts and peers, or come and go, not a specification"));
        }
        if let Some(node) = &text.http {
            return Err(node.place.error("only a device can answer HTTP, not a specification"));
        }
        let of_rules = text.rules.iter().flat_map(|rule| [&rule.when, &rule.act]);
        let places = of_rules.chain([&text.attached_to]).flatten().map(|node| &node.place);
        if let Some(place) = text.flow.iter().map(|flow| &flow.place).chain(places).next() {
            return Err(place.error("only a device can have `flow:`, `when:` or attachments, not a specification"));
        }
        Self::load("", text, 1, context.scope.clone(), Owner::Specification, context)
    }

    fn load(
        name: &str,
        text: &MachineText,
        count: usize,
        mut scope: Scope,
        owner: Owner,
        context: &mut LoadContext,
    ) -> Result<Self> {
        let states = states(&text.states)?;
        if !states.is_empty() {
            scope.add_state(states.clone());
        }
        let mut variables = Vec::new();
        if let Some(connection) = &text.connection {
            variables.extend(connection.declare_id(&mut scope, context)?);
        }
        for (name, node) in &text.vars.0 {
            let variable = variable(name, node, &owner.running(&scope))?;
            scope.add_variable(name, variable.domain.ty())?;
            variables.push(variable);
        }
        let peers = text.peers.0.iter().map(|(name, text)| Peers::load(name, text, &mut variables, &mut scope));
        let peers = peers.collect::<Result<_>>()?;
        let shows = shows(&text.show, &scope)?;
        let mut attachments = Vec::new();
        if let Some(node) = &text.attached_to {
            attachments = Attachment::load_all(node, count, &mut variables, &mut scope, context)?;
        }
        let own = &variables[..variables.len() - attachments.len()];
        let flow = text.flow.as_ref().map(|flow| Flow::load(flow, own, &scope)).transpose()?;
        let mut timers: Vec<SmolStr> = Vec::new();
        for name in text.rules.iter().filter_map(|rule| rule.timeout.as_ref()) {
            let name = name.text()?;
            if !timers.contains(&name) {
                timers.push(name);
            }
        }
        let mut connection =
            ConnectionSettings::load(text.connection.as_deref().unwrap_or(&Default::default()), &scope, context)?;
        let announcement = discovery::announcement(text, name, &mut connection, &scope, context)?;
        let contracts = Contract::load_all(&text.invariant, Clause::Invariant, &scope)?;
        let answers_http = context.scope.flag(&text.http)?;
        let http = if answers_http { text.http.as_ref().map(|node| node.place.clone()) } else { None };
        let mut machine = Self {
            states,
            variables,
            flow,
            attachments,
            shows,
            timers,
            rules: Vec::new(),
            connection,
            http,
            peers,
            announcement,
            contracts,
        };
        let mut loader = RuleLoader {
            machine: &machine,
            count,
            owner,
            context,
            from_outside: false,
            has_request: false,
            contracts: Vec::new(),
        };
        let rules = text.rules.iter().enumerate().map(|(number, rule)| loader.rule(number, rule, &scope));
        let (rules, contracts) = (rules.collect::<Result<_>>()?, loader.contracts);
        machine.rules = rules;
        machine.contracts.extend(contracts);
        machine.check_triggers()?;
        if (answers_http || machine.is_physical()) && text.connection.is_none() && !machine.uses_mqtt() {
            machine.connection.is_unused = true;
            machine.connection.at_first = Some(Power::Sleep(None));
        }
        Ok(machine)
    }

    fn uses_mqtt(&self) -> bool {
        let listens_or_replays = |trigger: &Trigger| {
            matches!(trigger, Trigger::Received { .. } | Trigger::Connection(_) | Trigger::Replay { .. })
        };
        self.rules.iter().any(|rule| listens_or_replays(&rule.trigger))
            || self.effects().iter().any(|effect| matches!(effect, Effect::Send(_) | Effect::Power(_)))
            || self.announcement.is_some()
            || !self.peers.is_empty()
    }

    /// Refuses rules that could never fire as their author meant.
    fn check_triggers(&self) -> Result<()> {
        let (mut changed, mut started) = (IndexSet::new(), FxHashSet::default());
        for effect in self.effects() {
            match effect {
                Effect::Set { variable, .. } => _ = changed.insert(*variable),
                Effect::StartTimer(timer, _) => _ = started.insert(*timer),
                _ => {}
            }
        }
        changed.extend(self.rates().iter().map(|(variable, _)| *variable));
        changed.extend(self.attachments.iter().map(|attachment| attachment.variable));
        let changing = |expression: &Expression| {
            if expression.is_constant_for_a_device() {
                return None;
            }
            let read = changed.iter().find(|variable| expression.reads_variable(**variable));
            read.map(|variable| &self.variables[*variable].name)
        };
        for expression in self.peers.iter().flat_map(|peers| peers.filter.iter().chain([peers.topics.expression()])) {
            if let Some(name) = changing(expression) {
                let message = format!("a peer is looked at only when it announces itself, but `{name}` changes");
                let help = "hold them all, and choose in the rules";
                return Err(expression.stuck(Cause::Logic, message).diagnostic().help(help));
            }
        }
        for At { place, value: trigger } in self.rules.iter().map(|rule| &rule.trigger) {
            match trigger {
                Trigger::Timeout(timer) if !started.contains(timer) => {
                    let name = &self.timers[*timer];
                    let help = format!("add `start_timer: {{{name}: 5s}}` to one");
                    return Err(place.error(format!("no rule starts the timer `{name}`")).help(help));
                }
                Trigger::Received { pattern, .. } => {
                    if let Some(name) = changing(pattern.expression()) {
                        let message = format!("a device subscribes once, at the start, but `{name}` changes");
                        let help = "capture that level with `+name`, and compare it in `if:`";
                        return Err(place.error(message).help(help));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn states(names: &[At<String>]) -> Result<Arc<[SmolStr]>> {
    for (at, name) in names.iter().enumerate() {
        if names[..at].iter().any(|earlier| earlier.value == name.value) {
            return Err(name.place.error(format!("the state `{}` is listed twice", name.value)));
        }
    }
    Ok(names.iter().map(|name| SmolStr::new(&name.value)).collect())
}

fn variable(name: &At<SmolStr>, node: &Node, scope: &Scope) -> Result<Variable> {
    let text = match node.content {
        Content::Map(_) if node.get("start").is_none() => {
            let help = "write `{start: 0, range: 0..9}`; a record goes under `start:`";
            return Err(name.place.error(format!("`{}` has no `start:`", name.value)).help(help));
        }
        Content::Map(_) => node.read()?,
        _ => VariableText { start: node.clone(), range: None, one_of: None },
    };
    let declared = match (&text.range, &text.one_of) {
        (Some(_), Some(choices)) => return Err(choices.place.error("a variable has `range:` or `one_of:`, not both")),
        (Some(range), None) => match Domain::read(range, scope)? {
            domain @ (Domain::Whole(..) | Domain::Real(..)) => Some(domain),
            _ => return Err(range.expected("a range such as `0..20`")),
        },
        (None, Some(choices)) => match Domain::read(choices, scope) {
            Ok(domain @ Domain::OneOf(_)) => Some(domain),
            _ => return Err(choices.expected("a list of choices")),
        },
        (None, None) => None,
    };
    let start = match &declared {
        Some(domain) => Template::within(&text.start, scope, name, domain)?,
        None => Template::initial(&text.start, scope)?,
    };
    let domain = declared.unwrap_or_else(|| Domain::Of(start.ty()));
    Ok(Variable { name: name.value.clone(), start, domain, nullable: text.start.is_null() })
}

/// A list of variables, or names with the expression that each shows.
pub(super) fn shown_nodes(node: &Option<Node>) -> Result<Vec<(At<SmolStr>, Node)>> {
    let names = |item: Node| match item.content {
        Content::Map(_) => Ok(item.read::<Named<Node>>()?.0),
        _ => Ok(vec![(At { place: item.place.clone(), value: item.text()? }, item)]),
    };
    match node {
        None => Ok(Vec::new()),
        Some(node @ Node { content: Content::Map(_), .. }) => names(node.clone()),
        Some(node) => Ok(node.read::<Many<Node>>()?.0.into_iter().map(names).collect::<Result<Vec<_>>>()?.concat()),
    }
}

fn shows(node: &Option<Node>, scope: &Scope) -> Result<Vec<(SmolStr, Expression)>> {
    let mut shows: Vec<(SmolStr, Expression)> = Vec::new();
    for (name, node) in shown_nodes(node)? {
        if !is_name(&name) || shows.iter().any(|(shown, _)| *shown == name.value) {
            let help = "list variables, or write `show:` as names and expressions, such as `hot: ${celsius > 30}`";
            return Err(name.place.error(format!("`{}` is not a new name", name.value)).help(help));
        }
        shows.push((name.value, Expression::bare(&node, scope)?));
    }
    Ok(shows)
}
