//! Makes and calls the devices that are written in Rust.

use super::Stage;
use crate::device::Stimulus;
use crate::engine::Turn;
use crate::lang::{Diagnostic, Result};
use crate::mqtt::ClientId;
use crate::scenario::Scenario;

impl Stage<'_> {
    /// Gives a device that is as new its code, if it has any.
    pub(super) fn plug(&mut self, id: ClientId, scenario: &Scenario) -> Result<()> {
        let fleet = scenario.fleets.iter().find(|fleet| fleet.devices.contains(&id.0));
        let Some(code) = fleet.and_then(|fleet| Some(fleet.code.as_ref()?(id.0 - fleet.devices.start))) else {
            return Ok(());
        };
        let subscribed = self.devices[id.0].subscribe_for(&*code);
        self.code.insert(id, code);
        subscribed.map_err(|why| Diagnostic::new(why).context(format_args!("in {}", scenario.clients[id.0].name)))
    }

    pub(super) fn consult(&mut self, id: ClientId, stimulus: Option<Stimulus>, turn: &Turn) -> Result<()> {
        let Some(code) = self.code.get_mut(&id) else { return Ok(()) };
        let consulted = self.devices[id.0].consult(&mut **code, stimulus, turn.now(), &mut self.reaction);
        consulted
            .map_err(|why| Diagnostic::new(why).context(format_args!("in {} at {}", turn.client(id).name, turn.now())))
    }
}
