//! Finds the filters that match a topic, in a time that does not grow with their number.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Filter, Level, next_level};

/// Entries by filter.
pub(crate) struct Index<T> {
    /// Those whose filters have no wildcards.
    by_topic: FxHashMap<SmolStr, Vec<T>>,
    /// For the rest, a tree of topic levels, held flat so that a very deep filter needs no deep recursion.
    nodes: Vec<IndexNode<T>>,
    /// The positions of nodes that are no longer in the tree, to use again.
    unused: Vec<usize>,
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

impl<T> IndexNode<T> {
    fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.one.is_none() && self.ending_here.is_empty() && self.taking_the_rest.is_empty()
    }
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { by_topic: FxHashMap::default(), nodes: vec![IndexNode::default()], unused: Vec::new() }
    }
}

impl<T> Index<T> {
    /// The entries held under `filter`, to add to.
    pub(crate) fn entries(&mut self, filter: &Filter) -> &mut Vec<T> {
        if let Some(topic) = filter.as_topic() {
            return self.by_topic.entry(topic.clone()).or_insert_with(|| Vec::with_capacity(1));
        }
        let mut at = 0;
        for level in filter.levels() {
            let fresh = self.unused.last().copied().unwrap_or(self.nodes.len());
            at = match level {
                Level::Exact(text) => *self.nodes[at].exact.entry(text.clone()).or_insert(fresh),
                Level::One(_) => *self.nodes[at].one.get_or_insert(fresh),
                Level::Rest(_) => return &mut self.nodes[at].taking_the_rest,
            };
            if at == fresh && self.unused.pop().is_none() {
                self.nodes.push(IndexNode::default());
            }
        }
        &mut self.nodes[at].ending_here
    }

    /// Takes out those entries under `filter` that are `unwanted`, and then the levels that lead to nothing.
    pub(crate) fn remove(&mut self, filter: &Filter, unwanted: impl Fn(&T) -> bool) {
        self.entries(filter).retain(|entry| !unwanted(entry));
        if let Some(topic) = filter.as_topic() {
            if self.by_topic[topic].is_empty() {
                self.by_topic.remove(topic);
            }
            return;
        }
        let (mut at, mut path) = (0, Vec::new());
        for level in filter.levels() {
            let child = match level {
                Level::Exact(text) => self.nodes[at].exact.get(text).copied(),
                Level::One(_) => self.nodes[at].one,
                Level::Rest(_) => None,
            };
            let Some(child) = child else { break };
            path.push((at, level));
            at = child;
        }
        while self.nodes[at].is_empty()
            && let Some((parent, level)) = path.pop()
        {
            match level {
                Level::Exact(text) => _ = self.nodes[parent].exact.remove(text),
                _ => self.nodes[parent].one = None,
            }
            self.nodes[at] = IndexNode::default();
            self.unused.push(at);
            at = parent;
        }
    }

    /// Visits the entries of every filter that matches.
    pub(crate) fn each_match(&self, topic: &str, mut visit: impl FnMut(&T)) {
        for entry in self.by_topic.get(topic).into_iter().flatten() {
            visit(entry);
        }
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
            // Every other one leaves and comes back, into the nodes that were freed.
            for (at, filter) in filters.iter().enumerate().step_by(2) {
                index.remove(filter, |entry| *entry == at);
            }
            for (at, filter) in filters.iter().enumerate().step_by(2).rev() {
                index.entries(filter).push(at);
            }
            let mut found = Vec::new();
            index.each_match(&topic, |at| found.push(*at));
            found.sort();
            prop_assert_eq!(found, (0..filters.len()).filter(|at| filters[*at].matches(&topic)).collect::<Vec<_>>());
            for filter in &filters {
                index.remove(filter, |_| true);
            }
            prop_assert_eq!(index.unused.len(), index.nodes.len() - 1);
            prop_assert!(index.by_topic.is_empty());
        }
    }
}
