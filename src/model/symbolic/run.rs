//! One machine in the interpreter, taking one input in every way that it can.

use std::fmt;

use smol_str::SmolStr;

use super::slot::{Slot, SlotKind};
use crate::device::{Act, Branch, Effect, Interpreter, Machine, Reaction, Stepper, Stimulus};
use crate::lang::{Dice, Duration, EvalError, EvalResult, Moment, Time, Value};
use crate::model::{Form, Symbol};
use crate::mqtt::Publication;

/// Of the ways that `either:` can go for one input.
const MOST_WAYS: usize = 1000;
/// Of the timers that fire during one input.
const MOST_ALARMS: usize = 10_000;

/// One thing that happens to a machine in a witness or a test.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    Message(Publication),
    Action(SmolStr, Value),
    Wait(Duration),
    /// The device's connection comes up, or goes down.
    Connection(bool),
}

/// What can be seen of one step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Response {
    pub(crate) sends: Vec<Publication>,
    /// Afterwards. A model shows nothing.
    pub(crate) shown: Vec<(SmolStr, Value)>,
    /// Why the machine stopped, if it did.
    pub(crate) crash: Option<String>,
}

/// A machine at one point of one of its runs.
#[derive(Clone)]
pub(super) struct MachineRun<'m> {
    pub(super) stepper: Stepper<'m>,
    is_device: bool,
}

/// One way that a machine can take an input.
pub(super) struct Way<'m> {
    pub(super) run: MachineRun<'m>,
    pub(super) response: Response,
    /// A rule could not use the input.
    pub(super) is_skipped: bool,
    /// It is an action that no rule took, or that came to an `either:` with no open branch.
    pub(super) is_refused: bool,
}

impl Input {
    /// `None` for a word of a machine with no data.
    pub(crate) fn of(symbol: &Symbol) -> Option<Self> {
        match &symbol.form {
            Form::Message(message) => Some(Self::Message(message.clone())),
            Form::Action(name, with) => Some(Self::Action(name.clone(), with.clone())),
            Form::Wait(length) => Some(Self::Wait(*length)),
            Form::Word | Form::Plain => None,
        }
    }

    pub(crate) fn symbol(&self) -> Symbol {
        match self {
            Self::Message(message) => Symbol::message(message.clone()),
            Self::Action(action, input) => Symbol::action(action, input),
            Self::Wait(length) => Symbol::waiting(*length),
            Self::Connection(is_up) => Symbol::word(if *is_up { "connection up" } else { "connection down" }),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.symbol().name)
    }
}

impl Response {
    pub(crate) fn sends_as(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Publication, &Publication)| {
            (&a.topic, a.payload.value(), a.qos, a.retain) == (&b.topic, b.payload.value(), b.qos, b.retain)
        };
        self.sends.len() == other.sends.len() && self.sends.iter().zip(&other.sends).all(alike)
    }

    /// The messages as a suite spells them.
    pub(crate) fn words(&self) -> String {
        self.sends.iter().map(|message| Symbol::message(message.clone()).name).collect::<Vec<_>>().join("; ")
    }
}

impl PartialEq for Response {
    fn eq(&self, other: &Self) -> bool {
        self.crash.is_some() == other.crash.is_some() && self.shown == other.shown && self.sends_as(other)
    }
}

impl<'m> MachineRun<'m> {
    pub(super) fn start(machine: &'m Machine, position: usize, is_device: bool) -> EvalResult<Self> {
        let device = Interpreter::new(machine, position, Moment::ORIGIN, Dice::stream(0, &[]))?;
        Ok(Self { stepper: Stepper::start(device, Time::ZERO, &mut Reaction::default())?, is_device })
    }

    pub(super) fn until_timer(&self) -> Option<Duration> {
        self.stepper.timers().next().map(|(left, _)| left)
    }

    pub(super) fn value(&self, slot: &Slot) -> Value {
        let device = &self.stepper.device;
        let timer = |clock| self.stepper.timers().zip(0..).find(|((_, alarm), _)| alarm.clock == clock);
        match slot.kind {
            SlotKind::State => Value::text(device.state().unwrap_or_default()),
            SlotKind::Variable(at) => device.memory().1[at].clone(),
            SlotKind::Remaining(clock) => Value::Int(timer(clock).map_or(0, |((left, _), _)| left.micros() as i64)),
            SlotKind::Ticks(clock) => Value::Int(device.ticks(clock) as i64),
            SlotKind::Earlier(first, second) => Value::Bool(match (timer(first), timer(second)) {
                (Some(((left, _), at)), Some(((other_left, _), other_at))) => left == other_left && at < other_at,
                _ => false,
            }),
        }
    }

