//! A run's gateway and services, together: what the engine's side effects are carried out on.

use std::cell::RefMut;
use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration as Wall, Instant};

use super::clock::{Activity, Owner, ProgramClock, RigClock, off_clock};
use super::service::Services;
use super::{Gateway, Listener, Speed};
use crate::engine::{Input, Run, ServiceEvent, SideEffect};
use crate::lang::{Diagnostic, Duration, Result, Time};
use crate::mqtt::{ClientId, WirePacket};
use crate::network::Outage;
use crate::scenario::Scenario;

const WATCH_EVERY: Wall = Wall::from_millis(20);

/// Everything outside the engine that takes part in one run.
pub(super) struct Outside<'s> {
    scenario: &'s Scenario,
    /// Before the gateway, so that they are stopped before they can complain of its going.
    pub(super) services: Services<'s>,
    gateway: Option<Gateway>,
    /// Where undeclared clients can connect.
    pub(super) address: Option<SocketAddr>,
    watched: Instant,
    /// Those that have yet to be carried out.
    effects: VecDeque<SideEffect>,
    clock: ProgramClock,
}

impl<'s> Outside<'s> {
    /// `None` if nothing outside can take part. `shared` is a port that outlasts the run: a service's, or the guests'.
    pub(super) fn open(
        shared: Option<&Listener>,
        scenario: &'s Scenario,
        speed: Speed,
        seed: u64,
        clock: ProgramClock,
    ) -> Result<Option<Self>> {
        let is_a_services =
            |listener: &Listener| scenario.services.iter().any(|own| own.port == listener.address.port());
        let (held, shared) = if shared.is_some_and(is_a_services) { (shared, None) } else { (None, shared) };
        let own_port = scenario.gateway.port.filter(|port| *port != 0);
        let runs_commands = scenario.asks().any(|(_, is_command)| is_command);
        let own_port = own_port.or((runs_commands && shared.is_none()).then_some(0));
        let own_listener = own_port.map(|port| Listener::open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
        let listener = own_listener.as_ref().or(shared);
        if listener.is_none() && scenario.services.is_empty() && scenario.asks().next().is_none() {
            return Ok(None);
        }
        let mut gateway = Gateway::new(&scenario.gateway, clock.rig().map(|_| seed))?;
        if let Some(listener) = listener {
            gateway.listen(listener, None)?;
            clock.add_port(listener.address.port());
        }
        let address = listener.map(|listener| listener.address);
        let speed = if let (Speed::Times(times), None) = (speed, clock.rig()) { times } else { 1.0 };
        let services = Services::prepare(scenario, &mut gateway, held, address, speed, &clock)?;
        let (gateway, watched, effects) = (Some(gateway), Instant::now(), VecDeque::new());
        Ok(Some(Self { scenario, services, gateway, address, watched, effects, clock }))
    }

    pub(super) fn is_ready(&mut self, run: &Run) -> Result<bool> {
        self.services.are_ready(|service| run.has_subscribed(service.id, &service.ready.subscribed))
    }

    /// Carries out the run's side effects, up to the first that starts or stops a program. Says whether there were any.
    pub(super) fn carry_out(&mut self, run: &mut Run) -> Result<bool> {
        self.effects.extend(run.side_effects());
        if self.effects.is_empty() {
            return Ok(false);
        }
        while let Some(effect) = self.effects.pop_front() {
            let Some(gateway) = &mut self.gateway else { return Ok(false) };
            let is_about_a_program = !matches!(
                effect,
                SideEffect::Wire(..) | SideEffect::Respond(..) | SideEffect::Port(..) | SideEffect::Excuse(_)
            );
            match effect {
                SideEffect::Wire(connection, effect) => gateway.carry_out(connection, effect),
                SideEffect::Respond(connection, response) => gateway.respond(connection, response),
                SideEffect::Port(service, closed_by) => self.set_port(service, closed_by, run)?,
                SideEffect::Excuse(service) => self.services.excuse(service),
                SideEffect::Kill(service) => self.services.kill(service)?,
                SideEffect::Ask(request_id, question) => self.services.ask(request_id, &question)?,
                SideEffect::Start(service) => self.services.launch(service)?,
                SideEffect::Skew(service, micros) => {
                    let clock = self.clock.rig().ok_or_else(|| Scenario::needs_rig_clock("`skew` on a service"))?;
                    clock.borrow().skew(Owner(service.0 + 1 - self.scenario.services[0].id.0), micros);
                }
            }
            if is_about_a_program {
                break;
            }
        }
        self.flush();
        Ok(true)
    }

    fn flush(&mut self) {
        let Some(gateway) = &mut self.gateway else { return };
        gateway.flush();
        if let Some(clock) = self.clock.rig() {
            clock.borrow_mut().disturb();
            gateway.serve();
        }
    }

    /// The wall's clock does not show when a service has found its port closed, so it is not waited for.
    fn set_port(&mut self, service: Option<ClientId>, closed_by: Option<Outage>, run: &mut Run) -> Result<()> {
        let is_unseen = closed_by.is_some() && (self.clock.rig().is_none() || service.is_none());
        if is_unseen && let Some(own) = self.scenario.services.iter().find(|own| Some(own.id) == service) {
            // It may be a database, which must be waited for. If it does connect, the link turns it away.
            if !run.faults().have_begun && closed_by != Some(Outage::Refuse) && !own.ready.needs_broker() {
                return Ok(());
            }
            self.services.excuse(own.id);
        }
        let Some(gateway) = &mut self.gateway else { return Ok(()) };
        let Some(port) = gateway.set_port(service, closed_by.is_none())? else { return Ok(()) };
        if is_unseen && (service.is_some() || self.scenario.gateway.port.is_some()) {
            run.do_without_attempts();
        }
        if let Some(clock) = self.clock.rig() {
            clock.borrow().set_port_closed(port, closed_by.is_some());
        }
        Ok(())
    }

    /// Carries out all the run's side effects, and waits up to `wait` for packets. Not for the rig's clock.
    pub(super) fn exchange(&mut self, run: &mut Run, wait: Wall, now: Time) -> Result<Vec<Input>> {
        while self.carry_out(run)? {}
        let Some(gateway) = &mut self.gateway else {
            std::thread::sleep(wait);
            return Ok(Vec::new());
        };
        if now > Time::ZERO && self.watched.elapsed() > WATCH_EVERY {
            self.watched = Instant::now();
            self.services.watch(now);
        }
        let mut inputs = gateway.exchange(wait);
        self.services.take_events(&mut inputs);
        Ok(inputs)
    }

    pub(super) fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.services.warnings.clone();
        warnings.extend(self.clock.rig().into_iter().flat_map(|clock| clock.borrow().warnings().to_vec()));
        warnings
    }

