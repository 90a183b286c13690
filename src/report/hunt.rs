//! What came of a hunt, in a form that can be saved, read back and merged with that of other shards.

mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use smol_str::SmolStr;

use crate::campaign::hunt::{Hunt, Tried};
use crate::campaign::{FailureSource, Shard, Trial};
use crate::judge::{Judgement, Outcome, Results, Verdict};
use crate::lang::Diagnostic;
use crate::network::FaultType;

pub(crate) use text::text;

const VERSION: u32 = 1;
const MOST_WAYS: usize = 3;

/// What a hunt, or one shard of it, found in each scenario.
#[derive(Deserialize)]
pub(crate) struct HuntReport {
    seed: u64,
    pub(crate) shard: String,
    /// False if it was stopped.
    pub(crate) complete: bool,
    scenarios: Vec<ScenarioHunt>,
}

#[derive(Deserialize, Serialize)]
struct ScenarioHunt {
    scenario: String,
    file: String,
    network: Allowed,
    failures: Vec<FailingJudge>,
    tried: Tried,
    /// With no fault added, and then in any run.
    usual: StatesReached,
    covered: StatesReached,
    baseline: Outcome,
}

#[derive(Deserialize, PartialEq, Serialize)]
struct Allowed {
    faults: Vec<FaultType>,
    links: Vec<String>,
    longest_delay: String,
    longest_outage: String,
    at_once: usize,
    beyond_mqtt: bool,
}

#[derive(Deserialize, Serialize)]
struct StatesReached {
    states: BTreeSet<[SmolStr; 2]>,
    transitions: BTreeSet<[SmolStr; 3]>,
}

#[derive(Deserialize, Serialize)]
struct FailingJudge {
    judge: String,
    name: String,
    runs: u64,
    repeats: bool,
    /// The smallest first.
    ways: Vec<FailingRun>,
}

/// Faults that make a judge fail, and the run that shows it.
#[derive(Deserialize, Serialize)]
struct FailingRun {
    faults: Vec<String>,
    reason: String,
    run: Outcome,
}

impl FailingRun {
    fn of(trial: &Trial, source: &FailureSource) -> Self {
        let (mut run, reason) = (trial.outcome.clone(), trial.reason(source));
        // So that a run which broke down fails in every format.
        if trial.error.is_some() {
            let name = "the run reaches its end";
            run.acceptance.push(Judgement::plain(name, Verdict::Fail, reason.clone(), Default::default()));
        }
        Self { faults: trial.added.iter().map(ToString::to_string).collect(), reason, run }
    }

    fn fault_types(&self) -> Vec<&str> {
        let mut verbs: Vec<&str> = self.faults.iter().filter_map(|fault| fault.split(' ').next()).collect();
        verbs.sort_unstable();
        verbs
    }
}

impl ScenarioHunt {
    fn of(hunt: &Hunt) -> Self {
        let (scenario, network) = (hunt.scenario, &hunt.scenario.network);
        let failure = |source: &FailureSource, runs, repeats, trials: &[Trial]| FailingJudge {
            judge: source.kind.into(),
            name: source.name.clone(),
            runs,
            repeats,
            ways: trials.iter().map(|trial| FailingRun::of(trial, source)).collect(),
        };
        let unprovoked = hunt.baseline.failure_sources();
        let unprovoked = unprovoked.iter().map(|source| failure(source, 1, true, std::slice::from_ref(&hunt.baseline)));
        let found = hunt.failures.iter().map(|own| failure(&own.source, own.runs, own.repeats, &own.smallest));
        let [usual, covered] = [&hunt.usual, &hunt.covered].map(|coverage| StatesReached {
            states: coverage.states.clone(),
            transitions: coverage.transitions.clone(),
        });
        let links = network.links.iter().map(|(end, pattern)| match end {
            Some(end) => format!("{} {pattern}", end.preposition()),
            None => pattern.to_string(),
        });
        Self {
            scenario: scenario.name.clone(),
            file: scenario.file.clone(),
            network: Allowed {
                faults: network.fault_types.clone(),
                links: links.collect(),
                longest_delay: scenario.longest_delay().to_string(),
                longest_outage: network.longest_outage.to_string(),
                at_once: network.at_once,
                beyond_mqtt: network.beyond_mqtt,
            },
            failures: unprovoked.chain(found).collect(),
            tried: hunt.tried.clone(),
            usual,
            covered,
            baseline: hunt.baseline.outcome.clone(),
        }
    }