    /// The same for two runs that will behave alike.
    pub(super) fn key(&self, slots: &[Slot]) -> String {
        serde_json::to_string(&slots.iter().map(|slot| self.value(slot)).collect::<Vec<_>>()).unwrap_or_default()
    }

    /// A slot as a person reads it, unless it tells nothing.
    pub(super) fn spell(&self, slot: &Slot) -> Option<String> {
        match (slot.kind, self.value(slot)) {
            (SlotKind::State, _) => self.stepper.device.state().map(str::to_owned),
            (SlotKind::Remaining(_), Value::Int(0)) => Some(format!("{} off", slot.name)),
            (SlotKind::Remaining(_), Value::Int(left)) => Some(format!("{} in {}", slot.name, Value::Duration(left))),
            (SlotKind::Earlier(..), is_earlier) => (is_earlier == Value::Bool(true)).then(|| slot.name.clone()),
            (_, value) => Some(format!("{}={}", slot.name, value.quoted())),
        }
    }

    pub(super) fn shown(&mut self) -> EvalResult<Vec<(SmolStr, Value)>> {
        let device = &mut self.stepper.device;
        let shows = if self.is_device { &device.machine().shows[..] } else { &[] };
        shows.iter().enumerate().map(|(at, (name, _))| Ok((name.clone(), device.shown(at)?))).collect()
    }

    pub(super) fn ways(&self, input: &Input) -> Result<Vec<Way<'m>>, String> {
        let step = |copy: &mut Stepper| {
            let (mut out, mut is_refused) = (Reaction::default(), false);
            (take(copy, input, &mut out, &mut is_refused), out, is_refused)
        };
        let mut ways = Vec::new();
        for (stepper, _, (result, out, is_refused)) in self.stepper.each_way(step) {
            if ways.len() == MOST_WAYS {
                return Err(format!("`either:` can go more than {MOST_WAYS} ways on `{input}`"));
            }
            let (mut run, is_skipped) = (Self { stepper, is_device: self.is_device }, out.has_skipped());
            let sends = out.acts.into_iter().filter_map(|act| match act {
                Act::Send(message) if self.is_device => Some(message),
                Act::Send(message) => Some(Publication { qos: 0, retain: false, ..message }),
                _ => None,
            });
            let response = match result.and_then(|()| run.shown().map_err(message)) {
                Ok(shown) => Response { sends: sends.collect(), shown, crash: None },
                Err(why) => Response { crash: Some(why), ..Response::default() },
            };
            ways.push(Way { run, response, is_skipped, is_refused });
        }
        Ok(ways)
    }
}

fn message(error: EvalError) -> String {
    error.message().into()
}

/// Takes an input, and fires the timers that are due by its end. The error is why the machine stopped.
fn take(stepper: &mut Stepper, input: &Input, out: &mut Reaction, is_refused: &mut bool) -> Result<(), String> {
    let mut end = stepper.now();
    match input {
        Input::Message(input) => stepper.react(Stimulus::Message(input), end, out).map_err(message)?,
        Input::Connection(is_up) => stepper.react(Stimulus::Connection(*is_up), end, out).map_err(message)?,
        Input::Wait(length) => end = end + *length,
        Input::Action(name, with) => {
            stepper.react(Stimulus::Action(name, with), end, out).map_err(message)?;
            let taken = stepper.device.probe.as_ref().map_or(&[][..], |probe| &probe.taken);
            let mut rules = stepper.device.machine().rules.iter();
            *is_refused = out.has_skipped() || taken.is_empty() || rules.any(|rule| is_blocked(&rule.body, taken));
        }
    }
    for _ in 0..MOST_ALARMS {
        if !stepper.advance(end, out).map_err(message)? {
            return Ok(());
        }
    }
    Err("timers fire without end".into())
}

fn is_blocked(branch: &Branch, taken: &[usize]) -> bool {
    let is_taken = |branch: &Branch| taken.contains(&branch.place.position());
    let blocks = |effect: &Effect| {
        matches!(effect, Effect::Either(branches) if !branches.iter().any(is_taken))
            || effect.branches().iter().any(|inner| is_blocked(inner, taken))
    };
    is_taken(branch) && branch.effects.iter().any(blocks)
}
