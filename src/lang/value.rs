//! The values that expressions compute, devices hold and payloads carry.

mod digest;
mod format;
mod json;
mod payload;
mod request;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::text::same_text;

pub(crate) use format::{Encoding, Formats, Packing, PayloadFormat, PayloadLayout};
pub(crate) use payload::Payload;
pub(crate) use request::HttpRequest;

/// Any value of the language. It is cheap to clone: short text is inline, and anything longer is shared.
#[derive(Clone, Debug, Default)]
// A tag that fills a word makes a value a third larger, but much quicker to copy: runs take a tenth less time.
#[repr(u64)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// A whole number that is too large for `Int`.
    Large(u64),
    /// Always finite.
    Float(f64),
    /// In microseconds. A difference of two can be negative.
    Duration(i64),
    Text(SmolStr),
    Bytes(Arc<[u8]>),
    List(Arc<[Value]>),
    /// Fields in the order they were written, each name once.
    Record(Arc<[(SmolStr, Value)]>),
}

impl Value {
    pub(crate) fn text(text: impl Into<SmolStr>) -> Self {
        Self::Text(text.into())
    }

    /// A whole number where `number` is one that a float holds exactly.
    pub(crate) fn number(number: f64) -> Self {
        let exact = number.fract() == 0.0 && number.abs() <= (1u64 << 53) as f64;
        if exact { Self::Int(number as i64) } else { Self::Float(number) }
    }

    /// `None` if it fits neither 64 bits with a sign nor 64 without.
    pub(crate) fn whole(number: i128) -> Option<Self> {
        i64::try_from(number).map(Self::Int).or_else(|_| u64::try_from(number).map(Self::Large)).ok()
    }

    #[inline]
    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        let Self::Record(fields) = self else { return None };
        fields.iter().find(|(field, _)| same_text(field, name)).map(|(_, value)| value)
    }

    /// Whether it is null, a truth or a number.
    #[inline]
    fn is_plain(&self) -> bool {
        matches!(self, Self::Null | Self::Bool(_) | Self::Int(_) | Self::Large(_) | Self::Float(_))
    }

    pub(crate) fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Large(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn as_whole(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => Some(*number as i64),
            _ => None,
        }
    }

    /// A whole number of either size, unless it is held as a float.
    pub(crate) fn as_exact(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Large(number) => Some((*number).into()),
            _ => None,
        }
    }

    /// As `as_whole`, but of any size.
    pub(crate) fn as_wide(&self) -> Option<i128> {
        match self {
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => Some(*number as i128),
            _ => self.as_exact(),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// About how many bytes it holds outside itself. What is shared is counted each time.
    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        match self {
            Self::Text(text) if text.is_heap_allocated() => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => footprint_of_list(items),
            Self::Record(fields) => footprint_of_record(fields),
            _ => 0,
        }
    }

    /// The order of two numbers, two durations or two texts.
    pub(crate) fn order(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            _ => match self.as_number()?.partial_cmp(&other.as_number()?)? {
                // Whole numbers that differ can round to the same float.
                Ordering::Equal => Some(self.as_wide().cmp(&other.as_wide())),
                order => Some(order),
            },
        }
    }

    /// As it reads in a sentence: text in quotes, and nothing very long.
    pub(crate) fn quoted(&self) -> String {
        let whole = match self {
            Self::Text(text) => format!("{text:?}"),
            other => other.to_string(),
        };
        crate::lang::shorten(&whole, 80).into_owned()
    }
}

#[inline(never)]
fn footprint_of_list(items: &[Value]) -> usize {
    size_of_val(items) + items.iter().map(Value::footprint).sum::<usize>()
}

#[inline(never)]
fn footprint_of_record(fields: &[(SmolStr, Value)]) -> usize {
    size_of_val(fields) + fields.iter().map(|(name, value)| name.len() + value.footprint()).sum::<usize>()
}

/// Numbers are equal by size, and records whatever the order of their fields.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Record(a), Self::Record(b)) => {
                Arc::ptr_eq(a, b)
                    || a.len() == b.len() && a.iter().all(|(name, value)| other.field(name) == Some(value))
            }
            _ => self.order(other) == Some(Ordering::Equal),
        }
    }
}

/// As it appears inside a string: text bare, lists and records as JSON.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Int(number) => number.fmt(out),
            Self::Duration(micros) => {
                let sign = if *micros < 0 { "-" } else { "" };
                write!(out, "{sign}{}", crate::lang::Duration::from_micros(micros.unsigned_abs()))
            }
            Self::Bytes(bytes) => write!(out, "0x{}", hex::encode(bytes)),
            _ => out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or(Self::Large(number), Self::Int)
    }
}

impl From<crate::lang::Duration> for Value {
    fn from(length: crate::lang::Duration) -> Self {
        Self::Duration(length.micros().try_into().unwrap_or(i64::MAX))
    }
}

/// What MQTT 5 adds to a message, or what makes it an HTTP request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Properties {
    pub(crate) is_utf8: Option<bool>,
    pub(crate) expiry_seconds: Option<u32>,
    pub(crate) content_type: Option<String>,
    pub(crate) response_topic: Option<String>,
    pub(crate) correlation_data: Option<Vec<u8>>,
    pub(crate) user: Vec<(String, String)>,
    #[serde(skip)]
    pub(crate) request: Option<Box<HttpRequest>>,
}

impl Properties {
    /// About how many bytes they take on the wire.
    pub(crate) fn size(&self) -> usize {
        let texts = [&self.content_type, &self.response_topic].into_iter().flatten().map(|text| 3 + text.len());
        let pairs = self.user.iter().map(|(name, value)| 5 + name.len() + value.len());
        self.correlation_data.as_ref().map_or(0, |data| 3 + data.len()) + texts.chain(pairs).sum::<usize>()
    }

    /// About how many bytes of memory they take.
    pub(crate) fn footprint(&self) -> usize {
        let texts = [&self.content_type, &self.response_topic].into_iter().flatten().map(String::len);
        let pairs = self.user.iter().map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len());
        let parts = texts.chain(pairs).chain(self.request.as_deref().map(HttpRequest::footprint));
        size_of::<Self>() + self.correlation_data.as_ref().map_or(0, Vec::len) + parts.sum::<usize>()
    }
}
