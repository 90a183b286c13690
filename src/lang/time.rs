//! Time in whole microseconds: instants of a run, lengths of time, and the calendar.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::Timestamp;

/// An instant of a run, counted from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Time(u64);

/// A length of time, never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Duration(u64);

const UNITS: [(&str, u64); 6] =
    [("d", 86_400_000_000), ("h", 3_600_000_000), ("m", 60_000_000), ("s", 1_000_000), ("ms", 1_000), ("us", 1)];

impl Time {
    pub(crate) const ZERO: Self = Self(0);

    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// Of those that there are.
    #[inline]
    pub(crate) fn earlier(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        if let (Some(a), Some(b)) = (a, b) { Some(a.min(b)) } else { a.or(b) }
    }

    pub(crate) const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    pub(crate) fn micros(self) -> u64 {
        self.0
    }

    pub(crate) fn seconds(self) -> f64 {
        self.elapsed().seconds()
    }

    /// So much earlier, but not before the start.
    pub(crate) fn before(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(length.0))
    }

    /// How long the run has lasted by this instant.
    pub(crate) fn elapsed(self) -> Duration {
        Duration(self.0)
    }
}

impl Duration {
    pub(crate) const ZERO: Self = Self(0);
    /// A thousand years, so that sums of durations are far from overflow.
    pub(crate) const LONGEST: Self = Self::from_secs(1000 * 365 * 86_400);

    pub(crate) const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    pub(crate) const fn from_secs(seconds: u64) -> Self {
        Self(seconds * 1_000_000)
    }

    pub(crate) fn micros(self) -> u64 {
        self.0
    }

    pub(crate) fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub(crate) fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub(crate) fn times(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, length: Duration) -> Time {
        Time(self.0.saturating_add(length.0))
    }
}

impl Add for Duration {
    type Output = Duration;

    fn add(self, other: Duration) -> Duration {
        Duration(self.0.saturating_add(other.0))
    }
}

/// Zero when `earlier` is in fact later.
impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Time) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

/// Seconds to the millisecond, or to the microsecond where that would hide something.
impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, micros) = (self.0 / 1_000_000, self.0 % 1_000_000);
        out.pad(&match micros % 1000 {
            0 => format!("{seconds}.{:03}s", micros / 1000),
            _ => format!("{seconds}.{micros:06}s"),
        })
    }
}

/// Exact, and in the spelling that parses: `1h30m`, `2.5s`, `300ms`.
impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let mut rest = self.0;
        for (unit, size) in &UNITS[..3] {
            if rest >= *size {
                text += &format!("{}{unit}", rest / size);
                rest %= size;
            }
        }
        text += &match rest {
            0 if !text.is_empty() => String::new(),
            1..1_000 => format!("{rest}us"),
            1_000..1_000_000 => format!("{}ms", rest as f64 / 1e3),
            _ => format!("{}s", rest as f64 / 1e6),
        };
        out.pad(&text)
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| format!("`{text}` is not a length of time: {why}");
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = text.trim();
        let mut total: u128 = 0;
        loop {
            let (number, after) = rest.split_at(rest.find(|c| !in_number(c)).unwrap_or(rest.len()));
            let after = after.trim_start();
            let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let (Ok(digits), ..20) = (format!("{whole}{fraction}").parse::<u64>(), fraction.len()) else {
                return Err(refuse("write a number and a unit, such as `300ms`, `2.5s` or `1h30m`"));
            };
            let unit = if unit == "min" { "m" } else { unit };
            let Some((_, size)) = UNITS.iter().find(|(name, _)| *name == unit) else {
                return Err(refuse("each number needs a unit, which is `us`, `ms`, `s`, `m`, `h` or `d`"));
            };
            let (scaled, scale) = (u128::from(digits) * u128::from(*size), 10u128.pow(fraction.len() as u32));
            if scaled % scale != 0 {
                return Err(refuse("the smallest step is one microsecond"));
            }
            total += scaled / scale;
            if total > u128::from(Self::LONGEST.0) {
                return Err(refuse("the longest is 1000 years"));
            }
            rest = after.trim_start();
            if rest.is_empty() {
                return Ok(Self(total as u64));
            }
        }
    }
}

/// A moment on the calendar, in microseconds from 1970. A log's clock time with no zone counts as UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Moment(i64);

impl Moment {
    /// Where a simulated calendar starts when no log says otherwise: 2025-01-01T00:00:00Z.
    pub(crate) const ORIGIN: Self = Self(1_735_689_600_000_000);

    /// The wall's calendar, for runs in which outside programs take part.
    pub(crate) fn now() -> Self {
        Self(Timestamp::now().as_microsecond())
    }

    pub(crate) const fn from_unix_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub(crate) fn unix_micros(self) -> i64 {
        self.0
    }

    /// Later by so many microseconds, or earlier.
    pub(crate) fn shifted(self, micros: i64) -> Self {
        Self(self.0.saturating_add(micros))
    }

    /// The date and time of day, held to the years that the calendar has.
    pub(crate) fn civil(self) -> jiff::civil::DateTime {
        let limit = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        jiff::tz::Offset::UTC.to_datetime(Timestamp::from_microsecond(self.0).unwrap_or(limit))
    }
}

impl Add<Duration> for Moment {
    type Output = Moment;

    fn add(self, length: Duration) -> Moment {
        Moment(self.0.saturating_add_unsigned(length.0))
    }
}

/// Zero when `earlier` is in fact later.
impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Moment) -> Duration {
        Duration(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

/// `2025-01-01T00:00:00`, with a fraction only if there is one.
impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.civil().to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_exactly() {
        for (text, micros) in
            [("4500ms", 4_500_000), ("0.1s", 100_000), ("1h 30m", 5_400_000_000), ("5 min", 300_000_000)]
        {
            assert_eq!(text.parse(), Ok(Duration(micros)), "{text}");
        }
    }

    #[test]
    fn what_is_not_a_duration_is_refused() {
        for text in ["", "5", "s", "-1s", "1.2.3s", "0.5us", "1 week", "99999999999d", "1s!", "1,5s"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_printed_duration_reads_back_the_same() {
        for micros in [0, 1, 999, 1_001, 300_000, 2_500_001, 60_000_000, 90_061_000_001, 3_600_000_500] {
            assert_eq!(Duration(micros).to_string().parse(), Ok(Duration(micros)));
        }
        assert_eq!(Duration(5_402_500_000).to_string(), "1h30m2.5s");
    }
}
