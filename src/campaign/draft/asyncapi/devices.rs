//! The rules with which a device takes either side of an operation.

use serde_json::{Value as Json, json};

use super::operations::{Form, Location, MessageKind, Operation};
use super::references::Documents;
use super::values;
use crate::campaign::draft::text::{block, capturing, constant, entry, escaped, field, item, key, plain};
use crate::lang::Level;

/// The variable in which a device counts what it receives.
pub(super) const COUNTER: &str = "heard";

/// Where an operation's payloads come from. Each is tried if the one before does not fit the schema.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Payloads {
    Random,
    Example,
    None,
}

/// An operation, and how its messages are made.
pub(super) struct Part<'a> {
    pub(super) operation: &'a Operation,
    pub(super) payloads: Payloads,
    pub(super) documents: &'a Documents,
}

impl Operation {
    /// Where a request has its id, and where the reply repeats it.
    pub(super) fn correlation(&self) -> Option<(&Location, &Location)> {
        if self.channel.messages.iter().any(|message| message.correlation.is_none()) {
            return None;
        }
        let reply = &self.reply.as_ref()?.channel;
        let own = self.channel.messages[0].correlation.as_ref()?;
        Some((own, reply.messages[0].correlation.as_ref().unwrap_or(own)))
    }

    /// The reply's topic. `packet` and `msg` are what the request is called, and `other` fills a level that it leaves open.
    pub(super) fn reply_topic(&self, packet: &str, msg: &str, other: impl Fn(&str) -> String) -> Option<String> {
        let reply = self.reply.as_ref()?;
        let level = |(level, sample): (&Level, &String)| match level {
            Level::Exact(text) => escaped(text),
            Level::One(Some(name)) if self.channel.filter.names().any(|own| own == name) => format!("${{{name}}}"),
            _ => other(sample),
        };
        Some(match &reply.address {
            Some(Location::Header) => format!("${{{packet}.response_topic}}"),
            Some(Location::Payload(path)) => format!("${{{}}}", field(msg, path)),
            None => {
                reply.channel.filter.levels().iter().zip(&reply.channel.sample).map(level).collect::<Vec<_>>().join("/")
            }
        })
    }
}

impl Location {
    /// The id that is here, in a message called `packet` and `msg`.
    pub(super) fn id(&self, packet: &str, msg: &str) -> String {
        match self {
            Self::Header => format!("{packet}.correlation_data"),
            Self::Payload(path) => field(msg, path),
        }
    }

    /// Puts `value` here, in the keys of a `send:`. A header is the MQTT 5 `property`.
    fn put(&self, send: &mut Json, property: &str, value: String) {
        let mut place = &mut send[if matches!(self, Self::Header) { property } else { "payload" }];
        if let Self::Payload(path) = self {
            for step in path {
                if !place.is_object() {
                    *place = json!({});
                }
                place = &mut place[step];
            }
        }
        *place = value.into();
    }
}

impl Part<'_> {
    /// The keys of a `send:`, unless no payload is known to fit.
    fn send(&self, topic: String, message: &MessageKind) -> Option<Json> {
        let example = || message.example.as_ref().map(constant);
        let payload = match (&message.schema, self.payloads) {
            (_, Payloads::None) => return None,
            _ if message.form == Form::Unknown => return None,
            (None, _) => example().unwrap_or_else(|| "".into()),
            (Some(schema), Payloads::Random) => values::fitting(self.documents, schema).or_else(example)?,
            (Some(schema), Payloads::Example) => example().or_else(|| values::fitting(self.documents, schema))?,
        };
        let mut send = json!({"topic": topic});
        if let Some(qos @ 1..) = self.operation.qos {
            send["qos"] = qos.into();
        }
        send["payload"] = match payload {
            Json::String(text) if message.form == Form::Quoted => format!("\"{text}\"").into(),
            payload => payload,
        };
        Some(send)
    }

    fn requests(&self) -> Vec<Json> {
        let Operation { channel, retain, reply, .. } = self.operation;
        let mut sends = Vec::new();
        for message in &channel.messages {
            let Some(mut send) = self.send(escaped(&channel.sample.join("/")), message) else { continue };
            if *retain == Some(true) {
                send["retain"] = true.into();
            }
            if let Some((location, _)) = self.operation.correlation() {
                let made = if let Location::Payload(path) = location {
                    path.iter().fold(&send["payload"], |at, step| &at[step])
                } else {
                    &Json::Null
                };
                let is_number = made.is_number() || made.as_str().is_some_and(|made| made.starts_with("${random_int"));
                if self.payloads == Payloads::Random || made.is_null() {
                    location.put(&mut send, "correlation_data", if is_number { "${tick}" } else { "${uuid()}" }.into());
                }
            }
            if let Some(reply) = reply
                && let Some(location) = &reply.address
            {
                location.put(&mut send, "response_topic", reply.channel.sample.join("/"));
            }
            sends.push(send);
        }
        sends
    }

    fn answer(&self) -> Option<Json> {
        let topic = self.operation.reply_topic("packet", "msg", escaped)?;
        let mut send = self.send(topic, &self.operation.reply.as_ref()?.channel.messages[0])?;
        if let Some((asked, repeated)) = self.operation.correlation() {
            repeated.put(&mut send, "correlation_data", format!("${{{}}}", asked.id("packet", "msg")));
        }
        Some(send)
    }

    /// Whether it sends on this topic.
    pub(super) fn sends_on(&self, topic: &str) -> bool {
        let Operation { channel, reply, .. } = self.operation;
        channel.sample.join("/") == topic || reply.as_ref().is_some_and(|reply| reply.channel.filter.matches(topic))
    }

    /// Whether there is a payload for its request, and for its reply if it has one.
    pub(super) fn can_be_played(&self) -> bool {
        !self.requests().is_empty() && (self.operation.reply.is_none() || self.answer().is_some())
    }

    /// The rules of the side that sends it, or of the side that receives it.
    pub(super) fn rules(&self, is_sender: bool) -> Vec<String> {
        let count =
            |topic: String| vec![format!("received: {topic}"), format!("set: {{{COUNTER}: \"${{{COUNTER} + 1}}\"}}")];
        let mut rules = Vec::new();
        if is_sender {
            for send in self.requests() {
                rules.extend(item([vec!["every: 1s".into()], entry("send", &send)].concat()));
            }
            if let Some(reply) = &self.operation.reply {
                rules.extend(item(count(plain(&reply.channel.filter.to_string()))));
            }
        } else {
            let answer = self.answer().map(|send| entry("send", &send));
            let filter = &self.operation.channel.filter;
            let topic = if answer.is_some() { capturing(filter) } else { plain(&filter.to_string()) };
            rules.extend(item([count(topic), answer.unwrap_or_default()].concat()));
        }
        rules
    }
}

/// Nothing if it has no rules.
pub(super) fn device(name: &str, rules: Vec<String>) -> Option<Vec<String>> {
    let counts = rules.iter().any(|line| line.starts_with("- received:"));
    let counter =
        if counts { vec![format!("vars: {{{COUNTER}: 0}}"), format!("show: [{COUNTER}]")] } else { Vec::new() };
    (!rules.is_empty()).then(|| block(&key(name), [counter, block("rules", rules)].concat()))
}
