//! Most messages are at QoS 0, between connected devices, and meet no fault. The client, the link and the broker would
//! each only pass such a one on, so the engine asks them whether that is so, and makes no packets for it.

use std::rc::Rc;

use crate::engine::Tick;
use crate::engine::queue::Task;
use crate::lang::Result;
use crate::mqtt::{ClientId, Delivery, End, Message, Peer, Transit};

impl Tick<'_, '_> {
    /// The connection of a simulated client, if it is open at that end and the link holds nothing up.
    #[inline]
    fn clear_connection(&self, client: ClientId) -> Option<Peer> {
        let own = self.transport.clients.get(client.0)?;
        if own.is_connected() && self.transport.link.is_clear(client) {
            Some(Peer::simulated(client, own.connection()))
        } else {
            None
        }
    }

    #[inline]
    pub(super) fn passes_to_broker(&self, client: ClientId, message: &Message) -> bool {
        message.body.qos == 0
            && self.clear_connection(client).is_some_and(|peer| self.transport.broker.takes_plainly(peer))
    }

    #[inline]
    pub(super) fn passes_to_device(&self, client: ClientId, delivery: &Delivery) -> bool {
        let peer = self.transport.broker.delivers_plainly(client, delivery);
        peer.is_some() && peer == self.clear_connection(client)
    }

    #[inline(always)]
    pub(super) fn may_meet_fault(&mut self, transit: &Transit) -> bool {
        let faults = &mut self.transport.link.faults;
        if faults.is_empty() {
            return false;
        }
        let (end, client, message) = match transit {
            Transit::Inbound { client, message, .. } => (End::Sent, client, message),
            Transit::Outbound { client, delivery, .. } => (End::Received, client, &delivery.message),
        };
        faults.may_act(end, self.registry.client(*client), &message.body, self.queue.now())
    }

    /// For a broker that `routes_plainly`.
    #[inline]
    pub(in crate::engine) fn route_plainly(&mut self, message: &Rc<Message>, is_original: bool) -> Result<()> {
        let now = self.queue.now();
        self.observer.see_routed(now, self.registry.client(message.sender), message)?;
        if !self.transport.link.faults.is_empty() {
            return self.route_among_faults(message, is_original);
        }
        self.transport
            .broker
            .fan_out(message, |client, delivery| self.queue.push(now, Task::Deliver(client, delivery)));
        Ok(())
    }

    fn route_among_faults(&mut self, message: &Rc<Message>, is_original: bool) -> Result<()> {
        let mut deliveries = std::mem::take(&mut self.transport.pending.deliveries);
        self.transport.broker.fan_out(message, |client, delivery| deliveries.push((client, delivery)));
        for (client, delivery) in deliveries.drain(..) {
            self.carry(Transit::Outbound { client, delivery, is_original })?;
        }
        self.transport.pending.deliveries = deliveries;
        Ok(())
    }
}
