//! What clients and the broker say to each other, in whichever version of MQTT. Fields have MQTT 5's names.

use std::fmt;
use std::rc::Rc;

use smol_str::SmolStr;

use super::{Ack, ClientId, Message, Publication, Rejection};
use crate::lang::{Duration, Filter};

/// One TCP connection of an outside client. They are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ConnectionId(pub(crate) u64);

/// A client, on one of its connections. It has two while one takes over from the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Peer {
    pub(crate) client: ClientId,
    pub(crate) connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Connection {
    /// Each simulated client numbers its own.
    Simulated(u64),
    Outside(ConnectionId),
}

impl Peer {
    pub(crate) fn simulated(client: ClientId, number: u64) -> Self {
        Self { client, connection: Connection::Simulated(number) }
    }

    pub(crate) fn outside(client: ClientId, connection: ConnectionId) -> Self {
        Self { client, connection: Connection::Outside(connection) }
    }

    pub(crate) fn socket(self) -> Option<ConnectionId> {
        if let Connection::Outside(connection) = self.connection { Some(connection) } else { None }
    }

    pub(crate) fn is_simulated(self) -> bool {
        self.socket().is_none()
    }
}

/// From a client. A `u16` is the packet id, which is 0 at QoS 0.
#[derive(Debug)]
pub(crate) enum ClientPacket<M = Rc<Message>> {
    Connect(Box<Connect>),
    Publish {
        message: M,
        id: u16,
        dup: bool,
    },
    Ack(Ack, u16),
    Subscribe(u16, Vec<Subscription>),
    Unsubscribe(u16, Vec<SharedFilter>),
    PingReq,
    Disconnect {
        keeps_will: bool,
        session_expiry: Option<Duration>,
    },
    /// The client has closed the connection with no DISCONNECT, or has broken the protocol.
    Close(Reason),
    /// The connection is given up at the broker's end, so no blackhole can hide this from the broker.
    Abort(Reason),
}

impl ClientPacket {
    /// About how many bytes it takes on the wire.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Connect(connect) => {
                14 + connect.client_id.len() + connect.will.as_ref().map_or(0, |will| will.body.size(0))
            }
            Self::Publish { message, .. } => message.body.size(message.body.qos),
            Self::Subscribe(_, all) => 4 + all.iter().map(|one| 3 + one.topics.filter.to_string().len()).sum::<usize>(),
            Self::Unsubscribe(_, all) => 4 + all.iter().map(|one| 2 + one.filter.to_string().len()).sum::<usize>(),
            Self::Ack(..) => 4,
            Self::PingReq | Self::Disconnect { .. } => 2,
            Self::Close(_) | Self::Abort(_) => 0,
        }
    }
}

/// A packet as the gateway reads it, before the run has numbered its message.
pub(crate) type WirePacket = ClientPacket<Publication>;

/// The contents of a CONNECT.
#[derive(Debug, Default)]
pub(crate) struct Connect {
    /// `None` for a simulated client.
    pub(crate) version: Option<Version>,
    pub(crate) client_id: SmolStr,
    pub(crate) credentials: Option<Credentials>,
    /// The service whose listener it came to.
    pub(crate) service: Option<ClientId>,
    pub(crate) clean_start: bool,
    pub(crate) session_expiry: Duration,
    /// Zero turns it off.
    pub(crate) keep_alive: Duration,
    pub(crate) will: Option<Will>,
    /// How many messages may be on their way to it unacknowledged.
    pub(crate) receive_maximum: u16,
    /// The most bytes that it takes in one packet, if it says.
    pub(crate) largest_packet: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    V31,
    V311,
    V5,
}

#[derive(Clone)]
pub(crate) struct Credentials {
    pub(crate) user: String,
    pub(crate) password: Option<Vec<u8>>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.user.fmt(out)
    }
}

/// What the broker publishes for a client that has gone with no DISCONNECT.
#[derive(Debug)]
pub(crate) struct Will {
    pub(crate) body: Publication,
    pub(crate) delay: Duration,
}

