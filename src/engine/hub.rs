//! The broker's side of MQTT, for simulated devices and outside clients alike, with no I/O.
//!
//! Sessions, acknowledgements, wills and retained messages are kept here, where faults can reach them and where
//! no broker's quirks can. This file takes packets from clients and hands packets to them.

mod bridge;
mod journey;
mod outage;
mod routes;
mod session;
mod tether;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::agenda::Task;
use super::latency::Latencies;
use super::packet::{Delivery, Down, Hello, LineId, Order, Reason, Up};
use super::{Bus, Turn};
use crate::judge::outcome::Messages;
use crate::lang::value::Formats;
use crate::lang::{Diagnostic, Duration, Result, Time};
use crate::mqtt::{Ack, ClientId, Denial, End, EventKind, Message, Publication, Role};
use crate::network::{Faults, Outage, Ticket};
use crate::scenario::Scenario;
use bridge::Bridges;
use routes::Routes;
use session::Session;
use tether::Tether;

/// Outside clients with a session, connected or not.
pub(crate) const MOST_OUTSIDERS: usize = 20_000;

pub(super) struct Hub<'s> {
    bus: Box<dyn Bus>,
    pub(super) faults: Faults,
    denials: &'s [Denial],
    /// Only if there are any.
    formats: Option<&'s Formats>,
    /// Whether a message is told with the QoS and retain flag that it arrives with. That can take a copy, so it is
    /// done only where something can tell.
    pub(super) tells_terms: bool,
    /// By client.
    ports: Vec<Port>,
    /// By device.
    tethers: Vec<Tether<'s>>,
    bridges: Option<Bridges<'s>>,
    lines: FxHashMap<LineId, ClientId>,
    outsiders: FxHashMap<SmolStr, ClientId>,
    routes: Routes,
    /// What `reorder` is holding back, and when it may go at the earliest.
    held: FxHashMap<Ticket, (Time, Vec<Task>)>,
    pub(super) counts: Messages,
    pub(super) latency: Latencies,
    /// What devices have yet to react to.
    pub(super) arrivals: std::collections::VecDeque<(ClientId, Arrival)>,
    pub(super) orders: Vec<Order>,
}

pub(super) enum Arrival {
    Message(Rc<Message>),
    Connection(bool),
    /// It is time for the device to connect, with its will as it is now.
    Dial,
    /// It has reacted to being connected, so what its buffer holds can follow.
    Flush,
}

/// The other end of a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Peer {
    Device,
    Line(LineId),
}

/// What the broker knows of one client.
#[derive(Default)]
struct Port {
    peer: Option<Peer>,
    /// Goes up with each connect and disconnect, which cancels the timers set before.
    epoch: u64,
    session: Option<Box<Session>>,
    will: Option<Box<(Publication, Duration)>>,
    /// During a blackhole, what is waiting to get through. TCP would deliver it if the connection survived.
    silence: Option<Box<Silence>>,
    /// An outside client's messages whose acknowledgement has not reached it, so that a repeat is known for one.
    unconfirmed: FxHashMap<u16, Rc<Message>>,
}

#[derive(Default)]
struct Silence {
    up: Vec<(Peer, Upward)>,
    down: Vec<(Peer, Down)>,
}

/// An `Up` whose message, if it is one, has been recorded as sent.
enum Upward {
    Message { message: Rc<Message>, id: u16, original: bool },
    Other(Up),
}

/// The hub's own timers. Each is for one epoch.
#[derive(Clone, Copy)]
pub(super) enum Timer {
    Will,
    Expiry,
    BrokerGivesUp,
    DeviceGivesUp,
    Redial,
    Wake,
    GoodbyeIsLost,
}

impl<'s> Hub<'s> {
    pub(super) fn new(scenario: &'s Scenario, bus: Box<dyn Bus>, faults: Faults) -> Self {
        let tethers = scenario
            .fleets
            .iter()
            .flat_map(|fleet| fleet.devices.clone().map(|_| Tether::new(&fleet.machine.connection)));
        Self {
            bus,
            faults,
            denials: &scenario.gateway.denials,
            formats: Some(&*scenario.formats).filter(|formats| !formats.is_empty()),
            tells_terms: scenario.reads_packets,
            ports: scenario.clients.iter().map(|_| Port::default()).collect(),
            tethers: tethers.collect(),
            bridges: Bridges::new(&scenario.bridges),
            lines: FxHashMap::default(),
            outsiders: FxHashMap::default(),
            routes: Routes::default(),
            held: FxHashMap::default(),
            counts: Messages::default(),
            latency: Latencies::new(&scenario.clients),
            arrivals: Default::default(),
            orders: Vec::new(),
        }
    }

    pub(super) fn bus(&mut self) -> &mut dyn Bus {
        &mut *self.bus
    }

    pub(super) fn is_connected(&self, client: ClientId) -> bool {
        self.ports[client.0].peer.is_some()
    }

