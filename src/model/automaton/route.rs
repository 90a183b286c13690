//! Shortest ways through a machine, and where it falls silent.

use std::hash::Hash;

use super::{Automaton, Edge};
use crate::model::search::{Found, Reached, closure, steps_to};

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
        let mut found: Found<_, usize> = starts.into_iter().map(|start| (start, None)).collect();
        let mut next = 0;
        while let Some((&(state, memory), _)) = found.get_index(next) {
            for (number, edge) in self.leaving(state) {
                if wanted(memory, edge) {
                    return Some([steps_to(&found, next), vec![number]].concat());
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
        let speaks = |state| self.leaving(state).any(|(_, edge)| edge.input.is_none() && !edge.outputs.is_empty());
        let escaping = self.leading_to(|state| is_stable(state) || speaks(state), Edge::is_internal);
        (0..self.states.len()).map(|state| is_stable(state) || !escaping.contains(&state)).collect()
    }

    /// The wanted states, and those from which `usable` edges lead to one.
    pub(super) fn leading_to(&self, wanted: impl Fn(usize) -> bool, usable: fn(&Edge) -> bool) -> Reached {
        let mut sources = vec![Vec::new(); self.states.len()];
        for edge in self.edges.iter().filter(|edge| usable(edge)) {
            sources[edge.to].push(edge.from);
        }
        closure((0..self.states.len()).filter(|state| wanted(*state)), |state| sources[state].iter().copied())
    }
}
