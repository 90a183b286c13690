//! Chooses few cases in which every pair of choices that any case makes is still made.

use indexmap::IndexSet;
use smol_str::SmolStr;

use crate::lang::set_cover;

/// Whether each case is kept. It is greedy: next comes the case that adds most, and of equals the earliest.
pub(super) fn reduce(cases: &[&[(SmolStr, String)]]) -> Vec<bool> {
    let mut levels = IndexSet::new();
    let mut numbered: Vec<Vec<usize>> = Vec::new();
    for choices in cases {
        // A choice that is made again is another factor.
        let earlier = |at: usize| choices[..at].iter().filter(|(name, _)| *name == choices[at].0).count();
        numbered
            .push(choices.iter().enumerate().map(|(at, choice)| levels.insert_full((earlier(at), choice)).0).collect());
    }
    let pairs = |case: usize| {
        let own = &numbered[case];
        // A lone choice is paired with itself, so that it too is kept.
        let skip = usize::from(own.len() > 1);
        own.iter().enumerate().flat_map(move |(at, a)| own[at + skip..].iter().map(move |b| (*a.min(b), *a.max(b))))
    };
    let mut kept = vec![cases.len() == 1; cases.len()];
    for case in set_cover::greedy(cases.len(), pairs, |_, added| added.len()) {
        kept[case] = true;
    }
    kept
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn every_pair_of_choices_is_kept(rows in vec(vec(0..3_u8, 1..5), 1..60)) {
            let spelt = |row: &Vec<u8>| row.iter().enumerate().map(|(at, level)| (at.to_string().into(), level.to_string())).collect();
            let cases: Vec<Vec<(SmolStr, String)>> = rows.iter().map(spelt).collect();
            let kept = reduce(&cases.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let pairs = |all: bool| {
                let chosen = cases.iter().zip(&kept).filter(move |(_, is_kept)| all || **is_kept);
                chosen.flat_map(|(case, _)| case.iter().flat_map(move |a| case.iter().map(move |b| (a, b)))).collect::<BTreeSet<_>>()
            };
            prop_assert_eq!(pairs(false), pairs(true));
        }
    }
}
