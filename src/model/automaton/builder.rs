//! Gathers the states and transitions of a machine with no data, by their names.

use indexmap::IndexSet;

use super::{Arrow, Automaton, Edge, Symbol};

/// An automaton whose states and symbols are numbered as they are first named.
#[derive(Default)]
pub(super) struct AutomatonBuilder {
    states: IndexSet<String>,
    inputs: IndexSet<String>,
    outputs: IndexSet<String>,
    /// A transition that is written twice is one.
    edges: IndexSet<(usize, Option<usize>, Option<usize>, usize)>,
}

fn number(names: &mut IndexSet<String>, name: &str) -> usize {
    names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.to_owned()).0)
}

/// The input or the output that `?a`, `a?`, `!x` or `x!` is, or neither for an internal step.
pub(super) fn action(label: &str) -> Option<(Option<&str>, Option<&str>)> {
    let label = label.trim();
    let first = |mark| label.strip_prefix(mark).map(str::trim).filter(|name| !name.is_empty());
    let last = |mark| label.strip_suffix(mark).map(str::trim).filter(|name| !name.is_empty());
    match label {
        "tau" | "τ" => Some((None, None)),
        _ if label.starts_with(['?', '!']) => Some((first('?'), first('!'))).filter(|both| *both != (None, None)),
        _ => Some((last('?'), last('!'))).filter(|both| *both != (None, None)),
    }
}

impl AutomatonBuilder {
    pub(super) fn state(&mut self, name: &str) -> usize {
        number(&mut self.states, name)
    }

    pub(super) fn edge(&mut self, from: usize, (input, output): (Option<&str>, Option<&str>), to: usize) {
        let input = input.map(|name| number(&mut self.inputs, name));
        self.edges.insert((from, input, output.map(|name| number(&mut self.outputs, name)), to));
    }

    pub(super) fn finish(self, file: &str, start: usize) -> Automaton {
        let [inputs, outputs] = [self.inputs, self.outputs].map(|names| names.into_iter().map(Symbol::word).collect());
        let mut automaton = Automaton { file: file.to_owned(), start, inputs, outputs, ..Automaton::default() };
        for (drawn, name) in self.states.into_iter().enumerate() {
            automaton.diagram.states.push(name.clone());
            automaton.add_state(name, drawn);
        }
        for (arrow, (from, input, output, to)) in self.edges.into_iter().enumerate() {
            let edge = Edge { from, input, outputs: Vec::from_iter(output), to, arrow: Some(arrow), cases: Vec::new() };
            automaton.diagram.arrows.push(Arrow { from, label: automaton.label(&edge), to });
            automaton.add_edge(edge);
        }
        automaton
    }
}
