//! The figures of a study: who killed how many, and which scenarios it takes to kill them all.

use super::{Findings, Record, Status};
use crate::judge::Judge;
use crate::lang::set_cover;

/// Which kills to count. A field that is `None` allows all.
#[derive(Clone, Copy, Default)]
pub(crate) struct KillFilter<'f> {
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
        let own = self.mutants.iter().filter(|mutant| target.is_none_or(|target| mutant.target == target));
        own.filter(|mutant| wanted(mutant)).count()
    }

    pub(crate) fn with_status(&self, status: Status) -> impl Iterator<Item = &Record> {
        self.mutants.iter().filter(move |mutant| mutant.status == status)
    }

    pub(crate) fn kills(&self, KillFilter { scenarios, target, judge }: KillFilter) -> usize {
        let is_wanted = |scenario| scenarios.is_none_or(|scenarios| scenarios.contains(&scenario));
        self.count(target, |mutant| {
            // A written scenario is none of the study's own, so it counts only for the whole.
            let is_solved = mutant.solution.is_some() && scenarios.is_none() && judge.is_none();
            is_solved
                || mutant.counts() && mutant.caught.iter().any(|catch| is_wanted(catch.scenario) && catch.by.has(judge))
        })
    }

    /// As a percentage of the mutants that count, if there are any.
    pub(crate) fn rate(&self, filter: KillFilter) -> Option<f64> {
        self.percent(self.kills(filter), filter.target)
    }

    pub(super) fn percent(&self, kills: usize, target: Option<&str>) -> Option<f64> {
        let all = self.count(target, Record::counts);
        (all > 0).then(|| 100.0 * kills as f64 / all as f64)
    }

    /// Pearson's correlation of each scenario's path length with its kills. `None` if either never varies.
    pub(crate) fn correlation(&self, judge: Option<Judge>) -> Option<f64> {
        if !self.is_full() {
            return None;
        }
        let point = |(number, scenario): (usize, &super::StudyScenario)| {
            let kills = self.kills(KillFilter { scenarios: Some(&[number]), judge, target: None });
            Some((scenario.path_length? as f64, kills as f64))
        };
        pearson(&self.scenarios.iter().enumerate().filter_map(point).collect::<Vec<_>>())
    }

    /// The fewest scenarios that kill all that the whole suite kills, and whether it is proved that no fewer do.
    pub(crate) fn smallest_suite(&self) -> (Vec<usize>, bool) {
        let killed = self.mutants.iter().filter(|mutant| mutant.counts() && !mutant.caught.is_empty());
        let killers = killed.map(|mutant| mutant.caught.iter().map(|catch| catch.scenario).collect());
        let (suite, is_proved) = set_cover::smallest(killers.collect());
        (suite, is_proved && self.is_full())
    }
}

fn pearson(points: &[(f64, f64)]) -> Option<f64> {
    let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|(x, y)| term(*x, *y)).sum::<f64>();
    let (mean_x, mean_y) = (sum(&|x, _| x) / points.len() as f64, sum(&|_, y| y) / points.len() as f64);
    let spread = sum(&|x, _| (x - mean_x).powi(2)) * sum(&|_, y| (y - mean_y).powi(2));
    (spread > 0.0).then(|| sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread.sqrt())
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn the_correlation_is_the_one_that_leotta_and_others_report_for_their_table() {
        let lengths = [1.0, 2.0, 3.0, 3.0, 4.0, 4.0, 5.0, 2.0, 3.0, 4.0];
        let kills = [16.0, 24.0, 54.0, 34.0, 63.0, 58.0, 67.0, 16.0, 34.0, 56.0];
        let points: Vec<_> = lengths.into_iter().zip(kills).collect();
        assert_eq!(format!("{:.2}", pearson(&points).unwrap()), "0.93");
        assert_eq!(pearson(&[(1.0, 2.0), (1.0, 3.0)]), None);
    }
}
