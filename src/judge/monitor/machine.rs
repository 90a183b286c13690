//! A state machine as a monitor. It steps when an input is sent, and then expects what it would have sent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;

use super::event_pattern::key_of;
use super::{
    EventPattern, Interest, Matched, MonitorContext, Observation, ObservationKind, OwnedObservation, PropertyChecker,
    View,
};
use crate::device::{Act, Alarm, Interpreter, Machine, Reaction, Stepper, Stimulus, agrees};
use crate::judge::Finding;
use crate::judge::breach::Violation::{Forbidden, Overdue};
use crate::lang::{At, Captures, Dice, Duration, EvalError, Filter, Time, TopicId, counted};
use crate::mqtt::{ClientPattern, Publication};

/// A monitor's `machine:`, and where its inputs and outputs are found.
#[derive(Clone, Debug)]
pub(super) struct MachineProperty {
    pub(super) machine: Machine,
    /// The captures that every input has. There is one instance for each of their values.
    pub(super) key: Vec<SmolStr>,
    pub(super) inputs: Vec<Filter>,
    pub(super) inputs_by: Option<At<ClientPattern>>,
    /// Where the system's outputs are looked for.
    pub(super) outputs: Vec<EventPattern>,
    pub(super) within: Duration,
}

pub(super) struct MachineChecker<'s> {
    specification: &'s MachineProperty,
    instances: Vec<MachineInstance<'s>>,
    /// Of each instance.
    keys: IndexSet<SmolStr, FxBuildHasher>,
    /// The instance that a topic is for, under the interest at some position.
    by_topic: FxHashMap<(TopicId, u32), usize>,
    /// Says which instance's timer is next: by time, then by the order they were set in.
    alarms: BTreeMap<(Time, u64), (usize, Alarm)>,
    /// Of each output that is owed: its deadline, its serial number and its instance.
    deadlines: BTreeSet<(Time, u64, usize)>,
    serial: u64,
    reaction: Reaction,
    matched: u64,
}

struct MachineInstance<'s> {
    /// Gone once an input could not be judged, if it has a state, since that is then unknown.
    stepper: Option<Stepper<'s>>,
    /// Until when an output may be the answer to an input that could not be judged.
    unsure_until: Option<Time>,
    owed: VecDeque<Owed<'s>>,
    last_input: Option<OwnedObservation>,
}

struct Owed<'s> {
    serial: u64,
    since: Time,
    output: Publication,
    input: Option<OwnedObservation>,
    state: Option<&'s str>,
}

impl MachineProperty {
    pub(super) fn checker(&self, context: &mut MonitorContext) -> MachineChecker<'_> {
        let mut instances = MachineChecker {
            specification: self,
            instances: Vec::new(),
            keys: IndexSet::default(),
            by_topic: FxHashMap::default(),
            alarms: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            serial: 0,
            reaction: Reaction::default(),
            matched: 0,
        };
        if self.key.is_empty() {
            instances.find(SmolStr::default(), Time::ZERO, context);
        }
        instances
    }

    fn has_state(&self) -> bool {
        let Machine { states, variables, timers, .. } = &self.machine;
        !(states.is_empty() && variables.is_empty() && timers.is_empty())
    }

    fn key_in(&self, filter: &Filter, topic: &str) -> Option<SmolStr> {
        let captures = filter.captures(topic)?;
        let value = |name| filter.names().position(|known| known == name).map(|at| captures[at]);
        Some(key_of(&self.key.iter().map(value).collect::<Option<Captures>>()?))
    }
}

impl Owed<'_> {
    fn finding(&self, at: Time, reason: String) -> Finding {
        let finding = self.input.iter().fold(Finding::new(at, reason), |finding, input| finding.witness(input.seen()));
        let state = self.state.map(|state| format!(", now in {state},")).unwrap_or_default();
        finding.clue(self.since, format!("the specification{state} expects {}", self.output))
    }
}

impl<'s> MachineChecker<'s> {
    fn find(&mut self, key: SmolStr, now: Time, context: &mut MonitorContext) -> usize {
        let (at, is_new) = self.keys.insert_full(key);
        if !is_new {
            return at;
        }
        let started = Interpreter::new(&self.specification.machine, 0, context.origin, Dice::stream(0, &[]))
            .and_then(|device| Stepper::start(device, now, &mut self.reaction));
        let error = started.as_ref().err().cloned();
        self.instances.push(MachineInstance {
            stepper: started.ok(),
            unsure_until: None,
            owed: VecDeque::new(),
            last_input: None,
        });
        self.take_acts(at, now, None, error, context);
        at
    }

