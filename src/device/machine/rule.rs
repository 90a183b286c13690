//! Checks one rule: its trigger, its conditions and its effects.

use smol_str::SmolStr;

use super::text::RuleText;
use super::{Branch, Clause, Contract, Effect, LoadContext, Machine, Owner, Power, Replay, Respond, Rule, Trigger};
use crate::lang::{At, Expression, Node, Pattern, Place, Result, Scope, Template, Type, suggest};

/// Loads one machine's rules, in order.
pub(super) struct RuleLoader<'l, 'c> {
    /// Complete except for its rules.
    pub(super) machine: &'l Machine,
    pub(super) count: usize,
    pub(super) owner: Owner,
    pub(super) context: &'l mut LoadContext<'c>,
    /// Whether the locals of the rule at hand come from outside the device.
    pub(super) from_outside: bool,
    /// Whether the rule at hand has a request to answer.
    pub(super) has_request: bool,
    /// Those of the rules so far.
    pub(super) contracts: Vec<Contract>,
}

impl RuleText {
    fn triggers(&self) -> Vec<(&'static str, &Node)> {
        let all = [
            ("received", &self.received),
            ("requested", &self.requested),
            ("every", &self.every),
            ("after", &self.after),
            ("timeout", &self.timeout),
            ("when", &self.when),
            ("action", &self.action),
            ("replay", &self.replay),
            ("connection", &self.connection),
            ("bind", &self.bind),
            ("unbind", &self.unbind),
        ];
        all.into_iter().filter_map(|(key, node)| Some((key, node.as_ref()?))).collect()
    }
}

impl RuleLoader<'_, '_> {
    pub(super) fn rule(&mut self, number: usize, text: &At<RuleText>, scope: &Scope) -> Result<Rule> {
        let (key, node) = match text.triggers()[..] {
            [only] => only,
            [] => {
                let help = "add `received:`, `requested:`, `every:`, `after:`, `timeout:`, `when:`, `action:`, `replay:`, `connection:`, `bind:` or `unbind:`";
                return Err(text.place.error("this rule does not say when it fires").help(help));
            }
            [(first, _), (second, node), ..] => {
                let message = format!("a rule has one trigger, but this has `{first}:` and `{second}:`");
                return Err(node.place.error(message).help("start another rule with `- `"));
            }
        };
        for (option, given, triggers) in [
            ("first", &text.first, &["every", "replay"][..]),
            ("jitter", &text.jitter, &["every", "after"]),
            ("qos", &text.qos, &["received"]),
        ] {
            if !triggers.contains(&key)
                && let Some(given) = given
            {
                return Err(given.place.error(format!("here, `{option}:` goes with `{}:`", triggers.join(":` or `"))));
            }
        }
        let mut inner = self.owner.running(scope);
        let timing = inner.clone();
        let length = |node: &Option<Node>| node.as_ref().map(|node| Template::length(node, &timing)).transpose();
        self.from_outside = matches!(key, "received" | "requested" | "action" | "replay" | "bind" | "unbind");
        self.has_request = key == "requested";
        let trigger = match key {
            "received" => {
                let pattern = Pattern::read(node, scope, 0)?;
                if pattern.shape().fixed_start().starts_with("$share/") {
                    let warning = node.place.error("a simulated device cannot share a subscription");
                    self.context.warnings.push(warning.help("leave out `$share/GROUP/`, or use a service"));
                }
                inner.add_local("msg", self.context.payload_type(pattern.shape()));
                inner.add_local("topic", Type::Text);
                pattern.declare_captures(&mut inner)?;
                inner.add_packet("packet");
                let qos = text.qos.as_ref().map_or(Ok(2), |qos| scope.whole(qos, "qos", 0..=2))? as u8;
                Trigger::Received { qos, declared: self.context.declared(pattern.shape()).cloned(), pattern }
            }
            "requested" if self.owner != Owner::Device => {
                return Err(node.place.error("only a device can answer HTTP, not a specification"));
            }
            "requested" if self.machine.http.is_none() => {
                return Err(node.place.error("this device does not answer HTTP").help("give it `http: true`"));
            }
            "requested" => {
                let pattern = Pattern::of_requests(node, scope, 0)?;
                inner.add_local("msg", Type::Any);
                inner.add_local("topic", Type::Text);
                pattern.declare_captures(&mut inner)?;
                inner.add_request("request");
                Trigger::Requested(pattern)
            }
            "every" => {
                inner.add_local("tick", Type::Number);
                let period = Template::period(node, &timing)?;
                Trigger::Every { period, first: length(&text.first)?, jitter: length(&text.jitter)? }
            }
            "after" => Trigger::After { delay: Template::length(node, &timing)?, jitter: length(&text.jitter)? },
            "timeout" => Trigger::Timeout(self.timer(&node.text()?, &node.place)?),
            "when" => {
                // With the clock and the dice, any mistake is of another kind.
                Expression::condition(node, &timing)?;
                let unfit = |_| {
                    node.place
                        .error("`when:` cannot read the clock, or be random")
                        .help("use `after:` or `every:`, with `if:`")
                };
                Trigger::When(Expression::condition(node, scope).map_err(unfit)?)
            }
            "connection" => match node.text()?.as_str() {
                word @ ("up" | "down") => Trigger::Connection(word == "up"),
                _ => return Err(node.expected("`up` or `down`")),
            },
            "bind" | "unbind" => {
                inner.add_local("peer", Type::Any);
                let Machine { peers, variables, .. } = self.machine;
                let names: Vec<_> = peers.iter().map(|peers| variables[peers.variable].name.clone()).collect();
                let list = find(&names, &node.text()?, &node.place, "list of peers", "declare it under `peers:`")?;
                Trigger::Peer { list, joins: key == "bind" }
            }
            "action" => {
                inner.add_local("input", Type::Any);
                Trigger::Action(node.text()?)
            }
            _ => {
                inner.add_local("tick", Type::Number);
                let replay = Replay::load(node, self.count, self.context, &mut inner)?;
                Trigger::Replay { replay, first: length(&text.first)? }
            }
        };
        let body = self.branch(text, &inner)?;
        self.contracts.extend(Contract::load_all(&text.requires, Clause::Requires(number), &inner)?);
        self.contracts.extend(Contract::load_all(&text.ensures, Clause::Ensures(number), &inner)?);
        if let Trigger::Replay { replay, .. } = &trigger
            && replay.topics.is_none()
            && body.effects.is_empty()
        {
            let help = "add a `send:` that uses `row`";
            return Err(text.place.error("this rule does nothing with the log's rows").help(help));
        }
        Ok(Rule { trigger: At { place: node.place.clone(), value: trigger }, body })
    }

