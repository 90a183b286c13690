//! Readings as a file writes them, and the decisions over the whole file that turn them into a log.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::series::Series;
use super::{Evidence, GlucoseLog, GlucoseOptions, Reading, SkipReason, Unit};
use crate::data::DateOrder;
use crate::data::table::{Cell, DecimalMarks, LineTally, Times, keyword};
use crate::lang::decimal::{self, Decimal};
use crate::lang::{Diagnostic, Moment, Result, counted, shorten};

/// What Dexcom writes beyond its range, in the languages of its app.
const LOW: [&str; 12] =
    ["low", "niedrig", "bajo", "baja", "bas", "basse", "basso", "baixo", "laag", "låg", "lav", "matala"];
const HIGH: [&str; 12] =
    ["high", "hoch", "alto", "alta", "haut", "haute", "élevé", "hoog", "hög", "høy", "høj", "korkea"];

/// Nightscout keeps a receiver's status codes, which end here, among its values.
const LAST_STATUS_CODE: f64 = 12.0;

/// A row that claims to be a sensor reading.
pub(super) struct RawReading {
    pub(super) value: Cell,
    pub(super) unit: Option<Unit>,
    pub(super) subject: SmolStr,
}

/// All that a format's reader found, before times and units are decided.
#[derive(Default)]
pub(super) struct RawReadings {
    pub(super) format: &'static str,
    pub(super) evidence: Evidence,
    /// For a plain table, the keywords of its header, and the heading of its readings.
    pub(super) header: Vec<String>,
    pub(super) column: String,
    /// The order that the format's own dates have, if it is fixed.
    pub(super) dates: Option<DateOrder>,
    /// The unit is ours, so the values are taken as they are, however odd.
    pub(super) trusted: bool,
    pub(super) warnings: Vec<Diagnostic>,
    /// Other records' times are here too, because they also tell the day from the month.
    times: Vec<Cell>,
    /// Each with its place in `times`.
    entries: Vec<(usize, RawReading)>,
    left_out: BTreeMap<SkipReason, LineTally>,
}

impl RawReadings {
    pub(super) fn count(&self) -> usize {
        self.entries.len()
    }

    /// Where the readings are, in words that name nobody.
    pub(super) fn source(&self) -> String {
        match self.column.as_str() {
            "" => format!("the `{}` data", self.format),
            heading => format!("column `{}`", shorten(heading, 60)),
        }
    }

    /// Adds a later table of the same file.
    pub(super) fn append(&mut self, later: Self) {
        let before = self.times.len();
        self.entries.extend(later.entries.into_iter().map(|(time, entry)| (before + time, entry)));
        self.times.extend(later.times);
        self.warnings.extend(later.warnings);
        for (reason, tally) in later.left_out {
            self.left_out.entry(reason).or_default().merge(tally);
        }
    }

    pub(super) fn add(&mut self, time: SmolStr, entry: RawReading) {
        let line = entry.value.line;
        if ["", "na", "n/a", "nan", "null"].iter().any(|none| entry.value.text.eq_ignore_ascii_case(none)) {
            self.leave_out(line, SkipReason::NoValue);
        } else {
            self.entries.push((self.times.len(), entry));
        }
        self.times.push(Cell::new(line, time));
    }

    pub(super) fn add_other_record(&mut self, line: u64, time: SmolStr) {
        self.leave_out(line, SkipReason::OtherRecord);
        self.times.push(Cell::new(line, time));
    }

    pub(super) fn leave_out(&mut self, line: u64, reason: SkipReason) {
        self.left_out.entry(reason).or_default().add(line);
    }

    /// An `id` column that never repeats numbers the rows, not the people.
    pub(super) fn ignore_row_ids(&mut self) {
        let mut seen = FxHashSet::default();
        if self.entries.iter().all(|(_, entry)| seen.insert(&entry.subject)) {
            for (_, entry) in &mut self.entries {
                entry.subject = SmolStr::default();
            }
        }
    }

    pub(super) fn into_log(mut self, file: &str, options: &GlucoseOptions) -> Result<GlucoseLog> {
        let times = self.moments(file, options)?;
        let (unit, values) = self.values(file, options)?;
        let has_codes = self.has_status_codes();
        let mut series = IndexMap::<SmolStr, Series>::new();
        let (mut very_low, mut perhaps_low) = (LineTally::default(), LineTally::default());
        for ((time, entry), value) in std::mem::take(&mut self.entries).into_iter().zip(values) {
            let line = entry.value.line;
            match (times[time], value) {
                (None, _) => self.leave_out(line, SkipReason::UnreadableTime),
                (_, None) => self.leave_out(line, SkipReason::UnreadableValue),
                (_, Some(mgdl @ ..39.0)) if has_codes => {
                    self.leave_out(line, SkipReason::StatusCode);
                    if mgdl > LAST_STATUS_CODE {
                        perhaps_low.add(line);
                    }
                }
                (Some(at), Some(mgdl @ 1.0..=1000.0)) => {
                    if mgdl < 20.0 && !self.trusted {
                        very_low.add(line);
                    }
                    series.entry(entry.subject).or_default().add(line, Reading { at, mgdl });
                }
                _ => self.leave_out(line, SkipReason::Implausible),
            }
        }
        if series.is_empty() {
            return Err(self.no_readings(file));
        }
        let (mut subjects, mut crowded) = (Vec::new(), LineTally::default());
        for (id, series) in series {
            let subject = series.into_subject(id, |line, reason| self.leave_out(line, reason), &mut crowded);
            subjects.push(subject);
        }
        for (reason, tally) in self.left_out.iter().filter(|(reason, _)| !reason.is_routine()) {
            self.warnings.extend(tally.warning(file, "row", |rows| format!("left out {rows} {}", reason.phrase())));
        }
        let say = |readings: &str| format!("kept {readings} below 20 mg/dL, lower than sensors report");
        self.warnings.extend(very_low.warning(file, "reading", say));
        let say = |values: &str| format!("left out {values} from 13 to 38 mg/dL that may be real lows");
        let help = "Nightscout takes values below 39 for status codes; to keep them, save the readings as `time,mgdl`";
        self.warnings.extend(perhaps_low.warning(file, "value", say).map(|warning| warning.help(help)));
        let say = |readings: &str| format!("kept {readings} within seconds of another, as if from a second sensor");
        self.warnings.extend(crowded.warning(file, "reading", say));
        Ok(GlucoseLog { format: self.format, unit, subjects, warnings: self.warnings, left_out: self.left_out })
    }

