//! What is known of a value before the run.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smol_str::SmolStr;

use crate::lang::Value;

/// The kind of value that an expression has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// Known only when it arrives, as an undeclared payload is.
    Any,
    Bool,
    Number,
    Duration,
    Text,
    /// Text that is one of these.
    Choice(Arc<[SmolStr]>),
    List(Arc<Type>),
    Record(Arc<[(SmolStr, Type)]>),
    /// A device as a person sees it. Its value is the device's number.
    Device(Arc<Screen>),
}

/// What one kind of device shows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Screen {
    pub(crate) name: SmolStr,
    pub(crate) devices: Range<usize>,
    pub(crate) is_fleet: bool,
    pub(crate) shows: Vec<(SmolStr, Type)>,
    /// What a person can do to it.
    pub(crate) actions: Vec<SmolStr>,
}

impl Screen {
    /// How an expression names the `at`th thing that device `number` shows.
    pub(crate) fn spell(&self, number: usize, at: usize) -> String {
        let index = if self.is_fleet { format!("[{}]", number - self.devices.start) } else { String::new() };
        format!("{}{index}.{}", self.name, self.shows[at].0)
    }
}

impl Type {
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Int(_) | Value::Large(_) | Value::Float(_) => Self::Number,
            Value::Duration(_) => Self::Duration,
            Value::Text(_) => Self::Text,
            Value::List(items) => Self::list_of(items.iter().map(Self::of)),
            Value::Record(fields) => {
                Self::Record(fields.iter().map(|(name, value)| (name.clone(), Self::of(value))).collect())
            }
            Value::Null | Value::Bytes(_) => Self::Any,
        }
    }

    pub(crate) fn list(item: Type) -> Self {
        Self::List(Arc::new(item))
    }

    pub(super) fn list_of(items: impl Iterator<Item = Type>) -> Self {
        Self::list(items.reduce(Self::or).unwrap_or(Self::Any))
    }

    /// The type of a value that may be either.
    pub(super) fn or(self, other: Type) -> Self {
        match (self, other) {
            (a, b) if a == b => a,
            (Self::Text | Self::Choice(_), Self::Text | Self::Choice(_)) => Self::Text,
            (Self::List(_), Self::List(_)) => Self::list(Self::Any),
            _ => Self::Any,
        }
    }

    pub(crate) fn item(&self) -> Type {
        match self {
            Self::List(item) => (**item).clone(),
            _ => Self::Any,
        }
    }

    /// Whether a value could be of both types.
    pub(crate) fn meets(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) | (Self::Record(_), Self::Record(_)) => true,
            (Self::Choice(a), Self::Choice(b)) => a.iter().any(|choice| b.contains(choice)),
            (Self::Text | Self::Choice(_), Self::Text | Self::Choice(_)) => true,
            (Self::List(a), Self::List(b)) => a.meets(b),
            (a, b) => a == b,
        }
    }

    pub(super) fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Choice(choices), Value::Text(text)) => choices.contains(text),
            (Self::List(item), Value::List(items)) => items.iter().all(|value| item.admits(value)),
            (Self::Any, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Number, Value::Int(_) | Value::Large(_) | Value::Float(_))
            | (Self::Duration, Value::Duration(_))
            | (Self::Text, Value::Text(_))
            | (Self::Record(_), Value::Record(_)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => out.write_str("any value"),
            Self::Bool => out.write_str("true or false"),
            Self::Number => out.write_str("a number"),
            Self::Duration => out.write_str("a length of time"),
            Self::Text => out.write_str("text"),
            Self::Choice(choices) => write!(out, "one of {}", choices.join(", ")),
            Self::List(item) => match &**item {
                Self::Any => out.write_str("a list"),
                Self::Device(_) => out.write_str("a fleet"),
                item => write!(out, "a list in which each item is {item}"),
            },
            Self::Record(_) => out.write_str("a record"),
            Self::Device(_) => out.write_str("a device"),
        }
    }
}
