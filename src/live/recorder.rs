//! Saves a broker's traffic. When it loses the broker it connects again, and marks the gap.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration as Wall, Instant};

use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;

use super::upstream::TIMEOUT;
use super::{Address, Upstream};
use crate::data::{TraceHeader, TraceWriter};
use crate::lang::{Diagnostic, Duration, Filter, Moment, Result, Time};
use crate::mqtt::{Message, Publication, Version};

const POLL: Wall = Wall::from_millis(50);
const LONGEST_BACK_OFF: Wall = Wall::from_secs(2);
/// How long a subscription at QoS 2 may go unanswered, before QoS 1 is tried.
const QOS_2_PATIENCE: Wall = Wall::from_secs(3);

/// What to record.
pub(crate) struct Tap {
    pub(crate) address: Address,
    pub(crate) client_id: Option<String>,
    pub(crate) topics: Vec<Filter>,
    /// With none, the highest that the broker takes.
    pub(crate) qos: Option<u8>,
}

/// A recording in progress.
pub(crate) struct Recorder {
    tap: Tap,
    state: State,
    started: Instant,
    origin: Moment,
    /// The time of the last line written.
    written_up_to: Time,
    pub(crate) count: u64,
    /// A digest of the last retained payload on each topic. A broker sends them all again at each connect.
    retained: FxHashMap<SmolStr, u64>,
}

enum State {
    Connected(Box<Upstream>),
    CutOff { since: Time, why: Diagnostic, back_off: Wall },
}

impl Tap {
    fn connect(&mut self) -> Result<Upstream> {
        let mut upstream = Upstream::connect(&self.address, self.client_id.as_deref())?;
        // In 3.1.1 a broker cannot say that it has no QoS 2. AWS IoT's then gives no answer, and others hang up.
        let may_lack_qos_2 = self.qos.is_none() && upstream.version == Version::V311;
        if may_lack_qos_2 {
            upstream.patience = QOS_2_PATIENCE;
        }
        for filter in &self.topics {
            let denied = upstream.failed(format_args!("denied a subscription to `{filter}`"));
            match upstream.subscribe(&filter.to_string(), self.qos.unwrap_or(2)).and_then(|qos| qos.ok_or(denied)) {
                Err(_) if may_lack_qos_2 => {
                    drop(upstream);
                    self.qos = Some(1);
                    return self.connect();
                }
                subscribed => _ = subscribed?,
            }
        }
        upstream.patience = TIMEOUT;
        Ok(upstream)
    }
}

fn digest(body: &Publication) -> u64 {
    FxBuildHasher.hash_one(body.payload.bytes())
}

impl Recorder {
    pub(crate) fn start(mut tap: Tap) -> Result<Self> {
        // A broker may send a copy for each filter that matches.
        tap.topics = Filter::widest(tap.topics);
        let state = State::Connected(Box::new(tap.connect()?));
        let (started, origin) = (Instant::now(), Moment::now());
        Ok(Self { tap, state, started, origin, written_up_to: Time::ZERO, count: 0, retained: FxHashMap::default() })
    }

    /// What this recording cannot promise.
    pub(crate) fn caveats(&self) -> Vec<Diagnostic> {
        let mut caveats = Vec::new();
        if matches!(&self.state, State::Connected(upstream) if upstream.version == Version::V311)
            && self.tap.qos != Some(0)
        {
            let message =
                "this broker does not speak MQTT 5, so it may drop what its window of messages in flight cannot hold";
            caveats.push(Diagnostic::new(message).help("`--qos 0` avoids that window"));
        }
        for (at, filter) in self.tap.topics.iter().enumerate() {
            if let Some(other) = self.tap.topics[..at].iter().find(|other| other.overlaps(filter)) {
                let message = format!("a message that matches both `{other}` and `{filter}` may be recorded twice");
                caveats.push(Diagnostic::new(message).help("give one `--topic` that takes in both"));
            }
        }
        caveats
    }

    /// Why the broker is out of reach, if it is.
    pub(crate) fn trouble(self) -> Option<Diagnostic> {
        if let State::CutOff { why, .. } = self.state { Some(why) } else { None }
    }

    fn time_of(&self, instant: Instant) -> Time {
        let elapsed = instant.saturating_duration_since(self.started);
        Time::from_micros(elapsed.as_micros() as u64).max(self.written_up_to)
    }

    /// Writes what it hears until `stop` is set or `length` has passed. `tell` hears of each break and its end.
    pub(crate) fn record(
        &mut self,
        length: Option<Duration>,
        stop: &AtomicBool,
        out: &mut dyn Write,
        tell: impl Fn(String),
    ) -> io::Result<()> {
        TraceWriter::new(&mut *out).header(&TraceHeader::of_capture(self.origin))?;
        let end = length.map_or(Time::NEVER, |length| Time::ZERO + length);
        while !stop.load(Ordering::Relaxed) && self.time_of(Instant::now()) < end {
            self.listen(out, &tell)?;
            self.reconnect(out, &tell)?;
            out.flush()?;
        }
        let now = self.time_of(Instant::now());
        if let State::CutOff { since, .. } = self.state {
            TraceWriter::new(&mut *out).gap(since, now)?;
        }
        TraceWriter::new(out).end(now, matches!(self.state, State::Connected(_)))
    }

    fn listen(&mut self, out: &mut dyn Write, tell: &impl Fn(String)) -> io::Result<()> {
        let State::Connected(upstream) = &mut self.state else { return Ok(()) };
        let listened = upstream.listen(if upstream.heard.is_empty() { POLL } else { Wall::ZERO });
        let (heard, last_heard) = (std::mem::take(&mut upstream.heard), upstream.last_heard);
        self.written_up_to = self.time_of(last_heard);
        for body in heard {
            if body.retain {
                self.retained.insert(body.topic.clone(), digest(&body));
            }
            self.count += 1;
            TraceWriter::new(&mut *out).seen(&Message::captured(self.count, self.written_up_to, body))?;
        }
        if let Err(why) = listened {
            tell(format!("{}; trying again", why.message()));
            // A connection that dies in silence may have lost all that was sent since it was last heard from.
            self.state = State::CutOff { since: self.written_up_to, why, back_off: POLL };
        }
        Ok(())
    }

    fn reconnect(&mut self, out: &mut dyn Write, tell: &impl Fn(String)) -> io::Result<()> {
        let State::CutOff { since, why, back_off } = &mut self.state else { return Ok(()) };
        let since = *since;
        std::thread::sleep(*back_off);
        *back_off = LONGEST_BACK_OFF.min(*back_off * 2);
        match self.tap.connect().and_then(|mut upstream| upstream.catch_up().map(|()| upstream)) {
            Err(error) => *why = error,
            Ok(mut upstream) => {
                upstream.heard.retain(|body| !body.retain || self.retained.get(&body.topic) != Some(&digest(body)));
                self.written_up_to = self.time_of(Instant::now());
                TraceWriter::new(out).gap(since, self.written_up_to)?;
                tell(format!("recording again, after a gap of {}", self.written_up_to - since));
                self.state = State::Connected(Box::new(upstream));
            }
        }
        Ok(())
    }
}
