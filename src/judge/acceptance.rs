//! Acceptance tests: steps that act, wait, and expect what a person could see.

mod event_step;
mod expect_step;
mod load;
mod request;
mod request_step;
mod watching;

use std::hash::{Hash, Hasher};

use smol_str::SmolStr;

use super::breach::Violation;
use super::monitor::{ExpectedEvent, Inbox};
use super::uncertainty::{Uncertainties, Uncertainty};
use super::{Breach, Clue, Counts, Finding, Judgement, ObservationKind, Patience, Verdict, never_applied};
use crate::device::Send;
use crate::lang::{
    Agenda, At, Dice, Duration, Env, EvalError, Expression, Filter, Gaps, Moment, Place, Template, Time, Value, counted,
};
use crate::mqtt::{ClientId, Event, Publication};
use request_step::{Polling, RequestProgress, RequestStep};
use watching::{Readers, Watching};

pub(crate) use load::{StepForm, TestLine};
pub(crate) use request::{Answer, Question, Request, RequestId};

/// An acceptance test, once loaded.
#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub(crate) name: String,
    steps: Vec<Step>,
    /// How much longer than it says each step waits for what it expects.
    pub(crate) patience: Patience,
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
    fn acts(&self) -> bool {
        matches!(self, Self::Send(_) | Self::Act { .. } | Self::Change(_))
    }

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

    /// Whether it does nothing to the system, so that its failure changes nothing either.
    pub(crate) fn only_watches(&self) -> bool {
        self.steps.iter().all(|step| !step.acts() && !matches!(step, Step::Request(_)))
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
    /// The numbers of those that must be looked at, whether or not they are due.
    stirred: Vec<usize>,
    wakes: Agenda,
    readers: Readers,
    /// The numbers of those whose failure has yet to be explained.
    unexplained: Vec<usize>,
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
    /// What the expectation has come to, in this call of `Tests::advance`.
    last_check: Option<bool>,
    /// For an expectation that has outlasted the instant in which it began.
    watching: Option<Watching<'s>>,
    is_stirred: bool,
    /// Whether the expectation has yet had something to judge: a premise that held, or an item for its `forall`.
    has_judged: bool,
    met: Vec<Clue>,
    /// The first expectation that held with nothing to judge.
    vacuous: Option<&'s Expression>,
    failure: Option<(Verdict, Finding)>,
    breach: Breach,
    /// With patience: how far the faults may have put it behind since its last action, which later steps make up.
    behind: Duration,
    /// How far past their own deadlines its steps have ended, in all.
    behind_in_all: Duration,
    /// Whether it has acted after a step that was late, and so is out of step with the system's own timers.
    is_shifted: bool,
    /// Whether a `throughout` has been true yet.
    has_held: bool,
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
            watching: None,
            is_stirred: true,
            has_judged: false,
            met: Vec::new(),
            vacuous: None,
            failure: None,
            breach: Breach::default(),
            behind: Duration::ZERO,
            behind_in_all: Duration::ZERO,
            is_shifted: false,
            has_held: false,
            second_look: None,
            dice: Dice::stream(seed, &["test", &test.name]),
            progress: RequestProgress::default(),
            kept: Vec::new(),
            inbox: Inbox::default(),
        };
        let listening = (0..tests.len()).filter(|number| tests[*number].events().next().is_some()).collect();
        Self {
            running: tests.iter().map(start).collect(),
            listening,
            stirred: (0..tests.len()).collect(),
            wakes: Agenda::default(),
            readers: Readers::default(),
            unexplained: Vec::new(),
            origin,
            uncertainties: Uncertainties::default(),
        }
    }

    /// Moves the tests on at an instant that has no events left. `note_change` has been told of what is new in `screens`.
    ///
    /// If that adds to `actions`, the caller carries them out and calls again: nothing is judged while an action
    /// is outstanding, and nothing fails until no test has more to do.
    pub(crate) fn advance(
        &mut self,
        now: Time,
        screens: &[Vec<Value>],
        actions: &mut Vec<TestAction>,
    ) -> Result<(), EvalError> {
        if self.wakes.has_due(now) {
            for number in self.wakes.due(now) {
                self.running[number].stir(number, &mut self.stirred);
            }
        }
        self.stirred.sort_unstable();
        let view = TestView { now, origin: self.origin, screens };
        self.take_steps(view, actions)?;
        if actions.is_empty() { self.judge(view) } else { Ok(()) }
    }

    fn take_steps(&mut self, view: TestView, actions: &mut Vec<TestAction>) -> Result<(), EvalError> {
        let Self { running, stirred, .. } = self;
        for &number in &*stirred {
            running[number].last_check = None;
        }
        let mut has_moved = !stirred.iter().all(|number| running[*number].lasts_the_run());
        while has_moved {
            for &number in &*stirred {
                running[number].act(view, actions)?;
            }
            if actions.is_empty() {
                for &number in &*stirred {
                    actions.extend(running[number].send_request(number, view)?);
                }
            }
            if !actions.is_empty() {
                return Ok(());
            }
            has_moved = false;
            for &number in &*stirred {
                let test = &mut running[number];
                has_moved |= test.try_to_pass(view)? || test.take_answer(view)? || test.take_event(view)?;
            }
        }
        Ok(())
    }

    /// Those that wait for an event or an answer stay stirred. The rest sleep until a time or a change on a screen.
    fn judge(&mut self, view: TestView) -> Result<(), EvalError> {
        for &number in &self.stirred {
            let test = &mut self.running[number];
            test.look_again(view, &self.uncertainties)?;
            match test.current() {
                Some(Step::Request(_)) => test.judge_answer(view.now, &self.uncertainties),
                Some(Step::ExpectEvent(..)) => test.judge_event(view, &self.uncertainties),
                _ => test.judge_condition(view, &self.uncertainties)?,
            }
            test.keep_watch(number, view, &mut self.readers);
            test.is_stirred = matches!(test.current(), Some(Step::Request(_) | Step::ExpectEvent(..)));
            self.wakes.set(number, test.next_wake());
            if test.failure.is_some() {
                self.unexplained.push(number);
            }
        }
        self.stirred.retain(|number| self.running[*number].is_stirred);
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether any test is waiting on a condition of the screens.
    pub(crate) fn watch_screens(&self) -> bool {
        self.running.iter().any(|test| test.condition().is_some())
    }

    /// Adds the gaps of the conditions that the tests are waiting on, if the screens were these.
    pub(crate) fn note_gaps(&self, now: Time, screens: &[Vec<Value>], gaps: &mut Gaps) {
        let view = TestView { now, origin: self.origin, screens };
        for test in &self.running {
            if let Some(condition) = test.condition() {
                condition.note_gaps(&mut view.env(&test.kept), gaps);
            }
        }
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
        self.wakes.first()
    }

    /// Whether no test is keeping the run going.
    pub(crate) fn are_finished(&self) -> bool {
        self.running.iter().all(|test| test.second_look.is_none() && (test.current().is_none() || test.lasts_the_run()))
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        while let Some(number) = self.unexplained.pop() {
            if let Some((_, failure)) = &mut self.running[number].failure {
                failure.explain(&mut explain);
            }
        }
    }

    /// Adds all that decides what they will do, and whether the test with the number `judge` will fail. `None` if that
    /// one has failed, or if they may remember events or answers.
    pub(crate) fn add_to_digest(&self, judge: Option<usize>, digest: &mut impl Hasher) -> Option<()> {
        if !self.listening.is_empty() || judge.is_some_and(|judge| self.running[judge].failure.is_some()) {
            return None;
        }
        for (number, test) in self.running.iter().enumerate() {
            test.step.hash(digest);
            match test.test.steps.get(test.step) {
                Some(Step::Request(_)) => return None,
                // Whether it holds changes nothing for the others.
                Some(Step::Expect(_, Timing::Throughout { length: None, .. })) if judge != Some(number) => {}
                _ => (test.since, test.lapse, test.has_held, test.failure.is_some(), test.dice.digest()).hash(digest),
            }
        }
        Some(())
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

    fn condition(&self) -> Option<&'s Expression> {
        match self.current() {
            Some(Step::Expect(condition, _)) => Some(condition),
            _ => self.second_look.map(|(condition, _)| condition),
        }
    }

    fn lasts_the_run(&self) -> bool {
        matches!(self.current(), Some(Step::Expect(_, Timing::Throughout { length: None, .. })))
    }

    /// When a step that allows this long fails.
    fn due(&self, length: Duration) -> Time {
        self.since + length + self.test.patience.total
    }

    /// When a wait of this length is over. It makes up for lost time, unless the system is to be acted on next.
    fn waits_until(&self, length: Duration) -> Time {
        if self.test.steps.get(self.step + 1).is_some_and(Step::acts) {
            self.since + length
        } else {
            self.held_until(length)
        }
    }

    /// Moves on from a step that allowed this long.
    fn pass_step(&mut self, allowed: Duration, now: Time) {
        let Patience { total, held } = self.test.patience;
        let late = (now - (self.since + allowed)).min(total);
        self.behind_in_all = self.behind_in_all + late;
        if matches!(self.current(), Some(Step::Expect(_, Timing::Throughout { .. }))) {
            self.behind = self.behind.saturating_sub(allowed) + late;
        } else {
            self.behind = self.behind + late.max(held.min(now - self.since));
        }
        self.next_step(now);
    }

    fn next_step(&mut self, now: Time) {
        (self.step, self.since, self.lapse, self.last_check) = (self.step + 1, now, None, None);
        (self.has_judged, self.has_held, self.progress) = (false, false, RequestProgress::default());
    }

    fn next_wake(&self) -> Option<Time> {
        if let Some((_, until)) = self.second_look {
            return Some(until);
        }
        match self.current()? {
            Step::Wait(length) => Some(self.waits_until(*length)),
            Step::Expect(_, Timing::Within(length)) | Step::ExpectEvent(_, length) => Some(self.due(*length)),
            Step::WaitUntil(time) => Some(*time),
            Step::Expect(_, Timing::Throughout { length, grace }) => {
                self.lapse.map(|lapse| lapse + self.grace(*grace)).or(length.map(|length| self.held_until(length)))
            }
            Step::Request(request) => Some(self.next_wake_for(request)),
            Step::Send(_) | Step::Act { .. } | Step::Change(_) => None,
        }
    }

    /// Takes the steps that need no judging.
    fn act(&mut self, view: TestView, actions: &mut Vec<TestAction>) -> Result<(), EvalError> {
        let now = view.now;
        while let Some(step) = self.current() {
            let is_due = matches!(step, Step::Wait(length) if self.waits_until(*length) <= now);
            let env = &mut Env { dice: Some(&mut self.dice), ..view.env(&self.kept) };
            match step {
                Step::Wait(length) if is_due => self.behind = self.behind.saturating_sub(*length),
                Step::WaitUntil(time) if *time <= now => self.behind = self.behind.min(now - *time),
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
            if !is_wait {
                (self.behind, self.is_shifted) = (Duration::ZERO, self.behind_in_all > Duration::ZERO);
            }
            self.inbox.forget_before(if is_wait { now } else { Time::NEVER });
            self.next_step(now);
        }
        Ok(())
    }

    /// The violation's time is taken back to where it would be if no step had been late.
    fn note_violation(&mut self, violation: fn(Time) -> Violation, at: Time) {
        self.breach = Breach { is_shifted: self.is_shifted, ..Breach::of(violation(at.before(self.behind_in_all))) };
    }

    /// With an uncertainty, the test is only inconclusive.
    fn fail(&mut self, finding: Finding, uncertainty: Option<Uncertainty>) {
        self.failure = Some(match uncertainty {
            Some(uncertainty) => (Verdict::Inconclusive, finding.uncertain(uncertainty)),
            None => (Verdict::Fail, finding),
        });
    }

    fn judgement(&self, end: Option<Time>) -> Judgement {
        let Test { name, steps, .. } = self.test;
        let violations = u64::from(matches!(self.failure, Some((Verdict::Fail, _))));
        let mut counts = Counts { checked: self.met.len() as u64, violations, pending: 0 };
        if let Some((verdict, failure)) = &self.failure {
            return Judgement { breach: self.breach.clone(), ..failure.judgement(name, *verdict, counts) };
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
