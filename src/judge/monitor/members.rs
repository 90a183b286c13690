//! Each member's own violations, where a scenario has members.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::Monitors;
use crate::judge::{Counts, FailedMember, Finding, Judgement, Members, Roster, Verdict};
use crate::mqtt::ClientId;

/// The members that have failed one monitor.
pub(super) struct MemberFailures {
    roster: Arc<Roster>,
    /// In the order they first failed: that violation, and how many there have been.
    failing: IndexMap<usize, (Finding, u64), FxBuildHasher>,
    explained: usize,
}

impl MemberFailures {
    pub(super) fn new(roster: Arc<Roster>) -> Self {
        Self { roster, failing: IndexMap::default(), explained: 0 }
    }

    /// Whether a violation on this topic would be its member's first.
    pub(super) fn is_first(&self, topic: &str) -> bool {
        self.roster.owner_of(topic).is_some_and(|member| !self.failing.contains_key(&member))
    }

    /// Counts a violation. If it is a member's first, returns the member, and `record_first` must follow.
    pub(super) fn count(&mut self, topic: &str) -> Option<usize> {
        let member = self.roster.owner_of(topic)?;
        let Some((_, violations)) = self.failing.get_mut(&member) else { return Some(member) };
        *violations += 1;
        None
    }

    pub(super) fn record_first(&mut self, member: usize, mut finding: Finding) -> &Finding {
        finding.devices.extend(self.roster.fleets.iter().map(|(_, devices)| ClientId(devices.start + member)));
        &self.failing.entry(member).or_insert((finding, 1)).0
    }

    pub(super) fn is_unexplained(&self) -> bool {
        self.explained < self.failing.len().min(Members::MOST_EXPLAINED)
    }

    pub(super) fn explain(&mut self, explain: &mut impl FnMut(&mut Finding)) {
        while self.is_unexplained() {
            self.failing[self.explained].0.explain(explain);
            self.explained += 1;
        }
    }
}

impl Monitors<'_> {
    fn member_failures(&self) -> impl Iterator<Item = (&str, &MemberFailures)> {
        self.running
            .iter()
            .filter_map(|running| Some((running.monitor.name.as_str(), running.context.members.as_ref()?)))
    }

    pub(crate) fn members(&self) -> Option<Members> {
        let Roster { called, count, .. } = &*self.member_failures().next()?.1.roster;
        let all = self.member_failures().flat_map(|(_, members)| &members.failing);
        let mut failures: Vec<_> = all.map(|(member, (finding, _))| (finding.at, *member)).collect();
        failures.sort_by_key(|(at, _)| *at);
        let failing: IndexSet<usize, FxBuildHasher> = failures.into_iter().map(|(_, member)| member).collect();
        let explained = failing.iter().take(Members::MOST_EXPLAINED);
        let first = explained.map(|&member| FailedMember { member, monitors: self.failures_of(member) }).collect();
        Some(Members { called: called.clone(), count: *count, failing: failing.into_iter().collect(), first })
    }

    /// The monitors that one member has failed, the earliest first.
    pub(crate) fn failures_of(&self, member: usize) -> Vec<Judgement> {
        let judge = |(name, members): (&str, &MemberFailures)| {
            let (finding, violations) = members.failing.get(&member)?;
            Some(finding.judgement(name, Verdict::Fail, Counts { violations: *violations, ..Counts::default() }))
        };
        let mut failures: Vec<Judgement> = self.member_failures().filter_map(judge).collect();
        failures.sort_by_key(|failure| failure.at);
        failures
    }
}
