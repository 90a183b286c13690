//! The messages of one topic pattern, and what can be read from each: topic levels and fields.

use indexmap::{IndexMap, IndexSet};
use smol_str::SmolStr;

use super::topics::{self, Topic};
use super::traffic::Traffic;
use crate::campaign::draft::text::{capturing, field, plain};
use crate::campaign::export::spelling::remark;
use crate::lang::{Filter, Level, Value};
use crate::mqtt::Message;

const MOST_FIELDS: usize = 40;
const DEEPEST: usize = 4;
/// Numbers from here up are mostly times or serial numbers.
const LARGEST_QUANTITY: f64 = 1e9;
const NOT_QUANTITIES: [&str; 12] =
    ["id", "seq", "sequence", "serial", "index", "ts", "time", "timestamp", "uptime", "tick", "version", "token"];

pub(super) struct Stream<'t> {
    pub(super) filter: Filter,
    pub(super) is_input: bool,
    pub(super) messages: Vec<&'t Message>,
    pub(super) columns: Vec<Column>,
}

/// One thing that an expression can read, with its value in each message that has it.
pub(super) struct Column {
    pub(super) source: Source,
    pub(super) values: Vec<Option<Value>>,
    /// How many different ones there are.
    pub(super) distinct: usize,
}

#[derive(PartialEq)]
pub(super) enum Source {
    /// By its place in the topic, and its wildcard's name.
    Level(usize, SmolStr),
    /// With no steps, the whole payload.
    Field(Vec<SmolStr>),
    CorrelationData,
}

/// Which of a monitor's two messages an expression is about.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Message,
    Trigger,
}

impl<'t> Stream<'t> {
    /// The busiest come first.
    pub(super) fn all_of(traffic: &'t Traffic, is_input: impl Fn(&str) -> bool, subscriptions: &[Filter]) -> Vec<Self> {
        let mut by_topic: IndexMap<&str, Vec<&Message>> = IndexMap::new();
        for message in &traffic.messages {
            by_topic.entry(&message.body.topic).or_default().push(message);
        }
        let topic = |(name, messages): (&&'t str, &Vec<&'t Message>)| Topic {
            name,
            is_input: is_input(name),
            payload: messages[0].body.payload.value(),
        };
        let topics: Vec<Topic> = by_topic.iter().map(topic).collect();
        let mut streams = Vec::new();
        for (filter, members) in topics::group(&topics, subscriptions) {
            let mut messages: Vec<&Message> = members.iter().flat_map(|member| &by_topic[*member]).copied().collect();
            messages.sort_by_key(|message| message.id);
            let columns = columns(&filter, &messages);
            streams.push(Self { filter, is_input: topics[members[0]].is_input, messages, columns });
        }
        streams.sort_by_key(|stream| std::cmp::Reverse(stream.messages.len()));
        streams
    }

    /// For sentences.
    pub(super) fn name(&self) -> String {
        self.filter.to_string()
    }

    /// Whether its messages are a program's HTTP requests.
    pub(super) fn is_http(&self) -> bool {
        self.messages[0].body.is_request()
    }

    /// A request counts only once it has succeeded.
    pub(super) fn event(&self, topic: &str) -> String {
        format!("{}: {topic}", if self.is_http() { "served" } else { "sent" })
    }

    /// The event of one of its messages being sent, with its levels captured.
    pub(super) fn sent(&self) -> String {
        self.event(&capturing(&self.filter))
    }

    pub(super) fn unnamed_sent(&self) -> String {
        self.event(&plain(&self.name()))
    }
}

fn columns(filter: &Filter, messages: &[&Message]) -> Vec<Column> {
    let mut sources = Vec::new();
    for (position, level) in filter.levels().iter().enumerate() {
        if let Level::One(Some(name)) = level {
            sources.push(Source::Level(position, name.clone()));
        }
    }
    let mut paths = IndexSet::new();
    for message in messages {
        note_paths(message.body.payload.value(), &mut Vec::new(), &mut paths);
    }
    sources.extend(paths.into_iter().map(Source::Field).chain([Source::CorrelationData]));
    let column = |source: Source| {
        let values: Vec<_> = messages.iter().map(|message| source.read(message)).collect();
        let distinct = values.iter().flatten().map(Value::to_string).collect::<rustc_hash::FxHashSet<_>>().len();
        Column { source, values, distinct }
    };
    sources.into_iter().map(column).filter(|column| column.distinct > 0).collect()
}

