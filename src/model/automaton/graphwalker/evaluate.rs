//! Computes a guard or an action by JavaScript's rules, which differ from those of our own expressions.

use std::cmp::Ordering;
use std::fmt;

pub(super) const UNARY: [&str; 3] = ["!", "-", "+"];
pub(super) const BINARY: [&str; 16] =
    ["&&", "||", "==", "!=", "===", "!==", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "**"];

/// Adding a string to itself doubles it at every step.
const LONGEST_TEXT: usize = 1 << 20;

/// A JavaScript value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Primitive {
    /// `null`, `undefined`, or a variable that nothing has set yet.
    Unset,
    Boolean(bool),
    Number(f64),
    Text(String),
}

/// A JavaScript expression.
#[derive(Clone)]
pub(super) enum Formula {
    Literal(Primitive),
    Variable(usize),
    Unary(&'static str, Box<Formula>),
    Binary(&'static str, Box<[Formula; 2]>),
    Choice(Box<[Formula; 3]>),
}

type Computed<T> = Result<T, &'static str>;

impl Primitive {
    pub(super) fn is_truthy(&self) -> bool {
        match self {
            Self::Unset => false,
            Self::Boolean(value) => *value,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
        }
    }

    fn number(&self) -> Computed<f64> {
        match self {
            Self::Unset => Err("this computes with a variable that has no value yet"),
            Self::Boolean(value) => Ok(f64::from(*value)),
            Self::Number(number) => Ok(*number),
            Self::Text(text) if text.trim().is_empty() => Ok(0.0),
            Self::Text(text) => Ok(text.trim().parse().unwrap_or(f64::NAN)),
        }
    }

    fn into_text(self) -> String {
        if let Self::Text(text) = self { text } else { self.to_string() }
    }

    fn order(&self, other: &Self) -> Computed<Option<Ordering>> {
        match (self, other) {
            (Self::Text(own), Self::Text(other)) => Ok(Some(own.encode_utf16().cmp(other.encode_utf16()))),
            _ => Ok(self.number()?.partial_cmp(&other.number()?)),
        }
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unset => write!(out, "null"),
            Self::Boolean(value) => write!(out, "{value}"),
            Self::Number(number) if number.is_infinite() => {
                write!(out, "{}Infinity", if *number < 0.0 { "-" } else { "" })
            }
            // Adding zero drops the sign of minus zero.
            Self::Number(number) => write!(out, "{}", number + 0.0),
            Self::Text(text) => write!(out, "{}", serde_json::json!(text)),
        }
    }
}

impl Formula {
    pub(super) fn value(&self, variables: &[Primitive]) -> Computed<Primitive> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Variable(number) => Ok(variables[*number].clone()),
            Self::Unary("!", operand) => Ok(Primitive::Boolean(!operand.value(variables)?.is_truthy())),
            Self::Unary("-", operand) => Ok(Primitive::Number(-operand.value(variables)?.number()?)),
            Self::Unary(_, operand) => Ok(Primitive::Number(operand.value(variables)?.number()?)),
            Self::Choice(parts) => parts[if parts[0].value(variables)?.is_truthy() { 1 } else { 2 }].value(variables),
            Self::Binary(operator, operands) => {
                let left = operands[0].value(variables)?;
                match (*operator, left.is_truthy()) {
                    ("&&", false) | ("||", true) => Ok(left),
                    ("&&" | "||", _) => operands[1].value(variables),
                    _ => binary(operator, left, operands[1].value(variables)?),
                }
            }
        }
    }
}

fn binary(operator: &str, left: Primitive, right: Primitive) -> Computed<Primitive> {
    use Primitive::{Boolean, Number, Text};
    let is_alike = || left == right || left.order(&right) == Ok(Some(Ordering::Equal));
    Ok(match operator {
        "===" => Boolean(left == right),
        "!==" => Boolean(left != right),
        "==" => Boolean(is_alike()),
        "!=" => Boolean(!is_alike()),
        "<" => Boolean(left.order(&right)?.is_some_and(Ordering::is_lt)),
        "<=" => Boolean(left.order(&right)?.is_some_and(Ordering::is_le)),
        ">" => Boolean(left.order(&right)?.is_some_and(Ordering::is_gt)),
        ">=" => Boolean(left.order(&right)?.is_some_and(Ordering::is_ge)),
        "+" if matches!(left, Text(_)) || matches!(right, Text(_)) => {
            let joined = left.into_text() + &right.into_text();
            if joined.len() > LONGEST_TEXT {
                return Err("this makes a string of more than a megabyte");
            }
            Text(joined)
        }
        "+" => Number(left.number()? + right.number()?),
        "-" => Number(left.number()? - right.number()?),
        "*" => Number(left.number()? * right.number()?),
        "/" => Number(left.number()? / right.number()?),
        "%" => Number(left.number()? % right.number()?),
        _ => Number(libm::pow(left.number()?, right.number()?)),
    })
}
