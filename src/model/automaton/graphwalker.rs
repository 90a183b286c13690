//! Reads GraphWalker's JSON. An edge's name is an input, and its output is the name of the vertex that it reaches.

mod evaluate;
mod script;
mod unfold;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Arrow, Automaton, EdgeLabel, Source, Symbol};
use crate::lang::{At, Many, Node, Result, suggest};
use script::Script;
use unfold::{Actions, ScriptedEdge, ScriptedGraph, Vertex};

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
    properties: Option<Node>,
}

#[derive(Default)]
struct GraphLoader {
    automaton: Automaton,
    graph: ScriptedGraph,
    /// Each with the model that owns it, unless it is global.
    variables: IndexSet<(Option<usize>, String)>,
    inputs: IndexSet<String>,
    outputs: IndexSet<String>,
    shared: FxHashMap<String, usize>,
    /// A vertex, and the edge that must be taken first if the start is an edge.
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

    fn is_blocked(&self) -> bool {
        let blocked = self.properties.as_ref().and_then(|properties| properties.get("blocked"));
        blocked.is_some_and(|blocked| blocked.text().is_ok_and(|text| text == "true"))
    }
}

fn owned(model: usize, name: &str) -> (Option<usize>, String) {
    (if name.starts_with("global_") { None } else { Some(model) }, name.to_owned())
}

/// With spaces for comments, so that everything else keeps its line.
fn without_comments(source: &Source) -> Source {
    let mut bytes = source.text.clone().into_bytes();
    // What is malformed is left as it is, for the JSON parser to point at.
    if json_strip_comments::strip_slice(&mut bytes).is_err() {
        bytes = source.text.clone().into_bytes();
    }
    for (at, _) in source.text.match_indices('\n') {
        bytes[at] = b'\n';
    }
    Source { file: source.file.clone(), text: String::from_utf8_lossy(&bytes).into_owned() }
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
    let source = without_comments(source);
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
            let mut named = IndexSet::new();
            for (variable, _) in script::assignments(action, &mut |name| named.insert_full(owned(number, name)).0)? {
                loader.variables.insert(named[variable].clone());
            }
        }
    }
    for (number, model) in models.iter().enumerate() {
        loader.model(number, model)?;
    }
    let GraphLoader { mut automaton, mut graph, variables, inputs, outputs, start, .. } = loader;
    let unstarted = || models.place.error("no model says where to start").help("give one a `startElementId`");
    let (start, first) = start.ok_or_else(unstarted)?;
    automaton.file = source.file;
    automaton.inputs = inputs.into_iter().map(Symbol::word).collect();
    automaton.outputs = outputs.into_iter().map(Symbol::word).collect();
    graph.variables = variables.into_iter().map(|(_, name)| name).collect();
    graph.unfold(&mut automaton, start, first, most_states)?;
    Ok(automaton)
}

impl GraphLoader {
    /// Parses a script, and refuses a variable that no action sets.
    fn parse<T>(&self, model: usize, node: &Node, parse: fn(&Node, script::Numbering) -> Result<T>) -> Result<T> {
        let mut unknown = None;
        let parsed = parse(node, &mut |name| {
            self.variables.get_index_of(&owned(model, name)).unwrap_or_else(|| {
                unknown.get_or_insert(name.to_owned());
                0
            })
        })?;
        let Some(name) = unknown else { return Ok(parsed) };
        let known = self.variables.iter().filter(|(owner, _)| owner.is_none_or(|owner| owner == model));
        let error = node.place.error(format!("no action of this model sets `{name}`"));
        Err(error.maybe_help(suggest(&name, known.map(|(_, name)| name))))
    }

    fn actions(&self, model: usize, nodes: &Many<Node>) -> Result<Actions> {
        let mut actions = Vec::new();
        for node in &nodes.0 {
            actions.extend(self.parse(model, node, script::assignments)?);
        }
        Ok(actions)
    }

    fn add_vertex(&mut self, name: String, shared: Option<String>, actions: Actions) -> usize {
        let states = &mut self.automaton.diagram.states;
        let state = shared.map_or(states.len(), |shared| *self.shared.entry(shared).or_insert(states.len()));
        if state == states.len() {
            states.push(name);
        }
        self.graph.vertices.push(Vertex { state, actions });
        self.graph.vertices.len() - 1
    }

    fn model(&mut self, number: usize, model: &ModelText) -> Result<()> {
        self.graph.opening.extend(self.actions(number, &model.actions)?);
        // A blocked vertex has no number.
        let mut vertices = IndexMap::new();
        for vertex in &model.vertices {
            let mut added = None;
            if !vertex.is_blocked() {
                let shared = given(&vertex.shared_state).map(|(_, name)| name);
                added = Some(self.add_vertex(vertex.name(), shared, self.actions(number, &vertex.actions)?));
            }
            if vertices.insert(&vertex.id.value, (added, vertex.name())).is_some() {
                return Err(vertex.id.place.error(format!("two vertices have the id `{}`", vertex.id.value)));
            }
        }
        let vertex = |(node, id): (&Node, String)| {
            let unknown = || node.place.error(format!("there is no vertex `{id}`"));
            vertices.get(&id).ok_or_else(|| unknown().maybe_help(suggest(&id, vertices.keys())))
        };
        let mut start = if self.start.is_none() { given(&model.start_element_id) } else { None };
        for edge in model.edges.iter().filter(|edge| !edge.is_blocked()) {
            let target = given(&edge.target_vertex_id);
            let target = target.ok_or_else(|| edge.id.place.error("this edge has no `targetVertexId`"))?;
            let (&(Some(target), ref output), from) = (vertex(target)?, given(&edge.source_vertex_id)) else {
                continue;
            };
            let source = match from.clone().map(vertex).transpose()? {
                Some((Some(source), _)) => *source,
                Some((None, _)) => continue,
                None => self.add_vertex("start".into(), None, Vec::new()),
            };
            let is_first = start.take_if(|(_, id)| *id == edge.id.value).is_some();
            if is_first || from.is_none() && start.is_none() && self.start.is_none() {
                self.start = Some((source, Some(self.graph.edges.len())));
            }
            let (mut label, mut guard): (_, Option<Script>) = (edge.name(), None);
            if let Some((node, text)) = given(&edge.guard) {
                label += &format!(" [{text}]");
                guard = self.parse(number, node, script::guard)?;
            }
            let [from, to] = [source, target].map(|vertex| self.graph.vertices[vertex].state);
            let caption = EdgeLabel::Exchange(&label, output).to_string();
            self.automaton.diagram.arrows.push(Arrow { from, label, caption, to });
            let actions = self.actions(number, &edge.actions)?;
            let (input, output) = (self.inputs.insert_full(edge.name()).0, self.outputs.insert_full(output.clone()).0);
            self.graph.edges.push(ScriptedEdge { source, guard, input, actions, output, target });
        }
        let Some((node, id)) = start else { return Ok(()) };
        let is_edge = model.edges.iter().any(|edge| edge.id.value == id);
        let Some(start) = (if is_edge { None } else { vertex((node, id))?.0 }) else {
            return Err(node.place.error("the start is blocked").help("unblock it, or start somewhere else"));
        };
        self.graph.opening.extend(self.graph.vertices[start].actions.clone());
        self.start = Some((start, None));
        Ok(())
    }
}
