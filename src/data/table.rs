//! One tolerant reader for every kind of log: containers, encodings, rows, dates and numbers.

mod archive;
mod encoding;
mod fields;
mod file;
mod input;
pub(crate) mod json;
mod lines;
mod marks;
mod rows;
mod shape;
mod tables;
mod times;
mod workbook;

use smol_str::SmolStr;

use crate::lang::{Diagnostic, ErrorKind, Result, counted, suggest};

pub(crate) use encoding::{TextEncoding, decode_text, encoding_named};
pub(crate) use fields::{TimeFields, field_at, field_text, paths_by_level};
pub(crate) use file::{FileOptions, InputFile, PART_HELP};
pub(crate) use input::{TextInput, unreadable};
pub(crate) use lines::{LineCounter, Lines};
pub(crate) use marks::DecimalMarks;
pub(crate) use rows::{DELIMITERS, Row, RowReader};
pub(crate) use shape::{TableShape, TimeColumns, keyword, words};
pub(crate) use tables::{TableText, split_tables};
pub(crate) use times::{DateOrder, FAR_APART, Times, usual_span};

/// A cell kept until its whole column has been seen.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub(crate) line: u64,
    pub(crate) text: SmolStr,
}

impl Cell {
    pub(crate) fn new(line: u64, text: impl Into<SmolStr>) -> Self {
        Self { line, text: text.into() }
    }
}

/// How many lines had some problem, and the first of them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineTally {
    pub(crate) count: u64,
    first: u64,
}

impl LineTally {
    pub(crate) fn add(&mut self, line: u64) {
        self.first = if self.count == 0 { line } else { self.first.min(line) };
        self.count += 1;
    }

    pub(crate) fn merge(&mut self, other: Self) {
        if other.count > 0 {
            self.add(other.first);
            self.count += other.count - 1;
        }
    }

    /// Words the count as `2 rows`, and points at the first. The line is not quoted, as it may be private.
    pub(crate) fn warning(self, file: &str, noun: &str, say: impl Fn(&str) -> String) -> Option<Diagnostic> {
        (self.count > 0).then(|| Diagnostic::new(say(&counted(self.count, noun))).at_line(file, self.first))
    }
}

/// An error that does not stop the file's other tables and parts from being read.
pub(crate) fn unrecognised(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).of_kind(ErrorKind::Unrecognised)
}

/// The column that the user means, whatever the case of its letters.
pub(crate) fn column_named(names: &[impl AsRef<str>], wanted: &str) -> Result<usize> {
    let exactly = names.iter().position(|name| name.as_ref() == wanted);
    let column = exactly.or_else(|| names.iter().position(|name| name.as_ref().eq_ignore_ascii_case(wanted)));
    column.ok_or_else(|| unrecognised(format!("the log has no column `{wanted}`")).maybe_help(suggest(wanted, names)))
}

/// The index that a position from 1 stands for, among `count` things.
pub(crate) fn index_at_position(wanted: &str, count: usize) -> Option<usize> {
    wanted.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < count)
}

pub(crate) fn cut_off(file: &str, line: u64) -> Diagnostic {
    Diagnostic::new("the last line is cut off, so the file was read up to the line before").at_line(file, line)
}

pub(crate) fn perhaps_cut_off(file: &str, line: u64) -> Diagnostic {
    Diagnostic::new("the last line has no line end and its last value is short, so it may be cut off")
        .at_line(file, line)
        .help("it was kept; if it is whole, end it with a line break")
}
