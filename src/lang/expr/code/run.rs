//! Runs compiled code, without making or copying a value on the way.
//!
//! The variables come apart from the `Env`, whose own are not read, so that a rule which sets some needs no new one.

use smol_str::{SmolStr, SmolStrBuilder};

use super::{Code, Orders};
use crate::lang::expr::Function;
use crate::lang::text::same_text;
use crate::lang::{Env, Operator, Value};

const LONGEST_PIECE: usize = 256;

/// A result that fits in two registers.
#[derive(Clone, Copy)]
enum Outcome<'v> {
    False,
    True,
    Unknown,
    Int(i64),
    /// Any other kind of value.
    Standing(&'v Value),
}

impl<'v> Outcome<'v> {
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

impl Code {
    #[inline(always)]
    pub(in crate::lang::expr) fn truth(&self, variables: &[Value], env: &Env) -> Option<bool> {
        self.condition(variables, env).truth()
    }

    #[inline(always)]
    pub(in crate::lang::expr) fn value(&self, variables: &[Value], env: &Env) -> Option<Value> {
        self.operand(variables, env).value()
    }

    /// `None` unless it is a whole number or a truth.
    #[inline(always)]
    pub(in crate::lang::expr) fn scalar(&self, variables: &[Value], env: &Env) -> Option<Value> {
        match self.operand(variables, env) {
            Outcome::Standing(_) => None,
            scalar => scalar.value(),
        }
    }

    /// As `Expression::weigh`.
    pub(in crate::lang::expr) fn weigh(&self, env: &Env) -> Option<Option<bool>> {
        match self {
            Self::Logic(Operator::Implies, pair) if pair[0].truth(env.variables, env)? => pair[1].weigh(env),
            Self::Logic(Operator::Implies, _) => Some(None),
            Self::Logic(Operator::And, pair) => match pair[0].weigh(env)? {
                Some(false) => Some(Some(false)),
                first => Some(pair[1].weigh(env)?.or(first)),
            },
            _ => self.truth(env.variables, env).map(Some),
        }
    }

    /// Whether it surely comes to `value`.
    #[inline(always)]
    pub(in crate::lang::expr) fn is(&self, value: &Value, env: &Env) -> bool {
        if let (Self::State, Value::Text(text)) = (self, value) {
            return same_text(env.state, text);
        }
        match (self.operand(env.variables, env), value) {
            (Outcome::Int(own), Value::Int(number)) => own == *number,
            (Outcome::True, Value::Bool(true)) | (Outcome::False, Value::Bool(false)) => true,
            (Outcome::Standing(own), _) => own == value,
            _ => false,
        }
    }

    pub(in crate::lang::expr) fn joined(&self, env: &Env) -> Option<SmolStr> {
        let Self::Join(pieces) = self else { return None };
        let mut text = SmolStrBuilder::new();
        for piece in pieces {
            text.push_str(piece.text(env.variables, env).filter(|part| part.len() <= LONGEST_PIECE)?);
        }
        Some(text.finish())
    }

    /// `state`, `topic` and the captures stand nowhere as values.
    #[inline]
    fn text<'v>(&'v self, variables: &'v [Value], env: &Env<'v>) -> Option<&'v str> {
        match self {
            Self::Constant(value) => value.as_text(),
            Self::Variable(slot) => variables[*slot].as_text(),
            Self::State => Some(env.state),
            Self::Local(slot) => env.locals.text(*slot).or_else(|| env.locals.standing(*slot)?.as_text()),
            Self::LocalField(slot, name) => env.locals.standing(*slot)?.field(name)?.as_text(),
            _ => None,
        }
    }

    /// As `run`, with no call for the commonest operands.
    #[inline(always)]
    fn operand<'v>(&'v self, variables: &'v [Value], env: &Env<'v>) -> Outcome<'v> {
        match self {
            Self::Int(number) => Outcome::Int(*number),
            Self::Variable(slot) => Outcome::of(&variables[*slot]),
            _ => self.run(variables, env),
        }
    }

    /// As `run`, with no call for the commonest condition.
    #[inline(always)]
    fn condition<'v>(&'v self, variables: &'v [Value], env: &Env<'v>) -> Outcome<'v> {
        if let Self::Test { orders, variable, number } = self
            && let Value::Int(own) = &variables[*variable]
        {
            return Outcome::flag(orders.has(own.cmp(number)));
        }
        self.run(variables, env)
    }

    /// Each kind of branch has a function of its own, so that a leaf need not save the registers that those use.
    #[inline(never)]
    fn run<'v>(&'v self, variables: &'v [Value], env: &Env<'v>) -> Outcome<'v> {
        let standing = match self {
            Self::Unknown | Self::State | Self::Join(_) => None,
            Self::Int(number) => return Outcome::Int(*number),
            Self::Position => return Outcome::Int(env.position as i64),
            Self::Constant(value) => Some(value),
            Self::Variable(slot) => variables.get(*slot),
            Self::Local(slot) => env.locals.standing(*slot),
            Self::Shown(device, at) => env.screens.get(*device).and_then(|screen| screen.get(*at)),
            Self::LocalField(slot, name) => return field(env.locals.standing(*slot), name),
            Self::IsIn(state) => return is_in(state, env),
            Self::Compare(orders, pair) => return compare(*orders, pair, variables, env),
            Self::Logic(operator, pair) => return logic(*operator, pair, variables, env),
            Self::Arithmetic(operator, pair) => return arithmetic(*operator, pair, variables, env),
            _ => return self.run_rarer(variables, env),
        };
        standing.map_or(Outcome::Unknown, Outcome::of)
    }

    #[inline(never)]
    fn run_rarer<'v>(&'v self, variables: &'v [Value], env: &Env<'v>) -> Outcome<'v> {
        let outcome = match self {
            Self::Test { orders, variable, number } => {
                Some(compare_others(*orders, Outcome::of(&variables[*variable]), Outcome::Int(*number)))
            }
            Self::Field(base, name) => match base.operand(variables, env) {
                Outcome::Standing(record) => Some(field(Some(record), name)),
                _ => None,
            },
            Self::Not(inner) => inner.truth(variables, env).map(|holds| Outcome::flag(!holds)),
            Self::Iff(pair) => {
                pair[0].truth(variables, env).zip(pair[1].truth(variables, env)).map(|(a, b)| Outcome::flag(a == b))
            }
            Self::Conditional(parts) => {
                parts[0].truth(variables, env).map(|holds| parts[if holds { 1 } else { 2 }].operand(variables, env))
            }
            Self::Call(function, argument) => call(function, argument.operand(variables, env)),
            _ => None,
        };
        outcome.unwrap_or(Outcome::Unknown)
    }
}

