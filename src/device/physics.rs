//! What happens between events: variables flow, and attached devices read each other.

mod compile;
mod crossing;
mod step;
mod system;
mod tape;

use super::{Interpreter, Machine};
use crate::lang::{EvalResult, Time, Value};
use compile::Source;
use system::{FlowError, System};

pub(crate) use crossing::first_change;

/// A device's machine, and its position in its fleet.
#[derive(Clone, Copy)]
struct Placed<'m> {
    machine: &'m Machine,
    position: usize,
}

impl Placed<'_> {
    /// The device that a variable stands for, if it is an attachment.
    fn target(self, variable: usize) -> Option<usize> {
        let attachment = self.machine.attachments.iter().find(|attachment| attachment.variable == variable)?;
        Some(attachment.targets[self.position])
    }
}

/// Every flow of a run. Devices and systems go by their numbers.
#[derive(Default)]
pub(crate) struct Physics<'m> {
    systems: Vec<System<'m>>,
    system_of: Vec<Option<usize>>,
}

impl<'m> Physics<'m> {
    /// From each fleet's machine and size. It refuses a rate that it cannot follow.
    pub(crate) fn new(fleets: impl Iterator<Item = (&'m Machine, usize)>) -> EvalResult<Self> {
        let placed = fleets.flat_map(|(machine, count)| (0..count).map(move |position| Placed { machine, position }));
        let devices: Vec<Placed> = placed.collect();
        let mut neighbours = vec![Vec::new(); devices.len()];
        for (device, placed) in devices.iter().enumerate() {
            for (_, expression) in placed.machine.rates() {
                let mut unvisited = vec![&expression.root];
                while let Some(expr) = unvisited.pop() {
                    if let Some(other) = (Source { device, expression }).flowing_elsewhere(expr, &devices) {
                        neighbours[device].push(other.device);
                        neighbours[other.device].push(device);
                    }
                    unvisited.extend(expr.operands());
                }
            }
        }
        let mut physics = Self { systems: Vec::new(), system_of: vec![None; devices.len()] };
        for first in (0..devices.len()).filter(|device| devices[*device].machine.flow.is_some()) {
            let (mut members, mut waiting) = (Vec::new(), vec![first]);
            while let Some(device) = waiting.pop() {
                if physics.system_of[device].is_none() {
                    physics.system_of[device] = Some(physics.systems.len());
                    members.push(device);
                    waiting.extend(&neighbours[device]);
                }
            }
            if !members.is_empty() {
                members.sort_unstable();
                physics.systems.push(System::new(members, &devices)?);
            }
        }
        Ok(physics)
    }

    pub(crate) fn system_of(&self, device: usize) -> Option<usize> {
        self.system_of[device]
    }

    pub(crate) fn members(&self, system: usize) -> &[usize] {
        &self.systems[system].members
    }

    /// When a system's step ends.
    pub(crate) fn end_of_step(&self, system: usize) -> Time {
        self.systems[system].to
    }

    /// Until when a device's own variables are known.
    pub(crate) fn horizon(&self, device: usize) -> Time {
        self.system_of[device].map_or(Time::NEVER, |system| self.systems[system].to)
    }

    /// Brings a device's variables, and what it sees of those that it is attached to, up to `now`.
    pub(crate) fn catch_up(&mut self, devices: &mut [Interpreter], device: usize, now: Time) -> EvalResult {
        if let Some(system) = self.system_of[device].map(|system| &mut self.systems[system])
            && std::mem::replace(&mut system.written, now) != now
        {
            for (member, variable, value) in system.values(now) {
                devices[member].overwrite(variable, Value::Float(value));
            }
        }
        let position = devices[device].view(now).position;
        for attachment in &devices[device].machine().attachments {
            let record = self.record_at(devices, attachment.targets[position], now)?;
            devices[device].overwrite(attachment.variable, record);
        }
        Ok(())
    }

    /// Begins a system's next step, if it needs one, and says whether it did. Its members must have caught up.
    pub(crate) fn go_on(
        &mut self,
        system: usize,
        devices: &[Interpreter],
        is_present: impl Fn(usize) -> bool,
        now: Time,
    ) -> Result<bool, FlowError> {
        self.systems[system].go_on(devices, is_present, now)
    }

    fn own_variables_at(&self, devices: &[Interpreter], device: usize, at: Time) -> Vec<Value> {
        let mut variables = devices[device].memory().1.to_vec();
        if let Some(system) = self.system_of[device].map(|system| &self.systems[system])
            && system.written != at
        {
            for (variable, value) in system.values_of(device, at) {
                variables[variable] = Value::Float(value);
            }
        }
        variables
    }

    /// A device's variables at any time up to its horizon and those of its attachments, if no rule fires before.
    pub(crate) fn variables_at(&self, devices: &[Interpreter], device: usize, at: Time) -> EvalResult<Vec<Value>> {
        let mut variables = self.own_variables_at(devices, device, at);
        for (variable, target) in devices[device].attached() {
            variables[variable] = self.record_at(devices, target, at)?;
        }
        Ok(variables)
    }

    /// What a device shows at any time up to its horizon, if no rule fires before.
    pub(crate) fn screen_at(&self, devices: &[Interpreter], device: usize, at: Time) -> EvalResult<Vec<Value>> {
        devices[device].screen_with(&self.own_variables_at(devices, device, at))
    }

    fn record_at(&self, devices: &[Interpreter], device: usize, at: Time) -> EvalResult<Value> {
        let names = devices[device].machine().shows.iter().map(|(name, _)| name.clone());
        Ok(Value::Record(names.zip(self.screen_at(devices, device, at)?).collect()))
    }
}
