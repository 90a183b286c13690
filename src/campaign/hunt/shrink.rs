//! Makes a failure's faults fewer and weaker, for as long as the same judge still fails with the same kind of failure.

use rayon::prelude::*;

use super::Tried;
use super::limits::FaultLimits;
use super::rejoin::{Landmarks, Rejoining};
use super::site::TICK;
use super::triage::{Diagnosed, Diagnosis, FailureKind, Triage};
use crate::campaign::{FailureSource, Trial};
use crate::lang::{Duration, Result};
use crate::live::ClockPlan;
use crate::network::Fault;

/// How many of a link's messages are tried one by one, in place of them all.
const MOST_NARROWED: u64 = 100;

/// A run that fails, with the kind of each of its failures.
#[derive(Clone)]
pub(super) struct Example {
    pub(super) trial: Trial,
    pub(super) failures: Vec<Diagnosed>,
}

/// Faults that make a judge fail, as small as they could be made.
#[derive(Clone)]
pub(crate) struct Way {
    pub(super) example: Example,
    /// With outside programs, whether it failed once more when it was run again.
    pub(crate) repeats: bool,
    /// False if the time ran out first.
    pub(crate) is_shrunk: bool,
}

struct Shrinker<'s> {
    triage: Triage<'s>,
    source: &'s FailureSource,
    landmarks: Option<&'s Landmarks>,
    /// With none, any failure of that judge will do.
    kind: Option<FailureKind>,
    tried: Tried,
    attempts_left: u64,
    step: Duration,
    is_cut_short: bool,
    best: Example,
}

enum Attempt {
    Stopped,
    Passed,
    Failed(Box<Example>),
}

impl Example {
    /// `None` if that judge does not fail, or its failure has no diagnosis.
    fn diagnosis(&self, source: &FailureSource) -> Option<&Diagnosis> {
        self.failures.iter().find(|(own, _)| own == source)?.1.as_ref()
    }

    pub(super) fn kind_of(&self, source: &FailureSource) -> Option<FailureKind> {
        self.diagnosis(source).map(|diagnosis| diagnosis.kind)
    }
}

impl Way {
    pub(crate) fn trial(&self) -> &Trial {
        &self.example.trial
    }

    pub(crate) fn diagnosis(&self, source: &FailureSource) -> Option<&Diagnosis> {
        self.example.diagnosis(source)
    }

    pub(super) fn faults(&self) -> &[Fault] {
        &self.example.trial.added
    }
}

/// `found` has its evidence. The runs that it takes are added to `tried`.
pub(super) fn shrink(triage: Triage, source: &FailureSource, found: Example, tried: &mut Tried) -> Result<Way> {
    let (kind, is_live) = (found.kind_of(source), triage.scenario().is_live());
    let landmarks = Landmarks::survey(triage, source)?;
    let mut shrinker = Shrinker::new(triage, source, landmarks.as_ref(), found.clone());
    let mut repeats = !is_live || shrinker.repeats()?;
    // A late or lost failure nearly always stays one, so it is diagnosed only once it is small.
    if repeats && kind != Some(FailureKind::Lasting) {
        while shrinker.improve()? {}
        shrinker.diagnose_best()?;
    }
    if repeats && kind.is_some() && (kind == Some(FailureKind::Lasting) || shrinker.best.kind_of(source) != kind) {
        shrinker = Shrinker {
            kind,
            tried: shrinker.tried,
            ..Shrinker::new(triage, source, landmarks.as_ref(), found.clone())
        };
        while shrinker.improve()? {}
    }
    if repeats && is_live && shrinker.best.trial.added != found.trial.added {
        repeats = shrinker.repeats()?;
    }
    tried.add(&shrinker.tried);
    Ok(Way { example: shrinker.best, repeats, is_shrunk: !shrinker.is_cut_short })
}

impl<'s> Shrinker<'s> {
    fn new(triage: Triage<'s>, source: &'s FailureSource, landmarks: Option<&'s Landmarks>, best: Example) -> Self {
        let (attempts_left, step) = match triage.campaign.clocks.plan(triage.scenario(), triage.campaign.seed) {
            ClockPlan::Simulated => (2000, TICK),
            ClockPlan::Rig { .. } => (60, TICK),
            // Each run is slow, and a millisecond means nothing.
            ClockPlan::Wall => (12, TICK.times(100)),
        };
        Self {
            triage,
            source,
            landmarks,
            kind: None,
            tried: Tried::default(),
            attempts_left,
            step,
            is_cut_short: false,
            best,
        }
    }

    fn faults(&self) -> &[Fault] {
        &self.best.trial.added
    }

    /// Outside programs need not do the same twice. With no time to see, it is taken that they do.
    fn repeats(&mut self) -> Result<bool> {
        let Some(again) = self.triage.spec(self.faults().to_vec()).trial(None)? else { return Ok(true) };
        self.tried.shrinking += 1;
        Ok(again.failure_sources().contains(self.source))
    }

    fn diagnose_best(&mut self) -> Result<()> {
        if self.best.failures.is_empty() {
            let triaged = self.triage.diagnose(&self.best.trial)?;
            self.tried.diagnosing += triaged.runs;
            self.best.failures = if triaged.exceeds_limits { Vec::new() } else { triaged.failures };
        }
        Ok(())
    }

