//! Values to and from CBOR (RFC 8949).

use ciborium::Value as Cbor;
use smol_str::SmolStr;

use super::{as_real, real, whole};
use crate::lang::value::Value;
use crate::lang::value::json::last_of_each_name;

/// As deep as JSON is read.
const DEEPEST: usize = 128;

pub(super) fn encode(value: &Value) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    ciborium::into_writer(&to_cbor(value), &mut bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

pub(super) fn decode(mut bytes: &[u8]) -> Result<Value, String> {
    match ciborium::de::from_reader_with_recursion_limit(&mut bytes, DEEPEST) {
        Ok(cbor) if bytes.is_empty() => Ok(from_cbor(cbor)),
        Ok(_) => Err("not CBOR: more follows its first item".into()),
        Err(ciborium::de::Error::Io(_)) => Err("not CBOR: it ends too soon".into()),
        Err(ciborium::de::Error::RecursionLimitExceeded) => Err(format!("CBOR nested more than {DEEPEST} deep")),
        Err(_) => Err("not CBOR".into()),
    }
}

fn to_cbor(value: &Value) -> Cbor {
    match value {
        Value::Null => Cbor::Null,
        Value::Bool(flag) => Cbor::Bool(*flag),
        Value::Int(number) => (*number).into(),
        Value::Large(number) => (*number).into(),
        Value::Float(number) => Cbor::Float(*number),
        Value::Duration(_) => to_cbor(&Value::number(as_real(value).unwrap_or_default())),
        Value::Text(text) => text.as_str().into(),
        Value::Bytes(bytes) => Cbor::Bytes(bytes.to_vec()),
        Value::List(items) => Cbor::Array(items.iter().map(to_cbor).collect()),
        Value::Record(fields) => Cbor::Map(fields.iter().map(|(name, value)| (key(name), to_cbor(value))).collect()),
    }
}

/// Small devices number their fields, as SenML does, so a name that is a whole number is sent as one.
fn key(name: &str) -> Cbor {
    let number = name.parse::<i128>().ok().filter(|number| number.to_string() == name).and_then(Value::whole);
    number.map_or_else(|| name.into(), |number| to_cbor(&number))
}

fn from_cbor(cbor: Cbor) -> Value {
    match cbor {
        Cbor::Bool(flag) => Value::Bool(flag),
        Cbor::Integer(number) => whole(number.into()),
        Cbor::Float(number) => real(number),
        Cbor::Text(text) => Value::text(text),
        Cbor::Bytes(bytes) => Value::Bytes(bytes.into()),
        Cbor::Tag(_, inner) => from_cbor(*inner),
        Cbor::Array(items) => Value::List(items.into_iter().map(from_cbor).collect()),
        Cbor::Map(entries) => {
            let field = |(name, value)| (SmolStr::from(from_cbor(name).to_string()), from_cbor(value));
            Value::Record(last_of_each_name(entries.into_iter().map(field).collect()).into())
        }
        _ => Value::Null,
    }
}
