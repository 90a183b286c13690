//! Open obligations in the order they opened, with those that have the same digest linked together.
//! Adding one, removing any and finding the next of its kind take the same time however many are open.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A queue whose items can also be found by digest, in several indexes.
pub(super) struct Backlog<T> {
    /// The first is never a gap.
    entries: VecDeque<Option<BacklogEntry<T>>>,
    /// The serial number of the first.
    first: u64,
    count: usize,
    /// For each index: by digest, the oldest and the newest.
    ends: Vec<FxHashMap<u64, (u64, u64)>>,
}

struct BacklogEntry<T> {
    item: T,
    /// One for each index.
    links: SmallVec<[ListLinks; 1]>,
}

/// At either end of its list, an entry is its own neighbour.
#[derive(Clone, Copy)]
struct ListLinks {
    digest: u64,
    older: u64,
    newer: u64,
}

impl<T> Backlog<T> {
    pub(super) fn new(indexes: usize) -> Self {
        Self { entries: VecDeque::new(), first: 0, count: 0, ends: vec![FxHashMap::default(); indexes] }
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    pub(super) fn oldest(&self) -> Option<(u64, &T)> {
        Some((self.first, &self.entries.front()?.as_ref()?.item))
    }

    /// The serial number of each, oldest first.
    pub(super) fn serials(&self) -> impl Iterator<Item = u64> {
        (self.first..).zip(&self.entries).filter(|(_, entry)| entry.is_some()).map(|(serial, _)| serial)
    }

    pub(super) fn oldest_with(&self, index: usize, digest: u64) -> Option<u64> {
        self.ends[index].get(&digest).map(|(oldest, _)| *oldest)
    }

    /// The next that has the same digest.
    pub(super) fn after(&mut self, index: usize, serial: u64) -> Option<u64> {
        Some(self.entry(serial).links[index].newer).filter(|newer| *newer != serial)
    }

    pub(super) fn get(&mut self, serial: u64) -> &mut T {
        &mut self.entry(serial).item
    }

    fn entry(&mut self, serial: u64) -> &mut BacklogEntry<T> {
        self.entries[(serial - self.first) as usize].as_mut().expect("only open entries are linked")
    }

    /// With a digest for each index.
    #[inline(always)]
    pub(super) fn push(&mut self, item: T, digests: &[u64]) {
        let serial = self.first + self.entries.len() as u64;
        let mut links = SmallVec::new();
        for (index, &digest) in digests.iter().enumerate() {
            let older = std::mem::replace(&mut self.ends[index].entry(digest).or_insert((serial, serial)).1, serial);
            if older != serial {
                self.entry(older).links[index].newer = serial;
            }
            links.push(ListLinks { digest, older, newer: serial });
        }
        self.entries.push_back(Some(BacklogEntry { item, links }));
        self.count += 1;
    }

    pub(super) fn remove(&mut self, serial: u64) -> T {
        let entry = self.entries[(serial - self.first) as usize].take().expect("only open entries are removed");
        for (index, &ListLinks { digest, older, newer }) in entry.links.iter().enumerate() {
            match (older == serial, newer == serial) {
                (true, true) => {
                    self.ends[index].remove(&digest);
                }
                (true, false) => {
                    self.entry(newer).links[index].older = newer;
                    self.ends[index].entry(digest).and_modify(|ends| ends.0 = newer);
                }
                (false, true) => {
                    self.entry(older).links[index].newer = older;
                    self.ends[index].entry(digest).and_modify(|ends| ends.1 = older);
                }
                (false, false) => {
                    self.entry(older).links[index].newer = newer;
                    self.entry(newer).links[index].older = older;
                }
            }
        }
        self.count -= 1;
        while self.entries.front().is_some_and(Option::is_none) {
            self.entries.pop_front();
            self.first += 1;
        }
        entry.item
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn it_finds_what_a_search_of_a_plain_list_does(steps in prop::collection::vec((0..5_usize, 0..3_u64, 0..2_u64), 0..60)) {
            let (mut backlog, mut plain) = (Backlog::new(2), Vec::<(u64, [u64; 2])>::new());
            let mut serial = 0;
            for (choice, a, b) in steps {
                if choice < 3 || plain.is_empty() {
                    backlog.push(serial, &[a, b]);
                    plain.push((serial, [a, b]));
                    serial += 1;
                } else {
                    let (gone, _) = plain.remove((a + 3 * b) as usize % plain.len());
                    prop_assert_eq!(backlog.remove(gone), gone);
                }
                prop_assert!(backlog.len() == plain.len() && backlog.serials().eq(plain.iter().map(|entry| entry.0)));
                for (index, digest) in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)] {
                    let linked = std::iter::successors(backlog.oldest_with(index, digest), |at| backlog.after(index, *at));
                    prop_assert!(linked.eq(plain.iter().filter(|entry| entry.1[index] == digest).map(|entry| entry.0)));
                }
            }
        }
    }
}
