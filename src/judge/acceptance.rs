//! Acceptance tests: steps that act, wait, and expect what a person could see.

mod event_step;
mod load;
mod request;
mod request_step;

use smol_str::SmolStr;

use super::monitor::{ExpectedEvent, Inbox};
use super::uncertainty::{Uncertainties, Uncertainty};
use super::{Clue, Counts, Finding, Judgement, ObservationKind, Verdict, never_applied};
use crate::device::Send;
use crate::lang::{
    At, Cause, Dice, Duration, Env, EvalError, Expression, Filter, Moment, Place, Template, Time, Value, counted,
};
use crate::mqtt::{ClientId, Event, Publication};
use request_step::{Polling, RequestProgress, RequestStep};

pub(crate) use load::{StepForm, TestLine};
pub(crate) use request::{Answer, Question, Request, RequestId};

/// An acceptance test, once loaded.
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
    Act {
        devices: Vec<ClientId>,
        action: At<SmolStr>,
        input: Option<Template>,
    },
    Change(At<Change>),
    Expect(Expression, Timing),
    /// With how long it may take to come.
    ExpectEvent(Box<ExpectedEvent>, Duration),
    Request(Box<RequestStep>),
}

impl Step {
    fn event(&self) -> Option<&ExpectedEvent> {
        if let Self::ExpectEvent(event, _) = self { Some(event) } else { None }
    }
}

/// When an expectation must hold.
#[derive(Clone, Copy, Debug)]
enum Timing {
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
    pub(crate) fn asks(&self) -> impl Iterator<Item = (&Place, bool)> {
        self.steps.iter().filter_map(|step| {
            if let Step::Request(request) = step { Some((&request.place, request.is_command())) } else { None }
        })
    }

    fn events(&self) -> impl Iterator<Item = &ExpectedEvent> {
        self.steps.iter().filter_map(Step::event)
    }

    pub(crate) fn watches(&self, kind: ObservationKind) -> bool {
        self.events().any(|event| event.kind() == kind)
    }

    /// Filters that take in every message which it expects.
    pub(crate) fn topics(&self) -> impl Iterator<Item = Filter> {
        self.events().filter_map(ExpectedEvent::topics)
    }

    /// The longest that it allows the system to lag once all else is done.
    pub(crate) fn longest_grace(&self) -> Duration {
        let grace = |step: &Step| match step {
            Step::Expect(_, Timing::Throughout { length: None, grace }) => *grace,
            _ => Duration::ZERO,
        };
        self.steps.iter().map(grace).max().unwrap_or_default()
    }

    /// How long it takes if each expectation is met at once.
    pub(crate) fn shortest(&self) -> Duration {
        let after = |now: Time, step: &Step| match step {
            Step::Wait(length) | Step::Expect(_, Timing::Throughout { length: Some(length), .. }) => now + *length,
            Step::WaitUntil(time) => now.max(*time),
            Step::Request(request) => match request.polling {
                Polling::Throughout(length) => now + length,
                _ => now,
            },
            _ => now,
        };
        self.steps.iter().fold(Time::ZERO, after).elapsed()
    }
}

/// A scenario's tests, which share one run.
pub(crate) struct Tests<'s> {
    running: Vec<RunningTest<'s>>,
    /// The numbers of those that expect events.
    listening: Vec<usize>,
    pub(crate) origin: Moment,
    uncertainties: Uncertainties,
}

struct RunningTest<'s> {
    test: &'s Test,
    step: usize,
    /// When the step began, or for a finished test when it finished.
    since: Time,
    /// Since when a `throughout` has been false.
    lapse: Option<Time>,
    /// What the expectation last came to, and the screens' revision then.
    last_check: Option<(u64, bool)>,
    /// Whether the expectation has yet had something to judge: a premise that held, or an item for its `forall`.
    has_judged: bool,
    met: Vec<Clue>,
    /// The first expectation that held with nothing to judge.
    vacuous: Option<&'s Expression>,
    failure: Option<(Verdict, Finding)>,
    /// A failed expectation, and until when its coming true would show that an outside program was only a little late.
    second_look: Option<(&'s Expression, Time)>,
    dice: Dice,
    progress: RequestProgress,
    /// What its steps have kept of their answers.
    kept: Vec<Value>,
    inbox: Inbox,
}

/// What every device shows at one instant.
#[derive(Clone, Copy)]
struct TestView<'a> {
    now: Time,
    origin: Moment,
    screens: &'a [Vec<Value>],
    revision: u64,
}