    fn has_status_codes(&self) -> bool {
        self.format.starts_with("nightscout")
    }

    fn moments(&mut self, file: &str, options: &GlucoseOptions) -> Result<Vec<Option<Moment>>> {
        if self.entries.is_empty() {
            return Err(self.no_readings(file));
        }
        let read = |order| Times::read(file, "date", &self.times, order);
        // A spreadsheet may have respelt the dates, so the format's order is only the last resort.
        let times = read(options.dates).or_else(|error| match (options.dates, self.dates) {
            (None, Some(order)) if self.times.iter().all(|cell| !cell.text.contains('/')) => read(Some(order)),
            _ => Err(error),
        })?;
        let seconds: Vec<_> =
            times.moments.iter().map(|at| at.map(|at| at.unix_micros().div_euclid(1_000_000))).collect();
        let of_readings = || self.entries.iter().filter_map(|(time, entry)| Some((seconds[*time]?, &entry.subject)));
        let mut days = FxHashSet::default();
        let only_days = of_readings().all(|(at, _)| at % 86_400 == 0)
            && self.times.iter().all(|cell| !cell.text.contains(':'))
            && !of_readings().all(|day| days.insert(day));
        if !times.calendar || only_days {
            let missing = if times.calendar { "time of day" } else { "date" };
            return Err(Diagnostic::new(format!("the readings have no {missing}"))
                .at_line(file, self.entries[0].1.value.line)
                .help("write each time in full, such as `2025-03-01 14:30`"));
        }
        self.warnings.extend(times.warning);
        Ok(seconds.into_iter().map(|at| at.map(|at| Moment::from_unix_micros(at * 1_000_000))).collect())
    }

    /// The first entry's unit, and each entry in mg/dL.
    fn values(&self, file: &str, options: &GlucoseOptions) -> Result<(Unit, Vec<Option<f64>>)> {
        let entries = || self.entries.iter().map(|(_, entry)| entry);
        // No reading is in the thousands, so whichever mark it has starts a fraction.
        let own_mark = |text: &str| if text.contains(',') { Decimal::Comma } else { Decimal::Point };
        let parse = |text: &str| decimal::number(text, options.decimal.unwrap_or_else(|| own_mark(text)));
        let numbers: Vec<_> = entries().map(|entry| parse(&entry.value.text)).collect();
        let has_codes = self.has_status_codes();
        let mut units = Vec::new();
        for declared in [None, Some(Unit::MgPerDl), Some(Unit::MmolPerL)] {
            let labelled = entries().zip(&numbers).filter(|(entry, _)| entry.unit == declared);
            let mut values: Vec<_> =
                labelled.filter_map(|(entry, number)| Some((number.filter(|n| *n > 0.0)?, &entry.value))).collect();
            let middle = values.len() / 2;
            let unit = if values.is_empty() || has_codes || (self.trusted && options.unit.is_none()) {
                declared.unwrap_or(Unit::MgPerDl)
            } else {
                let median = *values.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1;
                Unit::decide(file, declared, options.unit, median)?
            };
            let is_ambiguous =
                |(value, cell): &&(f64, &Cell)| *value < 10.0 && DecimalMarks::reads_both_ways(&cell.text);
            let may_ask = unit == Unit::MgPerDl && options.decimal.is_none() && !self.trusted;
            if may_ask && let Some((_, cell)) = values.iter().find(is_ambiguous) {
                return Err(DecimalMarks::ambiguous(file, cell));
            }
            units.push((declared, unit));
        }
        let unit_of = |entry: &RawReading| {
            units.iter().find(|(declared, _)| *declared == entry.unit).map_or(Unit::MgPerDl, |(_, unit)| *unit)
        };
        let convert = |(entry, number): (&RawReading, &Option<f64>)| match number {
            Some(number) => Some(unit_of(entry).to_mgdl(*number)),
            None if LOW.contains(&&*keyword(&entry.value.text)) => Some(40.0),
            None if HIGH.contains(&&*keyword(&entry.value.text)) => Some(400.0),
            None => None,
        };
        Ok((unit_of(&self.entries[0].1), entries().zip(&numbers).map(convert).collect()))
    }

    fn no_readings(&self, file: &str) -> Diagnostic {
        let count =
            |(reason, tally): (&SkipReason, &LineTally)| format!("{} {}", counted(tally.count, "row"), reason.phrase());
        let rows: Vec<_> = self.left_out.iter().map(count).collect();
        let held = if rows.is_empty() { "a header".to_owned() } else { rows.join("; ") };
        Diagnostic::new(format!("the log has no sensor readings, only {held}")).in_file(file)
    }
}
