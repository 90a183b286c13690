//! Decides whether each mutant differs from its model, and which suites would notice.

use rayon::prelude::*;
use smol_str::SmolStr;

use super::mutant::ArcMutant;
use super::{ArcOperator, Suite};
use crate::judge::mutation::{Findings, ModelRecord, ModelStudy, Record, SuiteSize};
use crate::lang::{Dice, Result};
use crate::model::search::Found;
use crate::model::{Automaton, Mealy};

/// Mutants times states, since a witness may pass through every state.
const MOST_WORK: usize = 200_000_000;

/// A model, and the suites to try on its mutants.
struct MutantChecker<'b> {
    automaton: &'b Automaton,
    table: Mealy,
    approaches: Vec<Option<(usize, usize)>>,
    suites: &'b [Suite],
    /// For each suite and edge, the tests that take it.
    tests_by_edge: Vec<Vec<Vec<usize>>>,
}

/// Beyond `most` mutants, it takes a sample.
pub(crate) fn score_suites(
    automaton: &Automaton,
    operators: &[ArcOperator],
    suites: &[Suite],
    most: usize,
    seed: u64,
) -> Result<Findings> {
    let checker = MutantChecker::of(automaton, suites)?;
    let (chosen, is_sample) = checker.choose(operators, most, seed)?;
    let names: Vec<SmolStr> = automaton.inputs.iter().map(|input| input.name.as_str().into()).collect();
    let mutants = chosen.par_iter().filter_map(|(operator, number)| checker.examine(*operator, *number, &names));
    let size =
        |suite: &Suite| SuiteSize { name: suite.name.clone(), tests: suite.tests.len(), symbols: suite.symbols() };
    let operators = operators.iter().map(|operator| operator.word()).collect();
    let model = ModelStudy { operators, suites: suites.iter().map(size).collect(), is_sample };
    Ok(Findings { mutants: mutants.collect(), model, ..Findings::default() })
}

/// The witnesses as tests, longest first, leaving out each whose mutant is killed already.
pub(super) fn killing(
    automaton: &Automaton,
    operators: &[ArcOperator],
    most: usize,
    seed: u64,
) -> Result<Vec<Vec<usize>>> {
    let checker = MutantChecker::of(automaton, &[])?;
    let (chosen, _) = checker.choose(operators, most, seed)?;
    let mutant = |(operator, number): &(ArcOperator, usize)| operator.mutant(automaton, &checker.table, *number);
    let mut witnesses: Vec<_> = chosen.par_iter().filter_map(|it| Some((it, checker.witness(&mutant(it)?)?))).collect();
    witnesses.sort_by_key(|(_, word)| std::cmp::Reverse(word.len()));
    let (mut tests, mut tests_by_edge) = (Vec::new(), vec![Vec::new(); automaton.edges.len()]);
    for (mutant, word) in witnesses.into_iter().filter_map(|(it, word)| Some((mutant(it)?, word))) {
        if checker.killer(&mutant, &tests, &tests_by_edge).is_none() {
            let test: Vec<usize> = checker.table.run(checker.table.start, &word).map(|cell| cell.edge).collect();
            index_test(&mut tests_by_edge, tests.len(), &test);
            tests.push(test);
        }
    }
    tests.reverse();
    Ok(tests)
}

/// `share` of the numbers below `count`, one from each of so many equal stretches.
pub(crate) fn sample(count: usize, share: usize, seed: u64, name: &str) -> impl Iterator<Item = usize> + use<> {
    let mut dice = Dice::stream(seed, &["mutants", name]);
    let edge = move |stretch: usize| (stretch as u128 * count as u128 / share as u128) as usize;
    (0..share).map(move |at| edge(at) + dice.position(edge(at + 1) - edge(at)))
}

fn index_test(tests_by_edge: &mut [Vec<usize>], number: usize, test: &[usize]) {
    for edge in test {
        if tests_by_edge[*edge].last() != Some(&number) {
            tests_by_edge[*edge].push(number);
        }
    }
}

impl<'b> MutantChecker<'b> {
    fn of(automaton: &'b Automaton, suites: &'b [Suite]) -> Result<Self> {
        automaton.require_whole()?;
        let table = Mealy::of(automaton, "mutation")?;
        let tests_by_edge = |suite: &Suite| {
            let mut tests_by_edge = vec![Vec::new(); automaton.edges.len()];
            for (number, test) in suite.tests.iter().enumerate() {
                index_test(&mut tests_by_edge, number, test);
            }
            tests_by_edge
        };
        let tests_by_edge = suites.iter().map(tests_by_edge).collect();
        Ok(Self { automaton, approaches: table.approaches(), table, suites, tests_by_edge })
    }

    /// Each operator with the numbers of its mutants, and whether those are a sample.
    fn choose(&self, operators: &[ArcOperator], most: usize, seed: u64) -> Result<(Vec<(ArcOperator, usize)>, bool)> {
        let (automaton, table) = (self.automaton, &self.table);
        let total: usize = operators.iter().map(|operator| operator.candidates(automaton, table)).sum();
        let mut chosen = Vec::new();
        for operator in operators {
            let count = operator.candidates(automaton, table);
            let share = if total > most { most.div_ceil(operators.len()).min(count) } else { count };
            chosen.extend(sample(count, share, seed, &operator.word()).map(|number| (*operator, number)));
        }
        if chosen.len().saturating_mul(table.states) > MOST_WORK {
            let error = automaton.error(format!("there are too many mutants to decide on {} states", table.states));
            return Err(error.help(format!("set `--max-mutants` below {}", MOST_WORK / table.states)));
        }
        let is_sample = chosen.len() < total;
        Ok((chosen, is_sample))
    }

    /// `names` are those of the inputs.
    fn examine(&self, operator: ArcOperator, number: usize, names: &[SmolStr]) -> Option<Record> {
        let mutant = operator.mutant(self.automaton, &self.table, number)?;
        let witness = self.witness(&mutant);
        let killer = |(suite, tests_by_edge): (&Suite, &Vec<_>)| {
            if witness.is_some() { self.killer(&mutant, &suite.tests, tests_by_edge).map(|at| at + 1) } else { None }
        };
        let killing_tests = self.suites.iter().zip(&self.tests_by_edge).map(killer).collect();
        let model = ModelRecord { killing_tests, ..ModelRecord::default() };
        Some(Record {
            id: mutant.id,
            operator: operator.word(),
            status: model.status(Some(witness.is_none())),
            witness: witness.map(|word| word.iter().map(|input| names[*input].clone()).collect()),
            model,
            ..Record::default()
        })
    }

    /// A shortest word that the model specifies and the mutant answers otherwise.
    /// Searches the pairs of states that the two machines can be in together.
    fn witness(&self, mutant: &ArcMutant) -> Option<Vec<usize>> {
        let table = &self.table;
        let mut changed = mutant.changes.keys().map(|at| at / table.inputs).filter(|state| *state < table.states);
        // The two run alike up to a changed state, so where there is just one, the search can begin at it.
        let only = changed.next().filter(|first| changed.all(|state| state == *first));
        let first = only.map_or((table.start, mutant.start), |state| (state, state));
        if first.0 != table.start && self.approaches[first.0].is_none() {
            return None;
        }
        let mut found = Found::<_, usize>::from_iter([(first, None)]);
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

    fn killer(&self, mutant: &ArcMutant, tests: &[Vec<usize>], tests_by_edge: &[Vec<usize>]) -> Option<usize> {
        let table = &self.table;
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
        changed.filter_map(|cell| tests_by_edge[cell.edge].iter().copied().find(kills)).min()
    }
}
