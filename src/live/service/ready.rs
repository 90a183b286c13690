//! Brings a service up: its setup, its start, and the wait for each sign that it is ready.

use std::time::{Duration, Instant};

use super::{Program, Services, lines};
use crate::judge::{Answer, Question};
use crate::lang::{Diagnostic, Filter, Result};
use crate::live::process::ProcessGroup;
use crate::live::request::PendingRequest;
use crate::mqtt::ClientId;
use crate::scenario::Service;

const BETWEEN_TRIES: Duration = Duration::from_millis(100);

/// The signs that a service has yet to give. Those in its output are kept with that.
pub(super) struct ReadySigns<'s> {
    since: Instant,
    topics: Vec<&'s Filter>,
    probes: Vec<ReadyProbe<'s>>,
}

struct ReadyProbe<'s> {
    question: &'s Question,
    pending: Option<PendingRequest>,
    last: Option<(Instant, Answer)>,
}

impl<'s> ReadySigns<'s> {
    pub(super) fn new(Service { ready, .. }: &'s Service) -> Self {
        let probes = ready.questions.iter().map(|question| ReadyProbe { question, pending: None, last: None });
        Self { since: Instant::now(), topics: ready.sent.iter().collect(), probes: probes.collect() }
    }
}

impl Services<'_> {
    pub(crate) fn note_sent(&mut self, service: ClientId, topic: &str) {
        if let Some(Program { awaited: Some(awaited), .. }) = self.program(service) {
            awaited.topics.retain(|filter| !filter.matches(topic));
        }
    }

    /// Whether all are ready. One that has ended, or has had its time, is an error.
    pub(crate) fn are_ready(&mut self, has_subscribed: impl Fn(&Service) -> bool) -> Result<bool> {
        let mut are_ready = true;
        for program in &mut self.programs {
            are_ready &= program.is_set_up()? && program.is_ready(has_subscribed(program.service))?;
        }
        Ok(are_ready)
    }
}

impl Program<'_> {
    /// Starts the service once its setup has succeeded.
    pub(super) fn is_set_up(&mut self) -> Result<bool> {
        let (None, service) = (&self.awaited, self.service) else { return Ok(true) };
        if let Some(question) = &service.setup {
            let pending = self.setup.take().map_or_else(|| PendingRequest::start(question, &self.environment), Ok)?;
            let Some(answer) = self.setup.insert(pending).poll() else { return Ok(false) };
            if let Some(complaint) = self.complaint("setup", question, &answer) {
                return Err(complaint);
            }
        }
        lines(&self.output).awaited = service.ready.log.clone();
        self.awaited = Some(ReadySigns::new(service));
        self.launch()?;
        Ok(true)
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
                    lines(&self.output).keep(line.into());
                }
                format!("exit code {code}")
            }
            other => other.to_string(),
        };
        let error = || Diagnostic::rig(format!("the {stage} of `{}` failed ({why})", self.service.name));
        (!answer.is_success()).then(|| question.place.point(error()).quoting(self.report().tail()))
    }

    fn is_ready(&mut self, has_subscribed: bool) -> Result<bool> {
        let (Some(awaited), Service { ready, name, place, .. }) = (&mut self.awaited, self.service) else {
            return Ok(false);
        };
        for probe in &mut awaited.probes {
            if probe.pending.is_none() && probe.last.as_ref().is_none_or(|(at, _)| at.elapsed() > BETWEEN_TRIES) {
                probe.pending = Some(PendingRequest::start(probe.question, &self.environment)?);
            }
            if let Some(answer) = probe.pending.as_mut().and_then(PendingRequest::poll) {
                (probe.pending, probe.last) = (None, Some((Instant::now(), answer)));
            }
        }
        awaited.probes.retain(|probe| !probe.last.as_ref().is_some_and(|(_, answer)| answer.is_success()));
        let mut missing = Vec::new();
        if ready.needs_connection() && !has_subscribed {
            let filters: String = ready.subscribed.iter().map(|filter| format!(" and subscribe to {filter}")).collect();
            missing.push(format!("connect to MQTT_HOST at MQTT_PORT ({}){filters}", self.address));
        }
        missing.extend(awaited.topics.iter().map(|filter| format!("send on {filter}")));
        missing.extend(lines(&self.output).awaited.iter().map(|words| format!("print `{words}`")));
        missing.extend(awaited.probes.iter().map(|ReadyProbe { question, last, .. }| {
            let last = last.as_ref().map(|(_, answer)| format!(" (it got {answer})")).unwrap_or_default();
            format!("let `{}` succeed{last}", question.request)
        }));
        let trouble = match self.group.as_mut().and_then(ProcessGroup::ending) {
            _ if missing.is_empty() => return Ok(true),
            Some(status) => format!("ended before it was ready ({status})"),
            None if awaited.since.elapsed().as_secs_f64() > ready.within.seconds() => {
                format!("was not ready within {}", ready.within)
            }
            None => return Ok(false),
        };
        self.stop();
        let error = place.point(Diagnostic::rig(format!("`{name}` {trouble}")));
        Err(error.help(format!("it must {}", missing.join(", and "))).quoting(self.report().tail()))
    }
}
