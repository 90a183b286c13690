//! The user's own programs: started with a port each, watched, and gone when the run is.

mod broker;
mod http;
mod program;
mod ready;

use std::net::{Ipv4Addr, SocketAddr};

use super::clock::{Owner, ProgramClock, off_clock};
use super::listener::Reservation;
use super::process::ProcessGroup;
use super::request::{Environment, PendingRequest};
use super::{Gateway, Listener};
use crate::device::Password;
use crate::engine::{Input, ServiceEvent};
use crate::judge::{Answer, ObservationKind, Question, RequestId, ServiceReport};
use crate::lang::{Diagnostic, Result, Time};
use crate::mqtt::ClientId;
use crate::scenario::{Scenario, Service};
use http::url_variable;
use program::Program;

pub(super) use broker::BrokerProgram;

/// A run's services, and the commands and requests of its tests.
pub(crate) struct Services<'s> {
    programs: Vec<Program<'s>>,
    /// What the tests have asked.
    requests: Vec<(RequestId, PendingRequest)>,
    environment: Environment,
    pub(crate) warnings: Vec<Diagnostic>,
    /// Those that have ended and that the run has not been told of, each with its status.
    exits: Vec<(ClientId, String)>,
    _http_ports: Vec<Reservation>,
    /// Last, so that it outlasts all who use it.
    _scratch: Option<tempfile::TempDir>,
}

fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| Diagnostic::rig(format!("cannot make a scratch folder: {error}")))
}

/// How a program on this machine reaches the gateway at `address`.
fn mqtt_env(scenario: &Scenario, address: SocketAddr) -> [(String, String); 3] {
    let scheme = if scenario.gateway.tls.is_some() { "mqtts" } else { "mqtt" };
    let host = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    [
        ("MQTT_HOST".into(), host.to_string()),
        ("MQTT_PORT".into(), address.port().to_string()),
        ("MQTT_URL".into(), format!("{scheme}://{}", SocketAddr::new(host, address.port()))),
    ]
}

