//! Acceptance tests: steps that act, wait, and expect what a person could see.

mod ask;
mod load;
mod question;

use smol_str::SmolStr;

use super::stalls::Stalls;
use super::{Clue, Counts, Finding, Judgement, Verdict};
use crate::device::machine::Send;
use crate::lang::expr::{Cause, Env, EvalError, Expression, Template};
use crate::lang::yaml::At;
use crate::lang::{Dice, Duration, Moment, Time, Value, counted};
use crate::mqtt::{ClientId, Publication};

use ask::{Ask, Asking, Polling};
pub(crate) use load::{StepForm, Written};
pub(crate) use question::{Answer, Question, Request, RequestId};

#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub(crate) name: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    Wait(Duration),
    WaitUntil(Time),
    Send(Send),
    Act { devices: Vec<ClientId>, action: At<SmolStr>, input: Option<Template> },
    Change(At<Change>),
    Expect(Expression, Patience),
    Ask(Box<Ask>),
}

#[derive(Clone, Copy, Debug)]
enum Patience {
    /// It must come true in this time. Zero is at once.
    Within(Duration),
    /// It must stay true this long, or with no length to the end of the run, but for lapses of up to `grace`.
    Throughout { length: Option<Duration>, grace: Duration },
}

/// One of `devices` joins the system or leaves it: the first that is absent, or the last that is present.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) devices: Vec<ClientId>,
    pub(crate) joins: bool,
    pub(crate) says_goodbye: bool,
}

/// What a test does to the system.
pub(crate) enum TestAction {
    Change(At<Change>),
    Send(Publication),
    /// With whether the step names no other device.
    Act(ClientId, At<SmolStr>, Value, bool),
    Ask(RequestId, Box<Question>),
}

impl Test {
    /// Each step that reaches a back end, and whether it does so by a command.
    pub(crate) fn asks(&self) -> impl Iterator<Item = (&crate::lang::yaml::Place, bool)> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Ask(ask) = step { Some((&ask.place, ask.is_command())) } else { None })
    }

    /// The longest that it allows the system to lag once all else is done.
    pub(crate) fn longest_grace(&self) -> Duration {
        let grace = |step: &Step| {
            if let Step::Expect(_, Patience::Throughout { length: None, grace }) = step {
                *grace
            } else {
                Duration::ZERO
            }
        };
        self.steps.iter().map(grace).max().unwrap_or_default()
    }

    /// How long it takes if each expectation is met at once.
    pub(crate) fn shortest(&self) -> Duration {
        let after = |now: Time, step: &Step| match step {
            Step::Wait(length) | Step::Expect(_, Patience::Throughout { length: Some(length), .. }) => now + *length,
            Step::WaitUntil(time) => now.max(*time),
            Step::Ask(ask) => {
                if let Polling::Throughout(length) = ask.polling {
                    now + length
                } else {
                    now
                }
            }
            _ => now,
        };
        self.steps.iter().fold(Time::ZERO, after).elapsed()
    }
}

/// A scenario's tests, which share one run.
pub(crate) struct Tests<'s> {
    running: Vec<Running<'s>>,
    pub(crate) origin: Moment,
    stalls: Stalls,
}

struct Running<'s> {
    test: &'s Test,
    step: usize,
    /// When the step began, or for a finished test when it finished.
    since: Time,
    /// Since when a `throughout` has been false.
    lapse: Option<Time>,
    /// What the expectation last came to, and the screens' revision then.
    last_look: Option<(u64, bool)>,
    met: Vec<Clue>,
    failure: Option<(Verdict, Finding)>,
    dice: Dice,
    asking: Asking,
    /// What its steps have kept of their answers.
    kept: Vec<Value>,
}

/// What every device shows at one instant.
#[derive(Clone, Copy)]
struct Look<'a> {
    now: Time,
    screens: &'a [Vec<Value>],
    revision: u64,
}

