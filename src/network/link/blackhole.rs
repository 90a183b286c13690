//! A blackhole: nothing gets through to a client or from it, and neither end is told.

use super::{Link, LinkContext, LinkOutput, LinkTimer, lose_received, lose_sent};
use crate::lang::Duration;
use crate::mqtt::{ClientId, ClientPacket, End, Load, Peer, Reason, ServerPacket};
use crate::network::Outage;

/// What is waiting to get through. TCP would deliver it if the connection survived.
#[derive(Default)]
pub(super) struct Blackhole {
    to_broker: Vec<(Peer, ClientPacket)>,
    to_client: Vec<(Peer, ServerPacket)>,
    /// Of each direction, counting what has since been lost with a connection.
    loads: [Load; 2],
    /// A simulated client has closed its end.
    is_abandoned: bool,
}

impl Link {
    /// Takes a client's packet that has crossed its wire, and holds it if there is a blackhole.
    pub(super) fn leave_wire(&mut self, peer: Peer, packet: ClientPacket, cx: &mut LinkContext) {
        let client = peer.client;
        if matches!(packet, ClientPacket::Connect(_))
            && !peer.is_simulated()
            && let Some(fault) =
                self.faults.outage(|kind| kind == Outage::Blackhole, cx.registry.client(client), cx.now)
        {
            self.faults.count_hits(fault, 1);
            self.connections[client.0].blackhole.get_or_insert_default();
            self.note_held_up(client, cx);
        }
        let state = &mut self.connections[client.0];
        let is_open = state.open == Some(peer);
        let Some(blackhole) = &mut state.blackhole else { return self.pass_to_broker(peer, packet, cx) };
        let is_last = matches!(packet, ClientPacket::Disconnect { .. } | ClientPacket::Close(_));
        match packet {
            ClientPacket::Abort(_) if is_open => cx.outputs.push(LinkOutput::ToBroker(peer, packet)),
            ClientPacket::Connect(_) if peer.is_simulated() => {
                self.reach_client(peer, ServerPacket::Close(Reason::Fault), cx);
            }
            // The broker has hung up behind the blackhole, and the client does not know it yet.
            _ if peer.is_simulated() && !is_open => lose_sent(peer, packet, cx),
            ClientPacket::Close(reason) | ClientPacket::Abort(reason) if !is_open => {
                blackhole.to_broker.retain(|(from, _)| *from != peer);
                self.reach_client(peer, ServerPacket::Close(reason), cx);
            }
            _ => {
                let load = &mut blackhole.loads[End::Sent as usize];
                match &packet {
                    ClientPacket::Publish { message, .. } => load.add(message),
                    _ => load.add_packet(0),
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

    pub(super) fn hold_for_client(&mut self, peer: Peer, packet: ServerPacket, cx: &mut LinkContext) {
        let state = &mut self.connections[peer.client.0];
        let Some(blackhole) = &mut state.blackhole else { return };
        if state.open.is_none() {
            for (_, packet) in blackhole.to_broker.extract_if(.., |(from, _)| *from == peer) {
                lose_sent(peer, packet, cx);
            }
            for (_, packet) in blackhole.to_client.extract_if(.., |(to, _)| *to == peer) {
                lose_received(peer, packet, cx);
            }
        }
        let load = &mut blackhole.loads[End::Received as usize];
        match &packet {
            ServerPacket::Publish { delivery, .. } => load.add(&delivery.message),
            _ => load.add_packet(0),
        }
        blackhole.to_client.push((peer, packet));
        if load.is_too_much() {
            cx.outputs.push(LinkOutput::Overflow(peer.client));
        }
    }

    /// The broker gives up one and a half periods after the last ping that got through, and a simulated client after two.
    pub(super) fn begin_blackhole(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &mut self.connections[client.0];
        if state.blackhole.is_some() {
            return;
        }
        state.blackhole = Some(Box::default());
        let (Some(peer), epoch) = (state.open, state.epoch) else { return };
        if let Some(connection) = peer.socket() {
            cx.outputs.push(LinkOutput::Blackholed(connection, true));
        }
        let Some(heard) = state.last_ping(cx.now) else { return };
        cx.outputs.push(LinkOutput::SetTimer(heard + state.grace(), LinkTimer::BrokerGivesUp { peer, epoch }));
        if peer.is_simulated() {
            let timer = LinkTimer::ClientGivesUp { peer, epoch };
            cx.outputs.push(LinkOutput::SetTimer(heard + state.keep_alive.times(2), timer));
        }
    }

    /// A simulated client has closed its end during a blackhole. The broker finds out only by its keep-alive.
    pub(super) fn abandon(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &mut self.connections[client.0];
        let Some(blackhole) = &mut state.blackhole else { return };
        blackhole.is_abandoned = true;
        blackhole.to_client.clear();
        state.epoch += 1;
        if let Some(peer) = state.open
            && state.keep_alive > Duration::ZERO
        {
            let timer = LinkTimer::BrokerGivesUp { peer, epoch: state.epoch };
            cx.outputs.push(LinkOutput::SetTimer(cx.now + state.grace(), timer));
        }
    }

    pub(super) fn end_blackhole(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &mut self.connections[client.0];
        let Some(mut blackhole) = state.blackhole.take() else { return };
        state.epoch += 1;
        match state.open.map(Peer::socket) {
            Some(Some(connection)) => cx.outputs.push(LinkOutput::Blackholed(connection, false)),
            Some(None) if blackhole.is_abandoned => blackhole.to_client.clear(),
            _ => {}
        }
        for (peer, packet) in blackhole.to_client {
            cx.outputs.push(LinkOutput::ReleasedToClient(peer, packet));
        }
        for (peer, packet) in blackhole.to_broker {
            cx.outputs.push(LinkOutput::ReleasedToBroker(peer, packet));
        }
    }
}
