//! The link: passes packets between each client and the broker, and is the one place where faults act.

mod blackhole;
mod outage;
mod request;
#[cfg(test)]
mod tests;
mod transit;
mod wire;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fault::Ticket;
use super::{Faults, Outage};
use crate::lang::{Duration, Time};
use crate::mqtt::{
    ClientId, ClientPacket, ConnectionId, End, Harm, Message, Peer, Reason, Response, RunContext, ServerPacket,
    Sessions, Transit,
};
use blackhole::Blackhole;
use wire::Wire;

pub(crate) use request::Passage;
pub(crate) use wire::READ_AHEAD;

/// The network between the clients and the broker. It knows of either only from the packets that it passes.
///
/// From a client, a packet crosses its connection's `Wire`, then any `Blackhole`, and last the faults that turn single
/// packets away. It is the other way round for a packet from the broker.
pub(crate) struct Link {
    pub(crate) faults: Faults,
    /// By client id.
    connections: Vec<ConnectionState>,
    /// Only for the connections that a fault has slowed or silenced.
    wires: FxHashMap<Peer, Wire>,
    /// What `reorder` is holding back, and when it may go at the earliest.
    reordered: FxHashMap<Ticket, (Time, Vec<Transit>)>,
}

#[derive(Default)]
struct ConnectionState {
    /// The connection that the broker has accepted and not yet closed.
    open: Option<Peer>,
    keep_alive: Duration,
    last_sent: Time,
    /// Goes up whenever the keep-alive timers that were set no longer apply.
    epoch: u64,
    blackhole: Option<Box<Blackhole>>,
}

/// What the link wants done. A `fault` is a position in `Faults`.
#[derive(Debug)]
pub(crate) enum LinkOutput {
    ToBroker(Peer, ClientPacket),
    ToClient(Peer, ServerPacket),
    /// A packet that a blackhole held. Hand it to `pass_to_broker`.
    ReleasedToBroker(Peer, ClientPacket),
    /// Likewise, for `pass_to_client`.
    ReleasedToClient(Peer, ServerPacket),
    /// Hand this back to the broker at this time.
    Arrives(Time, Transit),
    /// Call `ring` at this time.
    SetTimer(Time, LinkTimer),
    Harmed {
        end: End,
        client: ClientId,
        message: Rc<Message>,
        harm: Harm,
        fault: usize,
    },
    Withheld {
        end: End,
        client: ClientId,
        response: Response,
        fault: usize,
    },
    /// A QoS 0 message died with its connection, or any message with the broker that had taken it.
    Lost(End, ClientId, Rc<Message>),
    /// The link holds too much for this client.
    Overflow(ClientId),
    Outage {
        fault: usize,
        begins: bool,
    },
    /// Before the clock has started, a fault has held up this client's packets, so waiting for it may be in vain.
    HeldUp(ClientId),
    /// Nothing gets through on an outside client's connection, or again it does.
    Blackholed(ConnectionId, bool),
    /// So many more bytes may be read from an outside client, or with `None` any number.
    Window(ConnectionId, Option<usize>),
    /// The next packet to an outside client goes a byte at a time.
    Split(ConnectionId),
    /// An outside client gets only the first half of this packet.
    SendHalf(ConnectionId, ServerPacket),
    /// A service's port, or with `None` that for guests, is closed by this outage, or else is open.
    Port(Option<ClientId>, Option<Outage>),
    /// Call the simulated client's `begin_pinging`, with this wait.
    BeginPinging(ClientId, Duration),
    RestartBroker(Sessions),
    KillService(ClientId),
    StartService(ClientId),
    /// A device's power comes back (true) or is cut (false).
    Power(ClientId, bool),
    /// Its calendar jumps by so many microseconds.
    SkewDevice(ClientId, i64),
    SkewService(ClientId, i64),
}

/// The end of a message's hold, of a packet's way, or of a keep-alive period in which nothing got through.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LinkTimer {
    Release(Ticket),
    /// The oldest packet on the wire, from the client or to it.
    Arrival(Peer, End),
    /// Whatever has happened since.
    KeepAliveExpires(Peer),
    /// These two apply only while their blackhole lasts.
    BrokerGivesUp {
        peer: Peer,
        epoch: u64,
    },
    ClientGivesUp {
        peer: Peer,
        epoch: u64,
    },
}

