//! A running scenario as the system that a walk tests.

use std::collections::VecDeque;

use super::{Campaign, Runner};
use crate::device::agrees;
use crate::engine::Observer;
use crate::judge::{Outcome, Verdict};
use crate::lang::{Diagnostic, Duration, Result, Time, suggest};
use crate::model::conform::{Bounds, System, SystemOutput, Walk};
use crate::model::{Automaton, Form};
use crate::mqtt::{ClientId, End, Event, EventKind};
use crate::scenario::Scenario;
use crate::scenario::binding::Binding;

const BETWEEN_INPUTS: Duration = Duration::from_micros(1000);
/// A wait for an output is cut into this many parts, so that it ends soon after one comes.
const SLICES: u64 = 20;
/// A model's shortest timer must last this many waits for quiescence.
const WAITS_IN_A_TICK: u64 = 10;

struct ScenarioSystem<'r> {
    campaign: &'r Campaign,
    binding: &'r Binding,
    runner: Option<Runner<'r>>,
    /// The first run in which one of the scenario's monitors failed.
    failed: Option<Outcome>,
    observer: OutputObserver<'r>,
    given: usize,
    /// Inputs take time here and none in the model. Its timers count from somewhere between these two.
    origins: (Time, Time),
}

struct OutputObserver<'r> {
    automaton: &'r Automaton,
    binding: &'r Binding,
    tester: ClientId,
    heard: VecDeque<SystemOutput>,
    now: Time,
}

/// Leaves the scenario to the walk: it has no end and no tests, and the devices that the walk plays do nothing.
pub(crate) fn prepare(scenario: &mut Scenario, binding: &Binding) -> Result<()> {
    scenario.duration = Some(Duration::LONGEST);
    scenario.tests.clear();
    for name in &binding.plays {
        let help = suggest(name, scenario.fleets.iter().map(|fleet| &fleet.name));
        let fleet = scenario.fleets.iter_mut().find(|fleet| fleet.name == name.value);
        let unknown = || name.place.error(format!("there is no device `{}`", name.value)).maybe_help(help);
        fleet.ok_or_else(unknown)?.machine.rules.clear();
    }
    Ok(())
}

/// `automaton` is bound. The outcome is that of the last run, or of the first in which a monitor failed.
pub(crate) fn walk(
    campaign: &Campaign,
    binding: &Binding,
    automaton: &Automaton,
    bounds: Bounds,
) -> Result<(Walk, Option<Outcome>)> {
    if let Some(tick) = automaton.tick().filter(|tick| *tick < binding.quiescence.times(WAITS_IN_A_TICK)) {
        let message =
            format!("this model's time passes in steps of {tick}, too fine for a wait of {}", binding.quiescence);
        let help = format!("set `--quiescence` to {} or less", Duration::from_micros(tick.micros() / WAITS_IN_A_TICK));
        return Err(Diagnostic::new(message).in_file(&automaton.file).help(help));
    }
    loop {
        match walk_on_one_clock(campaign, binding, automaton, bounds) {
            Err(error) if campaign.adapts_to(&error, &campaign.scenarios[0], campaign.seed) => {}
            walked => return walked,
        }
    }
}

fn walk_on_one_clock(
    campaign: &Campaign,
    binding: &Binding,
    automaton: &Automaton,
    bounds: Bounds,
) -> Result<(Walk, Option<Outcome>)> {
    let tester = campaign.scenarios[0].tester();
    let observer = OutputObserver { automaton, binding, tester, heard: VecDeque::new(), now: Time::ZERO };
    let origins = (Time::ZERO, Time::ZERO);
    let mut system = ScenarioSystem { campaign, binding, runner: None, failed: None, observer, given: 0, origins };
    system.restart()?;
    let walk = Walk::take(automaton, &mut system, bounds);
    let last = system.finish();
    Ok((walk?, system.failed.or(last?)))
}

impl Observer for OutputObserver<'_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.now = self.now.max(event.at);
        let body = match event.kind {
            EventKind::Message(End::Sent, message) if event.client.id != self.tester && !message.body.is_request() => {
                &message.body
            }
            _ => return Ok(()),
        };
        let mut is_output = self.binding.watch.iter().any(|filter| filter.matches(&body.topic));
        let mut outputs = Vec::new();
        for (number, output) in self.automaton.outputs.iter().enumerate() {
            if let Form::Message(expected) = &output.form
                && expected.topic == body.topic
            {
                is_output = true;
                if agrees(expected.payload.value(), body.payload.value()) {
                    outputs.push(number);
                }
            }
        }
        if is_output {
            self.heard.push_back(SystemOutput { text: body.to_string(), outputs });
        }
        Ok(())
    }
}

impl ScenarioSystem<'_> {
    fn run_until(&mut self, time: Time) -> Result<()> {
        self.observer.now = self.observer.now.max(time);
        let Some(runner) = &mut self.runner else { return Ok(()) };
        runner.run_until(time, &mut self.observer)
    }

    /// Stops soon after an output comes.
    fn hear_by(&mut self, deadline: Time) -> Result<Option<SystemOutput>> {
        let slice =
            Duration::from_micros(((deadline.max(self.observer.now) - self.observer.now).micros() / SLICES).max(1));
        while self.observer.heard.is_empty() && self.observer.now < deadline {
            self.run_until(deadline.min(self.observer.now + slice))?;
        }
        Ok(self.observer.heard.pop_front())
    }

    fn finish(&mut self) -> Result<Option<Outcome>> {
        self.runner.take().map(Runner::finish).transpose()
    }
}

impl System for ScenarioSystem<'_> {
    fn give(&mut self, input: usize, is_timed: bool) -> Result<Option<SystemOutput>> {
        if let Some(heard) = self.observer.heard.pop_front() {
            return Ok(Some(heard));
        }
        let at = self.observer.now + BETWEEN_INPUTS;
        let (earliest, latest) = if is_timed { self.origins } else { (at, at) };
        match &self.observer.automaton.inputs[input].form {
            Form::Wait(tick) => {
                let early = Time::from_micros((earliest + *tick).micros() - self.binding.quiescence.micros());
                if let Some(heard) = self.hear_by(early)? {
                    return Ok(Some(heard));
                }
                self.origins = (earliest + *tick, latest + *tick);
                self.run_until(self.origins.1)?;
            }
            Form::Message(message) => {
                self.given += 1;
                self.origins = (earliest, at);
                if let Some(runner) = &mut self.runner {
                    runner.run.inject(at, self.binding.numbered(message, self.given));
                }
                self.run_until(at)?;
            }
            _ => {}
        }
        Ok(None)
    }

    fn listen(&mut self) -> Result<Option<SystemOutput>> {
        self.hear_by(self.observer.now + self.binding.quiescence)
    }

    fn restart(&mut self) -> Result<()> {
        let ended = self.finish()?.filter(|outcome| outcome.verdict() == Verdict::Fail);
        self.failed = self.failed.take().or(ended);
        self.runner = Some(Runner::start(self.campaign, 0, self.campaign.faults_of(0))?);
        self.observer.heard.clear();
        (self.observer.now, self.given, self.origins) = (Time::ZERO, 0, (Time::ZERO, Time::ZERO));
        Ok(())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn is_pressed(&self) -> bool {
        let margin = self.binding.quiescence.times(WAITS_IN_A_TICK / 2) + BETWEEN_INPUTS;
        self.observer.automaton.tick().is_some_and(|tick| self.observer.now + margin >= self.origins.0 + tick)
    }

    fn is_interrupted(&self) -> bool {
        self.campaign.is_stopped()
    }
}
