//! What clients and the broker say to each other, in whichever version of MQTT.

use std::rc::Rc;

use smol_str::SmolStr;

use crate::judge::{Question, RequestId};
use crate::lang::{Duration, Filter};
use crate::mqtt::{Ack, ClientId, Message, Publication};

/// One connection of an outside client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LineId(pub(crate) u64);

/// From a client. A number is MQTT's packet id, which is 0 at QoS 0.
#[derive(Debug)]
pub(crate) enum Up {
    Connect(Box<Hello>),
    Publish {
        body: Publication,
        id: u16,
        is_repeat: bool,
    },
    Ack(Ack, u16),
    Subscribe(u16, Vec<Subscription>),
    Unsubscribe(u16, Vec<Share>),
    Ping,
    Goodbye {
        leaves_will: bool,
        expiry: Option<Duration>,
    },
    /// The client's end has gone, or has broken the protocol.
    Lost(Reason),
    /// The gateway's end gives up, which not even a blackhole hides from the broker.
    Abandoned(Reason),
}

#[derive(Debug)]
pub(crate) struct Hello {
    pub(crate) name: SmolStr,
    /// The service whose port it came in by.
    pub(crate) service: Option<ClientId>,
    /// Whether any earlier session is to be forgotten.
    pub(crate) is_fresh: bool,
    /// How long its session outlasts the connection.
    pub(crate) expiry: Duration,
    /// With how long to wait before publishing it.
    pub(crate) will: Option<(Publication, Duration)>,
    /// How many messages it may have unacknowledged.
    pub(crate) window: u16,
}

/// A filter, and the group if its messages are shared out among several clients.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Share {
    pub(crate) filter: Filter,
    pub(crate) group: Option<SmolStr>,
}

#[derive(Clone, Debug)]
pub(crate) struct Subscription {
    pub(crate) share: Share,
    pub(crate) terms: Terms,
    pub(crate) retained: Retained,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) qos: u8,
    pub(crate) skips_own: bool,
    pub(crate) keeps_retain_flag: bool,
    pub(crate) tag: Option<u32>,
}

/// When subscribing brings the retained messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retained {
    Always,
    IfNew,
    Never,
}

/// A message on the terms of one subscriber.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    pub(crate) message: Rc<Message>,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    pub(crate) tag: Option<u32>,
}

impl Delivery {
    /// The message as its receiver finds it, if that is not as it was sent.
    pub(super) fn retold(&self) -> Option<Rc<Message>> {
        let Self { message, qos, retain, .. } = self;
        ((*qos, *retain) != (message.body.qos, message.body.retain)).then(|| {
            let mut copy = Message::clone(message);
            (copy.body.qos, copy.body.retain) = (*qos, *retain);
            Rc::new(copy)
        })
    }
}

/// To a client.
#[derive(Debug)]
pub(crate) enum Down {
    Welcome {
        resumed: bool,
    },
    /// `age` is how long the broker has had it.
    Publish {
        delivery: Delivery,
        id: u16,
        is_repeat: bool,
        age: Duration,
    },
    Ack {
        ack: Ack,
        id: u16,
        is_denied: bool,
    },
    /// The QoS of each, or none where it is denied.
    Subscribed(u16, Vec<Option<u8>>),
    /// Whether each existed.
    Unsubscribed(u16, Vec<bool>),
    Pong,
    Close(Reason),
    /// Not a packet: a blackhole has begun or ended, so keep-alive must not count what arrives.
    Silence(bool),
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Goodbye,
    Closed,
    KeepAlive,
    TakenOver,
    Malformed,
    TooLarge,
    TooSlow,
    Fault,
    Restart,
}

impl Reason {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Goodbye => "goodbye",
            Self::Closed => "closed",
            Self::KeepAlive => "keep_alive",
            Self::TakenOver => "taken_over",
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::TooSlow => "too_slow",
            Self::Fault => "fault",
            Self::Restart => "restart",
        }
    }
}

/// What the engine asks of the world outside it.
#[derive(Debug)]
pub(crate) enum Order {
    Send(LineId, Down),
    Kill(ClientId),
    Start(ClientId),
    Ask(RequestId, Box<Question>),
}
