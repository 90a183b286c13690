//! What the searches of automata and of sets of their states have in common.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

/// The nodes of a search in the order found. Each but a start has its parent's number, and the step from there.
pub(super) type Found<N, S> = IndexMap<N, Option<(usize, S)>, FxBuildHasher>;

/// In the order that they were reached.
pub(super) type Reached = IndexSet<usize, FxBuildHasher>;

/// The steps from a start to the node with this number.
pub(super) fn steps_to<N, S: Clone>(found: &Found<N, S>, node: usize) -> Vec<S> {
    let back = std::iter::successors(found[node].as_ref(), |(parent, _)| found[*parent].as_ref());
    let mut steps: Vec<S> = back.map(|(_, step)| step.clone()).collect();
    steps.reverse();
    steps
}

/// The starts and every state that they lead to, nearest first.
pub(super) fn closure<I: Iterator<Item = usize>>(
    starts: impl IntoIterator<Item = usize>,
    after: impl Fn(usize) -> I,
) -> Reached {
    let (mut states, mut next) = (IndexSet::from_iter(starts), 0);
    while let Some(&state) = states.get_index(next) {
        states.extend(after(state));
        next += 1;
    }
    states
}

/// In order, and each once.
pub(super) fn sorted_set<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

/// Each row followed by each of `ends`.
pub(super) fn extended<T: Clone>(rows: &[Vec<T>], ends: &[T]) -> impl Iterator<Item = Vec<T>> {
    rows.iter().flat_map(move |row| ends.iter().map(move |end| [row, std::slice::from_ref(end)].concat()))
}
