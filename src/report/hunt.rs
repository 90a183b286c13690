//! What came of a hunt, in a form that can be saved, read back and merged with that of other shards.

mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use smol_str::SmolStr;

use crate::campaign::hunt::{Budget, FailureKind, Hunt, HuntFailure, Tried, Way, rank};
use crate::judge::{Judgement, Outcome, Results, Verdict};
use crate::lang::Diagnostic;
use crate::network::{Fault, FaultType};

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
    #[serde(default, rename = "lasting")]
    has_only_lasting: bool,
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
    #[serde(default)]
    recover_within: Option<String>,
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
    /// That of its first way, as is `repeats`.
    #[serde(default)]
    kind: Option<FailureKind>,
    runs: u64,
    repeats: bool,
    /// The gravest kind first, and of each kind the smallest.
    ways: Vec<FailingRun>,
}

/// Faults that make a judge fail, and the run that shows it.
#[derive(Deserialize, Serialize)]
struct FailingRun {
    faults: Vec<String>,
    /// `None` if it could not be diagnosed, or was saved before failures had kinds.
    #[serde(default)]
    kind: Option<FailureKind>,
    /// Why it is of that kind.
    #[serde(default)]
    why: Option<String>,
    #[serde(default = "yes")]
    repeats: bool,
    #[serde(default = "yes")]
    shrunk: bool,
    reason: String,
    run: Outcome,
}

fn yes() -> bool {
    true
}

impl FailingJudge {
    fn of(failure: &HuntFailure) -> Self {
        let ways: Vec<_> = failure.ways.iter().map(|way| FailingRun::of(way, failure)).collect();
        let (judge, name) = (failure.source.kind.into(), failure.source.name.clone());
        Self { judge, name, kind: failure.kind, runs: failure.runs, repeats: ways[0].repeats, ways }
    }

    /// Takes in the same judge's failures of another kind, or from another shard.
    fn absorb(&mut self, other: Self) {
        self.runs = self.runs.saturating_add(other.runs);
        for way in other.ways {
            let is_alike = |known: &FailingRun| {
                known.kind == way.kind && rank(&known.parsed_faults(), true) == rank(&way.parsed_faults(), true)
            };
            if !self.ways.iter().any(is_alike) {
                self.ways.push(way);
            }
        }
        self.ways.sort_by_key(|way| (way.is_folded(), way.kind, !way.repeats, way.faults.len()));
        let mut counts = BTreeMap::new();
        self.ways.retain(|way| {
            let count = counts.entry(way.kind).or_insert(0);
            *count += 1;
            *count <= if way.is_folded() { 1 } else { MOST_WAYS }
        });
        if let Some(first) = self.ways.first() {
            (self.kind, self.repeats) = (first.kind, first.repeats);
        }
    }
}

impl FailingRun {
    fn of(way: &Way, HuntFailure { source, kind, .. }: &HuntFailure) -> Self {
        let trial = way.trial();
        let (mut run, reason) = (trial.outcome.clone(), trial.reason(source));
        // So that a run which broke down fails in every format.
        if trial.error.is_some() {
            let name = "the run reaches its end";
            run.acceptance.push(Judgement::plain(name, Verdict::Fail, reason.clone(), Default::default()));
        }
        let (faults, why) =
            (trial.added.iter().map(ToString::to_string), way.diagnosis(source).map(|own| own.why.clone()));
        Self { faults: faults.collect(), kind: *kind, why, repeats: way.repeats, shrunk: way.is_shrunk, reason, run }
    }

    /// Whether it is what a bad network does to any system, and so gets only a line.
    fn is_folded(&self) -> bool {
        matches!(self.kind, Some(FailureKind::Late | FailureKind::Lost))
    }

    fn named_run(&self) -> Outcome {
        let mut run = self.run.clone();
        let faults: Vec<&str> = run.faults.iter().map(|(fault, _)| fault.as_str()).collect();
        if !faults.is_empty() {
            (run.scenario, run.case) = (format!("{}, with {}", run.scenario, faults.join(" and ")), None);
        }
        run.diagnosis = self.kind.zip(self.why.as_ref()).map(|(kind, why)| (kind.word(), why.clone()));
        run.is_folded = self.is_folded();
        run
    }

    fn parsed_faults(&self) -> Vec<Fault> {
        self.faults.iter().filter_map(|fault| fault.parse().ok()).collect()
    }
}

impl ScenarioHunt {
    fn of(hunt: &Hunt) -> Self {
        let (scenario, network) = (hunt.scenario, &hunt.scenario.network);
        let [usual, covered] = [&hunt.usual, &hunt.covered].map(|coverage| StatesReached {
            states: coverage.states.clone(),
            transitions: coverage.transitions.clone(),
        });
        let links = network.links.iter().map(|(end, pattern)| match end {
            Some(end) => format!("{} {pattern}", end.preposition()),
            None => pattern.to_string(),
        });
        let mut hunted = Self {
            scenario: scenario.name.clone(),
            file: scenario.file.clone(),
            network: Allowed {
                faults: network.fault_types.clone(),
                links: links.collect(),
                longest_delay: scenario.longest_delay().to_string(),
                longest_outage: scenario.longest_outage().to_string(),
                recover_within: Some(hunt.recover_within.to_string()),
                at_once: network.at_once,
                beyond_mqtt: network.beyond_mqtt,
            },
            failures: Vec::new(),
            tried: hunt.tried.clone(),
            usual,
            covered,
            baseline: hunt.baseline.outcome.clone(),
        };
        hunted.add_failures(hunt.failures.iter().map(FailingJudge::of));
        hunted
    }

