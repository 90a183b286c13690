//! Reads the operations of an AsyncAPI document, version 2 or 3, into one form.

use std::path::Path;

use indexmap::IndexSet;
use serde_json::Value as Json;

use super::references::{Documents, REMOTE, error_at};
use super::values;
use crate::campaign::draft::text::fresh_name;
use crate::lang::{Filter, Level, Result};

/// What a document says, as far as a scenario can use it.
pub(super) struct Api {
    pub(super) title: String,
    pub(super) operations: Vec<Operation>,
    /// What it cannot use.
    pub(super) unsupported: IndexSet<String>,
}

pub(super) struct Operation {
    pub(super) name: String,
    /// Whether the application that the document describes is the sender.
    pub(super) is_sent: bool,
    pub(super) channel: Channel,
    pub(super) qos: Option<u8>,
    pub(super) retain: Option<bool>,
    pub(super) reply: Option<Reply>,
}

pub(super) struct Reply {
    pub(super) channel: Channel,
    /// Where the request names the topic, if it does. The channel's is then one that we made up.
    pub(super) address: Option<Location>,
}

pub(super) struct Channel {
    /// With a wildcard for each level that has a parameter.
    pub(super) filter: Filter,
    /// The levels of one of its topics.
    pub(super) sample: Vec<String>,
    /// Never empty.
    pub(super) messages: Vec<MessageKind>,
}

#[derive(Default)]
pub(super) struct MessageKind {
    pub(super) schema: Option<Json>,
    pub(super) form: Form,
    pub(super) example: Option<Json>,
    pub(super) correlation: Option<Location>,
}

/// What a payload is on the wire.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Form {
    /// Or nothing, if it has no schema.
    #[default]
    Json,
    /// A string, in JSON's quotes.
    Quoted,
    Text,
    /// Something that cannot be read here, and so must not be made up.
    Unknown,
}

pub(super) enum Location {
    /// MQTT 5 has a property for each of the two uses.
    Header,
    Payload(Vec<String>),
}

struct Reader<'d> {
    documents: &'d Documents,
    is_version_2: bool,
    unsupported: IndexSet<String>,
}

fn entries(value: &Json) -> impl Iterator<Item = (&String, &Json)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn as_word(value: &Json) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

impl Api {
    pub(super) fn read(documents: &Documents, path: &Path) -> Result<Self> {
        let root = documents.root();
        let is_version_2 = match as_word(&root["asyncapi"]) {
            Some(version) if version.starts_with("2.") || version.starts_with("3.") => version.starts_with('2'),
            Some(version) => {
                let error = error_at(path, &["asyncapi"], format!("this is version {version} of AsyncAPI"));
                return Err(error.help("mqrig reads versions 2 and 3"));
            }
            None => {
                let error =
                    error_at::<&str>(path, &[], "this is no AsyncAPI document, since it has no `asyncapi` key".into());
                return Err(error.help("`--from` takes an AsyncAPI document or a recording"));
            }
        };
        let mut reader = Reader { documents, is_version_2, unsupported: IndexSet::new() };
        reader.unsupported.extend(documents.remote.iter().map(|url| format!("{url}, since nothing is fetched")));
        for (name, server) in entries(&root["servers"]) {
            if !items(documents.at(server, &["security"])).is_empty() {
                reader.unsupported.insert(format!("the security of the server {name}"));
            }
        }
        let mut operations = Vec::new();
        if is_version_2 {
            for (address, channel) in entries(&root["channels"]) {
                // Version 2 says what others may do: they subscribe to what the application sends.
                for (verb, is_sent) in [("publish", false), ("subscribe", true)] {
                    let operation = documents.at(channel, &[verb]);
                    if operation.is_object() {
                        let name = reader.with_traits(operation, &["operationId"]).as_str().unwrap_or(address);
                        operations.extend(reader.operation(name, is_sent, operation, channel, Some(address)));
                    }
                }
            }
        } else {
            for (name, operation) in entries(&root["operations"]) {
                let Some(action @ ("send" | "receive")) = documents.at(operation, &["action"]).as_str() else {
                    let message = format!("the action of `{name}` must be `send` or `receive`");
                    return Err(error_at(path, &["operations", name, "action"], message));
                };
                let channel = documents.at(operation, &["channel"]);
                operations.extend(reader.operation(
                    name,
                    action == "send",
                    operation,
                    channel,
                    channel["address"].as_str(),
                ));
            }
        }
        let title = documents.at(root, &["info", "title"]).as_str().unwrap_or("the application").into();
        Ok(Self { title, operations, unsupported: reader.unsupported })
    }
}

