//! Finds the rules that a stimulus fires, each with the locals that its trigger brings.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::effect::Firing;
use super::subscriptions::MOST_SCANNED;
use super::{Alarm, Interpreter, Reaction, Stimulus, skip};
use crate::device::{Machine, ReplayRow, Rule, Trigger};
use crate::lang::{Cause, EvalResult, Filter, Locals, Time, Value};
use crate::mqtt::Publication;

/// For each named timer, the rules that wait for it, unless there are too few for that to be worth its room.
pub(super) fn timeouts_of(machine: &Machine) -> Option<Arc<Vec<Vec<usize>>>> {
    if machine.timers.len() <= MOST_SCANNED {
        return None;
    }
    let mut timeouts = vec![Vec::new(); machine.timers.len()];
    for (number, rule) in machine.rules.iter().enumerate() {
        if let Trigger::Timeout(timer) = *rule.trigger {
            timeouts[timer].push(number);
        }
    }
    Some(Arc::new(timeouts))
}

impl<'m> Interpreter<'m> {
    #[inline(always)]
    pub(super) fn respond(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        match stimulus {
            Stimulus::Message(message) => self.receive(message, now, out),
            Stimulus::Alarm(alarm) if !self.is_live(alarm) => Ok(()),
            Stimulus::Alarm(alarm) if alarm.clock < self.machine.rules.len() => self.ring(alarm, now, out),
            _ => self.respond_to_other(stimulus, now, out),
        }
    }

    fn receive(&mut self, message: &Publication, now: Time, out: &mut Reaction) -> EvalResult {
        let (matching, mut applying) = (self.subscriptions.matching(&message.topic), SmallVec::<[usize; 4]>::new());
        // All the guards come first. A rule that is alone need not wait for the others'.
        for &position in &matching {
            let Some((rule, filter)) = self.listener(position) else { continue };
            let locals = [message.locals(Some(&filter))];
            let firing = &mut self.firing(now, Locals::of_messages(&locals), Some(message));
            match self.takes(&self.machine.rules[rule], message, firing) {
                Ok(true) if matching.len() == 1 => return self.call(rule, firing, out),
                Ok(true) => applying.push(position),
                Ok(false) => {}
                Err(why) => skip(rule, why, out)?,
            }
        }
        for &position in &applying {
            if let Some((rule, filter)) = self.listener(position) {
                let locals = [message.locals(Some(&filter))];
                self.call(rule, &mut self.firing(now, Locals::of_messages(&locals), Some(message)), out)?;
            }
        }
        Ok(())
    }

    /// The rule that has the subscription at this position, and a filter that gives its captures.
    #[inline(always)]
    fn listener(&self, position: usize) -> Option<(usize, Cow<'m, Filter>)> {
        let (rule, own) = self.subscriptions.get(position)?;
        let Trigger::Received { pattern, .. } = &self.machine.rules.get(*rule)?.trigger.value else { return None };
        // A computed level may be several, which moves the captures.
        let is_own_needed = own.name_count() > 0 && pattern.is_computed();
        Some((*rule, if is_own_needed { Cow::Owned(own.clone()) } else { Cow::Borrowed(pattern.shape()) }))
    }

    #[inline(always)]
    fn takes(&mut self, Rule { trigger, body }: &Rule, message: &Publication, firing: &Firing) -> EvalResult<bool> {
        if let Trigger::Received { pattern, declared: Some(domain), .. } = &trigger.value
            && self.is_in(&body.states)
        {
            let checked = domain.check(&"msg", message.payload.value());
            checked.map_err(|why| pattern.expression().stuck(Cause::Data, why))?;
        }
        self.applies(body, firing)
    }

    /// A rule's own alarm has come.
    fn ring(&mut self, Alarm { clock: rule, count }: Alarm, now: Time, out: &mut Reaction) -> EvalResult {
        let tick = Value::Int(count as i64 + 1);
        match &self.machine.rules[rule].trigger.value {
            Trigger::Every { .. } => self.try_rule(rule, now, Locals::of(&[tick]), out)?,
            Trigger::Replay { replay, .. } => match self.row(rule) {
                Some(ReplayRow::Fields(fields)) => {
                    self.try_rule(rule, now, Locals::of(&[tick, fields.clone()]), out)?
                }
                Some(ReplayRow::Message(message)) => {
                    let of_message = [message.locals(replay.topics.as_ref())];
                    self.try_rule(rule, now, Locals::of(&[tick]).followed_by(&of_message), out)?;
                }
                None => {}
            },
            _ => return self.try_rule(rule, now, Locals::default(), out),
        }
        self.clocks[rule].count += 1;
        self.schedule_next(rule, now, out)
    }

    fn try_rule(&mut self, rule: usize, now: Time, locals: Locals, out: &mut Reaction) -> EvalResult {
        let firing = &mut self.firing(now, locals, None);
        match self.applies(&self.machine.rules[rule].body, firing) {
            Ok(true) => self.call(rule, firing, out),
            Ok(false) => Ok(()),
            Err(why) => skip(rule, why, out),
        }
    }

    fn respond_to_other(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        let mut firing = SmallVec::<[_; 2]>::new();
        for rule in self.rules_for(stimulus) {
            let applying = self.bind(rule, stimulus).and_then(|locals| {
                let Some(locals) = locals else { return Ok(None) };
                let applies =
                    self.applies(&self.machine.rules[rule].body, &self.firing(now, Locals::of(&locals), None))?;
                Ok(applies.then_some(locals))
            });
            match applying {
                Ok(Some(locals)) => firing.push((rule, locals)),
                Ok(None) => {}
                Err(why) => skip(rule, why, out)?,
            }
        }
        for (rule, locals) in firing {
            self.call(rule, &mut self.firing(now, Locals::of(&locals), None), out)?;
        }
        Ok(())
    }

    /// Those that it may fire.
    fn rules_for(&self, stimulus: Stimulus) -> SmallVec<[usize; 16]> {
        let count = self.machine.rules.len();
        match (stimulus, &self.timeouts) {
            (Stimulus::Alarm(alarm), Some(timeouts)) => SmallVec::from_slice(&timeouts[alarm.clock - count]),
            _ => (0..count).collect(),
        }
    }

    /// The locals that the stimulus brings, if it is this rule's trigger.
    #[inline]
    fn bind(&self, rule: usize, stimulus: Stimulus) -> EvalResult<Option<SmallVec<[Value; 1]>>> {
        Ok(Some(match (&self.machine.rules[rule].trigger.value, stimulus) {
            (Trigger::Requested(pattern), Stimulus::Request(request)) => {
                let filter = pattern.eval_filter(&mut self.view(Time::ZERO))?;
                if !filter.matches(&request.topic) {
                    return Ok(None);
                }
                request.locals(Some(&filter)).values().collect()
            }
            (Trigger::When(_), Stimulus::Crossed) if self.is_due(rule) => smallvec![],
            (Trigger::Timeout(timer), Stimulus::Alarm(alarm)) if alarm.clock == self.machine.rules.len() + timer => {
                smallvec![]
            }
            (Trigger::Connection(wanted), Stimulus::Connection(is_up)) if *wanted == is_up => smallvec![],
            (Trigger::Peer { list: own, joins: wanted }, Stimulus::Peer { list, joins, peer })
                if (*own, *wanted) == (list, joins) =>
            {
                smallvec![peer.clone()]
            }
            (Trigger::Action(name), Stimulus::Action(action, input)) if name == action => smallvec![input.clone()],
            _ => return Ok(None),
        }))
    }
}
