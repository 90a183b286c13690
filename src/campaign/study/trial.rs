//! One run of a study, with or without a mutant in it.

use std::sync::atomic::AtomicBool;

use super::Seed;
use crate::campaign::{Campaign, Runner};
use crate::engine::Observer;
use crate::judge::mutation::{Crash, Names};
use crate::judge::outcome::Outcome;
use crate::lang::{Blame, Diagnostic, ErrorKind, Result};
use crate::mqtt::{End, Event, EventKind};
use crate::scenario::Scenario;

/// A mutant that sends this many times the original's messages, and this many besides, is taken to loop.
const RUNAWAY: (u64, u64) = (20, 2000);

#[derive(Default)]
pub(super) struct Measures {
    sent: u64,
    most_sent: Option<u64>,
    /// By device.
    entered: Vec<u64>,
}

pub(super) enum Ending {
    /// With the judges that failed.
    Judged(Names),
    Broke(Crash),
}

/// One thread's own copies of the scenarios, which it plants mutants in.
pub(super) struct Stage<'c> {
    campaign: &'c Campaign,
    scenarios: Vec<Option<Scenario>>,
}

impl Observer for Measures {
    fn see(&mut self, event: &Event) -> Result<()> {
        match event.kind {
            EventKind::Message(End::Sent, _) => self.sent += 1,
            EventKind::Entered(_) if self.most_sent.is_none() => {
                self.entered.resize(self.entered.len().max(event.client.id.0 + 1), 0);
                self.entered[event.client.id.0] += 1;
            }
            _ => {}
        }
        match self.is_runaway() {
            true => Err(Diagnostic::new(format!("it sends over {} times as many messages as the original", RUNAWAY.0))),
            false => Ok(()),
        }
    }
}

impl Measures {
    fn is_runaway(&self) -> bool {
        self.most_sent.is_some_and(|most| self.sent > most)
    }

    /// By the device that enters most, its first included.
    pub(super) fn states_entered(&self) -> u64 {
        self.entered.iter().copied().max().unwrap_or(0)
    }
}

pub(super) fn baseline(campaign: &Campaign, number: usize, stop: &AtomicBool) -> Result<(Outcome, Measures)> {
    let mut measures = Measures::default();
    let outcome = Runner::start(campaign, number, campaign.faults_of(number))?.play(stop, Some(&mut measures))?;
    Ok((outcome, measures))
}

impl<'c> Stage<'c> {
    pub(super) fn new(campaign: &'c Campaign) -> Self {
        Self { campaign, scenarios: vec![None; campaign.scenarios.len()] }
    }

    /// Returns also how many messages were sent.
    pub(super) fn play(
        &mut self,
        number: usize,
        seed: &Seed,
        original: &Measures,
        stop: &AtomicBool,
    ) -> Result<(Ending, u64)> {
        let scenario = self.scenarios[number].get_or_insert_with(|| self.campaign.scenarios[number].clone());
        let mut faults = self.campaign.faults_of(number);
        let mut displaced = None;
        match seed {
            Seed::Device(fleet, mutant) => {
                displaced = Some((*fleet, mutant.plant(&mut scenario.fleets[*fleet].machine)))
            }
            Seed::Network(fault) => faults.push(fault.clone()),
        }
        let mut measures = Measures { most_sent: Some(original.sent * RUNAWAY.0 + RUNAWAY.1), ..Measures::default() };
        let outcome = Runner::of(self.campaign, number, scenario, faults).and_then(|mut runner| {
            runner.run.forgo_evidence();
            runner.play(stop, Some(&mut measures))
        });
        if let Some((fleet, part)) = displaced {
            part.swap(&mut scenario.fleets[fleet].machine);
        }
        let broke = |loops, reason| Ending::Broke(Crash { scenario: number, loops, reason });
        let ending = match outcome {
            Err(error) if error.blame() == Blame::Rig => return Err(error),
            Err(error) => broke(measures.is_runaway() || error.kind() == ErrorKind::Loop, error.message().into()),
            Ok(outcome) => match outcome
                .services
                .iter()
                .find_map(|service| Some(format!("{} {}", service.name, service.complaint()?)))
            {
                Some(complaint) => broke(false, complaint),
                None => Ending::Judged(Names::failed_in(&outcome)),
            },
        };
        Ok((ending, measures.sent))
    }
}
