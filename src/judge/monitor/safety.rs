//! `never` and `always`: a claim about every message on a topic.

use super::event_pattern::Fit;
use super::{EventPattern, Interest, Matched, MonitorContext, Observation, ObservationKind, PropertyChecker};
use crate::judge::breach::Violation::Forbidden;
use crate::judge::{Finding, never_applied};
use crate::lang::{Expression, Filter, Time, counted};

/// `never:` or `always:`.
#[derive(Clone, Debug)]
pub(super) struct Safety {
    pub(super) event: EventPattern,
    /// What must hold of each such event. With none, there must be no such event.
    pub(super) holds: Option<Expression>,
}

pub(super) struct SafetyChecker<'s> {
    safety: &'s Safety,
    /// Whether a message has been sent on its topic.
    is_topic_used: bool,
    /// Whether the event has happened.
    has_matched: bool,
    /// How many lines of output it has looked at.
    lines: u64,
    /// Whether it cannot pass until somebody might have received a message on its topic.
    awaits_a_receiver: bool,
}

impl Safety {
    pub(super) fn checker(&self) -> SafetyChecker<'_> {
        SafetyChecker {
            safety: self,
            is_topic_used: false,
            has_matched: false,
            lines: 0,
            awaits_a_receiver: self.needs_a_receiver(),
        }
    }

    /// That nobody receives a message says nothing if nobody tried to.
    fn needs_a_receiver(&self) -> bool {
        let is_of_receivers = matches!(self.event.kind, ObservationKind::Received | ObservationKind::Acknowledged);
        is_of_receivers && self.event.named_client().is_none() && self.counts_chances()
    }

    /// A plain `never` has no condition to try on its own event, so it is judged by the chances that the event had:
    /// the messages sent on its topic, or the connections made. So is one whose event a sound run may never have.
    fn counts_chances(&self) -> bool {
        use ObservationKind::{Acknowledged, Connected, Connecting, Received, Sent};
        let is_routine = matches!(self.event.kind, Sent | Received | Acknowledged | Connecting | Connected)
            || self.event.kind.is_of_requests();
        self.holds.is_none() && (!self.event.is_conditional() || !is_routine)
    }

    /// For an observation of a kind and on a topic that may make one.
    fn is_a_chance(&self, seen: Observation) -> bool {
        match self.event.kind {
            ObservationKind::Acknowledged | ObservationKind::Resent => seen.message.body.qos > 0,
            ObservationKind::Connecting | ObservationKind::Connected => true,
            kind => kind.has_topic() || self.event.may_be_by(seen),
        }
    }
}

impl SafetyChecker<'_> {
    fn judge(&self, seen: Observation, context: &mut MonitorContext) {
        let Some(condition) = &self.safety.holds else {
            return context
                .violation(seen.topic(), Forbidden(seen.at), || Finding::new(seen.at, seen.to_string()).witness(seen));
        };
        match condition.weigh(&mut context.env(seen.at, &[self.safety.event.locals(seen)])) {
            Ok(None) => {}
            Ok(Some(true)) => context.checked += 1,
            Ok(Some(false)) => context.violation(seen.topic(), Forbidden(seen.at), || {
                Finding::new(seen.at, format!("`{}` is false of {}", condition.text().trim(), seen.message.body))
                    .witness(seen)
            }),
            Err(error) => context.cannot_judge(seen, &error),
        }
    }
}

impl PropertyChecker for SafetyChecker<'_> {
    /// The event, and then its chances.
    fn interests(&self) -> Vec<Interest<'_>> {
        use ObservationKind::{Connected, Connecting, Logged, Requested, Sent};
        let event = &self.safety.event;
        let of_anyone = |kind| Interest { kind, clients: None, ..event.interest() };
        let of_its_clients = |kind| Interest { kind, ..event.interest() };
        match event.kind {
            Connecting | Connected => vec![event.interest(), of_anyone(Connected)],
            kind if kind.is_of_requests() => vec![event.interest(), of_anyone(Requested)],
            kind if kind.has_topic() => vec![event.interest(), of_anyone(Sent)],
            // A service need not connect to print.
            Logged => vec![event.interest(), of_its_clients(Connected), of_its_clients(Logged)],
            _ => vec![event.interest(), of_its_clients(Connected)],
        }
    }

    fn see(&mut self, seen: Observation, matched: Matched, context: &mut MonitorContext) {
        let Safety { event, holds } = self.safety;
        let counts_chances = self.safety.counts_chances();
        if matched.positions().any(|position| position > 0) && self.safety.is_a_chance(seen) {
            self.is_topic_used = true;
            context.checked += u64::from(counts_chances);
        }
        if !matched.has(0) || !event.may_be_by(seen) {
            return;
        }
        self.lines += u64::from(seen.kind == ObservationKind::Logged);
        match event.evaluate(seen, &mut context.env(seen.at, &[event.locals(seen)])) {
            Ok(Fit::Fits) => {
                self.has_matched = true;
                self.judge(seen, context);
            }
            Ok(Fit::GuardIsFalse) if holds.is_none() && !counts_chances => context.checked += 1,
            Ok(Fit::GuardIsFalse | Fit::OtherClient) => {}
            Err(error) => context.cannot_judge(seen, &error),
        }
    }

    fn digest(&self, _now: Time) -> Option<u64> {
        Some(0)
    }

    fn awaits_a_receiver(&self) -> bool {
        self.awaits_a_receiver
    }

    fn note_would_be_receiver(&mut self, topics: &Filter) {
        if topics.overlaps(self.safety.event.topic.shape()) {
            self.awaits_a_receiver = false;
        }
    }

    fn is_decided(&self, checked: u64) -> bool {
        checked > 0 && !self.awaits_a_receiver
    }

    fn summary(&self, checked: u64) -> String {
        let Safety { event, holds } = self.safety;
        let noun = if event.kind.is_of_requests() { "request" } else { "message" };
        let topic = event.topic.shape();
        match (checked, holds) {
            (1.., _) if !self.is_decided(checked) => {
                format!("nobody tried to receive {topic}, and no `by:` names who must not")
            }
            (1.., _) if event.is_of_messages() => format!("held over {} on {topic}", counted(checked, noun)),
            (1.., _) if event.kind == ObservationKind::Logged => format!("held over {}", counted(self.lines, "line")),
            (1.., _) => format!("held over {}", counted(checked, "connection")),
            (0, Some(condition)) if self.has_matched => never_applied(condition),
            (0, _) if self.is_topic_used => format!("nothing {}", event.describe_any()),
            (0, _) if matches!(event.kind, ObservationKind::Acknowledged | ObservationKind::Resent) => {
                format!("no message on {topic} at QoS 1 or 2")
            }
            (0, _) if event.is_of_messages() => format!("no {noun} on {topic}"),
            (0, _) => "no such client connected".into(),
        }
    }
}