type LinkContext<'r, 's> = RunContext<'r, 's, LinkOutput>;

impl Link {
    pub(crate) fn new(faults: Faults) -> Self {
        Self { faults, connections: Vec::new(), wires: FxHashMap::default(), reordered: FxHashMap::default() }
    }

    /// The client's connection, if the broker has it open.
    pub(crate) fn open_connection(&self, client: ClientId) -> Option<Peer> {
        self.connections.get(client.0)?.open
    }

    /// Whether a PUBLISH packet to or from this client would pass at once, as it is. If so, the caller may save time by
    /// handing it straight to the other end, and calling `note_sent` if it is the client's.
    #[inline]
    pub(crate) fn is_clear(&self, client: ClientId) -> bool {
        !self.faults.are_on_wire && self.connections[client.0].blackhole.is_none()
    }

    /// The client's keep-alive period starts again.
    pub(crate) fn note_sent(&mut self, client: ClientId, now: Time) {
        self.connections[client.0].last_sent = now;
    }

    fn make_room(&mut self, cx: &LinkContext) {
        self.connections.resize_with(cx.registry.clients().len(), ConnectionState::default);
    }

    /// Takes a packet that a client has sent.
    pub(crate) fn client_sends(&mut self, peer: Peer, packet: ClientPacket, cx: &mut LinkContext) {
        let is_connect = matches!(packet, ClientPacket::Connect(_));
        if let ClientPacket::Connect(connect) = &packet {
            self.make_room(cx);
            self.connections[peer.client.0].keep_alive = connect.keep_alive;
        }
        if self.faults.are_on_wire {
            self.send_on_wire(peer, packet, cx);
        } else {
            self.leave_wire(peer, packet, cx);
        }
        if is_connect || self.faults.are_on_wire {
            self.set_window(peer, cx);
        }
        self.note_sent(peer.client, cx.now);
    }

    /// Takes a packet that no blackhole holds the rest of its way to the broker.
    pub(crate) fn pass_to_broker(&mut self, peer: Peer, packet: ClientPacket, cx: &mut LinkContext) {
        let is_open = self.connections[peer.client.0].open == Some(peer);
        match packet {
            ClientPacket::Connect(_) if self.turns_away(peer, cx) => self.note_held_up(peer.client, cx),
            ClientPacket::Close(reason) | ClientPacket::Abort(reason) if !is_open && !peer.is_simulated() => {
                self.reach_client(peer, ServerPacket::Close(reason), cx);
            }
            ClientPacket::Ack(ack, _) if is_open && self.withholds(End::Sent, peer.client, Response::Ack(ack), cx) => {}
            ClientPacket::Publish { .. } if !is_open && self.faults.are_on_wire => lose_sent(peer, packet, cx),
            ClientPacket::Publish { ref message, dup, .. } if self.cuts(End::Sent, peer, message, dup, cx) => {
                lose_sent(peer, packet, cx);
                self.sever(peer, Reason::Fault, cx);
            }
            _ => cx.outputs.push(LinkOutput::ToBroker(peer, packet)),
        }
    }

    /// Whether a fault keeps this connection's CONNECT from the broker. If so, the client gets that fault's answer.
    fn turns_away(&mut self, peer: Peer, cx: &mut LinkContext) -> bool {
        match self.faults.turns_away(cx.registry.client(peer.client), cx.now) {
            Some(Outage::Reject(reason)) => self.pass_to_client(peer, ServerPacket::Rejected(reason), cx),
            Some(outage) if outage.closes_port() => self.reach_client(peer, ServerPacket::Close(Reason::Reset), cx),
            Some(_) => self.reach_client(peer, ServerPacket::Close(Reason::Fault), cx),
            // Nothing may come before a CONNACK, so nothing comes at all.
            None if self.withholds(End::Received, peer.client, Response::ConnAck, cx) => self.silence(peer, cx),
            None => return false,
        }
        true
    }

