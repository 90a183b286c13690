//! Devices that a test adds and removes. One that is absent is switched off, and shows its starting values.

use super::{Devices, during};
use crate::device::{Interpreter, Power};
use crate::engine::Tick;
use crate::judge::Change;
use crate::lang::{At, Dice, Result, Time};
use crate::mqtt::{Client, ClientId, EventKind};

/// Whether a device is switched on, and how often it has been switched off. Its timers die with each removal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Presence {
    pub(super) is_present: bool,
    pub(super) removals: u32,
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

    fn add(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        tick.emit(id, EventKind::Acted("add"))?;
        self.presences[id.0].is_present = true;
        match self.interpreters[id.0].first_sleep().map_err(|error| during(&error, tick.name(id), tick.now()))? {
            Some(Power::Sleep(length)) => tick.sleep(id, length)?,
            _ => tick.call_client(id, Client::wake)?,
        }
        self.switch_on(id, tick)
    }

    fn remove(&mut self, id: ClientId, says_goodbye: bool, tick: &mut Tick) -> Result<()> {
        tick.emit(id, EventKind::Acted("remove"))?;
        let (scenario, now, device) = (tick.scenario, tick.now(), &mut self.interpreters[id.0]);
        let (name, machine) = (&scenario.clients[id.0].name, device.machine());
        let withdrawal = device.withdrawal(now).map_err(|error| during(&error, name, now))?;
        if says_goodbye {
            if let Some(withdrawal) = withdrawal {
                tick.publish(id, withdrawal, None)?;
            }
            tick.sleep(id, None)?;
        }
        tick.call_client(id, Client::power_off)?;
        let removals = self.presences[id.0].removals + 1;
        self.presences[id.0] = Presence { is_present: false, removals };
        self.logs_playing -= device.logs_playing();
        self.contracts.forget(id, machine);
        let (view, dice) = (device.view(Time::ZERO), Dice::stream(self.seed, &["device", name, &removals.to_string()]));
        *device =
            Interpreter::new(machine, view.position, view.origin, dice).map_err(|error| during(&error, name, now))?;
        self.plug(id, scenario)?;
        self.refresh_screen(id, tick)
    }
}
