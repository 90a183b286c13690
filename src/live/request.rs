//! A command or an HTTP request that is under way, which is polled and never waited for.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use url::{Host, Url};

use super::clock::ProgramClock;
use super::process::ProcessGroup;
use crate::judge::{Answer, Question, Request};
use crate::lang::{Diagnostic, Duration, Result};

/// The most that a command may print to each stream, or a server answer with.
const LARGEST: u64 = 16 << 20;

/// What the rig tells the programs that it starts, and keeps out of what they say.
#[derive(Clone)]
pub(super) struct Environment {
    pub(super) clock: ProgramClock,
    pub(super) env: Vec<(String, String)>,
    /// Each service's name in lower case, and where it serves HTTP, if it does. Then the devices that do.
    pub(super) hosts: Arc<[(String, Option<SocketAddr>)]>,
    pub(super) secrets: Arc<[String]>,
}

/// A command or a request under way. Dropping it kills whatever its command has left running.
pub(super) struct PendingRequest {
    work: RequestWork,
    clock: ProgramClock,
    started: Duration,
    timeout: Duration,
    secrets: Arc<[String]>,
}

enum RequestWork {
    /// It prints to files, which cannot fill up and block it, nor be held open against the rig.
    Command {
        group: ProcessGroup,
        output: File,
        errors: File,
    },
    Request(Option<JoinHandle<Answer>>),
}

pub(super) fn blank(text: String, secrets: &[String]) -> String {
    secrets.iter().fold(text, |text, secret| text.replace(secret, "[secret]"))
}

impl PendingRequest {
    /// An error is the rig's, such as a program that does not exist.
    pub(super) fn start(question: &Question, environment: &Environment) -> Result<Self> {
        let (Question { place, request, timeout }, clock) = (question, &environment.clock);
        let work = match request.clone() {
            Request::Run { words, folder, env, stdin } => {
                let mut command = Command::new(&words[0]);
                command.args(&words[1..]).current_dir(folder).envs(environment.env.iter().cloned()).envs(env);
                let work = spawn(command, &stdin, clock).map_err(|error| place.point(error))?;
                work.map_err(|error| format!("cannot run `{}`: {error}", words[0]))
            }
            Request::Http { method, url, headers, body } => locate(&url, environment).and_then(|url| {
                let outside = url.as_ref().ok().filter(|url| !is_on_clock(url, clock));
                let peer = outside.map(|url| url.origin().ascii_serialization());
                // A server on the rig's clock has for as long on the wall as it needs.
                let timeout = outside.map(|_| std::time::Duration::from_micros(timeout.micros()));
                let call = move || fetch(&method, &url?, &headers, body, timeout);
                let thread = clock.spawn_thread(peer.as_deref(), || call().unwrap_or_else(Answer::None));
                thread.map(|thread| RequestWork::Request(Some(thread))).map_err(|error| format!("cannot ask: {error}"))
            }),
        };
        let work = work.map_err(|why| place.point(Diagnostic::rig(why)))?;
        let secrets = environment.secrets.clone();
        Ok(Self { work, clock: clock.clone(), started: clock.now(), timeout: *timeout, secrets })
    }

    /// When it will have had its time.
    pub(super) fn deadline(&self) -> Duration {
        self.started + self.timeout
    }

    /// Its answer, once it has one or has had its time.
    pub(super) fn poll(&mut self) -> Option<Answer> {
        let clean = |text| blank(text, &self.secrets);
        let answer = match &mut self.work {
            RequestWork::Command { output, errors, .. } if size(output).max(size(errors)) > LARGEST => {
                Some(Answer::None(format!("it printed more than {} MB", LARGEST >> 20)))
            }
            RequestWork::Command { group, output, errors } => group.exit_code().map(|code| Answer::Ran {
                code,
                output: clean(read(output)),
                errors: clean(read(errors)),
            }),
            RequestWork::Request(thread) => {
                thread.take_if(|thread| thread.is_finished()).map(|thread| match thread.join() {
                    Ok(Answer::Replied { status, headers, body }) => {
                        Answer::Replied { status, headers, body: clean(body) }
                    }
                    Ok(other) => other,
                    Err(_) => Answer::None("the request broke down".into()),
                })
            }
        };
        let is_late = self.clock.now() >= self.deadline();
        answer.or_else(|| is_late.then(|| Answer::None(format!("it took longer than {}", self.timeout))))
    }

    pub(super) fn wait(mut self) -> Answer {
        loop {
            match self.poll() {
                Some(answer) => return answer,
                None => self.clock.pause(),
            }
        }
    }
}

