//! A sensor's log as JSON Lines or a JSON array.

use rustc_hash::FxHashSet;
use smol_str::{SmolStr, ToSmolStr};

use super::{Draft, Options, time_columns};
use crate::data::table::json::Records;
use crate::data::table::{Cell, Tally, cut_off};
use crate::lang::{Diagnostic, Result, Value};

/// How many records, and how many of their fields, are looked at to find the time.
const SAMPLE: usize = 50;
const WIDEST: usize = 1000;

pub(super) fn read(file: &str, text: &str, options: &Options) -> Result<Draft> {
    let records = Records::split(file, text)?;
    let mut draft = Draft::default();
    let (mut lines, mut seen, mut strays) = (Vec::new(), FxHashSet::default(), Tally::default());
    records.each(|line, record| {
        let Value::Record(fields) = record else { return strays.add(line) };
        draft.columns.extend(fields.iter().map(|(name, _)| name.clone()).filter(|name| seen.insert(name.clone())));
        let filled = fields.iter().filter(|(_, value)| !matches!(value, Value::Null));
        draft.records.push(Value::Record(filled.cloned().collect()));
        lines.push(line);
    })?;
    if draft.records.is_empty() {
        return Err(Diagnostic::new("the log has no rows to replay: its JSON holds no objects").in_file(file));
    }
    draft.warnings.extend(strays.warning(file, "item", |items| format!("left out {items} with no named fields")));
    draft.warnings.extend(records.cut_off.map(|line| cut_off(file, line)));

    let spelt = |record: &Value, name: &str| record.field(name).map(Value::to_smolstr).unwrap_or_default();
    let names = &draft.columns[..draft.columns.len().min(WIDEST)];
    let headings: Vec<&str> = names.iter().map(SmolStr::as_str).collect();
    let sample: Vec<Vec<SmolStr>> = draft
        .records
        .iter()
        .take(SAMPLE)
        .map(|record| names.iter().map(|name| spelt(record, name)).collect())
        .collect();
    if let Some(time) = time_columns(file, &headings, names, sample.len(), |row, column| &sample[row][column], options)?
    {
        let cell = |(record, line): (&Value, u64)| {
            let (main, clock) =
                (spelt(record, &names[time.main]), time.clock.map(|clock| spelt(record, &names[clock])));
            Cell::new(
                line,
                time.join(|column| if column == time.main { &main } else { clock.as_deref().unwrap_or("") }),
            )
        };
        draft.times = Some((names[time.main].clone(), draft.records.iter().zip(lines).map(cell).collect()));
    }
    Ok(draft)
}