impl<'a> TestView<'a> {
    fn env(self, variables: &'a [Value]) -> Env<'a> {
        Env { now: self.now, origin: self.origin, screens: self.screens, variables, ..Env::default() }
    }
}

impl<'s> Tests<'s> {
    pub(crate) fn new(tests: &'s [Test], seed: u64, origin: Moment) -> Self {
        let start = |test: &'s Test| RunningTest {
            test,
            step: 0,
            since: Time::ZERO,
            lapse: None,
            last_check: None,
            has_judged: false,
            met: Vec::new(),
            vacuous: None,
            failure: None,
            second_look: None,
            dice: Dice::stream(seed, &["test", &test.name]),
            progress: RequestProgress::default(),
            kept: Vec::new(),
            inbox: Inbox::default(),
        };
        let listening = (0..tests.len()).filter(|number| tests[*number].events().next().is_some()).collect();
        Self { running: tests.iter().map(start).collect(), listening, origin, uncertainties: Uncertainties::default() }
    }

    /// Moves the tests on at an instant that has no events left. `revision` changes whenever `screens` does.
    ///
    /// If that adds to `actions`, the caller carries them out and calls again: nothing is judged while an action
    /// is outstanding, and nothing fails until no test has more to do.
    pub(crate) fn advance(
        &mut self,
        now: Time,
        screens: &[Vec<Value>],
        revision: u64,
        actions: &mut Vec<TestAction>,
    ) -> Result<(), EvalError> {
        let view = TestView { now, origin: self.origin, screens, revision };
        loop {
            for test in &mut self.running {
                test.act(view, actions)?;
            }
            if actions.is_empty() {
                for (number, test) in self.running.iter_mut().enumerate() {
                    actions.extend(test.send_request(number, view)?);
                }
            }
            if !actions.is_empty() {
                return Ok(());
            }
            let mut moved = false;
            for test in &mut self.running {
                moved |= test.try_to_pass(view)? || test.take_answer(view)? || test.take_event(view)?;
            }
            if !moved {
                break;
            }
        }
        for test in &mut self.running {
            test.look_again(view, &self.uncertainties)?;
            test.judge(view, &self.uncertainties)?;
        }
        Ok(())
    }

    /// It is weighed at the next `advance`.
    #[inline]
    pub(crate) fn see_event(&mut self, event: &Event) {
        for &number in &self.listening {
            self.running[number].see(event);
        }
    }

    /// From now on, a program may try to connect unseen.
    pub(crate) fn do_without_attempts(&mut self) {
        self.uncertainties.misses_attempts = true;
    }

    /// From now on, the user's broker may have denied a message unseen.
    pub(crate) fn do_without_denials(&mut self) {
        self.uncertainties.misses_denials = true;
    }

    /// It is weighed at the next `advance`.
    pub(crate) fn hear(&mut self, request_id: RequestId, answer: Answer) {
        self.running[request_id.test].hear(request_id, answer);
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.uncertainties.note_stall(from, until);
    }

    pub(crate) fn set_resolution(&mut self, resolution: Duration) {
        self.uncertainties.resolution = resolution;
    }

    /// The next instant at which a test moves on even if nothing else happens.
    pub(crate) fn next_wake(&self) -> Option<Time> {
        self.running.iter().filter_map(RunningTest::next_wake).min()
    }

    /// Whether no test is keeping the run going.
    pub(crate) fn are_finished(&self) -> bool {
        self.running.iter().all(|test| test.second_look.is_none() && (test.current().is_none() || test.lasts_the_run()))
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        for (_, failure) in self.running.iter_mut().filter_map(|test| test.failure.as_mut()) {
            failure.explain(&mut explain);
        }
    }

    /// `end` is the run's last instant, once it has reached it.
    pub(crate) fn judgements(&self, end: Option<Time>) -> Vec<Judgement> {
        self.running.iter().map(|test| test.judgement(end)).collect()
    }
}

