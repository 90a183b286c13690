//! The flags that choose a model's mutants and decide them, which `mutants` and `tests` share.

use std::num::NonZeroUsize;
use std::path::Path;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use smol_str::SmolStr;

use super::up_to;
use crate::cli::flags::SolverFlags;
use crate::device::mutate::{self, Mutant};
use crate::judge::mutation::{Findings, ModelStudy, Status};
use crate::lang::{Diagnostic, MutationOperator, Result};
use crate::model::Model;
use crate::model::generate::{ArcOperator, MOST_MUTANTS, sample};
use crate::model::symbolic::Setup;
use crate::model::symbolic::mutants::{DecisionMethod, Decisions};
use crate::scenario::Specification;

const MOST_JOBS: usize = 256;

/// The flags that choose a model's mutants, and how to decide them.
#[derive(clap::Args)]
pub(super) struct MutantFlags {
    /// Use only these operators. Those up to `timer` edit a .yaml model's text, and the rest its arcs
    #[arg(long, value_name = "O,...", value_delimiter = ',', value_parser = names())]
    operators: Vec<String>,
    /// Beyond this many mutants, take a seeded sample
    #[arg(long, value_name = "N", default_value_t = MOST_MUTANTS, value_parser = up_to(10_000_000))]
    pub(super) max_mutants: usize,
    /// How many mutants to decide at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How to decide the mutants of a model's text
    #[arg(long, value_enum, default_value_t, hide_short_help = true)]
    engine: DecisionMethod,
    #[command(flatten)]
    solving: SolverFlags,
}

/// A model has no screen and no network.
fn of_text() -> impl Iterator<Item = MutationOperator> {
    use MutationOperator::{FrozenShown, Timer, WrongShown};
    let all = MutationOperator::value_variants().iter().copied();
    all.filter(|it| *it <= Timer && !matches!(it, WrongShown | FrozenShown))
}

fn names() -> PossibleValuesParser {
    let of_arcs = ArcOperator::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    let all = of_text().filter_map(|operator| operator.to_possible_value()).chain(of_arcs);
    PossibleValuesParser::new(all.map(|value| value.help(None)))
}

impl MutantFlags {
    fn takes(&self, name: &str) -> bool {
        self.operators.is_empty() || self.operators.iter().any(|chosen| chosen == name)
    }

    pub(super) fn of_arcs(&self) -> Vec<ArcOperator> {
        ArcOperator::value_variants().iter().copied().filter(|operator| self.takes(&operator.word())).collect()
    }

    /// The model, if it is its text that is to be mutated and not its arcs.
    pub(super) fn text_of<'m>(&self, model: &'m Model) -> Result<Option<&'m Specification>> {
        let first =
            |is_of_arcs| self.operators.iter().find(|name| ArcOperator::from_str(name, false).is_ok() == is_of_arcs);
        match (first(false), first(true), model.written()) {
            (Some(text), Some(arcs), _) => {
                let message =
                    format!("`{text}` edits a model's text and `{arcs}` its arcs, so they do not go together");
                Err(Diagnostic::new(message).help("run the command once for each kind"))
            }
            (Some(text), _, None) => {
                let error = Diagnostic::new(format!("`{text}` needs a model in mqrig's own notation"));
                Err(error.help("leave out `--operators`, to use those for arcs"))
            }
            (_, Some(_), _) => Ok(None),
            (_, None, written) => Ok(written),
        }
    }

    pub(super) fn in_parallel<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, usize::from).min(MOST_JOBS)).build();
        pool.map_err(|error| Diagnostic::rig(format!("cannot start threads: {error}")))?.install(work)
    }

    /// `for_tests` if a suite is to be made from the witnesses.
    pub(super) fn decide<'m>(
        &self,
        model: &'m Specification,
        captures: &[(SmolStr, SmolStr)],
        seed: u64,
        for_tests: bool,
    ) -> Decisions<'m> {
        let target = Path::new(&model.file).file_stem().unwrap_or_default().to_string_lossy();
        let mut machine = model.machine.clone();
        machine.shows.clear();
        let mut all: Vec<Mutant> = mutate::mutants(&target, &machine);
        all.retain(|mutant| self.takes(&mutant.operator.name()));
        let is_used = |it: &MutationOperator| {
            self.operators.contains(&it.name()) || all.iter().any(|mutant| mutant.operator == *it)
        };
        let (operators, count) = (of_text().filter(is_used).map(|operator| operator.name()).collect(), all.len());
        let mut chosen = sample(count, count.min(self.max_mutants), seed, &target).peekable();
        let mutants = all.into_iter().enumerate().filter_map(|(at, mutant)| chosen.next_if_eq(&at).map(|_| mutant));
        let setup = Setup { messages: &model.messages, captures, budget: self.solving.budget, ..Setup::default() };
        let study = ModelStudy { operators, suites: Vec::new(), is_sample: count > self.max_mutants };
        Decisions::of(model, study, mutants.collect(), setup, self.engine, for_tests)
    }
}

/// A warning for each thing that is missing from the results.
pub(super) fn gaps(findings: &Findings, file: &Path) -> Vec<Diagnostic> {
    let warning = |message: String, help| Diagnostic::new(message).in_file(file.display()).help(help);
    let (mut warnings, unknown) = (Vec::new(), findings.with_status(Status::Unknown).count());
    if findings.model.is_sample {
        let message = format!("these {} mutants are a sample", findings.mutants.len());
        warnings.push(warning(message, "raise `--max-mutants`, or choose `--operators`"));
    }
    if unknown > 0 {
        let message = format!("{unknown} of the mutants could not be decided");
        warnings.push(warning(message, "each has its reason beside it"));
    }
    warnings
}