fn note_paths(value: &Value, path: &mut Vec<SmolStr>, paths: &mut IndexSet<Vec<SmolStr>>) {
    match value {
        Value::Record(fields) if path.len() < DEEPEST => {
            for (name, inner) in fields.iter().filter(|(name, _)| remark(name) == name.as_str()) {
                path.push(name.clone());
                note_paths(inner, path, paths);
                path.pop();
            }
        }
        Value::Record(_) | Value::List(_) | Value::Bytes(_) | Value::Null => {}
        _ if paths.len() < MOST_FIELDS && !paths.contains(path) => _ = paths.insert(path.clone()),
        _ => {}
    }
}

impl Source {
    fn read(&self, message: &Message) -> Option<Value> {
        let body = &message.body;
        match self {
            Self::Level(position, _) => body.topic.split('/').nth(*position).map(Value::text),
            Self::Field(path) => {
                let value = path.iter().try_fold(body.payload.value(), |value, name| value.field(name))?;
                (*value != Value::Null).then(|| value.clone())
            }
            Self::CorrelationData => Some(Value::Bytes(body.properties.as_ref()?.correlation_data.as_deref()?.into())),
        }
    }
}

impl Column {
    pub(super) fn spelt(&self, subject: Subject) -> String {
        match (&self.source, subject) {
            (Source::Level(_, name), _) => name.to_string(),
            (Source::Field(path), Subject::Message) => field("msg", path),
            (Source::Field(path), Subject::Trigger) => field("trigger", path),
            (Source::CorrelationData, Subject::Message) => "packet.correlation_data".into(),
            (Source::CorrelationData, Subject::Trigger) => "trigger_packet.correlation_data".into(),
        }
    }

    /// For sentences.
    pub(super) fn name(&self) -> String {
        match &self.source {
            Source::Level(_, name) => name.to_string(),
            Source::Field(path) if path.is_empty() => "the payload".into(),
            Source::Field(path) => path.join("."),
            Source::CorrelationData => "the correlation data".into(),
        }
    }

    pub(super) fn is_level(&self) -> bool {
        matches!(self.source, Source::Level(..))
    }

    /// Whether it is a field inside the payload, and so one that a message can lack.
    pub(super) fn is_inner(&self) -> bool {
        matches!(&self.source, Source::Field(path) if !path.is_empty())
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &Value> + Clone {
        self.values.iter().flatten()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.values.iter().all(Option::is_some)
    }

    /// Whether its name says that it numbers or dates a message, as `requestId` and `msg_seq` do.
    pub(super) fn is_named_as_id(&self) -> bool {
        let Source::Field(path) = &self.source else { return self.source == Source::CorrelationData };
        let name = path.last().map_or("", SmolStr::as_str);
        let is_word_start = |at: &usize| {
            let (before, after) = name.split_at(*at);
            !before.ends_with(char::is_alphabetic)
                || (before.ends_with(char::is_lowercase) && after.starts_with(char::is_uppercase))
        };
        let last_word = name.char_indices().map(|(at, _)| at).rfind(is_word_start).map_or("", |at| &name[at..]);
        NOT_QUANTITIES.contains(&last_word.to_lowercase().as_str())
    }

    /// Whether it measures something.
    pub(super) fn is_quantity(&self) -> bool {
        let is_modest = |value: &Value| value.as_number().is_some_and(|number| number.abs() < LARGEST_QUANTITY);
        !self.is_named_as_id() && self.present().all(is_modest)
    }

    /// Its values, if they are a few words or flags.
    pub(super) fn choices(&self) -> Option<Vec<&Value>> {
        const MOST_CHOICES: usize = 6;
        let is_word = |value: &Value| match value {
            // A sentence with a figure in it has as many forms as the figure has values.
            Value::Text(text) if text.contains(' ') && text.contains(|c: char| c.is_ascii_digit()) => false,
            Value::Text(text) => text.len() <= 40 && remark(text) == text.as_str(),
            other => matches!(other, Value::Bool(_)),
        };
        let count = self.present().count();
        if self.distinct > MOST_CHOICES || (self.distinct > 2 && self.distinct * 2 > count) || self.is_named_as_id() {
            return None;
        }
        let first = self.present().next()?;
        let mut choices = Vec::new();
        for value in self.present() {
            if !is_word(value) || std::mem::discriminant(value) != std::mem::discriminant(first) {
                return None;
            }
            if !choices.contains(&value) {
                choices.push(value);
            }
        }
        Some(choices)
    }
}
