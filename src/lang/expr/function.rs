//! The built-in functions, each with what it takes, what it gives and how it works.

mod binary;
pub(super) mod packet;

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::eval::{OperationError, bounded};
use super::operator::overflow;
use super::{Cause, Env, Operator, Type};
use crate::lang::{Encoding, Value};
use TypeRule::*;

/// A built-in function.
#[derive(Debug)]
pub(crate) struct Function {
    pub(super) name: &'static str,
    /// The last repeats.
    takes: &'static [TypeRule],
    pub(super) arguments: RangeInclusive<usize>,
    gives: TypeRule,
    pub(super) needs: Needs,
    /// False if it takes no longer for a longer list.
    pub(super) reads_items: bool,
    pub(super) run: Body,
}

type Body = fn(&[Value], &mut Env) -> CallResult;
/// `None` when an argument is not what the function takes.
type CallResult = Option<Result<Value, OperationError>>;

/// What a function reads besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Needs {
    Nothing,
    Clock,
    Dice,
}

#[derive(Clone, Copy, Debug)]
enum TypeRule {
    Any,
    Bool,
    Number,
    Duration,
    Text,
    List,
    Bools,
    Numbers,
    Texts,
    /// As the first argument.
    Same,
    /// As the first argument's items, or as the first argument if it is no list.
    Item,
}

impl Function {
    pub(super) fn takes(&self, position: usize) -> Type {
        self.takes[position.min(self.takes.len() - 1)].ty(&Type::Any)
    }

    pub(super) fn gives(&self, first: &Type) -> Type {
        self.gives.ty(first)
    }

    const fn taking(self, arguments: RangeInclusive<usize>) -> Self {
        Self { arguments, ..self }
    }

    const fn skipping_items(self) -> Self {
        Self { reads_items: false, ..self }
    }

    const fn needing(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }
}

impl TypeRule {
    fn ty(self, first: &Type) -> Type {
        match (self, first) {
            (Any, _) => Type::Any,
            (Bool, _) => Type::Bool,
            (Number, _) => Type::Number,
            (Duration, _) => Type::Duration,
            (Text, _) | (Same, Type::Choice(_)) => Type::Text,
            (List, _) => Type::list(Type::Any),
            (Bools, _) => Type::list(Type::Bool),
            (Numbers, _) => Type::list(Type::Number),
            (Texts, _) => Type::list(Type::Text),
            (Item, Type::List(_)) => first.item(),
            (Same | Item, _) => first.clone(),
        }
    }
}

const fn pure(name: &'static str, takes: &'static [TypeRule], gives: TypeRule, run: Body) -> Function {
    Function { name, takes, arguments: takes.len()..=takes.len(), gives, needs: Needs::Nothing, reads_items: true, run }
}

