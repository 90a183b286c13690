//! Works out the commonest expressions without making or copying a value on the way.
//!
//! It gives up on anything else, and on every error. Nothing here has an effect, so the `Evaluator` can then begin again.

use std::cmp::Ordering;

use smol_str::{SmolStr, SmolStrBuilder};

use super::ExprKind::*;
use super::{Env, Expr, Operator};
use crate::lang::Value;

/// Far below what one evaluation may build.
const LONGEST_PIECE: usize = 256;

/// A result that fits in two registers.
#[derive(Clone, Copy)]
enum Quick<'v> {
    Unknown,
    False,
    True,
    Int(i64),
    /// Any other kind of value.
    Standing(&'v Value),
}

impl<'v> Quick<'v> {
    #[inline(always)]
    fn of(value: &'v Value) -> Self {
        match value {
            Value::Int(number) => Self::Int(*number),
            Value::Bool(flag) => Self::flag(*flag),
            _ => Self::Standing(value),
        }
    }

    #[inline(always)]
    fn flag(flag: bool) -> Self {
        if flag { Self::True } else { Self::False }
    }

    #[inline(always)]
    fn truth(self) -> Option<bool> {
        match self {
            Self::True => Some(true),
            Self::False => Some(false),
            _ => None,
        }
    }

    #[inline(always)]
    fn value(self) -> Option<Value> {
        match self {
            Self::Unknown => None,
            Self::False => Some(Value::Bool(false)),
            Self::True => Some(Value::Bool(true)),
            Self::Int(number) => Some(Value::Int(number)),
            Self::Standing(value) => Some(value.clone()),
        }
    }
}

impl<'v> Env<'v> {
    #[inline]
    pub(in crate::lang::expr) fn quick_truth(&self, expr: &'v Expr) -> Option<bool> {
        self.quick(expr).truth()
    }

    #[inline]
    pub(in crate::lang::expr) fn quick_value(&self, expr: &'v Expr) -> Option<Value> {
        self.quick(expr).value()
    }

    /// Whether it surely comes to `value`.
    #[inline]
    pub(in crate::lang::expr) fn quick_is(&self, expr: &'v Expr, value: &Value) -> bool {
        match (self.quick(expr), value) {
            (Quick::Int(own), Value::Int(number)) => own == *number,
            (Quick::True, Value::Bool(true)) | (Quick::False, Value::Bool(false)) => true,
            (Quick::Standing(own), _) => own == value,
            (Quick::Unknown, Value::Text(text)) => self.quick_text(expr) == Some(text),
            _ => false,
        }
    }

    pub(in crate::lang::expr) fn quick_join(&self, pieces: &'v [Expr]) -> Option<SmolStr> {
        let mut text = SmolStrBuilder::new();
        for piece in pieces {
            let part = self.quick_text(piece)?;
            if part.len() > LONGEST_PIECE || pieces.len() > LONGEST_PIECE {
                return None;
            }
            text.push_str(part);
        }
        Some(text.finish())
    }

