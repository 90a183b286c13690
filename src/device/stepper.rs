//! Runs one machine without the engine, for models and monitors: it keeps the machine's timers and its time.

use super::{Act, Alarm, BranchProbe, Interpreter, Reaction, Stimulus};
use crate::lang::{Duration, EvalResult, Time, Value};

/// An interpreter with its pending timers. Each step adds what the machine did to the `Reaction` that it is given.
#[derive(Clone)]
pub(crate) struct Stepper<'m> {
    pub(crate) device: Interpreter<'m>,
    now: Time,
    /// Soonest first, and then in the order that they were set. None has been cancelled.
    timers: Vec<(Time, Alarm)>,
}

impl<'m> Stepper<'m> {
    pub(crate) fn start(mut device: Interpreter<'m>, now: Time, out: &mut Reaction) -> EvalResult<Self> {
        let earlier = out.acts.len();
        device.start(now, out)?;
        let mut stepper = Self { device, now, timers: Vec::new() };
        stepper.update_timers(&out.acts[earlier..]);
        Ok(stepper)
    }

    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// Each pending timer with the time that it has left, in the order that they will fire.
    pub(crate) fn timers(&self) -> impl Iterator<Item = (Duration, Alarm)> {
        self.timers.iter().map(|(due, alarm)| (*due - self.now, *alarm))
    }

    /// Takes an input at `now`. It fires no timer, not even one that is due.
    pub(crate) fn react(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        let earlier = out.acts.len();
        self.now = now;
        self.device.react(stimulus, now, out)?;
        self.update_timers(&out.acts[earlier..]);
        Ok(())
    }

    /// Lets time pass until the next timer, and fires it. If none is due by `end`, stops there and answers false.
    pub(crate) fn advance(&mut self, end: Time, out: &mut Reaction) -> EvalResult<bool> {
        if self.timers.first().is_none_or(|(due, _)| *due > end) {
            self.now = end;
            return Ok(false);
        }
        let (due, alarm) = self.timers.remove(0);
        self.react(Stimulus::Alarm(alarm), due, out)?;
        Ok(true)
    }

    /// Does `step` on a copy for each way that `either:` can go. Gives the copy, its probe and the result.
    pub(crate) fn each_way<T>(&self, step: impl Fn(&mut Self) -> T) -> impl Iterator<Item = (Self, BranchProbe, T)> {
        let mut next = Some(BranchProbe::default());
        std::iter::from_fn(move || {
            let (probe, mut copy) = (next.take()?, self.clone());
            copy.device.probe = Some(Box::new(probe));
            let result = step(&mut copy);
            let probe = *copy.device.probe.take()?;
            next = probe.successor();
            Some((copy, probe, result))
        })
    }

    fn update_timers(&mut self, acts: &[Act]) {
        for act in acts {
            if let Act::Wake(due, alarm) = act {
                self.timers.push((*due, *alarm));
            }
        }
        self.timers.retain(|(_, alarm)| self.device.is_live(*alarm));
        self.timers.sort_by_key(|(due, _)| *due);
    }
}

/// Whether a system's payload is the one that its machine sends. The system may add fields to a record.
pub(crate) fn agrees(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Record(fields), Value::Record(_)) => {
            fields.iter().all(|(name, value)| actual.field(name).is_some_and(|actual| agrees(value, actual)))
        }
        _ => expected == actual,
    }
}
