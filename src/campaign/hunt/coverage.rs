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
    pub(super) reached: RunCoverage,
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

impl<'k> CoverageTracker<'k> {
    pub(super) fn new(known: &'k RunCoverage) -> Self {
        Self { known, reached: RunCoverage::default(), latest: Vec::new() }
    }

    pub(super) fn see(&mut self, Event { client, kind, .. }: &Event) {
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
        let is_new = !self.known.features.contains(&feature) && self.reached.features.insert(feature);
        if let EventKind::Entered(entered) = kind {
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
