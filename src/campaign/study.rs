//! A mutation study: every mutant against every scenario.

mod file;
mod network;
mod worker;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rayon::prelude::*;
use wildmatch::WildMatch;

use super::solve::{MutantSite, SolveSettings, Survivor};
use super::{Campaign, RunSpec, Shard};
use crate::device::mutate::{self, Mutant};
use crate::judge::mutation::{Findings, Record, Status, StudyScenario};
use crate::judge::{Judge, Outcome};
use crate::lang::{At, Diagnostic, MutationOperator, Result, command_line, suggest};
use crate::network::Fault;
use crate::scenario::Scenario;
use worker::{RunCounts, Worker};

pub(crate) use file::StudyFile;

pub(crate) const NETWORK: &str = "network";

/// The mutants of a campaign, and the unmutated runs that they are measured against.
pub(crate) struct Study<'c> {
    pub(crate) campaign: &'c Campaign,
    /// The unmutated runs.
    pub(crate) baselines: Vec<Outcome>,
    counts: Vec<RunCounts>,
    pub(crate) candidates: Vec<Candidate>,
    /// For each device mutant that survives.
    pub(crate) solving: Option<SolveSettings>,
}

/// One mutant of the study, in each scenario that it applies to.
pub(crate) struct Candidate {
    pub(crate) id: String,
    pub(crate) target: String,
    pub(crate) operator: MutationOperator,
    pub(crate) description: String,
    /// By the scenario's number. There is at least one.
    pub(crate) mutations: Vec<(usize, Mutation)>,
}

/// What a mutant changes in one scenario.
pub(crate) enum Mutation {
    /// In the fleet with this number. Scenarios differ in their parameters, so each has a machine of its own.
    Device(usize, Box<Mutant>),
    Network(Box<Fault>),
}

/// Takes out the scenarios, tests, monitors and contracts that any of `globs` names.
/// Returns a warning for each glob that names none.
pub(crate) fn disable(scenarios: &mut Vec<Scenario>, globs: &[At<String>]) -> Vec<Diagnostic> {
    let names = |scenario: &Scenario| {
        let file = std::path::Path::new(&scenario.file).file_name().unwrap_or_default().to_string_lossy().into_owned();
        [scenario.name.clone(), file]
    };
    let all: Vec<String> = scenarios
        .iter()
        .flat_map(|scenario| names(scenario).into_iter().chain(scenario.judge_names().map(str::to_owned)))
        .collect();
    let mut warnings = Vec::new();
    for glob in globs {
        let matcher = WildMatch::new(glob);
        if !all.iter().any(|name| matcher.matches(name)) {
            let warning = glob.place.error(format!("no scenario or judge is called `{}`", glob.value));
            warnings.push(warning.maybe_help(suggest(glob, &all)));
        }
        scenarios.retain(|scenario| !names(scenario).iter().any(|name| matcher.matches(name)));
        for scenario in &mut *scenarios {
            scenario.retain_judges(|name| !matcher.matches(name));
        }
    }
    warnings
}

impl<'c> Study<'c> {
    /// Runs the scenarios as they are, and lists their mutants.
    pub(crate) fn plan(campaign: &'c Campaign, jobs: Option<usize>) -> Result<Self> {
        let prepare = |(number, scenario): (usize, &Scenario)| {
            let fleets = scenario.fleets.iter().enumerate().filter(|(_, fleet)| !fleet.devices.is_empty());
            let mutants = fleets.flat_map(|(at, fleet)| {
                mutate::mutants(&fleet.name, &fleet.machine).into_iter().map(move |mutant| (at, mutant))
            });
            let mut counts = RunCounts::default();
            let outcome = RunSpec::new(campaign, number, Vec::new()).execute(Some(&mut counts))?.outcome()?;
            Ok((outcome, counts, mutants.collect::<Vec<_>>()))
        };
        let prepared: Vec<Result<_>> = campaign
            .pool(jobs, campaign.scenarios.len())?
            .install(|| campaign.scenarios.par_iter().enumerate().map(prepare).collect());
        let mut study =
            Self { campaign, baselines: Vec::new(), counts: Vec::new(), candidates: Vec::new(), solving: None };
        let mut candidates: IndexMap<String, Candidate> = IndexMap::new();
        for (number, prepared) in prepared.into_iter().enumerate() {
            let (outcome, counts, mutants) = prepared?;
            study.baselines.push(outcome);
            study.counts.push(counts);
            for (fleet, mutant) in mutants {
                let candidate = candidates.entry(mutant.id.clone()).or_insert_with(|| Candidate {
                    id: mutant.id.clone(),
                    target: campaign.scenarios[number].fleets[fleet].name.to_string(),
                    operator: mutant.operator,
                    description: mutant.description.clone(),
                    mutations: Vec::new(),
                });
                candidate.mutations.push((number, Mutation::Device(fleet, Box::new(mutant))));
            }
        }
        study.candidates = candidates.into_values().chain(network::candidates(campaign, &study.baselines)).collect();
        Ok(study)
    }

