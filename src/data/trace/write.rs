//! Writes a trace, one JSON object a line.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::{TraceHeader, VERSION};
use crate::lang::{HttpRequest, Time, Value};
use crate::mqtt::{ClientInfo, End, Event, EventKind, Harm, Message, MessageId, Properties, Role};

/// Writes a run's events as a trace.
pub(crate) struct TraceWriter<W> {
    out: W,
    has_payloads_as_text: bool,
}

#[derive(Serialize)]
struct HeaderLine<'a> {
    mqrig_trace: u32,
    #[serde(flatten)]
    header: &'a TraceHeader,
}

#[derive(Serialize)]
struct EventLine<'a> {
    us: u64,
    event: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fleet: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outside: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<&'a str>,
    #[serde(flatten)]
    fields: EventFields<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum EventFields<'a> {
    Message {
        id: MessageId,
        chain: MessageId,
        topic: &'a str,
        qos: u8,
        retain: bool,
        #[serde(flatten)]
        payload: PayloadField<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        properties: Option<&'a Properties>,
        /// For a person. A reader decodes the bytes again.
        #[serde(skip_serializing_if = "Option::is_none")]
        decoded: Option<&'a Value>,
    },
    Request {
        id: MessageId,
        topic: &'a str,
        #[serde(flatten)]
        payload: PayloadField<'a>,
        request: &'a HttpRequest,
    },
    Harmed {
        id: MessageId,
        leg: &'a str,
        topic: &'a str,
        fault: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        delay_us: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<u16>,
    },
    Shown {
        name: &'a str,
        value: &'a Value,
    },
    Entered {
        state: &'a str,
    },
    Acted {
        action: &'a str,
    },
    Rare(serde_json::Value),
    None {},
}

/// The most readable form that gives back the very same bytes.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum PayloadField<'a> {
    Payload(&'a Value),
    Text(String),
    Hex(String),
}

