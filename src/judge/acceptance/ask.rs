//! A step that runs a command or makes an HTTP request, again and again until its answer is as expected.

mod load;

pub(super) use load::AskText;
use std::path::PathBuf;

use smol_str::SmolStr;

use super::question::{Answer, Question, Request, RequestId};
use super::{Look, Running, Step, TestAction};
use crate::judge::stalls::Stalls;
use crate::judge::{Clue, Finding, Verdict};
use crate::lang::expr::{Cause, Env, EvalError, Expression, Template};
use crate::lang::yaml::Place;
use crate::lang::{Duration, Moment, Payload, Time, Value, counted};
use crate::mqtt::ClientId;

type Pairs = Vec<(SmolStr, Template)>;

#[derive(Clone, Debug)]
pub(super) struct Ask {
    pub(super) place: Place,
    form: Form,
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
enum Form {
    Run {
        words: Vec<Template>,
        folder: PathBuf,
        env: Pairs,
        stdin: Option<Template>,
    },
    /// `is_json` if even text is to be sent as JSON.
    Http {
        method: String,
        url: Expression,
        headers: Pairs,
        body: Option<Template>,
        is_json: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Polling {
    Once,
    Within(Duration),
    Throughout(Duration),
}

/// How far such a step has come.
#[derive(Default)]
pub(super) struct Asking {
    attempts: u64,
    is_waiting: bool,
    next_try: Time,
    /// The last instant at which the step was looked at.
    seen: Time,
    asked: Option<String>,
    arrived: Option<Answer>,
    last: Option<Heard>,
}

struct Heard {
    at: Time,
    text: String,
    holds: bool,
    devices: Vec<ClientId>,
}

fn bytes(template: &Template, env: &mut Env) -> Result<Vec<u8>, EvalError> {
    Ok(Payload::from_value(template.eval(env)?).bytes().into_owned())
}

fn word(template: &Template, env: &mut Env) -> Result<String, EvalError> {
    match template.eval(env)? {
        Value::Null => Err(template.stuck(Cause::Data, "a value that it needs is still null")),
        value => Some(value.to_string())
            .filter(|text| !text.contains('\0'))
            .ok_or_else(|| template.stuck(Cause::Data, "a value that it needs holds a NUL")),
    }
}

fn pairs(pairs: &Pairs, env: &mut Env) -> Result<Vec<(String, String)>, EvalError> {
    pairs.iter().map(|(name, value)| Ok((name.to_string(), word(value, env)?))).collect()
}

impl Ask {
    pub(super) fn is_command(&self) -> bool {
        matches!(self.form, Form::Run { .. })
    }

    fn question(&self, scene: &mut Env) -> Result<Question, EvalError> {
        let request = match &self.form {
            Form::Run { words, folder, env, stdin } => Request::Run {
                words: words.iter().map(|template| word(template, scene)).collect::<Result<_, _>>()?,
                folder: folder.clone(),
                env: pairs(env, scene)?,
                stdin: stdin.as_ref().map_or(Ok(Vec::new()), |stdin| bytes(stdin, scene))?,
            },
            Form::Http { method, url, headers, body, is_json } => {
                let mut headers = pairs(headers, scene)?;
                if *is_json && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
                    headers.push(("content-type".into(), "application/json".into()));
                }
                let body = body.as_ref().map(|body| match is_json {
                    true => Ok(serde_json::to_vec(&body.eval(scene)?).unwrap_or_default()),
                    false => bytes(body, scene),
                });
                Request::Http { method: method.clone(), body: body.transpose()?, url: url.eval_url(scene)?, headers }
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
        holds.then(|| self.keep.iter().map(|value| value.eval(env)).collect()).transpose()
    }

    pub(super) fn doing(&self) -> String {
        format!("expecting {} of {}", self.expectation(), if self.is_command() { "a command" } else { "a request" })
    }
}

impl<'s> Running<'s> {
    fn ask(&self) -> Option<&'s Ask> {
        if let Step::Ask(ask) = self.current()? { Some(ask) } else { None }
    }

    fn deadline(&self, ask: &Ask) -> Option<Time> {
        let (Polling::Within(length) | Polling::Throughout(length)) = ask.polling else { return None };
        Some(self.since + length)
    }

    /// There always is one, or a run that waits for an answer would seem to be over.
    pub(super) fn next_wake_to_ask(&self, ask: &Ask) -> Time {
        let Asking { is_waiting, next_try, seen, .. } = self.asking;
        let soon = seen + Duration::from_secs(1);
        let next = if is_waiting || next_try <= seen { soon } else { next_try };
        self.deadline(ask).filter(|deadline| *deadline > seen).map_or(next, |deadline| deadline.min(next))
    }

    /// Makes the next try, if one is due. `test` is this test's number.
    pub(super) fn put_question(
        &mut self,
        test: usize,
        look: Look,
        origin: Moment,
    ) -> Result<Option<TestAction>, EvalError> {
        let Some(ask) = self.ask() else { return Ok(None) };
        let is_over = ask.polling == Polling::Once || self.deadline(ask).is_some_and(|deadline| deadline <= look.now);
        let asking = &mut self.asking;
        asking.seen = look.now;
        if asking.is_waiting || asking.next_try > look.now || asking.attempts > 0 && is_over {
            return Ok(None);
        }
        (asking.attempts, asking.is_waiting) = (asking.attempts + 1, true);
        let (now, screens, variables, dice) = (look.now, look.screens, &self.kept[..], Some(&mut self.dice));
        match ask.question(&mut Env { now, origin, screens, variables, dice, ..Env::default() }) {
            Ok(question) => {
                asking.asked = Some(question.request.to_string());
                Ok(Some(TestAction::Ask(
                    RequestId { test, step: self.step, attempt: asking.attempts },
                    Box::new(question),
                )))
            }
            Err(stuck) if stuck.cause() == Cause::Data => {
                asking.arrived = Some(Answer::None(format!("it could not be asked, since {}", stuck.message())));
                Ok(None)
            }
            Err(stuck) => Err(stuck),
        }
    }

    /// An answer to a try that is no longer awaited is ignored.
    pub(super) fn hear(&mut self, request_id: RequestId, answer: Answer) {
        if (request_id.step, request_id.attempt) == (self.step, self.asking.attempts) {
            self.asking.arrived = Some(answer);
        }
    }

    /// Weighs an answer that has come. Returns whether the step has passed.
    pub(super) fn take_answer(&mut self, look: Look, origin: Moment) -> Result<bool, EvalError> {
        let Some(ask) = self.ask() else { return Ok(false) };
        if let Some(answer) = self.asking.arrived.take() {
            self.asking.last = Some(self.heard(ask, &answer, look, origin)?);
            (self.asking.is_waiting, self.asking.next_try) = (false, look.now + ask.every);
        }
        let is_due = !matches!(ask.polling, Polling::Throughout(length) if look.now < self.since + length);
        let passes = is_due && self.asking.last.as_ref().is_some_and(|last| last.holds);
        if passes {
            let asked = self.asking.asked.take().unwrap_or_default();
            self.met.push(Clue { at: look.now, text: format!("saw {} of {asked}", ask.expectation()) });
            self.next_step(look.now);
        }
        Ok(passes)
    }

    fn heard(&mut self, ask: &Ask, answer: &Answer, look: Look, origin: Moment) -> Result<Heard, EvalError> {
        let mut heard = Heard { at: look.now, text: answer.to_string(), holds: false, devices: Vec::new() };
        let Some(locals) = &answer.locals() else { return Ok(heard) };
        let env =
            &mut Env { now: look.now, origin, screens: look.screens, variables: &self.kept, locals, ..Env::default() };
        match ask.weigh(answer, env) {
            Ok(Some(kept)) => {
                // Under `throughout`, each answer replaces what the one before it left.
                let earlier = if self.asking.last.as_ref().is_some_and(|last| last.holds) { kept.len() } else { 0 };
                self.kept.splice(self.kept.len() - earlier.., kept);
                return Ok(Heard { holds: true, ..heard });
            }
            Ok(None) => {}
            Err(stuck) if stuck.cause() == Cause::Data => heard.text += &format!("; {}", stuck.message()),
            Err(stuck) => return Err(stuck),
        }
        for shown in ask.expect.iter().flat_map(|condition| condition.shown_read(env)).take(3) {
            heard.text += &format!("; {} is {}", shown.name, shown.value.quoted());
            heard.devices.push(ClientId(shown.device));
        }
        Ok(heard)
    }

    pub(super) fn judge_answer(&mut self, now: Time, stalls: &Stalls) {
        let Some(ask) = self.ask() else { return };
        let Asking { attempts, asked, last, .. } = &self.asking;
        let (expected, is_wrong) = (ask.expectation(), last.as_ref().is_some_and(|last| !last.holds));
        let asked = asked.as_deref().unwrap_or("its step");
        let reason = match ask.polling {
            Polling::Once if is_wrong => format!("{asked} did not give {expected}"),
            Polling::Throughout(_) if is_wrong => format!("{asked} did not keep giving {expected}"),
            Polling::Within(length) if self.since + length <= now => {
                format!("{asked} did not give {expected} within {length}")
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
        let lag = self.deadline(ask).and_then(|_| stalls.lag_that_matters(self.since, now));
        self.failure = Some(match lag {
            Some(lag) => (Verdict::Inconclusive, finding.with_lag(lag)),
            None => (Verdict::Fail, finding),
        });
    }
}
