//! The clients that monitors name, and that no client of the run has yet turned out to be.

use indexmap::IndexMap;
use smol_str::SmolStr;

use crate::lang::{At, Diagnostic};
use crate::mqtt::{ClientInfo, ClientPattern};

/// The most names that a misspelt one is compared with.
const MOST_HINTS: usize = 1000;

/// A monitor that names one of these has nothing to judge.
pub(super) struct UnseenClients<'s> {
    names: Vec<&'s At<ClientPattern>>,
    /// A client of each kind that there has been, for a hint.
    seen: IndexMap<SmolStr, ClientInfo>,
}

impl<'s> UnseenClients<'s> {
    pub(super) fn new(names: impl Iterator<Item = &'s At<ClientPattern>>, declared: &[ClientInfo]) -> Self {
        let mut unseen = Self { names: names.collect(), seen: IndexMap::new() };
        for client in declared {
            unseen.see(client);
        }
        unseen
    }

    #[inline]
    pub(super) fn see(&mut self, client: &ClientInfo) {
        if !self.names.is_empty() {
            self.note(client);
        }
    }

    #[cold]
    fn note(&mut self, client: &ClientInfo) {
        self.names.retain(|name| !name.is(client));
        if self.seen.len() < MOST_HINTS {
            self.seen.entry(client.kind.clone()).or_insert_with(|| client.clone());
        }
    }

    /// `None` once a client has had this name.
    pub(super) fn warning(&self, name: &At<ClientPattern>) -> Option<Diagnostic> {
        self.names.iter().find(|unseen| unseen.value == name.value)?;
        let seen: Vec<ClientInfo> = self.seen.values().cloned().collect();
        Some(name.place.error(format!("no client is called `{}`", name.value)).maybe_help(name.hint_among(&seen)))
    }
}