pub(super) static FUNCTIONS: &[Function] = &[
    pure("abs", &[Any], Same, |a, _| match &a[0] {
        Value::Int(number) => Some(Ok(number.unsigned_abs().into())),
        large @ Value::Large(_) => Some(Ok(large.clone())),
        Value::Duration(micros) => Some(micros.checked_abs().map(Value::Duration).ok_or_else(overflow)),
        other => real(other.as_number()?.abs()),
    }),
    pure("min", &[Any], Item, |a, _| extreme(a, Ordering::Less)).taking(1..=usize::MAX),
    pure("max", &[Any], Item, |a, _| extreme(a, Ordering::Greater)).taking(1..=usize::MAX),
    pure("round", &[Number], Number, |a, _| match a.get(1) {
        None => whole(&a[0], f64::round),
        Some(digits) if a[0].as_exact().is_some() && digits.as_whole()? >= 0 => Some(Ok(a[0].clone())),
        Some(digits) => {
            let scale = libm::pow(10.0, digits.as_whole()? as f64);
            real((a[0].as_number()? * scale).round() / scale)
        }
    })
    .taking(1..=2),
    pure("floor", &[Number], Number, |a, _| whole(&a[0], f64::floor)),
    pure("ceil", &[Number], Number, |a, _| whole(&a[0], f64::ceil)),
    pure("sqrt", &[Number], Number, |a, _| real(a[0].as_number()?.sqrt())),
    pure("pow", &[Number, Number], Number, |a, _| real(libm::pow(a[0].as_number()?, a[1].as_number()?))),
    pure("exp", &[Number], Number, |a, _| real(libm::exp(a[0].as_number()?))),
    pure("log", &[Number], Number, |a, _| real(libm::log(a[0].as_number()?))),
    pure("sin", &[Number], Number, |a, _| real(libm::sin(a[0].as_number()?))),
    pure("cos", &[Number], Number, |a, _| real(libm::cos(a[0].as_number()?))),
    pure("number", &[Any], Number, |a, _| match &a[0] {
        Value::Bool(flag) => count(usize::from(*flag)),
        Value::Text(text) => match text.trim().parse().ok().and_then(Value::whole) {
            Some(number) => Some(Ok(number)),
            None => real(text.trim().parse().ok().filter(|number: &f64| number.is_finite())?),
        },
        other => other.as_number().map(|_| Ok(other.clone())),
    }),
    pure("seconds", &[Duration], Number, |a, _| match a[0] {
        Value::Duration(micros) => real(micros as f64 / 1e6),
        _ => None,
    }),
    pure("text", &[Any], Text, |a, _| match &a[0] {
        text @ Value::Text(_) => Some(Ok(text.clone())),
        other => {
            let spelt = other.to_string();
            Some(bounded(spelt.len()).map(|()| Value::text(spelt)))
        }
    }),
    pure("bytes", &[Text], Any, |a, _| Some(Ok(Value::Bytes(hex::decode(a[0].as_text()?).ok()?.into())))),
    pure("hex", &[Any], Text, |a, _| binary::spell(Encoding::Hex, &a[0])),
    pure("base64", &[Any], Text, |a, _| binary::spell(Encoding::Base64, &a[0])),
    pure("from_base64", &[Text], Any, |a, _| binary::from_base64(&a[0])),
    pure("utf8", &[Any], Text, |a, _| binary::utf8(&a[0])),
    pure("pack", &[Text, Any], Any, |a, _| binary::pack(a)).taking(2..=usize::MAX),
    pure("unpack", &[Text, Any], List, |a, _| binary::unpack(a)),
    pure("lower", &[Text], Text, |a, _| text(a[0].as_text()?.to_lowercase())),
    pure("upper", &[Text], Text, |a, _| text(a[0].as_text()?.to_uppercase())),
    pure("starts_with", &[Text, Text], Bool, |a, _| flag(a[0].as_text()?.starts_with(a[1].as_text()?))),
    pure("ends_with", &[Text, Text], Bool, |a, _| flag(a[0].as_text()?.ends_with(a[1].as_text()?))),
    pure("split", &[Text, Text], Texts, |a, _| {
        Some(Ok(Value::List(a[0].as_text()?.split(a[1].as_text()?).map(Value::text).collect())))
    }),
    pure("len", &[Any], Number, |a, _| match &a[0] {
        Value::Text(text) => count(text.chars().count()),
        Value::Bytes(bytes) => count(bytes.len()),
        Value::Record(fields) => count(fields.len()),
        other => count(items(other)?.len()),
    })
    .skipping_items(),
    pure("slice", &[Any, Number], Same, |a, _| slice(a)).taking(2..=3).skipping_items(),
    pure("range", &[Number], Numbers, |a, _| {
        let length = a[0].as_whole()?.max(0);
        Some(bounded(length as usize).map(|()| Value::List((0..length).map(Value::Int).collect())))
    }),
    pure("sum", &[Numbers], Number, |a, _| Some(sum(items(&a[0])?))),
    pure("mean", &[Numbers], Number, |a, _| {
        let items = items(&a[0]).filter(|items| !items.is_empty())?;
        Some(sum(items).and_then(|sum| Operator::Divide.apply(&sum, &Value::Int(items.len() as i64))))
    }),
    pure("forall", &[Bools], Bool, |a, _| flag(true_ones(&a[0])? == items(&a[0])?.len())),
    pure("exists", &[Bools], Bool, |a, _| flag(true_ones(&a[0])? > 0)),
    pure("count", &[Bools], Number, |a, _| count(true_ones(&a[0])?)),
    pure("random", &[], Number, |_, env| real(env.dice.as_mut()?.fraction())).needing(Needs::Dice),
    pure("random_int", &[Number, Number], Number, |a, env| {
        let (low, high) = Some((a[0].as_whole()?, a[1].as_whole()?)).filter(|(low, high)| low <= high)?;
        Some(Ok(Value::Int(env.dice.as_mut()?.between(low, high))))
    })
    .needing(Needs::Dice),
    pure("random_normal", &[Number, Number], Number, |a, env| {
        real(a[0].as_number()? + a[1].as_number()? * env.dice.as_mut()?.normal())
    })
    .needing(Needs::Dice),
    pure("random_choice", &[List], Item, |a, env| {
        let items = items(&a[0]).filter(|items| !items.is_empty())?;
        Some(Ok(items[env.dice.as_mut()?.position(items.len())].clone()))
    })
    .skipping_items()
    .needing(Needs::Dice),
    pure("uuid", &[], Text, |_, env| text(env.dice.as_mut()?.uuid())).needing(Needs::Dice),
    pure("unix_s", &[], Number, |_, env| integer(env.moment().unix_micros().div_euclid(1_000_000)))
        .needing(Needs::Clock),
    pure("unix_ms", &[], Number, |_, env| integer(env.moment().unix_micros().div_euclid(1000))).needing(Needs::Clock),
    pure("iso_time", &[], Text, |_, env| text(format!("{:.3}Z", env.moment().civil()))).needing(Needs::Clock),
    pure("hour", &[], Number, |_, env| integer(env.moment().civil().hour())).needing(Needs::Clock),
    pure("minute", &[], Number, |_, env| integer(env.moment().civil().minute())).needing(Needs::Clock),
    pure("weekday", &[], Number, |_, env| integer(env.moment().civil().weekday().to_monday_one_offset()))
        .needing(Needs::Clock),
    pure("parse_time", &[Text], Number, |a, _| {
        integer(crate::lang::stamp::moment(a[0].as_text()?)?.unix_micros().div_euclid(1000))
    }),
];

