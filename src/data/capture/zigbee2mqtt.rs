//! Zigbee2MQTT's log, which has a line for each message that it sends and, at the debug level, receives.

use super::{Anomalies, CapturedMessage, FormatReader, Numbered};
use crate::data::TextInput;
use crate::data::table::Lines;
use crate::lang::{Moment, Payload, Result};

/// What comes before the topic, and between it and the payload.
const PHRASES: [(&str, &str); 2] =
    [("MQTT publish: topic '", "', payload '"), ("Received MQTT message on '", "' with data '")];

/// What precedes the phrase, what follows it, and what ends the topic.
fn split(line: &str) -> Option<(&str, &str, &'static str)> {
    let found = PHRASES.iter().filter_map(|(start, middle)| line.split_once(start).map(|(a, b)| (a, b, *middle)));
    // Zigbee2MQTT also publishes its log, so other captures have these phrases inside their payloads.
    found.min_by_key(|(before, ..)| before.len()).filter(|(before, ..)| !before.contains('{'))
}

pub(super) fn recognises(start: &str) -> bool {
    let is_marked = |word: &str| word == "z2m:" || word.to_lowercase().starts_with("zigbee2mqtt:");
    let is_own = |line: &str| !line.contains('{') && line.split_whitespace().any(is_marked);
    start.split(['\n', '\r']).any(|line| split(line).is_some() || is_own(line))
}

/// The time may be in brackets or colours, and before or after the level.
fn time_in(prefix: &str) -> Option<Moment> {
    let mut pieces = prefix.split(['[', ']', '\t', '|', '\x1b']).flat_map(|piece| piece.split(": "));
    pieces.find_map(|piece| {
        let starts = piece.match_indices(' ').map(|(at, _)| at + 1);
        [0].into_iter().chain(starts).find_map(|at| super::time(piece[at..].trim()))
    })
}

/// Reads the messages in the log, and passes over its other lines.
pub(super) struct Log {
    lines: Lines<TextInput>,
    /// Whether the first message had a time.
    is_timed: Option<bool>,
}

impl Log {
    pub(super) fn new(lines: Lines<TextInput>) -> Self {
        Self { lines, is_timed: None }
    }
}

impl FormatReader for Log {
    fn next(&mut self, anomalies: &mut Anomalies) -> Result<Option<Numbered>> {
        while self.lines.advance()? {
            let (lines, line) = (&self.lines, self.lines.number());
            let Some((prefix, rest, middle)) = split(lines.text()) else {
                if lines.text().contains("publish:") && lines.text().contains("payload") {
                    anomalies.stray.add(line);
                }
                continue;
            };
            let wrong = |part| super::unreadable(lines.name(), line, part);
            let whole = rest.trim_end().trim_end_matches("\x1b[39m").strip_suffix('\'');
            let Some((topic, payload)) = whole.and_then(|rest| rest.split_once(middle)) else {
                if lines.is_ended() {
                    return Err(wrong("payload").help("each message should be whole, on one line, as it was logged"));
                }
                anomalies.cut_off = Some(line);
                break;
            };
            let mut at = time_in(prefix);
            if *self.is_timed.get_or_insert(at.is_some()) {
                at.ok_or_else(|| wrong("time"))?;
            } else {
                at = None;
            }
            let record = CapturedMessage::parse(at, [topic, "0", "0"], Payload::from_bytes(payload.as_bytes()));
            return Ok(Some((line, record.map_err(wrong)?)));
        }
        Ok(None)
    }
}
