//! Users' text and values, spelt so that a scenario or a log reads them back unchanged.

use std::path::{Component, Path, PathBuf};

use crate::trace::Publication;
use crate::value::Value;

/// A YAML string. JSON's escapes are YAML's too, but YAML forbids more characters.
pub(super) fn quoted(text: &str) -> String {
    let escaped = serde_json::json!(text).to_string();
    let spell = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    escaped.chars().map(spell).collect()
}

/// For a place where `${...}` would be worked out.
pub(super) fn literal(text: &str) -> String {
    quoted(&text.replace("${", "$${"))
}

pub(super) fn value(shown: &Value) -> String {
    match shown {
        Value::List(items) => format!("[{}]", items.iter().map(value).collect::<Vec<_>>().join(", ")),
        Value::Record(fields) => {
            let fields = fields.iter().map(|(name, field)| format!("{}: {}", quoted(name), value(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Value::Text(text) => literal(text),
        other => other.to_string(),
    }
}

pub(super) fn message(message: &Publication) -> String {
    let payload = match message.payload.value() {
        _ if message.payload.bytes().is_empty() => String::new(),
        Value::Text(_) => format!(", payload: {}", literal(&message.payload.to_string())),
        other => format!(", payload: {}", value(other)),
    };
    let qos = if message.qos > 0 { format!(", qos: {}", message.qos) } else { String::new() };
    let retain = if message.retain { ", retain: true" } else { "" };
    format!("{{topic: {}{payload}{qos}{retain}}}", literal(&message.topic))
}

pub(super) fn csv_field(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.into() }
}

/// The way from `folder` to `file`, which both exist.
pub(super) fn relative(folder: &Path, file: &Path) -> std::io::Result<String> {
    let (folder, file) = (folder.canonicalize()?, file.canonicalize()?);
    let shared = folder.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    Ok(up.chain(file.components().skip(shared)).collect::<PathBuf>().display().to_string())
}
