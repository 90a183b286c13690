//! Carries out a rule's effects: all of them, or if one cannot be worked out, none.

use smallvec::SmallVec;

use super::{Act, Call, Interpreter, Reaction, ReplayRow};
use crate::device::{Branch, Clause, Contract, Effect, Power, Send, Trigger};
use crate::lang::{Cause, Duration, Env, EvalError, EvalResult, Expression, Locals, Template, Time, Value};
use crate::mqtt::Publication;

const MOST_TURNS: usize = 1_000_000;

/// One firing of a rule, with the effects that wait until the whole of it is known to work.
pub(super) struct Firing<'a> {
    /// For compiled code. It has neither the variables nor the dice, which the rule changes.
    env: Env<'a>,
    /// The message that has fired it.
    cause: Option<&'a Publication>,
    entered: bool,
    /// Of every `for:` so far.
    turns: usize,
    power: Option<Power<Duration>>,
}

impl<'m> Interpreter<'m> {
    #[inline(always)]
    pub(super) fn firing<'a>(&self, now: Time, locals: Locals<'a>, cause: Option<&'a Publication>) -> Firing<'a>
    where
        'm: 'a,
    {
        let env =
            Env { now, position: self.position, state: self.state().unwrap_or_default(), locals, ..Env::default() };
        Firing { env, cause, entered: false, turns: 0, power: None }
    }

    #[inline(always)]
    fn env_in<'a>(&'a mut self, firing: &Firing<'a>) -> Env<'a> {
        Env { origin: self.origin, variables: &self.variables, dice: Some(&mut self.dice), ..firing.env }
    }

    #[inline(always)]
    pub(super) fn applies(&mut self, branch: &Branch, firing: &Firing) -> EvalResult<bool> {
        if !self.is_in(&branch.states) {
            return Ok(false);
        }
        let Some(guard) = &branch.guard else { return Ok(true) };
        if self.probe.is_none()
            && let Some(holds) = guard.holds_plainly(&self.variables, &firing.env)
        {
            return Ok(holds);
        }
        self.passes(branch, guard, firing)
    }

    #[inline(never)]
    fn passes(&mut self, branch: &Branch, guard: &Expression, firing: &Firing) -> EvalResult<bool> {
        if self.probe.is_some() {
            self.measure(branch, guard, firing.env.now, firing.env.locals);
        }
        guard.holds(&mut self.env_in(firing))
    }

