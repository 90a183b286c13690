//! A run's gateway and services, together: what the engine's orders are carried out on.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use super::Campaign;
use crate::diagnostic::Result;
use crate::engine::packet::{LineId, Order, Up};
use crate::engine::{Run, Speed};
use crate::live::{Door, Gateway, Services};
use crate::outcome::ServiceReport;
use crate::scenario::Scenario;
use crate::time::Time;

const WATCH_EVERY: Duration = Duration::from_millis(20);

pub(super) struct Outside<'s> {
    /// Before the gateway, so that they are stopped before they can complain of its going.
    services: Services<'s>,
    gateway: Option<Gateway>,
    /// Where undeclared clients can connect.
    pub(super) address: Option<SocketAddr>,
    watched: Instant,
}

impl<'s> Outside<'s> {
    /// `None` if nothing outside can take part.
    pub(super) fn open(campaign: &Campaign, scenario: &'s Scenario, speed: Speed) -> Result<Option<Self>> {
        let own_port = scenario.gateway.port.filter(|port| *port != 0);
        let own_door = own_port.map(|port| Door::open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
        let door = own_door.as_ref().or(campaign.door.as_ref());
        if door.is_none() && scenario.services.is_empty() {
            return Ok(None);
        }
        let gateway = Gateway::new(&scenario.gateway)?;
        door.into_iter().try_for_each(|door| gateway.listen(door, None))?;
        let services = Services::start(scenario, &gateway, if let Speed::Times(times) = speed { times } else { 1.0 })?;
        Ok(Some(Self {
            services,
            gateway: Some(gateway),
            address: door.map(|door| door.address),
            watched: Instant::now(),
        }))
    }

    pub(super) fn is_ready(&mut self, run: &Run) -> Result<bool> {
        self.services.are_ready(|service| run.is_ready(service.id, &service.ready_on))
    }

    /// Carries out the run's orders, and waits up to `wait` for packets.
    pub(super) fn exchange(&mut self, run: &mut Run, wait: Duration, now: Time) -> Result<Vec<(LineId, Up)>> {
        let Some(gateway) = &mut self.gateway else {
            std::thread::sleep(wait);
            return Ok(Vec::new());
        };
        for order in run.orders() {
            match order {
                Order::Send(line, down) => gateway.send(line, &down),
                Order::Kill(service) => self.services.kill(service),
                Order::Start(service) => self.services.launch(service)?,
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

    pub(super) fn reports(&self) -> Vec<ServiceReport> {
        self.services.reports()
    }
}
