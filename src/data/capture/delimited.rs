//! Captures that are tables with no header: `mosquitto_sub`'s hex form, and mqtt-recorder's CSV.

use super::{Anomalies, CaptureFormat, CapturedMessage, FormatReader, Numbered};
use crate::data::TextInput;
use crate::data::table::{DELIMITERS, Lines, Row, RowReader, TableText};
use crate::lang::{Payload, Result};

/// Which of the two tables a capture is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Columns {
    /// Time, QoS, retain, topic, and the payload in hex.
    Hex,
    /// Topic, payload, QoS, retain, time, and the seconds since the message before.
    Recorder,
}

impl Columns {
    pub(super) fn format(self) -> CaptureFormat {
        match self {
            Self::Hex => CaptureFormat::MosquittoHex,
            Self::Recorder => CaptureFormat::MqttRecorderCsv,
        }
    }

    /// The row's message but for its payload, or else the part that cannot be read.
    fn envelope(self, row: &Row) -> Result<CapturedMessage, &'static str> {
        let [time, qos, retain, topic] = if self == Self::Hex { [0, 1, 2, 3] } else { [4, 2, 3, 0] };
        let at = super::time(row.cell(time)).ok_or("time")?;
        let cells = [row.cell(topic), row.cell(qos), row.cell(retain)];
        CapturedMessage::parse(Some(at), cells, Payload::from_value(Default::default()))
    }

    fn record(self, row: &Row) -> Result<CapturedMessage, &'static str> {
        let mut record = self.envelope(row)?;
        record.body.payload = match self {
            Self::Hex => Payload::from_bytes(&hex::decode(row.cell(4)).map_err(|_| "payload, which should be hex,")?),
            Self::Recorder => Payload::from_bytes(row.verbatim(1).as_bytes()),
        };
        Ok(record)
    }
}

/// The columns, the delimiter and the line of the first message.
pub(super) fn recognise(start: &str) -> Option<(Columns, char, u64)> {
    DELIMITERS.into_iter().find_map(|delimiter| {
        TableText::whole(start).sample(delimiter).iter().take(20).find_map(|row| {
            let columns =
                [Columns::Hex, Columns::Recorder].into_iter().find(|columns| columns.envelope(row).is_ok())?;
            Some((columns, delimiter, row.line))
        })
    })
}

/// Reads either table, a row at a time.
pub(super) struct Delimited {
    file: String,
    rows: RowReader<TextInput>,
    columns: Columns,
    row: Row,
}

impl Delimited {
    pub(super) fn new(lines: Lines<TextInput>, delimiter: char, columns: Columns) -> Self {
        Self { file: lines.name().to_owned(), rows: RowReader::new(lines, delimiter), columns, row: Row::default() }
    }
}

impl FormatReader for Delimited {
    fn next(&mut self, anomalies: &mut Anomalies) -> Result<Option<Numbered>> {
        if !self.rows.read(&mut self.row)? {
            return Ok(None);
        }
        let (row, record) = (&self.row, self.columns.record(&self.row));
        let is_cut = match self.columns {
            Columns::Hex => {
                row.is_cut(5)
                    || (row.stops_in(4) && !record.as_ref().is_ok_and(|record| super::is_closed(&record.body.payload)))
            }
            Columns::Recorder => row.is_cut(6),
        };
        if is_cut {
            anomalies.cut_off = Some(row.line);
            return Ok(None);
        }
        record.map(|record| Some((row.line, record))).map_err(|part| super::unreadable(&self.file, row.line, part))
    }
}
