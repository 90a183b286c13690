//! What passes between the engine and the world outside it.

use crate::device::HttpResponse;
use crate::judge::{Question, RequestId};
use crate::mqtt::{ClientId, ConnectionId, Publication, Rejection, ServerPacket, WirePacket};
use crate::network::Outage;

/// What has come from outside.
#[derive(Debug)]
pub(crate) enum Input {
    Packet(ConnectionId, WirePacket),
    /// How the connection's client has broken the protocol. Its `Close` follows.
    Violation(ConnectionId, String),
    Service(ClientId, ServiceEvent),
    Request(Caller, Box<Publication>),
    /// It has closed the connection before its request was answered.
    HungUp(Caller),
}

/// Who makes HTTP requests of which device. A connection has one request open at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller {
    /// A service, or the tests' client.
    pub(crate) client: ClientId,
    pub(crate) device: ClientId,
    pub(crate) connection: ConnectionId,
}

impl Input {
    pub(crate) fn is_attempt_to_connect(&self) -> bool {
        matches!(
            self,
            Self::Packet(_, WirePacket::Connect(_))
                | Self::Service(_, ServiceEvent::Refused | ServiceEvent::TurnedAway(..))
        )
    }
}

/// What a service does apart from any connection that the run knows of.
#[derive(Debug)]
pub(crate) enum ServiceEvent {
    /// It has found its port closed.
    Refused,
    /// The gateway has turned away its first packet: with a CONNACK, for breaking the protocol in this way, or both.
    TurnedAway(Option<Rejection>, Option<String>),
    Logged(String),
    /// With its status.
    Exited(String),
}

/// What the engine wants done.
#[derive(Debug)]
pub(crate) enum SideEffect {
    Wire(ConnectionId, WireEffect),
    /// Answers an HTTP request, or with `None` closes its connection.
    Respond(ConnectionId, Option<Box<HttpResponse>>),
    /// A service's port, or with `None` that for guests, is closed by this outage, or else is open.
    Port(Option<ClientId>, Option<Outage>),
    /// A fault holds this service up, so the run is to begin without its being ready.
    Excuse(ClientId),
    Kill(ClientId),
    Start(ClientId),
    /// A service's calendar jumps by so many microseconds.
    Skew(ClientId, i64),
    Ask(RequestId, Box<Question>),
}

/// What is to be done with one outside client's connection.
#[derive(Debug)]
pub(crate) enum WireEffect {
    Send(ServerPacket),
    SendHalf(ServerPacket),
    /// The next packet goes a byte at a time.
    Split,
    /// So many more bytes may be read, or with `None` any number.
    Window(Option<usize>),
    /// While nothing gets through, the link keeps the keep-alive's time in place of the gateway.
    Blackhole(bool),
}
