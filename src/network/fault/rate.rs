//! How fast a throttled link is.

use std::fmt;
use std::str::FromStr;

use crate::lang::Duration;

/// In bits a second, and never zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rate(u64);

/// Each with its bits. A rate is printed in the first that it is a whole number of.
const UNITS: [(&str, u64); 7] =
    [("MB", 8_000_000), ("kB", 8000), ("KB", 8000), ("B", 8), ("Mbit", 1_000_000), ("kbit", 1000), ("bit", 1)];

impl Rate {
    /// That at which so many bytes take this long.
    pub(super) fn of(bytes: usize, time: Duration) -> Self {
        Self((bytes as u64 * 8_000_000 / time.micros().max(1)).max(1))
    }

    pub(super) fn time_for(self, bytes: usize) -> Duration {
        Duration::from_micros((bytes as u64 * 8_000_000).div_ceil(self.0))
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "this must be a rate above zero, such as `2kB/s`, `500B/s` or `64kbit/s`";
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).ok_or(FORM)?);
        let (_, bits) = UNITS.iter().find(|(name, _)| unit.strip_suffix("/s") == Some(name)).ok_or(FORM)?;
        let rate = (number.parse::<f64>().map_err(|_| FORM)? * *bits as f64).round();
        if (1.0..1e15).contains(&rate) { Ok(Self(rate as u64)) } else { Err(FORM) }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, bits) = UNITS.into_iter().find(|(_, bits)| self.0.is_multiple_of(*bits)).unwrap_or(("bit", 1));
        write!(out, "{}{name}/s", self.0 / bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_and_bits_are_told_apart() {
        let time = |text: &str| text.parse::<Rate>().map(|rate| rate.time_for(1000).to_string());
        assert_eq!(["2kB/s", "2kbit/s", "0.5MB/s"].map(|text| time(text).unwrap()), ["500ms", "4s", "2ms"]);
        assert!(["2kb/s", "2kB", "0B/s", "-1B/s", "kB/s", "2"].iter().all(|text| time(text).is_err()));
    }
}