    /// Takes a packet from an outside client.
    pub(super) fn hear(&mut self, line: LineId, up: Up, turn: &mut Turn) -> Result<()> {
        if let Up::Connect(hello) = &up {
            let Some(client) = self.identify(hello, turn) else {
                self.orders.push(Order::Send(line, Down::Close(Reason::Fault)));
                return Ok(());
            };
            self.lines.insert(line, client);
        }
        let Some(&client) = self.lines.get(&line) else { return Ok(()) };
        let (peer, port) = (Peer::Line(line), &mut self.ports[client.0]);
        match up {
            Up::Abandoned(Reason::TooSlow) => self.overflow(client, turn),
            Up::Abandoned(reason) if port.peer == Some(peer) => self.disconnect(client, reason, turn),
            Up::Lost(reason) | Up::Abandoned(reason) if port.peer != Some(peer) => {
                port.silence.iter_mut().for_each(|silence| silence.up.retain(|(from, _)| *from != peer));
                self.emit(client, peer, Down::Close(reason), turn)
            }
            Up::Publish { body, id, is_repeat } => {
                let known =
                    port.unconfirmed.get(&id).filter(|known| is_repeat && known.body.topic == body.topic).cloned();
                let is_unreleased =
                    body.qos == 2 && port.session.as_ref().is_some_and(|session| session.unreleased.contains(&id));
                let (message, original) = match known {
                    Some(message) => {
                        turn.tell(client, EventKind::Resent(&message)).map(|()| (message.clone(), false))?
                    }
                    None if is_unreleased => return self.acknowledge(client, Ack::Pubrec, id, false, turn),
                    None => (self.record(client, body, None, turn)?, true),
                };
                if id != 0 && !self.faults.is_empty() {
                    self.ports[client.0].unconfirmed.insert(id, message.clone());
                }
                self.up(client, peer, Upward::Message { message, id, original }, turn)
            }
            other => self.up(client, peer, Upward::Other(other), turn),
        }
    }

    /// The client that a hello is from. `None` if it would be one too many.
    fn identify(&mut self, hello: &Hello, turn: &mut Turn) -> Option<ClientId> {
        let client = match self.outsiders.get(&hello.name) {
            Some(known) if turn.client(*known).role.service() == hello.service => *known,
            _ => self.has_room().then(|| self.admit(&hello.name, hello.service, turn))?,
        };
        if let Some(fault) = self.faults.outage(Outage::Blackhole, &turn.client(client), turn.now()) {
            self.faults.count_hits(fault, 1);
            self.ports[client.0].silence.get_or_insert_default();
        }
        Some(client)
    }

    /// Many clients make up a name for each connection, so when it is full the names with no session are let go.
    fn has_room(&mut self) -> bool {
        if self.outsiders.len() >= MOST_OUTSIDERS {
            self.outsiders.retain(|_, client| self.ports[client.0].session.is_some());
        }
        self.outsiders.len() < MOST_OUTSIDERS
    }

    fn admit(&mut self, name: &SmolStr, service: Option<ClientId>, turn: &mut Turn) -> ClientId {
        let client = turn.audience.admit(name, service);
        self.latency.admit(&client);
        self.ports.push(Port::default());
        self.outsiders.insert(name.clone(), client.id);
        client.id
    }

    /// A packet sets out for the broker.
    fn up(&mut self, client: ClientId, peer: Peer, upward: Upward, turn: &mut Turn) -> Result<()> {
        let port = &mut self.ports[client.0];
        if let Some(silence) = &mut port.silence {
            silence.up.push((peer, upward));
            return if silence.up.len() > session::MOST_QUEUED { self.overflow(client, turn) } else { Ok(()) };
        }
        match upward {
            Upward::Other(Up::Connect(hello)) => self.connect(client, peer, *hello, turn),
            _ if port.peer != Some(peer) => Ok(()),
            Upward::Message { message, id, original } => self.accept(client, message, id, original, turn),
            Upward::Other(Up::Ack(ack, _)) if self.withholds(End::Sent, client, ack, turn)? => Ok(()),
            Upward::Other(Up::Ack(ack, id)) => self.acknowledged(client, ack, id, turn),
            Upward::Other(Up::Subscribe(id, subscriptions)) => self.subscribe(client, id, subscriptions, turn),
            Upward::Other(Up::Unsubscribe(id, shares)) => {
                let existed = shares.iter().map(|share| self.unsubscribe(client, share)).collect::<Result<_>>()?;
                self.down(client, Down::Unsubscribed(id, existed), turn)
            }
            Upward::Other(Up::Ping) => self.down(client, Down::Pong, turn),
            Upward::Other(Up::Goodbye { leaves_will, expiry }) => {
                let port = &mut self.ports[client.0];
                port.will.take_if(|_| !leaves_will);
                port.session.iter_mut().for_each(|session| session.expiry = expiry.unwrap_or(session.expiry));
                self.disconnect(client, Reason::Goodbye, turn)
            }
            Upward::Other(Up::Lost(reason) | Up::Abandoned(reason)) => self.disconnect(client, reason, turn),
            Upward::Other(Up::Publish { .. }) => Ok(()),
        }
    }

