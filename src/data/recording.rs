//! Saved traffic of either kind, one of our traces or another tool's capture, as one stream of messages.

use super::{TextInput, TraceHeader, TraceLine, capture, trace};
use crate::lang::{Diagnostic, Duration, Moment, PacketPart, Result, Time};
use crate::mqtt::{End, Message, Publication};

/// A trace or a capture that is being read.
pub(crate) struct Recording {
    reader: RecordingReader,
    /// The calendar at time zero, unless the recording has no times.
    origin: Option<Moment>,
    /// How far the recording has been read.
    now: Time,
}

enum RecordingReader {
    Trace(TraceHeader, trace::TraceReader),
    /// With how many messages have been read.
    Capture(capture::CaptureReader, u64),
}

impl Recording {
    pub(crate) fn open(mut input: TextInput) -> Result<Self> {
        let (origin, reader) = if trace::TraceReader::recognises(input.peek()?) {
            let (header, reader) = trace::TraceReader::new(input)?;
            (Some(Moment::from_unix_micros(header.origin_us)), RecordingReader::Trace(header, reader))
        } else {
            let reader = capture::CaptureReader::new(input)?;
            (reader.start(), RecordingReader::Capture(reader, 0))
        };
        Ok(Self { reader, origin, now: Time::ZERO })
    }

    pub(crate) fn header(&self) -> Option<&TraceHeader> {
        if let RecordingReader::Trace(header, _) = &self.reader { Some(header) } else { None }
    }

    pub(crate) fn format(&self) -> &'static str {
        match &self.reader {
            RecordingReader::Trace(..) => "mqrig_trace",
            RecordingReader::Capture(reader, _) => reader.format.into(),
        }
    }

    /// What it does not record of each packet.
    pub(crate) fn lacks(&self) -> &'static [PacketPart] {
        if let RecordingReader::Capture(reader, _) = &self.reader { reader.format.lacks() } else { &[] }
    }

    /// The shortest time that it can measure, if that is known.
    pub(crate) fn resolution(&self) -> Option<Duration> {
        match &self.reader {
            RecordingReader::Trace(header, _) => header.resolution_us.map(Duration::from_micros),
            RecordingReader::Capture(reader, _) => {
                (reader.format == capture::CaptureFormat::Zigbee2mqttLog).then_some(Duration::from_secs(1))
            }
        }
    }

    pub(crate) fn origin(&self) -> Option<Moment> {
        self.origin
    }

    /// Whether it knows both ends of each message, and who was at each.
    pub(crate) fn is_run(&self) -> bool {
        self.header().is_some_and(|header| !header.is_capture)
    }

    /// The next message that was sent, whatever else happened. For playing a recording back.
    pub(crate) fn next_sent(&mut self) -> Result<Option<(Time, Publication)>> {
        while let Some((at, line)) = self.next_line()? {
            if let TraceLine::Message { seen: None | Some((End::Sent, _)), message } = line {
                return Ok(Some((at, message.body)));
            }
        }
        Ok(None)
    }

    pub(crate) fn next_line(&mut self) -> Result<Option<(Time, TraceLine)>> {
        match &mut self.reader {
            RecordingReader::Trace(_, reader) => {
                let line = reader.next_line()?;
                self.now = reader.now;
                Ok(line.map(|line| (self.now, line)))
            }
            RecordingReader::Capture(reader, count) => {
                let Some(capture::CapturedMessage { at, body }) = reader.next_record()? else { return Ok(None) };
                if let (Some(at), Some(origin)) = (at, self.origin) {
                    self.now = Time::ZERO + (at - origin);
                }
                *count += 1;
                let message = Message::captured(*count, self.now, body);
                Ok(Some((self.now, TraceLine::Message { seen: None, message })))
            }
        }
    }

    /// Once every line is read: when the recording ends, and whether it holds all of that last instant.
    pub(crate) fn end(&self) -> (Time, bool) {
        (self.now, !matches!(&self.reader, RecordingReader::Trace(_, reader) if reader.end != Some(true)))
    }

    /// How many messages the rig's own faults dropped.
    pub(crate) fn dropped(&self) -> u64 {
        if let RecordingReader::Trace(_, reader) = &self.reader { reader.dropped } else { 0 }
    }

    /// Once every line is read.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        match &self.reader {
            RecordingReader::Trace(_, reader) => reader.warnings(),
            RecordingReader::Capture(reader, _) => reader.warnings(),
        }
    }
}
