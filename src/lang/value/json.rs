//! Values to and from JSON.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use super::Value;

/// JSON has no durations or bytes, so they become seconds and hex.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(number) => out.serialize_i64(*number),
            Self::Large(number) => out.serialize_u64(*number),
            Self::Float(number) => out.serialize_f64(*number),
            Self::Duration(micros) => Self::number(*micros as f64 / 1e6).serialize(out),
            Self::Text(text) => out.serialize_str(text),
            Self::Bytes(bytes) => out.serialize_str(&hex::encode(bytes)),
            Self::List(items) => out.collect_seq(items.iter()),
            Self::Record(fields) => out.collect_map(fields.iter().map(|(name, value)| (name.as_str(), value))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((name, value)) = input.next_entry()? {
            if let Value::Text(name) = name {
                fields.push((name, value));
            }
        }
        Ok(Value::Record(last_of_each_name(fields).into()))
    }
}

/// A repeated name keeps its last value, as it does in most JSON readers.
pub(super) fn last_of_each_name(fields: Vec<(SmolStr, Value)>) -> Vec<(SmolStr, Value)> {
    const FEW: usize = 16;
    let repeats = |at: usize| fields[..at].iter().any(|(name, _)| *name == fields[at].0);
    if fields.len() <= FEW && !(0..fields.len()).any(repeats) {
        return fields;
    }
    let last: FxHashMap<SmolStr, usize> = fields.iter().enumerate().map(|(at, (name, _))| (name.clone(), at)).collect();
    fields.into_iter().enumerate().filter(|(at, (name, _))| last[name] == *at).map(|(_, field)| field).collect()
}
