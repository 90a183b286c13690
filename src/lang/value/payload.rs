//! A message's body: bytes on the wire, and the value that rules see as `msg`.

use std::borrow::Cow;
use std::fmt;

use super::Value;

/// A message's body, both as bytes and as a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Payload {
    value: Value,
    wire: WireBytes,
}

/// The bytes of a payload. It has two variants and not three, so that it is no larger than a pointer to them.
#[derive(Clone, Debug, PartialEq)]
enum WireBytes {
    Given(Box<[u8]>),
    /// With no format, the bytes are simply `value`: text and bytes as they are, and anything else as compact JSON.
    Formatted(Option<Box<Formatted>>),
}

#[derive(Clone, Debug, PartialEq)]
struct Formatted {
    bytes: Vec<u8>,
    /// Whether a person can read the bytes as they are.
    is_plain: bool,
    /// How it departs from its format or its schema.
    problem: Option<String>,
}

impl Payload {
    /// JSON if the bytes are JSON, else text if they are UTF-8, else bytes.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        if let Ok(value) = serde_json::from_slice(bytes) {
            return Self { value, wire: WireBytes::Given(bytes.into()) };
        }
        let value = std::str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.into()), Value::text);
        Self { value, wire: WireBytes::Formatted(None) }
    }

    /// Text and bytes are sent as they are, and anything else as JSON.
    ///
    /// The result's value is what a receiver would decode, so a bus need not make the bytes.
    #[inline]
    pub(crate) fn from_value(value: Value) -> Self {
        match &value {
            Value::Text(text) => Self::from_bytes(text.as_bytes()),
            Value::Bytes(bytes) => Self::from_bytes(bytes),
            _ if survives_json(&value, 0) => Self { value, wire: WireBytes::Formatted(None) },
            _ => Self::from_bytes(&compact(&value)),
        }
    }

    /// Text that stays text, even if it spells JSON. No message can have such a payload.
    pub(crate) fn verbatim(text: &str) -> Self {
        Self { value: Value::text(text), wire: WireBytes::Formatted(None) }
    }

    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    pub(super) fn decoded(value: Value, bytes: Vec<u8>, is_plain: bool, problem: Option<String>) -> Self {
        Self { value, wire: WireBytes::Formatted(Some(Box::new(Formatted { bytes, is_plain, problem }))) }
    }

    fn formatted(&self) -> Option<&Formatted> {
        if let WireBytes::Formatted(formatted) = &self.wire { formatted.as_deref() } else { None }
    }

    fn spelt(&self) -> Option<&[u8]> {
        match (&self.wire, &self.value) {
            (WireBytes::Given(bytes), _) => Some(bytes),
            (WireBytes::Formatted(Some(formatted)), _) => Some(&formatted.bytes),
            (WireBytes::Formatted(None), Value::Text(text)) => Some(text.as_bytes()),
            (WireBytes::Formatted(None), Value::Bytes(bytes)) => Some(bytes),
            (WireBytes::Formatted(None), _) => None,
        }
    }

    /// About how many bytes of memory it holds, as bytes and as a value.
    pub(crate) fn footprint(&self) -> usize {
        let apart = match &self.wire {
            WireBytes::Given(bytes) => bytes.len(),
            WireBytes::Formatted(formatted) => formatted.as_ref().map_or(0, |formatted| formatted.bytes.len()),
        };
        apart + self.value.footprint()
    }

    pub(crate) fn bytes(&self) -> Cow<'_, [u8]> {
        self.spelt().map_or_else(|| Cow::Owned(compact(&self.value)), Cow::Borrowed)
    }

    /// Whether `from_value(self.value())` gives these same bytes as JSON.
    pub(crate) fn is_compact_json(&self) -> bool {
        !matches!(self.value, Value::Text(_) | Value::Bytes(_))
            && self.spelt().is_none_or(|bytes| bytes == compact(&self.value))
    }

    /// Whether it fits its topic's format and schema. `None` if it was read by no format.
    pub(crate) fn is_valid(&self) -> Option<bool> {
        self.formatted().map(|formatted| formatted.problem.is_none())
    }

    pub(crate) fn problem(&self) -> Option<&str> {
        self.formatted()?.problem.as_deref()
    }

    /// Whether only its format can tell the value from the bytes.
    pub(crate) fn is_binary(&self) -> bool {
        self.formatted().is_some_and(|formatted| !formatted.is_plain)
    }
}

fn compact(value: &Value) -> Vec<u8> {
    serde_json::to_vec(value).expect("every value has a JSON form")
}

fn survives_json(value: &Value, depth: usize) -> bool {
    // Well inside the depth at which the JSON reader gives up.
    const DEEPEST: usize = 64;
    match value {
        Value::Duration(_) | Value::Bytes(_) => false,
        Value::List(items) => depth < DEEPEST && items.iter().all(|item| survives_json(item, depth + 1)),
        Value::Record(fields) => {
            depth < DEEPEST && fields.iter().all(|(_, item)| item.is_plain() || survives_json(item, depth + 1))
        }
        _ => true,
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Bytes(_) => self.value.fmt(out),
            _ if self.is_binary() => self.value.fmt(out),
            _ => out.write_str(&String::from_utf8_lossy(&self.bytes())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_sent_bare() {
        let payload = Payload::from_value(Value::text("ON"));
        assert_eq!(&*payload.bytes(), b"ON");
        assert_eq!(payload.value(), &Value::text("ON"));
    }

    #[test]
    fn a_payload_holds_what_its_receiver_would_decode() {
        let record = Value::Record([("age".into(), Value::Duration(1_500_000))].into());
        for sent in [Value::text("42"), Value::Float(0.1), record, Value::Bytes([0xff].into()), Value::text("")] {
            let payload = Payload::from_value(sent);
            assert_eq!(payload.value(), Payload::from_bytes(&payload.bytes()).value());
        }
        assert_eq!(Payload::from_value(Value::text("42")).value(), &Value::Int(42));
    }

    #[test]
    fn a_repeated_field_keeps_its_last_value() {
        assert_eq!(Payload::from_bytes(br#"{"a":1,"a":2}"#).value().field("a"), Some(&Value::Int(2)));
    }
}
