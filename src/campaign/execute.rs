//! The one way to execute a run to its end, and to say how it ended and what failed in it.

use super::{Campaign, Runner};
use crate::engine::Observer;
use crate::judge::{Judgement, Outcome, Verdict};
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
        if observer.is_some() {
            runner.run.show_flags();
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

/// A judge that failed, a service that crashed, or an error that ended the run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FailureSource {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
}

/// A run with faults added, which counts as a failure if they make it break down.
pub(crate) struct Trial {
    pub(crate) added: Vec<Fault>,
    /// After an error, it holds only what names the run.
    pub(crate) outcome: Outcome,
    /// Such as a variable that the faults have pushed out of its range.
    pub(crate) error: Option<Diagnostic>,
}

impl RunSpec<'_> {
    /// `None` if it was stopped.
    pub(crate) fn trial(self, observer: Option<&mut dyn Observer>) -> Result<Option<Trial>> {
        let (outcome, error) = match self.execute(observer)? {
            Execution::Judged(outcome) if !outcome.complete => return Ok(None),
            Execution::Crashed(error) if !self.added.is_empty() => (self.empty_outcome(), Some(error)),
            Execution::Aborted(error) if !self.added.is_empty() => {
                return Err(error.context(format_args!("in `{}`", self.empty_outcome().again)));
            }
            execution => (execution.outcome()?, None),
        };
        Ok(Some(Trial { added: self.added, outcome, error }))
    }

    fn empty_outcome(&self) -> Outcome {
        let outcome = Outcome {
            scenario: self.scenario.name.clone(),
            file: self.scenario.file.clone(),
            case: self.scenario.case.clone(),
            seed: self.seed,
            // It has gone as far as it can, and was not interrupted.
            complete: true,
            faults: self.faults().iter().map(|fault| (fault.to_string(), 1)).collect(),
            ..Outcome::default()
        };
        Outcome { again: self.campaign.again(self.scenario, &outcome), ..outcome }
    }
}

impl Trial {
    pub(crate) fn failure_sources(&self) -> Vec<FailureSource> {
        let failed = self.outcome.judgements().filter(|(_, judgement)| judgement.verdict == Verdict::Fail);
        let judges = failed.map(|(judge, judgement)| (judge.word(), judgement.name.as_str()));
        let crashed = self.outcome.services.iter().filter(|service| service.crash.is_some());
        let error = self.error.iter().map(|error| ("error", error.location().unwrap_or(&self.outcome.file)));
        let all = judges.chain(crashed.map(|service| ("service", service.name.as_str()))).chain(error);
        all.map(|(kind, name)| FailureSource { kind, name: name.into() }).collect()
    }

    fn judgement(&self, source: &FailureSource) -> Option<&Judgement> {
        let mut judgements = self.outcome.judgements();
        judgements.find(|(judge, own)| judge.word() == source.kind && own.name == source.name).map(|(_, own)| own)
    }

    pub(crate) fn reason(&self, source: &FailureSource) -> String {
        let service = self.outcome.services.iter().find(|service| service.name == source.name);
        let judged = self.judgement(source).map(|judgement| judgement.reason.clone());
        let stopped = self.error.as_ref().map(|error| error.message().to_owned());
        judged.or(stopped).or_else(|| service?.complaint()).unwrap_or_default()
    }

    /// Each added fault, with how often it applied.
    pub(crate) fn hits(&self) -> impl Iterator<Item = (&Fault, u64)> {
        let own = self.outcome.faults.len().saturating_sub(self.added.len());
        self.added.iter().zip(self.outcome.faults[own..].iter().map(|(_, hits)| *hits))
    }

    pub(crate) fn fired(&self) -> impl Iterator<Item = &Fault> {
        self.hits().filter(|(_, hits)| *hits > 0).map(|(fault, _)| fault)
    }
}
