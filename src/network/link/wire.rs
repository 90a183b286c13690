//! One connection as a stream of bytes, which can be slow, go silent, arrive in pieces or end in mid-packet.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{Link, LinkContext, LinkOutput, LinkTimer, lose_received, lose_sent};
use crate::lang::Time;
use crate::mqtt::{ClientPacket, End, Harm, Load, Message, Peer, Reason, ServerPacket};
use crate::network::fault::Leg;

/// How many bytes a throttled link takes from an outside client before it stops reading.
pub(crate) const READ_AHEAD: usize = 64 << 10;

/// What is on its way along one connection.
#[derive(Default)]
pub(super) struct Wire {
    to_broker: Pipe<ClientPacket>,
    to_client: Pipe<ServerPacket>,
    /// Nothing gets through any more, and neither end is told.
    is_silent: bool,
    has_client_left: bool,
}

/// One direction of a wire. No packet overtakes another.
struct Pipe<P> {
    /// Each with its size.
    packets: VecDeque<(P, usize)>,
    load: Load,
    /// When the last of them has been put on the wire, and when it arrives.
    busy_until: Time,
    last_arrival: Time,
}

impl<P> Default for Pipe<P> {
    fn default() -> Self {
        Self { packets: VecDeque::new(), load: Load::default(), busy_until: Time::ZERO, last_arrival: Time::ZERO }
    }
}

impl<P> Pipe<P> {
    fn pop(&mut self) -> Option<P> {
        let (packet, size) = self.packets.pop_front()?;
        self.load.remove_packet(size);
        Some(packet)
    }
}

/// What a pipe needs to know of the packets in it.
trait Packet: Sized {
    const END: End;

    fn pipe(wire: &mut Wire) -> &mut Pipe<Self>;
    fn size(&self) -> usize;
    fn message(&self) -> Option<Rc<Message>>;
}

impl Packet for ClientPacket {
    const END: End = End::Sent;

    fn pipe(wire: &mut Wire) -> &mut Pipe<Self> {
        &mut wire.to_broker
    }

    fn size(&self) -> usize {
        self.size()
    }

    fn message(&self) -> Option<Rc<Message>> {
        if let Self::Publish { message, .. } = self { Some(message.clone()) } else { None }
    }
}

impl Packet for ServerPacket {
    const END: End = End::Received;

    fn pipe(wire: &mut Wire) -> &mut Pipe<Self> {
        &mut wire.to_client
    }

    fn size(&self) -> usize {
        self.size()
    }

    fn message(&self) -> Option<Rc<Message>> {
        if let Self::Publish { delivery, .. } = self { Some(delivery.clone().into_received()) } else { None }
    }
}

impl Link {
    pub(super) fn send_on_wire(&mut self, peer: Peer, packet: ClientPacket, cx: &mut LinkContext) {
        let is_open = self.open_connection(peer.client) == Some(peer);
        match self.wires.get_mut(&peer) {
            _ if matches!(packet, ClientPacket::Abort(_)) => self.leave_wire(peer, packet, cx),
            Some(wire) if wire.is_silent => {
                if let ClientPacket::Close(reason) = packet {
                    cx.outputs.push(LinkOutput::ToClient(peer, ServerPacket::Close(reason)));
                }
                wire.has_client_left |= matches!(packet, ClientPacket::Close(_) | ClientPacket::Disconnect { .. });
                if wire.has_client_left && !is_open {
                    self.wires.remove(&peer);
                }
                lose_sent(peer, packet, cx);
            }
            _ => {
                if let Some(packet) = self.slow(peer, packet, cx) {
                    self.leave_wire(peer, packet, cx);
                }
            }
        }
    }

    pub(super) fn receive_on_wire(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        match self.wires.get(&peer) {
            Some(wire) if wire.is_silent => {
                if wire.has_client_left && packet.is_last() {
                    self.wires.remove(&peer);
                }
                lose_received(peer, packet, cx);
            }
            _ => {
                if let Some(packet) = self.slow(peer, packet, cx) {
                    self.reach_client(peer, packet, cx);
                }
            }
        }
    }

    /// Puts a packet in its pipe, or gives it back if it arrives at once.
    fn slow<P: Packet>(&mut self, peer: Peer, packet: P, cx: &mut LinkContext) -> Option<P> {
        let (client, end, now) = (peer.client, P::END, cx.now);
        let ahead = self.wires.get_mut(&peer).map(P::pipe).filter(|pipe| !pipe.packets.is_empty());
        let (is_idle, message) = (ahead.is_none(), packet.message());
        // The first connections are made while the clock stands at zero.
        if is_idle && message.is_none() && !self.faults.have_begun {
            return Some(packet);
        }
        let (start, previous) = ahead.map_or((now, now), |pipe| (pipe.busy_until.max(now), pipe.last_arrival));
        let size = packet.size();
        let slowing = self.faults.slowing(end, cx.registry.client(client), size, now, start);
        let arrival = (start + slowing.sending + slowing.lag).max(previous);
        if is_idle && arrival == now {
            return Some(packet);
        }
        let state = &self.connections[client.0];
        if end == End::Sent
            && let Some(last_ping) = state.last_ping(now)
        {
            let heard = self.wires.get(&peer).map_or(last_ping, |wire| wire.to_broker.last_arrival.max(last_ping));
            if state.open == Some(peer) && start + slowing.lag > heard + state.grace() {
                cx.outputs.push(LinkOutput::SetTimer(heard + state.grace(), LinkTimer::KeepAliveExpires(peer)));
            }
        }
        if let (Some(message), Some(fault)) = (message, slowing.fault) {
            cx.outputs.push(LinkOutput::Harmed { end, client, message, harm: Harm::Delayed(arrival - now), fault });
        }
        let pipe = P::pipe(self.wires.entry(peer).or_default());
        (pipe.busy_until, pipe.last_arrival) = (start + slowing.sending, arrival);
        pipe.packets.push_back((packet, size));
        pipe.load.add_packet(size);
        cx.outputs.push(LinkOutput::SetTimer(arrival, LinkTimer::Arrival(peer, end)));
        if pipe.load.is_too_much() {
            cx.outputs.push(LinkOutput::Overflow(client));
        }
        self.note_held_up(client, cx);
        None
    }

