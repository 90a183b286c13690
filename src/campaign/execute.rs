//! The one way to execute a run to its end, and to say how it ended and what failed in it.

use std::time::{Duration as Wall, Instant};

use super::repeat::Fingerprint;
use super::{Campaign, Runner};
use crate::engine::Observer;
use crate::judge::{Judgement, Outcome, Verdict};
use crate::lang::{Blame, Diagnostic, ErrorKind, Result};
use crate::network::Fault;
use crate::scenario::Scenario;

/// One run of a campaign's scenario, and how it differs from the plain run.
#[derive(Clone)]
pub(crate) struct RunSpec<'c> {
    pub(super) campaign: &'c Campaign,
    pub(super) number: usize,
    /// The `number`th scenario, or a copy of it that holds a mutant.
    pub(super) scenario: &'c Scenario,
    /// Besides the scenario's faults and the campaign's.
    pub(super) added: Vec<Fault>,
    /// In place of all those.
    pub(super) replaced: Option<Vec<Fault>>,
    pub(super) seed: u64,
    /// When it is stopped, if it has not ended.
    pub(super) deadline: Option<Instant>,
    /// The same, counted from when it has its turn.
    pub(super) longest: Option<Wall>,
    /// Whether it is a result, and no error of the rig's, if its faults keep a service from getting ready.
    pub(super) may_not_start: bool,
    /// Whether its observer sees each CONNECT and each subscription.
    pub(super) shows_connections: bool,
    /// A run is faster without.
    pub(super) gathers_evidence: bool,
    /// Whether it writes the campaign's trace.
    pub(super) is_traced: bool,
    /// Whether it can be compared with a repeat, if it is on the rig's clock.
    pub(super) is_fingerprinted: bool,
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

/// One try at a run.
struct Attempt {
    execution: Execution,
    fingerprint: Option<Fingerprint>,
    /// Whether the rig fell behind the wall's clock while other runs were going on.
    was_crowded_out: bool,
}

/// How often a run is made again because it was crowded out.
const MOST_RETRIES: usize = 4;

impl<'c> RunSpec<'c> {
    pub(crate) fn new(campaign: &'c Campaign, number: usize, added: Vec<Fault>) -> Self {
        let (scenario, seed) = (&campaign.scenarios[number], campaign.seed);
        Self {
            campaign,
            number,
            scenario,
            added,
            replaced: None,
            seed,
            deadline: None,
            longest: None,
            may_not_start: false,
            shows_connections: false,
            gathers_evidence: true,
            is_traced: true,
            is_fingerprinted: false,
        }
    }

    pub(super) fn faults(&self) -> Vec<Fault> {
        self.replaced.clone().unwrap_or_else(|| [&self.campaign.faults_of(self.number)[..], &self.added].concat())
    }

    /// It is an error if the rig cannot start the run.
    pub(super) fn execute(&self, observer: Option<&mut dyn Observer>) -> Result<Execution> {
        let Self { campaign, scenario, seed, .. } = *self;
        if observer.is_none() {
            return Ok(self.attempt_until_settled()?.execution);
        }
        // An observer cannot take back what it has seen, so a run that may have to begin again is rehearsed.
        while campaign.clocks.is_unsettled(scenario, seed) {
            match (Self { is_traced: false, ..self.clone() }).attempt(None)?.execution {
                Execution::Aborted(error) if campaign.adapts_to(&error, scenario, seed) => {}
                _ => campaign.clocks.note_tried(scenario, seed),
            }
        }
        Ok(self.attempt(observer)?.execution)
    }

    /// As `execute`. A run on the rig's clock is then repeated as the campaign asks, and warns if a repeat differs.
    pub(super) fn execute_and_repeat(self) -> Result<Execution> {
        let first = Self { is_fingerprinted: self.campaign.repeats != Some(0), ..self };
        let Attempt { mut execution, fingerprint, .. } = first.attempt_until_settled()?;
        let Execution::Judged(outcome) = &mut execution else { return Ok(execution) };
        let Some(fingerprint) = fingerprint else {
            if first.campaign.repeats > Some(0) && first.campaign.is_on_wall(first.scenario) {
                let warning =
                    Diagnostic::new("`--repeat` was ignored, since no two runs on the wall's clock are alike");
                outcome.warnings.push(warning.in_file(&first.scenario.file));
            }
            return Ok(execution);
        };
        // A run that is known not to be exact would only take as long again, and ask its peers again.
        let is_exact = outcome.warnings.iter().all(|warning| warning.kind() != ErrorKind::Inexact);
        let repeats = first.campaign.repeats.unwrap_or(u64::from(is_exact && outcome.verdict() == Verdict::Fail));
        let repeat = Self { is_traced: false, ..first };
        for _ in 0..repeats {
            let again = repeat.attempt_until_settled()?.fingerprint.unwrap_or_default();
            if repeat.campaign.is_stopped() {
                break;
            }
            if let Some(warning) = fingerprint.compare(&again) {
                outcome.warnings.push(warning.in_file(&repeat.scenario.file));
                break;
            }
        }
        Ok(execution)
    }

