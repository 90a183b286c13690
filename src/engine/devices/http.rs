//! Devices that answer HTTP.

use super::{Devices, during};
use crate::device::{Act, HttpResponse, Stimulus};
use crate::engine::Tick;
use crate::engine::transport::Exchange;
use crate::lang::Result;

impl Devices<'_> {
    /// It answers even before the devices start, since a service may need that to become ready.
    pub(in crate::engine) fn serve(&mut self, exchange: Exchange, tick: &mut Tick) -> Result<()> {
        let (id, request) = (exchange.caller.device, exchange.request.clone());
        if !self.presences[id.0].is_on() {
            return tick.hang_up(exchange);
        }
        self.catch_up(id, tick)?;
        let stimulus = Stimulus::Request(&request.body);
        let reacted = self.interpreters[id.0].react(stimulus, tick.now(), &mut self.reaction);
        reacted.map_err(|error| during(&error, tick.name(id), tick.now()))?;
        let otherwise = if self.reaction.has_skipped() { 400 } else { 200 };
        let first = self.reaction.acts.iter().position(|act| matches!(act, Act::Respond(_)));
        let response = match first.map(|at| self.reaction.acts.remove(at)) {
            Some(Act::Respond(response)) => *response,
            _ => HttpResponse::of(otherwise),
        };
        tick.respond(exchange, response)?;
        self.carry_out(id, Some(stimulus), Some(request.chain), tick)
    }
}
