//! Mutants of a service's own source, and how they are run.

mod flows;
mod patches;
mod runs;
mod syntax;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Candidate, Mutation};
use crate::device::mutate::Ids;
use crate::lang::{Diagnostic, MutationOperator, Patch, Result, Span};
use crate::scenario::{Scenario, Service};
use syntax::Language;
use workspace::{Project, canonical};

pub(super) use runs::CodeRunner;

const LARGEST_SOURCE: u64 = 4 << 20;

/// Which code a study mutates, as its flags say.
pub(crate) struct CodeChoice<'c> {
    pub(crate) files: &'c [PathBuf],
    pub(crate) patches: Option<&'c Path>,
    /// A line for `sh`.
    pub(crate) build: Option<&'c str>,
}

/// The source that a study mutates.
pub(crate) struct Code {
    pub(super) files: Vec<SourceFile>,
    /// Taken by the study that is planned.
    pub(super) candidates: Vec<Candidate>,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(super) build: Option<String>,
    project: Project,
}

pub(super) struct SourceFile {
    /// As it was given.
    pub(super) name: String,
    pub(super) text: String,
    path: PathBuf,
    service: String,
    /// Where that service runs.
    folder: PathBuf,
    /// The numbers of the scenarios that have it.
    scenarios: Vec<usize>,
}

/// One mistake in a source.
#[derive(Clone)]
pub(crate) struct Change {
    operator: MutationOperator,
    span: Span,
    replacement: String,
    description: String,
    /// What stands around it, which tells apart those that have the same description.
    context: String,
    /// A diff that is easier to read than the file's own.
    pub(super) excerpt: Option<String>,
}

/// What a mutant changes, each with the number of its file. There is at least one.
pub(crate) struct CodeMutant(pub(super) Vec<(usize, Change)>);

impl Change {
    fn applied_to(&self, source: &str) -> String {
        self.span.replace(source, &self.replacement)
    }

    pub(super) fn patch<'f>(&self, file: &'f SourceFile) -> Patch<'f> {
        Patch { file: &file.name, source: &file.text, span: self.span, replacement: self.replacement.clone() }
    }
}

/// The least of `old` that must be replaced to give `new`, and what with. It is not empty unless `old` is.
fn difference(old: &str, new: &str) -> (Span, String) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(one, other)| one == other).map(|(letter, _)| letter.len_utf8()).sum()
    };
    let last = old.char_indices().last().map_or(0, |(at, _)| at);
    let start = shared(&mut old[..last].chars().zip(new.chars()));
    let end =
        shared(&mut old[start..].chars().skip(1).collect::<String>().chars().rev().zip(new[start..].chars().rev()));
    (Span::new(start, old.len() - end), new[start..new.len() - end].into())
}

/// Its bytes are kept as they are, since they are written again.
fn read_source(path: &Path) -> Result<String> {
    let unreadable = |why: &dyn std::fmt::Display| Diagnostic::new(format!("cannot read `{}`: {why}", path.display()));
    match std::fs::metadata(path).map_err(|error| unreadable(&error))? {
        file if !file.is_file() => Err(unreadable(&"it is not a file").help("give `--code` once for each file")),
        file if file.len() > LARGEST_SOURCE => {
            Err(unreadable(&format!("it is larger than {} MB", LARGEST_SOURCE >> 20)))
        }
        _ => std::fs::read_to_string(path).map_err(|error| unreadable(&error)),
    }
}

impl SourceFile {
    /// It belongs to the service whose command names it, or else to the one that runs nearest to it.
    fn open(given: &Path, scenarios: &[Scenario]) -> Result<Self> {
        let (text, path) = (read_source(given)?, canonical(given)?);
        let [stem, whole] = [path.file_stem(), path.file_name()].map(|name| name.unwrap_or_default().to_string_lossy());
        let nearness = |service: &Service| {
            let folder = canonical(&service.folder).unwrap_or_default();
            let names = |name: &str| {
                service.command.iter().flat_map(|word| word.split([' ', '/', '"', '\''])).any(|word| word == name)
            };
            let shared = folder.components().zip(path.components()).take_while(|(one, other)| one == other).count();
            (names(&whole) || names(&stem), shared)
        };
        let started =
            scenarios.iter().flat_map(|scenario| scenario.services.iter().map(move |service| (scenario, service)));
        let Some((scenario, service)) =
            started.filter(|(_, it)| !it.command.is_empty()).rev().max_by_key(|(_, it)| nearness(it))
        else {
            let error =
                Diagnostic::new(format!("no scenario starts a service that `{}` could be part of", given.display()));
            return Err(error.help("give one a `command:` under `services:`"));
        };
        let kind = &scenario.clients[service.id.0].kind;
        let has_it = |scenario: &Scenario| scenario.services.iter().any(|own| scenario.clients[own.id.0].kind == *kind);
        Ok(Self {
            name: given.display().to_string(),
            text,
            service: kind.to_string(),
            folder: canonical(&service.folder).map_err(|error| service.place.point(error))?,
            scenarios: (0..scenarios.len()).filter(|number| has_it(&scenarios[*number])).collect(),
            path,
        })
    }

