//! The diagrams that a machine's mutants have in common: the original's steps, and those that a mutation leaves alone.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::layout::BitLayout;
use super::ports::{InputKind, Port};
use super::product::StepPair;
use super::step::BddStep;
use super::{IMPLEMENTATION, Pair, SPECIFICATION};
use crate::device::Trigger;

/// Those beyond are not kept.
const MOST_LAYOUTS: usize = 32;

/// The cached steps of one machine with one setup, by the layout's signature.
#[derive(Default)]
pub(super) struct Store(Mutex<FxHashMap<String, Arc<[CachedSteps]>>>);

/// For one port. `None` is past the budget.
#[derive(Default)]
pub(super) struct CachedSteps {
    pub(super) allowed: OnceLock<Option<Arc<BddStep>>>,
    pub(super) unchanged: OnceLock<Option<Arc<StepPair>>>,
}

/// Which of the cached steps a mutant can use.
#[derive(Clone, Copy)]
pub(super) struct Reuse<'r> {
    pub(super) store: &'r Store,
    /// The one rule in which the implementation differs. With none, only a starting value does.
    pub(super) rule: Option<usize>,
}

impl Reuse<'_> {
    pub(super) fn cached(self, pair: &Pair, layout: &BitLayout) -> Option<Arc<[CachedSteps]>> {
        let [ours, theirs] = pair.slots.each_ref().map(|slots| slots.iter().map(|slot| (&slot.name, slot.kind)));
        if !ours.eq(theirs) {
            return None;
        }
        let (signature, mut layouts) = (layout.signature(), self.store.0.lock().ok()?);
        if layouts.len() >= MOST_LAYOUTS && !layouts.contains_key(&signature) {
            return None;
        }
        let empty = || layout.ports.ports.iter().map(|_| CachedSteps::default()).collect();
        Some(layouts.entry(signature).or_insert_with(empty).clone())
    }

    /// Whether the rule may have a say on this port, where the original takes the step `allowed`.
    pub(super) fn is_changed(self, pair: &Pair, port: &Port, allowed: &BddStep) -> bool {
        let Some(rule) = self.rule else { return false };
        match (&*pair.machines[IMPLEMENTATION].rules[rule].trigger, &port.kind) {
            (Trigger::Action(name), kind) => *kind == InputKind::Action(name.clone()),
            (Trigger::Timeout(_), _) => allowed.fires_timer,
            (Trigger::Received { .. }, kind) => {
                let mut filters = pair.listeners(SPECIFICATION).chain(pair.listeners(IMPLEMENTATION));
                matches!(kind, InputKind::Topic(topic) if filters.any(|(number, _, it)| number == rule && it.matches(topic)))
            }
            _ => true,
        }
    }
}