impl<W: Write> TraceWriter<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { out, has_payloads_as_text: false }
    }

    /// Writes JSON payloads under `text` too, for a reader whose own JSON would not give back the same bytes.
    pub(crate) fn with_payloads_as_text(self) -> Self {
        Self { has_payloads_as_text: true, ..self }
    }

    pub(crate) fn header(&mut self, header: &TraceHeader) -> io::Result<()> {
        self.line(&HeaderLine { mqrig_trace: VERSION, header })
    }

    pub(crate) fn event(&mut self, Event { at, client, kind }: &Event) -> io::Result<()> {
        let (event, fields) = match *kind {
            EventKind::Message(end, message) if message.body.is_request() => {
                (if end == End::Sent { "requested" } else { "handled" }, message_fields(message))
            }
            EventKind::Answered(message) => ("answered", message_fields(message)),
            EventKind::Message(end, message) => (end.word(), message_fields(message)),
            EventKind::Acknowledged(message) => ("acknowledged", message_fields(message)),
            EventKind::Harmed { end, message, harm, fault } => {
                let delay_us = if let Harm::Delayed(delay) = harm { Some(delay.micros()) } else { None };
                let status = if let Harm::Failed(status) = harm { Some(status) } else { None };
                let (id, leg, topic) = (message.id, end.preposition(), &message.body.topic);
                (harm.word(), EventFields::Harmed { id, leg, topic, fault, delay_us, status })
            }
            EventKind::Shown { name, value } => ("shown", EventFields::Shown { name, value }),
            EventKind::Entered(state) => ("entered", EventFields::Entered { state }),
            EventKind::Acted(action) => ("acted", EventFields::Acted { action }),
            EventKind::Connected { resumed } => ("connected", EventFields::Rare(json!({"resumed": resumed}))),
            EventKind::Disconnected(reason) => ("disconnected", EventFields::Rare(json!({"reason": reason}))),
            EventKind::Listening => ("listening", EventFields::None {}),
            EventKind::Connecting(_) => ("connecting", EventFields::None {}),
            EventKind::Rejected(reason) => ("rejected", EventFields::Rare(json!({"reason": reason}))),
            EventKind::Subscribed { filter, qos, is_denied } => {
                ("subscribed", EventFields::Rare(json!({"filter": filter, "denied": is_denied, "qos": qos})))
            }
            EventKind::Unsubscribed(filter) => ("unsubscribed", EventFields::Rare(json!({"filter": filter}))),
            EventKind::Violation(what) => ("violation", EventFields::Rare(json!({"text": what}))),
            EventKind::Logged(line) => ("logged", EventFields::Rare(json!({"text": line}))),
            EventKind::Exited(status) => ("exited", EventFields::Rare(json!({"status": status}))),
            EventKind::Resent(message) => ("resent", message_fields(message)),
            EventKind::Withheld { end, response, fault } => {
                let fields = json!({"packet": response.word(), "leg": end.preposition(), "fault": fault});
                ("withheld", EventFields::Rare(fields))
            }
            EventKind::Outage { fault, begins } => {
                return self.of_no_client(*at, "outage", EventFields::Rare(json!({"fault": fault, "begins": begins})));
            }
            EventKind::Lagged { from, until } => {
                let span = json!({"from_us": from.micros(), "until_us": until.micros()});
                return self.of_no_client(*at, "lagged", EventFields::Rare(span));
            }
        };
        self.of_client(*at, event, client, fields)
    }

    /// A message as the broker has it, after the faults on its way there.
    pub(crate) fn routed(&mut self, at: Time, sender: &ClientInfo, message: &Message) -> io::Result<()> {
        self.of_client(at, "routed", sender, message_fields(message))
    }

    fn of_client(&mut self, at: Time, event: &str, client: &ClientInfo, mut fields: EventFields) -> io::Result<()> {
        if self.has_payloads_as_text
            && let EventFields::Message { payload, .. } = &mut fields
            && let PayloadField::Payload(value) = payload
        {
            *payload = PayloadField::Text(serde_json::to_string(value)?);
        }
        let outside = match client.role {
            Role::Device => None,
            Role::Service(_) => Some("service"),
            Role::Guest => Some("guest"),
        };
        let fleet = (client.kind != client.name).then_some(client.kind.as_str());
        let instance = client.instance.as_deref();
        self.line(&EventLine { us: at.micros(), event, client: Some(&client.name), fleet, outside, instance, fields })
    }

    /// The last line. A run that was cut short has `stopped` in place of `end`.
    pub(crate) fn end(&mut self, at: Time, complete: bool) -> io::Result<()> {
        self.of_no_client(at, if complete { "end" } else { "stopped" }, EventFields::None {})
    }

    /// A message as one subscriber saw it.
    pub(crate) fn seen(&mut self, message: &Message) -> io::Result<()> {
        self.of_no_client(message.sent_at, "seen", message_fields(message))
    }

    /// The subscriber was cut off between these times.
    pub(crate) fn gap(&mut self, from: Time, until: Time) -> io::Result<()> {
        self.of_no_client(from, "gap", EventFields::Rare(json!({"from_us": from.micros(), "until_us": until.micros()})))
    }

    fn of_no_client(&mut self, at: Time, event: &str, fields: EventFields) -> io::Result<()> {
        self.line(&EventLine {
            us: at.micros(),
            event,
            client: None,
            fleet: None,
            outside: None,
            instance: None,
            fields,
        })
    }

    fn line(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, line)?;
        self.out.write_all(b"\n")
    }
}

fn message_fields(Message { id, chain, body, .. }: &Message) -> EventFields<'_> {
    let payload = if body.payload.is_compact_json() {
        PayloadField::Payload(body.payload.value())
    } else {
        String::from_utf8(body.payload.bytes().into_owned())
            .map_or_else(|binary| PayloadField::Hex(hex::encode(binary.as_bytes())), PayloadField::Text)
    };
    if let Some(request) = body.request() {
        return EventFields::Request { id: *id, topic: &body.topic, payload, request };
    }
    EventFields::Message {
        id: *id,
        chain: *chain,
        topic: &body.topic,
        qos: body.qos,
        retain: body.retain,
        payload,
        properties: body.properties.as_deref(),
        decoded: body.payload.is_binary().then(|| body.payload.value()),
    }
}