impl<'s> Tests<'s> {
    pub(crate) fn new(tests: &'s [Test], seed: u64, origin: Moment) -> Self {
        let start = |test: &'s Test| {
            let dice = Dice::stream(seed, &["test", &test.name]);
            Running {
                test,
                step: 0,
                since: Time::ZERO,
                lapse: None,
                last_look: None,
                met: Vec::new(),
                failure: None,
                dice,
                asking: Asking::default(),
                kept: Vec::new(),
            }
        };
        Self { running: tests.iter().map(start).collect(), origin, stalls: Stalls::default() }
    }

    /// Moves the tests on at an instant that has no events left. `revision` changes whenever `screens` does.
    ///
    /// If that makes deeds, the caller carries them out and calls again: nothing is judged while a deed is
    /// outstanding, and nothing fails until no test has more to do.
    pub(crate) fn advance(
        &mut self,
        now: Time,
        screens: &[Vec<Value>],
        revision: u64,
        deeds: &mut Vec<TestAction>,
    ) -> Result<(), EvalError> {
        let look = Look { now, screens, revision };
        loop {
            for test in &mut self.running {
                test.act(look, self.origin, deeds)?;
            }
            if deeds.is_empty() {
                for (number, test) in self.running.iter_mut().enumerate() {
                    deeds.extend(test.put_question(number, look, self.origin)?);
                }
            }
            if !deeds.is_empty() {
                return Ok(());
            }
            let mut moved = false;
            for test in &mut self.running {
                moved |= test.try_to_pass(look)? || test.take_answer(look, self.origin)?;
            }
            if !moved {
                return self.running.iter_mut().try_for_each(|test| test.judge(look, &self.stalls));
            }
        }
    }

    /// It is weighed at the next `advance`.
    pub(crate) fn hear(&mut self, request_id: RequestId, answer: Answer) {
        self.running[request_id.test].hear(request_id, answer);
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.stalls.note(from, until);
    }

    /// The next instant at which a test moves on even if nothing else happens.
    pub(crate) fn next_wake(&self) -> Option<Time> {
        self.running.iter().filter_map(Running::next_wake).min()
    }

    /// Whether no test is keeping the run going.
    pub(crate) fn are_finished(&self) -> bool {
        self.running.iter().all(|test| test.current().is_none() || test.lasts_the_run())
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        self.running
            .iter_mut()
            .filter_map(|test| test.failure.as_mut())
            .for_each(|(_, failure)| failure.explain(&mut explain));
    }

    /// `end` is the run's last instant, once it has reached it.
    pub(crate) fn judgements(&self, end: Option<Time>) -> Vec<Judgement> {
        self.running.iter().map(|test| test.judgement(end)).collect()
    }
}