    /// With no mutant in them yet.
    pub(crate) fn findings(&self, shard: Shard) -> Findings {
        let declares = self.campaign.scenarios.iter().any(|scenario| scenario.mutants.path_length.is_some());
        let describe = |(scenario, counts): (&Scenario, &RunCounts)| StudyScenario {
            name: scenario.name.clone(),
            file: scenario.file.clone(),
            path_length: if declares {
                scenario.mutants.path_length
            } else {
                Some(counts.states_entered()).filter(|states| *states > 0)
            },
        };
        let has = |judge: &Judge| self.baselines.iter().flat_map(Outcome::judgements).any(|(kind, _)| kind == *judge);
        let mutants = self.candidates.iter().filter_map(Candidate::mutant);
        let sources: BTreeMap<_, _> = mutants.map(|mutant| mutant.edit.source()).collect();
        Findings {
            mqrig_mutation: crate::judge::mutation::VERSION,
            fingerprint: self.fingerprint(),
            seed: self.campaign.seed,
            shard: shard.to_string(),
            planned: self.candidates.len(),
            judges: Judge::ALL.into_iter().filter(has).collect(),
            scenarios: self.campaign.scenarios.iter().zip(&self.counts).map(describe).collect(),
            sources: sources.into_iter().map(|(file, text)| (file.into(), text.into())).collect(),
            ..Findings::default()
        }
    }

    fn fingerprint(&self) -> String {
        let mut inputs: Vec<_> = self.campaign.inputs().collect();
        inputs.sort();
        inputs.dedup();
        let contents: Vec<Vec<u8>> = inputs.iter().map(|input| std::fs::read(input).unwrap_or_default()).collect();
        let scenarios = self.campaign.scenarios.iter().enumerate().flat_map(|(number, scenario)| {
            let faults = self.campaign.faults_of(number).into_iter().map(|fault| fault.to_string());
            faults
                .chain([scenario.name.clone(), scenario.params.to_string()])
                .chain(scenario.judge_names().map(str::to_owned))
        });
        let choices: Vec<String> =
            scenarios.chain([self.campaign.seed.to_string(), env!("CARGO_PKG_VERSION").into()]).collect();
        let budget = self.solving.as_ref().map(|solving| solving.budget.to_string());
        let words = choices.iter().chain(&budget).chain(self.candidates.iter().map(|candidate| &candidate.id));
        format!("{:016x}", crate::lang::digest(contents.iter().map(Vec::as_slice).chain(words.map(String::as_bytes))))
    }

    /// Tries the mutants with these numbers, and hands over each record as it is finished.
    pub(crate) fn run(&self, numbers: &[usize], jobs: Option<usize>, finished: impl Fn(Record) + Sync) -> Result<()> {
        let work = |worker: &mut Worker, number: &usize| {
            let record = self.try_mutant(*number, worker)?;
            if !self.campaign.is_stopped() {
                finished(record);
            }
            Ok(())
        };
        let pool = self.campaign.pool(jobs, numbers.len())?;
        // Bridged, so that they finish nearly in order and each thread makes one worker.
        let numbers = numbers.iter().take_while(|_| !self.campaign.is_stopped()).par_bridge();
        pool.install(|| numbers.try_for_each_init(|| Worker::new(self.campaign), work))
    }

    fn try_mutant(&self, number: usize, worker: &mut Worker) -> Result<Record> {
        let (candidate, mut record) = (&self.candidates[number], self.describe(number));
        for (scenario, mutation) in &candidate.mutations {
            worker.run(*scenario, mutation, &self.counts[*scenario], &mut record)?;
        }
        record.status =
            if record.caught.is_empty() && record.crash.is_none() { Status::Survived } else { Status::Killed };
        if let Some(solving) = &self.solving
            && record.status == Status::Survived
            && candidate.mutant().is_some()
        {
            let sites = candidate.mutations.iter().filter_map(|(number, mutation)| {
                let Mutation::Device(fleet, mutant) = mutation else { return None };
                let scenario = &self.campaign.scenarios[*number];
                Some(MutantSite { number: *number, scenario, fleet: &scenario.fleets[*fleet], mutant })
            });
            let (campaign, sites) = (self.campaign, &sites.collect::<Vec<_>>());
            Survivor { solving, campaign, sites, record: &mut record }.settle()?;
        }
        Ok(record)
    }

    /// A mutant that has not been tried.
    pub(crate) fn describe(&self, number: usize) -> Record {
        let candidate = &self.candidates[number];
        let mut record = Record {
            number,
            id: candidate.id.clone(),
            target: candidate.target.clone(),
            operator: candidate.operator.name(),
            description: candidate.description.clone(),
            ..Record::default()
        };
        match (&candidate.mutations[0], candidate.mutant().and_then(|mutant| mutant.edit.patch())) {
            (_, Some(patch)) => {
                record.diff = patch.diff();
                record.location = Some(patch.into());
            }
            ((scenario, Mutation::Network(fault)), _) => {
                let file = self.campaign.scenarios[*scenario].file.clone();
                record.diff = command_line(["run".into(), file, "--fault".into(), fault.to_string()]);
            }
            _ => {}
        }
        record
    }
}

impl Candidate {
    fn mutant(&self) -> Option<&Mutant> {
        if let (_, Mutation::Device(_, mutant)) = &self.mutations[0] { Some(mutant) } else { None }
    }
}
