//! How the payloads on a topic are laid out, where that is not plain JSON or text.

mod cbor;
mod packed;
mod protobuf;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use smol_str::SmolStr;

use super::{Payload, Value};
use crate::lang::{Filter, shorten};

pub(crate) use packed::Packing;

/// Each topic's payload format: the first whose filter matches.
#[derive(Debug, Default)]
pub(crate) struct Formats(pub(crate) Vec<(Filter, PayloadFormat)>);

/// How the payloads on some topics are encoded and checked.
#[derive(Debug)]
pub(crate) struct PayloadFormat {
    pub(crate) layout: PayloadLayout,
    /// The text that the layout's bytes travel as, if they do not travel bare.
    pub(crate) encoding: Option<Encoding>,
    /// A JSON Schema for the decoded value.
    pub(crate) schema: Option<jsonschema::Validator>,
}

/// How a value is laid out as bytes.
#[derive(Debug)]
pub(crate) enum PayloadLayout {
    Json,
    Text,
    Bytes,
    Cbor,
    Packed(Vec<SmolStr>, Packing),
    Protobuf(prost_reflect::MessageDescriptor),
}

/// A way to write bytes as text.
#[derive(Clone, Copy, Debug, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Encoding {
    Hex,
    Base64,
}

impl Formats {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn of(&self, topic: &str) -> Option<&PayloadFormat> {
        self.0.iter().find(|(filter, _)| filter.matches(topic)).map(|(_, format)| format)
    }

    /// Reads a payload by its topic's format, unless that has been done.
    pub(crate) fn decode(&self, topic: &str, payload: &mut Payload) {
        if payload.is_valid().is_none()
            && let Some(format) = self.of(topic)
        {
            *payload = format.decode(payload.bytes().into_owned());
        }
    }
}

impl PayloadFormat {
    /// Bytes are taken to be laid out already, which is how a test sends a damaged payload.
    pub(crate) fn encode(&self, value: &Value) -> Result<Payload, String> {
        let bytes = match (&self.layout, value) {
            (_, Value::Bytes(bytes)) => bytes.to_vec(),
            (PayloadLayout::Json | PayloadLayout::Text | PayloadLayout::Bytes, _) => {
                Payload::from_value(value.clone()).bytes().into_owned()
            }
            (PayloadLayout::Cbor, _) => cbor::encode(value)?,
            (PayloadLayout::Packed(names, packing), _) => packing.pack_record(names, value)?,
            (PayloadLayout::Protobuf(message), _) => protobuf::encode(message, value)?,
        };
        Ok(self.decode(self.encoding.map_or_else(|| bytes.clone(), |encoding| encoding.spell(&bytes).into_bytes())))
    }

    fn decode(&self, wire: Vec<u8>) -> Payload {
        let is_plain = matches!(self.layout, PayloadLayout::Json | PayloadLayout::Text) && self.encoding.is_none();
        let (value, problem) = match self.read(&wire) {
            Ok(value) => {
                let problem = self.schema.as_ref().and_then(|schema| breach(schema, &value));
                (value, problem)
            }
            Err(why) if is_plain => (Payload::from_bytes(&wire).value().clone(), Some(why)),
            Err(why) => (Value::Bytes(wire[..].into()), Some(why)),
        };
        Payload::decoded(value, wire, is_plain, problem)
    }

    fn read(&self, wire: &[u8]) -> Result<Value, String> {
        let unspelt = self.encoding.map(|encoding| encoding.read(wire)).transpose()?;
        let bytes = unspelt.as_deref().unwrap_or(wire);
        match &self.layout {
            PayloadLayout::Json => serde_json::from_slice(bytes).map_err(|error| format!("not JSON: {error}")),
            PayloadLayout::Text => std::str::from_utf8(bytes).map(Value::text).map_err(|_| "not UTF-8".into()),
            PayloadLayout::Bytes => Ok(Value::Bytes(bytes.into())),
            PayloadLayout::Cbor => cbor::decode(bytes),
            PayloadLayout::Packed(names, packing) => {
                Ok(Value::Record(names.iter().cloned().zip(packing.unpack(bytes)?).collect()))
            }
            PayloadLayout::Protobuf(message) => protobuf::decode(message, bytes),
        }
    }
}

/// The first way in which `value` breaks the schema.
fn breach(schema: &jsonschema::Validator, value: &Value) -> Option<String> {
    let json = serde_json::to_value(value).expect("every value has a JSON form");
    let error = schema.validate(&json).err()?;
    let path = error.instance_path().to_string();
    let at = if path.is_empty() { String::new() } else { format!(" at {}", shorten(&path, 80)) };
    Some(format!("breaks its schema{at}: {}", shorten(&error.masked_with("the value").to_string(), 200)))
}

impl Encoding {
    pub(crate) fn spell(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => hex::encode(bytes),
            Self::Base64 => STANDARD.encode(bytes),
        }
    }

    /// Base64 may be in either alphabet, padded or not.
    pub(crate) fn read(self, text: &[u8]) -> Result<Vec<u8>, String> {
        let text = text.trim_ascii();
        match self {
            Self::Hex => hex::decode(text).map_err(|_| "not hex".into()),
            Self::Base64 => STANDARD_PAD_INDIFFERENT
                .decode(text)
                .or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text))
                .map_err(|_| "not base64".into()),
        }
    }
}

/// Values hold only finite numbers, so any other is null.
fn real(number: f64) -> Value {
    if number.is_finite() { Value::Float(number) } else { Value::Null }
}

/// By way of its shortest decimal spelling, so that 21.3 sent as a float reads as 21.3.
fn single(number: f32) -> Value {
    real(number.to_string().parse().unwrap_or(f64::NAN))
}

/// As in JSON, one beyond 64 bits is the nearest float.
fn whole(number: i128) -> Value {
    Value::whole(number).unwrap_or(Value::Float(number as f64))
}

/// The other way round. A length of time is its seconds, as in JSON.
fn as_real(value: &Value) -> Option<f64> {
    if let Value::Duration(micros) = value { Some(*micros as f64 / 1e6) } else { value.as_number() }
}

fn as_whole(value: &Value) -> Option<i128> {
    value.as_exact().or_else(|| Value::Float(as_real(value)?).as_wide())
}
