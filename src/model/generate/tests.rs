//! The guarantees of the methods, checked on random machines against plain search.

use proptest::prelude::*;

use super::*;
use crate::lang::{Dice, property_tests};
use crate::model::automaton::samples::{tabled, written};

fn plan(extra_states: usize) -> Plan {
    Plan { extra_states, minimise: true, most_paths: 100, ..Plan::default() }
}

fn random_cells(dice: &mut Dice, states: usize) -> Vec<(usize, usize)> {
    (0..2 * states).map(|_| (dice.position(states), dice.position(2))).collect()
}

fn answers(cells: &[(usize, usize)], mut state: usize, word: &[usize]) -> Vec<usize> {
    let step = |input: &usize| {
        let (to, output) = cells[2 * state + input];
        state = to;
        output
    };
    word.iter().map(step).collect()
}

fn differ(one: &[(usize, usize)], other: &[(usize, usize)]) -> bool {
    let (mut pairs, mut next) = (vec![(0, 0)], 0);
    while let Some(&(a, b)) = pairs.get(next) {
        for input in 0..2 {
            let (a, b) = (one[2 * a + input], other[2 * b + input]);
            if a.1 != b.1 {
                return true;
            }
            if !pairs.contains(&(a.0, b.0)) {
                pairs.push((a.0, b.0));
            }
        }
        next += 1;
    }
    false
}

fn words(automaton: &Automaton, suite: &Suite) -> Vec<Vec<usize>> {
    suite.tests.iter().map(|test| test.iter().filter_map(|edge| automaton.edges[*edge].input).collect()).collect()
}

/// An equivalent machine with `extra` copied states, then changed in one or two places. Few tests see such faults.
fn near_miss(dice: &mut Dice, minimal: &[(usize, usize)], extra: usize) -> Vec<(usize, usize)> {
    let mut cells = minimal.to_vec();
    for _ in 0..extra {
        let at = dice.position(cells.len());
        let copied = cells[at].0;
        cells[at].0 = cells.len() / 2;
        cells.extend_from_within(2 * copied..2 * copied + 2);
    }
    for _ in 0..=dice.position(2) {
        let (at, to) = (cells.len() - 1 - dice.position(cells.len()).min(dice.position(cells.len())), cells.len() / 2);
        if dice.position(3) == 0 { cells[at].1 ^= 1 } else { cells[at].0 = dice.position(to) }
    }
    cells
}

