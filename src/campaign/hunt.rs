//! Searches for the faults that break a scenario: single faults first, then random mixes of them.
//!
//! Runs go in batches of a fixed size. Each is planned from what was known when its batch began, and their results
//! are taken in order, so the number of threads changes nothing.

mod coverage;
mod limits;
mod mix;
pub(crate) mod save;
mod shrink;
mod singles;
mod site;

use std::collections::BTreeMap;
use std::time::{Duration as Wall, Instant};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Campaign, FailureSource, RunSpec, Shard, Trial};
use crate::engine::Observer;
use crate::judge::Verdict;
use crate::lang::{Diagnostic, Dice, Result};
use crate::live::ClockPlan;
use crate::mqtt::Event;
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;
use coverage::CoverageTracker;
use limits::FaultLimits;
use mix::CorpusEntry;
use site::{BaselineTraffic, FaultSite, SiteCollector};

pub(crate) use coverage::RunCoverage;

const MOST_IN_CORPUS: usize = 256;
/// For each judge.
const MOST_SHRUNK: usize = 8;
const MOST_SHOWN: usize = 3;

/// How long a hunt may search.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Of all shards together. Shrinking comes on top.
    pub(crate) runs: Option<u64>,
    pub(crate) time: Option<Wall>,
    pub(crate) stops_at_first: bool,
    pub(crate) shard: Shard,
}

/// What came of hunting one scenario.
pub(crate) struct Hunt<'c> {
    pub(crate) scenario: &'c Scenario,
    pub(crate) number: usize,
    /// The run with no fault added.
    pub(crate) baseline: Trial,
    /// In the order they were found.
    pub(crate) failures: Vec<HuntFailure>,
    pub(crate) tried: Tried,
    pub(crate) usual: RunCoverage,
    pub(crate) covered: RunCoverage,
}

/// One judge that a hunt made fail, with the smallest faults that do it.
pub(crate) struct HuntFailure {
    pub(crate) source: FailureSource,
    /// How many of the runs it failed.
    pub(crate) runs: u64,
    /// Shrunk, with the smallest first. No two have the same kinds of fault.
    pub(crate) smallest: Vec<Trial>,
    /// With outside programs, whether the first failed once more when it was run again.
    pub(crate) repeats: bool,
    shrunk: usize,
}

/// How many runs of each kind a hunt made.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Tried {
    pub(crate) singles: u64,
    /// In this shard.
    pub(crate) possible_singles: u64,
    /// Whether the run has too many messages, so that single faults are tried on a sample of them.
    #[serde(rename = "sampled")]
    pub(crate) is_sampled: bool,
    pub(crate) mixes: u64,
    pub(crate) shrinking: u64,
    /// Runs that do not count, because their faults did what the network may not.
    pub(crate) set_aside: u64,
    /// Runs with faults in which a judge passed or failed.
    #[serde(default)]
    pub(crate) judged: u64,
    /// In how many runs each kind of fault applied.
    #[serde(rename = "struck")]
    pub(crate) by_type: BTreeMap<FaultType, u64>,
}

struct Hunter<'c, 'p> {
    campaign: &'c Campaign,
    progress: &'p (dyn Fn() + Sync),
    budget: Budget,
    started: Instant,
    traffic: BaselineTraffic,
    /// The runs that reached something new, which later ones build on.
    corpus: Vec<CorpusEntry>,
    hunt: Hunt<'c>,
}

/// What is kept of one run of the search.
struct SearchRun {
    fired: Vec<Fault>,
    is_within_limits: bool,
    is_judged: bool,
    sources: Vec<FailureSource>,
    reached: RunCoverage,
    later_sites: Vec<FaultSite>,
}

struct HuntObservers<'o> {
    limits: FaultLimits,
    coverage: CoverageTracker<'o>,
    sites: SiteCollector<'o>,
}

impl Observer for HuntObservers<'_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.coverage.see(event);
        self.sites.see(event);
        self.limits.see(event)
    }
}

impl Budget {
    /// The runs of one batch.
    pub(crate) const MOST_AT_ONCE: usize = 256;

    /// This shard's share. `None` where only time bounds it.
    pub(crate) fn own_runs(&self, campaign: &Campaign, scenario: &Scenario) -> Option<u64> {
        let usual = match campaign.clocks.plan(scenario, campaign.seed) {
            ClockPlan::Simulated => 10_000,
            ClockPlan::Rig { .. } => 200,
            ClockPlan::Wall => 40,
        };
        self.runs.or(self.time.is_none().then_some(usual)).map(|runs| self.share_of(runs))
    }

    fn share_of(&self, runs: u64) -> u64 {
        runs.saturating_sub(self.shard.number as u64 - 1).div_ceil(self.shard.of as u64)
    }
}

impl Tried {
    pub(crate) fn executions(&self) -> u64 {
        [self.singles, self.mixes, self.shrinking].into_iter().fold(1, u64::saturating_add)
    }

