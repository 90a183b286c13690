//! Carries out a rule's effects: all of them, or if one cannot be worked out, none.

use smallvec::SmallVec;

use super::{Act, Interpreter, Reaction, ReplayRow};
use crate::device::{Branch, Effect, Power, Send, Trigger};
use crate::lang::{Cause, Duration, Env, EvalResult, Locals, Time, Value};

const MOST_TURNS: usize = 1_000_000;

/// One firing of a rule, with the effects that wait until the whole of it is known to work.
#[derive(Default)]
struct Firing {
    now: Time,
    entered: bool,
    /// Of every `for:` so far.
    turns: usize,
    power: Option<Power<Duration>>,
    /// Each named timer to start, or with no length to stop.
    timers: SmallVec<[(usize, Option<Duration>); 2]>,
}

impl<'m> Interpreter<'m> {
    #[inline]
    pub(super) fn applies(&mut self, branch: &Branch, now: Time, locals: Locals) -> EvalResult<bool> {
        if !self.is_in(&branch.states) {
            return Ok(false);
        }
        let Some(guard) = &branch.guard else { return Ok(true) };
        if self.probe.is_some() {
            self.measure(branch, guard, now, locals);
        }
        guard.holds(&mut self.env(now, locals))
    }

    pub(super) fn fire(&mut self, rule: usize, now: Time, locals: Locals, out: &mut Reaction) -> EvalResult {
        let body = &self.machine.rules[rule].body;
        if body.effects.is_empty()
            && let Some(ReplayRow::Message(message)) = self.row(rule)
        {
            out.acts.push(Act::Send((**message).clone()));
        }
        let (state, acts) = (self.state, out.acts.len());
        let mut firing = Firing { now, ..Firing::default() };
        out.undo.clear();
        if let Err(error) = self.perform(body, locals, &mut firing, out) {
            self.state = state;
            out.acts.truncate(acts);
            for (variable, old) in out.undo.drain(..).rev() {
                self.variables[variable] = old;
            }
            return Err(error);
        }
        if firing.power.is_some() {
            out.power = firing.power;
        }
        for &(timer, length) in &firing.timers {
            let clock = self.machine.rules.len() + timer;
            self.clocks[clock].count += 1;
            if let Some(length) = length {
                out.acts.push(self.alarm(clock, now + length, None, now)?);
            }
        }
        if firing.entered { self.restart_state_timers(now, out) } else { Ok(()) }
    }

    fn perform(&mut self, taken: &'m Branch, locals: Locals, firing: &mut Firing, out: &mut Reaction) -> EvalResult {
        let now = firing.now;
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
                Effect::Send(send) => self.send(send, now, locals, out)?,
                Effect::Respond(respond) => {
                    out.acts.push(Act::Respond(Box::new(respond.eval(&mut self.env(now, locals))?)))
                }
                Effect::Act { attachment, action, input } => {
                    let input =
                        input.as_ref().map_or(Ok(Value::Null), |input| input.eval(&mut self.env(now, locals)))?;
                    let target = self.machine.attachments[*attachment].targets[self.position];
                    out.acts.push(Act::Touch(target, Box::new((action.clone(), input))));
                }
                Effect::Goto(state) => {
                    self.state = *state;
                    firing.entered = true;
                    out.acts.push(Act::Entered(*state));
                }
                Effect::StartTimer(timer, length) => {
                    firing.timers.push((*timer, Some(length.eval_length(&mut self.env(now, locals))?)))
                }
                Effect::StopTimer(timer) => firing.timers.push((*timer, None)),
                Effect::Power(power) => firing.power = Some(self.power(power, now, locals)?),
                Effect::Either(branches) => {
                    let mut open = SmallVec::<[&Branch; 4]>::new();
                    for branch in branches {
                        if self.applies(branch, now, locals)? {
                            open.push(branch);
                        }
                    }
                    if !open.is_empty() {
                        let picked = self.pick(open.len());
                        self.perform(open[picked], locals, firing, out)?;
                    }
                }
                Effect::Each { list, locals: outer, branches } => {
                    let mut inner = locals.to_vec();
                    inner.resize(outer + 2, Value::Null);
                    for (position, item) in list.items(&mut self.env(now, locals))?.iter().enumerate() {
                        firing.turns += 1;
                        if firing.turns > MOST_TURNS {
                            let why = format!("one rule goes round its loops more than {MOST_TURNS} times");
                            return Err(list.stuck(Cause::Logic, why));
                        }
                        (inner[*outer], inner[outer + 1]) = (Value::Int(position as i64), item.clone());
                        if self.applies(&branches[0], now, Locals::of(&inner))? {
                            self.perform(&branches[0], Locals::of(&inner), firing, out)?;
                        }
                    }
                }
                Effect::Do(branches) | Effect::Choose(branches) => {
                    for branch in branches {
                        if self.applies(branch, now, locals)? {
                            self.perform(branch, locals, firing, out)?;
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

    fn send(&mut self, send: &'m Send, now: Time, locals: Locals, out: &mut Reaction) -> EvalResult {
        let place = self.constant_parts.binary_search_by_key(&(send as *const Send), |(known, _)| *known);
        let state = self.state().unwrap_or_default();
        let Self { origin, position, variables, dice, constant_parts, probe, .. } = self;
        let env = &mut Env {
            now,
            origin: *origin,
            position: *position,
            state,
            variables,
            locals,
            screens: &[],
            dice: Some(dice),
        };
        let message = match place {
            Ok(at) => send.eval_knowing(&constant_parts[at].1, env)?,
            // Exploring a model copies the device at every step, which remembering would slow down.
            Err(_) if probe.is_some() => send.eval(env)?,
            Err(at) => {
                let message = send.eval(env)?;
                // Most devices have one, and need no room for more.
                constant_parts.reserve_exact(usize::from(constant_parts.is_empty()));
                constant_parts.insert(at, (send, send.constant_parts(&message)));
                message
            }
        };
        out.acts.push(Act::Send(message));
        Ok(())
    }

    /// Any `goto`, even to the same state, cancels the waits of the old state and begins those of the new.
    fn restart_state_timers(&mut self, now: Time, out: &mut Reaction) -> EvalResult {
        for (number, rule) in self.machine.rules.iter().enumerate() {
            if let (Trigger::After { delay, jitter }, Some(states)) = (&rule.trigger.value, &rule.body.states) {
                self.clocks[number].count += 1;
                if states.contains(&self.state) {
                    let due = now + self.length(Some(delay), now)?;
                    out.acts.push(self.alarm(number, due, jitter.as_ref(), now)?);
                }
            }
        }
        Ok(())
    }
}
