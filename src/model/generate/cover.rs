//! Suites that cover a machine's structure: its transitions, their pairs, its boundaries, or whatever chance picks.

use rustc_hash::FxHashSet;

use super::{MOST_SYMBOLS, Plan, too_large};
use crate::lang::{Dice, Result};
use crate::model::{Automaton, Coverage, Edge};

const MOST_PAIRS: usize = 200_000;

/// Extends a test by each route that `next` finds from its end, and begins another when there is none.
fn chained(mut next: impl FnMut(&[usize]) -> Option<Vec<usize>>) -> Option<Vec<Vec<usize>>> {
    let (mut tests, mut test, mut symbols) = (Vec::new(), Vec::new(), 0);
    while symbols <= MOST_SYMBOLS {
        match next(&test) {
            Some(route) => {
                symbols += route.len();
                test.extend(route);
            }
            None if test.is_empty() => return Some(tests),
            None => tests.push(std::mem::take(&mut test)),
        }
    }
    None
}

/// Always makes for the nearest thing not yet covered.
pub(super) fn tour(automaton: &Automaton) -> Result<Vec<Vec<usize>>> {
    let mut coverage = Coverage::none(automaton);
    let tests = chained(|test| {
        let route = automaton.route(&[automaton.end_of(test)], |edge| coverage.gain(automaton, edge) > 0)?;
        coverage.take(automaton, &route);
        Some(route)
    });
    let tests = tests.ok_or_else(|| too_large(automaton).help("use `--method random`"))?;
    Ok(tests.into_iter().map(|test| shown(automaton, test)).collect())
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
    for arrow in &automaton.diagram.arrows {
        degrees[arrow.from] += 1;
    }
    if automaton.diagram.arrows.iter().map(|arrow| degrees[arrow.to]).sum::<usize>() > MOST_PAIRS {
        let message = format!("there are more than {MOST_PAIRS} pairs of transitions");
        return Err(automaton.error(message).help("use `tour`"));
    }
    let remember = |last: Option<usize>, edge: &Edge| edge.arrow.or(last);
    // A transition that is taken first counts as a pair with the start.
    let mut pairs = FxHashSet::default();
    let tests = chained(|test| {
        let mut last = test.last().and_then(|edge| automaton.edges[*edge].arrow);
        let is_new = |last, edge: &Edge| edge.arrow.is_some() && !pairs.contains(&(last, edge.arrow));
        let route = automaton.route_with([(automaton.end_of(test), last)], remember, is_new)?;
        for edge in route.iter().map(|edge| &automaton.edges[*edge]) {
            pairs.insert((last, edge.arrow));
            last = remember(last, edge);
        }
        Some(route)
    });
    tests.ok_or_else(|| too_large(automaton).help("use `--method tour`"))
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
    let mut tests = vec![Vec::new(); plan.count];
    for test in &mut tests {
        while test.len() < plan.length
            && let leaving @ [_, ..] = &automaton.states[automaton.end_of(test)].leaving[..]
        {
            test.push(leaving[dice.position(leaving.len())]);
        }
    }
    Ok(tests)
}
