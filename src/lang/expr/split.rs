//! Takes a condition apart, so that it can be looked up and not only tested.

use super::{Expr, Expression, Kind, Operator};

impl Expression {
    /// The conditions that `and` joins, in order.
    pub(crate) fn conjuncts(&self) -> Vec<Self> {
        match &self.root.kind {
            Kind::Binary(Operator::And, pair) => pair.iter().flat_map(|side| self.part(side).conjuncts()).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The two sides, if it is an `==`.
    pub(crate) fn equated(&self) -> Option<[Self; 2]> {
        let Kind::Binary(Operator::Equal, pair) = &self.root.kind else { return None };
        Some(pair.each_ref().map(|side| self.part(side)))
    }

    /// Whether any local after the first `count` is read.
    pub(crate) fn reads_later_locals(&self, count: usize) -> bool {
        self.root.any(&mut |expr| matches!(expr.kind, Kind::Local(slot) if slot >= count))
    }

    fn part(&self, root: &Expr) -> Self {
        Self { root: root.clone(), source: self.source.clone() }
    }
}
