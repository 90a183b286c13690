//! Notices a client that has stopped doing what it does when there is no fault.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::habits::Habits;
use crate::lang::{Duration, Time};
use crate::mqtt::{ClientId, ClientInfo};

/// Follows what each client of one run last did.
pub(super) struct Quiet<'q> {
    habits: &'q Habits,
    /// By client, the messages of a kind that it usually answers, since it last sent and the last fault.
    ignored: BTreeMap<ClientId, Ignored>,
    /// By client and topic, where it usually sends again and again: its name, and when it last did.
    periodic: BTreeMap<(ClientId, SmolStr), (SmolStr, Time)>,
}

struct Ignored {
    name: SmolStr,
    topic: SmolStr,
    first: Time,
    last: Time,
}

impl<'q> Quiet<'q> {
    pub(super) fn new(habits: &'q Habits) -> Self {
        Self { habits, ignored: BTreeMap::new(), periodic: BTreeMap::new() }
    }

    pub(super) fn note_sent(&mut self, at: Time, client: &ClientInfo, topic: &SmolStr) {
        let (id, name) = client.identity();
        self.ignored.remove(&id);
        if self.habits.rhythm(id, topic).is_some() {
            self.periodic.insert((id, topic.clone()), (name.clone(), at));
        }
    }

    /// `calm` is from when no fault has been acting.
    pub(super) fn note_received(&mut self, at: Time, client: &ClientInfo, topic: &SmolStr, calm: Time) {
        let (id, name) = client.identity();
        if self.habits.always_answers(id, topic) {
            match self.ignored.get_mut(&id).filter(|ignored| ignored.first > calm) {
                Some(ignored) => ignored.last = at,
                None => {
                    _ = self
                        .ignored
                        .insert(id, Ignored { name: name.clone(), topic: topic.clone(), first: at, last: at })
                }
            }
        }
    }

    /// In words, a client that has answered nothing for `allowed`, in a run that was calm from `calm` to its `end`.
    pub(super) fn deaf(&self, calm: Time, allowed: Duration, end: Time) -> Option<String> {
        // One message alone may be the second half of the one that was lost.
        let is_telling = |own: &&Ignored| own.first > calm && (own.last > own.first || own.first - calm >= allowed);
        let Ignored { name, topic, first, .. } =
            self.ignored.values().filter(is_telling).find(|own| end - own.first >= allowed)?;
        Some(format!("{name} received {topic} at {first}, which it usually answers, and sent nothing more"))
    }

    /// The same for one that has stopped sending what it usually sends unasked.
    pub(super) fn mute(&self, calm: Time, allowed: Duration, end: Time) -> Option<String> {
        self.periodic.iter().find_map(|((id, topic), (name, last))| {
            let usual = self.habits.rhythm(*id, topic)?;
            let has_stopped =
                *last <= calm && usual.last > calm && end - calm >= allowed.max(usual.longest_gap.times(2));
            has_stopped.then(|| format!("{name} usually goes on sending {topic}, and never did again after {last}"))
        })
    }
}
