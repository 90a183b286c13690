//! The inputs of two machines: each topic, action and the passing of time, with the values that it brings.

use indexmap::IndexSet;
use smol_str::SmolStr;

use super::flow::{Flow, Holder};
use super::sort::{Sort, fresh_texts};
use super::{Input, Pair, SPECIFICATION, Undecided};
use crate::device::{Effect, Rule, Trigger};
use crate::lang::{Domain, Duration, Filter, Level, Payload, Type, Value, topic};
use crate::model::search::extended;
use crate::mqtt::Publication;

const MOST_TOPICS: usize = 200;
/// In one filter, beyond which two would be given the same level.
const MOST_WILDCARDS: usize = 8;

/// What an input is, apart from the values that it brings.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum InputKind {
    Topic(SmolStr),
    Action(SmolStr),
    Connection(bool),
    /// It brings microseconds, no more than any running timer has left.
    Wait,
}

/// The structure of the value that an input brings. The numbers are positions in `Ports::leaves`.
#[derive(Debug)]
pub(super) enum InputShape {
    Leaf(usize),
    /// An optional field has a leaf that says whether it is there: true, false, or null for a null in its place.
    Record(Vec<(SmolStr, Option<usize>, InputShape)>),
}

/// All the inputs on one topic, of one action, or of time passing.
#[derive(Debug)]
pub(super) struct Port {
    pub(super) kind: InputKind,
    pub(super) shape: InputShape,
}

/// One plain value in an input. Ports share the leaves that are alike.
#[derive(PartialEq)]
pub(super) struct Leaf {
    pub(super) holder: Holder,
    pub(super) sort: Sort,
    pub(super) is_presence: bool,
}

/// Every input that two machines are tried with.
#[derive(Default)]
pub(super) struct Ports {
    pub(super) ports: Vec<Port>,
    pub(super) leaves: Vec<Leaf>,
    /// Why these inputs do not stand for all, if they do not.
    pub(super) unproved: Option<Undecided>,
}

/// What the rules do with one port's value.
#[derive(Clone, Copy)]
struct Usage<'u> {
    kind: &'u InputKind,
    /// The path of each field that they read.
    reads: &'u [Vec<SmolStr>],
    flow: &'u Flow,
}

impl InputKind {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Topic(name) | Self::Action(name) => name.to_string(),
            Self::Connection(is_up) => Input::Connection(*is_up).to_string(),
            Self::Wait => "wait".into(),
        }
    }
}

impl InputShape {
    pub(super) fn leaves(&self) -> Vec<usize> {
        match self {
            Self::Leaf(leaf) => vec![*leaf],
            Self::Record(fields) => {
                fields.iter().flat_map(|(_, presence, shape)| presence.iter().copied().chain(shape.leaves())).collect()
            }
        }
    }

    fn value(&self, of: &impl Fn(usize) -> Value) -> Value {
        let field = |(name, presence, shape): &(SmolStr, Option<usize>, Self)| match presence.map(of) {
            Some(Value::Bool(false)) => None,
            Some(Value::Null) => Some((name.clone(), Value::Null)),
            _ => Some((name.clone(), shape.value(of))),
        };
        match self {
            Self::Leaf(leaf) => of(*leaf),
            Self::Record(fields) => Value::Record(fields.iter().filter_map(field).collect()),
        }
    }
}

impl Port {
    /// `of` gives each leaf's value.
    pub(super) fn input(&self, of: impl Fn(usize) -> Value) -> Input {
        let value = self.shape.value(&of);
        match &self.kind {
            InputKind::Topic(topic) => {
                Input::Message(Publication::new(topic.clone(), Payload::from_value(value), 0, false))
            }
            InputKind::Action(name) => Input::Action(name.clone(), value),
            InputKind::Connection(is_up) => Input::Connection(*is_up),
            InputKind::Wait => Input::Wait(Duration::from_micros(value.as_whole().unwrap_or(0) as u64)),
        }
    }
}

