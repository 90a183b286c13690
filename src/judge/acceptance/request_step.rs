//! A step that runs a command or makes an HTTP request, again and again until its answer is as expected.

mod load;

use std::path::PathBuf;

use smol_str::SmolStr;

use super::{Answer, Question, Request, RequestId, RunningTest, Step, TestAction, TestView};
use crate::judge::breach::Violation;
use crate::judge::uncertainty::Uncertainties;
use crate::judge::{Clue, Finding};
use crate::lang::{
    Cause, Duration, Env, EvalError, Expression, Locals, Payload, Place, Template, Time, Value, counted,
};
use crate::mqtt::ClientId;

pub(super) use load::RequestText;

type Pairs = Vec<(SmolStr, Template)>;

/// A `run:` or `http:` step, once loaded.
#[derive(Clone, Debug)]
pub(super) struct RequestStep {
    pub(super) place: Place,
    template: RequestTemplate,
    /// With none, it must succeed.
    expect: Option<Expression>,
    /// Each becomes the test's next variable.
    keep: Vec<Template>,
    pub(super) polling: Polling,
    /// From an answer to the next try.
    every: Duration,
    timeout: Duration,
}

#[derive(Clone, Debug)]
enum RequestTemplate {
    Run { words: Vec<Template>, folder: PathBuf, env: Pairs, stdin: Option<Template> },
    // With `is_json`, even text is sent as JSON.
    Http { method: String, url: Expression, headers: Pairs, body: Option<Template>, is_json: bool },
}

/// For how long a step repeats its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Polling {
    Once,
    Within(Duration),
    Throughout(Duration),
}

impl Polling {
    fn length(self) -> Duration {
        match self {
            Self::Once => Duration::ZERO,
            Self::Within(length) | Self::Throughout(length) => length,
        }
    }
}

/// How far such a step has come.
#[derive(Default)]
pub(super) struct RequestProgress {
    attempts: u64,
    is_waiting: bool,
    next_try: Time,
    /// The last instant at which the step was looked at.
    seen: Time,
    description: Option<String>,
    arrived: Option<Answer>,
    last: Option<LastAnswer>,
}

struct LastAnswer {
    at: Time,
    text: String,
    holds: bool,
    devices: Vec<ClientId>,
}

fn bytes(template: &Template, env: &mut Env) -> Result<Vec<u8>, EvalError> {
    Ok(Payload::from_value(template.eval(env)?).bytes().into_owned())
}

fn word(template: &Template, env: &mut Env) -> Result<String, EvalError> {
    let value = template.eval(env)?;
    match value.to_string() {
        _ if matches!(value, Value::Null) => Err(template.stuck(Cause::Data, "a value that it needs is still null")),
        text if text.contains('\0') => Err(template.stuck(Cause::Data, "a value that it needs holds a NUL")),
        text => Ok(text),
    }
}

fn pairs(pairs: &Pairs, env: &mut Env) -> Result<Vec<(String, String)>, EvalError> {
    pairs.iter().map(|(name, value)| Ok((name.to_string(), word(value, env)?))).collect()
}

impl RequestStep {
    pub(super) fn is_command(&self) -> bool {
        matches!(self.template, RequestTemplate::Run { .. })
    }

