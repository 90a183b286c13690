//! MQTTX's exports. They list one connection after another, so they are read whole and sorted by time.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::JsonMessage;
use super::{Anomalies, CapturedMessage, Numbered};
use crate::data::table::json::Records;
use crate::data::table::{Cell, DELIMITERS, LineCounter, Lines, Row, RowReader, TableText, Times, keyword};
use crate::lang::{Diagnostic, Payload, Result};

/// All that is read of a connection. Its password is among the rest.
#[derive(Deserialize)]
struct ExportedConnection<'a> {
    #[serde(borrow)]
    messages: Option<Vec<&'a RawValue>>,
}

/// The messages of all connections, if these records are connections.
pub(super) fn connections(file: &str, records: &Records, anomalies: &mut Anomalies) -> Result<Option<Vec<Numbered>>> {
    let mut all: Option<Vec<_>> = None;
    for &(line, text) in &records.items {
        let Ok(ExportedConnection { messages: Some(messages) }) = serde_json::from_str(text) else { continue };
        let (all, mut lines) = (all.get_or_insert_default(), LineCounter::new(text, line));
        for raw in messages.into_iter().map(RawValue::get) {
            let line = lines.line_at(raw.as_ptr().addr() - text.as_ptr().addr());
            let mut message: JsonMessage = serde_json::from_str(raw)
                .map_err(|_| Diagnostic::new("this message has no `topic` or no `payload`").at_line(file, line))?;
            // Some versions keep the properties beside the topic.
            message.properties = message.properties.or_else(|| serde_json::from_str(raw).ok());
            all.push(message.record(file, line, anomalies)?);
        }
    }
    if let Some(all) = &mut all {
        all.sort_by_key(|(_, record)| record.at);
    }
    Ok(all)
}

/// Where the time, topic, payload, QoS and retain flag are.
fn columns(header: &Row) -> Option<[usize; 5]> {
    let find = |name| header.cells().position(|cell| keyword(cell) == name);
    Some([find("createat")?, find("topic")?, find("payload")?, find("qos")?, find("retain")?])
}

pub(super) fn delimiter_of_header(line: &str) -> Option<char> {
    DELIMITERS
        .into_iter()
        .find(|delimiter| TableText::whole(line).sample(*delimiter).first().and_then(columns).is_some())
}

pub(super) fn table(lines: Lines<&[u8]>, delimiter: char, anomalies: &mut Anomalies) -> Result<Vec<Numbered>> {
    let file = lines.name().to_owned();
    let wrong = |line, part| super::unreadable(&file, line, part);
    let mut rows = RowReader::new(lines, delimiter);
    let (mut row, mut above) = (Row::default(), Row::default());
    rows.read(&mut above)?;
    let (width, Some([time, topic, payload, qos, retain])) = (above.len(), columns(&above)) else {
        return Ok(Vec::new());
    };
    let (mut records, mut times) = (Vec::new(), Vec::new());
    while rows.read(&mut row)? {
        let short_time = row.stops_in(time) && row.cell(time).len() < "2025-01-01 00:00:00:000".len();
        if row.is_cut(width) || (short_time && records.is_empty()) || row.stops_short_in(time, &above) {
            anomalies.cut_off = Some(row.line);
            break;
        }
        let payload = Payload::from_bytes(row.verbatim(payload).as_bytes());
        let record = CapturedMessage::parse(None, [topic, qos, retain].map(|column| row.cell(column)), payload);
        records.push((row.line, record.map_err(|part| wrong(row.line, part))?));
        times.push(Cell::new(row.line, row.cell(time)));
        std::mem::swap(&mut row, &mut above);
    }
    let times =
        Times::read(&file, "date", &times, None).map_err(|error| error.help("use the file as it was exported"))?;
    for ((line, record), at) in records.iter_mut().zip(times.moments) {
        record.at = Some(at.ok_or_else(|| wrong(*line, "time"))?);
    }
    records.sort_by_key(|(_, record)| record.at);
    Ok(records)
}
