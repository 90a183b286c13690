//! When each outage begins and ends, and whom it is for.

use super::fate::FaultState;
use super::{Faults, Outage};
use crate::lang::Time;
use crate::mqtt::ClientInfo;
use std::rc::Rc;

impl FaultState {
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
        self.states.iter().filter_map(FaultState::next_edge).min()
    }

    /// An outage that begins (true) or ends (false) by `now`, with its number. Each edge is given once.
    pub(crate) fn take_edge(&mut self, now: Time) -> Option<(usize, Outage, bool)> {
        let (number, state) =
            self.states.iter_mut().enumerate().find(|(_, state)| state.next_edge().is_some_and(|edge| edge <= now))?;
        state.edges += 1;
        Some((number, state.fault.outage()?, state.edges == 1))
    }

    pub(crate) fn names(&self, number: usize, client: &ClientInfo) -> bool {
        self.states[number].names(client)
    }

    pub(crate) fn count_hits(&mut self, number: usize, hits: u64) {
        self.states[number].hits += hits;
    }

    /// The number of an outage of this kind that the client is under.
    pub(crate) fn outage(&self, outage: Outage, client: &ClientInfo, now: Time) -> Option<usize> {
        let is_on =
            |state: &FaultState| state.edges == 1 && state.fault.outage() == Some(outage) && state.fault.is_active(now);
        self.states.iter().position(|state| is_on(state) && state.names(client))
    }

    /// The latest outage that has begun for this client.
    pub(crate) fn last_outage(&self, client: &ClientInfo) -> Option<Rc<str>> {
        let begun = self.states.iter().filter(|state| state.edges > 0 && state.names(client));
        begun.max_by_key(|state| state.fault.after).map(|state| state.text.clone())
    }
}
