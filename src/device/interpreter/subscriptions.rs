//! The topics that one device listens on, and which of its rules a message is for.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::lang::{Filter, Index};

/// Beyond this many, an index is worth its room.
pub(super) const MOST_SCANNED: usize = 32;

/// Each `received` rule's number, and after the rules each list of peers', with its topics as they are for this device.
#[derive(Clone, Default)]
pub(super) struct Subscriptions {
    all: Box<[(usize, Filter)]>,
    /// Of positions in `all`.
    index: Option<Arc<Index<usize>>>,
}

impl Subscriptions {
    pub(super) fn new(all: Vec<(usize, Filter)>) -> Self {
        if all.len() <= MOST_SCANNED {
            return Self { all: all.into(), index: None };
        }
        let mut index = Index::default();
        for (position, (_, filter)) in all.iter().enumerate() {
            index.entries(filter).push(position);
        }
        Self { all: all.into(), index: Some(Arc::new(index)) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &(usize, Filter)> {
        self.all.iter()
    }

    #[inline(always)]
    pub(super) fn get(&self, position: usize) -> Option<&(usize, Filter)> {
        self.all.get(position)
    }

    /// The positions of those that match, in order.
    #[inline(always)]
    pub(super) fn matching(&self, topic: &str) -> SmallVec<[usize; 4]> {
        if let Some(index) = &self.index {
            return look_up(index, topic);
        }
        let mut positions = SmallVec::new();
        for (position, (_, filter)) in self.all.iter().enumerate() {
            if filter.matches(topic) {
                positions.push(position);
            }
        }
        positions
    }
}

#[inline(never)]
fn look_up(index: &Index<usize>, topic: &str) -> SmallVec<[usize; 4]> {
    let mut positions = SmallVec::new();
    index.each_match(topic, |position| positions.push(*position));
    positions.sort_unstable();
    positions
}
