//! What one running monitor has found so far, and the ways in which a checker tells it of more.

use super::members::MemberFailures;
use super::{Monitor, Observation, View};
use crate::judge::breach::Violation;
use crate::judge::uncertainty::{Uncertainties, Uncertainty};
use crate::judge::{Breach, Finding};
use crate::lang::{Duration, Env, EvalError, Locals, MessageLocals, Moment, Time};
use crate::mqtt::Message;

/// What a checker evaluates conditions with, and where it records what it finds.
pub(super) struct MonitorContext {
    pub(super) origin: Moment,
    pub(super) view: View,
    pub(super) checked: u64,
    pub(super) violations: u64,
    pub(super) breach: Breach,
    pub(super) first_violation: Option<Finding>,
    pub(super) first_inconclusive: Option<Finding>,
    /// Why this view cannot decide the property.
    pub(super) blind: Option<&'static str>,
    pub(super) uncertainties: Uncertainties,
    /// What has left it unsure of its own state, such as a gap in the recording.
    pub(super) lost_track: Option<Uncertainty>,
    pub(super) members: Option<MemberFailures>,
}

impl MonitorContext {
    pub(super) fn new(monitor: &Monitor, origin: Moment, view: View) -> Self {
        Self {
            origin,
            view,
            checked: 0,
            violations: 0,
            breach: Breach::default(),
            first_violation: None,
            first_inconclusive: None,
            blind: monitor.blind_in(view),
            uncertainties: Uncertainties::default(),
            lost_track: None,
            members: monitor.roster.clone().map(MemberFailures::new),
        }
    }

    #[inline]
    pub(super) fn env<'a>(&self, now: Time, messages: &'a [MessageLocals<'a>]) -> Env<'a> {
        Env { now, origin: self.origin, locals: Locals::of_messages(messages), ..Env::default() }
    }

    /// Whether it has a finding whose evidence has yet to be gathered.
    #[inline]
    pub(super) fn is_unexplained(&self) -> bool {
        let is_new = |finding: &Option<Finding>| finding.as_ref().is_some_and(|finding| !finding.explained);
        is_new(&self.first_violation)
            || is_new(&self.first_inconclusive)
            || self.members.as_ref().is_some_and(MemberFailures::is_unexplained)
    }

    /// Only the first violation, and each member's first, are described, so the rest cost little.
    pub(super) fn would_describe(&self, topic: &str) -> bool {
        self.first_violation.is_none() || self.members.as_ref().is_some_and(|members| members.is_first(topic))
    }

    /// `topic` tells which member's it is.
    pub(super) fn violation(&mut self, topic: &str, violation: Violation, describe: impl FnOnce() -> Finding) {
        if let Some(uncertainty) = self.lost_track {
            return self.cannot_vouch(uncertainty, describe);
        }
        self.violations += 1;
        self.breach.add(violation);
        if let Some(members) = &mut self.members
            && let Some(member) = members.count(topic)
        {
            let finding = members.record_first(member, describe());
            self.first_violation.get_or_insert_with(|| finding.clone());
        } else {
            self.first_violation.get_or_insert_with(describe);
        }
    }

    /// What would be a violation, were it not for `uncertainty`.
    pub(super) fn cannot_vouch(&mut self, uncertainty: Uncertainty, describe: impl FnOnce() -> Finding) {
        self.first_inconclusive.get_or_insert_with(|| describe().uncertain(uncertainty));
    }

    /// A violation of a bound of this `length` that ends at `until`, which is inconclusive if the rig cannot vouch for
    /// that time. Returns whether it could.
    pub(super) fn untimely(
        &mut self,
        topic: &str,
        violation: Violation,
        length: Duration,
        until: Time,
        describe: impl FnOnce() -> Finding,
    ) -> bool {
        let uncertainty = self.uncertainties.of_bound(length, until);
        match uncertainty {
            Some(uncertainty) => self.cannot_vouch(uncertainty, describe),
            None => self.violation(topic, violation, describe),
        }
        uncertainty.is_none()
    }

    /// As `untimely`, for a message that did not come in that time. A gap in a recording may hide it. If the rig cannot
    /// vouch for that time, returns when it next may.
    pub(super) fn missing(
        &mut self,
        topic: &str,
        violation: Violation,
        length: Duration,
        until: Time,
        describe: impl FnOnce() -> Finding,
    ) -> Option<Time> {
        if let Some(gap @ Uncertainty::Gap(_, end)) = self.uncertainties.gap_after(until.before(length)) {
            self.cannot_vouch(gap, describe);
            return Some(end);
        }
        (!self.untimely(topic, violation, length, until, describe)).then_some(until)
    }

    /// As `missing`, for a message that might have come at any time so far.
    pub(super) fn never_came(&mut self, topic: &str, violation: Violation, describe: impl FnOnce() -> Finding) {
        match self.uncertainties.gap_after(Time::ZERO) {
            Some(gap) => self.cannot_vouch(gap, describe),
            None => self.violation(topic, violation, describe),
        }
    }

    /// A condition could not be worked out for this message, so the monitor can no longer pass.
    pub(super) fn cannot_judge(&mut self, seen: Observation, error: &EvalError) {
        let describe = || {
            Finding::new(seen.at, format!("cannot judge `{}`: {}", seen.message.body, error.message())).witness(seen)
        };
        self.first_inconclusive.get_or_insert_with(describe);
    }

    /// Whether the monitor has just compared a captured message with itself, and so has to give up.
    pub(super) fn met_itself(&mut self, earlier: &Message, later: &Message) -> bool {
        let is_same = self.view != View::Whole && earlier.id == later.id;
        if is_same {
            self.blind = Some("it needs both ends of one message, and a capture sees each message once");
        }
        is_same
    }
}
