//! One step of the method of Dormand and Prince (1980), with Shampine's interpolation inside it.
//!
//! Each slope is kept as its difference from the first, so that a constant rate gives exact values.

/// For each stage after the first: how far into the step it is, and the weights of the stages from the second on.
const STAGES: [(f64, [f64; 6]); 6] = [
    (1.0 / 5.0, [0.0; 6]),
    (3.0 / 10.0, [9.0 / 40.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
    (4.0 / 5.0, [-56.0 / 15.0, 32.0 / 9.0, 0.0, 0.0, 0.0, 0.0]),
    (8.0 / 9.0, [-25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0, 0.0, 0.0, 0.0]),
    (1.0, [-355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0, 0.0, 0.0]),
    (1.0, [0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0, 0.0]),
];
const ERROR: [f64; 6] = [0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339200.0, 22.0 / 525.0, -1.0 / 40.0];
const BULGE: [f64; 6] = [
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

/// How one quantity moves during a step.
#[derive(Clone, Copy, Default)]
pub(super) struct Curve {
    pub(super) start: f64,
    pub(super) slope: f64,
    /// The error that one step may add, as a share of its size.
    pub(super) tolerance: f64,
    /// The largest size that it has had.
    pub(super) peak: f64,
    /// The later stages' slopes, less the first.
    stages: [f64; 6],
    end: f64,
    /// Of the polynomial that is added to the straight line.
    terms: [f64; 3],
}

fn weighed(weights: &[f64; 6], stages: &[f64; 6]) -> f64 {
    let pair = |at: usize| weights[at] * stages[at] + weights[at + 3] * stages[at + 3];
    pair(0) + pair(1) + pair(2)
}

/// Tries a step of `length` from each curve's start and slope. `rates` takes a time since then and the values, and
/// puts the slopes in their place.
pub(super) fn take(curves: &mut [Curve], length: f64, scratch: &mut [f64], mut rates: impl FnMut(f64, &mut [f64])) {
    for curve in curves.iter_mut() {
        curve.stages = [0.0; 6];
    }
    for (stage, (share, weights)) in STAGES.iter().enumerate() {
        for (curve, value) in curves.iter_mut().zip(scratch.iter_mut()) {
            curve.end = curve.start + length * (share * curve.slope + weighed(weights, &curve.stages));
            *value = curve.end;
        }
        rates(share * length, scratch);
        for (curve, slope) in curves.iter_mut().zip(scratch.iter()) {
            curve.stages[stage] = slope - curve.slope;
        }
    }
    for curve in curves {
        let bend = length * weighed(&STAGES[5].1, &curve.stages);
        curve.terms = [bend, 2.0 * bend - length * curve.stages[5], length * weighed(&BULGE, &curve.stages)];
    }
}

impl Curve {
    /// What its error is measured against. One that is near zero is held to a thousandth of its peak.
    pub(super) fn size(&self) -> f64 {
        self.start.abs().max(self.end.abs()).max(1e-3 * self.peak).max(1e-6)
    }

    /// Not a number if a rate was not.
    pub(super) fn error(&self, length: f64) -> f64 {
        (length * weighed(&ERROR, &self.stages)).abs()
    }

    pub(super) fn with_tolerance(tolerance: f64) -> Self {
        Self { tolerance, ..Self::default() }
    }

    /// Keeps only its first slope.
    pub(super) fn straighten(&mut self, length: f64) {
        (self.end, self.terms) = (self.start + length * self.slope, [0.0; 3]);
    }

    /// So long into the step, which is the share `done` of it.
    #[inline]
    pub(super) fn at(&self, (elapsed, done): (f64, f64)) -> f64 {
        let (left, [bend, skew, bulge]) = (1.0 - done, self.terms);
        let value = self.start + elapsed * self.slope + done * done * (bend + left * (skew + left * bulge));
        if (value < self.start) != (value < self.end) {
            return value;
        }
        // A quantity that settles on a level must not seem to pass it.
        let inside = value.max(self.start.min(self.end)).min(self.start.max(self.end));
        if (value - inside).abs() < self.tolerance * self.size() { inside } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At the end and inside one step of y' = y from 1.
    fn errors(length: f64) -> [f64; 2] {
        let mut curves = [Curve { start: 1.0, slope: 1.0, ..Curve::default() }];
        take(&mut curves, length, &mut [0.0], |_, _| {});
        [1.0, 0.3].map(|share| (curves[0].at((share * length, share)) - libm::exp(share * length)).abs())
    }

    #[test]
    fn halving_a_step_shrinks_its_errors_by_the_methods_orders() {
        let (long, short) = (errors(0.1), errors(0.05));
        assert_eq!([0, 1].map(|at| (long[at] / short[at]).log2().round()), [6.0, 5.0]);
    }
}
