//! Reads a suite from JSON, whoever wrote it, and checks it against the model.

use std::path::Path;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::Suite;
use super::inputs::MOST_INPUTS;
use crate::lang::{Diagnostic, Result, counted, suggest};
use crate::model::{Automaton, Mealy, Source, Symbol};
use crate::scenario::Specification;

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

/// A suite in a JSON file, yet to be checked against a model.
pub(crate) struct SuiteFile {
    source: Source,
    /// The inputs that the model spells otherwise, with its spelling and whether the topic is another.
    respelt: FxHashMap<String, (String, bool)>,
}

fn word(raw: &RawValue) -> String {
    serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned())
}

impl SuiteFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let source = Source::open(path)?;
        if let Ok(VersionText { mqrig_tests: Some(version) }) = serde_json::from_str(&source.text)
            && word(version).parse() != Ok(VERSION as f64)
        {
            let message = format!("this suite is of version {version}, and this mqrig reads version {VERSION}");
            return Err(source.error(version.get(), message).help("install a newer mqrig"));
        }
        Ok(Self { source, respelt: FxHashMap::default() })
    }

    fn text(&self) -> Result<SuiteText<'_>> {
        serde_json::from_str(&self.source.text).map_err(|error| self.source.not_json(&error))
    }

    /// The inputs in it that a model with data can take, which need not be those that it would choose.
    pub(crate) fn inputs(&mut self, model: &Specification, captures: &[(SmolStr, SmolStr)]) -> Result<Vec<Symbol>> {
        let names: IndexSet<String> =
            self.text()?.tests.iter().flat_map(|test| &test.inputs).map(|it| word(it)).collect();
        if names.len() > MOST_INPUTS {
            let message = format!("a suite for a model with data can have at most {MOST_INPUTS} different inputs");
            return Err(Diagnostic::new(message).in_file(&self.source.file));
        }
        let mut inputs = Vec::new();
        for name in names {
            if let Some(input) = model.input(&name, captures) {
                let has_moved = input.topic().is_some_and(|topic| name.split(' ').next() != Some(topic));
                self.respelt.insert(name, (input.name.clone(), has_moved));
                inputs.push(input);
            }
        }
        Ok(inputs)
    }

    fn check(&self, test: &TestText) -> Result<()> {
        let Some(outputs) = test.outputs.as_ref().filter(|outputs| outputs.len() != test.inputs.len()) else {
            return Ok(());
        };
        let (inputs, place) = (counted(test.inputs.len(), "input"), test.inputs.iter().chain(outputs).next());
        let message = format!("this test has {inputs} and {}", counted(outputs.len(), "output"));
        let help = "give one for each input, with \"\" for none, or leave `outputs` out";
        Err(self.source.error(place.map_or("", |raw| raw.get()), message).help(help))
    }

    /// Makes each test from its inputs and outputs, with no unfolding. An error of `make` has the number of its input.
    pub(crate) fn follow<T>(
        &self,
        model: &Specification,
        make: impl Fn(&[Symbol], &[String]) -> Result<T, (usize, String)>,
    ) -> Result<Vec<T>> {
        let input = |raw: &&RawValue| {
            let name = word(raw);
            let wait = || Some(Symbol::waiting(name.strip_prefix("wait ")?.parse().ok()?));
            let unknown = || self.source.error(raw.get(), format!("the model has no input `{name}`"));
            wait().or_else(|| model.input(&name, &[])).ok_or_else(unknown)
        };
        let test = |test: &TestText| {
            self.check(test)?;
            let inputs: Vec<Symbol> = test.inputs.iter().map(input).collect::<Result<_>>()?;
            let outputs: Vec<String> = test.outputs.iter().flatten().map(|raw| word(raw)).collect();
            make(&inputs, &outputs)
                .map_err(|(at, why)| self.source.error(test.inputs.get(at).map_or("", |raw| raw.get()), why))
        };
        self.text()?.tests.iter().map(test).collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.source.file
    }

    pub(crate) fn suite(&self, automaton: &Automaton) -> Result<Suite> {
        let (table, source, text) = (Mealy::of(automaton, "a suite of fixed inputs")?, &self.source, self.text()?);
        let names = automaton.inputs.iter().map(|input| input.name.as_str());
        let numbers: FxHashMap<&str, usize> = names.clone().zip(0..).collect();
        let follow = |test: &TestText| {
            self.check(test)?;
            let mut edges = Vec::new();
            for (at, raw) in test.inputs.iter().enumerate() {
                let (name, state) = (word(raw), automaton.end_of(&edges));
                let (name, has_moved) = self.respelt.get(&name).cloned().unwrap_or((name, false));
                let input = numbers.get(name.as_str()).ok_or_else(|| {
                    let error = source.error(raw.get(), format!("the model has no input `{name}`"));
                    error.maybe_help(suggest(&name, names.clone()))
                })?;
                let cell = table.cell(state, *input).ok_or_else(|| {
                    let message = format!("state `{}` has no transition for `{name}`", automaton.states[state].name);
                    source.error(raw.get(), message).help("`--complete` has each state ignore such inputs in silence")
                })?;
                let answer = || automaton.spell(&automaton.edges[cell.edge].outputs);
                let output = test.outputs.as_ref().map(|outputs| outputs[at]);
                if let Some(output) = output.filter(|output| !has_moved && word(output) != answer()) {
                    let message = format!("the model answers `{name}` with `{}` here", answer());
                    return Err(source.error(output.get(), message).help("correct it, or leave `outputs` out"));
                }
                edges.push(cell.edge);
            }
            Ok(edges)
        };
        let tests = text.tests.iter().map(follow).collect::<Result<_>>()?;
        Ok(Suite { name: source.file.clone(), tests, is_cut: false })
    }
}
