//! A trace expression as a monitor. It keeps every way in which the events so far can be read, and fails when
//! none is left.

mod derivative;
mod grammar;
mod load;
mod nullable;
mod operand;
mod parse;
mod term;
#[cfg(test)]
mod tests;
mod unfold;

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::event_pattern::{Fit, key_of};
use super::{EventPattern, Interest, Matched, MonitorContext, Observation, OwnedObservation, PropertyChecker};
use crate::judge::Finding;
use crate::judge::breach::Violation::{Forbidden, Overdue};
use crate::lang::{Captures, Cause, Duration, EvalResult, Expression, Time, Value, counted};
use derivative::Halt;
use grammar::Grammar;
use nullable::Nullability;
use term::TraceTerm;

/// How many of an instance's last events are shown with a failure.
const RECALLED: usize = 4;

/// `trace:` with its `events:`.
#[derive(Clone, Debug)]
pub(super) struct Protocol {
    events: Vec<EventType>,
    grammar: Grammar,
    /// The captures that every event has and none takes as a parameter. There is an instance for each value.
    key: Vec<SmolStr>,
    most_alternatives: usize,
    must_finish: bool,
}

#[derive(Clone, Debug)]
struct EventType {
    pattern: EventPattern,
    parameters: Vec<Parameter>,
    /// Where each of the key's names is among the captures.
    key: Vec<usize>,
}

#[derive(Clone, Debug)]
enum Parameter {
    Capture(usize),
    Computed(Expression),
}

pub(super) struct ProtocolChecker<'s> {
    protocol: &'s Protocol,
    start: TraceTerm,
    /// The forms of the start. An instance that is back at one is forgotten, so keys can come and go.
    resting: Vec<TraceTerm>,
    by_key: FxHashMap<SmolStr, TraceInstance>,
    deadlines: BTreeSet<(Time, SmolStr)>,
    /// For each type of event, its arguments if the event at hand is of that type.
    arguments: Vec<Option<Vec<Value>>>,
    /// Whether an event has come in time for a deadline.
    has_met_a_deadline: bool,
}

struct TraceInstance {
    /// What may still follow. None are left once it has failed, or could not be followed.
    alternatives: Vec<TraceTerm>,
    nullability: Nullability,
    /// When its last event came.
    since: Time,
    recent: VecDeque<OwnedObservation>,
}

impl Protocol {
    pub(super) fn events(&self) -> Vec<&EventPattern> {
        self.events.iter().map(|event| &event.pattern).collect()
    }

    pub(super) fn longest_bound(&self) -> Duration {
        self.grammar.bounds().max().unwrap_or_default()
    }

    pub(super) fn lengthen(&mut self, by: Duration) {
        self.grammar.lengthen(by);
    }

    pub(super) fn needs_time(&self) -> bool {
        let mut parameters = self.events.iter().flat_map(|event| &event.parameters);
        self.grammar.bounds().next().is_some()
            || parameters.any(|parameter| matches!(parameter, Parameter::Computed(value) if value.reads_clock()))
    }

    pub(super) fn checker(&self, context: &mut MonitorContext) -> ProtocolChecker<'_> {
        let start = TraceTerm::begin(&self.grammar, self.grammar.root, &[]);
        let unfolded = self.deriver(Time::ZERO, &[]).unfold(&start, Time::ZERO).ok();
        let can_rest = !self.key.is_empty() && !start.is_timed() && !self.must_finish;
        let mut instances = ProtocolChecker {
            protocol: self,
            resting: if can_rest { unfolded.into_iter().chain([start.clone()]).collect() } else { Vec::new() },
            start,
            by_key: FxHashMap::default(),
            deadlines: BTreeSet::new(),
            arguments: Vec::new(),
            has_met_a_deadline: false,
        };
        if self.key.is_empty() {
            let mut instance = instances.begin(Time::ZERO);
            match self.deriver(Time::ZERO, &[]).nullability(&instances.start, Time::ZERO) {
                Ok(nullability) => instance.nullability = nullability,
                Err(halt) => instance.give_up(Time::ZERO, &halt, context),
            }
            instances.put(SmolStr::default(), instance);
        }
        instances
    }
}

