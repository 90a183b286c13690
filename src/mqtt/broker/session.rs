//! A client's session: its subscriptions, and the messages that it has yet to get or to acknowledge.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::filters::Filters;
use crate::lang::{Duration, Time};
use crate::mqtt::packet_ids::PacketIds;
use crate::mqtt::{Ack, Delivery, Load, ServerPacket};

/// What the broker keeps of one client, perhaps across connections.
#[derive(Default)]
pub(super) struct Session {
    pub(super) expiry: Duration,
    pub(super) receive_maximum: usize,
    pub(super) filters: Filters,
    /// The ids of QoS 2 messages taken from the client, which it may still repeat.
    pub(super) unreleased: FxHashSet<u16>,
    ids: PacketIds,
    in_flight: VecDeque<InFlight>,
    queue: VecDeque<Delivery>,
    /// Of those queued and those in flight.
    pub(super) load: Load,
}

struct InFlight {
    id: u16,
    delivery: Delivery,
    /// For QoS 2: the client has said that it has the message, and only the id is left to free.
    is_released: bool,
}

pub(super) fn publish(delivery: Delivery, id: u16, now: Time) -> ServerPacket {
    ServerPacket::Publish { age: now - delivery.message.sent_at, delivery, id, dup: false }
}

impl Session {
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn enqueue(&mut self, delivery: Delivery) {
        self.load.add(&delivery.message);
        self.queue.push_back(delivery);
    }

    /// Takes out those that are queued and `unwanted`.
    pub(super) fn take_unsent(&mut self, unwanted: impl Fn(&Delivery) -> bool) -> VecDeque<Delivery> {
        let taken: VecDeque<Delivery>;
        (taken, self.queue) = self.queue.drain(..).partition(unwanted);
        for delivery in &taken {
            self.load.remove(&delivery.message);
        }
        taken
    }

    /// Puts the next message that has not expired in flight, if the client has room for it.
    pub(super) fn dequeue(&mut self, now: Time) -> Option<ServerPacket> {
        while self.in_flight.len() < self.receive_maximum {
            let delivery = self.queue.pop_front()?;
            if !delivery.message.has_expired(now) {
                let id = self.ids.take();
                self.in_flight.push_back(InFlight { id, delivery: delivery.clone(), is_released: false });
                return Some(publish(delivery, id, now));
            }
            self.load.remove(&delivery.message);
        }
        None
    }

    /// The packets to send again when the client comes back.
    pub(super) fn unacknowledged(&self, now: Time) -> impl Iterator<Item = ServerPacket> {
        self.in_flight.iter().map(move |&InFlight { id, ref delivery, is_released }| {
            if is_released {
                return ServerPacket::ack(Ack::Pubrel, id);
            }
            ServerPacket::Publish { delivery: delivery.clone(), id, dup: true, age: now - delivery.message.sent_at }
        })
    }

    /// The message that this packet is the first to acknowledge.
    pub(super) fn acknowledged_by(&self, ack: Ack, id: u16) -> Option<&Delivery> {
        let is_it = |sent: &&InFlight| sent.id == id && !sent.is_released && Ack::first_for(sent.delivery.qos) == ack;
        self.in_flight.iter().find(is_it).map(|sent| &sent.delivery)
    }

    /// Returns the answer that MQTT asks for. An acknowledgement may be out of order, repeated or unasked for.
    pub(super) fn acknowledge(&mut self, ack: Ack, id: u16) -> Option<Ack> {
        if ack == Ack::Pubrel {
            self.unreleased.remove(&id);
            return Some(Ack::Pubcomp);
        }
        let qos = if ack == Ack::Puback { 1 } else { 2 };
        if let Some(at) = self.in_flight.iter().position(|sent| sent.id == id && sent.delivery.qos == qos) {
            if ack == Ack::Pubrec {
                self.in_flight[at].is_released = true;
            } else {
                self.load.remove(&self.in_flight[at].delivery.message);
                self.in_flight.remove(at);
                self.ids.release(id);
            }
        }
        (ack == Ack::Pubrec).then_some(Ack::Pubrel)
    }
}
