//! Finds the readings of Nightscout's and Tidepool's JSON, or of any records if the user names the field.

use smol_str::{SmolStr, ToSmolStr};

use super::raw::{RawReading, RawReadings};
use super::{GlucoseOptions, SkipReason, Unit};
use crate::data::table::json::Records;
use crate::data::table::{Cell, TimeFields, field_at, field_text, keyword, paths_by_level, unrecognised};
use crate::lang::{Result, Value, stamp, suggest};

pub(super) fn read(file: &str, text: &str, options: &GlucoseOptions) -> Result<RawReadings> {
    let records = Records::split(file, text)?;
    let mut raw = match options.column.as_deref() {
        None | Some("sgv") => known_records(file, &records)?,
        Some(path) => any_records(file, &records, path)?,
    };
    if let Some(line) = records.cut_off {
        raw.leave_out(line, SkipReason::CutOff);
    }
    Ok(raw)
}

fn known_records(file: &str, records: &Records) -> Result<RawReadings> {
    let mut raw = RawReadings::default();
    records.each(|line, record| {
        let kind = keyword(&field_text(record, "type"));
        let (format, time, value, unit) = if kind == "cbg" {
            ("tidepool_json", field_text(record, "time"), "value", Unit::named_in(&field_text(record, "units")))
        } else if kind == "sgv" || (kind.is_empty() && record.field("sgv").is_some()) {
            ("nightscout_json", nightscout_time(record), "sgv", Some(Unit::MgPerDl))
        } else {
            return raw.leave_out(line, SkipReason::OtherRecord);
        };
        raw.format = format;
        raw.add(
            time,
            RawReading { value: Cell::new(line, field_text(record, value)), unit, subject: SmolStr::default() },
        );
    })?;
    if raw.format.is_empty() {
        return Err(unrecognised("this JSON has no sensor readings").in_file(file).help(
            "unless it is from Nightscout or Tidepool, name the field with `--column` (in a scenario, `column:`)",
        ));
    }
    Ok(raw)
}

fn any_records(file: &str, records: &Records, path: &str) -> Result<RawReadings> {
    let (mut lines, mut values) = (Vec::new(), Vec::new());
    let mut raw = RawReadings::default();
    raw.format = "plain_json";
    let mut first = None;
    records.each(|line, record| {
        first.get_or_insert_with(|| record.clone());
        if field_at(record, path).is_some() {
            lines.push(line);
            values.push(record.clone());
        } else {
            raw.leave_out(line, SkipReason::OtherRecord);
        }
    })?;
    if values.is_empty() {
        let help = suggest(path, paths_by_level(first.as_slice()).concat());
        return Err(unrecognised(format!("the log has no field `{path}`")).in_file(file).maybe_help(help));
    }
    let time = TimeFields::find(&values, &paths_by_level(&values));
    let time = time.ok_or_else(|| unrecognised("no field of this log holds times").in_file(file))?;
    for (line, record) in lines.into_iter().zip(&values) {
        let (value, subject) = (Cell::new(line, field_text(record, path)), SmolStr::default());
        raw.add(time.text(record), RawReading { value, unit: Unit::named_in(path), subject });
    }
    Ok(raw)
}

/// The epoch, or else a date that gives its offset. One without may be local time.
fn nightscout_time(record: &Value) -> SmolStr {
    let zoned = |text: &SmolStr| text.get(16..).is_some_and(|end| end.contains(['Z', '+', '-']));
    let written = || ["date", "dateString", "sysTime"].map(|name| field_text(record, name)).into_iter().filter(zoned);
    let at = ["date", "mills"].iter().find_map(|name| stamp::epoch(&field_text(record, name)));
    at.or_else(|| written().find_map(|text| stamp::moment(&text))).map(|at| at.to_smolstr()).unwrap_or_default()
}
