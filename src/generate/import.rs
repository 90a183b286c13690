//! Reads a suite from JSON, whoever wrote it, and checks it against the model.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Suite;
use crate::automaton::{Automaton, Mealy, Source};
use crate::diagnostic::{Result, suggest};
use crate::text::counted;

pub(crate) const VERSION: u64 = 1;

#[derive(Deserialize)]
struct VersionText<'a> {
    #[serde(borrow)]
    mqrig_tests: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a list called `tests`")]
struct SuiteText<'a> {
    #[serde(borrow)]
    tests: Vec<TestText<'a>>,
}

/// Raw, so that each word keeps its place in the file.
#[derive(Deserialize)]
#[serde(expecting = "an object with a list called `inputs`")]
struct TestText<'a> {
    #[serde(borrow)]
    inputs: Vec<&'a RawValue>,
    outputs: Option<Vec<&'a RawValue>>,
}

impl Suite {
    pub(crate) fn read(path: &Path, automaton: &Automaton) -> Result<Self> {
        let table = Mealy::of(automaton, "a suite of fixed inputs")?;
        let source = Source::open(path)?;
        if let Ok(VersionText { mqrig_tests: Some(version) }) = serde_json::from_str(&source.text)
            && version.get() != VERSION.to_string()
        {
            let message = format!("this suite is of version {version}, and this mqrig reads version {VERSION}");
            return Err(source.error(version.get(), message).help("install a newer mqrig"));
        }
        let text: SuiteText = serde_json::from_str(&source.text).map_err(|error| source.not_json(&error))?;
        let names = automaton.inputs.iter().map(|input| input.name.as_str());
        let numbers: FxHashMap<&str, usize> = names.clone().zip(0..).collect();
        let word = |raw: &RawValue| serde_json::from_str::<String>(raw.get()).unwrap_or_else(|_| raw.get().to_owned());
        let follow = |test: &TestText| {
            if let Some(outputs) = test.outputs.as_ref().filter(|outputs| outputs.len() != test.inputs.len()) {
                let (inputs, place) = (counted(test.inputs.len(), "input"), test.inputs.iter().chain(outputs).next());
                let message = format!("this test has {inputs} and {}", counted(outputs.len(), "output"));
                let help = "give one for each input, with \"\" for none, or leave `outputs` out";
                return Err(source.error(place.map_or("", |raw| raw.get()), message).help(help));
            }
            let mut edges = Vec::new();
            for (at, raw) in test.inputs.iter().enumerate() {
                let (name, state) = (word(raw), automaton.end_of(&edges));
                let input = numbers.get(name.as_str()).ok_or_else(|| {
                    let error = source.error(raw.get(), format!("the model has no input `{name}`"));
                    error.maybe_help(suggest(&name, names.clone()))
                })?;
                let cell = table.cell(state, *input).ok_or_else(|| {
                    let message = format!("state `{}` has no transition for `{name}`", automaton.states[state].name);
                    source.error(raw.get(), message).help("`--complete` has each state ignore such inputs in silence")
                })?;
                let answer = || automaton.spell(&automaton.edges[cell.edge].outputs);
                if let Some(output) = test.outputs.as_ref().map(|outputs| outputs[at]).filter(|it| word(it) != answer())
                {
                    let message = format!("the model answers `{name}` with `{}` here", answer());
                    return Err(source.error(output.get(), message).help("correct it, or leave `outputs` out"));
                }
                edges.push(cell.edge);
            }
            Ok(edges)
        };
        Ok(Self {
            name: source.file.clone(),
            tests: text.tests.iter().map(follow).collect::<Result<_>>()?,
            is_cut: false,
        })
    }
}
