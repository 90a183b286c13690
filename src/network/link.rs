//! The link: passes packets between each client and the broker, and is the one place where faults act.

mod outage;
#[cfg(test)]
mod tests;
mod transit;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fault::Ticket;
use super::{Faults, Outage};
use crate::lang::{Duration, Time};
use crate::mqtt::{
    Ack, ClientId, ClientPacket, ConnectionId, End, Harm, Load, Message, Peer, Reason, RunContext, ServerPacket,
    Transit,
};

/// The network between the clients and the broker. It knows of either only from the packets that it passes.
pub(crate) struct Link {
    pub(crate) faults: Faults,
    /// By client id.
    connections: Vec<ConnectionState>,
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

/// What is waiting to get through a blackhole. TCP would deliver it if the connection survived.
#[derive(Default)]
struct Blackhole {
    to_broker: Vec<(Peer, ClientPacket)>,
    to_client: Vec<(Peer, ServerPacket)>,
    /// Of each direction, counting what has since been lost with a connection.
    loads: [Load; 2],
    /// A simulated client has closed its end.
    is_abandoned: bool,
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
        ack: Ack,
        fault: usize,
    },
    /// A QoS 0 message died with its connection, or any message with the broker that had taken it.
    Lost(End, ClientId, Rc<Message>),
    /// A blackhole holds too much for this client.
    Overflow(ClientId),
    Outage {
        fault: usize,
        begins: bool,
    },
    /// A blackhole on an outside client's connection has begun or ended.
    Blackholed(ConnectionId, bool),
    RestartBroker,
    KillService(ClientId),
    StartService(ClientId),
    /// Its calendar jumps by so many microseconds.
    SkewDevice(ClientId, i64),
    SkewService(ClientId, i64),
}

/// The end of a message's hold, or of a keep-alive period in a blackhole.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LinkTimer {
    Release(Ticket),
    BrokerGivesUp { client: ClientId, epoch: u64 },
    ClientGivesUp { client: ClientId, epoch: u64 },
}

type LinkContext<'r, 's> = RunContext<'r, 's, LinkOutput>;

impl Link {
    pub(crate) fn new(faults: Faults) -> Self {
        Self { faults, connections: Vec::new(), reordered: FxHashMap::default() }
    }

    /// The client's connection, if the broker has it open.
    pub(crate) fn open_connection(&self, client: ClientId) -> Option<Peer> {
        self.connections.get(client.0)?.open
    }

    /// Whether a PUBLISH packet to or from this client would pass at once, as it is. If so, the caller may save time by
    /// handing it straight to the other end, and calling `note_sent` if it is the client's.
    pub(crate) fn is_clear(&self, client: ClientId) -> bool {
        self.connections[client.0].blackhole.is_none()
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
        let client = peer.client;
        if let ClientPacket::Connect(connect) = &packet {
            self.make_room(cx);
            self.connections[client.0].keep_alive = connect.keep_alive;
            if !peer.is_simulated()
                && let Some(fault) = self.faults.outage(Outage::Blackhole, cx.registry.client(client), cx.now)
            {
                self.faults.count_hits(fault, 1);
                self.connections[client.0].blackhole.get_or_insert_default();
            }
        }
        self.note_sent(client, cx.now);
        let state = &mut self.connections[client.0];
        let is_open = state.open == Some(peer);
        let Some(blackhole) = &mut state.blackhole else { return self.pass_to_broker(peer, packet, cx) };
        let is_last = matches!(packet, ClientPacket::Disconnect { .. } | ClientPacket::Close(_));
        match packet {
            ClientPacket::Abort(_) if is_open => cx.outputs.push(LinkOutput::ToBroker(peer, packet)),
            ClientPacket::Connect(_) if peer.is_simulated() => {
                cx.outputs.push(LinkOutput::ToClient(peer, ServerPacket::Close(Reason::Fault)));
            }
            // The broker has hung up behind the blackhole, and the client does not know it yet.
            _ if peer.is_simulated() && !is_open => {
                if let ClientPacket::Publish { message, id: 0, .. } = packet {
                    cx.outputs.push(LinkOutput::Lost(End::Sent, client, message));
                }
            }
            ClientPacket::Close(reason) | ClientPacket::Abort(reason) if !is_open => {
                blackhole.to_broker.retain(|(from, _)| *from != peer);
                cx.outputs.push(LinkOutput::ToClient(peer, ServerPacket::Close(reason)));
            }
            _ => {
                let load = &mut blackhole.loads[End::Sent as usize];
                match &packet {
                    ClientPacket::Publish { message, .. } => load.add(message),
                    _ => load.add_packet(),
                }
                blackhole.to_broker.push((peer, packet));
                if load.is_too_much() {
                    cx.outputs.push(LinkOutput::Overflow(client));
                }
            }
        }
        if is_last && peer.is_simulated() {
            self.abandon(client, cx);
        }
    }

