//! The binary operators: how they are spelt, what they take, and what they give.

use std::cmp::Ordering;

use super::eval::{OperationError, bounded};
use super::{Cause, Type};
use crate::lang::Value;
use Operator::*;

/// A binary operator of the expression language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Iff,
    Implies,
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Each with its spelling and how tightly it binds, in the order of the enum.
const TABLE: [(Operator, &str, u8); 17] = [
    (Iff, "iff", 1),
    (Implies, "implies", 2),
    (Or, "or", 3),
    (And, "and", 4),
    (Equal, "==", 5),
    (NotEqual, "!=", 5),
    (Less, "<", 5),
    (AtMost, "<=", 5),
    (Greater, ">", 5),
    (AtLeast, ">=", 5),
    (In, "in", 5),
    (NotIn, "not in", 5),
    (Add, "+", 6),
    (Subtract, "-", 6),
    (Multiply, "*", 7),
    (Divide, "/", 7),
    (Remainder, "%", 7),
];

impl Operator {
    pub(super) fn spelt(spelling: &str) -> Option<Self> {
        TABLE.iter().find(|(_, known, _)| *known == spelling).map(|(operator, ..)| *operator)
    }

    pub(super) fn spelling(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub(super) fn strength(self) -> u8 {
        TABLE[self as usize].2
    }

    pub(crate) fn compares(self) -> bool {
        self.strength() == Equal.strength()
    }

    /// The type of the result, if the operator can take these two.
    pub(super) fn gives(self, left: &Type, right: &Type) -> Option<Type> {
        use Type::{Any, Bool, Duration, Number, Text};
        let list = Type::list(Any);
        let forms: &[(&Type, &Type, &Type)] = match self {
            Equal | NotEqual => return left.meets(right).then_some(Bool),
            In | NotIn if matches!(right, Type::List(_)) => return left.meets(&right.item()).then_some(Bool),
            In | NotIn if matches!(right, Type::Record(_)) => return left.meets(&Text).then_some(Bool),
            In | NotIn => &[(&Text, &Text, &Bool), (&Any, &list, &Bool)],
            Iff | Implies | Or | And => &[(&Bool, &Bool, &Bool)],
            Less | AtMost | Greater | AtLeast => {
                &[(&Number, &Number, &Bool), (&Duration, &Duration, &Bool), (&Text, &Text, &Bool)]
            }
            Add => &[
                (&Number, &Number, &Number),
                (&Duration, &Duration, &Duration),
                (&Text, &Text, &Text),
                (&list, &list, &list),
            ],
            Subtract | Remainder => &[(&Number, &Number, &Number), (&Duration, &Duration, &Duration)],
            Multiply => {
                &[(&Number, &Number, &Number), (&Duration, &Number, &Duration), (&Number, &Duration, &Duration)]
            }
            Divide => &[(&Number, &Number, &Number), (&Duration, &Number, &Duration), (&Duration, &Duration, &Number)],
        };
        let fitting = forms.iter().filter(|(a, b, _)| a.meets(left) && b.meets(right));
        fitting.map(|(.., result)| (*result).clone()).reduce(Type::or)
    }

    /// For all but the logical operators, which may leave their right side unevaluated.
    pub(super) fn apply(self, left: &Value, right: &Value) -> Result<Value, OperationError> {
        let order = |holds: fn(Ordering) -> bool| left.order(right).map(|order| Ok(Value::Bool(holds(order))));
        let result = match self {
            Equal => Some(Ok(Value::Bool(left == right))),
            NotEqual => Some(Ok(Value::Bool(left != right))),
            Less => order(Ordering::is_lt),
            AtMost => order(Ordering::is_le),
            Greater => order(Ordering::is_gt),
            AtLeast => order(Ordering::is_ge),
            In | NotIn => contains(right, left).map(|found| Ok(Value::Bool(found == (self == In)))),
            _ => self.arithmetic(left, right),
        };
        result.unwrap_or_else(|| {
            Err((Cause::Data, format!("cannot work out {} {} {}", left.quoted(), self.spelling(), right.quoted())))
        })
    }

    /// What `apply` gives for two whole numbers, where that is simple.
    #[inline]
    pub(super) fn quickly(self, a: i64, b: i64) -> Option<Value> {
        Some(match self {
            Equal => Value::Bool(a == b),
            NotEqual => Value::Bool(a != b),
            Less => Value::Bool(a < b),
            AtMost => Value::Bool(a <= b),
            Greater => Value::Bool(a > b),
            AtLeast => Value::Bool(a >= b),
            Add => Value::Int(a.checked_add(b)?),
            Subtract => Value::Int(a.checked_sub(b)?),
            Multiply => Value::Int(a.checked_mul(b)?),
            _ => return None,
        })
    }

    /// What `apply` gives for two numbers of which one is a float, where that is simple.
    #[inline]
    pub(super) fn quickly_on_reals(self, left: &Value, right: &Value) -> Option<Value> {
        let (a, b) = match (left, right) {
            (&Value::Float(a), &Value::Float(b)) => (a, b),
            (&Value::Float(a), &Value::Int(b)) => (a, b as f64),
            (&Value::Int(a), &Value::Float(b)) => (a as f64, b),
            _ => return None,
        };
        let result = match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            // Whole numbers that differ can round to the same float.
            Less | AtMost if a != b => return Some(Value::Bool(a < b)),
            Greater | AtLeast if a != b => return Some(Value::Bool(a > b)),
            _ => return None,
        };
        if result.is_finite() { Some(Value::Float(result)) } else { None }
    }

