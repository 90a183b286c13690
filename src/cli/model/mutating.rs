//! The flags that choose a model's mutants and decide them, which `mutants` and `tests` share.

use std::num::NonZeroUsize;
use std::path::Path;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use smol_str::SmolStr;

use super::up_to;
use crate::cli::console;
use crate::cli::flags::Solving;
use crate::device::mutate;
use crate::device::mutate::Mutant;
use crate::lang::{Diagnostic, Result};
use crate::model::Model;
use crate::model::generate::{Entrant, MOST_MUTANTS, Operator, Row, Scorecard, sample};
use crate::model::symbolic::Setup;
use crate::model::symbolic::mutants::{Engine, Study};
use crate::model::symbolic::suite::{Kill, Test};
use crate::scenario::Specification;

const MOST_JOBS: usize = 256;

#[derive(clap::Args)]
pub(super) struct Mutating {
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
    engine: Engine,
    #[command(flatten)]
    solving: Solving,
}

/// The mutants of a model's text, decided.
pub(super) struct Decided<'m> {
    model: &'m Specification,
    study: Study<'m>,
    operators: Vec<mutate::Operator>,
    witnesses: Vec<Option<Vec<String>>>,
    is_sample: bool,
}

/// A model has no screen and no network.
fn of_text() -> impl Iterator<Item = mutate::Operator> {
    use mutate::Operator::{FrozenShown, Timer, WrongShown};
    mutate::Operator::value_variants()
        .iter()
        .copied()
        .filter(|it| *it <= Timer && !matches!(it, WrongShown | FrozenShown))
}

fn names() -> PossibleValuesParser {
    let of_arcs = Operator::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    let all = of_text().filter_map(|operator| operator.to_possible_value()).chain(of_arcs);
    PossibleValuesParser::new(all.map(|value| value.help(None)))
}

impl Mutating {
    fn takes(&self, name: &str) -> bool {
        self.operators.is_empty() || self.operators.iter().any(|chosen| chosen == name)
    }

    pub(super) fn of_arcs(&self) -> Vec<Operator> {
        Operator::value_variants().iter().copied().filter(|operator| self.takes(&operator.word())).collect()
    }

    /// The model, if it is its text that is to be mutated and not its arcs.
    pub(super) fn text_of<'m>(&self, model: &'m Model) -> Result<Option<&'m Specification>> {
        let first =
            |is_of_arcs| self.operators.iter().find(|name| Operator::from_str(name, false).is_ok() == is_of_arcs);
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
            (_, arcs, written) => Ok(written.filter(|_| arcs.is_none())),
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
    ) -> Decided<'m> {
        let target = Path::new(&model.file).file_stem().unwrap_or_default().to_string_lossy();
        let mut machine = model.machine.clone();
        machine.shows.clear();
        let mut all: Vec<Mutant> = mutate::mutants(&target, &machine);
        all.retain(|mutant| self.takes(&mutant.operator.name()));
        let is_used = |it: &mutate::Operator| {
            self.operators.contains(&it.name()) || all.iter().any(|mutant| mutant.operator == *it)
        };
        let (operators, count) = (of_text().filter(is_used).collect(), all.len());
        let mut chosen = sample(count, count.min(self.max_mutants), seed, &target).peekable();
        let mutants = all.into_iter().enumerate().filter_map(|(at, mutant)| chosen.next_if_eq(&at).map(|_| mutant));
        let setup = Setup { messages: &model.messages, captures, budget: self.solving.budget, ..Setup::default() };
        let study = Study::of(&model.machine, mutants.collect(), setup, self.engine, for_tests);
        let witnesses =
            study.findings.iter().map(|finding| finding.conforms.witness().map(|witness| witness.words())).collect();
        Decided { model, study, operators, witnesses, is_sample: count > self.max_mutants }
    }
}

impl Decided<'_> {
    fn refusal(&self, why: String) -> Diagnostic {
        Diagnostic::new(why).in_file(&self.model.file).help("choose fewer `--operators`, or lower `--max-mutants`")
    }

    pub(super) fn suite(&self) -> Result<Vec<Test>> {
        self.study.suite().map_err(|why| self.refusal(why))
    }

    pub(super) fn scorecard(&self, suites: &[(&str, &[Test])]) -> Result<Scorecard<'_>> {
        let kills = suites.iter().map(|(_, tests)| self.study.kills(tests).map_err(|why| self.refusal(why)));
        let kills: Vec<Vec<Vec<Kill>>> = kills.collect::<Result<_>>()?;
        let mutants = self.study.findings.iter().zip(&self.witnesses).enumerate().map(|(at, (finding, witness))| {
            let best = |tests: &Vec<Vec<Kill>>| {
                let killers = tests.iter().map(|row| row[at]).zip(1..).filter(|(kill, _)| *kill > Kill::Never);
                killers.min_by_key(|(kill, _)| std::cmp::Reverse(*kill))
            };
            let (best, mutant): (Vec<Option<(Kill, usize)>>, _) = (kills.iter().map(best).collect(), &finding.mutant);
            let row = Row {
                id: &mutant.id,
                operator: mutant.operator.name(),
                witness: witness.as_ref().map(|inputs| inputs.iter().map(String::as_str).collect()),
                killed_by: best.iter().map(|killer| killer.map(|(_, number)| number)).collect(),
                reason: finding.conforms.reason(),
                description: Some(&mutant.description),
                place: mutant
                    .edit
                    .patch()
                    .map(|patch| format!("{}:{}", patch.file, patch.position(patch.span.start).0)),
                refines: finding.refines.holds(),
                by_chance: best.iter().flatten().map(|(kill, _)| *kill).max() == Some(Kill::Sometimes),
                ..Row::default()
            };
            row.judged(finding.conforms.holds())
        });
        let entrant = |(name, tests): &(&str, &[Test])| Entrant {
            name: (*name).into(),
            tests: tests.len(),
            symbols: tests.iter().map(|test| test.steps.len()).sum(),
        };
        Ok(Scorecard {
            operators: self.operators.iter().map(|operator| operator.name()).collect(),
            suites: suites.iter().map(entrant).collect(),
            mutants: mutants.collect(),
            is_sample: self.is_sample,
        })
    }
}

/// Says what is missing from the results, and returns whether anything is.
pub(super) fn warn_of_gaps(card: &Scorecard, file: &Path) -> bool {
    let warning = |message: String, help| Diagnostic::new(message).in_file(file.display()).help(help);
    let unknown = card.count(crate::judge::mutation::Status::Unknown);
    let warnings = [
        card.is_sample.then(|| {
            warning(
                format!("these {} mutants are a sample", card.mutants.len()),
                "raise `--max-mutants`, or choose `--operators`",
            )
        }),
        (unknown > 0).then(|| {
            warning(format!("{unknown} of the mutants could not be decided"), "each has its reason beside it")
        }),
    ];
    warnings.iter().flatten().inspect(|warning| console::warn(warning)).count() > 0
}
