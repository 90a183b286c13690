//! Keeps flowing quantities up with the run, and stops the run wherever a rule or a judge would notice them.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Devices, during};
use crate::device::{Interpreter, Machine, Physics, Stimulus, first_change};
use crate::engine::Tick;
use crate::engine::queue::Task;
use crate::judge::{TestAction, Tests};
use crate::lang::{Env, Result, Time, Value};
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
    /// The devices whose screens flow.
    displays: Vec<usize>,
    next_expectation: Time,
    unsure_systems: IndexSet<usize, FxBuildHasher>,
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
            flows.physics.catch_up(devices, id, Time::ZERO)?;
            let machine = devices[id].machine();
            if has_conditions(machine) || machine.flow.is_some() {
                for (_, target) in devices[id].attached() {
                    flows.feeling[target].push(id);
                }
            }
            let flowing = || machine.shows.iter().filter(|(_, shown)| machine.flows(shown));
            let is_watched = has_conditions(machine) || flowing().any(|(_, shown)| shown.has_comparison());
            flows.crossings.push(if is_watched && machine.is_physical() { Some(Time::NEVER) } else { None });
            if flowing().next().is_some() {
                flows.displays.push(id);
            }
            flows.doubt(id);
        }
        Ok(flows)
    }

    pub(super) fn exist(&self) -> bool {
        !self.feeling.is_empty()
    }

    /// Its rates, and its conditions, may not be what they were.
    fn doubt(&mut self, device: usize) {
        self.unsure_systems.extend(self.physics.system_of(device));
        self.unsure_devices.insert(device);
    }
}

