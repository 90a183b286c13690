//! What the parts of the engine share while one instant runs.

use std::rc::Rc;

use super::Observer;
use super::history::History;
use super::queue::Queue;
use super::transport::Transport;
use crate::judge::{Monitors, Tests};
use crate::lang::{Diagnostic, Result, Time};
use crate::mqtt::{ClientId, End, Event, EventKind, Message, MessageId, Publication, Registry, Role};
use crate::scenario::Scenario;

/// The queue to add tasks to, the transport to send through, and the observers to tell of events.
pub(super) struct Tick<'t, 's> {
    pub(super) scenario: &'s Scenario,
    pub(super) queue: &'t mut Queue,
    pub(super) registry: &'t mut Registry<'s>,
    pub(super) transport: &'t mut Transport<'s>,
    pub(super) tests: &'t mut Tests<'s>,
    pub(super) monitors: &'t mut Monitors<'s>,
    pub(super) history: &'t mut History,
    pub(super) observer: &'t mut dyn Observer,
}

impl Tick<'_, '_> {
    pub(super) fn now(&self) -> Time {
        self.queue.now()
    }

    pub(super) fn name(&self, client: ClientId) -> &str {
        &self.registry.client(client).name
    }

    /// Whether what this client receives goes into the run's totals. A guest's does only if guests are all there is.
    pub(super) fn is_counted(&self, client: ClientId) -> bool {
        self.registry.client(client).role != Role::Guest || self.scenario.is_bare_broker()
    }

    /// Inlined, so that the event is built where it is read and never copied.
    #[inline(always)]
    pub(super) fn emit(&mut self, client: ClientId, kind: EventKind) -> Result<()> {
        let event = Event { at: self.queue.now(), client: self.registry.client(client), kind };
        self.monitors.see_event(&event);
        self.tests.see_event(&event);
        self.history.note(&event);
        self.observer.see(&event)
    }

    /// Numbers a message and emits that it was sent. `chain` is that of the message which it answers.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        sender: ClientId,
        body: Publication,
        chain: Option<MessageId>,
    ) -> Result<Rc<Message>> {
        // A bare broker must outlast its guests, each of whose queues has its own limit.
        if self.registry.holds_too_much() && !self.scenario.is_bare_broker() {
            let error = Diagnostic::rig(format!("at {}, the run holds more than 1 GB of messages", self.now()));
            return Err(
                error.help("they are delayed, queued, retained or waited on by a monitor: send fewer, or smaller ones")
            );
        }
        let message = self.registry.add_message(sender, body, chain, self.queue.now());
        self.emit(sender, EventKind::Message(End::Sent, &message))?;
        Ok(message)
    }
}
