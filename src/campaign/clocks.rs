//! Which clock each run goes by, and what a campaign learns about that on the way.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Campaign;
use crate::lang::{Diagnostic, Duration, ErrorKind};
use crate::live::ClockPlan;
use crate::scenario::{ClockChoice, Scenario};

/// A campaign's choice of clock.
#[derive(Default)]
pub(crate) struct Clocks {
    /// In place of each scenario's own.
    pub(crate) choice: Option<ClockChoice>,
    /// Is told at once when `auto` takes the wall's clock, since the run may then be a long one.
    pub(crate) on_fallback: Option<fn(&str)>,
    /// By file and case.
    learnt: Mutex<FxHashMap<(String, Option<String>), Learnt>>,
}

/// What is known of one scenario.
#[derive(Default)]
struct Learnt {
    /// Why it cannot be on the rig's clock.
    fallback: Option<String>,
    /// By seed, how long its services take to be ready.
    leads: FxHashMap<u64, Duration>,
    /// The seeds on which it has run through on the rig's clock.
    tried: FxHashSet<u64>,
}

impl Clocks {
    fn with<T>(&self, scenario: &Scenario, use_it: impl FnOnce(&mut Learnt) -> T) -> T {
        let mut all: MutexGuard<_> = self.learnt.lock().unwrap_or_else(PoisonError::into_inner);
        use_it(all.entry((scenario.file.clone(), scenario.case.clone())).or_default())
    }

    pub(super) fn choice_for(&self, scenario: &Scenario) -> ClockChoice {
        if scenario.is_bare_broker() { ClockChoice::Wall } else { self.choice.unwrap_or(scenario.clock) }
    }

    pub(super) fn plan(&self, scenario: &Scenario, seed: u64) -> ClockPlan {
        match self.choice_for(scenario) {
            _ if !scenario.is_live() => ClockPlan::Simulated,
            ClockChoice::Wall => ClockPlan::Wall,
            _ => self.with(scenario, |learnt| match learnt.fallback {
                Some(_) => ClockPlan::Wall,
                None => ClockPlan::Rig { lead: learnt.leads.get(&seed).copied() },
            }),
        }
    }

    /// Why `auto` has taken the wall's clock, if it has.
    pub(super) fn fallback(&self, scenario: &Scenario) -> Option<String> {
        if scenario.is_live() { self.with(scenario, |learnt| learnt.fallback.clone()) } else { None }
    }

    /// Whether a run might have to be begun again.
    pub(super) fn is_unsettled(&self, scenario: &Scenario, seed: u64) -> bool {
        let is_auto = self.choice_for(scenario) == ClockChoice::Auto;
        self.plan(scenario, seed).is_lockstep()
            && self.with(scenario, |learnt| match scenario.calendar {
                Some(_) => !learnt.tried.contains(&seed),
                None => is_auto && learnt.tried.is_empty(),
            })
    }

    pub(super) fn note_tried(&self, scenario: &Scenario, seed: u64) {
        self.with(scenario, |learnt| learnt.tried.insert(seed));
    }
}

impl Campaign {
    /// As far as is known. Under `auto`, that can change with a scenario's first run.
    pub(crate) fn is_on_wall(&self, scenario: &Scenario) -> bool {
        self.clocks.plan(scenario, self.seed) == ClockPlan::Wall
    }

    fn can_run_on_wall(&self, scenario: &Scenario) -> bool {
        scenario.check_on_wall(&self.faults_for(scenario)).is_ok()
    }

    /// A refusal proposes the wall's clock, which is no help if the scenario needs the rig's.
    pub(super) fn advise_on(&self, error: Diagnostic, scenario: &Scenario) -> Diagnostic {
        if error.kind() == ErrorKind::OffClock && !self.can_run_on_wall(scenario) {
            return error.help("leave out `calendar:` and any `skew` on a service, and `--clock wall` can run it");
        }
        error
    }

    /// Whether a run that ended with this error is to be begun again, on another clock or with an earlier start.
    pub(crate) fn adapts_to(&self, error: &Diagnostic, scenario: &Scenario, seed: u64) -> bool {
        let may_fall_back = self.clocks.choice_for(scenario) == ClockChoice::Auto && self.can_run_on_wall(scenario);
        match error.kind() {
            ErrorKind::SlowStart(lead) => _ = self.clocks.with(scenario, |learnt| learnt.leads.insert(seed, lead)),
            ErrorKind::OffClock if may_fall_back => {
                let earlier = self.clocks.with(scenario, |learnt| learnt.fallback.replace(error.message().into()));
                if let (None, Some(tell)) = (earlier, self.clocks.on_fallback) {
                    tell(error.message());
                }
            }
            _ => return false,
        }
        true
    }
}
