//! Network faults: what each does, and to which messages.

mod build;
mod fate;
mod parse;

use std::fmt;

use crate::lang::{Duration, Filter, Time};
use crate::mqtt::{Ack, ClientPattern, End};

pub(crate) use build::FaultType;
pub(crate) use fate::{Faults, Leg, Ticket};

/// One line of `faults:`, or one `--fault`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    kind: FaultKind,
    picks: Picks,
    /// With no client named, a fault acts once, on the way to the broker.
    leg: Option<(End, ClientPattern)>,
    topics: Option<Filter>,
    /// That which the message was sent with.
    qos: Option<u8>,
    /// That which it has on the fault's leg. Only `margins` sets this, so it has no spelling.
    leg_qos: Option<u8>,
    after: Time,
    length: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FaultKind {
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
    Withhold(Ack),
    /// With no `for`, it is over as soon as it has begun if `is_brief`, and otherwise never.
    Outage {
        outage: Outage,
        is_brief: bool,
    },
}

/// What happens to a connection or a program for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outage {
    Disconnect,
    Blackhole,
    /// Of the broker.
    Restart,
    /// Of a service.
    Kill,
    /// The calendar of a device or a service is ahead by so many microseconds.
    Skew(i64),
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
    pub(crate) fn client(&self) -> Option<&ClientPattern> {
        self.leg.as_ref().map(|(_, who)| who)
    }

    /// The same fault, acting no earlier than `start`. `None` if it would be over by then.
    ///
    /// With no `after`, its `for` counts from `start`.
    pub(crate) fn starting(&self, start: Time) -> Option<Self> {
        let after = self.after.max(start);
        let length = if self.after == Time::ZERO {
            self.length
        } else {
            self.length.map(|length| (self.after + length) - after)
        };
        (length != Some(Duration::ZERO)).then(|| Self { after, length, ..self.clone() })
    }

    /// The first instant at which it has stopped acting.
    pub(crate) fn end(&self) -> Option<Time> {
        let is_brief = matches!(self.kind, FaultKind::Outage { is_brief: true, .. });
        self.length.map(|length| self.after + length).or(is_brief.then_some(self.after))
    }

    pub(crate) fn outage(&self) -> Option<Outage> {
        if let FaultKind::Outage { outage, .. } = self.kind { Some(outage) } else { None }
    }

    pub(crate) fn is_skew(&self) -> bool {
        matches!(self.outage(), Some(Outage::Skew(_)))
    }

    fn is_active(&self, now: Time) -> bool {
        self.after <= now && self.end().is_none_or(|end| now < end)
    }
}

/// In the words that parse.
impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            FaultKind::Delay { mean, jitter: Duration::ZERO } => write!(out, "delay {mean}"),
            FaultKind::Delay { mean, jitter } => write!(out, "delay {mean} jitter {jitter}"),
            FaultKind::Jitter(most) => write!(out, "jitter {most}"),
            FaultKind::Drop => write!(out, "drop"),
            FaultKind::Duplicate => write!(out, "duplicate"),
            FaultKind::Reorder(_) => write!(out, "reorder"),
            FaultKind::Corrupt => write!(out, "corrupt"),
            FaultKind::Withhold(ack) => write!(out, "withhold {}", ack.word()),
            FaultKind::Outage { outage, is_brief } => {
                let verb = match outage {
                    Outage::Disconnect => "disconnect",
                    Outage::Blackhole => "blackhole",
                    Outage::Kill if !is_brief => "kill",
                    Outage::Kill | Outage::Restart => "restart",
                    Outage::Skew(_) => "skew",
                };
                let by = match outage {
                    Outage::Skew(micros) => {
                        let sign = if micros < 0 { "-" } else { "" };
                        format!(" by {sign}{}", Duration::from_micros(micros.unsigned_abs()))
                    }
                    _ => String::new(),
                };
                let length = self.length.map(|length| format!(" for {length}")).unwrap_or_default();
                let target = self.client().map_or("broker".into(), parse::quoted);
                return write!(out, "{verb} {target}{by} at {}{length}", self.after.elapsed());
            }
        }?;
        match self.picks {
            Picks::All => Ok(()),
            Picks::Percent(percent) => write!(out, " {percent}%"),
            Picks::Every(count) => write!(out, " every {count}"),
            Picks::First(count) => write!(out, " first {count}"),
            Picks::Nth(count) => write!(out, " nth {count}"),
        }?;
        if let FaultKind::Reorder(within) = self.kind {
            write!(out, " within {within}")?;
        }
        if let Some((end, who)) = &self.leg {
            write!(out, " {} {}", end.preposition(), parse::quoted(who))?;
        }
        if let Some(topics) = &self.topics {
            write!(out, " topic {}", parse::quoted(topics))?;
        }
        if let Some(qos) = self.qos {
            write!(out, " qos {qos}")?;
        }
        if self.after != Time::ZERO {
            write!(out, " after {}", self.after.elapsed())?;
        }
        if let Some(length) = self.length {
            write!(out, " for {length}")?;
        }
        Ok(())
    }
}
