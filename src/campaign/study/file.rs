//! The choices and marks of a study, in a file that people edit and keep in git.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::data::{Files, Output, folder_of};
use crate::judge::mutation::{Findings, Status};
use crate::lang::{At, Diagnostic, Many, Named, Node, Result, check_version};

const FOLDER: &str = "mutation";
const FILE: &str = "study.yaml";

/// What `mutation/study.yaml` holds.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StudyFile {
    #[serde(rename = "mqrig")]
    _version: Option<Node>,
    /// With none, all.
    #[serde(default)]
    pub(crate) operators: Many<At<String>>,
    /// More scenario files or folders for the study of a whole folder, such as those written to kill its survivors.
    #[serde(default)]
    also: Many<At<String>>,
    /// Names of scenarios and judges, or globs of them.
    #[serde(default)]
    pub(crate) disabled: Many<At<String>>,
    /// Each mutant that a person holds to be equivalent, with the reason.
    #[serde(default)]
    pub(crate) marks: Named<String>,
}

impl StudyFile {
    /// Where it is kept for the scenarios or the model at `path`.
    pub(crate) fn beside(path: &Path) -> PathBuf {
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(Path::new("")) };
        folder.join(FOLDER).join(FILE)
    }

    /// Whether `path` is one that `beside` gives.
    pub(crate) fn is_usual(path: &Path) -> bool {
        path.ends_with(Path::new(FOLDER).join(FILE)) && path.exists()
    }

    /// The result set called `name`, beside the study file at `path`. A name with a folder or an ending is a path.
    pub(crate) fn results(path: &Path, name: &str) -> PathBuf {
        let is_path = name.ends_with(".json") || name.contains(std::path::is_separator);
        if is_path { name.into() } else { path.with_file_name(format!("{name}.json")) }
    }

    /// A missing file counts as empty.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if path.exists() { Self::read(&Files::default().yaml(path)?) } else { Ok(Self::default()) }
    }

    fn read(root: &Node) -> Result<Self> {
        check_version(root, "a study file")?;
        let study_file: Self = root.read()?;
        if let Some((id, _)) = study_file.marks.0.iter().find(|(_, reason)| reason.trim().is_empty()) {
            return Err(id.place.error("this mark has no reason").help("say why no test can tell the difference"));
        }
        Ok(study_file)
    }

    pub(crate) fn more_scenarios(&self) -> impl Iterator<Item = PathBuf> {
        self.also.0.iter().map(|path| crate::data::files::tidy(&folder_of(path.place.file()).join(&path.value)))
    }

    /// Returns a warning for each mark that a kill has proved wrong.
    pub(crate) fn apply_marks(&self, findings: &mut Findings) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for mutant in &mut findings.mutants {
            match (mutant.status, self.marks.0.iter().find(|(id, _)| id.value == mutant.id)) {
                (Status::Survived | Status::Unknown | Status::Marked, Some((_, reason))) => {
                    (mutant.status, mutant.reason) = (Status::Marked, Some(reason.clone()))
                }
                (Status::Marked, None) => (mutant.status, mutant.reason) = (Status::Survived, None),
                (Status::Killed, Some(_)) => {
                    let fate = if mutant.crash.is_some() { "breaks down" } else { "is killed" };
                    let warning = Diagnostic::new(format!("`{}` is marked as equivalent, but it {fate}", mutant.id));
                    warnings.push(warning.help("remove the mark"));
                }
                _ => {}
            }
        }
        warnings
    }

    /// Adds a line for each of `mutants`, which are ids and descriptions, and leaves the rest as it was written.
    pub(crate) fn mark(path: &Path, mutants: &[(&str, &str)], reason: &str) -> Result<()> {
        let old = if path.exists() { Some(Files::default().yaml(path)?) } else { None };
        let mut text = old.as_ref().map_or("mqrig: 1\n", |root| root.place.source()).to_owned();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        text += if text.ends_with('\n') { "" } else { newline };
        if old.as_ref().and_then(|root| root.get("marks")).is_none() {
            text += &format!("marks:{newline}");
        }
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        let at = lines.iter().position(|line| line.starts_with("marks:")).map_or(lines.len(), |at| at + 1);
        let first = lines[at..].iter().find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
        let indent = first.map(|line| line.len() - line.trim_start().len()).filter(|width| *width > 0).unwrap_or(2);
        for (id, description) in mutants {
            let (reason, note) = (serde_json::Value::from(reason), crate::lang::printable(description));
            lines.insert(at, format!("{:indent$}{id}: {reason}  # {note}{newline}", ""));
        }
        let text = lines.concat();
        let name = path.display().to_string();
        if Node::parse(&name, text.clone()).and_then(|root| Self::read(&root)).is_err() {
            let ids: Vec<&str> = mutants.iter().map(|(id, _)| *id).collect();
            let error = Diagnostic::new(format!("cannot add {} to `marks:` as it is written", ids.join(", ")));
            return Err(error.in_file(&name).help("edit the file by hand"));
        }
        Output::create(path, [])?.put(text.as_bytes())
    }
}
