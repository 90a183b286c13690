//! The ordinary expressions within a trace expression: arguments, conditions and counts.

use smol_str::SmolStr;

use super::derivative::Halt;
use super::term::VarSlot;
use crate::lang::{Env, Expression, Locals, Value};

/// An expression whose locals are just the variables that it reads.
#[derive(Clone, Debug)]
pub(super) struct TraceOperand {
    pub(super) expression: Expression,
    pub(super) reads: Vec<(usize, SmolStr)>,
}

/// What is given for a parameter of an event or a definition.
#[derive(Clone, Debug)]
pub(super) enum Argument {
    Anything,
    Variable(usize, SmolStr),
    Computed(TraceOperand),
}

/// A number of repetitions.
#[derive(Clone, Debug)]
pub(super) enum Count {
    Fixed(u64),
    Computed(TraceOperand),
}

impl TraceOperand {
    pub(super) fn uses(&self) -> u64 {
        self.reads.iter().fold(0, |uses, (variable, _)| uses | 1 << variable)
    }

    pub(super) fn value(&self, slots: &[VarSlot]) -> Result<Value, Halt> {
        let text = self.expression.text();
        let known = |(variable, name): &(usize, SmolStr)| match &slots[*variable] {
            VarSlot::Known(value) => Ok(value.clone()),
            _ => Err(Halt::Open(format!("`{text}` before an event has given `{name}` a value"))),
        };
        let locals = self.reads.iter().map(known).collect::<Result<Vec<_>, _>>()?;
        let value = self.expression.eval(&mut Env { locals: Locals::of(&locals), ..Env::default() });
        value.map_err(|error| Halt::EvalError(format!("`{text}`: {}", error.message())))
    }

    pub(super) fn misfit(&self, value: &Value, wanted: &str) -> Halt {
        Halt::EvalError(format!("`{}`: it is {}, and must be {wanted}", self.expression.text(), value.quoted()))
    }
}

impl Argument {
    pub(super) fn slot(&self, slots: &[VarSlot]) -> Result<VarSlot, Halt> {
        match self {
            Self::Anything => Ok(VarSlot::Unused),
            Self::Variable(variable, _) => Ok(slots[*variable].clone()),
            Self::Computed(operand) => operand.value(slots).map(VarSlot::Known),
        }
    }
}

impl Count {
    pub(super) fn value(&self, slots: &[VarSlot]) -> Result<u64, Halt> {
        match self {
            Self::Fixed(count) => Ok(*count),
            Self::Computed(operand) => {
                let value = operand.value(slots)?;
                let count = value.as_whole().and_then(|count| count.try_into().ok());
                count.ok_or_else(|| operand.misfit(&value, "a whole number from 0 up"))
            }
        }
    }
}