    /// `filter` is that of the interest at `position`.
    fn instance_for(
        &mut self,
        seen: Observation,
        position: usize,
        filter: &Filter,
        context: &mut MonitorContext,
    ) -> Option<usize> {
        let place = seen.message.body.topic_id.map(|topic| (topic, position as u32));
        if let Some(at) = place.and_then(|place| self.by_topic.get(&place)) {
            return Some(*at);
        }
        let at = self.find(self.specification.key_in(filter, seen.topic())?, seen.at, context);
        self.by_topic.extend(place.map(|place| (place, at)));
        Some(at)
    }

    fn take_acts(
        &mut self,
        at: usize,
        now: Time,
        input: Option<Observation>,
        mut error: Option<EvalError>,
        context: &mut MonitorContext,
    ) {
        let instance = &mut self.instances[at];
        for act in self.reaction.acts.drain(..) {
            self.serial += 1;
            match act {
                Act::Send(output) => {
                    let state = instance.stepper.as_ref().and_then(|stepper| stepper.device.state());
                    let input = input.map(Observation::keep);
                    instance.owed.push_back(Owed { serial: self.serial, since: now, output, input, state });
                    self.deadlines.insert((now + self.specification.within, self.serial, at));
                }
                Act::Wake(time, alarm) => {
                    self.alarms.insert((time, self.serial), (at, alarm));
                }
                Act::Skipped { why, .. } => error = error.or(Some(why)),
                Act::Entered(_) | Act::Replayed | Act::Respond(_) | Act::Touch(..) | Act::Notice => {}
            }
        }
        let Some(error) = error else { return };
        // What it owed before is owed still.
        instance.unsure_until = Some(now + self.specification.within);
        if input.is_none() || self.specification.has_state() {
            instance.stepper = None;
        }
        if let Some(input) = input {
            context.cannot_judge(input, &error);
        } else {
            let reason = format!("the specification is stuck: {}", error.message());
            context.first_inconclusive.get_or_insert(Finding::new(now, reason));
        }
    }

    fn next_alarm(&self) -> Option<Time> {
        self.alarms.keys().next().map(|(time, _)| *time)
    }

    fn abandon(&mut self, at: usize) {
        self.instances[at].stepper = None;
        while self.settle(at, 0).is_some() {}
    }

    fn settle(&mut self, at: usize, position: usize) -> Option<Owed<'s>> {
        let owed = self.instances[at].owed.remove(position)?;
        self.deadlines.remove(&(owed.since + self.specification.within, owed.serial, at));
        Some(owed)
    }

    /// Fires the specification's own timers up to `now`, and judges the deadlines before `open`.
    #[inline]
    fn catch_up(&mut self, now: Time, open: Time, context: &mut MonitorContext) {
        if !self.alarms.is_empty() || !self.deadlines.is_empty() {
            self.take_what_is_due(now, open, context);
        }
    }

    fn take_what_is_due(&mut self, now: Time, open: Time, context: &mut MonitorContext) {
        const MOST_IN_ONE_INSTANT: usize = 1_000_000;
        let (mut instant, mut fired) = (Time::ZERO, 0);
        loop {
            let alarm = self.next_alarm().filter(|time| *time <= now);
            if let Some(&(deadline, _, at)) = self.deadlines.first()
                && deadline < alarm.unwrap_or(open).min(open)
            {
                let Some(owed) = self.settle(at, 0) else { return };
                let within = self.specification.within;
                let is_vouched = context.untimely(&owed.output.topic, Overdue(owed.since), within, deadline, || {
                    let reason = format!("{} was expected within {within}, and did not come", owed.output);
                    owed.finding(deadline, reason).clue(deadline, format!("nothing on {}", owed.output.topic))
                });
                if !is_vouched {
                    self.abandon(at);
                }
                continue;
            }
            let Some(((time, _), (at, alarm))) = alarm.and_then(|_| self.alarms.pop_first()) else { return };
            (instant, fired) = (time, if time == instant { fired + 1 } else { 0 });
            if fired > MOST_IN_ONE_INSTANT {
                self.abandon(at);
                let reason = "the specification's timers fire forever in one instant".into();
                context.first_inconclusive.get_or_insert(Finding::new(time, reason));
            }
            // A timer that has been cancelled is no longer among its stepper's.
            if let Some(stepper) = &mut self.instances[at].stepper
                && stepper.timers().any(|(_, pending)| pending == alarm)
            {
                let error = stepper.advance(time, &mut self.reaction).err();
                self.take_acts(at, time, None, error, context);
            }
        }
    }

    /// Outputs on one topic must come in order. Those on different topics travel apart, so they need not.
    fn check_output(&mut self, at: usize, seen: Observation, context: &mut MonitorContext) {
        let instance = &self.instances[at];
        let body = &seen.message.body;
        let position = instance.owed.iter().position(|owed| owed.output.topic == body.topic);
        let is_expected =
            position.is_some_and(|at| agrees(instance.owed[at].output.payload.value(), body.payload.value()));
        if !is_expected && instance.unsure_until.is_some_and(|until| seen.at <= until) {
            return;
        }
        let Some(position) = position else {
            let Some(Stepper { device, .. }) = &instance.stepper else { return };
            return context.violation(seen.topic(), Forbidden(seen.at), || {
                let state = device.state().map(|state| format!(" in {state}")).unwrap_or_default();
                let finding =
                    Finding::new(seen.at, format!("{body} came, and the specification{state} expects no such message"));
                instance.last_input.iter().fold(finding, |finding, input| finding.witness(input.seen())).witness(seen)
            });
        };
        let Some(owed) = self.settle(at, position) else { return };
        if context.view != View::Whole
            && owed.input.as_ref().is_some_and(|input| context.met_itself(&input.message, seen.message))
        {
            return;
        }
        if is_expected {
            self.matched += 1;
            context.checked += 1;
        } else {
            // It may be the next output, after one that was lost.
            context.violation(seen.topic(), Overdue(owed.since), || {
                owed.finding(seen.at, format!("{body} came, where {} was expected", owed.output.payload)).witness(seen)
            });
        }
    }
}

