//! The functions that work on bytes, for a binary field inside a larger payload.

use super::CallResult;
use crate::lang::expr::Cause;
use crate::lang::expr::eval::bounded;
use crate::lang::{Encoding, Packing, Value};

/// Text stands for its UTF-8.
fn bytes_of(value: &Value) -> Option<&[u8]> {
    if let Value::Bytes(bytes) = value { Some(bytes) } else { value.as_text().map(str::as_bytes) }
}

pub(super) fn spell(encoding: Encoding, value: &Value) -> CallResult {
    let bytes = bytes_of(value)?;
    Some(bounded(bytes.len()).map(|()| Value::text(encoding.spell(bytes))))
}

pub(super) fn from_base64(text: &Value) -> CallResult {
    Some(Ok(Value::Bytes(Encoding::Base64.read(text.as_text()?.as_bytes()).ok()?.into())))
}

pub(super) fn utf8(value: &Value) -> CallResult {
    Some(Ok(Value::text(std::str::from_utf8(bytes_of(value)?).ok()?)))
}

fn with_packing(fields: &Value, work: impl FnOnce(Packing) -> Result<Value, String>) -> CallResult {
    let packing = Packing::parse(fields.as_text()?.split(',')).map_err(|(_, why)| (Cause::Logic, why));
    Some(packing.and_then(|packing| work(packing).map_err(|why| (Cause::Data, why))))
}

pub(super) fn pack(arguments: &[Value]) -> CallResult {
    with_packing(&arguments[0], |packing| Ok(Value::Bytes(packing.pack(&arguments[1..])?.into())))
}

pub(super) fn unpack(arguments: &[Value]) -> CallResult {
    let bytes = bytes_of(&arguments[1])?;
    with_packing(&arguments[0], |packing| Ok(Value::List(packing.unpack(bytes)?.into())))
}
