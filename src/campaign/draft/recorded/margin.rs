//! Rounds what was measured outwards, to limits that a person would write.

use crate::lang::Duration;

/// The next round length, from 500 ms up.
pub(super) fn round_length(at_least: Duration) -> Duration {
    const STEPS_IN_TENTHS: [u64; 11] = [10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 450];
    let units = [1, 60, 3600].into_iter().flat_map(|unit| STEPS_IN_TENTHS.map(|tenths| unit * tenths * 100_000));
    let round = [500_000].into_iter().chain(units).find(|micros| *micros >= at_least.micros());
    Duration::from_micros(round.unwrap_or_else(|| at_least.micros().next_multiple_of(86_400_000_000)))
}

/// To the millisecond, rounded up.
pub(super) fn measured(length: Duration) -> Duration {
    Duration::from_micros(length.micros().next_multiple_of(1000))
}

/// Wider by half its width each way, but not across zero.
pub(super) fn round_range(low: f64, high: f64) -> (f64, f64) {
    let margin = ((high - low) / 2.0).max(low.abs().max(high.abs()) / 4.0);
    let margin = if margin > 1e-9 { margin } else { 1.0 };
    // Dividing by a whole power of ten gives the nearest float to a short decimal. Multiplying by a tenth does not.
    let power = margin.log10().floor() as i32;
    let scale = 10f64.powi(power.abs());
    let round = |value: f64, way: fn(f64) -> f64| {
        if power < 0 { way(value * scale) / scale } else { way(value / scale) * scale }
    };
    let (lower, upper) = (round(low - margin, f64::floor), round(high + margin, f64::ceil));
    (if low >= 0.0 { lower.max(0.0) } else { lower } + 0.0, if high < 0.0 { upper.min(0.0) } else { upper } + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_rounded_up() {
        let round = |text: &str| round_length(text.parse().unwrap()).to_string();
        assert_eq!(
            ["0s", "501ms", "1.5s", "84s", "46m", "50h"].map(round),
            ["500ms", "1s", "1.5s", "1m30s", "1h", "3d"]
        );
    }

    #[test]
    fn a_range_is_widened_to_round_ends_and_keeps_its_sign() {
        assert_eq!(round_range(18.2, 24.9), (11.0, 32.0));
        assert_eq!(round_range(3.0, 250.0), (0.0, 400.0));
        assert_eq!(round_range(0.3, 0.5), (0.1, 0.7));
        assert_eq!(round_range(-90.0, -40.0), (-120.0, -10.0));
        assert_eq!(round_range(0.0, 0.0), (0.0, 1.0));
    }
}
