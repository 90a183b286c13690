//! What sort of violation a judge has found, which is how a hunt tells a bug from a slow or lossy network.

use crate::lang::Time;
use crate::mqtt::ClientId;

/// One violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Violation {
    /// Something happened at this time that must not.
    Forbidden(Time),
    /// Something was owed from this time, and did not happen.
    Overdue(Time),
}

/// All the violations of one judge.
#[derive(Clone, Debug, Default)]
pub(crate) struct Breach {
    pub(crate) first_forbidden: Option<Time>,
    /// From when the earliest and the latest of the overdue things were owed.
    pub(crate) first_overdue: Option<Time>,
    pub(crate) last_overdue: Option<Time>,
    /// Whether a test had acted later than it was written to, which may be all that made it fail.
    pub(crate) is_shifted: bool,
    /// The shown values that a failed expectation read, each with its device.
    pub(crate) shown: Vec<(ClientId, String)>,
}

impl Breach {
    pub(super) fn of(violation: Violation) -> Self {
        let mut breach = Self::default();
        breach.add(violation);
        breach
    }

    pub(super) fn add(&mut self, violation: Violation) {
        match violation {
            Violation::Forbidden(at) => self.first_forbidden = self.first_forbidden.or(Some(at)),
            Violation::Overdue(since) => {
                self.first_overdue = Some(self.first_overdue.map_or(since, |first| first.min(since)));
                self.last_overdue = self.last_overdue.max(Some(since));
            }
        }
    }
}
