//! Values to and from Protocol Buffers, by a message's descriptor.

use std::fmt::Display;

use prost_reflect::prost::Message;
use prost_reflect::prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{
    Cardinality, DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Wire,
};
use smol_str::SmolStr;

use super::{as_real, as_whole, real, single, whole};
use crate::lang::value::Value;

pub(super) fn encode(descriptor: &MessageDescriptor, value: &Value) -> Result<Vec<u8>, String> {
    write_message(descriptor, value, &"payload")
}

pub(super) fn decode(descriptor: &MessageDescriptor, bytes: &[u8]) -> Result<Value, String> {
    let message = DynamicMessage::decode(descriptor.clone(), bytes).map_err(|error| error.to_string());
    message.and_then(|message| from_message(&message)).map_err(|why| {
        format!("not a `{}`: {}", descriptor.name(), why.trim_start_matches("failed to decode Protobuf message: "))
    })
}

/// Written a field at a time, since the library would write a map in a different order on each run.
/// A field that is null is left out.
fn write_message(descriptor: &MessageDescriptor, value: &Value, path: &dyn Display) -> Result<Vec<u8>, String> {
    let Value::Record(fields) = value else {
        return Err(format!("`{path}` must have the fields of a `{}`, not be {}", descriptor.name(), value.quoted()));
    };
    if let Some((name, _)) = fields.iter().find(|(name, _)| descriptor.get_field_by_name(name).is_none()) {
        return Err(format!("a `{}` has no field `{name}`", descriptor.name()));
    }
    let given = |field: &FieldDescriptor| value.field(field.name()).filter(|value| !matches!(value, Value::Null));
    for oneof in descriptor.oneofs() {
        if let [a, b, ..] = &oneof.fields().filter(|field| given(field).is_some()).collect::<Vec<_>>()[..] {
            return Err(format!("`{path}` can have `{}` or `{}`, not both", a.name(), b.name()));
        }
    }
    let mut out = Vec::new();
    for field in descriptor.fields() {
        match given(&field) {
            Some(value) => write_field(&field, value, &format_args!("{path}.{}", field.name()), &mut out)?,
            None if is_required(&field) => return Err(format!("`{path}` needs its required `{}`", field.name())),
            None => {}
        }
    }
    Ok(out)
}

fn is_required(field: &FieldDescriptor) -> bool {
    field.cardinality() == Cardinality::Required
}

fn write_field(field: &FieldDescriptor, value: &Value, path: &dyn Display, out: &mut Vec<u8>) -> Result<(), String> {
    let kind = field.kind();
    let items = match (&kind, value) {
        (Kind::Message(entry), Value::Record(entries)) if field.is_map() => {
            let is_text = entry.map_entry_key_field().kind() == Kind::String;
            let entry = |(name, value): &(SmolStr, Value)| {
                let text = Value::Text(name.clone());
                let key = if is_text { text } else { serde_json::from_str(name).unwrap_or(text) };
                Value::Record([("key".into(), key), ("value".into(), value.clone())].into())
            };
            entries.iter().map(entry).collect()
        }
        (_, Value::List(items)) if field.is_list() => items.to_vec(),
        _ if field.is_map() => return Err(format!("`{path}` must be keys and values, not {}", value.quoted())),
        _ if field.is_list() => return Err(format!("`{path}` must be a list, not {}", value.quoted())),
        _ => vec![value.clone()],
    };
    let Kind::Message(inner) = &kind else {
        let mut wires = items.iter().map(|item| to_single(&kind, item, path)).collect::<Result<Vec<_>, _>>()?;
        let wire = if field.is_list() { Wire::List(wires) } else { wires.remove(0) };
        let mut alone = DynamicMessage::new(field.parent_message().clone());
        alone.try_set_field(field, wire).map_err(|error| error.to_string())?;
        return alone.encode(out).map_err(|error| error.to_string());
    };
    for item in &items {
        let bytes = write_message(inner, item, path)?;
        if field.is_group() {
            encode_key(field.number(), WireType::StartGroup, out);
            out.extend(bytes);
            encode_key(field.number(), WireType::EndGroup, out);
        } else {
            encode_key(field.number(), WireType::LengthDelimited, out);
            encode_varint(bytes.len() as u64, out);
            out.extend(bytes);
        }
    }
    Ok(())
}

