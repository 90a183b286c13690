//! `mqrig model mutants`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueEnum;

use super::{Planning, Reading, up_to};
use crate::cli::flags::{Parameters, Reporting};
use crate::cli::{Ending, console};
use crate::diagnostic::{Diagnostic, Result};
use crate::generate::{Method, Operator, Status, Study, Suite, SuiteFile};
use crate::report::model::mutants;

/// Seed faults in a model, decide which make a difference, and score suites by how many they find
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig model mutants model.dot --tests suite.json --method tour,wp")]
pub(super) struct Options {
    /// The model
    file: PathBuf,
    /// A suite to score, as JSON; may be repeated. With no suite, a mutant is killed if any inputs expose it
    #[arg(long = "tests", value_name = "SUITE")]
    suites: Vec<PathBuf>,
    /// Generate suites by these methods, and score them side by side
    #[arg(long = "method", value_enum, value_name = "M,...", value_delimiter = ',', hide_possible_values = true)]
    methods: Vec<Method>,
    /// Use only these operators
    #[arg(long, value_enum, value_name = "O,...", value_delimiter = ',')]
    operators: Vec<Operator>,
    /// Fail if the suites together kill less than this percentage of the mutants that differ
    #[arg(long, value_name = "PERCENT", value_parser = crate::cli::scoring::percentage)]
    min_score: Option<f64>,
    /// Beyond this many mutants, take a seeded sample
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = up_to(10_000_000))]
    max_mutants: usize,
    /// How many mutants to decide at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    const MOST_JOBS: usize = 256;
    let mut files: Vec<SuiteFile> = options.suites.iter().map(|file| SuiteFile::open(file)).collect::<Result<_>>()?;
    let (_, automaton) = options.reading.only(&options.file, &options.parameters.settings, &mut files)?;
    let plan = options.planning.plan();
    let read = files.iter().map(|file| file.suite(&automaton));
    let generated = options.methods.iter().map(|method| Suite::generate(&automaton, *method, plan));
    let suites: Vec<Suite> = read.chain(generated).collect::<Result<_>>()?;
    let mut operators = Operator::value_variants().to_vec();
    operators.retain(|operator| options.operators.is_empty() || options.operators.contains(operator));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs.map_or(0, usize::from).min(MOST_JOBS)).build();
    let pool = pool.map_err(|error| Diagnostic::rig(format!("cannot start threads: {error}")))?;
    let study = pool.install(|| Study::of(&automaton, &operators, &suites, options.max_mutants, plan.seed))?;
    if study.is_sample {
        let warning = automaton.error(format!("these {} mutants are a sample", study.mutants.len()));
        console::warn(&warning.help("raise `--max-mutants`, or choose `--operators`"));
    }
    match options.reporting.json {
        true => console::print_json(&mutants::json(&automaton, &suites, &study))?,
        false => console::print(mutants::text(&automaton, &operators, &suites, &study))?,
    }
    let is_low = options.min_score.is_some_and(|least| study.score(study.count(Status::Killed)) < least);
    Ok(if is_low || options.reporting.strict && study.is_sample { Ending::Failed } else { Ending::NothingFailed })
}
