//! Glucose logs as sensors' apps export them, recognised by their content.

mod delimited;
mod layout;
mod plain;
mod raw;
mod records;
mod series;
mod summary;
mod unit;
mod xml;

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::table::{self, LineTally, PART_HELP};
use super::{DateOrder, InputFile, TextInput};
use crate::lang::decimal::Decimal;
use crate::lang::{Diagnostic, ErrorKind, Moment, Result, counted, suggest};
use raw::RawReadings;

pub(crate) use summary::{IN_RANGE, Shares, Summary};
pub(crate) use unit::Unit;

/// Answers to what a file may leave open.
#[derive(Clone, Debug, Default)]
pub(crate) struct GlucoseOptions {
    /// The heading or the position of the readings, or their field in JSON.
    pub(crate) column: Option<String>,
    pub(crate) dates: Option<DateOrder>,
    pub(crate) unit: Option<Unit>,
    pub(crate) decimal: Option<Decimal>,
}

/// A glucose log's readings, by subject.
#[derive(Clone, Debug)]
pub(crate) struct GlucoseLog {
    pub(crate) format: &'static str,
    /// The unit that the file writes its values in.
    pub(crate) unit: Unit,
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

/// What shows that a column holds a sensor's glucose readings, the weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Unit,
    Name,
    /// A name such as `CGM`, a known layout, or the user's word.
    #[default]
    Sensor,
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
    StrayTime,
    UploadedTwice,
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
            Self::StrayTime => "dated over ten years from the rest, as by an unset clock",
            Self::UploadedTwice => "repeating the value of seconds before, as if uploaded twice",
        }
    }

    fn is_routine(self) -> bool {
        self <= Self::Duplicate
    }
}

/// Reads the likeliest part of a file, and the parts like it that carry it on.
pub(crate) fn read(file: InputFile, options: &GlucoseOptions) -> Result<GlucoseLog> {
    let name = file.name().to_owned();
    let (mut places, mut parts) = (Vec::new(), Vec::new());
    for part in file.into_parts()? {
        places.push(part.text.as_ref().map(|text| text.name().to_owned()).unwrap_or_default());
        parts.push(part.text.and_then(|text| read_part(text, options)));
    }
    let mut chosen = choose(parts)?;
    let (first, raw) = chosen.remove(0);
    let (source, mut used) = (raw.source(), vec![(first + 1).to_string()]);
    let mut log = raw.into_log(&places[first], options)?;
    for (index, raw) in chosen.into_iter().filter(|(_, raw)| raw.count() > 0) {
        if log.join(raw.into_log(&places[index], options)?) {
            used.push((index + 1).to_string());
        }
    }
    if places.len() > 1 {
        let message =
            format!("the file has {} parts, and {source} of part {} is read", places.len(), used.join(" and "));
        log.warnings.push(Diagnostic::new(message).in_file(name).help(PART_HELP));
    }
    Ok(log)
}

fn read_part(mut input: TextInput, options: &GlucoseOptions) -> Result<RawReadings> {
    if input.peek()?.trim_ascii_start().starts_with(b"<") {
        return xml::read(input);
    }
    let text = input.read_whole()?;
    let read = if table::json::starts(&text) { records::read } else { delimited::read };
    read(input.name(), &text, options)
}

/// Of a file's tables or parts, those laid out like the one with the best evidence and then the most readings.
///
/// Each has its index, and the first has readings if any has.
fn choose(tried: Vec<Result<RawReadings>>) -> Result<Vec<(usize, RawReadings)>> {
    let (mut found, mut refusals) = (Vec::new(), Vec::new());
    for (index, result) in tried.into_iter().enumerate() {
        match result {
            Ok(raw) => found.push((index, raw)),
            Err(error) if error.kind() == ErrorKind::Unrecognised => refusals.push(error),
            Err(error) => return Err(error),
        }
    }
    let rank = |raw: &&RawReadings| (raw.count() > 0, raw.evidence, raw.count());
    let Some(best) = found.iter().map(|(_, raw)| raw).rev().max_by_key(rank) else { return Err(refusals.remove(0)) };
    let (format, header) = (best.format, best.header.clone());
    found.retain(|(_, raw)| raw.format == format && raw.header == header);
    found.sort_by_key(|(_, raw)| raw.count() == 0);
    Ok(found)
}

impl GlucoseLog {
    /// Takes in a log that comes wholly before or after it. One that overlaps may be another person's.
    fn join(&mut self, other: Self) -> bool {
        let ([own], [more]) = (&mut self.subjects[..], &other.subjects[..]) else { return false };
        let is_before = |a: &Subject, b: &Subject| a.readings[a.readings.len() - 1].at < b.readings[0].at;
        if own.id != more.id || !(is_before(own, more) || is_before(more, own)) {
            return false;
        }
        own.readings.extend(&more.readings);
        own.readings.sort_by_key(|reading| reading.at);
        self.warnings.extend(other.warnings);
        for (reason, tally) in other.left_out {
            self.left_out.entry(reason).or_default().merge(tally);
        }
        true
    }

    /// By id, or else by position from 1. With neither, the first.
    pub(crate) fn pick(&self, subject: Option<&str>) -> Result<&Subject> {
        let Some(wanted) = subject else { return Ok(&self.subjects[0]) };
        let by_position = || Some(&self.subjects[table::index_at_position(wanted, self.subjects.len())?]);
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
