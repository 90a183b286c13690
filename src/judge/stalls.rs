//! The stretches in which the rig, on the wall's clock, was not attending.

use std::collections::VecDeque;

use crate::lang::{Duration, Time};

const MOST_KEPT: usize = 1024;

/// The start and end of each recent stall, oldest first.
#[derive(Default)]
pub(super) struct Stalls(VecDeque<(Time, Time)>);

impl Stalls {
    pub(super) fn note(&mut self, from: Time, until: Time) {
        if self.0.len() == MOST_KEPT {
            self.0.pop_front();
        }
        self.0.push_back((from, until));
    }

    /// The lag between these times, if it is more than a tenth of that time.
    pub(super) fn lag_that_matters(&self, from: Time, until: Time) -> Option<Duration> {
        let overlaps = self.0.iter().map(|(start, end)| until.min(*end) - from.max(*start));
        let lag = overlaps.fold(Duration::ZERO, |all, one| all + one);
        (lag.times(10) > until - from).then_some(lag)
    }

    /// The length of the stall that ended just as something was read.
    pub(super) fn ending_at(&self, at: Time) -> Option<Duration> {
        let (start, end) = self.0.iter().rev().take_while(|(_, end)| *end >= at).find(|(_, end)| *end == at)?;
        Some(*end - *start)
    }
}
