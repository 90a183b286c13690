//! `packet`: all of a message but its topic and payload. Of an HTTP request, the same local is called `request`.
//!
//! Nearly every message has only flags, and nearly no rule reads them. So the local is a small number, and the record
//! is made from it only when an expression asks.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smol_str::SmolStr;

use super::{Function, TypeRule, pure};
use crate::lang::expr::{Expr, ExprKind, Scope, Type};
use crate::lang::{Duration, Payload, Properties, Span, Value};

const FIELDS: [(&str, Type); 8] = [
    ("qos", Type::Number),
    ("retain", Type::Bool),
    ("valid", Type::Bool),
    ("response_topic", Type::Text),
    ("correlation_data", Type::Any),
    ("content_type", Type::Text),
    ("expiry", Type::Duration),
    ("user_properties", Type::Any),
];

/// As `HttpRequest::record` has them.
const REQUEST_FIELDS: [(&str, Type); 6] = [
    ("method", Type::Text),
    ("path", Type::Text),
    ("query", Type::Any),
    ("headers", Type::Any),
    ("device", Type::Text),
    ("status", Type::Number),
];

/// A part of a packet that some forms of capture leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PacketPart {
    /// The QoS and the retain flag.
    Flags = 1,
    Properties = 2,
}

const RETAINED: i64 = 4;
const HAS_FORMAT: i64 = 8;
const VALID: i64 = 16;

static EXPAND: Function = pure("packet", &[TypeRule::Any], TypeRule::Any, |a, _| match &a[0] {
    Value::Int(flags) => Some(Ok(record(*flags, &Properties::default()))),
    other => Some(Ok(other.clone())),
});

/// The value of the local that `Scope::add_packet` declares.
#[inline]
pub(crate) fn packet(qos: u8, retain: bool, payload: &Payload, properties: Option<&Properties>) -> Value {
    let validity = payload.is_valid().map_or(0, |is_valid| HAS_FORMAT | (i64::from(is_valid) * VALID));
    let flags = i64::from(qos) | (i64::from(retain) * RETAINED) | validity;
    properties.map_or(Value::Int(flags), |properties| record(flags, properties))
}

#[cold]
fn record(flags: i64, properties: &Properties) -> Value {
    let text = |text: &Option<String>| text.as_ref().map_or(Value::Null, Value::text);
    let data = |bytes: &Vec<u8>| std::str::from_utf8(bytes).map_or(Value::Bytes(bytes[..].into()), Value::text);
    let values = [
        Value::Int(flags & 3),
        Value::Bool(flags & RETAINED != 0),
        if flags & HAS_FORMAT == 0 { Value::Null } else { Value::Bool(flags & VALID != 0) },
        text(&properties.response_topic),
        properties.correlation_data.as_ref().map_or(Value::Null, data),
        text(&properties.content_type),
        properties.expiry_seconds.map_or(Value::Null, |seconds| Duration::from_secs(seconds.into()).into()),
        Value::of_pairs(&properties.user),
    ];
    Value::Record(FIELDS.into_iter().map(|(name, _)| SmolStr::new_static(name)).zip(values).collect())
}

impl ExprKind {
    pub(in crate::lang::expr) fn is_packet(&self) -> bool {
        matches!(self, Self::Call(function, _) if std::ptr::eq(*function, &EXPAND))
    }
}

impl Scope {
    /// Adds a local, whose value is `Publication::packet`. A name of the user's own keeps its meaning.
    pub(crate) fn add_packet(&mut self, name: &str) {
        self.add_expanded(name, &FIELDS);
    }

    /// The same for an HTTP request.
    pub(crate) fn add_request(&mut self, name: &str) {
        self.add_expanded(name, &REQUEST_FIELDS);
    }

    fn add_expanded(&mut self, name: &str, fields: &[(&str, Type)]) {
        let local = Expr { kind: ExprKind::Local(self.locals), ty: Type::Any, span: Span::default() };
        self.locals += 1;
        if self.find(name).is_none_or(|(kind, _)| kind.is_packet()) {
            let fields: Arc<[_]> = fields.iter().map(|(name, ty)| ((*name).into(), ty.clone())).collect();
            self.names.push((name.into(), ExprKind::Call(&EXPAND, vec![local]), Type::Record(fields)));
        }
    }

    pub(in crate::lang::expr) fn note_packet_field(&self, field: &str) {
        let part = match field {
            "qos" | "retain" => PacketPart::Flags,
            "valid" => return,
            _ => PacketPart::Properties,
        };
        self.packet_parts.fetch_or(part as u8, Ordering::Relaxed);
    }

    /// The parts that expressions have read since the last call, in this scope or one made from it.
    pub(crate) fn take_packet_parts(&self) -> Vec<PacketPart> {
        let bits = self.packet_parts.swap(0, Ordering::Relaxed);
        [PacketPart::Flags, PacketPart::Properties].into_iter().filter(|part| bits & *part as u8 != 0).collect()
    }

    /// Whether any expression so far, in this scope or one made from it, has read a packet.
    pub(crate) fn has_read_packets(&self) -> bool {
        self.reads_packets.load(Ordering::Relaxed)
    }
}
