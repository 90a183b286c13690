//! One run with some faults added, and who finds against it.

use std::sync::atomic::AtomicBool;

use super::{Campaign, Runner};
use crate::engine::Observer;
use crate::judge::outcome::Outcome;
use crate::judge::{Judgement, Verdict};
use crate::lang::{Blame, Diagnostic, Result};
use crate::network::Fault;

/// A judge that failed, a service that crashed, or an error that ended the run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Accuser {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
}

pub(crate) struct Trial {
    pub(crate) added: Vec<Fault>,
    /// After an error, it holds only what names the run.
    pub(crate) outcome: Outcome,
    /// Such as a variable that the faults have pushed out of its range.
    pub(crate) error: Option<Diagnostic>,
}

impl Campaign {
    /// Runs the `number`th scenario with more faults. `None` if it was stopped.
    pub(crate) fn trial(
        &self,
        number: usize,
        added: Vec<Fault>,
        stop: &AtomicBool,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Option<Trial>> {
        self.attempt(number, self.seed, added, |runner| runner.play(stop, observer))
    }

    /// The same on any seed, and faster, as it gathers no evidence.
    pub(super) fn probe(
        &self,
        number: usize,
        seed: u64,
        added: Vec<Fault>,
        stop: &AtomicBool,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Option<Trial>> {
        self.attempt(number, seed, added, |mut runner| {
            runner.run.forgo_evidence();
            runner.play(stop, observer)
        })
    }

    pub(super) fn attempt(
        &self,
        number: usize,
        seed: u64,
        added: Vec<Fault>,
        play: impl FnOnce(Runner) -> Result<Outcome>,
    ) -> Result<Option<Trial>> {
        let (scenario, faults) = (&self.scenarios[number], || [&self.faults_of(number)[..], &added].concat());
        let error = match play(Runner::seeded(self, number, scenario, faults(), seed)?) {
            Ok(outcome) => return Ok(outcome.complete.then_some(Trial { added, outcome, error: None })),
            Err(error) if added.is_empty() => return Err(error),
            Err(error) => error,
        };
        let mut outcome = Outcome {
            scenario: scenario.name.clone(),
            file: scenario.file.clone(),
            case: scenario.case.clone(),
            seed,
            faults: faults().iter().map(|fault| (fault.to_string(), 1)).collect(),
            ..Outcome::default()
        };
        outcome.again = self.again(scenario, &outcome);
        match error.blame() {
            Blame::Input => Ok(Some(Trial { added, outcome, error: Some(error) })),
            Blame::Rig => Err(error.context(format_args!("in `{}`", outcome.again))),
        }
    }
}

impl Trial {
    pub(crate) fn accusers(&self) -> Vec<Accuser> {
        let failed = self.outcome.judgements().filter(|(_, judgement)| judgement.verdict == Verdict::Fail);
        let judges = failed.map(|(judge, judgement)| (judge.word(), judgement.name.as_str()));
        let crashed = self.outcome.services.iter().filter(|service| service.crash.is_some());
        let error = self.error.iter().map(|error| ("error", error.location().unwrap_or(&self.outcome.file)));
        let all = judges.chain(crashed.map(|service| ("service", service.name.as_str()))).chain(error);
        all.map(|(kind, name)| Accuser { kind, name: name.into() }).collect()
    }

    fn judgement(&self, accuser: &Accuser) -> Option<&Judgement> {
        let mut judgements = self.outcome.judgements();
        judgements.find(|(judge, own)| judge.word() == accuser.kind && own.name == accuser.name).map(|(_, own)| own)
    }

    pub(crate) fn reason(&self, accuser: &Accuser) -> String {
        let service = self.outcome.services.iter().find(|service| service.name == accuser.name);
        let judged = self.judgement(accuser).map(|judgement| judgement.reason.clone());
        let stopped = self.error.as_ref().map(|error| error.message().to_owned());
        judged.or(stopped).or_else(|| service?.complaint()).unwrap_or_default()
    }

    /// Each added fault, with how often it struck.
    pub(crate) fn hits(&self) -> impl Iterator<Item = (&Fault, u64)> {
        let own = self.outcome.faults.len().saturating_sub(self.added.len());
        self.added.iter().zip(self.outcome.faults[own..].iter().map(|(_, hits)| *hits))
    }

    pub(crate) fn fired(&self) -> impl Iterator<Item = &Fault> {
        self.hits().filter(|(_, hits)| *hits > 0).map(|(fault, _)| fault)
    }
}
