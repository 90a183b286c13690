//! Devices that a test adds and removes. One that is absent is switched off, and shows its starting values.

use super::{Stage, during};
use crate::device::Interpreter;
use crate::device::machine::Power;
use crate::engine::Turn;
use crate::engine::hub::Hub;
use crate::judge::Change;
use crate::lang::yaml::At;
use crate::lang::{Dice, Result, Time};
use crate::mqtt::{ClientId, EventKind};

/// Whether a device is switched on, and how often it has been switched off. Its alarms are for one such life.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Life {
    pub(super) is_present: bool,
    pub(super) removals: u32,
}

impl<'s> Stage<'s> {
    pub(in crate::engine) fn is_present(&self, id: ClientId) -> bool {
        self.lives[id.0].is_present
    }

    pub(in crate::engine) fn change(
        &mut self,
        change: &At<Change>,
        hub: &mut Hub,
        turn: &mut Turn<'_, 's>,
    ) -> Result<()> {
        let mut open = change.devices.iter().copied().filter(|id| self.lives[id.0].is_present != change.joins);
        match (if change.joins { open.next() } else { open.next_back() }, change.joins) {
            (Some(id), true) => self.add(id, hub, turn),
            (Some(id), false) => self.remove(id, change.says_goodbye, hub, turn),
            (None, true) => Err(change
                .place
                .error(format!("at {}, there is no such device that is absent", turn.now()))
                .help("keep some in reserve, with a `present:` that is less than `count:`")),
            (None, false) => {
                Err(change.place.error(format!("at {}, there is no such device that is present", turn.now())))
            }
        }
    }

    fn add(&mut self, id: ClientId, hub: &mut Hub, turn: &mut Turn<'_, 's>) -> Result<()> {
        turn.tell(id, EventKind::Acted("add"))?;
        self.lives[id.0].is_present = true;
        match self.devices[id.0].first_sleep().map_err(|stuck| during(&stuck, &turn.client(id).name, turn.now()))? {
            Some(Power::Sleep(length)) => hub.sleep(id, length, turn)?,
            _ => hub.wake(id),
        }
        self.switch_on(id, hub, turn)
    }

    fn remove(&mut self, id: ClientId, says_goodbye: bool, hub: &mut Hub, turn: &mut Turn<'_, 's>) -> Result<()> {
        turn.tell(id, EventKind::Acted("remove"))?;
        let (scenario, now, device) = (turn.audience.scenario, turn.now(), &mut self.devices[id.0]);
        let (name, machine) = (&scenario.clients[id.0].name, device.machine());
        if let Some(withdrawal) =
            device.withdrawal(now).map_err(|stuck| during(&stuck, name, now))?.filter(|_| says_goodbye)
        {
            hub.device_sends(id, withdrawal, None, turn)?;
        }
        hub.switch_off(id, says_goodbye, turn)?;
        let removals = self.lives[id.0].removals + 1;
        self.lives[id.0] = Life { is_present: false, removals };
        self.logs_playing -= device.logs_playing();
        self.contracts.forget(id, machine);
        let (view, dice) = (device.view(Time::ZERO), Dice::stream(self.seed, &["device", name, &removals.to_string()]));
        *device =
            Interpreter::new(machine, view.position, view.origin, dice).map_err(|stuck| during(&stuck, name, now))?;
        self.plug(id, scenario)?;
        self.refresh_screen(id, turn)
    }
}
