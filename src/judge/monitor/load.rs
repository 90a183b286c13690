//! A monitor as it is written, and its checks.

use serde::Deserialize;
use smol_str::SmolStr;

use super::event_pattern::{EventPatternText, fixed_by};
use super::machine::MachineProperty;
use super::precedence::Precedence;
use super::protocol::Protocol;
use super::rate::Rate;
use super::response::BoundedResponse;
use super::safety::Safety;
use super::{EventPattern, Monitor, Property};
use crate::device::{Effect, LoadContext, Machine, MachineText, Trigger};
use crate::lang::{At, Content, Duration, Expression, Many, Named, Node, Result, Scope, Value, suggest};

/// The key that makes each kind of monitor, and the others that it takes.
const KINDS: [(&str, &[&str]); 8] = [
    ("then", &["when", "within", "not_before", "unless", "one_to_one"]),
    ("preceded_by", &["when", "within", "one_to_one"]),
    ("never", &[]),
    ("always", &["holds"]),
    ("silence", &["at_most", "for_each"]),
    ("count", &["at_least", "at_most", "per", "for_each"]),
    ("machine", &["within", "inputs_by", "outputs"]),
    ("trace", &["events", "where", "must_finish", "most_alternatives"]),
];

const MOST_COUNTED: i64 = 1_000_000_000;
const USUAL_ALTERNATIVES: i64 = 1000;
const MOST_ALTERNATIVES: i64 = 100_000;
const MOST_EXPECTED: usize = 1_000_000;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Monitor")]
pub(crate) struct MonitorText {
    /// The event that triggers it.
    when: Option<At<EventPatternText>>,
    /// The answer that each trigger must get.
    then: Option<At<EventPatternText>>,
    /// The deadline.
    within: Option<Node>,
    /// The earliest that an answer may come.
    not_before: Option<Node>,
    /// Events that cancel the need for an answer.
    #[serde(default)]
    unless: Many<At<EventPatternText>>,
    /// Whether each trigger needs an answer of its own.
    one_to_one: Option<Node>,
    /// What must have come before each trigger.
    preceded_by: Option<At<EventPatternText>>,
    /// An event that must not happen.
    never: Option<At<EventPatternText>>,
    /// Events of which `holds:` must be true.
    always: Option<At<EventPatternText>>,
    holds: Option<Node>,
    /// Events that must not stop for longer than `at_most:`.
    silence: Option<At<EventPatternText>>,
    /// Events to count, `per:` a length of time.
    count: Option<At<EventPatternText>>,
    at_least: Option<Node>,
    at_most: Option<Node>,
    per: Option<Node>,
    for_each: Option<At<Named<Node>>>,
    /// A state machine that the messages must follow, or its file.
    #[schemars(with = "Option<crate::lang::OrShort<MachineText>>")]
    pub(crate) machine: Option<Node>,
    inputs_by: Option<Node>,
    #[serde(default)]
    outputs: Many<At<EventPatternText>>,
    /// A trace expression over `events:`.
    trace: Option<Node>,
    events: Option<At<Named<Node>>>,
    #[serde(default, rename = "where")]
    definitions: Named<Node>,
    must_finish: Option<Node>,
    most_alternatives: Option<Node>,
}

struct MonitorLoader<'l, 'c> {
    name: &'l At<SmolStr>,
    text: &'l MonitorText,
    context: &'l mut LoadContext<'c>,
}

impl Monitor {
    /// `text` is `node` once read, with any file that `machine:` names put in its place.
    pub(crate) fn load(name: &At<SmolStr>, node: &Node, text: &MonitorText, context: &mut LoadContext) -> Result<Self> {
        check_keys(node)?;
        context.scope.take_packet_parts();
        let mut loader = MonitorLoader { name, text, context };
        let property = match text {
            MonitorText { then: Some(then), .. } => loader.response(then)?,
            MonitorText { preceded_by: Some(before), .. } => loader.precedence(before)?,
            MonitorText { never: Some(event), .. } => {
                Property::Safety(Safety { event: loader.event(event)?.0, holds: None })
            }
            MonitorText { always: Some(event), .. } => {
                let (mut event, scope) = loader.event(event)?;
                let holds =
                    loader.need(&text.holds, "`holds:` beside `always:`, with what must be true of each message")?;
                let holds = Expression::condition(holds, &scope)?;
                if let Some(fields) = &mut event.fields {
                    fields.extend(holds.fields_of(loader.scope().locals()));
                }
                Property::Safety(Safety { event, holds: Some(holds) })
            }
            MonitorText { silence: Some(event), .. } => {
                let longest = loader.need(&text.at_most, "`at_most:`, with the longest silence allowed")?;
                loader.rate(event, 1, None, Some(loader.scope().period(longest)?))?
            }
            MonitorText { count: Some(event), .. } => loader.count(event)?,
            MonitorText { machine: Some(machine), .. } => loader.specification(machine)?,
            MonitorText { trace: Some(trace), .. } => loader.protocol(trace)?,
            _ => {
                let help = "add `then:` or `preceded_by:` to a `when:`, or use `never:`, `always:`, `silence:`, `count:`, `machine:` or `trace:`";
                return Err(name.place.error("this monitor does not say what must happen").help(help));
            }
        };
        Ok(Self { name: name.to_string(), property, roster: None, reads: context.scope.take_packet_parts() })
    }
}

