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
    /// For each device, the time that its flowing variables are as of. That may be ahead of the run.
    written: Vec<Time>,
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
        let (system_of, written) = (vec![None; devices.len()], vec![Time::ZERO; devices.len()]);
        let mut physics = Self { systems: Vec::new(), system_of, written };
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

    /// Makes a device's flowing variables what they are at any time up to its horizon, if no rule fires before.
    pub(crate) fn move_own(&mut self, devices: &mut [Interpreter], device: usize, to: Time) {
        if let Some(system) = self.system_of[device]
            && std::mem::replace(&mut self.written[device], to) != to
        {
            for (variable, value) in self.systems[system].values_of(device, to) {
                devices[device].overwrite(variable, Value::Float(value));
            }
        }
    }

    /// As `move_own`, and also for what it sees of the devices that it is attached to.
    pub(crate) fn move_all(&mut self, devices: &mut [Interpreter], device: usize, to: Time) -> EvalResult {
        self.move_own(devices, device, to);
        let position = devices[device].view(to).position;
        for attachment in &devices[device].machine().attachments {
            let target = attachment.targets[position];
            self.move_own(devices, target, to);
            let record = devices[target].screen_as_record()?;
            devices[device].overwrite(attachment.variable, record);
        }
        Ok(())
    }

    /// After rules have fired in a device, or in one that it is attached to: ends its system's step at `now`, if they
    /// have changed it. The device must have been moved there.
    pub(crate) fn review(&mut self, devices: &[Interpreter], device: usize, is_present: bool, now: Time) {
        if let Some(system) = self.system_of[device] {
            self.systems[system].review(device, &devices[device], is_present, now);
        }
    }

    /// Begins a system's next step, once the last has ended.
    pub(crate) fn go_on(&mut self, system: usize, devices: &mut [Interpreter], now: Time) -> Result<(), FlowError> {
        for at in 0..self.systems[system].members.len() {
            let member = self.systems[system].members[at];
            self.move_all(devices, member, now).map_err(|error| (member, error))?;
        }
        self.systems[system].go_on(devices, now)
    }
}
