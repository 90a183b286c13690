//! The ordinary expressions within a trace expression: arguments, conditions and counts.

use smol_str::SmolStr;

use super::step::Halt;
use super::term::Slot;
use crate::lang::Value;
use crate::lang::expr::{Env, Expression};

/// An expression whose locals are just the variables that it reads.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    pub(super) expression: Expression,
    pub(super) reads: Vec<(usize, SmolStr)>,
}

#[derive(Clone, Debug)]
pub(super) enum Argument {
    Anything,
    Variable(usize, SmolStr),
    Computed(Formula),
}

#[derive(Clone, Debug)]
pub(super) enum Count {
    Fixed(u64),
    Computed(Formula),
}

impl Formula {
    pub(super) fn uses(&self) -> u64 {
        self.reads.iter().fold(0, |uses, (variable, _)| uses | 1 << variable)
    }

    pub(super) fn value(&self, slots: &[Slot]) -> Result<Value, Halt> {
        let text = self.expression.text();
        let known = |(variable, name): &(usize, SmolStr)| match &slots[*variable] {
            Slot::Known(value) => Ok(value.clone()),
            _ => Err(Halt::Open(format!("`{text}` before an event has given `{name}` a value"))),
        };
        let locals = self.reads.iter().map(known).collect::<Result<Vec<_>, _>>()?;
        let value = self.expression.eval(&mut Env { locals: &locals, ..Env::default() });
        value.map_err(|stuck| Halt::EvalError(format!("`{text}`: {}", stuck.message())))
    }

    pub(super) fn misfit(&self, value: &Value, wanted: &str) -> Halt {
        Halt::EvalError(format!("`{}`: it is {}, and must be {wanted}", self.expression.text(), value.quoted()))
    }
}

impl Argument {
    pub(super) fn slot(&self, slots: &[Slot]) -> Result<Slot, Halt> {
        match self {
            Self::Anything => Ok(Slot::Unused),
            Self::Variable(variable, _) => Ok(slots[*variable].clone()),
            Self::Computed(formula) => formula.value(slots).map(Slot::Known),
        }
    }
}

impl Count {
    pub(super) fn value(&self, slots: &[Slot]) -> Result<u64, Halt> {
        match self {
            Self::Fixed(count) => Ok(*count),
            Self::Computed(formula) => {
                let value = formula.value(slots)?;
                let count = value.as_whole().and_then(|count| count.try_into().ok());
                count.ok_or_else(|| formula.misfit(&value, "a whole number from 0 up"))
            }
        }
    }
}