impl EventType {
    /// `None` if the observation does not meet its conditions.
    fn arguments(
        &self,
        seen: Observation,
        captures: &[&str],
        context: &MonitorContext,
    ) -> EvalResult<Option<Vec<Value>>> {
        let message = [self.pattern.locals(seen)];
        let env = &mut context.env(seen.at, &message);
        if self.pattern.evaluate(seen, env)? != Fit::Fits {
            return Ok(None);
        }
        let value = |parameter: &Parameter| match parameter {
            Parameter::Capture(at) => Ok(Value::text(captures[*at])),
            Parameter::Computed(value) => value.eval(env),
        };
        self.parameters.iter().map(value).collect::<EvalResult<_>>().map(Some)
    }
}

impl TraceInstance {
    fn finding(&self, at: Time, reason: String) -> Finding {
        Finding::new(at, reason).witness_any(&self.recent)
    }

    fn topic(&self) -> &str {
        self.recent.back().map_or("", OwnedObservation::topic)
    }

    fn stop(&mut self) {
        (self.alternatives, self.nullability, self.recent) = (Vec::new(), Nullability::EMPTY, VecDeque::new());
    }

    fn give_up(&mut self, at: Time, halt: &Halt, context: &mut MonitorContext) {
        context.first_inconclusive.get_or_insert_with(|| self.finding(at, format!("the trace expression {halt}")));
        self.stop();
    }
}

impl ProtocolChecker<'_> {
    fn begin(&self, since: Time) -> TraceInstance {
        TraceInstance {
            alternatives: vec![self.start.clone()],
            nullability: Nullability::EMPTY,
            since,
            recent: VecDeque::new(),
        }
    }

    fn take(&mut self, key: &SmolStr) -> Option<TraceInstance> {
        let instance = self.by_key.remove(key)?;
        if let Some(deadline) = instance.nullability.deadline() {
            self.deadlines.remove(&(deadline.until, key.clone()));
        }
        Some(instance)
    }

    fn put(&mut self, key: SmolStr, instance: TraceInstance) {
        if instance.nullability.can_end && matches!(&instance.alternatives[..], [only] if self.resting.contains(only)) {
            return;
        }
        if let Some(deadline) = instance.nullability.deadline() {
            self.deadlines.insert((deadline.until, key.clone()));
        }
        self.by_key.insert(key, instance);
    }

    /// Works out the event's arguments. Returns its key, and whether all could be worked out.
    fn classify(
        &mut self,
        seen: Observation,
        matched: Matched,
        context: &mut MonitorContext,
    ) -> Option<(SmolStr, bool)> {
        let (mut key, mut is_clear) = (None, true);
        self.arguments.clear();
        for (position, event) in self.protocol.events.iter().enumerate() {
            if !matched.has(position) || !event.pattern.may_be_by(seen) {
                self.arguments.push(None);
                continue;
            }
            let captures = event.pattern.topic.shape().captures(seen.topic()).unwrap_or_default();
            let mut arguments = event.arguments(seen, &captures, context);
            if let Err(error) = &arguments {
                context.cannot_judge(seen, error);
                // A message that lacks what the event reads is not that event.
                if error.cause() == Cause::Data {
                    arguments = Ok(None);
                }
            }
            if !matches!(arguments, Ok(None)) {
                let own = key_of(&event.key.iter().map(|at| captures[*at]).collect::<Captures>());
                if *key.get_or_insert_with(|| own.clone()) != own {
                    arguments = Ok(None);
                }
            }
            is_clear &= arguments.is_ok();
            self.arguments.push(arguments.unwrap_or_default());
        }
        key.map(|key| (key, is_clear))
    }

    fn step(&self, instance: &mut TraceInstance, seen: Observation, context: &mut MonitorContext) {
        let advanced = self.protocol.deriver(seen.at, &self.arguments).advance(&instance.alternatives, instance.since);
        if instance.recent.len() == RECALLED {
            instance.recent.pop_front();
        }
        instance.recent.push_back(seen.keep());
        match advanced {
            Ok((alternatives, _)) if alternatives.is_empty() => self.refuse(instance, seen, context),
            Ok((alternatives, nullability)) => {
                (instance.alternatives, instance.nullability, instance.since) = (alternatives, nullability, seen.at);
                context.checked += 1;
            }
            Err(halt) => instance.give_up(seen.at, &halt, context),
        }
    }

    fn refuse(&self, instance: &mut TraceInstance, seen: Observation, context: &mut MonitorContext) {
        let deriver = self.protocol.deriver(seen.at, &self.arguments);
        let (wanted, broken_bound) = deriver.explain(&instance.alternatives, instance.since);
        let event = self.protocol.grammar.describe_event(&self.arguments);
        if let Some((since, bound)) = broken_bound {
            let reason = format!("`{event}` came {} into `{bound}`", seen.at - since);
            context.untimely(seen.topic(), Forbidden(seen.at), seen.at - since, seen.at, || {
                instance.finding(seen.at, reason)
            });
        } else {
            let describe = || instance.finding(seen.at, format!("`{event}` came, where {wanted} may"));
            context.violation(seen.topic(), Forbidden(seen.at), describe);
        }
        instance.stop();
    }
}

