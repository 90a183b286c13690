//! Two machines side by side: the steps that they can take together, and those that only the implementation can.

use std::sync::{Arc, OnceLock};

use super::layout::BitLayout;
use super::logic::{Bdd, BitRole, Logic};
use super::ports::Port;
use super::slot::SlotKind;
use super::step::{BddStep, Sent};
use super::store::Reuse;
use super::{IMPLEMENTATION, Lens, Pair, SPECIFICATION, Undecided, over_budget};

/// The diagrams of two machines. Each piece has its own budget, so that no answer depends on which were cached.
pub(super) struct Product {
    pub(super) layout: BitLayout,
    /// For each port.
    pub(super) steps: Vec<Arc<StepPair>>,
    /// The slots that the two have in common hold the same.
    together: Bdd,
}

/// The two machines' steps on one port.
pub(super) struct StepPair {
    pub(super) sides: [Arc<BddStep>; 2],
    /// The input is in range.
    in_range: Bdd,
    /// They send and show the same.
    alike: Bdd,
    /// For each criterion, with and without `surely`. `None` is past the budget.
    moves: [OnceLock<Option<Moves>>; 8],
}

/// How the two machines' steps on one port compare, by one criterion.
pub(super) struct Moves {
    /// The inputs that may be given in a pair of states.
    pub(super) given: Bdd,
    /// The implementation's steps on those.
    pub(super) taken: Bdd,
    /// With the picks of the specification that match them.
    pub(super) matched: Bdd,
    /// The steps that none matches.
    pub(super) unmatched: Bdd,
    /// Matched, and with a next state.
    pub(super) onward: Bdd,
    /// What the solver cannot follow. It is in none of the others.
    pub(super) unsupported: Vec<(Bdd, Undecided)>,
}

/// An action, a topic or the passing of time, on which the implementation can do what the specification cannot.
pub(crate) struct UnsafeAction {
    pub(crate) action: String,
    /// How many combinations of state and variables that happens in, in decimal.
    pub(crate) unsafe_states: String,
}

/// Whether the messages that each side does send make the same sequence.
fn same_sends(logic: &Logic, ours: &[Sent], theirs: &[Sent]) -> Bdd {
    // `rest[j]` says that ours from the one at hand on equal theirs from `j` on.
    let mut rest = vec![logic.constant(true); theirs.len() + 1];
    for at in (0..theirs.len()).rev() {
        rest[at] = logic.but(&rest[at + 1], &theirs[at].when);
    }
    for our in ours.iter().rev() {
        let mut from_here = vec![logic.constant(false); theirs.len() + 1];
        for (at, their) in theirs.iter().enumerate().rev() {
            let mut same =
                logic.and(&logic.constant(our.manner == their.manner), &our.topic.equal(logic, &their.topic));
            if !same.is_false() {
                same = logic.and(&our.payload.equal(logic, &their.payload), &same);
            }
            from_here[at] = logic.choose(&their.when, &logic.and(&same, &rest[at + 1]), &from_here[at + 1]);
        }
        rest = from_here.iter().zip(&rest).map(|(sent, unsent)| logic.choose(&our.when, sent, unsent)).collect();
    }
    rest.swap_remove(0)
}

impl StepPair {
    fn of(pair: &Pair, layout: &BitLayout, port: &Port, sides: [Arc<BddStep>; 2]) -> Option<Arc<Self>> {
        layout.logic.within(pair.setup.budget, |logic| {
            let in_range = logic.all(port.shape.leaves().into_iter().map(|leaf| layout.inputs[leaf].valid(logic)));
            let shown = sides[0].shown.iter().zip(&sides[1].shown).map(|(a, b)| a.equal(logic, b));
            let alike = logic.all(shown.chain([same_sends(logic, &sides[0].sends, &sides[1].sends)]));
            Arc::new(Self { sides, in_range, alike, moves: Default::default() })
        })
    }
}

impl Product {
    pub(super) fn of(pair: &Pair, reuse: Option<Reuse>) -> Result<Self, Undecided> {
        let layout = BitLayout::of(pair)?;
        let cached = reuse.and_then(|reuse| Some((reuse, reuse.cached(pair, &layout)?)));
        let steps = layout.ports.ports.iter().enumerate().map(|(at, port)| {
            let step =
                |side| layout.logic.within(pair.setup.budget, |_| Arc::new(BddStep::of(pair, &layout, side, port)));
            let both = |allowed| StepPair::of(pair, &layout, port, [allowed, step(IMPLEMENTATION)?]);
            let Some((reuse, cached)) = &cached else { return both(step(SPECIFICATION)?) };
            let allowed = cached[at].allowed.get_or_init(|| step(SPECIFICATION)).clone()?;
            if reuse.is_changed(pair, port, &allowed) {
                return both(allowed);
            }
            cached[at].unchanged.get_or_init(|| both(allowed)).clone()
        });
        let steps: Option<Vec<_>> = steps.collect();
        let together = layout.logic.within(pair.setup.budget, |logic| {
            let term = |twin: &[usize; 2], side: usize| layout.memory[side][twin[side]].term(logic);
            let valid = layout.memory.iter().flatten().map(|register| register.valid(logic));
            logic.all(pair.twins.iter().map(|twin| term(twin, 0).equal(logic, &term(twin, 1))).chain(valid))
        });
        let (steps, together) = steps.zip(together).ok_or_else(|| over_budget(&pair.setup))?;
        Ok(Self { layout, steps, together })
    }

