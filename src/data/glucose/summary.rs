//! The standard figures of one subject's readings.

use std::ops::RangeInclusive;

use super::{Reading, Subject, Unit};
use crate::lang::{Duration, Moment};

/// The consensus target, in mg/dL.
pub(crate) const IN_RANGE: RangeInclusive<f64> = 70.0..=180.0;

/// Percentages of the readings, against the consensus target.
#[derive(Clone, Copy)]
pub(crate) struct Shares {
    pub(crate) below: f64,
    pub(crate) in_range: f64,
    pub(crate) above: f64,
}

impl Shares {
    /// The target has round ends in each unit, so in mmol/L it is slightly different.
    pub(crate) fn of(subject: &Subject, unit: Unit) -> Self {
        let target = if unit == Unit::MgPerDl { IN_RANGE } else { unit.to_mgdl(3.9)..=unit.to_mgdl(10.0) };
        let share = |wanted: &dyn Fn(&f64) -> bool| {
            let count = subject.readings.iter().filter(|reading| wanted(&reading.mgdl)).count();
            100.0 * count as f64 / subject.readings.len() as f64
        };
        Self {
            below: share(&|value| value < target.start()),
            in_range: share(&|value| target.contains(value)),
            above: share(&|value| value > target.end()),
        }
    }
}

/// What `mqrig glucose` reports of one subject.
pub(crate) struct Summary {
    pub(crate) first: Reading,
    pub(crate) last: Reading,
    pub(crate) mean: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
    /// The glucose management indicator, a percentage.
    pub(crate) gmi: f64,
    /// The coefficient of variation, a percentage. One reading has none.
    pub(crate) cv: Option<f64>,
    /// The median time between readings.
    pub(crate) step: Option<Duration>,
    /// Where a reading is missing: the time of the one before, and how long until the next.
    pub(crate) gaps: Vec<(Moment, Duration)>,
}

impl Summary {
    pub(crate) fn of(subject: &Subject) -> Self {
        let readings = &subject.readings;
        let count = readings.len() as f64;
        let values = || readings.iter().map(|reading| reading.mgdl);
        let mean = values().sum::<f64>() / count;
        let squares: f64 = values().map(|value| (value - mean) * (value - mean)).sum();

        let waits = || readings.windows(2).map(|pair| (pair[0].at, pair[1].at - pair[0].at));
        let mut steps: Vec<_> = waits().map(|(_, wait)| wait).filter(|wait| *wait > Duration::ZERO).collect();
        steps.sort_unstable();
        let step = steps.get(steps.len().saturating_sub(1) / 2).copied();
        Self {
            first: readings[0],
            last: readings[readings.len() - 1],
            mean,
            min: values().fold(f64::INFINITY, f64::min),
            max: values().fold(0.0, f64::max),
            gmi: 3.31 + 0.02392 * mean,
            cv: (readings.len() > 1).then(|| 100.0 * (squares / (count - 1.0)).sqrt() / mean),
            step,
            gaps: waits().filter(|(_, wait)| step.is_some_and(|step| wait.times(2) > step.times(3))).collect(),
        }
    }
}