impl PropertyChecker for ProtocolChecker<'_> {
    fn interests(&self) -> Vec<Interest<'_>> {
        self.protocol.events.iter().map(|event| event.pattern.interest()).collect()
    }

    fn see(&mut self, seen: Observation, matched: Matched, context: &mut MonitorContext) {
        let Some((key, is_clear)) = self.classify(seen, matched, context) else { return };
        let mut instance = self.take(&key).unwrap_or_else(|| self.begin(seen.at));
        if !is_clear || instance.recent.back().is_some_and(|last| context.met_itself(&last.message, seen.message)) {
            instance.stop();
        }
        if !instance.alternatives.is_empty() {
            let due = instance.nullability.deadline().map(|deadline| deadline.until);
            self.step(&mut instance, seen, context);
            self.has_met_a_deadline |=
                due.is_some() && due != instance.nullability.deadline().map(|deadline| deadline.until);
        }
        self.put(key, instance);
    }

    fn close(&mut self, now: Time, context: &mut MonitorContext) {
        while self.deadlines.first().is_some_and(|(until, _)| *until <= now) {
            let Some(instance) = self.deadlines.pop_first().and_then(|(_, key)| self.by_key.get_mut(&key)) else {
                continue;
            };
            if let Some(deadline) = instance.nullability.deadline() {
                let bound = self.protocol.grammar.describe_bound(deadline.bound);
                let reason = format!("`{bound}` was due from {}, and was not finished in time", deadline.since);
                let describe = || instance.finding(deadline.until, reason);
                let (since, until) = (deadline.since, deadline.until);
                context.untimely(instance.topic(), Overdue(since), until - since, until, describe);
            }
            instance.stop();
        }
    }

    fn finish(&mut self, end: Time, context: &mut MonitorContext) {
        let unfinished =
            |(_, instance): &(_, &mut TraceInstance)| self.protocol.must_finish && !instance.nullability.can_end;
        let mut unfinished: Vec<_> = self.by_key.iter_mut().filter(unfinished).collect();
        unfinished.sort_by_key(|(key, instance)| (instance.since, *key));
        for (_, instance) in unfinished {
            context.violation(instance.topic(), Overdue(instance.since), || {
                let (wanted, _) = self.protocol.deriver(end, &[]).explain(&instance.alternatives, instance.since);
                instance.finding(end, format!("the run ended unfinished, where {wanted} may come next"))
            });
            instance.stop();
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(until, _)| *until)
    }

    fn pending(&self) -> usize {
        self.by_key.values().filter(|instance| !instance.nullability.can_end).count()
    }

    fn is_decided(&self, checked: u64) -> bool {
        checked > 0 && (self.has_met_a_deadline || self.deadlines.is_empty())
    }

    fn summary(&self, checked: u64) -> String {
        match checked {
            0 => "none of the trace expression's events came".into(),
            _ if !self.is_decided(checked) => "none of the trace expression's deadlines has been met or missed".into(),
            _ => format!("{} as the trace expression allows", counted(checked, "event")),
        }
    }
}
