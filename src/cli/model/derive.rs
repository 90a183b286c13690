//! `mqrig model tests`.

use std::path::PathBuf;

use super::mutant_flags::{MutantFlags, gaps};
use super::{MethodFlags, ModelFlags, check_settings, warn_if_cut, write_out};
use crate::campaign::export::Export;
use crate::cli::flags::{Parameters, Reporting};
use crate::cli::{Ending, console, warn_all};
use crate::data::Files;
use crate::lang::{Diagnostic, Result, command_line, counted, printable};
use crate::model::Automaton;
use crate::model::conform::Tree;
use crate::model::generate::{Method, Suite, SuiteFile};
use crate::report::model::{suite, template};
use crate::scenario::{Purpose, Scenario, Specification};

const MOST_TREES: usize = 1000;

/// Derive tests from a model
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig model tests model.dot --method wp --extra-states 1 --json\n  \
    mqrig model tests model.yaml --method paths --scenario system.yaml --out generated")]
pub(super) struct Options {
    /// The model
    file: PathBuf,
    /// How to choose the tests
    #[arg(long, value_enum, required_unless_present = "from")]
    method: Option<Method>,
    /// Take the tests from this JSON file, and work out their outputs
    #[arg(long, value_name = "SUITE", conflicts_with = "method")]
    from: Option<PathBuf>,
    /// Add a test for each update and each side of a boundary that the others miss
    #[arg(long)]
    boundaries: bool,
    /// Write each test as a scenario that includes this one, into the folder --out
    #[arg(long, value_name = "FILE", requires = "out", conflicts_with = "template")]
    scenario: Option<PathBuf>,
    /// Write the tests through a Jinja template, or the built-in one called `pytest`
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    template: Option<PathBuf>,
    /// Write the JSON or the template's text to this file, or the scenarios to this folder
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    planning: MethodFlags,
    #[command(flatten, next_help_heading = "For --method mutants")]
    mutating: MutantFlags,
    #[command(flatten, next_help_heading = None)]
    parameters: Parameters,
    #[command(flatten)]
    reading: ModelFlags,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let settings = &options.parameters.settings;
    let model = options.reading.load(&options.file, settings)?;
    let system = options.scenario.as_ref().map(|file| Scenario::load(file, settings, Purpose::Run, Files::default()));
    let system = system.transpose()?;
    check_settings(settings, system.iter().map(|system| &system.params).chain([&model.params]))?;
    let binding = system.as_ref().and_then(|system| system.binding.clone()).unwrap_or_default();
    let read = model.inputs.iter().chain(system.iter().flat_map(|system| &system.inputs));
    let inputs: Vec<PathBuf> = read.chain(&options.from).chain(&options.template).cloned().collect();
    let export = system.as_ref().zip(options.out.as_ref());
    let export = export.map(|(system, folder)| Export { system, binding: &binding, settings, folder, inputs: &inputs });
    if options.method == Some(Method::Mutants)
        && let Some(written) = options.mutating.text_of(&model)?
    {
        return adaptive(options, written, export, &inputs);
    }
    let mut from: Vec<SuiteFile> = options.from.iter().map(|file| SuiteFile::open(file)).collect::<Result<_>>()?;
    let automaton = options.reading.amend(model.unfold(&binding.captures, &mut from)?)?;
    let mut tests = match options.method {
        Some(Method::Ioco) => return trees(options, &automaton, &inputs),
        Some(Method::Mutants) => {
            let (mutating, seed) = (&options.mutating, options.planning.seed);
            mutating.in_parallel(|| Suite::killing(&automaton, &mutating.of_arcs(), mutating.max_mutants, seed))?
        }
        Some(method) => Suite::generate(&automaton, method, options.planning.plan())?,
        None => from[0].suite(&automaton)?,
    };
    if options.boundaries {
        tests.add_boundaries(&automaton)?;
    }
    warn_if_cut(&automaton);
    if tests.is_cut {
        let message = format!("there are more than {} paths, so these are the shortest", options.planning.max_paths);
        console::warn(&automaton.error(message).help("raise `--max-paths`, or use `--method tour` or `switch`"));
    }
    let mut summary = suite::text(&automaton, &tests);
    if let Some(export) = export {
        let written = export.write(&automaton, &tests, &options.method.map_or("test".into(), Method::word))?;
        summary += &checked(&export, &written, tests.tests.iter().map(Vec::len))?;
    }
    publish(options, &summary, || suite::json(&automaton, &tests), &inputs)?;
    Ok(options.reporting.ending(false, tests.is_cut || automaton.cut.is_some()))
}

