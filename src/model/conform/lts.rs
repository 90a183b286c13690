//! Two machines as one labelled transition system, so that their labels and states can be compared.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::QUIESCENCE;
use crate::model::Automaton;
use crate::model::search::{closure, sorted_set};

/// What can be seen of one move.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Label {
    Input(String),
    Output(String),
    Plain(String),
    /// Where both are Mealy machines: an input with all its outputs.
    Exchange(String, String),
    Quiescence,
}

/// Sorted, and closed under internal steps.
pub(super) type States = Vec<usize>;

/// The states of an implementation and of a specification, numbered together.
#[derive(Default)]
pub(super) struct Lts {
    pub(super) labels: IndexSet<Label>,
    /// For each state, its visible moves as a label and a target.
    pub(super) moves: Vec<Vec<(usize, usize)>>,
    internal: Vec<Vec<usize>>,
    /// The implementation's, then the specification's.
    pub(super) starts: [usize; 2],
}

impl Label {
    /// As a step of a witness.
    pub(super) fn word(&self) -> String {
        match self {
            Self::Input(name) => format!("?{name}"),
            Self::Output(name) => format!("!{name}"),
            Self::Plain(name) | Self::Exchange(name, _) => name.clone(),
            Self::Quiescence => QUIESCENCE.into(),
        }
    }

    pub(super) fn in_full(&self) -> String {
        match self {
            Self::Exchange(input, output) if !output.is_empty() => format!("{input} / {output}"),
            _ => self.word(),
        }
    }
}

impl Lts {
    pub(super) fn of(both: [&Automaton; 2], shows_quiescence: bool) -> Self {
        let are_mealy = both.iter().all(|it| it.is_reactive()) && both.iter().any(|it| !it.outputs.is_empty());
        let mut lts = Self::default();
        for (side, automaton) in both.into_iter().enumerate() {
            let first = lts.add_states(automaton.states.len());
            lts.starts[side] = first + automaton.start;
            for edge in &automaton.edges {
                let input = edge.input.map(|input| &automaton.inputs[input]);
                let outputs = edge.outputs.iter().map(|output| Label::Output(automaton.spell(&[*output])));
                let labels = match input {
                    Some(input) if input.is_plain() => vec![Label::Plain(input.name.clone())],
                    Some(input) if are_mealy => {
                        vec![Label::Exchange(input.name.clone(), automaton.spell(&edge.outputs))]
                    }
                    _ => input.map(|input| Label::Input(input.name.clone())).into_iter().chain(outputs).collect(),
                };
                lts.add_chain(first + edge.from, labels, first + edge.to);
            }
            if shows_quiescence && !are_mealy {
                for (state, _) in automaton.quiescent().into_iter().enumerate().filter(|(_, is)| *is) {
                    lts.add_chain(first + state, vec![Label::Quiescence], first + state);
                }
            }
        }
        lts
    }

    fn add_states(&mut self, count: usize) -> usize {
        let first = self.moves.len();
        self.moves.resize(first + count, Vec::new());
        self.internal.resize(first + count, Vec::new());
        first
    }

    fn add_chain(&mut self, mut from: usize, labels: Vec<Label>, to: usize) {
        let count = labels.len();
        if count == 0 {
            self.internal[from].push(to);
        }
        for (at, label) in labels.into_iter().enumerate() {
            let next = if at + 1 == count { to } else { self.add_states(1) };
            self.moves[from].push((self.labels.insert_full(label).0, next));
            from = next;
        }
    }

    pub(super) fn has_internal_steps(&self) -> bool {
        self.internal.iter().any(|steps| !steps.is_empty())
    }

    pub(super) fn closure(&self, states: Vec<usize>) -> States {
        if states.iter().all(|state| self.internal[*state].is_empty()) {
            return sorted_set(states);
        }
        sorted_set(closure(states, |state| self.internal[state].iter().copied()))
    }

    /// Where each label that is possible leads.
    pub(super) fn after(&self, states: &[usize]) -> BTreeMap<usize, States> {
        let mut after = BTreeMap::<usize, Vec<usize>>::new();
        for (label, to) in states.iter().flat_map(|state| &self.moves[*state]) {
            after.entry(*label).or_default().push(*to);
        }
        after.into_iter().map(|(label, targets)| (label, self.closure(targets))).collect()
    }

    /// The labels that a state can do, now or after internal steps, in order. It refuses the others.
    pub(super) fn offers(&self, state: usize) -> Vec<usize> {
        let moves = self.closure(vec![state]).into_iter().flat_map(|state| &self.moves[state]);
        sorted_set(moves.map(|(label, _)| *label))
    }
}
