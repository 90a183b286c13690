//! Finds the faults or monitors that may concern a client and a topic, in a time that does not grow with the rest.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{ClientInfo, ClientPattern, Publication};
use crate::lang::{Filter, Index, PerTopic};

/// Entries, each filed under a client and a topic filter, or under only one or neither. One that is filed under a glob
/// is found for every client.
pub(crate) struct Directory<T> {
    anyone: Shelf<T>,
    /// What that shelf has for each topic.
    known: PerTopic<T>,
    named: IndexMap<SmolStr, Shelf<T>, FxBuildHasher>,
    /// By client id, for the last client that had it.
    shelves_of: Vec<Option<(Rc<ClientInfo>, ShelfNumbers)>>,
    found: Vec<T>,
}

/// Positions in `Directory::named`.
type ShelfNumbers = SmallVec<[u32; 2]>;

struct Shelf<T> {
    on_any_topic: Vec<T>,
    by_topic: Option<Box<Index<T>>>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { on_any_topic: Vec::new(), by_topic: None }
    }
}

impl<T: Copy> Shelf<T> {
    fn list(&self, topic: &str, found: &mut Vec<T>) {
        found.extend(&self.on_any_topic);
        if let Some(index) = &self.by_topic {
            index.each_match(topic, |entry| found.push(*entry));
        }
    }
}

impl<T> Default for Directory<T> {
    fn default() -> Self {
        let (anyone, known, named) = Default::default();
        Self { anyone, known, named, shelves_of: Vec::new(), found: Vec::new() }
    }
}

impl<T: Copy + Ord> Directory<T> {
    pub(crate) fn add(&mut self, clients: Option<&ClientPattern>, topics: Option<&Filter>, entry: T) {
        let shelf = match clients.and_then(ClientPattern::as_name) {
            Some(name) => self.named.entry(name.clone()).or_default(),
            None => &mut self.anyone,
        };
        match topics {
            Some(filter) => shelf.by_topic.get_or_insert_default().entries(filter).push(entry),
            None => shelf.on_any_topic.push(entry),
        }
        self.known.clear();
        self.shelves_of.clear();
    }

    /// The entries for this message, in order.
    #[inline(always)]
    pub(crate) fn find(&mut self, client: Option<&Rc<ClientInfo>>, message: &Publication) -> &[T] {
        let general = self.known.find(message.topic_id, |all| {
            let start = all.len();
            self.anyone.list(&message.topic, all);
            all[start..].sort_unstable();
            true
        });
        match client {
            Some(client) if !self.named.is_empty() => self.with_named(general, client, &message.topic),
            _ => &self.known[general],
        }
    }

    #[inline(never)]
    fn with_named(&mut self, general: Range<usize>, client: &Rc<ClientInfo>, topic: &SmolStr) -> &[T] {
        if !matches!(self.shelves_of.get(client.id.0), Some(Some((known, _))) if Rc::ptr_eq(known, client)) {
            self.meet(client);
        }
        let Some((_, shelves)) = self.shelves_of[client.id.0].as_ref().filter(|(_, own)| !own.is_empty()) else {
            return &self.known[general];
        };
        self.found.clear();
        self.found.extend(&self.known[general]);
        for &shelf in shelves {
            self.named[shelf as usize].list(topic, &mut self.found);
        }
        self.found.sort_unstable();
        &self.found
    }

    #[cold]
    fn meet(&mut self, client: &Rc<ClientInfo>) {
        let shelves = client.names().filter_map(|name| Some(self.named.get_index_of(name)? as u32)).collect();
        self.shelves_of.resize(self.shelves_of.len().max(client.id.0 + 1), None);
        self.shelves_of[client.id.0] = Some((client.clone(), shelves));
    }

    /// The entries for this client that are filed under no topic, in order.
    pub(crate) fn about(&self, client: &ClientInfo) -> SmallVec<[T; 4]> {
        let mut found = SmallVec::from_slice(&self.anyone.on_any_topic);
        if !self.named.is_empty() {
            for shelf in client.names().filter_map(|name| self.named.get(name)) {
                found.extend_from_slice(&shelf.on_any_topic);
            }
            found.sort_unstable();
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mqtt::{ClientId, Registry, Role};

    #[test]
    fn entries_are_found_by_client_and_by_topic() {
        let mut directory = Directory::default();
        let entries = [
            (Some("fan-1"), None),
            (None, Some("a/+")),
            (Some("fan"), Some("a/b")),
            (Some("f*"), Some("c")),
            (Some("pump"), Some("#")),
            (None, None),
        ];
        for (number, (client, topics)) in entries.into_iter().enumerate() {
            let topics = topics.map(|text| Filter::parse(text).unwrap());
            directory.add(client.map(ClientPattern::new).as_ref(), topics.as_ref(), number);
        }
        // The clients of a trace all have one id.
        let [fan, pump] = [("fan-1", "fan"), ("pump", "pump")].map(|(name, kind)| {
            let (name, kind) = (name.into(), kind.into());
            Rc::new(ClientInfo { id: ClientId(0), name, kind, role: Role::Device, instance: None })
        });
        let mut registry = Registry::of(&["sender"]);
        for _ in 0..2 {
            let mut find = |client, topic| directory.find(client, &registry.message(topic, "", 0).body).to_vec();
            assert_eq!(find(Some(&fan), "a/b"), [0, 1, 2, 5]);
            assert_eq!(find(Some(&pump), "a/b"), [1, 4, 5]);
            assert_eq!(find(Some(&pump), "$x"), [5]);
            assert_eq!(find(None, "c"), [3, 5]);
        }
        assert_eq!(directory.about(&fan)[..], [0, 5]);
    }
}
