//! Reads a trace back, a line at a time.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{Client, ClientId, End, Harm, Header, Message, MessageId, Publication, VERSION};
use crate::diagnostic::{Diagnostic, Result};
use crate::table::{Input, Lines};
use crate::time::Time;
use crate::value::Payload;

pub(crate) struct Reader {
    lines: Lines<Input>,
    now: Time,
    ended: bool,
    /// How many messages the lines so far say were dropped.
    pub(crate) dropped: u64,
}

/// The lines that matter to a monitor.
pub(crate) enum Line {
    Message { at: Time, end: End, client: Client, message: Message },
    End { complete: bool },
}

#[derive(Deserialize)]
struct Version {
    mqrig_trace: u32,
}

#[derive(Deserialize)]
struct Fields<'a> {
    us: u64,
    #[serde(borrow)]
    event: Cow<'a, str>,
    #[serde(borrow, default)]
    client: Cow<'a, str>,
    #[serde(borrow, default)]
    fleet: Cow<'a, str>,
    #[serde(default)]
    id: MessageId,
    chain: Option<MessageId>,
    #[serde(borrow, default)]
    topic: Cow<'a, str>,
    #[serde(default)]
    qos: u8,
    #[serde(default)]
    retain: bool,
    #[serde(borrow, default, deserialize_with = "even_null")]
    payload: Option<&'a RawValue>,
    text: Option<String>,
    hex: Option<String>,
}

fn even_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(input).map(Some)
}

impl Reader {
    pub(crate) fn recognises(start: &[u8]) -> bool {
        start.trim_ascii_start().split(|byte| *byte == b'\n').next().is_some_and(|line| {
            line.starts_with(b"{") && line[1..].trim_ascii_start().starts_with(b"\"mqrig_trace\"")
                || serde_json::from_slice::<Version>(line).is_ok()
        })
    }

    pub(crate) fn new(input: Input) -> Result<(Header, Self)> {
        let name = input.name().to_owned();
        let mut reader = Self { lines: Lines::new(&name, input), now: Time::ZERO, ended: false, dropped: 0 };
        reader.advance()?;
        let first = &reader.lines;
        let damaged = |error| first.error(format!("this trace's first line is damaged: {error}"));
        let Version { mqrig_trace: version } = serde_json::from_str(first.text()).map_err(damaged)?;
        if version != VERSION {
            let message = format!("this trace is of version {version}, and this mqrig reads version {VERSION}");
            return Err(first.error(message).help("install a newer mqrig"));
        }
        Ok((serde_json::from_str(first.text()).map_err(damaged)?, reader))
    }

    /// Moves to the next line that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool> {
        while self.lines.advance()? {
            if !self.lines.text().trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn next_line(&mut self) -> Result<Option<Line>> {
        while self.advance()? {
            if self.ended {
                return Err(self.lines.error("this comes after the run's end").help("a trace holds one run"));
            }
            let fields: Fields = match serde_json::from_str(self.lines.text()) {
                Ok(fields) => fields,
                Err(_) if !self.lines.is_ended() => return Ok(None),
                Err(error) => return Err(self.lines.error(format!("this line is not a trace event: {error}"))),
            };
            let at = Time::from_micros(fields.us);
            if at < self.now {
                return Err(self.lines.error(format!("time goes back from {} to {at}", self.now)));
            }
            self.now = at;
            let end = match &*fields.event {
                "sent" => End::Sent,
                "received" => End::Received,
                "end" | "stopped" => {
                    self.ended = true;
                    return Ok(Some(Line::End { complete: fields.event == "end" }));
                }
                other => {
                    self.dropped += u64::from(other == Harm::Dropped.word());
                    continue;
                }
            };
            return fields.message(at, end).map(Some).map_err(|why| self.lines.error(why));
        }
        Ok(None)
    }

    /// The time of the last line read, of whatever kind.
    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// Once every line is read.
    pub(crate) fn warning(&self) -> Option<Diagnostic> {
        let message = format!("this trace is cut off, and was read up to {}", self.now);
        (!self.ended).then(|| Diagnostic::new(message).in_file(self.lines.name()))
    }
}

impl Fields<'_> {
    fn message(self, at: Time, end: End) -> Result<Line, &'static str> {
        let payload = match (self.payload, self.text, self.hex) {
            (Some(json), None, None) => Payload::from_bytes(json.get().as_bytes()),
            (None, Some(text), None) => Payload::from_bytes(text.as_bytes()),
            (None, None, Some(hex)) => Payload::from_bytes(&hex::decode(hex).map_err(|_| "`hex` is not hexadecimal")?),
            _ => return Err("a message needs one of `payload`, `text` and `hex`"),
        };
        if self.topic.is_empty() || self.client.is_empty() {
            return Err("a message needs a `topic` and a `client`");
        }
        let name = SmolStr::new(self.client);
        let kind = if self.fleet.is_empty() { name.clone() } else { SmolStr::new(self.fleet) };
        let body = Publication::new(SmolStr::new(self.topic), payload, self.qos, self.retain);
        let message = Message {
            id: self.id,
            chain: self.chain.unwrap_or(self.id),
            sender: ClientId::default(),
            sent_at: at,
            body,
        };
        Ok(Line::Message { at, end, client: Client { id: ClientId::default(), name, kind }, message })
    }
}
