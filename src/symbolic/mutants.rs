//! Decides each mutant of a model, and makes a suite from their witnesses.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::suite::{Kill, Test, cover};
use super::{Lens, Pair, Reason, Setup, Solver, Verdict, Witness, explicit};
use crate::model::Machine;
use crate::mutate::Mutant;
use crate::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Engine {
    /// All values at once
    #[default]
    Symbolic,
    /// One value and one second at a time, as a check on the other
    Explicit,
}

pub(crate) struct Finding {
    pub(crate) mutant: Mutant,
    /// Whether it refines the model, state and all.
    pub(crate) refines: Verdict,
    /// Whether a test could see no difference.
    pub(crate) conforms: Verdict,
    sure_witness: Option<Witness>,
}

pub(crate) struct Study<'m> {
    pub(crate) machine: &'m Machine,
    pub(crate) findings: Vec<Finding>,
}

impl<'m> Study<'m> {
    /// `for_tests` also looks for the witnesses that `suite` prefers.
    pub(crate) fn of(machine: &'m Machine, mutants: Vec<Mutant>, setup: Setup, engine: Engine, for_tests: bool) -> Self {
        let examine = |mutant: Mutant| {
            let mutated = mutant.apply(machine);
            let answers = match engine {
                Engine::Symbolic => Solver::new(machine, &mutated, setup).map(|solver| {
                    let conforms = solver.conforms();
                    let sure_witness = conforms.witness().filter(|_| for_tests).and_then(|_| solver.sure_witness());
                    (solver.refines(), conforms, sure_witness)
                }),
                Engine::Explicit => Pair::new([machine, &mutated], setup).map(|pair| {
                    let decide = |lens| explicit::decide(&pair, lens, Duration::from_secs(1), 1);
                    (decide(pair.refinement()), decide(Lens::OUTPUTS), None)
                }),
            };
            let (refines, conforms, sure_witness) = answers.unwrap_or_else(|verdict| (verdict.clone(), verdict, None));
            Finding { mutant, refines, conforms, sure_witness }
        };
        Self { machine, findings: mutants.into_par_iter().map(examine).collect() }
    }

    /// A test for each of these sequences of inputs, along the first run that the model has for it.
    pub(crate) fn tests_of(&self, sequences: &[Vec<super::Input>]) -> Result<Vec<Test>, Reason> {
        sequences.iter().map(|inputs| Test::along(self.machine, inputs, &[])).collect()
    }

    /// For each test, how it does against each mutant.
    pub(crate) fn kills(&self, tests: &[Test]) -> Result<Vec<Vec<Kill>>, Reason> {
        let differing = |it: &Finding| (it.conforms.holds() != Some(true)).then(|| it.mutant.apply(self.machine));
        let mutants: Vec<Option<Machine>> = self.findings.iter().map(differing).collect();
        let row = |test: &Test| mutants.iter().map(|it| it.as_ref().map_or(Ok(Kill::Never), |it| test.kills(it))).collect();
        tests.par_iter().map(row).collect()
    }

    /// A few of the witnesses as tests, which kill all that the whole lot would.
    pub(crate) fn suite(&self) -> Result<Vec<Test>, Reason> {
        let mut seen = FxHashSet::default();
        let witnesses = self.findings.iter().flat_map(|it| it.conforms.witness().into_iter().chain(&it.sure_witness));
        let witnesses = witnesses.filter(|witness| {
            let heard = witness.responses.iter().rev().skip(1).map(super::Response::words);
            !witness.inputs.is_empty() && seen.insert(witness.inputs.iter().map(ToString::to_string).chain(heard).collect::<Vec<_>>())
        });
        let test = |it: &Witness| Test::along(self.machine, &it.inputs, &it.responses[..it.responses.len() - 1]);
        let tests: Vec<Test> = witnesses.map(test).collect::<Result<_, _>>()?;
        let chosen = cover(&tests, &self.kills(&tests)?);
        let mut tests: Vec<Option<Test>> = tests.into_iter().map(Some).collect();
        Ok(chosen.into_iter().filter_map(|at| tests[at].take()).collect())
    }
}
