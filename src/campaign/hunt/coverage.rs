//! What runs have reached: states, transitions, which event followed which at each kind of client, and what
//! kinds of message and of log line the services have put out.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};
use smol_str::SmolStr;

use super::site::family_of;
use crate::judge::Outcome;
use crate::lang::Value;
use crate::mqtt::{End, Event, EventKind};

/// Topics that are made up afresh would otherwise make every run new.
const MOST_FEATURES: usize = 1_000_000;

/// The states, transitions and pairs of events that runs have reached.
#[derive(Clone, Default)]
pub(crate) struct RunCoverage {
    /// A kind of device and its state.
    pub(crate) states: BTreeSet<[SmolStr; 2]>,
    /// A kind of device, the state it left and the one it entered.
    pub(crate) transitions: BTreeSet<[SmolStr; 3]>,
    features: FxHashSet<u64>,
}

/// Watches one run for what is not known yet.
pub(super) struct CoverageTracker<'k> {
    known: &'k RunCoverage,
    reached: RunCoverage,
    /// By client: its state, and its last event.
    latest: Vec<(SmolStr, u64)>,
}

impl RunCoverage {
    pub(super) fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    pub(super) fn size(&self) -> usize {
        self.features.len()
    }

    /// Returns whether anything was new.
    pub(super) fn add(&mut self, other: Self) -> bool {
        let before = self.size();
        self.states.extend(other.states);
        self.transitions.extend(other.transitions);
        if before < MOST_FEATURES {
            self.features.extend(other.features);
        }
        self.size() > before
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// The same for texts that differ only in their numbers, times and ids.
fn wording(text: &str) -> u64 {
    const MOST_WORDS: usize = 32;
    let is_word = |word: &&str| {
        !word.contains(|letter: char| letter.is_ascii_digit()) && !word.chars().all(|letter| letter.is_ascii_hexdigit())
    };
    hash(text.split(|letter: char| !letter.is_alphanumeric()).filter(is_word).take(MOST_WORDS).collect::<Vec<_>>())
}

impl<'k> CoverageTracker<'k> {
    pub(super) fn new(known: &'k RunCoverage) -> Self {
        Self { known, reached: RunCoverage::default(), latest: Vec::new() }
    }

    /// Returns whether it is new.
    fn note(&mut self, feature: u64) -> bool {
        !self.known.features.contains(&feature) && self.reached.features.insert(feature)
    }

    /// What was new in the run, which came to `outcome`.
    pub(super) fn finish(mut self, outcome: &Outcome) -> RunCoverage {
        for service in &outcome.services {
            for line in &service.output {
                self.note(hash((family_of(&service.name), wording(line))));
            }
        }
        self.reached
    }

    pub(super) fn see(&mut self, Event { client, kind, .. }: &Event) {
        if let (EventKind::Message(End::Sent, message), Some(_)) = (kind, client.role.service()) {
            let (topic, payload) = (&message.body.topic, &message.body.payload);
            self.note(hash((&client.kind, wording(topic), wording(&payload.to_string()))));
        }
        let event = match kind {
            EventKind::Message(end, message) => hash((end, family_of(&message.body.topic))),
            EventKind::Resent(message) => hash(("resent", family_of(&message.body.topic))),
            EventKind::Entered(state) => hash(("entered", state)),
            EventKind::Connected { resumed } => hash(("connected", resumed)),
            EventKind::Disconnected(reason) => hash(("disconnected", reason)),
            EventKind::Shown { name, value: Value::Bool(flag) } => hash((name, flag)),
            EventKind::Shown { name, .. } => hash(name),
            _ => return,
        };
        if self.latest.len() <= client.id.0 {
            self.latest.resize(client.id.0 + 1, Default::default());
        }
        let (state, last) = &mut self.latest[client.id.0];
        let feature = hash((&client.kind, &*state, std::mem::replace(last, event), event));
        let is_new = self.note(feature);
        if let EventKind::Entered(entered) = kind {
            let (state, _) = &mut self.latest[client.id.0];
            let left = std::mem::replace(state, SmolStr::new(entered));
            if is_new {
                self.reached.states.insert([client.kind.clone(), state.clone()]);
                if !left.is_empty() {
                    self.reached.transitions.insert([client.kind.clone(), left, state.clone()]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_only_in_numbers_and_ids_are_worded_alike() {
        let line = wording("12:00:01 booked 250 for 9f1c-beef");
        assert_eq!(line, wording("13:30:59 booked 4 for cafe-77aa"));
        assert_ne!(line, wording("12:00:01 refused 250 for 9f1c-beef"));
    }
}
