//! `mqrig model mutants`.

use std::path::PathBuf;

use super::mutant_flags::{MutantFlags, gaps};
use super::{MethodFlags, ModelFlags, check_settings};
use crate::campaign::study::StudyFile;
use crate::cli::flags::{Parameters, Reporting};
use crate::cli::scoring::percentage;
use crate::cli::{Ending, warn_all};
use crate::judge::mutation::{Findings, Status};
use crate::lang::{Diagnostic, Result};
use crate::model::generate::{Method, Suite, SuiteFile, score_suites};
use crate::model::symbolic::Input;
use crate::model::symbolic::suite::AdaptiveTest;
use crate::model::{Model, Symbol};
use crate::report::mutation::model as report;
use crate::scenario::Specification;

/// Seed faults in a model, decide which make a difference, and score suites by how many they find
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig model mutants model.yaml --operators guard-true,invert-comparison\n  \
    mqrig model mutants model.dot --tests suite.json --method tour,wp")]
pub(super) struct Options {
    /// The model
    file: PathBuf,
    /// A suite to score, as JSON; may be repeated. With no suite, a mutant is killed if any inputs expose it
    #[arg(long = "tests", value_name = "SUITE")]
    suites: Vec<PathBuf>,
    /// Generate suites by these methods, and score them side by side
    #[arg(long = "method", value_enum, value_name = "M,...", value_delimiter = ',', hide_possible_values = true)]
    methods: Vec<Method>,
    /// Fail if the suites together kill less than this percentage of the mutants that differ
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_score: Option<f64>,
    /// The file of marks [default: mutation/study.yaml beside the model]
    #[arg(long = "study", value_name = "FILE")]
    study_file: Option<PathBuf>,
    #[command(flatten)]
    mutating: MutantFlags,
    #[command(flatten)]
    planning: MethodFlags,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reading: ModelFlags,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    if let Some(path) = options.study_file.as_ref().filter(|path| !path.exists()) {
        return Err(Diagnostic::new(format!("there is no study file `{}`", path.display())));
    }
    let study_file = StudyFile::open(&options.study_file.clone().unwrap_or_else(|| StudyFile::beside(&options.file)))?;
    let mut files: Vec<SuiteFile> = options.suites.iter().map(|file| SuiteFile::open(file)).collect::<Result<_>>()?;
    let model = options.reading.load(&options.file, &options.parameters.settings)?;
    check_settings(&options.parameters.settings, [&model.params])?;
    let mut findings = options.mutating.in_parallel(|| match options.mutating.text_of(&model)? {
        Some(written) => options.of_text(&model, written, &files),
        None => options.of_arcs(&model, &mut files),
    })?;
    let warnings = [study_file.apply_marks(&mut findings), gaps(&findings, &options.file)].concat();
    warn_all(&warnings);
    options.reporting.print(|| report::json(&findings), || report::text(&findings))?;
    let score = findings.model_score(findings.with_status(Status::Killed).count());
    Ok(options.reporting.ending(options.min_score.is_some_and(|least| score < least), !warnings.is_empty()))
}

impl Options {
    fn of_arcs(&self, model: &Model, files: &mut [SuiteFile]) -> Result<Findings> {
        let automaton = self.reading.amend(model.unfold(&[], files)?)?;
        let (plan, operators) = (self.planning.plan(), self.mutating.of_arcs());
        let read = files.iter().map(|file| file.suite(&automaton));
        let generated = self.methods.iter().map(|method| Suite::generate(&automaton, *method, plan));
        let suites: Vec<Suite> = read.chain(generated).collect::<Result<_>>()?;
        score_suites(&automaton, &operators, &suites, self.mutating.max_mutants, plan.seed)
    }

    fn of_text(&self, model: &Model, written: &Specification, files: &[SuiteFile]) -> Result<Findings> {
        let along = |inputs: &[Symbol], outputs: &[String]| {
            AdaptiveTest::along(&written.machine, &inputs.iter().filter_map(Input::of).collect::<Vec<_>>(), outputs)
        };
        let read = files.iter().map(|file| Ok((file.name().to_owned(), file.follow(written, along)?)));
        let mut suites: Vec<(String, Vec<AdaptiveTest>)> = read.collect::<Result<_>>()?;
        let decided = self.mutating.decide(written, &[], self.planning.seed, self.methods.contains(&Method::Mutants));
        let needs_unfolding = self.methods.iter().any(|method| *method != Method::Mutants);
        let automaton = if needs_unfolding { Some(self.reading.amend(model.unfold(&[], &mut [])?)?) } else { None };
        for method in &self.methods {
            let tests = match &automaton {
                Some(automaton) if *method != Method::Mutants => {
                    let input = |edge: &usize| Some(automaton.inputs[automaton.edges[*edge].input?].clone());
                    let test = |edges: &Vec<usize>| {
                        along(&edges.iter().filter_map(input).collect::<Vec<_>>(), &[])
                            .map_err(|(_, why)| automaton.error(why))
                    };
                    let suite = Suite::generate(automaton, *method, self.planning.plan())?;
                    suite.tests.iter().map(test).collect::<Result<_>>()?
                }
                _ => decided.suite()?,
            };
            suites.push((method.word(), tests));
        }
        let suites: Vec<(&str, &[AdaptiveTest])> =
            suites.iter().map(|(name, tests)| (name.as_str(), &tests[..])).collect();
        decided.findings(&suites)
    }
}
