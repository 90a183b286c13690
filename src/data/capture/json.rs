//! Messages as JSON objects, which is how `mosquitto_sub -F %j` and `-F %J` and MQTTX save them.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Anomalies, CaptureFormat, CapturedMessage, FormatReader, Numbered, mqttx, properties};
use crate::data::TextInput;
use crate::data::table::Lines;
use crate::data::table::json::Records;
use crate::lang::{Diagnostic, Payload, Result};

/// One message. Its fields stay raw, since their types differ by version and no error may quote one.
#[derive(Deserialize)]
pub(super) struct JsonMessage<'a> {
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
    #[serde(borrow)]
    pub(super) properties: Option<&'a RawValue>,
}

/// A string's content, or anything else as it is written.
fn spelt(raw: &RawValue) -> Cow<'_, str> {
    match raw.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if !inside.contains('\\') => Cow::Borrowed(inside),
        Some(inside) => serde_json::from_str(raw.get()).map_or(Cow::Borrowed(inside), Cow::Owned),
        None => Cow::Borrowed(raw.get()),
    }
}

impl JsonMessage<'_> {
    pub(super) fn record(&self, file: &str, line: u64, anomalies: &mut Anomalies) -> Result<Numbered> {
        let wrong = |part| super::unreadable(file, line, part);
        let length = self.payloadlen.and_then(|length| spelt(length).parse::<f64>().ok()).map(|length| length as usize);
        let (raw, text) = (self.payload.get(), spelt(self.payload));
        // Only the length tells `%j`'s text from `%J`'s JSON string, and no payload from a `null`.
        let payload = match raw {
            _ if length == Some(raw.len()) => raw,
            "null" => "",
            _ => &text,
        };
        if raw.starts_with('"') && length.is_some_and(|length| length != payload.len()) {
            anomalies.altered.add(line);
        }
        let at = self.tst.map(|tst| super::time(&spelt(tst)).ok_or_else(|| wrong("time"))).transpose()?;
        let [topic, qos, retain] = [Some(self.topic), self.qos, self.retain].map(|raw| raw.map_or("0".into(), spelt));
        let record = CapturedMessage::parse(at, [&topic, &qos, &retain], Payload::from_bytes(payload.as_bytes()));
        let mut record = record.map_err(wrong)?;
        if let Some(raw) = self.properties {
            record.body.properties = properties::read(raw.get()).map_err(|_| wrong("properties"))?;
        }
        Ok((line, record))
    }
}

/// Whether a line holds one message, or the start of a very long one.
pub(super) fn is_line(line: &str) -> bool {
    line.starts_with("{\"tst\":") || (line.starts_with('{') && serde_json::from_str::<JsonMessage>(line).is_ok())
}

/// Reads a capture with one JSON message a line.
pub(super) struct JsonLines(pub(super) Lines<TextInput>);

impl FormatReader for JsonLines {
    fn next(&mut self, anomalies: &mut Anomalies) -> Result<Option<Numbered>> {
        let lines = &mut self.0;
        while lines.advance()? {
            match serde_json::from_str::<JsonMessage>(lines.text()) {
                Ok(message) => return message.record(lines.name(), lines.number(), anomalies).map(Some),
                Err(_) if lines.text().trim().is_empty() => anomalies.blank.add(lines.number()),
                Err(_) if !lines.is_ended() => anomalies.cut_off = Some(lines.number()),
                Err(_) if !lines.text().contains(['{', '}']) => anomalies.stray.add(lines.number()),
                Err(error) => {
                    let (line, refusal) = (lines.number(), lines.error(NO_MESSAGE));
                    if !error.is_eof() || lines.advance()? {
                        return Err(refusal);
                    }
                    anomalies.cut_off = Some(line);
                }
            }
        }
        Ok(None)
    }
}

const NO_MESSAGE: &str = "this is not a whole JSON object with a `topic` and a `payload`";

/// JSON that is not one message a line: an MQTTX export, an array, or `mosquitto_sub --pretty`.
pub(super) fn document(file: &str, text: &str, anomalies: &mut Anomalies) -> Result<(CaptureFormat, Vec<Numbered>)> {
    let records = Records::split(file, text)?;
    anomalies.cut_off = records.cut_off;
    if let Some(messages) = mqttx::connections(file, &records, anomalies)? {
        return Ok((CaptureFormat::MqttxJson, messages));
    }
    let read = |&(line, text): &(u64, &str)| match serde_json::from_str::<JsonMessage>(text) {
        Ok(message) => message.record(file, line, anomalies),
        Err(_) => Err(Diagnostic::new(NO_MESSAGE).at_line(file, line)),
    };
    Ok((CaptureFormat::MosquittoJson, records.items.iter().map(read).collect::<Result<_>>()?))
}
