//! Offline ioco test cases: trees that say what to give, and what each thing heard leads to.

use super::QUIESCENCE;
use super::tracker::Tracker;
use crate::lang::Dice;
use crate::model::Automaton;

/// Past this many nodes, a test's remaining branches pass.
const MOST_NODES: usize = 2000;

/// An ioco test case. Any output that a node does not list fails it.
pub(crate) enum Tree {
    Pass,
    Node {
        /// Without an input, the test waits for an output or for quiescence.
        give: Option<(String, Box<Tree>)>,
        on: Vec<(String, Tree)>,
    },
}

struct TestTreeBuilder<'g> {
    automaton: &'g Automaton,
    dice: Dice,
    nodes: usize,
}

impl Tree {
    pub(crate) const DEEPEST: usize = 50;

    pub(crate) fn derive(automaton: &Automaton, count: usize, depth: usize, seed: u64) -> Vec<Self> {
        let start = Tracker::new(automaton);
        let mut builder = TestTreeBuilder { automaton, dice: Dice::stream(seed, &["trees"]), nodes: 0 };
        let mut tree = || {
            builder.nodes = 0;
            builder.grow(&start, depth, None)
        };
        (0..count).map(|_| tree()).collect()
    }

    /// The inputs and the observations along its first branch, which is the one that goes deepest.
    pub(crate) fn main_line(&self) -> (Vec<&str>, Vec<&str>) {
        let (mut inputs, mut outputs, mut tree) = (Vec::new(), Vec::new(), self);
        while let Self::Node { give, on } = tree {
            let (words, word, next) = match (give, on.first()) {
                (Some((input, next)), _) => (&mut inputs, input, &**next),
                (None, Some((output, next))) => (&mut outputs, output, next),
                (None, None) => break,
            };
            words.push(word.as_str());
            tree = next;
        }
        (inputs, outputs)
    }
}

impl TestTreeBuilder<'_> {
    /// `was_quiet` tells whether the step before heard quiescence, if it was an observation.
    fn grow(&mut self, tracker: &Tracker, depth: usize, was_quiet: Option<bool>) -> Tree {
        let inputs = if tracker.owes() { Vec::new() } else { tracker.inputs() };
        let is_quiet = was_quiet == Some(true);
        let is_over = depth == 0 && was_quiet.is_some() || is_quiet && (depth == 1 || inputs.is_empty());
        if is_over || self.nodes >= MOST_NODES {
            return Tree::Pass;
        }
        self.nodes += 1;
        let mut heard: Vec<Option<usize>> = tracker.outputs().into_iter().map(Some).collect();
        let odds_of_listening = if heard.is_empty() { 4 } else { 2 };
        let gives = depth > 1 && !inputs.is_empty() && (is_quiet || self.dice.position(odds_of_listening) > 0);
        let left = depth.saturating_sub(1);
        let mut give = None;
        if gives {
            let (input, mut after) = (inputs[self.dice.position(inputs.len())], tracker.clone());
            after.input(input);
            give = Some((self.automaton.inputs[input].name.clone(), Box::new(self.grow(&after, left, None))));
        } else if tracker.may_be_quiescent() {
            heard.push(None);
        }
        if heard.len() > 1 {
            let main = self.dice.position(heard.len());
            heard.swap(0, main);
        }
        let on = heard.into_iter().enumerate().map(|(at, output)| {
            let mut after = tracker.clone();
            match output {
                Some(output) => after.output(&[output]),
                None => after.quiescence(),
            };
            let depth = if at == 0 && !gives { left } else { left / 4 };
            let name = output.map_or(QUIESCENCE.into(), |output| self.automaton.spell(&[output]));
            (name, self.grow(&after, depth, Some(output.is_none())))
        });
        Tree::Node { on: on.collect(), give }
    }
}
