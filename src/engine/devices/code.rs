//! Makes and calls the devices that are written in Rust.

use super::Devices;
use crate::device::Stimulus;
use crate::engine::Tick;
use crate::lang::{Diagnostic, Result};
use crate::mqtt::ClientId;
use crate::scenario::Scenario;

impl Devices<'_> {
    /// Gives a device that is as new its code, if it has any.
    pub(super) fn plug(&mut self, id: ClientId, scenario: &Scenario) -> Result<()> {
        let Some(fleet) = scenario.fleets.iter().find(|fleet| fleet.devices.contains(&id.0)) else { return Ok(()) };
        let Some(make) = &fleet.code else { return Ok(()) };
        let code = make(id.0 - fleet.devices.start);
        let subscribed = self.interpreters[id.0].subscribe_for(&*code);
        self.code.insert(id, code);
        subscribed.map_err(|why| Diagnostic::new(why).context(format_args!("in {}", scenario.clients[id.0].name)))
    }

    pub(super) fn consult(&mut self, id: ClientId, stimulus: Option<Stimulus>, tick: &Tick) -> Result<()> {
        let Some(code) = self.code.get_mut(&id) else { return Ok(()) };
        let consulted = self.interpreters[id.0].consult(&mut **code, stimulus, tick.now(), &mut self.reaction);
        consulted.map_err(|why| Diagnostic::new(why).context(format_args!("in {} at {}", tick.name(id), tick.now())))
    }
}
