//! Speeds, and the mapping between a run's time and the wall's.

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use crate::lang::{Duration, Time};

/// How fast a run is played.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Speed {
    /// Simulated seconds for each second on the wall.
    Times(f64),
    Max,
}

impl Speed {
    /// The round speeds, slowest first.
    pub(crate) fn steps() -> impl DoubleEndedIterator<Item = Self> {
        (0..8)
            .flat_map(|power| [1, 2, 5].map(|digit| Self::Times(f64::from(digit * 10_i32.pow(power)) / 10.0)))
            .chain([Self::Max])
    }

    /// A round speed that plays `length` in at most `wall`, but no slower than life.
    pub(crate) fn to_fit(length: Duration, wall: Duration) -> Self {
        let least = Self::Times((length.seconds() / wall.seconds()).max(1.0));
        Self::steps().find(|speed| *speed >= least).unwrap_or(Self::Max)
    }
}

impl FromStr for Speed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim_end_matches('x').parse() {
            _ if text == "max" => Ok(Self::Max),
            Ok(times) if (1e-6..=1e12).contains(&times) => Ok(Self::Times(times)),
            _ => Err("give a number above zero, or `max`"),
        }
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times(times) => write!(out, "{times}x"),
            Self::Max => out.write_str("max"),
        }
    }
}

/// Ties a run's time to the wall's, from some instant on.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    speed: Speed,
    started: Instant,
    start: Time,
}

impl Pace {
    pub(crate) fn new(speed: Speed, now: Time) -> Self {
        Self { speed, started: Instant::now(), start: now }
    }

    pub(crate) fn speed(&self) -> Speed {
        self.speed
    }

    /// How far the run may have come by now. `None` if there is no limit.
    pub(crate) fn reached(&self) -> Option<Time> {
        (self.speed != Speed::Max).then(|| self.start + self.length_of(self.started.elapsed()))
    }

    /// How much of the run passes in `wall`.
    pub(crate) fn length_of(&self, wall: std::time::Duration) -> Duration {
        let Speed::Times(times) = self.speed else { return Duration::LONGEST };
        Duration::from_micros((wall.as_secs_f64() * times * 1e6) as u64)
    }

    /// How long on the wall until the run may reach `time`.
    pub(crate) fn wait_for(&self, time: Time) -> std::time::Duration {
        match (self.speed, self.reached()) {
            (Speed::Times(times), Some(reached)) => {
                std::time::Duration::from_secs_f64((time - reached).seconds() / times)
            }
            _ => std::time::Duration::ZERO,
        }
    }
}
