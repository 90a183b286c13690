//! Whole numbers as rows of diagrams, one for each bit, and arithmetic that never wraps.

use super::logic::{Bdd, Logic};

/// A whole number that depends on the state and the input, with its bounds.
#[derive(Clone)]
pub(super) struct Number {
    /// In two's complement, lowest first. The last repeats without end.
    bits: Vec<Bdd>,
    pub(super) low: i128,
    pub(super) high: i128,
}

/// With the sign.
pub(super) fn width(low: i128, high: i128) -> usize {
    let needs = |end: i128| 129 - if end < 0 { end.leading_ones() } else { end.leading_zeros() } as usize;
    needs(low).max(needs(high))
}

impl Number {
    /// The caller knows that it is in the range wherever its value matters.
    pub(super) fn new(logic: &Logic, low: i128, high: i128, mut bit: impl FnMut(usize) -> Bdd) -> Self {
        let sign = width(low, high) - 1;
        let mut bits: Vec<Bdd> = (0..sign).map(&mut bit).collect();
        bits.push(if low < 0 { bit(sign) } else { logic.constant(false) });
        Self { bits, low, high }
    }

    pub(super) fn constant(logic: &Logic, value: i128) -> Self {
        Self::new(logic, value, value, |at| logic.constant(value >> at & 1 == 1))
    }

    pub(super) fn bit(&self, at: usize) -> &Bdd {
        &self.bits[at.min(self.bits.len() - 1)]
    }

    pub(super) fn narrowed(&self, logic: &Logic, low: i128, high: i128) -> Self {
        Self::new(logic, self.low.clamp(low, high), self.high.clamp(low, high), |at| self.bit(at).clone())
    }

    pub(super) fn choose(logic: &Logic, condition: &Bdd, then: &Self, otherwise: &Self) -> Self {
        let (low, high) = (then.low.min(otherwise.low), then.high.max(otherwise.high));
        Self::new(logic, low, high, |at| logic.choose(condition, then.bit(at), otherwise.bit(at)))
    }

    fn sum(&self, logic: &Logic, (low, high): (i128, i128), carry: bool, other: impl Fn(usize) -> Bdd) -> Self {
        let mut carry = logic.constant(carry);
        Self::new(logic, low, high, |at| {
            let differ = logic.xor(self.bit(at), &other(at));
            let bit = logic.xor(&differ, &carry);
            carry = logic.choose(&differ, &carry, self.bit(at));
            bit
        })
    }

    pub(super) fn plus(&self, logic: &Logic, other: &Self) -> Self {
        self.sum(logic, (self.low + other.low, self.high + other.high), false, |at| other.bit(at).clone())
    }

    pub(super) fn minus(&self, logic: &Logic, other: &Self) -> Self {
        self.sum(logic, (self.low - other.high, self.high - other.low), true, |at| other.bit(at).not())
    }

    /// Both fit in 64 bits.
    pub(super) fn times(&self, logic: &Logic, other: &Self) -> Self {
        if self.high - self.low < other.high - other.low {
            return other.times(logic, self);
        }
        let ends = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        let range = ends.iter().fold((ends[0], ends[0]), |(low, high), end| (low.min(*end), high.max(*end)));
        // Partial sums may leave the range. They are right in the bits that the product has.
        let mut product = Self::constant(logic, 0);
        for (shift, bit) in other.bits.iter().enumerate().filter(|(_, bit)| !bit.is_false()) {
            let is_sign = shift + 1 == other.bits.len();
            product = product.sum(logic, range, is_sign, |at| {
                let part = at.checked_sub(shift).map_or(logic.constant(false), |at| logic.and(bit, self.bit(at)));
                if is_sign { part.into_not() } else { part }
            });
        }
        product
    }

