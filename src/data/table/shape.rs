//! Finds a table's delimiter, header and time column from its first rows.

use std::cmp::Reverse;

use smol_str::{SmolStr, format_smolstr};

use super::times::micros_in;
use super::{DELIMITERS, Row, TableText};
use crate::lang::decimal::{is_number, narrow};
use crate::lang::stamp::{Stamp, epoch, time_of_day};

/// A heading or a label without its case and punctuation.
pub(crate) fn keyword(text: &str) -> String {
    text.chars().map(narrow).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of `Time (ms)`, `time_ms` or `timeMs`, in lower case.
pub(crate) fn words(heading: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in heading.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Naming {
    Other,
    MentionsTime,
    /// Such as `time`, `timestamp_ms` or `elapsed (s)`, but not `response time` or `min`.
    Time,
}

fn naming(heading: &str) -> Naming {
    const ENGLISH: [&str; 7] = ["time", "timestamp", "datetime", "date", "elapsed", "seconds", "minutes"];
    const JARGON: [&str; 7] = ["ts", "t", "tst", "epoch", "uptime", "unixtime", "millis"];
    const OTHER_LANGUAGES: [&str; 10] =
        ["zeit", "zeitstempel", "uhrzeit", "datum", "temps", "heure", "fecha", "hora", "tijd", "tid"];
    let words = words(heading);
    let names = |word: &String| ENGLISH.iter().chain(&JARGON).chain(&OTHER_LANGUAGES).any(|name| name == word);
    let fits = |word: &String| names(word) || micros_in(word).is_some() || ["unix", "utc", "stamp"].contains(&&**word);
    match (words.iter().any(names), words.iter().all(fits)) {
        (true, true) => Naming::Time,
        (true, false) => Naming::MentionsTime,
        _ if words.len() == 2 && words[1] == "at" => Naming::MentionsTime,
        _ => Naming::Other,
    }
}

pub(super) fn mentions_time(heading: &str) -> bool {
    naming(heading) > Naming::Other
}

pub(super) fn is_data(text: &str) -> bool {
    is_number(text) || Stamp::parse(text).is_some() || time_of_day(text).is_some()
}

/// Whether at least half of the cells that are filled are of a kind.
fn mostly<'a>(cells: impl Iterator<Item = &'a str>, kind: impl Fn(&str) -> bool) -> bool {
    let (fit, filled) =
        cells.filter(|cell| !cell.is_empty()).fold((0, 0), |(fit, all), cell| (fit + u32::from(kind(cell)), all + 1));
    fit > 0 && fit * 2 >= filled
}

/// A table's delimiter, header and width, as its first rows show them.
pub(crate) struct TableShape {
    pub(crate) delimiter: char,
    pub(crate) header: Option<Row>,
    /// The first rows below the header.
    pub(crate) body: Vec<Row>,
    pub(crate) width: usize,
}

impl TableShape {
    pub(crate) fn of(text: TableText) -> Self {
        let fit = |shape: &Self| {
            let regular = shape.body.iter().filter(|row| row.len() == shape.width).count();
            let has_both = shape.header.is_some() && !shape.body.is_empty();
            (shape.width > 1, regular * 2 >= shape.body.len().max(1), has_both, regular)
        };
        let better = |best: Self, next: Self| if fit(&next) > fit(&best) { next } else { best };
        let [tab, semicolon, bar, comma] = DELIMITERS.map(|delimiter| Self::with(text, delimiter));
        // A lone column of `21,5` under a heading with no comma is not two columns.
        let lone = tab.width == 1 && tab.header.is_some() && comma.header.is_none();
        let lone = lone && tab.body.iter().all(|row| is_number(row.cell(0)));
        let best = better(better(tab, semicolon), bar);
        if lone { best } else { better(best, comma) }
    }

    fn with(text: TableText, delimiter: char) -> Self {
        let mut rows = text.sample(delimiter);
        rows.retain(|row| !row.cell(0).starts_with("sep=") && (row.len() > 1 || !row.cell(0).starts_with('#')));
        let with_data: Vec<_> = rows.iter().filter(|row| row.cells().any(is_data)).map(Row::len).collect();
        let widths = if with_data.is_empty() { rows.iter().map(Row::len).collect() } else { with_data };
        let count = |width: usize| widths.iter().filter(|other| **other == width).count();
        let usual = widths.iter().copied().max_by_key(|width| (count(*width), *width)).unwrap_or(1);
        let header = header_among(&rows, usual).and_then(|at| rows.drain(..=at).next_back());
        rows.retain(|row| !is_comment(row));
        Self { delimiter, width: header.as_ref().map_or(usual, Row::len), header, body: rows }
    }

    /// Whether a row belongs to the table, and is not above it, a comment or the header again.
    pub(crate) fn holds(&self, row: &Row) -> bool {
        let above = self.body.first().is_none_or(|first| row.line < first.line);
        let again = self.header.as_ref().is_some_and(|header| header.cells().eq(row.cells()));
        !above && !again && !is_comment(row)
    }

    pub(crate) fn headings(&self) -> Vec<&str> {
        (0..self.width).map(|column| self.header.as_ref().map_or("", |header| header.cell(column))).collect()
    }

    pub(crate) fn time_columns(&self) -> Option<TimeColumns> {
        TimeColumns::among(&self.headings(), &self.body)
    }
}

/// Also an annotation, such as InfluxDB's `#datatype,string,long`.
fn is_comment(row: &Row) -> bool {
    let first = row.cell(0);
    first.starts_with("# ") || (first.starts_with('#') && (row.len() == 1 || !row.cells().any(is_data)))
}

/// The likeliest row of names above the first run of data.
fn header_among(rows: &[Row], width: usize) -> Option<usize> {
    let data_cells = |row: &Row| row.cells().filter(|cell| is_data(cell)).count();
    let filled = |row: &Row| row.cells().filter(|cell| !cell.is_empty()).count();
    let is_record = |row: &Row| row.len() >= width && data_cells(row) > 0;
    let run = rows.windows(8).position(|run| run.iter().all(is_record)).map_or(rows.len(), |start| start + 1);
    let last_record = rows.iter().rposition(is_record);
    let candidates = rows[..run].iter().enumerate().filter_map(|(at, row)| {
        let named = row.cells().map(naming).max()?;
        // Channels may be numbered, as in `time,1,2`.
        let plain = data_cells(row) == 0;
        let numbered = named == Naming::Time && row.cells().all(|cell| Stamp::parse(cell).is_none());
        let wide = filled(row) * 2 >= width && (row.len() > 1 || width == 1);
        let has_body = last_record.is_none_or(|last| last >= at);
        let rank = (plain, row.len() >= width, named == Naming::Time, filled(row), named, Reverse(at));
        ((plain || numbered) && wide && has_body).then_some(rank)
    });
    candidates.max().map(|(.., Reverse(at))| at)
}

/// Where a row keeps its time: in one column, or as a date in one and a time of day in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeColumns {
    pub(crate) main: usize,
    pub(crate) clock: Option<usize>,
}

