//! Cuts a text into its tables. A table starts at a header that names a time, with times in the rows under it.

use super::shape::{is_data, mentions_time};
use super::{Lines, Row, RowReader, TableShape};
use crate::lang::decimal::is_number;
use crate::lang::stamp::Stamp;

/// One table of a file, with any title above it.
#[derive(Clone, Copy)]
pub(crate) struct TableText<'a> {
    pub(crate) text: &'a str,
    pub(crate) first_line: u64,
}

impl<'a> TableText<'a> {
    pub(crate) fn whole(text: &'a str) -> Self {
        Self { text, first_line: 1 }
    }

    pub(crate) fn rows(self, file: &str, delimiter: char) -> RowReader<&'a [u8]> {
        RowReader::new(Lines::new(file, self.text.as_bytes()).starting_at(self.first_line), delimiter)
    }

    /// The first rows, as far as they can be split.
    pub(crate) fn sample(self, delimiter: char) -> Vec<Row> {
        const ENOUGH: usize = 200;
        let (mut rows, mut row, mut first) = (self.rows("", delimiter), Row::default(), Vec::new());
        while first.len() < ENOUGH && rows.read(&mut row).unwrap_or(false) {
            first.push(std::mem::take(&mut row));
        }
        first
    }
}

/// The rows since the last header, as far as they tell a table from a title.
#[derive(Default)]
struct Block {
    header: Option<Row>,
    /// How many rows have a time, and how many of those have a number too.
    timed: usize,
    measured: usize,
}

impl Block {
    const ENOUGH: usize = 4;

    fn see(&mut self, row: &Row) {
        if self.timed >= Self::ENOUGH && self.measured >= 2 {
            return;
        }
        let time = match &self.header {
            Some(header) => time_under(header, row),
            None => row.cells().position(|cell| Stamp::parse(cell).is_some()),
        };
        if let Some(time) = time {
            self.timed += 1;
            self.measured += usize::from(row.cells().enumerate().any(|(at, cell)| at != time && is_number(cell)));
        }
    }

    /// The title above a file's first table may have a header and dates of its own.
    fn is_title_of(&self, next: &Row) -> bool {
        let Some(header) = &self.header else { return self.measured < 2 };
        let is_alike = header.cells().any(|heading| mentions_time(heading) && next.cells().any(|it| it == heading));
        self.measured < (if is_alike { 1 } else { 2 }) && self.timed < Self::ENOUGH
    }
}

fn time_under(header: &Row, row: &Row) -> Option<usize> {
    (0..header.len()).find(|column| mentions_time(header.cell(*column)) && is_data(row.cell(*column)))
}

/// There is at least one. `is_known_header` tells the headers that need no times under them.
pub(crate) fn split_tables(text: &str, is_known_header: impl Fn(&Row) -> bool) -> Vec<TableText<'_>> {
    let whole = TableText::whole(text);
    let (mut rows, mut row) = (whole.rows("", TableShape::of(whole).delimiter), Row::default());
    let (mut starts, mut block) = (Vec::new(), Block::default());
    // Of the rows since the last one with data: the first one's line, and the last that could be a header.
    let (mut top, mut candidate) = (None, None);
    // Whoever reads the table reports a row that cannot be split.
    while rows.read(&mut row).unwrap_or(false) {
        if !row.cells().any(is_data) {
            top.get_or_insert(row.line);
            let has_names = row.cells().filter(|cell| !cell.is_empty()).count() > 1 && !row.cell(0).starts_with('#');
            if has_names && (row.cells().any(mentions_time) || is_known_header(&row)) {
                candidate = Some(row.clone());
            }
            continue;
        }
        if let (Some(line), Some(header)) = (top.take(), candidate.take())
            && block.header.as_ref().is_none_or(|own| !own.cells().eq(header.cells()))
            && (time_under(&header, &row).is_some() || is_known_header(&header))
        {
            let is_after_export = block.header.as_ref().is_some_and(&is_known_header);
            if !starts.is_empty() || is_after_export || !block.is_title_of(&header) {
                starts.push(line);
            }
            block = Block { header: Some(header), ..Block::default() };
        }
        block.see(&row);
    }
    cut_at(whole, &starts)
}

fn cut_at<'a>(mut rest: TableText<'a>, lines: &[u64]) -> Vec<TableText<'a>> {
    let mut tables = Vec::new();
    for &line in lines {
        let mut below = rest.text;
        for _ in rest.first_line..line {
            below = below.trim_start_matches(|c| c != '\n' && c != '\r');
            below = below.strip_prefix("\r\n").or(below.get(1..)).unwrap_or_default();
        }
        tables.push(TableText { text: &rest.text[..rest.text.len() - below.len()], ..rest });
        rest = TableText { text: below, first_line: line };
    }
    tables.push(rest);
    tables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(text: &str) -> Vec<u64> {
        let tables = split_tables(text, |_| false);
        assert_eq!(tables.iter().map(|table| table.text).collect::<String>(), text);
        tables.iter().map(|table| table.first_line).collect()
    }

    #[test]
    fn a_new_header_starts_a_table_with_the_title_above_it() {
        for end in ["\n", "\r\n", "\r"] {
            assert_eq!(starts(&"t,a\n0,1\n1,2\n\nPump,\ntime,b,c\n0,1,2\n".replace('\n', end)), [1, 5]);
        }
        assert_eq!(starts("t,a\n0,1\nt,b\n0,1\nt,a\n1,1\n"), [1, 3, 5]);
        assert_eq!(starts("when,a\n2025-03-01,1\n2025-03-02,2\ntime,b\n2025-03-01,1\n"), [1, 4]);
    }

    #[test]
    fn a_title_a_repeated_header_and_a_remark_start_none() {
        for text in [
            "Logger,Serial,Start time\nA,12,2025-03-01 08:00\ntime,a\n2025-03-01 08:00,1\n",
            "Start,2025-03-01\nEnd,2025-03-02\ntime,a\n2025-03-01 08:00,1\n",
            "t,a\n0,1\n1,2\nt,a\n2,3\n",
            "t,a\n0,1\n1,2\nERROR,sensor lost\n2,3\n",
        ] {
            assert_eq!(starts(text), [1], "{text}");
        }
    }
}