    fn arithmetic(self, left: &Value, right: &Value) -> Option<Result<Value, OperationError>> {
        use Value::{Duration, Int, List, Text};
        if let (Some(a), Some(b)) = (left.as_exact(), right.as_exact())
            && (self != Divide || a.checked_rem(b) == Some(0))
        {
            return Some(self.on_wholes(a, b).and_then(|whole| Value::whole(whole).ok_or_else(overflow)));
        }
        let scaled = |micros: f64, factor: f64| {
            let micros = self.on_reals(micros, factor)?.round();
            Value::Float(micros).as_whole().map(Duration).ok_or_else(overflow)
        };
        Some(match (self, left, right) {
            (Add | Subtract | Remainder, Duration(a), Duration(b))
            | (Multiply, Duration(a), Int(b))
            | (Multiply, Int(a), Duration(b)) => self
                .on_wholes((*a).into(), (*b).into())
                .and_then(|micros| micros.try_into().map(Duration).map_err(|_| overflow())),
            (Divide, Duration(a), Duration(b)) => self.on_reals(*a as f64, *b as f64).map(Value::number),
            (Multiply | Divide, Duration(micros), factor) | (Multiply, factor, Duration(micros)) => {
                scaled(*micros as f64, factor.as_number()?)
            }
            (Add, Text(a), Text(b)) => bounded(a.len() + b.len()).map(|()| Value::text(format!("{a}{b}"))),
            (Add, List(a), List(b)) => {
                bounded(a.len() + b.len()).map(|()| List(a.iter().chain(b.iter()).cloned().collect()))
            }
            _ => self.on_reals(left.as_number()?, right.as_number()?).map(Value::Float),
        })
    }

    fn on_wholes(self, a: i128, b: i128) -> Result<i128, OperationError> {
        match self {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            _ if b == 0 => return Err(by_zero()),
            Divide => a.checked_div(b),
            _ => a.checked_rem_euclid(b),
        }
        .ok_or_else(overflow)
    }

    fn on_reals(self, a: f64, b: f64) -> Result<f64, OperationError> {
        let result = match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            _ if b == 0.0 => return Err(by_zero()),
            Divide => a / b,
            _ => a.rem_euclid(b),
        };
        if result.is_finite() { Ok(result) } else { Err(overflow()) }
    }
}

fn contains(whole: &Value, part: &Value) -> Option<bool> {
    match whole {
        Value::List(items) => Some(items.contains(part)),
        Value::Text(text) => Some(text.contains(part.as_text()?)),
        Value::Record(_) => Some(whole.field(part.as_text()?).is_some()),
        _ => None,
    }
}

pub(super) fn overflow() -> OperationError {
    (Cause::Logic, "overflow: the result is too large".into())
}

fn by_zero() -> OperationError {
    (Cause::Logic, "division by zero".into())
}
