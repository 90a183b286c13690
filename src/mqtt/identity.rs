//! The broker's clients, and how scenarios name them.

use std::fmt;

use smol_str::SmolStr;
use wildmatch::WildMatch;

use crate::lang::suggest;

/// Devices are numbered from 0 in the order they were declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClientId(pub(crate) usize);

/// Who a client is, whether simulated or outside.
#[derive(Clone, Debug)]
pub(crate) struct ClientInfo {
    pub(crate) id: ClientId,
    pub(crate) name: SmolStr,
    /// Its fleet's or its service's name, or else its own.
    pub(crate) kind: SmolStr,
    pub(crate) role: Role,
    /// For one of a fleet of services, and for its connections, which one that is: `plug-3`.
    pub(crate) instance: Option<SmolStr>,
}

/// What a client is to the scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A simulated device, or the client that tests send as.
    Device,
    /// A service, or one of its connections. It holds the id of the service itself.
    Service(ClientId),
    /// An outside client that the scenario does not declare.
    Guest,
}

impl ClientInfo {
    /// Its id and name, as faults count them: a service is one client, whatever ids it picks.
    pub(crate) fn identity(&self) -> (ClientId, &SmolStr) {
        (self.role.service().unwrap_or(self.id), self.label())
    }

    /// All that a scenario may call it, each once.
    pub(crate) fn names(&self) -> impl Iterator<Item = &SmolStr> {
        let kind = Some(&self.kind).filter(|kind| **kind != self.name);
        let instance = self.instance.as_ref().filter(|instance| **instance != self.name && **instance != self.kind);
        [&self.name].into_iter().chain(kind).chain(instance)
    }

    /// As a person knows it: a service by its name in the scenario, whatever id it picks.
    pub(crate) fn label(&self) -> &SmolStr {
        if self.role.service().is_some() { self.instance.as_ref().unwrap_or(&self.kind) } else { &self.name }
    }
}

impl Role {
    pub(crate) fn service(self) -> Option<ClientId> {
        if let Self::Service(service) = self { Some(service) } else { None }
    }
}

/// A client's name, a fleet's name, or a glob of either.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClientPattern {
    text: SmolStr,
    glob: Option<WildMatch>,
}

impl ClientPattern {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.into(), glob: text.contains(['*', '?']).then(|| WildMatch::new(text)) }
    }

    /// `None` for a glob.
    pub(crate) fn as_name(&self) -> Option<&SmolStr> {
        if self.glob.is_some() { None } else { Some(&self.text) }
    }

    pub(crate) fn is(&self, client: &ClientInfo) -> bool {
        let fits = |name: &SmolStr| self.glob.as_ref().map_or_else(|| self.text == *name, |glob| glob.matches(name));
        fits(&client.name) || fits(&client.kind) || client.instance.as_ref().is_some_and(fits)
    }

    /// For a pattern that names none of `clients`, which it may have been meant to.
    pub(crate) fn hint_among(&self, clients: &[ClientInfo]) -> Option<String> {
        let mut kinds: Vec<_> = clients.iter().map(|client| &client.kind).collect();
        kinds.dedup();
        let dashed = self.text.replace('[', "-").replace(']', "");
        let member = clients.iter().any(|client| client.name == dashed).then(|| format!("here, write `{dashed}`"));
        member.or_else(|| suggest(&self.text, kinds))
    }
}

impl fmt::Display for ClientPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
