//! Finds the first microsecond at which any of several smooth functions of time changes its sign.

use crate::lang::{Gaps, Time};

/// How often one search may look closer at what merely comes near to zero.
const MOST_DOUBTS: usize = 500;

struct Search<L> {
    look: L,
    doubts: usize,
}

/// After `from`, and no later than `to`. `look` gives the functions' values at a time. A change in how many there are
/// counts as a change of sign.
pub(crate) fn first_change(from: Time, to: Time, look: impl FnMut(Time, &mut Gaps)) -> Option<Time> {
    let mut search = Search { look, doubts: 0 };
    let first = search.at(from.micros());
    if first.sides.is_empty() {
        return None;
    }
    let last = search.at(to.micros());
    search.between((from.micros(), &first), (to.micros(), &last)).map(Time::from_micros)
}

fn have_same_signs(these: &Gaps, those: &Gaps) -> bool {
    these.sides.iter().map(|gap| gap.partial_cmp(&0.0)).eq(those.sides.iter().map(|gap| gap.partial_cmp(&0.0)))
}

fn are_in_step(these: &Gaps, those: &Gaps) -> bool {
    have_same_signs(these, those) && !these.phases.iter().zip(&those.phases).any(|(a, b)| (a - b).abs() > 1.0)
}

impl<L: FnMut(Time, &mut Gaps)> Search<L> {
    fn at(&mut self, micros: u64) -> Gaps {
        let mut gaps = Gaps::default();
        (self.look)(Time::from_micros(micros), &mut gaps);
        gaps
    }

    fn between(&mut self, (from, first): (u64, &Gaps), (to, last): (u64, &Gaps)) -> Option<u64> {
        if to - from <= 1 {
            return if have_same_signs(first, last) { None } else { Some(to) };
        }
        let half = from.midpoint(to);
        let middle = self.at(half);
        if are_in_step(first, &middle) && are_in_step(first, last) {
            // Between its three points, a parabola strays by an eighth of its bend. A corner strays by half.
            let could_touch = |((a, b), c): ((&f64, &f64), &f64)| {
                let bend = (a - b) + (c - b);
                bend.abs() > a.abs().min(b.abs()).min(c.abs())
            };
            if self.doubts == MOST_DOUBTS || !first.sides.iter().zip(&middle.sides).zip(&last.sides).any(could_touch) {
                return None;
            }
            self.doubts += 1;
        }
        self.between((from, first), (half, &middle)).or_else(|| self.between((half, &middle), (to, last)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crossing(function: impl Fn(f64) -> f64) -> Option<u64> {
        let look = |at: Time, gaps: &mut Gaps| gaps.sides.push(function(at.micros() as f64));
        first_change(Time::ZERO, Time::from_micros(1_000_000), look).map(Time::micros)
    }

    #[test]
    fn a_dip_is_found_wherever_it_is_however_brief() {
        for centre in (1000..999_000).step_by(7919) {
            let distance = |at: f64| at - centre as f64;
            assert_eq!(crossing(|at| distance(at) * distance(at) - 10.0), Some(centre - 3));
            assert_eq!(crossing(|at| distance(at).abs() - 0.5), Some(centre));
            assert_eq!(crossing(|at| distance(at) * distance(at) + 0.5), None);
        }
    }

    #[test]
    fn of_several_crossings_the_first_is_found() {
        assert_eq!(crossing(|at| (at - 1000.5) * (at - 600_000.0) * (at - 900_000.0)), Some(1001));
    }

    #[test]
    fn noise_near_zero_is_given_up_on() {
        assert_eq!(crossing(|at| 1e-9 + (at * 0.61).fract()), None);
    }
}
