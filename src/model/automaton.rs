//! Finite machines: what every model becomes before it is analysed, and the formats of other tools.

mod aldebaran;
mod builder;
mod dot;
mod drawing;
mod graphwalker;
mod label;
mod mealy;
mod mermaid;
mod partition;
mod properties;
mod route;
#[cfg(test)]
pub(crate) mod samples;
mod source;

use std::path::Path;

use smol_str::SmolStr;

use super::search::closure;
use crate::lang::{Diagnostic, Duration, Result, Value};
use crate::mqtt::Publication;

pub(crate) use label::EdgeLabel;
pub(crate) use mealy::{Mealy, MealyCell, SILENCE};
pub(crate) use partition::Partition;
pub(crate) use properties::{AutomatonProperties, PropertyAnswer};
pub(crate) use source::Source;

/// A machine whose variables and timers, if it had any, have been unfolded into its states.
#[derive(Clone, Debug, Default)]
pub(crate) struct Automaton {
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) states: Vec<State>,
    pub(crate) start: usize,
    pub(crate) inputs: Vec<Symbol>,
    pub(crate) outputs: Vec<Symbol>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) diagram: Diagram,
    pub(crate) cut: Option<UnfoldingCut>,
    /// Whether the inputs are a choice among many more.
    pub(crate) sampled: bool,
}

/// Where an unfolding stopped early.
#[derive(Clone, Debug)]
pub(crate) struct UnfoldingCut {
    pub(crate) why: String,
    /// The states from this one on were not explored, and have no edges.
    pub(crate) frontier: usize,
}

/// A state of the diagram, with one value for each variable and timer.
#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) name: String,
    /// The diagram's state that it is a part of.
    pub(crate) drawn: usize,
    pub(crate) has_timers: bool,
    pub(crate) leaving: Vec<usize>,
}

/// An input or an output.
#[derive(Clone, Debug)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) form: Form,
}

/// What a symbol stands for.
#[derive(Clone, Debug)]
pub(crate) enum Form {
    Word,
    /// Listed with the inputs, though its file does not say whether it is one.
    Plain,
    Message(Publication),
    Action(SmolStr, Value),
    Wait(Duration),
}

/// With no input the machine takes it of its own accord, and with no output either it is an internal step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edge {
    pub(crate) from: usize,
    pub(crate) input: Option<usize>,
    pub(crate) outputs: Vec<usize>,
    pub(crate) to: usize,
    /// An update within a state has none.
    pub(crate) arrow: Option<usize>,
    pub(crate) cases: Vec<usize>,
}

/// The machine as its author sees it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Diagram {
    pub(crate) states: Vec<String>,
    /// One for each state of a Moore machine or a DFA. Every edge into a state has its output too.
    pub(crate) state_outputs: Vec<String>,
    pub(crate) arrows: Vec<Arrow>,
    pub(crate) cases: Vec<CoverageCase>,
}

/// A transition.
#[derive(Clone, Debug)]
pub(crate) struct Arrow {
    pub(crate) from: usize,
    pub(crate) label: String,
    /// The label in a drawing, which is spelt so that it reads back.
    pub(crate) caption: String,
    pub(crate) to: usize,
}

/// What a test of a machine with data should meet besides its transitions: an update, or one side of a boundary.
#[derive(Clone, Debug)]
pub(crate) struct CoverageCase {
    pub(crate) label: String,
    pub(crate) is_boundary: bool,
}

/// Which transitions and cases have been met.
#[derive(Clone, Debug)]
pub(crate) struct Coverage(pub(crate) Vec<bool>);

impl Edge {
    pub(crate) fn is_internal(&self) -> bool {
        self.input.is_none() && self.outputs.is_empty()
    }
}

impl Symbol {
    pub(crate) fn word(name: impl Into<String>) -> Self {
        Self { name: name.into(), form: Form::Word }
    }

    pub(crate) fn message(message: Publication) -> Self {
        let name = format!("{} {}", message.topic, message.payload).trim_end().to_owned();
        Self { name, form: Form::Message(message) }
    }

    pub(crate) fn action(action: &str, input: &Value) -> Self {
        let name = if *input == Value::Null { action.into() } else { format!("{action} {input}") };
        Self { name, form: Form::Action(action.into(), input.clone()) }
    }

    pub(crate) fn waiting(length: Duration) -> Self {
        Self { name: format!("wait {length}"), form: Form::Wait(length) }
    }

    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.form, Form::Plain)
    }

    pub(crate) fn wait(&self) -> Option<Duration> {
        if let Form::Wait(length) = self.form { Some(length) } else { None }
    }

    pub(crate) fn topic(&self) -> Option<&str> {
        if let Form::Message(message) = &self.form { Some(&message.topic) } else { None }
    }
}

