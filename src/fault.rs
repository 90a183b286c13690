//! Network faults: what each does, and to which messages.

mod fate;
mod parse;

use std::fmt;

use crate::time::{Duration, Time};
use crate::topic::Filter;
use crate::trace::{End, Who};

pub(crate) use fate::{Faults, Ticket};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    kind: Kind,
    picks: Picks,
    /// With no client named, a fault acts once, on the way to the broker.
    leg: Option<(End, Who)>,
    topics: Option<Filter>,
    after: Time,
    length: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// By any time from `mean - jitter` to `mean + jitter`, but not below zero.
    Delay {
        mean: Duration,
        jitter: Duration,
    },
    /// By any time up to this.
    Jitter(Duration),
    Drop,
    Duplicate,
    /// Held until the next message has passed it, or for this long.
    Reorder(Duration),
    /// One bit of the payload is flipped.
    Corrupt,
}

/// Which of the matching messages are hit, counted from 1 for each client.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Picks {
    All,
    Percent(f64),
    Every(u64),
    First(u64),
    Nth(u64),
}

impl Fault {
    pub(crate) fn client(&self) -> Option<&Who> {
        self.leg.as_ref().map(|(_, who)| who)
    }

    /// The same fault, acting no earlier than `start`. `None` if it would be over by then.
    ///
    /// With no `after`, its `for` counts from `start`.
    pub(crate) fn starting(&self, start: Time) -> Option<Self> {
        let after = self.after.max(start);
        let length = if self.after == Time::ZERO { self.length } else { self.end().map(|end| end - after) };
        (length != Some(Duration::ZERO)).then(|| Self { after, length, ..self.clone() })
    }

    /// The first instant at which it has stopped acting.
    pub(crate) fn end(&self) -> Option<Time> {
        self.length.map(|length| self.after + length)
    }

    fn is_active(&self, now: Time) -> bool {
        self.after <= now && self.end().is_none_or(|end| now < end)
    }
}

/// In the words that parse.
impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Delay { mean, jitter: Duration::ZERO } => write!(out, "delay {mean}"),
            Kind::Delay { mean, jitter } => write!(out, "delay {mean} jitter {jitter}"),
            Kind::Jitter(most) => write!(out, "jitter {most}"),
            Kind::Drop => write!(out, "drop"),
            Kind::Duplicate => write!(out, "duplicate"),
            Kind::Reorder(_) => write!(out, "reorder"),
            Kind::Corrupt => write!(out, "corrupt"),
        }?;
        match self.picks {
            Picks::All => Ok(()),
            Picks::Percent(percent) => write!(out, " {percent}%"),
            Picks::Every(count) => write!(out, " every {count}"),
            Picks::First(count) => write!(out, " first {count}"),
            Picks::Nth(count) => write!(out, " nth {count}"),
        }?;
        if let Kind::Reorder(within) = self.kind {
            write!(out, " within {within}")?;
        }
        if let Some((end, who)) = &self.leg {
            write!(out, " {} {}", end.preposition(), parse::quoted(who))?;
        }
        if let Some(topics) = &self.topics {
            write!(out, " topic {}", parse::quoted(topics))?;
        }
        if self.after != Time::ZERO {
            write!(out, " after {}", self.after.elapsed())?;
        }
        self.length.map_or(Ok(()), |length| write!(out, " for {length}"))
    }
}
