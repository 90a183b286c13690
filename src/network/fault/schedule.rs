//! When each outage begins and ends, and which are going on.

use std::rc::Rc;

use super::fate::FaultState;
use super::{Fault, Faults, Outage};
use crate::lang::Time;
use crate::mqtt::{ClientId, ClientInfo, Role};

impl Faults {
    pub(crate) fn next_edge(&self) -> Option<Time> {
        self.edges.first()
    }

    /// The number of a `wanted` fault that begins (true) or ends (false) by `now`. Each edge is given once.
    pub(crate) fn take_edge(&mut self, now: Time, wanted: impl Fn(&Fault) -> bool) -> Option<(usize, bool)> {
        let number = self.edges.due(now).find(|number| wanted(self.get(*number)))?;
        let state = &mut self.states[number];
        state.edges += 1;
        self.edges.set(number, state.next_edge());
        Some((number, state.has_begun()))
    }

    /// Those of `all` that a fault with edges names.
    pub(crate) fn clients_of(&mut self, number: usize, all: &[Rc<ClientInfo>]) -> Vec<ClientId> {
        self.index.clients_of(&self.states[number].fault, all)
    }

    /// The number of an outage of a `wanted` kind that the client is under.
    pub(crate) fn outage(&self, wanted: impl Fn(Outage) -> bool, client: &ClientInfo, now: Time) -> Option<usize> {
        self.index.about(client).into_iter().find(|number| {
            let state = &self.states[*number];
            let Some(outage) = state.fault.outage() else { return false };
            let has_begun = state.has_begun() || !self.have_begun && precedes_start(outage, client);
            wanted(outage) && has_begun && state.fault.is_active(now) && state.fault.names(client)
        })
    }

    /// The restart that the broker is down for, if it is.
    pub(crate) fn restart(&self, now: Time) -> Option<Outage> {
        let mut going_on = self.states.iter().filter(|state| state.has_begun() && state.fault.is_active(now));
        going_on.find_map(|state| state.fault.outage().filter(|outage| matches!(outage, Outage::Restart(_))))
    }

    /// The latest outage that has begun for this client.
    pub(crate) fn last_outage(&self, client: &ClientInfo) -> Option<Rc<str>> {
        let is_cause = |state: &&FaultState| {
            state.edges > 0 && state.fault.outage().is_some() && !state.fault.is_skew() && state.fault.names(client)
        };
        let own = self.index.about(client).into_iter().map(|number| &self.states[number]);
        let latest = own.filter(is_cause).max_by_key(|state| state.span((state.edges - 1) / 2).0);
        latest.map(|state| state.text.clone())
    }
}

/// Whether such an outage at 0 s is in force before this client first connects. If not, it hits that connection.
fn precedes_start(outage: Outage, client: &ClientInfo) -> bool {
    match outage {
        Outage::Refuse => true,
        Outage::Disconnect | Outage::Blackhole | Outage::Restart(_) => client.role != Role::Device,
        _ => false,
    }
}

impl FaultState {
    /// And not ended since.
    fn has_begun(&self) -> bool {
        self.edges % 2 == 1
    }

    /// When it begins and ends, for the time with this number. Only a flap comes more than once.
    fn span(&self, number: u64) -> (Option<Time>, Option<Time>) {
        let fault = &self.fault;
        let Some(Outage::Flap { every, down }) = fault.outage() else {
            return if number == 0 { (Some(fault.after), fault.end()) } else { (None, None) };
        };
        let first = if fault.after == Time::ZERO { Time::ZERO + every } else { fault.after };
        let (begins, over) = (first + every.times(number), fault.end().unwrap_or(Time::NEVER));
        ((begins < over).then_some(begins), Some((begins + down).min(over)))
    }

    pub(super) fn next_edge(&self) -> Option<Time> {
        if self.fault.outage().is_none() && (self.edges > 0 || !self.fault.needs_pings()) {
            return None;
        }
        let (begins, ends) = self.span(self.edges / 2);
        if self.has_begun() { ends } else { begins }
    }
}