impl Devices<'_> {
    /// Makes a device's variables right for this instant.
    pub(super) fn catch_up(&mut self, id: ClientId, tick: &Tick) -> Result<()> {
        if !self.flows.exist() {
            return Ok(());
        }
        let caught_up = self.flows.physics.catch_up(&mut self.interpreters, id.0, tick.now());
        caught_up.map_err(|error| during(&error, tick.name(id), tick.now()))
    }

    /// Before a device reacts: it catches up, and the screens that it reads are reported as it finds them.
    pub(super) fn take_bearings(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        let targets: Vec<usize> = self.interpreters[id.0].attached().map(|(_, target)| target).collect();
        for device in targets.into_iter().chain([id.0]).map(ClientId) {
            self.catch_up(device, tick)?;
            if self.has_started && self.flows.physics.system_of(device.0).is_some() {
                self.refresh_screen(device, tick)?;
            }
        }
        Ok(())
    }

    /// After a device's rules have fired, or its power has changed.
    pub(super) fn make_felt(&mut self, id: ClientId, tick: &mut Tick) {
        self.flows.doubt(id.0);
        for at in 0..self.flows.feeling[id.0].len() {
            let other = self.flows.feeling[id.0][at];
            self.flows.doubt(other);
            if has_conditions(self.interpreters[other].machine()) {
                tick.queue.push(tick.now(), Task::Flow(FlowTask::Felt(other)));
            }
        }
    }

    pub(in crate::engine) fn flow(&mut self, task: FlowTask, tick: &mut Tick) -> Result<()> {
        match task {
            FlowTask::Step(system) if self.flows.physics.end_of_step(system) == tick.now() => {
                self.flows.unsure_systems.insert(system);
                for at in 0..self.flows.physics.members(system).len() {
                    let member = ClientId(self.flows.physics.members(system)[at]);
                    self.catch_up(member, tick)?;
                    self.refresh_screen(member, tick)?;
                }
                Ok(())
            }
            FlowTask::Crossing(device) if self.flows.crossings[device] != Some(tick.now()) => Ok(()),
            FlowTask::Crossing(device) | FlowTask::Felt(device) if self.has_started => {
                self.flows.unsure_devices.insert(device);
                self.react(ClientId(device), Stimulus::Change, None, tick)
            }
            _ => Ok(()),
        }
    }

    /// Calls `read` with the screens as they are, or will be, at `at`. Nobody else is told of them.
    fn with_screens_at<T>(&mut self, at: Time, read: impl FnOnce(&[Vec<Value>]) -> T) -> Result<T> {
        let mut screens = Vec::new();
        for device in &self.flows.displays {
            screens.push(self.flows.physics.screen_at(&self.interpreters, *device, at)?);
        }
        let mut swap = |reported: &mut [Vec<Value>]| {
            for (device, screen) in self.flows.displays.iter().zip(&mut screens) {
                std::mem::swap(&mut reported[*device], screen);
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
            return Ok(tests.advance(now, &self.screens, self.revision, actions)?);
        }
        self.revision += 1;
        let revision = self.revision;
        Ok(self.with_screens_at(now, |screens| tests.advance(now, screens, revision, actions))??)
    }

    /// At an instant that has no events left: starts new steps, and finds where conditions will next turn.
    pub(in crate::engine) fn look_ahead(&mut self, tick: &mut Tick) -> Result<()> {
        if !self.flows.exist() {
            return Ok(());
        }
        let now = tick.now();
        while let Some(system) = self.flows.unsure_systems.pop() {
            self.go_on(system, tick)?;
        }
        while let Some(device) = self.flows.unsure_devices.pop() {
            if let Some(known) = self.flows.crossings[device] {
                let turn = self.next_crossing(device, now);
                self.flows.crossings[device] = Some(turn.unwrap_or(Time::NEVER));
                if let Some(turn) = turn.filter(|turn| *turn != known) {
                    tick.queue.push(turn, Task::Flow(FlowTask::Crossing(device)));
                }
            }
        }
        for device in self.contracts.due_by(now) {
            self.catch_up(device, tick)?;
        }
        let horizon = self.flows.displays.iter().map(|device| self.flows.physics.horizon(*device)).min();
        if let Some(horizon) = horizon
            && tick.tests.watch_screens()
        {
            // A screen that cannot be worked out counts as a turn, and is reported when the run comes to it.
            let turn = first_change(now, horizon, |at, gaps| {
                self.with_screens_at(at, |screens| tick.tests.note_gaps(at, screens, gaps)).unwrap_or_default()
            });
            if let Some(turn) = turn.filter(|turn| *turn != self.flows.next_expectation) {
                self.flows.next_expectation = turn;
                tick.queue.push(turn, Task::Flow(FlowTask::Expectation));
            }
        }
        Ok(())
    }

    fn go_on(&mut self, system: usize, tick: &mut Tick) -> Result<()> {
        let (now, planned) = (tick.now(), self.flows.physics.end_of_step(system));
        for at in 0..self.flows.physics.members(system).len() {
            self.catch_up(ClientId(self.flows.physics.members(system)[at]), tick)?;
        }
        let Flows { physics, feeling, unsure_devices, .. } = &mut self.flows;
        let has_begun = physics.go_on(system, &self.interpreters, |device| self.presences[device].is_present, now);
        if has_begun.map_err(|(device, error)| during(&error, tick.name(ClientId(device)), now))? {
            for member in physics.members(system) {
                unsure_devices.extend(feeling[*member].iter().chain([member]));
            }
            if physics.end_of_step(system) != planned {
                tick.queue.push(physics.end_of_step(system), Task::Flow(FlowTask::Step(system)));
            }
        }
        Ok(())
    }

    fn next_crossing(&self, id: usize, now: Time) -> Option<Time> {
        let (physics, device) = (&self.flows.physics, &self.interpreters[id]);
        let horizon = device.attached().map(|(_, target)| physics.horizon(target)).fold(physics.horizon(id), Time::min);
        if horizon == Time::NEVER {
            return None;
        }
        first_change(now, horizon, |at, gaps| {
            if let Ok(variables) = &physics.variables_at(&self.interpreters, id, at) {
                let env = &mut Env { variables, ..device.view(at) };
                device.note_gaps(env, gaps);
                self.contracts.note_gaps(ClientId(id), device, env, gaps);
            }
        })
    }

    /// Makes the screens right for the run's last instant.
    pub(in crate::engine) fn finish(&mut self, now: Time) -> Result<()> {
        for device in &self.flows.displays {
            self.screens[*device] = self.flows.physics.screen_at(&self.interpreters, *device, now)?;
        }
        Ok(())
    }
}
