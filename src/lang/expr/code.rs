//! An expression compiled for speed, if it is of the commonest kinds: comparisons, logic and arithmetic on whole numbers.
//!
//! Compiled code has no effects, and gives up on every error. The `Evaluator` then begins again, and says what is wrong.

mod run;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use smol_str::SmolStr;

use super::function::Needs;
use super::{Expr, ExprKind, Function, Operator};
use crate::lang::Value;

/// Keeps what a `Join` makes far below what one evaluation may build.
const MOST_PIECES: usize = 256;

/// As `ExprKind`, with what is known at load worked out, and with one node for some common pairs.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Code {
    /// Only the `Evaluator` can work it out.
    Unknown,
    Int(i64),
    Variable(usize),
    /// A variable, compared with a whole number.
    Test {
        orders: Orders,
        variable: usize,
        number: i64,
    },
    Constant(Value),
    Local(usize),
    Position,
    State,
    /// A device, and a position on its screen.
    Shown(usize, usize),
    LocalField(usize, SmolStr),
    Field(Box<Code>, SmolStr),
    Compare(Orders, Box<[Code; 2]>),
    /// Whether the state is this one.
    IsIn(SmolStr),
    Not(Box<Code>),
    /// `and`, `or` or `implies`.
    Logic(Operator, Box<[Code; 2]>),
    Iff(Box<[Code; 2]>),
    Arithmetic(Operator, Box<[Code; 2]>),
    Conditional(Box<[Code; 3]>),
    /// A function of one number.
    Call(&'static Function, Box<Code>),
    Join(Box<[Code]>),
}

/// Those for which a comparison holds: a bit each for less, equal and greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Orders(u8);

impl Orders {
    const EQUAL: Self = Self(0b010);
    const UNEQUAL: Self = Self(0b101);

    fn of(operator: Operator) -> Option<Self> {
        Some(match operator {
            Operator::Equal => Self::EQUAL,
            Operator::NotEqual => Self::UNEQUAL,
            Operator::Less => Self(0b001),
            Operator::AtMost => Self(0b011),
            Operator::Greater => Self(0b100),
            Operator::AtLeast => Self(0b110),
            _ => return None,
        })
    }

    #[inline(always)]
    fn has(self, order: Ordering) -> bool {
        self.0 >> (order as i8 + 1) & 1 != 0
    }
}

impl Code {
    pub(super) fn of(expr: &Expr) -> Self {
        compile(expr).unwrap_or(Self::Unknown)
    }

    fn constant(value: &Value) -> Self {
        if let Value::Int(number) = value { Self::Int(*number) } else { Self::Constant(value.clone()) }
    }
}

fn compile(expr: &Expr) -> Option<Code> {
    Some(match &expr.kind {
        ExprKind::Constant(value) => Code::constant(value),
        ExprKind::Variable(slot) => Code::Variable(*slot),
        ExprKind::Local(slot) => Code::Local(*slot),
        ExprKind::Position => Code::Position,
        ExprKind::State => Code::State,
        ExprKind::Shown(device, at) => {
            let Code::Int(number) = compile(device)? else { return None };
            Code::Shown(number.try_into().ok()?, *at)
        }
        ExprKind::Field(base, name) => match compile(base)? {
            Code::Local(slot) => Code::LocalField(slot, name.clone()),
            base => Code::Field(Box::new(base), name.clone()),
        },
        ExprKind::Index(pair) => {
            let (Code::Constant(whole), Code::Int(at)) = (compile(&pair[0])?, compile(&pair[1])?) else { return None };
            Code::constant(&super::eval::part(&whole, &Value::Int(at))?)
        }
        ExprKind::Not(inner) => Code::Not(Box::new(compile(inner)?)),
        ExprKind::Negate(inner) => binary(Operator::Multiply, [Code::Int(-1), compile(inner)?])?,
        ExprKind::Binary(operator, pair) => binary(*operator, [compile(&pair[0])?, compile(&pair[1])?])?,
        ExprKind::Conditional(parts) => {
            Code::Conditional(Box::new([compile(&parts[0])?, compile(&parts[1])?, compile(&parts[2])?]))
        }
        ExprKind::Call(function, arguments) if function.needs == Needs::Nothing && arguments.len() == 1 => {
            Code::Call(function, Box::new(compile(&arguments[0])?))
        }
        ExprKind::Join(pieces) if pieces.len() <= MOST_PIECES => {
            Code::Join(pieces.iter().map(compile).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn binary(operator: Operator, pair: [Code; 2]) -> Option<Code> {
    use Operator::*;
    Some(match (operator, Orders::of(operator), pair) {
        (_, Some(orders), [Code::Variable(variable), Code::Int(number)]) => Code::Test { orders, variable, number },
        (Equal, _, [Code::State, Code::Constant(Value::Text(state))]) => Code::IsIn(state),
        (NotEqual, _, [Code::State, Code::Constant(Value::Text(state))]) => Code::Not(Box::new(Code::IsIn(state))),
        (_, Some(orders), pair) => Code::Compare(orders, Box::new(pair)),
        (And | Or | Implies, _, pair) => Code::Logic(operator, Box::new(pair)),
        (Iff, _, pair) => Code::Iff(Box::new(pair)),
        (Add | Subtract | Multiply | Remainder, _, pair) => Code::Arithmetic(operator, Box::new(pair)),
        _ => return None,
    })
}
