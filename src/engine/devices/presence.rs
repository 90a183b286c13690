//! Devices that a test adds and removes, or that a fault reboots. One that is off shows its starting values,
//! except that a quantity goes on flowing while its device has no power.

use super::{Devices, during};
use crate::device::{Interpreter, Power};
use crate::engine::Tick;
use crate::judge::Change;
use crate::lang::{At, Dice, Result, Time};
use crate::mqtt::{Client, ClientId, EventKind};

/// Whether a device is switched on, and how often it has been switched off. Its timers die with each removal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::engine) struct Presence {
    pub(super) is_present: bool,
    has_power: bool,
    removals: u32,
}

impl Presence {
    pub(super) fn new(is_present: bool) -> Self {
        Self { is_present, has_power: true, removals: 0 }
    }

    pub(super) fn is_on(self) -> bool {
        self.is_present && self.has_power
    }
}

impl<'s> Devices<'s> {
    pub(in crate::engine) fn change(&mut self, change: &At<Change>, tick: &mut Tick) -> Result<()> {
        let mut open = change.devices.iter().copied().filter(|id| self.presences[id.0].is_present != change.joins);
        let none = |how| change.place.error(format!("at {}, there is no such device that is {how}", tick.now()));
        if change.joins {
            let help = "keep some in reserve, with a `present:` that is less than `count:`";
            self.add(open.next().ok_or_else(|| none("absent").help(help))?, tick)
        } else {
            self.remove(open.next_back().ok_or_else(|| none("present"))?, change.says_goodbye, tick)
        }
    }

    pub(in crate::engine) fn set_power(&mut self, id: ClientId, has_power: bool, tick: &mut Tick) -> Result<()> {
        if self.interpreters[id.0].machine().is_only_physical() {
            return Ok(());
        }
        let had_power = std::mem::replace(&mut self.presences[id.0].has_power, has_power);
        if has_power {
            self.interrupted.remove(&id);
        }
        if !self.presences[id.0].is_present || had_power == has_power {
            return Ok(());
        }
        if has_power {
            return self.start_afresh(id, tick);
        }
        if self.interpreters[id.0].logs_playing() > 0 {
            self.interrupted.insert(id);
        }
        self.switch_off(id, tick)?;
        // What its last moments led to must not reach it once it is on again.
        self.take_arrivals(tick)
    }

    fn add(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        tick.emit(id, EventKind::Acted("add"))?;
        self.presences[id.0].is_present = true;
        if self.presences[id.0].has_power { self.start_afresh(id, tick) } else { Ok(()) }
    }

    fn start_afresh(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        self.catch_up(id, tick)?;
        match self.interpreters[id.0].first_sleep().map_err(|error| during(&error, tick.name(id), tick.now()))? {
            Some(Power::Sleep(length)) => tick.sleep(id, length)?,
            _ => tick.call_client(id, Client::wake)?,
        }
        self.switch_on(id, tick)
    }

    fn remove(&mut self, id: ClientId, says_goodbye: bool, tick: &mut Tick) -> Result<()> {
        tick.emit(id, EventKind::Acted("remove"))?;
        self.presences[id.0].is_present = false;
        if !self.presences[id.0].has_power {
            return Ok(());
        }
        self.catch_up(id, tick)?;
        let withdrawal = self.interpreters[id.0].withdrawal(tick.now());
        let withdrawal = withdrawal.map_err(|error| during(&error, tick.name(id), tick.now()))?;
        if says_goodbye {
            if let Some(withdrawal) = withdrawal {
                tick.publish(id, withdrawal, None)?;
            }
            tick.sleep(id, None)?;
        }
        self.switch_off(id, tick)
    }

    fn switch_off(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        self.catch_up(id, tick)?;
        let (scenario, now, device) = (tick.scenario, tick.now(), &mut self.interpreters[id.0]);
        let (name, machine) = (&scenario.clients[id.0].name, device.machine());
        tick.call_client(id, Client::power_off)?;
        self.presences[id.0].removals += 1;
        let removals = self.presences[id.0].removals;
        self.logs_playing -= device.logs_playing();
        self.contracts.forget(id, machine);
        let (view, dice) = (device.view(Time::ZERO), Dice::stream(self.seed, &["device", name, &removals.to_string()]));
        let fresh = Interpreter::new(machine, view.position, view.origin, dice);
        let before = std::mem::replace(device, fresh.map_err(|error| during(&error, name, now))?);
        if self.presences[id.0].is_present {
            device.keep_quantities(&before);
        }
        self.plug(id, scenario)?;
        if self.flows.exist() {
            self.catch_up(id, tick)?;
            self.make_felt(id, tick)?;
        }
        self.refresh_screen(id, tick)
    }
}
