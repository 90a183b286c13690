//! A message's journey: from its sender through the faults to the bus, and through them again to each receiver.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::agenda::Task;
use super::latency::Latencies;
use super::{Bus, Turn};
use crate::diagnostic::Result;
use crate::fault::{Faults, Ticket};
use crate::outcome::Messages;
use crate::scenario::Scenario;
use crate::time::Time;
use crate::trace::{ClientId, End, Message, MessageId, Publication, What};

pub(super) struct Network {
    bus: Box<dyn Bus>,
    pub(super) faults: Faults,
    pub(super) counts: Messages,
    pub(super) latency: Latencies,
    /// What `reorder` is holding back, and when it may go at the earliest.
    held: FxHashMap<Ticket, (Time, Vec<Task>)>,
    recipients: Vec<ClientId>,
}

impl Network {
    pub(super) fn new(scenario: &Scenario, bus: Box<dyn Bus>, faults: Faults) -> Self {
        let latency = Latencies::new(&scenario.clients);
        Self { bus, faults, counts: Messages::default(), latency, held: FxHashMap::default(), recipients: Vec::new() }
    }

    /// `chain` is that of the message which this one answers.
    pub(super) fn send(
        &mut self,
        sender: ClientId,
        body: Publication,
        chain: Option<MessageId>,
        turn: &mut Turn,
    ) -> Result<()> {
        self.counts.sent += 1;
        let id = MessageId(self.counts.sent);
        let message = Rc::new(Message { id, chain: chain.unwrap_or(id), sender, sent_at: turn.now(), body });
        turn.tell(sender, What::Message(End::Sent, &message))?;
        self.travel(End::Sent, sender, message, true, turn)
    }

    pub(super) fn route(&mut self, message: Rc<Message>, original: bool, turn: &mut Turn) -> Result<()> {
        let mut recipients = std::mem::take(&mut self.recipients);
        let message = self.bus.publish(message, &mut recipients)?;
        for recipient in recipients.drain(..) {
            self.travel(End::Received, recipient, message.clone(), original, turn)?;
        }
        self.recipients = recipients;
        Ok(())
    }

    pub(super) fn count_receipt(&mut self, receiver: ClientId, message: &Message, now: Time) {
        self.counts.received += 1;
        self.latency.record(message.sender, receiver, now - message.sent_at);
    }

    pub(super) fn release(&mut self, ticket: Ticket, turn: &mut Turn) {
        let Some((earliest, tasks)) = self.held.remove(&ticket) else { return };
        tasks.into_iter().for_each(|task| turn.agenda.push(earliest, task));
    }

    /// Takes a message along the leg between `client` and the broker.
    fn travel(
        &mut self,
        end: End,
        client: ClientId,
        mut message: Rc<Message>,
        original: bool,
        turn: &mut Turn,
    ) -> Result<()> {
        let now = turn.now();
        let arrival = |message, original| match end {
            End::Sent => Task::Publish { message, original },
            End::Received => Task::Deliver(client, message),
        };
        if self.faults.is_empty() {
            turn.agenda.push(now, arrival(message, original));
            return Ok(());
        }
        let fate = self.faults.fate(end, turn.client(client), &message.body, original, now);
        for (fault, harm) in fate.harms {
            turn.tell(client, What::Harmed { end, message: &message, harm, fault: self.faults.text(fault) })?;
        }
        if fate.dropped {
            self.counts.dropped += 1;
            return Ok(());
        }
        if let Some(payload) = fate.corrupted {
            Rc::make_mut(&mut message).body.payload = payload;
        }
        let due = now + fate.delay;
        let tasks = (0..=fate.copies).map(|copy| arrival(message.clone(), original && copy == 0));
        match fate.hold {
            Some((ticket, longest)) => {
                self.held.insert(ticket, (due, tasks.collect()));
                turn.agenda.push(due + longest, Task::Release(ticket));
            }
            None => tasks.for_each(|task| turn.agenda.push(due, task)),
        }
        fate.calls.into_iter().for_each(|ticket| turn.agenda.push(due, Task::Release(ticket)));
        Ok(())
    }
}
