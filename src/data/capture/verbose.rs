//! Lines of a topic and a payload, as from `mosquitto_sub -v` and Home Assistant's `mqtt.dump`.

use super::topic_end::{EMPTY, SpacedTopics, Split};
use super::{Anomalies, CaptureFormat, CapturedMessage, FormatReader, Numbered};
use crate::data::TextInput;
use crate::data::table::{DELIMITERS, Lines};
use crate::lang::{Moment, Payload, Result};
use crate::mqtt::Publication;

/// The most that is gathered for one payload of several lines.
const LONGEST: usize = 16 << 20;

/// How a line is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineForm {
    /// A space follows the topic.
    Spaced,
    /// The same, after a time and a space.
    Timed,
    /// This follows the topic. Home Assistant writes a comma, and a spreadsheet may change it.
    Delimited(char),
}

impl LineForm {
    pub(super) fn format(self) -> CaptureFormat {
        match self {
            Self::Spaced => CaptureFormat::MosquittoVerbose,
            Self::Timed => CaptureFormat::MosquittoTimed,
            Self::Delimited(_) => CaptureFormat::HomeAssistantDump,
        }
    }

    fn split<'a>(self, line: &'a str, topics: &mut SpacedTopics) -> Option<(Option<Moment>, Split<'a>)> {
        let clear = |topic, payload| Split { topic, payload, is_unclear: false };
        let (at, split) = match self {
            Self::Spaced => (None, topics.split(line)?),
            Self::Timed => {
                let (time, rest) = line.split_once(' ')?;
                // This format prints nothing for an empty payload.
                (Some(super::time(time)?), topics.split(rest).unwrap_or(clear(rest, "")))
            }
            Self::Delimited(delimiter) => {
                let (topic, payload) = line.split_once(delimiter)?;
                (None, clear(topic.trim_matches('"'), payload))
            }
        };
        let is_prose = split.topic.contains([',', ';', '"', '\t', '{', '<']) || split.topic.ends_with(':');
        (super::topic(split.topic).is_some() && (!is_prose || split.topic.contains('/'))).then_some((at, split))
    }
}

/// Any prose splits at a space, and any table at its delimiter, so the lines must look like traffic.
pub(super) fn recognise(start: &str) -> Option<LineForm> {
    let lines =
        || start.split(['\n', '\r']).filter(|line| !line.trim().is_empty() && !line.starts_with("```")).take(50);
    let starts = || lines().filter(|line| !line.starts_with([' ', '\t', '}', ']']));
    let splits = |form: LineForm| starts().filter_map(move |line| form.split(line, &mut SpacedTopics::default()));
    let is_name = |topic: &str| topic.contains(char::is_alphabetic) && !topic.contains([',', ';', '"', '\t', '{', '[']);
    for form in DELIMITERS.map(LineForm::Delimited) {
        let traffic = || splits(form).filter(|(_, split)| is_name(split.topic) && split.topic.contains('/'));
        // Otherwise `a/b 21,5` would be a 5 on `a/b 21`.
        let is_sure = |(_, split): (_, Split)| !split.topic.contains(' ') || split.payload.starts_with(['{', '[']);
        if traffic().count() * 4 > starts().count() * 3 && traffic().any(is_sure) {
            return Some(form);
        }
    }
    let is_timed = lines().next()?.split_once(' ').is_some_and(|(first, _)| super::time(first).is_some());
    let form = if is_timed { LineForm::Timed } else { LineForm::Spaced };
    let is_traffic = |(_, Split { topic, payload, .. }): &(_, Split)| {
        is_name(topic)
            && (topic.contains('/') || payload.starts_with(['{', '[']) || !payload.contains([' ', ',', ';', '\t']))
    };
    (splits(form).filter(is_traffic).count() * 2 > starts().count()).then_some(form)
}

/// Undoes the quoting that a spreadsheet adds. `None` if it has also cut the payload into cells.
fn unquoted(payload: &str) -> Option<String> {
    if !payload.starts_with('"') || payload == "\"\"" || !payload.contains("\"\"") {
        return Some(payload.to_owned());
    }
    let inside = payload[1..].strip_suffix('"')?;
    (!inside.replace("\"\"", "").contains('"')).then(|| inside.replace("\"\"", "\""))
}

/// Reads a message from each line.
pub(super) struct Verbose {
    lines: Lines<TextInput>,
    form: LineForm,
    topics: SpacedTopics,
}

impl Verbose {
    pub(super) fn new(lines: Lines<TextInput>, form: LineForm) -> Self {
        Self { lines, form, topics: SpacedTopics::default() }
    }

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
            let Some((at, split)) = self.form.split(self.lines.text(), &mut self.topics) else {
                match (self.lines.text().trim(), self.lines.is_ended()) {
                    ("", _) => {}
                    (_, true) => anomalies.stray.add(line),
                    (_, false) => anomalies.cut_off = Some(line),
                }
                continue;
            };
            if split.is_unclear {
                anomalies.unclear.add(line);
            }
            let (topic, mut text) = (split.topic.into(), split.payload.to_owned());
            if let LineForm::Delimited(_) = self.form {
                let resaved = || self.lines.error("a spreadsheet has cut this payload into cells");
                text = unquoted(&text).ok_or_else(|| resaved().help("use the file as it was written"))?;
            }
            let opens = matches!(text.trim_end(), "{" | "[");
            if opens {
                self.gather(&mut text)?;
            }
            let empty = text.trim_end() == EMPTY;
            let payload = Payload::from_bytes(if empty { b"" } else { text.as_bytes() });
            if self.lines.is_ended() || empty || super::is_closed(&payload) {
                return Ok(Some((line, CapturedMessage { at, body: Publication::new(topic, payload, 0, false) })));
            }
            anomalies.cut_off = Some(line);
        }
        Ok(None)
    }
}
