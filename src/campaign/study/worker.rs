//! Runs a scenario with a mutant in it, and notes what became of the mutant.

use super::Mutation;
use crate::campaign::{Campaign, RunSpec};
use crate::engine::Observer;
use crate::judge::mutation::{Crash, Names, Record};
use crate::lang::{Diagnostic, ErrorKind, Result};
use crate::mqtt::{End, Event, EventKind};
use crate::network::Fault;
use crate::scenario::Scenario;

/// A mutant that sends this many times the original's messages, and the margin besides, is taken to loop.
const RUNAWAY_FACTOR: u64 = 20;
const RUNAWAY_MARGIN: u64 = 2000;

/// Counts the messages sent and the states entered in a run.
#[derive(Default)]
pub(super) struct RunCounts {
    sent: u64,
    most_sent: Option<u64>,
    /// By device.
    entered: Vec<u64>,
}

/// One thread's own copies of the scenarios, which it plants mutants in.
pub(super) struct Worker<'c> {
    campaign: &'c Campaign,
    scenarios: Vec<Option<Scenario>>,
}

impl Observer for RunCounts {
    fn see(&mut self, event: &Event) -> Result<()> {
        match event.kind {
            EventKind::Message(End::Sent, _) => self.sent += 1,
            EventKind::Entered(_) if self.most_sent.is_none() => {
                self.entered.resize(self.entered.len().max(event.client.id.0 + 1), 0);
                self.entered[event.client.id.0] += 1;
            }
            _ => {}
        }
        if self.most_sent.is_some_and(|most| self.sent > most) {
            let message = format!("it sends over {RUNAWAY_FACTOR} times as many messages as the original");
            return Err(Diagnostic::new(message).of_kind(ErrorKind::Loop));
        }
        Ok(())
    }
}

impl RunCounts {
    /// The most that any one device entered, its first state included.
    pub(super) fn states_entered(&self) -> u64 {
        self.entered.iter().copied().max().unwrap_or(0)
    }
}

impl<'c> Worker<'c> {
    pub(super) fn new(campaign: &'c Campaign) -> Self {
        Self { campaign, scenarios: vec![None; campaign.scenarios.len()] }
    }

    /// Tries the mutant in the `number`th scenario, and adds the result to `record`.
    pub(super) fn run(
        &mut self,
        number: usize,
        mutation: &Mutation,
        original: &RunCounts,
        record: &mut Record,
    ) -> Result<()> {
        let scenario = self.scenarios[number].get_or_insert_with(|| self.campaign.scenarios[number].clone());
        let (added, displaced) = match mutation {
            Mutation::Device(fleet, mutant) => {
                (Vec::new(), Some((*fleet, mutant.plant(&mut scenario.fleets[*fleet].machine))))
            }
            Mutation::Network(fault) => (vec![Fault::clone(fault)], None),
        };
        let most_sent = Some(original.sent * RUNAWAY_FACTOR + RUNAWAY_MARGIN);
        let mut counts = RunCounts { most_sent, ..RunCounts::default() };
        let spec = RunSpec { scenario, gathers_evidence: false, ..RunSpec::new(self.campaign, number, added) };
        let execution = spec.execute(Some(&mut counts));
        if let Some((fleet, part)) = displaced {
            part.swap(&mut scenario.fleets[fleet].machine);
        }
        record.executions += 1;
        record.messages += counts.sent;
        let (loops, reason) = match execution?.outcome_or_crash()? {
            Err(error) => (error.kind() == ErrorKind::Loop, error.message().into()),
            Ok(outcome) => match outcome.services.iter().find_map(|it| Some((&it.name, it.complaint()?))) {
                Some((service, complaint)) => (false, format!("{service} {complaint}")),
                None => {
                    record.add_catch(number, Names::failed_in(&outcome));
                    return Ok(());
                }
            },
        };
        record.crash.get_or_insert(Crash { scenario: number, loops, reason });
        Ok(())
    }
}
