//! Finds the readings of Nightscout's and Tidepool's JSON.

use smol_str::{SmolStr, ToSmolStr};

use super::raw::{RawReading, RawReadings};
use super::{SkipReason, Unit};
use crate::data::table::json::Records;
use crate::data::table::{Cell, keyword};
use crate::lang::{Diagnostic, Result, Value, stamp};

pub(super) fn read(file: &str, text: &str) -> Result<RawReadings> {
    let records = Records::split(file, text)?;
    let mut raw = RawReadings::default();
    records.each(|line, record| {
        let kind = keyword(&spelt(record, "type"));
        let (format, time, value, unit) = if kind == "cbg" {
            ("tidepool_json", spelt(record, "time"), "value", Unit::named_in(&spelt(record, "units")))
        } else if kind == "sgv" || (kind.is_empty() && record.field("sgv").is_some()) {
            ("nightscout_json", nightscout_time(record), "sgv", Some(Unit::MgPerDl))
        } else {
            return raw.leave_out(line, SkipReason::OtherRecord);
        };
        raw.format = format;
        raw.add(time, RawReading { value: Cell::new(line, spelt(record, value)), unit, subject: SmolStr::default() });
    })?;
    if raw.format.is_empty() {
        return Err(Diagnostic::new("this JSON has no sensor readings")
            .in_file(file)
            .help("it should hold Nightscout entries of type `sgv`, or Tidepool records of type `cbg`"));
    }
    if let Some(line) = records.cut_off {
        raw.leave_out(line, SkipReason::CutOff);
    }
    Ok(raw)
}

/// Uploaders write numbers as numbers or as text.
fn spelt(record: &Value, name: &str) -> SmolStr {
    match record.field(name) {
        None | Some(Value::Null) => SmolStr::default(),
        Some(Value::Text(text)) => text.trim().into(),
        Some(other) => other.to_smolstr(),
    }
}

/// The epoch, or else a date that gives its offset. One without may be local time.
fn nightscout_time(record: &Value) -> SmolStr {
    let zoned = |text: &SmolStr| text.get(16..).is_some_and(|end| end.contains(['Z', '+', '-']));
    let written = || ["date", "dateString", "sysTime"].map(|name| spelt(record, name)).into_iter().filter(zoned);
    let at = ["date", "mills"].iter().find_map(|name| stamp::epoch(&spelt(record, name)));
    at.or_else(|| written().find_map(|text| stamp::moment(&text))).map(|at| at.to_smolstr()).unwrap_or_default()
}
