//! The topics that one device listens on, and which of its rules a message is for.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::lang::{EvalResult, Filter, Index};

/// Beyond this many, an index is worth its room.
const MOST_SCANNED: usize = 32;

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

    /// In the order that they were written.
    #[inline]
    pub(super) fn each_match<'a>(
        &'a self,
        topic: &str,
        mut visit: impl FnMut(usize, &'a Filter) -> EvalResult,
    ) -> EvalResult {
        let Some(index) = &self.index else {
            for (rule, filter) in &self.all {
                if filter.matches(topic) {
                    visit(*rule, filter)?;
                }
            }
            return Ok(());
        };
        let mut positions = SmallVec::<[usize; 4]>::new();
        index.each_match(topic, |position| positions.push(*position));
        positions.sort_unstable();
        for (rule, filter) in positions.iter().map(|position| &self.all[*position]) {
            visit(*rule, filter)?;
        }
        Ok(())
    }
}
