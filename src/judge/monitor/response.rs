//! Bounded response: each trigger opens an obligation, which an answer must settle in time.

use std::hash::BuildHasher;
use std::ops::ControlFlow;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::backlog::Backlog;
use super::event_pattern::Fit;
use super::pairing::Pairing;
use super::{
    EventPattern, MonitorContext, Observation, ObservationKind, OwnedObservation, PropertyChecker, Uncertainty,
};
use crate::judge::Finding;
use crate::judge::breach::Violation::{Forbidden, Overdue};
use crate::lang::{Captures, Duration, EvalError, Filter, Time, Value, counted};
use crate::mqtt::Role;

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
    unreadable: Option<(OwnedObservation, SmolStr, EvalError)>,
}

struct Obligation {
    trigger: OwnedObservation,
    /// One for each of `awaited`.
    keys: SmallVec<[SmolStr; 1]>,
    /// Whether a message came of which, through no fault of that message, it is unknown if it was the answer.
    may_be_met: bool,
}

/// An event that obligations wait for. They are found by what its topic and its `if:` must have of the trigger.
struct AwaitedEvent<'s> {
    event: &'s EventPattern,
    /// With no wildcards the key is the whole topic, so a computed part may span levels.
    is_exact: bool,
    /// What every such topic starts and ends with, so that the pairing is not worked out for others.
    ends: (String, String),
    pairing: Pairing,
    /// Whether a trigger has lacked what the pairing reads. Such a one is filed under its key alone.
    has_unpaired: bool,
}

impl BoundedResponse {
    pub(super) fn lengthen(&mut self, by: Duration) {
        self.within = self.within + by;
        // While a trigger that cancels the last one is held up, the answer to that last one looks too soon.
        if self.when.kind == ObservationKind::Sent && !self.unless.is_empty() {
            self.not_before = Duration::ZERO;
        }
    }

    pub(super) fn checker(&self) -> ResponseChecker<'_> {
        let pairing = |guard| Pairing::of(guard, self.when.trigger_locals());
        let awaited = [&self.then].into_iter().chain(&self.unless).map(|event| AwaitedEvent {
            event,
            is_exact: !event.topic.has_wildcards(),
            pairing: event.guard.as_ref().map(pairing).unwrap_or_default(),
            ends: plain_ends(event.topic.shape()),
            has_unpaired: false,
        });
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

fn plain_ends(shape: &Filter) -> (String, String) {
    let text = shape.to_string();
    let [start, end] =
        [text.split('+').next(), text.rsplit('+').next()].map(|part| part.unwrap_or_default().to_owned());
    (start, end)
}

impl AwaitedEvent<'_> {
    /// With the trigger's locals in the context.
    fn file(&mut self, at: Time, context: &MonitorContext) -> Result<(SmolStr, u64), EvalError> {
        let (pattern, env) = (&self.event.topic, &mut context.env(at));
        let key = if self.is_exact { pattern.render(env) } else { pattern.key(env) }?;
        let of_key = FxBuildHasher.hash_one(&key);
        let digest = self.pairing.of_trigger(of_key, env);
        self.has_unpaired |= digest.is_err();
        Ok((key, digest.unwrap_or(of_key)))
    }

