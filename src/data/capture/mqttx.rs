//! MQTTX's exports. They list one connection after another, so they are read whole and sorted by time.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::Message;
use super::{Notes, Record};
use crate::data::table;
use crate::data::table::json::Records;
use crate::data::table::{Cell, DELIMITERS, Lines, Row, Rows, Times, keyword};
use crate::lang::{Diagnostic, Payload, Result};

/// All that is read of a connection. Its password is among the rest.
#[derive(Deserialize)]
struct Connection<'a> {
    #[serde(borrow)]
    messages: Option<Vec<&'a RawValue>>,
}

/// The messages of all connections, if these records are connections.
pub(super) fn connections(file: &str, records: &Records, notes: &mut Notes) -> Result<Option<Vec<(u64, Record)>>> {
    let mut all: Option<Vec<_>> = None;
    for &(mut line, text) in &records.items {
        let Ok(Connection { messages: Some(messages) }) = serde_json::from_str(text) else { continue };
        let (all, mut counted) = (all.get_or_insert_default(), 0);
        for raw in messages.into_iter().map(RawValue::get) {
            let offset = raw.as_ptr().addr() - text.as_ptr().addr();
            line += text[counted..offset].matches('\n').count() as u64;
            counted = offset;
            let message: Message = serde_json::from_str(raw)
                .map_err(|_| Diagnostic::new("this message has no `topic` or no `payload`").at_line(file, line))?;
            all.push(message.record(file, line, notes)?);
        }
    }
    all.iter_mut().for_each(|all| all.sort_by_key(|(_, record)| record.at));
    Ok(all)
}

/// Where the time, topic, payload, QoS and retain flag are.
fn columns(header: &Row) -> Option<[usize; 5]> {
    let find = |name| header.cells().position(|cell| keyword(cell) == name);
    Some([find("createat")?, find("topic")?, find("payload")?, find("qos")?, find("retain")?])
}

pub(super) fn delimiter_of_header(line: &str) -> Option<char> {
    DELIMITERS.into_iter().find(|delimiter| table::sample(line, *delimiter).first().and_then(columns).is_some())
}

pub(super) fn table(lines: Lines<&[u8]>, delimiter: char, notes: &mut Notes) -> Result<Vec<(u64, Record)>> {
    let file = lines.name().to_owned();
    let wrong =
        |line, what: &str| Diagnostic::new(format!("this message's {what} cannot be read")).at_line(&file, line);
    let mut rows = Rows::new(lines, delimiter);
    let (mut row, mut above) = (Row::default(), Row::default());
    rows.read(&mut above)?;
    let (width, Some([time, topic, payload, qos, retain])) = (above.len(), columns(&above)) else {
        return Ok(Vec::new());
    };
    let (mut records, mut times) = (Vec::new(), Vec::new());
    while rows.read(&mut row)? {
        let short_time = row.stops_in(time) && row.cell(time).len() < "2025-01-01 00:00:00:000".len();
        if row.is_cut(width) || (short_time && records.is_empty()) || row.stops_short_in(time, &above) {
            notes.cut_off = Some(row.line);
            break;
        }
        let record = Record {
            at: None,
            topic: super::topic(row.cell(topic)).ok_or_else(|| wrong(row.line, "topic"))?,
            payload: Payload::from_bytes(row.verbatim(payload).as_bytes()),
            qos: super::qos(row.cell(qos)).ok_or_else(|| wrong(row.line, "QoS"))?,
            retain: super::retain(row.cell(retain)).ok_or_else(|| wrong(row.line, "retain flag"))?,
        };
        records.push((row.line, record));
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
