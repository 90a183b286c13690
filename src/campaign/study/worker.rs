//! Runs a scenario with a mutant in it, and notes what became of the mutant.

use std::time::{Duration as Wall, Instant};

use super::code::{Code, CodeRunner};
use super::{Candidate, Mutation};
use crate::campaign::execute::Execution;
use crate::campaign::{Campaign, RunSpec};
use crate::engine::Observer;
use crate::judge::mutation::{Crash, Names, Record};
use crate::judge::{Outcome, Verdict};
use crate::lang::{Diagnostic, ErrorKind, Result};
use crate::mqtt::{End, Event, EventKind};
use crate::network::Fault;
use crate::scenario::Scenario;

/// A mutant that sends this many times the original's messages, and the margin besides, is taken to loop.
const RUNAWAY_FACTOR: u64 = 20;
const RUNAWAY_MARGIN: u64 = 2000;
/// So is mutated code that takes this many times as long on the wall.
const SLOW_FACTOR: u32 = 10;
const SLOW_MARGIN: Wall = Wall::from_secs(20);

/// Counts the messages sent and the states entered in a run.
#[derive(Default)]
pub(super) struct RunCounts {
    sent: u64,
    most_sent: Option<u64>,
    /// By device.
    entered: Vec<u64>,
    /// From its first event to its last, on the wall.
    span: Option<(Instant, Instant)>,
    is_timed: bool,
}

/// One thread's own copies of the scenarios and the code, which it plants mutants in.
pub(super) struct Worker<'c> {
    campaign: &'c Campaign,
    scenarios: Vec<Option<Scenario>>,
    code: Option<&'c Code>,
    code_runner: Option<CodeRunner<'c>>,
}

impl Observer for RunCounts {
    fn see(&mut self, event: &Event) -> Result<()> {
        if self.is_timed {
            let now = Instant::now();
            self.span.get_or_insert((now, now)).1 = now;
        }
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
    pub(super) fn timed() -> Self {
        Self { is_timed: true, ..Self::default() }
    }

    /// How long a mutant of this run may take.
    pub(super) fn longest(&self) -> Wall {
        self.span.map_or(Wall::ZERO, |(first, last)| last - first) * SLOW_FACTOR + SLOW_MARGIN
    }

    /// The most that any one device entered, its first state included.
    pub(super) fn states_entered(&self) -> u64 {
        self.entered.iter().copied().max().unwrap_or(0)
    }
}

impl<'c> Worker<'c> {
    pub(super) fn new(campaign: &'c Campaign, code: Option<&'c Code>) -> Self {
        Self { campaign, scenarios: vec![None; campaign.scenarios.len()], code, code_runner: None }
    }

    /// Gets the mutant's code ready, if it has any. If that does not build, `record` says so.
    pub(super) fn prepare(&mut self, candidate: &Candidate, record: &mut Record) -> Result<()> {
        let (Some(code), (scenario, Mutation::Code(mutant))) = (self.code, &candidate.mutations[0]) else {
            return Ok(());
        };
        let runner = match &mut self.code_runner {
            Some(runner) => runner,
            none => none.insert(CodeRunner::new(self.campaign, code)?),
        };
        if let Err(error) = runner.plant(Some(mutant))? {
            record.crash = Some(Crash { scenario: *scenario, loops: false, reason: error.message().into() });
        }
        Ok(())
    }

    /// Tries the mutant in the `number`th scenario, and adds the result to `record`.
    pub(super) fn run(
        &mut self,
        number: usize,
        mutation: &Mutation,
        original: &RunCounts,
        record: &mut Record,
    ) -> Result<()> {
        let most_sent = Some(original.sent * RUNAWAY_FACTOR + RUNAWAY_MARGIN);
        let mut counts = RunCounts { most_sent, ..RunCounts::default() };
        let execution = match (mutation, &self.code_runner) {
            (Mutation::Code(_), Some(runner)) => runner.execute(number, Some(original.longest()), &mut counts),
            _ => self.execute(number, mutation, &mut counts),
        };
        record.executions += 1;
        record.messages += counts.sent;
        let (loops, reason) = match execution?.outcome_or_crash()? {
            Err(error) => (error.kind() == ErrorKind::Loop, error.message().into()),
            Ok(outcome) => match breakdown(&outcome) {
                Some(breakdown) => breakdown,
                None => {
                    record.add_catch(number, Names::failed_in(&outcome));
                    return Ok(());
                }
            },
        };
        record.crash.get_or_insert(Crash { scenario: number, loops, reason });
        Ok(())
    }

    fn execute(&mut self, number: usize, mutation: &Mutation, counts: &mut RunCounts) -> Result<Execution> {
        let scenario = self.scenarios[number].get_or_insert_with(|| self.campaign.scenarios[number].clone());
        let (added, displaced) = match mutation {
            Mutation::Device(fleet, mutant) => {
                (Vec::new(), Some((*fleet, mutant.plant(&mut scenario.fleets[*fleet].machine))))
            }
            Mutation::Network(fault) => (vec![Fault::clone(fault)], None),
            Mutation::Code(_) => (Vec::new(), None),
        };
        let spec = RunSpec { scenario, gathers_evidence: false, ..RunSpec::new(self.campaign, number, added) };
        let execution = spec.execute(Some(counts));
        if let Some((fleet, part)) = displaced {
            part.swap(&mut scenario.fleets[fleet].machine);
        }
        execution
    }
}

/// Whether it loops, and how a run that was judged broke down all the same, if it did.
fn breakdown(outcome: &Outcome) -> Option<(bool, String)> {
    if let Some(crash) = outcome.crash() {
        return Some((false, crash));
    }
    let is_stuck = !outcome.complete && outcome.verdict() != Verdict::Fail;
    is_stuck.then(|| (true, format!("it takes over {SLOW_FACTOR} times as long as the original")))
}
