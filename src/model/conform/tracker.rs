//! Follows every state that a specification may be in, as inputs go in and outputs come out.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::model::search::sorted_set;
use crate::model::{Automaton, Edge};

/// A state, and the outputs that the way into it has still to give.
type Guess = (usize, Vec<usize>);
/// What the way to each guess would cover, once an observation bears it out.
type Guesses = BTreeMap<Guess, BTreeSet<usize>>;

/// The states that a specification may be in, after the trace so far.
#[derive(Clone)]
pub(super) struct Tracker<'a> {
    automaton: &'a Automaton,
    quiescent: Rc<[bool]>,
    guesses: Guesses,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(automaton: &'a Automaton) -> Self {
        let mut tracker = Self { automaton, quiescent: automaton.quiescent().into(), guesses: Guesses::new() };
        tracker.reset();
        tracker
    }

    pub(super) fn reset(&mut self) {
        self.adopt(vec![((self.automaton.start, Vec::new()), BTreeSet::new())]);
    }

    /// Adds what internal steps lead to. With no guess left, it stays as it was and answers false.
    fn adopt(&mut self, mut waiting: Vec<(Guess, BTreeSet<usize>)>) -> bool {
        let mut guesses = Guesses::new();
        while let Some((guess, goals)) = waiting.pop() {
            if guess.1.is_empty() && !guesses.contains_key(&guess) {
                let internal = self.automaton.leaving(guess.0).filter(|(_, edge)| edge.is_internal());
                waiting.extend(internal.map(|(_, edge)| self.along(edge, &goals)));
            }
            guesses.entry(guess).or_default().extend(goals);
        }
        if guesses.is_empty() {
            return false;
        }
        self.guesses = guesses;
        true
    }

    fn along(&self, edge: &Edge, goals: &BTreeSet<usize>) -> (Guess, BTreeSet<usize>) {
        ((edge.to, edge.outputs.clone()), goals.iter().copied().chain(self.automaton.goals(edge)).collect())
    }

    /// The edges that leave the guesses which owe nothing.
    fn open(&self) -> impl Iterator<Item = (&'a Edge, &BTreeSet<usize>)> {
        let (automaton, settled) = (self.automaton, self.guesses.iter().filter(|((_, owed), _)| owed.is_empty()));
        settled.flat_map(move |((state, _), goals)| automaton.leaving(*state).map(move |(_, edge)| (edge, goals)))
    }

    /// Each output that may come next, with where it leads. Those on different topics may overtake each other.
    fn emissions(&self) -> Vec<(usize, (Guess, BTreeSet<usize>))> {
        let spontaneous = self.open().filter(|(edge, _)| edge.input.is_none() && !edge.outputs.is_empty());
        let owing = self.guesses.iter().filter(|((_, owed), _)| !owed.is_empty());
        let owing = owing.map(|(guess, goals)| (guess.clone(), goals.clone()));
        let topic = |output: &usize| self.automaton.outputs[*output].topic();
        let mut emissions = Vec::new();
        for ((state, owed), goals) in owing.chain(spontaneous.map(|(edge, goals)| self.along(edge, goals))) {
            for at in (0..owed.len()).filter(|at| owed[..*at].iter().all(|earlier| topic(earlier) != topic(&owed[*at])))
            {
                emissions.push((owed[at], ((state, [&owed[..at], &owed[at + 1..]].concat()), goals.clone())));
            }
        }
        emissions
    }

    pub(super) fn states(&self) -> Vec<usize> {
        self.guesses.keys().map(|(state, _)| *state).collect()
    }

    pub(super) fn owes(&self) -> bool {
        self.guesses.keys().any(|(_, owed)| !owed.is_empty())
    }

    pub(super) fn inputs(&self) -> Vec<usize> {
        sorted_set(self.open().filter_map(|(edge, _)| edge.input))
    }

    pub(super) fn outputs(&self) -> Vec<usize> {
        sorted_set(self.emissions().into_iter().map(|(output, _)| output))
    }

    pub(super) fn may_be_quiescent(&self) -> bool {
        self.guesses.keys().any(|(state, owed)| owed.is_empty() && self.quiescent[*state])
    }

    pub(super) fn input(&mut self, input: usize) -> bool {
        let taking = self.open().filter(|(edge, _)| edge.input == Some(input));
        self.adopt(taking.map(|(edge, goals)| self.along(edge, goals)).collect())
    }

    /// What was heard may be any of `outputs`.
    pub(super) fn output(&mut self, outputs: &[usize]) -> bool {
        self.adopt(self.emissions().into_iter().filter(|it| outputs.contains(&it.0)).map(|it| it.1).collect())
    }

    pub(super) fn quiescence(&mut self) -> bool {
        let quiet = self.guesses.iter().filter(|((state, owed), _)| owed.is_empty() && self.quiescent[*state]);
        self.adopt(quiet.map(|(guess, goals)| (guess.clone(), goals.clone())).collect())
    }

    pub(super) fn unconfirmed(&self) -> impl Iterator<Item = usize> {
        self.guesses.values().flatten().copied()
    }

    /// After an observation: the goals of the runs that it has borne out in full.
    pub(super) fn confirm(&mut self) -> Vec<usize> {
        let settled = self.guesses.iter_mut().filter(|((_, owed), _)| owed.is_empty());
        settled.flat_map(|(_, goals)| std::mem::take(goals)).collect()
    }
}
