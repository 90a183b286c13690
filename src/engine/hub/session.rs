//! A client's session: connecting and leaving, and the messages that it has yet to acknowledge.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::{Hub, Peer, Timer, Upward};
use crate::engine::Turn;
use crate::engine::packet::{Delivery, Down, Hello, Reason, Share};
use crate::lang::{Duration, Result};
use crate::mqtt::{Ack, ClientId, End, EventKind};
use crate::network::Outage;

pub(super) const MOST_QUEUED: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Session {
    pub(super) expiry: Duration,
    pub(super) shares: Vec<Share>,
    /// The ids of QoS 2 messages taken from the client, which it may still repeat.
    pub(super) unreleased: FxHashSet<u16>,
    window: usize,
    last_id: u16,
    flights: VecDeque<Flight>,
    /// Those of `flights`.
    ids: FxHashSet<u16>,
    queue: VecDeque<Delivery>,
}

struct Flight {
    id: u16,
    delivery: Delivery,
    has_arrived: bool,
    /// For QoS 2: the client has said that it has it, and only the id is left to free.
    is_released: bool,
}

impl Session {
    fn free_id(&mut self) -> u16 {
        loop {
            self.last_id = self.last_id % u16::MAX + 1;
            if self.ids.insert(self.last_id) {
                return self.last_id;
            }
        }
    }
}