    /// The quotient rounded down, and the remainder. The divisor is above zero.
    pub(super) fn divided(&self, logic: &Logic, divisor: &Self) -> (Self, Self) {
        // A negative number has its bits flipped, which makes it `-n - 1`, and the results are flipped back.
        let sign = self.bit(usize::MAX);
        let (mut rest, mut quotient) = (Self::constant(logic, 0), vec![logic.constant(false); self.bits.len()]);
        for at in (0..self.bits.len() - 1).rev() {
            rest = Self::new(logic, 0, 2 * rest.high + 1, |place| match place {
                0 => logic.xor(self.bit(at), sign),
                _ => rest.bit(place - 1).clone(),
            });
            quotient[at] = rest.less(logic, divisor).into_not();
            rest = Self::choose(logic, &quotient[at], &rest.minus(logic, divisor), &rest);
            rest = rest.narrowed(logic, 0, divisor.high - 1);
        }
        let (low, high) = (self.low.min(0), self.high.max(0));
        let quotient = Self::new(logic, low, high, |at| logic.xor(&quotient[at.min(quotient.len() - 1)], sign));
        if self.low < 0 {
            let flipped = divisor.minus(logic, &rest).minus(logic, &Self::constant(logic, 1));
            rest = Self::choose(logic, sign, &flipped, &rest).narrowed(logic, 0, divisor.high - 1);
        }
        (quotient, rest)
    }

    pub(super) fn equal(&self, logic: &Logic, other: &Self) -> Bdd {
        if self.high < other.low || other.high < self.low {
            return logic.constant(false);
        }
        logic.all((0..self.bits.len().max(other.bits.len())).map(|at| logic.iff(self.bit(at), other.bit(at))))
    }

    pub(super) fn less(&self, logic: &Logic, other: &Self) -> Bdd {
        if self.high < other.low || other.high <= self.low {
            return logic.constant(self.high < other.low);
        }
        let sign = self.bits.len().max(other.bits.len()) - 1;
        (0..=sign).fold(logic.constant(false), |less, at| {
            let decisive = if at == sign { self } else { other };
            logic.choose(&logic.xor(self.bit(at), other.bit(at)), decisive.bit(at), &less)
        })
    }

    pub(super) fn is(&self, logic: &Logic, value: i128) -> Bdd {
        self.equal(logic, &Self::constant(logic, value))
    }

    pub(super) fn within(&self, logic: &Logic, low: i128, high: i128) -> Bdd {
        let (below, above) =
            (self.less(logic, &Self::constant(logic, low)), Self::constant(logic, high).less(logic, self));
        logic.or(&below, &above).into_not()
    }
}

#[cfg(test)]
mod tests {
    use super::super::logic::BitRole;
    use super::*;

    #[test]
    fn arithmetic_agrees_with_the_machines_on_every_pair_of_small_numbers() {
        let logic = &Logic::new(vec![BitRole::Input; 8], u64::MAX);
        for ((low, high), (least, most)) in
            [((-8, 7), (-8, 7)), ((0, 7), (1, 5)), ((-8, -1), (3, 3)), ((2, 6), (-4, -2))]
        {
            let a = Number::new(logic, low, high, |at| logic.bit(2 * at));
            let b = Number::new(logic, least, most, |at| logic.bit(2 * at + 1));
            for (x, y) in (low..=high).flat_map(|x| (least..=most).map(move |y| (x, y))) {
                let case = logic.and(&a.is(logic, x), &b.is(logic, y));
                let holds = |claim: Bdd| logic.but(&case, &claim).is_false();
                assert!(!case.is_false());
                assert!(holds(a.plus(logic, &b).is(logic, x + y)), "{x} + {y}");
                assert!(holds(a.minus(logic, &b).is(logic, x - y)), "{x} - {y}");
                assert!(holds(a.times(logic, &b).is(logic, x * y)), "{x} * {y}");
                assert_eq!(holds(a.less(logic, &b)), x < y, "{x} < {y}");
                if least > 0 {
                    let (quotient, rest) = a.divided(logic, &b);
                    assert!(holds(quotient.is(logic, x.div_euclid(y))), "{x} / {y}");
                    assert!(holds(rest.is(logic, x.rem_euclid(y))), "{x} % {y}");
                }
            }
        }
    }
}
