//! The members of a run, such as its patients or rooms, and which of them the monitors have found against.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Judgement;
use crate::lang::{Pattern, counted};
use crate::mqtt::ClientId;

/// Tells which member a topic or a device belongs to.
#[derive(Debug)]
pub(crate) struct Roster {
    /// What one is called, such as `patient`.
    pub(crate) called: String,
    pub(crate) count: usize,
    /// The kinds of device that each has one of.
    pub(crate) fleets: Vec<(SmolStr, Range<usize>)>,
    pub(crate) topics: Pattern,
    /// By the computed levels of `topics`.
    pub(crate) by_key: FxHashMap<SmolStr, usize>,
}

/// How the members have fared.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Members {
    pub(crate) called: String,
    pub(crate) count: usize,
    /// In the order they failed.
    pub(crate) failing: Vec<usize>,
    /// The first of those.
    pub(crate) first: Vec<FailedMember>,
}

/// One member, and the monitors that it has failed, the earliest first.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct FailedMember {
    /// When results are read, it is taken from `Members::failing`.
    #[serde(skip_deserializing)]
    pub(crate) member: usize,
    pub(crate) monitors: Vec<Judgement>,
}

impl Roster {
    /// Whose topic it is. That of a connection's event is its client's name.
    pub(crate) fn owner_of(&self, topic: &str) -> Option<usize> {
        if self.topics.shape().matches(topic)
            && let Some(member) = self.by_key.get(&self.topics.key_of(topic))
        {
            return Some(*member);
        }
        let (kind, number) = topic.rsplit_once('-')?;
        let number = number.parse().ok()?;
        (number < self.count && self.fleets.iter().any(|(name, _)| name == kind)).then_some(number)
    }

    pub(crate) fn owner_of_device(&self, device: ClientId) -> Option<usize> {
        self.fleets.iter().find(|(_, devices)| devices.contains(&device.0)).map(|(_, devices)| device.0 - devices.start)
    }

    /// The device of `member` that is of the same kind. One that all share stays itself.
    pub(crate) fn counterpart(&self, device: ClientId, member: usize) -> ClientId {
        self.owner_of_device(device).map_or(device, |owner| ClientId(device.0 - owner + member))
    }
}

impl Members {
    /// How many have their evidence gathered and reported.
    pub(crate) const MOST_EXPLAINED: usize = 20;

    pub(crate) fn name(&self, member: usize) -> String {
        format!("{} {member}", self.called)
    }

    pub(crate) fn summary(&self) -> String {
        match self.failing.len() {
            0 => format!("none of {} failed", counted(self.count, &self.called)),
            failing => format!("{failing} of {} failed", counted(self.count, &self.called)),
        }
    }
}
