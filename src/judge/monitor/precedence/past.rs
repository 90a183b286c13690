//! The earlier events that a precedence keeps, by digest, in a bounded number of bytes.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::judge::monitor::{Observation, OwnedObservation};
use crate::lang::Time;

/// Beyond this the oldest events are let go, and only their digests are kept.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Past {
    /// Each with its digest, by a serial number.
    events: BTreeMap<u64, (u64, OwnedObservation)>,
    /// The digest and the serial number of each.
    by_digest: BTreeSet<(u64, u64)>,
    serial: u64,
    bytes: usize,
    /// For each digest, when the last event came that was let go for lack of room, or could not be judged.
    let_go: FxHashMap<u64, Time>,
}

impl Past {
    pub(super) fn is_empty(&self) -> bool {
        self.events.is_empty() && self.let_go.is_empty()
    }

    pub(super) fn add(&mut self, digest: u64, seen: Observation) {
        self.insert(digest, seen);
        while self.bytes > MOST_BYTES
            && let Some((&oldest, (digest, event))) = self.events.first_key_value()
        {
            self.let_go.insert(*digest, event.at);
            self.remove(oldest);
        }
    }

    /// For when only the last event with each digest matters. There are then too few to need a bound.
    pub(super) fn replace(&mut self, digest: u64, seen: Observation) {
        let older = self.with(digest).next_back().map(|(serial, _)| serial);
        if let Some(serial) = older {
            self.remove(serial);
        }
        self.insert(digest, seen);
    }

    /// Notes an event that cannot be judged.
    pub(super) fn pass_over(&mut self, digest: u64, at: Time) {
        self.let_go.insert(digest, at);
    }

    fn insert(&mut self, digest: u64, seen: Observation) {
        self.serial += 1;
        self.bytes += seen.message.footprint;
        self.events.insert(self.serial, (digest, seen.keep()));
        self.by_digest.insert((digest, self.serial));
    }

    pub(super) fn remove(&mut self, serial: u64) {
        let Some((digest, event)) = self.events.remove(&serial) else { return };
        self.by_digest.remove(&(digest, serial));
        self.bytes -= event.message.footprint;
    }

    pub(super) fn forget_before(&mut self, time: Time) {
        while let Some((&oldest, (_, event))) = self.events.first_key_value()
            && event.at < time
        {
            self.remove(oldest);
        }
    }

    /// Each with its serial number, oldest first.
    pub(super) fn with(&self, digest: u64) -> impl DoubleEndedIterator<Item = (u64, &OwnedObservation)> {
        self.by_digest.range((digest, 0)..=(digest, u64::MAX)).map(|(_, serial)| (*serial, &self.events[serial].1))
    }

    /// Whether an event that is not kept, from `since` on, may have had this digest.
    pub(super) fn may_have_had(&self, digest: u64, since: Time) -> bool {
        self.let_go.get(&digest).is_some_and(|at| *at >= since)
    }
}