fn real(number: f64) -> CallResult {
    Some(match number {
        _ if number.is_nan() => Err((Cause::Logic, "the result is not a number".into())),
        _ if number.is_infinite() => Err(overflow()),
        _ => Ok(Value::number(number)),
    })
}

fn whole(value: &Value, round: fn(f64) -> f64) -> CallResult {
    match value {
        Value::Float(number) => real(round(*number)),
        _ => value.as_exact().map(|_| Ok(value.clone())),
    }
}

fn integer(number: impl Into<i64>) -> CallResult {
    Some(Ok(Value::Int(number.into())))
}

fn count(count: usize) -> CallResult {
    integer(count as i64)
}

fn flag(flag: bool) -> CallResult {
    Some(Ok(Value::Bool(flag)))
}

fn text(text: String) -> CallResult {
    Some(Ok(Value::text(text)))
}

fn items(list: &Value) -> Option<&[Value]> {
    match list {
        Value::List(items) => Some(items),
        _ => None,
    }
}

fn true_ones(list: &Value) -> Option<usize> {
    items(list)?.iter().map(|item| if let Value::Bool(flag) = item { Some(usize::from(*flag)) } else { None }).sum()
}

fn sum(items: &[Value]) -> Result<Value, OperationError> {
    items.iter().try_fold(Value::Int(0), |sum, item| Operator::Add.apply(&sum, item))
}

fn extreme(arguments: &[Value], side: Ordering) -> CallResult {
    let values = if let [list] = arguments { items(list)? } else { arguments };
    let best =
        values.iter().try_fold(values.first()?, |best, next| Some(if next.order(best)? == side { next } else { best }));
    Some(Ok(best?.clone()))
}

/// A negative position counts from the end, and one past either end is that end.
fn slice(arguments: &[Value]) -> CallResult {
    let part = |length: usize| {
        let position = |value: &Value| {
            let at = value.as_whole()?;
            Some(if at < 0 { at + length as i64 } else { at }.clamp(0, length as i64) as usize)
        };
        let from = position(&arguments[1])?;
        Some(from..arguments.get(2).map_or(Some(length), position)?.max(from))
    };
    match &arguments[0] {
        Value::Text(whole) => {
            let characters: Vec<char> = whole.chars().collect();
            text(characters[part(characters.len())?].iter().collect())
        }
        Value::Bytes(bytes) => Some(Ok(Value::Bytes(bytes[part(bytes.len())?].into()))),
        list => items(list).and_then(|items| Some(Ok(Value::List(items[part(items.len())?].into())))),
    }
}
