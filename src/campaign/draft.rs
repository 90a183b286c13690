//! Writes a first scenario from what exists already: a recording, an AsyncAPI document, a program, or two of them.

mod asyncapi;
mod program;
mod recorded;
mod rehearsal;
mod text;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::data::{FileOptions, InputFile, is_yaml};
use crate::lang::{Diagnostic, Result};

pub(crate) use program::Program;

/// What the scenario's file is called.
pub(crate) const SCENARIO: &str = "scenario.yaml";

/// What to write a scenario from.
pub(crate) struct Drafter<'d> {
    /// Where it will be written. Paths in it start from there.
    pub(crate) folder: &'d Path,
    pub(crate) source: Option<&'d Path>,
    pub(crate) program: Option<Program>,
    pub(crate) stop: Arc<AtomicBool>,
    /// Is told of each step that starts the program.
    pub(crate) tell: fn(&str),
    pub(crate) on_fallback: fn(&str),
}

/// A scenario and the files beside it, not yet written.
pub(crate) struct Draft {
    /// By their paths in the folder.
    pub(crate) files: Vec<(String, String)>,
    /// The names of its monitors.
    pub(crate) monitors: Vec<String>,
    /// Whether it has nothing to run, and so is for `check`.
    pub(crate) is_only_monitors: bool,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Drafter<'_> {
    pub(crate) fn draft(&self) -> Result<Draft> {
        let Some(path) = self.source else { return recorded::draft(self, None) };
        let mut input = InputFile::open_or_stdin(path, &FileOptions::default())?.into_text()?;
        if is_yaml(path) || asyncapi::recognises(input.peek()?) {
            asyncapi::draft(self, path)
        } else {
            recorded::draft(self, Some(input))
        }
    }

    /// The source's file name, for comments.
    fn source_name(&self) -> String {
        let name = self.source.filter(|path| *path != Path::new("-")).and_then(Path::file_name);
        name.map_or_else(|| "a recording".into(), |name| name.to_string_lossy().into_owned())
    }
}