    /// Adds another shard's counts.
    pub(crate) fn add(&mut self, other: &Self) {
        let add = |own: &mut u64, more| *own = own.saturating_add(more);
        add(&mut self.singles, other.singles);
        add(&mut self.possible_singles, other.possible_singles);
        add(&mut self.mixes, other.mixes);
        add(&mut self.shrinking, other.shrinking);
        add(&mut self.set_aside, other.set_aside);
        add(&mut self.judged, other.judged);
        for (kind, runs) in &other.by_type {
            add(self.by_type.entry(*kind).or_default(), *runs);
        }
    }
}

impl Campaign {
    /// Hunts the `number`th scenario on the current thread pool. `None` if it was stopped in its first run.
    pub(crate) fn hunt(&self, number: usize, budget: Budget, progress: &(dyn Fn() + Sync)) -> Result<Option<Hunt<'_>>> {
        let (scenario, started, nothing) = (&self.scenarios[number], Instant::now(), RunCoverage::default());
        let sites = SiteCollector::of_everything(scenario, Dice::stream(self.seed, &["hunt", "sample"]));
        let mut observers =
            HuntObservers { limits: FaultLimits::new(scenario, &[]), coverage: CoverageTracker::new(&nothing), sites };
        let Some(baseline) = RunSpec::new(self, number, Vec::new()).trial(Some(&mut observers))? else {
            return Ok(None);
        };
        if baseline.outcome.judgements().next().is_none() {
            let error = Diagnostic::new("nothing judges this scenario, so a hunt could find nothing");
            return Err(error.in_file(&scenario.file).help("add `acceptance:` or `monitors:`"));
        }
        let (usual, traffic) = (observers.coverage.reached, observers.sites.traffic(baseline.outcome.simulated));
        let tried = Tried { is_sampled: traffic.is_sampled, ..Tried::default() };
        let hunt = Hunt { scenario, number, baseline, failures: Vec::new(), tried, covered: usual.clone(), usual };
        let mut hunter = Hunter { campaign: self, progress, budget, started, traffic, corpus: Vec::new(), hunt };
        if hunter.hunt.baseline.failure_sources().is_empty() {
            hunter.search()?;
            if scenario.is_live() {
                hunter.confirm()?;
            }
        }
        Ok(Some(hunter.hunt))
    }
}

impl Hunter<'_, '_> {
    fn search(&mut self) -> Result<()> {
        let (scenario, seed, budget) = (self.hunt.scenario, self.campaign.seed, self.budget);
        let singles = singles::all(scenario, &self.traffic, &mut Dice::stream(seed, &["hunt", "order"]));
        if singles.is_empty() {
            let error = Diagnostic::new("the faults that this network may have can touch nothing in the run");
            return Err(error.in_file(&scenario.file).help("under `network:`, allow more `faults:` or `links:`"));
        }
        self.hunt.tried.possible_singles = budget.share_of(singles.len() as u64);
        let runs = budget.own_runs(self.campaign, scenario).unwrap_or(u64::MAX);
        // At least half of the budget is left for mixes.
        let most = self.hunt.tried.possible_singles.min(runs.div_ceil(2));
        self.hunt.tried.singles =
            self.try_all(most, budget.time.map(|time| time / 2), |_, number| singles[number as usize].clone())?;
        self.hunt.tried.mixes = self.try_all(runs - self.hunt.tried.singles, budget.time, |hunter, number| {
            let dice = &mut Dice::stream(seed, &["hunt", "mix", &number.to_string()]);
            mix::draw(scenario, &hunter.traffic, &hunter.corpus, dice)
        })?;
        Ok(())
    }

    /// Tries up to `runs` schedules, which `plan` gives by their number among all shards. Returns how many it tried.
    fn try_all(
        &mut self,
        runs: u64,
        time: Option<Wall>,
        plan: impl Fn(&Self, u64) -> Vec<Fault> + Sync,
    ) -> Result<u64> {
        let batch = if self.hunt.scenario.is_live() { 16 } else { Budget::MOST_AT_ONCE as u64 };
        // In small pieces, so that no core waits long for another at the end of a batch.
        let piece = if self.hunt.scenario.is_live() { 1 } else { 2 };
        let (shard, shards) = (self.budget.shard.number as u64 - 1, self.budget.shard.of as u64);
        let (mut next, mut done) = (0, 0);
        while next < runs && !self.is_over(time) {
            let numbers = next..runs.min(next + batch);
            next = numbers.end;
            let attempt =
                |number| if self.is_over(time) { Ok(None) } else { self.run(plan(self, number * shards + shard)) };
            let results: Vec<Result<Option<SearchRun>>> =
                Vec::from_iter(numbers).into_par_iter().with_max_len(piece).map(attempt).collect();
            for run in results.into_iter().filter_map(Result::transpose) {
                done += 1;
                self.learn(run?)?;
            }
        }
        Ok(done)
    }

    fn is_over(&self, time: Option<Wall>) -> bool {
        self.campaign.is_stopped()
            || self.budget.stops_at_first && !self.hunt.failures.is_empty()
            || time.is_some_and(|time| self.started.elapsed() >= time)
    }

