//! The interesting paths of Leotta et al.: those that repeat no transition, and one through each self-loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::MOST_SYMBOLS;
use crate::model::search::{closure, sorted_set};
use crate::model::{Automaton, Coverage};

struct Path {
    arrows: Vec<usize>,
    /// The states that the machine may be in after its last transition.
    ends: Vec<usize>,
}

/// Shortest first, then the self-loops. Also says whether there are more than `most` of the first kind.
///
/// `None` if the suite would be too large.
pub(super) fn interesting(automaton: &Automaton, most: usize) -> Option<(Vec<Vec<usize>>, bool)> {
    let is_loop = |arrow: usize| automaton.diagram.arrows[arrow].from == automaton.diagram.arrows[arrow].to;
    let (mut paths, mut next) = (vec![Path { arrows: Vec::new(), ends: vec![automaton.start] }], 0);
    while next < paths.len() && paths.len() <= most {
        // Paths come shortest first, so each length up to this one is in the suite.
        if paths[next].arrows.len().pow(2) > 2 * MOST_SYMBOLS {
            return None;
        }
        for (arrow, ends) in onward(automaton, &paths[next].ends) {
            if !is_loop(arrow) && !paths[next].arrows.contains(&arrow) {
                paths.push(Path { arrows: [&paths[next].arrows[..], &[arrow]].concat(), ends });
            }
        }
        next += 1;
    }
    let is_cut = paths.len() > most;
    let mut routes: Vec<Vec<usize>> = paths.into_iter().take(most).map(|path| path.arrows).collect();
    routes.extend(loops(automaton, is_loop)?);
    let (mut coverage, mut symbols) = (Coverage::none(automaton), 0);
    let tests = routes.iter().map(|arrows| {
        let test = realise(automaton, arrows, &coverage);
        coverage.take(automaton, &test);
        symbols += test.len();
        (symbols <= MOST_SYMBOLS).then_some(test)
    });
    Some((tests.collect::<Option<_>>()?, is_cut))
}

/// The transitions that can follow any number of updates, each with the states that it may lead to.
fn onward(automaton: &Automaton, states: &[usize]) -> BTreeMap<usize, Vec<usize>> {
    let edges = |state| automaton.leaving(state).map(|(_, edge)| edge);
    let updated = |state| edges(state).filter(|edge| edge.arrow.is_none()).map(|edge| edge.to);
    let mut onward = BTreeMap::<usize, Vec<usize>>::new();
    for edge in closure(states.iter().copied(), updated).into_iter().flat_map(edges) {
        if let Some(arrow) = edge.arrow {
            onward.entry(arrow).or_default().push(edge.to);
        }
    }
    onward.into_iter().map(|(arrow, ends)| (arrow, sorted_set(ends))).collect()
}

/// For each self-loop that can be taken, the fewest transitions that end with it.
fn loops(automaton: &Automaton, is_loop: impl Fn(usize) -> bool) -> Option<Vec<Vec<usize>>> {
    let mut seen = FxHashSet::from_iter([automaton.start]);
    let mut waiting = VecDeque::from([Path { arrows: Vec::new(), ends: vec![automaton.start] }]);
    let (mut found, mut loops, mut symbols) = (FxHashSet::default(), Vec::new(), 0);
    while let Some(path) = waiting.pop_front() {
        for (arrow, mut ends) in onward(automaton, &path.ends) {
            let arrows = || [&path.arrows[..], &[arrow]].concat();
            if is_loop(arrow) && found.insert(arrow) {
                symbols += path.arrows.len();
                if symbols > MOST_SYMBOLS {
                    return None;
                }
                loops.push(arrows());
            }
            ends.retain(|end| seen.insert(*end));
            if !ends.is_empty() {
                waiting.push_back(Path { arrows: arrows(), ends });
            }
        }
    }
    Some(loops)
}

/// The fewest inputs that take these transitions, and among those the ones that meet most that is new.
fn realise(automaton: &Automaton, arrows: &[usize], coverage: &Coverage) -> Vec<usize> {
    const STEP: usize = 1 << 20;
    const ON_A_TRANSITION: usize = 1 << 10;
    if arrows.is_empty() {
        let updates = automaton.leaving(automaton.start).filter(|(_, edge)| edge.arrow.is_none());
        return updates.map(|(number, _)| number).take(1).collect();
    }
    let mut before = FxHashMap::default();
    let mut waiting = BinaryHeap::from([Reverse((0, (automaton.start, 0), None))]);
    while let Some(Reverse((cost, here @ (state, done), step))) = waiting.pop() {
        if before.contains_key(&here) {
            continue;
        }
        before.insert(here, step);
        if done == arrows.len() {
            let back = std::iter::successors(step, |(earlier, _)| before[earlier]);
            let mut test: Vec<usize> = back.map(|(_, edge)| edge).collect();
            test.reverse();
            return test;
        }
        let usable = automaton.leaving(state).filter(|(_, edge)| edge.arrow.is_none_or(|it| it == arrows[done]));
        for (number, edge) in usable {
            let gain = coverage.gain(automaton, edge);
            let bonus = if edge.arrow.is_some() { gain.min(16) * ON_A_TRANSITION } else { gain.min(1) };
            let there = (edge.to, done + usize::from(edge.arrow.is_some()));
            waiting.push(Reverse((cost + STEP - bonus, there, Some((here, number)))));
        }
    }
    unreachable!("a path is made only of transitions that can follow each other")
}
