//! Finds the faults that may act on a message or a client, and the clients that a fault names.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Fault;
use crate::mqtt::{ClientId, ClientInfo, ClientPattern, Directory, End, Publication};

/// Each fault is known by its position among the run's.
#[derive(Default)]
pub(super) struct FaultIndex {
    /// Those that act on a message that the broker has handed to the link, by `End`.
    on_transits: [Directory<usize>; 2],
    others: Directory<usize>,
    /// For each name in those others, the clients that have it, among the first `met` of the run.
    clients: FxHashMap<SmolStr, Vec<ClientId>>,
    met: usize,
}

impl FaultIndex {
    pub(super) fn add(&mut self, number: usize, fault: &Fault) {
        if fault.kind.is_on_transits() {
            return self.on_transits[fault.end_of_journey() as usize].add(
                fault.client(),
                fault.topics.as_ref(),
                number,
            );
        }
        self.others.add(fault.client(), None, number);
        if let Some(name) = fault.client().and_then(ClientPattern::as_name) {
            self.clients.entry(name.clone()).or_default();
            self.met = 0;
        }
    }

    #[inline]
    pub(super) fn on_transit(&mut self, end: End, client: &Rc<ClientInfo>, message: &Publication) -> &[usize] {
        self.on_transits[end as usize].find(Some(client), message)
    }

    /// Those that may act on its packets, its connection or its program.
    pub(super) fn about(&self, client: &ClientInfo) -> SmallVec<[usize; 4]> {
        self.others.about(client)
    }

    /// For a fault that does not act on transits.
    pub(super) fn clients_of(&mut self, fault: &Fault, all: &[Rc<ClientInfo>]) -> Vec<ClientId> {
        let Some(name) = fault.client().and_then(ClientPattern::as_name) else {
            return all.iter().filter(|client| fault.names(client)).map(|client| client.id).collect();
        };
        if self.met == 0 {
            for ids in self.clients.values_mut() {
                ids.clear();
            }
        }
        for client in &all[self.met..] {
            for name in client.names() {
                if let Some(ids) = self.clients.get_mut(name) {
                    ids.push(client.id);
                }
            }
        }
        self.met = all.len();
        self.clients[name].clone()
    }
}
