//! What runs have reached: states, transitions, and which event followed which at each kind of client.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};
use smol_str::SmolStr;

use super::site::family_of;
use crate::lang::Value;
use crate::mqtt::{Event, EventKind};

/// Topics that are made up afresh would otherwise make every run new.
const MOST_FEATURES: usize = 1_000_000;

#[derive(Clone, Default)]
pub(crate) struct Coverage {
    /// A kind of device and its state.
    pub(crate) states: BTreeSet<[SmolStr; 2]>,
    /// A kind of device, the state it left and the one it entered.
    pub(crate) transitions: BTreeSet<[SmolStr; 3]>,
    features: FxHashSet<u64>,
}

/// Watches one run for what is not known yet.
pub(super) struct Explorer<'k> {
    known: &'k Coverage,
    pub(super) news: Coverage,
    /// By client: its state, and its last event.
    lasts: Vec<(SmolStr, u64)>,
}

impl Coverage {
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

impl<'k> Explorer<'k> {
    pub(super) fn new(known: &'k Coverage) -> Self {
        Self { known, news: Coverage::default(), lasts: Vec::new() }
    }

    pub(super) fn see(&mut self, Event { client, kind, .. }: &Event) {
        let letter = match kind {
            EventKind::Message(end, message) => hash((end, family_of(&message.body.topic))),
            EventKind::Resent(message) => hash(("resent", family_of(&message.body.topic))),
            EventKind::Entered(state) => hash(("entered", state)),
            EventKind::Connected { resumed } => hash(("connected", resumed)),
            EventKind::Disconnected(reason) => hash(("disconnected", reason)),
            EventKind::Shown { name, value: Value::Bool(flag) } => hash((name, flag)),
            EventKind::Shown { name, .. } => hash(name),
            _ => return,
        };
        if self.lasts.len() <= client.id.0 {
            self.lasts.resize(client.id.0 + 1, Default::default());
        }
        let (state, last) = &mut self.lasts[client.id.0];
        let feature = hash((&client.kind, &*state, std::mem::replace(last, letter), letter));
        let is_new = !self.known.features.contains(&feature) && self.news.features.insert(feature);
        if let EventKind::Entered(entered) = kind {
            let left = std::mem::replace(state, SmolStr::new(entered));
            if is_new {
                self.news.states.insert([client.kind.clone(), state.clone()]);
                self.news.transitions.extend((!left.is_empty()).then(|| [client.kind.clone(), left, state.clone()]));
            }
        }
    }
}
