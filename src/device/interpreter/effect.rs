//! Carries out a rule's effects: all of them, or if one cannot be worked out, none.

use smallvec::SmallVec;

use super::{Act, Interpreter, Reaction, Row};
use crate::device::machine::{Branch, Effect, Power, Send, Trigger};
use crate::lang::expr::{Cause, EvalError};
use crate::lang::{Duration, Time, Value};
use crate::mqtt::Publication;

const MOST_TURNS: usize = 1_000_000;

/// What waits until the whole rule is known to work.
#[derive(Default)]
struct Deferred {
    entered: bool,
    /// Of every `for:` so far.
    turns: usize,
    power: Option<Power<Duration>>,
    /// Each named timer to start, or with no length to stop.
    timers: SmallVec<[(usize, Option<Duration>); 2]>,
}

impl<'m> Interpreter<'m> {
    pub(super) fn applies(&mut self, branch: &Branch, now: Time, locals: &[Value]) -> Result<bool, EvalError> {
        match &branch.guard {
            Some(guard) if self.is_in(&branch.states) => {
                if self.probe.is_some() {
                    self.measure(branch, guard, now, locals);
                }
                guard.holds(&mut self.env(now, locals))
            }
            _ => Ok(self.is_in(&branch.states)),
        }
    }

    pub(super) fn fire(
        &mut self,
        rule: usize,
        now: Time,
        locals: &[Value],
        out: &mut Reaction,
    ) -> Result<(), EvalError> {
        let body = &self.machine.rules[rule].body;
        if body.effects.is_empty()
            && let Some(Row::Message(message)) = self.row(rule)
        {
            out.acts.push(Act::Send((**message).clone()));
        }
        let (state, acts) = (self.state, out.acts.len());
        let mut deferred = Deferred::default();
        out.undo.clear();
        if let Err(stuck) = self.perform(body, now, locals, &mut deferred, out) {
            self.state = state;
            out.acts.truncate(acts);
            for (variable, old) in out.undo.drain(..).rev() {
                self.variables[variable] = old;
            }
            return Err(stuck);
        }
        if deferred.power.is_some() {
            out.power = deferred.power;
        }
        for (timer, length) in deferred.timers {
            let clock = self.machine.rules.len() + timer;
            self.clocks[clock].count += 1;
            if let Some(length) = length {
                self.wake(clock, now + length, &None, now, out)?;
            }
        }
        if deferred.entered { self.restart_state_timers(now, out) } else { Ok(()) }
    }

    fn perform(
        &mut self,
        taken: &'m Branch,
        now: Time,
        locals: &[Value],
        deferred: &mut Deferred,
        out: &mut Reaction,
    ) -> Result<(), EvalError> {
        if let Some(probe) = &mut self.probe {
            probe.taken.push(taken.place.position());
        }
        for effect in &taken.effects {
            match effect {
                Effect::Set { variable, value, from_outside } => {
                    let new = value.eval(&mut self.env(now, locals))?;
                    let declared = &self.machine.variables[*variable];
                    declared.admit(&new).map_err(|why| {
                        let own_doing = !from_outside && declared.domain.is_kind_of(&new);
                        value.stuck(if own_doing { Cause::Logic } else { Cause::Data }, why)
                    })?;
                    out.undo.push((*variable, std::mem::replace(&mut self.variables[*variable], new)));
                }
                Effect::Send(send) => out.acts.push(Act::Send(self.send(send, now, locals)?)),
                Effect::Goto(state) => {
                    self.state = *state;
                    deferred.entered = true;
                    out.acts.push(Act::Entered(*state));
                }
                Effect::StartTimer(timer, length) => {
                    deferred.timers.push((*timer, Some(length.eval_length(&mut self.env(now, locals))?)))
                }
                Effect::StopTimer(timer) => deferred.timers.push((*timer, None)),
                Effect::Power(power) => deferred.power = Some(self.power(power, now, locals)?),
                Effect::Either(branches) => {
                    let mut open = SmallVec::<[&Branch; 4]>::new();
                    for branch in branches {
                        open.extend(self.applies(branch, now, locals)?.then_some(branch));
                    }
                    if !open.is_empty() {
                        let picked = self.pick(open.len());
                        self.perform(open[picked], now, locals, deferred, out)?;
                    }
                }
                Effect::Each { list, locals: outer, branches } => {
                    let mut inner = locals.to_vec();
                    inner.resize(outer + 2, Value::Null);
                    for (position, item) in list.items(&mut self.env(now, locals))?.iter().enumerate() {
                        deferred.turns += 1;
                        if deferred.turns > MOST_TURNS {
                            return Err(list.stuck(
                                Cause::Logic,
                                format!("one rule goes round its loops more than {MOST_TURNS} times"),
                            ));
                        }
                        (inner[*outer], inner[outer + 1]) = (Value::Int(position as i64), item.clone());
                        if self.applies(&branches[0], now, &inner)? {
                            self.perform(&branches[0], now, &inner, deferred, out)?;
                        }
                    }
                }
                Effect::Do(branches) | Effect::Choose(branches) => {
                    for branch in branches {
                        if self.applies(branch, now, locals)? {
                            self.perform(branch, now, locals, deferred, out)?;
                            if matches!(effect, Effect::Choose(_)) {
                                break;
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, send: &'m Send, now: Time, locals: &[Value]) -> Result<Publication, EvalError> {
        // Exploring a model copies the device at every step, which remembering would slow down.
        if self.probe.is_some() {
            return send.eval(&mut self.env(now, locals));
        }
        let mut all = std::mem::take(&mut self.steady);
        let message = match all.iter().find(|(known, _)| std::ptr::eq(*known, send)) {
            Some((_, steady)) => send.eval_knowing(steady, &mut self.env(now, locals)),
            None => send.eval(&mut self.env(now, locals)).inspect(|message| {
                all.reserve_exact(1);
                all.push((send, send.steady_in(message)));
            }),
        };
        self.steady = all;
        message
    }

    /// Any `goto`, even to the same state, cancels the waits of the old state and begins those of the new.
    fn restart_state_timers(&mut self, now: Time, out: &mut Reaction) -> Result<(), EvalError> {
        for (number, rule) in self.machine.rules.iter().enumerate() {
            if let (Trigger::After { delay, jitter }, Some(states)) = (&rule.trigger.value, &rule.body.states) {
                self.clocks[number].count += 1;
                if states.contains(&self.state) {
                    let due = now + self.length(Some(delay), now)?;
                    self.wake(number, due, jitter, now, out)?;
                }
            }
        }
        Ok(())
    }
}
