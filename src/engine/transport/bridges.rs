//! Devices that share another's connection and will. The link and the broker see only the bridge.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::lang::{Filter, Index};
use crate::mqtt::ClientId;

/// Which devices sit behind which.
pub(in crate::engine) struct Bridges<'s> {
    bridge_of: &'s FxHashMap<ClientId, ClientId>,
    bridges: FxHashMap<ClientId, Bridge>,
}

#[derive(Default)]
struct Bridge {
    behind: Vec<ClientId>,
    /// Its own and theirs, each with its QoS.
    filters: Vec<(Filter, u8)>,
    listeners: Index<ClientId>,
}

impl<'s> Bridges<'s> {
    pub(super) fn new(bridge_of: &'s FxHashMap<ClientId, ClientId>) -> Self {
        Self { bridge_of, bridges: bridge_of.values().map(|bridge| (*bridge, Bridge::default())).collect() }
    }

    /// The client whose connection this one uses, which may be itself.
    #[inline]
    pub(super) fn carrier(&self, client: ClientId) -> ClientId {
        self.bridge_of.get(&client).copied().unwrap_or(client)
    }

    #[inline]
    pub(super) fn is_bridge(&self, client: ClientId) -> bool {
        !self.bridges.is_empty() && self.bridges.contains_key(&client)
    }

    /// Must be told of every device before any connects.
    pub(in crate::engine) fn add_device<'f>(
        &mut self,
        device: ClientId,
        filters: impl Iterator<Item = (&'f Filter, u8)>,
    ) {
        let carrier = self.carrier(device);
        let Some(bridge) = self.bridges.get_mut(&carrier) else { return };
        if device != carrier {
            bridge.behind.push(device);
        }
        for (filter, qos) in filters {
            bridge.filters.push((filter.clone(), qos));
            bridge.listeners.entries(filter).push(device);
        }
    }

    pub(super) fn filters(&self, device: ClientId) -> &[(Filter, u8)] {
        self.bridges.get(&device).map_or(&[], |bridge| &bridge.filters)
    }

    pub(super) fn behind(&self, device: ClientId) -> &[ClientId] {
        self.bridges.get(&device).map_or(&[], |bridge| &bridge.behind)
    }

    /// Who gets a message that reaches this device's client: for a bridge, each device that listens for the topic.
    pub(super) fn listeners(&self, device: ClientId, topic: &str) -> SmallVec<[ClientId; 1]> {
        let Some(bridge) = self.bridges.get(&device) else { return smallvec![device] };
        let mut listeners = SmallVec::new();
        bridge.listeners.each_match(topic, |device| listeners.push(*device));
        listeners.sort_unstable();
        listeners.dedup();
        listeners
    }
}
