//! Tests a system on the fly: gives an input or listens, and steers toward what has not been covered.

use super::QUIESCENCE;
use super::tracker::Tracker;
use crate::lang::{Dice, Result};
use crate::model::{Automaton, Coverage, Form};

/// What is tested.
pub(crate) trait System {
    /// If an output comes first, it is returned and the input is not given. `is_timed` if a timer may be running.
    fn give(&mut self, input: usize, is_timed: bool) -> Result<Option<SystemOutput>>;

    /// `None` is quiescence.
    fn listen(&mut self) -> Result<Option<SystemOutput>>;

    fn restart(&mut self) -> Result<()>;

    /// Whether an input and an output can cross on their way, so that their order would be unknown.
    fn is_remote(&self) -> bool;

    /// Whether a running timer is so near its end that there is no time for another input.
    fn is_pressed(&self) -> bool {
        false
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}

/// An output of the system.
pub(crate) struct SystemOutput {
    pub(crate) text: String,
    /// The specification's outputs that it can be.
    pub(crate) outputs: Vec<usize>,
}

/// A walk's seed, and how long it may go on.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) seed: u64,
    /// Inputs and observations.
    pub(crate) steps: usize,
    pub(crate) runs: usize,
}

/// An input that a walk gave, or an observation that it made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WalkStep {
    Input(usize),
    Output(String),
    Quiescence,
}

/// What a walk covered and found.
pub(crate) struct Walk {
    pub(crate) coverage: Coverage,
    pub(crate) runs: usize,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) quiescences: usize,
    /// Of the last run.
    pub(crate) trace: Vec<WalkStep>,
    /// If the last step was forbidden.
    pub(crate) failure: Option<WalkFailure>,
}

/// The states that the specification could be in when the system broke it, and what it allowed there.
pub(crate) struct WalkFailure {
    pub(crate) states: Vec<String>,
    pub(crate) allowed: Vec<String>,
}

enum Choice {
    Give(usize),
    Listen,
    Restart,
}

struct Walker<'w> {
    automaton: &'w Automaton,
    system: &'w mut dyn System,
    bounds: Bounds,
    tracker: Tracker<'w>,
    dice: Dice,
    walk: Walk,
    /// What this lap has made for. Between laps it roams at random.
    aimed: Coverage,
    laps: usize,
    roaming: usize,
    /// Steps left for the present target, which the system may never allow it to reach.
    steps_left: Option<usize>,
}

impl Walk {
    pub(crate) fn take(automaton: &Automaton, system: &mut dyn System, bounds: Bounds) -> Result<Self> {
        let coverage = Coverage::none(automaton);
        let mut walker = Walker {
            automaton,
            system,
            bounds,
            tracker: Tracker::new(automaton),
            dice: Dice::stream(bounds.seed, &["walk"]),
            aimed: coverage.clone(),
            walk: Self { coverage, runs: 1, inputs: 0, outputs: 0, quiescences: 0, trace: Vec::new(), failure: None },
            laps: 0,
            roaming: 0,
            steps_left: None,
        };
        walker.go()?;
        Ok(walker.walk)
    }

    fn steps(&self) -> usize {
        self.inputs + self.outputs + self.quiescences
    }
}

