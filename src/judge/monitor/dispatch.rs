//! Finds the monitors that an observation is for, and which of each one's events it may be.

use super::{Observation, ObservationKind};
use crate::lang::Filter;
use crate::mqtt::{ClientPattern, Directory};

/// Observations that a checker wants to see. Others' may come too, if `clients` is a glob.
pub(super) struct Interest<'s> {
    pub(super) kind: ObservationKind,
    pub(super) clients: Option<&'s ClientPattern>,
    /// With none, even topics that `#` does not match.
    pub(super) topics: Option<Filter>,
}

/// One interest, by its monitor's number and its position among that monitor's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listener {
    monitor: u32,
    position: u32,
}

/// The interests that have an observation's kind and topic, in order.
pub(super) struct Listeners<'a>(&'a [Listener]);

/// Those of one monitor's interests that have an observation's kind and topic. There is at least one.
#[derive(Clone, Copy)]
pub(super) struct Matched<'a>(&'a [Listener]);

/// Every monitor's interests, by kind of observation.
#[derive(Default)]
pub(super) struct Dispatch(Vec<Option<Box<Directory<Listener>>>>);

impl Dispatch {
    pub(super) fn add(&mut self, monitor: usize, interests: Vec<Interest>) {
        for (position, Interest { kind, clients, topics }) in interests.into_iter().enumerate() {
            self.0.resize_with(self.0.len().max(kind as usize + 1), || None);
            let listener = Listener { monitor: monitor as u32, position: position as u32 };
            self.0[kind as usize].get_or_insert_default().add(clients, topics.as_ref(), listener);
        }
    }

    #[inline(always)]
    pub(super) fn find(&mut self, seen: Observation) -> Listeners<'_> {
        Listeners(match self.0.get_mut(seen.kind as usize) {
            Some(Some(directory)) => directory.find(seen.client, &seen.message.body),
            _ => &[],
        })
    }
}

impl<'a> Listeners<'a> {
    #[inline(always)]
    pub(super) fn next_monitor(&mut self) -> Option<Matched<'a>> {
        let (monitor, mut count) = (self.0.first()?.monitor, 1);
        while count < self.0.len() && self.0[count].monitor == monitor {
            count += 1;
        }
        Some(Matched(self.0.split_off(..count)?))
    }
}

impl Matched<'_> {
    #[inline]
    pub(super) fn monitor(self) -> usize {
        self.0[0].monitor as usize
    }

    /// In order.
    #[inline]
    pub(super) fn positions(self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|listener| listener.position as usize)
    }

    #[inline]
    pub(super) fn has(self, position: usize) -> bool {
        self.positions().any(|own| own == position)
    }
}
