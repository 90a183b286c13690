//! Turns a machine with variables and timers into a finite one, by running it on every chosen input from every state.

use std::collections::VecDeque;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::diagram::DiagramBuilder;
use super::inputs;
use crate::device::{Act, Interpreter, Reaction, Stepper, Stimulus, Trigger};
use crate::lang::{Cause, Diagnostic, Dice, Duration, Level, Moment, Payload, Result, Time, Value};
use crate::model::{Automaton, Edge, Form, Symbol, UnfoldingCut};
use crate::scenario::Specification;

const MOST_EDGES: usize = 1_000_000;
const MOST_BYTES: usize = 64 << 20;
/// Of the ways that `either:` can go for one input, and of the timers that can fire in one instant.
const MOST_IN_ONE_STEP: usize = 1000;

#[derive(Default)]
struct Unfolder<'m> {
    automaton: Automaton,
    diagram: DiagramBuilder<'m>,
    names: IndexSet<String>,
    waiting: VecDeque<Stepper<'m>>,
    outputs: IndexMap<String, Symbol>,
    bytes: usize,
    /// Divides every timer's length that has been seen, in microseconds. Zero until one is.
    tick: u64,
}

impl Specification {
    /// `captures` gives topic levels their values. `more` are inputs to try besides its own, such as another model's.
    pub(crate) fn unfold(
        &self,
        captures: &[(SmolStr, SmolStr)],
        more: &[Symbol],
        most_states: usize,
    ) -> Result<Automaton> {
        self.check()?;
        let device = Interpreter::new(&self.machine, 0, Moment::ORIGIN, Dice::stream(0, &[]))?;
        let (mut inputs, sampled) = inputs::sample(&device, &self.messages, captures)?;
        for input in more {
            let is_new = inputs.iter().all(|known| known.name != input.name);
            if is_new && matches!(input.form, Form::Message(_) | Form::Action(..)) {
                inputs.push(input.clone());
            }
        }
        let mut tick = more.iter().filter_map(Symbol::wait).map(Duration::micros).fold(0, common_divisor);
        // Timers' lengths may be computed, so the tick is found by trying. Each new try at least halves it.
        loop {
            let wait = (tick > 0).then(|| Symbol::waiting(Duration::from_micros(tick)));
            let mut automaton = Automaton {
                name: self.name.clone(),
                file: self.file.clone(),
                inputs: inputs.iter().cloned().chain(wait).collect(),
                sampled,
                ..Automaton::default()
            };
            automaton.diagram.states = self.machine.states.iter().map(SmolStr::to_string).collect();
            if self.machine.states.is_empty() {
                automaton.diagram.states.push("running".into());
            }
            let mut unfolder =
                Unfolder { automaton, diagram: DiagramBuilder::of(&self.machine), tick, ..Unfolder::default() };
            unfolder.explore(device.clone(), most_states)?;
            if std::mem::replace(&mut tick, unfolder.tick) == unfolder.tick {
                return Ok(unfolder.finish());
            }
        }
    }

    /// The input that `topic payload` or `action value` spells, if a rule listens for it.
    pub(super) fn input(&self, name: &str, captures: &[(SmolStr, SmolStr)]) -> Option<Symbol> {
        let (head, rest) = name.split_once(' ').unwrap_or((name, ""));
        let value = if rest.is_empty() { Value::Null } else { Payload::from_bytes(rest.as_bytes()).value().clone() };
        self.machine.rules.iter().find_map(|rule| match &rule.trigger.value {
            Trigger::Action(action) if action == head => Some(Symbol::action(head, &value)),
            Trigger::Received { pattern, .. } if pattern.shape().matches(head) => {
                let level = |(at, written)| {
                    let name = pattern.shape().levels().get(at).and_then(Level::name);
                    captures.iter().find(|(known, _)| Some(known) == name).map_or(written, |(_, bound)| bound.as_str())
                };
                Some(inputs::message(&head.split('/').enumerate().map(level).collect::<Vec<_>>().join("/"), &value))
            }
            _ => None,
        })
    }

