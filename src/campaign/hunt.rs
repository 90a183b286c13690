//! Searches for the faults that break a scenario: single faults first, then random mixes of them.
//!
//! Runs go in batches. Each is planned from what was known when its batch began, and their results are taken in
//! order, so the number of threads changes nothing.

mod coverage;
mod failures;
mod habits;
mod limits;
mod mix;
mod quiet;
mod recovery;
mod rejoin;
pub(crate) mod save;
mod search;
mod shown;
mod shrink;
mod singles;
mod site;
mod triage;

use std::collections::BTreeMap;
use std::time::{Duration as Wall, Instant};

use serde::{Deserialize, Serialize};

use super::{Campaign, RunSpec, Shard, Trial};
use crate::engine::Observer;
use crate::lang::{Diagnostic, Dice, Duration, Result};
use crate::live::ClockPlan;
use crate::mqtt::Event;
use crate::network::FaultType;
use crate::scenario::Scenario;
use coverage::CoverageTracker;
use failures::Failures;
use habits::Habits;
use search::Search;
use shrink::Example;
use site::SiteCollector;
use triage::Triage;

pub(crate) use coverage::RunCoverage;
pub(crate) use failures::{HuntFailure, rank};
pub(crate) use shrink::Way;
pub(crate) use triage::FailureKind;

/// How long a hunt may search, and for what.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Of all shards together. Diagnosing and shrinking come on top.
    pub(crate) runs: Option<u64>,
    /// For all that the hunt does.
    pub(crate) time: Option<Wall>,
    pub(crate) stops_at_first: bool,
    pub(crate) wants_only_lasting: bool,
    pub(crate) shard: Shard,
}

/// Is told after each run of the search how many failures have been found.
pub(crate) type Progress<'p> = &'p (dyn Fn(usize) + Sync);

/// What came of hunting one scenario.
pub(crate) struct Hunt<'c> {
    pub(crate) scenario: &'c Scenario,
    pub(crate) number: usize,
    pub(crate) recover_within: Duration,
    /// The run with no fault added.
    pub(crate) baseline: Trial,
    pub(crate) failures: Failures,
    pub(crate) tried: Tried,
    pub(crate) usual: RunCoverage,
    pub(crate) covered: RunCoverage,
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
    /// The further runs that it took to tell the kinds of failure.
    #[serde(default)]
    pub(crate) diagnosing: u64,
    /// How many runs failed, by their gravest kind of failure.
    #[serde(default)]
    pub(crate) failed: BTreeMap<FailureKind, u64>,
    /// How many failed, and could not be run again to their end.
    #[serde(default)]
    pub(crate) undiagnosed: u64,
    /// How many are counted as lost, because a program that was killed need not keep its state.
    #[serde(default)]
    pub(crate) forgiven: u64,
    /// The faults of a run that took half of the time, and had still not ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stuck: Option<Vec<String>>,
}

struct BaselineObservers<'o> {
    coverage: CoverageTracker<'o>,
    sites: SiteCollector<'o>,
    habits: Habits,
}

impl Observer for BaselineObservers<'_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.coverage.see(event);
        self.sites.see(event);
        self.habits.see(event)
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

    fn wants(&self, kind: Option<FailureKind>) -> bool {
        !self.wants_only_lasting || kind == Some(FailureKind::Lasting)
    }

    fn share_of(&self, runs: u64) -> u64 {
        runs.saturating_sub(self.shard.number as u64 - 1).div_ceil(self.shard.of as u64)
    }
}

impl Tried {
    /// How many schedules of faults were run.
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
        add(&mut self.diagnosing, other.diagnosing);
        add(&mut self.undiagnosed, other.undiagnosed);
        add(&mut self.forgiven, other.forgiven);
        self.stuck = self.stuck.take().or_else(|| other.stuck.clone());
        for (kind, runs) in &other.failed {
            add(self.failed.entry(*kind).or_default(), *runs);
        }
        for (kind, runs) in &other.by_type {
            add(self.by_type.entry(*kind).or_default(), *runs);
        }
    }
}

impl Campaign {
    /// Hunts the `number`th scenario on the current thread pool. `None` if it was stopped in its first run.
    pub(crate) fn hunt(&self, number: usize, budget: Budget, progress: Progress) -> Result<Option<Hunt<'_>>> {
        let (scenario, started, nothing) = (&self.scenarios[number], Instant::now(), RunCoverage::default());
        let sites = SiteCollector::of_everything(scenario, Dice::stream(self.seed, &["hunt", "sample"]));
        let mut observers =
            BaselineObservers { coverage: CoverageTracker::new(&nothing), sites, habits: Habits::default() };
        let spec = RunSpec { shows_connections: true, ..RunSpec::new(self, number, Vec::new()) };
        let Some(baseline) = spec.trial(Some(&mut observers))? else { return Ok(None) };
        if baseline.outcome.judgements().next().is_none() {
            let error = Diagnostic::new("nothing judges this scenario, so a hunt could find nothing");
            return Err(error.in_file(&scenario.file).help("add `acceptance:` or `monitors:`"));
        }
        let BaselineObservers { coverage, sites, habits } = observers;
        let (usual, usual_end) = (coverage.finish(&baseline.outcome), baseline.outcome.simulated);
        let deadline = budget.time.and_then(|time| started.checked_add(time));
        let triage = Triage { campaign: self, number, habits: &habits, usual_end, deadline };

        let (triaged, mut failures) = (triage.diagnose_baseline(&baseline)?, Failures::default());
        let example = Example { trial: baseline, failures: triaged.failures };
        for (source, _) in example.failures.iter().filter(|(source, _)| budget.wants(example.kind_of(source))) {
            failures.add_unprovoked(source.clone(), example.clone());
        }
        let traffic = sites.traffic(usual_end);
        let undiagnosed = example.failures.iter().any(|(_, diagnosis)| diagnosis.is_none()).into();
        let tried = Tried { is_sampled: traffic.is_sampled, diagnosing: triaged.runs, undiagnosed, ..Tried::default() };
        let (recover_within, baseline, covered) = (triage.recovery_time(), example.trial, usual.clone());
        let mut hunt = Hunt { scenario, number, recover_within, baseline, failures, tried, usual, covered };
        if hunt.failures.smallest().is_none() {
            Search::new(triage, budget, started, traffic, progress, &mut hunt).run()?;
        }
        Ok(Some(hunt))
    }
}
