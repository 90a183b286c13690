//! Plays a recording back to a broker.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration as Wall;

use super::{Pace, Speed, Upstream};
use crate::data::Recording;
use crate::lang::{Diagnostic, Filter, Result, Time, topic};

const POLL: Wall = Wall::from_millis(50);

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
