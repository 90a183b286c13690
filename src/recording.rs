//! Saved traffic of either kind, one of our traces or another tool's capture, as one stream of messages.

use crate::capture;
use crate::diagnostic::{Diagnostic, Result};
use crate::table::Input;
use crate::time::{Moment, Time};
use crate::trace::{self, Client, ClientId, End, Header, Line, Message, MessageId, Publication};

pub(crate) struct Recording {
    source: Source,
    /// The calendar at time zero, unless the recording has no times.
    origin: Option<Moment>,
    /// How far the recording has been read.
    now: Time,
    complete: bool,
}

enum Source {
    Trace(Header, trace::Reader),
    /// The first record is read ahead, since it is time zero.
    Capture {
        reader: capture::Reader,
        first: Option<capture::Record>,
        count: u64,
    },
}

pub(crate) struct Entry {
    pub(crate) at: Time,
    /// Absent in a capture, which knows neither who sent a message nor who received it.
    pub(crate) seen: Option<(End, Client)>,
    pub(crate) message: Message,
}

impl Recording {
    pub(crate) fn open(mut input: Input) -> Result<Self> {
        let (origin, source) = if trace::Reader::recognises(input.peek()?) {
            let (header, reader) = trace::Reader::new(input)?;
            (Some(Moment::from_unix_micros(header.origin_us)), Source::Trace(header, reader))
        } else {
            let name = input.name().to_owned();
            let mut reader = capture::Reader::new(input)?;
            let first =
                reader.next_record()?.ok_or_else(|| Diagnostic::new("this capture holds no messages").in_file(name))?;
            (first.at, Source::Capture { reader, first: Some(first), count: 0 })
        };
        Ok(Self { complete: matches!(source, Source::Capture { .. }), source, origin, now: Time::ZERO })
    }

    pub(crate) fn header(&self) -> Option<&Header> {
        if let Source::Trace(header, _) = &self.source { Some(header) } else { None }
    }

    pub(crate) fn format(&self) -> &'static str {
        match &self.source {
            Source::Trace(..) => "mqrig_trace",
            Source::Capture { reader, .. } => reader.format(),
        }
    }

    pub(crate) fn origin(&self) -> Option<Moment> {
        self.origin
    }

    pub(crate) fn next_entry(&mut self) -> Result<Option<Entry>> {
        match &mut self.source {
            Source::Trace(_, reader) => loop {
                let line = reader.next_line()?;
                self.now = reader.now();
                match line {
                    Some(Line::Message { at, end, client, message }) => {
                        return Ok(Some(Entry { at, seen: Some((end, client)), message }));
                    }
                    Some(Line::End { complete }) => self.complete = complete,
                    None => return Ok(None),
                }
            },
            Source::Capture { reader, first, count } => {
                let record = if first.is_some() { first.take() } else { reader.next_record()? };
                let Some(capture::Record { at, topic, payload, qos, retain }) = record else { return Ok(None) };
                if let (Some(at), Some(origin)) = (at, self.origin) {
                    self.now = Time::ZERO + (at - origin);
                }
                *count += 1;
                let (id, body) = (MessageId(*count), Publication::new(topic, payload, qos, retain));
                let message = Message { id, chain: id, sender: ClientId::default(), sent_at: self.now, body };
                Ok(Some(Entry { at: self.now, seen: None, message }))
            }
        }
    }

    /// Once every entry is read: when the recording ends, and whether it holds all of that last instant.
    pub(crate) fn end(&self) -> (Time, bool) {
        (self.now, self.complete)
    }

    /// How many messages the rig's own faults dropped.
    pub(crate) fn dropped(&self) -> u64 {
        if let Source::Trace(_, reader) = &self.source { reader.dropped } else { 0 }
    }

    /// Once every entry is read.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        match &self.source {
            Source::Trace(_, reader) => reader.warning().into_iter().collect(),
            Source::Capture { reader, .. } => reader.warnings(),
        }
    }
}
