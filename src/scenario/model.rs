//! Loads a model in any format. One in our own notation has includes and parameters, as a scenario does.

use std::path::{Path, PathBuf};

use smol_str::SmolStr;

use super::parts::Parts;
use super::{Setting, parameter};
use crate::automaton::{Automaton, Symbol};
use crate::diagnostic::{Diagnostic, Result};
use crate::expr::Domain;
use crate::files::Files;
use crate::generate::{Specification, SuiteFile};
use crate::model::{Context, Machine};
use crate::topic::Filter;
use crate::value::Value;
use crate::yaml::Node;

pub(crate) struct Model {
    content: Content,
    most_states: usize,
    /// A record of every parameter's value.
    pub(crate) params: Value,
    /// The files that it was read from.
    pub(crate) inputs: Vec<PathBuf>,
}

enum Content {
    Finite(Box<Automaton>),
    Written(Box<Specification>),
}

impl Model {
    pub(crate) fn load(path: &Path, settings: &[Setting], most_states: usize) -> Result<Self> {
        if let Some(automaton) = Automaton::read(path, most_states) {
            let content = Content::Finite(Box::new(automaton?));
            return Ok(Self { content, most_states, params: Value::Null, inputs: vec![path.to_owned()] });
        }
        let file = path.display().to_string();
        if !path.extension().is_some_and(|ending| ["yaml", "yml"].iter().any(|it| ending.eq_ignore_ascii_case(it))) {
            let error = Diagnostic::new("this name does not tell a model's format").in_file(file);
            return Err(error.help("a model ends in `.yaml`, `.dot`, `.aut`, or for GraphWalker `.json`"));
        }
        let mut files = Files::default();
        let parts = Parts::gather(path, &mut files)?;
        let mut context = Context::new(&mut files);
        let params = parameter::resolve(&parts, settings, &mut context)?;
        for (topic, node) in parts.section("message", |part| &part.messages)? {
            let text = context.scope.constant(&Node::of_key(topic))?.to_string();
            let filter = Filter::parse(&text).map_err(|why| topic.place.error(why))?;
            context.messages.push((filter, Domain::read(node, &context.scope)?));
        }
        let Some(text) = &parts.own().machine else {
            let help = "a model has its states and rules under `machine:`";
            return Err(Diagnostic::new("this file is not a model").at_line(file, 1).help(help));
        };
        let machine = Machine::load_model(&text.read()?, &mut context)?;
        let name = match &parts.own().name {
            Some(name) => context.scope.constant(name)?.to_string(),
            None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        };
        let content = Content::Written(Box::new(Specification { name, file, machine, messages: context.messages }));
        Ok(Self { content, most_states, params, inputs: files.into_opened() })
    }

    /// `None` for one in another tool's format.
    pub(crate) fn written(&self) -> Option<&Specification> {
        if let Content::Written(specification) = &self.content { Some(specification) } else { None }
    }

    /// `captures` gives topic levels their values. A model with data also takes the inputs that `suites` give it.
    pub(crate) fn unfold(&self, captures: &[(SmolStr, SmolStr)], suites: &mut [SuiteFile]) -> Result<Automaton> {
        let mut more = Vec::new();
        if let Content::Written(specification) = &self.content {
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
            Content::Finite(automaton) => Ok(Automaton::clone(automaton)),
            Content::Written(specification) => specification.unfold(captures, more, self.most_states),
        }
    }
}
