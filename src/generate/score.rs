//! Decides whether each mutant differs from its model, and which suites would notice.

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::mutant::Mutant;
use super::{Operator, Suite};
use crate::automaton::{Automaton, Mealy};
use crate::diagnostic::Result;
use crate::random::Dice;

/// Mutants times states, since a witness may pass through every state.
const MOST_WORK: usize = 200_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Killed,
    Survived,
    Equivalent,
}

pub(crate) struct Finding {
    pub(crate) id: String,
    pub(crate) operator: Operator,
    /// A shortest word that the model specifies and the mutant answers otherwise.
    pub(crate) witness: Option<Vec<usize>>,
    /// For each suite, a test that kills it.
    pub(crate) killers: Vec<Option<usize>>,
}

pub(crate) struct Study {
    pub(crate) mutants: Vec<Finding>,
    pub(crate) is_sample: bool,
}

struct Bench<'b> {
    automaton: &'b Automaton,
    table: Mealy,
    approaches: Vec<Option<(usize, usize)>>,
    suites: &'b [Suite],
    /// For each suite and edge, the tests that take it.
    takers: Vec<Vec<Vec<usize>>>,
}

impl Finding {
    /// With no suite, a witness is as good as a kill.
    pub(crate) fn status(&self) -> Status {
        match self.witness {
            None => Status::Equivalent,
            Some(_) if self.killers.is_empty() || self.killers.iter().any(Option::is_some) => Status::Killed,
            Some(_) => Status::Survived,
        }
    }
}

impl Study {
    pub(crate) fn of(
        automaton: &Automaton,
        operators: &[Operator],
        suites: &[Suite],
        most: usize,
        seed: u64,
    ) -> Result<Self> {
        automaton.require_whole()?;
        let table = Mealy::of(automaton, "mutation")?;
        let total: usize = operators.iter().map(|operator| operator.candidates(automaton, &table)).sum();
        let mut chosen = Vec::new();
        for operator in operators {
            let count = operator.candidates(automaton, &table);
            let share = if total > most { most.div_ceil(operators.len()).min(count) } else { count };
            let mut dice = Dice::stream(seed, &["mutants", &operator.word()]);
            // One from each of so many equal stretches.
            let edge = |stretch: usize| (stretch as u128 * count as u128 / share as u128) as usize;
            chosen.extend((0..share).map(|at| (*operator, edge(at) + dice.position(edge(at + 1) - edge(at)))));
        }
        if chosen.len().saturating_mul(table.states) > MOST_WORK {
            let error = automaton.error(format!("there are too many mutants to decide on {} states", table.states));
            return Err(error.help(format!("set `--max-mutants` below {}", MOST_WORK / table.states)));
        }
        let takers = suites.iter().map(|suite| takers(automaton, suite)).collect();
        let bench = Bench { automaton, approaches: table.approaches(), table, suites, takers };
        let mutants = chosen.par_iter().filter_map(|(operator, number)| bench.examine(*operator, *number)).collect();
        Ok(Self { mutants, is_sample: chosen.len() < total })
    }

    pub(crate) fn count(&self, status: Status) -> usize {
        self.mutants.iter().filter(|mutant| mutant.status() == status).count()
    }

    pub(crate) fn killed_by(&self, suite: usize) -> usize {
        self.mutants.iter().filter(|mutant| mutant.killers[suite].is_some()).count()
    }

    /// As a percentage of the mutants that differ.
    pub(crate) fn score(&self, killed: usize) -> f64 {
        match self.mutants.len() - self.count(Status::Equivalent) {
            0 => 100.0,
            differing => 100.0 * killed as f64 / differing as f64,
        }
    }
}

fn takers(automaton: &Automaton, suite: &Suite) -> Vec<Vec<usize>> {
    let mut takers = vec![Vec::new(); automaton.edges.len()];
    for (number, test) in suite.tests.iter().enumerate() {
        for edge in test {
            if takers[*edge].last() != Some(&number) {
                takers[*edge].push(number);
            }
        }
    }
    takers
}

impl Bench<'_> {
    fn examine(&self, operator: Operator, number: usize) -> Option<Finding> {
        let mutant = operator.mutant(self.automaton, &self.table, number)?;
        let witness = self.witness(&mutant);
        let killers = (0..self.suites.len()).map(|suite| witness.as_ref().and_then(|_| self.killer(&mutant, suite)));
        Some(Finding { killers: killers.collect(), id: mutant.id, operator, witness })
    }

    /// Searches the pairs of states that the two machines can be in together.
    fn witness(&self, mutant: &Mutant) -> Option<Vec<usize>> {
        let table = &self.table;
        let mut changed = mutant.changes.keys().map(|at| at / table.inputs).filter(|state| *state < table.states);
        // The two run alike up to a changed state, so where there is just one, the search can begin at it.
        let only = changed.next().filter(|first| changed.all(|state| state == *first));
        let first = only.map_or((table.start, mutant.start), |state| (state, state));
        if first.0 != table.start {
            self.approaches[first.0]?;
        }
        let mut found = IndexMap::<_, Option<(usize, usize)>, FxBuildHasher>::from_iter([(first, None)]);
        let mut next = 0;
        while let Some((&(state, mutated), _)) = found.get_index(next) {
            for (input, cell) in table.row(state) {
                let (to, response) = mutant.step(table, mutated, input);
                if response != cell.response {
                    let searched = std::iter::successors(Some((next, input)), |(at, _)| found[*at]);
                    let approach = std::iter::successors(self.approaches[first.0], |(at, _)| self.approaches[*at]);
                    let mut word: Vec<usize> = searched.chain(approach).map(|(_, input)| input).collect();
                    word.reverse();
                    return Some(word);
                }
                // Once they are together again, they can part only where the search began.
                if cell.to != to || only.is_none() {
                    found.entry((cell.to, to)).or_insert(Some((next, input)));
                }
            }
            next += 1;
        }
        None
    }

    fn killer(&self, mutant: &Mutant, suite: usize) -> Option<usize> {
        let (table, tests) = (&self.table, &self.suites[suite].tests);
        let kills = |test: &usize| {
            let mut state = mutant.start;
            tests[*test].iter().map(|edge| &self.automaton.edges[*edge]).any(|edge| {
                let input = edge.input.unwrap_or(0);
                let (to, response) = mutant.step(table, state, input);
                state = to;
                table.cell(edge.from, input).is_some_and(|cell| cell.response != response)
            })
        };
        if mutant.start != table.start {
            return (0..tests.len()).find(kills);
        }
        let changed = mutant.changes.keys().filter_map(|at| *table.cells.get(*at)?);
        changed.filter_map(|cell| self.takers[suite][cell.edge].iter().copied().find(kills)).min()
    }
}
