//! `never` and `always`: a claim about every message on a topic.

use super::event_pattern::Fit;
use super::{EventPattern, MonitorContext, Observation, ObservationKind, PropertyChecker};
use crate::judge::breach::Violation::Forbidden;
use crate::judge::{Finding, never_applied};
use crate::lang::{Expression, Filter, counted};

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

    fn is_a_chance(&self, seen: Observation) -> bool {
        let is_opening = match self.event.kind {
            ObservationKind::Connecting | ObservationKind::Connected => seen.kind == ObservationKind::Connected,
            ObservationKind::Acknowledged | ObservationKind::Resent => {
                seen.kind == ObservationKind::Sent && seen.message.body.qos > 0
            }
            kind if kind.is_of_requests() => seen.kind == ObservationKind::Requested,
            kind if kind.has_topic() => seen.kind == ObservationKind::Sent,
            // A service need not connect to print.
            ObservationKind::Logged if seen.kind == ObservationKind::Logged => self.event.may_be_by(seen),
            _ => seen.kind == ObservationKind::Connected && self.event.may_be_by(seen),
        };
        is_opening && self.event.topic.shape().matches(seen.topic())
    }
}

impl SafetyChecker<'_> {
    fn judge(&self, seen: Observation, captures: &[&str], context: &mut MonitorContext) {
        let Some(condition) = &self.safety.holds else {
            return context
                .violation(seen.topic(), Forbidden(seen.at), || Finding::new(seen.at, seen.to_string()).witness(seen));
        };
        seen.message.body.push_locals(captures, &mut context.locals);
        match condition.weigh(&mut context.env(seen.at)) {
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
    fn see(&mut self, seen: Observation, context: &mut MonitorContext) {
        let Safety { event, holds } = self.safety;
        let counts_chances = self.safety.counts_chances();
        if (counts_chances || !self.is_topic_used) && self.safety.is_a_chance(seen) {
            self.is_topic_used = true;
            context.checked += u64::from(counts_chances);
        }
        let Some(captures) = event.captures(seen) else { return };
        self.lines += u64::from(seen.kind == ObservationKind::Logged);
        context.locals.clear();
        match event.fit(seen, &captures, context) {
            Ok(Fit::Fits) => {
                self.has_matched = true;
                self.judge(seen, &captures, context);
            }
            Ok(Fit::GuardIsFalse) if holds.is_none() && !counts_chances => context.checked += 1,
            Ok(Fit::GuardIsFalse | Fit::OtherClient) => {}
            Err(error) => context.cannot_judge(seen, &error),
        }
    }

    fn note_would_be_receiver(&mut self, topics: &str) {
        let shape = self.safety.event.topic.shape();
        if self.awaits_a_receiver && Filter::parse(topics).is_ok_and(|topics| topics.overlaps(shape)) {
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
