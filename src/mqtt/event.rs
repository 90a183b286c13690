//! What happens in a run. Monitors judge these events, and a trace keeps them.

use std::fmt;
use std::rc::Rc;

use super::{ClientInfo, Connect, Message, Response};
use crate::lang::{Duration, Time, Value, shorten};

/// Which end of a message's journey: the sender's, or a receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum End {
    Sent,
    Received,
}

/// What a fault did to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Harm {
    Delayed(Duration),
    Dropped,
    Duplicated,
    Reordered,
    Corrupted,
    /// An HTTP request was answered with this status.
    Failed(u16),
    /// Its connection ended in the middle of it.
    Cut,
    /// By a rule of the gateway or by the user's broker, and not by a fault.
    Denied,
}

/// One thing that happened to one client.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    pub(crate) at: Time,
    pub(crate) client: &'a Rc<ClientInfo>,
    pub(crate) kind: EventKind<'a>,
}

/// What happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum EventKind<'a> {
    /// Also an HTTP request. A device that receives one answers at once, so it then has its status.
    Message(End, &'a Rc<Message>),
    /// The answer to a request has reached the client that made it.
    Answered(&'a Rc<Message>),
    /// The client's PUBACK or PUBREC for a message that it received has reached the broker.
    Acknowledged(&'a Rc<Message>),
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
    /// The device answers HTTP.
    Listening,
    /// It tries to connect. There is no CONNECT if it found its port closed, or the gateway turned it away.
    Connecting(Option<&'a Connect>),
    /// A CONNACK has said no to it, for this reason.
    Rejected(&'a str),
    /// `resumed` if the broker had kept its session.
    Connected {
        resumed: bool,
    },
    /// With the reason.
    Disconnected(&'a str),
    Subscribed {
        filter: &'a str,
        qos: u8,
        is_denied: bool,
    },
    Unsubscribed(&'a str),
    /// An outside client has broken a rule of MQTT, in this way.
    Violation(&'a str),
    /// A service has printed this line.
    Logged(&'a str),
    /// A service's program has ended by no fault's doing, with this status.
    Exited(&'a str),
    /// A message that was never acknowledged sets out again.
    Resent(&'a Rc<Message>),
    Withheld {
        end: End,
        response: Response,
        fault: &'a str,
    },
    /// This and the next are about no client.
    Outage {
        fault: &'a str,
        begins: bool,
    },
    /// The rig's own process was stalled between these times.
    Lagged {
        from: Time,
        until: Time,
    },
}

impl End {
    pub(crate) fn word(self) -> &'static str {
        self.into()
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
        self.into()
    }
}

/// As a line of evidence, without its time.
impl fmt::Display for Event<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let client = self.client.label();
        match self.kind {
            EventKind::Message(_, message) if message.body.is_request() => match message.body.status() {
                Some(status) => write!(out, "{client} answered {status} to {}", message.body),
                None => write!(out, "{client} requested {}", message.body),
            },
            EventKind::Answered(message) => {
                write!(out, "{client} got {} for {}", message.body.status().unwrap_or_default(), message.body)
            }
            EventKind::Message(end, message) => write!(out, "{client} {} {}", end.word(), message.body),
            EventKind::Acknowledged(message) => write!(out, "{client} acknowledged {}", message.body),
            EventKind::Harmed { end, message, harm: Harm::Failed(status), .. } => {
                write!(out, "failed with {status} {} {client}: {}", end.preposition(), message.body)
            }
            EventKind::Harmed { end, message, harm, .. } => {
                write!(out, "{} {} {client}: {}", harm.word(), end.preposition(), message.body)
            }
            EventKind::Shown { name, value } => write!(out, "{client} shows {name} = {}", value.quoted()),
            EventKind::Entered(state) => write!(out, "{client} enters {state}"),
            EventKind::Acted(action) => write!(out, "a person does `{action}` on {client}"),
            EventKind::Listening => write!(out, "{client} listens for HTTP"),
            EventKind::Connecting(_) => write!(out, "{client} tried to connect"),
            EventKind::Rejected(reason) => write!(out, "{client} was rejected ({reason})"),
            EventKind::Unsubscribed(filter) => write!(out, "{client} unsubscribed from {filter}"),
            EventKind::Violation(what) => write!(out, "{client} {what}"),
            EventKind::Logged(line) => write!(out, "{client} printed: {}", shorten(line, 200)),
            EventKind::Exited(status) => write!(out, "{client} ended ({status})"),
            EventKind::Connected { resumed } => {
                write!(out, "{client} connected{}", if resumed { ", resuming its session" } else { "" })
            }
            EventKind::Disconnected(reason) => write!(out, "{client} disconnected ({reason})"),
            EventKind::Subscribed { filter, is_denied, .. } => {
                write!(out, "{client} {} {filter}", if is_denied { "was denied" } else { "subscribed to" })
            }
            EventKind::Resent(message) => write!(out, "{client} sent again {}", message.body),
            EventKind::Withheld { end, response, .. } => {
                write!(out, "withheld a {} {} {client}", response.word(), end.preposition())
            }
            EventKind::Outage { fault, begins } => {
                write!(out, "`{fault}` {}", if begins { "begins" } else { "is over" })
            }
            EventKind::Lagged { from, until } => write!(out, "the rig lagged by {}", until - from),
        }
    }
}
