//! The monitors that an AsyncAPI document calls for: schemas, QoS, retain and replies.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::operations::{Channel, Form, Operation};
use super::references::Documents;
use crate::campaign::draft::text::{Proposal, all_of, block, capturing, fresh_name, key, plain};
use crate::lang::{Diagnostic, Filter, Level, Result};

/// The document has no way to give one.
const DEADLINE: &str = "2s";

/// The payloads on one topic filter, whoever sends them.
pub(super) struct Schema {
    pub(super) filter: Filter,
    /// The first operation or reply that is sent there.
    name: String,
    pub(super) file: String,
    pub(super) json: Json,
    is_text: bool,
}

fn channels(operation: &Operation) -> impl Iterator<Item = &Channel> {
    [&operation.channel].into_iter().chain(operation.reply.as_ref().map(|reply| &reply.channel))
}

/// With its words still apart. Two names that differ only in case would be one file on some systems.
fn in_lower_case(name: &str) -> String {
    let mut apart = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && apart.ends_with(char::is_lowercase) {
            apart.push(' ');
        }
        apart.push(letter);
    }
    apart.to_lowercase()
}

impl Schema {
    /// Narrower filters come first, as `payloads:` needs. A topic has none if one of its messages has none.
    pub(super) fn all(operations: &[Operation], documents: &Documents) -> Vec<Self> {
        let mut by_topic: IndexMap<String, (&Operation, Vec<&Channel>)> = IndexMap::new();
        for operation in operations {
            for channel in channels(operation) {
                by_topic.entry(channel.filter.to_string()).or_insert((operation, Vec::new())).1.push(channel);
            }
        }
        let (mut schemas, mut stems) = (Vec::new(), Vec::new());
        for (operation, channels) in by_topic.into_values() {
            let messages = || channels.iter().flat_map(|channel| &channel.messages);
            let Some(all) = messages().map(|message| message.schema.as_ref()).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let distinct: Vec<&Json> =
                (0..all.len()).filter(|at| !all[..*at].contains(&all[*at])).map(|at| all[at]).collect();
            let is_request = std::ptr::eq(channels[0], &operation.channel);
            let name = if is_request { operation.name.clone() } else { format!("the reply to {}", operation.name) };
            let stem = fresh_name(&in_lower_case(&name), "payload", &stems);
            schemas.push(Self {
                filter: channels[0].filter.unnamed(),
                name,
                file: format!("schemas/{stem}.json"),
                json: documents.standalone(&distinct),
                is_text: messages().all(|message| message.form == Form::Text),
            });
            stems.push(stem);
        }
        let width = |level: &Level| match level {
            Level::Exact(_) => 0,
            Level::One(_) => 1,
            Level::Rest(_) => 1000,
        };
        schemas.sort_by_key(|schema| schema.filter.levels().iter().map(width).sum::<usize>());
        schemas
    }

    pub(super) fn check(&self) -> Result<()> {
        jsonschema::draft7::meta::validate(&self.json).map_err(|error| {
            Diagnostic::new(format!("the schema of {} cannot be used at {}: {error}", self.name, error.instance_path()))
        })
    }

    pub(super) fn entry(&self) -> Vec<String> {
        let format = Vec::from_iter(self.is_text.then(|| "format: text".to_owned()));
        block(&plain(&self.filter.to_string()), [format, vec![format!("schema: {}", self.file)]].concat())
    }

    pub(super) fn monitor(&self) -> Proposal {
        let keys = [
            block("always", vec![format!("sent: {}", plain(&self.filter.to_string()))]),
            vec!["holds: packet.valid".into()],
        ];
        Proposal::new(format!("{} fits its schema", self.name), String::new(), keys.concat())
    }
}

impl Operation {
    /// The event of its being sent. That names the `sender` only if others send there too.
    fn sent(&self, filter: &Filter, all: &[Operation], sender: &str) -> Vec<String> {
        let is_shared = all
            .iter()
            .flat_map(channels)
            .any(|other| !std::ptr::eq(other, &self.channel) && other.filter.overlaps(filter));
        [format!("sent: {}", capturing(filter))]
            .into_iter()
            .chain(is_shared.then(|| format!("by: {}", key(sender))))
            .collect()
    }

    /// That it has the QoS and the retain flag of its MQTT binding.
    pub(super) fn flags_monitor(&self, all: &[Operation], sender: &str) -> Option<Proposal> {
        let qos = self.qos.map(|qos| (format!("packet.qos == {qos}"), format!("sent at QoS {qos}")));
        let retain = self.retain.map(|is_retained| if is_retained { "" } else { "not " });
        let retain = retain.map(|not| (format!("{not}packet.retain"), format!("{not}retained")));
        let (conditions, claims): (Vec<_>, Vec<_>) = qos.into_iter().chain(retain).unzip();
        let keys =
            [block("always", self.sent(&self.channel.filter.unnamed(), all, sender)), all_of("holds", &conditions)];
        (!claims.is_empty())
            .then(|| Proposal::new(format!("{} is {}", self.name, claims.join(" and ")), String::new(), keys.concat()))
    }

    pub(super) fn reply_monitor(&self, all: &[Operation], sender: &str, replier: &str) -> Option<Proposal> {
        let mut then = vec![format!("sent: {}", key(&self.reply_topic("trigger_packet", "trigger", |_| "+".into())?))];
        if self.reply.as_ref()?.channel.filter.overlaps(&self.channel.filter) {
            then.push(format!("by: {}", key(replier)));
        }
        if let Some((asked, repeated)) = self.correlation() {
            then.extend(all_of(
                "if",
                &[format!("{} == {}", repeated.id("packet", "msg"), asked.id("trigger_packet", "trigger"))],
            ));
        }
        let keys = [
            block("when", self.sent(&self.channel.filter, all, sender)),
            block("then", then),
            vec![format!("within: {DEADLINE}")],
        ];
        let remark = "The document gives no deadline, so put your own here.".into();
        Some(Proposal::new(format!("{} gets its reply", self.name), remark, keys.concat()))
    }
}