    fn key_of<'a>(&self, seen: Observation<'a>) -> Option<(SmolStr, Captures<'a>)> {
        let topic = &seen.message.body.topic;
        if !self.is_exact {
            return self.event.captures(seen).map(|captures| (self.event.topic.key_of(topic), captures));
        }
        let fits = || self.pairing.is_empty() || topic.starts_with(&*self.ends.0) && topic.ends_with(&*self.ends.1);
        (self.event.is_at(seen) && fits()).then(|| (topic.clone(), Captures::new()))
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
        let Some((key, captures)) = awaited.key_of(seen) else { return };
        let of_key = FxBuildHasher.hash_one(&key);
        let mut digests = [(awaited.pairing.is_empty() || awaited.has_unpaired).then_some(of_key), None];
        if !awaited.pairing.is_empty() {
            context.locals.resize(self.response.when.trigger_locals(), Value::Null);
            seen.message.body.push_locals(&captures, &mut context.locals);
            match awaited.pairing.of_answer(of_key, &mut context.env(seen.at)) {
                Ok(None) => return,
                Ok(digest) => digests[1] = digest,
                Err(error) if self.rules_out(index, seen, &key, &error, context) => return,
                // It settles nothing, but may make the monitor inconclusive.
                Err(_) => {
                    for serial in self.open.serials().collect::<Vec<_>>() {
                        self.concerns(serial, index, &key, seen, &captures, context);
                    }
                    return;
                }
            }
        }
        for digest in digests.into_iter().flatten() {
            let mut next = self.open.oldest_with(index, digest);
            while let Some(serial) = next {
                next = self.open.after(index, serial);
                if self.concerns(serial, index, &key, seen, &captures, context)
                    && settle(self, serial, context).is_break()
                {
                    return;
                }
            }
        }
    }

    /// Whether the awaited event's topic and conditions hold of this message for that obligation.
    fn concerns(
        &mut self,
        serial: u64,
        index: usize,
        key: &str,
        seen: Observation,
        captures: &[&str],
        context: &mut MonitorContext,
    ) -> bool {
        let (event, obligation) = (self.awaited[index].event, self.open.get(serial));
        if obligation.keys[index] != key {
            return false;
        }
        if event.is_conditional() {
            self.response.when.set_trigger(obligation.trigger.seen(), context);
        }
        let error = match event.fit(seen, captures, context) {
            Ok(fit) => return fit == Fit::Fits,
            Err(error) => error,
        };
        if !self.rules_out(index, seen, key, &error, context) {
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
        key: &str,
        error: &EvalError,
        context: &mut MonitorContext,
    ) -> bool {
        if !self.awaited[index].event.blames_message(error, self.response.when.trigger_locals(), context) {
            return false;
        }
        if index == 0 {
            self.unreadable = Some((seen.keep(), key.into(), error.clone()));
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
            if let Some(lag) = context.uncertainties.stall_ending_at(trigger.at)
                && is_outside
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

    fn cancel(&mut self, seen: Observation, context: &mut MonitorContext) {
        for index in 1..self.awaited.len() {
            self.each_met(index, seen, context, |all, serial, context| {
                if !context.met_itself(&all.open.get(serial).trigger.message, seen.message) {
                    all.open.remove(serial);
                    all.cancelled += 1;
                }
                ControlFlow::Continue(())
            });
        }
    }

    fn oblige(&mut self, seen: Observation, context: &mut MonitorContext) {
        let Some((captures, Some(true))) = self.response.when.spot(seen, context) else { return };
        EventPattern::set_trigger_with(seen, &captures, context);
        let (mut keys, mut digests) = (SmallVec::new(), SmallVec::<[u64; 2]>::new());
        for awaited in &mut self.awaited {
            match awaited.file(seen.at, context) {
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
    fn see(&mut self, seen: Observation, context: &mut MonitorContext) {
        self.answer(seen, context);
        self.cancel(seen, context);
        self.oblige(seen, context);
    }

    fn close(&mut self, now: Time, context: &mut MonitorContext) {
        let BoundedResponse { when, then, within, .. } = self.response;
        while let Some((serial, _)) = self.open.oldest().filter(|(_, oldest)| oldest.trigger.at + *within <= now) {
            let obligation = self.open.remove(serial);
            let Obligation { trigger, may_be_met: false, .. } = &obligation else { continue };
            let mut missing = String::new();
            if context.would_describe(trigger.topic()) {
                when.set_trigger(trigger.seen(), context);
                missing = format!("nothing {}", then.describe(context));
            }
            let describe = || self.unanswered(&obligation, missing);
            context.missing(trigger.topic(), Overdue(trigger.at), *within, trigger.at + *within, describe);
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        Some(self.open.oldest()?.1.trigger.at + self.response.within)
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
