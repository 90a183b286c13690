//! Users' text and values, spelt so that a scenario or a log reads them back unchanged.

use std::path::{Component, Path, PathBuf};

use crate::lang::Value;
use crate::mqtt::Publication;

/// A YAML string. JSON's escapes are YAML's too, but YAML forbids more characters.
pub(in crate::campaign) fn quoted(text: &str) -> String {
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
pub(in crate::campaign) fn literal(text: &str) -> String {
    quoted(&text.replace("${", "$${"))
}

pub(in crate::campaign) fn value(shown: &Value) -> String {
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

pub(in crate::campaign) fn message(message: &Publication) -> String {
    let payload = match message.payload.value() {
        _ if message.payload.bytes().is_empty() => String::new(),
        Value::Text(_) => format!(", payload: {}", literal(&message.payload.to_string())),
        other => format!(", payload: {}", value(other)),
    };
    let qos = if message.qos > 0 { format!(", qos: {}", message.qos) } else { String::new() };
    let retain = if message.retain { ", retain: true" } else { "" };
    format!("{{topic: {}{payload}{qos}{retain}}}", literal(&message.topic))
}

pub(in crate::campaign) fn csv_field(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.into() }
}

/// The way from `folder` to `file`, which both exist.
pub(in crate::campaign) fn relative(folder: &Path, file: &Path) -> std::io::Result<String> {
    Ok(path_between(&folder.canonicalize()?, &file.canonicalize()?))
}

/// As `relative`, for paths that are canonical already.
pub(in crate::campaign) fn path_between(folder: &Path, file: &Path) -> String {
    let shared = folder.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(file.components().skip(shared)).collect::<PathBuf>().display().to_string()
}

/// A top-level key with its entries under it, or nothing if it has none.
pub(in crate::campaign) fn section(heading: &str, entries: impl IntoIterator<Item = String>) -> Option<String> {
    let entries: String = entries.into_iter().map(|entry| format!("\n  {entry}")).collect();
    (!entries.is_empty()).then(|| format!("\n{heading}{entries}"))
}

/// For a comment, which ends at anything that YAML takes for a line's end.
pub(in crate::campaign) fn remark(text: &str) -> String {
    crate::lang::printable(text).replace(['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'], " ")
}

/// As an expression spells it, for a value with no record in it.
pub(in crate::campaign) fn term(value: &Value) -> Option<String> {
    Some(match value {
        Value::Record(_) => return None,
        Value::List(items) => format!("[{}]", items.iter().map(term).collect::<Option<Vec<_>>>()?.join(", ")),
        Value::Bytes(bytes) => format!("bytes('{}')", hex::encode(bytes)),
        Value::Text(text) => {
            let escaped = text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\t', r"\t");
            format!("'{}'", escaped.replace("${", "$' + '{"))
        }
        other => other.to_string(),
    })
}

/// The conditions for `subject` to be `value`. A record may have more fields, and one that it lacks is no error.
pub(in crate::campaign) fn equality(subject: &str, value: &Value) -> Vec<String> {
    let is_inner = subject.ends_with(']');
    match (term(value), value) {
        (Some(term), _) if is_inner => vec![format!("default({subject}, null) == {term}")],
        (Some(term), _) => vec![format!("{subject} == {term}")],
        (_, Value::List(items)) => {
            let whole = if is_inner { format!("default({subject}, [])") } else { subject.into() };
            let each = items.iter().enumerate().flat_map(|(at, item)| equality(&format!("{subject}[{at}]"), item));
            [format!("len({whole}) == {}", items.len())].into_iter().chain(each).collect()
        }
        (_, Value::Record(fields)) => {
            let key = |name: &str| term(&Value::text(name)).unwrap_or_default();
            fields.iter().flat_map(|(name, field)| equality(&format!("{subject}[{}]", key(name)), field)).collect()
        }
        _ => Vec::new(),
    }
}
