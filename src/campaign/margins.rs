//! Margins: for each link, the largest delay and the highest loss rate that each judge tolerates.

pub(crate) mod outage;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use smol_str::SmolStr;

use super::{Campaign, FailureSource, RunSpec, Trial};
use crate::engine::Observer;
use crate::judge::{Results, Verdict};
use crate::lang::{Diagnostic, Duration, Result};
use crate::mqtt::{End, Event, EventKind};
use crate::network::{Fault, FaultType};
use crate::scenario::Scenario;
use outage::ClientOutages;

/// In percent.
pub(crate) const LOSS_RATES: [u64; 9] = [1, 2, 5, 10, 20, 30, 50, 70, 100];

/// The margins of one scenario.
pub(crate) struct Margins<'c> {
    pub(crate) scenario: &'c Scenario,
    /// The first, and how many.
    pub(crate) seed: u64,
    pub(crate) seeds: u64,
    /// The steps that were tried, from the least.
    pub(crate) delays: Vec<Duration>,
    pub(crate) links: Vec<LinkMargins>,
    /// The longest that was tried, if any was.
    pub(crate) longest_outage: Option<Duration>,
    pub(crate) outages: Vec<ClientOutages>,
    pub(crate) executions: u64,
    /// Those of the run with no fault added.
    pub(crate) warnings: Vec<Diagnostic>,
}

/// The margins of one direction of one kind of client.
pub(crate) struct LinkMargins {
    /// As a fault names it: `from sensor`.
    pub(crate) name: String,
    /// Whether any of its messages may be lost.
    pub(crate) can_lose: bool,
    /// Whether it also carries messages at a higher QoS, which were never dropped.
    pub(crate) loses_only_qos_0: bool,
    pub(crate) judges: Vec<Margin>,
}

/// What one judge tolerates on one link.
pub(crate) struct Margin {
    pub(crate) judge: FailureSource,
    /// `None` if it never failed.
    pub(crate) delay: Option<Duration>,
    pub(crate) loss_percent: Option<u64>,
    /// For each step, on how many seeds it failed.
    pub(crate) failed_by_delay: Vec<u64>,
    pub(crate) failed_by_loss: Vec<u64>,
}

/// What came of measuring.
pub(crate) enum Measured<'c> {
    Margins(Margins<'c>),
    /// There are none, since it fails with no fault added.
    Fails(Box<Trial>),
    Stopped,
}

/// Finds the links that carry messages: each direction of each kind of client.
/// A fleet that is late together can hide a race, so the first of it to use a direction is also tried alone.
struct LinkFinder<'s> {
    scenario: &'s Scenario,
    /// Whether each carries messages at QoS 0, and above it.
    used: IndexMap<(End, SmolStr), [bool; 2]>,
}

/// One fault on every seed.
struct Sample {
    sources: Vec<FailureSource>,
    has_fired: bool,
}

struct MarginSearch<'g> {
    campaign: &'g Campaign,
    seeds: Vec<u64>,
    progress: &'g (dyn Fn() + Sync),
    step: Duration,
}

impl Observer for LinkFinder<'_> {
    fn see(&mut self, &Event { client, kind, .. }: &Event) -> Result<()> {
        if let EventKind::Message(end, message) = kind
            // Faults meet a request on the link of its device.
            && (end == End::Received || !message.body.is_request())
            && self.scenario.may_harm(client, Some(end))
        {
            let (whole, alone) = ((end, client.kind.clone()), (end, client.name.clone()));
            let is_one_of_many =
                || self.scenario.fleets.iter().any(|fleet| fleet.name == client.kind && fleet.devices.len() > 1);
            let is_alone = self.used.contains_key(&alone) || !self.used.contains_key(&whole) && is_one_of_many();
            for link in [whole].into_iter().chain(is_alone.then_some(alone)) {
                self.used.entry(link).or_default()[usize::from(message.body.qos > 0)] = true;
            }
        }
        Ok(())
    }
}