    /// Begins again if the clock has to change, or if other runs may be to blame for its not passing.
    fn attempt_until_settled(&self) -> Result<Attempt> {
        let mut retries = 0;
        loop {
            let attempt = self.attempt(None)?;
            match &attempt.execution {
                Execution::Aborted(error) if self.campaign.adapts_to(error, self.scenario, self.seed) => {}
                Execution::Judged(outcome)
                    if attempt.was_crowded_out && retries < MOST_RETRIES && is_in_doubt(outcome) =>
                {
                    retries += 1;
                }
                _ => return Ok(attempt),
            }
        }
    }

    fn attempt(&self, observer: Option<&mut dyn Observer>) -> Result<Attempt> {
        let Self { campaign, scenario, .. } = *self;
        let mut pass = campaign.admission.enter(scenario, campaign.is_on_wall(scenario));
        let mut runner = match Runner::with_faults(self, self.faults()) {
            Ok(runner) => runner,
            Err(error) if error.blame() == Blame::Input => {
                return Ok(Attempt { execution: Execution::Invalid(error), fingerprint: None, was_crowded_out: false });
            }
            Err(error) => return Err(error),
        };
        if !self.gathers_evidence {
            runner.run.forgo_evidence();
        }
        if observer.is_some() {
            runner.run.show_flags();
        }
        if self.shows_connections {
            runner.run.show_connections();
        }
        let deadline = self.longest.map(|longest| Instant::now() + longest).or(self.deadline);
        let ended = runner.run_to_end(observer, pass.as_mut(), deadline);
        let was_crowded_out = pass.as_ref().is_some_and(|pass| pass.note_ended(runner.pacer.has_stalled()));
        let fingerprint = runner.take_fingerprint();
        let outcome = match ended {
            Ok(()) => runner.finish(),
            Err(error) => Err(runner.abandon(error)),
        };
        let execution = match outcome {
            Ok(outcome) => Execution::Judged(Box::new(outcome)),
            Err(error) if error.blame() == Blame::Input => Execution::Crashed(error),
            Err(error) => Execution::Aborted(campaign.advise_on(error, scenario)),
        };
        Ok(Attempt { execution, fingerprint, was_crowded_out })
    }
}

/// Whether a stall may have changed a verdict.
fn is_in_doubt(outcome: &Outcome) -> bool {
    outcome.complete && outcome.judgements().any(|(_, judgement)| judgement.verdict != Verdict::Pass)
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
#[derive(Clone)]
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
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(None);
        }
        let is_varied = !self.added.is_empty() || self.replaced.is_some();
        let may_not_start = is_varied && self.may_not_start;
        let (outcome, error) = match self.execute(observer)? {
            Execution::Judged(outcome) if !outcome.complete => return Ok(None),
            Execution::Crashed(error) if is_varied => (self.empty_outcome(), Some(error)),
            Execution::Aborted(error) if may_not_start && error.kind() == ErrorKind::EndedEarly => {
                (self.empty_outcome(), Some(error))
            }
            // No time passes while a service starts, so one that waits for a message which a fault holds is not to blame.
            Execution::Aborted(error) if may_not_start && error.kind() == ErrorKind::NotReady => {
                (self.empty_outcome(), None)
            }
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

    /// Whether it began, and had no error.
    pub(super) fn is_played(&self) -> bool {
        self.outcome.clock.is_some()
    }

    /// In words, the crash or the error that there was.
    pub(super) fn breakdown(&self) -> Option<String> {
        self.outcome.crash().or_else(|| Some(format!("the run broke down: {}", self.error.as_ref()?.message())))
    }

    pub(super) fn judgement(&self, source: &FailureSource) -> Option<&Judgement> {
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

impl Campaign {
    /// Runs the first scenario under an observer from `begin`, which is told whether the clock is the wall's.
    ///
    /// Each try has an observer of its own, so no try is spent on finding out which clock will do.
    pub(super) fn observe<O: Observer>(&self, begin: impl Fn(bool) -> O) -> Result<(O, Execution)> {
        let scenario = &self.scenarios[0];
        loop {
            let mut observer = begin(self.is_on_wall(scenario));
            self.clocks.note_tried(scenario, self.seed);
            let run = RunSpec { shows_connections: true, ..RunSpec::new(self, 0, Vec::new()) };
            match run.execute(Some(&mut observer))? {
                Execution::Aborted(error) if self.adapts_to(&error, scenario, self.seed) => {}
                execution => return Ok((observer, execution)),
            }
        }
    }
}