impl Hub<'_> {
    pub(super) fn connect(&mut self, client: ClientId, peer: Peer, hello: Hello, turn: &mut Turn) -> Result<()> {
        let who = turn.client(client);
        let outages = [Outage::Disconnect, Outage::Restart].into_iter();
        if let Some(fault) = outages.filter_map(|outage| self.faults.outage(outage, &who, turn.now())).next() {
            self.faults.count_hits(fault, 1);
            return self.emit(client, peer, Down::Close(Reason::Fault), turn);
        }
        self.disconnect(client, Reason::TakenOver, turn)?;
        if hello.is_fresh {
            self.end_session(client, turn)?;
        }
        let port = &mut self.ports[client.0];
        let resumed = port.session.is_some();
        let session = port.session.get_or_insert_default();
        (session.expiry, session.window) = (hello.expiry, hello.window.into());
        let repeat = |flight: &Flight| match flight.is_released {
            true => Down::Ack { ack: Ack::Pubrel, id: flight.id, is_denied: false },
            false => publish(flight.delivery.clone(), flight.id, true, turn),
        };
        let repeats: Vec<Down> = session.flights.iter().map(repeat).collect();
        (port.peer, port.will, port.epoch) = (Some(peer), hello.will.map(Box::new), port.epoch + 1);
        turn.tell(client, EventKind::Connected { resumed })?;
        [Down::Welcome { resumed }].into_iter().chain(repeats).try_for_each(|down| self.down(client, down, turn))?;
        self.send_queued(client, turn)
    }

    /// Ends the connection as the broker sees it, if there is one.
    pub(super) fn disconnect(&mut self, client: ClientId, reason: Reason, turn: &mut Turn) -> Result<()> {
        let port = &mut self.ports[client.0];
        let Some(peer) = port.peer.take() else { return Ok(()) };
        port.epoch += 1;
        let expiry = port.session.as_ref().map_or(Duration::ZERO, |session| session.expiry);
        let will_delay = port.will.as_ref().map_or(Duration::ZERO, |will| will.1);
        turn.tell(client, EventKind::Disconnected(reason.word()))?;
        self.lose_what_was_held(client, peer, turn)?;
        self.down_to(client, peer, Down::Close(reason), turn)?;
        match will_delay {
            Duration::ZERO => self.publish_will(client, turn)?,
            delay => self.set_timer(client, Timer::Will, turn.now() + delay, turn),
        }
        match expiry {
            Duration::ZERO => self.end_session(client, turn)?,
            Duration::LONGEST => {}
            expiry => self.set_timer(client, Timer::Expiry, turn.now() + expiry, turn),
        }
        Ok(())
    }

    /// What a blackhole held dies with its connection. Above QoS 0, the sender still has it.
    fn lose_what_was_held(&mut self, client: ClientId, peer: Peer, turn: &mut Turn) -> Result<()> {
        let Some(silence) = &mut self.ports[client.0].silence else { return Ok(()) };
        let mut lost = Vec::new();
        for (_, upward) in silence.up.extract_if(.., |(from, _)| *from == peer) {
            lost.extend(if let Upward::Message { message, id: 0, .. } = upward {
                Some((End::Sent, message))
            } else {
                None
            });
        }
        for (_, down) in silence.down.extract_if(.., |(to, _)| *to == peer) {
            lost.extend(if let Down::Publish { delivery, id: 0, .. } = down {
                Some((End::Received, delivery.message))
            } else {
                None
            });
        }
        lost.iter().try_for_each(|(end, message)| self.lose(*end, client, message, turn))
    }

    pub(super) fn publish_will(&mut self, client: ClientId, turn: &mut Turn) -> Result<()> {
        let Some(will) = self.ports[client.0].will.take() else { return Ok(()) };
        let message = self.record(client, will.0, None, turn)?;
        // The broker has it already, so no fault on the client's link can touch it.
        if !self.is_denied(End::Sent, client, &message, turn)? {
            turn.agenda.push(turn.now(), super::Task::Publish { message, original: true });
        }
        Ok(())
    }

    pub(super) fn end_session(&mut self, client: ClientId, turn: &mut Turn) -> Result<()> {
        self.publish_will(client, turn)?;
        let shares = self.ports[client.0].session.as_ref().map(|session| session.shares.clone()).unwrap_or_default();
        shares.iter().try_for_each(|share| self.unsubscribe(client, share).map(drop))?;
        self.ports[client.0].session = None;
        Ok(())
    }

    /// A message has come through the broker and the faults for this client.
    pub(in crate::engine) fn offer(&mut self, client: ClientId, delivery: Delivery, turn: &mut Turn) -> Result<()> {
        let port = &mut self.ports[client.0];
        match (port.peer, &mut port.session) {
            (Some(peer), _) if delivery.qos == 0 => self.down_to(client, peer, publish(delivery, 0, false, turn), turn),
            (_, Some(session)) if session.queue.len() == MOST_QUEUED => self.overflow(client, turn),
            (_, Some(session)) if delivery.qos > 0 => {
                session.queue.push_back(delivery);
                self.send_queued(client, turn)
            }
            _ => self.lose(End::Received, client, &delivery.message, turn),
        }
    }

    pub(super) fn send_queued(&mut self, client: ClientId, turn: &mut Turn) -> Result<()> {
        loop {
            let port = &mut self.ports[client.0];
            let Some(session) =
                port.session.as_mut().filter(|session| port.peer.is_some() && session.flights.len() < session.window)
            else {
                return Ok(());
            };
            let Some(delivery) = session.queue.pop_front() else { return Ok(()) };
            if !delivery.message.has_expired(turn.now()) {
                let id = session.free_id();
                session.flights.push_back(Flight {
                    id,
                    delivery: delivery.clone(),
                    has_arrived: false,
                    is_released: false,
                });
                self.down(client, publish(delivery, id, false, turn), turn)?;
            }
        }
    }

    /// Whether the client's program gets this packet as a message. At QoS 2 it gets each only once.
    pub(super) fn is_news(&mut self, client: ClientId, delivery: &Delivery, id: u16) -> bool {
        if delivery.qos < 2 {
            return true;
        }
        let flight = self.ports[client.0]
            .session
            .as_mut()
            .and_then(|session| session.flights.iter_mut().rfind(|flight| flight.id == id));
        flight.is_none_or(|flight| !std::mem::replace(&mut flight.has_arrived, true))
    }

    pub(super) fn acknowledge(
        &mut self,
        client: ClientId,
        ack: Ack,
        id: u16,
        is_denied: bool,
        turn: &mut Turn,
    ) -> Result<()> {
        self.down(client, Down::Ack { ack, id, is_denied }, turn)
    }

    /// One that is out of order, repeated or unasked for does no harm.
    pub(super) fn acknowledged(&mut self, client: ClientId, ack: Ack, id: u16, turn: &mut Turn) -> Result<()> {
        let Some(session) = &mut self.ports[client.0].session else { return Ok(()) };
        let qos = if ack == Ack::Puback { 1 } else { 2 };
        let flight = session.flights.iter().position(|flight| flight.id == id && flight.delivery.qos == qos);
        match (ack, flight) {
            (Ack::Pubrel, _) => {
                session.unreleased.remove(&id);
                self.acknowledge(client, Ack::Pubcomp, id, false, turn)
            }
            (Ack::Pubrec, flight) => {
                flight.into_iter().for_each(|at| session.flights[at].is_released = true);
                self.acknowledge(client, Ack::Pubrel, id, false, turn)
            }
            (_, flight) => {
                if flight.and_then(|at| session.flights.remove(at)).is_some() {
                    session.ids.remove(&id);
                }
                // A device acknowledges from within `send_queued`, which goes on by itself.
                if self.ports[client.0].peer == Some(Peer::Device) { Ok(()) } else { self.send_queued(client, turn) }
            }
        }
    }
}

fn publish(delivery: Delivery, id: u16, is_repeat: bool, turn: &Turn) -> Down {
    Down::Publish { age: turn.now() - delivery.message.sent_at, delivery, id, is_repeat }
}