impl Campaign {
    /// Of the first scenario, on the current thread pool.
    pub(crate) fn margins(
        &self,
        seeds: u64,
        longest: Duration,
        longest_outage: Option<Duration>,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Measured<'_>> {
        let scenario = &self.scenarios[0];
        let mut links = LinkFinder { scenario, used: IndexMap::new() };
        let (mut judges, mut warnings, mut length) = (Vec::new(), Vec::new(), Duration::ZERO);
        for seed in self.seeds(seeds) {
            let trial = RunSpec { seed, ..RunSpec::new(self, 0, Vec::new()) }.trial(Some(&mut links))?;
            let Some(trial) = trial else { return Ok(Measured::Stopped) };
            if !trial.failure_sources().is_empty() {
                return Ok(Measured::Fails(Box::new(trial)));
            }
            // A judge that has nothing to judge would seem to tolerate everything.
            for (judge, own) in trial.outcome.judgements() {
                let source = FailureSource { kind: judge.word(), name: own.name.clone() };
                if own.verdict == Verdict::Pass && !judges.contains(&source) {
                    judges.push(source);
                }
            }
            length = length.max(trial.outcome.simulated.elapsed());
            warnings = Results::new(vec![trial.outcome], false).warnings;
        }
        let step = Duration::from_micros(if self.is_on_wall(scenario) { 100_000 } else { 1000 });
        let search = MarginSearch { campaign: self, seeds: self.seeds(seeds).collect(), progress, step };
        if judges.is_empty() || links.used.is_empty() {
            let error =
                Diagnostic::new("margins need a judge that passes, and a message on a link that the network may harm");
            return Err(error.in_file(&scenario.file));
        }
        let decades = std::iter::successors(Some(step), |decade| (*decade < longest).then(|| decade.times(10)));
        let steps = decades.flat_map(|decade| [1, 2, 5].map(|factor| decade.times(factor)));
        let delays: Vec<Duration> = steps.filter(|delay| *delay < longest).chain([longest]).collect();
        let measure = |((end, kind), [has_lossy, has_others]): ((End, SmolStr), [bool; 2])| {
            let beyond_mqtt = scenario.network.beyond_mqtt;
            let drop = Fault::of(FaultType::Drop, Duration::ZERO, end, &kind).on_leg_qos((!beyond_mqtt).then_some(0));
            let loses_only_qos_0 = has_lossy && has_others && !beyond_mqtt;
            search.link(end, &kind, (has_lossy || beyond_mqtt).then_some(drop), loses_only_qos_0, &delays, &judges)
        };
        let mut outages = Vec::new();
        if let Some(longest) = longest_outage {
            for client in links.used.keys().map(|(_, client)| client).collect::<IndexSet<_>>() {
                if scenario.check_fault(&outage::outage(client, longest)).is_ok() {
                    outages.push(search.outages(client, longest, length, &judges)?);
                }
            }
        }
        let measured: Vec<Result<(LinkMargins, u64)>> =
            Vec::from_iter(links.used).into_par_iter().map(measure).collect();
        let (links, samples): (Vec<LinkMargins>, Vec<u64>) = measured.into_iter().collect::<Result<_>>()?;
        let executions =
            seeds * (1 + samples.iter().sum::<u64>()) + outages.iter().map(|it| it.executions).sum::<u64>();
        if self.is_stopped() {
            return Ok(Measured::Stopped);
        }
        let seed = self.seed;
        Ok(Measured::Margins(Margins {
            scenario,
            seed,
            seeds,
            delays,
            links,
            longest_outage,
            outages,
            executions,
            warnings,
        }))
    }
}

impl Sample {
    fn failures_of(&self, judge: &FailureSource) -> u64 {
        self.sources.iter().filter(|source| *source == judge).count() as u64
    }
}

/// The judges, and then whatever else has failed, each once.
fn with_failed<'f>(judges: &[FailureSource], failed: impl Iterator<Item = &'f FailureSource>) -> Vec<FailureSource> {
    let mut all = judges.to_vec();
    for source in failed {
        if !all.contains(source) {
            all.push(source.clone());
        }
    }
    all
}

