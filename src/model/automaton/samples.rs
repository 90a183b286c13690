//! Small machines for tests: written in a line, or drawn at random.

use super::builder::AutomatonBuilder;
use super::{Automaton, EdgeLabel};
use crate::lang::Dice;

/// From `0 ?a 1, 1 !x 0` or `0 a/x 1`. The first state is the start.
pub(crate) fn written(text: &str) -> Automaton {
    let mut builder = AutomatonBuilder::default();
    for edge in text.split(',') {
        let [from, label, to] = edge.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{edge}") };
        let (from, to) = (builder.state(from), builder.state(to));
        builder.edge(from, EdgeLabel::read(label), to);
    }
    builder.finish("written", 0)
}

/// A complete Mealy machine over `a` and `b`, from each state's two targets and outputs.
pub(crate) fn tabled(cells: &[(usize, usize)]) -> Automaton {
    let edge =
        |(at, (to, output)): (usize, &(usize, usize))| format!("{} {}/{output} {to}", at / 2, ["a", "b"][at % 2]);
    written(&cells.iter().enumerate().map(edge).collect::<Vec<_>>().join(","))
}

/// Nondeterministic, with internal steps that never cycle.
pub(crate) fn random_system(dice: &mut Dice, is_input_enabled: bool) -> Automaton {
    let states = 1 + dice.position(4);
    let mut edges = vec![format!("0 ?a {}", dice.position(states))];
    for from in 0..states {
        for (at, label) in ["?a", "?b", "?a", "!x", "!y", "tau"].into_iter().enumerate() {
            let to = dice.position(states);
            let is_wanted = at < 2 && is_input_enabled || dice.position(3) == 0;
            if is_wanted && (label != "tau" || to > from) {
                edges.push(format!("{from} {label} {to}"));
            }
        }
    }
    written(&edges.join(","))
}
