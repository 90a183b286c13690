//! The devices that answer HTTP, and which faults can act on them.

use smol_str::{SmolStr, format_smolstr};

use super::{Fleet, Scenario};
use crate::lang::{Diagnostic, Result, suggest};
use crate::mqtt::ClientInfo;
use crate::network::{Fault, FaultType, Outage};

/// Each device has one for each service, and one for the tests.
const MOST_PORTS: usize = 2000;

impl Scenario {
    fn http_fleets(&self) -> impl Iterator<Item = &Fleet> {
        self.fleets.iter().filter(|fleet| fleet.machine.http.is_some())
    }

    /// Each with its name in the scenario, whatever its `client_id`.
    pub(crate) fn http_devices(&self) -> impl Iterator<Item = (SmolStr, &ClientInfo)> {
        self.http_fleets().flat_map(|fleet| {
            let name = |at| if fleet.is_numbered { format_smolstr!("{}-{at}", fleet.name) } else { fleet.name.clone() };
            self.clients[fleet.devices.clone()].iter().enumerate().map(move |(at, device)| (name(at), device))
        })
    }

    /// Whether it is a device that answers HTTP and never connects to the broker.
    fn is_http_only(&self, client: &ClientInfo) -> bool {
        self.http_fleets().any(|fleet| fleet.devices.contains(&client.id.0) && fleet.machine.connection.is_unused)
    }

    /// Once the devices and services are declared.
    pub(super) fn check_http_ports(&self) -> Result<()> {
        let ports = self.http_devices().count() * (self.services.len() + 1);
        match self.http_fleets().find_map(|fleet| fleet.machine.http.as_ref()) {
            Some(place) if ports > MOST_PORTS => {
                let error = place.error(format!("HTTP would take {ports} ports, and the limit is {MOST_PORTS}"));
                Err(error.help("each such device takes one for each service and one more: let one answer many paths"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a `fail` that can meet no request, and any other fault that can meet only requests and is not for them.
    pub(super) fn check_http_fault(&self, fault: &Fault) -> Result<()> {
        if fault.fault_type() == FaultType::Fail && !self.http_devices().any(|(_, device)| fault.names(device)) {
            let which = fault.client().map(|pattern| format!(" called `{pattern}`")).unwrap_or_default();
            let names = self.http_fleets().map(|fleet| &fleet.name);
            let meant = fault.client().and_then(|pattern| suggest(&pattern.to_string(), names));
            let error = Diagnostic::new(format!("no device{which} answers HTTP, in the fault `{fault}`"));
            return Err(error.help("name a device that has `http: true`, as in `fail to pager`").maybe_help(meant));
        }
        let Some(pattern) = fault.client() else { return Ok(()) };
        let mut named = self.clients_called(pattern).peekable();
        let is_for_devices = matches!(fault.outage(), Some(Outage::Reboot | Outage::Skew(_)));
        if !fault.suits_requests()
            && !is_for_devices
            && named.peek().is_some()
            && named.all(|client| self.is_http_only(client))
        {
            let error = Diagnostic::new(format!("`{pattern}` speaks only HTTP, and the fault `{fault}` is for MQTT"));
            let help = "use `fail`, `drop` or `delay`, with no `qos`; for an outage, add `after 10s for 1m`";
            return Err(error.help(help));
        }
        Ok(())
    }
}
