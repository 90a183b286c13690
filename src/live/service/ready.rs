//! Brings a service up: its setup, its start, and the wait for each sign that it is ready.

use super::{Program, Services};
use crate::judge::{Answer, Question};
use crate::lang::{Diagnostic, Duration, ErrorKind, Filter, Result};
use crate::live::process::ProcessGroup;
use crate::live::request::PendingRequest;
use crate::mqtt::ClientId;
use crate::scenario::Service;

const BETWEEN_TRIES: Duration = Duration::from_micros(100_000);

/// The signs that a service has yet to give. Those in its output are kept with that.
pub(super) struct ReadySigns<'s> {
    /// By when it must have given them. `None` once it has.
    deadline: Option<Duration>,
    has_connected: bool,
    topics: Vec<&'s Filter>,
    probes: Vec<ReadyProbe<'s>>,
}

struct ReadyProbe<'s> {
    question: &'s Question,
    pending: Option<PendingRequest>,
    next_try: Duration,
    last: Option<Answer>,
}

impl<'s> ReadySigns<'s> {
    fn new(Service { ready, .. }: &'s Service, now: Duration) -> Self {
        let probe = |question| ReadyProbe { question, pending: None, next_try: now, last: None };
        let probes = ready.questions.iter().map(probe).collect();
        Self { deadline: Some(now + ready.within), has_connected: false, topics: ready.sent.iter().collect(), probes }
    }
}

