//! When each outage begins and ends, and whom it is for.

use super::fate::Armed;
use super::{Faults, Outage};
use crate::lang::Time;
use crate::mqtt::ClientInfo;

impl Armed {
    fn next_edge(&self) -> Option<Time> {
        self.fault.outage()?;
        [Some(self.fault.after), self.fault.end()].get(usize::from(self.edges)).copied().flatten()
    }

    fn names(&self, client: &ClientInfo) -> bool {
        self.fault.client().is_none_or(|who| who.is(client))
    }
}

impl Faults {
    pub(crate) fn next_edge(&self) -> Option<Time> {
        self.armed.iter().filter_map(Armed::next_edge).min()
    }

    /// An outage that begins (true) or ends (false) by `now`, with its number. Each edge is given once.
    pub(crate) fn take_edge(&mut self, now: Time) -> Option<(usize, Outage, bool)> {
        let (number, armed) =
            self.armed.iter_mut().enumerate().find(|(_, armed)| armed.next_edge().is_some_and(|edge| edge <= now))?;
        armed.edges += 1;
        Some((number, armed.fault.outage()?, armed.edges == 1))
    }

    pub(crate) fn names(&self, number: usize, client: &ClientInfo) -> bool {
        self.armed[number].names(client)
    }

    pub(crate) fn count_hits(&mut self, number: usize, hits: u64) {
        self.armed[number].hits += hits;
    }

    /// The number of an outage of this kind that the client is under.
    pub(crate) fn outage(&self, outage: Outage, client: &ClientInfo, now: Time) -> Option<usize> {
        let is_on =
            |armed: &Armed| armed.edges == 1 && armed.fault.outage() == Some(outage) && armed.fault.is_active(now);
        self.armed.iter().position(|armed| is_on(armed) && armed.names(client))
    }

    /// The latest outage that has begun for this client.
    pub(crate) fn last_outage(&self, client: &ClientInfo) -> Option<&str> {
        let begun = self.armed.iter().filter(|armed| armed.edges > 0 && armed.names(client));
        begun.max_by_key(|armed| armed.fault.after).map(|armed| armed.text.as_str())
    }
}