proptest! {
    #![proptest_config(property_tests())]

    #[test]
    fn complete_suites_expose_every_different_machine_within_their_bound(seed: u64, states in 1..7usize, extra in 0..3usize) {
        let dice = &mut Dice::stream(seed, &[]);
        let drawn = tabled(&random_cells(dice, states));
        let table = Mealy::of(&drawn, "").unwrap().minimised();
        let output = |response: usize| drawn.spell(&table.responses[response]).parse().unwrap();
        let cells: Vec<(usize, usize)> = table.cells.iter().flatten().map(|cell| (cell.to, output(cell.response))).collect();
        let model = tabled(&cells);
        let mut others: Vec<_> = (0..30).map(|_| near_miss(dice, &cells, extra)).collect();
        others.extend((0..5).map(|_| random_cells(dice, table.states + extra)));
        for method in [Method::W, Method::Wp, Method::Hsi, Method::Uio, Method::Ds] {
            let suite = match Suite::generate(&model, method, plan(extra)) {
                Err(_) if matches!(method, Method::Uio | Method::Ds) => continue,
                suite => words(&model, &suite.unwrap()),
            };
            for other in &others {
                let is_exposed = suite.iter().any(|word| answers(&cells, 0, word) != answers(other, 0, word));
                prop_assert_eq!(is_exposed, differ(&cells, other), "{:?} {:?} {:?}", method, cells, other);
            }
        }
    }

    #[test]
    fn the_distance_of_two_states_is_the_length_of_their_shortest_separating_word(seed: u64, states in 2..7usize) {
        let cells = random_cells(&mut Dice::stream(seed, &[]), states);
        let model = tabled(&cells);
        let number = |name: usize| model.states.iter().position(|state| state.name == name.to_string()).unwrap();
        let separates = |length: &usize| {
            let word = |bits: usize| (0..*length).map(|at| bits >> at & 1).collect::<Vec<_>>();
            (0..1 << length).any(|bits| answers(&cells, 0, &word(bits)) != answers(&cells, 1, &word(bits)))
        };
        let distance = Mealy::of(&model, "").unwrap().partition().distance(number(0), number(1));
        prop_assert_eq!(distance, (1..=states).find(separates));
    }

    #[test]
    fn a_mutant_has_a_witness_exactly_when_a_complete_suite_kills_it(seed: u64, states in 1..4usize) {
        let model = tabled(&random_cells(&mut Dice::stream(seed, &[]), states));
        let suites = [Suite::generate(&model, Method::Hsi, plan(states)).unwrap()];
        let table = Mealy::of(&model, "").unwrap();
        for operator in ArcOperator::VARIANTS {
            let study = score_suites(&model, &[*operator], &suites, usize::MAX, 1).unwrap();
            let mutants = (0..operator.candidates(&model, &table)).filter_map(|at| operator.mutant(&model, &table, at));
            for (mutant, finding) in mutants.zip(&study.mutants) {
                let exposes = |word: &[usize]| {
                    let mut state = mutant.start;
                    table.run(table.start, word).zip(word).position(|(cell, input)| {
                        let (to, response) = mutant.step(&table, state, *input);
                        state = to;
                        response != cell.response
                    })
                };
                let shortest = words(&model, &suites[0]).iter().filter_map(|word| exposes(word)).min();
                prop_assert_eq!(finding.model.killing_tests[0].is_some(), shortest.is_some(), "{}", finding.id);
                if let Some(witness) = &finding.witness {
                    let number = |name: &str| model.inputs.iter().position(|input| input.name == name).unwrap();
                    let witness: Vec<usize> = witness.iter().map(|name| number(name)).collect();
                    prop_assert_eq!(exposes(&witness), Some(witness.len() - 1));
                    prop_assert!(shortest.is_some_and(|at| at + 1 >= witness.len()));
                }
            }
        }
    }

    #[test]
    fn a_switch_cover_takes_every_pair_of_adjacent_transitions(seed: u64, states in 1..6usize) {
        let model = tabled(&random_cells(&mut Dice::stream(seed, &[]), states));
        let [tour, switch] = [Method::Tour, Method::Switch].map(|method| Suite::generate(&model, method, plan(0)).unwrap());
        for (first, edge) in model.reachable().into_iter().flat_map(|state| model.leaving(state)) {
            prop_assert!(tour.tests.iter().any(|test| test.contains(&first)));
            for (second, _) in model.leaving(edge.to) {
                prop_assert!(switch.tests.iter().any(|test| test.windows(2).any(|pair| pair == [first, second])));
            }
        }
    }
}

#[test]
fn a_machine_in_which_every_input_merges_two_states_has_no_distinguishing_sequence() {
    let model = written("0 a/x 1, 0 b/x 2, 1 a/x 1, 1 b/y 0, 2 a/y 0, 2 b/x 2");
    let refusal = |method| Suite::generate(&model, method, plan(0)).unwrap_err().message().to_owned();
    assert_eq!(refusal(Method::Ds), "there is no distinguishing sequence");
    assert_eq!(refusal(Method::Uio), "there is no unique input/output sequence for state `0`");
}

#[test]
fn a_path_may_come_back_to_a_state_but_not_to_a_transition() {
    let model = written("0 a/x 1, 1 b/x 0, 1 a/y 1");
    let suite = Suite::generate(&model, Method::Paths, plan(0)).unwrap();
    assert_eq!(words(&model, &suite), [vec![], vec![0], vec![0, 1], vec![0, 0]]);
}
