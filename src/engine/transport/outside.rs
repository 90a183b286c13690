//! The link's end for outside clients. Their own libraries do what `Client` does for a device, so what they send and
//! receive is read off their packets here.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::rules::{self, HandedIds};
use super::unacknowledged::Unacknowledged;
use crate::engine::{Input, ServiceEvent, SideEffect, Tick, WireEffect};
use crate::lang::Result;
use crate::mqtt::{
    Ack, ClientId, ClientPacket, Connect, ConnectionId, End, EventKind, ExactlyOnce, Message, Peer, Publication,
    Reason, ServerPacket, WirePacket,
};

/// The most outside clients with a session, connected or not.
pub(crate) const MOST_OUTSIDE_CLIENTS: usize = 20_000;

/// The services' and guests' clients.
#[derive(Default)]
pub(in crate::engine) struct OutsideClients {
    by_connection: FxHashMap<ConnectionId, OutsideConnection>,
    by_name: FxHashMap<SmolStr, ClientId>,
    /// By client and packet id, the messages whose acknowledgement has not reached their sender, so that a message
    /// that is sent again keeps its number. Each is with the connection that it was last sent on.
    resendable: FxHashMap<(ClientId, u16), (Rc<Message>, ConnectionId)>,
    /// Only of services, since a guest's would outlast it.
    handed: HandedIds,
    /// Only for those that have had a message at QoS 2.
    received: FxHashMap<ClientId, ExactlyOnce>,
    pub(in crate::engine) unacknowledged: Unacknowledged,
}

#[derive(Clone, Copy, Default)]
struct OutsideConnection {
    client: ClientId,
    /// Whether the client has closed it, while the link has yet to tell the broker.
    has_hung_up: bool,
    /// Whether it has resumed a session.
    has_resumed: bool,
    largest_packet: Option<usize>,
}

