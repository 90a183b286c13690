//! Suites that cover a machine's structure: its transitions, their pairs, its boundaries, or whatever chance picks.

use rustc_hash::FxHashSet;

use super::{MOST_SYMBOLS, Plan, too_large};
use crate::lang::{Dice, Result};
use crate::model::automaton::{Automaton, Coverage, Edge};

const MOST_PAIRS: usize = 200_000;

/// Always makes for the nearest thing not yet covered, and starts a new test when none can be reached.
pub(super) fn tour(automaton: &Automaton) -> Result<Vec<Vec<usize>>> {
    let (mut coverage, mut tests, mut test) = (Coverage::none(automaton), Vec::new(), Vec::new());
    let mut symbols = 0;
    while symbols <= MOST_SYMBOLS {
        match automaton.route(&[automaton.end_of(&test)], |edge| coverage.gain(automaton, edge) > 0) {
            Some(route) => {
                coverage.take(automaton, &route);
                symbols += route.len();
                test.extend(route);
            }
            None if test.is_empty() => return Ok(tests),
            None => tests.push(shown(automaton, std::mem::take(&mut test))),
        }
    }
    Err(too_large(automaton).help("use `--method random`"))
}

/// An update has no output, so a test that ends on one goes on until a wrong value could show.
fn shown(automaton: &Automaton, mut test: Vec<usize>) -> Vec<usize> {
    let last = test.last().map(|edge| &automaton.edges[*edge]);
    if last.is_some_and(|edge| edge.outputs.is_empty() && !edge.cases.is_empty()) {
        test.extend(automaton.route(&[automaton.end_of(&test)], |edge| !edge.outputs.is_empty()).unwrap_or_default());
    }
    test
}

pub(super) fn switch(automaton: &Automaton) -> Result<Vec<Vec<usize>>> {
    let mut degrees = vec![0; automaton.diagram.states.len()];
    automaton.diagram.arrows.iter().for_each(|arrow| degrees[arrow.from] += 1);
    if automaton.diagram.arrows.iter().map(|arrow| degrees[arrow.to]).sum::<usize>() > MOST_PAIRS {
        return Err(automaton
            .error(format!("there are more than {MOST_PAIRS} pairs of transitions"))
            .help("use `tour`"));
    }
    let remember = |last: Option<usize>, edge: &Edge| edge.arrow.or(last);
    // A transition that is taken first counts as a pair with the start.
    let (mut pairs, mut last) = (FxHashSet::default(), None);
    let (mut tests, mut test) = (Vec::new(), Vec::new());
    let mut symbols = 0;
    while symbols <= MOST_SYMBOLS {
        let is_new = |last, edge: &Edge| edge.arrow.is_some() && !pairs.contains(&(last, edge.arrow));
        match automaton.route_with([(automaton.end_of(&test), last)], remember, is_new) {
            Some(route) => {
                for edge in route.iter().map(|edge| &automaton.edges[*edge]) {
                    pairs.insert((last, edge.arrow));
                    last = remember(last, edge);
                }
                symbols += route.len();
                test.extend(route);
            }
            None if test.is_empty() => return Ok(tests),
            None => {
                tests.push(std::mem::take(&mut test));
                last = None;
            }
        }
    }
    Err(too_large(automaton).help("use `--method tour`"))
}

pub(super) fn boundaries(automaton: &Automaton, mut coverage: Coverage) -> Result<Vec<Vec<usize>>> {
    if automaton.diagram.cases.is_empty() {
        return Err(automaton.error("this model has no updates or boundaries to test").help("use `--method tour`"));
    }
    coverage.0[..automaton.diagram.arrows.len()].fill(true);
    let mut tests: Vec<Vec<usize>> = Vec::new();
    while let Some(route) = automaton.route(&[automaton.start], |edge| coverage.gain(automaton, edge) > 0) {
        let test = shown(automaton, route);
        coverage.take(automaton, &test);
        tests.retain(|earlier| !test.starts_with(earlier));
        tests.push(test);
    }
    Ok(tests)
}

pub(super) fn random(automaton: &Automaton, plan: Plan) -> Result<Vec<Vec<usize>>> {
    if plan.count.saturating_mul(plan.length) > MOST_SYMBOLS {
        return Err(too_large(automaton).help("lower `--count` or `--length`"));
    }
    let mut dice = Dice::stream(plan.seed, &["random tests"]);
    let mut test = || {
        let mut state = automaton.start;
        let step = || {
            let leaving = Some(&automaton.states[state].leaving).filter(|leaving| !leaving.is_empty())?;
            Some(leaving[dice.position(leaving.len())]).inspect(|edge| state = automaton.edges[*edge].to)
        };
        std::iter::from_fn(step).take(plan.length).collect()
    };
    Ok((0..plan.count).map(|_| test()).collect())
}
