//! Reads a trace back, a line at a time.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{TraceHeader, VERSION};
use crate::data::TextInput;
use crate::data::table::Lines;
use crate::lang::{Diagnostic, Duration, HttpRequest, Payload, Result, Time, counted};
use crate::mqtt::{ClientId, ClientInfo, End, EventKind, Harm, Message, MessageId, Properties, Publication, Role};

/// Reads a trace, a line at a time.
pub(crate) struct TraceReader {
    lines: Lines<TextInput>,
    /// The time of the last line read, of whatever kind.
    pub(crate) now: Time,
    /// Once its last line is read, whether the run was whole.
    pub(crate) end: Option<bool>,
    /// How many messages the lines so far say were dropped.
    pub(crate) dropped: u64,
    /// How many gaps there have been so far, and their length in all.
    gaps: (u64, Duration),
}

/// The lines that matter to a monitor.
pub(crate) enum TraceLine {
    /// `seen` is absent in a capture, which knows neither who sent a message nor who received it.
    Message {
        seen: Option<(End, Rc<ClientInfo>)>,
        message: Message,
    },
    /// Another event that holds a message, or an HTTP request. `kind` makes it.
    AboutMessage {
        client: Rc<ClientInfo>,
        message: Message,
        kind: fn(&Rc<Message>) -> EventKind<'_>,
    },
    /// An event that holds a text, or nothing.
    AboutClient {
        client: Rc<ClientInfo>,
        text: String,
        kind: fn(&str) -> EventKind<'_>,
    },
    Lagged {
        from: Time,
        until: Time,
    },
    /// The topic of a message that was dropped.
    Dropped(String),
    /// A capture lacks what was sent between these times.
    Gap {
        from: Time,
        until: Time,
    },
}

#[derive(Deserialize)]
struct TraceVersion {
    mqrig_trace: u32,
}

/// Every field that a line of any kind may have.
#[derive(Deserialize)]
struct RawLine<'a> {
    us: u64,
    #[serde(borrow)]
    event: Cow<'a, str>,
    #[serde(borrow, default)]
    client: Cow<'a, str>,
    #[serde(borrow, default)]
    fleet: Cow<'a, str>,
    instance: Option<SmolStr>,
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
    properties: Option<Box<Properties>>,
    request: Option<HttpRequest>,
    #[serde(borrow, default)]
    outside: Cow<'a, str>,
    #[serde(borrow, default)]
    leg: Cow<'a, str>,
    #[serde(default)]
    filter: String,
    #[serde(default)]
    denied: bool,
    #[serde(default)]
    resumed: bool,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    from_us: u64,
    #[serde(default)]
    until_us: u64,
}

fn even_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(input).map(Some)
}

impl TraceReader {
    pub(crate) fn recognises(start: &[u8]) -> bool {
        start.trim_ascii_start().split(|byte| *byte == b'\n').next().is_some_and(|line| {
            line.starts_with(b"{") && line[1..].trim_ascii_start().starts_with(b"\"mqrig_trace\"")
                || serde_json::from_slice::<TraceVersion>(line).is_ok()
        })
    }

