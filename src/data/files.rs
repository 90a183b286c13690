//! Where a scenario's files come from: the disk, or a set that is built into the binary.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::{FileOptions, InputFile, table};
use crate::lang::{Diagnostic, Node, Result};

const LARGEST_YAML: u64 = 8 << 20;

/// Paths under this folder name the built-in files, so that no file on disk can be mistaken for one.
pub(crate) const BUILT_IN: &str = "<built in>";

macro_rules! built_in {
    ($($path:literal,)+) => {
        &[$(($path, include_bytes!(concat!("../", $path)))),+]
    };
}

/// The project's scenarios and their data, each by its path in the project.
pub(crate) static SHIPPED: &[(&str, &[u8])] = include!("../../scenarios/built-in.rs");

/// Opens a scenario's files, and remembers which.
#[derive(Clone, Default)]
pub(crate) struct Files {
    opened: Vec<PathBuf>,
    /// A scenario that is on no disk, and the path that it goes by.
    supplied: Option<(PathBuf, String)>,
}

impl Files {
    pub(crate) fn supplying(path: &Path, text: String) -> Self {
        Self { opened: Vec::new(), supplied: Some((path.into(), text)) }
    }

    /// Every path opened so far, which no output may replace.
    pub(crate) fn into_opened(self) -> Vec<PathBuf> {
        self.opened
    }

    fn built_in(&self, path: &Path) -> Option<&'static [u8]> {
        let inner = path.strip_prefix(BUILT_IN).ok()?;
        SHIPPED.iter().find(|(name, _)| Path::new(name) == tidy(inner)).map(|(_, bytes)| *bytes)
    }

    /// The same for every spelling of one file's path.
    pub(crate) fn identity(&self, path: &Path) -> PathBuf {
        fs::canonicalize(path).unwrap_or_else(|_| tidy(path))
    }

    pub(crate) fn yaml(&mut self, path: &Path) -> Result<Node> {
        let name = path.display().to_string();
        if let Some((_, text)) = self.supplied.take_if(|(own, _)| own == path) {
            return Node::parse(&name, text);
        }
        let mut bytes = Vec::new();
        match self.built_in(path) {
            Some(built_in) => bytes.extend(built_in),
            None => {
                let read = File::open(path).and_then(|file| file.take(LARGEST_YAML + 1).read_to_end(&mut bytes));
                read.map_err(|error| Diagnostic::new(format!("cannot read `{name}`: {error}")))?;
                self.opened.push(path.to_owned());
            }
        }
        if bytes.len() as u64 > LARGEST_YAML {
            let message = format!("this file is larger than {} MB", LARGEST_YAML >> 20);
            return Err(Diagnostic::new(message).in_file(name).help("keep data in a log, and `replay:` it"));
        }
        Node::parse(&name, table::decode_text(&name, &bytes)?)
    }

    /// A document in JSON, or in YAML if its name says so.
    pub(crate) fn json(&mut self, path: &Path) -> Result<serde_json::Value> {
        if is_yaml(path) {
            return self.yaml(path).map(|node| node.to_json());
        }
        serde_json::from_reader(self.open(path, &FileOptions::default())?.into_text()?.take(LARGEST_YAML)).map_err(
            |error| Diagnostic::new(format!("this is not JSON: {error}")).at_line(path.display(), error.line() as u64),
        )
    }

    pub(crate) fn open(&mut self, path: &Path, options: &FileOptions) -> Result<InputFile> {
        if let Some(bytes) = self.built_in(path) {
            return Ok(InputFile::new(&path.display().to_string(), Box::new(bytes), options));
        }
        self.opened.push(path.to_owned());
        InputFile::open(path, options)
    }
}

pub(crate) fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml"))
}

/// The folder that paths written in `file` start from.
pub(crate) fn folder_of(file: &str) -> &Path {
    Path::new(file).parent().unwrap_or(Path::new(""))
}

/// Without each `..` that only undoes the name before it.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(component);
        }
    }
    tidy
}