impl Ports {
    /// `longest` is the most microseconds that a timer can have left.
    pub(super) fn of(pair: &Pair, flow: &Flow, longest: i64) -> Result<Self, Undecided> {
        let mut ports = Self::default();
        let listeners: Vec<(&Rule, &Filter)> =
            (0..2).flat_map(|side| pair.listeners(side)).map(|(_, rule, filter)| (rule, filter)).collect();
        for topic in ports.topics(pair, flow, &Vec::from_iter(listeners.iter().map(|(_, filter)| *filter)))? {
            let rules: Vec<&Rule> =
                listeners.iter().filter(|(_, it)| it.matches(&topic)).map(|(rule, _)| *rule).collect();
            // What the specification listens for is in range by its own declaration.
            let own = pair.listeners(SPECIFICATION).filter(|(.., filter)| filter.matches(&topic)).count();
            let declared =
                rules.iter().take(if own > 0 { own } else { rules.len() }).find_map(|rule| match &*rule.trigger {
                    Trigger::Received { declared, .. } => declared.as_ref(),
                    _ => None,
                });
            ports.add(InputKind::Topic(topic), declared, &rules, flow);
        }
        let rules = || pair.machines.iter().flat_map(|machine| &machine.rules);
        for name in pair.machines.iter().flat_map(|machine| machine.actions()).collect::<IndexSet<_>>() {
            let own: Vec<&Rule> =
                rules().filter(|it| matches!(&*it.trigger, Trigger::Action(own) if own == name)).collect();
            let declared = pair.setup.messages.iter().find(|(filter, _)| filter.to_string() == *name);
            ports.add(InputKind::Action(name.clone()), declared.map(|(_, domain)| domain), &own, flow);
        }
        if rules().any(|rule| matches!(*rule.trigger, Trigger::Connection(_))) {
            ports.add(InputKind::Connection(true), None, &[], flow);
            ports.add(InputKind::Connection(false), None, &[], flow);
        }
        if longest > 0 {
            let shape = InputShape::Leaf(ports.leaf(Holder::Part(usize::MAX), Sort::whole(1, longest), false));
            ports.ports.push(Port { kind: InputKind::Wait, shape });
        }
        Ok(ports)
    }

    /// Each wildcard takes a level of its own, and every level that could make a difference.
    fn topics(&mut self, pair: &Pair, flow: &Flow, filters: &[&Filter]) -> Result<IndexSet<SmolStr>, Undecided> {
        let group = flow.group(&Holder::Topic);
        let compared: Vec<&str> = group.constants.iter().filter_map(Value::as_text).collect();
        let sent = pair.machines.iter().flat_map(|machine| machine.effects()).filter_map(|effect| match effect {
            Effect::Send(send) => Some(send.topic.shape()),
            _ => None,
        });
        let levels = filters.iter().copied().chain(sent).flat_map(Filter::levels);
        let taken: Vec<Value> =
            levels.map(|level| Value::text(level.to_string())).chain(group.constants.clone()).collect();
        let fresh: Vec<String> = fresh_texts(&taken).take(2 * MOST_WILDCARDS).map(|it| it.to_string()).collect();
        let deepest = filters.iter().map(|filter| filter.levels().len()).max().unwrap_or(0);
        let mut topics = IndexSet::new();
        for filter in filters {
            let (mut begun, mut wildcards) = (vec![Vec::<String>::new()], 0);
            for (at, level) in filter.levels().iter().enumerate() {
                let is_rest = matches!(level, Level::Rest(_));
                let bound = pair.setup.captures.iter().find(|(name, _)| Some(name) == level.name());
                let texts: IndexSet<String> = match (level, bound) {
                    (Level::Exact(text), _) | (_, Some((_, text))) => [text.to_string()].into(),
                    _ => {
                        wildcards += 1;
                        let own = fresh.iter().cycle().skip(wildcards - 1).step_by(MOST_WILDCARDS);
                        let own = own.take(if group.is_stored { 2 } else { 1 });
                        let others = filters.iter().filter_map(|other| match other.levels().get(at) {
                            Some(Level::Exact(text)) => Some(text.as_str()),
                            _ => None,
                        });
                        let compared = compared.iter().copied().filter(|text| is_rest || !text.contains('/'));
                        let depths = if is_rest { 2..deepest + 2 - at } else { 0..0 };
                        let deeper = depths.map(|depth| vec![fresh[0].as_str(); depth].join("/"));
                        own.map(String::as_str).chain(others).chain(compared).map(String::from).chain(deeper).collect()
                    }
                };
                let shorter = if is_rest { begun.clone() } else { Vec::new() };
                begun = extended(&begun, &Vec::from_iter(texts)).chain(shorter).take(MOST_TOPICS + 1).collect();
            }
            let all =
                begun.iter().map(|levels| SmolStr::new(levels.join("/"))).chain(compared.iter().map(SmolStr::new));
            topics.extend(all.filter(|it| topic::check(it).is_ok() && filter.matches(it)));
            if begun.len().max(topics.len()) > MOST_TOPICS {
                return Err(format!("the wildcards stand for more than {MOST_TOPICS} different topics"));
            }
            if wildcards > 0 && group.is_computed || wildcards > MOST_WILDCARDS {
                self.unproved.get_or_insert(format!("only some of the topics that match `{filter}` were tried"));
            }
        }
        Ok(topics)
    }

