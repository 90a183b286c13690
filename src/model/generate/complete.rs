//! Suites that expose every faulty machine with at most so many states more than the model: W, Wp, HSI, UIO and DS.

use super::identify::{Absence, Identifier, Word};
use super::{MOST_SYMBOLS, Method, Plan, too_large};
use crate::lang::{Diagnostic, Result};
use crate::model::{Automaton, Mealy};

const MOST_STATES: usize = 1000;

/// What follows a word, by the state that it reaches.
struct Endings {
    /// After the way to a state and up to K more inputs. With none, `own` serves there too.
    shared: Option<Vec<Word>>,
    /// After K + 1 more inputs.
    own: Vec<Vec<Word>>,
}

/// Words that share their beginnings, so that one which begins another costs nothing.
struct Trie {
    nodes: Vec<TrieNode>,
}

/// Nothing leads to the root, so its number stands for no node.
#[derive(Clone, Copy, Default)]
struct TrieNode {
    input: u32,
    child: u32,
    sibling: u32,
}

pub(super) fn suite(automaton: &Automaton, table: &Mealy, method: Method, plan: Plan) -> Result<Vec<Vec<usize>>> {
    automaton.require_whole()?;
    let (word, reachable) = (method.word(), automaton.reachable());
    if let Some(gap) = automaton.gap(reachable.iter().copied()) {
        let error = automaton.error(format!("the method `{word}` needs a complete machine, but {gap}"));
        return Err(error.help("`--complete` has each state ignore such inputs in silence"));
    }
    let minimal = table.minimised();
    if minimal.states < reachable.len() && !plan.minimise {
        let twins = automaton.twins(&[]).unwrap_or_default();
        let error = automaton.error(format!("the method `{word}` needs a minimal machine, but {twins}"));
        return Err(error.help(format!("`--minimise` merges its {} states into {}", reachable.len(), minimal.states)));
    }
    if minimal.states > MOST_STATES {
        let message = format!("the method `{word}` takes at most {MOST_STATES} states, not {}", minimal.states);
        return Err(automaton.error(message).help("use `--method tour`"));
    }
    let endings = endings(automaton, &minimal, method)?;
    let tests = grow(&minimal, &endings, plan.extra_states).and_then(|trie| trie.runs(table));
    tests.ok_or_else(|| too_large(automaton).help("lower `--extra-states`, or use `--method hsi` or `tour`"))
}

fn endings(automaton: &Automaton, table: &Mealy, method: Method) -> Result<Endings> {
    let (identifier, states) = (Identifier::of(table), 0..table.states);
    let absent = |absence, what: String| -> Diagnostic {
        let message = match absence {
            Absence::Proved => format!("there is no {what}"),
            Absence::OverBudget => format!("the search reached its bound, and found no {what}"),
        };
        automaton.error(message).help("`--method hsi` and `wp` work on every minimal machine")
    };
    let (shared, own) = match method {
        Method::Hsi => return Ok(Endings { shared: None, own: identifier.harmonised() }),
        Method::Wp => {
            let words = identifier.characterising();
            let own = states.map(|state| identifier.identifying(state, &words)).collect();
            (words, own)
        }
        Method::Uio => {
            let unique = |state| {
                let edge = table.row(state).next().map(|(_, cell)| &automaton.edges[cell.edge]);
                let name = edge.map_or("", |edge| &automaton.states[edge.from].name);
                let what = format!("unique input/output sequence for state `{name}`");
                identifier.unique(state).map_err(|absence| absent(absence, what))
            };
            // Trying every state's word on every state shows that they are unique in the system too.
            let words: Vec<Word> = states.map(unique).collect::<Result<_>>()?;
            (words.clone(), words.into_iter().map(|word| vec![word]).collect())
        }
        Method::Ds => {
            let word = identifier.distinguishing().map_err(|it| absent(it, "distinguishing sequence".into()))?;
            (vec![word.clone()], vec![vec![word]; table.states])
        }
        _ => {
            let words = identifier.characterising();
            (words.clone(), vec![words; table.states])
        }
    };
    Ok(Endings { shared: Some(shared), own })
}

fn grow(table: &Mealy, endings: &Endings, extra_states: usize) -> Option<Trie> {
    let mut trie = Trie { nodes: vec![TrieNode::default()] };
    let approaches = table.approaches();
    // A node, its state, and how many inputs it is past the shortest way to a state.
    let mut waiting = vec![(0, table.start, 0)];
    while let Some((node, state, past)) = waiting.pop() {
        let goes_on = past <= extra_states;
        let shared = if goes_on { endings.shared.as_ref() } else { None };
        for word in shared.unwrap_or(&endings.own[state]) {
            word.iter().fold(node, |node, input| trie.child(node, *input));
        }
        if goes_on {
            for (input, cell) in table.row(state) {
                let is_shortest = past == 0 && approaches[cell.to] == Some((state, input));
                waiting.push((trie.child(node, input), cell.to, if is_shortest { 0 } else { past + 1 }));
            }
        }
        if trie.nodes.len() > MOST_SYMBOLS {
            return None;
        }
    }
    Some(trie)
}

impl Trie {
    fn child(&mut self, parent: usize, input: usize) -> usize {
        let first = self.nodes[parent].child;
        let mut at = first as usize;
        while at != 0 && self.nodes[at].input != input as u32 {
            at = self.nodes[at].sibling as usize;
        }
        if at == 0 {
            at = self.nodes.len();
            self.nodes.push(TrieNode { input: input as u32, child: 0, sibling: first });
            self.nodes[parent].child = at as u32;
        }
        at
    }

    /// The way to each leaf, as the edges that it takes in `table`.
    fn runs(&self, table: &Mealy) -> Option<Vec<Vec<usize>>> {
        let (mut tests, mut run, mut symbols) = (Vec::new(), Vec::new(), 0);
        let mut waiting = vec![(self.nodes[0].child, table.start, 0)];
        while let Some((at, state, depth)) = waiting.pop() {
            if at == 0 {
                continue;
            }
            let TrieNode { input, child, sibling } = self.nodes[at as usize];
            let cell = table.cell(state, input as usize).expect("the machine is complete");
            run.truncate(depth);
            run.push(cell.edge);
            waiting.extend([(sibling, state, depth), (child, cell.to, depth + 1)]);
            if child == 0 {
                symbols += run.len();
                if symbols > MOST_SYMBOLS {
                    return None;
                }
                tests.push(run.clone());
            }
        }
        tests.reverse();
        Some(tests)
    }
}
