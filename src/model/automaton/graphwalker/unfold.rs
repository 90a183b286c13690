//! Unfolds a GraphWalker model's variables into states.

use indexmap::IndexMap;

use super::evaluate::Primitive;
use super::script::Script;
use crate::lang::Result;
use crate::model::{Automaton, Edge, UnfoldingCut};

const MOST_BYTES: usize = 64 << 20;

pub(super) type Actions = Vec<(usize, Script)>;

/// The vertices and edges of all a file's models.
#[derive(Default)]
pub(super) struct ScriptedGraph {
    pub(super) variables: Vec<String>,
    pub(super) opening: Actions,
    pub(super) vertices: Vec<Vertex>,
    /// One for each arrow.
    pub(super) edges: Vec<ScriptedEdge>,
}

pub(super) struct Vertex {
    /// Shared vertices have the same one.
    pub(super) state: usize,
    pub(super) actions: Actions,
}

pub(super) struct ScriptedEdge {
    pub(super) source: usize,
    pub(super) guard: Option<Script>,
    pub(super) input: usize,
    pub(super) actions: Actions,
    pub(super) output: usize,
    pub(super) target: usize,
}

impl Script {
    fn value(&self, values: &[Primitive]) -> Result<Primitive> {
        self.formula.value(values).map_err(|why| self.place.error(why))
    }
}

fn perform(actions: &Actions, mut values: Vec<Primitive>) -> Result<Vec<Primitive>> {
    for (variable, script) in actions {
        values[*variable] = script.value(&values)?;
    }
    Ok(values)
}

impl ScriptedGraph {
    /// Adds the states and edges. `first` is the edge that must be taken first, if the start is one.
    pub(super) fn unfold(
        &self,
        automaton: &mut Automaton,
        start: usize,
        first: Option<usize>,
        most: usize,
    ) -> Result<()> {
        let count = automaton.diagram.states.len();
        let (mut leaving, mut acting) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (number, arrow) in automaton.diagram.arrows.iter().enumerate() {
            leaving[arrow.from].push(number);
        }
        for (number, vertex) in self.vertices.iter().enumerate().filter(|(_, vertex)| !vertex.actions.is_empty()) {
            acting[vertex.state].push(number);
        }
        // Which of a state's vertices a walk is at matters only if that one has actions.
        let key = |at: usize, only: Option<usize>, values: &[Primitive]| {
            let Vertex { state, actions } = &self.vertices[at];
            let spelt = self.variables.iter().zip(values).map(|(name, value)| format!(" {name}={value}"));
            (*state, if actions.is_empty() { None } else { Some(at) }, only, spelt.collect::<String>())
        };
        // A start edge that is not its vertex's only one makes the start a state of its own.
        let first = if leaving[self.vertices[start].state].len() > 1 { first } else { None };
        let values = perform(&self.opening, vec![Primitive::Unset; self.variables.len()])?;
        let mut found = IndexMap::from([(key(start, first, &values), values)]);
        let (mut from, mut bytes, mut edges) = (0, 0, Vec::new());
        while let Some((&(state, at, only, _), values)) = found.get_index(from) {
            if found.len() > most || bytes > MOST_BYTES {
                let why = format!("this model's variables unfold into more than {} states", most.min(found.len() - 1));
                automaton.cut = Some(UnfoldingCut { why, frontier: from });
                break;
            }
            let values = values.clone();
            for &arrow in leaving[state].iter().filter(|arrow| only.is_none_or(|only| only == **arrow)) {
                let edge = &self.edges[arrow];
                let Some(ready) = self.enable(edge, at, &acting[state], &values)? else { continue };
                let next = perform(&self.vertices[edge.target].actions, perform(&edge.actions, ready)?)?;
                let key = key(edge.target, None, &next);
                bytes += if found.contains_key(&key) { 0 } else { key.3.len() };
                let (input, outputs, to) = (Some(edge.input), vec![edge.output], found.insert_full(key, next).0);
                edges.push(Edge { from, input, outputs, to, arrow: Some(arrow), cases: Vec::new() });
            }
            from += 1;
        }
        for (state, _, _, values) in found.into_keys() {
            automaton.add_state(automaton.diagram.states[state].clone() + &values, state);
        }
        for edge in edges {
            automaton.add_edge(edge);
        }
        Ok(())
    }

    /// The values with which the edge's guard holds, if it can. A walk comes to the edge's own vertex directly, or else
    /// through one of the shared vertices in `acting`, and each vertex that it jumps to runs its actions.
    fn enable(
        &self,
        edge: &ScriptedEdge,
        at: Option<usize>,
        acting: &[usize],
        values: &[Primitive],
    ) -> Result<Option<Vec<Primitive>>> {
        let mut routes = vec![if at == Some(edge.source) { vec![] } else { vec![edge.source] }];
        for &through in acting {
            if through != edge.source && Some(through) != at {
                routes.push(vec![through, edge.source]);
            }
        }
        for route in routes {
            let mut values = values.to_vec();
            for vertex in route {
                values = perform(&self.vertices[vertex].actions, values)?;
            }
            let Some(guard) = &edge.guard else { return Ok(Some(values)) };
            if guard.value(&values)?.is_truthy() {
                return Ok(Some(values));
            }
        }
        Ok(None)
    }
}
