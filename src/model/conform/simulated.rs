//! A model that stands in for the system under test, and makes its choices with dice.

use std::collections::VecDeque;

use super::{System, SystemOutput};
use crate::lang::{Dice, Result};
use crate::model::{Automaton, Edge};

/// A model as the system that a walk tests.
pub(crate) struct Simulated<'s> {
    implementation: &'s Automaton,
    specification: &'s Automaton,
    quiescent: Vec<bool>,
    state: usize,
    unsaid: VecDeque<usize>,
    dice: Dice,
}

impl<'s> Simulated<'s> {
    pub(crate) fn new(implementation: &'s Automaton, specification: &'s Automaton, seed: u64) -> Self {
        let (quiescent, dice) = (implementation.quiescent(), Dice::stream(seed, &["implementation"]));
        Self { implementation, specification, quiescent, state: implementation.start, unsaid: VecDeque::new(), dice }
    }

    fn take(&mut self, edge: &Edge) {
        self.state = edge.to;
        self.unsaid.extend(&edge.outputs);
    }

    fn take_any(&mut self, wanted: impl Fn(&Edge) -> bool) -> bool {
        let open: Vec<&Edge> = self.implementation.leaving(self.state).map(|it| it.1).filter(|it| wanted(it)).collect();
        if !open.is_empty() {
            let picked = self.dice.position(open.len());
            self.take(open[picked]);
        }
        !open.is_empty()
    }

    /// Takes the fewest internal steps that lead to a wanted edge, and then that edge.
    fn work_toward(&mut self, wanted: impl Fn(&Edge) -> bool) {
        let unseen = |so_far: bool, edge: &Edge| so_far && edge.is_internal();
        let route = self.implementation.route_with([(self.state, true)], unseen, |unseen, edge| unseen && wanted(edge));
        for edge in route.unwrap_or_default() {
            self.take(&self.implementation.edges[edge]);
        }
    }

    fn say(&mut self) -> Option<SystemOutput> {
        let text = self.implementation.outputs[self.unsaid.pop_front()?].name.clone();
        let outputs = self.specification.outputs.iter().position(|output| output.name == text);
        Some(SystemOutput { text, outputs: Vec::from_iter(outputs) })
    }
}

impl System for Simulated<'_> {
    /// An input that it has no transition for is ignored.
    fn give(&mut self, input: usize, _: bool) -> Result<Option<SystemOutput>> {
        if !self.unsaid.is_empty() {
            return Ok(self.say());
        }
        if self.dice.position(2) == 0 {
            self.take_any(Edge::is_internal);
        }
        let name = &self.specification.inputs[input].name;
        let own = self.implementation.inputs.iter().position(|input| input.name == *name);
        let takes = |edge: &Edge| own.is_some() && edge.input == own;
        if !self.take_any(takes) && !self.implementation.is_reactive() {
            self.work_toward(takes);
        }
        Ok(None)
    }

    fn listen(&mut self) -> Result<Option<SystemOutput>> {
        // Chance alone could take very long to find the way out of a web of internal steps.
        const MOST_AT_RANDOM: usize = 1000;
        for _ in 0..MOST_AT_RANDOM {
            if !self.unsaid.is_empty() || self.quiescent[self.state] {
                return Ok(self.say());
            }
            self.take_any(|edge| edge.input.is_none());
        }
        if self.unsaid.is_empty() {
            let quiescent = self.quiescent.clone();
            self.work_toward(|edge| edge.input.is_none() && (!edge.outputs.is_empty() || quiescent[edge.to]));
        }
        Ok(self.say())
    }

    fn restart(&mut self) -> Result<()> {
        self.state = self.implementation.start;
        self.unsaid.clear();
        Ok(())
    }

    fn is_remote(&self) -> bool {
        false
    }
}
