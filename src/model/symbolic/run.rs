//! One machine in the interpreter, with its timers, taking one input in every way that it can.

use std::fmt;

use smol_str::SmolStr;

use super::slot::{Kind, Slot};
use crate::device::machine::{Branch, Effect, Machine};
use crate::device::{Act, Alarm, Interpreter, Probe, Reaction, Stimulus};
use crate::lang::expr::EvalError;
use crate::lang::{Dice, Duration, Moment, Time, Value};
use crate::model::automaton::{Form, Symbol};
use crate::mqtt::Publication;

/// Of the ways that `either:` can go for one input.
const MOST_WAYS: usize = 1000;
/// Of the timers that fire during one input.
const MOST_ALARMS: usize = 10_000;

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

#[derive(Clone)]
pub(super) struct Run<'m> {
    device: Interpreter<'m>,
    is_device: bool,
    now: Time,
    /// Soonest first.
    alarms: Vec<(Time, Alarm)>,
    /// How often each clock has run out.
    fired: Vec<i64>,
}

pub(super) struct Way<'m> {
    pub(super) run: Run<'m>,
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
            Form::Word => None,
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

impl<'m> Run<'m> {
    pub(super) fn start(machine: &'m Machine, position: usize, is_device: bool) -> Result<Self, EvalError> {
        let mut device = Interpreter::new(machine, position, Moment::ORIGIN, Dice::stream(0, &[]))?;
        let mut reaction = Reaction::default();
        device.start(Time::ZERO, &mut reaction)?;
        let fired = vec![0; machine.rules.len() + machine.timers.len()];
        let mut run = Self { device, is_device, now: Time::ZERO, alarms: Vec::new(), fired };
        run.absorb(&mut reaction, &mut Vec::new());
        Ok(run)
    }

    pub(super) fn device(&self) -> &Interpreter<'m> {
        &self.device
    }

    /// Until its next timer runs out.
    pub(super) fn patience(&self) -> Option<Duration> {
        self.alarms.first().map(|(due, _)| *due - self.now)
    }

    pub(super) fn value(&self, slot: &Slot) -> Value {
        let place = |clock| self.alarms.iter().position(|(_, alarm)| alarm.clock() == clock);
        match slot.kind {
            Kind::State => Value::text(self.device.state().unwrap_or_default()),
            Kind::Variable(at) => self.device.memory().1[at].clone(),
            Kind::Remaining(clock) => {
                Value::Int(place(clock).map_or(0, |at| (self.alarms[at].0 - self.now).micros() as i64))
            }
            Kind::Ticks(clock) => Value::Int(self.fired[clock]),
            Kind::Earlier(first, second) => Value::Bool(
                place(first).zip(place(second)).is_some_and(|(a, b)| a < b && self.alarms[a].0 == self.alarms[b].0),
            ),
        }
    }

    /// The same for two runs that will behave alike.
    pub(super) fn key(&self, slots: &[Slot]) -> String {
        serde_json::to_string(&slots.iter().map(|slot| self.value(slot)).collect::<Vec<_>>()).unwrap_or_default()
    }

    /// A slot as a person reads it, unless it tells nothing.
    pub(super) fn spell(&self, slot: &Slot) -> Option<String> {
        match (slot.kind, self.value(slot)) {
            (Kind::State, _) => self.device.state().map(str::to_owned),
            (Kind::Remaining(_), Value::Int(0)) => Some(format!("{} off", slot.name)),
            (Kind::Remaining(_), Value::Int(left)) => Some(format!("{} in {}", slot.name, Value::Duration(left))),
            (Kind::Earlier(..), is_earlier) => (is_earlier == Value::Bool(true)).then(|| slot.name.clone()),
            (_, value) => Some(format!("{}={}", slot.name, value.quoted())),
        }
    }

    pub(super) fn shown(&mut self) -> Result<Vec<(SmolStr, Value)>, EvalError> {
        let shows = self.device.machine().shows.iter().filter(|_| self.is_device).enumerate();
        shows.map(|(at, (name, _))| Ok((name.clone(), self.device.shown(at)?))).collect()
    }

    pub(super) fn ways(&self, input: &Input) -> Result<Vec<Way<'m>>, String> {
        let (mut ways, mut next) = (Vec::new(), Some(Probe::default()));
        while let Some(probe) = next {
            if ways.len() == MOST_WAYS {
                return Err(format!("`either:` can go more than {MOST_WAYS} ways on `{input}`"));
            }
            let mut way =
                Way { run: self.clone(), response: Response::default(), is_skipped: false, is_refused: false };
            way.run.device.attach(probe);
            if let Err(crash) = way.take(input) {
                way.response = Response { crash: Some(crash), ..Response::default() };
            }
            next = way.run.device.detach().successor();
            ways.push(way);
        }
        Ok(ways)
    }

    /// Whether a rule was skipped.
    fn absorb(&mut self, reaction: &mut Reaction, sends: &mut Vec<Publication>) -> bool {
        let mut is_skipped = false;
        for act in reaction.acts.drain(..) {
            match act {
                Act::Send(message) if self.is_device => sends.push(message),
                Act::Send(message) => sends.push(Publication { qos: 0, retain: false, ..message }),
                Act::Wake(due, alarm) => self.alarms.push((due, alarm)),
                Act::Skipped { .. } => is_skipped = true,
                _ => {}
            }
        }
        self.alarms.retain(|(_, alarm)| self.device.is_live(*alarm));
        self.alarms.sort_by_key(|(due, _)| *due);
        is_skipped
    }
}

impl Way<'_> {
    fn take(&mut self, input: &Input) -> Result<(), String> {
        let end = self.run.now + if let Input::Wait(length) = input { *length } else { Duration::ZERO };
        match input {
            Input::Message(message) => self.react(Stimulus::Message(message))?,
            Input::Connection(is_up) => self.react(Stimulus::Connection(*is_up))?,
            Input::Wait(_) => {}
            Input::Action(name, with) => {
                self.react(Stimulus::Action(name, with))?;
                let probe = self.run.device.detach();
                let bodies = self.run.device.machine().rules.iter().map(|rule| &rule.body);
                self.is_refused =
                    self.is_skipped || probe.taken.is_empty() || { bodies }.any(|body| is_blocked(body, &probe.taken));
                self.run.device.attach(probe);
            }
        }
        for _ in 0..MOST_ALARMS {
            let Some((due, alarm)) = self.run.alarms.first().copied().filter(|(due, _)| *due <= end) else {
                self.run.now = end;
                self.response.shown = self.run.shown().map_err(|stuck| stuck.message().to_owned())?;
                return Ok(());
            };
            self.run.alarms.remove(0);
            self.run.now = due;
            self.run.fired[alarm.clock()] += 1;
            self.react(Stimulus::Alarm(alarm))?;
        }
        Err("timers fire without end".into())
    }

    fn react(&mut self, stimulus: Stimulus) -> Result<(), String> {
        let mut reaction = Reaction::default();
        self.run.device.react(stimulus, self.run.now, &mut reaction).map_err(|stuck| stuck.message().to_owned())?;
        self.is_skipped |= self.run.absorb(&mut reaction, &mut self.response.sends);
        Ok(())
    }
}

fn is_blocked(branch: &Branch, taken: &[usize]) -> bool {
    let is_taken = |branch: &Branch| taken.contains(&branch.place.position());
    let blocks = |effect: &Effect| {
        matches!(effect, Effect::Either(branches) if !branches.iter().any(is_taken))
            || effect.branches().iter().any(|inner| is_blocked(inner, taken))
    };
    is_taken(branch) && branch.effects.iter().any(blocks)
}
