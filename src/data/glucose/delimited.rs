//! Finds the readings of a glucose table.

use smol_str::SmolStr;

use super::layout::{GlucoseLayout, PLAIN, RowFilter, XDRIP};
use super::raw::{RawReading, RawReadings};
use super::{SkipReason, Unit};
use crate::data::DateOrder;
use crate::data::table::{self, Cell, DELIMITERS, Lines, Row, RowReader, TableShape};
use crate::lang::decimal::{self, Decimal};
use crate::lang::{Diagnostic, Result};

pub(super) fn read(file: &str, text: &str) -> Result<RawReadings> {
    let (shape, mut layout) = recognise(file, text)?;
    let headings = shape.headings();
    let mut raw = RawReadings::new(layout.format);
    raw.trusted = headings == ["time", "mgdl"];
    let mut rows = RowReader::new(Lines::new(file, text.as_bytes()), shape.delimiter);
    if layout.format == XDRIP {
        raw.dates = Some(DateOrder::DayFirst);
        // The app quotes nothing, so a remark may start with a quote mark. A spreadsheet may quote everything.
        rows.set_quoting(text.contains("\"UDT_CGMS\""));
    }
    let (mut row, mut above) = (Row::default(), Row::default());
    while rows.read(&mut row)? {
        if !shape.holds(&row) && !row.is_cut(0) && !is_next_header(&row, &layout) {
            continue;
        }
        if is_next_header(&row, &layout)
            && let Some(next) = GlucoseLayout::of_export(&row, &[]).filter(|next| next.format == layout.format)
        {
            layout = next;
        } else if is_cut(&row, &above, &layout) {
            raw.leave_out(row.line, SkipReason::CutOff);
        } else if shape.holds(&row) {
            if lost_decimals(&row, &above, layout.value) {
                raw.warnings.push(table::perhaps_cut_off(file, row.line));
            }
            add_row(&row, &layout, &mut raw);
            std::mem::swap(&mut row, &mut above);
        }
    }
    if layout.format == PLAIN {
        if layout.subject.is_some_and(|column| headings[column].eq_ignore_ascii_case("id")) {
            raw.ignore_row_ids();
        }
        raw.warnings.extend(mixed_kinds(file, &shape, layout.value));
    }
    Ok(raw)
}

/// An export that we do not know may mix finger sticks with the sensor's readings.
fn mixed_kinds(file: &str, shape: &TableShape, value: usize) -> Option<Diagnostic> {
    let names_kind =
        |heading: &&str| ["type", "kind", "event"].iter().any(|word| table::keyword(heading).ends_with(word));
    let column = shape.headings().iter().position(names_kind)?;
    let mut rows = shape.body.iter().filter(|row| !row.cell(value).is_empty());
    let first = rows.next()?;
    let other = rows.find(|row| row.cell(column) != first.cell(column))?;
    let message = format!("column {} shows several kinds of row, and all were taken as sensor readings", column + 1);
    Some(Diagnostic::new(message).at_line(file, other.line).help("remove the rows that are not"))
}

fn recognise(file: &str, text: &str) -> Result<(TableShape, GlucoseLayout)> {
    for delimiter in DELIMITERS {
        let mut rows = table::sample(text, delimiter);
        let mut headers = (0..rows.len()).filter(|at| rows[*at].len() > 2);
        if let Some((at, layout)) =
            headers.find_map(|at| Some((at, GlucoseLayout::of_export(&rows[at], &rows[at + 1..])?)))
        {
            let body = rows.split_off(at + 1);
            return Ok((TableShape { delimiter, header: rows.pop(), body, width: layout.width }, layout));
        }
    }
    let shape = TableShape::of(text);
    if let Some(layout) = GlucoseLayout::of_plain(file, &shape)? {
        return Ok((shape, layout));
    }
    let help = "it should be a sensor app's export with its header, or a table with columns such as `time,mgdl`";
    Err(Diagnostic::new("no table of times and glucose values was found in this file").in_file(file).help(help))
}

/// CareLink has a header for each section, and people join exports end to end.
fn is_next_header(row: &Row, layout: &GlucoseLayout) -> bool {
    !row.cell(layout.time.main).starts_with(|c: char| c.is_ascii_digit())
        && row.cells().any(|cell| Unit::named_in(cell).is_some())
}

fn is_cut(row: &Row, above: &Row, layout: &GlucoseLayout) -> bool {
    let number = |row: &Row| decimal::number(&row.cell(layout.value).replace(',', "."), Decimal::Point);
    // A lost digit leaves a tenth of the value, and glucose never falls to a quarter in one step.
    let lost_digit = row.stops_short_in(layout.value, above)
        && (row.cell(layout.value).ends_with(['.', ','])
            || number(row).zip(number(above)).is_some_and(|(now, before)| now * 4.0 <= before)
            || row.cell(layout.value).is_empty());
    let width = if above.len() == 0 { layout.width } else { above.len().min(layout.width) };
    // The last line of an xDrip remark is not a row.
    let is_remark = layout.format == XDRIP && !row.cell(layout.time.main).starts_with(|c: char| c.is_ascii_digit());
    let stops_in_subject = layout.subject.is_some_and(|column| row.stops_short_in(column, above));
    !is_remark && (row.is_cut(width) || lost_digit || layout.time.cut_in(row, above) || stops_in_subject)
}

fn lost_decimals(row: &Row, above: &Row, value: usize) -> bool {
    let decimals = |row: &Row| row.cell(value).split_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len());
    row.stops_in(value) && decimals(row) < decimals(above)
}

fn add_row(row: &Row, layout: &GlucoseLayout, raw: &mut RawReadings) {
    let time = layout.time.text(row);
    let is_remark = layout.format == XDRIP && !row.cell(layout.time.main).contains(|c: char| c.is_ascii_digit());
    if is_remark || !layout.is_reading(row) {
        return raw.add_other_record(row.line, time);
    }
    // An unquoted decimal comma makes two cells of `5,6`. In a Libre row the 6 lands under the scans.
    let spilt = matches!(layout.readings, RowFilter::TypeZero(_)) && !row.cell(layout.value + 1).is_empty();
    if layout.format != XDRIP && (row.overflows(layout.width) || (spilt && row.len() > layout.width)) {
        return raw.leave_out(row.line, SkipReason::ExtraCells);
    }
    let unit = layout.unit_column.and_then(|column| Unit::named_in(row.cell(column))).or(layout.unit);
    let subject = layout.subject.map(|column| SmolStr::new(row.cell(column))).unwrap_or_default();
    raw.add(time, RawReading { value: Cell::new(row.line, row.cell(layout.value)), unit, subject });
}
