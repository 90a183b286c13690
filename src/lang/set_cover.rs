//! Set cover: a few sets that together hold every item that any of them holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use rustc_hash::FxHashSet;

/// Picks from the sets numbered below `count`: each time the one that is worth most, and of equals the first.
///
/// `worth` is given a set and the items that it would add. It must not rise as those get fewer, since a set is
/// valued again only when it reaches the head of the queue.
pub(crate) fn greedy<T: Eq + Hash, I: IntoIterator<Item = T>, W: Ord>(
    count: usize,
    items: impl Fn(usize) -> I,
    worth: impl Fn(usize, &[T]) -> W,
) -> Vec<usize> {
    let value = |set: usize, covered: &FxHashSet<T>| {
        let added: Vec<T> = items(set).into_iter().filter(|item| !covered.contains(item)).collect();
        (!added.is_empty()).then(|| (worth(set, &added), Reverse(set)))
    };
    let (mut covered, mut chosen) = (FxHashSet::default(), Vec::new());
    let mut queue: BinaryHeap<_> = (0..count).filter_map(|set| value(set, &covered)).collect();
    while let Some((before, Reverse(set))) = queue.pop() {
        let Some((now, _)) = value(set, &covered) else { continue };
        if now < before {
            queue.push((now, Reverse(set)));
        } else {
            chosen.push(set);
            covered.extend(items(set));
        }
    }
    chosen
}

/// The fewest sets, by branch and bound from a greedy answer, and whether the search ended and so proved it.
/// `holders` lists, for each item, the sets that hold it.
pub(crate) fn smallest(mut holders: Vec<Vec<usize>>) -> (Vec<usize>, bool) {
    const MOST_STEPS: usize = 5_000_000;
    holders.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    holders.dedup();
    let mut sets = vec![Vec::new(); holders.iter().flatten().max().map_or(0, |last| last + 1)];
    for (item, own) in holders.iter().enumerate() {
        for set in own {
            sets[*set].push(item);
        }
    }
    // The item with the fewest holders is covered first.
    let mut best = greedy(sets.len(), |set| &sets[set], |_, added| (Reverse(*added[0]), added.len()));
    let mut steps = MOST_STEPS;
    search(&holders.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut Vec::new(), &mut best, &mut steps);
    best.sort_unstable();
    (best, steps > 0)
}

/// `open` has the holders of each item that `chosen` does not cover.
fn search(open: &[&[usize]], chosen: &mut Vec<usize>, best: &mut Vec<usize>, steps: &mut usize) {
    let Some(fewest) = open.first() else { return best.clone_from(chosen) };
    // Items that share no holder each take a set of their own.
    let (mut used, mut least) = (FxHashSet::<usize>::default(), chosen.len());
    for holders in open {
        if holders.iter().all(|set| !used.contains(set)) {
            used.extend(*holders);
            least += 1;
        }
    }
    for set in *fewest {
        *steps = steps.saturating_sub(open.len());
        if least >= best.len() || *steps == 0 {
            return;
        }
        chosen.push(*set);
        search(&open.iter().copied().filter(|holders| !holders.contains(set)).collect::<Vec<_>>(), chosen, best, steps);
        chosen.pop();
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_set_that_adds_most_comes_next_and_of_equals_the_first() {
        let sets: [&[u8]; 4] = [&[1, 2, 5], &[5, 6], &[1, 2, 3, 4], &[6, 5]];
        assert_eq!(greedy(4, |set| sets[set], |_, added| added.len()), [2, 1]);
    }

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn no_smaller_suite_kills_them_all(needs in vec(btree_set(0..8_usize, 1..4), 0..14)) {
            let covers = |mask: &u32| needs.iter().all(|need| need.iter().any(|option| mask >> option & 1 == 1));
            let (cover, is_proved) = smallest(needs.iter().map(|need| need.iter().copied().collect()).collect());
            prop_assert!(is_proved && covers(&cover.iter().map(|option| 1 << option).sum()));
            prop_assert_eq!(Some(cover.len() as u32), (0..256).filter(covers).map(u32::count_ones).min());
        }
    }
}
