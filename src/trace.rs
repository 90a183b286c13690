//! What happens in a run, as events, and the JSON Lines file that keeps them.

mod client;
mod read;
mod write;

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::text::shorten;
use crate::time::{Duration, Time};
use crate::value::{Payload, Value};

pub(crate) use client::{Client, ClientId, Role, Who};
pub(crate) use read::{Line, Reader};
pub(crate) use write::Writer;

const VERSION: u32 = 1;

/// A trace's first line.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) scenario: String,
    pub(crate) seed: u64,
    /// The calendar at time zero, in microseconds from 1970.
    pub(crate) origin_us: i64,
    /// A record. Lengths of time are spelt as text.
    pub(crate) params: Value,
    pub(crate) faults: Vec<String>,
    /// Whether it is what one subscriber saw, and not a run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_capture: bool,
}

/// What a client hands to the broker.
#[derive(Clone, Debug)]
pub(crate) struct Publication {
    pub(crate) topic: SmolStr,
    pub(crate) payload: Payload,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    pub(crate) properties: Option<Box<Properties>>,
}

/// What MQTT 5 adds to a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Properties {
    pub(crate) is_utf8: Option<bool>,
    pub(crate) expiry_seconds: Option<u32>,
    pub(crate) content_type: Option<String>,
    pub(crate) response_topic: Option<String>,
    pub(crate) correlation_data: Option<Vec<u8>>,
    pub(crate) user: Vec<(String, String)>,
}

/// The packets that acknowledge a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ack {
    Puback,
    Pubrec,
    Pubrel,
    Pubcomp,
}

impl Ack {
    pub(crate) const ALL: [Self; 4] = [Self::Puback, Self::Pubrec, Self::Pubrel, Self::Pubcomp];

    pub(crate) fn word(self) -> &'static str {
        ["puback", "pubrec", "pubrel", "pubcomp"][self as usize]
    }
}

impl Publication {
    pub(crate) fn new(topic: SmolStr, payload: Payload, qos: u8, retain: bool) -> Self {
        Self { topic, payload, qos, retain, properties: None }
    }
}

/// Numbers messages from 1 in the order they were sent. A duplicate has its original's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct MessageId(pub(crate) u64);

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) id: MessageId,
    /// The message that began the chain of answers that this one is part of, which may be itself.
    pub(crate) chain: MessageId,
    pub(crate) sender: ClientId,
    pub(crate) sent_at: Time,
    pub(crate) body: Publication,
}

impl Message {
    pub(crate) fn has_expired(&self, now: Time) -> bool {
        let expiry = self.body.properties.as_ref().and_then(|properties| properties.expiry_seconds);
        expiry.is_some_and(|seconds| now - self.sent_at > Duration::from_secs(seconds.into()))
    }
}

/// Which end of a message's journey: the sender's, or a receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum End {
    Sent,
    Received,
}

/// What a fault did to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Harm {
    Delayed(Duration),
    Dropped,
    Duplicated,
    Reordered,
    Corrupted,
    /// By a rule of the gateway, and not by a fault.
    Denied,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    pub(crate) at: Time,
    pub(crate) client: &'a Client,
    pub(crate) what: What<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum What<'a> {
    Message(End, &'a Rc<Message>),
    /// On the leg next to this end of the journey.
    Harmed {
        end: End,
        message: &'a Rc<Message>,
        harm: Harm,
        fault: &'a str,
    },
    Shown {
        name: &'a str,
        value: &'a Value,
    },
    Entered(&'a str),
    /// A person did something to the device.
    Acted(&'a str),
    /// `resumed` if the broker had kept its session.
    Connected {
        resumed: bool,
    },
    /// With the reason.
    Disconnected(&'a str),
    Subscribed {
        filter: &'a str,
        is_denied: bool,
    },
    /// A message that was never acknowledged sets out again.
    Resent(&'a Rc<Message>),
    Withheld {
        end: End,
        ack: Ack,
        fault: &'a str,
    },
    /// This and the next are about no client.
    Outage {
        fault: &'a str,
        begins: bool,
    },
    /// The rig was not attending between these times.
    Lagged {
        from: Time,
        until: Time,
    },
}

impl End {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Sent => "sent",
            Self::Received => "received",
        }
    }

    /// As a fault names the leg next to this end.
    pub(crate) fn preposition(self) -> &'static str {
        match self {
            Self::Sent => "from",
            Self::Received => "to",
        }
    }
}

impl Harm {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Delayed(_) => "delayed",
            Self::Dropped => "dropped",
            Self::Duplicated => "duplicated",
            Self::Reordered => "reordered",
            Self::Corrupted => "corrupted",
            Self::Denied => "denied",
        }
    }
}

impl fmt::Display for Publication {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", shorten(&self.topic, 200), shorten(&self.payload.to_string(), 200))?;
        self.payload.problem().map_or(Ok(()), |problem| write!(out, " ({problem})"))
    }
}

/// As a line of evidence, without its time.
impl fmt::Display for Event<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let client = self.client.label();
        match self.what {
            What::Message(end, message) => write!(out, "{client} {} {}", end.word(), message.body),
            What::Harmed { end, message, harm, .. } => {
                write!(out, "{} {} {client}: {}", harm.word(), end.preposition(), message.body)
            }
            What::Shown { name, value } => write!(out, "{client} shows {name} = {}", value.quoted()),
            What::Entered(state) => write!(out, "{client} enters {state}"),
            What::Acted(action) => write!(out, "a person does `{action}` on {client}"),
            What::Connected { resumed } => {
                write!(out, "{client} connected{}", if resumed { ", resuming its session" } else { "" })
            }
            What::Disconnected(reason) => write!(out, "{client} disconnected ({reason})"),
            What::Subscribed { filter, is_denied } => {
                write!(out, "{client} {} {filter}", if is_denied { "was denied" } else { "subscribed to" })
            }
            What::Resent(message) => write!(out, "{client} sent again {}", message.body),
            What::Withheld { end, ack, .. } => write!(out, "withheld a {} {} {client}", ack.word(), end.preposition()),
            What::Outage { fault, begins } => write!(out, "`{fault}` {}", if begins { "begins" } else { "is over" }),
            What::Lagged { from, until } => write!(out, "the rig lagged by {}", until - from),
        }
    }
}
