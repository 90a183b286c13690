//! The records of a JSON array or of JSON Lines, each with its line.

use serde_json::value::RawValue;

use super::LineCounter;
use crate::lang::{Diagnostic, Result, Value};

/// A JSON file's records, not yet parsed, each with its line.
pub(crate) struct Records<'a> {
    file: &'a str,
    pub(crate) items: Vec<(u64, &'a str)>,
    /// The last line, if it holds only the start of a record.
    pub(crate) cut_off: Option<u64>,
}

/// Whether text starts as JSON records do, perhaps under a comment or a code fence. `[Header]` does not.
pub(crate) fn starts(text: &str) -> bool {
    let text = unwrapped(text).trim_start();
    let inside = text.strip_prefix('[').map(str::trim_start);
    text.starts_with('{') || inside.is_some_and(|rest| rest.is_empty() || rest.starts_with(['{', '[', ']']))
}

fn unwrapped(mut text: &str) -> &str {
    while ["//", "#", "```"].iter().any(|mark| text.trim_start().starts_with(mark)) {
        text = text.trim_start().trim_start_matches(|c| c != '\n' && c != '\r');
    }
    text.trim_end().strip_suffix("```").unwrap_or(text).trim_end_matches('\0')
}

impl<'a> Records<'a> {
    pub(crate) fn split(file: &'a str, text: &'a str) -> Result<Self> {
        let body = unwrapped(text);
        let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        let mut counter = LineCounter::new(text, 1);
        let mut records = Self { file, items: Vec::new(), cut_off: None };
        let mut stream = serde_json::Deserializer::from_str(body).into_iter::<&RawValue>();
        while let Some(next) = stream.next() {
            let raw = match next {
                Ok(raw) => raw.get(),
                Err(error) => {
                    let rest = body[stream.byte_offset()..].trim();
                    if error.is_eof() && !records.items.is_empty() && !rest.contains(['\n', '\r']) {
                        records.cut_off = Some(counter.line_at(offset(rest)));
                        break;
                    }
                    let above = text[..offset(body)].matches('\n').count();
                    return Err(broken(file, (above + error.line()) as u64, &error));
                }
            };
            // Some APIs give a list for each sensor, inside one list.
            for item in items_of(raw).into_iter().flat_map(items_of) {
                records.items.push((counter.line_at(offset(item)), item));
            }
        }
        Ok(records)
    }

    /// Calls `visit` with each record. A lone object around one list of records, as web APIs give, is that list.
    pub(crate) fn each(&self, mut visit: impl FnMut(u64, &Value)) -> Result<()> {
        for &(line, text) in &self.items {
            let value: Value = serde_json::from_str(text).map_err(|error| broken(self.file, line, &error))?;
            let list = if self.items.len() == 1 { wrapped(&value) } else { None };
            for record in list.unwrap_or(std::slice::from_ref(&value)) {
                visit(line, record);
            }
        }
        Ok(())
    }
}

/// The items of a list, or else the value itself.
fn items_of(raw: &str) -> Vec<&str> {
    let items = serde_json::from_str::<Vec<&RawValue>>(raw);
    items.map_or_else(|_| vec![raw], |items| items.into_iter().map(RawValue::get).collect())
}

fn wrapped(value: &Value) -> Option<&[Value]> {
    let Value::Record(fields) = value else { return None };
    let mut lists = fields.iter().filter_map(|(_, field)| match field {
        Value::List(items) if matches!(items.first(), Some(Value::Record(_))) => Some(&items[..]),
        _ => None,
    });
    if let (Some(only), None) = (lists.next(), lists.next()) { Some(only) } else { None }
}

/// Errors of syntax never quote the text, so they are safe to show.
fn broken(file: &str, line: u64, error: &serde_json::Error) -> Diagnostic {
    let why = error.to_string();
    let message = if error.is_eof() {
        "the file is truncated: its JSON stops before the end".to_owned()
    } else {
        format!("this is not valid JSON: {}", why.split(" at line ").next().unwrap_or(&why))
    };
    Diagnostic::new(message).at_line(file, line)
}
