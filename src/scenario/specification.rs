//! Loads a model in our own notation, which has includes and parameters as a scenario does.

use std::path::Path;

use super::sources::Sources;
use super::{Setting, parameter};
use crate::data::Files;
use crate::device::{LoadContext, Machine};
use crate::lang::{Diagnostic, Domain, Filter, Result, Value};

/// A machine in our own notation, with what its file declares.
pub(crate) struct Specification {
    pub(crate) name: String,
    pub(crate) file: String,
    pub(crate) machine: Machine,
    pub(crate) messages: Vec<(Filter, Domain)>,
}

impl Specification {
    /// Also returns a record of every parameter's value.
    pub(crate) fn load(path: &Path, settings: &[Setting], files: &mut Files) -> Result<(Self, Value)> {
        let file = path.display().to_string();
        let sources = Sources::gather(path, files)?;
        let mut context = LoadContext::new(files);
        let params = parameter::resolve(&sources, &[], settings, &mut context)?;
        sources.load_messages(&mut context)?;
        let Some(text) = &sources.own().machine else {
            let help = "a model has its states and rules under `machine:`";
            return Err(Diagnostic::new("this file is not a model").at_line(file, 1).help(help));
        };
        let machine = Machine::load_model(&text.read()?, &mut context)?;
        let name = sources.name(path, &context.scope)?;
        Ok((Self { name, file, machine, messages: context.messages }, params))
    }
}
