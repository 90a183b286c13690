//! Glucose logs as sensors' apps export them, recognised by their content.

mod delimited;
mod layout;
mod raw;
mod records;
mod summary;
mod unit;
mod xml;

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::table::{self, LineTally};
use super::{DateOrder, TextInput};
use crate::lang::decimal::Decimal;
use crate::lang::{Diagnostic, Moment, Result, counted, suggest};

pub(crate) use summary::{IN_RANGE, Summary};
pub(crate) use unit::Unit;

/// Answers to what a file may leave open.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GlucoseOptions {
    pub(crate) dates: Option<DateOrder>,
    pub(crate) unit: Option<Unit>,
    pub(crate) decimal: Option<Decimal>,
}

/// A glucose log's readings, by subject.
#[derive(Clone, Debug)]
pub(crate) struct GlucoseLog {
    pub(crate) format: &'static str,
    /// Never empty, and in order of first appearance.
    pub(crate) subjects: Vec<Subject>,
    /// What someone who replays the log must be told. Rows that were never readings are only counted.
    pub(crate) warnings: Vec<Diagnostic>,
    /// Over all subjects.
    pub(crate) left_out: BTreeMap<SkipReason, LineTally>,
}

/// One person's readings.
#[derive(Clone, Debug)]
pub(crate) struct Subject {
    /// Empty unless the file has a column of subjects.
    pub(crate) id: SmolStr,
    /// Never empty, in order of time, and without repeats.
    pub(crate) readings: Vec<Reading>,
}

/// One glucose value and its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    /// In whole seconds.
    pub(crate) at: Moment,
    /// From 1 to 1000.
    pub(crate) mgdl: f64,
}

/// Why a row gave no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SkipReason {
    OtherRecord,
    NoValue,
    StatusCode,
    Duplicate,
    UnreadableTime,
    UnreadableValue,
    ExtraCells,
    Implausible,
    CutOff,
}

impl SkipReason {
    /// Follows a count of rows.
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::OtherRecord => "of other kinds, such as scans, finger sticks, treatments and alerts",
            Self::NoValue => "with no glucose value",
            Self::StatusCode => "with a status code (below 39) in place of a value",
            Self::Duplicate => "repeating an earlier time and value",
            Self::UnreadableTime => "whose time cannot be read",
            Self::UnreadableValue => "whose value cannot be read",
            Self::ExtraCells => "with more cells than the header",
            Self::Implausible => "outside 1 to 1000 mg/dL",
            Self::CutOff => "cut off at the end of the file",
        }
    }

    fn is_routine(self) -> bool {
        self <= Self::Duplicate
    }
}

pub(crate) fn read(mut input: TextInput, options: &GlucoseOptions) -> Result<GlucoseLog> {
    let text = input.read_whole()?;
    let read = if table::json::starts(&text) {
        records::read
    } else if text.trim_start().starts_with('<') {
        xml::read
    } else {
        delimited::read
    };
    read(input.name(), &text)?.into_log(input.name(), options)
}

impl GlucoseLog {
    /// By id, or else by position from 1. With neither, the first.
    pub(crate) fn pick(&self, subject: Option<&str>) -> Result<&Subject> {
        let Some(wanted) = subject else { return Ok(&self.subjects[0]) };
        let by_position = || self.subjects.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        self.subjects.iter().find(|subject| subject.id == wanted).or_else(by_position).ok_or_else(|| {
            let held = counted(self.subjects.len(), "subject");
            let choices = if self.subjects.len() > 1 { &self.subjects[..] } else { &[] };
            Diagnostic::new(format!("the log holds {held}, and `{wanted}` is not the id or position of one"))
                .maybe_help(suggest(wanted, choices.iter().map(|subject| &subject.id)))
        })
    }

    /// What to tell someone who picked no subject, if there was a choice.
    pub(crate) fn choice_of_subject(&self) -> Option<Diagnostic> {
        (self.subjects.len() > 1).then(|| {
            Diagnostic::new(format!("the log holds {} subjects, and the first is used", self.subjects.len()))
                .help("pick one by id or position with `--subject 2` (in a scenario, `subject: 2`)")
        })
    }
}
