//! Words that tell apart the states of a complete, minimal machine.

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use crate::model::search::{Found, sorted_set, steps_to};
use crate::model::{Mealy, MealyCell, Partition};

/// A sequence of inputs.
pub(super) type Word = Vec<usize>;

/// Of the states held by one search for a word, summed over its steps.
const BUDGET: usize = 4_000_000;
/// How many pairs' separating words compete when a group is to be split.
const MOST_CANDIDATES: usize = 64;

/// Why a search found no word.
pub(super) enum Absence {
    Proved,
    OverBudget,
}

/// Finds the words by which a test knows which state a machine was in.
pub(super) struct Identifier<'t> {
    table: &'t Mealy,
    partition: Partition,
}

impl<'t> Identifier<'t> {
    pub(super) fn of(table: &'t Mealy) -> Self {
        Self { table, partition: table.partition() }
    }

    fn cell(&self, state: usize, input: usize) -> MealyCell {
        self.table.cell(state, input).expect("the machine is complete")
    }

    /// A shortest word on which two different states answer differently.
    fn separating(&self, mut one: usize, mut other: usize) -> Word {
        let mut word = Vec::new();
        loop {
            let left = |input: &usize| match (self.cell(one, *input), self.cell(other, *input)) {
                (a, b) if a.response != b.response => 0,
                (a, b) => self.partition.distance(a.to, b.to).unwrap_or(usize::MAX),
            };
            let input = (0..self.table.inputs).min_by_key(left).expect("different states have an input");
            word.push(input);
            if left(&input) == 0 {
                return word;
            }
            (one, other) = (self.cell(one, input).to, self.cell(other, input).to);
        }
    }

    /// How much of `word` it takes to tell two states apart, if it does.
    fn parting(&self, one: usize, other: usize, word: &[usize]) -> Option<usize> {
        let mut both = self.table.run(one, word).zip(self.table.run(other, word));
        both.position(|(a, b)| a.response != b.response).map(|at| at + 1)
    }

    /// Groups states by their answer to `word`. Each is given as where it began and where it now is.
    fn split(&self, group: &[(usize, usize)], word: &[usize]) -> Vec<Vec<(usize, usize)>> {
        let mut parts = IndexMap::<Word, Vec<_>, FxBuildHasher>::default();
        for &(origin, mut state) in group {
            let answer =
                self.table.run(state, word).inspect(|cell| state = cell.to).map(|cell| cell.response).collect();
            parts.entry(answer).or_default().push((origin, state));
        }
        parts.into_values().collect()
    }

    /// How many pairs answer `word` alike. It only ranks words, so digests of the answers will do.
    fn alike(&self, group: &[(usize, usize)], word: &[usize]) -> usize {
        let mix = |digest: usize, cell: MealyCell| digest.wrapping_mul(1021).wrapping_add(cell.response);
        equal_pairs(group.iter().map(|(_, state)| self.table.run(*state, word).fold(0, mix)).collect())
    }

    /// The separating words of some pairs of `states`, which all differ.
    fn candidates(&self, states: &[usize]) -> IndexSet<Word> {
        let apart = |gap: usize| (gap..states.len()).map(move |at| (states[at - gap], states[at]));
        let pairs = (1..states.len()).flat_map(apart).take(MOST_CANDIDATES);
        let mut spent = 0;
        let is_affordable = |word: &Word| {
            let so_far = spent;
            spent += word.len() * states.len();
            so_far < BUDGET / MOST_CANDIDATES
        };
        pairs.map(|(one, other)| self.separating(one, other)).take_while(is_affordable).collect()
    }

    /// A characterising set: some word in it separates any two states.
    pub(super) fn characterising(&self) -> Vec<Word> {
        let mut groups = vec![(0..self.table.states).map(|state| (state, state)).collect::<Vec<_>>()];
        let mut words: Vec<Word> = Vec::new();
        loop {
            groups.retain(|group| group.len() > 1);
            let Some(largest) = groups.iter().max_by_key(|group| group.len()) else { break };
            let states: Vec<usize> = largest.iter().map(|(state, _)| *state).collect();
            let cost = |word: &Word| (groups.iter().map(|group| self.alike(group, word)).sum::<usize>(), word.len());
            let word = self.candidates(&states).into_iter().min_by_key(cost).expect("a group has a pair");
            groups = groups.iter().flat_map(|group| self.split(group, &word)).collect();
            for (origin, state) in groups.iter_mut().flatten() {
                *state = *origin;
            }
            words.push(word);
        }
        words
    }

