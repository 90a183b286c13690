//! Reads GraphWalker's JSON. An edge's name is an input, and its output is the name of the vertex that it reaches.

mod script;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Arrow, Automaton, Edge, Source, Symbol};
use crate::lang::{At, Env, Expression, Many, Node, Result, Scope, Type, Value, suggest};

const MOST_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct FileText {
    models: At<Vec<ModelText>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelText {
    #[serde(default)]
    actions: Many<Node>,
    vertices: Vec<ElementText>,
    #[serde(default)]
    edges: Vec<ElementText>,
    start_element_id: Option<Node>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ElementText {
    id: At<String>,
    name: Option<Node>,
    shared_state: Option<Node>,
    guard: Option<Node>,
    #[serde(default)]
    actions: Many<Node>,
    source_vertex_id: Option<Node>,
    target_vertex_id: Option<Node>,
}

type Actions = Vec<(usize, Expression)>;

struct Transition {
    guard: Option<Expression>,
    input: usize,
    /// The edge's, then those of the vertex that it reaches.
    actions: Actions,
    output: usize,
}

#[derive(Default)]
struct GraphLoader {
    automaton: Automaton,
    /// Each with the model that owns it, unless it is global.
    variables: IndexSet<(Option<usize>, String)>,
    inputs: IndexSet<String>,
    outputs: IndexSet<String>,
    shared: FxHashMap<String, usize>,
    /// One for each arrow.
    transitions: Vec<Transition>,
    opening: Actions,
    /// A state, and the arrow that must be taken first if the start is an edge.
    start: Option<(usize, Option<usize>)>,
}

/// GraphWalker's editor writes null or nothing for a value that is not set.
fn given(node: &Option<Node>) -> Option<(&Node, String)> {
    node.as_ref().and_then(|node| Some((node, node.text().ok()?.to_string()))).filter(|(_, text)| !text.is_empty())
}

impl ElementText {
    fn name(&self) -> String {
        given(&self.name).map_or_else(|| self.id.value.clone(), |(_, name)| name)
    }
}

fn owned(model: usize, name: String) -> (Option<usize>, String) {
    (if name.starts_with("global_") { None } else { Some(model) }, name)
}

/// The YAML reader keeps each value's place, and takes JSON but for tabs and for escapes that come in pairs.
fn as_yaml(json: &str) -> String {
    const PAIR: usize = r"\ud83d\ude00".len();
    let (mut yaml, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        let decoded =
            rest.get(at..at + PAIR).and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        let end = at + if decoded.is_some() { PAIR } else { 2 };
        yaml += &rest[..if decoded.is_some() { at } else { end }];
        yaml.extend(decoded);
        rest = &rest[end..];
    }
    (yaml + rest).replace('\t', " ")
}

pub(super) fn read(source: &Source, most_states: usize) -> Result<Automaton> {
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&source.text) {
        return Err(source.not_json(&error));
    }
    let root = Node::parse(&source.file, as_yaml(&source.text))?;
    if root.get("models").is_none() {
        return Err(root.place.error("this is not a GraphWalker model").help("it should hold a list called `models`"));
    }
    let models = root.read::<FileText>()?.models;
    let mut loader = GraphLoader::default();
    for (number, model) in models.iter().enumerate() {
        let elements = model.vertices.iter().chain(&model.edges);
        for action in model.actions.0.iter().chain(elements.flat_map(|element| &element.actions.0)) {
            loader.variables.extend(script::assignments(action)?.into_iter().map(|(name, _)| owned(number, name)));
        }
    }
    for (number, model) in models.iter().enumerate() {
        loader.model(number, model)?;
    }
    let unstarted = || models.place.error("no model says where to start").help("give one a `startElementId`");
    let start = loader.start.ok_or_else(unstarted)?;
    loader.automaton.file = source.file.clone();
    loader.unfold(start, most_states)
}

impl GraphLoader {
    fn actions(&self, model: usize, nodes: &Many<Node>, scope: &Scope) -> Result<Actions> {
        let mut actions = Vec::new();
        for node in &nodes.0 {
            for (name, value) in script::assignments(node)? {
                let variable = self.variables.get_index_of(&owned(model, name)).expect("every action was read before");
                actions.push((variable, Expression::bare(&value, scope)?));
            }
        }
        Ok(actions)
    }

    fn add_state(&mut self, name: String) -> usize {
        self.automaton.diagram.states.push(name);
        self.automaton.diagram.states.len() - 1
    }

    fn model(&mut self, number: usize, model: &ModelText) -> Result<()> {
        let mut scope = Scope::default();
        for (owner, name) in &self.variables {
            scope.add_local(if owner.is_none_or(|owner| owner == number) { name } else { "" }, Type::Any);
        }
        self.opening.extend(self.actions(number, &model.actions, &scope)?);
        let mut vertices = IndexMap::new();
        for vertex in &model.vertices {
            let shared = given(&vertex.shared_state).map(|(_, name)| name);
            let known = shared.as_ref().and_then(|name| self.shared.get(name).copied());
            let state = known.unwrap_or_else(|| self.add_state(vertex.name()));
            self.shared.extend(shared.map(|name| (name, state)));
            let actions = self.actions(number, &vertex.actions, &scope)?;
            if vertices.insert(&vertex.id.value, (state, vertex.name(), actions)).is_some() {
                return Err(vertex.id.place.error(format!("two vertices have the id `{}`", vertex.id.value)));
            }
        }
        let vertex = |(node, id): (&Node, String)| {
            let unknown = || node.place.error(format!("there is no vertex `{id}`"));
            vertices.get(&id).ok_or_else(|| unknown().maybe_help(suggest(&id, vertices.keys())))
        };
        let mut start = if self.start.is_none() { given(&model.start_element_id) } else { None };
        for edge in &model.edges {
            let target = given(&edge.target_vertex_id);
            let (to, output, arrival) =
                vertex(target.ok_or_else(|| edge.id.place.error("this edge has no `targetVertexId`"))?)?;
            let source = given(&edge.source_vertex_id).map(vertex).transpose()?;
            let from = source.map_or_else(|| self.add_state("start".into()), |(state, ..)| *state);
            let is_first = start.take_if(|(_, id)| *id == edge.id.value).is_some();
            if is_first || source.is_none() && start.is_none() && self.start.is_none() {
                self.start = Some((from, Some(self.transitions.len())));
            }
            let written = given(&edge.guard);
            let guard = written.as_ref().map(|(node, _)| script::guard(node)).transpose()?.flatten();
            let label = edge.name() + &written.map(|(_, guard)| format!(" [{guard}]")).unwrap_or_default();
            self.automaton.diagram.arrows.push(Arrow { from, label, to: *to });
            self.transitions.push(Transition {
                guard: guard.map(|guard| Expression::condition(&guard, &scope)).transpose()?,
                actions: [self.actions(number, &edge.actions, &scope)?, arrival.clone()].concat(),
                input: self.inputs.insert_full(edge.name()).0,
                output: self.outputs.insert_full(output.clone()).0,
            });
        }
        if let Some((state, _, arrival)) = start.map(vertex).transpose()? {
            self.opening.extend(arrival.iter().cloned());
            self.start = Some((*state, None));
        }
        Ok(())
    }

    fn unfold(self, (start, first): (usize, Option<usize>), most_states: usize) -> Result<Automaton> {
        let mut automaton = self.automaton;
        automaton.inputs = self.inputs.into_iter().map(Symbol::word).collect();
        automaton.outputs = self.outputs.into_iter().map(Symbol::word).collect();
        let mut leaving = vec![Vec::new(); automaton.diagram.states.len()];
        for (number, arrow) in automaton.diagram.arrows.iter().enumerate() {
            leaving[arrow.from].push(number);
        }
        // A start edge that is not its vertex's only one makes the start a state of its own.
        let first = if leaving[start].len() > 1 { first } else { None };
        let spelt = |values: &[Value]| -> String {
            let named = self.variables.iter().zip(values);
            named.map(|((_, name), value)| format!(" {name}={}", serde_json::json!(value))).collect()
        };
        let values = perform(&self.opening, vec![Value::Null; self.variables.len()])?;
        let mut found = IndexMap::from([((start, first, spelt(&values)), values)]);
        let (mut from, mut bytes) = (0, 0);
        let mut edges = Vec::new();
        while let Some((&(state, only, _), values)) = found.get_index(from) {
            if found.len() > most_states || bytes > MOST_BYTES {
                automaton.cut =
                    Some(format!("this model's variables unfold into more than {} states", found.len() - 1));
                break;
            }
            let values = values.clone();
            for &arrow in leaving[state].iter().filter(|arrow| only.is_none_or(|only| only == **arrow)) {
                let Transition { guard, input, actions, output } = &self.transitions[arrow];
                let env = &mut Env { locals: &values, ..Env::default() };
                if guard.as_ref().map_or(Ok(true), |guard| guard.holds(env))? {
                    let next = perform(actions, values.clone())?;
                    let key = (automaton.diagram.arrows[arrow].to, None, spelt(&next));
                    bytes += if found.contains_key(&key) { 0 } else { key.2.len() };
                    let (input, outputs, to) = (Some(*input), vec![*output], found.insert_full(key, next).0);
                    edges.push(Edge { from, input, outputs, to, arrow: Some(arrow), cases: Vec::new() });
                }
            }
            from += 1;
        }
        for (state, _, values) in found.into_keys() {
            automaton.add_state(automaton.diagram.states[state].clone() + &values, state);
        }
        for edge in edges {
            automaton.add_edge(edge);
        }
        Ok(automaton)
    }
}

fn perform(actions: &Actions, mut values: Vec<Value>) -> Result<Vec<Value>> {
    for (variable, value) in actions {
        values[*variable] = value.eval(&mut Env { locals: &values, ..Env::default() })?;
    }
    Ok(values)
}