    fn changes(&self, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Change>> {
        let first_line = self.text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
        let language = match self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "json" => {
                let unfit = |error: serde_json::Error| {
                    let unfit = Diagnostic::new(format!("this is no Node-RED flows file: {error}"));
                    unfit.in_file(&self.name).help("it must be a list of nodes, each with an `id` and a `type`")
                };
                return flows::changes(&self.text).map_err(unfit);
            }
            "py" => Language::Python,
            "js" | "mjs" | "cjs" => Language::JavaScript,
            "" if first_line.contains("python") => Language::Python,
            "" if first_line.contains("node") => Language::JavaScript,
            _ => {
                let error =
                    Diagnostic::new("`--code` reads Python, JavaScript and Node-RED flows, and this is none of them");
                return Err(error
                    .in_file(&self.name)
                    .help("for any other language, give `--patches FOLDER` and `--build COMMAND`"));
            }
        };
        let parsed = syntax::parse(&self.text, language);
        if let Some(line) = parsed.unparsed_line {
            let warning = Diagnostic::new("the code here cannot be parsed, so some of it has no mutants");
            warnings.push(warning.at_line(&self.name, line as u64));
        }
        Ok(parsed.changes)
    }
}

impl Code {
    /// `None` if there is none to mutate.
    pub(crate) fn open(choice: &CodeChoice, scenarios: &[Scenario]) -> Result<Option<Self>> {
        let mut files: IndexMap<PathBuf, SourceFile> = IndexMap::new();
        let (mut mutants, mut warnings) = (Vec::new(), Vec::new());
        for given in choice.files {
            let file = SourceFile::open(given, scenarios)?;
            if !files.contains_key(&file.path) {
                mutants.extend(
                    file.changes(&mut warnings)?.into_iter().map(|change| CodeMutant(vec![(files.len(), change)])),
                );
                files.insert(file.path.clone(), file);
            }
        }
        let services = scenarios.iter().flat_map(|scenario| &scenario.services);
        let bases: Vec<&Path> = services.map(|service| service.folder.as_path()).chain([Path::new(".")]).collect();
        for patched in choice.patches.map(|folder| patches::read_all(folder, &bases)).transpose()?.unwrap_or_default() {
            let mut changes = Vec::new();
            for (given, text) in patched.files {
                let file = SourceFile::open(&given, scenarios)?;
                let ((span, replacement), description) = (difference(&file.text, &text), patched.name.clone());
                let change = Change {
                    operator: MutationOperator::Patch,
                    span,
                    replacement,
                    description,
                    context: String::new(),
                    excerpt: None,
                };
                changes.push((files.insert_full(file.path.clone(), file).0, change));
            }
            mutants.push(CodeMutant(changes));
        }
        if files.is_empty() {
            return Ok(None);
        }
        let files: Vec<SourceFile> = files.into_values().collect();
        let places: Vec<_> = files.iter().map(|file| (file.path.as_path(), file.folder.as_path())).collect();
        let (project, candidates) = (Project::of(&places, choice.build.is_some()), candidates(mutants, &files));
        if candidates.is_empty() {
            return Err(Diagnostic::new("there is nothing to mutate in this code").in_file(&files[0].name));
        }
        Ok(Some(Self { files, candidates, warnings, build: choice.build.map(str::to_owned), project }))
    }

    /// No output may replace them.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }
}

/// An id is made from the change and what encloses it, so that edits elsewhere leave it alone.
fn candidates(mutants: Vec<CodeMutant>, files: &[SourceFile]) -> Vec<Candidate> {
    let mut ids = Ids::default();
    let candidate = |mutant: CodeMutant| {
        let (file, Change { operator, description, context, .. }) = (&files[mutant.0[0].0], mutant.0[0].1.clone());
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let [words, context] = [&description, &context].map(|text| text.split_whitespace().collect::<String>());
        let id = ids.next(&file.service, &[&name, &operator.name(), &words, &context]);
        let mutant = Arc::new(mutant);
        let mutations = file.scenarios.iter().map(|number| (*number, Mutation::Code(mutant.clone()))).collect();
        Candidate { id, target: file.service.clone(), operator, description, mutations }
    };
    mutants.into_iter().map(candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_covers_at_least_one_letter_and_gives_the_new_text() {
        for (old, new, covered) in
            [("aébc", "aèbc", "é"), ("abc", "abxc", "c"), ("aab", "ab", "a"), ("ab", "abb", "b"), ("", "a", "")]
        {
            let (span, replacement) = difference(old, new);
            assert_eq!(
                (span.of(old), [&old[..span.start], &replacement, &old[span.end..]].concat()),
                (covered, new.into())
            );
        }
    }
}
