//! The figures of a study: who killed how many, and which scenarios it takes to kill them all.

use super::{Findings, Record};
use crate::judge::outcome::Judge;

/// A part of the table. `None` is all of its kind.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cell<'f> {
    pub(crate) scenarios: Option<&'f [usize]>,
    pub(crate) target: Option<&'f str>,
    pub(crate) judge: Option<Judge>,
}

impl Findings {
    /// In the order of their first mutants.
    pub(crate) fn targets(&self) -> Vec<&str> {
        let targets: indexmap::IndexSet<&str> = self.mutants.iter().map(|mutant| mutant.target.as_str()).collect();
        targets.into_iter().collect()
    }

    pub(crate) fn count(&self, target: Option<&str>, wanted: impl Fn(&Record) -> bool) -> usize {
        self.mutants
            .iter()
            .filter(|mutant| target.is_none_or(|target| mutant.target == target) && wanted(mutant))
            .count()
    }

    pub(crate) fn kills(&self, Cell { scenarios, target, judge }: Cell) -> usize {
        let is_wanted = |scenario| scenarios.is_none_or(|scenarios| scenarios.contains(&scenario));
        self.count(target, |mutant| {
            // A written scenario is none of the study's own, so it counts only for the whole.
            let is_solved = mutant.solution.is_some() && scenarios.is_none() && judge.is_none();
            is_solved
                || mutant.counts() && mutant.caught.iter().any(|catch| is_wanted(catch.scenario) && catch.by.has(judge))
        })
    }

    /// As a percentage of the mutants that count, if there are any.
    pub(crate) fn rate(&self, cell: Cell) -> Option<f64> {
        let all = self.count(cell.target, Record::counts);
        (all > 0).then(|| 100.0 * self.kills(cell) as f64 / all as f64)
    }

    /// Pearson's, of each scenario's path length with its kills. `None` if either never varies.
    pub(crate) fn correlation(&self, judge: Option<Judge>) -> Option<f64> {
        let point = |(number, trial): (usize, &super::Trial)| {
            Some((
                trial.path_length? as f64,
                self.kills(Cell { scenarios: Some(&[number]), judge, target: None }) as f64,
            ))
        };
        pearson(&self.scenarios.iter().enumerate().filter_map(point).collect::<Vec<_>>())
    }

    /// The fewest scenarios that kill all that the whole suite kills, and whether none fewer is proved to.
    pub(crate) fn smallest_suite(&self) -> (Vec<usize>, bool) {
        let killed = self.mutants.iter().filter(|mutant| mutant.counts() && !mutant.caught.is_empty());
        smallest_cover(killed.map(|mutant| mutant.caught.iter().map(|catch| catch.scenario).collect()).collect())
    }
}

fn pearson(points: &[(f64, f64)]) -> Option<f64> {
    let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|(x, y)| term(*x, *y)).sum::<f64>();
    let (mean_x, mean_y) = (sum(&|x, _| x) / points.len() as f64, sum(&|_, y| y) / points.len() as f64);
    let spread = sum(&|x, _| (x - mean_x).powi(2)) * sum(&|_, y| (y - mean_y).powi(2));
    (spread > 0.0).then(|| sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread.sqrt())
}

/// The smallest set that has a member of each of `needs`, by branch and bound from a greedy answer.
fn smallest_cover(mut needs: Vec<Vec<usize>>) -> (Vec<usize>, bool) {
    const MOST_STEPS: usize = 5_000_000;
    needs.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    needs.dedup();
    let mut best = Vec::new();
    let mut open: Vec<&[usize]> = needs.iter().map(Vec::as_slice).collect();
    while let Some(&pick) = open.first().and_then(|need| {
        need.iter().min_by_key(|option| std::cmp::Reverse(open.iter().filter(|need| need.contains(option)).count()))
    }) {
        best.push(pick);
        open.retain(|need| !need.contains(&pick));
    }
    let mut steps = MOST_STEPS;
    search(&needs.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut Vec::new(), &mut best, &mut steps);
    best.sort_unstable();
    (best, steps > 0)
}

fn search(open: &[&[usize]], chosen: &mut Vec<usize>, best: &mut Vec<usize>, steps: &mut usize) {
    let Some(narrowest) = open.first() else { return best.clone_from(chosen) };
    // Needs that share no option each take one of their own.
    let mut used = rustc_hash::FxHashSet::<usize>::default();
    let is_apart = |need: &&&[usize]| {
        let is_apart = need.iter().all(|option| !used.contains(option));
        used.extend(need.iter().filter(|_| is_apart));
        is_apart
    };
    let least = chosen.len() + open.iter().filter(is_apart).count();
    for option in *narrowest {
        *steps = steps.saturating_sub(open.len());
        if least >= best.len() || *steps == 0 {
            return;
        }
        chosen.push(*option);
        search(&open.iter().copied().filter(|need| !need.contains(option)).collect::<Vec<_>>(), chosen, best, steps);
        chosen.pop();
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_correlation_is_the_one_that_leotta_and_others_report_for_their_table() {
        let lengths = [1.0, 2.0, 3.0, 3.0, 4.0, 4.0, 5.0, 2.0, 3.0, 4.0];
        let kills = [16.0, 24.0, 54.0, 34.0, 63.0, 58.0, 67.0, 16.0, 34.0, 56.0];
        let points: Vec<_> = lengths.into_iter().zip(kills).collect();
        assert_eq!(format!("{:.2}", pearson(&points).unwrap()), "0.93");
        assert_eq!(pearson(&[(1.0, 2.0), (1.0, 3.0)]), None);
    }

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn no_smaller_suite_kills_them_all(needs in vec(btree_set(0..8_usize, 1..4), 0..14)) {
            let covers = |mask: &u32| needs.iter().all(|need| need.iter().any(|option| mask >> option & 1 == 1));
            let (cover, is_proved) = smallest_cover(needs.iter().map(|need| need.iter().copied().collect()).collect());
            prop_assert!(is_proved && covers(&cover.iter().map(|option| 1 << option).sum()));
            prop_assert_eq!(Some(cover.len() as u32), (0..256).filter(covers).map(u32::count_ones).min());
        }
    }
}
