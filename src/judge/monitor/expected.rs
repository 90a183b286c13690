//! An event that a step of an acceptance test waits for, and the events that may yet turn out to be it.

use std::collections::VecDeque;

use super::event_pattern::{EventPatternText, Fit};
use super::{EventPattern, Observation, ObservationKind, OwnedObservation, message_of, stand_in_for};
use crate::device::LoadContext;
use crate::judge::{Clue, Finding};
use crate::lang::{At, Cause, Env, EvalResult, Filter, Locals, Result, Scope, Time};
use crate::mqtt::Event;

const MOST_KEPT: usize = 100_000;
const MOST_BYTES: usize = 48 << 20;

/// The event of an `expect:`.
#[derive(Clone, Debug)]
pub(in crate::judge) struct ExpectedEvent(EventPattern);

/// What has happened since a test last waited or acted, and no step has taken.
#[derive(Default)]
pub(in crate::judge) struct Inbox {
    events: VecDeque<OwnedObservation>,
    bytes: usize,
    /// How many of them, from the first, the current step has tried.
    tried: usize,
    /// Whether some were let go for want of room.
    pub(in crate::judge) has_overflowed: bool,
    /// The last that the current step turned down only for its `if:`.
    near_miss: Option<OwnedObservation>,
}

impl ExpectedEvent {
    pub(in crate::judge) fn load(text: &At<EventPatternText>, scope: &Scope, context: &LoadContext) -> Result<Self> {
        Ok(Self(EventPattern::load(text, scope, context)?.0))
    }

    pub(in crate::judge) fn kind(&self) -> ObservationKind {
        self.0.kind
    }

    /// A filter that takes in its messages.
    pub(in crate::judge) fn topics(&self) -> Option<Filter> {
        (self.0.kind.has_message() && !self.0.kind.is_of_requests()).then(|| self.0.topic.shape().unnamed())
    }

    /// Such as "received on door/+/open by bell".
    pub(in crate::judge) fn describe(&self, env: &mut Env) -> String {
        self.0.topic.render(env).map_or_else(|_| self.0.describe_any(), |topic| self.0.describe_on(&topic))
    }

    /// As it was written.
    pub(in crate::judge) fn describe_any(&self) -> String {
        self.0.describe_any()
    }

    fn may_be(&self, seen: Observation) -> bool {
        self.0.is_at(seen) && (self.0.topic.is_computed() || self.0.topic.shape().matches(seen.topic()))
    }

    /// `None` if it is another kind of event, or on another topic. One that lacks what the `if:` reads does not fit.
    fn fit(&self, seen: Observation, filter: &Filter, env: &Env) -> EvalResult<Option<Fit>> {
        if !self.0.is_at(seen) || !filter.matches(seen.topic()) {
            return Ok(None);
        }
        let message = [seen.message.body.locals(Some(filter))];
        match self
            .0
            .evaluate(seen, &mut Env { now: seen.at, locals: Locals::of_messages(&message), dice: None, ..*env })
        {
            Err(error) if error.cause() == Cause::Data => Ok(Some(Fit::GuardIsFalse)),
            fit => fit.map(Some),
        }
    }
}

impl Inbox {
    /// Keeps the event if it may be one of those that are `expected`.
    pub(in crate::judge) fn see<'e>(&mut self, event: &Event, mut expected: impl Iterator<Item = &'e ExpectedEvent>) {
        let own = message_of(event.kind).map(|(kind, message)| (kind, message.clone()));
        let Some((kind, message)) = own.or_else(|| stand_in_for(event)) else { return };
        let seen = Observation { at: event.at, kind, client: Some(event.client), message: &message };
        if !expected.any(|expected| expected.may_be(seen)) {
            return;
        }
        self.bytes += message.footprint;
        self.events.push_back(seen.keep());
        while self.events.len() > MOST_KEPT || self.bytes > MOST_BYTES && self.events.len() > 1 {
            self.remove(0);
            self.has_overflowed = true;
        }
    }

    fn remove(&mut self, position: usize) -> Option<OwnedObservation> {
        let removed = self.events.remove(position)?;
        self.bytes -= removed.message.footprint;
        self.tried -= usize::from(position < self.tried);
        Some(removed)
    }

    /// Takes out the first that is the expected one. Those tried are let go, unless a later step may want them.
    pub(in crate::judge) fn take(
        &mut self,
        expected: &ExpectedEvent,
        is_last: bool,
        env: &mut Env,
    ) -> EvalResult<Option<Clue>> {
        let filter = match expected.0.topic.eval_filter(env) {
            Err(error) if error.cause() == Cause::Data => return Ok(None),
            filter => filter?,
        };
        while let Some(event) = self.events.get(self.tried) {
            match expected.fit(event.seen(), &filter, env)? {
                Some(Fit::Fits) => {
                    let clue = Clue { at: event.at, text: event.seen().to_string() };
                    self.remove(self.tried);
                    (self.tried, self.near_miss) = (0, None);
                    return Ok(Some(clue));
                }
                Some(Fit::GuardIsFalse) => self.near_miss = Some(event.clone()),
                Some(Fit::OtherClient) | None => {}
            }
            if is_last {
                self.remove(self.tried);
            } else {
                self.tried += 1;
            }
        }
        Ok(None)
    }

    pub(in crate::judge) fn forget_before(&mut self, time: Time) {
        while self.events.front().is_some_and(|event| event.at < time) {
            self.remove(0);
        }
        self.has_overflowed = false;
    }

    /// Adds the event that came closest.
    pub(in crate::judge) fn explain(&self, finding: Finding) -> Finding {
        finding.witness_any(&self.near_miss)
    }
}