impl Walker<'_> {
    fn go(&mut self) -> Result<()> {
        self.begin()?;
        while self.walk.failure.is_none() && self.walk.steps() < self.bounds.steps && !self.system.is_interrupted() {
            match self.choose() {
                Choice::Give(input) => self.give(input)?,
                Choice::Listen => self.listen()?,
                Choice::Restart if self.walk.runs >= self.bounds.runs => break,
                Choice::Restart => {
                    self.settle()?;
                    if self.walk.failure.is_none() {
                        self.system.restart()?;
                        self.tracker.reset();
                        self.walk.trace.clear();
                        self.walk.runs += 1;
                        self.begin()?;
                    }
                }
            }
        }
        self.settle()
    }

    /// What a remote system says as it starts must not be taken for an answer.
    fn begin(&mut self) -> Result<()> {
        if self.system.is_remote() { self.listen() } else { Ok(()) }
    }

    fn is_quiet(&self) -> bool {
        self.walk.trace.last() == Some(&WalkStep::Quiescence)
    }

    fn is_timed(&self) -> bool {
        self.tracker.states().iter().any(|state| self.automaton.states[*state].has_timers)
    }

    /// Hears out the answer to the last input.
    fn settle(&mut self) -> Result<()> {
        while self.walk.failure.is_none() && self.tracker.owes() {
            self.listen()?;
        }
        if self.walk.failure.is_none() && !self.is_quiet() { self.listen() } else { Ok(()) }
    }

    fn choose(&mut self) -> Choice {
        let (inputs, may_speak) = (self.tracker.inputs(), !self.tracker.outputs().is_empty());
        if self.tracker.owes() || may_speak && (self.system.is_remote() || inputs.is_empty()) {
            return Choice::Listen;
        }
        if inputs.is_empty() {
            return Choice::Restart;
        }
        if self.system.is_pressed() && self.is_timed() {
            let wait = inputs.iter().find(|input| matches!(self.automaton.inputs[**input].form, Form::Wait(_)));
            return wait.map_or(Choice::Restart, |wait| Choice::Give(*wait));
        }
        // Which state a system has picked may show only in whether it stays silent.
        if may_speak && self.dice.position(4) == 0 {
            return Choice::Listen;
        }
        let choice = self.steer().unwrap_or_else(|| match self.dice.position(if may_speak { 2 } else { 16 }) {
            0 if !self.is_quiet() => Choice::Listen,
            _ => Choice::Give(inputs[self.dice.position(inputs.len())]),
        });
        match choice {
            // Inputs that get no answer go in a row. Silence is checked before one that does, or an answer which came
            // too early could pass for the right one.
            Choice::Give(input) if !may_speak && !self.is_quiet() && self.system.is_remote() => {
                let mut after = self.tracker.clone();
                after.input(input);
                if after.outputs().is_empty() { choice } else { Choice::Listen }
            }
            _ => choice,
        }
    }

    /// `None` while roaming.
    fn steer(&mut self) -> Option<Choice> {
        if self.roaming > 0 {
            self.roaming -= 1;
            return None;
        }
        let automaton = self.automaton;
        let is_new = |edge: &_| self.aimed.gain(automaton, edge) > 0;
        let Some(route) = automaton.route(&self.tracker.states(), is_new) else {
            if self.walk.runs < self.bounds.runs && automaton.route(&[automaton.start], is_new).is_some() {
                return Some(Choice::Restart);
            }
            self.laps += 1;
            self.roaming = (self.walk.steps() / self.laps / 2).max(10);
            // Every other lap is for what is still missing.
            self.aimed = if self.laps % 2 == 1 { self.walk.coverage.clone() } else { Coverage::none(automaton) };
            let is_time_to_restart = self.laps.is_multiple_of(2) && self.walk.runs < self.bounds.runs;
            return (is_time_to_restart && !self.system.is_remote()).then_some(Choice::Restart);
        };
        let steps_left = self.steps_left.get_or_insert(3 * route.len() + 10);
        *steps_left -= 1;
        if *steps_left == 0 {
            self.aimed.take(automaton, &route[route.len() - 1..]);
            self.steps_left = None;
        }
        Some(automaton.edges[route[0]].input.map_or(Choice::Listen, Choice::Give))
    }

    fn give(&mut self, input: usize) -> Result<()> {
        match self.system.give(input, self.is_timed())? {
            Some(heard) => self.judge(Some(heard)),
            None => {
                self.tracker.input(input);
                self.walk.inputs += 1;
                self.walk.trace.push(WalkStep::Input(input));
                self.note_progress();
            }
        }
        Ok(())
    }

    fn listen(&mut self) -> Result<()> {
        let heard = self.system.listen()?;
        self.judge(heard);
        Ok(())
    }

    fn note_progress(&mut self) {
        for goal in self.tracker.unconfirmed() {
            if !std::mem::replace(&mut self.aimed.0[goal], true) {
                self.steps_left = None;
            }
        }
    }

    fn judge(&mut self, heard: Option<SystemOutput>) {
        let is_allowed = if let Some(heard) = heard {
            self.walk.outputs += 1;
            self.walk.trace.push(WalkStep::Output(heard.text));
            self.tracker.output(&heard.outputs)
        } else {
            self.walk.quiescences += 1;
            self.walk.trace.push(WalkStep::Quiescence);
            self.tracker.quiescence()
        };
        if is_allowed {
            self.note_progress();
            for goal in self.tracker.confirm() {
                self.walk.coverage.0[goal] = true;
            }
            return;
        }
        let mut states = self.tracker.states();
        states.dedup();
        let outputs = self.tracker.outputs().into_iter().map(|output| self.automaton.spell(&[output]));
        self.walk.failure = Some(WalkFailure {
            states: states.into_iter().map(|state| self.automaton.states[state].name.clone()).collect(),
            allowed: outputs.chain(self.tracker.may_be_quiescent().then(|| QUIESCENCE.into())).collect(),
        });
    }
}
