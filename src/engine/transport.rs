//! Moves packets between the clients, the link and the broker, and turns what they output into events and tasks.
//!
//! One part runs at a time, to the end of its call. Its outputs are then carried out in order, each with all that
//! follows from it before the next. A packet takes no time, so a whole exchange happens within one task.

mod bridges;
mod http;
mod outside;
mod rules;
mod shortcut;
mod unacknowledged;

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::latency::Latencies;
use super::queue::Task;
use super::{SideEffect, Tick, WireEffect};
use crate::judge::{Messages, ObservationKind};
use crate::lang::{Diagnostic, Duration, Filter, Result};
use crate::mqtt::{
    Broker, BrokerOutput, Client, ClientId, ClientOptions, ClientOutput, ClientPacket, Connection, ConnectionId,
    Delivery, End, EventKind, Harm, Message, MessageId, Peer, Publication, Reason, Role, Router, RunContext,
    ServerPacket, Transit,
};
use crate::network::{Faults, Link, LinkOutput, LinkTimer};
use crate::scenario::Scenario;
use bridges::Bridges;
use outside::OutsideClients;

pub(super) use http::Exchange;
pub(crate) use outside::MOST_OUTSIDE_CLIENTS;
pub(crate) use rules::RESENT_WITHOUT_DUP;

/// All that lies between a run's devices: their clients, the link and the broker.
pub(super) struct Transport<'s> {
    /// By device.
    clients: Vec<Client>,
    pub(super) outside: OutsideClients,
    /// The HTTP connections whose callers are waiting.
    awaiting_answers: FxHashSet<ConnectionId>,
    pub(super) bridges: Bridges<'s>,
    pub(super) link: Link,
    pub(super) broker: Broker<'s>,
    /// Whether the broker stands in front of the user's.
    pub(super) has_remote: bool,
    /// Whether a received message shows the QoS and retain flag that it arrived with. That can take a copy, so it is
    /// done only where something reads them.
    pub(super) shows_flags: bool,
    pub(super) reports_attempts: bool,
    /// The registry counts those sent.
    pub(super) counts: Messages,
    pub(super) latencies: Latencies,
    /// What devices have yet to react to.
    pub(super) arrivals: VecDeque<(ClientId, Arrival)>,
    pub(super) side_effects: Vec<SideEffect>,
    /// The devices whose calendars are to jump, and by how many microseconds.
    pub(super) skews: Vec<(ClientId, i64)>,
    /// The devices whose power is to come back (true) or be cut (false).
    pub(super) power: Vec<(ClientId, bool)>,
    pending: PendingOutputs<'s>,
}

/// The outputs that have yet to be carried out. Each list is a stack, with the next on top.
#[derive(Default)]
struct PendingOutputs<'s> {
    clients: Vec<ClientOutput>,
    link: Vec<LinkOutput>,
    broker: Vec<BrokerOutput<'s>>,
    /// Only room to use again.
    deliveries: Vec<(ClientId, Delivery)>,
}

/// What a client has for its device.
pub(super) enum Arrival {
    Message(Rc<Message>),
    IsConnected(bool),
    ShouldConnect,
    ShouldFlush,
}

impl<'s> Transport<'s> {
    pub(super) fn new(scenario: &'s Scenario, router: Box<dyn Router>, faults: Faults) -> Self {
        let mut clients = Vec::with_capacity(scenario.clients.len());
        for fleet in &scenario.fleets {
            let own = &fleet.machine.connection;
            let (keep_alive, persistent, back_off, buffer) = (own.keep_alive, own.persistent, own.back_off, own.buffer);
            let options = Rc::new(ClientOptions { keep_alive, persistent, back_off, buffer });
            clients.extend(fleet.devices.clone().map(|_| Client::new(options.clone())));
        }
        let mut broker = Broker::new(router, &scenario.gateway.denials);
        broker.reports_acknowledgements = scenario.watches(ObservationKind::Acknowledged);
        broker.reports_devices_subscriptions = scenario.watches(ObservationKind::Subscribed);
        broker.max_inflight = scenario.broker.max_inflight.unwrap_or(u16::MAX);
        Self {
            clients,
            outside: OutsideClients::default(),
            awaiting_answers: FxHashSet::default(),
            bridges: Bridges::new(&scenario.bridges),
            link: Link::new(faults),
            broker,
            has_remote: false,
            shows_flags: scenario.reads_packets,
            reports_attempts: scenario.records(ObservationKind::Connecting),
            counts: Messages::default(),
            latencies: Latencies::default(),
            arrivals: VecDeque::new(),
            side_effects: Vec::new(),
            skews: Vec::new(),
            power: Vec::new(),
            pending: PendingOutputs::default(),
        }
    }

