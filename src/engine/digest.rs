//! Tells when a run has got over its faults, and is where another run of the same scenario was at that time.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Run;
use crate::judge::Judge;
use crate::mqtt::ClientId;

impl Run<'_> {
    /// Between instants of a run with no outside programs: a number for all that decides whether the `judge`th test or
    /// monitor will fail. `None` if it has, while a fault may act or a message is on its way, and wherever a part of the
    /// run cannot tell.
    pub(crate) fn digest(&self, (kind, judge): (Judge, usize)) -> Option<u64> {
        // Faults that only act on single messages then leave nothing behind in a client, the link or a session.
        let mut devices = (0..self.devices.screens().len()).map(ClientId);
        if !self.faults().are_spent(self.clients(), self.now()) || !devices.all(|device| self.is_connected(device)) {
            return None;
        }
        let digest = &mut DefaultHasher::new();
        match kind {
            Judge::Acceptance => self.tests.add_to_digest(Some(judge), digest)?,
            Judge::Monitor => {
                self.monitors.digest(judge, self.now())?.hash(digest);
                self.tests.add_to_digest(None, digest)?;
            }
            Judge::Contract => return None,
        }
        self.queue.add_to_digest(digest)?;
        self.devices.add_to_digest(digest)?;
        self.transport.broker.add_to_digest(digest);
        self.end.hash(digest);
        Some(digest.finish())
    }
}
