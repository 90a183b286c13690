//! The world around a program, made from a recording: retained messages, and devices that replay its inputs.

use rustc_hash::FxHashSet;
use serde_json::json;

use super::stream::Stream;
use super::traffic::Traffic;
use crate::campaign::draft::text::{block, constant, entry, fresh_name, item, plain, section};
use crate::lang::{Duration, Level, Value, counted};
use crate::mqtt::Message;

const INPUTS: &str = "inputs.jsonl";
const MOST_DEVICES: usize = 12;
/// More retained messages than this are replayed, to keep the scenario short.
const MOST_RETAINED_BYTES: usize = 4000;

/// A recording's inputs.
pub(super) struct Replay<'t> {
    traffic: &'t Traffic,
    /// What the broker had stored before the recording began.
    retained: Vec<&'t Message>,
    pub(super) replayed: Vec<&'t Message>,
}

impl<'t> Replay<'t> {
    pub(super) fn of(traffic: &'t Traffic, is_input: impl Fn(&str) -> bool) -> Self {
        let mut retained = Vec::from_iter(&traffic.messages[..traffic.stored]);
        retained.retain(|message| {
            let body = &message.body;
            let is_spellable =
                !matches!(body.payload.value(), Value::Bytes(_) | Value::Null) && body.properties.is_none();
            is_input(&body.topic) && is_spellable && !body.payload.bytes().is_empty()
        });
        if retained.iter().map(|message| message.body.size(0)).sum::<usize>() > MOST_RETAINED_BYTES {
            retained.clear();
        }
        let is_replayed =
            |message: &&Message| is_input(&message.body.topic) && retained.iter().all(|it| it.id != message.id);
        Self { traffic, replayed: traffic.messages.iter().filter(is_replayed).collect(), retained }
    }

    /// The capture that the devices read, if they read one.
    pub(super) fn file(&self) -> Option<(String, String)> {
        (!self.replayed.is_empty()).then(|| (INPUTS.into(), self.traffic.replayable_capture(&self.replayed)))
    }

    pub(super) fn retained_section(&self) -> String {
        let stored = |Message { body, .. }: &&Message| {
            // Text is sent as it is, so text that came in JSON's quotes must keep them.
            let is_text = body.payload.value().as_text().is_some();
            let payload = if is_text { json!(body.payload.to_string()) } else { json!(body.payload.value()) };
            entry(&plain(&body.topic), &constant(&payload))
        };
        section("retained", self.retained.iter().map(stored).collect())
    }

    /// One device for all the inputs, at their own times or with a `period` between them.
    pub(super) fn single_device(&self, taken: &[String], period: Option<Duration>) -> Vec<Vec<String>> {
        let period = Vec::from_iter(period.map(|period| format!("period: {period}")));
        Vec::from_iter((!self.replayed.is_empty()).then(|| device(&fresh_name("devices", "", taken), period)))
    }

    /// A device for each of `streams`, unless there are many.
    pub(super) fn devices(&self, streams: &[&Stream], mut taken: Vec<String>) -> Vec<Vec<String>> {
        let replayed: FxHashSet<_> = self.replayed.iter().map(|message| message.id).collect();
        let count = |stream: &Stream| stream.messages.iter().filter(|message| replayed.contains(&message.id)).count();
        let streams: Vec<_> = streams.iter().filter(|stream| count(stream) > 0).collect();
        if streams.len() > MOST_DEVICES {
            return self.single_device(&taken, None);
        }
        let mut devices = Vec::new();
        for stream in streams {
            let exact = |level: &Level| if let Level::Exact(text) = level { Some(text.to_string()) } else { None };
            let words: Vec<String> = stream.filter.levels().iter().filter_map(exact).collect();
            let name = fresh_name(&words[words.len().saturating_sub(2)..].join("_").to_lowercase(), "device", &taken);
            let mut lines = device(&name, vec![format!("topic: {}", plain(&stream.name()))]);
            lines[0] += &format!("  # {}", counted(count(stream), "message"));
            devices.push(lines);
            taken.push(name);
        }
        devices
    }
}

fn device(name: &str, options: Vec<String>) -> Vec<String> {
    let replay = block("replay", [vec![format!("capture: {INPUTS}")], options].concat());
    block(&plain(name), block("rules", item(replay)))
}