impl<'d> Reader<'d> {
    /// A value of an operation or a message, or of one of its traits. In version 2 a trait overrides its owner.
    fn with_traits(&self, owner: &'d Json, way: &[&str]) -> &'d Json {
        let mut layers: Vec<&Json> = items(self.documents.at(owner, &["traits"])).iter().rev().collect();
        layers.insert(if self.is_version_2 { layers.len() } else { 0 }, owner);
        layers
            .into_iter()
            .map(|layer| self.documents.at(layer, way))
            .find(|value| !value.is_null())
            .unwrap_or(&Json::Null)
    }

    fn leave_out<T>(&mut self, what: String) -> Option<T> {
        self.unsupported.insert(what);
        None
    }

    fn is_over_mqtt(&self, channel: &Json) -> bool {
        let (documents, all) = (self.documents, &self.documents.root()["servers"]);
        let server = |named: &'_ Json| {
            let server = named.as_str().map_or(named, |name| &all[name]);
            documents
                .at(server, &["protocol"])
                .as_str()
                .map(|protocol| protocol.contains("mqtt") || protocol.starts_with("ws"))
        };
        let own: Vec<bool> = items(documents.at(channel, &["servers"])).iter().filter_map(server).collect();
        own.is_empty() || own.contains(&true)
    }

    fn operation(
        &mut self,
        name: &str,
        is_sent: bool,
        operation: &'d Json,
        channel: &'d Json,
        address: Option<&str>,
    ) -> Option<Operation> {
        if !self.is_over_mqtt(channel) {
            return self.leave_out(format!("{name}, whose servers do not speak MQTT"));
        }
        let Some(address) = address else { return self.leave_out(format!("{name}, whose channel has no address")) };
        let channel = self.channel(name, address, operation, channel)?;
        let binding = |key| self.with_traits(operation, &["bindings", "mqtt", key]);
        let (qos, retain, expiry) = (binding("qos"), binding("retain"), binding("messageExpiryInterval"));
        let (own_qos, own_retain) = ((0..=2).find(|level| qos.as_f64() == Some(f64::from(*level))), retain.as_bool());
        if own_qos.is_none() && !qos.is_null() {
            self.unsupported.insert(format!("the QoS of {name}, which is {qos} and not 0, 1 or 2"));
        }
        if own_retain.is_none() && !retain.is_null() {
            self.unsupported.insert(format!("the retain flag of {name}, which is {retain} and not true or false"));
        }
        if !expiry.is_null() {
            self.unsupported.insert("the expiry of messages".into());
        }
        let reply = self.documents.at(operation, &["reply"]);
        let reply = if reply.is_object() { self.reply(name, reply) } else { None };
        Some(Operation { name: name.into(), is_sent, channel, qos: own_qos, retain: own_retain, reply })
    }

    fn reply(&mut self, name: &str, reply: &'d Json) -> Option<Reply> {
        let channel = self.documents.at(reply, &["channel"]);
        let (location, made_up) = (self.documents.at(reply, &["address", "location"]), fresh_name(name, "any", &[]));
        let (topic, address) = match (channel["address"].as_str(), location.as_str()) {
            (Some(topic), _) => (topic.to_owned(), None),
            (None, Some(location)) => (format!("replies/{made_up}"), Some(self.location(location)?)),
            (None, None) => return self.leave_out(format!("the reply to {name}, which has no address")),
        };
        Some(Reply { channel: self.channel(&format!("the reply to {name}"), &topic, reply, channel)?, address })
    }

    fn location(&mut self, expression: &str) -> Option<Location> {
        match expression.split_once("#/").unwrap_or((expression, "")) {
            ("$message.header", _) => Some(Location::Header),
            ("$message.payload", pointer) if !pointer.is_empty() => Some(Location::Payload(
                pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
            )),
            _ => self.leave_out(format!("the location {expression}")),
        }
    }