#[inline(never)]
fn field<'v>(record: Option<&'v Value>, name: &SmolStr) -> Outcome<'v> {
    record.and_then(|record| record.field(name)).map_or(Outcome::Unknown, Outcome::of)
}

#[inline(never)]
fn is_in<'v>(state: &SmolStr, env: &Env) -> Outcome<'v> {
    Outcome::flag(same_text(state, env.state))
}

#[inline(never)]
fn logic<'v>(operator: Operator, [left, right]: &[Code; 2], variables: &[Value], env: &Env) -> Outcome<'v> {
    match (operator, left.truth(variables, env)) {
        (_, None) => Outcome::Unknown,
        (Operator::And, Some(false)) => Outcome::False,
        (Operator::Or, Some(true)) | (Operator::Implies, Some(false)) => Outcome::True,
        _ => right.truth(variables, env).map_or(Outcome::Unknown, Outcome::flag),
    }
}

#[inline(never)]
fn arithmetic<'v>(operator: Operator, [left, right]: &[Code; 2], variables: &[Value], env: &Env) -> Outcome<'v> {
    let Outcome::Int(a) = left.operand(variables, env) else { return Outcome::Unknown };
    let Outcome::Int(b) = right.operand(variables, env) else { return Outcome::Unknown };
    let result = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        _ => a.checked_rem_euclid(b),
    };
    result.map_or(Outcome::Unknown, Outcome::Int)
}

#[inline(never)]
fn compare<'v>(orders: Orders, pair: &[Code; 2], variables: &[Value], env: &Env) -> Outcome<'v> {
    match (pair[0].operand(variables, env), pair[1].operand(variables, env)) {
        (Outcome::Int(a), Outcome::Int(b)) => Outcome::flag(orders.has(a.cmp(&b))),
        (Outcome::Unknown, _) | (_, Outcome::Unknown) => compare_texts(orders, pair, variables, env),
        (left, right) => compare_others(orders, left, right),
    }
}

#[inline(never)]
fn compare_texts<'v>(orders: Orders, [left, right]: &[Code; 2], variables: &[Value], env: &Env) -> Outcome<'v> {
    let texts = left.text(variables, env).zip(right.text(variables, env));
    texts.map_or(Outcome::Unknown, |(a, b)| Outcome::flag(orders.has(a.cmp(b))))
}

#[inline(never)]
fn compare_others<'v>(orders: Orders, left: Outcome, right: Outcome) -> Outcome<'v> {
    let compare = |a: &Value, b: &Value| match orders {
        Orders::EQUAL => Outcome::flag(a == b),
        Orders::UNEQUAL => Outcome::flag(a != b),
        _ => a.order(b).map_or(Outcome::Unknown, |order| Outcome::flag(orders.has(order))),
    };
    if let (Outcome::Standing(a), Outcome::Standing(b)) = (left, right) {
        return compare(a, b);
    }
    left.value().zip(right.value()).map_or(Outcome::Unknown, |(a, b)| compare(&a, &b))
}

fn call<'v>(function: &Function, argument: Outcome) -> Option<Outcome<'v>> {
    let number = argument.value().filter(|value| value.as_number().is_some())?;
    match (function.run)(&[number], &mut Env::default())? {
        Ok(Value::Int(result)) => Some(Outcome::Int(result)),
        _ => None,
    }
}
