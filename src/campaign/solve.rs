//! Settles a mutant that a study's scenarios left alive: by a proof, by a new scenario, or by naming what is missing.

mod history;
mod witness;

use std::io::Write;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::Campaign;
use super::export::Heading;
use super::export::spelling::{literal, section};
use crate::data::{Files, Output, cannot_write};
use crate::device::Trigger;
use crate::device::mutate::Mutant;
use crate::judge::mutation::{Record, Status};
use crate::lang::{Blame, Result};
use crate::model::symbolic::{Setup, Solver, SolverVerdict, Witness, likeness};
use crate::network::Fault;
use crate::scenario::{Fleet, Purpose, Scenario, Setting};
use history::{Divergence, FleetHistory};
use witness::WitnessScenario;

/// Of the devices in a fleet whose behaviour depends on `i`, since each needs a proof of its own.
const MOST_POSITIONS: usize = 100;

/// What `mutate --solve` was given.
pub(crate) struct SolveSettings {
    /// For the scenarios that it writes.
    pub(crate) folder: PathBuf,
    pub(crate) budget: u64,
}

/// A mutant in one of the campaign's scenarios.
#[derive(Clone, Copy)]
pub(super) struct MutantSite<'s> {
    pub(super) number: usize,
    pub(super) scenario: &'s Scenario,
    pub(super) fleet: &'s Fleet,
    pub(super) mutant: &'s Mutant,
}

/// Whether a mutant behaves as the original does.
enum Equivalence<'s> {
    Equivalent,
    /// For the device at this position in its fleet.
    Differs(MutantSite<'s>, usize, Box<Witness>),
    Unknown(String),
}

/// A mutant that no scenario killed.
pub(super) struct Survivor<'c> {
    pub(super) solving: &'c SolveSettings,
    pub(super) campaign: &'c Campaign,
    /// All that it was tried in.
    pub(super) sites: &'c [MutantSite<'c>],
    pub(super) record: &'c mut Record,
}

fn missing_judge(place: &str, difference: &Divergence) -> (Status, String) {
    (Status::Survived, format!("a judge is missing: {place}, {}, and no judge looks at that", difference.words))
}

