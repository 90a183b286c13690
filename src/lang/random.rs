//! Seeded randomness that is the same on every machine: PCG-64 MCG, with one stream for each name.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::Duration;

/// One seeded stream of random numbers.
#[derive(Clone, Debug)]
pub(crate) struct Dice(Pcg64Mcg);

/// FNV-1a, because the standard library's hashers may change between releases.
fn fnv(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325_u64, |key, byte| (key ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// A number that stands for these pieces in every release.
pub(crate) fn digest<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    fnv(pieces.into_iter().flat_map(|piece| piece.iter().copied().chain([0xff])).chain([0; 8]))
}

impl Dice {
    /// Streams are keyed by name, so adding a device or a fault does not reshuffle the others.
    pub(crate) fn stream(seed: u64, name: &[&str]) -> Self {
        let bytes = name.iter().flat_map(|part| part.bytes().chain([0xff])).chain(seed.to_le_bytes());
        Self(Pcg64Mcg::seed_from_u64(fnv(bytes)))
    }

    /// Differs as soon as one more number has been drawn.
    pub(crate) fn digest(&self) -> u64 {
        self.0.clone().random()
    }

    /// From 0 up to, but not including, 1.
    pub(crate) fn fraction(&mut self) -> f64 {
        self.0.random()
    }

    /// Both ends included. `low` must not be above `high`.
    pub(crate) fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0.random_range(low..=high)
    }

    /// A position in something that holds `length` items, which must be some.
    pub(crate) fn position(&mut self, length: usize) -> usize {
        self.0.random_range(0..length as u64) as usize
    }

    pub(crate) fn up_to(&mut self, longest: Duration) -> Duration {
        Duration::from_micros(self.0.random_range(0..=longest.micros()))
    }

    /// Standard normal, by Box and Muller's method.
    pub(crate) fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(1.0 - self.fraction())).sqrt() * libm::cos(std::f64::consts::TAU * self.fraction())
    }

    /// A version 4 UUID.
    pub(crate) fn uuid(&mut self) -> String {
        let bits: u128 = self.0.random();
        let hex = format!("{:032x}", bits & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
        format!("{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}

/// Property tests try the same cases on every run.
#[cfg(test)]
pub(crate) fn property_tests() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_differ_by_seed_and_by_name() {
        let first = |seed, name: &[&str]| Dice::stream(seed, name).uuid();
        assert_eq!(first(1, &["a", "b"]), first(1, &["a", "b"]));
        assert_ne!(first(1, &["a", "b"]), first(2, &["a", "b"]));
        assert_ne!(first(1, &["a", "b"]), first(1, &["ab", ""]));
    }

    #[test]
    fn normal_values_have_mean_zero_and_variance_one() {
        let mut dice = Dice::stream(1, &[]);
        let values: Vec<f64> = (0..10_000).map(|_| dice.normal()).collect();
        assert!((values.iter().sum::<f64>() / 1e4).abs() < 0.05);
        assert!((values.iter().map(|value| value * value).sum::<f64>() / 1e4 - 1.0).abs() < 0.05);
    }
}