impl Services<'_> {
    pub(crate) fn note_sent(&mut self, service: ClientId, topic: &str) {
        if let Some(Program { awaited: Some(awaited), .. }) = self.program(service) {
            awaited.topics.retain(|filter| !filter.matches(topic));
        }
    }

    pub(crate) fn note_connected(&mut self, service: ClientId) {
        if let Some(Program { awaited: Some(awaited), .. }) = self.program(service) {
            awaited.has_connected = true;
        }
    }

    pub(crate) fn excuse(&mut self, service: ClientId) {
        if let Some(program) = self.program(service) {
            program.is_excused = true;
        }
    }

    /// Starts one setup, service or probe whose turn has come, and says whether there was one.
    pub(crate) fn start_next(&mut self) -> Result<bool> {
        for program in &mut self.programs {
            if program.start_next()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn start_all(&mut self) -> Result<()> {
        while self.start_next()? {}
        Ok(())
    }

    /// Whether all are ready. One that has ended, or has had its time, is an error.
    pub(crate) fn are_ready(&mut self, has_subscribed: impl Fn(&Service) -> bool) -> Result<bool> {
        let mut are_ready = true;
        for program in &mut self.programs {
            are_ready &= program.is_ready(has_subscribed(program.service))?;
        }
        Ok(are_ready)
    }
}

impl Program<'_> {
    /// Starts the setup, then once that has succeeded the service, and then its probes, each until it succeeds.
    pub(super) fn start_next(&mut self) -> Result<bool> {
        let (service, now) = (self.service, self.environment.clock.now());
        if let Some(ReadySigns { probes, .. }) = &mut self.awaited {
            for probe in probes.iter_mut() {
                if let Some(answer) = probe.pending.as_mut().and_then(PendingRequest::poll) {
                    (probe.pending, probe.next_try, probe.last) = (None, now + BETWEEN_TRIES, Some(answer));
                }
            }
            probes.retain(|probe| !probe.last.as_ref().is_some_and(Answer::is_success));
            let due = probes.iter_mut().find(|probe| probe.pending.is_none() && probe.next_try <= now);
            let Some(probe) = due else { return Ok(false) };
            probe.pending = Some(PendingRequest::start(probe.question, &self.environment)?);
            return Ok(true);
        }
        if let Some(question) = &service.setup {
            let Some(setup) = &mut self.setup else {
                self.setup = Some(PendingRequest::start(question, &self.environment)?);
                return Ok(true);
            };
            let Some(answer) = setup.poll() else { return Ok(false) };
            if let Some(complaint) = self.complaint("setup", question, &answer) {
                return Err(complaint);
            }
        }
        self.begin().map(|()| true)
    }

    /// Starts the service, and the wait for its signs.
    pub(super) fn begin(&mut self) -> Result<()> {
        self.output().awaited = self.service.ready.log.clone();
        self.awaited = Some(ReadySigns::new(self.service, self.environment.clock.now()));
        self.launch()
    }

    /// While it is starting, when its time is up or a probe is due.
    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let Some(awaited) = &self.awaited else { return self.setup.as_ref().map(PendingRequest::deadline) };
        let due = |probe: &ReadyProbe| probe.pending.as_ref().map_or(probe.next_try, PendingRequest::deadline);
        awaited.probes.iter().map(due).chain(awaited.deadline).min()
    }

    /// Runs once, and also after a setup that failed, since that may have done half its work.
    pub(super) fn tear_down(&mut self) -> Option<Diagnostic> {
        let question = self.service.teardown.as_ref()?;
        if std::mem::replace(&mut self.is_torn_down, true) {
            return None;
        }
        let answer = PendingRequest::start(question, &self.environment).map(PendingRequest::wait);
        self.setup = None;
        answer.map_or_else(Some, |answer| self.complaint("teardown", question, &answer))
    }

    /// Also adds what it printed to the service's output.
    fn complaint(&self, stage: &str, question: &Question, answer: &Answer) -> Option<Diagnostic> {
        let why = match answer {
            Answer::Ran { code, output, errors } => {
                for line in output.lines().chain(errors.lines()) {
                    self.output().keep(line.into());
                }
                format!("exit code {code}")
            }
            other => other.to_string(),
        };
        let error = || Diagnostic::rig(format!("the {stage} of `{}` failed ({why})", self.service.name));
        (!answer.is_success()).then(|| question.place.point(error()).quoting(self.report().tail()))
    }

    pub(super) fn is_ready(&mut self, has_subscribed: bool) -> Result<bool> {
        let unprinted = self.output().awaited.clone();
        let (Some(awaited), Service { ready, name, place, .. }) = (&mut self.awaited, self.service) else {
            return Ok(false);
        };
        let mut missing = Vec::new();
        if ready.needs_connection() && !(awaited.has_connected && has_subscribed) {
            let filters: String = ready.subscribed.iter().map(|filter| format!(" and subscribe to {filter}")).collect();
            missing.push(format!("connect to MQTT_HOST at MQTT_PORT ({}){filters}", self.address));
        }
        if ready.listens && std::net::TcpStream::connect(self.address).is_err() {
            missing.push(format!("listen on MQTT_HOST at MQTT_PORT ({})", self.address));
        }
        missing.extend(awaited.topics.iter().map(|filter| format!("send on {filter}")));
        missing.extend(unprinted.iter().map(|words| format!("print `{words}`")));
        missing.extend(awaited.probes.iter().map(|ReadyProbe { question, last, .. }| {
            let last = last.as_ref().map(|answer| format!(" (it got {answer})")).unwrap_or_default();
            format!("let `{}` succeed{last}", question.request)
        }));
        if missing.is_empty() || self.is_excused {
            awaited.deadline = None;
            awaited.probes.clear();
            return Ok(true);
        }
        // One that was ready, and is no longer, has its time again.
        let now = self.environment.clock.now();
        let (kind, trouble) = match self.group.as_mut().and_then(ProcessGroup::ending) {
            Some(status) => (ErrorKind::EndedEarly, format!("ended before it was ready ({status})")),
            None if now >= *awaited.deadline.get_or_insert(now + ready.within) => {
                (ErrorKind::NotReady, format!("was not ready within {}", ready.within))
            }
            None => return Ok(false),
        };
        self.stop();
        let error = place.point(Diagnostic::rig(format!("`{name}` {trouble}")).of_kind(kind));
        Err(error.help(format!("it must {}", missing.join(", and "))).quoting(self.report().tail()))
    }
}