    /// Takes a packet that the broker has sent.
    pub(crate) fn broker_sends(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        let state = &mut self.connections[peer.client.0];
        match packet {
            ServerPacket::ConnAck { .. } => state.open = Some(peer),
            ServerPacket::Close(_) => state.open = None,
            ServerPacket::Rejected(_) => {}
            // A fault has ended the connection since the broker decided to send this.
            _ if state.open != Some(peer) => return lose_received(peer, packet, cx),
            _ => {}
        }
        if state.blackhole.is_some() {
            self.hold_for_client(peer, packet, cx);
        } else {
            self.pass_to_client(peer, packet, cx);
        }
    }

    /// Takes a packet that no blackhole holds the rest of its way to the client.
    pub(crate) fn pass_to_client(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        let response = match packet {
            ServerPacket::Ack { ack, .. } => Some(Response::Ack(ack)),
            ServerPacket::SubAck(..) => Some(Response::SubAck),
            ServerPacket::PingResp => Some(Response::PingResp),
            _ => None,
        };
        if let Some(response) = response
            && self.withholds(End::Received, peer.client, response, cx)
        {
            if response == Response::SubAck {
                self.note_held_up(peer.client, cx);
            }
        } else if self.faults.are_on_wire {
            self.receive_on_wire(peer, packet, cx);
        } else {
            cx.outputs.push(LinkOutput::ToClient(peer, packet));
        }
    }

    fn withholds(&mut self, end: End, client: ClientId, response: Response, cx: &mut LinkContext) -> bool {
        let Some(fault) = self.faults.withholds(end, cx.registry.client(client), response, cx.now) else {
            return false;
        };
        cx.outputs.push(LinkOutput::Withheld { end, client, response, fault });
        true
    }

    fn note_held_up(&self, client: ClientId, cx: &mut LinkContext) {
        if !self.faults.have_begun {
            cx.outputs.push(LinkOutput::HeldUp(client));
        }
    }

    /// Forgets what is held for a client that is being evicted.
    pub(crate) fn discard_held(&mut self, client: ClientId) {
        if let Some(blackhole) = &mut self.connections[client.0].blackhole {
            **blackhole = Blackhole::default();
        }
        self.wires.retain(|peer, _| peer.client != client);
    }

    pub(crate) fn ring(&mut self, timer: LinkTimer, cx: &mut LinkContext) {
        let expire = |peer| LinkOutput::ToBroker(peer, ClientPacket::Abort(Reason::KeepAlive));
        match timer {
            LinkTimer::Release(ticket) => self.release(ticket, cx),
            LinkTimer::Arrival(peer, end) => self.arrive(peer, end, cx),
            LinkTimer::KeepAliveExpires(peer) => cx.outputs.push(expire(peer)),
            LinkTimer::BrokerGivesUp { peer, epoch } if epoch == self.connections[peer.client.0].epoch => {
                if self.open_connection(peer.client) == Some(peer) {
                    cx.outputs.push(expire(peer));
                }
            }
            LinkTimer::ClientGivesUp { peer, epoch } if epoch == self.connections[peer.client.0].epoch => {
                self.abandon(peer.client, cx);
                self.reach_client(peer, ServerPacket::Close(Reason::KeepAlive), cx);
            }
            LinkTimer::BrokerGivesUp { .. } | LinkTimer::ClientGivesUp { .. } => {}
        }
    }
}

impl ConnectionState {
    /// When the client was last heard from, had it pinged in every keep-alive period of the run's time. A simulated one
    /// may not have, nor a real one in a run that is faster than life. `None` if it has no keep-alive.
    fn last_ping(&self, now: Time) -> Option<Time> {
        let pings = (now - self.last_sent).micros().saturating_sub(1).checked_div(self.keep_alive.micros())?;
        Some(self.last_sent + self.keep_alive.times(pings))
    }

    /// How long the broker waits to hear from the client.
    fn grace(&self) -> Duration {
        Duration::from_micros(self.keep_alive.micros() + self.keep_alive.micros() / 2)
    }
}

/// A packet dies with its connection. Above QoS 0, the sender still has the message.
fn lose_sent(peer: Peer, packet: ClientPacket, cx: &mut LinkContext) {
    if let ClientPacket::Publish { message, id: 0, .. } = packet {
        cx.outputs.push(LinkOutput::Lost(End::Sent, peer.client, message));
    }
}

fn lose_received(peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
    if let ServerPacket::Publish { delivery, id: 0, .. } = packet {
        cx.outputs.push(LinkOutput::Lost(End::Received, peer.client, delivery.into_received()));
    }
}
