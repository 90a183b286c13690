//! Faults that act on connections and programs, and not on single messages.

use super::{Hub, Peer};
use crate::engine::Turn;
use crate::engine::packet::{Down, Order, Reason};
use crate::lang::Result;
use crate::mqtt::{ClientId, EventKind, Role};
use crate::network::Outage;

impl Hub<'_> {
    /// Begins and ends the outages that are due.
    pub(in crate::engine) fn apply_outages(&mut self, turn: &mut Turn) -> Result<()> {
        while let Some((fault, outage, begins)) = self.faults.take_edge(turn.now()) {
            turn.tell(turn.audience.scenario.tester(), EventKind::Outage { fault: self.faults.text(fault), begins })?;
            let targets: Vec<ClientId> =
                (0..self.ports.len()).map(ClientId).filter(|id| self.faults.names(fault, &turn.client(*id))).collect();
            let mut hits = u64::from(outage == Outage::Restart);
            for client in targets {
                let who = turn.client(client);
                let is_program = who.role == Role::Service(client);
                hits += u64::from(if outage == Outage::Kill {
                    is_program
                } else {
                    outage != Outage::Restart && self.is_connected(client)
                });
                let goes_on = self.faults.outage(outage, &who, turn.now()).is_some();
                match (outage, begins) {
                    (Outage::Disconnect, true) => self.disconnect(client, Reason::Fault, turn)?,
                    (Outage::Restart, true) => self.forget(client, turn)?,
                    (Outage::Blackhole, true) => self.go_silent(client, turn),
                    (Outage::Blackhole, false) if !goes_on => self.break_silence(client, turn)?,
                    (Outage::Kill, true) if is_program => self.orders.push(Order::Kill(client)),
                    (Outage::Kill, false) if is_program && !goes_on => self.orders.push(Order::Start(client)),
                    _ => {}
                }
            }
            if begins {
                self.faults.count_hits(fault, hits);
                self.routes.retained.retain(|_, _| outage != Outage::Restart);
            }
        }
        Ok(())
    }

    /// A broker that crashes publishes no wills, and this one keeps nothing on disk.
    fn forget(&mut self, client: ClientId, turn: &mut Turn) -> Result<()> {
        self.ports[client.0].will = None;
        self.disconnect(client, Reason::Restart, turn)?;
        self.end_session(client, turn)
    }

    fn go_silent(&mut self, client: ClientId, turn: &mut Turn) {
        let port = &mut self.ports[client.0];
        if port.silence.is_some() {
            return;
        }
        port.silence = Some(Box::default());
        match port.peer {
            Some(Peer::Device) => self.start_keep_alive(client, turn),
            Some(Peer::Line(line)) => self.orders.push(Order::Send(line, Down::Silence(true))),
            None => {}
        }
    }

    fn break_silence(&mut self, client: ClientId, turn: &mut Turn) -> Result<()> {
        let port = &mut self.ports[client.0];
        let Some(mut silence) = port.silence.take() else { return Ok(()) };
        let peer = port.peer;
        match peer {
            Some(Peer::Device) if self.is_away(client) => silence.down.clear(),
            Some(Peer::Device) => self.stop_keep_alive(client),
            Some(Peer::Line(line)) => self.orders.push(Order::Send(line, Down::Silence(false))),
            None => {}
        }
        silence.down.into_iter().try_for_each(|(peer, down)| self.emit(client, peer, down, turn))?;
        silence.up.into_iter().try_for_each(|(peer, upward)| self.up(client, peer, upward, turn))?;
        self.send_queued(client, turn)
    }
}
