//! Loads a model in any format.

use std::path::{Path, PathBuf};

use smol_str::SmolStr;

use super::generate::SuiteFile;
use super::{Automaton, Symbol};
use crate::data::{Files, is_yaml};
use crate::lang::{Diagnostic, Result, Value};
use crate::scenario::{Setting, Specification};

/// A model as it was loaded, before it is unfolded.
pub(crate) struct Model {
    content: ModelKind,
    most_states: usize,
    /// A record of every parameter's value.
    pub(crate) params: Value,
    /// The files that it was read from.
    pub(crate) inputs: Vec<PathBuf>,
}

enum ModelKind {
    Finite(Box<Automaton>),
    Written(Box<Specification>),
}

impl Model {
    pub(crate) fn load(path: &Path, settings: &[Setting], most_states: usize) -> Result<Self> {
        if let Some(automaton) = Automaton::read(path, most_states) {
            let content = ModelKind::Finite(Box::new(automaton?));
            return Ok(Self { content, most_states, params: Value::Null, inputs: vec![path.to_owned()] });
        }
        let file = path.display().to_string();
        if !is_yaml(path) {
            let error = Diagnostic::new("this name does not tell a model's format").in_file(file);
            return Err(error.help("a model ends in `.yaml`, `.dot`, `.aut`, `.mmd`, or for GraphWalker `.json`"));
        }
        let mut files = Files::default();
        let (specification, params) = Specification::load(path, settings, &mut files)?;
        let content = ModelKind::Written(Box::new(specification));
        Ok(Self { content, most_states, params, inputs: files.into_opened() })
    }

    /// `None` for one in another tool's format.
    pub(crate) fn written(&self) -> Option<&Specification> {
        if let ModelKind::Written(specification) = &self.content { Some(specification) } else { None }
    }

    /// `captures` gives topic levels their values. A model with data also takes the inputs that `suites` give it.
    pub(crate) fn unfold(&self, captures: &[(SmolStr, SmolStr)], suites: &mut [SuiteFile]) -> Result<Automaton> {
        let mut more = Vec::new();
        if let ModelKind::Written(specification) = &self.content {
            for suite in suites {
                more.extend(suite.inputs(specification, captures)?);
            }
        }
        self.unfold_over(captures, &more)
    }

    /// Both models over the same inputs: those at the boundaries of either.
    pub(crate) fn unfold_with(&self, other: &Self) -> Result<(Automaton, Automaton)> {
        let theirs = other.unfold_over(&[], &self.unfold_over(&[], &[])?.inputs)?;
        Ok((self.unfold_over(&[], &theirs.inputs)?, theirs))
    }

    fn unfold_over(&self, captures: &[(SmolStr, SmolStr)], more: &[Symbol]) -> Result<Automaton> {
        match &self.content {
            ModelKind::Finite(automaton) => Ok(Automaton::clone(automaton)),
            ModelKind::Written(specification) => specification.unfold(captures, more, self.most_states),
        }
    }
}