    fn branch(&self, text: &At<RuleText>, scope: &Scope) -> Result<Branch> {
        let states = text.states.as_ref().map(|names| names.0.iter().map(|name| self.state(name)).collect());
        let (place, states) = (text.place.clone(), states.transpose()?);
        let body = |scope: &Scope, states| {
            let guard = text.guard.as_ref().map(|guard| Expression::condition(guard, scope)).transpose()?;
            Ok(Branch { place: text.place.clone(), states, guard, effects: self.effects(text, scope)? })
        };
        let Some(node) = &text.each else { return body(scope, states) };
        let ((names, list), mut inner) = (Expression::iteration(node, scope)?, scope.clone());
        if names.len() == 1 {
            inner.add_local("", Type::Number);
        }
        for (name, ty) in names.iter().zip(&[Type::Number, list.ty().item()][2 - names.len()..]) {
            inner.check_name(name, &node.place)?;
            inner.add_local(name, ty.clone());
        }
        let each = Effect::Each { list, locals: scope.locals(), branches: vec![body(&inner, None)?] };
        Ok(Branch { place, states, guard: None, effects: vec![each] })
    }

    /// In the order they were written.
    fn effects(&self, text: &RuleText, scope: &Scope) -> Result<Vec<Effect>> {
        let mut effects: Vec<(&Place, Effect)> = Vec::new();
        if let Some(set) = &text.set {
            for (name, node) in &set.0 {
                effects.push((&set.place, self.assignment(name, node, scope)?));
            }
        }
        if let Some(sends) = &text.send {
            for send in &sends.0 {
                effects.push((&sends.place, Effect::Send(self.context.send(send, scope, self.owner)?)));
            }
        }
        if let Some(node) = &text.respond {
            if !self.has_request {
                return Err(node.place.error("only a rule with `requested:` has a request to respond to"));
            }
            effects.push((&node.place, Effect::Respond(Box::new(Respond::load(node, scope)?))));
        }
        if let Some(node) = &text.act {
            let (attachment, action) = self.machine.attached_action(node)?;
            let input = text.with.as_ref().map(|input| Template::read(input, scope)).transpose()?;
            effects.push((&node.place, Effect::Act { attachment, action, input }));
        } else if let Some(node) = &text.with {
            return Err(node.place.error("`with:` goes with `act:`"));
        }
        if let Some(state) = &text.goto {
            effects.push((&state.place, Effect::Goto(self.state(state)?)));
        }
        if let Some(timers) = &text.start_timer {
            for (name, length) in &timers.0 {
                let timer = self.timer(name, &name.place)?;
                effects.push((&timers.place, Effect::StartTimer(timer, Template::length(length, scope)?)));
            }
        }
        if let Some(timers) = &text.stop_timer {
            for name in &timers.0 {
                effects.push((&timers.place, Effect::StopTimer(self.timer(name, &name.place)?)));
            }
        }
        for (node, sleeps) in [(&text.sleep, true), (&text.wake, false)] {
            if let Some(node) = node {
                effects.push((&node.place, Effect::Power(self.power(node, sleeps, scope)?)));
            }
        }
        if let Some(steps) = &text.sequence {
            effects.push((&steps.place, Effect::Do(self.branches(steps, scope)?)));
        }
        if let Some(choices) = &text.choose {
            let branches = self.branches(choices, scope)?;
            let last = branches.iter().position(|branch| branch.states.is_none() && branch.guard.is_none());
            if let Some(unreachable) = last.and_then(|last| choices.get(last + 1)) {
                let message = "this is never chosen, since the branch before it has no `if:` or `in:`";
                return Err(unreachable.place.error(message));
            }
            effects.push((&choices.place, Effect::Choose(branches)));
        }
        if let Some(choices) = &text.either {
            if choices.is_empty() {
                return Err(choices.place.error("there is nothing to pick from").help("list branches, each with `- `"));
            }
            effects.push((&choices.place, Effect::Either(self.branches(choices, scope)?)));
        }
        effects.sort_by_key(|(place, _)| place.position());
        Ok(effects.into_iter().map(|(_, effect)| effect).collect())
    }

