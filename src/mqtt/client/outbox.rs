//! A simulated client's messages at QoS 1 and 2, from when its device sends them until they are acknowledged.

use std::collections::VecDeque;
use std::rc::Rc;

use super::ClientOutput;
use crate::mqtt::packet_ids::PacketIds;
use crate::mqtt::{Ack, ClientPacket, Load, Message};

#[derive(Default)]
pub(super) struct Outbox {
    ids: PacketIds,
    /// In the order they were sent.
    in_flight: VecDeque<InFlight>,
    /// For a connection, or for a free packet id.
    waiting: VecDeque<Rc<Message>>,
    /// Of those waiting and those in flight.
    load: Load,
}

struct InFlight {
    id: u16,
    message: Rc<Message>,
    /// For QoS 2: the broker has said that it has the message, and only the id is left to free.
    is_released: bool,
}

impl Outbox {
    /// It waits until `send_next` or `resend` is called.
    pub(super) fn add(&mut self, message: Rc<Message>, out: &mut Vec<ClientOutput>) {
        self.load.add(&message);
        self.waiting.push_back(message);
        if self.load.is_too_much() {
            out.push(ClientOutput::Overflow);
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self { ids: self.ids.all_released(), ..Self::default() };
    }

    /// Sends the message that has waited longest, and says whether it could.
    pub(super) fn send_next(&mut self, out: &mut Vec<ClientOutput>) -> bool {
        if self.ids.has_free()
            && let Some(message) = self.waiting.pop_front()
        {
            self.send(message, out);
            return true;
        }
        false
    }

    fn send(&mut self, message: Rc<Message>, out: &mut Vec<ClientOutput>) {
        let id = self.ids.take();
        self.in_flight.push_back(InFlight { id, message: message.clone(), is_released: false });
        out.push(ClientOutput::Send(ClientPacket::Publish { message, id, dup: false }));
    }

    pub(super) fn acknowledge(&mut self, ack: Ack, id: u16, out: &mut Vec<ClientOutput>) {
        let Some(at) = self.in_flight.iter().position(|sent| sent.id == id) else { return };
        if ack == Ack::Pubrec {
            self.in_flight[at].is_released = true;
            return out.push(ClientOutput::Send(ClientPacket::Ack(Ack::Pubrel, id)));
        }
        if !self.ids.has_free() && !self.waiting.is_empty() {
            out.push(ClientOutput::ShouldFlush);
        }
        self.load.remove(&self.in_flight[at].message);
        self.in_flight.remove(at);
        self.ids.release(id);
    }

    /// Sends all that was never acknowledged, as common client libraries do even for a session that was not kept.
    pub(super) fn resend(&mut self, out: &mut Vec<ClientOutput>) {
        for &InFlight { id, ref message, is_released } in &self.in_flight {
            if is_released {
                out.push(ClientOutput::Send(ClientPacket::Ack(Ack::Pubrel, id)));
            } else {
                out.push(ClientOutput::Resent(message.clone()));
                out.push(ClientOutput::Send(ClientPacket::Publish { message: message.clone(), id, dup: true }));
            }
        }
        while self.send_next(out) {}
    }
}
