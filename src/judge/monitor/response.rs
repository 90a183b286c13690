//! Bounded response: each trigger opens an obligation, which an answer must settle in time.

mod awaited;

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::backlog::Backlog;
use super::event_pattern::Fit;
use super::{
    EventPattern, Interest, Matched, MonitorContext, Observation, ObservationKind, OwnedObservation, PropertyChecker,
    Uncertainty,
};
use crate::judge::Finding;
use crate::judge::breach::Violation::{Forbidden, Overdue};
use crate::lang::{Duration, EvalError, MessageLocals, Time, Topics, counted};
use crate::mqtt::Role;
use awaited::{AwaitedEvent, Key};

/// `when:` with `then:`.
#[derive(Clone, Debug)]
pub(super) struct BoundedResponse {
    pub(super) when: EventPattern,
    pub(super) then: EventPattern,
    /// Any of these cancels the obligations that it matches.
    pub(super) unless: Vec<EventPattern>,
    pub(super) within: Duration,
    pub(super) not_before: Duration,
    pub(super) one_to_one: bool,
}

pub(super) struct ResponseChecker<'s> {
    response: &'s BoundedResponse,
    /// In the order they opened, which is that of their deadlines.
    open: Backlog<Obligation>,
    /// For `then`, and next for each `unless`.
    awaited: Vec<AwaitedEvent<'s>>,
    slowest: Duration,
    cancelled: u64,
    /// The last message that was no answer because it lacked what the `if:` reads, with its key and the reason.
    unreadable: Option<(OwnedObservation, Key, EvalError)>,
}

struct Obligation {
    trigger: OwnedObservation,
    /// One for each of `awaited`.
    keys: SmallVec<[Key; 1]>,
    /// Whether a message came of which, through no fault of that message, it is unknown if it was the answer.
    may_be_met: bool,
}

impl BoundedResponse {
    pub(super) fn lengthen(&mut self, by: Duration) {
        self.within = self.within + by;
        // While a trigger that cancels the last one is held up, the answer to that last one looks too soon.
        if self.when.kind == ObservationKind::Sent && !self.unless.is_empty() {
            self.not_before = Duration::ZERO;
        }
    }

    pub(super) fn checker(&self, topics: &Topics) -> ResponseChecker<'_> {
        let awaited =
            [&self.then].into_iter().chain(&self.unless).map(|event| AwaitedEvent::new(event, &self.when, topics));
        ResponseChecker {
            response: self,
            open: Backlog::new(1 + self.unless.len()),
            awaited: awaited.collect(),
            slowest: Duration::ZERO,
            cancelled: 0,
            unreadable: None,
        }
    }
}