    #[inline]
    fn quick_text(&self, expr: &'v Expr) -> Option<&'v str> {
        match &expr.kind {
            Constant(value) => value.as_text(),
            State => Some(self.state),
            Local(slot) => self.locals.text(*slot).or_else(|| self.locals.standing(*slot)?.as_text()),
            _ => match self.quick(expr) {
                Quick::Standing(value) => value.as_text(),
                _ => None,
            },
        }
    }

    /// Most nodes are leaves, which take no call.
    #[inline(always)]
    fn quick(&self, expr: &'v Expr) -> Quick<'v> {
        match &expr.kind {
            Constant(value) => Quick::of(value),
            Variable(slot) => Quick::of(&self.variables[*slot]),
            _ => self.quick_branch(expr),
        }
    }

    fn quick_branch(&self, expr: &'v Expr) -> Quick<'v> {
        let standing = match &expr.kind {
            Binary(operator, pair) => return self.quick_binary(*operator, pair),
            Not(inner) => return self.quick(inner).truth().map_or(Quick::Unknown, |holds| Quick::flag(!holds)),
            Conditional(parts) => {
                let Some(holds) = self.quick(&parts[0]).truth() else { return Quick::Unknown };
                return self.quick(&parts[if holds { 1 } else { 2 }]);
            }
            Position => return Quick::Int(self.position as i64),
            Local(slot) => self.locals.standing(*slot),
            Field(base, name) => match self.quick(base) {
                Quick::Standing(record) => record.field(name),
                _ => None,
            },
            Shown(device, at) => match self.quick(device) {
                Quick::Int(number) => self.screens.get(number as usize).and_then(|screen| screen.get(*at)),
                _ => None,
            },
            Index(pair) => match (self.quick(&pair[0]), self.quick(&pair[1])) {
                (Quick::Standing(Value::List(items)), Quick::Int(at)) => items.get(at as usize),
                _ => None,
            },
            _ => None,
        };
        standing.map_or(Quick::Unknown, Quick::of)
    }

    #[inline(always)]
    fn quick_binary(&self, operator: Operator, pair: &'v [Expr; 2]) -> Quick<'v> {
        use Operator::{And, Implies, Or};
        let left = self.quick(&pair[0]);
        match (operator, left) {
            (And, Quick::False) => return Quick::False,
            (Or, Quick::True) | (Implies, Quick::False) => return Quick::True,
            (_, Quick::Unknown) => return self.quick_on_texts(operator, pair),
            _ => {}
        }
        match (left, self.quick(&pair[1])) {
            (Quick::Int(a), Quick::Int(b)) => on_wholes(operator, a, b),
            (_, Quick::Unknown) => self.quick_on_texts(operator, pair),
            (left, right) => on_others(operator, left, right),
        }
    }

    /// For `state`, `topic` and captures, which stand nowhere as values.
    #[inline(never)]
    fn quick_on_texts(&self, operator: Operator, [left, right]: &'v [Expr; 2]) -> Quick<'v> {
        let is_name = |side: &Expr| matches!(side.kind, Constant(_) | Variable(_) | State | Local(_));
        if matches!(operator, Operator::Equal | Operator::NotEqual)
            && is_name(left)
            && is_name(right)
            && let (Some(a), Some(b)) = (self.quick_text(left), self.quick_text(right))
        {
            return Quick::flag((a == b) == (operator == Operator::Equal));
        }
        Quick::Unknown
    }
}

#[inline(always)]
fn on_wholes<'v>(operator: Operator, a: i64, b: i64) -> Quick<'v> {
    let whole = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Remainder => a.checked_rem_euclid(b),
        _ => return in_order(operator, a.cmp(&b)),
    };
    whole.map_or(Quick::Unknown, Quick::Int)
}

#[inline(always)]
fn in_order<'v>(operator: Operator, order: Ordering) -> Quick<'v> {
    Quick::flag(match operator {
        Operator::Equal => order.is_eq(),
        Operator::NotEqual => order.is_ne(),
        Operator::Less => order.is_lt(),
        Operator::AtMost => order.is_le(),
        Operator::Greater => order.is_gt(),
        Operator::AtLeast => order.is_ge(),
        _ => return Quick::Unknown,
    })
}

#[inline(never)]
fn on_others<'v>(operator: Operator, left: Quick, right: Quick) -> Quick<'v> {
    use Operator::{And, Equal, Iff, Implies, NotEqual, Or};
    if let (Some(a), Some(b)) = (left.truth(), right.truth()) {
        return match operator {
            // The left side has not settled it.
            And | Or | Implies => Quick::flag(b),
            Iff | Equal => Quick::flag(a == b),
            NotEqual => Quick::flag(a != b),
            _ => Quick::Unknown,
        };
    }
    let order = match (left, right) {
        (Quick::Standing(a), Quick::Standing(b)) if matches!(operator, Equal | NotEqual) => {
            return Quick::flag((a == b) == (operator == Equal));
        }
        (Quick::Standing(a), Quick::Standing(b)) => a.order(b),
        (Quick::Standing(a), Quick::Int(b)) => a.order(&Value::Int(b)),
        (Quick::Int(a), Quick::Standing(b)) => Value::Int(a).order(b),
        _ => None,
    };
    order.map_or(Quick::Unknown, |order| in_order(operator, order))
}
