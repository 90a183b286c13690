//! Shortest ways through a machine, and where it falls silent.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Automaton, Edge};

impl Automaton {
    /// The fewest edges from one of `starts` that end with a wanted one.
    pub(crate) fn route(&self, starts: &[usize], wanted: impl Fn(&Edge) -> bool) -> Option<Vec<usize>> {
        self.route_with(starts.iter().map(|state| (*state, ())), |(), _| (), |(), edge| wanted(edge))
    }

    /// As `route`, for a search that has to `remember` something of the way so far.
    pub(crate) fn route_with<M: Copy + Eq + Hash>(
        &self,
        starts: impl IntoIterator<Item = (usize, M)>,
        remember: impl Fn(M, &Edge) -> M,
        wanted: impl Fn(M, &Edge) -> bool,
    ) -> Option<Vec<usize>> {
        let mut found: IndexMap<_, Option<(usize, usize)>, FxBuildHasher> =
            starts.into_iter().map(|start| (start, None)).collect();
        let mut next = 0;
        while let Some((&(state, memory), _)) = found.get_index(next) {
            for (number, edge) in self.leaving(state) {
                if wanted(memory, edge) {
                    let back = std::iter::successors(Some((next, number)), |(at, _)| found[*at]);
                    let mut route: Vec<usize> = back.map(|(_, edge)| edge).collect();
                    route.reverse();
                    return Some(route);
                }
                found.entry((edge.to, remember(memory, edge))).or_insert(Some((next, number)));
            }
            next += 1;
        }
        None
    }

    /// Where a run from the start ends.
    pub(crate) fn end_of(&self, edges: &[usize]) -> usize {
        edges.last().map_or(self.start, |edge| self.edges[*edge].to)
    }

    /// The diagram's states that a run from the start enters, the start included.
    pub(crate) fn path(&self, edges: &[usize]) -> impl Iterator<Item = usize> {
        let arrows = edges.iter().filter_map(|edge| self.edges[*edge].arrow);
        std::iter::once(self.states[self.start].drawn).chain(arrows.map(|arrow| self.diagram.arrows[arrow].to))
    }

    /// The states that wait for an input, and those caught for good among internal steps, which look the same.
    pub(crate) fn quiescent(&self) -> Vec<bool> {
        let is_stable = |state| self.leaving(state).all(|(_, edge)| edge.input.is_some());
        let mut escapes: Vec<bool> = (0..self.states.len()).map(is_stable).collect();
        let mut sources = vec![Vec::new(); escapes.len()];
        for edge in self.edges.iter().filter(|edge| edge.input.is_none()) {
            if edge.outputs.is_empty() { sources[edge.to].push(edge.from) } else { escapes[edge.from] = true }
        }
        let mut waiting: Vec<usize> = (0..escapes.len()).filter(|state| escapes[*state]).collect();
        while let Some(state) = waiting.pop() {
            waiting.extend(sources[state].iter().filter(|source| !std::mem::replace(&mut escapes[**source], true)));
        }
        (0..escapes.len()).map(|state| is_stable(state) || !escapes[state]).collect()
    }
}
