//! The clients that monitors name, and that no client of the run has yet turned out to be.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use crate::lang::{At, Diagnostic};
use crate::mqtt::{ClientInfo, ClientPattern};

/// The most names that a misspelt one is compared with.
const MOST_HINTS: usize = 1000;

/// A monitor that names one of these has nothing to judge.
pub(super) struct UnseenClients<'s> {
    names: FxHashSet<&'s SmolStr>,
    globs: Vec<&'s ClientPattern>,
    /// A client of each kind that there has been, for a hint.
    seen: IndexMap<SmolStr, ClientInfo>,
}

impl<'s> UnseenClients<'s> {
    pub(super) fn new(names: impl Iterator<Item = &'s At<ClientPattern>>, declared: &[ClientInfo]) -> Self {
        let mut unseen = Self { names: FxHashSet::default(), globs: Vec::new(), seen: IndexMap::new() };
        for pattern in names {
            match pattern.as_name() {
                Some(name) => _ = unseen.names.insert(name),
                None => unseen.globs.push(pattern),
            }
        }
        for client in declared {
            unseen.see(client);
        }
        unseen
    }

    #[inline]
    pub(super) fn see(&mut self, client: &ClientInfo) {
        if !self.names.is_empty() || !self.globs.is_empty() {
            self.note(client);
        }
    }

    #[cold]
    fn note(&mut self, client: &ClientInfo) {
        for name in client.names() {
            self.names.remove(name);
        }
        self.globs.retain(|glob| !glob.is(client));
        if self.seen.len() < MOST_HINTS {
            self.seen.entry(client.kind.clone()).or_insert_with(|| client.clone());
        }
    }

    /// `None` once a client has had this name.
    pub(super) fn warning(&self, name: &At<ClientPattern>) -> Option<Diagnostic> {
        if !name.as_name().map_or_else(|| self.globs.contains(&&name.value), |name| self.names.contains(name)) {
            return None;
        }
        let seen: Vec<ClientInfo> = self.seen.values().cloned().collect();
        Some(name.place.error(format!("no client is called `{}`", name.value)).maybe_help(name.hint_among(&seen)))
    }
}
