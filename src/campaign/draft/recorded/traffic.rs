//! A recording's messages, held in memory.

use indexmap::IndexSet;

use crate::campaign::draft::rehearsal::{MOST_MESSAGES, Rehearsal};
use crate::data::{Recording, TextInput, TraceHeader, TraceLine, TraceWriter};
use crate::lang::{Diagnostic, Duration, Moment, Result, Time, topic};
use crate::mqtt::{End, Message, Publication};

const MOST_STORED: usize = 10_000;

/// All that was sent, in order.
pub(super) struct Traffic {
    /// Each is numbered by its place.
    pub(super) messages: Vec<Message>,
    /// The calendar at time zero, unless there are no times.
    pub(super) origin: Option<Moment>,
    pub(super) end: Time,
    /// How many of the first messages came from the broker's store, and so are older than the recording.
    pub(super) stored: usize,
    /// When the recorder was cut off.
    gaps: Vec<(Time, Time)>,
}

impl Traffic {
    pub(super) fn read(input: TextInput, warnings: &mut Vec<Diagnostic>) -> Result<Self> {
        let name = input.name().to_owned();
        let mut recording = Recording::open(input)?;
        let mut traffic = Self::of([], recording.origin(), Time::ZERO);
        while let Some((at, line)) = recording.next_line()? {
            match line {
                TraceLine::Message { seen: None | Some((End::Sent, _)), message } => {
                    topic::check(&message.body.topic).map_err(|why| Diagnostic::new(why).in_file(&name))?;
                    traffic.push(at, message.body);
                }
                TraceLine::Gap { from, until } => traffic.gaps.push((from, until)),
                _ => {}
            }
            if traffic.messages.len() > MOST_MESSAGES {
                let error = Diagnostic::new("this recording has over a million messages").in_file(&name);
                return Err(error.help("give a part of it, such as `head -n 100000` makes"));
            }
        }
        if traffic.messages.is_empty() {
            return Err(Diagnostic::new("this recording has no message").in_file(&name));
        }
        traffic.end = recording.end().0;
        warnings.extend(recording.warnings());
        Ok(traffic)
    }

    pub(super) fn of(sent: impl IntoIterator<Item = (Time, Publication)>, origin: Option<Moment>, end: Time) -> Self {
        let mut traffic = Self { messages: Vec::new(), origin, end, stored: 0, gaps: Vec::new() };
        for (at, body) in sent {
            traffic.push(at, body);
        }
        traffic
    }

    pub(super) fn rehearsed(rehearsal: &Rehearsal) -> Self {
        let sent = rehearsal.seen.messages.iter().map(|(at, body, _)| (*at, body.clone()));
        Self::of(sent, Some(rehearsal.origin), rehearsal.outcome.simulated)
    }

    fn push(&mut self, at: Time, body: Publication) {
        // A broker hands over its store as soon as a recorder subscribes, with one message for each topic.
        let is_first = self.stored == self.messages.len() && at.elapsed() <= Duration::from_secs(1);
        if is_first
            && body.retain
            && self.stored < MOST_STORED
            && self.messages.iter().all(|it| it.body.topic != body.topic)
        {
            self.stored += 1;
        }
        self.messages.push(Message::captured(self.messages.len() as u64 + 1, at, body));
    }

    /// Makes up times, for a recording with none: each input comes a second after the last, and the rest at once.
    pub(super) fn space_out(&mut self, is_input: impl Fn(&Message) -> bool) {
        self.end = Time::ZERO;
        for message in &mut self.messages {
            if is_input(message) {
                self.end = self.end + Duration::from_secs(1);
            }
            message.sent_at = self.end;
        }
    }

    pub(super) fn topics(&self) -> IndexSet<&str> {
        self.messages.iter().map(|message| message.body.topic.as_str()).collect()
    }

    pub(super) fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    /// Whether a message between these times may be missing.
    pub(super) fn is_cut(&self, from: Time, until: Time) -> bool {
        until > self.end || self.gaps.iter().any(|(start, end)| *start <= until && from <= *end)
    }

    /// All of it, as a capture.
    pub(super) fn whole_capture(&self) -> String {
        self.capture(|writer| {
            let mut gaps = self.gaps.iter().peekable();
            for message in self.messages.iter().filter(|message| !message.body.is_request()) {
                while let Some((from, until)) = gaps.next_if(|(from, _)| *from < message.sent_at) {
                    writer.gap(*from, *until)?;
                }
                writer.seen(message)?;
            }
            for (from, until) in gaps {
                writer.gap(*from, *until)?;
            }
            writer.end(self.end, true)
        })
    }

    /// A capture of `chosen`, no two at one instant, so that devices which share it keep the recorded order.
    pub(super) fn replayable_capture(&self, chosen: &[&Message]) -> String {
        self.capture(|writer| {
            let mut earliest = Time::ZERO;
            for (number, message) in (1..).zip(chosen) {
                let at = message.sent_at.max(earliest);
                writer.seen(&Message::captured(number, at, message.body.clone()))?;
                earliest = at + Duration::from_micros(1);
            }
            writer.end(self.end.max(earliest), true)
        })
    }

    fn capture(&self, write: impl FnOnce(&mut TraceWriter<&mut Vec<u8>>) -> std::io::Result<()>) -> String {
        let mut bytes = Vec::new();
        let mut writer = TraceWriter::new(&mut bytes);
        let header = TraceHeader::of_capture(self.origin.unwrap_or(Moment::ORIGIN));
        writer.header(&header).and_then(|()| write(&mut writer)).expect("memory can be written to");
        String::from_utf8(bytes).expect("JSON is UTF-8")
    }
}
