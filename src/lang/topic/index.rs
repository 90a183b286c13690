//! Finds the filters that match a topic, in a time that does not grow with their number.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Filter, Level, next_level};

/// A tree of topic levels, held flat so that a very deep filter needs no deep recursion.
pub(crate) struct Index<T> {
    nodes: Vec<IndexNode<T>>,
}

struct IndexNode<T> {
    exact: FxHashMap<SmolStr, usize>,
    one: Option<usize>,
    ending_here: Vec<T>,
    taking_the_rest: Vec<T>,
}

impl<T> Default for IndexNode<T> {
    fn default() -> Self {
        Self { exact: FxHashMap::default(), one: None, ending_here: Vec::new(), taking_the_rest: Vec::new() }
    }
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { nodes: vec![IndexNode::default()] }
    }
}

impl<T> Index<T> {
    /// The entries held under `filter`, to add to or take from.
    pub(crate) fn entries(&mut self, filter: &Filter) -> &mut Vec<T> {
        let mut at = 0;
        for level in filter.levels() {
            let fresh = self.nodes.len();
            at = match level {
                Level::Exact(text) => *self.nodes[at].exact.entry(text.clone()).or_insert(fresh),
                Level::One(_) => *self.nodes[at].one.get_or_insert(fresh),
                Level::Rest(_) => return &mut self.nodes[at].taking_the_rest,
            };
            if at == fresh {
                self.nodes.push(IndexNode::default());
            }
        }
        &mut self.nodes[at].ending_here
    }

    /// Visits the entries of every filter that matches.
    pub(crate) fn each_match(&self, topic: &str, mut visit: impl FnMut(&T)) {
        let mut forks = smallvec::SmallVec::<[_; 4]>::new();
        let mut next = Some((0, Some(topic)));
        while let Some((at, mut rest)) = next.take().or_else(|| forks.pop()) {
            let node = &self.nodes[at];
            let wildcards_match = at != 0 || !topic.starts_with('$');
            if wildcards_match {
                for entry in &node.taking_the_rest {
                    visit(entry);
                }
            }
            let Some(level) = next_level(&mut rest) else {
                for entry in &node.ending_here {
                    visit(entry);
                }
                continue;
            };
            next = node.exact.get(level).map(|child| (*child, rest));
            if wildcards_match && let Some(child) = node.one {
                forks.push((child, rest));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn the_index_finds_what_trying_each_filter_finds(
            filters in prop::collection::vec(r"(a|b|\$s|\+)(/(a|b||\+)){0,2}(/#)?|#", 1..12),
            topic in r"(a|b|\$s)(/(a|b|)){0,3}",
        ) {
            let filters: Vec<_> = filters.iter().map(|text| Filter::parse(text).unwrap()).collect();
            let mut index = Index::default();
            for (at, filter) in filters.iter().enumerate() {
                index.entries(filter).push(at);
            }
            let mut found = Vec::new();
            index.each_match(&topic, |at| found.push(*at));
            found.sort();
            prop_assert_eq!(found, (0..filters.len()).filter(|at| filters[*at].matches(&topic)).collect::<Vec<_>>());
        }
    }
}