fn check_keys(node: &Node) -> Result<()> {
    if let Content::Map(entries) = &node.content
        && let Some((kind, others)) = KINDS.iter().find(|(kind, _)| node.get(kind).is_some())
        && let Some((key, _)) = entries.iter().find(|(key, _)| key.value != *kind && !others.contains(&key.as_str()))
    {
        let error = key.place.error(format!("`{}:` does not go with `{kind}:`", key.value));
        return Err(error.maybe_help(suggest("", *others)));
    }
    Ok(())
}

impl MonitorLoader<'_, '_> {
    fn scope(&self) -> &Scope {
        &self.context.scope
    }

    fn need<'t, T>(&self, given: &'t Option<T>, what: &str) -> Result<&'t T> {
        given.as_ref().ok_or_else(|| self.name.place.error(format!("this monitor needs {what}")))
    }

    fn event(&self, text: &At<EventPatternText>) -> Result<(EventPattern, Scope)> {
        EventPattern::load(text, self.scope(), self.context)
    }

    fn when(&self) -> Result<EventPattern> {
        Ok(self.event(self.need(&self.text.when, "`when:`, with the event that triggers it")?)?.0)
    }

    fn related(&self, text: &At<EventPatternText>, when: &EventPattern) -> Result<EventPattern> {
        Ok(EventPattern::load(text, &when.as_trigger(self.context)?, self.context)?.0)
    }

    fn within(&self) -> Result<Duration> {
        self.scope().duration(self.need(&self.text.within, "`within:`, with how long an answer may take")?)
    }

    fn response(&self, then: &At<EventPatternText>) -> Result<Property> {
        let (when, within) = (self.when()?, self.within()?);
        let not_before = self.scope().optional_duration(&self.text.not_before)?.unwrap_or_default();
        if let Some(node) = &self.text.not_before
            && not_before > within
        {
            return Err(node.place.error(format!("no answer can come after {not_before} and yet within {within}")));
        }
        Ok(Property::Response(BoundedResponse {
            then: self.related(then, &when)?,
            unless: self.text.unless.0.iter().map(|unless| self.related(unless, &when)).collect::<Result<_>>()?,
            one_to_one: self.scope().flag(&self.text.one_to_one)?,
            when,
            within,
            not_before,
        }))
    }

    fn precedence(&self, before: &At<EventPatternText>) -> Result<Property> {
        let when = self.when()?;
        Ok(Property::Precedence(Precedence {
            before: self.related(before, &when)?,
            within: self.scope().optional_duration(&self.text.within)?,
            one_to_one: self.scope().flag(&self.text.one_to_one)?,
            when,
            again_within: None,
        }))
    }

    fn count(&self, event: &At<EventPatternText>) -> Result<Property> {
        let MonitorText { at_least, at_most, per, .. } = self.text;
        let scope = self.scope();
        if at_least.is_none() {
            self.need(at_most, "`at_most:` or `at_least:`, with a number of messages")?;
        }
        let least = at_least.as_ref().map_or(Ok(0), |node| scope.whole(node, "at_least", 0..=MOST_COUNTED))?;
        let most = at_most.as_ref().map(|node| scope.whole(node, "at_most", least..=MOST_COUNTED)).transpose()?;
        let per = scope.optional_period(per)?;
        self.rate(event, least as usize, most.map(|most| most as usize), per)
    }

    fn rate(
        &self,
        event: &At<EventPatternText>,
        at_least: usize,
        at_most: Option<usize>,
        per: Option<Duration>,
    ) -> Result<Property> {
        let event = self.event(event)?.0;
        let names: Vec<&SmolStr> = event.topic.shape().names().collect();
        let expected = match &self.text.for_each {
            Some(lists) => self.combinations(lists, &names)?,
            None if names.is_empty() => vec![Vec::new()],
            None => Vec::new(),
        };
        Ok(Property::Rate(Rate { event, at_least, at_most, per, expected }))
    }

    /// Every way to give each of `names` one of its listed values.
    fn combinations(&self, lists: &At<Named<Node>>, names: &[&SmolStr]) -> Result<Vec<Vec<SmolStr>>> {
        if let Some((name, _)) = lists.0.iter().find(|(name, _)| !names.contains(&&name.value)) {
            let error = name.place.error(format!("the topic captures no `+{}`", name.value));
            return Err(error.maybe_help(suggest(name, names)));
        }
        names.iter().try_fold(vec![Vec::new()], |combinations: Vec<Vec<SmolStr>>, name| {
            let list = lists.0.iter().find(|(listed, _)| listed.value == **name);
            let (_, node) =
                list.ok_or_else(|| lists.place.error(format!("`for_each:` needs a list for `{name}` too")))?;
            let Value::List(values) = self.scope().constant(node)? else {
                return Err(node.expected("a list of values"));
            };
            if combinations.len() * values.len() > MOST_EXPECTED {
                return Err(node.place.error(format!("`for_each:` can make at most {MOST_EXPECTED} combinations")));
            }
            let extend = |start: &Vec<SmolStr>| {
                values.iter().map(|value| [&start[..], &[value.to_string().into()]].concat()).collect::<Vec<_>>()
            };
            Ok(combinations.iter().flat_map(extend).collect())
        })
    }

    fn protocol(&self, trace: &Node) -> Result<Property> {
        let MonitorText { events, definitions, must_finish, most_alternatives, .. } = self.text;
        let events = self.need(events, "`events:`, with those that its `trace:` names")?;
        let most = most_alternatives.as_ref().map_or(Ok(USUAL_ALTERNATIVES), |most| {
            self.scope().whole(most, "most_alternatives", 1..=MOST_ALTERNATIVES)
        })?;
        Protocol::load(trace, events, definitions, most as usize, self.scope().flag(must_finish)?, self.context)
            .map(Property::Protocol)
    }

    fn specification(&mut self, node: &Node) -> Result<Property> {
        let machine = Machine::load_specification(&node.read::<MachineText>()?, self.context)?;
        let mut inputs = Vec::new();
        for trigger in machine.rules.iter().map(|rule| &rule.trigger) {
            match &trigger.value {
                Trigger::Received { pattern, .. } if !pattern.is_computed() => inputs.push(pattern.shape().clone()),
                Trigger::Received { .. } => {
                    let error = trigger.place.error("a monitor's input cannot have a computed level");
                    return Err(error.help("capture it, as in `+room`"));
                }
                Trigger::Action(_) | Trigger::Replay { .. } => {
                    return Err(trigger.place.error("a monitor sees only messages and time"));
                }
                _ => {}
            }
        }
        let in_all = |name: &&SmolStr| inputs.iter().all(|input| input.names().any(|known| known == *name));
        let key: Vec<SmolStr> =
            inputs.first().into_iter().flat_map(|first| first.names()).filter(in_all).cloned().collect();
        Ok(Property::Machine(MachineProperty {
            outputs: self.outputs(&machine, &key)?,
            inputs_by: self.text.inputs_by.as_ref().map(|by| fixed_by(by, self.scope())).transpose()?,
            within: self.within()?,
            machine,
            key,
            inputs,
        }))
    }

    /// Those that are listed, then a `sent:` for each other topic that the machine sends on.
    fn outputs(&self, machine: &Machine, key: &[SmolStr]) -> Result<Vec<EventPattern>> {
        let lacks =
            |output: &EventPattern| key.iter().find(|name| !output.topic.shape().names().any(|known| known == *name));
        let mut outputs: Vec<EventPattern> = Vec::new();
        for text in &self.text.outputs.0 {
            let output = self.event(text)?.0;
            if let Some(name) = lacks(&output) {
                let message = format!("this topic must capture `+{name}`, to tell which instance it belongs to");
                return Err(text.place.error(message));
            }
            outputs.push(output);
        }
        for effect in machine.effects() {
            let Effect::Send(send) = effect else { continue };
            if !outputs.iter().any(|output| output.topic.shape().covers(send.topic.shape())) {
                let output = EventPattern::sent(send.topic.capturing(key));
                if let Some(name) = lacks(&output) {
                    let message = format!("this output does not tell which `{name}` it belongs to");
                    let help = format!("make `${{{name}}}` a level of it, or list it under the monitor's `outputs:`");
                    return Err(send.topic.error(message).help(help));
                }
                outputs.push(output);
            }
        }
        Ok(outputs)
    }
}