/// Runs a line of `sh` on the wall's clock, until it ends or `stop` is set.
pub(crate) fn run_command(line: &str, folder: &Path, stop: &AtomicBool) -> Result<Answer> {
    let (mut command, clock) = (Command::new("sh"), ProgramClock::Wall(Instant::now()));
    command.args(["-c", line]).current_dir(folder);
    let work =
        spawn(command, &[], &clock)?.map_err(|error| Diagnostic::rig(format!("cannot run `{line}`: {error}")))?;
    let mut pending =
        PendingRequest { work, started: clock.now(), clock, timeout: Duration::LONGEST, secrets: Arc::default() };
    while !stop.load(Ordering::Relaxed) {
        match pending.poll() {
            Some(answer) => return Ok(answer),
            None => std::thread::sleep(std::time::Duration::from_millis(10)),
        }
    }
    Ok(Answer::None("it was stopped".into()))
}

/// The errors are as those of `ProgramClock::spawn`.
fn spawn(mut command: Command, input: &[u8], clock: &ProgramClock) -> Result<io::Result<RequestWork>> {
    let mut redirect = || {
        let (mut stdin, output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        command.stdin(stdin).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        Ok((output, errors))
    };
    Ok(match redirect() {
        Ok((output, errors)) => clock.spawn(&mut command)?.map(|group| RequestWork::Command { group, output, errors }),
        Err(error) => Err(error),
    })
}

fn size(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

/// What cannot be read back counts as not printed.
fn read(file: &mut File) -> String {
    let mut bytes = Vec::new();
    let _ = file.rewind().and_then(|()| file.take(LARGEST).read_to_end(&mut bytes));
    anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
}

/// A host that is a service's name stands for that service's `http_port`. The inner error is the test's to report.
fn locate(url: &str, environment: &Environment) -> Result<Result<Url, String>, String> {
    let mut url = match Url::parse(url) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => url,
        _ => return Ok(Err("that is not an HTTP URL".into())),
    };
    match environment.hosts.iter().find(|(name, _)| Some(name.as_str()) == url.host_str()) {
        Some((name, None)) if url.port().is_none() => Err(format!("the service `{name}` has no `http_port:`")),
        Some((_, address)) => {
            let port = url.port().or(address.map(|address| address.port()));
            let moved = url.set_ip_host([127, 0, 0, 1].into()).and_then(|()| url.set_port(port));
            Ok(moved.map(|()| url).map_err(|()| "that URL cannot have a port".into()))
        }
        None => Ok(Ok(url)),
    }
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Whether its server is on the rig's clock, or is a service that has yet to listen.
fn is_on_clock(url: &Url, clock: &ProgramClock) -> bool {
    let (Some(clock), Some(port)) = (clock.rig(), url.port_or_known_default()) else { return false };
    is_local(url) && clock.borrow().has_port(port)
}

fn fetch(
    method: &str,
    url: &Url,
    headers: &[(String, String)],
    body: Option<Vec<u8>>,
    timeout: Option<std::time::Duration>,
) -> Result<Answer, String> {
    let mut config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).timeout_global(timeout);
    if is_local(url) {
        config = config.proxy(None);
    }
    if url.scheme() == "https" {
        // The system's roots, as for a broker, so that SSL_CERT_FILE can name a private authority.
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| ureq::tls::Certificate::from_der(root).to_owned());
        let provider = super::tls::provider();
        let tls = ureq::tls::TlsConfig::builder().root_certs(roots.into()).unversioned_rustls_crypto_provider(provider);
        config = config.tls_config(tls.build());
    }
    let agent = config.build().new_agent();
    let request = ureq::http::Request::builder().method(method).uri(url.as_str());
    let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let response = match body.or_else(|| method.starts_with('P').then(Vec::new)) {
        Some(body) => request.body(body).map_err(ureq::Error::from).and_then(|request| agent.run(request)),
        None => request.body(()).map_err(ureq::Error::from).and_then(|request| agent.run(request)),
    };
    let (head, mut body) = response.map_err(|error| error.to_string())?.into_parts();
    let mut bytes = Vec::new();
    body.as_reader().take(LARGEST + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > LARGEST {
        return Err(format!("it sent more than {} MB", LARGEST >> 20));
    }
    let header = |name: &ureq::http::HeaderName| {
        let values = head.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), values.collect::<Vec<_>>().join(", "))
    };
    Ok(Answer::Replied {
        status: head.status.as_u16(),
        headers: head.headers.keys().map(header).collect(),
        body: String::from_utf8_lossy(&bytes).into_owned(),
    })
}