impl<'s> Running<'s> {
    fn current(&self) -> Option<&'s Step> {
        self.test.steps.get(self.step).filter(|_| self.failure.is_none())
    }

    fn lasts_the_run(&self) -> bool {
        matches!(self.current(), Some(Step::Expect(_, Patience::Throughout { length: None, .. })))
    }

    fn next_step(&mut self, now: Time) {
        (self.step, self.since, self.lapse, self.last_look) = (self.step + 1, now, None, None);
        self.asking = Asking::default();
    }

    fn next_wake(&self) -> Option<Time> {
        match self.current()? {
            Step::Wait(length) | Step::Expect(_, Patience::Within(length)) => Some(self.since + *length),
            Step::WaitUntil(time) => Some(*time),
            Step::Expect(_, Patience::Throughout { length, grace }) => {
                self.lapse.map(|lapse| lapse + *grace).or(length.map(|length| self.since + length))
            }
            Step::Ask(ask) => Some(self.next_wake_to_ask(ask)),
            Step::Send(_) | Step::Act { .. } | Step::Change(_) => None,
        }
    }

    /// Takes the steps that need no judging.
    fn act(
        &mut self,
        Look { now, screens, .. }: Look,
        origin: Moment,
        deeds: &mut Vec<TestAction>,
    ) -> Result<(), EvalError> {
        while let Some(step) = self.current() {
            let env =
                &mut Env { now, origin, screens, variables: &self.kept, dice: Some(&mut self.dice), ..Env::default() };
            match step {
                Step::Wait(length) if self.since + *length <= now => {}
                Step::WaitUntil(time) if *time <= now => {}
                Step::Change(change) => deeds.push(TestAction::Change(change.clone())),
                Step::Send(send) => deeds.push(TestAction::Send(send.eval(env)?)),
                Step::Act { devices, action, input } => {
                    let input = input.as_ref().map_or(Ok(Value::Null), |input| input.eval(env))?;
                    deeds.extend(
                        devices
                            .iter()
                            .map(|device| TestAction::Act(*device, action.clone(), input.clone(), devices.len() == 1)),
                    );
                }
                _ => break,
            }
            self.next_step(now);
        }
        Ok(())
    }

    /// An expectation of something that is still blank does not hold.
    fn holds(&mut self, condition: &Expression, look: Look) -> Result<bool, EvalError> {
        if let Some((_, held)) = self.last_look.filter(|(revision, _)| *revision == look.revision) {
            return Ok(held);
        }
        let held = match condition.holds(&mut Env { screens: look.screens, variables: &self.kept, ..Env::default() }) {
            Err(stuck) if stuck.cause() == Cause::Data => false,
            other => other?,
        };
        self.last_look = Some((look.revision, held));
        Ok(held)
    }

    fn try_to_pass(&mut self, look: Look) -> Result<bool, EvalError> {
        let Some(Step::Expect(condition, patience)) = self.current() else { return Ok(false) };
        let is_due = match patience {
            Patience::Within(_) => true,
            Patience::Throughout { length, .. } => length.is_some_and(|length| self.since + length <= look.now),
        };
        let passes = is_due && self.holds(condition, look)?;
        if passes {
            self.met.push(Clue { at: look.now, text: format!("saw `{}`", condition.text().trim()) });
            self.next_step(look.now);
        }
        Ok(passes)
    }

    fn judge(&mut self, look: Look, stalls: &Stalls) -> Result<(), EvalError> {
        self.judge_answer(look.now, stalls);
        let Some(Step::Expect(condition, patience)) = self.current() else { return Ok(()) };
        let text = condition.text().trim();
        let reason = match *patience {
            Patience::Within(length) if look.now < self.since + length => return Ok(()),
            Patience::Within(Duration::ZERO) => format!("`{text}` did not hold"),
            Patience::Within(length) => format!("`{text}` did not come true within {length}"),
            Patience::Throughout { grace, .. } => {
                self.lapse = if self.holds(condition, look)? { None } else { self.lapse.or(Some(look.now)) };
                match self.lapse {
                    Some(lapse) if lapse + grace <= look.now && grace == Duration::ZERO => {
                        format!("`{text}` did not stay true")
                    }
                    Some(lapse) if lapse + grace <= look.now => format!("`{text}` was false for longer than {grace}"),
                    _ => return Ok(()),
                }
            }
        };
        // What an expectation with little patience looks for may have been on its way for a while.
        let since = self.lapse.unwrap_or(self.since).min(look.now.before(Duration::from_secs(1)));
        let finding = self.finding(condition, reason, look);
        self.failure = Some(match stalls.lag_that_matters(since, look.now) {
            Some(lag) => (Verdict::Inconclusive, finding.with_lag(lag)),
            None => (Verdict::Fail, finding),
        });
        Ok(())
    }

    fn finding(&self, condition: &Expression, reason: String, look: Look) -> Finding {
        const MOST_SHOWN: usize = 6;
        let env = &mut Env { screens: look.screens, variables: &self.kept, ..Env::default() };
        let read = condition.shown_read(env);
        let mut seen: Vec<String> =
            read.iter().take(MOST_SHOWN).map(|shown| format!("{} is {}", shown.name, shown.value.quoted())).collect();
        seen.extend((read.len() > MOST_SHOWN).then(|| format!("and {} more", read.len() - MOST_SHOWN)));
        let mut finding = Finding::new(look.now, reason);
        finding.evidence.extend(self.met.last().cloned());
        finding.devices = read.iter().map(|shown| ClientId(shown.device)).collect();
        let expected = format!("step {} expects `{}`", self.step + 1, condition.text().trim());
        let saw = if seen.is_empty() { "it is not so".into() } else { format!("but {}", seen.join(", ")) };
        finding.clue(self.lapse.unwrap_or(self.since), expected).clue(look.now, saw)
    }

    fn judgement(&self, end: Option<Time>) -> Judgement {
        let Test { name, steps } = self.test;
        let mut counts = Counts {
            checked: self.met.len() as u64,
            violations: u64::from(matches!(self.failure, Some((Verdict::Fail, _)))),
            pending: 0,
        };
        if let Some((verdict, failure)) = &self.failure {
            return failure.judgement(name, *verdict, counts);
        }
        // A lapse that is still open at the end was never seen to mend.
        let held_to_the_end = end.filter(|_| self.lasts_the_run() && self.lapse.is_none());
        counts.checked += u64::from(held_to_the_end.is_some());
        let finished = held_to_the_end.or(self.current().is_none().then_some(self.since));
        let (verdict, reason) = match self.current() {
            _ if finished.is_some() && counts.checked == 0 => {
                (Verdict::Inconclusive, "it acts, but expects nothing".into())
            }
            _ if finished.is_some() => (Verdict::Pass, format!("{} met", counted(counts.checked, "expectation"))),
            _ if end.is_none() && self.lasts_the_run() => (Verdict::Pass, "it has held so far".into()),
            step => {
                let doing = match step {
                    Some(Step::Expect(condition, _)) => format!("expecting `{}`", condition.text().trim()),
                    Some(Step::Ask(ask)) => ask.doing(),
                    _ => format!("waiting until {}", self.next_wake().unwrap_or_default().elapsed()),
                };
                let start = if end.is_some() { "the run ended at step" } else { "at step" };
                (Verdict::Inconclusive, format!("{start} {} of {}, {doing}", self.step + 1, steps.len()))
            }
        };
        Judgement { at: finished, ..Judgement::plain(name, verdict, reason, counts) }
    }
}
