//! The filters that one session has subscribed to.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::lang::Filter;
use crate::mqtt::SharedFilter;

/// Beyond this many, a search is quicker than a scan.
const MOST_SCANNED: usize = 16;

/// A set that takes little room while it is small, as nearly all are.
pub(super) enum Filters {
    Few(Vec<SharedFilter>),
    Many(BTreeSet<SharedFilter>),
}

impl Default for Filters {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Filters {
    /// Says whether it is new.
    pub(super) fn add(&mut self, topics: &SharedFilter) -> bool {
        match self {
            Self::Many(all) => return all.insert(topics.clone()),
            Self::Few(all) if all.contains(topics) => return false,
            Self::Few(all) if all.len() == MOST_SCANNED => {
                *self = Self::Many(all.drain(..).chain([topics.clone()]).collect())
            }
            Self::Few(all) => {
                all.reserve_exact(1);
                all.push(topics.clone());
            }
        }
        true
    }

    /// Says whether it was there.
    pub(super) fn remove(&mut self, topics: &SharedFilter) -> bool {
        match self {
            Self::Few(all) => all.extract_if(.., |known| known == topics).count() > 0,
            Self::Many(all) => all.remove(topics),
        }
    }

    /// Whether it has this filter, in a group or not.
    pub(super) fn has(&self, filter: &Filter) -> bool {
        let is_it = |known: &SharedFilter| known.filter == *filter;
        match self {
            Self::Few(all) => all.iter().any(is_it),
            Self::Many(all) => {
                let first = SharedFilter { filter: filter.clone(), group: None };
                all.range((Bound::Included(first), Bound::Unbounded)).next().is_some_and(is_it)
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &SharedFilter> {
        let (few, many) = match self {
            Self::Few(all) => (&all[..], None),
            Self::Many(all) => (&[][..], Some(all)),
        };
        few.iter().chain(many.into_iter().flatten())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_and_many_behave_alike() {
        let shared = |number: usize, group: Option<&str>| SharedFilter {
            filter: Filter::parse(&format!("a/{number}")).unwrap(),
            group: group.map(Into::into),
        };
        for count in [3, MOST_SCANNED, 40] {
            let mut filters = Filters::default();
            assert!((0..count).all(|number| filters.add(&shared(number, None))));
            assert!(!filters.add(&shared(1, None)) && filters.add(&shared(1, Some("g"))));
            assert!(filters.remove(&shared(1, None)) && !filters.remove(&shared(1, None)));
            assert!(filters.has(&shared(1, None).filter) && filters.iter().count() == count);
            assert!(filters.remove(&shared(1, Some("g"))) && !filters.has(&shared(1, None).filter));
        }
    }
}