    /// Whether a judge passed or failed in any run.
    fn is_judged(&self) -> bool {
        self.baseline.verdict() != Verdict::Inconclusive || self.tried.judged > 0 || !self.failures.is_empty()
    }

    /// The run with no fault added, without the late and lost failures that a hunt for lasting ones passes over.
    fn passing_baseline(&self) -> Outcome {
        let mut run = self.baseline.clone();
        for judgement in [&mut run.acceptance, &mut run.monitors, &mut run.contracts].into_iter().flatten() {
            if judgement.verdict == Verdict::Fail {
                (judgement.verdict, judgement.reason) =
                    (Verdict::Inconclusive, format!("{}, but not as a lasting failure", judgement.reason));
            }
        }
        run
    }

    /// Why finding nothing says nothing, if so.
    fn doubt(&self) -> Option<&'static str> {
        let Tried { singles, mixes, possible_singles, undiagnosed, failed, stuck, .. } = &self.tried;
        match () {
            _ if !self.is_judged() => Some("nothing was judged"),
            _ if *undiagnosed > failed.values().sum() => Some("the runs that failed could not be diagnosed"),
            _ if singles.saturating_add(*mixes) == 0 && *possible_singles > 0 => {
                Some("there was no time to try a fault")
            }
            _ if stuck.is_some() => Some("a run did not end in time"),
            _ => None,
        }
    }

    fn absorb(&mut self, other: Self) {
        self.tried.add(&other.tried);
        self.covered.states.extend(other.covered.states);
        self.covered.transitions.extend(other.covered.transitions);
        self.add_failures(other.failures);
    }

    fn add_failures(&mut self, failures: impl IntoIterator<Item = FailingJudge>) {
        for failure in failures {
            match self.failures.iter_mut().find(|own| (&own.judge, &own.name) == (&failure.judge, &failure.name)) {
                Some(own) => own.absorb(failure),
                None => self.failures.push(failure),
            }
        }
        self.failures.sort_by_key(|failure| failure.ways.first().is_none_or(FailingRun::is_folded));
    }
}

impl HuntReport {
    pub(crate) fn of(hunts: &[Hunt], seed: u64, budget: Budget, complete: bool) -> Self {
        let scenarios = hunts.iter().map(ScenarioHunt::of).collect();
        Self { seed, shard: budget.shard.to_string(), complete, has_only_lasting: budget.wants_only_lasting, scenarios }
    }

    /// Adds another shard's, or says why it is not of the same hunt.
    pub(crate) fn absorb(&mut self, other: Self) -> Result<(), &'static str> {
        let is_same = |(own, other): (&ScenarioHunt, &ScenarioHunt)| {
            (&own.scenario, &own.network, &own.baseline.again)
                == (&other.scenario, &other.network, &other.baseline.again)
        };
        let can_differ = !self.complete || !other.complete;
        if (self.seed, self.has_only_lasting) != (other.seed, other.has_only_lasting)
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

    /// For each scenario the smallest run that each judge fails, or else the one with no fault added. Lasting
    /// failures come first, and the others have no more than their verdicts.
    pub(crate) fn results(&self, warnings: Vec<Diagnostic>) -> Results {
        let mut runs: BTreeMap<(bool, usize, &str), Outcome> = BTreeMap::new();
        for (number, hunted) in self.scenarios.iter().enumerate() {
            if hunted.failures.is_empty() {
                runs.insert((true, number, ""), hunted.passing_baseline());
            }
            for way in hunted.failures.iter().filter_map(|failure| failure.ways.first()) {
                if !runs.contains_key(&(false, number, &way.run.again)) {
                    runs.insert((way.is_folded(), number, &way.run.again), way.named_run());
                }
            }
        }
        Results { warnings, ..Results::new(runs.into_values().collect(), false) }
    }

    pub(crate) fn json(&self, warnings: &[Diagnostic]) -> Json {
        let ways = self.scenarios.iter().flat_map(|hunted| &hunted.failures).flat_map(|failure| &failure.ways);
        let smallest = ways.min_by_key(|way| rank(&way.parsed_faults(), way.repeats));
        json!({
            "mqrig_hunt": VERSION,
            "found": smallest.is_some(),
            "judged": self.scenarios.iter().all(ScenarioHunt::is_judged),
            "faults": smallest.map_or(&[][..], |example| &example.faults),
            "kind": smallest.and_then(|example| example.kind),
            "lasting": self.has_only_lasting,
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
