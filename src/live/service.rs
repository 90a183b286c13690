//! The user's own programs: started with a port each, watched, and gone when the run is.

mod ready;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::clock::{Owner, ProgramClock, off_clock};
use super::listener::Reservation;
use super::process::ProcessGroup;
use super::request::{Environment, PendingRequest, blank};
use super::{Gateway, Listener};
use crate::judge::{Answer, Question, RequestId, ServiceReport};
use crate::lang::{Diagnostic, Result, Time};
use crate::mqtt::ClientId;
use crate::scenario::{Scenario, Service};

const LINES_KEPT: usize = 1000;
const LONGEST_LINE: u64 = 8 << 10;

/// A run's services, and the commands and requests of its tests.
pub(crate) struct Services<'s> {
    programs: Vec<Program<'s>>,
    /// What the tests have asked.
    requests: Vec<(RequestId, PendingRequest)>,
    environment: Environment,
    pub(crate) warnings: Vec<Diagnostic>,
    _http_ports: Vec<Reservation>,
    /// Last, so that it outlasts all who use it.
    _scratch: Option<tempfile::TempDir>,
}

struct Program<'s> {
    service: &'s Service,
    /// The service's, with the rig's variables filled in unless a shell will do that.
    command: Vec<String>,
    address: SocketAddr,
    environment: Environment,
    /// Kept to the end, with whatever it has left running.
    setup: Option<PendingRequest>,
    /// From when it is first started.
    awaited: Option<ready::ReadySigns<'s>>,
    is_torn_down: bool,
    group: Option<ProcessGroup>,
    crash: Option<(Time, String)>,
    output: Arc<Mutex<ServiceOutput>>,
    reader: Option<std::thread::JoinHandle<()>>,
}

#[derive(Default)]
struct ServiceOutput {
    lines: VecDeque<String>,
    /// What it has yet to print before it is ready.
    awaited: Vec<String>,
}

impl ServiceOutput {
    fn keep(&mut self, line: String) {
        self.awaited.retain(|words| !line.contains(words));
        self.lines.push_back(line);
        if self.lines.len() > LINES_KEPT {
            self.lines.pop_front();
        }
    }
}

fn lines(output: &Mutex<ServiceOutput>) -> MutexGuard<'_, ServiceOutput> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Fills in each `$NAME` that is one of `variables`. Any other `$` stays, since it may be part of a password.
fn expand(text: &str, variables: &[(String, String)]) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
        match variables.iter().find(|(name, _)| *name == piece[..piece.len() - rest.len()]) {
            Some((_, value)) => expanded.extend([value, rest]),
            None => expanded.extend(["$", piece]),
        }
    }
    expanded
}

impl<'s> Services<'s> {
    /// On the rig's clock, nothing is started until `start_next`. `guests` is where the tests' commands can connect.
    pub(crate) fn start(
        scenario: &'s Scenario,
        gateway: &Gateway,
        guests: Option<SocketAddr>,
        speed: f64,
        clock: &ProgramClock,
    ) -> Result<Self> {
        let secrets = gateway.secrets().into_iter().chain(std::env::var(super::upstream::PASSWORD));
        let mut scratch = None;
        if !scenario.services.is_empty() || scenario.asks().next().is_some() {
            let cannot = |error| Diagnostic::rig(format!("cannot make a scratch folder: {error}"));
            scratch = Some(tempfile::tempdir().map_err(cannot)?);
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
            let listener = open((service.bind, service.port).into())?;
            let http = service.http_port.map(|port| open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
            for each in http.iter().chain([&listener]) {
                clock.add_port(each.address.port());
            }
            listeners.push(listener);
            let variable = format!("MQRIG_URL_{}", service.name.to_uppercase().replace('-', "_"));
            env.extend(http.iter().map(|listener| (variable.clone(), format!("http://{}", listener.address))));
            hosts.push((service.name.to_lowercase(), http.as_ref().map(|listener| listener.address)));
            reserved.extend(http.map(Listener::reserve));
        }
        let secrets = secrets.filter(|it| !it.is_empty()).collect();
        let mut services = Self {
            programs: Vec::new(),
            requests: Vec::new(),
            environment: Environment { clock: clock.clone(), env, hosts: hosts.into(), secrets },
            warnings: Vec::new(),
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
            let own: Vec<_> =
                service.env.iter().map(|(name, value)| (name.clone(), expand(value, &environment.env))).collect();
            let fill_in =
                |word: &String| if service.is_shell_line { word.clone() } else { expand(word, &environment.env) };
            let command = service.command.iter().map(fill_in).collect();
            environment.env.extend(own);
            services.programs.push(Program {
                service,
                command,
                address: listener.address,
                environment,
                setup: None,
                awaited: None,
                is_torn_down: false,
                group: None,
                crash: None,
                output: Arc::default(),
                reader: None,
            });
        }
        services.environment.env.extend(guests.into_iter().flat_map(|address| mqtt_env(scenario, address)));
        if clock.rig().is_none() {
            services.start_all()?;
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

impl Program<'_> {
    fn launch(&mut self) -> Result<()> {
        let service = self.service;
        let [name, arguments @ ..] = &self.command[..] else { return Ok(()) };
        let cannot = |error: std::io::Error| {
            service.place.point(Diagnostic::rig(format!("cannot start `{}`: {name}: {error}", service.name)))
        };
        let (reader, writer) = std::io::pipe().map_err(cannot)?;
        let Environment { clock, env, secrets, .. } = &self.environment;
        let mut command = Command::new(name);
        command.args(arguments).current_dir(&service.folder).envs(env.iter().cloned());
        command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(cannot)?).stderr(writer);
        self.group = Some(clock.spawn(&mut command).map_err(|error| service.place.point(error))?.map_err(cannot)?);
        let (output, secrets) = (self.output.clone(), secrets.clone());
        self.reader = Some(clock.spawn_thread(None, move || keep_output(reader, &output, &secrets)).map_err(cannot)?);
        Ok(())
    }

    /// Also waits a moment for its last output. Only a process that has left the group could hold that up.
    fn stop(&mut self) {
        if let Some(group) = self.group.take() {
            group.stop(&self.environment.clock);
        }
        let deadline = Instant::now() + Duration::from_millis(200);
        while self.reader.as_ref().is_some_and(|reader| !reader.is_finished()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.reader = None;
    }

    fn report(&self) -> ServiceReport {
        ServiceReport {
            name: self.service.name.clone(),
            crash: self.crash.clone(),
            output: lines(&self.output).lines.iter().cloned().collect(),
        }
    }
}

fn keep_output(pipe: PipeReader, output: &Mutex<ServiceOutput>, secrets: &[String]) {
    let mut pipe = BufReader::new(pipe);
    let mut bytes = Vec::new();
    while (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut bytes).is_ok_and(|length| length > 0) {
        let line = anstream::adapter::strip_str(String::from_utf8_lossy(&bytes).trim_end()).to_string();
        lines(output).keep(blank(line, secrets));
        bytes.clear();
    }
}