    fn question(&self, context: &mut Env) -> Result<Question, EvalError> {
        let request = match &self.template {
            RequestTemplate::Run { words, folder, env, stdin } => Request::Run {
                words: words.iter().map(|template| word(template, context)).collect::<Result<_, _>>()?,
                folder: folder.clone(),
                env: pairs(env, context)?,
                stdin: stdin.as_ref().map_or(Ok(Vec::new()), |stdin| bytes(stdin, context))?,
            },
            RequestTemplate::Http { method, url, headers, body, is_json } => {
                let mut headers = pairs(headers, context)?;
                if *is_json && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
                    headers.push(("content-type".into(), "application/json".into()));
                }
                let body = match body {
                    Some(body) if *is_json => Some(serde_json::to_vec(&body.eval(context)?).unwrap_or_default()),
                    Some(body) => Some(bytes(body, context)?),
                    None => None,
                };
                Request::Http { method: method.clone(), body, url: url.eval_url(context)?, headers }
            }
        };
        Ok(Question { place: self.place.clone(), request, timeout: self.timeout })
    }

    fn expectation(&self) -> String {
        match &self.expect {
            Some(condition) => format!("`{}`", condition.text().trim()),
            None if self.is_command() => "exit code 0".into(),
            None => "a status from 200 to 299".into(),
        }
    }

    /// What is to be kept, if the answer is as expected.
    fn weigh(&self, answer: &Answer, env: &mut Env) -> Result<Option<Vec<Value>>, EvalError> {
        let holds = self.expect.as_ref().map_or(Ok(answer.is_success()), |condition| condition.holds(env))?;
        if holds { self.keep.iter().map(|value| value.eval(env).map(Some)).collect() } else { Ok(None) }
    }

    pub(super) fn doing(&self) -> String {
        format!("expecting {} of {}", self.expectation(), if self.is_command() { "a command" } else { "a request" })
    }
}

