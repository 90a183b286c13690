//! Gives a column one type, from all of its cells.

use serde::Deserialize;

use crate::data::table::{Cell, LineTally, words};
use crate::lang::decimal::{self, Decimal, is_number};
use crate::lang::{Diagnostic, Value, shorten};

/// What programs write for a missing value. These say nothing of a column's type.
const MISSING: [&str; 9] = ["na", "n/a", "nan", "null", "none", "unknown", "unavailable", "error", "-"];

/// What a column's cells are read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnType {
    #[serde(alias = "string")]
    Text,
    Number,
    #[serde(alias = "bool")]
    Boolean,
}

impl ColumnType {
    /// `None` for a cell that is not of this type.
    pub(super) fn read(self, text: &str, decimal: Decimal) -> Option<Value> {
        match self {
            Self::Text => Some(Value::text(text)),
            Self::Number => {
                let whole = text.parse::<i128>().ok().and_then(Value::whole);
                whole.or_else(|| decimal::number(text, decimal).map(Value::Float))
            }
            Self::Boolean => {
                boolean(text).or_else(|| Some(text.parse::<u8>().ok().filter(|bit| *bit < 2)? == 1)).map(Value::Bool)
            }
        }
    }

    /// For the cells that `read` could not.
    pub(super) fn warning(self, file: &str, name: &str, others: LineTally) -> Option<Diagnostic> {
        let kind = if self == Self::Number { "numbers" } else { "true and false" };
        others.warning(file, "cell", |cells| format!("column `{name}` holds {kind}, and {cells} kept as text"))
    }
}

fn boolean(text: &str) -> Option<bool> {
    [false, true].into_iter().find(|value| text.eq_ignore_ascii_case(if *value { "true" } else { "false" }))
}

/// What a column's cells show of its type.
#[derive(Default)]
pub(super) struct TypeEvidence {
    numbers: u64,
    booleans: u64,
    others: u64,
    /// The first list, version or id. Those beside it only look like numbers.
    code: Option<Cell>,
    /// The first cell with several commas that reads as a number, or else the first whose items are all as long.
    grouped: Option<Cell>,
    has_point: bool,
}

impl TypeEvidence {
    pub(super) fn see(&mut self, line: u64, text: &str) {
        let is_code = is_code(text);
        if is_code && self.code.is_none() {
            self.code = Some(Cell::new(line, text));
        }
        if is_number(text) && !is_code {
            self.numbers += 1;
            self.has_point = self.has_point || text.contains('.');
            let is_listed = |cell: &Cell| is_even_list(&cell.text);
            if text.matches(',').count() > 1
                && self.grouped.as_ref().is_none_or(|first| !is_listed(first) && is_even_list(text))
            {
                self.grouped = Some(Cell::new(line, text));
            }
        } else if boolean(text).is_some() {
            self.booleans += 1;
        } else if !text.starts_with('#') && !MISSING.iter().any(|word| text.eq_ignore_ascii_case(word)) {
            self.others += 1;
        }
    }

    /// The type, and a warning if the column could well have another.
    pub(super) fn decide(&self, file: &str, name: &str) -> (ColumnType, Option<Diagnostic>) {
        let filled = self.numbers + self.booleans + self.others;
        let doubt = |taken: &str, why: String, other: &str| {
            Diagnostic::new(format!("column `{name}` is read as {taken}: {why}"))
                .help(format!("in a scenario, say which it is, as in `types: {{{name:?}: {other}}}`"))
        };
        let is_version = words(name).iter().any(|word| ["version", "firmware", "fw"].contains(&&**word));
        if self.booleans > 0 && self.booleans * 2 > filled {
            return (ColumnType::Boolean, None);
        }
        if self.numbers == 0 || (is_version && self.has_point) {
            return (ColumnType::Text, None);
        }
        if let Some(cell) = &self.code {
            let why = format!("`{}` looks like a list, a version or an id", shorten(&cell.text, 40));
            let warning = doubt("text", why, "number").at_line(file, cell.line);
            return (ColumnType::Text, if self.numbers * 2 > filled { Some(warning) } else { None });
        }
        if self.numbers * 2 < filled {
            return (
                ColumnType::Text,
                Some(doubt("text", "under half of it is numbers".into(), "number").in_file(file)),
            );
        }
        let (Some(cell), false) = (&self.grouped, self.has_point) else { return (ColumnType::Number, None) };
        let why = format!("`{}` could be a list or a large number", shorten(&cell.text, 40));
        if is_even_list(&cell.text) {
            (ColumnType::Text, Some(doubt("text", why, "number").at_line(file, cell.line)))
        } else {
            (ColumnType::Number, Some(doubt("numbers", why, "text").at_line(file, cell.line)))
        }
    }
}

fn is_even_list(text: &str) -> bool {
    text.split(',').all(|item| item.len() == 3)
}

/// Such as `1,2,3`, `1.10.2`, `00ff` and `12e4`, or `007` and serial numbers, which would lose digits as numbers.
fn is_code(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_digits(text) {
        return (text.len() > 2 && text.starts_with('0')) || text.parse::<i64>().is_err();
    }
    if text.split_once(['e', 'E']).is_some_and(|(left, right)| is_digits(left) && is_digits(right)) {
        return text.len() > 3;
    }
    let bare = text.strip_prefix("0x").or(text.strip_prefix(['v', 'V'])).unwrap_or(text);
    let has_digits = bare.contains(|c: char| c.is_ascii_digit()) && !is_number(text);
    let is_hex_word =
        bare.len().is_multiple_of(2) && !bare.is_empty() && bare.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex_word
        || (has_digits
            && !is_with_unit(bare)
            && bare.bytes().all(|byte| byte.is_ascii_hexdigit() || b".,;:- ".contains(&byte)))
}

/// Such as `21.5 C`.
fn is_with_unit(text: &str) -> bool {
    text.rsplit_once(' ').is_some_and(|(size, unit)| unit.len() == 1 && !is_number(unit) && is_number(size))
}

#[cfg(test)]
mod tests {
    use super::ColumnType::*;
    use super::*;

    #[test]
    fn one_list_version_or_id_makes_a_column_text() {
        for (name, cells, kind, is_warned) in [
            ("a", "1 -2.5 1e3 1.5E+03 1e-05 08", Number, false),
            ("a", "1 n/a unavailable #DIV/0! <0.5", Number, false),
            ("a", "980 1,020 1,234,567.5", Number, false),
            ("a", "1,234,567", Number, true),
            ("a", "1,200,300 101,102,103", Text, true),
            ("a", "1,2 1,2,3", Text, false),
            ("a", "1.9 1.10 1.10.2", Text, true),
            ("fw_version", "1.9 1.10", Text, false),
            ("version", "1 2", Number, false),
            ("a", "1234 5678 00ff", Text, true),
            ("a", "1234 FFFF", Text, false),
            ("a", "1234 5678 12e4", Text, true),
            ("a", "123 456 007", Text, true),
            ("a", "007 008", Text, false),
            ("a", "on off 21.5", Text, true),
            ("a", "TRUE false n/a", Boolean, false),
        ] {
            let mut evidence = TypeEvidence::default();
            for cell in cells.split(' ') {
                evidence.see(1, cell);
            }
            let (found, warning) = evidence.decide("log", name);
            assert_eq!((found, warning.is_some()), (kind, is_warned), "{cells}");
        }
    }
}
