//! A message's journey: from its sender through the faults to the bus, and through them again to each receiver.

use std::rc::Rc;

use super::Hub;
use crate::engine::Turn;
use crate::engine::agenda::Task;
use crate::engine::packet::Delivery;
use crate::lang::Result;
use crate::mqtt::{Ack, ClientId, End, EventKind, Harm, Message, MessageId, Publication};
use crate::network::Ticket;

/// The client that stands for whoever publishes straight to the user's broker. No client id can hold a NUL.
const OVERHEARD: (&str, &str) = ("\0", "broker");

impl Hub<'_> {
    /// Numbers a message and tells of its being sent. `chain` is that of the message which it answers.
    pub(in crate::engine) fn record(
        &mut self,
        sender: ClientId,
        mut body: Publication,
        chain: Option<MessageId>,
        turn: &mut Turn,
    ) -> Result<Rc<Message>> {
        if let Some(formats) = self.formats {
            formats.decode(&body.topic, &mut body.payload);
        }
        self.counts.sent += 1;
        let id = MessageId(self.counts.sent);
        let message = Rc::new(Message { id, chain: chain.unwrap_or(id), sender, sent_at: turn.now(), body });
        turn.tell(sender, EventKind::Message(End::Sent, &message)).map(|()| message.clone())
    }

    pub(super) fn record_overheard(&mut self, body: Publication, turn: &mut Turn) -> Result<Rc<Message>> {
        let sender = self.outsiders.get(OVERHEARD.0).copied().unwrap_or_else(|| {
            let sender = self.admit(&OVERHEARD.1.into(), None, turn);
            self.outsiders.remove(OVERHEARD.1);
            self.outsiders.insert(OVERHEARD.0.into(), sender);
            sender
        });
        self.record(sender, body, None, turn)
    }

    /// A message that is in the user's broker already.
    pub(in crate::engine) fn overhear(&mut self, body: Publication, turn: &mut Turn) -> Result<()> {
        let message = self.record_overheard(body, turn)?;
        self.route(&message, true, turn)
    }

    /// A test's message, which needs no connection.
    pub(in crate::engine) fn inject(&mut self, tester: ClientId, body: Publication, turn: &mut Turn) -> Result<()> {
        let message = self.record(tester, body, None, turn)?;
        self.travel(End::Sent, tester, Task::Publish { message, original: true }, true, turn)
    }

    /// A client's message has reached the gateway. It is acknowledged whatever the faults then do to it.
    pub(super) fn accept(
        &mut self,
        client: ClientId,
        message: Rc<Message>,
        id: u16,
        original: bool,
        turn: &mut Turn,
    ) -> Result<()> {
        let is_denied = self.is_denied(End::Sent, client, &message, turn)?;
        let qos = message.body.qos;
        let session = self.ports[client.0].session.as_mut();
        if !is_denied && (qos < 2 || session.is_none_or(|session| session.unreleased.insert(id))) {
            self.travel(End::Sent, client, Task::Publish { message, original }, original, turn)?;
        }
        match qos {
            0 => Ok(()),
            _ => self.acknowledge(client, if qos == 1 { Ack::Puback } else { Ack::Pubrec }, id, is_denied, turn),
        }
    }

    /// Passes messages through the bus together, which is much faster than one at a time.
    pub(in crate::engine) fn publish(
        &mut self,
        messages: &[Rc<Message>],
        originals: &[bool],
        turn: &mut Turn,
    ) -> Result<()> {
        self.bus.carry(messages)?;
        messages.iter().zip(originals).try_for_each(|(message, original)| self.route(message, *original, turn))
    }

    pub(super) fn dispatch(
        &mut self,
        client: ClientId,
        delivery: Delivery,
        original: bool,
        turn: &mut Turn,
    ) -> Result<()> {
        if self.is_denied(End::Received, client, &delivery.message, turn)? {
            return Ok(());
        }
        self.travel(End::Received, client, Task::Deliver(client, delivery), original, turn)
    }

    pub(super) fn is_denied(
        &mut self,
        end: End,
        client: ClientId,
        message: &Rc<Message>,
        turn: &mut Turn,
    ) -> Result<bool> {
        let denial = self
            .denials
            .iter()
            .find(|denial| denial.applies(end, &turn.client(client)) && denial.topics.matches(&message.body.topic));
        let Some(denial) = denial else { return Ok(false) };
        turn.tell(client, EventKind::Harmed { end, message, harm: Harm::Denied, fault: &denial.to_string() })
            .map(|()| true)
    }

    /// There is no connection to carry it, and its QoS does not ask for it to be kept.
    pub(super) fn lose(&mut self, end: End, client: ClientId, message: &Rc<Message>, turn: &mut Turn) -> Result<()> {
        self.counts.dropped += u64::from(turn.counts(client));
        let fault = self.faults.last_outage(&turn.client(client)).unwrap_or("a lost connection");
        turn.tell(client, EventKind::Harmed { end, message, harm: Harm::Dropped, fault })
    }

    pub(in crate::engine) fn release(&mut self, ticket: Ticket, turn: &mut Turn) {
        let Some((earliest, tasks)) = self.held.remove(&ticket) else { return };
        tasks.into_iter().for_each(|task| turn.agenda.push(earliest, task));
    }

    /// Takes a message along the leg between `client` and the broker. `arrival` is what happens at the far end.
    fn travel(&mut self, end: End, client: ClientId, mut arrival: Task, original: bool, turn: &mut Turn) -> Result<()> {
        let now = turn.now();
        let Some(message) = arrival.message().filter(|_| !self.faults.is_empty()) else {
            turn.agenda.push(now, arrival);
            return Ok(());
        };
        let fate = self.faults.fate(end, &turn.client(client), &message.body, original, now);
        for (fault, harm) in fate.harms {
            turn.tell(client, EventKind::Harmed { end, message, harm, fault: self.faults.text(fault) })?;
        }
        if fate.dropped {
            self.counts.dropped += u64::from(end == End::Sent || turn.counts(client));
            return Ok(());
        }
        if let Some(mut payload) = fate.corrupted {
            self.formats.iter().for_each(|formats| formats.decode(&message.body.topic, &mut payload));
            Rc::make_mut(message).body.payload = payload;
        }
        let due = now + fate.delay;
        let copies: Vec<Task> = (0..fate.copies).filter_map(|_| arrival.copy()).collect();
        let tasks = [arrival].into_iter().chain(copies);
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
