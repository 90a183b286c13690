//! `mqrig model`: one file a subcommand, and the flags that they share.

mod compare;
mod derive;
mod draw;
mod info;
mod mutants;
mod mutating;
mod step;
mod walk;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;

use super::{Ending, console};
use crate::data::output::Output;
use crate::lang::{Diagnostic, Result, Value, suggest};
use crate::model::Model;
use crate::model::automaton::Automaton;
use crate::model::generate::{Plan, SuiteFile};
use crate::scenario::Setting;

const MOST_STATES: usize = 50_000;

/// Inspect, compare and derive tests from state machines
#[derive(clap::Args)]
#[command(
    after_help = "A model is a .yaml file with a `machine:`, a Graphviz .dot, an Aldebaran .aut or a GraphWalker \
    .json.\n\nExample:\n  mqrig model tests model.yaml --method paths"
)]
pub(super) struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Info(info::Options),
    Draw(draw::Options),
    Tests(derive::Options),
    Compare(compare::Options),
    Mutants(mutants::Options),
    Walk(walk::Options),
}

#[derive(clap::Args)]
struct Reading {
    /// Have each state ignore, in silence, the inputs that it has no transition for
    #[arg(long)]
    complete: bool,
    /// The most states that a model's variables and timers may unfold into
    #[arg(long, value_name = "N", default_value_t = MOST_STATES, value_parser = up_to(5_000_000))]
    max_states: usize,
}

#[derive(clap::Args)]
struct Planning {
    /// For complete methods: how many more states than the model the system may have
    #[arg(long, value_name = "K", default_value_t = 0, value_parser = RangedU64ValueParser::<usize>::new().range(..=100))]
    extra_states: usize,
    /// For complete methods: merge states that behave alike first
    #[arg(long, alias = "minimize")]
    minimise: bool,
    /// For random and ioco: how many tests
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = up_to(1_000_000))]
    count: usize,
    /// For random and ioco: how many steps in each
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = up_to(1_000_000))]
    length: usize,
    /// For paths: how many at most, besides those through self-loops
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = up_to(100_000))]
    max_paths: usize,
    /// The seed of everything random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

pub(super) fn run(options: Options) -> Result<Ending> {
    match options.command {
        Command::Info(options) => info::run(&options),
        Command::Draw(options) => draw::run(&options),
        Command::Tests(options) => derive::run(&options),
        Command::Compare(options) => compare::run(&options),
        Command::Mutants(options) => mutants::run(&options),
        Command::Walk(options) => walk::run(options),
    }
}

/// `lint` asks this first. `None` if the file is not a model in another tool's format.
pub(super) fn lint(path: &Path) -> Option<Result<()>> {
    Automaton::read(path, MOST_STATES).map(|read| read.map(drop))
}

impl Reading {
    fn load(&self, file: &Path, settings: &[Setting]) -> Result<Model> {
        Model::load(file, settings, self.max_states)
    }

    /// For a command that reads one model and nothing else with parameters.
    fn only(&self, file: &Path, settings: &[Setting], suites: &mut [SuiteFile]) -> Result<(Model, Automaton)> {
        let model = self.load(file, settings)?;
        check_settings(settings, [&model.params])?;
        let automaton = self.amend(model.unfold(&[], suites)?)?;
        Ok((model, automaton))
    }

    fn amend(&self, mut automaton: Automaton) -> Result<Automaton> {
        if self.complete {
            automaton.complete()?;
        }
        Ok(automaton)
    }
}

impl Planning {
    fn plan(&self) -> Plan {
        let Self { extra_states, minimise, count, length, max_paths, seed } = *self;
        Plan { extra_states, minimise, seed, count, length, most_paths: max_paths }
    }
}

/// Refuses a `--set` that is in none of these records of parameters.
fn check_settings<'v>(settings: &[Setting], params: impl IntoIterator<Item = &'v Value>) -> Result<()> {
    let names: Vec<_> = params.into_iter().flat_map(Setting::all_in).map(|setting| setting.name).collect();
    let Some(unknown) = settings.iter().find(|setting| !names.contains(&setting.name)) else { return Ok(()) };
    let error = Diagnostic::new(format!("`--set` names `{}`, which is not a parameter", unknown.name));
    Err(error.help("declare it under `params:`").maybe_help(suggest(&unknown.name, names)))
}

/// For a command that can make do with a part of the model.
fn warn_if_cut(automaton: &Automaton) {
    if let Some(why) = &automaton.cut {
        let warning = automaton.error(why).context("so only those nearest the start are used");
        console::warn(&warning.help("give each variable a small `range:`, or raise `--max-states`"));
    }
}

/// To a file that is none of `inputs`, or else to standard output.
fn deliver(text: &str, file: Option<&PathBuf>, inputs: &[PathBuf]) -> Result<()> {
    let Some(file) = file else { return console::print(text) };
    let mut output = Output::create(file, inputs.iter().map(PathBuf::as_path))?;
    output.write_all(text.as_bytes()).map_err(|error| output.failed(&error))?;
    output.finish()
}
