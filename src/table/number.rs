//! Numbers with either decimal mark, and the evidence for which one a column uses.

use super::Cell;
use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Decimal {
    Point,
    Comma,
}

const HELP: &str = "say which with `--decimal point` or `--decimal comma` (in a scenario, `decimal: comma`)";

/// A finite number. Thousands may be set apart by spaces, apostrophes or the other mark.
pub(crate) fn number(text: &str, decimal: Decimal) -> Option<f64> {
    if text.contains(|c| narrow(c) != c) {
        return number(&text.chars().map(narrow).collect::<String>(), decimal);
    }
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, digits) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let between = [other, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let size: f64 = if whole.contains(between) {
        let mut groups = whole.split(between);
        let leads = groups.next().is_some_and(|first| first.len() <= 3 && !first.starts_with('0'));
        if !leads || !groups.all(|group| group.len() == 3) {
            return None;
        }
        format!("{}.{fraction}", whole.replace(between, "")).parse().ok()?
    } else if decimal == Decimal::Comma && digits.contains(',') {
        format!("{whole}.{fraction}").parse().ok()?
    } else {
        digits.parse().ok()?
    };
    size.is_finite().then_some(sign * size)
}

/// The ordinary form of a full-width letter or digit, as East Asian keyboards type them.
pub(super) fn narrow(c: char) -> char {
    if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c }
}

pub(super) fn is_number(text: &str) -> bool {
    number(text, Decimal::Point).or_else(|| number(text, Decimal::Comma)).is_some()
}

/// The first cell of each kind that bears on the decimal mark.
#[derive(Default)]
pub(crate) struct Marks {
    point: Option<Cell>,
    comma: Option<Cell>,
    /// Such as `1,234`, which is a number either way.
    pub(crate) doubt: Option<Cell>,
    pub(crate) has_unmarked: bool,
}

impl Marks {
    pub(crate) fn see(&mut self, line: u64, text: &str) {
        let (points, commas) = (text.matches('.').count(), text.matches(',').count());
        if points + commas == 0 {
            self.has_unmarked = self.has_unmarked || is_number(text);
            return;
        }
        let first = match (number(text, Decimal::Point), number(text, Decimal::Comma)) {
            (Some(_), Some(_)) => &mut self.doubt,
            (Some(_), None) if points == 1 => &mut self.point,
            (None, Some(_)) if commas == 1 => &mut self.comma,
            _ => return,
        };
        first.get_or_insert_with(|| Cell::new(line, text));
    }

    /// The mark that some cell proves.
    pub(crate) fn proven(&self, file: &str) -> Result<Option<Decimal>> {
        match (&self.point, &self.comma) {
            (Some(point), Some(comma)) => {
                let (here, there, line) = (&comma.text, &point.text, point.line);
                let message = format!("`{here}` has a decimal comma, but `{there}` on line {line} has a point");
                Err(Diagnostic::new(message).at_line(file, comma.line).help(HELP))
            }
            (Some(_), None) => Ok(Some(Decimal::Point)),
            (None, Some(_)) => Ok(Some(Decimal::Comma)),
            (None, None) => Ok(None),
        }
    }

    pub(crate) fn reads_both_ways(text: &str) -> bool {
        number(text, Decimal::Point).zip(number(text, Decimal::Comma)).is_some_and(|(point, comma)| point != comma)
    }

    pub(crate) fn ambiguous(file: &str, cell: &Cell) -> Diagnostic {
        let message = format!("the mark in `{}` could start a fraction or set thousands apart", cell.text);
        Diagnostic::new(message).at_line(file, cell.line).help(HELP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_each_locale_writes_them() {
        for text in ["-1234.5", "−1,234.5", "-1'234.5", "-1.2345e3", "－１２３４．５"] {
            assert_eq!(number(text, Decimal::Point), Some(-1234.5), "{text}");
        }
        for text in ["1234,5", "+1.234,5", "1\u{a0}234,5", "1,2345E+03"] {
            assert_eq!(number(text, Decimal::Comma), Some(1234.5), "{text}");
        }
    }

    #[test]
    fn what_only_looks_like_a_number_is_not_one() {
        for text in ["", ".", "NaN", "inf", "1e999", "5,2", "0,123", "1.2.3", "12 34", "--1", "5 kg"] {
            assert_eq!(number(text, Decimal::Point), None, "{text}");
        }
    }
}