fn to_single(kind: &Kind, value: &Value, path: &dyn Display) -> Result<Wire, String> {
    fn fitting<T: TryFrom<i128>>(value: &Value) -> Option<T> {
        as_whole(value)?.try_into().ok()
    }
    let wire = match (kind, value) {
        (Kind::Double, _) => as_real(value).map(Wire::F64),
        (Kind::Float, _) => as_real(value).map(|number| number as f32).filter(|it| it.is_finite()).map(Wire::F32),
        (Kind::Int32 | Kind::Sint32 | Kind::Sfixed32, _) => fitting(value).map(Wire::I32),
        (Kind::Int64 | Kind::Sint64 | Kind::Sfixed64, _) => fitting(value).map(Wire::I64),
        (Kind::Uint32 | Kind::Fixed32, _) => fitting(value).map(Wire::U32),
        (Kind::Uint64 | Kind::Fixed64, _) => fitting(value).map(Wire::U64),
        (Kind::Bool, Value::Bool(flag)) => Some(Wire::Bool(*flag)),
        (Kind::String, Value::Text(text)) => Some(Wire::String(text.to_string())),
        (Kind::Bytes, Value::Bytes(bytes)) => Some(Wire::Bytes(bytes.to_vec().into())),
        (Kind::Bytes, Value::Text(text)) => Some(Wire::Bytes(text.as_bytes().to_vec().into())),
        (Kind::Enum(choices), Value::Text(name)) => {
            choices.get_value_by_name(name).map(|choice| Wire::EnumNumber(choice.number()))
        }
        (Kind::Enum(_), _) => fitting(value).map(Wire::EnumNumber),
        _ => None,
    };
    wire.ok_or_else(|| format!("`{path}` is of type {kind:?}, which cannot hold {}", value.quoted()))
}

/// A field whose absence the wire can tell is missing when it was not sent. Any other has its default.
fn from_message(message: &DynamicMessage) -> Result<Value, String> {
    let descriptor = message.descriptor();
    if let Some(field) = descriptor.fields().find(|field| is_required(field) && !message.has_field(field)) {
        return Err(format!("the required `{}` is missing", field.name()));
    }
    let given = descriptor.fields().filter(|field| !field.supports_presence() || message.has_field(field));
    let field =
        |field: FieldDescriptor| Ok((field.name().into(), from_wire(&field.kind(), &message.get_field(&field))?));
    given.map(field).collect::<Result<_, _>>().map(Value::Record)
}

fn from_wire(kind: &Kind, wire: &Wire) -> Result<Value, String> {
    Ok(match wire {
        Wire::Bool(flag) => Value::Bool(*flag),
        Wire::I32(number) => Value::Int((*number).into()),
        Wire::I64(number) => Value::Int(*number),
        Wire::U32(number) => Value::Int((*number).into()),
        Wire::U64(number) => whole((*number).into()),
        Wire::F32(number) => single(*number),
        Wire::F64(number) => real(*number),
        Wire::String(text) => Value::text(text),
        Wire::Bytes(bytes) => Value::Bytes(bytes[..].into()),
        Wire::EnumNumber(number) => {
            let choice = kind.as_enum().and_then(|choices| choices.get_value(*number));
            choice.map_or(Value::Int((*number).into()), |choice| Value::text(choice.name()))
        }
        Wire::Message(message) => from_message(message)?,
        Wire::List(items) => Value::List(items.iter().map(|item| from_wire(kind, item)).collect::<Result<_, _>>()?),
        Wire::Map(entries) => {
            let kind = kind.as_message().map_or(Kind::Bytes, |entry| entry.map_entry_value_field().kind());
            let mut entries: Vec<(&MapKey, &Wire)> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let entry = |(key, value): (&MapKey, &Wire)| {
                Ok((from_wire(&kind, &key.clone().into())?.to_string().into(), from_wire(&kind, value)?))
            };
            Value::Record(entries.into_iter().map(entry).collect::<Result<_, String>>()?)
        }
    })
}
