//! Writes each sheet of an Excel workbook as CSV, a row to a line, so that one reader serves for both.

use std::borrow::Cow;
use std::io::{self, Cursor};

use calamine::{Data, DataRef, ExcelDateTime, Reader, SheetType, Xls, XlsError, XlsOptions, Xlsx};

use super::DecimalMarks;
use super::archive::{Allowance, invalid_data, too_large};

/// A sheet that has something in it.
pub(super) struct Sheet {
    pub(super) name: String,
    pub(super) csv: String,
}

/// Takes a cell's row and column, and its text.
type Visitor<'v> = &'v mut dyn FnMut((u32, u32), &str) -> io::Result<()>;

pub(super) fn xlsx(bytes: &[u8], allowance: &mut Allowance) -> io::Result<Vec<Sheet>> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut sheets = Vec::new();
    for name in worksheets(workbook.sheets_metadata()) {
        // Cells are streamed, since two that are far apart would make a range of billions.
        let csv = as_csv(allowance, |visit| {
            let mut cells = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
            while let Some(cell) = cells.next_cell().map_err(unreadable)? {
                match cell.get_value() {
                    DataRef::SharedString(text) => visit(cell.get_position(), text)?,
                    other => visit(cell.get_position(), &spelt(&other.clone().into()))?,
                }
            }
            Ok(())
        })?;
        sheets.extend(csv.map(|csv| Sheet { name, csv }));
    }
    Ok(sheets)
}

/// The format of Excel 2003, which calamine holds whole.
pub(super) fn xls(bytes: &[u8], allowance: &mut Allowance) -> io::Result<Vec<Sheet>> {
    let mut options = XlsOptions::default();
    // Each cell is held twice while its sheet is written.
    options.max_cells = allowance.left() as usize / size_of::<Data>() / 2;
    let mut workbook = Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
        XlsError::CellLimitExceeded { .. } => too_large(),
        other => unreadable(other),
    })?;
    let mut sheets = Vec::new();
    for name in worksheets(workbook.sheets_metadata()) {
        let range = workbook.worksheet_range(&name).map_err(unreadable)?;
        let (top, left) = range.start().unwrap_or_default();
        let csv = as_csv(allowance, |visit| {
            for (row, column, value) in range.used_cells() {
                visit((top + row as u32, left + column as u32), &spelt(value))?;
            }
            Ok(())
        })?;
        sheets.extend(csv.map(|csv| Sheet { name, csv }));
    }
    Ok(sheets)
}

fn worksheets(sheets: &[calamine::Sheet]) -> Vec<String> {
    sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).map(|sheet| sheet.name.clone()).collect()
}

fn unreadable(why: impl std::fmt::Display) -> io::Error {
    invalid_data(format!("the file is not an Excel workbook, or is damaged or locked ({why}); save it as CSV or .xlsx"))
}

/// `each_cell` is called twice: to measure the sheet, and then to write it.
fn as_csv(
    allowance: &mut Allowance,
    mut each_cell: impl FnMut(Visitor) -> io::Result<()>,
) -> io::Result<Option<String>> {
    let (mut last, mut width) = (None, 0);
    each_cell(&mut |(row, column), text| {
        if text.is_empty() {
            return Ok(());
        }
        if last.replace((row, column)) >= Some((row, column)) {
            return Err(unreadable("its cells are out of order"));
        }
        width = width.max(u64::from(column) + 1);
        allowance.spend(text.len() as u64)
    })?;
    let Some((last_row, _)) = last else { return Ok(None) };
    let size = (u64::from(last_row) + 1).saturating_mul(width);
    allowance.spend(size)?;

    // Every cell, empty or not, ends in a comma or a line break.
    let (mut csv, mut ended) = (String::new(), 0);
    let mut end_cells = |csv: &mut String, count: u64| {
        while ended < count {
            ended += 1;
            csv.push(if ended % width == 0 { '\n' } else { ',' });
        }
    };
    each_cell(&mut |(row, column), text| {
        if text.is_empty() {
            return Ok(());
        }
        end_cells(&mut csv, u64::from(row) * width + u64::from(column));
        // A spreadsheet that expects another delimiter puts each whole line of a CSV file in its first column.
        if width > 1 && text.contains([',', ';', '\t', '|', '"', '\n', '\r']) {
            csv += &format!("\"{}\"", text.replace('"', "\"\""));
        } else {
            csv += text;
        }
        Ok(())
    })?;
    end_cells(&mut csv, size);
    Ok(Some(csv))
}

fn spelt(value: &Data) -> Cow<'_, str> {
    match value {
        Data::String(text) => text.into(),
        Data::DateTime(time) => spelt_time(time).into(),
        Data::Float(number) => {
            // One more digit shows that the point in `1.234` starts a fraction.
            let text = number.to_string();
            if DecimalMarks::reads_both_ways(&text) { text + "0" } else { text }.into()
        }
        other => other.to_string().into(),
    }
}

/// A date, a time of day, or both.
fn spelt_time(time: &ExcelDateTime) -> String {
    const DAY: i64 = 86_400_000;
    let clock = |millis: i64| {
        let whole = format!("{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
        if millis % 1000 == 0 { whole } else { format!("{whole}.{:03}", millis % 1000) }
    };
    let millis = (time.as_f64() * DAY as f64).round() as i64;
    if millis < 0 {
        return time.as_f64().to_string();
    }
    if time.is_duration() || millis < DAY {
        return clock(millis);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let since_midnight =
        ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1000 + i64::from(milli);
    let date = format!("{year:04}-{month:02}-{day:02}");
    if since_midnight == 0 { date } else { format!("{date} {}", clock(since_midnight)) }
}

#[cfg(test)]
mod tests {
    use calamine::ExcelDateTimeType::{DateTime, TimeDelta};

    use super::*;

    #[test]
    fn a_day_number_becomes_a_date_a_time_or_both() {
        for (days, kind, is_1904, text) in [
            (45730.0, DateTime, false, "2025-03-14"),
            (45730.3333333333, DateTime, false, "2025-03-14 08:00:00"),
            (45730.9999999999, DateTime, false, "2025-03-15"),
            (44268.5, DateTime, true, "2025-03-14 12:00:00"),
            (0.5 + 0.25 / 86_400.0, DateTime, false, "12:00:00.250"),
            (1.5, TimeDelta, false, "36:00:00"),
        ] {
            assert_eq!(spelt_time(&ExcelDateTime::new(days, kind, is_1904)), text);
        }
    }
}
