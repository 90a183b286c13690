//! Makes a failure's faults fewer and weaker, for as long as the same judge still fails.

use super::limits::FaultLimits;
use super::site::TICK;
use crate::campaign::{Campaign, FailureSource, RunSpec, Trial};
use crate::lang::{Duration, Result};
use crate::live::ClockPlan;
use crate::network::Fault;

/// How many of a link's messages are tried one by one, in place of them all.
const MOST_NARROWED: u64 = 100;

struct Shrinker<'s> {
    campaign: &'s Campaign,
    number: usize,
    source: &'s FailureSource,
    runs: u64,
    most_runs: u64,
    step: Duration,
    faults: Vec<Fault>,
    /// The run of `faults`, once it has been seen to fail.
    best: Option<Trial>,
}

/// Returns how many runs it took, and the smallest that fails. There is none if the failure did not come again.
pub(super) fn shrink(
    campaign: &Campaign,
    number: usize,
    source: &FailureSource,
    faults: &[Fault],
) -> Result<(u64, Option<Trial>)> {
    let (most_runs, step) = match campaign.clocks.plan(&campaign.scenarios[number], campaign.seed) {
        ClockPlan::Simulated => (2000, TICK),
        ClockPlan::Rig { .. } => (40, TICK),
        // Each run is slow, and a millisecond means nothing.
        ClockPlan::Wall => (12, TICK.times(100)),
    };
    let mut shrinker = Shrinker { campaign, number, source, runs: 0, most_runs, step, faults: Vec::new(), best: None };
    if shrinker.attempt(faults.to_vec())? {
        while shrinker.improve()? {}
    }
    Ok((shrinker.runs, shrinker.best))
}

impl Shrinker<'_> {
    /// Takes these faults in place of the best so far, if they fail too.
    fn attempt(&mut self, faults: Vec<Fault>) -> Result<bool> {
        if self.runs == self.most_runs {
            return Ok(false);
        }
        let mut limits = FaultLimits::new(&self.campaign.scenarios[self.number], &faults);
        let Some(trial) = RunSpec::new(self.campaign, self.number, faults).trial(Some(&mut limits))? else {
            self.most_runs = self.runs;
            return Ok(false);
        };
        self.runs += 1;
        let fails = limits.are_kept() && trial.failure_sources().contains(self.source);
        if fails {
            self.faults.clone_from(&trial.added);
            self.best = Some(trial);
        }
        Ok(fails)
    }

    fn replace(&mut self, at: usize, fault: Fault) -> Result<bool> {
        let mut faults = self.faults.clone();
        faults[at] = fault;
        self.attempt(faults)
    }

    fn replace_by_any(&mut self, at: usize, faults: impl IntoIterator<Item = Fault>) -> Result<bool> {
        for fault in faults {
            if self.replace(at, fault)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the first change that still fails, and returns whether there was one.
    fn improve(&mut self) -> Result<bool> {
        for change in [Self::remove, Self::narrow, Self::weaken, Self::tidy] {
            for at in 0..self.faults.len() {
                if change(self, at)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn remove(&mut self, at: usize) -> Result<bool> {
        let mut faults = self.faults.clone();
        faults.remove(at);
        Ok(!faults.is_empty() && self.attempt(faults)?)
    }

    fn narrow(&mut self, at: usize) -> Result<bool> {
        let fault = self.faults[at].clone();
        let hits = self.best.iter().flat_map(Trial::hits).nth(at).map_or(0, |(_, hits)| hits);
        let candidates = if fault.hits_every_message() { hits.min(MOST_NARROWED).min(self.most_runs / 4) } else { 0 };
        self.replace_by_any(at, (1..=candidates).map(|nth| fault.clone().on_nth(nth)))
    }

    /// By halving, to a size at which it fails and one step below which it does not.
    fn weaken(&mut self, at: usize) -> Result<bool> {
        let (fault, step) = (self.faults[at].clone(), self.step);
        let sized = |steps| fault.clone().with_size(step.times(steps));
        let steps = fault.size().micros().div_ceil(step.micros());
        let (mut least, mut failing) = (u64::from(!fault.can_be_brief()), steps);
        // The least is the likeliest, and one step less is all that a fault which is already shrunk needs.
        let mut guesses = vec![steps.saturating_sub(1), least];
        while least < failing {
            let guess = guesses.pop().filter(|guess| (least..failing).contains(guess));
            let guess = guess.unwrap_or(least + (failing - least) / 2);
            if self.replace(at, sized(guess))? { failing = guess } else { least = guess + 1 }
        }
        Ok(failing < steps)
    }

    fn tidy(&mut self, at: usize) -> Result<bool> {
        self.replace_by_any(at, self.faults[at].plainer())
    }
}
