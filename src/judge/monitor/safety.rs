//! `never` and `always`: a claim about every message on a topic.

use super::{EventPattern, MonitorContext, Observation, ObservationKind, PropertyChecker};
use crate::judge::Finding;
use crate::lang::{Expression, counted};

/// `never:` or `always:`.
#[derive(Clone, Debug)]
pub(super) struct Safety {
    pub(super) event: EventPattern,
    /// What must hold of each such event. With none, there must be no such event.
    pub(super) holds: Option<Expression>,
}

impl PropertyChecker for &Safety {
    fn see(&mut self, seen: Observation, context: &mut MonitorContext) {
        let opening = if self.event.is_of_messages() { ObservationKind::Sent } else { ObservationKind::Connected };
        let is_on_topic = seen.kind == opening && self.event.topic.shape().matches(&seen.message.body.topic);
        context.checked += u64::from(is_on_topic);
        let Some((captures, Some(true))) = self.event.spot(seen, context) else { return };
        let Some(condition) = &self.holds else {
            return context.violation(seen.topic(), || Finding::new(seen.at, seen.to_string()).witness(seen));
        };
        seen.message.body.push_locals(&captures, &mut context.locals);
        match condition.holds(&mut context.env(seen.at)) {
            Ok(true) => {}
            Ok(false) => context.violation(seen.topic(), || {
                Finding::new(seen.at, format!("`{}` is false of {}", condition.text().trim(), seen.message.body))
                    .witness(seen)
            }),
            Err(error) => context.cannot_judge(seen, &error),
        }
    }

    fn summary(&self, checked: u64) -> String {
        let topic = self.event.topic.shape();
        match checked {
            _ if !self.event.is_of_messages() => format!("held over {}", counted(checked, "connection")),
            0 => format!("no message on {topic}"),
            _ => format!("held over {} on {topic}", counted(checked, "message")),
        }
    }
}
