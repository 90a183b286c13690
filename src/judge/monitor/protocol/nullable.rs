//! What a term can do with no further event: whether it is nullable (may end here), and how long it can wait.

use super::derivative::{Deriver, Halt};
use super::grammar::{Limit, PartId, PartKind};
use super::term::{TermKind, TraceTerm};
use crate::lang::Time;

/// Whether a term accepts the empty trace, and until when it can take an event.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nullability {
    pub(super) can_end: bool,
    /// `None` if it can take no event at all.
    next_by: Option<EventDeadline>,
}

/// The last instant for the next event, and the time bound that makes it so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EventDeadline {
    pub(super) until: Time,
    pub(super) since: Time,
    pub(super) bound: PartId,
}

impl Nullability {
    pub(super) const NONE: Self = Self { can_end: false, next_by: None };
    pub(super) const EMPTY: Self = Self { can_end: true, next_by: None };
    const EVENT: Self = Self {
        can_end: false,
        next_by: Some(EventDeadline { until: Time::NEVER, since: Time::ZERO, bound: PartId(0) }),
    };

    pub(super) fn can_step(self, now: Time) -> bool {
        self.next_by.is_some_and(|deadline| now <= deadline.until)
    }

    pub(super) fn is_over(self, now: Time) -> bool {
        self.can_end && !self.can_step(now)
    }

    /// When it fails, if no event comes.
    pub(super) fn deadline(self) -> Option<EventDeadline> {
        self.next_by.filter(|deadline| !self.can_end && deadline.until != Time::NEVER)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { can_end: self.can_end || other.can_end, next_by: self.next_by.max(other.next_by) }
    }

    /// Either may take the next event, and one that is not finished cannot wait for the other.
    fn beside(self, other: Self) -> Self {
        let unfinished = [self, other].into_iter().filter(|side| !side.can_end).map(|side| side.next_by).min();
        unfinished.map_or(self.or(other), |next_by| Self { can_end: false, next_by })
    }
}

impl Deriver<'_> {
    pub(super) fn nullability(&mut self, term: &TraceTerm, due: Time) -> Result<Nullability, Halt> {
        self.deeper(|deriver| match deriver.unfold(term, due) {
            // The next event may yet give the value, on the other side of an intersection.
            Err(Halt::Open(_)) => Ok(Nullability::EVENT),
            unfolded => deriver.nullability_unfolded(&unfolded?, due),
        })
    }

    fn nullability_unfolded(&mut self, term: &TraceTerm, due: Time) -> Result<Nullability, Halt> {
        let mut combine = |parts: &[TraceTerm], start, with: fn(Nullability, Nullability) -> Nullability| {
            parts.iter().try_fold(start, |all, part| Ok(with(all, self.nullability(part, due)?)))
        };
        Ok(match term.kind() {
            TermKind::Empty => Nullability::EMPTY,
            TermKind::All => Nullability::EVENT.or(Nullability::EMPTY),
            TermKind::Part(..) => Nullability::EVENT,
            TermKind::Either(parts) => combine(parts, Nullability::NONE, Nullability::or)?,
            TermKind::Shuffle(parts) => combine(parts, Nullability::EMPTY, Nullability::beside)?,
            TermKind::Filter([_, parts @ ..]) => combine(parts, Nullability::EMPTY, Nullability::beside)?,
            TermKind::Then(..) => {
                let mut all = Nullability::EMPTY;
                for part in term.sequence() {
                    let next = self.nullability(part, due)?;
                    all = Nullability { can_end: next.can_end, ..all.or(next) };
                    if !all.can_end {
                        break;
                    }
                }
                all
            }
            TermKind::Both(left, right) => {
                let (left, right) = (self.nullability(left, due)?, self.nullability(right, due)?);
                Nullability { can_end: left.can_end && right.can_end, next_by: left.next_by.min(right.next_by) }
            }
            TermKind::Repeat { body, least: 0, .. } | TermKind::Prefix(body) => {
                self.nullability(body, due)?.or(Nullability::EMPTY)
            }
            TermKind::Repeat { body, .. } | TermKind::Let(_, body) => self.nullability(body, due)?,
            TermKind::Since(since, body) => self.nullability(body, *since)?,
            TermKind::Bound(bound, since, body) => {
                let mut nullability = self.nullability(body, due)?;
                if let PartKind::Bound { limit: Limit::Within, length, .. } = self.grammar.part(*bound).kind {
                    let own = EventDeadline { until: *since + length, since: *since, bound: *bound };
                    nullability.next_by = nullability.next_by.min(Some(own));
                }
                nullability
            }
        })
    }
}
