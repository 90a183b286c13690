//! How far each comparison in an expression is from turning, which is how a crossing is found between two instants.

use smallvec::SmallVec;

use super::{Env, Evaluator, ExprKind, Operator};
use crate::lang::Value;
use crate::lang::expr::Expression;

/// What some expressions come to at one instant.
#[derive(Default)]
pub(crate) struct Gaps {
    /// Numbers that keep their signs for as long as each comparison comes out the same.
    pub(crate) sides: SmallVec<[f64; 6]>,
    /// Of what swings or wraps round. While none moves by more than 1, no side can have gone and come back unseen.
    pub(crate) phases: SmallVec<[f64; 2]>,
}

/// Their difference, or zero if that is only rounding.
pub(crate) fn gap_between(left: f64, right: f64) -> f64 {
    let gap = left - right;
    if gap.abs() > 1e-13 * left.abs() { gap } else { 0.0 }
}

fn size(value: &Value) -> Option<f64> {
    if let Value::Duration(micros) = value { Some(*micros as f64) } else { value.as_number() }
}

impl Gaps {
    #[inline(never)]
    pub(super) fn note_operation(&mut self, operator: Operator, left: &Value, right: &Value) {
        let Some(left) = size(left) else { return };
        match (right, size(right)) {
            (Value::List(items), _) => self.sides.extend(items.iter().filter_map(size).map(|it| gap_between(left, it))),
            (_, Some(right)) if operator.compares() => self.sides.push(gap_between(left, right)),
            // Doubled, so that the very microsecond of each wrap is looked at.
            (_, Some(right)) if operator == Operator::Remainder => self.phases.push(2.0 * (left / right).floor()),
            _ => {}
        }
    }

    pub(super) fn note_call(&mut self, name: &str, arguments: &[Value]) {
        if swings(name) {
            self.phases.extend(arguments[0].as_number());
        }
    }
}

fn swings(function: &str) -> bool {
    matches!(function, "sin" | "cos")
}

impl Expression {
    pub(crate) fn note_gaps(&self, env: &mut Env, gaps: &mut Gaps) {
        let first = gaps.sides.len();
        let value = Evaluator { gaps: Some(gaps), ..Evaluator::new(env, &self.source) }.value(&self.root);
        // With no gap, rounding could turn the answer at any moment.
        if let Ok(Value::Bool(holds)) = value
            && !gaps.sides[first..].contains(&0.0)
        {
            gaps.sides.push(if holds { 1.0 } else { -1.0 });
        }
    }

    /// Whether it has any gaps or phases.
    pub(crate) fn has_turns(&self) -> bool {
        self.root.any(&|expr| match expr.kind {
            ExprKind::Binary(operator, _) => operator.compares() || operator == Operator::Remainder,
            ExprKind::Call(function, _) => swings(function.name),
            _ => false,
        })
    }
}
