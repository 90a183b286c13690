//! Keeps flowing quantities up with the run, and stops the run wherever a rule or a judge would notice them.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Devices, during};
use crate::device::{Interpreter, Machine, Physics, Stimulus, first_change};
use crate::engine::Tick;
use crate::engine::queue::Task;
use crate::judge::{TestAction, Tests};
use crate::lang::{Result, Time, Value};
use crate::mqtt::ClientId;
use crate::scenario::Scenario;

/// Why the run must have an instant. One that a rule has overtaken comes to nothing.
#[derive(Clone, Copy)]
pub(in crate::engine) enum FlowTask {
    /// This system's step ends.
    Step(usize),
    /// A condition of this device's turns.
    Crossing(usize),
    /// A device that this one is attached to has reacted.
    Felt(usize),
    /// This device has `when:` rules to fire.
    Fire(usize),
    /// A condition of a test's turns.
    Expectation,
}

/// The run's physics, and what must be looked at again before time passes.
#[derive(Default)]
pub(super) struct Flows<'s> {
    physics: Physics<'s>,
    /// For each device, those attached to it that must know at once when it changes. Empty if a run has no physics.
    feeling: Vec<Vec<usize>>,
    /// For each device, whether it has conditions that may turn between events, and when one next does.
    crossings: Vec<Option<Time>>,
    /// The devices whose screens flow, each with room for another screen.
    displays: Vec<(usize, Vec<Value>)>,
    /// For each device, when its screen was last reported.
    reported: Vec<Time>,
    next_expectation: Time,
    /// For each device, whether something flowing on its screen is compared, wraps round or swings.
    has_turns: Vec<bool>,
    /// Those whose step may have ended.
    ended_systems: Vec<usize>,
    /// Those whose rates, or whose conditions, may not be what they were.
    unsure_devices: IndexSet<usize, FxBuildHasher>,
}

fn has_conditions(machine: &Machine) -> bool {
    machine.conditions().next().is_some() || !machine.contracts.is_empty()
}

impl<'s> Flows<'s> {
    pub(super) fn new(scenario: &'s Scenario, devices: &mut [Interpreter]) -> Result<Self> {
        let Some(physics) = scenario.physics()? else { return Ok(Self::default()) };
        let mut flows = Self { physics, feeling: vec![Vec::new(); devices.len()], ..Self::default() };
        for id in 0..devices.len() {
            flows.physics.move_all(devices, id, Time::ZERO)?;
            flows.reported.push(Time::NEVER);
            let machine = devices[id].machine();
            if has_conditions(machine) || machine.flow.is_some() {
                for (_, target) in devices[id].attached() {
                    flows.feeling[target].push(id);
                }
            }
            let flowing = || machine.shows.iter().filter(|(_, shown)| machine.flows(shown));
            flows.has_turns.push(flowing().any(|(_, shown)| shown.has_turns()));
            let is_watched = has_conditions(machine) || flows.has_turns[id];
            flows.crossings.push(if is_watched && machine.is_physical() { Some(Time::NEVER) } else { None });
            if flowing().next().is_some() {
                flows.displays.push((id, vec![Value::Null; machine.shows.len()]));
            }
            flows.unsure_devices.insert(id);
        }
        Ok(flows)
    }

    pub(super) fn exist(&self) -> bool {
        !self.feeling.is_empty()
    }
}

