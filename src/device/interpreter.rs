//! One running machine. It is told what happened and when, and answers with what to send and when to wake it.

mod effect;
mod peers;
mod physical;
mod plugged;
mod probe;
mod subscriptions;
mod trigger;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smol_str::SmolStr;

use super::{ConstantParts, HttpResponse, Machine, Power, ReplayRow, Send, Trigger};
use crate::lang::{
    At, Cause, Dice, Duration, Env, EvalError, EvalResult, Filter, Locals, Moment, Template, Time, Topics, Value,
};
use crate::mqtt::Publication;
use subscriptions::Subscriptions;

pub(crate) use peers::position_of;
pub(crate) use probe::BranchProbe;

/// One device's state, variables and clocks, as it runs its machine's rules.
#[derive(Clone)]
pub(crate) struct Interpreter<'m> {
    machine: &'m Machine,
    position: usize,
    pub(crate) origin: Moment,
    state: usize,
    variables: Vec<Value>,
    dice: Dice,
    subscriptions: Subscriptions,
    /// Only if it has many named timers: the rules that wait for each.
    timeouts: Option<Arc<Vec<Vec<usize>>>>,
    /// One for each rule, then one for each named timer.
    clocks: Vec<Clock>,
    /// For each `send:` that it has done, in the order of their addresses.
    constant_parts: Vec<(&'m Send, ConstantParts)>,
    /// Its last announcement, while it is connected.
    announced: Option<Box<Publication>>,
    /// Whether it only answers what comes: it has no peers, no announcement and no `when:`.
    is_plain: bool,
    /// Only while a model is being explored.
    pub(crate) probe: Option<Box<BranchProbe>>,
}

#[derive(Clone, Copy, Default, Hash)]
struct Clock {
    /// Ticks so far, or times that it was set. An alarm that carries another number has been cancelled.
    /// For a `when:`, whether it holds and whether it is due.
    count: u64,
    /// When the next tick is due before jitter, or when a replay began.
    mark: Time,
}

/// A wake-up call that a device asked for, to be handed back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Alarm {
    /// A rule's number, or after the rules a named timer's.
    pub(crate) clock: usize,
    count: u64,
}

