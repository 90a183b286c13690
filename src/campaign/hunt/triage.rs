//! Tells a bug from what a bad network does to any system.
//!
//! A failing run is made again with each deadline lengthened. A judge that then holds was only kept waiting. If it
//! still fails, and messages were destroyed, a third run loses those messages and does nothing else, to see whether
//! that is all it takes.

mod case;

use std::time::Instant;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::habits::Habits;
use super::limits::FaultLimits;
use super::recovery::Recovery;
use crate::campaign::{Campaign, FailureSource, RunSpec, Trial};
use crate::engine::Observer;
use crate::judge::Patience;
use crate::lang::{Duration, Result, Time};
use crate::mqtt::Event;
use crate::network::Fault;
use crate::scenario::Scenario;
use case::Case;

/// About how long after an outage a client first tries to connect.
const RECONNECTING: Duration = Duration::from_secs(2);

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FailureKind {
    /// Something forbidden happened, a program crashed, a message was never acted on, or the system did not recover.
    Lasting,
    /// A fault destroyed a message that MQTT never promised, and the system was well afterwards.
    Lost,
    /// The right thing happened, no later than the faults and the time to recover explain.
    Late,
}

/// What kind a failure is, and why.
#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    pub(crate) kind: FailureKind,
    pub(crate) why: String,
    /// Whether it is put down to what a killed program had in memory.
    pub(super) is_forgiven: bool,
}

/// A failure, and its diagnosis unless the runs for that could not be finished.
pub(super) type Diagnosed = (FailureSource, Option<Diagnosis>);

/// Diagnoses the failures of one scenario.
#[derive(Clone, Copy)]
pub(super) struct Triage<'t> {
    pub(super) campaign: &'t Campaign,
    pub(super) number: usize,
    pub(super) habits: &'t Habits,
    /// Of the run with no fault added.
    pub(super) usual_end: Time,
    pub(super) deadline: Option<Instant>,
}

/// What came of diagnosing one run.
#[derive(Default)]
pub(super) struct Triaged {
    pub(super) failures: Vec<Diagnosed>,
    pub(super) runs: u64,
    /// Whether the faults, in a longer run, did more than the network may.
    pub(super) exceeds_limits: bool,
}

/// A run with lengthened deadlines, and what was seen in it.
struct PatientRun<'p> {
    trial: Trial,
    recovery: Recovery<'p>,
    limits: FaultLimits,
}

struct Observers<'o, 'p>(&'o mut Recovery<'p>, &'o mut FaultLimits);

impl Observer for Observers<'_, '_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.0.see(event);
        self.1.see(event)
    }
}

impl FailureKind {
    pub(crate) fn word(self) -> &'static str {
        self.into()
    }

    fn because(self, why: impl Into<String>) -> Diagnosis {
        Diagnosis { kind: self, why: why.into(), is_forgiven: false }
    }
}