    pub(crate) fn new(input: TextInput) -> Result<(TraceHeader, Self)> {
        let mut reader =
            Self { lines: input.into_lines(), now: Time::ZERO, end: None, dropped: 0, gaps: (0, Duration::ZERO) };
        reader.advance()?;
        let first = &reader.lines;
        let damaged = |error| first.error(format!("this trace's first line is damaged: {error}"));
        let TraceVersion { mqrig_trace: version } = serde_json::from_str(first.text()).map_err(damaged)?;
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

    pub(crate) fn next_line(&mut self) -> Result<Option<TraceLine>> {
        while self.advance()? {
            if self.end.is_some() {
                return Err(self.lines.error("this comes after the run's end").help("a trace holds one run"));
            }
            let fields: RawLine = match serde_json::from_str(self.lines.text()) {
                Ok(fields) => fields,
                Err(_) if !self.lines.is_ended() => return Ok(None),
                Err(error) => return Err(self.lines.error(format!("this line is not a trace event: {error}"))),
            };
            let at = Time::from_micros(fields.us);
            if at < self.now {
                return Err(self.lines.error(format!("time goes back from {} to {at}", self.now)));
            }
            self.now = at;
            let (from, until) = (Time::from_micros(fields.from_us), Time::from_micros(fields.until_us));
            let line = match &*fields.event {
                "sent" => fields.message_at(at, End::Sent),
                "received" => fields.message_at(at, End::Received),
                "seen" => fields.message(at).map(|message| TraceLine::Message { seen: None, message }),
                "requested" | "handled" | "answered" if fields.request.is_none() => Err("this event needs a `request`"),
                "requested" => fields.about_message(at, |message| EventKind::Message(End::Sent, message)),
                "handled" => fields.about_message(at, |message| EventKind::Message(End::Received, message)),
                "answered" => fields.about_message(at, |message| EventKind::Answered(message)),
                "acknowledged" => fields.about_message(at, |message| EventKind::Acknowledged(message)),
                "resent" if !fields.topic.is_empty() => fields.about_message(at, |message| EventKind::Resent(message)),
                "denied" => fields.denied(at),
                "listening" => fields.about_client("", |_| EventKind::Listening),
                "connecting" => fields.about_client("", |_| EventKind::Connecting(None)),
                "rejected" => fields.about_client(&fields.reason, |reason| EventKind::Rejected(reason)),
                "connected" if fields.resumed => fields.about_client("", |_| EventKind::Connected { resumed: true }),
                "connected" => fields.about_client("", |_| EventKind::Connected { resumed: false }),
                "disconnected" => fields.about_client(&fields.reason, |reason| EventKind::Disconnected(reason)),
                "subscribed" if fields.denied => fields.about_client(&fields.filter, |filter| EventKind::Subscribed {
                    filter,
                    qos: 0,
                    is_denied: true,
                }),
                "subscribed" => fields.about_client(&fields.filter, |filter| EventKind::Subscribed {
                    filter,
                    qos: 0,
                    is_denied: false,
                }),
                "violation" => fields.about_client(fields.text(), |what| EventKind::Violation(what)),
                "logged" => fields.about_client(fields.text(), |line| EventKind::Logged(line)),
                "lagged" => Ok(TraceLine::Lagged { from, until }),
                "gap" => {
                    self.gaps = (self.gaps.0 + 1, self.gaps.1 + (until - from));
                    Ok(TraceLine::Gap { from, until })
                }
                "end" | "stopped" => {
                    self.end = Some(fields.event == "end");
                    continue;
                }
                "dropped" => {
                    let is_onlooker = fields.outside == "guest" && fields.leg == "to";
                    self.dropped += u64::from(!is_onlooker);
                    Ok(TraceLine::Dropped(fields.topic.into_owned()))
                }
                _ => continue,
            };
            return line.map(Some).map_err(|why| self.lines.error(why));
        }
        Ok(None)
    }

    /// Once every line is read.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        let mut messages = Vec::new();
        if self.end.is_none() {
            messages.push(format!("this trace is cut off, and was read up to {}", self.now));
        }
        if let (count @ 1.., length) = self.gaps {
            messages.push(format!("this recording lacks {length}, in {}", counted(count, "gap")));
        }
        messages.into_iter().map(|message| Diagnostic::new(message).in_file(self.lines.name())).collect()
    }
}

impl RawLine<'_> {
    fn client(&self) -> Result<Rc<ClientInfo>, &'static str> {
        let name =
            Some(SmolStr::new(&self.client)).filter(|name| !name.is_empty()).ok_or("this event needs a `client`")?;
        let kind = if self.fleet.is_empty() { name.clone() } else { SmolStr::new(&self.fleet) };
        let role = match &*self.outside {
            "" => Role::Device,
            "guest" => Role::Guest,
            _ => Role::Service(ClientId::default()),
        };
        Ok(Rc::new(ClientInfo { id: ClientId::default(), name, kind, role, instance: self.instance.clone() }))
    }

    fn message_at(self, at: Time, end: End) -> Result<TraceLine, &'static str> {
        Ok(TraceLine::Message { seen: Some((end, self.client()?)), message: self.message(at)? })
    }

    fn about_message(self, at: Time, kind: fn(&Rc<Message>) -> EventKind<'_>) -> Result<TraceLine, &'static str> {
        Ok(TraceLine::AboutMessage { client: self.client()?, message: self.message(at)?, kind })
    }

    fn about_client(&self, text: &str, kind: fn(&str) -> EventKind<'_>) -> Result<TraceLine, &'static str> {
        Ok(TraceLine::AboutClient { client: self.client()?, text: text.into(), kind })
    }

    fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Its line has no payload, and no judge of a denial sees one.
    fn denied(self, at: Time) -> Result<TraceLine, &'static str> {
        fn at_end(end: End, message: &Rc<Message>) -> EventKind<'_> {
            EventKind::Harmed { end, message, harm: Harm::Denied, fault: "" }
        }
        let line = Self { text: Some(String::new()), ..self };
        if line.leg == End::Sent.preposition() {
            line.about_message(at, |message| at_end(End::Sent, message))
        } else {
            line.about_message(at, |message| at_end(End::Received, message))
        }
    }

    fn message(self, at: Time) -> Result<Message, &'static str> {
        let payload = match (self.payload, self.text, self.hex) {
            (Some(json), None, None) => Payload::from_bytes(json.get().as_bytes()),
            (None, Some(text), None) => Payload::from_bytes(text.as_bytes()),
            (None, None, Some(hex)) => Payload::from_bytes(&hex::decode(hex).map_err(|_| "`hex` is not hexadecimal")?),
            _ => return Err("a message needs one of `payload`, `text` and `hex`"),
        };
        if self.topic.is_empty() || self.qos > 2 {
            return Err("a message needs a `topic`, and a `qos` from 0 to 2");
        }
        let (id, qos, retain) = (self.id, self.qos, self.retain);
        let body = match self.request {
            Some(request) => Publication::of_request(SmolStr::new(self.topic), request, &payload.bytes()),
            None => Publication {
                properties: self.properties,
                ..Publication::new(SmolStr::new(self.topic), payload, qos, retain)
            },
        };
        Ok(Message::new(id, self.chain.unwrap_or(id), ClientId::default(), at, body))
    }
}
