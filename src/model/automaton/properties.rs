//! The properties that test methods rely on, and the witnesses against them.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{Automaton, Partition};

/// What `mqrig model info` tells of a model.
pub(crate) struct AutomatonProperties {
    pub(crate) complete: PropertyAnswer,
    pub(crate) deterministic: PropertyAnswer,
    pub(crate) minimal: PropertyAnswer,
    pub(crate) reachable: PropertyAnswer,
    pub(crate) strongly_connected: PropertyAnswer,
}

/// Whether a model has a property.
pub(crate) enum PropertyAnswer {
    Yes,
    /// With a witness.
    No(String),
    /// It depends on states that the unfolding did not come to.
    Undecided,
}

impl AutomatonProperties {
    pub(crate) fn of(automaton: &Automaton) -> Self {
        use PropertyAnswer::{No, Undecided, Yes};
        let (state, arrow) = automaton.unreachable();
        if let Some(cut) = &automaton.cut {
            return Self {
                complete: automaton.gap(0..cut.frontier).map_or(Undecided, No),
                deterministic: automaton.nondeterminism().map_or(Undecided, No),
                minimal: Undecided,
                reachable: if state.is_none() && arrow.is_none() { Yes } else { Undecided },
                strongly_connected: automaton.trap(cut.frontier).map_or(Undecided, No),
            };
        }
        let count = automaton.states.len();
        Self {
            complete: automaton.gap(0..count).map_or(Yes, No),
            deterministic: automaton.nondeterminism().map_or(Yes, No),
            minimal: automaton.twins(&automaton.diagram.state_outputs).or(state.clone()).map_or(Yes, No),
            strongly_connected: state.clone().or_else(|| automaton.trap(count)).map_or(Yes, No),
            reachable: state.or(arrow).map_or(Yes, No),
        }
    }
}

impl Automaton {
    /// An input that one of `states` does not specify.
    pub(crate) fn gap(&self, states: impl IntoIterator<Item = usize>) -> Option<String> {
        states.into_iter().find_map(|state| {
            let input = &self.inputs[*self.unspecified(state).first()?].name;
            Some(format!("state `{}` has no transition for `{input}`", self.states[state].name))
        })
    }

    pub(crate) fn nondeterminism(&self) -> Option<String> {
        let mut seen = FxHashMap::default();
        self.edges.iter().find_map(|edge| {
            let state = &self.states[edge.from].name;
            if edge.is_internal() {
                return Some(format!("state `{state}` has an internal step"));
            }
            let cause = edge.input.ok_or(&edge.outputs);
            let other = seen.insert((edge.from, cause), edge)?;
            let way = |edge: &super::Edge| format!("`{}` to `{}`", self.label(edge), self.states[edge.to].name);
            (other.to != edge.to || other.outputs != edge.outputs)
                .then(|| format!("state `{state}` has both {} and {}", way(other), way(edge)))
        })
    }

    /// Two states that can be reached, and that behave alike. `state_outputs` may be empty.
    pub(crate) fn twins(&self, state_outputs: &[String]) -> Option<String> {
        let (mut labels, mut moves) = (IndexSet::new(), vec![Vec::new(); self.states.len()]);
        for edge in &self.edges {
            moves[edge.from].push((labels.insert_full((edge.input, &edge.outputs)).0, edge.to));
        }
        let (partition, mut first) = (Partition::of(&moves), FxHashMap::default());
        self.reachable().into_iter().find_map(|state| {
            let twin = first.insert((partition.block(state), state_outputs.get(state)), state)?;
            Some(format!("states `{}` and `{}` behave alike", self.states[twin].name, self.states[state].name))
        })
    }

    /// A state of the diagram, and a transition, that no run comes to.
    fn unreachable(&self) -> (Option<String>, Option<String>) {
        let names = &self.diagram.states;
        let (mut entered, mut taken) = (vec![false; names.len()], vec![false; self.diagram.arrows.len()]);
        for state in self.reachable() {
            entered[self.states[state].drawn] = true;
            for arrow in self.leaving(state).filter_map(|(_, edge)| edge.arrow) {
                taken[arrow] = true;
            }
        }
        let state = entered.iter().position(|entered| !entered);
        let arrow = taken.iter().position(|taken| !taken).map(|arrow| &self.diagram.arrows[arrow]);
        (
            state.map(|state| format!("state `{}` cannot be reached", names[state])),
            arrow.map(|arrow| format!("`{}` is never taken from state `{}`", arrow.label, names[arrow.from])),
        )
    }

    /// A state from which no run comes back to the diagram's start. Those from `frontier` on might.
    fn trap(&self, frontier: usize) -> Option<String> {
        let home = self.states[self.start].drawn;
        let returning = self.leading_to(|state| state >= frontier || self.states[state].drawn == home, |_| true);
        let trap = &self.states[(0..self.states.len()).find(|state| !returning.contains(state))?].name;
        Some(format!("there is no way from `{trap}` back to `{}`", self.diagram.states[home]))
    }
}
