//! How far each comparison in an expression is from turning, which is how a crossing is found between two instants.

use super::{Env, Evaluator, Operator};
use crate::lang::Value;
use crate::lang::expr::Expression;

/// Their difference, or zero if that is only rounding.
pub(crate) fn gap_between(left: f64, right: f64) -> f64 {
    let gap = left - right;
    if gap.abs() > 1e-13 * left.abs() { gap } else { 0.0 }
}

#[inline(never)]
pub(super) fn note(operator: Operator, left: &Value, right: &Value, gaps: &mut Vec<f64>) {
    let sides = match (left, right) {
        (Value::Duration(left), Value::Duration(right)) => Some((*left as f64, *right as f64)),
        _ => left.as_number().zip(right.as_number()),
    };
    if let Some((left, right)) = sides
        && operator.compares()
    {
        gaps.push(gap_between(left, right));
    }
}

impl Expression {
    /// Adds numbers that keep their signs for as long as each comparison in it comes out the same.
    pub(crate) fn note_gaps(&self, env: &mut Env, gaps: &mut Vec<f64>) {
        let first = gaps.len();
        let value = Evaluator { gaps: Some(gaps), ..Evaluator::new(env, &self.source) }.value(&self.root);
        // With no gap, rounding could turn the answer at any moment.
        if let Ok(Value::Bool(holds)) = value
            && !gaps[first..].contains(&0.0)
        {
            gaps.push(if holds { 1.0 } else { -1.0 });
        }
    }
}
