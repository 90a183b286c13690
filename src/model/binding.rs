//! Turns a model's inputs and outputs into the messages that a scenario's `binding:` gives them.

use indexmap::IndexMap;
use smol_str::SmolStr;

use super::{Automaton, Form, Symbol};
use crate::device::Send;
use crate::lang::{At, Diagnostic, Env, Locals, Result, Value, suggest};
use crate::mqtt::Publication;
use crate::scenario::binding::Binding;

/// Under `inputs:` or `outputs:`, stands for every action that is not listed.
const ANY_OTHER: &str = "*";

/// Each action's name, with its messages.
type Entries = [(At<SmolStr>, Vec<Send>)];

impl Binding {
    /// The same machine, with messages for its outputs and for all its inputs but the passing of time.
    pub(crate) fn bind(&self, automaton: &Automaton) -> Result<Automaton> {
        let states = &automaton.diagram.states;
        if let Some(name) = self.screens.iter().flat_map(|it| &it.states).find(|name| !states.contains(name)) {
            let error = name.place.error(format!("the model has no state `{}`", name.value));
            return Err(error.maybe_help(suggest(name, states)));
        }
        let mut bound = automaton.clone();
        for input in bound.inputs.iter_mut().filter(|input| !matches!(input.form, Form::Wait(_))) {
            input.form = self.input(input, &automaton.file)?.map_or(Form::Word, Form::Message);
        }
        let (mut outputs, mut numbers) = (IndexMap::new(), Vec::new());
        for output in &automaton.outputs {
            let symbols =
                self.messages(output, &self.outputs, "output", &automaton.file)?.into_iter().map(Symbol::message);
            numbers.push(symbols.map(|symbol| outputs.insert_full(symbol.name.clone(), symbol).0).collect::<Vec<_>>());
        }
        bound.outputs = outputs.into_values().collect();
        for edge in &mut bound.edges {
            edge.outputs = edge.outputs.iter().flat_map(|output| &numbers[*output]).copied().collect();
        }
        Ok(bound)
    }

    /// The message for an input of the model in `file`.
    pub(crate) fn input(&self, symbol: &Symbol, file: &str) -> Result<Option<Publication>> {
        Ok(self.messages(symbol, &self.inputs, "input", file)?.pop())
    }

    fn messages(&self, symbol: &Symbol, entries: &Entries, noun: &str, file: &str) -> Result<Vec<Publication>> {
        let (name, input) = match &symbol.form {
            Form::Message(message) => return Ok(vec![message.clone()]),
            Form::Action(name, input) => (name.as_str(), input.clone()),
            _ => (symbol.name.as_str(), Value::Null),
        };
        let entry = |key: &str| entries.iter().find(|(known, _)| known.value == key);
        let Some((_, sends)) = entry(name).or_else(|| entry(ANY_OTHER)) else {
            let error = Diagnostic::new(format!("the scenario does not say which message the {noun} `{name}` is"));
            let error = error.help(format!("give its topic and payload under `binding:`, in `{noun}s:`"));
            return Err(self.place.iter().fold(error.in_file(file), |error, place| place.point(error)));
        };
        let locals = [Value::text(name), input];
        let env = &mut Env { locals: Locals::of(&locals), ..Env::default() };
        sends.iter().map(|send| Ok(send.eval(env)?)).collect()
    }
}