impl ResponseChecker<'_> {
    /// Calls `settle`, oldest first, for each obligation whose awaited event number `index` is this message.
    fn each_met(
        &mut self,
        index: usize,
        seen: Observation,
        context: &mut MonitorContext,
        mut settle: impl FnMut(&mut Self, u64, &mut MonitorContext) -> ControlFlow<()>,
    ) {
        if self.open.len() == 0 {
            return;
        }
        let awaited = &self.awaited[index];
        let Some(key) = awaited.key_of(seen) else { return };
        let of_key = key.digest();
        let mut digests = [(awaited.pairing.is_empty() || awaited.has_unpaired).then_some(of_key), None];
        if !awaited.pairing.is_empty() {
            let unread = self.response.when.trigger_locals(seen);
            match awaited.pairing.of_answer(of_key, &mut context.env(seen.at, &[unread, awaited.event.locals(seen)])) {
                Ok(None) => return,
                Ok(digest) => digests[1] = digest,
                Err(error) if self.rules_out(index, seen, unread, &key, &error, context) => return,
                // It settles nothing, but may make the monitor inconclusive.
                Err(_) => {
                    for serial in self.open.serials().collect::<Vec<_>>() {
                        self.concerns(serial, index, &key, seen, context);
                    }
                    return;
                }
            }
        }
        for digest in digests.into_iter().flatten() {
            let mut next = self.open.oldest_with(index, digest);
            while let Some(serial) = next {
                next = self.open.after(index, serial);
                if self.concerns(serial, index, &key, seen, context) && settle(self, serial, context).is_break() {
                    return;
                }
            }
        }
    }

    /// Whether the awaited event's topic and conditions hold of this message for that obligation.
    #[inline(always)]
    fn concerns(
        &mut self,
        serial: u64,
        index: usize,
        key: &Key,
        seen: Observation,
        context: &mut MonitorContext,
    ) -> bool {
        let (event, obligation) = (self.awaited[index].event, self.open.get(serial));
        if obligation.keys[index] != *key {
            return false;
        }
        !event.is_conditional() || self.fits(serial, index, key, seen, context)
    }

    fn fits(&mut self, serial: u64, index: usize, key: &Key, seen: Observation, context: &mut MonitorContext) -> bool {
        let (event, obligation) = (self.awaited[index].event, self.open.get(serial));
        let when = &self.response.when;
        let error = match event.fit_after(when.trigger_locals(obligation.trigger.seen()), seen, context) {
            Ok(fit) => return fit == Fit::Fits,
            Err(error) => error,
        };
        let trigger = obligation.trigger.clone();
        if !self.rules_out(index, seen, when.trigger_locals(trigger.seen()), key, &error, context) {
            self.open.get(serial).may_be_met = true;
            context.cannot_judge(seen, &error);
        }
        false
    }

    /// Whether `error` shows that the message lacks what awaited event number `index` reads, and so is not that event.
    fn rules_out(
        &mut self,
        index: usize,
        seen: Observation,
        trigger: MessageLocals,
        key: &Key,
        error: &EvalError,
        context: &mut MonitorContext,
    ) -> bool {
        if !self.awaited[index].event.blames_message(error, trigger, context) {
            return false;
        }
        if index == 0 {
            self.unreadable = Some((seen.keep(), key.clone(), error.clone()));
        } else {
            // No failure would ever show that an `unless` reads a field which is not there.
            context.cannot_judge(seen, error);
        }
        true
    }

    fn unanswered(&self, Obligation { trigger, keys, .. }: &Obligation, missing: String) -> Finding {
        let within = self.response.within;
        let deadline = trigger.at + within;
        let mut finding = Finding::new(deadline, format!("{missing} within {within}")).witness(trigger.seen());
        if let Some((reply, key, error)) = &self.unreadable
            && reply.at >= trigger.at
            && *key == keys[0]
        {
            finding = finding.clue(reply.at, format!("`{}` is no answer: {}", reply.message.body, error.message()));
        }
        finding.clue(deadline, missing)
    }

    fn answer(&mut self, seen: Observation, context: &mut MonitorContext) {
        let (response, mut settled) = (self.response, false);
        self.each_met(0, seen, context, |all, serial, context| {
            let trigger = &all.open.get(serial).trigger;
            let taken = seen.at - trigger.at;
            if context.met_itself(&trigger.message, seen.message) {
                return ControlFlow::Break(());
            }
            if taken < response.not_before {
                // An answer that an older obligation was ready for says nothing of a newer one.
                if !settled {
                    let Obligation { trigger, .. } = all.open.remove(serial);
                    let reason = || format!("answered after {taken}, which is sooner than {}", response.not_before);
                    context.untimely(trigger.topic(), Forbidden(seen.at), response.not_before, seen.at, || {
                        Finding::new(seen.at, reason()).witness(trigger.seen()).witness(seen)
                    });
                }
                return ControlFlow::Break(());
            }
            // An outside client's message is stamped when the rig reads it, which after a stall is too late.
            let is_outside = trigger.client.as_ref().is_some_and(|client| client.role != Role::Device);
            if is_outside
                && let Some(lag) = context.uncertainties.stall_ending_at(trigger.at)
                && taken + lag > response.within
            {
                context.cannot_vouch(Uncertainty::Lag(lag), || {
                    Finding::new(seen.at, format!("answered after {taken}")).witness(trigger.seen()).witness(seen)
                });
            }
            all.open.remove(serial);
            all.slowest = all.slowest.max(taken);
            context.checked += 1;
            settled = true;
            if response.one_to_one { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    fn cancel(&mut self, index: usize, seen: Observation, context: &mut MonitorContext) {
        self.each_met(index, seen, context, |all, serial, context| {
            if !context.met_itself(&all.open.get(serial).trigger.message, seen.message) {
                all.open.remove(serial);
                all.cancelled += 1;
            }
            ControlFlow::Continue(())
        });
    }

    fn oblige(&mut self, seen: Observation, context: &mut MonitorContext) {
        let when = &self.response.when;
        if when.spot(seen, context) != Some(true) {
            return;
        }
        let trigger = [when.trigger_locals(seen)];
        let env = &mut context.env(seen.at, &trigger);
        let (mut keys, mut digests) = (SmallVec::new(), SmallVec::<[u64; 2]>::new());
        for awaited in &mut self.awaited {
            match awaited.file(seen, env) {
                Ok((key, digest)) => {
                    keys.push(key);
                    digests.push(digest);
                }
                Err(error) => return context.cannot_judge(seen, &error),
            }
        }
        self.open.push(Obligation { trigger: seen.keep(), keys, may_be_met: false }, &digests);
    }
}

impl PropertyChecker for ResponseChecker<'_> {
    /// The trigger comes last, so that one event can close an obligation and open the next.
    fn interests(&self) -> Vec<Interest<'_>> {
        self.awaited.iter().map(AwaitedEvent::interest).chain([self.response.when.interest()]).collect()
    }

    fn see(&mut self, seen: Observation, matched: Matched, context: &mut MonitorContext) {
        for position in matched.positions() {
            match position {
                0 => self.answer(seen, context),
                _ if position < self.awaited.len() => self.cancel(position, seen, context),
                _ => self.oblige(seen, context),
            }
        }
    }

    fn close(&mut self, now: Time, context: &mut MonitorContext) {
        let BoundedResponse { when, then, within, .. } = self.response;
        while let Some((serial, _)) = self.open.oldest().filter(|(_, oldest)| oldest.trigger.at + *within <= now) {
            let obligation = self.open.remove(serial);
            let Obligation { trigger, may_be_met: false, .. } = &obligation else { continue };
            let mut missing = String::new();
            if context.would_describe(trigger.topic()) {
                missing = format!("nothing {}", then.describe(when.trigger_locals(trigger.seen()), context));
            }
            let describe = || self.unanswered(&obligation, missing);
            context.missing(trigger.topic(), Overdue(trigger.at), *within, trigger.at + *within, describe);
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        Some(self.open.oldest()?.1.trigger.at + self.response.within)
    }

    fn digest(&self, _now: Time) -> Option<u64> {
        (self.open.len() == 0).then_some(0)
    }

    fn pending(&self) -> usize {
        self.open.len()
    }

    fn summary(&self, checked: u64) -> String {
        let cancelled = if self.cancelled > 0 { format!("; {} cancelled", self.cancelled) } else { String::new() };
        match checked {
            0 if self.open.len() == 0 && self.cancelled == 0 => {
                format!("never triggered: nothing {}", self.response.when.describe_any())
            }
            0 => format!("none answered{cancelled}"),
            _ => {
                let triggers = counted(checked, "trigger");
                format!("{triggers} answered in time, the slowest after {}{cancelled}", self.slowest)
            }
        }
    }
}
