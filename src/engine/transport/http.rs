//! Carries HTTP requests from outside programs to devices, and the answers back. They never meet the broker.

use std::rc::Rc;

use crate::device::HttpResponse;
use crate::engine::queue::Task;
use crate::engine::{Caller, SideEffect, Tick};
use crate::lang::Result;
use crate::mqtt::{End, EventKind, Message, Publication};
use crate::network::Passage;

/// A request that is under way.
pub(in crate::engine) struct Exchange {
    pub(in crate::engine) caller: Caller,
    pub(in crate::engine) request: Rc<Message>,
}

impl Exchange {
    fn set_status(&mut self, status: u16) {
        Rc::make_mut(&mut self.request).body.set_status(status);
    }
}

impl Tick<'_, '_> {
    pub(super) fn take_request(&mut self, caller: Caller, body: Publication) -> Result<()> {
        self.transport.awaiting_answers.insert(caller.connection);
        let request = self.send(caller.client, body, None)?;
        self.carry_exchange(End::Received, Exchange { caller, request }, Task::Request)
    }

    /// The device has chosen its answer.
    pub(in crate::engine) fn respond(&mut self, mut exchange: Exchange, response: HttpResponse) -> Result<()> {
        exchange.set_status(response.status);
        self.record_received(exchange.caller.device, &exchange.request)?;
        self.carry_exchange(End::Sent, exchange, |exchange| Task::Answer(exchange, Box::new(response)))
    }

    /// The device is switched off, so the connection is closed with no answer.
    pub(in crate::engine) fn hang_up(&mut self, Exchange { caller, request }: Exchange) -> Result<()> {
        self.transport.awaiting_answers.remove(&caller.connection);
        self.transport.side_effects.push(SideEffect::Respond(caller.connection, None));
        self.record_lost(End::Received, caller.device, &request)
    }

    /// An answer has come all the way back, though its caller may have given up.
    pub(in crate::engine) fn answer(&mut self, mut exchange: Exchange, response: Box<HttpResponse>) -> Result<()> {
        let Caller { client, connection, .. } = exchange.caller;
        if !self.transport.awaiting_answers.remove(&connection) {
            return Ok(());
        }
        exchange.set_status(response.status);
        self.transport.side_effects.push(SideEffect::Respond(connection, Some(response)));
        self.emit(client, EventKind::Answered(&exchange.request))
    }

    fn carry_exchange(
        &mut self,
        end: End,
        exchange: Exchange,
        arrival: impl FnOnce(Box<Exchange>) -> Task,
    ) -> Result<()> {
        match self.call_link(|link, cx| link.carry_request(end, exchange.caller.device, &exchange.request, cx))? {
            Passage::Arrives(at) => self.queue.push(at, arrival(Box::new(exchange))),
            Passage::Fails(at, status) => {
                self.queue.push(at, Task::Answer(Box::new(exchange), Box::new(HttpResponse::of(status))));
            }
            Passage::Lost => {}
        }
        Ok(())
    }
}