    pub(super) fn arrive(&mut self, peer: Peer, end: End, cx: &mut LinkContext) {
        let Some(wire) = self.wires.get_mut(&peer) else { return };
        if end == End::Received {
            if let Some(packet) = wire.to_client.pop() {
                self.reach_client(peer, packet, cx);
            }
        } else if let Some(packet) = wire.to_broker.pop() {
            self.leave_wire(peer, packet, cx);
            self.set_window(peer, cx);
        }
    }

    /// Holds an outside client back while its link is throttled and has enough to send.
    pub(super) fn set_window(&self, peer: Peer, cx: &mut LinkContext) {
        let Some(connection) = peer.socket() else { return };
        let is_throttled = self.faults.throttles(End::Sent, cx.registry.client(peer.client), cx.now);
        let waiting = self.wires.get(&peer).map_or(0, |wire| wire.to_broker.load.bytes());
        cx.outputs.push(LinkOutput::Window(connection, is_throttled.then(|| READ_AHEAD.saturating_sub(waiting))));
    }

    /// Hands a packet over at the client's end.
    pub(super) fn reach_client(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        if let ServerPacket::Publish { delivery, dup, .. } = &packet
            && self.cuts(End::Received, peer, &delivery.message, *dup, cx)
        {
            if let ServerPacket::Publish { delivery, id: 0, .. } = &packet {
                cx.outputs.push(LinkOutput::Lost(End::Received, peer.client, delivery.clone().into_received()));
            }
            cx.outputs.extend(peer.socket().map(|connection| LinkOutput::SendHalf(connection, packet)));
            return self.sever(peer, Reason::Fault, cx);
        }
        if packet.is_last() {
            self.empty_pipes(peer, cx);
            self.wires.remove(&peer);
        }
        if !matches!(packet, ServerPacket::Close(_)) && self.faults.splits(cx.registry.client(peer.client), cx.now) {
            cx.outputs.extend(peer.socket().map(LinkOutput::Split));
        }
        cx.outputs.push(LinkOutput::ToClient(peer, packet));
    }

    /// Whether a fault ends the connection in the middle of this message.
    pub(super) fn cuts(
        &mut self,
        end: End,
        peer: Peer,
        message: &Rc<Message>,
        dup: bool,
        cx: &mut LinkContext,
    ) -> bool {
        let leg = Leg { end, client: cx.registry.client(peer.client), qos: message.body.qos };
        let Some(fault) = self.faults.cuts(leg, &message.body, !dup, cx.now) else { return false };
        let message = message.clone();
        cx.outputs.push(LinkOutput::Harmed { end, client: peer.client, message, harm: Harm::Cut, fault });
        true
    }

    fn empty_pipes(&mut self, peer: Peer, cx: &mut LinkContext) {
        let Some(wire) = self.wires.get_mut(&peer) else { return };
        while let Some(packet) = wire.to_broker.pop() {
            lose_sent(peer, packet, cx);
        }
        while let Some(packet) = wire.to_client.pop() {
            lose_received(peer, packet, cx);
        }
    }

    /// Ends a connection at once, with all that is on its wire. A client that nothing reaches is not told.
    pub(super) fn sever(&mut self, peer: Peer, reason: Reason, cx: &mut LinkContext) {
        let state = &self.connections[peer.client.0];
        if state.open == Some(peer) {
            cx.outputs.push(LinkOutput::ToBroker(peer, ClientPacket::Abort(reason)));
        }
        let is_silent = self.wires.get(&peer).is_some_and(|wire| wire.is_silent);
        if self.faults.are_on_wire && state.blackhole.is_none() && !is_silent {
            self.reach_client(peer, ServerPacket::Close(reason), cx);
        }
    }

    /// Each end finds out only by its keep-alive.
    pub(super) fn silence(&mut self, peer: Peer, cx: &mut LinkContext) {
        self.empty_pipes(peer, cx);
        self.wires.entry(peer).or_default().is_silent = true;
        if let Some(connection) = peer.socket() {
            cx.outputs.push(LinkOutput::Blackholed(connection, true));
            self.set_window(peer, cx);
        }
        let state = &self.connections[peer.client.0];
        if let Some(heard) = state.last_ping(cx.now) {
            cx.outputs.push(LinkOutput::SetTimer(heard + state.grace(), LinkTimer::KeepAliveExpires(peer)));
        }
    }
}
