//! A run's gateway and services, together: what the engine's orders are carried out on.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use crate::engine::packet::{LineId, Order, Up};
use crate::engine::{Observer, Run};
use crate::judge::outcome::ServiceReport;
use crate::judge::{Answer, RequestId};
use crate::lang::{Diagnostic, Result, Time};
use crate::live::{Gateway, Listener, Services, Speed};
use crate::mqtt::{End, Event, EventKind};
use crate::scenario::Scenario;

const WATCH_EVERY: Duration = Duration::from_millis(20);

pub(crate) struct Outside<'s> {
    /// Before the gateway, so that they are stopped before they can complain of its going.
    services: Services<'s>,
    gateway: Option<Gateway>,
    /// Where undeclared clients can connect.
    pub(crate) address: Option<SocketAddr>,
    watched: Instant,
}

impl<'s> Outside<'s> {
    /// `None` if nothing outside can take part.
    pub(crate) fn open(shared: Option<&Listener>, scenario: &'s Scenario, speed: Speed) -> Result<Option<Self>> {
        let own_port = scenario.gateway.port.filter(|port| *port != 0);
        let runs_commands = scenario.asks().any(|(_, is_command)| is_command);
        let own_port = own_port.or((runs_commands && shared.is_none()).then_some(0));
        let own_door = own_port.map(|port| Listener::open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
        let listener = own_door.as_ref().or(shared);
        if listener.is_none() && scenario.services.is_empty() && scenario.asks().next().is_none() {
            return Ok(None);
        }
        let gateway = Gateway::new(&scenario.gateway)?;
        listener.into_iter().try_for_each(|listener| gateway.listen(listener, None))?;
        let services = Services::start(
            scenario,
            &gateway,
            listener.map(|listener| listener.address),
            if let Speed::Times(times) = speed { times } else { 1.0 },
        )?;
        Ok(Some(Self {
            services,
            gateway: Some(gateway),
            address: listener.map(|listener| listener.address),
            watched: Instant::now(),
        }))
    }

    pub(crate) fn is_ready(&mut self, run: &Run) -> Result<bool> {
        self.services.are_ready(|service| run.is_ready(service.id, &service.ready.subscribed))
    }

    /// Carries out the run's orders, and waits up to `wait` for packets.
    pub(crate) fn exchange(&mut self, run: &mut Run, wait: Duration, now: Time) -> Result<Vec<(LineId, Up)>> {
        let Some(gateway) = &mut self.gateway else {
            std::thread::sleep(wait);
            return Ok(Vec::new());
        };
        for order in run.orders() {
            match order {
                Order::Send(line, down) => gateway.send(line, &down),
                Order::Kill(service) => self.services.kill(service),
                Order::Ask(request_id, question) => self.services.ask(request_id, &question)?,
                Order::Start(service) => self.services.launch(service)?,
            }
        }
        if now > Time::ZERO && self.watched.elapsed() > WATCH_EVERY {
            self.watched = Instant::now();
            self.services.watch(now);
        }
        Ok(gateway.exchange(wait))
    }

    pub(crate) fn answers(&mut self) -> Vec<(RequestId, Answer)> {
        self.services.answers()
    }

    pub(crate) fn warnings(&self) -> &[Diagnostic] {
        &self.services.warnings
    }

    pub(crate) fn close(&mut self, now: Time) {
        self.services.watch(now);
        self.services.stop();
        (self.gateway, self.address) = (None, None);
    }

    pub(crate) fn reports(&self) -> Vec<ServiceReport> {
        self.services.reports()
    }
}

/// Tells the services what they have sent, while the run waits for them to be ready, and passes each event on.
pub(crate) struct Waiting<'w, 's, O>(pub(crate) Option<&'w mut Outside<'s>>, pub(crate) O);

impl<O: Observer> Observer for Waiting<'_, '_, O> {
    fn see(&mut self, event: &Event) -> Result<()> {
        if let (Some(outside), EventKind::Message(End::Sent, message), Some(service)) =
            (&mut self.0, event.kind, event.client.role.service())
        {
            outside.services.note_sent(service, &message.body.topic);
        }
        self.1.see(event)
    }
}