    /// `owner` is the operation or the reply, which may name some of the channel's messages.
    fn channel(&mut self, name: &str, address: &str, owner: &'d Json, channel: &'d Json) -> Option<Channel> {
        let (mut levels, mut sample, mut taken) = (Vec::new(), Vec::new(), vec![super::devices::COUNTER.to_owned()]);
        for level in address.split('/') {
            let mut filled = String::new();
            let mut rest = level;
            while let Some((before, (parameter, after))) =
                rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
            {
                filled += &(before.to_owned() + &self.parameter_value(parameter, channel));
                rest = after;
            }
            if rest.len() < level.len() {
                taken.push(fresh_name(level, "name", &taken));
                levels.push(Level::One(taken.last().map(Into::into)));
            } else {
                levels.push(Level::parse(level).unwrap_or(Level::Exact(level.into())));
            }
            sample.push(if level == "+" || level == "#" { "1".into() } else { filled + rest });
        }
        let filter = crate::lang::topic::check(&sample.join("/")).and_then(|()| Filter::of(levels));
        let Ok(filter) = filter else { return self.leave_out(format!("{name}, since {address} is no MQTT topic")) };
        let documents = self.documents;
        let messages: Vec<&Json> = match (documents.at(owner, &["message"]), items(documents.at(owner, &["messages"])))
        {
            (message, _) if message["oneOf"].is_array() => items(&message["oneOf"]).iter().collect(),
            (message, _) if message.is_object() => vec![message],
            (_, []) => entries(documents.at(channel, &["messages"])).map(|(_, message)| message).collect(),
            (_, named) => named.iter().collect(),
        };
        let mut messages: Vec<_> = messages.into_iter().map(|message| self.message(name, message)).collect();
        if messages.is_empty() {
            messages.push(MessageKind::default());
        }
        Some(Channel { filter, sample, messages })
    }

    fn parameter_value(&mut self, name: &str, channel: &Json) -> String {
        let parameter = self.documents.at(channel, &["parameters", name]);
        if parameter["location"].is_string() {
            self.unsupported.insert(format!("that the parameter {name} is also in the message"));
        }
        let described = if self.is_version_2 { self.documents.at(parameter, &["schema"]) } else { parameter };
        let given = [
            &described["const"],
            &described["default"],
            &described["examples"][0],
            &described["enum"][0],
            &described["minimum"],
        ];
        given.into_iter().find_map(as_word).filter(|word| !word.contains(['/', '+', '#'])).unwrap_or_else(|| "1".into())
    }

    fn message(&mut self, name: &str, message: &'d Json) -> MessageKind {
        if !self.with_traits(message, &["headers"]).is_null() {
            self.unsupported.insert("the headers of messages".into());
        }
        let correlation =
            self.with_traits(message, &["correlationId", "location"]).as_str().and_then(|at| self.location(at));
        let has_binding = |key| !self.with_traits(message, &["bindings", "mqtt", key]).is_null();
        let correlation = correlation.or(has_binding("correlationData").then_some(Location::Header));
        let example = items(self.with_traits(message, &["examples"])).iter().find_map(|example| example.get("payload"));
        let payload = self.documents.at(message, &["payload"]);
        let (format, schema) = match payload["schemaFormat"].as_str() {
            Some(format) => (Some(format), self.documents.at(payload, &["schema"])),
            None => (self.with_traits(message, &["schemaFormat"]).as_str(), payload),
        };
        let content = self
            .with_traits(message, &["contentType"])
            .as_str()
            .or(self.documents.root()["defaultContentType"].as_str());
        let is_json = content.is_some_and(|content| content.contains("json"));
        let unknown = match (format, content) {
            (Some(format), _) if !format.contains("asyncapi") && !format.starts_with("application/schema+") => {
                Some(format!("whose schema is in {format}"))
            }
            _ if schema[REMOTE] == true => Some("whose schema is at a URL".into()),
            (_, Some(content)) if !is_json && !content.starts_with("text/plain") => Some(format!("which is {content}")),
            _ => None,
        };
        let form = match unknown {
            Some(why) => {
                self.unsupported.insert(format!("the payload of {name}, {why}"));
                Form::Unknown
            }
            None if !values::is_string(self.documents, schema) => Form::Json,
            None if is_json => Form::Quoted,
            None => Form::Text,
        };
        let schema = (form != Form::Unknown && !schema.is_null()).then(|| schema.clone());
        MessageKind { schema, form, example: example.cloned(), correlation }
    }
}
