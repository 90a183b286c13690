//! One run with some faults added, and what failed in it.

use super::{Execution, RunSpec};
use crate::engine::Observer;
use crate::judge::{Judgement, Outcome, Verdict};
use crate::lang::{Diagnostic, Result};
use crate::network::Fault;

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