    fn run(&self, faults: Vec<Fault>) -> Result<Option<SearchRun>> {
        let Hunt { scenario, number, covered, .. } = &self.hunt;
        let (limits, coverage) = (FaultLimits::new(scenario, &faults), CoverageTracker::new(covered));
        let mut observers = HuntObservers { limits, coverage, sites: SiteCollector::after_faults(scenario) };
        let spec = RunSpec { gathers_evidence: false, ..RunSpec::new(self.campaign, *number, faults) };
        let trial = spec.trial(Some(&mut observers))?;
        (self.progress)();
        Ok(trial.map(|trial| SearchRun {
            fired: trial.fired().cloned().collect(),
            is_within_limits: observers.limits.are_kept(),
            is_judged: trial.outcome.verdict() != Verdict::Inconclusive,
            sources: trial.failure_sources(),
            later_sites: if observers.coverage.reached.is_empty() { Vec::new() } else { observers.sites.sites() },
            reached: observers.coverage.reached,
        }))
    }

    fn learn(&mut self, run: SearchRun) -> Result<()> {
        let SearchRun { fired, is_within_limits, is_judged, sources, reached, later_sites } = run;
        if !is_within_limits {
            self.hunt.tried.set_aside += 1;
            return Ok(());
        }
        self.hunt.tried.judged += u64::from(is_judged);
        let mut kinds = kinds_of(&fired);
        kinds.dedup();
        for kind in kinds {
            *self.hunt.tried.by_type.entry(kind).or_default() += 1;
        }
        if self.hunt.covered.add(reached) && sources.is_empty() && !fired.is_empty() {
            let entry = CorpusEntry { faults: fired.clone(), later_sites };
            match self.corpus.len() {
                MOST_IN_CORPUS => self.corpus[self.hunt.covered.size() % MOST_IN_CORPUS] = entry,
                _ => self.corpus.push(entry),
            }
        }
        for source in sources {
            self.follow_up(source, &fired)?;
        }
        Ok(())
    }

    /// Shrinks a failure, unless a known one of that judge has no other kinds of fault.
    fn follow_up(&mut self, source: FailureSource, faults: &[Fault]) -> Result<()> {
        let failures = &mut self.hunt.failures;
        let known = failures.iter().position(|failure| failure.source == source);
        if let Some(failure) = known.map(|at| &mut failures[at]) {
            failure.runs += 1;
            let is_smaller = faults.len() < failure.smallest[0].added.len();
            let has_enough =
                failure.shrunk >= MOST_SHRUNK || self.budget.stops_at_first || self.hunt.scenario.is_live();
            if has_enough && !is_smaller || failure.smallest.iter().any(|known| is_within(&known.added, faults)) {
                return Ok(());
            }
            failure.shrunk += 1;
        }
        let (runs, shrunk) = shrink::shrink(self.campaign, self.hunt.number, &source, faults)?;
        self.hunt.tried.shrinking += runs;
        let Some(trial) = shrunk else { return Ok(()) };
        let Some(HuntFailure { smallest, .. }) = known.map(|at| &mut failures[at]) else {
            failures.push(HuntFailure { source, runs: 1, smallest: vec![trial], repeats: true, shrunk: 1 });
            return Ok(());
        };
        if !smallest.iter().any(|known| is_within(&known.added, &trial.added)) {
            smallest.retain(|known| !is_within(&trial.added, &known.added));
            smallest.push(trial);
            smallest.sort_by_key(|trial| (trial.added.len(), kinds_of(&trial.added)));
            smallest.truncate(MOST_SHOWN);
        }
        Ok(())
    }

    /// Runs each failure again, since outside programs need not do the same twice.
    fn confirm(&mut self) -> Result<()> {
        let Hunt { number, failures, tried, .. } = &mut self.hunt;
        for failure in failures {
            let spec = RunSpec::new(self.campaign, *number, failure.smallest[0].added.clone());
            if let Some(again) = spec.trial(None)? {
                tried.shrinking += 1;
                failure.repeats = again.failure_sources().contains(&failure.source);
            }
        }
        Ok(())
    }
}

impl Hunt<'_> {
    /// The failure with the fewest faults, which may be none.
    pub(crate) fn smallest(&self) -> Option<(FailureSource, &Trial)> {
        let found = self.failures.iter().map(|failure| (failure.source.clone(), &failure.smallest[0]));
        let unfaulted = self.baseline.failure_sources().into_iter().map(|source| (source, &self.baseline));
        unfaulted.chain(found).min_by_key(|(_, trial)| trial.added.len())
    }
}

fn kinds_of(faults: &[Fault]) -> Vec<FaultType> {
    let mut kinds: Vec<FaultType> = faults.iter().map(Fault::fault_type).collect();
    kinds.sort();
    kinds
}

/// Whether `many` has at least as many faults of each kind as `few`.
fn is_within(few: &[Fault], many: &[Fault]) -> bool {
    let mut many = kinds_of(many).into_iter();
    kinds_of(few).into_iter().all(|kind| many.any(|other| other == kind))
}