impl Automaton {
    /// `None` if the file's name is not that of another tool's format.
    pub(crate) fn read(path: &Path, most_states: usize) -> Option<Result<Self>> {
        let read = match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "dot" | "gv" => |source: &Source, _| dot::read(source),
            "aut" => |source: &Source, _| aldebaran::read(source),
            "mmd" | "mermaid" => |source: &Source, _| mermaid::read(source),
            "json" => graphwalker::read,
            _ => return None,
        };
        let name = path.file_stem()?.to_string_lossy().into_owned();
        Some(Source::open(path).and_then(|source| Ok(Self { name, ..read(&source, most_states)? })))
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).in_file(&self.file)
    }

    pub(crate) fn add_state(&mut self, name: String, drawn: usize) {
        self.states.push(State { name, drawn, has_timers: false, leaving: Vec::new() });
    }

    pub(crate) fn add_edge(&mut self, edge: Edge) {
        self.states[edge.from].leaving.push(self.edges.len());
        self.edges.push(edge);
    }

    pub(crate) fn leaving(&self, state: usize) -> impl Iterator<Item = (usize, &Edge)> + Clone {
        self.states[state].leaving.iter().map(|number| (*number, &self.edges[*number]))
    }

    /// Whether it moves only on an input, as a Mealy machine does.
    pub(crate) fn is_reactive(&self) -> bool {
        self.edges.iter().all(|edge| edge.input.is_some())
    }

    /// The step by which its time passes, if it has timers.
    pub(crate) fn tick(&self) -> Option<Duration> {
        self.inputs.iter().find_map(Symbol::wait)
    }

    /// Refuses a machine of which only a part is known.
    pub(crate) fn require_whole(&self) -> Result<()> {
        match &self.cut {
            Some(cut) => Err(self.error(&cut.why).help("give each variable a small `range:`, or raise `--max-states`")),
            None => Ok(()),
        }
    }

    /// Refuses a machine with plain actions, for a `purpose` that needs inputs told from outputs.
    pub(crate) fn require_directions(&self, purpose: &str) -> Result<()> {
        let Some(plain) = self.inputs.iter().find(|input| input.is_plain()) else { return Ok(()) };
        let error = self.error(format!("`{}` is neither an input nor an output, which {purpose} needs", plain.name));
        Err(error.help("write `?name` for an input, `!name` for an output, or `tau`"))
    }

    pub(crate) fn input_name(&self, edge: &Edge) -> &str {
        edge.input.map_or("", |input| &self.inputs[input].name)
    }

    /// Several outputs as one text.
    pub(crate) fn spell(&self, outputs: &[usize]) -> String {
        outputs.iter().map(|output| self.outputs[*output].name.as_str()).collect::<Vec<_>>().join("; ")
    }

    pub(crate) fn label(&self, edge: &Edge) -> String {
        match (edge.input, &edge.outputs[..]) {
            (None, []) => "tau".into(),
            (None, outputs) => format!("!{}", self.spell(outputs)),
            (Some(input), []) if self.inputs[input].is_plain() => self.input_name(edge).into(),
            (Some(_), []) => format!("?{}", self.input_name(edge)),
            (Some(_), outputs) => format!("{} / {}", self.input_name(edge), self.spell(outputs)),
        }
    }

    /// Makes each input that a state does not specify leave it as it is, in silence.
    pub(crate) fn complete(&mut self) -> Result<()> {
        const MOST_EDGES: usize = 5_000_000;
        self.require_whole()?;
        if self.states.len().saturating_mul(self.inputs.len()) > MOST_EDGES {
            return Err(self.error(format!("completing this model would take more than {MOST_EDGES} transitions")));
        }
        for state in 0..self.states.len() {
            for input in self.unspecified(state) {
                self.add_edge(Edge { from: state, input: Some(input), to: state, ..Edge::default() });
            }
        }
        Ok(())
    }

    pub(crate) fn unspecified(&self, state: usize) -> Vec<usize> {
        let mut is_specified = vec![false; self.inputs.len()];
        for input in self.leaving(state).filter_map(|(_, edge)| edge.input) {
            is_specified[input] = true;
        }
        (0..self.inputs.len()).filter(|input| !is_specified[*input]).collect()
    }

    /// The states that can be reached, nearest first.
    pub(crate) fn reachable(&self) -> Vec<usize> {
        Vec::from_iter(closure([self.start], |state| self.leaving(state).map(|(_, edge)| edge.to)))
    }

    /// What taking an edge covers. Transitions are numbered first, then cases.
    pub(crate) fn goals<'a>(&self, edge: &'a Edge) -> impl Iterator<Item = usize> + use<'a> {
        let arrows = self.diagram.arrows.len();
        edge.arrow.into_iter().chain(edge.cases.iter().map(move |case| arrows + case))
    }
}

impl Coverage {
    pub(crate) fn none(automaton: &Automaton) -> Self {
        Self(vec![false; automaton.diagram.arrows.len() + automaton.diagram.cases.len()])
    }

    pub(crate) fn take(&mut self, automaton: &Automaton, edges: &[usize]) {
        for goal in edges.iter().flat_map(|edge| automaton.goals(&automaton.edges[*edge])) {
            self.0[goal] = true;
        }
    }

    /// How many goals the edge would add.
    pub(crate) fn gain(&self, automaton: &Automaton, edge: &Edge) -> usize {
        automaton.goals(edge).filter(|goal| !self.0[*goal]).count()
    }
}
