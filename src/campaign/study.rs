//! A mutation study: every mutant against every scenario.

mod code;
mod file;
mod network;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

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
use code::{CodeMutant, CodeRunner};
use worker::{RunCounts, Worker};

pub(crate) use code::{Code, CodeChoice};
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
    /// If there is any, only that is mutated.
    code: Option<Code>,
    /// Whether a mutant is tried in every scenario, even once it has been killed.
    pub(crate) is_full: bool,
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
    Code(Arc<CodeMutant>),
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
    fn empty(campaign: &'c Campaign) -> Self {
        let (baselines, counts, candidates) = Default::default();
        Self { campaign, baselines, counts, candidates, solving: None, code: None, is_full: true }
    }

    /// Runs the scenarios on an unchanged copy of the code.
    pub(crate) fn plan_code(campaign: &'c Campaign, mut code: Code, jobs: Option<usize>) -> Result<Self> {
        let candidates = std::mem::take(&mut code.candidates);
        let mut runner = CodeRunner::new(campaign, &code)?;
        runner.plant(None)?.map_err(|error| error.context("with no mutant in it"))?;
        let run = |number| {
            let mut counts = RunCounts::timed();
            Ok((runner.execute(number, None, &mut counts)?.outcome()?, counts))
        };
        let runs: Vec<Result<_>> = campaign
            .pool(jobs, campaign.scenarios.len())?
            .install(|| (0..campaign.scenarios.len()).into_par_iter().map(run).collect());
        let (baselines, counts) = runs.into_iter().collect::<Result<_>>()?;
        drop(runner);
        Ok(Self { baselines, counts, candidates, code: Some(code), is_full: false, ..Self::empty(campaign) })
    }

    /// Refuses code that the services do not run.
    pub(crate) fn check_code(&self) -> Result<()> {
        let Some(code) = &self.code else { return Ok(()) };
        CodeRunner::new(self.campaign, code)?.check_files_are_used(&self.counts)
    }

    /// Runs the scenarios as they are, and lists the mutants of their devices and their network.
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
        let mut study = Self::empty(campaign);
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

    /// A warning for each mark that names no mutant.
    pub(crate) fn stale_marks(&self, study_file: &StudyFile) -> Vec<Diagnostic> {
        // One study file holds the marks of devices and of code, and a study is of only one or the other.
        let is_of_service = |id: &str| {
            let clients = self.campaign.scenarios.iter().flat_map(|scenario| &scenario.clients);
            let mut services = clients.filter(|client| client.role.service().is_some());
            services.any(|service| id.strip_prefix(service.kind.as_str()).is_some_and(|rest| rest.starts_with('-')))
        };
        let help = match self.code {
            Some(_) => "remove the mark, unless it is for a file that this study leaves out",
            None => "what it changes has been edited; remove the mark",
        };
        let mut warnings = Vec::new();
        for (id, _) in &study_file.marks.0 {
            if is_of_service(id) == self.code.is_some() && self.candidates.iter().all(|known| known.id != id.value) {
                warnings.push(id.place.error("there is no longer such a mutant").help(help));
            }
        }
        warnings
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
        let sources: BTreeMap<_, _> = mutants.map(|mutant| mutant.edit.source()).chain(self.code_sources()).collect();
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

    /// Each file's name and text.
    fn code_sources(&self) -> impl Iterator<Item = (&str, &str)> {
        self.code.iter().flat_map(|code| &code.files).map(|file| (file.name.as_str(), file.text.as_str()))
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
        let mut of_code: Vec<String> = self.code_sources().map(|(_, text)| text.to_owned()).collect();
        of_code.extend(self.code.iter().map(|code| format!("{:?} {}", code.build, self.is_full)));
        // A patch's id is made from its name alone.
        let patches = (0..self.candidates.len()).filter(|at| self.candidates[*at].operator == MutationOperator::Patch);
        of_code.extend(patches.map(|at| self.describe(at).diff));
        let words =
            choices.iter().chain(&budget).chain(&of_code).chain(self.candidates.iter().map(|candidate| &candidate.id));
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
        // More threads than cores would each need a build, and would finish their mutants only late and all together.
        let waits = self.campaign.scenarios.iter().any(|scenario| self.campaign.is_on_wall(scenario));
        let is_busy = self.code.as_ref().is_some_and(|code| code.build.is_some() || !waits);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = self.campaign.pool(jobs.or(is_busy.then_some(cores)), numbers.len())?;
        // Bridged, so that they finish nearly in order and each thread makes one worker.
        let numbers = numbers.iter().take_while(|_| !self.campaign.is_stopped()).par_bridge();
        pool.install(|| numbers.try_for_each_init(|| Worker::new(self.campaign, self.code.as_ref()), work))
    }

    fn try_mutant(&self, number: usize, worker: &mut Worker) -> Result<Record> {
        let (candidate, mut record) = (&self.candidates[number], self.describe(number));
        worker.prepare(candidate, &mut record)?;
        let is_built = record.crash.is_none();
        for (scenario, mutation) in &candidate.mutations {
            let is_dead = !record.caught.is_empty() || record.crash.is_some();
            if is_built && (self.is_full || !is_dead) && !self.campaign.is_stopped() {
                worker.run(*scenario, mutation, &self.counts[*scenario], &mut record)?;
            } else {
                record.skipped.push(*scenario);
            }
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
            ((_, Mutation::Code(mutant)), _) => {
                for (file, change) in &mutant.0 {
                    let Some(patch) = self.code.as_ref().map(|code| change.patch(&code.files[*file])) else { continue };
                    record.diff += &patch.diff();
                    record.excerpt.clone_from(&change.excerpt);
                    record.location.get_or_insert(patch.into());
                }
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
