//! Derives tests from a model, and measures them against its mutants.

mod complete;
mod cover;
mod diagram;
mod identify;
mod import;
mod inputs;
mod mutant;
mod paths;
mod score;
#[cfg(test)]
mod tests;
mod unfold;

use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::{Automaton, Coverage, Mealy};
use crate::lang::{Diagnostic, Result};

pub(crate) use import::{SuiteFile, VERSION};
pub(crate) use mutant::ArcOperator;
pub(crate) use score::{sample, score_suites};

/// The most inputs in a suite.
const MOST_SYMBOLS: usize = 20_000_000;
/// Beyond this many a sample is taken, unless more are asked for.
pub(crate) const MOST_MUTANTS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Method {
    /// Every path that repeats no transition, and a shortest one through each self-loop
    Paths,
    /// Every transition, every update, and both sides of every boundary
    Tour,
    /// Every pair of adjacent transitions
    Switch,
    /// A short test for each update and each side of each boundary
    Boundaries,
    /// Seeded random runs
    Random,
    /// Complete: a characterising set after every transition
    W,
    /// Complete: as w, with only the part of the set that each state needs
    Wp,
    /// Complete: harmonised state identifiers, often the smallest
    Hsi,
    /// Complete: a unique input/output sequence for each state, where they exist
    Uio,
    /// Complete: one distinguishing sequence, where it exists
    Ds,
    /// Trees with verdicts, for models that leave the system a choice
    Ioco,
    /// A few tests that kill every mutant of the model that differs from it
    Mutants,
}

/// The settings of the methods.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Plan {
    pub(crate) extra_states: usize,
    pub(crate) minimise: bool,
    pub(crate) seed: u64,
    /// Of random tests.
    pub(crate) count: usize,
    pub(crate) length: usize,
    pub(crate) most_paths: usize,
}

/// Tests that are fixed sequences of inputs.
#[derive(Clone, Debug)]
pub(crate) struct Suite {
    /// A method, or the file that it came from.
    pub(crate) name: String,
    /// Each is a run from the start, as edges.
    pub(crate) tests: Vec<Vec<usize>>,
    /// Whether there were more paths than were asked for.
    pub(crate) is_cut: bool,
}

impl Method {
    pub(crate) fn word(self) -> String {
        <&str>::from(self).into()
    }
}

impl Suite {
    pub(crate) fn generate(automaton: &Automaton, method: Method, plan: Plan) -> Result<Self> {
        let name = method.word();
        let table = Mealy::of(automaton, &format!("the method `{name}`"))?;
        let (tests, is_cut) = match method {
            Method::Paths => paths::interesting(automaton, plan.most_paths)
                .ok_or_else(|| too_large(automaton).help("lower `--max-paths`, or use `--method tour`"))?,
            Method::Tour => (cover::tour(automaton)?, false),
            Method::Switch => (cover::switch(automaton)?, false),
            Method::Boundaries => (cover::boundaries(automaton, Coverage::none(automaton))?, false),
            Method::Random => (cover::random(automaton, plan)?, false),
            Method::Ioco => return Err(Diagnostic::new("the tests of `ioco` are trees, and not sequences of inputs")),
            Method::Mutants => (score::killing(automaton, ArcOperator::VARIANTS, MOST_MUTANTS, plan.seed)?, false),
            _ => (complete::suite(automaton, &table, method, plan)?, false),
        };
        Ok(Self { name, tests, is_cut })
    }

    /// As the method `mutants`, for the mutants of these operators.
    pub(crate) fn killing(automaton: &Automaton, operators: &[ArcOperator], most: usize, seed: u64) -> Result<Self> {
        let tests = score::killing(automaton, operators, most, seed)?;
        Ok(Self { name: Method::Mutants.word(), tests, is_cut: false })
    }

    /// Adds a test for each update and each side of a boundary that is not met yet.
    pub(crate) fn add_boundaries(&mut self, automaton: &Automaton) -> Result<()> {
        self.tests.extend(cover::boundaries(automaton, self.coverage(automaton))?);
        Ok(())
    }

    pub(crate) fn symbols(&self) -> usize {
        self.tests.iter().map(Vec::len).sum()
    }

    pub(crate) fn coverage(&self, automaton: &Automaton) -> Coverage {
        let mut coverage = Coverage::none(automaton);
        for test in &self.tests {
            coverage.take(automaton, test);
        }
        coverage
    }
}

fn too_large(automaton: &Automaton) -> Diagnostic {
    automaton.error(format!("this suite would have more than {MOST_SYMBOLS} inputs"))
}
