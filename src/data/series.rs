//! Any sensor's log: a timestamped table or JSON records, with its columns as fields.

mod delimited;
mod records;
#[cfg(test)]
mod tests;

use smol_str::SmolStr;

use super::table::{self, Cell, LineTally, TimeColumns, Times};
use super::{DateOrder, TextInput};
use crate::lang::decimal::Decimal;
use crate::lang::{Diagnostic, Moment, Result, Value, suggest};

/// Answers to what a file may leave open.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeriesOptions {
    /// The column of times, which is looked for if not given.
    pub(crate) time: Option<String>,
    pub(crate) dates: Option<DateOrder>,
    pub(crate) decimal: Option<Decimal>,
    /// The caller has a fixed period, so a file with no times will do.
    pub(crate) untimed: bool,
}

/// A sensor log's rows, with their times read.
#[derive(Clone, Debug)]
pub(crate) struct SensorLog {
    pub(crate) columns: Vec<SmolStr>,
    /// Never empty. In order of time, and then of the file.
    pub(crate) rows: Vec<SensorRow>,
    /// False if the file has no dates. Its times then count from `Moment::ORIGIN`.
    pub(crate) calendar: bool,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// One row of a sensor log.
#[derive(Clone, Debug)]
pub(crate) struct SensorRow {
    pub(crate) at: Moment,
    /// A record of the cells that are not empty, the time's among them.
    pub(crate) fields: Value,
}

/// A file's records before their times are understood.
#[derive(Default)]
struct RawLog {
    columns: Vec<SmolStr>,
    records: Vec<Value>,
    /// The heading of the times, and a cell for each record.
    times: Option<(SmolStr, Vec<Cell>)>,
    warnings: Vec<Diagnostic>,
}

pub(crate) fn read(mut input: TextInput, options: &SeriesOptions) -> Result<SensorLog> {
    let text = input.read_whole()?;
    let file = input.name();
    let raw = if table::json::starts(&text) { records::read } else { delimited::read };
    let RawLog { columns, records, times, mut warnings } = raw(file, &text, options)?;
    let times = match times {
        Some((heading, cells)) => Some((Times::read(file, &heading, &cells, options.dates)?, cells)),
        None => None,
    };
    let (mut rows, mut unreadable) = (Vec::with_capacity(records.len()), LineTally::default());
    for (index, fields) in records.into_iter().enumerate() {
        match times.as_ref().map(|(times, cells)| (times.moments[index], cells[index].line)) {
            None => rows.push(SensorRow { at: Moment::ORIGIN, fields }),
            Some((Some(at), _)) => rows.push(SensorRow { at, fields }),
            Some((None, line)) => unreadable.add(line),
        }
    }
    warnings.extend(unreadable.warning(file, "row", |rows| format!("left out {rows} whose time cannot be read")));
    if rows.is_empty() {
        let why = warnings.last().map_or("it has only a header", Diagnostic::message);
        return Err(Diagnostic::new(format!("the log has no rows to replay: {why}")).in_file(file));
    }
    rows.sort_by_key(|row| row.at);
    Ok(SensorLog { columns, rows, calendar: times.is_some_and(|(times, _)| times.calendar), warnings })
}

/// The columns that the user named or that look like times. `cell` gives the first `height` rows.
fn time_columns<'a>(
    file: &str,
    headings: &[&str],
    names: &[SmolStr],
    height: usize,
    cell: impl Fn(usize, usize) -> &'a str,
    options: &SeriesOptions,
) -> Result<Option<TimeColumns>> {
    let Some(wanted) = &options.time else {
        let found = TimeColumns::find(headings, height, cell);
        if found.is_none() && !options.untimed && height > 0 {
            let help = "name the column with `time: COLUMN`, or replay the rows at a fixed period";
            return Err(Diagnostic::new("no column of this log holds times").in_file(file).help(help));
        }
        return Ok(found);
    };
    let exactly = names.iter().position(|name| name == wanted);
    let Some(main) = exactly.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(wanted))) else {
        let message = format!("the log has no column `{wanted}`");
        return Err(Diagnostic::new(message).in_file(file).maybe_help(suggest(wanted, names)));
    };
    Ok(Some(TimeColumns::around(main, headings, height, cell)))
}
