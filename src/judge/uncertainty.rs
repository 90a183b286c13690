//! What keeps a judge from vouching for a missed deadline: the rig's own lag, its speed, or a gap in a recording.

use std::collections::VecDeque;
use std::fmt;

use crate::lang::{Duration, Time};

const MOST_STALLS: usize = 1024;
pub(crate) const UNSEEN_ATTEMPTS: &str = "only the rig's clock shows who tries a closed port";

/// Why what looks like a violation may be none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Uncertainty {
    Lag(Duration),
    /// With the shortest time that can be measured.
    TooShort(Duration),
    Gap(Time, Time),
    TooManyEvents,
    ClosedPort,
    Unconfirmed,
}

/// All that a judge knows of how well the run was watched.
#[derive(Default)]
pub(super) struct Uncertainties {
    /// The start and end of each recent stretch in which the rig was not attending, oldest first.
    stalls: VecDeque<(Time, Time)>,
    /// The start and end of the last stretch that a recording lacks.
    last_gap: Option<(Time, Time)>,
    /// The shortest time that can be measured at the run's speed.
    pub(super) resolution: Duration,
    /// Whether a program may have tried to connect unseen.
    pub(super) misses_attempts: bool,
    /// Whether the user's broker may have denied a message unseen.
    pub(super) misses_denials: bool,
}

impl Uncertainties {
    pub(super) fn note_stall(&mut self, from: Time, until: Time) {
        if self.stalls.len() == MOST_STALLS {
            self.stalls.pop_front();
        }
        self.stalls.push_back((from, until));
    }

    pub(super) fn note_gap(&mut self, from: Time, until: Time) {
        self.last_gap = Some((from, until));
    }

    /// Any that there is in a bound of this `length` which ends at `until`.
    pub(super) fn of_bound(&self, length: Duration, until: Time) -> Option<Uncertainty> {
        self.of_length(length).or(self.lag_between(until.before(length), until))
    }

    /// The lag between these times, if it is more than a tenth of that time.
    pub(super) fn lag_between(&self, from: Time, until: Time) -> Option<Uncertainty> {
        let overlaps = self.stalls.iter().map(|(start, end)| until.min(*end) - from.max(*start));
        let lag = overlaps.fold(Duration::ZERO, |all, one| all + one);
        (lag.times(10) > until - from).then_some(Uncertainty::Lag(lag))
    }

    /// A length of zero bounds no time, and so is never too short.
    pub(super) fn of_length(&self, length: Duration) -> Option<Uncertainty> {
        (length > Duration::ZERO && length < self.resolution).then_some(Uncertainty::TooShort(self.resolution))
    }

    /// The gap that may hide a message which was looked for from `since` on.
    pub(super) fn gap_after(&self, since: Time) -> Option<Uncertainty> {
        let (from, until) = self.last_gap?;
        (until > since).then_some(Uncertainty::Gap(from, until))
    }

    /// The length of the stall that ended just as something was read.
    pub(super) fn stall_ending_at(&self, at: Time) -> Option<Duration> {
        let (start, end) = self.stalls.iter().rev().take_while(|(_, end)| *end >= at).find(|(_, end)| *end == at)?;
        Some(*end - *start)
    }
}

impl fmt::Display for Uncertainty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lag(lag) => write!(out, "the rig lagged by {lag} then and cannot vouch for it"),
            Self::TooShort(resolution) => {
                write!(out, "at this speed or precision the rig cannot measure less than {resolution}")
            }
            Self::Gap(from, until) => write!(out, "the recording has a gap from {from} to {until}"),
            Self::TooManyEvents => write!(out, "more happened than the test could keep"),
            Self::Unconfirmed => write!(out, "a broker reports only a denied publish, in MQTT 5 at QoS 1 or 2"),
            Self::ClosedPort => write!(out, "{UNSEEN_ATTEMPTS}"),
        }
    }
}