    /// For each port. With `surely`, only the steps in which the implementation's own choices make no difference.
    pub(super) fn moves(&self, pair: &Pair, lens: Lens, surely: bool) -> Result<Vec<&Moves>, Undecided> {
        let kind = usize::from(lens.blocks) + 2 * usize::from(lens.states) + 4 * usize::from(surely);
        let moves = self.steps.iter().map(|steps| {
            let work = || self.layout.logic.within(pair.setup.budget, |_| self.moves_of(pair, steps, lens, surely));
            steps.moves[kind].get_or_init(work).as_ref()
        });
        moves.collect::<Option<_>>().ok_or_else(|| over_budget(&pair.setup))
    }

    fn moves_of(&self, pair: &Pair, steps: &StepPair, lens: Lens, surely: bool) -> Moves {
        let (logic, [allowed, own]) = (&self.layout.logic, &steps.sides);
        let (allowed_crash, own_crash) = (&allowed.failures.logic, &own.failures.logic);
        let for_some = |step: &BddStep, condition: &Bdd| {
            logic.and_exists(&step.is_possible, condition, |it| matches!(it, BitRole::Pick(_)))
        };
        let mut given = logic.all([&allowed.in_time, &own.in_time, &steps.in_range].map(Bdd::clone));
        let mut unsupported = Vec::new();
        for step in &steps.sides {
            let cases = step.failures.unsupported.iter();
            unsupported.extend(cases.map(|(when, why)| (logic.and(&given, &for_some(step, when)), why.clone())));
        }
        given = unsupported.iter().fold(given, |given, (when, _)| logic.but(&given, when));
        if !lens.blocks {
            let skips = if pair.setup.is_device { &logic.constant(false) } else { &allowed.skips };
            given = logic.but(&given, &for_some(allowed, &logic.or(allowed_crash, skips)));
        }
        let can = |step: &BddStep| {
            if lens.blocks { logic.but(&step.is_possible, &step.refuses) } else { step.is_possible.clone() }
        };
        let mut alike = steps.alike.clone();
        if lens.states {
            // The two are in the same state before each step, since they were after the last.
            given = logic.and(&given, &self.together);
            let (afterwards, own_next) = (logic.shifted(&self.together), logic.and(&self.together, &own.next));
            let copied = logic.and_exists(&allowed.next, &afterwards, |role| role == BitRole::Next(SPECIFICATION));
            alike =
                logic.and(&alike, &logic.and_exists(&copied, &own_next, |role| role == BitRole::Next(IMPLEMENTATION)));
        }
        let taken = logic.and(&given, &can(own));
        let alike = logic.choose(own_crash, allowed_crash, &logic.but(&alike, allowed_crash));
        let matched = logic.and(&taken, &logic.and(&can(allowed), &alike));
        let is_matched = logic.exists(&matched, |role| role == BitRole::Pick(SPECIFICATION));
        let (mut unmatched, mut onward) = (logic.but(&taken, &is_matched), logic.but(&matched, own_crash));
        if surely {
            let may_part = for_some(own, &unmatched);
            let varies =
                own.memory.iter().flatten().map(|bit| logic.and(&for_some(own, bit), &for_some(own, &bit.not())));
            onward = logic.but(&onward, &logic.any(varies.chain([may_part])));
            unmatched = logic.but(&unmatched, &for_some(own, &is_matched));
        }
        Moves { given, taken, matched, unmatched, onward, unsupported }
    }

    pub(super) fn changes(&self, pair: &Pair) -> Vec<UnsafeAction> {
        let (logic, memory) = (&self.layout.logic, &self.layout.memory);
        let moves = self.moves(pair, pair.refinement(), false).unwrap_or_default();
        let slots = pair.slots[IMPLEMENTATION].iter().zip(&memory[IMPLEMENTATION]);
        let counted = slots.filter(|(slot, _)| matches!(slot.kind, SlotKind::State | SlotKind::Variable(_)));
        let bits: Vec<usize> = counted.flat_map(|(_, register)| register.bits.iter().copied()).collect();
        let change = |(port, moves): (&Port, &Moves)| {
            let states = &moves.unmatched;
            (!states.is_false())
                .then(|| UnsafeAction { action: port.kind.name(), unsafe_states: logic.count(states, &bits) })
        };
        let changes = |_: &Logic| self.layout.ports.ports.iter().zip(moves).filter_map(change).collect();
        logic.within(pair.setup.budget, changes).unwrap_or_default()
    }
}