    fn power(&self, node: &Node, sleeps: bool, scope: &Scope) -> Result<Power<Template>> {
        match (sleeps, node.text().is_ok_and(|word| word == "true")) {
            _ if self.owner != Owner::Device => Err(node.place.error("only a device can sleep, not a specification")),
            _ if self.machine.connection.through.is_some() => {
                Err(node.place.error(super::connection::NO_CONNECTION).help("give it a state in which it is silent"))
            }
            (true, true) => Ok(Power::Sleep(None)),
            (true, false) => Template::length(node, scope).map(Some).map(Power::Sleep),
            (false, true) => Ok(Power::Wake),
            (false, false) => Err(node.expected("`true`")),
        }
    }

    fn branches(&self, texts: &[At<RuleText>], scope: &Scope) -> Result<Vec<Branch>> {
        let branch = |text: &At<RuleText>| {
            let trigger = text.triggers().first().map(|(_, node)| *node);
            let options = [&text.first, &text.jitter, &text.qos, &text.requires, &text.ensures];
            if let Some(node) = trigger.or(options.into_iter().flatten().next()) {
                let message = "only a rule can have a trigger, a timing or a contract, not a branch inside one";
                return Err(node.place.error(message));
            }
            self.branch(text, scope)
        };
        texts.iter().map(branch).collect()
    }

    fn assignment(&self, name: &At<SmolStr>, node: &Node, scope: &Scope) -> Result<Effect> {
        let variables = &self.machine.variables;
        let Some(variable) = variables.iter().position(|variable| variable.name == name.value) else {
            let help = match name.as_str() {
                "state" if !self.machine.states.is_empty() => Some("change state with `goto:`".into()),
                _ => suggest(name, variables.iter().map(|variable| &variable.name)),
            };
            let error = name.place.error(format!("there is no variable `{}`", name.value));
            return Err(error.help("declare it under `vars:`").maybe_help(help));
        };
        if self.machine.peers.iter().any(|peers| peers.variable == variable) {
            return Err(name.place.error("a list of peers changes only as they join and leave"));
        }
        if self.machine.attachments.iter().any(|attachment| attachment.variable == variable) {
            return Err(name
                .place
                .error("an attached device cannot be set")
                .help("do one of its actions, with `act:`"));
        }
        if name.value == "client_id" && self.machine.connection.client_id.is_some() {
            return Err(name.place.error("a device keeps its `client_id` for the whole run"));
        }
        let value = Template::within(node, scope, name, &variables[variable].domain)?;
        Ok(Effect::Set { variable, from_outside: self.from_outside && value.reads_locals(), value })
    }

    fn state(&self, name: &At<String>) -> Result<usize> {
        find(&self.machine.states, name, &name.place, "state", "list it under `states:`")
    }

    fn timer(&self, name: &str, place: &Place) -> Result<usize> {
        find(&self.machine.timers, name, place, "timer", "add a rule with `timeout:` and this name")
    }
}

fn find(names: &[SmolStr], name: &str, place: &Place, noun: &str, otherwise: &str) -> Result<usize> {
    let missing =
        || place.error(format!("there is no {noun} `{name}`")).help(otherwise).maybe_help(suggest(name, names));
    names.iter().position(|known| known == name).ok_or_else(missing)
}
