//! Carries out the faults that act on connections and programs, and not on single messages.

use super::{Link, LinkContext, LinkOutput, LinkTimer};
use crate::lang::Duration;
use crate::mqtt::{ClientId, ClientPacket, Peer, Reason, Role};
use crate::network::Outage;

impl Link {
    /// Begins or ends the next outage that is due, and says whether there was one.
    pub(crate) fn apply_next_outage(&mut self, cx: &mut LinkContext) -> bool {
        let Some((fault, outage, begins)) = self.faults.take_edge(cx.now) else { return false };
        cx.outputs.push(LinkOutput::Outage { fault, begins });
        if outage == Outage::Restart {
            if begins {
                self.faults.count_hits(fault, 1);
                self.lose_held_inbound(cx);
                cx.outputs.push(LinkOutput::RestartBroker);
            }
            return true;
        }
        self.make_room(cx);
        for client in (0..self.connections.len()).map(ClientId) {
            let info = cx.registry.client(client);
            if !self.faults.names(fault, info) {
                continue;
            }
            let (open, is_service) = (self.open_connection(client), info.role == Role::Service(client));
            let is_hit = match outage {
                Outage::Kill => is_service,
                Outage::Skew(_) => is_service || info.role == Role::Device,
                _ => open.is_some(),
            };
            self.faults.count_hits(fault, u64::from(begins && is_hit));
            // Another outage of the same kind may still be going on.
            let ends = !begins && self.faults.outage(outage, info, cx.now).is_none();
            match (outage, open) {
                (Outage::Disconnect, Some(peer)) if begins => {
                    cx.outputs.push(LinkOutput::ToBroker(peer, ClientPacket::Abort(Reason::Fault)));
                }
                (Outage::Blackhole, _) if begins => self.begin_blackhole(client, cx),
                (Outage::Blackhole, _) if ends => self.end_blackhole(client, cx),
                (Outage::Kill, _) if is_service && begins => cx.outputs.push(LinkOutput::KillService(client)),
                (Outage::Kill, _) if is_service && ends => cx.outputs.push(LinkOutput::StartService(client)),
                (Outage::Skew(micros), _) if is_hit => {
                    let skew = if is_service { LinkOutput::SkewService } else { LinkOutput::SkewDevice };
                    cx.outputs.push(skew(client, if begins { micros } else { -micros }));
                }
                _ => {}
            }
        }
        true
    }

    /// Whether an outage keeps this client from connecting.
    pub(super) fn refuses(&mut self, client: ClientId, cx: &LinkContext) -> bool {
        let going_on = |outage| self.faults.outage(outage, cx.registry.client(client), cx.now);
        let Some(fault) = going_on(Outage::Disconnect).or_else(|| going_on(Outage::Restart)) else { return false };
        self.faults.count_hits(fault, 1);
        true
    }

    fn begin_blackhole(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &mut self.connections[client.0];
        if state.blackhole.is_some() {
            return;
        }
        state.blackhole = Some(Box::default());
        let (period, epoch) = (state.keep_alive, state.epoch);
        let Some(peer) = state.open else { return };
        if let Some(connection) = peer.connection {
            cx.outputs.push(LinkOutput::Blackholed(connection, true));
        }
        if period == Duration::ZERO {
            return;
        }
        // An idle client would have sent a ping every keep-alive period of the run's time. A simulated one does not,
        // nor does a real one in a run that is faster than life. The broker gives up one and a half periods after
        // the last ping that would have got through, and a simulated client after two.
        let pings = (cx.now - state.last_sent).micros().saturating_sub(1) / period.micros();
        let heard = state.last_sent + period.times(pings);
        cx.outputs.push(LinkOutput::SetTimer(heard + grace(period), LinkTimer::BrokerGivesUp { client, epoch }));
        if peer.is_simulated() {
            cx.outputs.push(LinkOutput::SetTimer(heard + period.times(2), LinkTimer::ClientGivesUp { client, epoch }));
        }
    }

    /// A simulated client has closed its end during a blackhole. The broker finds out only by its keep-alive.
    pub(super) fn abandon(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &mut self.connections[client.0];
        let Some(blackhole) = &mut state.blackhole else { return };
        blackhole.is_abandoned = true;
        blackhole.to_client.clear();
        state.epoch += 1;
        if state.open.is_some() && state.keep_alive > Duration::ZERO {
            let timer = LinkTimer::BrokerGivesUp { client, epoch: state.epoch };
            cx.outputs.push(LinkOutput::SetTimer(cx.now + grace(state.keep_alive), timer));
        }
    }

    fn end_blackhole(&mut self, client: ClientId, cx: &mut LinkContext) {
        let state = &mut self.connections[client.0];
        let Some(mut blackhole) = state.blackhole.take() else { return };
        state.epoch += 1;
        match state.open {
            Some(Peer { connection: Some(connection), .. }) => {
                cx.outputs.push(LinkOutput::Blackholed(connection, false))
            }
            Some(_) if blackhole.is_abandoned => blackhole.to_client.clear(),
            _ => {}
        }
        for (peer, packet) in blackhole.to_client {
            cx.outputs.push(LinkOutput::ReleasedToClient(peer, packet));
        }
        for (peer, packet) in blackhole.to_broker {
            cx.outputs.push(LinkOutput::ReleasedToBroker(peer, packet));
        }
    }
}

/// How long a broker waits for a client with this keep-alive.
fn grace(keep_alive: Duration) -> Duration {
    Duration::from_micros(keep_alive.micros() + keep_alive.micros() / 2)
}
