//! `never` and `always`: a claim about every message on a topic.

use super::{Desk, Seen, Sight, Sighting, Watch};
use crate::judge::Finding;
use crate::lang::counted;
use crate::lang::expr::Expression;

#[derive(Clone, Debug)]
pub(super) struct Safety {
    pub(super) event: Sighting,
    /// What must hold of each such event. With none, there must be no such event.
    pub(super) holds: Option<Expression>,
}

impl Watch for &Safety {
    fn see(&mut self, seen: Seen, desk: &mut Desk) {
        let opening = if self.event.is_of_messages() { Sight::Sent } else { Sight::Connected };
        let is_on_topic = seen.sight == opening && self.event.pattern.shape().matches(&seen.message.body.topic);
        desk.checked += u64::from(is_on_topic);
        let Some((captures, Some(true))) = self.event.spot(seen, desk) else { return };
        let Some(condition) = &self.holds else {
            return desk.violation(seen.topic(), || Finding::new(seen.at, seen.to_string()).witness(seen));
        };
        Sighting::push_locals(seen, &captures, desk);
        match condition.holds(&mut desk.env(seen.at)) {
            Ok(true) => {}
            Ok(false) => desk.violation(seen.topic(), || {
                Finding::new(seen.at, format!("`{}` is false of {}", condition.text().trim(), seen.message.body))
                    .witness(seen)
            }),
            Err(stuck) => desk.doubt(seen, &stuck),
        }
    }

    fn summary(&self, checked: u64) -> String {
        let topic = self.event.pattern.shape();
        match checked {
            _ if !self.event.is_of_messages() => format!("held over {}", counted(checked, "connection")),
            0 => format!("no message on {topic}"),
            _ => format!("held over {} on {topic}", counted(checked, "message")),
        }
    }
}