/// A topic filter, with the group if it is written `$share/GROUP/FILTER`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SharedFilter {
    pub(crate) filter: Filter,
    pub(crate) group: Option<SmolStr>,
}

impl fmt::Display for SharedFilter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            Some(group) => write!(out, "$share/{group}/{}", self.filter),
            None => self.filter.fmt(out),
        }
    }
}

/// One entry of a SUBSCRIBE.
#[derive(Clone, Debug)]
pub(crate) struct Subscription {
    pub(crate) topics: SharedFilter,
    pub(crate) options: SubscribeOptions,
}

/// How a subscriber wants its messages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SubscribeOptions {
    pub(crate) qos: u8,
    pub(crate) no_local: bool,
    pub(crate) retain_as_published: bool,
    pub(crate) retain_handling: RetainHandling,
    pub(crate) subscription_id: Option<u32>,
}

/// When subscribing brings the retained messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum RetainHandling {
    #[default]
    Always,
    IfNew,
    Never,
}

/// A message with the QoS and flags that one subscriber gets it with.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    pub(crate) message: Rc<Message>,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    /// Those of all its subscriptions that match, if any has one.
    pub(crate) subscription_ids: Option<Rc<Vec<u32>>>,
    /// Which of the subscriber's sessions it is for.
    pub(crate) session: u32,
}

impl Delivery {
    /// The message with the QoS and retain flag that it arrives with.
    pub(crate) fn into_received(self) -> Rc<Message> {
        self.message.with_flags(self.qos, self.retain)
    }
}

/// To a client.
#[derive(Debug)]
pub(crate) enum ServerPacket {
    ConnAck {
        session_present: bool,
    },
    /// `age` is how long ago the message was sent.
    Publish {
        delivery: Delivery,
        id: u16,
        dup: bool,
        age: Duration,
    },
    Ack {
        ack: Ack,
        id: u16,
        is_denied: bool,
    },
    /// The QoS granted to each subscription, or none where it is denied.
    SubAck(u16, Vec<Option<u8>>),
    /// Whether each subscription existed.
    UnsubAck(u16, Vec<bool>),
    PingResp,
    /// A CONNACK that says no. The connection is then closed.
    Rejected(Rejection),
    /// The connection is closed. For some reasons, MQTT 5 sends a DISCONNECT first.
    Close(Reason),
}

impl ServerPacket {
    pub(crate) fn ack(ack: Ack, id: u16) -> Self {
        Self::Ack { ack, id, is_denied: false }
    }

    /// Whether it ends its connection.
    pub(crate) fn is_last(&self) -> bool {
        matches!(self, Self::Rejected(_) | Self::Close(_))
    }

    /// About how many bytes it takes on the wire.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Publish { delivery, .. } => delivery.message.body.size(delivery.qos),
            Self::SubAck(_, granted) => 4 + granted.len(),
            Self::ConnAck { .. } | Self::Rejected(_) | Self::Ack { .. } | Self::UnsubAck(..) => 4,
            Self::PingResp => 2,
            Self::Close(_) => 0,
        }
    }
}

/// A packet that answers another, and that a fault can withhold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Response {
    Ack(Ack),
    ConnAck,
    SubAck,
    PingResp,
}

impl Response {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Ack::ALL.map(Self::Ack).into_iter().chain([Self::ConnAck, Self::SubAck, Self::PingResp])
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Ack(ack) => ack.word(),
            Self::ConnAck => "connack",
            Self::SubAck => "suback",
            Self::PingResp => "pingresp",
        }
    }
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Reason {
    Goodbye,
    Closed,
    KeepAlive,
    TakenOver,
    Malformed,
    /// A well-formed packet that MQTT does not allow there.
    #[strum(serialize = "malformed")]
    ProtocolError,
    #[strum(serialize = "malformed")]
    BadTopicAlias,
    TooLarge,
    TooSlow,
    Fault,
    /// By a TCP reset.
    #[strum(serialize = "fault")]
    Reset,
    Restart,
}
