//! A run's gateway and services, together: what the engine's side effects are carried out on.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use super::service::Services;
use super::{Gateway, Listener, Speed};
use crate::engine::{Run, SideEffect};
use crate::lang::{Result, Time};
use crate::mqtt::{ConnectionId, WirePacket};
use crate::scenario::Scenario;

const WATCH_EVERY: Duration = Duration::from_millis(20);

/// Everything outside the engine that takes part in one run.
pub(super) struct Outside<'s> {
    /// Before the gateway, so that they are stopped before they can complain of its going.
    pub(super) services: Services<'s>,
    gateway: Option<Gateway>,
    /// Where undeclared clients can connect.
    pub(super) address: Option<SocketAddr>,
    watched: Instant,
}

impl<'s> Outside<'s> {
    /// `None` if nothing outside can take part. `shared` is a port for guests that outlasts the run.
    pub(super) fn open(shared: Option<&Listener>, scenario: &'s Scenario, speed: Speed) -> Result<Option<Self>> {
        let own_port = scenario.gateway.port.filter(|port| *port != 0);
        let runs_commands = scenario.asks().any(|(_, is_command)| is_command);
        let own_port = own_port.or((runs_commands && shared.is_none()).then_some(0));
        let own_listener = own_port.map(|port| Listener::open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
        let listener = own_listener.as_ref().or(shared);
        if listener.is_none() && scenario.services.is_empty() && scenario.asks().next().is_none() {
            return Ok(None);
        }
        let gateway = Gateway::new(&scenario.gateway)?;
        if let Some(listener) = listener {
            gateway.listen(listener, None)?;
        }
        let address = listener.map(|listener| listener.address);
        let speed = if let Speed::Times(times) = speed { times } else { 1.0 };
        let services = Services::start(scenario, &gateway, address, speed)?;
        Ok(Some(Self { services, gateway: Some(gateway), address, watched: Instant::now() }))
    }

    pub(super) fn is_ready(&mut self, run: &Run) -> Result<bool> {
        self.services.are_ready(|service| run.is_ready(service.id, &service.ready.subscribed))
    }

    /// Carries out the run's side effects, and waits up to `wait` for packets.
    pub(super) fn exchange(
        &mut self,
        run: &mut Run,
        wait: Duration,
        now: Time,
    ) -> Result<Vec<(ConnectionId, WirePacket)>> {
        let Some(gateway) = &mut self.gateway else {
            std::thread::sleep(wait);
            return Ok(Vec::new());
        };
        for effect in run.side_effects() {
            match effect {
                SideEffect::Send(connection, packet) => gateway.send(connection, &packet),
                SideEffect::Blackhole(connection, is_on) => gateway.set_blackholed(connection, is_on),
                SideEffect::Kill(service) => self.services.kill(service),
                SideEffect::Ask(request_id, question) => self.services.ask(request_id, &question)?,
                SideEffect::Start(service) => self.services.launch(service)?,
            }
        }
        if now > Time::ZERO && self.watched.elapsed() > WATCH_EVERY {
            self.watched = Instant::now();
            self.services.watch(now);
        }
        Ok(gateway.exchange(wait))
    }

    pub(super) fn close(&mut self, now: Time) {
        self.services.watch(now);
        self.services.stop();
        (self.gateway, self.address) = (None, None);
    }
}
