//! The nodes of an expression as operations on values, for analyses that do not run the whole of it.

use smol_str::SmolStr;

use super::ExprKind::*;
use super::function::{FUNCTIONS, Needs};
use super::{Cause, Env, Expr, Operator};
use crate::lang::Value;

/// A computation whose result depends on its arguments alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Call(&'static str),
    Binary(Operator),
    Index,
    List,
    Join,
}

impl Operation {
    pub(crate) fn apply(self, values: &[Value]) -> Result<Value, Cause> {
        match self {
            Self::Call(name) => {
                let function = FUNCTIONS.iter().find(|function| function.name == name).ok_or(Cause::Logic)?;
                (function.run)(values, &mut Env::default()).ok_or(Cause::Data)?.map_err(|(cause, _)| cause)
            }
            Self::Binary(operator) => operator.apply(&values[0], &values[1]).map_err(|(cause, _)| cause),
            Self::Index => super::eval::part(&values[0], &values[1]).ok_or(Cause::Data),
            Self::List => Ok(Value::List(values.into())),
            Self::Join => Ok(Value::text(values.iter().map(Value::to_string).collect::<String>())),
        }
    }
}

impl Expr {
    /// The record and the name, if this is `record.name` or `record[name]` with a fixed name.
    pub(crate) fn as_field(&self) -> Option<(&Self, &SmolStr)> {
        match (&self.kind, &self.operands()[..]) {
            (Field(base, name), _) => Some((base, name)),
            (Index(_), &[base, Self { kind: Constant(Value::Text(name)), .. }]) => Some((base, name)),
            _ => None,
        }
    }

    /// `None` for a name, a choice among operands, a loop, or a call that reads the clock or is random.
    pub(crate) fn as_operation(&self) -> Option<(Operation, &[Self])> {
        Some(match &self.kind {
            Binary(operator, pair) => (Operation::Binary(*operator), &pair[..]),
            Index(pair) => (Operation::Index, &pair[..]),
            List(items) => (Operation::List, items),
            Join(pieces) => (Operation::Join, pieces),
            Call(function, rest) if function.needs == Needs::Nothing => (Operation::Call(function.name), rest),
            _ => return None,
        })
    }
}
