//! A sensor's log as JSON Lines or a JSON array.

use indexmap::IndexSet;
use smol_str::ToSmolStr;

use super::{ColumnType, RawLog, SeriesOptions, no_times};
use crate::data::table::json::Records;
use crate::data::table::{Cell, LineTally, TimeFields, cut_off, paths_by_level, unrecognised};
use crate::lang::decimal::Decimal;
use crate::lang::{Result, Value};

pub(super) fn read(file: &str, text: &str, options: &SeriesOptions) -> Result<RawLog> {
    let records = Records::split(file, text)?;
    let mut raw = RawLog::default();
    let (mut lines, mut columns, mut strays) = (Vec::new(), IndexSet::new(), LineTally::default());
    records.each(|line, record| {
        let Value::Record(fields) = record else { return strays.add(line) };
        columns.extend(fields.iter().map(|(name, _)| name.clone()));
        let filled = fields.iter().filter(|(_, value)| !matches!(value, Value::Null));
        raw.records.push(Value::Record(filled.cloned().collect()));
        lines.push(line);
    })?;
    if raw.records.is_empty() {
        return Err(unrecognised("the log has no rows to replay: its JSON holds no objects").in_file(file));
    }
    raw.columns.extend(columns);
    raw.warnings.extend(strays.warning(file, "item", |items| format!("left out {items} with no named fields")));
    raw.warnings.extend(records.cut_off.map(|line| cut_off(file, line)));

    let levels = paths_by_level(&raw.records);
    let time = match &options.time {
        Some(wanted) => Some(TimeFields::named(&raw.records, &levels, wanted).map_err(|error| error.in_file(file))?),
        // With a fixed period, only a time at the top puts the rows in order.
        None if options.untimed => TimeFields::find(&raw.records, &levels[..1]),
        None => Some(TimeFields::find(&raw.records, &levels).ok_or_else(|| no_times(file))?),
    };
    if let Some(time) = time {
        let cells = raw.records.iter().zip(&lines).map(|(record, line)| Cell::new(*line, time.text(record)));
        raw.times = Some((time.heading().into(), cells.collect()));
    }
    for (path, kind) in &options.types {
        let mut others = LineTally::default();
        for (record, line) in raw.records.iter_mut().zip(&lines) {
            if !retype(record, path, *kind, options.decimal.unwrap_or(Decimal::Point)) {
                others.add(*line);
            }
        }
        raw.warnings.extend(kind.warning(file, path, others));
    }
    Ok(raw)
}

/// Gives the field at `path` a type. False if the field is there and cannot take it.
fn retype(record: &mut Value, path: &str, kind: ColumnType, decimal: Decimal) -> bool {
    let Value::Record(fields) = record else { return true };
    for (name, value) in std::sync::Arc::make_mut(fields) {
        if name == path && *value != Value::Null {
            let decimal = if value.as_text().is_some() { decimal } else { Decimal::Point };
            let Some(typed) = kind.read(&value.to_smolstr(), decimal) else { return false };
            *value = typed;
        } else if let Some(inner) = path.strip_prefix(name.as_str()).and_then(|rest| rest.strip_prefix('.')) {
            return retype(value, inner, kind, decimal);
        }
    }
    true
}
