//! The one way to execute a run to its end, and to say how it ended.

use super::{Campaign, Runner};
use crate::engine::Observer;
use crate::judge::Outcome;
use crate::lang::{Blame, Diagnostic, Result};
use crate::network::Fault;
use crate::scenario::Scenario;

/// One run of a campaign's scenario, and how it differs from the plain run.
pub(crate) struct RunSpec<'c> {
    pub(super) campaign: &'c Campaign,
    pub(super) number: usize,
    /// The `number`th scenario, or a copy of it that holds a mutant.
    pub(super) scenario: &'c Scenario,
    /// Besides the scenario's faults and the campaign's.
    pub(super) added: Vec<Fault>,
    pub(super) seed: u64,
    /// A run is faster without.
    pub(super) gathers_evidence: bool,
}

/// How a run ended.
pub(super) enum Execution {
    /// It reached its end, or was stopped.
    Judged(Box<Outcome>),
    /// The scenario could not start, as when a variable begins out of its range.
    Invalid(Diagnostic),
    /// The scenario broke down on the way.
    Crashed(Diagnostic),
    /// The rig could not go on.
    Aborted(Diagnostic),
}

impl<'c> RunSpec<'c> {
    pub(crate) fn new(campaign: &'c Campaign, number: usize, added: Vec<Fault>) -> Self {
        let scenario = &campaign.scenarios[number];
        Self { campaign, number, scenario, added, seed: campaign.seed, gathers_evidence: true }
    }

    pub(super) fn faults(&self) -> Vec<Fault> {
        [&self.campaign.faults_of(self.number)[..], &self.added].concat()
    }

    /// It is an error if the rig cannot start the run.
    pub(super) fn execute(&self, observer: Option<&mut dyn Observer>) -> Result<Execution> {
        let mut runner = match Runner::with_faults(self, self.faults()) {
            Ok(runner) => runner,
            Err(error) if error.blame() == Blame::Input => return Ok(Execution::Invalid(error)),
            Err(error) => return Err(error),
        };
        if !self.gathers_evidence {
            runner.run.forgo_evidence();
        }
        Ok(match runner.play(observer) {
            Ok(outcome) => Execution::Judged(Box::new(outcome)),
            Err(error) if error.blame() == Blame::Input => Execution::Crashed(error),
            Err(error) => Execution::Aborted(error),
        })
    }
}

impl Execution {
    /// For a run that ought not to break down.
    pub(super) fn outcome(self) -> Result<Outcome> {
        self.outcome_or_crash()?
    }

    /// For a run that may break down, as a mutant's may. The inner error is why it did.
    pub(super) fn outcome_or_crash(self) -> Result<Result<Outcome>> {
        match self {
            Self::Judged(outcome) => Ok(Ok(*outcome)),
            Self::Invalid(error) | Self::Crashed(error) => Ok(Err(error)),
            Self::Aborted(error) => Err(error),
        }
    }
}