impl PropertyChecker for MachineChecker<'_> {
    /// The outputs, and then the inputs.
    fn interests(&self) -> Vec<Interest<'_>> {
        let MachineProperty { outputs, inputs, inputs_by, .. } = self.specification;
        let clients = inputs_by.as_ref().map(|by| &by.value);
        let input = |filter: &Filter| Interest { kind: ObservationKind::Sent, clients, topics: Some(filter.clone()) };
        outputs.iter().map(EventPattern::interest).chain(inputs.iter().map(input)).collect()
    }

    fn see(&mut self, seen: Observation, matched: Matched, context: &mut MonitorContext) {
        let MachineProperty { outputs, inputs, inputs_by, .. } = self.specification;
        let body = &seen.message.body;
        self.catch_up(seen.at, seen.at, context);
        for position in matched.positions() {
            let Some(output) = outputs.get(position) else { break };
            let admitted @ (Some(true) | None) = output.spot(seen, context) else { continue };
            let Some(at) = self.instance_for(seen, position, output.topic.shape(), context) else { continue };
            if admitted.is_some() {
                self.check_output(at, seen, context);
            } else {
                self.abandon(at);
            }
            break;
        }
        let is_from_a_source = inputs_by.as_ref().is_none_or(|by| seen.client.is_some_and(|client| by.is(client)));
        if is_from_a_source
            && let Some(position) = matched.positions().find(|position| *position >= outputs.len())
            && let Some(at) = self.instance_for(seen, position, &inputs[position - outputs.len()], context)
        {
            if let Some(stepper) = &mut self.instances[at].stepper {
                let error = stepper.react(Stimulus::Message(body), seen.at, &mut self.reaction).err();
                self.take_acts(at, seen.at, Some(seen), error, context);
            }
            self.instances[at].last_input = Some(seen.keep());
            context.checked += 1;
        }
    }

    fn close(&mut self, now: Time, context: &mut MonitorContext) {
        self.catch_up(now, now + Duration::from_micros(1), context);
    }

    fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(deadline, ..)| *deadline).into_iter().chain(self.next_alarm()).min()
    }

    fn digest(&self, now: Time) -> Option<u64> {
        let mut digest = DefaultHasher::new();
        for (key, instance) in self.keys.iter().zip(&self.instances) {
            key.hash(&mut digest);
            if !instance.owed.is_empty() || instance.unsure_until >= Some(now) {
                return None;
            }
            instance.stepper.as_ref()?.device.add_to_digest(&mut digest);
        }
        for ((due, _), alarm) in &self.alarms {
            (due, alarm).hash(&mut digest);
        }
        Some(digest.finish())
    }

    fn pending(&self) -> usize {
        self.deadlines.len()
    }

    fn is_decided(&self, checked: u64) -> bool {
        checked > 0 && self.reaction.has_fired && (self.matched > 0 || self.deadlines.is_empty())
    }

    fn summary(&self, checked: u64) -> String {
        if checked == 0 {
            return "none of the specification's inputs was sent".into();
        }
        if !self.reaction.has_fired {
            return "none of the specification's rules fired".into();
        }
        if !self.is_decided(checked) {
            return "none of the specification's outputs has come or fallen due".into();
        }
        format!("{} and {} as specified", counted(checked - self.matched, "input"), counted(self.matched, "output"))
    }
}