    pub(super) fn is_connected(&self, client: ClientId) -> bool {
        self.link.open_connection(self.bridges.carrier(client)).is_some()
    }
}

impl<'s> Tick<'_, 's> {
    pub(super) fn connect<'f>(
        &mut self,
        device: ClientId,
        will: Option<Publication>,
        filters: impl Iterator<Item = (&'f Filter, u8)>,
    ) -> Result<()> {
        if self.transport.bridges.carrier(device) != device {
            return Ok(());
        }
        let mut all: Vec<_> = filters.map(|(filter, qos)| (filter.unnamed(), qos)).collect();
        all.extend(self.transport.bridges.filters(device).iter().map(|(filter, qos)| (filter.unnamed(), *qos)));
        self.call_client(device, |client, out| client.connect(will, all, out))?;
        self.send_queued()
    }

    /// `chain` is that of the message which this one answers.
    #[inline(always)]
    pub(super) fn publish(&mut self, device: ClientId, body: Publication, chain: Option<MessageId>) -> Result<()> {
        let message = self.send(device, body, chain)?;
        let client = self.transport.bridges.carrier(device);
        if self.passes_to_broker(client, &message) {
            self.transport.link.note_sent(client, self.queue.now());
            return self.carry(Transit::Inbound { client, message, is_original: true });
        }
        self.publish_through(client, message)
    }

    #[inline(never)]
    fn publish_through(&mut self, client: ClientId, message: Rc<Message>) -> Result<()> {
        self.call_client(client, |client, out| client.publish(message, out))
    }

    pub(super) fn flush(&mut self, device: ClientId) -> Result<()> {
        while self.call_client(device, Client::flush_one)? {}
        Ok(())
    }

    pub(super) fn sleep(&mut self, device: ClientId, length: Option<Duration>) -> Result<()> {
        self.flush(device)?;
        self.call_client(device, |client, out| client.sleep(length, out))
    }

    pub(super) fn apply_outages(&mut self) -> Result<()> {
        while self.transport.link.has_outage_due(self.now()) && self.call_link(Link::apply_next_outage)? {
            self.send_queued()?;
        }
        Ok(())
    }

    /// Says whether that has left more to do in this instant. Devices react only once they have started.
    pub(super) fn settle_broker(&mut self, have_devices_started: bool) -> Result<bool> {
        self.call_broker(Broker::settle)?;
        Ok(self.queue.has_present() || have_devices_started && !self.transport.arrivals.is_empty())
    }

    pub(super) fn ring_link(&mut self, timer: LinkTimer) -> Result<()> {
        self.call_link(|link, cx| link.ring(timer, cx))?;
        self.send_queued()
    }

    /// Hands a message to the link, which says when the broker gets it back.
    #[inline(always)]
    pub(super) fn carry(&mut self, transit: Transit) -> Result<()> {
        if !self.may_meet_fault(&transit) {
            self.queue.push(self.now(), transit.into());
            return Ok(());
        }
        self.call_link(|link, cx| link.carry(transit, cx))
    }

    #[inline]
    pub(super) fn deliver(&mut self, client: ClientId, delivery: Delivery) -> Result<()> {
        if self.passes_to_device(client, &delivery) {
            self.reach_devices(client, delivery)?;
        } else {
            self.call_broker(|broker, cx| {
                broker.deliver(client, delivery, cx);
                Ok(())
            })?;
        }
        self.send_queued()
    }

    #[inline]
    fn send_queued(&mut self) -> Result<()> {
        while let Some((peer, packet)) = self.transport.broker.send_queued(self.now()) {
            self.broker_sends(peer, packet)?;
        }
        Ok(())
    }

    fn client_sends(&mut self, peer: Peer, packet: ClientPacket) -> Result<()> {
        if matches!(packet, ClientPacket::Publish { .. }) && self.transport.link.is_clear(peer.client) {
            self.transport.link.note_sent(peer.client, self.queue.now());
            return self.call_broker(|broker, cx| broker.receive(peer, packet, cx));
        }
        if let ClientPacket::Connect(connect) = &packet
            && self.transport.reports_attempts
        {
            self.emit(peer.client, EventKind::Connecting(Some(connect)))?;
        }
        self.call_link(|link, cx| link.client_sends(peer, packet, cx))
    }

    fn broker_sends(&mut self, peer: Peer, packet: ServerPacket) -> Result<()> {
        match packet {
            ServerPacket::Publish { .. } if self.transport.link.is_clear(peer.client) => {
                return self.reach_client(peer, packet);
            }
            ServerPacket::ConnAck { session_present } => {
                self.emit(peer.client, EventKind::Connected { resumed: session_present })?;
            }
            ServerPacket::Close(reason) => self.emit(peer.client, EventKind::Disconnected(reason.into()))?,
            _ => {}
        }
        self.call_link(|link, cx| link.broker_sends(peer, packet, cx))
    }

    fn reach_client(&mut self, peer: Peer, packet: ServerPacket) -> Result<()> {
        if let ServerPacket::Rejected(reason) = packet {
            self.emit(peer.client, EventKind::Rejected(&reason.to_string()))?;
        }
        match peer.connection {
            Connection::Simulated(number) => {
                self.call_client(peer.client, |client, out| client.receive_on(number, packet, out))
            }
            Connection::Outside(connection) => self.send_outside(peer.client, connection, packet),
        }
    }

    fn on_wire(&mut self, connection: ConnectionId, effect: WireEffect) {
        self.transport.side_effects.push(SideEffect::Wire(connection, effect));
    }

    pub(super) fn call_client<T>(
        &mut self,
        device: ClientId,
        call: impl FnOnce(&mut Client, &mut Vec<ClientOutput>) -> T,
    ) -> Result<T> {
        let Transport { clients, pending, .. } = self.transport;
        let earlier = pending.clients.len();
        let result = call(&mut clients[device.0], &mut pending.clients);
        pending.clients[earlier..].reverse();
        while let Some(output) = pop_above(&mut self.transport.pending.clients, earlier) {
            self.carry_out_for_client(device, output)?;
        }
        Ok(result)
    }

    pub(super) fn call_link<T>(
        &mut self,
        call: impl FnOnce(&mut Link, &mut RunContext<'_, 's, LinkOutput>) -> T,
    ) -> Result<T> {
        let Transport { link, pending, .. } = self.transport;
        let earlier = pending.link.len();
        let result =
            call(link, &mut RunContext { now: self.queue.now(), registry: self.registry, outputs: &mut pending.link });
        pending.link[earlier..].reverse();
        while let Some(output) = pop_above(&mut self.transport.pending.link, earlier) {
            self.carry_out_for_link(output)?;
        }
        Ok(result)
    }

    pub(super) fn call_broker(
        &mut self,
        call: impl FnOnce(&mut Broker<'s>, &mut RunContext<'_, 's, BrokerOutput<'s>>) -> Result<()>,
    ) -> Result<()> {
        let Transport { broker, pending, .. } = self.transport;
        let earlier = pending.broker.len();
        call(broker, &mut RunContext { now: self.queue.now(), registry: self.registry, outputs: &mut pending.broker })?;
        pending.broker[earlier..].reverse();
        while let Some(output) = pop_above(&mut self.transport.pending.broker, earlier) {
            self.carry_out_for_broker(output)?;
        }
        Ok(())
    }

    #[inline]
    fn carry_out_for_client(&mut self, device: ClientId, output: ClientOutput) -> Result<()> {
        match output {
            ClientOutput::Send(packet) => {
                self.client_sends(Peer::simulated(device, self.transport.clients[device.0].connection()), packet)?;
            }
            ClientOutput::Received(delivery) => self.reach_devices(device, delivery)?,
            ClientOutput::IsConnected(is_connected) => {
                for &device in [device].iter().chain(self.transport.bridges.behind(device)) {
                    self.transport.arrivals.push_back((device, Arrival::IsConnected(is_connected)));
                }
            }
            ClientOutput::ShouldConnect => self.transport.arrivals.push_back((device, Arrival::ShouldConnect)),
            ClientOutput::ShouldFlush => self.transport.arrivals.push_back((device, Arrival::ShouldFlush)),
            ClientOutput::SetTimer(wait, epoch) => self.queue.push(self.now() + wait, Task::ClientTimer(device, epoch)),
            ClientOutput::Resent(message) => self.emit(device, EventKind::Resent(&message))?,
            ClientOutput::Lost(message) => self.record_lost(End::Sent, device, &message)?,
            ClientOutput::Missed(delivery) => self.record_lost(End::Received, device, &self.received(delivery))?,
            ClientOutput::Evicted(message) => self.record_dropped(End::Sent, device, &message, "a full buffer")?,
            ClientOutput::Overflow => self.overflow(device)?,
        }
        Ok(())
    }

    fn carry_out_for_link(&mut self, output: LinkOutput) -> Result<()> {
        match output {
            LinkOutput::ToBroker(peer, packet) => self.call_broker(|broker, cx| broker.receive(peer, packet, cx))?,
            LinkOutput::ToClient(peer, packet) => self.reach_client(peer, packet)?,
            LinkOutput::ReleasedToBroker(peer, packet) => {
                self.call_link(|link, cx| link.pass_to_broker(peer, packet, cx))?;
                self.send_queued()?;
            }
            LinkOutput::ReleasedToClient(peer, packet) => {
                self.call_link(|link, cx| link.pass_to_client(peer, packet, cx))?;
            }
            LinkOutput::Arrives(at, transit) => self.queue.push(at, transit.into()),
            LinkOutput::SetTimer(at, timer) => self.queue.push(at, Task::LinkTimer(timer)),
            LinkOutput::Harmed { end, client, message, harm, fault } => {
                self.transport.counts.dropped +=
                    u64::from(harm == Harm::Dropped && (end == End::Sent || self.is_counted(client)));
                let fault = &self.transport.link.faults.text(fault);
                self.emit(client, EventKind::Harmed { end, message: &message, harm, fault })?;
            }
            LinkOutput::Withheld { end, client, response, fault } => {
                let fault = &self.transport.link.faults.text(fault);
                self.emit(client, EventKind::Withheld { end, response, fault })?;
            }
            LinkOutput::Lost(end, client, message) => self.record_lost(end, client, &message)?,
            LinkOutput::Overflow(client) => self.overflow(client)?,
            LinkOutput::Outage { fault, begins } => {
                self.emit(
                    self.scenario.tester(),
                    EventKind::Outage { fault: &self.transport.link.faults.text(fault), begins },
                )?;
            }
            LinkOutput::HeldUp(client) => {
                self.transport.side_effects.extend(self.registry.client(client).role.service().map(SideEffect::Excuse));
            }
            LinkOutput::Blackholed(connection, is_on) => self.on_wire(connection, WireEffect::Blackhole(is_on)),
            LinkOutput::Window(connection, bytes) => self.on_wire(connection, WireEffect::Window(bytes)),
            LinkOutput::Split(connection) => self.on_wire(connection, WireEffect::Split),
            LinkOutput::SendHalf(connection, packet) => self.on_wire(connection, WireEffect::SendHalf(packet)),
            LinkOutput::Port(service, closed_by) => {
                self.transport.side_effects.push(SideEffect::Port(service, closed_by));
            }
            // The client that tests send as has no connection.
            LinkOutput::BeginPinging(device, _) | LinkOutput::Power(device, _) if device == self.scenario.tester() => {}
            LinkOutput::BeginPinging(device, wait) => {
                self.call_client(device, |client, out| client.begin_pinging(wait, out))?;
            }
            LinkOutput::Power(device, is_on) => self.transport.power.push((device, is_on)),
            LinkOutput::RestartBroker(sessions) => {
                for message in self.queue.take_unrouted() {
                    self.record_lost(End::Sent, message.sender, &message)?;
                }
                self.call_broker(|broker, cx| broker.restart(sessions, cx))?;
            }
            LinkOutput::SkewDevice(device, micros) => self.transport.skews.push((device, micros)),
            LinkOutput::SkewService(service, micros) => {
                self.transport.side_effects.push(SideEffect::Skew(service, micros))
            }
            LinkOutput::KillService(service) => self.transport.side_effects.push(SideEffect::Kill(service)),
            LinkOutput::StartService(service) => self.transport.side_effects.push(SideEffect::Start(service)),
        }
        Ok(())
    }

    #[inline]
    fn carry_out_for_broker(&mut self, output: BrokerOutput) -> Result<()> {
        match output {
            BrokerOutput::Send(peer, packet) => self.broker_sends(peer, packet)?,
            BrokerOutput::Carry(transit) => self.carry(transit)?,
            BrokerOutput::Route(message) => self.queue.push(self.now(), Task::Route { message, is_original: true }),
            BrokerOutput::SetTimer(at, timer) => self.queue.push(at, Task::BrokerTimer(timer)),
            BrokerOutput::Sent(message) => self.emit(message.sender, EventKind::Message(End::Sent, &message))?,
            BrokerOutput::Subscribed { client, filter, qos } => {
                let (filter, is_denied) = (&filter.to_string(), qos.is_none());
                self.emit(client, EventKind::Subscribed { filter, qos: qos.unwrap_or(0), is_denied })?;
            }
            BrokerOutput::Unsubscribed(client, filter) => {
                self.emit(client, EventKind::Unsubscribed(&filter.to_string()))?;
            }
            BrokerOutput::Denied { end, client, message, by } => {
                let fault = &by.to_string();
                self.emit(client, EventKind::Harmed { end, message: &message, harm: Harm::Denied, fault })?;
            }
            BrokerOutput::Acknowledged(client, delivery) => {
                let message = self.received(delivery);
                for &listener in &self.transport.bridges.listeners(client, &message.body.topic) {
                    self.emit(listener, EventKind::Acknowledged(&message))?;
                }
            }
            BrokerOutput::Lost(client, delivery) => {
                self.record_lost(End::Received, client, &self.received(delivery))?
            }
            BrokerOutput::NotKept(client, delivery) => {
                self.record_dropped(End::Received, client, &self.received(delivery), "your broker")?;
            }
            BrokerOutput::MaybeDenied { message, is_reported } => {
                self.monitors.doubt_denial(self.queue.now(), &message.body.topic, is_reported);
                self.tests.do_without_denials();
            }
            BrokerOutput::Overflow(client) => self.overflow(client)?,
        }
        Ok(())
    }

    /// A client has a message for its device, or if that is a bridge for those that listen.
    #[inline]
    fn reach_devices(&mut self, device: ClientId, delivery: Delivery) -> Result<()> {
        let message = self.received(delivery);
        if !self.transport.bridges.is_bridge(device) {
            return self.reach_device(device, message);
        }
        for listener in self.transport.bridges.listeners(device, &message.body.topic) {
            self.reach_device(listener, message.clone())?;
        }
        Ok(())
    }

    #[inline]
    fn reach_device(&mut self, device: ClientId, message: Rc<Message>) -> Result<()> {
        self.record_received(device, &message)?;
        self.transport.arrivals.push_back((device, Arrival::Message(message)));
        Ok(())
    }

    #[inline]
    fn received(&self, delivery: Delivery) -> Rc<Message> {
        if self.transport.shows_flags { delivery.into_received() } else { delivery.message }
    }

    fn record_received(&mut self, client: ClientId, message: &Rc<Message>) -> Result<()> {
        if self.is_counted(client) {
            self.transport.counts.received += 1;
            self.transport.latencies.record(
                message.sender,
                client,
                self.now() - message.sent_at,
                self.registry.clients(),
            );
        }
        self.emit(client, EventKind::Message(End::Received, message))
    }

    /// The connection, the session or the broker that was to carry the message has gone.
    fn record_lost(&mut self, end: End, client: ClientId, message: &Rc<Message>) -> Result<()> {
        let fault = self.transport.link.faults.last_outage(self.registry.client(client));
        self.record_dropped(end, client, message, fault.as_deref().unwrap_or("a lost connection"))
    }

    fn record_dropped(&mut self, end: End, client: ClientId, message: &Rc<Message>, fault: &str) -> Result<()> {
        self.transport.counts.dropped += u64::from(self.is_counted(client));
        self.emit(client, EventKind::Harmed { end, message, harm: Harm::Dropped, fault })
    }

    /// More is waiting for a client than the rig will hold. A guest is evicted; for any other, the run ends.
    fn overflow(&mut self, client: ClientId) -> Result<()> {
        let info = self.registry.client(client);
        if info.role != Role::Guest {
            let message =
                format!("at {}, more messages are waiting for {} than the rig can hold", self.now(), info.name);
            return Err(Diagnostic::rig(message)
                .help("the limit is 1,000,000 messages or 256 MB: send fewer, or shorten its outage"));
        }
        self.transport.link.discard_held(client);
        self.call_broker(|broker, cx| broker.evict(client, Reason::TooSlow, cx))
    }
}

fn pop_above<O>(stack: &mut Vec<O>, floor: usize) -> Option<O> {
    if stack.len() > floor { stack.pop() } else { None }
}
