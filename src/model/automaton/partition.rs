//! Groups the states that no sequence of moves tells apart, and remembers how long a one parts the others.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::model::search::sorted_set;

/// The coarsest strong bisimulation. For a deterministic machine, that is equivalence.
pub(crate) struct Partition {
    block_of: Vec<usize>,
    blocks: Vec<Block>,
}

struct Block {
    parent: usize,
    /// The round in which it left its parent.
    round: usize,
    size: usize,
}

type Groups<K, V> = IndexMap<K, V, FxBuildHasher>;

impl Partition {
    /// From each state's labels and targets. A round looks only at states with a target that has just changed block.
    pub(crate) fn of(moves: &[Vec<(usize, usize)>]) -> Self {
        let mut sources = vec![Vec::new(); moves.len()];
        for (from, moves) in moves.iter().enumerate() {
            for (_, to) in moves {
                sources[*to].push(from);
            }
        }
        let mut block_of = vec![0; moves.len()];
        let mut blocks = vec![Block { parent: 0, round: 0, size: moves.len() }];
        let (mut unsettled, mut round): (Vec<usize>, _) = ((0..moves.len()).collect(), 0);
        while !unsettled.is_empty() {
            round += 1;
            let mut splits = Groups::<usize, Groups<Vec<(usize, usize)>, Vec<usize>>>::default();
            for state in unsettled.drain(..) {
                let signature = sorted_set(moves[state].iter().map(|(label, to)| (*label, block_of[*to])));
                splits.entry(block_of[state]).or_default().entry(signature).or_default().push(state);
            }
            for (parent, groups) in splits {
                let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
                if groups.iter().map(Vec::len).sum::<usize>() == blocks[parent].size {
                    groups.sort_by_key(Vec::len);
                    groups.pop();
                }
                for group in groups {
                    blocks[parent].size -= group.len();
                    for state in &group {
                        block_of[*state] = blocks.len();
                        unsettled.extend(&sources[*state]);
                    }
                    blocks.push(Block { parent, round, size: group.len() });
                }
            }
            unsettled = sorted_set(unsettled);
        }
        Self { block_of, blocks }
    }

    pub(crate) fn block(&self, state: usize) -> usize {
        self.block_of[state]
    }

    /// The fewest moves that tell two states apart, if any do.
    pub(crate) fn distance(&self, one: usize, other: usize) -> Option<usize> {
        let (mut a, mut b, mut round) = (self.block_of[one], self.block_of[other], None);
        while a != b {
            // A block is numbered after its parent, and after every block of an earlier round.
            let younger = if a > b { &mut a } else { &mut b };
            round = Some(self.blocks[*younger].round);
            *younger = self.blocks[*younger].parent;
        }
        round
    }
}