impl<'c> Survivor<'c> {
    /// Compares the mutant with the original as a lone device, with the parameters of each scenario.
    fn compare(&self) -> Equivalence<'c> {
        let (mut seen, mut unproved) = (FxHashSet::default(), None);
        for site in self.sites {
            let (original, count) = (&site.fleet.machine, site.fleet.devices.len());
            let (mutated, (likeness, has_position)) = (site.mutant.apply(original), likeness(original));
            if has_position && count > MOST_POSITIONS {
                unproved.get_or_insert(format!(
                    "the devices use `i`, and only the first {MOST_POSITIONS} were proved alike"
                ));
            }
            let positions = 0..if has_position { count.min(MOST_POSITIONS) } else { 1 };
            for position in positions.filter(|position| seen.insert((likeness.clone(), *position))) {
                let (messages, budget) = (&site.scenario.messages, self.solving.budget);
                let setup = Setup { messages, is_device: true, position, budget, captures: &[] };
                match Solver::new(original, &mutated, setup).map_or_else(|verdict| verdict, |solver| solver.conforms())
                {
                    SolverVerdict::Holds => {}
                    SolverVerdict::Fails(witness) => return Equivalence::Differs(*site, position, witness),
                    SolverVerdict::Unknown(reason) => {
                        unproved.get_or_insert(reason);
                        break;
                    }
                }
            }
        }
        unproved.map_or(Equivalence::Equivalent, Equivalence::Unknown)
    }

    pub(super) fn settle(mut self) -> Result<()> {
        let (status, reason) = self.decide()?;
        (self.record.status, self.record.reason) = (status, Some(reason));
        Ok(())
    }

    fn decide(&mut self) -> Result<(Status, String)> {
        let answer = self.compare();
        match &answer {
            Equivalence::Equivalent => {
                return Ok((Status::Equivalent, "no inputs in range make it send or show anything else".into()));
            }
            Equivalence::Differs(_, _, witness) => {
                self.record.witness = Some(witness.words().into_iter().map(Into::into).collect())
            }
            Equivalence::Unknown(_) => {}
        }
        let simulated = self.sites.iter().filter(|site| !site.scenario.is_open());
        for site in simulated.clone().filter(|site| site.scenario.case.is_none()) {
            if let Some(fault) = self.try_faults(site)? {
                let reason = format!("the judges of `{}` catch it under `{fault}`", site.scenario.name);
                return Ok((Status::Killed, reason));
            }
        }
        for site in simulated {
            let faults = self.campaign.faults_of(site.number);
            let (original, mutated) =
                (self.run(site.scenario, site, false, &faults)?, self.run(site.scenario, site, true, &faults)?);
            let difference = original.difference(&mutated, |topic| self.is_heard(topic));
            // Where only a payload differs, the inputs are there already and so is the message.
            if let Some(difference) =
                difference.filter(|it| it.is_unheard || it.is_in_content || matches!(answer, Equivalence::Unknown(_)))
            {
                return Ok(missing_judge(&format!("in `{}`", site.scenario.name), &difference));
            }
        }
        match answer {
            Equivalence::Differs(site, position, witness) => self.try_witness(&site, position, &witness),
            Equivalence::Unknown(reason) => Ok((Status::Unknown, reason)),
            Equivalence::Equivalent => unreachable!("it has been reported"),
        }
    }

    /// Whether a monitor watches the topic, or a device or a service may act on it.
    fn is_heard(&self, topic: &str) -> bool {
        self.sites.iter().any(|MutantSite { scenario, .. }| {
            let mut rules = scenario.fleets.iter().flat_map(|fleet| &fleet.machine.rules);
            scenario.is_live()
                || scenario.watched_topics().iter().any(|filter| filter.matches(topic))
                || rules.any(|rule| matches!(&*rule.trigger, Trigger::Received { pattern, .. } if pattern.shape().matches(topic)))
        })
    }

    fn run(
        &mut self,
        scenario: &Scenario,
        site: &MutantSite,
        is_mutated: bool,
        faults: &[Fault],
    ) -> Result<FleetHistory> {
        self.record.executions += 1;
        let mut scenario = scenario.clone();
        if is_mutated && let Some(fleet) = scenario.fleets.iter_mut().find(|fleet| fleet.name == site.fleet.name) {
            site.mutant.plant(&mut fleet.machine);
        }
        let (seed, faults, stop) = (self.campaign.seed, faults.to_vec(), self.campaign.stop.clone());
        let campaign = Campaign { seed, faults, stop, no_faults: true, ..Campaign::of(vec![scenario]) };
        FleetHistory::of(&campaign, &site.fleet.name)
    }

    /// Looks for a fault that the original tolerates and the mutant does not, by the scenario's own judges.
    fn try_faults(&mut self, site: &MutantSite) -> Result<Option<Fault>> {
        let name = &site.fleet.name;
        let texts = [format!("duplicate to {name}"), format!("drop first 1 to {name}")];
        for fault in texts.iter().filter_map(|text| text.parse::<Fault>().ok()) {
            let faults = [&self.campaign.faults_of(site.number)[..], std::slice::from_ref(&fault)].concat();
            if self.run(site.scenario, site, true, &faults)?.passes()
                || !self.run(site.scenario, site, false, &faults)?.passes()
            {
                continue;
            }
            let mut lines = self.heading(site, &format!("{}, with {fault}", site.scenario.name), None)?;
            let added = self.campaign.faults.iter().chain([&fault]);
            lines.extend(section("faults:", added.map(|fault| format!("- {}", literal(&fault.to_string())))));
            if self.confirm(site, &lines)?.is_ok() {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    /// Gives the witness to the device alone, and expects of it what the original then does.
    fn try_witness(&mut self, site: &MutantSite, position: usize, witness: &Witness) -> Result<(Status, String)> {
        let unknown =
            |why: &str| Ok((Status::Unknown, format!("{}, but no scenario could show that: {why}", witness.reason)));
        let body = WitnessScenario::of(site.scenario, site.fleet, position, &witness.inputs);
        let name = format!("{} alone, against {}", site.fleet.name, self.record.id);
        let heading = self.heading(site, &name, Some(body.duration))?;
        let draft = match self.load(&[&heading[..], &body.lines(None)].concat())? {
            Ok(draft) => draft,
            Err(why) => return unknown(&why),
        };
        let original = self.run(&draft, site, false, &draft.faults)?.of_client(body.client);
        let mutated = self.run(&draft, site, true, &draft.faults)?.of_client(body.client);
        let difference = original.difference(&mutated, |topic| self.is_heard(topic));
        if let Some(difference) = difference.filter(|it| it.is_unheard && mutated.crash().is_none()) {
            return Ok(missing_judge("after the witness", &difference));
        }
        if let Err(why) = self.confirm(site, &[heading, body.lines(Some((&original, &mutated)))].concat())? {
            return unknown(&why);
        }
        Ok((Status::Killed, format!("after the witness's last input, {}", witness.reason.trim_start_matches("here "))))
    }

    fn heading(&self, site: &MutantSite, name: &str, duration: Option<crate::lang::Duration>) -> Result<Vec<String>> {
        let folder = &self.solving.folder;
        std::fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
        let Record { id, description, .. } = &*self.record;
        let comment =
            format!("Written by `mqrig mutate --solve`. It kills {id}, in which\n{}", description.replace('\n', " "));
        let is_of_case =
            |it: &Setting| site.scenario.case.as_ref().is_some_and(|case| case.contains(&format!("{}=", it.name)));
        let of_case = Setting::all_in(&site.scenario.params).into_iter().filter(is_of_case);
        let settings: Vec<Setting> = of_case.chain(self.campaign.settings.clone()).collect();
        Heading { system: site.scenario, settings: &settings, folder, parts: &[] }.lines(&comment, name, duration, None)
    }

    /// Loads a scenario from a hidden file where it is to be saved. The inner error is why it does not load.
    fn load(&self, lines: &[String]) -> Result<Result<Scenario, String>> {
        let folder = &self.solving.folder;
        let unwritable = |error| cannot_write(folder, &error);
        let mut draft = tempfile::Builder::new().prefix(".mqrig-").tempfile_in(folder).map_err(unwritable)?;
        draft.write_all(text(lines).as_bytes()).map_err(unwritable)?;
        match Scenario::load(draft.path(), &[], Purpose::Run, Files::default()) {
            Err(error) if error.blame() == Blame::Rig => Err(error),
            loaded => Ok(loaded.map_err(|error| error.message().into())),
        }
    }

    /// Saves the scenario if it passes on the original and fails on the mutant, and otherwise says why not.
    fn confirm(&mut self, site: &MutantSite, lines: &[String]) -> Result<Result<(), String>> {
        let scenario = match self.load(lines)? {
            Ok(scenario) => scenario,
            Err(why) => return Ok(Err(why)),
        };
        let original = self.run(&scenario, site, false, &scenario.faults)?;
        let mutated = self.run(&scenario, site, true, &scenario.faults)?;
        if !original.passes() {
            return Ok(Err(original.crash().unwrap_or("the original does not pass it").into()));
        }
        if mutated.crash().is_none() && !mutated.failed().has(None) {
            return Ok(Err("the mutant passes it".into()));
        }
        let path = self.solving.folder.join(format!("{}.yaml", self.record.id));
        Output::create(&path, self.campaign.inputs())?.put(text(lines).as_bytes())?;
        (self.record.killed_by, self.record.solution) = (mutated.failed(), Some(path.display().to_string()));
        Ok(Ok(()))
    }
}

fn text(lines: &[String]) -> String {
    lines.join("\n") + "\n"
}
