//! Settles a mutant that a study's scenarios left alive: by a proof, by a new scenario, or by naming what is missing.

mod script;
mod take;

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashSet;

use super::Campaign;
use super::export::Heading;
use super::export::spelling::literal;
use crate::data::files::Files;
use crate::data::output::{Output, cannot_write};
use crate::device::machine::Trigger;
use crate::device::mutate::Mutant;
use crate::judge::mutation::{Record, Status};
use crate::lang::{Blame, Result};
use crate::model::symbolic::{Setup, Solver, Verdict, Witness, likeness};
use crate::network::Fault;
use crate::scenario::{Fleet, Purpose, Scenario, Setting};
use script::Script;
use take::{Difference, Take};

/// Of the devices in a fleet whose behaviour depends on `i`, since each needs a proof of its own.
const MOST_POSITIONS: usize = 100;

pub(crate) struct Solving {
    /// For the scenarios that it writes.
    pub(crate) folder: PathBuf,
    pub(crate) budget: u64,
}

/// A mutant in one of the campaign's scenarios.
#[derive(Clone, Copy)]
pub(super) struct Site<'s> {
    pub(super) number: usize,
    pub(super) scenario: &'s Scenario,
    pub(super) fleet: &'s Fleet,
    pub(super) mutant: &'s Mutant,
}

enum Answer<'s> {
    Equivalent,
    /// For the device at this position in its fleet.
    Differs(Site<'s>, usize, Box<Witness>),
    Unknown(String),
}

struct Case<'c> {
    solving: &'c Solving,
    campaign: &'c Campaign,
    sites: &'c [Site<'c>],
    record: &'c mut Record,
    stop: &'c AtomicBool,
}

impl Solving {
    /// `record` is that of a survivor, and `sites` are all that it was tried in.
    pub(super) fn settle(
        &self,
        campaign: &Campaign,
        sites: &[Site],
        record: &mut Record,
        stop: &AtomicBool,
    ) -> Result<()> {
        let (status, reason) = Case { solving: self, campaign, sites, record, stop }.settle()?;
        (record.status, record.reason) = (status, Some(reason));
        Ok(())
    }

    /// As a device, with the parameters of each scenario.
    fn ask<'s>(&self, sites: &[Site<'s>]) -> Answer<'s> {
        let (mut seen, mut doubt) = (FxHashSet::default(), None);
        for site in sites {
            let (original, count) = (&site.fleet.machine, site.fleet.devices.len());
            let (mutated, (likeness, has_position)) = (site.mutant.apply(original), likeness(original));
            if has_position && count > MOST_POSITIONS {
                doubt = doubt
                    .or(Some(format!("the devices use `i`, and only the first {MOST_POSITIONS} were proved alike")));
            }
            let positions = 0..if has_position { count.min(MOST_POSITIONS) } else { 1 };
            for position in positions.filter(|position| seen.insert((likeness.clone(), *position))) {
                let setup = Setup {
                    messages: &site.scenario.messages,
                    is_device: true,
                    position,
                    budget: self.budget,
                    captures: &[],
                };
                match Solver::new(original, &mutated, setup).map_or_else(|verdict| verdict, |solver| solver.conforms())
                {
                    Verdict::Holds => {}
                    Verdict::Fails(witness) => return Answer::Differs(*site, position, witness),
                    Verdict::Unknown(reason) => {
                        doubt = doubt.or(Some(reason));
                        break;
                    }
                }
            }
        }
        doubt.map_or(Answer::Equivalent, Answer::Unknown)
    }
}

fn missing(place: &str, difference: &Difference) -> (Status, String) {
    (Status::Survived, format!("a judge is missing: {place}, {}, and no judge looks at that", difference.words))
}

impl<'c> Case<'c> {
    fn settle(&mut self) -> Result<(Status, String)> {
        let answer = self.solving.ask(self.sites);
        match &answer {
            Answer::Equivalent => {
                return Ok((Status::Equivalent, "no inputs in range make it send or show anything else".into()));
            }
            Answer::Differs(_, _, witness) => self.record.witness = Some(witness.words().into()),
            Answer::Unknown(_) => {}
        }
        let simulated = self.sites.iter().filter(|site| !site.scenario.is_open());
        for site in simulated.clone().filter(|site| site.scenario.case.is_none()) {
            if let Some(fault) = self.try_faults(site)? {
                return Ok((
                    Status::Killed,
                    format!("the judges of `{}` catch it under `{fault}`", site.scenario.name),
                ));
            }
        }
        for site in simulated {
            let faults = self.campaign.faults_of(site.number);
            let (original, mutated) =
                (self.play(site.scenario, site, false, &faults)?, self.play(site.scenario, site, true, &faults)?);
            let difference = original.difference(&mutated, |topic| self.is_heard(topic));
            // Where only a payload differs, the inputs are there already and so is the message.
            if let Some(difference) =
                difference.filter(|it| it.is_unheard || it.is_in_content || matches!(answer, Answer::Unknown(_)))
            {
                return Ok(missing(&format!("in `{}`", site.scenario.name), &difference));
            }
        }
        match answer {
            Answer::Differs(site, position, witness) => self.try_witness(&site, position, &witness),
            Answer::Unknown(reason) => Ok((Status::Unknown, reason)),
            Answer::Equivalent => unreachable!("it has been reported"),
        }
    }

