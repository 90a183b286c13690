//! What a term can do with no further event: whether it may end, and how long it can wait.

use super::grammar::{Kind, Limit, PartId};
use super::step::{Halt, Stepper};
use super::term::{Shape, Term};
use crate::lang::Time;

#[derive(Clone, Copy, Debug)]
pub(super) struct Outlook {
    pub(super) can_end: bool,
    /// `None` if it can take no event at all.
    last_chance: Option<Chance>,
}

/// The last instant for the next event, and the time bound that makes it so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Chance {
    pub(super) until: Time,
    pub(super) since: Time,
    pub(super) bound: PartId,
}

impl Outlook {
    pub(super) const NONE: Self = Self { can_end: false, last_chance: None };
    pub(super) const EMPTY: Self = Self { can_end: true, last_chance: None };
    const EVENT: Self =
        Self { can_end: false, last_chance: Some(Chance { until: Time::NEVER, since: Time::ZERO, bound: PartId(0) }) };

    pub(super) fn can_step(self, now: Time) -> bool {
        self.last_chance.is_some_and(|chance| now <= chance.until)
    }

    pub(super) fn is_over(self, now: Time) -> bool {
        self.can_end && !self.can_step(now)
    }

    /// When it fails, if no event comes.
    pub(super) fn deadline(self) -> Option<Chance> {
        self.last_chance.filter(|chance| !self.can_end && chance.until != Time::NEVER)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { can_end: self.can_end || other.can_end, last_chance: self.last_chance.max(other.last_chance) }
    }

    /// Either may take the next event, and one that is not finished cannot wait for the other.
    fn beside(self, other: Self) -> Self {
        let unfinished = [self, other].into_iter().filter(|side| !side.can_end).map(|side| side.last_chance).min();
        unfinished.map_or(self.or(other), |last_chance| Self { can_end: false, last_chance })
    }
}

impl Stepper<'_> {
    pub(super) fn outlook(&mut self, term: &Term, due: Time) -> Result<Outlook, Halt> {
        self.deeper(|stepper| match stepper.unfold(term, due) {
            // The next event may yet give the value, on the other side of an intersection.
            Err(Halt::Open(_)) => Ok(Outlook::EVENT),
            unfolded => stepper.outlook_unfolded(&unfolded?, due),
        })
    }

    fn outlook_unfolded(&mut self, term: &Term, due: Time) -> Result<Outlook, Halt> {
        let mut combine = |parts: &[Term], start, with: fn(Outlook, Outlook) -> Outlook| {
            parts.iter().try_fold(start, |all, part| Ok(with(all, self.outlook(part, due)?)))
        };
        Ok(match term.shape() {
            Shape::Empty => Outlook::EMPTY,
            Shape::All => Outlook::EVENT.or(Outlook::EMPTY),
            Shape::Part(..) => Outlook::EVENT,
            Shape::Either(parts) => combine(parts, Outlook::NONE, Outlook::or)?,
            Shape::Shuffle(parts) => combine(parts, Outlook::EMPTY, Outlook::beside)?,
            Shape::Filter([_, parts @ ..]) => combine(parts, Outlook::EMPTY, Outlook::beside)?,
            Shape::Then(..) => {
                let mut all = Outlook::EMPTY;
                for part in term.sequence() {
                    let next = self.outlook(part, due)?;
                    all = Outlook { can_end: next.can_end, ..all.or(next) };
                    if !all.can_end {
                        break;
                    }
                }
                all
            }
            Shape::Both(left, right) => {
                let (left, right) = (self.outlook(left, due)?, self.outlook(right, due)?);
                Outlook { can_end: left.can_end && right.can_end, last_chance: left.last_chance.min(right.last_chance) }
            }
            Shape::Repeat { body, least: 0, .. } | Shape::Prefix(body) => self.outlook(body, due)?.or(Outlook::EMPTY),
            Shape::Repeat { body, .. } | Shape::Let(_, body) => self.outlook(body, due)?,
            Shape::Since(since, body) => self.outlook(body, *since)?,
            Shape::Bound(bound, since, body) => {
                let mut outlook = self.outlook(body, due)?;
                if let Kind::Bound { limit: Limit::Within, length, .. } = self.grammar.part(*bound).kind {
                    let own = Chance { until: *since + length, since: *since, bound: *bound };
                    outlook.last_chance = outlook.last_chance.min(Some(own));
                }
                outlook
            }
        })
    }
}