impl<'s> RunningTest<'s> {
    fn request_step(&self) -> Option<&'s RequestStep> {
        if let Step::Request(request) = self.current()? { Some(request) } else { None }
    }

    /// With patience, a single try that fails is made again.
    fn polling(&self, request: &RequestStep) -> Polling {
        match request.polling {
            Polling::Once if self.test.patience.total > Duration::ZERO => Polling::Within(Duration::ZERO),
            polling => polling,
        }
    }

    fn deadline(&self, request: &RequestStep) -> Option<Time> {
        match self.polling(request) {
            Polling::Once => None,
            Polling::Throughout(length) if self.has_held || self.test.patience.total == Duration::ZERO => {
                Some(self.held_until(length))
            }
            Polling::Within(length) | Polling::Throughout(length) => Some(self.due(length)),
        }
    }

    /// From an answer to the next try. The later a step is, the less often it tries, above all if that starts a process.
    fn pause(&self, request: &RequestStep, now: Time) -> Duration {
        let late = (now - (self.since + request.polling.length())).min(self.test.patience.total);
        request.every.max(Duration::from_micros(late.micros() / if request.is_command() { 1 } else { 16 }))
    }

    /// There always is one, or a run that waits for an answer would seem to be over.
    pub(super) fn next_wake_for(&self, request: &RequestStep) -> Time {
        let RequestProgress { is_waiting, next_try, seen, .. } = self.progress;
        let soon = seen + Duration::from_secs(1);
        let next = if is_waiting || next_try <= seen { soon } else { next_try };
        self.deadline(request).filter(|deadline| *deadline > seen).map_or(next, |deadline| deadline.min(next))
    }

    /// Makes the next try, if one is due. `test` is this test's number.
    pub(super) fn send_request(&mut self, test: usize, view: TestView) -> Result<Option<TestAction>, EvalError> {
        let Some(request) = self.request_step() else { return Ok(None) };
        let is_over = self.deadline(request).is_none_or(|deadline| deadline <= view.now);
        let progress = &mut self.progress;
        progress.seen = view.now;
        if progress.is_waiting || progress.next_try > view.now || progress.attempts > 0 && is_over {
            return Ok(None);
        }
        if progress.attempts == 0 {
            self.inbox.forget_before(Time::NEVER);
        }
        (progress.attempts, progress.is_waiting) = (progress.attempts + 1, true);
        match request.question(&mut Env { dice: Some(&mut self.dice), ..view.env(&self.kept) }) {
            Ok(question) => {
                progress.description = Some(question.request.to_string());
                let id = RequestId { test, step: self.step, attempt: progress.attempts };
                Ok(Some(TestAction::Ask(id, Box::new(question))))
            }
            Err(error) if error.cause() == Cause::Data => {
                progress.arrived = Some(Answer::None(format!("it could not be asked, since {}", error.message())));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// An answer to a try that is no longer awaited is ignored.
    pub(super) fn hear(&mut self, request_id: RequestId, answer: Answer) {
        if (request_id.step, request_id.attempt) == (self.step, self.progress.attempts) {
            self.progress.arrived = Some(answer);
        }
    }

    /// Weighs an answer that has come. Returns whether the step has passed.
    pub(super) fn take_answer(&mut self, view: TestView) -> Result<bool, EvalError> {
        let Some(request) = self.request_step() else { return Ok(false) };
        if let Some(answer) = self.progress.arrived.take() {
            let last = self.check_answer(request, &answer, view)?;
            self.has_held |= last.holds;
            self.progress.last = Some(last);
            (self.progress.is_waiting, self.progress.next_try) = (false, view.now + self.pause(request, view.now));
        }
        let is_due = !matches!(request.polling, Polling::Throughout(length) if view.now < self.held_until(length));
        let passes = is_due && self.progress.last.as_ref().is_some_and(|last| last.holds);
        if passes {
            let description = self.progress.description.take().unwrap_or_default();
            self.met.push(Clue { at: view.now, text: format!("saw {} of {description}", request.expectation()) });
            self.pass_step(request.polling.length(), view.now);
        }
        Ok(passes)
    }

    fn check_answer(
        &mut self,
        request: &RequestStep,
        answer: &Answer,
        view: TestView,
    ) -> Result<LastAnswer, EvalError> {
        let mut last = LastAnswer { at: view.now, text: answer.to_string(), holds: false, devices: Vec::new() };
        let Some(locals) = &answer.locals() else { return Ok(last) };
        let env = &mut Env { locals: Locals::of(locals), ..view.env(&self.kept) };
        match request.weigh(answer, env) {
            Ok(Some(kept)) => {
                // Under `throughout`, each answer replaces what the one before it left.
                let earlier = if self.progress.last.as_ref().is_some_and(|last| last.holds) { kept.len() } else { 0 };
                self.kept.splice(self.kept.len() - earlier.., kept);
                return Ok(LastAnswer { holds: true, ..last });
            }
            Ok(None) => {}
            Err(error) if error.cause() == Cause::Data => last.text += &format!("; {}", error.message()),
            Err(error) => return Err(error),
        }
        for shown in request.expect.iter().flat_map(|condition| condition.shown_read(env)).take(3) {
            last.text += &format!("; {} is {}", shown.name, shown.value.quoted());
            last.devices.push(ClientId(shown.device));
        }
        Ok(last)
    }

    pub(super) fn judge_answer(&mut self, now: Time, uncertainties: &Uncertainties) {
        let Some(request) = self.request_step() else { return };
        let RequestProgress { attempts, description, last, .. } = &self.progress;
        let (expected, is_wrong) = (request.expectation(), last.as_ref().is_some_and(|last| !last.holds));
        let description = description.as_deref().unwrap_or("its step");
        let is_forbidden = is_wrong && self.has_held;
        let reason = match self.polling(request) {
            Polling::Once if is_wrong => format!("{description} did not give {expected}"),
            Polling::Throughout(_) if is_forbidden || is_wrong && self.due(Duration::ZERO) <= now => {
                format!("{description} did not keep giving {expected}")
            }
            Polling::Within(length) if self.due(length) <= now => {
                format!("{description} did not give {expected} within {length}")
            }
            _ => return,
        };
        let mut finding = Finding::new(now, reason);
        finding.evidence.extend(self.met.last().cloned());
        finding.devices = last.iter().flat_map(|last| last.devices.clone()).collect();
        let tries = if *attempts > 1 { format!(", in {}", counted(*attempts, "attempt")) } else { String::new() };
        let finding = finding.clue(self.since, format!("step {} expects {expected}{tries}", self.step + 1));
        let finding = match last {
            Some(last) => finding.clue(last.at, format!("but it got {}", last.text)),
            None => finding.clue(now, "but no answer has come".into()),
        };
        // How long a single try takes is no part of its verdict.
        let uncertainty = self.deadline(request).and_then(|_| uncertainties.of_bound(now - self.since, now));
        let (violation, at): (fn(_) -> _, _) =
            if is_forbidden { (Violation::Forbidden, now) } else { (Violation::Overdue, self.since) };
        self.note_violation(violation, at);
        self.fail(finding, uncertainty);
    }
}
