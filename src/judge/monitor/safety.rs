//! `never` and `always`: a claim about every message on a topic.

use super::event_pattern::Fit;
use super::{EventPattern, MonitorContext, Observation, ObservationKind, PropertyChecker};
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
    /// Whether it cannot pass until somebody might have received a message on its topic.
    awaits_a_receiver: bool,
}

impl Safety {
    pub(super) fn checker(&self) -> SafetyChecker<'_> {
        SafetyChecker {
            safety: self,
            is_topic_used: false,
            has_matched: false,
            awaits_a_receiver: self.needs_a_receiver(),
        }
    }

    /// That nobody receives a message says nothing if nobody tried to.
    fn needs_a_receiver(&self) -> bool {
        let is_of_receivers = self.event.is_of_messages() && self.event.kind != ObservationKind::Sent;
        is_of_receivers && self.event.named_client().is_none() && self.counts_chances()
    }

    /// A plain `never` has no condition to try on its own event, so it is judged by the chances that the event had:
    /// the messages sent on its topic, or the connections made.
    fn counts_chances(&self) -> bool {
        self.holds.is_none() && (!self.event.is_conditional() || self.event.kind == ObservationKind::Disconnected)
    }

    fn is_a_chance(&self, seen: Observation) -> bool {
        let is_opening = match self.event.kind {
            ObservationKind::Connected => seen.kind == ObservationKind::Connected,
            ObservationKind::Disconnected => seen.kind == ObservationKind::Connected && self.event.may_be_by(seen),
            ObservationKind::Acknowledged => seen.kind == ObservationKind::Sent && seen.message.body.qos > 0,
            ObservationKind::Sent | ObservationKind::Received => seen.kind == ObservationKind::Sent,
        };
        is_opening && self.event.topic.shape().matches(seen.topic())
    }
}

impl SafetyChecker<'_> {
    fn judge(&self, seen: Observation, captures: &[&str], context: &mut MonitorContext) {
        let Some(condition) = &self.safety.holds else {
            return context.violation(seen.topic(), || Finding::new(seen.at, seen.to_string()).witness(seen));
        };
        seen.message.body.push_locals(captures, &mut context.locals);
        match condition.weigh(&mut context.env(seen.at)) {
            Ok(None) => {}
            Ok(Some(true)) => context.checked += 1,
            Ok(Some(false)) => context.violation(seen.topic(), || {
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
        let topic = event.topic.shape();
        match (checked, holds) {
            (1.., _) if !self.is_decided(checked) => {
                format!("nobody tried to receive {topic}, and no `by:` names who must not")
            }
            (1.., _) if event.is_of_messages() => format!("held over {} on {topic}", counted(checked, "message")),
            (1.., _) => format!("held over {}", counted(checked, "connection")),
            (0, Some(condition)) if self.has_matched => never_applied(condition),
            (0, _) if self.is_topic_used => format!("nothing {}", event.describe_any()),
            (0, _) if event.kind == ObservationKind::Acknowledged => format!("no message on {topic} at QoS 1 or 2"),
            (0, _) if event.is_of_messages() => format!("no message on {topic}"),
            (0, _) => "no such client connected".into(),
        }
    }
}