impl<'s> RunningTest<'s> {
    fn current(&self) -> Option<&'s Step> {
        if self.failure.is_some() { None } else { self.test.steps.get(self.step) }
    }

    fn lasts_the_run(&self) -> bool {
        matches!(self.current(), Some(Step::Expect(_, Timing::Throughout { length: None, .. })))
    }

    fn next_step(&mut self, now: Time) {
        (self.step, self.since, self.lapse, self.last_check) = (self.step + 1, now, None, None);
        (self.has_judged, self.progress) = (false, RequestProgress::default());
    }

    fn next_wake(&self) -> Option<Time> {
        if let Some((_, until)) = self.second_look {
            return Some(until);
        }
        match self.current()? {
            Step::Wait(length) | Step::Expect(_, Timing::Within(length)) | Step::ExpectEvent(_, length) => {
                Some(self.since + *length)
            }
            Step::WaitUntil(time) => Some(*time),
            Step::Expect(_, Timing::Throughout { length, grace }) => {
                self.lapse.map(|lapse| lapse + *grace).or(length.map(|length| self.since + length))
            }
            Step::Request(request) => Some(self.next_wake_for(request)),
            Step::Send(_) | Step::Act { .. } | Step::Change(_) => None,
        }
    }

    /// Takes the steps that need no judging.
    fn act(&mut self, view: TestView, actions: &mut Vec<TestAction>) -> Result<(), EvalError> {
        let now = view.now;
        while let Some(step) = self.current() {
            let env = &mut Env { dice: Some(&mut self.dice), ..view.env(&self.kept) };
            match step {
                Step::Wait(length) if self.since + *length <= now => {}
                Step::WaitUntil(time) if *time <= now => {}
                Step::Change(change) => actions.push(TestAction::Change(change.clone())),
                Step::Send(send) => actions.push(TestAction::Send(send.eval(env)?)),
                Step::Act { devices, action, input } => {
                    let input = input.as_ref().map_or(Ok(Value::Null), |input| input.eval(env))?;
                    for device in devices {
                        actions.push(TestAction::Act(*device, action.clone(), input.clone(), devices.len() == 1));
                    }
                }
                _ => break,
            }
            let is_wait = matches!(step, Step::Wait(_) | Step::WaitUntil(_));
            self.inbox.forget_before(if is_wait { now } else { Time::NEVER });
            self.next_step(now);
        }
        Ok(())
    }

    /// An expectation of something that is still blank does not hold.
    fn holds(&mut self, condition: &Expression, view: TestView) -> Result<bool, EvalError> {
        if let Some((_, held)) = self.last_check.filter(|(revision, _)| *revision == view.revision) {
            return Ok(held);
        }
        let weighed = match condition.weigh(&mut view.env(&self.kept)) {
            Err(error) if error.cause() == Cause::Data => Some(false),
            other => other?,
        };
        self.has_judged |= weighed.is_some();
        let held = weighed.unwrap_or(true);
        self.last_check = Some((view.revision, held));
        Ok(held)
    }

    fn try_to_pass(&mut self, view: TestView) -> Result<bool, EvalError> {
        let Some(Step::Expect(condition, timing)) = self.current() else { return Ok(false) };
        let is_due = match timing {
            Timing::Within(_) => true,
            Timing::Throughout { length, .. } => length.is_some_and(|length| self.since + length <= view.now),
        };
        let passes = is_due && self.holds(condition, view)?;
        if passes {
            if self.has_judged {
                self.met.push(Clue { at: view.now, text: format!("saw `{}`", condition.text().trim()) });
            } else {
                self.vacuous.get_or_insert(condition);
            }
            self.next_step(view.now);
        }
        Ok(passes)
    }

    fn judge(&mut self, view: TestView, uncertainties: &Uncertainties) -> Result<(), EvalError> {
        self.judge_answer(view.now, uncertainties);
        self.judge_event(view, uncertainties);
        let Some(Step::Expect(condition, timing)) = self.current() else { return Ok(()) };
        let text = condition.text().trim();
        let reason = match *timing {
            Timing::Within(length) if view.now < self.since + length => return Ok(()),
            Timing::Within(Duration::ZERO) => format!("`{text}` did not hold"),
            Timing::Within(length) => format!("`{text}` did not come true within {length}"),
            Timing::Throughout { grace, .. } => {
                self.lapse = if self.holds(condition, view)? { None } else { self.lapse.or(Some(view.now)) };
                match self.lapse {
                    Some(lapse) if lapse + grace <= view.now && grace == Duration::ZERO => {
                        format!("`{text}` did not stay true")
                    }
                    Some(lapse) if lapse + grace <= view.now => {
                        format!("`{text}` was false for longer than {grace}")
                    }
                    _ => return Ok(()),
                }
            }
        };
        // Lag in the second before a short deadline may have held up what was expected.
        let since = self.lapse.unwrap_or(self.since).min(view.now.before(Duration::from_secs(1)));
        let finding = self.finding(condition, reason, view);
        let (Timing::Within(allowed) | Timing::Throughout { grace: allowed, .. }) = *timing;
        self.fail(finding, uncertainties.lag_between(since, view.now).or(uncertainties.of_length(allowed)));
        if uncertainties.resolution > Duration::ZERO {
            self.second_look = Some((condition, view.now + uncertainties.resolution));
        }
        Ok(())
    }

    /// Faster than life, a failure that mends in less time than can be measured is only inconclusive.
    fn look_again(&mut self, view: TestView, uncertainties: &Uncertainties) -> Result<(), EvalError> {
        let Some((condition, until)) = self.second_look else { return Ok(()) };
        let has_mended = self.holds(condition, view)?;
        if has_mended && let Some((_, finding)) = self.failure.take_if(|(verdict, _)| *verdict == Verdict::Fail) {
            self.fail(finding, Some(Uncertainty::TooShort(uncertainties.resolution)));
        }
        if has_mended || view.now >= until {
            self.second_look = None;
        }
        Ok(())
    }

    /// With an uncertainty, the test is only inconclusive.
    fn fail(&mut self, finding: Finding, uncertainty: Option<Uncertainty>) {
        self.failure = Some(match uncertainty {
            Some(uncertainty) => (Verdict::Inconclusive, finding.uncertain(uncertainty)),
            None => (Verdict::Fail, finding),
        });
    }

    fn finding(&self, condition: &Expression, reason: String, view: TestView) -> Finding {
        const MOST_SHOWN: usize = 6;
        let read = condition.shown_read(&mut view.env(&self.kept));
        let mut seen: Vec<String> =
            read.iter().take(MOST_SHOWN).map(|shown| format!("{} is {}", shown.name, shown.value.quoted())).collect();
        if read.len() > MOST_SHOWN {
            seen.push(format!("and {} more", read.len() - MOST_SHOWN));
        }
        let mut finding = Finding::new(view.now, reason);
        finding.evidence.extend(self.met.last().cloned());
        finding.devices = read.iter().map(|shown| ClientId(shown.device)).collect();
        let expected = format!("step {} expects `{}`", self.step + 1, condition.text().trim());
        let saw = if seen.is_empty() { "it is not so".into() } else { format!("but {}", seen.join(", ")) };
        finding.clue(self.lapse.unwrap_or(self.since), expected).clue(view.now, saw)
    }

    fn judgement(&self, end: Option<Time>) -> Judgement {
        let Test { name, steps } = self.test;
        let violations = u64::from(matches!(self.failure, Some((Verdict::Fail, _))));
        let mut counts = Counts { checked: self.met.len() as u64, violations, pending: 0 };
        if let Some((verdict, failure)) = &self.failure {
            return failure.judgement(name, *verdict, counts);
        }
        // A lapse that is still open at the end was never seen to mend.
        let held_to_the_end = if self.lasts_the_run() && self.lapse.is_none() { end } else { None };
        counts.checked += u64::from(held_to_the_end.is_some() && self.has_judged);
        let vacuous = match self.current() {
            Some(Step::Expect(condition, _)) => self.vacuous.or(Some(condition)),
            _ => self.vacuous,
        };
        let finished = held_to_the_end.or(self.current().is_none().then_some(self.since));
        let (verdict, reason) = match self.current() {
            _ if finished.is_some() && counts.checked == 0 => match vacuous {
                Some(condition) => (Verdict::Inconclusive, never_applied(condition)),
                None => (Verdict::Inconclusive, "it acts, but expects nothing".into()),
            },
            _ if finished.is_some() => (Verdict::Pass, format!("{} met", counted(counts.checked, "expectation"))),
            _ if end.is_none() && self.lasts_the_run() && self.has_judged => {
                (Verdict::Pass, "it has held so far".into())
            }
            step => {
                let doing = match step {
                    Some(Step::Expect(condition, _)) => format!("expecting `{}`", condition.text().trim()),
                    Some(Step::Request(request)) => request.doing(),
                    Some(Step::ExpectEvent(event, _)) => format!("expecting something {}", event.describe_any()),
                    _ => format!("waiting until {}", self.next_wake().unwrap_or_default().elapsed()),
                };
                let start = if end.is_some() { "the run ended at step" } else { "at step" };
                (Verdict::Inconclusive, format!("{start} {} of {}, {doing}", self.step + 1, steps.len()))
            }
        };
        Judgement { at: finished, ..Judgement::plain(name, verdict, reason, counts) }
    }
}
