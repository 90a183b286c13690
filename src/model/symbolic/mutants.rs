//! Decides each mutant of a model, and makes a suite from their witnesses.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::suite::{Kill, Test, cover};
use super::{Lens, Pair, Reason, Response, Setup, Solver, Store, Verdict, Witness, explicit};
use crate::device::machine::Machine;
use crate::device::mutate::Mutant;
use crate::lang::Duration;

/// Of one witness on one mutant.
const MOST_TRIALS: usize = 20_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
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
    machine: &'m Machine,
    pub(crate) findings: Vec<Finding>,
}

impl<'m> Study<'m> {
    /// `for_tests` also looks for the witnesses that `suite` prefers.
    pub(crate) fn of(
        machine: &'m Machine,
        mutants: Vec<Mutant>,
        setup: Setup,
        engine: Engine,
        for_tests: bool,
    ) -> Self {
        let store = Store::default();
        let examine = |mutant: Mutant| {
            let mut mutated = machine.clone();
            let displaced = mutant.plant(&mut mutated);
            let answers = match engine {
                Engine::Symbolic => Solver::of_mutant([machine, &mutated], &displaced, setup, &store).map(|solver| {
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

    /// For each test, how it does against each mutant. One that is proved to conform is not run.
    pub(crate) fn kills(&self, tests: &[Test]) -> Result<Vec<Vec<Kill>>, Reason> {
        let differing = |it: &Finding| (it.conforms.holds() != Some(true)).then(|| it.mutant.apply(self.machine));
        let mutants: Vec<Option<Machine>> = self.findings.iter().map(differing).collect();
        let row =
            |test: &Test| mutants.iter().map(|it| it.as_ref().map_or(Ok(Kill::Never), |it| test.kills(it))).collect();
        tests.par_iter().map(row).collect()
    }

    /// A few of the witnesses as tests, which kill all that the whole lot would.
    pub(crate) fn suite(&self) -> Result<Vec<Test>, Reason> {
        let (mut seen, mut tests) = (FxHashSet::default(), Vec::new());
        for witness in self.findings.iter().flat_map(|it| it.conforms.witness().into_iter().chain(&it.sure_witness)) {
            let Some((_, allowed)) = witness.responses.split_last() else { continue };
            let outputs: Vec<String> = allowed.iter().map(Response::words).collect();
            if seen.insert((witness.words(), outputs.clone())) {
                tests.push(Test::along(self.machine, &witness.inputs, &outputs).map_err(|(_, why)| why)?);
            }
        }
        if tests.len().saturating_mul(self.findings.len()) > MOST_TRIALS {
            return Err(format!("choosing among the witnesses would take more than {MOST_TRIALS} trials"));
        }
        let chosen = cover(&tests, &self.kills(&tests)?);
        let mut tests: Vec<Option<Test>> = tests.into_iter().map(Some).collect();
        Ok(chosen.into_iter().filter_map(|at| tests[at].take()).collect())
    }
}