impl TimeColumns {
    pub(crate) fn among(headings: &[&str], body: &[Row]) -> Option<Self> {
        Self::find(headings, body.len(), |row, column| body[row].cell(column))
    }

    /// Looks at `height` rows, whose cells `cell` gives by row and column.
    pub(crate) fn find<'a>(headings: &[&str], height: usize, cell: impl Fn(usize, usize) -> &'a str) -> Option<Self> {
        let rank = |column: usize| {
            let holds = |kind: fn(&str) -> bool| mostly((0..height).map(|row| cell(row, column)), kind);
            let named = naming(headings[column]);
            let unix = named > Naming::Other || headings[column].is_empty();
            let kind = if holds(|text| Stamp::parse(text).is_some_and(|stamp| stamp.has_clock)) {
                5
            } else if unix && holds(|text| epoch(text).is_some()) {
                4
            } else if holds(|text| Stamp::parse(text).is_some() && !is_number(text))
                || (named == Naming::Time && keyword(headings[column]).starts_with("dat") && holds(is_number))
            {
                3
            } else if holds(|text| time_of_day(text).is_some()) {
                2
            } else if named == Naming::Time && holds(is_number) {
                1
            } else {
                return None;
            };
            Some((kind > 2, named, kind, Reverse(column)))
        };
        let (.., Reverse(main)) = (0..headings.len()).filter_map(rank).max()?;
        Some(Self::around(main, headings, height, cell))
    }

    /// Adds the column of times of day, if `main` holds only dates.
    pub(crate) fn around<'a>(
        main: usize,
        headings: &[&str],
        height: usize,
        cell: impl Fn(usize, usize) -> &'a str,
    ) -> Self {
        let holds = |column, kind: fn(&str) -> bool| mostly((0..height).map(|row| cell(row, column)), kind);
        let is_day = |text: &str| match Stamp::parse(text) {
            Some(stamp) => !stamp.has_clock,
            None => text.len() == 5 && text.bytes().all(|byte| byte.is_ascii_digit()),
        };
        let clocks = (0..headings.len()).filter(|column| holds(*column, |text| time_of_day(text).is_some()));
        let clock = clocks.max_by_key(|column| (naming(headings[*column]), Reverse(column.abs_diff(main))));
        Self { main, clock: if holds(main, is_day) { clock } else { None } }
    }

    pub(crate) fn text(self, row: &Row) -> SmolStr {
        joined_time(row.cell(self.main), self.clock.map(|clock| row.cell(clock)))
    }

    /// Whether the file stops part of the way through this row's time.
    pub(crate) fn cut_in(self, row: &Row, above: &Row) -> bool {
        [Some(self.main), self.clock].into_iter().flatten().any(|column| row.stops_short_in(column, above))
    }
}

/// A date whose time of day is missing is left unreadable, rather than taken for midnight.
pub(super) fn joined_time(main: &str, clock: Option<&str>) -> SmolStr {
    match clock {
        Some("") => SmolStr::default(),
        Some(clock) => format_smolstr!("{main} {clock}"),
        None => main.into(),
    }
}
