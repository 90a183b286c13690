//! Begins and ends the faults that act on connections and programs, and not on single messages.

use super::{Link, LinkContext, LinkOutput};
use crate::lang::{Duration, Time};
use crate::mqtt::{ClientId, Reason, Role};
use crate::network::{Fault, Outage};

impl Link {
    /// Puts in force what programs must find when they start: the closed ports and the skewed calendars of 0 s.
    pub(crate) fn prepare(&mut self, cx: &mut LinkContext) {
        while let Some((fault, begins)) = self.faults.take_edge(cx.now, Fault::is_skew) {
            self.apply_edge(fault, begins, cx);
        }
        if self.faults.all().any(|(fault, _)| fault.closes_port()) {
            self.set_ports(cx);
        }
    }

    /// Whether `apply_next_outage` has anything to do.
    pub(crate) fn has_outage_due(&self, now: Time) -> bool {
        !self.faults.have_begun || self.faults.next_edge().is_some_and(|edge| edge <= now)
    }

    /// Begins or ends the next outage that is due, and says whether there was one.
    pub(crate) fn apply_next_outage(&mut self, cx: &mut LinkContext) -> bool {
        self.faults.have_begun = true;
        let Some((fault, begins)) = self.faults.take_edge(cx.now, |_| true) else { return false };
        self.apply_edge(fault, begins, cx);
        true
    }

    fn apply_edge(&mut self, fault: usize, begins: bool, cx: &mut LinkContext) {
        let outage = self.faults.get(fault).outage();
        if outage.is_some() {
            cx.outputs.push(LinkOutput::Outage { fault, begins });
        }
        // A client must not find its port open when it hears of the outage.
        if self.faults.get(fault).closes_port() {
            self.set_ports(cx);
        }
        if let Some(Outage::Restart(sessions)) = outage {
            if begins {
                self.faults.count_hits(fault, 1);
                self.lose_held_inbound(cx);
                cx.outputs.push(LinkOutput::RestartBroker(sessions));
            }
            return;
        }
        self.make_room(cx);
        for client in self.faults.clients_of(fault, cx.registry.clients()) {
            if begins && self.faults.get(fault).needs_pings() {
                self.watch_keep_alive(client, cx);
            }
            match outage {
                Some(outage) if begins => {
                    let is_hit = self.begin_outage(outage, client, cx);
                    self.faults.count_hits(fault, is_hit.into());
                }
                Some(outage) => self.end_outage(outage, client, cx),
                None => {}
            }
        }
    }

    fn watch_keep_alive(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &self.connections[client.0];
        if cx.registry.client(client).role == Role::Device {
            let next_ping = state.last_ping(cx.now).map(|last| (last + state.keep_alive) - cx.now);
            cx.outputs.push(LinkOutput::BeginPinging(client, next_ping.unwrap_or(Duration::ZERO)));
        } else if let Some(peer) = state.open {
            self.set_window(peer, cx);
        }
    }

    /// Says whether the client is hit.
    fn begin_outage(&mut self, outage: Outage, client: ClientId, cx: &mut LinkContext) -> bool {
        let (open, role) = (self.open_connection(client), cx.registry.client(client).role);
        let is_service = role == Role::Service(client);
        match (outage, open) {
            (Outage::Kill | Outage::Reboot, _) if is_service => cx.outputs.push(LinkOutput::KillService(client)),
            (Outage::Reboot, _) if role == Role::Device => cx.outputs.push(LinkOutput::Power(client, false)),
            (Outage::Skew(micros), _) => return skew(client, micros, cx),
            (Outage::Blackhole, _) => {
                self.begin_blackhole(client, cx);
                return open.is_some();
            }
            (Outage::Disconnect | Outage::Flap { .. } | Outage::Refuse | Outage::Reject(_), Some(peer)) => {
                self.sever(peer, Reason::Fault, cx);
            }
            (Outage::Reset, Some(peer)) => self.sever(peer, Reason::Reset, cx),
            (Outage::HalfOpen, Some(peer)) => self.silence(peer, cx),
            // The rig may not see who finds the port closed.
            (Outage::Refuse, None) => return is_service,
            _ => return false,
        }
        true
    }

    fn end_outage(&mut self, outage: Outage, client: ClientId, cx: &mut LinkContext) {
        let info = cx.registry.client(client);
        let cuts_power = |outage| matches!(outage, Outage::Kill | Outage::Reboot);
        let goes_on =
            self.faults.outage(|other| other == outage || cuts_power(other) && cuts_power(outage), info, cx.now);
        match outage {
            Outage::Skew(micros) => _ = skew(client, -micros, cx),
            _ if goes_on.is_some() => {}
            Outage::Blackhole => self.end_blackhole(client, cx),
            Outage::Kill | Outage::Reboot if info.role == Role::Service(client) => {
                cx.outputs.push(LinkOutput::StartService(client));
            }
            Outage::Reboot if info.role == Role::Device => cx.outputs.push(LinkOutput::Power(client, true)),
            _ => {}
        }
    }

    /// Says of every port whether it is closed now. Guests share theirs, so only a restart closes it.
    fn set_ports(&self, cx: &mut LinkContext) {
        let is_restart = |outage| matches!(outage, Outage::Restart(_));
        let kind = |fault| self.faults.get(fault).outage();
        for client in cx.registry.clients().iter().filter(|client| client.role == Role::Service(client.id)) {
            let refused = self.faults.outage(|outage| outage == Outage::Refuse, client, cx.now);
            let closed_by = refused.or_else(|| self.faults.outage(is_restart, client, cx.now));
            cx.outputs.push(LinkOutput::Port(Some(client.id), closed_by.and_then(kind)));
        }
        cx.outputs.push(LinkOutput::Port(None, self.faults.restart(cx.now)));
    }
}

/// Says whether the client has a calendar to move.
fn skew(client: ClientId, micros: i64, cx: &mut LinkContext) -> bool {
    match cx.registry.client(client).role {
        Role::Device => cx.outputs.push(LinkOutput::SkewDevice(client, micros)),
        Role::Service(service) if service == client => cx.outputs.push(LinkOutput::SkewService(client, micros)),
        _ => return false,
    }
    true
}
