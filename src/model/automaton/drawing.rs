//! Makes a machine of a drawn graph, whose labels show whether it is a Mealy machine, a Moore machine or a DFA.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::builder::AutomatonBuilder;
use super::label::split_outside;
use super::{Automaton, EdgeLabel, Source};
use crate::lang::{Diagnostic, Result};

/// The nodes and edges of a diagram in any language.
#[derive(Default)]
pub(super) struct Drawing<'s> {
    /// By id.
    pub(super) nodes: IndexMap<Cow<'s, str>, DrawnNode<'s>, FxBuildHasher>,
    pub(super) edges: Vec<DrawnEdge<'s>>,
}

#[derive(Default)]
pub(super) struct DrawnNode<'s> {
    pub(super) label: Cow<'s, str>,
    pub(super) is_accepting: bool,
}

pub(super) struct DrawnEdge<'s> {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) label: Cow<'s, str>,
    /// The slice of the file that an error points at.
    pub(super) place: &'s str,
}

/// A state's name and output, from `{ s0 | out }`, `s0|out` or `s0 / out`.
fn name_and_output(label: &str) -> Option<(&str, &str)> {
    let inner = label.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(label);
    split_outside(inner, " / ").or_else(|| split_outside(inner, "|")).or_else(|| split_outside(inner, "/"))
}

fn comma_separated(mut text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    while let Some((item, rest)) = split_outside(text, ",")
        && !item.is_empty()
        && !rest.is_empty()
    {
        items.push(item);
        text = rest;
    }
    items.push(text);
    items
}

impl<'s> Drawing<'s> {
    /// `mark` is the edge into the initial state, from a node that is no state.
    pub(super) fn machine(&self, source: &Source, mark: &DrawnEdge) -> Result<Automaton> {
        let states: Vec<usize> = (0..self.nodes.len()).filter(|node| *node != mark.from).collect();
        let mut labels = Vec::new();
        for (id, node) in &self.nodes {
            labels.push(if node.label.trim().is_empty() { id } else { node.label.trim() });
        }
        if let Some(edge) = self.edges.iter().find(|edge| edge.label.trim().is_empty()) {
            return Err(unlabelled(source, edge));
        }
        let read: Vec<EdgeLabel> = self.edges.iter().map(|edge| EdgeLabel::read(&edge.label)).collect();
        let plain = read.iter().position(|label| matches!(label, EdgeLabel::Plain(_)));
        let is_moore = plain.is_some() && states.iter().all(|node| name_and_output(labels[*node]).is_some());
        let is_dfa = plain.is_some() && !is_moore && self.nodes.values().any(|node| node.is_accepting);
        let mut outputs = Vec::new();
        if is_moore {
            (labels, outputs) = labels.iter().map(|label| name_and_output(label).unwrap_or_default()).unzip();
        } else if is_dfa {
            outputs = self.nodes.values().map(|node| if node.is_accepting { "accept" } else { "reject" }).collect();
        } else if let Some(plain) = plain
            && read.iter().any(|label| matches!(label, EdgeLabel::Exchange(..)))
        {
            return Err(unlabelled(source, &self.edges[plain]));
        }
        if states.iter().map(|node| labels[*node]).collect::<FxHashSet<_>>().len() < states.len() {
            labels = self.nodes.keys().map(|id| &**id).collect();
        }

        let mut builder = AutomatonBuilder::default();
        for node in &states {
            builder.state(labels[*node]);
        }
        for (edge, label) in self.edges.iter().zip(read) {
            let (from, to) = (builder.state(labels[edge.from]), builder.state(labels[edge.to]));
            let Some(output) = outputs.get(edge.to) else {
                builder.edge(from, label, to);
                continue;
            };
            for input in if is_dfa { comma_separated(edge.label.trim()) } else { vec![edge.label.trim()] } {
                if is_dfa && ["ε", "ϵ", "λ", "&epsilon;"].contains(&input) {
                    return Err(source.error(edge.place, "a DFA has no empty moves").help(DETERMINISE));
                }
                builder.edge(from, EdgeLabel::of(input, output), to);
            }
        }
        let start = builder.state(labels[mark.to]);
        let mut automaton = builder.finish(&source.file, start);
        if is_dfa && let Some(why) = automaton.nondeterminism() {
            return Err(automaton.error(format!("this is not a DFA: {why}")).help(DETERMINISE));
        }
        if is_moore || is_dfa {
            automaton.diagram.state_outputs = states.iter().map(|node| outputs[*node].to_owned()).collect();
            for (arrow, edge) in automaton.diagram.arrows.iter_mut().zip(&automaton.edges) {
                arrow.caption = edge.input.map(|input| automaton.inputs[input].name.clone()).unwrap_or_default();
            }
        }
        Ok(automaton)
    }

    pub(super) fn node(&mut self, id: Cow<'s, str>, new: DrawnNode<'s>) -> usize {
        let entry = self.nodes.entry(id);
        let number = entry.index();
        entry.or_insert(new);
        number
    }
}

const DETERMINISE: &str = "make it deterministic first, with the tool that wrote it";

fn unlabelled(source: &Source, edge: &DrawnEdge) -> Diagnostic {
    let error = source.error(edge.place, "this edge does not say its input and output");
    error.help("label it `input/output`, or one of `?input`, `!output` and `tau`")
}
