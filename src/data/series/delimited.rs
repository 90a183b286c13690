//! A sensor's log as a table: names its columns and gives each cell its type.

use rustc_hash::FxHashSet;
use smol_str::{SmolStr, format_smolstr};

use super::types::{ColumnType, TypeEvidence};
use super::{RawLog, SeriesOptions, no_times};
use crate::data::table::{self, Cell, DecimalMarks, LineTally, Row, TableShape, TableText, TimeColumns};
use crate::lang::decimal::Decimal;
use crate::lang::{Diagnostic, Result, Value};

pub(super) fn read(file: &str, text: TableText, options: &SeriesOptions) -> Result<RawLog> {
    let shape = TableShape::of(text);
    let (headings, mut raw) = (shape.headings(), RawLog::default());
    let names = unique_names(&headings);
    let time = match &options.time {
        Some(wanted) => {
            let main = table::column_named(&names, wanted).map_err(|error| error.in_file(file))?;
            Some(TimeColumns::around(main, &headings, shape.body.len(), |row, column| shape.body[row].cell(column)))
        }
        None if options.untimed || shape.body.is_empty() => shape.time_columns(),
        None => Some(shape.time_columns().ok_or_else(|| no_times(file))?),
    };
    let rows = body(file, text, &shape, time, &mut raw)?;
    let (types, mut warnings) = types(file, &rows, &names, options);
    let decimals = match options.decimal {
        Some(decimal) => vec![decimal; shape.width],
        None => decimals(file, &rows, &shape, &types, time)?,
    };

    let mut others = vec![LineTally::default(); shape.width];
    for row in &rows {
        let mut fields = Vec::with_capacity(shape.width);
        for (column, text) in row.cells().take(shape.width).enumerate().filter(|(_, text)| !text.is_empty()) {
            let value = types[column].read(text, decimals[column]);
            if value.is_none() {
                others[column].add(row.line);
            }
            fields.push((names[column].clone(), value.unwrap_or_else(|| Value::text(text))));
        }
        raw.records.push(Value::Record(fields.into()));
    }
    for (column, name) in names.iter().enumerate() {
        if time.is_none_or(|time| time.main != column) {
            raw.warnings.extend(warnings[column].take());
            raw.warnings.extend(types[column].warning(file, name, others[column]));
        }
        if !headings[column].is_empty() || rows.iter().any(|row| !row.cell(column).is_empty()) {
            raw.columns.push(name.clone());
        }
    }
    let cells = |time: TimeColumns| rows.iter().map(|row| Cell::new(row.line, time.text(row))).collect();
    raw.times = time.map(|time| (names[time.main].clone(), cells(time)));
    Ok(raw)
}

/// Each column's type, and any doubt about it.
fn types(
    file: &str,
    rows: &[Row],
    names: &[SmolStr],
    options: &SeriesOptions,
) -> (Vec<ColumnType>, Vec<Option<Diagnostic>>) {
    let decide = |(column, name): (usize, &SmolStr)| {
        if let Some((_, named)) = options.types.iter().find(|(named, _)| named == name) {
            return (*named, None);
        }
        let mut evidence = TypeEvidence::default();
        for row in rows.iter().filter(|row| !row.cell(column).is_empty()) {
            evidence.see(row.line, row.cell(column));
        }
        evidence.decide(file, name)
    };
    names.iter().enumerate().map(decide).unzip()
}

/// A column with no heading is `column_3`, and the second `temp` is `temp_5`, each after its position.
fn unique_names(headings: &[&str]) -> Vec<SmolStr> {
    let mut taken = FxHashSet::default();
    let name = |(heading, position): (&&str, usize)| {
        let heading = heading.trim_start_matches("# ");
        let mut name = if heading.is_empty() { format_smolstr!("column_{position}") } else { heading.into() };
        while !taken.insert(name.clone()) {
            name = format_smolstr!("{name}_{position}");
        }
        name
    };
    headings.iter().zip(1..).map(name).collect()
}

/// The table's rows, less any whose cells cannot be trusted to be whole and under their headings.
fn body(
    file: &str,
    text: TableText,
    shape: &TableShape,
    time: Option<TimeColumns>,
    raw: &mut RawLog,
) -> Result<Vec<Row>> {
    let mut reader = text.rows(file, shape.delimiter);
    let (mut rows, mut row, mut long) = (Vec::<Row>::new(), Row::default(), LineTally::default());
    while reader.read(&mut row)? {
        let above = rows.last();
        if !shape.holds(&row) && !row.is_cut(0) {
            continue;
        }
        let width = above.map_or(shape.width, |above| above.len().min(shape.width));
        if row.is_cut(width) || time.zip(above).is_some_and(|(time, above)| time.cut_in(&row, above)) {
            raw.warnings.push(table::cut_off(file, row.line));
        } else if row.overflows(shape.width) {
            long.add(row.line);
        } else {
            if above.is_some_and(|above| row.stops_short_in(row.len() - 1, above)) {
                raw.warnings.push(table::perhaps_cut_off(file, row.line));
            }
            rows.push(row.clone());
        }
    }
    raw.warnings.extend(long.warning(file, "row", |rows| format!("left out {rows} with more cells than the header")));
    Ok(rows)
}

/// Each column's decimal mark: by its own cells, or else by the other columns'.
fn decimals(
    file: &str,
    rows: &[Row],
    shape: &TableShape,
    types: &[ColumnType],
    time: Option<TimeColumns>,
) -> Result<Vec<Decimal>> {
    let mut columns: Vec<DecimalMarks> = (0..shape.width).map(|_| DecimalMarks::default()).collect();
    for row in rows {
        for (column, marks) in columns.iter_mut().enumerate() {
            if types[column] == ColumnType::Number {
                marks.see(row.line, row.cell(column));
            }
        }
    }
    let proven = columns.iter().map(|marks| marks.proven(file)).collect::<Result<Vec<_>>>()?;
    let common = proven.iter().flatten().next().filter(|first| proven.iter().flatten().all(|other| other == *first));
    let decide = |(column, marks): (usize, &DecimalMarks)| match (proven[column].or(common.copied()), &marks.ambiguous)
    {
        (Some(decimal), _) => Ok(decimal),
        (None, None) => Ok(Decimal::Point),
        (None, Some(_)) if time.is_some_and(|time| time.main == column) => Ok(Decimal::Point),
        (None, Some(cell)) => {
            // Where points set thousands apart, commas do not separate cells, and numbers below 1000 have no mark.
            let is_point =
                cell.text.contains('.') && (shape.delimiter == ',' || (shape.delimiter != ';' && !marks.has_unmarked));
            if is_point { Ok(Decimal::Point) } else { Err(DecimalMarks::ambiguous(file, cell)) }
        }
    };
    columns.iter().enumerate().map(decide).collect()
}