    /// A packet sets out for the client, if it is connected.
    fn down(&mut self, client: ClientId, down: Down, turn: &mut Turn) -> Result<()> {
        self.ports[client.0].peer.map_or(Ok(()), |peer| self.down_to(client, peer, down, turn))
    }

    fn down_to(&mut self, client: ClientId, peer: Peer, down: Down, turn: &mut Turn) -> Result<()> {
        let Some(silence) = &mut self.ports[client.0].silence else { return self.emit(client, peer, down, turn) };
        silence.down.push((peer, down));
        if silence.down.len() > session::MOST_QUEUED { self.overflow(client, turn) } else { Ok(()) }
    }

    /// A packet reaches the client.
    fn emit(&mut self, client: ClientId, peer: Peer, down: Down, turn: &mut Turn) -> Result<()> {
        match (&down, peer) {
            (Down::Ack { ack, .. }, _) if self.withholds(End::Received, client, *ack, turn)? => return Ok(()),
            (Down::Ack { ack: Ack::Puback | Ack::Pubrec, id, .. }, Peer::Line(_)) => {
                drop(self.ports[client.0].unconfirmed.remove(id))
            }
            (Down::Publish { delivery, id, .. }, _) if self.is_news(client, delivery, *id) => {
                self.receive(client, peer, delivery, turn)?
            }
            (Down::Close(_), Peer::Line(line)) => drop(self.lines.remove(&line)),
            _ => {}
        }
        match peer {
            Peer::Device => self.device_hears(client, down, turn),
            Peer::Line(line) => {
                self.orders.push(Order::Send(line, down));
                Ok(())
            }
        }
    }

    fn receive(&mut self, client: ClientId, peer: Peer, delivery: &Delivery, turn: &mut Turn) -> Result<()> {
        let retold = if self.tells_terms { delivery.retold() } else { None };
        let message = retold.as_ref().unwrap_or(&delivery.message);
        if self.bridges.is_some() && self.hand_on(client, message, turn)? {
            return Ok(());
        }
        if peer == Peer::Device {
            self.arrivals.push_back((client, Arrival::Message(message.clone())));
        }
        if peer == Peer::Device || turn.counts(client) {
            self.counts.received += 1;
            self.latency.record(message.sender, client, turn.now() - message.sent_at);
        }
        turn.tell(client, EventKind::Message(End::Received, message))
    }

    fn withholds(&mut self, end: End, client: ClientId, ack: Ack, turn: &mut Turn) -> Result<bool> {
        if self.faults.is_empty() {
            return Ok(false);
        }
        let Some(fault) = self.faults.withholds(end, &turn.client(client), ack, turn.now()) else { return Ok(false) };
        turn.tell(client, EventKind::Withheld { end, ack, fault: self.faults.text(fault) }).map(|()| true)
    }

    /// More is waiting for a client than the rig will hold. A guest is cut off; for any other, the run is void.
    fn overflow(&mut self, client: ClientId, turn: &mut Turn) -> Result<()> {
        let who = turn.client(client);
        if who.role != Role::Guest {
            let message =
                format!("at {}, more messages are waiting for {} than the rig can hold", turn.now(), who.name);
            return Err(Diagnostic::rig(message).help("send fewer, or shorten its outage"));
        }
        self.ports[client.0].silence.iter_mut().for_each(|silence| **silence = Silence::default());
        self.disconnect(client, Reason::TooSlow, turn)?;
        self.end_session(client, turn)
    }

    fn set_timer(&self, client: ClientId, timer: Timer, at: Time, turn: &mut Turn) {
        turn.agenda.push(at, Task::Timer(client, timer, self.epoch(client, timer)));
    }

    fn epoch(&self, client: ClientId, timer: Timer) -> u64 {
        match timer {
            Timer::Will | Timer::Expiry | Timer::GoodbyeIsLost => self.ports[client.0].epoch,
            _ => self.tethers[client.0].epoch,
        }
    }

    pub(super) fn ring(&mut self, client: ClientId, timer: Timer, epoch: u64, turn: &mut Turn) -> Result<()> {
        match timer {
            _ if epoch != self.epoch(client, timer) => {}
            Timer::Will => self.publish_will(client, turn)?,
            Timer::Expiry => self.end_session(client, turn)?,
            Timer::BrokerGivesUp | Timer::GoodbyeIsLost => self.disconnect(client, Reason::KeepAlive, turn)?,
            Timer::DeviceGivesUp => self.device_is_cut_off(client, turn),
            Timer::Wake => self.wake(client),
            Timer::Redial => self.arrivals.push_back((client, Arrival::Dial)),
        }
        Ok(())
    }
}