    fn add(&mut self, kind: InputKind, declared: Option<&Domain>, rules: &[&Rule], flow: &Flow) {
        let parts = rules.iter().flat_map(|rule| rule.body.expressions());
        let reads = parts.flat_map(|part| part.reads()).filter(|read| read.local == 0);
        let reads: Vec<Vec<SmolStr>> = reads.map(|read| read.path).collect();
        let shape = match declared {
            None if reads.is_empty() => {
                let nothing = if matches!(kind, InputKind::Topic(_)) { Value::text("") } else { Value::Null };
                InputShape::Leaf(self.leaf(Holder::Field(Vec::new()), Sort::Cases(vec![nothing]), false))
            }
            _ => {
                self.shape(declared.unwrap_or(&Domain::Of(Type::Any)), &[], Usage { kind: &kind, reads: &reads, flow })
            }
        };
        self.ports.push(Port { kind, shape });
    }

    fn leaf(&mut self, holder: Holder, sort: Sort, is_presence: bool) -> usize {
        let leaf = Leaf { holder, sort, is_presence };
        self.leaves.iter().position(|known| *known == leaf).unwrap_or_else(|| {
            self.leaves.push(leaf);
            self.leaves.len() - 1
        })
    }

    fn shape(&mut self, domain: &Domain, path: &[SmolStr], usage: Usage) -> InputShape {
        let inner: IndexSet<&SmolStr> = usage.reads.iter().filter_map(|it| it.strip_prefix(path)?.first()).collect();
        let any = Domain::Of(Type::Any);
        let mut fields: Vec<(&SmolStr, bool, &Domain)> = match domain {
            Domain::Record(fields) => fields.iter().map(|it| (&it.name, it.optional, &it.domain)).collect(),
            Domain::Of(Type::Any) if !inner.is_empty() => Vec::new(),
            _ => return InputShape::Leaf(self.scalar(domain, path, usage)),
        };
        for name in inner {
            if fields.iter().all(|(known, ..)| *known != name) {
                fields.push((name, true, &any));
            }
        }
        let field = |(name, is_optional, domain): (&SmolStr, bool, &Domain)| {
            let path = [path, std::slice::from_ref(name)].concat();
            let presences = Sort::Cases(vec![Value::Bool(true), Value::Bool(false), Value::Null]);
            let presence =
                if is_optional { Some(self.leaf(Holder::Field(path.clone()), presences, true)) } else { None };
            (name.clone(), presence, self.shape(domain, &path, usage))
        };
        InputShape::Record(fields.into_iter().map(field).collect())
    }

    fn scalar(&mut self, domain: &Domain, path: &[SmolStr], Usage { kind, reads, flow }: Usage) -> usize {
        let holder = Holder::Field(path.to_vec());
        let sort = Sort::exactly(domain).unwrap_or_else(|| {
            let (sort, is_all) = Sort::sample(domain, &flow.group(&holder));
            let is_read = reads.iter().any(|read| path.starts_with(read) || read.starts_with(path));
            if is_read && (!is_all || flow.is_in_used_record(path)) {
                let what = if path.is_empty() { "what comes".into() } else { format!("`{}`", path.join(".")) };
                let help = "declare it under `messages:`, as a whole range or a list of choices";
                self.unproved
                    .get_or_insert(format!("only some values of {what} on `{}` were tried: {help}", kind.name()));
            }
            sort
        });
        let is_misread = |value: &Value| Payload::from_value(value.clone()).value() != value;
        let is_payload = matches!(kind, InputKind::Topic(_)) && path.is_empty();
        if is_payload && matches!(&sort, Sort::Cases(values) if values.iter().any(is_misread)) {
            let why = format!("a text on `{}` would be read as another value if it were sent bare", kind.name());
            self.unproved.get_or_insert(why);
        }
        self.leaf(holder, sort, false)
    }
}
