//! Stops a run once it is certain that one judge will not fail in it.
//!
//! The run with no fault added is digested at some times. A run whose faults are spent, and which has the same digest at
//! one of them, goes on from there as that run did.

use super::limits::FaultLimits;
use super::triage::Triage;
use crate::campaign::{FailureSource, RunSpec};
use crate::engine::{Observer, Run};
use crate::judge::Judge;
use crate::lang::{Duration, Result, Time};
use crate::mqtt::Event;

const MOST_LANDMARKS: u64 = 128;

/// The digests of the run with no fault added, for a judge that does not fail in it.
pub(super) struct Landmarks {
    judge: (Judge, usize),
    /// In order.
    digests: Vec<(Time, u64)>,
}

/// Watches the run with no fault added.
struct Survey {
    landmarks: Landmarks,
    spacing: Duration,
    next: Time,
}

/// Watches a run with faults.
pub(super) struct Rejoining<'l> {
    pub(super) limits: FaultLimits,
    landmarks: Option<&'l Landmarks>,
    passed: usize,
    pub(super) has_rejoined: bool,
}

impl Landmarks {
    /// `None` if there are none to be had.
    pub(super) fn survey(triage: Triage, source: &FailureSource) -> Result<Option<Self>> {
        let scenario = triage.scenario();
        let number = if source.kind == Judge::Acceptance.word() {
            scenario.tests.iter().position(|test| test.name == source.name).map(|number| (Judge::Acceptance, number))
        } else if source.kind == Judge::Monitor.word() {
            scenario
                .monitors
                .iter()
                .position(|monitor| monitor.name == source.name)
                .map(|number| (Judge::Monitor, number))
        } else {
            None
        };
        if scenario.is_open() {
            return Ok(None);
        }
        let Some(judge) = number else { return Ok(None) };
        let spacing = Duration::from_micros(1 + triage.usual_end.micros() / MOST_LANDMARKS);
        let mut survey = Survey { landmarks: Self { judge, digests: Vec::new() }, spacing, next: Time::ZERO + spacing };
        let spec = RunSpec { gathers_evidence: false, is_traced: false, ..triage.spec(Vec::new()) };
        let passes = spec.trial(Some(&mut survey))?.is_some_and(|trial| !trial.failure_sources().contains(source));
        Ok(passes.then_some(survey.landmarks))
    }
}

/// Whether the run has paused for `time`, and not for the wall's sake.
fn has_come_to(run: &Run, time: Time) -> bool {
    run.next_instant().is_some_and(|next| next > time)
}

impl Observer for Survey {
    fn see(&mut self, _: &Event) -> Result<()> {
        Ok(())
    }

    fn look(&mut self, run: &Run) {
        if has_come_to(run, self.next) {
            self.landmarks.digests.extend(run.digest(self.landmarks.judge).map(|digest| (self.next, digest)));
            self.next = run.next_instant().unwrap_or_default().max(self.next + self.spacing);
        }
    }

    fn stops_at(&self) -> Time {
        self.next
    }
}

impl<'l> Rejoining<'l> {
    pub(super) fn new(limits: FaultLimits, landmarks: Option<&'l Landmarks>) -> Self {
        Self { limits, landmarks, passed: 0, has_rejoined: false }
    }

    fn next_landmark(&self) -> Option<(Time, u64)> {
        self.landmarks?.digests.get(self.passed).copied()
    }
}

impl Observer for Rejoining<'_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.limits.see(event)
    }

    fn look(&mut self, run: &Run) {
        if let (Some(landmarks), Some((at, digest))) = (self.landmarks, self.next_landmark())
            && has_come_to(run, at)
        {
            self.has_rejoined = run.digest(landmarks.judge) == Some(digest);
            self.passed += usize::from(!self.has_rejoined);
        }
    }

    fn stops_at(&self) -> Time {
        self.next_landmark().map_or(Time::NEVER, |(at, _)| at)
    }
}