impl<'t> Triage<'t> {
    pub(super) fn scenario(&self) -> &'t Scenario {
        &self.campaign.scenarios[self.number]
    }

    pub(super) fn spec(&self, added: Vec<Fault>) -> RunSpec<'t> {
        RunSpec { deadline: self.deadline, may_not_start: true, ..RunSpec::new(self.campaign, self.number, added) }
    }

    pub(super) fn recovery_time(&self) -> Duration {
        self.scenario().recover_within(self.campaign.is_on_wall(self.scenario()))
    }

    /// For the run with no fault added, which may fail for the scenario's own faults or for none.
    pub(super) fn diagnose_baseline(&self, baseline: &Trial) -> Result<Triaged> {
        let mut triaged = Triaged::default();
        let mut always = baseline.failure_sources();
        if !always.is_empty() && !baseline.outcome.faults.is_empty() {
            let mut habits = Habits::default();
            let spec = RunSpec { replaced: Some(Vec::new()), shows_connections: true, ..self.spec(Vec::new()) };
            let faultless = spec.trial(Some(&mut habits))?.filter(Trial::is_played);
            let usual =
                faultless.as_ref().map(|trial| Triage { habits: &habits, usual_end: trial.outcome.simulated, ..*self });
            triaged = usual.unwrap_or(*self).diagnose(baseline)?;
            triaged.runs += 1;
            // A test that is written for its faults may well fail in some other way without them.
            let fails_alike = |trial: &Trial, source: &_| {
                trial.failure_sources().contains(source) && trial.reason(source) == baseline.reason(source)
            };
            always.retain(|source| faultless.as_ref().is_some_and(|trial| fails_alike(trial, source)));
            triaged.failures.retain(|(source, _)| !always.contains(source));
        }
        let lasting = FailureKind::Lasting.because("it fails with no fault at all");
        triaged.failures.extend(always.into_iter().map(|source| (source, Some(lasting.clone()))));
        Ok(triaged)
    }

    pub(super) fn diagnose(&self, strict: &Trial) -> Result<Triaged> {
        let sources = strict.failure_sources();
        let all_alike = |diagnosis: Option<Diagnosis>, runs| Triaged {
            failures: sources.iter().map(|source| (source.clone(), diagnosis.clone())).collect(),
            runs,
            exceeds_limits: false,
        };
        if sources.is_empty() || strict.breakdown().is_some() {
            return Ok(all_alike(strict.breakdown().map(|why| FailureKind::Lasting.because(why)), 0));
        }
        // An added fault that did nothing is no part of the failure, and might do something in a longer run.
        let fired: Vec<Fault> = strict.fired().cloned().collect();
        let (faults, patience) = (self.spec(fired.clone()).faults(), self.patience(strict));
        let scenario = self.scenario().with_patience(patience);
        let Some(patient) = self.run_patiently(&scenario, &faults, &fired)? else {
            return Ok(all_alike(None, 0));
        };

        let case = |source| Case { triage: *self, source, strict, patient: &patient, patience };
        let mut triaged = Triaged { runs: 1, ..Triaged::default() };
        triaged.failures = sources.iter().map(|source| (source.clone(), case(source).diagnose())).collect();
        let is_late = |(_, own): &Diagnosed| own.as_ref().is_some_and(|own| own.kind == FailureKind::Late);
        triaged.exceeds_limits = !patient.limits.are_kept() && !triaged.failures.iter().all(is_late);
        if triaged.exceeds_limits || triaged.failures.iter().all(|(_, diagnosis)| diagnosis.is_some()) {
            return Ok(triaged);
        }
        let (losses, own_run) = (patient.recovery.losses_alone(patient.trial.outcome.simulated), &mut None);
        if let Some(losses) = &losses {
            *own_run = self.run_patiently(&scenario, losses, &[])?;
            triaged.runs += u64::from(own_run.is_some());
        }
        if let Some(lossy) = if losses.is_some() { own_run.as_ref() } else { Some(&patient) } {
            for ((_, diagnosis), source) in triaged.failures.iter_mut().zip(&sources) {
                diagnosis.get_or_insert_with(|| case(source).compare_with(lossy));
            }
        }
        Ok(triaged)
    }

    /// How much longer each deadline is made: the time to recover, and the longest that the faults can hold things up.
    fn patience(&self, strict: &Trial) -> Patience {
        let own = self.campaign.faults_of(self.number);
        // The scenario's deadlines allow for its own faults, so beside added ones each counts only once.
        let most = if strict.added.is_empty() { u64::MAX } else { 1 };
        let own = own.iter().zip(&strict.outcome.faults).map(|(fault, (_, hits))| (fault, (*hits).clamp(1, most)));
        let mut patience = Patience { total: self.recovery_time(), held: Duration::ZERO };
        for (fault, hits) in own.chain(strict.hits()).filter(|(_, hits)| *hits > 0) {
            let hold = fault.longest_hold(hits, self.habits.longest_keep_alive);
            // A client that backs off may stay away for as long again.
            let held = if fault.outage().is_some() { hold.times(2) + RECONNECTING } else { hold };
            patience = Patience { total: patience.total + hold, held: patience.held + held };
        }
        Patience { held: patience.held.min(patience.total), ..patience }
    }

    /// `None` if it was stopped, or did not reach its end.
    fn run_patiently<'p>(
        &self,
        scenario: &Scenario,
        faults: &'p [Fault],
        added: &[Fault],
    ) -> Result<Option<PatientRun<'p>>>
    where
        't: 'p,
    {
        let (mut recovery, mut limits) =
            (Recovery::new(faults, self.habits, self.usual_end), FaultLimits::new(self.scenario(), added));
        let spec = RunSpec {
            scenario,
            replaced: Some(faults.to_vec()),
            gathers_evidence: false,
            is_traced: false,
            shows_connections: true,
            ..self.spec(Vec::new())
        };
        let trial = spec.trial(Some(&mut Observers(&mut recovery, &mut limits)))?;
        Ok(trial.filter(Trial::is_played).map(|trial| PatientRun { trial, recovery, limits }))
    }
}
