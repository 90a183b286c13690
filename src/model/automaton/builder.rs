//! Gathers the states and transitions of a machine with no data, by their names.

use indexmap::{IndexMap, IndexSet};

use super::{Arrow, Automaton, Edge, EdgeLabel, Form, Symbol};

/// An automaton whose states and symbols are numbered as they are first named.
#[derive(Default)]
pub(super) struct AutomatonBuilder {
    states: IndexSet<String>,
    /// Each with whether it is a plain action.
    inputs: IndexSet<(String, bool)>,
    outputs: IndexSet<String>,
    /// With their captions. A transition that is written twice is one.
    edges: IndexMap<(usize, Option<usize>, Option<usize>, usize), String>,
}

fn number(names: &mut IndexSet<String>, name: &str) -> usize {
    names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.to_owned()).0)
}

impl AutomatonBuilder {
    pub(super) fn state(&mut self, name: &str) -> usize {
        number(&mut self.states, name)
    }

    pub(super) fn edge(&mut self, from: usize, label: EdgeLabel, to: usize) {
        let ((input, output), is_plain) = (label.sides(), matches!(label, EdgeLabel::Plain(_)));
        let input = input.map(|name| self.inputs.insert_full((name.to_owned(), is_plain)).0);
        self.edges.insert((from, input, output.map(|name| number(&mut self.outputs, name)), to), label.to_string());
    }

    pub(super) fn finish(self, file: &str, start: usize) -> Automaton {
        let input = |(name, is_plain)| Symbol { name, form: if is_plain { Form::Plain } else { Form::Word } };
        let inputs = self.inputs.into_iter().map(input).collect();
        let outputs = self.outputs.into_iter().map(Symbol::word).collect();
        let mut automaton = Automaton { file: file.to_owned(), start, inputs, outputs, ..Automaton::default() };
        for (drawn, name) in self.states.into_iter().enumerate() {
            automaton.diagram.states.push(name.clone());
            automaton.add_state(name, drawn);
        }
        for (arrow, ((from, input, output, to), caption)) in self.edges.into_iter().enumerate() {
            let edge = Edge { from, input, outputs: Vec::from_iter(output), to, arrow: Some(arrow), cases: Vec::new() };
            automaton.diagram.arrows.push(Arrow { from, label: automaton.label(&edge), caption, to });
            automaton.add_edge(edge);
        }
        automaton
    }
}
