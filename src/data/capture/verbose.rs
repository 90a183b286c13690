//! Lines of a topic, a space and a payload, as from `mosquitto_sub -v`. A time may come first.

use super::{Anomalies, CapturedMessage, FormatReader, Numbered};
use crate::data::TextInput;
use crate::data::table::Lines;
use crate::lang::{Moment, Payload, Result};

/// What is printed for an empty payload.
const EMPTY: &str = "(null)";
/// The most that is gathered for one payload of several lines.
const LONGEST: usize = 16 << 20;

fn split(line: &str, timed: bool) -> Option<(Option<Moment>, &str, &str)> {
    let (at, line) = match line.split_once(' ') {
        Some((time, rest)) if timed => (Some(super::time(time)?), rest),
        _ => (None, line),
    };
    // Where there is a time, the format prints nothing for an empty payload.
    let (topic, payload) = line.split_once(' ').or(at.map(|_| (line, "")))?;
    let is_prose = topic.contains([',', ';', '"', '\t', '{', '<']) || topic.ends_with(':');
    (super::topic(topic).is_some() && (!is_prose || topic.contains('/'))).then_some((at, topic, payload))
}

/// Whether the lines have times, if this is the form. Any prose splits at a space, so it must look like traffic.
pub(super) fn recognise(start: &str) -> Option<bool> {
    let lines =
        || start.split(['\n', '\r']).filter(|line| !line.trim().is_empty() && !line.starts_with("```")).take(50);
    let timed = lines().next()?.split_once(' ').is_some_and(|(first, _)| super::time(first).is_some());
    let is_traffic = |line: &&str| {
        split(line, timed).is_some_and(|(_, topic, payload)| {
            let is_name = topic.contains(char::is_alphabetic) && !topic.contains([',', ';', '"', '\t']);
            is_name
                && (topic.contains('/') || payload.starts_with(['{', '[']) || !payload.contains([' ', ',', ';', '\t']))
        })
    };
    let starts = || lines().filter(|line| !line.starts_with([' ', '\t', '}', ']']));
    (starts().filter(is_traffic).count() * 2 > starts().count()).then_some(timed)
}

/// Reads the output of `mosquitto_sub -v`.
pub(super) struct Verbose {
    pub(super) lines: Lines<TextInput>,
    pub(super) timed: bool,
}

impl Verbose {
    /// Adds the lines of a payload that is indented JSON.
    fn gather(&mut self, payload: &mut String) -> Result<()> {
        while payload.len() < LONGEST && self.lines.advance()? {
            let line = self.lines.text();
            if !line.starts_with([' ', '\t', '"', '}', ']']) {
                self.lines.put_back();
                break;
            }
            payload.extend([self.lines.break_before(), line]);
            if line.starts_with(['}', ']']) {
                break;
            }
        }
        Ok(())
    }
}

impl FormatReader for Verbose {
    fn next(&mut self, anomalies: &mut Anomalies) -> Result<Option<Numbered>> {
        while self.lines.advance()? {
            let line = self.lines.number();
            let Some((at, topic, text)) = split(self.lines.text(), self.timed) else {
                match (self.lines.text().trim(), self.lines.is_ended()) {
                    ("", _) => {}
                    (_, true) => anomalies.stray.add(line),
                    (_, false) => anomalies.cut_off = Some(line),
                }
                continue;
            };
            let (topic, mut text) = (topic.into(), text.to_owned());
            let opens = matches!(text.trim_end(), "{" | "[");
            if opens {
                self.gather(&mut text)?;
            }
            let empty = text.trim_end() == EMPTY;
            let payload = Payload::from_bytes(if empty { b"" } else { text.as_bytes() });
            if self.lines.is_ended() || empty || super::is_closed(&payload) {
                return Ok(Some((line, CapturedMessage { at, topic, payload, qos: 0, retain: false })));
            }
            anomalies.cut_off = Some(line);
        }
        Ok(None)
    }
}
