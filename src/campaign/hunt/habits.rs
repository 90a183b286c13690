//! What the system does when no fault is added, which is what a failing run is compared with.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::shown::Shown;
use super::site::family_of;
use crate::engine::Observer;
use crate::lang::{Duration, Result, Time};
use crate::mqtt::{ClientId, End, Event, EventKind};

/// A message that a client sends so soon after it received one is taken for its answer.
const ANSWER_TIME: Duration = Duration::from_secs(1);
/// And one that it sends any later than this is taken for the work of a timer too.
const AT_ONCE: Duration = Duration::from_micros(50_000);
const MOST_KEPT: usize = 20_000;

/// Watches the run with no fault added.
#[derive(Default)]
pub(super) struct Habits {
    pub(super) longest_keep_alive: Duration,
    /// The clients that leave a will, one of each kind.
    pub(super) with_wills: Vec<(SmolStr, SmolStr)>,
    pub(super) shown: Shown,
    /// By client and family of topics: how many messages it received, and how many of them it answered.
    answers: FxHashMap<(ClientId, u64), (u64, u64)>,
    /// By client, what it has received since it last sent.
    unanswered: FxHashMap<ClientId, Vec<(Time, u64)>>,
    /// By client and topic, the messages that it sends by its own timers.
    rhythms: FxHashMap<(ClientId, SmolStr), Rhythm>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Rhythm {
    count: u64,
    pub(super) last: Time,
    pub(super) longest_gap: Duration,
}

impl Observer for Habits {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.note(event);
        Ok(())
    }
}

impl Habits {
    fn note(&mut self, event: &Event) {
        self.shown.see(event);
        let (client, name) = event.client.identity();
        match event.kind {
            EventKind::Connecting(Some(connect)) => {
                self.longest_keep_alive = self.longest_keep_alive.max(connect.keep_alive);
                if connect.will.is_some() && self.with_wills.iter().all(|(kind, _)| *kind != event.client.kind) {
                    self.with_wills.push((event.client.kind.clone(), name.clone()));
                }
            }
            EventKind::Message(End::Received, message) if self.answers.len() < MOST_KEPT => {
                let family = family_of(&message.body.topic);
                self.answers.entry((client, family)).or_default().0 += 1;
                let waiting = self.unanswered.entry(client).or_default();
                if waiting.first().is_some_and(|(at, _)| event.at - *at > ANSWER_TIME) {
                    waiting.retain(|(at, _)| event.at - *at <= ANSWER_TIME);
                }
                waiting.push((event.at, family));
            }
            EventKind::Message(End::Sent, message) => {
                let last_received = self.unanswered.get(&client).and_then(|waiting| waiting.last());
                if last_received.is_none_or(|(at, _)| event.at - *at > AT_ONCE) && self.rhythms.len() < MOST_KEPT {
                    let rhythm = self.rhythms.entry((client, message.body.topic.clone())).or_default();
                    let gap = if rhythm.count > 0 { event.at - rhythm.last } else { Duration::ZERO };
                    let count = rhythm.count + u64::from(rhythm.count == 0 || gap > AT_ONCE);
                    *rhythm = Rhythm { count, last: event.at, longest_gap: rhythm.longest_gap.max(gap) };
                }
                for (at, family) in self.unanswered.get_mut(&client).into_iter().flat_map(|waiting| waiting.drain(..)) {
                    self.answers.entry((client, family)).or_default().1 += u64::from(event.at - at <= ANSWER_TIME);
                }
            }
            _ => {}
        }
    }

    /// `None` unless the client sends on that topic again and again, unasked.
    pub(super) fn rhythm(&self, client: ClientId, topic: &SmolStr) -> Option<Rhythm> {
        self.rhythms.get(&(client, topic.clone())).copied().filter(|rhythm| rhythm.count >= 3)
    }

    pub(super) fn always_answers(&self, client: ClientId, topic: &str) -> bool {
        self.answers.get(&(client, family_of(topic))).is_some_and(|(received, answered)| received == answered)
    }
}
