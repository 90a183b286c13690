//! Decides each mutant of a model, and makes a suite from their witnesses.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::suite::{AdaptiveTest, Kill, cover};
use super::{Lens, Pair, Response, Setup, Solver, SolverVerdict, Store, Undecided, Witness, explicit};
use crate::device::Machine;
use crate::device::mutate::Mutant;
use crate::judge::mutation::{Findings, Location, ModelRecord, ModelStudy, Record, SuiteSize};
use crate::lang::{Diagnostic, Duration, Result};
use crate::scenario::Specification;

/// Of one witness on one mutant.
const MOST_TRIALS: usize = 20_000_000;

/// How the mutants of a model's text are decided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum DecisionMethod {
    /// All values at once
    #[default]
    Symbolic,
    /// One value and one second at a time, as a check on the other
    Explicit,
}

struct Decision {
    mutant: Mutant,
    /// Whether it refines the model, state and all.
    refines: SolverVerdict,
    /// Whether a test could see no difference.
    conforms: SolverVerdict,
    sure_witness: Option<Witness>,
}

/// The solver's answers on the mutants of a model's text, with the witnesses that tests are made from.
pub(crate) struct Decisions<'m> {
    model: &'m Specification,
    /// With no suites yet.
    study: ModelStudy,
    decisions: Vec<Decision>,
}

impl<'m> Decisions<'m> {
    /// `for_tests` also looks for the witnesses that `suite` prefers.
    pub(crate) fn of(
        model: &'m Specification,
        study: ModelStudy,
        mutants: Vec<Mutant>,
        setup: Setup,
        engine: DecisionMethod,
        for_tests: bool,
    ) -> Self {
        let (machine, store) = (&model.machine, Store::default());
        let examine = |mutant: Mutant| {
            let mut mutated = machine.clone();
            let displaced = mutant.plant(&mut mutated);
            let answers = match engine {
                DecisionMethod::Symbolic => {
                    Solver::of_mutant([machine, &mutated], &displaced, setup, &store).map(|solver| {
                        let conforms = solver.conforms();
                        let sure_witness =
                            if for_tests && conforms.witness().is_some() { solver.sure_witness() } else { None };
                        (solver.refines(), conforms, sure_witness)
                    })
                }
                DecisionMethod::Explicit => Pair::new([machine, &mutated], setup).map(|pair| {
                    let decide = |lens| explicit::decide(&pair, lens, Duration::from_secs(1), 1);
                    (decide(pair.refinement()), decide(Lens::OUTPUTS), None)
                }),
            };
            let (refines, conforms, sure_witness) = answers.unwrap_or_else(|verdict| (verdict.clone(), verdict, None));
            Decision { mutant, refines, conforms, sure_witness }
        };
        Self { model, study, decisions: mutants.into_par_iter().map(examine).collect() }
    }

    fn too_large(&self, why: Undecided) -> Diagnostic {
        Diagnostic::new(why).in_file(&self.model.file).help("choose fewer `--operators`, or lower `--max-mutants`")
    }

    /// For each test, how it does against each mutant. One that is proved to conform is not run.
    fn kills(&self, tests: &[AdaptiveTest]) -> Result<Vec<Vec<Kill>>> {
        let differing =
            |it: &Decision| (it.conforms.holds() != Some(true)).then(|| it.mutant.apply(&self.model.machine));
        let mutants: Vec<Option<Machine>> = self.decisions.iter().map(differing).collect();
        let row = |test: &AdaptiveTest| {
            mutants.iter().map(|it| it.as_ref().map_or(Ok(Kill::Never), |it| test.kills(it))).collect()
        };
        tests.par_iter().map(row).collect::<Result<_, Undecided>>().map_err(|why| self.too_large(why))
    }

    /// Scores these suites, each of which has a name.
    pub(crate) fn findings(&self, suites: &[(&str, &[AdaptiveTest])]) -> Result<Findings> {
        let kills: Vec<Vec<Vec<Kill>>> = suites.iter().map(|(_, tests)| self.kills(tests)).collect::<Result<_>>()?;
        let record = |(at, Decision { mutant, refines, conforms, .. }): (usize, &Decision)| {
            let surest = |tests: &Vec<Vec<Kill>>| {
                let killers = tests.iter().map(|row| row[at]).zip(1..).filter(|(kill, _)| *kill > Kill::Never);
                killers.min_by_key(|(kill, _)| std::cmp::Reverse(*kill))
            };
            let killers: Vec<Option<(Kill, usize)>> = kills.iter().map(surest).collect();
            let model = ModelRecord {
                killing_tests: killers.iter().map(|killer| killer.map(|(_, number)| number)).collect(),
                refines: refines.holds(),
                by_chance: killers.iter().flatten().map(|(kill, _)| *kill).max() == Some(Kill::Sometimes),
            };
            Record {
                id: mutant.id.clone(),
                operator: mutant.operator.name(),
                description: mutant.description.clone(),
                status: model.status(conforms.holds()),
                reason: conforms.reason().map(str::to_owned),
                witness: conforms.witness().map(|witness| witness.words().into_iter().map(Into::into).collect()),
                location: mutant.edit.patch().map(Location::from),
                model,
                ..Record::default()
            }
        };
        let size = |(name, tests): &(&str, &[AdaptiveTest])| SuiteSize {
            name: (*name).into(),
            tests: tests.len(),
            symbols: tests.iter().map(|test| test.steps.len()).sum(),
        };
        let model = ModelStudy { suites: suites.iter().map(size).collect(), ..self.study.clone() };
        Ok(Findings { mutants: self.decisions.iter().enumerate().map(record).collect(), model, ..Findings::default() })
    }

    /// A few of the witnesses as tests, which kill all that the whole lot would.
    pub(crate) fn suite(&self) -> Result<Vec<AdaptiveTest>> {
        let (mut seen, mut tests) = (FxHashSet::default(), Vec::new());
        for witness in self.decisions.iter().flat_map(|it| it.conforms.witness().into_iter().chain(&it.sure_witness)) {
            let Some((_, allowed)) = witness.responses.split_last() else { continue };
            let outputs: Vec<String> = allowed.iter().map(Response::words).collect();
            if seen.insert((witness.words(), outputs.clone())) {
                let test = AdaptiveTest::along(&self.model.machine, &witness.inputs, &outputs);
                tests.push(test.map_err(|(_, why)| self.too_large(why))?);
            }
        }
        if tests.len().saturating_mul(self.decisions.len()) > MOST_TRIALS {
            return Err(
                self.too_large(format!("choosing among the witnesses would take more than {MOST_TRIALS} trials"))
            );
        }
        let chosen = cover(&tests, &self.kills(&tests)?);
        let mut tests: Vec<Option<AdaptiveTest>> = tests.into_iter().map(Some).collect();
        Ok(chosen.into_iter().filter_map(|at| tests[at].take()).collect())
    }
}
