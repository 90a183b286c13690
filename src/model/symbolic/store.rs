//! The diagrams that a machine's mutants have in common: the original's steps, and those that a mutation leaves alone.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::ports::{Gate, Port};
use super::product::Steps;
use super::step::Step;
use super::{IMPLEMENTATION, Pair, SPECIFICATION};
use crate::device::machine::Trigger;

/// Those beyond are not kept.
const MOST_LAYOUTS: usize = 32;

/// For one machine and one setup, by the layout's signature.
#[derive(Default)]
pub(super) struct Store(Mutex<FxHashMap<String, Arc<[Shelf]>>>);

/// For one port. `None` is past the budget.
#[derive(Default)]
pub(super) struct Shelf {
    pub(super) allowed: OnceLock<Option<Arc<Step>>>,
    pub(super) unchanged: OnceLock<Option<Arc<Steps>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Reuse<'r> {
    pub(super) store: &'r Store,
    /// The one rule in which the implementation differs. With none, only a starting value does.
    pub(super) rule: Option<usize>,
}

impl Reuse<'_> {
    pub(super) fn shelves(self, pair: &Pair, layout: &Layout) -> Option<Arc<[Shelf]>> {
        let [ours, theirs] = pair.slots.each_ref().map(|slots| slots.iter().map(|slot| (&slot.name, slot.kind)));
        let (signature, mut layouts) = (ours.eq(theirs).then(|| layout.signature())?, self.store.0.lock().ok()?);
        let has_room = layouts.len() < MOST_LAYOUTS || layouts.contains_key(&signature);
        let empty = || layout.ports.ports.iter().map(|_| Shelf::default()).collect();
        has_room.then(|| layouts.entry(signature).or_insert_with(empty).clone())
    }

    /// Whether the rule may have a say on this port, where the original takes the step `allowed`.
    pub(super) fn is_changed(self, pair: &Pair, port: &Port, allowed: &Step) -> bool {
        let Some(rule) = self.rule else { return false };
        match (&*pair.machines[IMPLEMENTATION].rules[rule].trigger, &port.gate) {
            (Trigger::Action(name), gate) => *gate == Gate::Action(name.clone()),
            (Trigger::Timeout(_), _) => allowed.rings,
            (Trigger::Received { .. }, gate) => {
                let mut filters = pair.listeners(SPECIFICATION).chain(pair.listeners(IMPLEMENTATION));
                matches!(gate, Gate::Topic(topic) if filters.any(|(number, _, it)| number == rule && it.matches(topic)))
            }
            _ => true,
        }
    }
}