/// What happens to a device.
#[derive(Clone, Copy)]
pub(crate) enum Stimulus<'a> {
    Message(&'a Publication),
    Request(&'a Publication),
    Alarm(Alarm),
    Action(&'a str, &'a Value),
    /// Its connection came up, or went down.
    Connection(bool),
    Peer {
        list: usize,
        joins: bool,
        peer: &'a Value,
    },
    /// A quantity of its own, or of a device that it is attached to, has changed.
    Change,
    /// It has asked, with `Act::Notice`, to fire its `when:` rules.
    Crossed,
}

/// A rule that has contracts, as it fired.
pub(crate) struct Call {
    pub(crate) rule: usize,
    /// The rule's own, and then the state, the time and the variables as they were before it.
    pub(crate) locals: Vec<Value>,
    pub(crate) own_locals: usize,
    pub(crate) state_after: usize,
    pub(crate) variables_after: Vec<Value>,
}

/// One thing that a device does in answer to a stimulus.
#[derive(Debug)]
pub(crate) enum Act {
    Send(Publication),
    /// Only the first counts.
    Respond(Box<HttpResponse>),
    Wake(Time, Alarm),
    /// A `when:` has come true. It fires once every device has seen what is so now.
    Notice,
    /// An action on the device with this number, and its input.
    Touch(usize, Box<(At<SmolStr>, Value)>),
    Entered(usize),
    /// A log that does not loop has had its last row.
    Replayed,
    /// A rule did nothing, because what came was not what it expects.
    Skipped {
        rule: usize,
        why: EvalError,
    },
}

/// Where a device puts its acts. One serves every device, so that reacting allocates nothing.
#[derive(Default)]
pub(crate) struct Reaction {
    pub(crate) acts: Vec<Act>,
    /// The last that its rules asked for, which is done after the acts.
    pub(crate) power: Option<Power<Duration>>,
    pub(crate) calls: Vec<Call>,
    /// Whether any rule has ever fired.
    pub(crate) has_fired: bool,
    /// The run's, so that a topic which is sent on again and again is numbered only once.
    pub(crate) topics: Option<Topics>,
    /// Of the rule that is firing: the variables as they were, and each named timer to start, or with no length to stop.
    undo: Vec<(usize, Value)>,
    timers: Vec<(usize, Option<Duration>)>,
}

impl Reaction {
    pub(crate) fn has_skipped(&self) -> bool {
        self.acts.iter().any(|act| matches!(act, Act::Skipped { .. }))
    }
}

impl<'m> Interpreter<'m> {
    pub(crate) fn new(machine: &'m Machine, position: usize, origin: Moment, dice: Dice) -> EvalResult<Self> {
        let clocks = vec![Clock::default(); machine.rules.len() + machine.timers.len()];
        let mut device = Self {
            machine,
            position,
            origin,
            state: 0,
            variables: Vec::with_capacity(machine.variables.len()),
            dice,
            subscriptions: Subscriptions::default(),
            timeouts: trigger::timeouts_of(machine),
            clocks,
            constant_parts: Vec::new(),
            announced: None,
            is_plain: machine.peers.is_empty()
                && machine.announcement.is_none()
                && machine.conditions().next().is_none(),
            probe: None,
        };
        for variable in &machine.variables {
            let value = variable.start.eval(&mut device.env(Time::ZERO, Locals::default()))?;
            variable.admit(&value).map_err(|why| variable.start.stuck(Cause::Logic, why))?;
            device.variables.push(value);
        }
        let mut subscriptions = Vec::new();
        for (number, rule) in machine.rules.iter().enumerate() {
            if let Trigger::Received { pattern, .. } = &rule.trigger.value {
                let filter = pattern.eval_filter(&mut device.env(Time::ZERO, Locals::default()))?;
                subscriptions.push((number, filter));
            }
        }
        for (list, peers) in machine.peers.iter().enumerate() {
            let filter = peers.topics.eval_filter(&mut device.env(Time::ZERO, Locals::default()))?;
            subscriptions.push((machine.rules.len() + list, filter));
        }
        device.subscriptions = Subscriptions::new(subscriptions);
        Ok(device)
    }

    pub(crate) fn machine(&self) -> &'m Machine {
        self.machine
    }

    /// Each filter, with the highest QoS that it asks for.
    pub(crate) fn subscriptions(&self) -> impl Iterator<Item = (&Filter, u8)> {
        self.subscriptions.iter().map(|(rule, filter)| match self.machine.rules.get(*rule).map(|rule| &*rule.trigger) {
            Some(Trigger::Received { qos, .. }) => (filter, *qos),
            _ => (filter, 2),
        })
    }

    /// How many logs that do not loop it has yet to finish.
    pub(crate) fn logs_playing(&self) -> usize {
        let plays_once = |rule: usize| matches!(&*self.machine.rules[rule].trigger, Trigger::Replay { replay, .. } if !replay.looping);
        (0..self.machine.rules.len()).filter(|rule| plays_once(*rule) && self.row(*rule).is_some()).count()
    }

    /// Its will, as it is now.
    pub(crate) fn will(&mut self, now: Time) -> EvalResult<Option<Publication>> {
        self.machine.connection.will.as_ref().map(|will| will.eval(&mut self.env(now, Locals::default()))).transpose()
    }

    /// The sleep that it starts in, if it does not connect at once.
    pub(crate) fn first_sleep(&mut self) -> EvalResult<Option<Power<Duration>>> {
        let power =
            self.machine.connection.at_first.as_ref().map(|power| self.power(power, Time::ZERO, Locals::default()));
        Ok(power.transpose()?.filter(|power| !matches!(power, Power::Sleep(Some(Duration::ZERO)))))
    }

    fn power(&mut self, power: &Power<Template>, now: Time, locals: Locals) -> EvalResult<Power<Duration>> {
        let Power::Sleep(length) = power else { return Ok(Power::Wake) };
        length.as_ref().map(|length| length.eval_length(&mut self.env(now, locals))).transpose().map(Power::Sleep)
    }

    pub(crate) fn state(&self) -> Option<&'m str> {
        self.machine.states.get(self.state).map(|name| name.as_str())
    }

    /// The value of the `at`th thing that it shows. One that needs a value which is still null is blank.
    pub(crate) fn shown(&self, at: usize) -> EvalResult<Value> {
        match self.machine.shows[at].1.eval(&mut self.view(Time::ZERO)) {
            Err(error) if error.cause() == Cause::Data => Ok(Value::Null),
            other => other,
        }
    }

    /// The first thing from the `from`th on that it may no longer show as `screen` has it.
    #[inline(always)]
    pub(crate) fn next_change(&self, screen: &[Value], from: usize) -> Option<usize> {
        let view = self.view(Time::ZERO);
        let mut pairs = self.machine.shows[from..].iter().zip(&screen[from..]);
        pairs.position(|((_, shown), value)| !shown.is_plainly(value, &view)).map(|later| from + later)
    }

    /// As a contract sees it.
    #[inline]
    pub(crate) fn view(&self, now: Time) -> Env<'_> {
        let (state, variables) = (self.state().unwrap_or_default(), &self.variables);
        Env { now, origin: self.origin, position: self.position, state, variables, ..Env::default() }
    }

    #[inline(always)]
    fn env<'a>(&'a mut self, now: Time, locals: Locals<'a>) -> Env<'a> {
        let state = self.state().unwrap_or_default();
        let Self { origin, position, variables, dice, .. } = self;
        Env { now, origin: *origin, position: *position, state, variables, locals, screens: &[], dice: Some(dice) }
    }

    /// Sets the timers that run from the start.
    pub(crate) fn start(&mut self, now: Time, out: &mut Reaction) -> EvalResult {
        for (number, rule) in self.machine.rules.iter().enumerate() {
            match &rule.trigger.value {
                Trigger::Every { period, first, jitter } => {
                    self.clocks[number].mark = now + self.length(first.as_ref().or(Some(period)), now)?;
                    out.acts.push(self.alarm(number, self.clocks[number].mark, jitter.as_ref(), now)?);
                }
                // A request that came before the start has changed the state, and so has set this timer.
                Trigger::After { .. } if self.machine.http.is_some() && self.clocks[number].count > 0 => {}
                Trigger::After { delay, jitter } if self.is_in(&rule.body.states) => {
                    let due = now + self.length(Some(delay), now)?;
                    out.acts.push(self.alarm(number, due, jitter.as_ref(), now)?);
                }
                Trigger::Replay { first, .. } => {
                    self.clocks[number].mark = now + self.length(first.as_ref(), now)?;
                    self.schedule_next(number, now, out)?;
                }
                _ => {}
            }
        }
        self.notice(None, now, out)
    }

    /// Fires every rule whose trigger and conditions match the device as it is now, in the order written.
    ///
    /// An error is the scenario's own, such as a division by zero.
    #[inline(always)]
    pub(crate) fn react(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        if self.is_plain { self.respond(stimulus, now, out) } else { self.react_fully(stimulus, now, out) }
    }

    fn react_fully(&mut self, stimulus: Stimulus, now: Time, out: &mut Reaction) -> EvalResult {
        self.discover(stimulus, now, out)?;
        self.respond(stimulus, now, out)?;
        self.announce(stimulus, now, out)?;
        self.notice(Some(stimulus), now, out)
    }

    /// Adds all that decides what it will do.
    pub(crate) fn add_to_digest(&self, digest: &mut impl Hasher) {
        (self.state, &self.clocks, self.dice.digest()).hash(digest);
        for variable in &self.variables {
            variable.add_to_digest(digest);
        }
        if let Some(announced) = &self.announced {
            announced.add_to_digest(digest);
        }
    }

    pub(crate) fn is_live(&self, alarm: Alarm) -> bool {
        self.clocks.get(alarm.clock).is_some_and(|clock| clock.count == alarm.count)
    }

    /// The row that a replay has come to.
    fn row(&self, rule: usize) -> Option<&'m ReplayRow> {
        let Trigger::Replay { replay, .. } = &self.machine.rules[rule].trigger.value else { return None };
        replay.row(self.position, self.clocks[rule].count).map(|(_, row)| row)
    }

    /// Asks for the next alarm of a rule that repeats.
    fn schedule_next(&mut self, rule: usize, now: Time, out: &mut Reaction) -> EvalResult {
        let Clock { count, mark } = self.clocks[rule];
        match &self.machine.rules[rule].trigger.value {
            Trigger::Every { period, jitter, .. } => {
                let period =
                    period.as_period().map_or_else(|| period.eval_period(&mut self.env(now, Locals::default())), Ok)?;
                self.clocks[rule].mark = mark + period;
                out.acts.push(self.alarm(rule, self.clocks[rule].mark, jitter.as_ref(), now)?);
            }
            Trigger::Replay { replay, .. } => out.acts.push(match replay.row(self.position, count) {
                Some((offset, _)) => self.alarm(rule, mark + offset, None, now)?,
                None => Act::Replayed,
            }),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn alarm(&mut self, clock: usize, due: Time, jitter: Option<&Template>, now: Time) -> EvalResult<Act> {
        let lateness = match self.length(jitter, now)? {
            Duration::ZERO => Duration::ZERO,
            jitter => self.dice.up_to(jitter),
        };
        Ok(Act::Wake(now.max(due + lateness), Alarm { clock, count: self.clocks[clock].count }))
    }

    #[inline(always)]
    fn length(&mut self, length: Option<&Template>, now: Time) -> EvalResult<Duration> {
        length.map_or(Ok(Duration::ZERO), |length| length.eval_length(&mut self.env(now, Locals::default())))
    }

    #[inline]
    fn is_in(&self, states: &Option<Vec<usize>>) -> bool {
        states.as_ref().is_none_or(|states| states.contains(&self.state))
    }
}

#[cold]
fn skip(rule: usize, why: EvalError, out: &mut Reaction) -> EvalResult {
    if why.cause() == Cause::Logic {
        return Err(why);
    }
    out.acts.push(Act::Skipped { rule, why });
    Ok(())
}