    /// Takes a packet that no blackhole holds the rest of its way to the broker.
    pub(crate) fn pass_to_broker(&mut self, peer: Peer, packet: ClientPacket, cx: &mut LinkContext) {
        let is_open = self.connections[peer.client.0].open == Some(peer);
        match packet {
            ClientPacket::Connect(_) if self.refuses(peer.client, cx) => {
                cx.outputs.push(LinkOutput::ToClient(peer, ServerPacket::Close(Reason::Fault)));
            }
            ClientPacket::Close(reason) | ClientPacket::Abort(reason) if !is_open && !peer.is_simulated() => {
                cx.outputs.push(LinkOutput::ToClient(peer, ServerPacket::Close(reason)));
            }
            ClientPacket::Ack(ack, _) if is_open && self.withholds(End::Sent, peer.client, ack, cx) => {}
            _ => cx.outputs.push(LinkOutput::ToBroker(peer, packet)),
        }
    }

    /// Takes a packet that the broker has sent.
    pub(crate) fn broker_sends(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        let state = &mut self.connections[peer.client.0];
        match packet {
            ServerPacket::ConnAck { .. } => state.open = Some(peer),
            ServerPacket::Close(_) => state.open = None,
            _ => {}
        }
        let Some(blackhole) = &mut state.blackhole else { return self.pass_to_client(peer, packet, cx) };
        if state.open.is_none() {
            blackhole.lose_all_of(peer, cx);
        }
        let load = &mut blackhole.loads[End::Received as usize];
        match &packet {
            ServerPacket::Publish { delivery, .. } => load.add(&delivery.message),
            _ => load.add_packet(),
        }
        blackhole.to_client.push((peer, packet));
        if load.is_too_much() {
            cx.outputs.push(LinkOutput::Overflow(peer.client));
        }
    }

    /// Takes a packet that no blackhole holds the rest of its way to the client.
    pub(crate) fn pass_to_client(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        match packet {
            ServerPacket::Ack { ack, .. } if self.withholds(End::Received, peer.client, ack, cx) => {}
            _ => cx.outputs.push(LinkOutput::ToClient(peer, packet)),
        }
    }

    fn withholds(&mut self, end: End, client: ClientId, ack: Ack, cx: &mut LinkContext) -> bool {
        let Some(fault) = self.faults.withholds(end, cx.registry.client(client), ack, cx.now) else { return false };
        cx.outputs.push(LinkOutput::Withheld { end, client, ack, fault });
        true
    }

    /// Forgets what a blackhole holds for a client that is being evicted.
    pub(crate) fn discard_held(&mut self, client: ClientId) {
        if let Some(blackhole) = &mut self.connections[client.0].blackhole {
            **blackhole = Blackhole::default();
        }
    }

    pub(crate) fn ring(&mut self, timer: LinkTimer, cx: &mut LinkContext) {
        match timer {
            LinkTimer::Release(ticket) => self.release(ticket, cx),
            LinkTimer::BrokerGivesUp { client, epoch } if epoch == self.connections[client.0].epoch => {
                if let Some(peer) = self.open_connection(client) {
                    cx.outputs.push(LinkOutput::ToBroker(peer, ClientPacket::Abort(Reason::KeepAlive)));
                }
            }
            LinkTimer::ClientGivesUp { client, epoch } if epoch == self.connections[client.0].epoch => {
                self.abandon(client, cx);
                cx.outputs.push(LinkOutput::ToClient(Peer::simulated(client), ServerPacket::Close(Reason::KeepAlive)));
            }
            LinkTimer::BrokerGivesUp { .. } | LinkTimer::ClientGivesUp { .. } => {}
        }
    }
}

impl Blackhole {
    /// What it holds dies with its connection. Above QoS 0, the sender still has the message.
    fn lose_all_of(&mut self, peer: Peer, cx: &mut LinkContext) {
        for (_, packet) in self.to_broker.extract_if(.., |(from, _)| *from == peer) {
            if let ClientPacket::Publish { message, id: 0, .. } = packet {
                cx.outputs.push(LinkOutput::Lost(End::Sent, peer.client, message));
            }
        }
        for (_, packet) in self.to_client.extract_if(.., |(to, _)| *to == peer) {
            if let ServerPacket::Publish { delivery, id: 0, .. } = packet {
                cx.outputs.push(LinkOutput::Lost(End::Received, peer.client, delivery.into_received()));
            }
        }
    }
}
