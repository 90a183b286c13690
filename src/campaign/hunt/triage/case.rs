//! Weighs the signs of one failure's kind.

use super::{Diagnosis, FailureKind, PatientRun, Triage};
use crate::campaign::{FailureSource, Trial};
use crate::judge::{Breach, Judge, Judgement, Monitor, ObservationKind, Patience, Verdict};
use crate::lang::{Duration, Time};
use crate::network::Fault;

/// A message that follows a lost one sooner than this may make no sense without it.
const SECOND_HALF: Duration = Duration::from_micros(500_000);

/// One failure, as it shows in the run that failed and in the same with patience.
pub(super) struct Case<'c> {
    pub(super) triage: Triage<'c>,
    pub(super) source: &'c FailureSource,
    pub(super) strict: &'c Trial,
    pub(super) patient: &'c PatientRun<'c>,
    pub(super) patience: Patience,
}

impl Case<'_> {
    /// The judge's failure in a run with patience. A violation that comes only of the run's being longer is none.
    fn failure_in<'r>(&self, run: &'r PatientRun) -> Option<&'r Judgement> {
        let judgement = run.trial.judgement(self.source).filter(|judgement| judgement.verdict == Verdict::Fail)?;
        let last_owed = match self.source.kind == Judge::Monitor.word() {
            true => self.strict.judgement(self.source)?.breach.last_overdue,
            false => Some(self.horizon()),
        };
        let is_overdue = judgement.breach.first_overdue.is_some_and(|since| Some(since) <= last_owed);
        let is_real = is_overdue || self.forbidden_at(&judgement.breach).is_some();
        (is_real && !judgement.breach.is_shifted).then_some(judgement)
    }

    fn horizon(&self) -> Time {
        self.strict.outcome.simulated.max(self.triage.usual_end)
    }

    fn forbidden_at(&self, breach: &Breach) -> Option<Time> {
        breach.first_forbidden.filter(|at| *at <= self.horizon())
    }

    /// Whether a program was killed that the scenario does not expect to keep anything.
    fn is_forgiven(&self) -> bool {
        !self.triage.scenario().network.names_faults && self.strict.fired().any(Fault::cuts_power)
    }

    /// `None` if that depends on whether the loss of messages explains it.
    pub(super) fn diagnose(&self) -> Option<Diagnosis> {
        let Some(failure) = self.failure_in(self.patient) else {
            return Some(
                FailureKind::Late.because(format!("it holds if each deadline is {} longer", self.patience.total)),
            );
        };
        if self.is_inflicted(&failure.breach) {
            return Some(FailureKind::Lost.because("the loss of the connection is itself what the monitor forbids"));
        }
        if let Some(why) = self.lasting_harm(&failure.breach) {
            return Some(FailureKind::Lasting.because(why));
        }
        let (shown, usual) = (&self.patient.recovery.shown, &self.triage.habits.shown);
        let has_flickered = |(device, name): &(_, String)| shown.has_flickered(usual, *device, name);
        if self.patience.held > Duration::ZERO && failure.breach.shown.iter().any(has_flickered) {
            return Some(FailureKind::Late.because("the right value came, but so late that the next came with it"));
        }
        if let Some(fault) = self.patient.recovery.relentless().next() {
            let kind = if self.patient.recovery.destroyed().is_empty() { FailureKind::Late } else { FailureKind::Lost };
            return Some(kind.because(format!("`{fault}` never ends, so no system could recover")));
        }
        let forgiven = FailureKind::Lost.because("the program lost what it held in memory");
        self.is_forgiven().then_some(Diagnosis { is_forgiven: true, ..forgiven })
    }

    fn monitor(&self) -> Option<(usize, &Monitor)> {
        let mut monitors = self.triage.scenario().monitors.iter().enumerate();
        monitors.find(|(_, monitor)| self.source.kind == Judge::Monitor.word() && monitor.name == self.source.name)
    }

    /// Whether a monitor has failed on what the fault itself did to a connection, which no program could prevent.
    fn is_inflicted(&self, breach: &Breach) -> bool {
        let (Some((_, monitor)), Some(at)) = (self.monitor(), breach.first_forbidden) else { return false };
        let (recovery, kinds) = (&self.patient.recovery, [ObservationKind::Disconnected, ObservationKind::Rejected]);
        recovery.cuts_short_at(at) || recovery.cuts_off_at(at) && kinds.into_iter().any(|kind| monitor.watches(kind))
    }

    /// In words, a sign of harm that the loss of a message cannot excuse.
    fn lasting_harm(&self, breach: &Breach) -> Option<String> {
        let PatientRun { trial, recovery, .. } = self.patient;
        let (calm, allowed, end) = (recovery.calm(), self.triage.recovery_time(), trial.outcome.simulated);
        let broken = trial.breakdown().or_else(|| recovery.straggler(self.patience.total, end));
        if self.is_forgiven() {
            return broken.or_else(|| recovery.quiet.deaf(calm, allowed, end));
        }
        let forbidden = self.forbidden_at(breach);
        // A test that has failed does no more, and so the system may have no more to do either.
        let mut tests = self.triage.scenario().tests.iter().zip(&trial.outcome.acceptance);
        let is_driven = tests.all(|(test, judgement)| test.only_watches() || judgement.verdict != Verdict::Fail);
        broken
            .or_else(|| forbidden.map(|at| format!("what happened at {at} is wrong, however long the deadlines are")))
            .or_else(|| self.overshoot(breach))
            .or_else(|| self.relapse())
            .or_else(|| recovery.quiet.deaf(calm, allowed, end))
            .or_else(|| if is_driven { recovery.quiet.mute(calm, allowed, end) } else { None })
    }

    fn overshoot(&self, breach: &Breach) -> Option<String> {
        let (shown, usual) = (&self.patient.recovery.shown, &self.triage.habits.shown);
        // A quantity that flows changes all the time, so how often it was reported says nothing.
        let mut counted = breach.shown.iter().filter(|(device, name)| !self.triage.scenario().flows(*device, name));
        counted.find_map(|(device, name)| {
            let (value, device) =
                (shown.overshoot(usual, *device, name)?, &self.triage.scenario().clients[device.0].name);
            Some(format!("{device}.{name} changed more often than with no fault, and ended at {value}"))
        })
    }

    /// An answer that was first owed when the faults were over, and never came.
    ///
    /// The monitor must miss one with its own deadline too. With a longer one, it may pair each answer after a lost
    /// one with the trigger before.
    fn relapse(&self) -> Option<String> {
        let (at, _) = self.monitor().filter(|(_, monitor)| monitor.deadline() > Duration::ZERO)?;
        let both = &self.patient.trial.outcome.monitors;
        let copies = [at, at + both.len() / 2].map(|at| both[at].breach.last_overdue);
        let since = copies.into_iter().min()?.filter(|since| *since - self.patient.recovery.calm() >= SECOND_HALF)?;
        Some(format!("what was asked at {since}, when the faults were over, was never answered either"))
    }

    /// Whether a monitor that looks at `topic` was owed something since a connection ended. With no outage, it is not.
    fn is_set_off_by_outage(&self, topic: &str) -> bool {
        let since = self.failure_in(self.patient).and_then(|failure| failure.breach.first_overdue);
        since.is_some_and(|since| self.patient.recovery.cuts_off_at(since))
            && self.monitor().is_some_and(|(_, monitor)| monitor.topics().any(|topics| topics.matches(topic)))
    }

    /// `lossy` is the run whose faults only lose what this one's may have lost.
    pub(super) fn compare_with(&self, lossy: &PatientRun) -> Diagnosis {
        let (destroyed, dropped) = (self.patient.recovery.destroyed(), lossy.recovery.destroyed());
        let explaining = self.failure_in(lossy).and(destroyed.keys().chain(dropped.keys()).next());
        // That run says nothing of a message which it did not lose, such as one that only the outage brought about.
        let unmatched = destroyed.keys().find(|stream| dropped.get(*stream) < destroyed.get(*stream));
        let watched = destroyed.keys().find(|(.., topic)| self.is_set_off_by_outage(topic));
        match explaining.or(unmatched).or(watched) {
            Some((client, end, topic)) => {
                FailureKind::Lost.because(format!("a message {} {client} on {topic} was lost", end.preposition()))
            }
            None => {
                if let Some(why) = self.patient.recovery.unrepeated_request() {
                    return FailureKind::Lasting.because(why);
                }
                let losses = if dropped.is_empty() {
                    "no message was lost"
                } else {
                    "losing the same messages alone does no harm"
                };
                FailureKind::Lasting
                    .because(format!("it still fails if each deadline is {} longer, and {losses}", self.patience.total))
            }
        }
    }
}
