//! How the values that devices show have moved in one run, to be set beside the run with no fault.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;

use crate::lang::{Time, Value};
use crate::mqtt::{ClientId, Event, EventKind};

const MOST_VALUES: usize = 20_000;
const MOST_CHANGES: usize = 256;

#[derive(Default)]
pub(super) struct Shown {
    /// By device and name.
    movements: FxHashMap<(ClientId, SmolStr), Movement>,
    /// Numbers are followed no further, since a longer run may well take them further.
    usual_end: Option<Time>,
}

#[derive(Default)]
struct Movement {
    changes: u64,
    /// The first of them: when each was, and a digest of the new value.
    first: Vec<(Time, u64)>,
    /// Of a number, or of the length of a list.
    range: Option<(f64, f64)>,
    latest: Option<f64>,
}

impl Shown {
    /// For a run that may outlast the one with no fault.
    pub(super) fn until(usual_end: Time) -> Self {
        Self { usual_end: Some(usual_end), ..Self::default() }
    }

    pub(super) fn see(&mut self, event: &Event) {
        let (EventKind::Shown { name, value }, true) = (event.kind, self.movements.len() < MOST_VALUES) else { return };
        let movement = self.movements.entry((event.client.id, name.into())).or_default();
        if movement.first.len() < MOST_CHANGES {
            movement.first.push((event.at, FxBuildHasher.hash_one(value.to_string())));
        }
        if self.usual_end.is_some_and(|end| event.at > end) {
            return;
        }
        movement.changes += 1;
        movement.latest = if let Value::List(items) = value { Some(items.len() as f64) } else { value.as_number() };
        if let Some(number) = movement.latest {
            let (lowest, highest) = movement.range.unwrap_or((number, number));
            movement.range = Some((lowest.min(number), highest.max(number)));
        }
    }

    fn beside<'s>(&'s self, usual: &'s Self, device: ClientId, name: &str) -> Option<(&'s Movement, &'s Movement)> {
        let key = (device, SmolStr::new(name));
        self.movements.get(&key).zip(usual.movements.get(&key))
    }

    /// Its latest number, if it has changed more often than in `usual`, and has ended where that never goes.
    /// The loss of a message can only leave changes out.
    pub(super) fn overshoot(&self, usual: &Self, device: ClientId, name: &str) -> Option<f64> {
        let (own, usual) = self.beside(usual, device, name)?;
        let (lowest, highest) = usual.range?;
        own.latest.filter(|latest| own.changes > usual.changes && !(lowest..=highest).contains(latest))
    }

    /// Whether it took its usual values in their usual order, but one of them for no time at all.
    pub(super) fn has_flickered(&self, usual: &Self, device: ClientId, name: &str) -> bool {
        let Some((own, usual)) = self.beside(usual, device, name) else { return false };
        let alike = own.first.iter().zip(&usual.first).take_while(|((_, own), (_, usual))| own == usual);
        let times: Vec<(Time, Time)> = alike.map(|((own, _), (usual, _))| (*own, *usual)).collect();
        times
            .windows(2)
            .any(|pair| matches!(pair, [(own, usual), (next, usual_next)] if own == next && usual != usual_next))
    }
}