/// Loading the longest shows at once whether the binding fits the devices. Returns a line for the summary.
fn checked(export: &Export, written: &[PathBuf], lengths: impl Iterator<Item = usize>) -> Result<String> {
    if let Some((file, _)) = written.iter().zip(lengths).max_by_key(|(_, length)| *length) {
        Scenario::load(file, &[], Purpose::Run, Files::default())?;
    }
    let run = command_line(["run".into(), export.folder.display().to_string()]);
    Ok(format!("wrote {}: {}\n", counted(written.len(), "scenario"), printable(&run)))
}

fn adaptive(options: &Options, model: &Specification, export: Option<Export>, inputs: &[PathBuf]) -> Result<Ending> {
    if options.boundaries {
        let error = Diagnostic::new("`--boundaries` does not go with `--method mutants`");
        return Err(error.help("the operators `relational` and `increment-constant` move each boundary already"));
    }
    let captures = export.map_or(&[][..], |export| &export.binding.captures);
    options.mutating.in_parallel(|| {
        let (decided, stem) =
            (options.mutating.decide(model, captures, options.planning.seed, true), Method::Mutants.word());
        let tests = decided.suite()?;
        let findings = decided.findings(&[(&stem, &tests)])?;
        let warnings = gaps(&findings, &options.file);
        warn_all(&warnings);
        let mut summary = suite::adaptive_text(&tests, &findings);
        if let Some(export) = export {
            let written = export.write_adaptive(model, &tests, &stem)?;
            summary += &checked(&export, &written, tests.iter().map(|test| test.steps.len()))?;
        }
        publish(options, &summary, || suite::adaptive_json(&model.name, &tests, &findings), inputs)?;
        Ok(options.reporting.ending(false, !warnings.is_empty()))
    })
}

fn trees(options: &Options, automaton: &Automaton, inputs: &[PathBuf]) -> Result<Ending> {
    let MethodFlags { count, length, seed, .. } = options.planning;
    if options.scenario.is_some() || options.boundaries {
        let error =
            Diagnostic::new("the tests of `ioco` are trees, which go with neither `--scenario` nor `--boundaries`");
        return Err(error.help("test a scenario on the fly, with `mqrig model walk --scenario`"));
    }
    if count > MOST_TREES || length > Tree::DEEPEST {
        let message = format!("`ioco` makes at most {MOST_TREES} trees, each at most {} steps deep", Tree::DEEPEST);
        return Err(Diagnostic::new(message).help("for longer tests, use `mqrig model walk`"));
    }
    automaton.require_directions("ioco")?;
    warn_if_cut(automaton);
    let trees = Tree::derive(automaton, count, length, seed);
    publish(options, &suite::trees_text(&trees), || suite::trees_json(automaton, &trees), inputs)?;
    Ok(options.reporting.ending(false, automaton.cut.is_some()))
}

fn publish(options: &Options, summary: &str, json: impl Fn() -> String, inputs: &[PathBuf]) -> Result<()> {
    let file = if options.scenario.is_none() { options.out.as_ref() } else { None };
    match (&options.template, file) {
        (Some(name), None) => return console::print(template::render(name, &json())?),
        (Some(name), file) => write_out(&template::render(name, &json())?, file, inputs)?,
        (None, Some(_)) => write_out(&json(), file, inputs)?,
        (None, None) => {}
    }
    if options.reporting.json { console::print_raw(&json()) } else { console::print(summary) }
}
