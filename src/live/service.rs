//! The user's own programs: started with a port each, watched, and gone when the run is.

mod ready;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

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
    /// `guests` is where the tests' commands can connect.
    pub(crate) fn start(
        scenario: &'s Scenario,
        gateway: &Gateway,
        guests: Option<SocketAddr>,
        speed: f64,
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
        // Each is held until all are chosen, so that no two are the same.
        let (mut listeners, mut held, mut hosts) = (Vec::new(), Vec::new(), Vec::new());
        for service in &scenario.services {
            let open = |address: SocketAddr| Listener::open(address).map_err(|error| service.place.point(error));
            listeners.push(open((service.bind, service.port).into())?);
            let http = service.http_port.map(|port| open((Ipv4Addr::LOCALHOST, port).into())).transpose()?;
            let variable = format!("MQRIG_URL_{}", service.name.to_uppercase().replace('-', "_"));
            env.extend(http.iter().map(|listener| (variable.clone(), format!("http://{}", listener.address))));
            hosts.push((service.name.to_lowercase(), http.as_ref().map(|listener| listener.address)));
            held.extend(http);
        }
        drop(held);
        let environment =
            Environment { env, hosts: hosts.into(), secrets: secrets.filter(|it| !it.is_empty()).collect() };
        let mut services =
            Self { programs: Vec::new(), requests: Vec::new(), environment, warnings: Vec::new(), _scratch: scratch };
        for (number, (service, listener)) in scenario.services.iter().zip(&listeners).enumerate() {
            gateway.listen(listener, Some(service.id))?;
            let mut environment = services.environment.clone();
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
            services.programs[number].is_set_up()?;
        }
        services.environment.env.extend(guests.into_iter().flat_map(|address| mqtt_env(scenario, address)));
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

    /// As a power cut would.
    pub(crate) fn kill(&mut self, id: ClientId) {
        if let Some(program) = self.program(id) {
            program.group = None;
        }
    }

    /// Notes any that has ended by no fault's doing.
    pub(crate) fn watch(&mut self, now: Time) {
        for program in &mut self.programs {
            if let Some(status) = program.group.as_mut().and_then(ProcessGroup::ending) {
                program.group = None;
                if !status.success() && program.crash.is_none() {
                    program.crash = Some((now, status.to_string()));
                } else if status.success() && !program.service.may_end {
                    let Service { name, place, .. } = program.service;
                    let warning = place.error(format!("the service `{name}` ended at {now}, before the run did"));
                    self.warnings.push(warning.help("if it is meant to, give it `may_end: true`"));
                }
            }
        }
    }

    pub(crate) fn stop(&mut self) {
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
        let mut spawn = || {
            let (reader, writer) = std::io::pipe()?;
            let mut command = Command::new(name);
            command.args(arguments).current_dir(&service.folder).envs(self.environment.env.iter().cloned());
            self.group =
                Some(ProcessGroup::spawn(command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer))?);
            let (output, secrets) = (self.output.clone(), self.environment.secrets.clone());
            self.reader = Some(std::thread::Builder::new().spawn(move || keep_output(reader, &output, &secrets))?);
            Ok(())
        };
        spawn().map_err(|error: std::io::Error| {
            service.place.point(Diagnostic::rig(format!("cannot start `{}`: {name}: {error}", service.name)))
        })
    }

    /// Also waits a moment for its last output. Only a process that has left the group could hold that up.
    fn stop(&mut self) {
        if let Some(group) = self.group.take() {
            group.stop();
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
