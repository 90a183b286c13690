//! Messages as JSON objects, which is how `mosquitto_sub -F %j` and `-F %J` and MQTTX save them.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Form, Notes, Record, mqttx};
use crate::data::table::json::Records;
use crate::data::table::{Input, Lines};
use crate::lang::{Diagnostic, Payload, Result};

/// Fields are kept raw, as versions differ in their types, and so that no error can quote one.
#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(borrow, alias = "createAt", alias = "timestamp", alias = "time")]
    tst: Option<&'a RawValue>,
    #[serde(borrow)]
    topic: &'a RawValue,
    #[serde(borrow)]
    qos: Option<&'a RawValue>,
    #[serde(borrow)]
    retain: Option<&'a RawValue>,
    #[serde(borrow)]
    payloadlen: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: &'a RawValue,
}

/// A string's content, or anything else as it is written.
fn spelt(raw: &RawValue) -> Cow<'_, str> {
    match raw.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if !inside.contains('\\') => Cow::Borrowed(inside),
        Some(inside) => serde_json::from_str(raw.get()).map_or(Cow::Borrowed(inside), Cow::Owned),
        None => Cow::Borrowed(raw.get()),
    }
}

impl Message<'_> {
    pub(super) fn record(&self, file: &str, line: u64, notes: &mut Notes) -> Result<(u64, Record)> {
        let wrong = |what: &str| Diagnostic::new(format!("this message's {what} cannot be read")).at_line(file, line);
        let length = self.payloadlen.and_then(|length| spelt(length).parse::<f64>().ok()).map(|length| length as usize);
        let (raw, text) = (self.payload.get(), spelt(self.payload));
        // Only the length tells `%j`'s text from `%J`'s JSON string, and no payload from a `null`.
        let payload = match raw {
            _ if length == Some(raw.len()) => raw,
            "null" => "",
            _ => &text,
        };
        if raw.starts_with('"') && length.is_some_and(|length| length != payload.len()) {
            notes.altered.add(line);
        }
        let record = Record {
            at: self.tst.map(|tst| super::time(&spelt(tst)).ok_or_else(|| wrong("time"))).transpose()?,
            topic: super::topic(&spelt(self.topic)).ok_or_else(|| wrong("topic"))?,
            payload: Payload::from_bytes(payload.as_bytes()),
            qos: self.qos.map_or(Some(0), |qos| super::qos(&spelt(qos))).ok_or_else(|| wrong("QoS"))?,
            retain: self
                .retain
                .map_or(Some(false), |flag| super::retain(&spelt(flag)))
                .ok_or_else(|| wrong("retain flag"))?,
        };
        Ok((line, record))
    }
}

/// Whether a line holds one message, or the start of a very long one.
pub(super) fn is_line(line: &str) -> bool {
    line.starts_with("{\"tst\":") || (line.starts_with('{') && serde_json::from_str::<Message>(line).is_ok())
}

pub(super) struct JsonLines(pub(super) Lines<Input>);

impl Form for JsonLines {
    fn next(&mut self, notes: &mut Notes) -> Result<Option<(u64, Record)>> {
        let lines = &mut self.0;
        while lines.advance()? {
            match serde_json::from_str::<Message>(lines.text()) {
                Ok(message) => return message.record(lines.name(), lines.number(), notes).map(Some),
                Err(_) if lines.text().trim().is_empty() => notes.blank.add(lines.number()),
                Err(_) if !lines.is_ended() => notes.cut_off = Some(lines.number()),
                Err(_) if !lines.text().contains(['{', '}']) => notes.stray.add(lines.number()),
                Err(error) => {
                    let (line, refusal) = (lines.number(), lines.error(NO_MESSAGE));
                    if !error.is_eof() || lines.advance()? {
                        return Err(refusal);
                    }
                    notes.cut_off = Some(line);
                }
            }
        }
        Ok(None)
    }
}

const NO_MESSAGE: &str = "this is not a whole JSON object with a `topic` and a `payload`";

/// JSON that is not one message a line: an MQTTX export, an array, or `mosquitto_sub --pretty`.
pub(super) fn document(file: &str, text: &str, notes: &mut Notes) -> Result<(&'static str, Vec<(u64, Record)>)> {
    let records = Records::split(file, text)?;
    notes.cut_off = records.cut_off;
    if let Some(messages) = mqttx::connections(file, &records, notes)? {
        return Ok(("mqttx_json", messages));
    }
    let read = |&(line, text): &(u64, &str)| match serde_json::from_str::<Message>(text) {
        Ok(message) => message.record(file, line, notes),
        Err(_) => Err(Diagnostic::new(NO_MESSAGE).at_line(file, line)),
    };
    Ok(("mosquitto_json", records.items.iter().map(read).collect::<Result<_>>()?))
}