    /// Refuses what would make every state a new one.
    fn check(&self) -> Result<()> {
        for rule in &self.machine.rules {
            let mut parts = rule.body.expressions();
            match &rule.trigger.value {
                Trigger::Replay { .. } => return Err(rule.trigger.place.error("a model cannot replay a log")),
                Trigger::After { delay: length, .. } | Trigger::Every { period: length, .. } => {
                    parts.extend(length.expressions());
                }
                _ => {}
            }
            let has_tick = matches!(*rule.trigger, Trigger::Every { .. });
            if let Some(part) = parts.iter().find(|part| part.reads_clock() || has_tick && part.reads_first_locals(1)) {
                let error = part.stuck(Cause::Logic, "a model that reads the clock or `tick` has no end of states");
                return Err(error.diagnostic().help("use a timer, or count in a variable with a range"));
            }
        }
        Ok(())
    }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// The name of the automaton's state: the machine's own state, its variables and its timers.
fn state_name(stepper: &Stepper, states: &[String]) -> String {
    let (machine, (state, values)) = (stepper.device.machine(), stepper.device.memory());
    let mut name = states[state].clone();
    for (variable, value) in machine.variables.iter().zip(values) {
        let _ = write!(name, " {}={}", variable.name, serde_json::json!(value));
    }
    for (left, alarm) in stepper.timers() {
        let _ = match alarm.clock.checked_sub(machine.rules.len()) {
            Some(timer) => write!(name, ", {} in {left}", machine.timers[timer]),
            None => write!(name, ", rule {} in {left}", alarm.clock + 1),
        };
    }
    name
}

/// Takes an input and fires the timers that are then due, until a rule is skipped. `None` if they fire without end.
fn step(stepper: &mut Stepper, input: Option<&Form>) -> Result<Option<Vec<Act>>> {
    let (mut out, mut end) = (Reaction::default(), stepper.now());
    match input {
        Some(Form::Message(message)) => stepper.react(Stimulus::Message(message), end, &mut out)?,
        Some(Form::Action(name, with)) => stepper.react(Stimulus::Action(name, with), end, &mut out)?,
        Some(Form::Wait(length)) => end = end + *length,
        Some(Form::Word | Form::Plain) | None => {}
    }
    for _ in 0..MOST_IN_ONE_STEP {
        if out.has_skipped() || !stepper.advance(end, &mut out)? {
            return Ok(Some(out.acts));
        }
    }
    Ok(None)
}

impl<'m> Unfolder<'m> {
    fn explore(&mut self, device: Interpreter<'m>, most_states: usize) -> Result<()> {
        let (tick, mut reaction) = (self.tick, Reaction::default());
        let start = Stepper::start(device, Time::ZERO, &mut reaction)?;
        self.record(reaction.acts, Time::ZERO);
        self.number(start);
        let mut from = 0;
        while self.tick == tick
            && let Some(stepper) = self.waiting.pop_front()
        {
            if self.names.len() > most_states || self.automaton.edges.len() > MOST_EDGES || self.bytes > MOST_BYTES {
                let count = self.names.len().min(most_states + 1) - 1;
                let last = crate::lang::shorten(&self.names[self.names.len() - 1], 100);
                let why = format!("this model unfolds into more than {count} states, such as `{last}`");
                self.automaton.cut = Some(UnfoldingCut { why, frontier: from });
                break;
            }
            let is_due = stepper.timers().any(|(left, _)| left == Duration::ZERO);
            let inputs = if is_due { vec![None] } else { (0..self.automaton.inputs.len()).map(Some).collect() };
            for input in inputs {
                self.branch_out(from, &stepper, input).map_err(|error| self.explain(error, from, input))?;
            }
            from += 1;
        }
        Ok(())
    }

    fn explain(&self, error: Diagnostic, from: usize, input: Option<usize>) -> Diagnostic {
        let cause = input.map(|input| format!(" on `{}`", self.automaton.inputs[input].name)).unwrap_or_default();
        error.context(format_args!("in state `{}`{cause}", crate::lang::shorten(&self.names[from], 100)))
    }

    /// Adds an edge for each way that the machine can take one input.
    fn branch_out(&mut self, from: usize, before: &Stepper<'m>, input: Option<usize>) -> Result<()> {
        let form = input.map(|input| self.automaton.inputs[input].form.clone());
        let mut seen = FxHashSet::default();
        for ((after, probe, acts), ways) in before.each_way(|copy| step(copy, form.as_ref())).zip(1..) {
            let Some(acts) = acts? else {
                let error = self.automaton.error("timers fire without end in one instant");
                return Err(error.help("make one of them longer than zero"));
            };
            if ways == MOST_IN_ONE_STEP {
                return Err(self.automaton.error(format!("`either:` can go {MOST_IN_ONE_STEP} ways or more")));
            }
            let Some(outputs) = self.record(acts, after.now()) else { continue };
            let (left, entered) = (before.device.memory().0, after.device.memory().0);
            let mut edge = Edge { from, input, outputs, to: self.number(after), ..Edge::default() };
            if seen.insert((edge.to, edge.outputs.clone())) {
                self.diagram.mark(&mut edge, probe, left, entered);
                self.automaton.add_edge(edge);
            }
        }
        Ok(())
    }

    /// Numbers the outputs, and fits the tick to the timers. `None` if a rule was skipped: the input is unspecified.
    fn record(&mut self, acts: Vec<Act>, now: Time) -> Option<Vec<usize>> {
        let mut outputs = Vec::new();
        for act in acts {
            match act {
                Act::Send(message) => {
                    let symbol = Symbol::message(message);
                    outputs.push(self.outputs.insert_full(symbol.name.clone(), symbol).0);
                }
                Act::Wake(due, _) => self.tick = common_divisor(self.tick, (due - now).micros()),
                Act::Skipped { .. } => return None,
                _ => {}
            }
        }
        Some(outputs)
    }

    fn number(&mut self, stepper: Stepper<'m>) -> usize {
        let (number, is_new) = self.names.insert_full(state_name(&stepper, &self.automaton.diagram.states));
        if is_new {
            self.bytes += self.names[number].len();
            self.automaton.add_state(self.names[number].clone(), stepper.device.memory().0);
            self.automaton.states[number].has_timers = stepper.timers().next().is_some();
            self.waiting.push_back(stepper);
        }
        number
    }

    fn finish(mut self) -> Automaton {
        self.automaton.outputs = self.outputs.into_values().collect();
        self.diagram.finish(&mut self.automaton);
        self.automaton
    }
}
