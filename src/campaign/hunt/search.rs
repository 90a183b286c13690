//! The search itself: which schedules are tried when, and what is learnt from each.

use std::sync::OnceLock;
use std::time::{Duration as Wall, Instant};

use rayon::prelude::*;

use super::coverage::CoverageTracker;
use super::failures::{Variety, types_of};
use super::limits::FaultLimits;
use super::mix::{self, CorpusEntry};
use super::shrink::Example;
use super::site::{BaselineTraffic, FaultSite, SiteCollector, TICK};
use super::triage::{Triage, Triaged};
use super::{Budget, Hunt, Progress, RunCoverage, singles};
use crate::campaign::{RunSpec, Trial};
use crate::engine::Observer;
use crate::judge::Verdict;
use crate::lang::{Diagnostic, Dice, Result, Time};
use crate::mqtt::Event;
use crate::network::{Fault, FaultType};

const MOST_IN_CORPUS: usize = 256;

pub(super) struct Search<'s, 'c> {
    triage: Triage<'s>,
    budget: Budget,
    started: Instant,
    /// How long the run with no fault added took.
    first_run: Wall,
    traffic: BaselineTraffic,
    progress: Progress<'s>,
    /// The runs that reached something new, which later ones build on.
    corpus: Vec<CorpusEntry>,
    stuck: OnceLock<Vec<String>>,
    hunt: &'s mut Hunt<'c>,
}

/// What is kept of one run of the search.
struct SearchRun {
    fired: Vec<Fault>,
    is_within_limits: bool,
    is_judged: bool,
    triaged: Triaged,
    /// Only if it failed with outside programs, since they may not fail again.
    trial: Option<Box<Trial>>,
    reached: RunCoverage,
    later_sites: Vec<FaultSite>,
}

struct SearchObservers<'o> {
    limits: FaultLimits,
    coverage: CoverageTracker<'o>,
    sites: SiteCollector<'o>,
}

impl Observer for SearchObservers<'_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.coverage.see(event);
        self.sites.see(event);
        self.limits.see(event)
    }
}

impl<'s, 'c> Search<'s, 'c> {
    pub(super) fn new(
        triage: Triage<'s>,
        budget: Budget,
        started: Instant,
        traffic: BaselineTraffic,
        progress: Progress<'s>,
        hunt: &'s mut Hunt<'c>,
    ) -> Self {
        let first_run = started.elapsed();
        Self { triage, budget, started, first_run, traffic, progress, corpus: Vec::new(), stuck: OnceLock::new(), hunt }
    }

    pub(super) fn run(&mut self) -> Result<()> {
        let (scenario, seed, budget) = (self.hunt.scenario, self.triage.campaign.seed, self.budget);
        let order = &mut Dice::stream(seed, &["hunt", "order"]);
        let singles = singles::all(scenario, &self.traffic, self.triage.habits, order);
        if singles.is_empty() {
            let error = Diagnostic::new("the faults that this network may have can touch nothing in the run");
            return Err(error.in_file(&scenario.file).help("under `network:`, allow more `faults:` or `links:`"));
        }
        self.hunt.tried.possible_singles = budget.share_of(singles.len() as u64);
        let runs = budget.own_runs(self.triage.campaign, scenario).unwrap_or(u64::MAX);
        // At least half of the runs are left for mixes, and the last tenth of the time for what is found late.
        let most = self.hunt.tried.possible_singles.min(runs.div_ceil(2));
        let [for_singles, nearly_all] =
            [if scenario.is_live() { 7 } else { 5 }, 9].map(|tenths| budget.time.map(|time| time / 10 * tenths));
        self.hunt.tried.singles = self.try_all(most, for_singles, |_, number| singles[number as usize].clone())?;
        self.hunt.tried.mixes = self.try_all(runs - self.hunt.tried.singles, nearly_all, |search, number| {
            let dice = &mut Dice::stream(seed, &["hunt", "mix", &number.to_string()]);
            mix::draw(scenario, &search.traffic, &search.corpus, dice)
        })?;
        self.hunt.tried.stuck = self.stuck.take();
        Ok(())
    }

    /// How many runs go together once `done` have been made.
    fn batch(&self, done: u64) -> u64 {
        let (campaign, most) = (self.triage.campaign, Budget::MOST_AT_ONCE as u64);
        match self.budget.time {
            _ if !self.hunt.scenario.is_live() => most,
            // What is found is then shrunk soon, while there is time.
            Some(_) if campaign.is_on_wall(self.hunt.scenario) => rayon::current_num_threads() as u64,
            Some(time) => {
                let rounds = time.div_duration_f64(self.first_run) / 20.0;
                campaign.admission.cores() as u64 * rounds.clamp(1.0, 4.0) as u64
            }
            None => (done / 2).clamp(16, most),
        }
    }