    /// Fires a rule, or skips it if what came is not what it expects.
    #[inline(always)]
    pub(super) fn call<'a>(&mut self, rule: usize, firing: &mut Firing<'a>, out: &mut Reaction) -> EvalResult
    where
        'm: 'a,
    {
        out.has_fired = true;
        let is_its = |contract: &Contract| matches!(contract.clause, Clause::Requires(own) | Clause::Ensures(own) if own == rule);
        let fired = if self.machine.contracts.iter().any(is_its) {
            self.fire_for_contracts(rule, firing, out)
        } else {
            self.fire(rule, firing, out)
        };
        fired.or_else(|why| super::skip(rule, why, out))
    }

    /// Keeps the device as it was before and after.
    #[inline(never)]
    fn fire_for_contracts<'a>(&mut self, rule: usize, firing: &mut Firing<'a>, out: &mut Reaction) -> EvalResult
    where
        'm: 'a,
    {
        let mut before = firing.env.locals.to_vec();
        let own_locals = before.len();
        before.extend([Value::text(firing.env.state), firing.env.now.elapsed().into()]);
        before.extend_from_slice(&self.variables);
        self.fire(rule, firing, out)?;
        let (state_after, variables_after) = (self.state, self.variables.clone());
        out.calls.push(Call { rule, locals: before, own_locals, state_after, variables_after });
        Ok(())
    }

    #[inline(always)]
    fn fire<'a>(&mut self, rule: usize, firing: &mut Firing<'a>, out: &mut Reaction) -> EvalResult
    where
        'm: 'a,
    {
        let body = &self.machine.rules[rule].body;
        if body.effects.is_empty() {
            self.pass_on_row(rule, out);
        }
        let (state, acts) = (self.state, out.acts.len());
        if let Err(error) = self.perform(body, firing, out) {
            return Err(self.undo(state, acts, error, out));
        }
        out.undo.clear();
        if firing.power.is_some() || firing.entered || !out.timers.is_empty() {
            self.conclude(firing, out)
        } else {
            Ok(())
        }
    }

    /// A replay of a capture that has no effects sends each message as it is.
    fn pass_on_row(&self, rule: usize, out: &mut Reaction) {
        if let Some(ReplayRow::Message(message)) = self.row(rule) {
            out.acts.push(Act::Send((**message).clone()));
        }
    }

    #[cold]
    fn undo(&mut self, state: usize, acts: usize, error: EvalError, out: &mut Reaction) -> EvalError {
        self.state = state;
        out.acts.truncate(acts);
        out.timers.clear();
        for (variable, old) in out.undo.drain(..).rev() {
            self.variables[variable] = old;
        }
        error
    }

    #[inline(never)]
    fn conclude(&mut self, firing: &mut Firing, out: &mut Reaction) -> EvalResult {
        let now = firing.env.now;
        if firing.power.is_some() {
            out.power = firing.power.take();
        }
        for (timer, length) in out.timers.drain(..) {
            let clock = self.machine.rules.len() + timer;
            self.clocks[clock].count += 1;
            if let Some(length) = length {
                out.acts.push(self.alarm(clock, now + length, None, now)?);
            }
        }
        if firing.entered { self.restart_state_timers(now, out) } else { Ok(()) }
    }

    fn perform<'a>(&mut self, taken: &'m Branch, firing: &mut Firing<'a>, out: &mut Reaction) -> EvalResult
    where
        'm: 'a,
    {
        if let Some(probe) = &mut self.probe {
            probe.taken.push(taken.place.position());
        }
        for effect in &taken.effects {
            match effect {
                Effect::Set { variable, value, from_outside } => {
                    self.set(*variable, value, *from_outside, firing, out)?
                }
                Effect::Send(send) => self.send(send, firing, out)?,
                Effect::Do(branches) | Effect::Choose(branches) => {
                    for branch in branches {
                        if self.applies(branch, firing)? {
                            self.perform(branch, firing, out)?;
                            if matches!(effect, Effect::Choose(_)) {
                                break;
                            }
                        }
                    }
                }
                _ => self.perform_rarer(effect, firing, out)?,
            }
        }
        Ok(())
    }

    /// Apart, so that the commonest effects need not make room for these.
    #[inline(never)]
    fn perform_rarer<'a>(&mut self, effect: &'m Effect, firing: &mut Firing<'a>, out: &mut Reaction) -> EvalResult
    where
        'm: 'a,
    {
        match effect {
            Effect::Respond(respond) => out.acts.push(Act::Respond(Box::new(respond.eval(&mut self.env_in(firing))?))),
            Effect::Act { attachment, action, input } => {
                let input = input.as_ref().map_or(Ok(Value::Null), |input| input.eval(&mut self.env_in(firing)))?;
                let target = self.machine.attachments[*attachment].targets[self.position];
                out.acts.push(Act::Touch(target, Box::new((action.clone(), input))));
            }
            Effect::Goto(state) => {
                (self.state, firing.env.state, firing.entered) = (*state, &self.machine.states[*state], true);
                out.acts.push(Act::Entered(*state));
            }
            Effect::StartTimer(timer, length) => {
                out.timers.push((*timer, Some(length.eval_length(&mut self.env_in(firing))?)))
            }
            Effect::StopTimer(timer) => out.timers.push((*timer, None)),
            Effect::Power(power) => firing.power = Some(self.power(power, firing.env.now, firing.env.locals)?),
            Effect::Either(branches) => {
                let mut open = SmallVec::<[&Branch; 4]>::new();
                for branch in branches {
                    if self.applies(branch, firing)? {
                        open.push(branch);
                    }
                }
                if !open.is_empty() {
                    let picked = self.pick(open.len());
                    self.perform(open[picked], firing, out)?;
                }
            }
            Effect::Each { list, locals, branches } => self.each(list, *locals, &branches[0], firing, out)?,
            Effect::Set { .. } | Effect::Send(_) | Effect::Do(_) | Effect::Choose(_) => {}
        }
        Ok(())
    }

    /// The item's position and the item follow the first `outer` locals.
    fn each<'a>(
        &mut self,
        list: &Expression,
        outer: usize,
        body: &'m Branch,
        firing: &mut Firing<'a>,
        out: &mut Reaction,
    ) -> EvalResult
    where
        'm: 'a,
    {
        let mut locals = firing.env.locals.to_vec();
        locals.resize(outer + 2, Value::Null);
        for (position, item) in list.items(&mut self.env_in(firing))?.iter().enumerate() {
            if firing.turns == MOST_TURNS {
                let why = format!("one rule goes round its loops more than {MOST_TURNS} times");
                return Err(list.stuck(Cause::Logic, why));
            }
            (locals[outer], locals[outer + 1]) = (Value::Int(position as i64), item.clone());
            let mut turn =
                Firing { turns: firing.turns + 1, ..self.firing(firing.env.now, Locals::of(&locals), firing.cause) };
            if self.applies(body, &turn)? {
                self.perform(body, &mut turn, out)?;
            }
            firing.env.state = self.state().unwrap_or_default();
            (firing.turns, firing.entered) = (turn.turns, firing.entered || turn.entered);
            firing.power = turn.power.or(firing.power.take());
        }
        Ok(())
    }

    #[inline(always)]
    fn set(
        &mut self,
        variable: usize,
        value: &Template,
        from_outside: bool,
        firing: &Firing,
        out: &mut Reaction,
    ) -> EvalResult {
        let new = match value.eval_plainly(&self.variables, &firing.env) {
            Some(new) => new,
            None => self.evaluate(value, firing)?,
        };
        let declared = &self.machine.variables[variable];
        declared.admit(&new).map_err(|why| {
            let own_doing = !from_outside && declared.domain.is_kind_of(&new);
            value.stuck(if own_doing { Cause::Logic } else { Cause::Data }, why)
        })?;
        out.undo.push((variable, std::mem::replace(&mut self.variables[variable], new)));
        Ok(())
    }

    #[inline(never)]
    fn evaluate(&mut self, value: &Template, firing: &Firing) -> EvalResult<Value> {
        value.eval(&mut self.env_in(firing))
    }

    #[inline(never)]
    fn send(&mut self, send: &'m Send, firing: &Firing, out: &mut Reaction) -> EvalResult {
        let env =
            &mut Env { origin: self.origin, variables: &self.variables, dice: Some(&mut self.dice), ..firing.env };
        let at = match self.constant_parts.binary_search_by_key(&(send as *const Send), |(known, _)| *known) {
            Ok(at) => at,
            // Exploring a model copies the device at every step, which remembering would slow down.
            Err(_) if self.probe.is_some() => {
                out.acts.push(Act::Send(send.eval(env)?));
                return Ok(());
            }
            Err(at) => {
                // Most devices have one, and need no room for more.
                self.constant_parts.reserve_exact(usize::from(self.constant_parts.is_empty()));
                self.constant_parts.insert(at, (send, send.constant_parts(env)));
                at
            }
        };
        let cause = firing.cause.and_then(|message| message.topic_id);
        out.acts.push(Act::Send(send.eval_knowing(&mut self.constant_parts[at].1, cause, out.topics.as_ref(), env)?));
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