    pub(super) fn close(&mut self, now: Time) {
        self.services.watch(now);
        self.services.stop();
        (self.gateway, self.address) = (None, None);
    }
}

/// These are only for a run on the rig's clock.
impl Outside<'_> {
    pub(super) fn rig_clock(&self) -> RefMut<'_, RigClock> {
        self.clock.rig().expect("the run is on the rig's clock").borrow_mut()
    }

    /// Serves the programs' connections, and finds out what they are doing.
    pub(super) fn look(&mut self) -> Result<Activity> {
        let (Some(gateway), Some(clock)) = (&mut self.gateway, self.clock.rig()) else { return Ok(Activity::Idle) };
        let mut clock = clock.borrow_mut();
        gateway.rig_time = clock.now();
        if !clock.is_disturbed() {
            return Ok(Activity::Idle);
        }
        let activity = clock.look(|| !gateway.serve())?;
        if activity == Activity::Working {
            gateway.serve();
        }
        Ok(activity)
    }

    /// What has come since this was last called. It is an error if a service's client is not on the clock.
    pub(super) fn take_inputs(&mut self) -> Result<Vec<Input>> {
        let (Some(gateway), Some(clock)) = (&mut self.gateway, self.clock.rig()) else { return Ok(Vec::new()) };
        let (mut inputs, mut clock) = (gateway.take_sorted_inputs(), clock.borrow_mut());
        let refused =
            clock.take_refused().into_iter().filter_map(|owner| self.scenario.services.get(owner.0.checked_sub(1)?));
        inputs.extend(refused.map(|service| Input::Service(service.id, ServiceEvent::Refused)));
        self.services.take_events(&mut inputs);
        for input in &inputs {
            clock.disturb();
            let Input::Packet(connection, WirePacket::Connect(connect)) = input else { continue };
            let Some((client, server)) = gateway.ends(*connection) else { continue };
            if clock.has_connected(client, server)? {
                gateway.put_on_rig_clock(*connection);
            } else if let Some(service) = self.scenario.services.iter().find(|own| Some(own.id) == connect.service) {
                let message = format!("a program that is not on the rig's clock has connected as `{}`", service.name);
                return Err(service.place.point(off_clock(message)));
            }
        }
        Ok(inputs)
    }

    /// Sends the next piece of each split packet, and says whether there was any.
    pub(super) fn trickle(&mut self) -> bool {
        let has_sent = self.gateway.as_mut().is_some_and(Gateway::trickle);
        if has_sent {
            self.flush();
        }
        has_sent
    }

    /// Says whether any client's keep-alive has run out.
    pub(super) fn end_silent_connections(&mut self) -> bool {
        self.gateway.as_mut().is_some_and(Gateway::end_silent_connections)
    }

    /// The next time, on the programs' clock, at which one of them is to wake or has had its time.
    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let keep_alive = self.gateway.as_ref().and_then(Gateway::next_keep_alive);
        let timer = self.rig_clock().next_deadline();
        [timer, self.services.next_deadline(), keep_alive].into_iter().flatten().min()
    }
}
