//! Devices that share another's connection and will. The broker and the faults see only the bridge.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Arrival, Hub};
use crate::engine::Turn;
use crate::lang::topic::Index;
use crate::lang::{Filter, Result};
use crate::mqtt::{ClientId, End, EventKind, Message};

pub(super) struct Bridges<'s> {
    of: &'s FxHashMap<ClientId, ClientId>,
    each: FxHashMap<ClientId, Bridge>,
}

#[derive(Default)]
struct Bridge {
    behind: Vec<ClientId>,
    /// Its own and theirs, each with its QoS.
    filters: Vec<(Filter, u8)>,
    listeners: Index<ClientId>,
}

impl<'s> Bridges<'s> {
    /// `None` if there are none.
    pub(super) fn new(of: &'s FxHashMap<ClientId, ClientId>) -> Option<Self> {
        (!of.is_empty()).then(|| Self { of, each: of.values().map(|bridge| (*bridge, Bridge::default())).collect() })
    }
}

impl Hub<'_> {
    /// The client whose connection this one uses, which may be itself.
    pub(in crate::engine) fn carrier(&self, client: ClientId) -> ClientId {
        self.bridges.as_ref().and_then(|bridges| bridges.of.get(&client)).copied().unwrap_or(client)
    }

    /// Is told of every device, before any connects.
    pub(in crate::engine) fn enrol<'f>(&mut self, device: ClientId, filters: impl Iterator<Item = (&'f Filter, u8)>) {
        let carrier = self.carrier(device);
        let Some(bridge) = self.bridges.as_mut().and_then(|bridges| bridges.each.get_mut(&carrier)) else { return };
        bridge.behind.extend((device != carrier).then_some(device));
        for (filter, qos) in filters {
            bridge.filters.push((filter.clone(), qos));
            bridge.listeners.entries(filter).push(device);
        }
    }

    fn bridge(&self, device: ClientId) -> Option<&Bridge> {
        self.bridges.as_ref()?.each.get(&device)
    }

    pub(super) fn bridged_filters(&self, device: ClientId) -> Vec<(Filter, u8)> {
        self.bridge(device).map(|bridge| bridge.filters.clone()).unwrap_or_default()
    }

    /// Tells a device, and then those behind it, that its connection has come up or gone down.
    pub(super) fn announce(&mut self, device: ClientId, is_up: bool) {
        let behind = self.bridge(device).map(|bridge| bridge.behind.clone()).unwrap_or_default();
        self.arrivals.extend([device].into_iter().chain(behind).map(|device| (device, Arrival::Connection(is_up))));
    }

    /// If `client` is a bridge, hands the message once to each device that listens for it, and says so.
    pub(super) fn hand_on(&mut self, client: ClientId, message: &Rc<Message>, turn: &mut Turn) -> Result<bool> {
        let Some(bridge) = self.bridge(client) else { return Ok(false) };
        let mut listeners = SmallVec::<[ClientId; 4]>::new();
        bridge.listeners.each_match(&message.body.topic, |device| listeners.push(*device));
        listeners.sort_unstable();
        listeners.dedup();
        for device in listeners {
            self.arrivals.push_back((device, Arrival::Message(message.clone())));
            self.counts.received += 1;
            self.latency.record(message.sender, device, turn.now() - message.sent_at);
            turn.tell(device, EventKind::Message(End::Received, message))?;
        }
        Ok(true)
    }
}
