//! The values that a variable or a message's field is declared to take.

use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;

use super::{Scope, Type};
use crate::lang::text::same_text;
use crate::lang::{Content, Node, Result, Value, suggest};

/// A set of values, as a declaration gives it.
#[derive(Clone, Debug)]
pub(crate) enum Domain {
    Of(Type),
    /// Both ends included.
    Whole(Option<i64>, Option<i64>),
    Real(Option<f64>, Option<f64>),
    OneOf(Arc<[Value]>),
    Record(Arc<[DeclaredField]>),
}

/// A field that a record is declared to have.
#[derive(Clone, Debug)]
pub(crate) struct DeclaredField {
    pub(crate) name: SmolStr,
    pub(crate) optional: bool,
    pub(crate) domain: Domain,
}

impl DeclaredField {
    /// Whether `record` has it as it is declared.
    #[inline(never)]
    fn is_in(&self, record: &Value) -> bool {
        match record.field(&self.name) {
            None | Some(Value::Null) if self.optional => true,
            None => false,
            Some(value) => self.domain.admits(value),
        }
    }
}

fn within<T: PartialOrd + Copy>(number: Option<T>, low: Option<T>, high: Option<T>) -> bool {
    number.is_some_and(|number| low.is_none_or(|low| low <= number) && high.is_none_or(|high| number <= high))
}

impl Domain {
    /// A type's name, a range `0..20`, a list of choices, or a map of fields to any of these.
    pub(crate) fn read(node: &Node, scope: &Scope) -> Result<Self> {
        if let Content::Map(entries) = &node.content {
            let fields = entries.iter().map(|(key, node)| {
                let name = key.strip_suffix('?');
                let (optional, name) = (name.is_some(), name.unwrap_or(key).into());
                Ok(DeclaredField { name, optional, domain: Self::read(node, scope)? })
            });
            return fields.collect::<Result<_>>().map(Self::Record);
        }
        let text = match scope.constant(node)? {
            Value::List(choices) if !choices.is_empty() => return Ok(Self::OneOf(choices)),
            Value::Text(text) => text,
            _ => return Err(node.expected("a range such as `0..20`, a list of choices, or a type such as `number`")),
        };
        if let Some((low, high)) = text.split_once("..") {
            let message = "a range is two numbers, the smaller first, as in `0..20`, `-1.5..1.5` or `0..`";
            return Self::range(low.trim(), high.trim()).ok_or_else(|| node.place.error(message));
        }
        let names = ["number", "text", "bool", "duration", "any", "list"];
        let types = [Type::Number, Type::Text, Type::Bool, Type::Duration, Type::Any, Type::list(Type::Any)];
        match names.into_iter().zip(types).find(|(name, _)| *name == text) {
            Some((_, ty)) => Ok(Self::Of(ty)),
            None => {
                Err(node.place.error(format!("`{text}` is not a range or a type")).maybe_help(suggest(&text, names)))
            }
        }
    }

    fn range(low: &str, high: &str) -> Option<Self> {
        fn ends<T: std::str::FromStr + PartialOrd>(low: &str, high: &str) -> Option<(Option<T>, Option<T>)> {
            let end = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
            Some((end(low)?, end(high)?)).filter(|(low, high)| high.is_none() || low <= high)
        }
        let whole = ends(low, high).map(|(low, high)| Self::Whole(low, high));
        whole.or_else(|| ends(low, high).map(|(low, high)| Self::Real(low, high)))
    }

    pub(crate) fn ty(&self) -> Type {
        match self {
            Self::Of(ty) => ty.clone(),
            Self::Whole(..) | Self::Real(..) => Type::Number,
            Self::OneOf(choices) => match choices.iter().map(|choice| choice.as_text().map(SmolStr::new)).collect() {
                Some(words) => Type::Choice(words),
                None => Type::list_of(choices.iter().map(Type::of)).item(),
            },
            Self::Record(fields) => {
                Type::Record(fields.iter().map(|field| (field.name.clone(), field.domain.ty())).collect())
            }
        }
    }

    /// Says what is wrong with `value`, which is called `name`. Fields beyond those declared are let through.
    #[inline(always)]
    pub(crate) fn check(&self, name: &dyn fmt::Display, value: &Value) -> Result<(), String> {
        if self.admits(value) { Ok(()) } else { Err(self.complaint(name, value)) }
    }

    #[inline(always)]
    fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Whole(low, high), Value::Int(number)) => within(Some(*number), *low, *high),
            (Self::Of(Type::Bool), Value::Bool(_)) | (Self::Of(Type::Number), Value::Int(_)) => true,
            _ => self.admits_any_kind(value),
        }
    }

    fn admits_any_kind(&self, value: &Value) -> bool {
        match self {
            Self::Of(ty) => ty.admits(value),
            Self::Whole(low, high) => within(value.as_wide(), low.map(i128::from), high.map(i128::from)),
            Self::Real(low, high) => within(value.as_number(), *low, *high),
            Self::OneOf(choices) => choices.contains(value),
            Self::Record(declared) => {
                let Value::Record(fields) = value else { return false };
                // They nearly always come in the order that they are declared in.
                declared.iter().enumerate().all(|(at, field)| match fields.get(at) {
                    Some((name, own)) if same_text(name, &field.name) && field.domain.admits(own) => true,
                    _ => field.is_in(value),
                })
            }
        }
    }

    #[cold]
    fn complaint(&self, name: &dyn fmt::Display, value: &Value) -> String {
        if let (Self::Record(fields), Value::Record(_)) = (self, value)
            && let Some(field) = fields.iter().find(|field| !field.is_in(value))
        {
            return match value.field(&field.name) {
                Some(value) => field.domain.complaint(&format_args!("{name}.{}", field.name), value),
                None => format!("`{name}` has no field `{}`", field.name),
            };
        }
        format!("`{name}` must be {self}, not {}", value.quoted())
    }

    /// The same, with no field required.
    pub(crate) fn partial(&self) -> Self {
        let Self::Record(fields) = self else { return self.clone() };
        let relax = |it: &DeclaredField| DeclaredField { optional: true, domain: it.domain.partial(), ..it.clone() };
        Self::Record(fields.iter().map(relax).collect())
    }

    /// Whether `value` is of the right kind, in range or not.
    pub(crate) fn is_kind_of(&self, value: &Value) -> bool {
        match self.ty() {
            Type::Choice(_) => Type::Text.admits(value),
            ty => ty.admits(value),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn end(end: &Option<impl ToString>) -> String {
            end.as_ref().map(ToString::to_string).unwrap_or_default()
        }
        match self {
            Self::Whole(low, high) => write!(out, "a whole number in {}..{}", end(low), end(high)),
            Self::Real(low, high) => write!(out, "a number in {}..{}", end(low), end(high)),
            Self::OneOf(choices) => {
                write!(out, "one of {}", choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Of(_) | Self::Record(_) => self.ty().fmt(out),
        }
    }
}
