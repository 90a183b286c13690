//! Finds the readings in a file of one or more tables.

use smol_str::SmolStr;

use super::layout::{GlucoseLayout, PLAIN, RowFilter, XDRIP};
use super::plain::PlainTable;
use super::raw::{RawReading, RawReadings};
use super::{GlucoseOptions, SkipReason, Unit, choose};
use crate::data::DateOrder;
use crate::data::table::{self, Cell, DELIMITERS, Row, TableShape, TableText, keyword};
use crate::lang::decimal::{self, Decimal};
use crate::lang::{Diagnostic, Result};

/// Reads the likeliest table, and those like it. The rows of the others are counted as other records.
pub(super) fn read(file: &str, text: &str, options: &GlucoseOptions) -> Result<RawReadings> {
    // CareLink has a header for each section, and people join exports end to end.
    let tables = table::split_tables(text, |row| GlucoseLayout::of_export(row, &[], None).is_some());
    let mut chosen = choose(tables.iter().map(|table| read_table(file, *table, options)).collect())?;
    let (first, mut raw) = chosen.remove(0);
    let mut is_used = vec![false; tables.len()];
    is_used[first] = true;
    for (index, more) in chosen {
        is_used[index] = true;
        raw.append(more);
    }
    for (table, _) in tables.iter().zip(&is_used).skip(first).filter(|(_, is_used)| !**is_used) {
        let shape = TableShape::of(*table);
        let (mut rows, mut row) = (table.rows(file, shape.delimiter), Row::default());
        while rows.read(&mut row)? {
            if shape.holds(&row) {
                raw.leave_out(row.line, SkipReason::OtherRecord);
            }
        }
    }
    if raw.format == PLAIN && is_used.contains(&false) {
        let message = format!("the file holds {} tables, and {} of this one is read", tables.len(), raw.source());
        let help = "pick another with `--column HEADING` (in a scenario, `column:`)";
        raw.warnings.push(Diagnostic::new(message).at_line(file, tables[first].first_line).help(help));
    }
    Ok(raw)
}

fn read_table(file: &str, text: TableText, options: &GlucoseOptions) -> Result<RawReadings> {
    let mut raw = RawReadings::default();
    let (shape, layout) = match recognise_export(text, options) {
        Some(export) => export,
        None => {
            let shape = TableShape::of(text);
            let mut table = PlainTable::new(file, text, &shape);
            let layout = table.layout(options)?;
            raw.warnings = table.warnings;
            (shape, layout)
        }
    };
    let headings = shape.headings();
    (raw.format, raw.evidence) = (layout.format, layout.evidence);
    raw.trusted = headings == ["time", "mgdl"];
    if layout.format == PLAIN {
        raw.header = headings.iter().map(|heading| keyword(heading)).collect();
        raw.column = headings[layout.value].to_owned();
    }
    let mut rows = text.rows(file, shape.delimiter);
    if layout.format == XDRIP {
        raw.dates = Some(DateOrder::DayFirst);
        // The app quotes nothing, so a remark may start with a quote mark. A spreadsheet may quote everything.
        rows.set_quoting(text.text.contains("\"UDT_CGMS\""));
    }
    let (mut row, mut above) = (Row::default(), Row::default());
    while rows.read(&mut row)? {
        if !shape.holds(&row) && !row.is_cut(0) {
            continue;
        }
        if is_cut(&row, &above, &layout) {
            raw.leave_out(row.line, SkipReason::CutOff);
        } else if shape.holds(&row) {
            if lost_decimals(&row, &above, layout.value) {
                raw.warnings.push(table::perhaps_cut_off(file, row.line));
            }
            add_row(&row, &layout, &mut raw);
            std::mem::swap(&mut row, &mut above);
        }
    }
    if layout.format == PLAIN && layout.subject.is_some_and(|column| headings[column].eq_ignore_ascii_case("id")) {
        raw.ignore_row_ids();
    }
    Ok(raw)
}

fn recognise_export(text: TableText, options: &GlucoseOptions) -> Option<(TableShape, GlucoseLayout)> {
    DELIMITERS.into_iter().find_map(|delimiter| {
        let mut rows = text.sample(delimiter);
        let layout_at = |at: usize| GlucoseLayout::of_export(&rows[at], &rows[at + 1..], options.column.as_deref());
        let (at, layout) =
            (0..rows.len()).filter(|at| rows[*at].len() > 2).find_map(|at| Some((at, layout_at(at)?)))?;
        let body = rows.split_off(at + 1);
        Some((TableShape { delimiter, header: rows.pop(), body, width: layout.width }, layout))
    })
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
    let spilt = matches!(layout.readings[..], [RowFilter::TypeZero(_)]) && !row.cell(layout.value + 1).is_empty();
    if layout.format != XDRIP && (row.overflows(layout.width) || (spilt && row.len() > layout.width)) {
        return raw.leave_out(row.line, SkipReason::ExtraCells);
    }
    let unit = layout.unit_column.and_then(|column| Unit::named_in(row.cell(column))).or(layout.unit);
    let subject = layout.subject.map(|column| SmolStr::new(row.cell(column))).unwrap_or_default();
    raw.add(time, RawReading { value: Cell::new(row.line, row.cell(layout.value)), unit, subject });
}
