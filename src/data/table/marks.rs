//! The evidence for which decimal mark a column uses.

use super::Cell;
use crate::lang::decimal::{Decimal, is_number, number};
use crate::lang::{Diagnostic, Result};

const HELP: &str = "say which with `--decimal point` or `--decimal comma` (in a scenario, `decimal: comma`)";

/// The first cell of each kind that bears on the decimal mark.
#[derive(Default)]
pub(crate) struct DecimalMarks {
    point: Option<Cell>,
    comma: Option<Cell>,
    /// Such as `1,234`, which is a number either way.
    pub(crate) ambiguous: Option<Cell>,
    pub(crate) has_unmarked: bool,
}

impl DecimalMarks {
    pub(crate) fn see(&mut self, line: u64, text: &str) {
        let (points, commas) = (text.matches('.').count(), text.matches(',').count());
        if points + commas == 0 {
            self.has_unmarked = self.has_unmarked || is_number(text);
            return;
        }
        let first = match (number(text, Decimal::Point), number(text, Decimal::Comma)) {
            (Some(_), Some(_)) => &mut self.ambiguous,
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
