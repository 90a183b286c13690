//! The user's own programs: started with a port each, watched, and gone when the run is.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::process::Group;
use super::{Door, Gateway};
use crate::diagnostic::{Diagnostic, Result};
use crate::outcome::ServiceReport;
use crate::scenario::{Scenario, Service};
use crate::time::Time;
use crate::trace::ClientId;

const LINES_KEPT: usize = 1000;
const LONGEST_LINE: u64 = 8 << 10;

pub(crate) struct Services<'s> {
    programs: Vec<Program<'s>>,
    /// What each is told, beside its port and its own `env`.
    scheme: &'static str,
    speed: f64,
    secrets: Arc<[String]>,
    started: Instant,
}

struct Program<'s> {
    service: &'s Service,
    address: SocketAddr,
    group: Option<Group>,
    crash: Option<(Time, String)>,
    output: Arc<Mutex<VecDeque<String>>>,
    reader: Option<std::thread::JoinHandle<()>>,
}

fn lines(output: &Mutex<VecDeque<String>>) -> MutexGuard<'_, VecDeque<String>> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'s> Services<'s> {
    pub(crate) fn start(scenario: &'s Scenario, gateway: &Gateway, speed: f64) -> Result<Self> {
        let scheme = if scenario.gateway.tls.is_some() { "mqtts" } else { "mqtt" };
        let secrets = gateway
            .secrets()
            .into_iter()
            .chain(std::env::var(super::upstream::PASSWORD))
            .filter(|secret| !secret.is_empty())
            .collect();
        let mut services = Self { programs: Vec::new(), scheme, speed, secrets, started: Instant::now() };
        for service in &scenario.services {
            let door =
                Door::open((Ipv4Addr::LOCALHOST, service.port).into()).map_err(|error| service.place.point(error))?;
            gateway.listen(&door, Some(service.id))?;
            services.programs.push(Program {
                service,
                address: door.address,
                group: None,
                crash: None,
                output: Arc::default(),
                reader: None,
            });
            services.launch(service.id)?;
        }
        Ok(services)
    }

    pub(crate) fn launch(&mut self, id: ClientId) -> Result<()> {
        let Some(program) = self.programs.iter_mut().find(|program| program.service.id == id) else { return Ok(()) };
        let Program { service, address, .. } = *program;
        let [name, arguments @ ..] = &service.command[..] else { return Ok(()) };
        let mut spawn = || {
            let (reader, writer) = std::io::pipe()?;
            let mut command = Command::new(name);
            command
                .args(arguments)
                .current_dir(&service.folder)
                .stdin(Stdio::null())
                .stdout(writer.try_clone()?)
                .stderr(writer);
            command.env("MQTT_HOST", address.ip().to_string()).env("MQTT_PORT", address.port().to_string());
            command.env("MQTT_URL", format!("{}://{address}", self.scheme)).env("MQRIG_SPEED", self.speed.to_string());
            // Python would otherwise keep its last words to itself when it is killed.
            program.group = Some(Group::spawn(command.env("PYTHONUNBUFFERED", "1").envs(service.env.iter().cloned()))?);
            let (output, secrets) = (program.output.clone(), self.secrets.clone());
            program.reader = Some(std::thread::Builder::new().spawn(move || keep_output(reader, &output, &secrets))?);
            Ok(())
        };
        spawn().map_err(|error: std::io::Error| {
            service.place.point(Diagnostic::rig(format!("cannot start `{}`: {name}: {error}", service.name)))
        })
    }

    /// As a power cut would.
    pub(crate) fn kill(&mut self, id: ClientId) {
        self.programs.iter_mut().filter(|program| program.service.id == id).for_each(|program| program.group = None);
    }

    /// Whether all are ready. One that has ended, or has had its time, is an error.
    pub(crate) fn are_ready(&mut self, is_ready: impl Fn(&Service) -> bool) -> Result<bool> {
        let mut are_ready = true;
        for program in self.programs.iter_mut().filter(|program| !is_ready(program.service)) {
            are_ready = false;
            let Service { ready_on, ready_within, .. } = program.service;
            let trouble = match program.group.as_mut().and_then(Group::ending) {
                Some(status) => format!("ended before it was ready ({status})"),
                None if self.started.elapsed().as_secs_f64() > ready_within.seconds() => {
                    format!("was not ready within {ready_within}")
                }
                None => continue,
            };
            program.stop();
            let filters: Vec<String> = ready_on.iter().map(|filter| format!(" and subscribe to {filter}")).collect();
            let error = Diagnostic::rig(format!("`{}` {trouble}", program.service.name));
            let help = format!("it must connect to MQTT_HOST at MQTT_PORT ({}){}", program.address, filters.concat());
            return Err(program.service.place.point(error).help(help).quoting(program.report().tail()));
        }
        Ok(are_ready)
    }

    /// Notes any that has ended badly, by no fault's doing.
    pub(crate) fn watch(&mut self, now: Time) {
        for program in &mut self.programs {
            if let Some(status) = program.group.as_mut().and_then(Group::ending) {
                program.group = None;
                program.crash = program.crash.take().or((!status.success()).then(|| (now, status.to_string())));
            }
        }
    }

    pub(crate) fn stop(&mut self) {
        self.programs.iter_mut().for_each(Program::stop);
    }

    pub(crate) fn reports(&self) -> Vec<ServiceReport> {
        self.programs.iter().map(Program::report).collect()
    }
}

impl Program<'_> {
    /// Also waits a moment for its last output. Only a process that has left the group could hold that up.
    fn stop(&mut self) {
        self.group.take().into_iter().for_each(Group::stop);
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
            output: lines(&self.output).iter().cloned().collect(),
        }
    }
}

fn keep_output(pipe: PipeReader, output: &Mutex<VecDeque<String>>, secrets: &[String]) {
    let mut pipe = BufReader::new(pipe);
    let mut bytes = Vec::new();
    while (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut bytes).is_ok_and(|length| length > 0) {
        let line = anstream::adapter::strip_str(String::from_utf8_lossy(&bytes).trim_end()).to_string();
        let mut lines = lines(output);
        lines.push_back(secrets.iter().fold(line, |line, secret| line.replace(secret, "[secret]")));
        if lines.len() > LINES_KEPT {
            lines.pop_front();
        }
        bytes.clear();
    }
}
