//! A sensor's log as JSON Lines or a JSON array.

use rustc_hash::FxHashSet;
use smol_str::{SmolStr, ToSmolStr};

use super::{RawLog, SeriesOptions, time_columns};
use crate::data::table::json::Records;
use crate::data::table::{Cell, LineTally, cut_off};
use crate::lang::{Diagnostic, Result, Value};

/// How many records, and how many of their fields, are looked at to find the time.
const SAMPLE: usize = 50;
const WIDEST: usize = 1000;

pub(super) fn read(file: &str, text: &str, options: &SeriesOptions) -> Result<RawLog> {
    let records = Records::split(file, text)?;
    let mut raw = RawLog::default();
    let (mut lines, mut seen, mut strays) = (Vec::new(), FxHashSet::default(), LineTally::default());
    records.each(|line, record| {
        let Value::Record(fields) = record else { return strays.add(line) };
        for (name, _) in fields.iter() {
            if seen.insert(name.clone()) {
                raw.columns.push(name.clone());
            }
        }
        let filled = fields.iter().filter(|(_, value)| !matches!(value, Value::Null));
        raw.records.push(Value::Record(filled.cloned().collect()));
        lines.push(line);
    })?;
    if raw.records.is_empty() {
        return Err(Diagnostic::new("the log has no rows to replay: its JSON holds no objects").in_file(file));
    }
    raw.warnings.extend(strays.warning(file, "item", |items| format!("left out {items} with no named fields")));
    raw.warnings.extend(records.cut_off.map(|line| cut_off(file, line)));

    let spelt = |record: &Value, name: &str| record.field(name).map(Value::to_smolstr).unwrap_or_default();
    let names = &raw.columns[..raw.columns.len().min(WIDEST)];
    let headings: Vec<&str> = names.iter().map(SmolStr::as_str).collect();
    let texts = |record| names.iter().map(|name| spelt(record, name)).collect();
    let sample: Vec<Vec<SmolStr>> = raw.records.iter().take(SAMPLE).map(texts).collect();
    let time = time_columns(file, &headings, names, sample.len(), |row, column| &sample[row][column], options)?;
    if let Some(time) = time {
        let cell = |(record, line): (&Value, u64)| {
            let main = spelt(record, &names[time.main]);
            let clock = time.clock.map(|clock| spelt(record, &names[clock])).unwrap_or_default();
            Cell::new(line, time.join(|column| if column == time.main { &main } else { &clock }))
        };
        raw.times = Some((names[time.main].clone(), raw.records.iter().zip(lines).map(cell).collect()));
    }
    Ok(raw)
}
