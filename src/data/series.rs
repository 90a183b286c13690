//! Any sensor's log: timestamped tables or JSON records, with their columns as fields.

mod delimited;
mod records;
#[cfg(test)]
mod tests;
mod types;

use indexmap::IndexSet;
use smol_str::SmolStr;

use super::table::{self, Cell, LineTally, PART_HELP, Times, unrecognised};
use super::{DateOrder, InputFile, TextInput};
use crate::lang::decimal::Decimal;
use crate::lang::{Diagnostic, ErrorKind, Moment, Result, Value, shorten, suggest};

pub(crate) use types::ColumnType;

/// Answers to what a file may leave open.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeriesOptions {
    /// The column of times, which is looked for if not given.
    pub(crate) time: Option<String>,
    pub(crate) types: Vec<(SmolStr, ColumnType)>,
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

/// One table's records before their times are understood.
#[derive(Default)]
struct RawLog {
    columns: Vec<SmolStr>,
    records: Vec<Value>,
    /// The heading of the times, and a cell for each record.
    times: Option<(SmolStr, Vec<Cell>)>,
    warnings: Vec<Diagnostic>,
}

/// What a table's times count from. Only tables that agree on it can be replayed together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timing {
    Untimed,
    Elapsed,
    Calendar,
}

/// One table of a file, which may be no log.
struct Table {
    file: String,
    line: u64,
    log: Result<(Timing, SensorLog)>,
}

impl Table {
    fn timing(&self) -> Option<Timing> {
        self.log.as_ref().ok().map(|(timing, _)| *timing)
    }
}

/// Every table of every part is read under its own headings, and their rows are merged.
pub(crate) fn read(file: InputFile, options: &SeriesOptions) -> Result<SensorLog> {
    let name = file.name().to_owned();
    let mut parts = Vec::new();
    for part in file.into_parts()? {
        let failed = |error| vec![Table { file: name.clone(), line: 1, log: Err(error) }];
        parts.push((part.name, part.text.and_then(|text| tables(text, options)).unwrap_or_else(failed)));
    }
    let all = || parts.iter().flat_map(|(_, tables)| tables);
    let best = all().filter_map(Table::timing).max();
    let mut errors = all().filter_map(|table| table.log.as_ref().err());
    let fatal = errors.clone().find(|error| error.kind() != ErrorKind::Unrecognised);
    if let Some(error) = if best.is_none() { fatal.or(errors.next()) } else { fatal } {
        return Err(error.clone());
    }

    let calendar = best == Some(Timing::Calendar);
    let mut merged = SensorLog { columns: Vec::new(), rows: Vec::new(), calendar, warnings: Vec::new() };
    let (count, mut used, mut columns) = (parts.len(), Vec::new(), IndexSet::new());
    parts.retain(|(_, tables)| tables.iter().any(|table| table.timing() == best));
    for (part, tables) in parts {
        used.push(format!("`{part}`"));
        for Table { file, line, log } in tables {
            let why = match log {
                Ok((timing, log)) if Some(timing) == best => {
                    columns.extend(log.columns);
                    merged.rows.extend(log.rows);
                    merged.warnings.extend(log.warnings);
                    continue;
                }
                Ok(_) => "its times are not of the same kind as the others".to_owned(),
                Err(error) => error.message().to_owned(),
            };
            let warning = Diagnostic::new(format!("left out the table that starts here: {why}"));
            merged.warnings.push(warning.at_line(file, line));
        }
    }
    if count > 1 {
        let message = format!("read {} of the file's {count} parts: {}", used.len(), shorten(&used.join(", "), 200));
        merged.warnings.push(Diagnostic::new(message).in_file(&name).help(PART_HELP));
    }
    merged.columns.extend(columns);
    merged.rows.sort_by_key(|row| row.at);
    for (path, _) in &options.types {
        if !merged.columns.contains(path) && !merged.rows.iter().any(|row| table::field_at(&row.fields, path).is_some())
        {
            let error = Diagnostic::new(format!("`types:` names `{path}`, and the log has no such column"));
            return Err(error.in_file(name).maybe_help(suggest(path, &merged.columns)));
        }
    }
    Ok(merged)
}

fn tables(mut input: TextInput, options: &SeriesOptions) -> Result<Vec<Table>> {
    let text = input.read_whole()?;
    let file = input.name();
    let table = |line, raw: Result<RawLog>| Table {
        file: file.to_owned(),
        line,
        log: raw.and_then(|raw| raw.into_log(file, options)),
    };
    let mut tables: Vec<_> = if table::json::starts(&text) {
        vec![table(1, records::read(file, &text, options))]
    } else {
        let read = |text: table::TableText| table(text.first_line, delimited::read(file, text, options));
        table::split_tables(&text, |_| false).into_iter().map(read).collect()
    };
    if let Some((_, first)) = tables.iter_mut().find_map(|table| table.log.as_mut().ok()) {
        first.warnings.extend(input.doubtful_encoding());
    }
    Ok(tables)
}

impl RawLog {
    fn into_log(self, file: &str, options: &SeriesOptions) -> Result<(Timing, SensorLog)> {
        let Self { columns, records, times, mut warnings } = self;
        let mut rows = Vec::with_capacity(records.len());
        let mut timing = Timing::Untimed;
        if let Some((heading, cells)) = times {
            let times = Times::read(file, &heading, &cells, options.dates)?;
            timing = if times.calendar { Timing::Calendar } else { Timing::Elapsed };
            let usual = table::usual_span(times.moments.iter().flatten().copied());
            let (mut unreadable, mut stray) = (LineTally::default(), LineTally::default());
            for ((fields, at), cell) in records.into_iter().zip(times.moments).zip(&cells) {
                match at {
                    Some(at) if usual.contains(&at) || options.untimed => rows.push(SensorRow { at, fields }),
                    Some(_) => stray.add(cell.line),
                    None => unreadable.add(cell.line),
                }
            }
            warnings.extend(times.warning);
            let say = |rows: &str| format!("left out {rows} dated over ten years from the rest, as by an unset clock");
            warnings.extend(stray.warning(file, "row", say));
            warnings
                .extend(unreadable.warning(file, "row", |rows| format!("left out {rows} whose time cannot be read")));
        } else {
            rows.extend(records.into_iter().map(|fields| SensorRow { at: Moment::ORIGIN, fields }));
        }
        if rows.is_empty() {
            let why = warnings.last().map_or("it has only a header", Diagnostic::message);
            return Err(unrecognised(format!("the log has no rows to replay: {why}")).in_file(file));
        }
        Ok((timing, SensorLog { columns, rows, calendar: timing == Timing::Calendar, warnings }))
    }
}

fn no_times(file: &str) -> Diagnostic {
    let help = "name the column with `time: COLUMN`, or replay the rows at a fixed period";
    unrecognised("no column of this log holds times").in_file(file).help(help)
}