    /// Whether a monitor watches the topic, or a device or a service may act on it.
    fn is_heard(&self, topic: &str) -> bool {
        self.sites.iter().any(|Site { scenario, .. }| {
            let mut rules = scenario.fleets.iter().flat_map(|fleet| &fleet.machine.rules);
            scenario.is_live()
                || scenario.watched_topics().iter().any(|filter| filter.matches(topic))
                || rules.any(|rule| matches!(&*rule.trigger, Trigger::Received { pattern, .. } if pattern.shape().matches(topic)))
        })
    }

    fn play(&mut self, scenario: &Scenario, site: &Site, is_mutated: bool, faults: &[Fault]) -> Result<Take> {
        self.record.executions += 1;
        Take::of(scenario, &site.fleet.name, is_mutated.then_some(site.mutant), faults, self.campaign.seed, self.stop)
    }

    /// Looks for a fault that the original stands and the mutant does not, by the scenario's own judges.
    fn try_faults(&mut self, site: &Site) -> Result<Option<Fault>> {
        let name = &site.fleet.name;
        for fault in [format!("duplicate to {name}"), format!("drop first 1 to {name}")]
            .iter()
            .filter_map(|it| it.parse::<Fault>().ok())
        {
            let faults = [&self.campaign.faults_of(site.number)[..], std::slice::from_ref(&fault)].concat();
            if self.play(site.scenario, site, true, &faults)?.passes()
                || !self.play(site.scenario, site, false, &faults)?.passes()
            {
                continue;
            }
            let mut lines = self.heading(site, &format!("{}, with {fault}", site.scenario.name), None)?;
            lines.push("\nfaults:".into());
            lines.extend(
                self.campaign.faults.iter().chain([&fault]).map(|fault| format!("  - {}", literal(&fault.to_string()))),
            );
            if self.confirm(site, &lines)?.is_ok() {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    /// Gives the witness to the device alone, and expects of it what the original then does.
    fn try_witness(&mut self, site: &Site, position: usize, witness: &Witness) -> Result<(Status, String)> {
        let unknown =
            |why: &str| Ok((Status::Unknown, format!("{}, but no scenario could show that: {why}", witness.reason)));
        let script = Script::of(site.scenario, site.fleet, position, &witness.inputs);
        let heading = self.heading(
            site,
            &format!("{} alone, against {}", site.fleet.name, self.record.id),
            Some(script.duration()),
        )?;
        let draft = match self.load(&[&heading[..], &script.lines(None)].concat())? {
            Ok(draft) => draft,
            Err(why) => return unknown(&why),
        };
        let original = self.play(&draft, site, false, &draft.faults)?.of_client(script.client());
        let mutated = self.play(&draft, site, true, &draft.faults)?.of_client(script.client());
        let difference = original.difference(&mutated, |topic| self.is_heard(topic));
        if let Some(difference) = difference.filter(|difference| difference.is_unheard && mutated.crash().is_none()) {
            return Ok(missing("after the witness", &difference));
        }
        match self.confirm(site, &[heading, script.lines(Some((&original, &mutated)))].concat())? {
            Ok(()) => Ok((
                Status::Killed,
                format!("after the witness's last input, {}", witness.reason.trim_start_matches("here ")),
            )),
            Err(why) => unknown(&why),
        }
    }

    fn heading(&self, site: &Site, name: &str, duration: Option<crate::lang::Duration>) -> Result<Vec<String>> {
        let folder = &self.solving.folder;
        std::fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
        let Record { id, description, .. } = &*self.record;
        let comment =
            format!("Written by `mqrig mutate --solve`. It kills {id}, in which\n{}", description.replace('\n', " "));
        let is_of_case =
            |it: &Setting| site.scenario.case.as_ref().is_some_and(|case| case.contains(&format!("{}=", it.name)));
        let settings: Vec<Setting> = Setting::all_in(&site.scenario.params)
            .into_iter()
            .filter(is_of_case)
            .chain(self.campaign.settings.clone())
            .collect();
        Heading { system: site.scenario, settings: &settings, folder, parts: &[] }.lines(&comment, name, duration, None)
    }

    /// Loads a scenario from a hidden file where it is to be saved. The inner error is why it does not load.
    fn load(&self, lines: &[String]) -> Result<Result<Scenario, String>> {
        let folder = &self.solving.folder;
        let draft = tempfile::Builder::new().prefix(".mqrig-").tempfile_in(folder);
        let draft = draft.and_then(|mut draft| draft.write_all(text(lines).as_bytes()).map(|()| draft));
        let draft = draft.map_err(|error| cannot_write(folder, &error))?;
        match Scenario::load(draft.path(), &[], Purpose::Run, Files::default()) {
            Err(error) if error.blame() == Blame::Rig => Err(error),
            loaded => Ok(loaded.map_err(|error| error.message().into())),
        }
    }

    /// Saves the scenario if it passes on the original and fails on the mutant, and otherwise says why not.
    fn confirm(&mut self, site: &Site, lines: &[String]) -> Result<Result<(), String>> {
        let scenario = match self.load(lines)? {
            Ok(scenario) => scenario,
            Err(why) => return Ok(Err(why)),
        };
        let original = self.play(&scenario, site, false, &scenario.faults)?;
        let mutated = self.play(&scenario, site, true, &scenario.faults)?;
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
