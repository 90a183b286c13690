//! A run's gateway and services, together: what the engine's orders are carried out on.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use super::Campaign;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::packet::{LineId, Order, Up};
use crate::engine::{Observer, Run, Speed};
use crate::judge::{Answer, Docket};
use crate::live::{Door, Gateway, Services};
use crate::outcome::ServiceReport;
use crate::scenario::Scenario;
use crate::time::Time;
use crate::trace::{End, Event, What};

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
        let runs_commands = scenario.asks().any(|(_, is_command)| is_command);
        let own_port = own_port.or((runs_commands && campaign.door.is_none()).then_some(0));
        let own_door = own_port.map(|port| Door::open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
        let door = own_door.as_ref().or(campaign.door.as_ref());
        if door.is_none() && scenario.services.is_empty() && scenario.asks().next().is_none() {
            return Ok(None);
        }
        let gateway = Gateway::new(&scenario.gateway)?;
        door.into_iter().try_for_each(|door| gateway.listen(door, None))?;
        let services = Services::start(
            scenario,
            &gateway,
            door.map(|door| door.address),
            if let Speed::Times(times) = speed { times } else { 1.0 },
        )?;
        Ok(Some(Self {
            services,
            gateway: Some(gateway),
            address: door.map(|door| door.address),
            watched: Instant::now(),
        }))
    }

    pub(super) fn is_ready(&mut self, run: &Run) -> Result<bool> {
        self.services.are_ready(|service| run.is_ready(service.id, &service.ready.subscribed))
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
                Order::Ask(docket, question) => self.services.ask(docket, &question)?,
                Order::Start(service) => self.services.launch(service)?,
            }
        }
        if now > Time::ZERO && self.watched.elapsed() > WATCH_EVERY {
            self.watched = Instant::now();
            self.services.watch(now);
        }
        Ok(gateway.exchange(wait))
    }

    pub(super) fn answers(&mut self) -> Vec<(Docket, Answer)> {
        self.services.answers()
    }

    pub(super) fn warnings(&self) -> &[Diagnostic] {
        &self.services.warnings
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

/// Tells the services what they have sent, while the run waits for them to be ready, and passes each event on.
pub(super) struct Waiting<'w, 's, O>(pub(super) Option<&'w mut Outside<'s>>, pub(super) O);

impl<O: Observer> Observer for Waiting<'_, '_, O> {
    fn see(&mut self, event: &Event) -> Result<()> {
        if let (Some(outside), What::Message(End::Sent, message), Some(service)) =
            (&mut self.0, event.what, event.client.role.service())
        {
            outside.services.note_sent(service, &message.body.topic);
        }
        self.1.see(event)
    }
}