impl Devices<'_> {
    /// Makes a device's variables right for this instant.
    pub(super) fn catch_up(&mut self, id: ClientId, tick: &Tick) -> Result<()> {
        if !self.flows.exist() {
            return Ok(());
        }
        let caught_up = self.flows.physics.move_all(&mut self.interpreters, id.0, tick.now());
        caught_up.map_err(|error| during(&error, tick.name(id), tick.now()))
    }

    /// Before a device reacts: it catches up, and the screens that it reads are reported as it finds them.
    pub(super) fn take_bearings(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        let targets: SmallVec<[usize; 4]> = self.interpreters[id.0].attached().map(|(_, target)| target).collect();
        for device in targets.into_iter().chain([id.0]) {
            self.report(device, tick)?;
        }
        self.catch_up(id, tick)
    }

    /// Brings a device's screen up with its flow.
    fn report(&mut self, device: usize, tick: &mut Tick) -> Result<()> {
        let now = tick.now();
        if !self.has_started || self.flows.physics.system_of(device).is_none() || self.flows.reported[device] == now {
            return Ok(());
        }
        self.flows.reported[device] = now;
        self.flows.physics.move_own(&mut self.interpreters, device, now);
        self.refresh_screen(ClientId(device), tick)
    }

    /// After a device's rules have fired, or its power has changed.
    pub(super) fn make_felt(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        if self.interpreters[id.0].machine().is_physical() {
            self.flows.unsure_devices.insert(id.0);
        }
        for at in 0..self.flows.feeling[id.0].len() {
            let other = self.flows.feeling[id.0][at];
            self.flows.unsure_devices.insert(other);
            self.catch_up(ClientId(other), tick)?;
            if has_conditions(self.interpreters[other].machine()) {
                tick.queue.push(tick.now(), Task::Flow(FlowTask::Felt(other)));
            }
        }
        Ok(())
    }

    pub(in crate::engine) fn flow(&mut self, task: FlowTask, tick: &mut Tick) -> Result<()> {
        match task {
            FlowTask::Step(system) if self.flows.physics.end_of_step(system) == tick.now() => {
                self.flows.ended_systems.push(system);
                for at in 0..self.flows.physics.members(system).len() {
                    self.report(self.flows.physics.members(system)[at], tick)?;
                }
                Ok(())
            }
            FlowTask::Fire(device) => self.react(ClientId(device), Stimulus::Crossed, None, tick),
            FlowTask::Crossing(device) if self.flows.crossings[device] != Some(tick.now()) => Ok(()),
            FlowTask::Crossing(device) | FlowTask::Felt(device) if self.has_started => {
                self.flows.unsure_devices.insert(device);
                self.catch_up(ClientId(device), tick)?;
                self.react(ClientId(device), Stimulus::Change, None, tick)
            }
            _ => Ok(()),
        }
    }

    /// Calls `read` with the screens as they are, or will be, at `at`. Nobody else is told of them.
    fn with_screens_at<T>(&mut self, at: Time, read: impl FnOnce(&[Vec<Value>]) -> T) -> Result<T> {
        let Flows { physics, displays, reported, .. } = &mut self.flows;
        for (device, screen) in displays.iter_mut().filter(|(device, _)| reported[*device] != at) {
            physics.move_own(&mut self.interpreters, *device, at);
            for (number, value) in screen.iter_mut().enumerate() {
                *value = self.interpreters[*device].shown(number)?;
            }
        }
        let mut swap = |screens: &mut [Vec<Value>]| {
            for (device, screen) in displays.iter_mut().filter(|(device, _)| reported[*device] != at) {
                std::mem::swap(&mut screens[*device], screen);
            }
        };
        swap(&mut self.screens);
        let result = read(&self.screens);
        swap(&mut self.screens);
        Ok(result)
    }

    /// Moves the tests on, by what the screens show at this very instant.
    pub(in crate::engine) fn advance_tests(
        &mut self,
        tests: &mut Tests,
        now: Time,
        actions: &mut Vec<TestAction>,
    ) -> Result<()> {
        if self.flows.displays.is_empty() || tests.is_empty() {
            return Ok(tests.advance(now, &self.screens, actions)?);
        }
        for (device, screen) in &self.flows.displays {
            for at in 0..screen.len() {
                tests.note_change(ClientId(*device), at);
            }
        }
        Ok(self.with_screens_at(now, |screens| tests.advance(now, screens, actions))??)
    }

    /// At an instant that has no events left: starts new steps, and finds where conditions will next turn.
    pub(in crate::engine) fn look_ahead(&mut self, tick: &mut Tick) -> Result<()> {
        if !self.flows.exist() {
            return Ok(());
        }
        self.begin_steps(tick)?;
        let now = tick.now();
        while let Some(device) = self.flows.unsure_devices.pop() {
            let Some(known) = self.flows.crossings[device] else { continue };
            let turn = self.next_crossing(device, now).unwrap_or(Time::NEVER);
            self.flows.crossings[device] = Some(turn);
            if turn != known && turn != Time::NEVER {
                tick.queue.push(turn, Task::Flow(FlowTask::Crossing(device)));
            }
        }
        if let Some(turn) = self.next_turn_for(tick.tests, now)
            && turn != std::mem::replace(&mut self.flows.next_expectation, turn)
        {
            tick.queue.push(turn, Task::Flow(FlowTask::Expectation));
        }
        for device in self.contracts.due_by(now) {
            self.catch_up(device, tick)?;
        }
        Ok(())
    }

    fn begin_steps(&mut self, tick: &mut Tick) -> Result<()> {
        let (now, clients) = (tick.now(), &tick.scenario.clients);
        let located = |(device, error): (usize, _)| during(&error, &clients[device].name, now);
        let Flows { physics, feeling, crossings, ended_systems, unsure_devices, .. } = &mut self.flows;
        for &device in unsure_devices.iter() {
            physics.review(&self.interpreters, device, self.presences[device].is_present, now);
            ended_systems.extend(physics.system_of(device));
        }
        for system in ended_systems.drain(..) {
            if physics.end_of_step(system) > now {
                continue;
            }
            physics.go_on(system, &mut self.interpreters, now).map_err(located)?;
            tick.queue.push(physics.end_of_step(system), Task::Flow(FlowTask::Step(system)));
            for member in physics.members(system) {
                let watchers = feeling[*member].iter().chain([member]);
                unsure_devices.extend(watchers.filter(|device| crossings[**device].is_some()));
            }
        }
        Ok(())
    }

    /// A screen that cannot be worked out has no gaps, which is a turn. It is reported when the run comes to it.
    fn next_crossing(&mut self, id: usize, now: Time) -> Option<Time> {
        let Flows { physics, has_turns, .. } = &mut self.flows;
        let targets = self.interpreters[id].attached().map(|(_, target)| physics.horizon(target));
        let horizon = targets.fold(physics.horizon(id), Time::min);
        if horizon == Time::NEVER {
            return None;
        }
        first_change(now, horizon, |at, gaps| {
            if physics.move_all(&mut self.interpreters, id, at).is_ok() {
                let device = &self.interpreters[id];
                device.note_gaps(at, gaps);
                for other in device.attached().map(|(_, target)| target).chain([id]).filter(|other| has_turns[*other]) {
                    self.interpreters[other].note_screen_gaps(gaps);
                }
                self.contracts.note_gaps(ClientId(id), device, &mut device.view(at), gaps);
            }
        })
    }

    fn next_turn_for(&mut self, tests: &Tests, now: Time) -> Option<Time> {
        if !tests.watch_screens() {
            return None;
        }
        let horizon = self.flows.displays.iter().map(|(device, _)| self.flows.physics.horizon(*device)).min()?;
        first_change(now, horizon, |at, gaps| {
            self.with_screens_at(at, |screens| tests.note_gaps(at, screens, gaps)).unwrap_or_default();
            let Flows { physics, displays, has_turns, .. } = &mut self.flows;
            for (device, _) in displays.iter().filter(|(device, _)| has_turns[*device]) {
                physics.move_own(&mut self.interpreters, *device, at);
                self.interpreters[*device].note_screen_gaps(gaps);
            }
        })
    }

    /// Makes the screens right for the run's last instant.
    pub(in crate::engine) fn finish(&mut self, now: Time) -> Result<()> {
        if !self.flows.displays.is_empty() {
            self.screens = self.with_screens_at(now, <[_]>::to_vec)?;
        }
        Ok(())
    }
}
