//! The client ids and logins that devices go by, and the bridges that some sit behind.

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::{Fleet, Scenario};
use crate::lang::{At, Diagnostic, Env, Result, Template, suggest};
use crate::mqtt::{ClientId, ClientPattern};

/// The setting's text for each device of the fleet.
fn each(fleet: &Fleet, setting: &At<Template>) -> Result<Vec<(ClientId, SmolStr)>> {
    let text =
        |(position, id)| Ok((ClientId(id), setting.eval(&mut Env { position, ..Env::default() })?.to_string().into()));
    fleet.devices.clone().enumerate().map(text).collect()
}

impl Scenario {
    /// Once every device is declared. `taken` holds the clients' names.
    pub(super) fn assign_connections(&mut self, taken: &mut FxHashSet<SmolStr>) -> Result<()> {
        self.find_bridges()?;
        let mut ids = Vec::new();
        for fleet in &self.fleets {
            if !fleet.machine.connection.login.is_empty() {
                for (position, device) in fleet.devices.clone().enumerate() {
                    self.logins.insert(ClientId(device), fleet.machine.connection.login.of(position)?);
                }
            }
            let Some(setting) = &fleet.machine.connection.client_id else { continue };
            for client in &self.clients[fleet.devices.clone()] {
                taken.remove(&client.name);
            }
            ids.extend(each(fleet, setting)?.into_iter().map(|id| (id, &setting.place)));
        }
        for ((client, id), place) in ids {
            if id.is_empty() || id.len() > 65_535 || id.contains('\0') {
                return Err(place.error("a client id has 1 to 65535 bytes, and no NUL"));
            }
            if !taken.insert(id.clone()) {
                return Err(place.error(format!("two clients would be called `{id}`")).help("in a fleet, use `${i}`"));
            }
            self.clients[client.0].name = id;
            self.clients_by_name.take();
        }
        Ok(())
    }

    fn find_bridges(&mut self) -> Result<()> {
        if self.fleets.iter().all(|fleet| fleet.machine.connection.through.is_none()) {
            return Ok(());
        }
        let devices = self.fleets.iter().flat_map(|fleet| fleet.devices.clone().map(move |id| (id, fleet)));
        let named: FxHashMap<_, _> = devices.map(|(id, fleet)| (&self.clients[id].name, (id, fleet))).collect();
        for fleet in &self.fleets {
            let Some(setting) = &fleet.machine.connection.through else { continue };
            for (device, name) in each(fleet, setting)? {
                let Some((bridge, its_fleet)) = named.get(&name) else {
                    let help = suggest(&name, self.clients.iter().map(|client| &client.name));
                    return Err(setting.place.error(format!("no device is called `{name}`")).maybe_help(help));
                };
                if its_fleet.machine.connection.through.is_some() {
                    return Err(setting.place.error(format!("`{name}` has no connection of its own to share")));
                }
                self.bridges.insert(device, ClientId(*bridge));
            }
        }
        Ok(())
    }

    /// Refuses a fault that names only devices with no link of their own.
    pub(super) fn check_connection(&self, pattern: &ClientPattern) -> Result<()> {
        let mut bridges = self.clients_called(pattern).map(|client| self.bridges.get(&client.id));
        match bridges.next().flatten() {
            Some(bridge) if bridges.all(|bridge| bridge.is_some()) => {
                let help =
                    format!("name its bridge, `{}`, and narrow the fault with `topic`", self.clients[bridge.0].name);
                Err(Diagnostic::new(format!("`{pattern}` has no connection of its own for a fault to act on"))
                    .help(help))
            }
            _ => Ok(()),
        }
    }
}