impl<'s> Services<'s> {
    /// Nothing is started until `start_next`. `held` is a service's port that is open already, and
    /// `guests` is where the tests' commands can connect.
    pub(crate) fn prepare(
        scenario: &'s Scenario,
        gateway: &mut Gateway,
        held: Option<&Listener>,
        guests: Option<SocketAddr>,
        speed: f64,
        clock: &ProgramClock,
    ) -> Result<Self> {
        let mut secrets = gateway.secrets();
        secrets.extend(std::env::var(super::upstream::PASSWORD));
        for login in scenario.logins.values().chain([&scenario.broker.login]) {
            if let Some(Password::Variable(name)) = &login.password {
                secrets.extend(std::env::var(&name.value).ok().filter(|secret| !secrets.contains(secret)));
            }
        }
        let mut scratch = None;
        if !scenario.services.is_empty() || scenario.asks().next().is_some() {
            scratch = Some(scratch_folder()?);
        }
        // Python would otherwise lose its buffered output when it is killed.
        let mut env = vec![("MQRIG_SPEED".into(), speed.to_string()), ("PYTHONUNBUFFERED".into(), "1".into())];
        env.extend(scratch.iter().map(|folder| ("MQRIG_TMP".into(), folder.path().display().to_string())));
        let (mut listeners, mut reserved, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
        for service in &scenario.services {
            if service.command.is_empty() && service.setup.is_none() && clock.rig().is_some() {
                let message = format!("the rig does not start `{}`, so cannot put it on its clock", service.name);
                return Err(service.place.point(off_clock(message)));
            }
            let open = |address: SocketAddr| Listener::open(address).map_err(|error| service.place.point(error));
            let listener = match held {
                Some(held) if held.address.port() == service.port => held.share()?,
                _ => open((service.bind, service.port).into())?,
            };
            let http = service.http_port.map(|port| open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
            for each in http.iter().chain([&listener]) {
                clock.add_port(each.address.port());
            }
            listeners.push(listener);
            env.extend(http.iter().map(|listener| url_variable(&service.name, listener.address)));
            hosts.push((service.name.to_lowercase(), http.as_ref().map(|listener| listener.address)));
            reserved.extend(http.map(Listener::reserve));
        }
        let secrets = secrets.into_iter().filter(|it| !it.is_empty()).collect();
        let mut services = Self {
            programs: Vec::new(),
            requests: Vec::new(),
            environment: Environment { clock: clock.clone(), env, hosts: hosts.into(), secrets },
            warnings: Vec::new(),
            exits: Vec::new(),
            _http_ports: reserved,
            _scratch: scratch,
        };
        for (number, (service, listener)) in scenario.services.iter().zip(&listeners).enumerate() {
            gateway.listen(listener, Some(service.id))?;
            let mut environment =
                Environment { clock: clock.for_owner(Owner(number + 1)), ..services.environment.clone() };
            environment.env.extend(mqtt_env(scenario, listener.address));
            environment
                .env
                .extend(environment.hosts[number].1.map(|http| ("HTTP_PORT".into(), http.port().to_string())));
            environment.add_http_devices(scenario, service.id, gateway)?;
            let is_heard = scenario.watches(ObservationKind::Logged);
            services.programs.push(Program::new(service, listener.address, environment, is_heard));
        }
        services.environment.env.extend(guests.into_iter().flat_map(|address| mqtt_env(scenario, address)));
        if scenario.asks().next().is_some() {
            services.environment.add_http_devices(scenario, scenario.tester(), gateway)?;
        }
        Ok(services)
    }

    fn program(&mut self, id: ClientId) -> Option<&mut Program<'s>> {
        self.programs.iter_mut().find(|program| program.service.id == id)
    }

    pub(crate) fn launch(&mut self, id: ClientId) -> Result<()> {
        let Some(program) = self.program(id) else { return Ok(()) };
        program.launch()
    }

    pub(crate) fn ask(&mut self, request_id: RequestId, question: &Question) -> Result<()> {
        self.requests.push((request_id, PendingRequest::start(question, &self.environment)?));
        Ok(())
    }

    /// Those that have come since this was last called.
    pub(crate) fn answers(&mut self) -> Vec<(RequestId, Answer)> {
        let mut answers = Vec::new();
        self.requests.retain_mut(|(request_id, pending)| {
            let Some(answer) = pending.poll() else { return true };
            answers.push((*request_id, answer));
            false
        });
        answers
    }

    /// When a command, a request or a service that is starting will next need a look, if nothing else happens.
    pub(super) fn next_deadline(&self) -> Option<crate::lang::Duration> {
        let requests = self.requests.iter().map(|(_, pending)| pending.deadline());
        requests.chain(self.programs.iter().filter_map(Program::next_deadline)).min()
    }

    /// As a power cut would.
    pub(crate) fn kill(&mut self, id: ClientId) -> Result<()> {
        if let Some(clock) = self.environment.clock.rig() {
            clock.borrow_mut().audit()?;
        }
        if let Some(program) = self.program(id) {
            program.group = None;
        }
        Ok(())
    }

    /// Notes any that has ended by no fault's doing, and says whether one has.
    pub(crate) fn watch(&mut self, now: Time) -> bool {
        let mut has_ended = false;
        for program in &mut self.programs {
            if let Some(status) = program.group.as_mut().and_then(ProcessGroup::ending) {
                (program.group, has_ended) = (None, true);
                self.exits.push((program.service.id, status.to_string()));
                if !status.success() && program.crash.is_none() {
                    program.crash = Some((now, status.to_string()));
                } else if status.success() && !program.service.may_end {
                    let Service { name, place, .. } = program.service;
                    let warning = place.error(format!("the service `{name}` ended at {now}, before the run did"));
                    self.warnings.push(warning.help("if it is meant to, give it `may_end: true`"));
                }
            }
        }
        has_ended
    }

    /// Adds what the programs have printed, if a judge wants that, and which have ended.
    pub(super) fn take_events(&mut self, inputs: &mut Vec<Input>) {
        for program in &self.programs {
            inputs
                .extend(program.new_lines().map(|line| Input::Service(program.service.id, ServiceEvent::Logged(line))));
        }
        inputs.extend(
            self.exits.drain(..).map(|(service, status)| Input::Service(service, ServiceEvent::Exited(status))),
        );
    }

    pub(crate) fn stop(&mut self) {
        if let Some(clock) = self.environment.clock.rig() {
            clock.borrow_mut().begin_ending();
        }
        self.requests.clear();
        for program in &mut self.programs {
            program.stop();
        }
        for program in self.programs.iter_mut().rev() {
            self.warnings.extend(program.tear_down());
        }
    }

    pub(crate) fn reports(&self) -> Vec<ServiceReport> {
        self.programs.iter().map(Program::report).collect()
    }
}

/// After an error too, what was set up is torn down.
impl Drop for Services<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}
