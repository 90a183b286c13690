//! Gives a program the addresses of the devices that answer HTTP.

use std::net::{Ipv4Addr, SocketAddr};

use crate::lang::Result;
use crate::live::request::Environment;
use crate::live::{Gateway, Listener};
use crate::mqtt::ClientId;
use crate::scenario::Scenario;

/// The variable that holds the HTTP address of a service or a device.
pub(super) fn url_variable(name: &str, address: SocketAddr) -> (String, String) {
    (format!("MQRIG_URL_{}", name.to_uppercase().replace('-', "_")), format!("http://{address}"))
}

impl Environment {
    /// Opens a port for each such device, at which `client` alone makes its requests.
    pub(super) fn add_http_devices(
        &mut self,
        scenario: &Scenario,
        client: ClientId,
        gateway: &mut Gateway,
    ) -> Result<()> {
        let mut hosts = Vec::new();
        for (name, device) in scenario.http_devices() {
            let listener = Listener::open((Ipv4Addr::LOCALHOST, 0).into())?;
            self.clock.add_port(listener.address.port());
            self.env.push(url_variable(&name, listener.address));
            hosts.push((name.to_lowercase(), Some(listener.address)));
            gateway.listen_for_http(listener, client, device)?;
        }
        if hosts.is_empty() {
            return Ok(());
        }
        self.hosts = self.hosts.iter().cloned().chain(hosts).collect();
        // Most clients would send even a request for this machine to the proxy that their environment names.
        let exempt = ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| std::env::var(name).ok());
        let exempt = match exempt.as_deref() {
            None | Some("") => "127.0.0.1".into(),
            Some("*") => "*".into(),
            Some(others) => format!("{others},127.0.0.1"),
        };
        self.env.extend([("no_proxy".into(), exempt.clone()), ("NO_PROXY".into(), exempt)]);
        Ok(())
    }
}
