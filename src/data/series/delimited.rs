//! A sensor's log as a table: names its columns and gives each cell its type.

use rustc_hash::FxHashSet;
use smol_str::{SmolStr, format_smolstr};

use super::{RawLog, SeriesOptions, time_columns};
use crate::data::table::{self, Cell, DecimalMarks, LineTally, Lines, Row, RowReader, TableShape, TimeColumns};
use crate::lang::decimal::{self, Decimal};
use crate::lang::{Result, Value};

pub(super) fn read(file: &str, text: &str, options: &SeriesOptions) -> Result<RawLog> {
    let shape = TableShape::of(text);
    let (headings, mut raw) = (shape.headings(), RawLog::default());
    let names = unique_names(&headings);
    let cell = |row: usize, column| shape.body[row].cell(column);
    let time = time_columns(file, &headings, &names, shape.body.len(), cell, options)?;
    let rows = body(file, text, &shape, time, &mut raw)?;
    let decimals = match options.decimal {
        Some(decimal) => vec![decimal; shape.width],
        None => decimals(file, &rows, &shape, time)?,
    };

    let mut kinds = vec![(0, LineTally::default()); shape.width];
    for row in &rows {
        let mut fields = Vec::with_capacity(shape.width);
        for (column, text) in row.cells().take(shape.width).enumerate().filter(|(_, text)| !text.is_empty()) {
            let value = typed(text, decimals[column]);
            let (numbers, others) = &mut kinds[column];
            match value.as_number() {
                Some(_) => *numbers += 1,
                None => others.add(row.line),
            }
            fields.push((names[column].clone(), value));
        }
        raw.records.push(Value::Record(fields.into()));
    }
    for (column, (numbers, others)) in kinds.into_iter().enumerate() {
        let name = &names[column];
        if numbers >= others.count && time.is_none_or(|time| time.main != column) {
            let say = |cells: &str| format!("column `{name}` holds numbers, and {cells} kept as text");
            raw.warnings.extend(others.warning(file, "cell", say));
        }
        if !headings[column].is_empty() || numbers + others.count > 0 {
            raw.columns.push(name.clone());
        }
    }
    let cells = |time: TimeColumns| rows.iter().map(|row| Cell::new(row.line, time.text(row))).collect();
    raw.times = time.map(|time| (names[time.main].clone(), cells(time)));
    Ok(raw)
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
fn body(file: &str, text: &str, shape: &TableShape, time: Option<TimeColumns>, raw: &mut RawLog) -> Result<Vec<Row>> {
    let mut reader = RowReader::new(Lines::new(file, text.as_bytes()), shape.delimiter);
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
fn decimals(file: &str, rows: &[Row], shape: &TableShape, time: Option<TimeColumns>) -> Result<Vec<Decimal>> {
    let mut columns: Vec<DecimalMarks> = (0..shape.width).map(|_| DecimalMarks::default()).collect();
    for row in rows {
        for (marks, text) in columns.iter_mut().zip(row.cells()) {
            marks.see(row.line, text);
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

fn typed(text: &str, decimal: Decimal) -> Value {
    // Such as `007` and 20-digit serial numbers, which would lose digits as numbers.
    let all_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    match text.parse::<i64>() {
        Ok(_) if all_digits && text.len() > 2 && text.starts_with('0') => Value::text(text),
        Ok(whole) => Value::Int(whole),
        Err(_) if all_digits => Value::text(text),
        Err(_) if text.eq_ignore_ascii_case("true") => Value::Bool(true),
        Err(_) if text.eq_ignore_ascii_case("false") => Value::Bool(false),
        Err(_) => decimal::number(text, decimal).map_or_else(|| Value::text(text), Value::Float),
    }
}