impl Tick<'_, '_> {
    pub(in crate::engine) fn take_input(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Packet(connection, packet) => self.receive_outside(connection, packet),
            Input::Violation(connection, what) => match self.transport.outside.by_connection.get(&connection) {
                Some(state) => self.emit(state.client, EventKind::Violation(&what)),
                None => Ok(()),
            },
            Input::Request(caller, request) => self.take_request(caller, *request),
            Input::HungUp(caller) => {
                self.transport.awaiting_answers.remove(&caller.connection);
                Ok(())
            }
            Input::Service(service, ServiceEvent::Refused) => {
                if !self.transport.link.faults.have_begun {
                    self.transport.side_effects.push(SideEffect::Excuse(service));
                }
                self.emit(service, EventKind::Connecting(None))
            }
            Input::Service(service, ServiceEvent::TurnedAway(rejection, violation)) => {
                self.emit(service, EventKind::Connecting(None))?;
                if let Some(what) = violation {
                    self.emit(service, EventKind::Violation(&what))?;
                }
                rejection.map_or(Ok(()), |reason| self.emit(service, EventKind::Rejected(&reason.to_string())))
            }
            Input::Service(service, ServiceEvent::Logged(line)) => self.emit(service, EventKind::Logged(&line)),
            Input::Service(service, ServiceEvent::Exited(status)) => self.emit(service, EventKind::Exited(&status)),
        }
    }

    fn receive_outside(&mut self, connection: ConnectionId, packet: WirePacket) -> Result<()> {
        if let ClientPacket::Connect(connect) = &packet {
            let Some(client) = self.identify(connect) else {
                self.on_wire(connection, WireEffect::Send(ServerPacket::Close(Reason::Fault)));
                return Ok(());
            };
            let state = OutsideConnection { client, largest_packet: connect.largest_packet, ..Default::default() };
            self.transport.outside.by_connection.insert(connection, state);
        }
        let Some(state) = self.transport.outside.by_connection.get_mut(&connection) else { return Ok(()) };
        state.has_hung_up |= matches!(packet, ClientPacket::Close(_));
        let client = state.client;
        let packet = match packet {
            ClientPacket::Abort(Reason::TooSlow) => return self.overflow(client),
            ClientPacket::Publish { message, id, dup } => match self.number(client, connection, message, id, dup)? {
                Some(packet) => packet,
                None => return Ok(()),
            },
            ClientPacket::Connect(connect) => ClientPacket::Connect(connect),
            ClientPacket::Ack(ack, id) => {
                if ack != Ack::Pubrel {
                    self.transport.outside.unacknowledged.settle(connection, id);
                }
                if self.registry.client(client).role.service().is_some()
                    && let Some(what) = self.transport.outside.handed.check(client, ack, id)
                {
                    self.emit(client, EventKind::Violation(&what))?;
                }
                ClientPacket::Ack(ack, id)
            }
            ClientPacket::Subscribe(id, subscriptions) => ClientPacket::Subscribe(id, subscriptions),
            ClientPacket::Unsubscribe(id, filters) => ClientPacket::Unsubscribe(id, filters),
            ClientPacket::PingReq => ClientPacket::PingReq,
            ClientPacket::Disconnect { keeps_will, session_expiry } => {
                ClientPacket::Disconnect { keeps_will, session_expiry }
            }
            ClientPacket::Close(reason) => ClientPacket::Close(reason),
            ClientPacket::Abort(reason) => ClientPacket::Abort(reason),
        };
        self.client_sends(Peer::outside(client, connection), packet)?;
        self.send_queued()
    }

    /// The client that a CONNECT is from. `None` if it would be one too many.
    fn identify(&mut self, connect: &Connect) -> Option<ClientId> {
        let by_name = &mut self.transport.outside.by_name;
        if let Some(&known) = by_name.get(&connect.client_id)
            && self.registry.client(known).role.service() == connect.service
        {
            return Some(known);
        }
        // Many clients make up a name for each connection, so when there is no room, those with no session are let go.
        if by_name.len() >= MOST_OUTSIDE_CLIENTS {
            by_name.retain(|_, client| self.transport.broker.has_session(*client));
        }
        if by_name.len() >= MOST_OUTSIDE_CLIENTS {
            return None;
        }
        let client = self.registry.add_client(&connect.client_id, connect.service);
        by_name.insert(connect.client_id.clone(), client);
        Some(client)
    }

    /// Gives a PUBLISH its message's number. `None` for a repeat at QoS 2 that needs only its PUBREC again.
    fn number(
        &mut self,
        client: ClientId,
        connection: ConnectionId,
        body: Publication,
        id: u16,
        dup: bool,
    ) -> Result<Option<ClientPacket>> {
        if dup && id == 0 {
            self.emit(client, EventKind::Violation(rules::DUP_AT_QOS_0))?;
        }
        if let Some((message, sent_on)) = self.transport.outside.resendable.get(&(client, id)).cloned() {
            let state = self.transport.outside.by_connection.get(&connection);
            let is_in_use = sent_on == connection || state.is_some_and(|state| state.has_resumed);
            let is_repeat = message.body.topic == body.topic
                && (dup || is_in_use && message.body.payload.bytes() == body.payload.bytes());
            if is_in_use && !dup {
                let what = if is_repeat { rules::RESENT_WITHOUT_DUP } else { rules::ID_IN_USE };
                self.emit(client, EventKind::Violation(what))?;
            }
            if is_repeat {
                self.emit(client, EventKind::Resent(&message))?;
                return Ok(Some(ClientPacket::Publish { message, id, dup: true }));
            }
        }
        if body.qos == 2 && self.transport.broker.is_unreleased(client, id) {
            if let Some(peer) = self.transport.link.open_connection(client) {
                self.broker_sends(peer, ServerPacket::ack(Ack::Pubrec, id))?;
            }
            return Ok(None);
        }
        let message = self.send(client, body, None)?;
        if id != 0 && !self.transport.link.faults.is_empty() {
            self.transport.outside.resendable.insert((client, id), (message.clone(), connection));
        }
        Ok(Some(ClientPacket::Publish { message, id, dup: false }))
    }

    /// Gives a packet to the gateway.
    pub(super) fn send_outside(
        &mut self,
        client: ClientId,
        connection: ConnectionId,
        packet: ServerPacket,
    ) -> Result<()> {
        let (outside, info) = (&mut self.transport.outside, self.registry.client(client));
        let state = outside.by_connection.get(&connection).copied().unwrap_or_default();
        if let ServerPacket::Publish { delivery, id, .. } = &packet
            && state.has_hung_up
        {
            let message = self.received(delivery.clone());
            return if *id == 0 { self.record_lost(End::Received, client, &message) } else { Ok(()) };
        }
        if let ServerPacket::Publish { delivery, id: id @ 1.., .. } = &packet {
            if info.role.service().is_some() {
                outside.handed.add(client, *id, delivery);
                outside.unacknowledged.add(
                    connection,
                    info.label(),
                    *id,
                    &delivery.message.body.topic,
                    self.queue.now(),
                );
            }
            if delivery.qos == 2 {
                outside.received.entry(client).or_default();
            }
        }
        let is_new = outside.received.get_mut(&client).is_none_or(|received| received.brings_new_message(&packet));
        // The gateway passes over such a packet. Its size here lacks the length of its properties.
        let is_too_large = state.largest_packet.is_some_and(|largest| packet.size() >= largest);
        match &packet {
            ServerPacket::Publish { delivery, .. } if is_too_large => {
                self.record_dropped(End::Received, client, &delivery.message, "its maximum packet size")?;
            }
            ServerPacket::Publish { delivery, .. } if is_new => {
                self.record_received(client, &self.received(delivery.clone()))?;
            }
            ServerPacket::Ack { ack: Ack::Puback | Ack::Pubrec, id, .. } => {
                self.transport.outside.resendable.remove(&(client, *id));
            }
            ServerPacket::ConnAck { session_present: true } => {
                self.transport.outside.by_connection.entry(connection).and_modify(|state| state.has_resumed = true);
            }
            ServerPacket::Rejected(_) | ServerPacket::Close(_) => {
                self.transport.outside.by_connection.remove(&connection);
                self.transport.outside.unacknowledged.close(connection, self.queue.now());
            }
            _ => {}
        }
        self.on_wire(connection, WireEffect::Send(packet));
        Ok(())
    }
}