    /// Whether a judge passed or failed in any run.
    fn is_judged(&self) -> bool {
        self.baseline.verdict() != Verdict::Inconclusive || self.tried.judged > 0 || !self.failures.is_empty()
    }

    fn absorb(&mut self, other: Self) {
        self.tried.add(&other.tried);
        self.covered.states.extend(other.covered.states);
        self.covered.transitions.extend(other.covered.transitions);
        for failure in other.failures {
            let is_same = |own: &&mut FailingJudge| (&own.judge, &own.name) == (&failure.judge, &failure.name);
            let Some(own) = self.failures.iter_mut().find(is_same) else {
                self.failures.push(failure);
                continue;
            };
            own.runs = own.runs.saturating_add(failure.runs);
            for example in failure.ways {
                if own.ways.iter().all(|known| known.fault_types() != example.fault_types()) {
                    own.ways.push(example);
                }
            }
            own.ways.sort_by_key(|example| example.faults.len());
            own.ways.truncate(MOST_WAYS);
        }
    }
}

impl HuntReport {
    pub(crate) fn of(hunts: &[Hunt], seed: u64, shard: Shard, complete: bool) -> Self {
        Self { seed, shard: shard.to_string(), complete, scenarios: hunts.iter().map(ScenarioHunt::of).collect() }
    }

    /// Adds another shard's, or says why it is not of the same hunt.
    pub(crate) fn absorb(&mut self, other: Self) -> Result<(), &'static str> {
        let is_same = |(own, other): (&ScenarioHunt, &ScenarioHunt)| {
            (&own.scenario, &own.network, &own.baseline.again)
                == (&other.scenario, &other.network, &other.baseline.again)
        };
        let can_differ = !self.complete || !other.complete;
        if self.seed != other.seed
            || !self.scenarios.iter().zip(&other.scenarios).all(is_same)
            || !can_differ && self.scenarios.len() != other.scenarios.len()
        {
            return Err("this hunt was made from other files or flags");
        }
        self.complete &= other.complete;
        let mut others = other.scenarios.into_iter();
        for (own, other) in self.scenarios.iter_mut().zip(&mut others) {
            own.absorb(other);
        }
        self.scenarios.extend(others);
        Ok(())
    }

    fn ways(&self) -> impl Iterator<Item = &FailingRun> {
        self.scenarios.iter().flat_map(|hunted| &hunted.failures).filter_map(|failure| failure.ways.first())
    }

    pub(crate) fn has_found(&self) -> bool {
        self.ways().next().is_some()
    }

    fn executions(&self) -> u64 {
        self.scenarios.iter().map(|hunted| hunted.tried.executions()).fold(0, u64::saturating_add)
    }

    /// Those of the runs with no fault added.
    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        Results::new(self.scenarios.iter().map(|hunted| hunted.baseline.clone()).collect(), false).warnings
    }

    /// For each scenario the smallest run that each judge fails, or else the one with no fault added.
    pub(crate) fn results(&self, warnings: Vec<Diagnostic>) -> Results {
        let mut runs: BTreeMap<(usize, &str), Outcome> = BTreeMap::new();
        for (number, hunted) in self.scenarios.iter().enumerate() {
            let failing = hunted.failures.iter().filter_map(|failure| failure.ways.first()).map(|example| &example.run);
            let all = failing.chain(hunted.failures.is_empty().then_some(&hunted.baseline));
            for run in all {
                let faults: Vec<&str> = run.faults.iter().map(|(fault, _)| fault.as_str()).collect();
                let mut named = run.clone();
                if !faults.is_empty() {
                    (named.scenario, named.case) = (format!("{}, with {}", run.scenario, faults.join(" and ")), None);
                }
                runs.insert((number, &run.again), named);
            }
        }
        Results { warnings, ..Results::new(runs.into_values().collect(), false) }
    }

    pub(crate) fn json(&self, warnings: &[Diagnostic]) -> Json {
        let smallest = self.ways().min_by_key(|example| example.faults.len());
        json!({
            "mqrig_hunt": VERSION,
            "found": smallest.is_some(),
            "judged": self.scenarios.iter().all(ScenarioHunt::is_judged),
            "faults": smallest.map_or(&[][..], |example| &example.faults),
            "seed": self.seed,
            "executions": self.executions(),
            "again": smallest.map(|example| &example.run.again),
            "complete": self.complete,
            "shard": self.shard,
            "scenarios": self.scenarios,
            "warnings": warnings,
        })
    }
}
