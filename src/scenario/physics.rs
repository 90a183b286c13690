//! The devices that flow or are attached to others, which no fault can touch unless they also speak.

use super::Scenario;
use crate::device::{Machine, Physics};
use crate::lang::{Diagnostic, Result};
use crate::mqtt::{ClientId, ClientInfo};
use crate::network::Fault;

impl Scenario {
    /// As at the start of a run. `None` if no device is physical.
    pub(crate) fn physics(&self) -> Result<Option<Physics<'_>>> {
        if !self.fleets.iter().any(|fleet| fleet.machine.is_physical()) {
            return Ok(None);
        }
        Ok(Some(Physics::new(self.fleets.iter().map(|fleet| (&fleet.machine, fleet.devices.len())))?))
    }

    fn machine_of(&self, device: ClientId) -> Option<&Machine> {
        self.fleets.iter().find(|fleet| fleet.devices.contains(&device.0)).map(|fleet| &fleet.machine)
    }

    /// Whether it is a device that has no use for the broker.
    pub(crate) fn never_connects(&self, device: ClientId) -> bool {
        self.machine_of(device).is_some_and(|machine| machine.connection.is_unused)
    }

    /// Whether the thing that a device shows under this name changes between events.
    pub(crate) fn flows(&self, device: ClientId, name: &str) -> bool {
        let Some(machine) = self.machine_of(device) else { return false };
        machine.shows.iter().any(|(own, shown)| own == name && machine.flows(shown))
    }

    pub(super) fn check_physical_fault(&self, fault: &Fault) -> Result<()> {
        let Some(pattern) = fault.client() else { return Ok(()) };
        let is_physical = |client: &ClientInfo| self.machine_of(client.id).is_some_and(Machine::is_only_physical);
        let mut named = self.clients_called(pattern).peekable();
        if named.peek().is_some() && named.all(is_physical) {
            let error = Diagnostic::new(format!("`{pattern}` is not on the network, in the fault `{fault}`"));
            return Err(error.help("no fault touches a physical link: name a device that sends or receives"));
        }
        Ok(())
    }
}