    /// Tries up to `runs` schedules, which `plan` gives by their number among all shards. Returns how many it tried.
    fn try_all(
        &mut self,
        runs: u64,
        time: Option<Wall>,
        plan: impl Fn(&Self, u64) -> Vec<Fault> + Sync,
    ) -> Result<u64> {
        // In small pieces, so that no core waits long for another at the end of a batch.
        let piece = if self.hunt.scenario.is_live() { 1 } else { 2 };
        let (shard, shards) = (self.budget.shard.number as u64 - 1, self.budget.shard.of as u64);
        let (mut next, mut done) = (0, 0);
        while next < runs && !self.is_over(time) {
            let numbers = next..runs.min(next + self.batch(next));
            next = numbers.end;
            let attempt =
                |number| if self.is_over(time) { Ok(None) } else { self.try_one(plan(self, number * shards + shard)) };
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
        self.triage.campaign.is_stopped()
            || self.budget.stops_at_first && self.hunt.failures.smallest().is_some()
            || time.is_some_and(|time| self.started.elapsed() >= time)
    }

    fn try_one(&self, mut faults: Vec<Fault>) -> Result<Option<SearchRun>> {
        let Hunt { scenario, covered, failures, .. } = &*self.hunt;
        // Unless the scenario asks for restarts, a program may count on a broker that is there when it starts.
        for fault in faults.iter_mut().filter(|fault| fault.fault_type() == FaultType::Restart) {
            if !scenario.network.names_faults {
                *fault = fault.clone().at(fault.start().max(Time::ZERO + TICK));
            }
        }
        let (limits, coverage) = (FaultLimits::new(scenario, &faults), CoverageTracker::new(covered));
        let mut observers = SearchObservers { limits, coverage, sites: SiteCollector::after_faults(scenario) };
        let spec = RunSpec { gathers_evidence: scenario.is_live(), ..self.triage.spec(faults.clone()) };
        let began = Instant::now();
        let Some(trial) = spec.trial(Some(&mut observers))? else {
            if self.budget.time.is_some_and(|time| began.elapsed() > time / 2) {
                self.stuck.get_or_init(|| faults.iter().map(Fault::to_string).collect());
            }
            return Ok(None);
        };
        let is_within_limits = observers.limits.are_kept() && (trial.is_played() || trial.error.is_some());
        let triaged = if is_within_limits { self.triage.diagnose(&trial)? } else { Triaged::default() };
        (self.progress)(failures.judges());
        let reached = observers.coverage.finish(&trial.outcome);
        Ok(Some(SearchRun {
            fired: trial.fired().cloned().collect(),
            is_within_limits: is_within_limits && !triaged.exceeds_limits,
            is_judged: trial.outcome.verdict() != Verdict::Inconclusive,
            later_sites: if reached.is_empty() { Vec::new() } else { observers.sites.sites() },
            trial: (scenario.is_live() && !triaged.failures.is_empty()).then(|| Box::new(trial)),
            triaged,
            reached,
        }))
    }

    fn learn(&mut self, run: SearchRun) -> Result<()> {
        let SearchRun { fired, is_within_limits, is_judged, triaged, trial, reached, later_sites } = run;
        self.hunt.tried.diagnosing += triaged.runs;
        if !is_within_limits {
            self.hunt.tried.set_aside += 1;
            return Ok(());
        }
        self.count(&fired, is_judged, &triaged);
        let kinds = triaged.failures.iter().map(|(source, own)| (source, own.as_ref().map(|own| own.kind)));
        let wanted: Vec<_> = kinds.filter(|(_, kind)| self.budget.wants(*kind)).collect();
        let may_grow =
            !fired.is_empty() && fired.iter().all(|fault| mix::may_mix(self.hunt.scenario, fault.fault_type()));
        if self.hunt.covered.add(reached) && wanted.is_empty() && may_grow {
            let entry = CorpusEntry { faults: fired.clone(), later_sites };
            match self.corpus.len() {
                MOST_IN_CORPUS => self.corpus[self.hunt.covered.size() % MOST_IN_CORPUS] = entry,
                _ => self.corpus.push(entry),
            }
        }
        let variety = match self.hunt.scenario.is_live() {
            _ if self.budget.stops_at_first => Variety::OneWay,
            true => Variety::OneOfEachKind,
            false => Variety::SeveralWays,
        };
        for (source, kind) in wanted {
            if !self.hunt.failures.count(source, kind, &fired, variety) {
                continue;
            }
            let trial = match &trial {
                Some(trial) => Some(Trial::clone(trial)),
                None => self.run_for_evidence(&fired)?,
            };
            if let Some(trial) = trial.filter(|trial| trial.failure_sources().contains(source)) {
                let found = Example { trial, failures: triaged.failures.clone() };
                self.hunt.failures.shrink(self.triage, source, found, &mut self.hunt.tried)?;
            }
        }
        Ok(())
    }

    /// A simulated run is quick, so it is made even when the time is up.
    fn run_for_evidence(&mut self, faults: &[Fault]) -> Result<Option<Trial>> {
        self.hunt.tried.shrinking += 1;
        RunSpec { deadline: None, ..self.triage.spec(faults.to_vec()) }.trial(None)
    }

    fn count(&mut self, fired: &[Fault], is_judged: bool, triaged: &Triaged) {
        let tried = &mut self.hunt.tried;
        tried.judged += u64::from(is_judged);
        let mut types = types_of(fired);
        types.dedup();
        for own in types {
            *tried.by_type.entry(own).or_default() += 1;
        }
        let diagnoses = triaged.failures.iter().map(|(_, diagnosis)| diagnosis.as_ref());
        match diagnoses.min_by_key(|diagnosis| diagnosis.map(|own| own.kind)) {
            Some(Some(gravest)) => {
                *tried.failed.entry(gravest.kind).or_default() += 1;
                tried.forgiven += u64::from(gravest.is_forgiven);
            }
            Some(None) => tried.undiagnosed += 1,
            None => {}
        }
    }
}