    /// Few and short beginnings of `words` that tell `state` from every other.
    pub(super) fn identifying(&self, state: usize, words: &[Word]) -> Vec<Word> {
        let mut others: Vec<usize> = (0..self.table.states).filter(|other| *other != state).collect();
        let mut chosen = Vec::new();
        while !others.is_empty() {
            let worth = |word: &Word| {
                let lengths = others.iter().filter_map(|other| self.parting(state, *other, word));
                let (count, longest) =
                    lengths.fold((0, 0), |(count, longest), length| (count + 1, length.max(longest)));
                (count, std::cmp::Reverse(longest))
            };
            let best = words.iter().map(|word| (worth(word), word)).max_by_key(|(worth, _)| *worth);
            let ((_, longest), word) = best.expect("the words characterise the machine");
            others.retain(|other| self.parting(state, *other, word).is_none());
            chosen.push(word[..longest.0].to_vec());
        }
        chosen
    }

    /// For each state, words such that any two states share a beginning that separates them.
    ///
    /// A word goes on for as long as the states that answered alike are still apart, since a new one costs a whole test.
    pub(super) fn harmonised(&self) -> Vec<Vec<Word>> {
        let mut words = vec![Vec::new(); self.table.states];
        let mut waiting = vec![((0..self.table.states).map(|state| (state, state)).collect::<Vec<_>>(), Word::new())];
        while let Some((group, word)) = waiting.pop() {
            let states = Vec::from_iter(group.iter().map(|(_, state)| *state).collect::<IndexSet<_>>());
            let cost = |more: &Word| {
                let parts = self.split(&group, more);
                (parts.iter().map(|part| pairs(part.len()) + 2 * merged(part)).sum::<usize>(), more.len())
            };
            if let Some(more) = self.candidates(&states).into_iter().min_by_key(cost) {
                waiting.extend(self.split(&group, &more).into_iter().map(|part| (part, [&word[..], &more].concat())));
                continue;
            }
            for (origin, _) in &group {
                words[*origin].push(word.clone());
            }
            if group.len() > 1 {
                waiting.push((group.iter().map(|(origin, _)| (*origin, *origin)).collect(), Word::new()));
            }
        }
        words
    }

    /// A shortest word that `state` answers as no other does.
    pub(super) fn unique(&self, state: usize) -> Result<Word, Absence> {
        let others: Vec<usize> = (0..self.table.states).filter(|other| *other != state).collect();
        let step = |(state, others): &(usize, Vec<usize>), input| {
            let own = self.cell(*state, input);
            let alike =
                others.iter().map(|other| self.cell(*other, input)).filter(|cell| cell.response == own.response);
            let others = sorted_set(alike.map(|cell| cell.to));
            (!others.contains(&own.to)).then_some((own.to, others))
        };
        self.search((state, others), step, |(_, others)| others.len())
    }

    /// A shortest word that every state answers in its own way.
    pub(super) fn distinguishing(&self) -> Result<Word, Absence> {
        let step = |groups: &Vec<Vec<usize>>, input| {
            let mut next: Vec<Vec<usize>> = Vec::new();
            for group in groups {
                let parts = self.split(&group.iter().map(|state| (0, *state)).collect::<Vec<_>>(), &[input]);
                if parts.iter().any(|part| merged(part) > 0) {
                    return None;
                }
                let unresolved = parts.iter().filter(|part| part.len() > 1);
                next.extend(unresolved.map(|part| sorted_set(part.iter().map(|(_, state)| *state))));
            }
            Some(sorted_set(next))
        };
        let all = Some((0..self.table.states).collect::<Vec<_>>()).filter(|all| all.len() > 1);
        self.search(Vec::from_iter(all), step, |groups| groups.iter().map(Vec::len).sum())
    }

    /// Breadth first, until no state is left `unresolved`.
    fn search<N: Hash + Eq>(
        &self,
        start: N,
        step: impl Fn(&N, usize) -> Option<N>,
        unresolved: impl Fn(&N) -> usize,
    ) -> Result<Word, Absence> {
        let mut found = Found::<N, usize>::from_iter([(start, None)]);
        let (mut next, mut spent) = (0, 0);
        while let Some((node, _)) = found.get_index(next) {
            if unresolved(node) == 0 {
                return Ok(steps_to(&found, next));
            }
            spent += unresolved(node) * self.table.inputs;
            if spent > BUDGET {
                return Err(Absence::OverBudget);
            }
            let children: Vec<_> =
                (0..self.table.inputs).filter_map(|input| Some((step(node, input)?, input))).collect();
            for (child, input) in children {
                found.entry(child).or_insert(Some((next, input)));
            }
            next += 1;
        }
        Err(Absence::Proved)
    }
}

fn pairs(count: usize) -> usize {
    count * count.saturating_sub(1) / 2
}

/// How many pairs have come to the same state, and so cannot be separated by going on.
fn merged(part: &[(usize, usize)]) -> usize {
    equal_pairs(part.iter().map(|(_, state)| *state).collect())
}

fn equal_pairs(mut items: Vec<usize>) -> usize {
    items.sort_unstable();
    items.chunk_by(|a, b| a == b).map(|same| pairs(same.len())).sum()
}