/// A number of steps that passes, where one more fails.
fn bisect(mut passing: u64, mut failing: u64, mut fails: impl FnMut(u64) -> Result<bool>) -> Result<u64> {
    while passing + 1 < failing {
        let middle = passing.midpoint(failing);
        if fails(middle)? { failing = middle } else { passing = middle }
    }
    Ok(passing)
}

impl MarginSearch<'_> {
    /// The judges that failed, and whether the fault fired.
    fn run(&self, fault: &Fault, seed: u64) -> Result<(Vec<FailureSource>, bool)> {
        let spec = RunSpec::new(self.campaign, 0, vec![fault.clone()]);
        let trial = RunSpec { seed, gathers_evidence: false, ..spec }.trial(None)?;
        (self.progress)();
        Ok(trial.map(|trial| (trial.failure_sources(), trial.fired().next().is_some())).unwrap_or_default())
    }

    fn sample(&self, fault: &Fault) -> Result<Sample> {
        let runs: Vec<Result<_>> = self.seeds.par_iter().map(|seed| self.run(fault, *seed)).collect();
        let (failed, fired): (Vec<Vec<FailureSource>>, Vec<bool>) = runs.into_iter().collect::<Result<_>>()?;
        Ok(Sample { sources: failed.concat(), has_fired: fired.contains(&true) })
    }

    /// Returns also how many samples it took.
    fn link(
        &self,
        end: End,
        kind: &str,
        drop: Option<Fault>,
        loses_only_qos_0: bool,
        delays: &[Duration],
        judges: &[FailureSource],
    ) -> Result<(LinkMargins, u64)> {
        let delayed = |delay| self.sample(&Fault::of(FaultType::Delay, delay, end, kind));
        let mut by_delay: IndexMap<Duration, Sample> =
            delays.iter().map(|delay| Ok((*delay, delayed(*delay)?))).collect::<Result<_>>()?;
        let losses = drop.iter().flat_map(|drop| LOSS_RATES.map(|rate| drop.clone().on_percent(rate as f64)));
        let by_loss: Vec<Sample> = losses.map(|fault| self.sample(&fault)).collect::<Result<_>>()?;
        let judges = with_failed(judges, by_delay.values().chain(&by_loss).flat_map(|sample| &sample.sources));
        let mut margins = Vec::new();
        for judge in judges {
            let failed_by_delay: Vec<u64> = delays.iter().map(|delay| by_delay[delay].failures_of(&judge)).collect();
            let failed_by_loss: Vec<u64> = by_loss.iter().map(|sample| sample.failures_of(&judge)).collect();
            let mut delay = None;
            if let Some(first) = failed_by_delay.iter().position(|failed| *failed > 0) {
                let steps = |delay: Duration| delay.micros().div_ceil(self.step.micros());
                let passing =
                    bisect(delays[..first].last().copied().map_or(0, steps), steps(delays[first]), |middle| {
                        let tried = self.step.times(middle);
                        if !by_delay.contains_key(&tried) {
                            by_delay.insert(tried, delayed(tried)?);
                        }
                        Ok(by_delay[&tried].failures_of(&judge) > 0)
                    })?;
                delay = Some(self.step.times(passing));
            }
            // A rate so low that it lost nothing shows nothing.
            let highest_below = |first| (0..first).rfind(|at| by_loss[*at].has_fired).map_or(0, |at| LOSS_RATES[at]);
            let loss_percent = failed_by_loss.iter().position(|failed| *failed > 0).map(highest_below);
            margins.push(Margin { judge, delay, loss_percent, failed_by_delay, failed_by_loss });
        }
        let link = LinkMargins {
            name: format!("{} {kind}", end.preposition()),
            can_lose: drop.is_some(),
            loses_only_qos_0,
            judges: margins,
        };
        Ok((link, (by_delay.len() + by_loss.len()) as u64))
    }
}
