//! One service's process, and what it prints.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, Read};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::ready::ReadySigns;
use crate::judge::ServiceReport;
use crate::lang::{Diagnostic, Result, Time};
use crate::live::process::ProcessGroup;
use crate::live::request::{Environment, PendingRequest, blank};
use crate::scenario::Service;

const LINES_KEPT: usize = 1000;
const LONGEST_LINE: u64 = 8 << 10;

pub(in crate::live) struct Program<'s> {
    pub(super) service: &'s Service,
    /// The service's, with the rig's variables filled in unless a shell will do that.
    command: Vec<String>,
    pub(super) address: SocketAddr,
    pub(super) environment: Environment,
    /// Kept to the end, with whatever it has left running.
    pub(super) setup: Option<PendingRequest>,
    /// From when it is first started.
    pub(super) awaited: Option<ReadySigns<'s>>,
    /// Whether the run begins without its being ready.
    pub(super) is_excused: bool,
    pub(super) is_torn_down: bool,
    pub(super) group: Option<ProcessGroup>,
    pub(super) crash: Option<(Time, String)>,
    output: Arc<Mutex<ServiceOutput>>,
    /// The lines that the judges have yet to see, if they want them. While it is full, the program's output waits.
    unjudged: Option<(SyncSender<String>, Receiver<String>)>,
    reader: Option<std::thread::JoinHandle<()>>,
}

#[derive(Default)]
pub(super) struct ServiceOutput {
    lines: VecDeque<String>,
    /// What it has yet to print before it is ready.
    pub(super) awaited: Vec<String>,
}

impl ServiceOutput {
    pub(super) fn keep(&mut self, line: String) {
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

impl<'s> Program<'s> {
    pub(super) fn new(service: &'s Service, address: SocketAddr, mut environment: Environment, is_heard: bool) -> Self {
        let own: Vec<_> =
            service.env.iter().map(|(name, value)| (name.clone(), expand(value, &environment.env))).collect();
        let fill_in = |word: &String| if service.is_shell_line { word.clone() } else { expand(word, &environment.env) };
        let command = service.command.iter().map(fill_in).collect();
        environment.env.extend(own);
        Self {
            service,
            command,
            address,
            environment,
            setup: None,
            awaited: None,
            is_excused: false,
            is_torn_down: false,
            group: None,
            crash: None,
            output: Arc::default(),
            unjudged: is_heard.then(|| mpsc::sync_channel(LINES_KEPT)),
            reader: None,
        }
    }

    pub(super) fn output(&self) -> MutexGuard<'_, ServiceOutput> {
        lines(&self.output)
    }

    pub(super) fn new_lines(&self) -> impl Iterator<Item = String> {
        self.unjudged.iter().flat_map(|(_, lines)| lines.try_iter().take(LINES_KEPT))
    }

    pub(super) fn launch(&mut self) -> Result<()> {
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
        let judges = self.unjudged.as_ref().map(|(sender, _)| sender.clone());
        let keep = move || keep_output(reader, &output, judges, &secrets);
        self.reader = Some(clock.spawn_thread(None, keep).map_err(cannot)?);
        Ok(())
    }

    /// Also waits a moment for its last output. Only a process that has left the group could hold that up.
    pub(super) fn stop(&mut self) {
        self.unjudged = None;
        let is_quiet = || self.reader.as_ref().is_none_or(|reader| reader.is_finished());
        if let Some(group) = self.group.take() {
            group.stop(&self.environment.clock, self.service.stops_within, is_quiet);
        }
        let deadline = Instant::now() + Duration::from_millis(200);
        while !is_quiet() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.reader = None;
    }

    pub(super) fn report(&self) -> ServiceReport {
        ServiceReport {
            name: self.service.name.clone(),
            crash: self.crash.clone(),
            output: lines(&self.output).lines.iter().cloned().collect(),
        }
    }
}

fn keep_output(
    pipe: PipeReader,
    output: &Mutex<ServiceOutput>,
    judges: Option<SyncSender<String>>,
    secrets: &[String],
) {
    let mut pipe = BufReader::new(pipe);
    let mut bytes = Vec::new();
    while (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut bytes).is_ok_and(|length| length > 0) {
        let line = anstream::adapter::strip_str(String::from_utf8_lossy(&bytes).trim_end()).to_string();
        let line = blank(line, secrets);
        // The judges must have a line before it can make the service ready. They have gone once the run is over.
        if let Some(judges) = &judges {
            let _ = judges.send(line.clone());
        }
        lines(output).keep(line);
        bytes.clear();
    }
}