    /// Also says how many runs it took to diagnose.
    fn attempt(&self, faults: &[Fault]) -> Result<(Attempt, u64)> {
        let mut watcher = Rejoining::new(FaultLimits::new(self.triage.scenario(), faults), self.landmarks);
        let Some(trial) = self.triage.spec(faults.to_vec()).trial(Some(&mut watcher))? else {
            return Ok((if watcher.has_rejoined { Attempt::Passed } else { Attempt::Stopped }, 0));
        };
        // A crash fails every judge, and would lead away to another bug.
        let is_alike = trial.breakdown().is_some() == self.best.trial.breakdown().is_some();
        if !watcher.limits.are_kept() || !is_alike || !trial.failure_sources().contains(self.source) {
            return Ok((Attempt::Passed, 0));
        }
        let triaged = if self.kind.is_some() { self.triage.diagnose(&trial)? } else { Default::default() };
        let example = Box::new(Example { trial, failures: triaged.failures });
        let is_same = !triaged.exceeds_limits && example.kind_of(self.source) == self.kind;
        Ok((if is_same { Attempt::Failed(example) } else { Attempt::Passed }, triaged.runs))
    }

    /// Takes the first of `schedules` that fails too in place of the best so far, and returns its position.
    ///
    /// With outside programs, later ones are tried meanwhile on other cores. They count only if they are reached.
    fn take_first(&mut self, schedules: &[Vec<Fault>]) -> Result<Option<usize>> {
        let width = if self.triage.scenario().is_live() { self.triage.campaign.admission.cores() } else { 1 };
        let schedules = &schedules[..schedules.len().min(self.attempts_left as usize)];
        for (number, together) in schedules.chunks(width).enumerate() {
            let attempts: Vec<_> = together.par_iter().map(|faults| self.attempt(faults)).collect();
            for (at, attempt) in attempts.into_iter().enumerate() {
                let (attempt, diagnosing) = attempt?;
                self.attempts_left -= 1;
                self.tried.shrinking += u64::from(!matches!(attempt, Attempt::Stopped));
                self.tried.diagnosing += diagnosing;
                match attempt {
                    Attempt::Passed => {}
                    Attempt::Stopped => {
                        (self.attempts_left, self.is_cut_short) = (0, true);
                        return Ok(None);
                    }
                    Attempt::Failed(example) => {
                        self.best = *example;
                        return Ok(Some(number * width + at));
                    }
                }
            }
        }
        Ok(None)
    }

    /// As `take_first`, with each of `faults` in place of the one at `at`.
    fn replace(&mut self, at: usize, faults: impl IntoIterator<Item = Fault>) -> Result<Option<usize>> {
        let schedule = |fault| [&self.faults()[..at], &[fault], &self.faults()[at + 1..]].concat();
        self.take_first(&faults.into_iter().map(schedule).collect::<Vec<_>>())
    }

    /// Makes the first change that still fails, and returns whether there was one.
    fn improve(&mut self) -> Result<bool> {
        let (faults, count) = (self.faults(), self.faults().len());
        let without_one = (0..count).map(|at| [&faults[..at], &faults[at + 1..]].concat());
        if count > 1 && self.take_first(&without_one.collect::<Vec<_>>())?.is_some() {
            return Ok(true);
        }
        for change in [Self::narrow, Self::weaken, Self::tidy] {
            for at in 0..count {
                if change(self, at)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn narrow(&mut self, at: usize) -> Result<bool> {
        let fault = self.faults()[at].clone();
        let hits = self.best.trial.hits().nth(at).map_or(0, |(_, hits)| hits);
        let most =
            if fault.hits_every_message() { hits.min(MOST_NARROWED).min(self.attempts_left.div_ceil(4)) } else { 0 };
        Ok(self.replace(at, (1..=most).map(|nth| fault.clone().on_nth(nth)))?.is_some())
    }

    /// To a size at which it fails, and one step below which it does not.
    fn weaken(&mut self, at: usize) -> Result<bool> {
        let (fault, step) = (self.faults()[at].clone(), self.step);
        let steps = fault.size().micros().div_ceil(step.micros());
        let (mut least, mut failing) = (u64::from(!fault.can_be_brief()), steps);
        let parts = if self.triage.scenario().is_live() { 3 } else { 2 };
        // The least is the likeliest, and one step less is all that a fault which is already shrunk needs.
        let mut guesses = vec![least, steps.saturating_sub(1)];
        while least < failing && self.attempts_left > 0 {
            guesses.dedup();
            let sized = guesses.iter().map(|steps| fault.clone().with_size(step.times(*steps)));
            let passed = self.replace(at, sized)?.unwrap_or(guesses.len());
            least = guesses[..passed].last().map_or(least, |guess| guess + 1);
            failing = guesses.get(passed).copied().unwrap_or(failing);
            guesses = (1..parts).map(|part| least + failing.saturating_sub(least) * part / parts).collect();
        }
        Ok(failing < steps)
    }

    fn tidy(&mut self, at: usize) -> Result<bool> {
        Ok(self.replace(at, self.faults()[at].plainer())?.is_some())
    }
}
