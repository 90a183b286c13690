//! Splits lines into cells.
//!
//! The `csv` crate always finds a parse, so a stray quote would swallow rows unseen and a cut line look whole.

use std::io::BufRead;

use super::Lines;
use super::lines::LONGEST;
use crate::lang::{Diagnostic, Result};

/// The comma is last, because it is also found inside the numbers of tables that use the others.
pub(crate) const DELIMITERS: [char; 4] = ['\t', ';', '|', ','];

/// One row of a table, split into cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub(crate) line: u64,
    /// The cells, with one byte between each and the next.
    text: String,
    ends: Vec<usize>,
    end: RowEnd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum RowEnd {
    #[default]
    LineBreak,
    /// The file stops after a closing quote.
    Quote,
    /// The file stops in or after a bare cell.
    Bare,
    InsideQuotes,
}

impl Row {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell without the space around it. One that is missing is empty.
    pub(crate) fn cell(&self, column: usize) -> &str {
        let exact = self.exact(column);
        if let [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] = exact.as_bytes() {
            return exact;
        }
        exact.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}')
    }

    /// A cell whose spaces matter. It loses one only if the row has a space after every delimiter.
    pub(crate) fn verbatim(&self, column: usize) -> &str {
        let spaced = (1..self.len()).all(|other| other == column || self.exact(other).starts_with(' '));
        let exact = self.exact(column);
        if spaced { exact.strip_prefix(' ').unwrap_or(exact) } else { exact }
    }

    fn exact(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        &self.text[column.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..end]
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// Whether there is anything past the last of `width` columns.
    pub(crate) fn overflows(&self, width: usize) -> bool {
        (width..self.len()).any(|column| !self.cell(column).is_empty())
    }

    /// Whether the file stops before this row has `width` whole cells.
    pub(crate) fn is_cut(&self, width: usize) -> bool {
        self.end == RowEnd::InsideQuotes || (self.end != RowEnd::LineBreak && self.len() < width)
    }

    /// Whether the file stops at this cell with nothing to show that it is whole.
    pub(crate) fn stops_in(&self, column: usize) -> bool {
        self.end == RowEnd::Bare && column + 1 == self.len()
    }

    /// Whether the file stops at this cell, and it is shorter than the one above.
    pub(crate) fn stops_short_in(&self, column: usize, above: &Row) -> bool {
        self.stops_in(column) && self.cell(column).len() < above.cell(column).len()
    }
}

/// Reads a table a row at a time.
pub(crate) struct RowReader<R> {
    lines: Lines<R>,
    delimiter: char,
    quoting: bool,
}

impl<R: BufRead> RowReader<R> {
    pub(crate) fn new(lines: Lines<R>, delimiter: char) -> Self {
        Self { lines, delimiter, quoting: true }
    }

    /// Whether quote marks enclose cells, or are letters like any other.
    pub(crate) fn set_quoting(&mut self, quoting: bool) {
        self.quoting = quoting;
    }

    /// Fills `row` with the next row that has something in it.
    pub(crate) fn read(&mut self, row: &mut Row) -> Result<bool> {
        while self.lines.advance()? {
            // A comment may hold a quote mark that closes nothing.
            let comment = self.lines.text().starts_with("# ");
            self.split(row, self.quoting && !comment)?;
            if row.overflows(0) && !self.lines.text().starts_with("```") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn split(&mut self, row: &mut Row, quoting: bool) -> Result<()> {
        row.line = self.lines.number();
        row.text.clear();
        row.ends.clear();
        if !quoting || !self.lines.text().contains('"') {
            self.split_bare(row);
            return Ok(());
        }
        let mut at = 0;
        loop {
            let opening = self.lines.text()[at..].trim_start_matches(' ');
            let quoted = opening.starts_with('"');
            let opened = self.lines.number();
            if quoted {
                let inside = self.lines.text().len() - opening.len() + 1;
                let Some(after) = self.quoted(inside, row)? else {
                    row.ends.push(row.text.len());
                    row.end = RowEnd::InsideQuotes;
                    return Ok(());
                };
                at = after;
            }
            let rest = &self.lines.text()[at..];
            let length = rest.bytes().position(|byte| char::from(byte) == self.delimiter).unwrap_or(rest.len());
            if !quoted || !rest[..length].trim().is_empty() {
                if self.lines.number() > opened {
                    return Err(self.never_closed(opened));
                }
                row.text.push_str(&rest[..length]);
            }
            row.ends.push(row.text.len());
            if length == rest.len() {
                row.end = match (self.lines.is_ended(), quoted) {
                    (true, _) => RowEnd::LineBreak,
                    (false, true) => RowEnd::Quote,
                    (false, false) => RowEnd::Bare,
                };
                return Ok(());
            }
            row.text.push(self.delimiter);
            at += length + 1;
        }
    }

    /// Most lines have no quote marks, and can be copied whole.
    fn split_bare(&self, row: &mut Row) {
        let text = self.lines.text();
        row.text.push_str(text);
        let delimiters = text.bytes().enumerate().filter(|(_, byte)| char::from(*byte) == self.delimiter);
        row.ends.extend(delimiters.map(|(at, _)| at));
        row.ends.push(text.len());
        row.end = if self.lines.is_ended() { RowEnd::LineBreak } else { RowEnd::Bare };
    }

    /// Copies a quoted cell, and gives the place after its closing quote unless the file was cut inside it.
    fn quoted(&mut self, mut at: usize, row: &mut Row) -> Result<Option<usize>> {
        let opened = self.lines.number();
        loop {
            let rest = &self.lines.text()[at..];
            if let Some(quote) = rest.find('"') {
                row.text.push_str(&rest[..quote]);
                if !rest[quote + 1..].starts_with('"') {
                    return Ok(Some(at + quote + 1));
                }
                row.text.push('"');
                at += quote + 2;
                continue;
            }
            row.text.push_str(rest);
            if !self.lines.is_ended() && self.lines.number() == opened {
                return Ok(None);
            }
            if row.text.len() > LONGEST || !self.lines.advance()? {
                return Err(self.never_closed(opened));
            }
            row.text.push_str(self.lines.break_before());
            at = 0;
        }
    }

    fn never_closed(&self, line: u64) -> Diagnostic {
        Diagnostic::new("a quote mark opens a cell here and nothing closes it")
            .at_line(self.lines.name(), line)
            .help("remove the stray mark, or this row if the file is truncated")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split(text: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = RowReader::new(Lines::new("a", text.as_bytes()), ',');
        let (mut row, mut all) = (Row::default(), Vec::new());
        while rows.read(&mut row)? {
            all.push((0..row.len()).map(|column| row.exact(column).to_owned()).collect());
        }
        Ok(all)
    }

    #[test]
    fn a_space_before_a_quote_and_a_quote_inside_a_cell_do_no_harm() {
        assert_eq!(split("a, \"5,2\" ,12\" ruler\n,,\n").unwrap(), [["a", "5,2", "12\" ruler"]]);
    }

    #[test]
    fn a_stray_quote_does_not_swallow_the_rows_after_it() {
        for text in ["1,a\n2,\"big\n3,b\n", "1,a\n2,\"big\n3,\"b\"\n"] {
            assert_eq!(split(text).unwrap_err().location(), Some("a:2"));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn quoted_cells_read_back_exactly(cells in prop::collection::vec("[ ,\"\r\né]{0,5}x[\"\r\n]{0,2}", 1..5)) {
            let quoted: Vec<_> = cells.iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect();
            prop_assert_eq!(split(&quoted.join(",")).unwrap(), [cells]);
        }
    }
}
