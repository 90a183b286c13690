//! Saves a broker's traffic, and plays a recording back to one.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration as Wall;

use super::{Pace, Speed, Upstream};
use crate::data::{Recording, TraceHeader, TraceWriter};
use crate::lang::{Diagnostic, Duration, Filter, Moment, Result, Time, Value, topic};
use crate::mqtt::Message;

const POLL: Wall = Wall::from_millis(50);

/// How recording ended.
pub(crate) struct Recorded {
    /// How many messages were written.
    pub(crate) written: std::io::Result<u64>,
    /// Whether the broker lasted.
    pub(crate) heard: Result<()>,
}

/// Writes what `upstream` hears until `stop` is set or `length` has passed.
pub(crate) fn record(
    upstream: &mut Upstream,
    length: Option<Duration>,
    stop: &AtomicBool,
    out: &mut impl Write,
) -> Recorded {
    let pace = Pace::new(Speed::Times(1.0), Time::ZERO);
    let params = Value::Record([].into());
    let header = TraceHeader {
        scenario: "recording".into(),
        seed: 1,
        origin_us: Moment::now().unix_micros(),
        params,
        faults: Vec::new(),
        is_capture: true,
    };
    let mut written = TraceWriter::new(&mut *out).header(&header);
    let (mut count, mut now) = (0, Time::ZERO);
    let mut heard = Ok(());
    while written.is_ok()
        && heard.is_ok()
        && !stop.load(Ordering::Relaxed)
        && length.is_none_or(|length| now.elapsed() < length)
    {
        heard = upstream.listen(if upstream.heard.is_empty() { POLL } else { Wall::ZERO });
        now = pace.reached().unwrap_or_default();
        for body in upstream.heard.drain(..) {
            count += 1;
            let message = Message::captured(count, now, body);
            written = written.and_then(|()| TraceWriter::new(&mut *out).seen(&message));
        }
        written = written.and_then(|()| out.flush());
    }
    let written = written.and_then(|()| TraceWriter::new(out).end(now, true));
    Recorded { written: written.map(|()| count), heard }
}

/// How a recording is played back.
pub(crate) struct Playback {
    pub(crate) speed: Speed,
    /// With none, every topic.
    pub(crate) topics: Vec<Filter>,
    /// The first whose left side starts a topic replaces that start with its right.
    pub(crate) rewrites: Vec<(String, String)>,
}

impl Playback {
    /// Plays one pass. Returns how many messages were sent.
    pub(crate) fn play(&self, recording: &mut Recording, upstream: &mut Upstream, stop: &AtomicBool) -> Result<u64> {
        let pace = Pace::new(self.speed, Time::ZERO);
        let mut count = 0;
        let reach = |time: Time, upstream: &mut Upstream| -> Result<bool> {
            while !pace.wait_for(time).is_zero() && !stop.load(Ordering::Relaxed) {
                std::thread::sleep(pace.wait_for(time).min(POLL));
                upstream.listen(Wall::ZERO)?;
            }
            Ok(!stop.load(Ordering::Relaxed))
        };
        while let Some((at, mut body)) = recording.next_sent()? {
            if !self.topics.is_empty() && !self.topics.iter().any(|filter| filter.matches(&body.topic)) {
                continue;
            }
            if !reach(at, upstream)? {
                break;
            }
            if let Some((from, to)) = self.rewrites.iter().find(|(from, _)| body.topic.starts_with(from)) {
                body.topic = [to, &body.topic[from.len()..]].concat().into();
            }
            topic::check(&body.topic).map_err(Diagnostic::new)?;
            upstream.publish(&body)?;
            count += 1;
        }
        upstream.catch_up()?;
        Ok(count)
    }
}
