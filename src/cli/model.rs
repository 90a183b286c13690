//! `mqrig model`: one file a subcommand, and the flags that they share.

mod compare;
mod derive;
mod draw;
mod info;
mod mutant_flags;
mod mutants;
mod step;
mod walk;

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;

use super::{Ending, console};
use crate::campaign::check_settings_among;
use crate::data::Output;
use crate::lang::{Result, Value};
use crate::model::generate::Plan;
use crate::model::{Automaton, Model};
use crate::scenario::Setting;

pub(super) const MOST_STATES: usize = 50_000;

/// Inspect, compare and derive tests from state machines
#[derive(clap::Args)]
#[command(after_help = "A model is a .yaml file with a `machine:`, a Graphviz .dot, an Aldebaran .aut, a Mermaid \
    .mmd or a GraphWalker .json.\n\nExample:\n  mqrig model tests model.yaml --method paths")]
pub(super) struct Options {
    #[command(subcommand)]
    command: ModelCommand,
}

#[derive(clap::Subcommand)]
enum ModelCommand {
    Info(info::Options),
    Draw(draw::Options),
    Tests(derive::Options),
    Compare(compare::Options),
    Mutants(mutants::Options),
    Walk(walk::Options),
}

/// The flags for loading a model.
#[derive(clap::Args)]
struct ModelFlags {
    /// Have each state ignore, in silence, the inputs that it has no transition for
    #[arg(long)]
    complete: bool,
    /// The most states that a model's variables and timers may unfold into
    #[arg(long, value_name = "N", default_value_t = MOST_STATES, value_parser = up_to(5_000_000))]
    max_states: usize,
}

/// The flags of the methods that make tests.
#[derive(clap::Args)]
struct MethodFlags {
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
        ModelCommand::Info(options) => info::run(&options),
        ModelCommand::Draw(options) => draw::run(&options),
        ModelCommand::Tests(options) => derive::run(&options),
        ModelCommand::Compare(options) => compare::run(&options),
        ModelCommand::Mutants(options) => mutants::run(&options),
        ModelCommand::Walk(options) => walk::run(options),
    }
}

impl ModelFlags {
    fn load(&self, file: &Path, settings: &[Setting]) -> Result<Model> {
        Model::load(file, settings, self.max_states)
    }

    /// For a command that reads one model and nothing else with parameters.
    fn only(&self, file: &Path, settings: &[Setting]) -> Result<(Model, Automaton)> {
        let model = self.load(file, settings)?;
        check_settings(settings, [&model.params])?;
        let automaton = self.amend(model.unfold(&[], &mut [])?)?;
        Ok((model, automaton))
    }

    fn amend(&self, mut automaton: Automaton) -> Result<Automaton> {
        if self.complete {
            automaton.complete()?;
        }
        Ok(automaton)
    }
}

impl MethodFlags {
    fn plan(&self) -> Plan {
        let Self { extra_states, minimise, count, length, max_paths, seed } = *self;
        Plan { extra_states, minimise, seed, count, length, most_paths: max_paths }
    }
}

/// Refuses a `--set` that is in none of these records of parameters.
fn check_settings<'v>(settings: &[Setting], params: impl IntoIterator<Item = &'v Value>) -> Result<()> {
    check_settings_among(&params.into_iter().flat_map(Setting::all_in).collect::<Vec<_>>(), settings)
}

/// For a command that can make do with a part of the model.
fn warn_if_cut(automaton: &Automaton) {
    if let Some(cut) = &automaton.cut {
        let warning = automaton.error(&cut.why).context("so only those nearest the start are used");
        console::warn(&warning.help("give each variable a small `range:`, or raise `--max-states`"));
    }
}

/// Writes to a file that is none of `inputs`, or else to standard output.
fn write_out(text: &str, file: Option<&PathBuf>, inputs: &[PathBuf]) -> Result<()> {
    let Some(file) = file else { return console::print(text) };
    Output::create(file, inputs.iter().map(PathBuf::as_path))?.put(text.as_bytes())
}
