//! Two machines side by side: the steps that they can take together, and those that only the implementation can.

use super::layout::Layout;
use super::logic::{Bdd, Logic, Role};
use super::slot::Kind;
use super::step::{Sent, Step};
use super::{IMPLEMENTATION, Lens, Pair, Reason, SPECIFICATION, over_budget};

pub(super) struct Product {
    pub(super) layout: Layout,
    /// For each port.
    pub(super) steps: Vec<Steps>,
}

pub(super) struct Steps {
    pub(super) sides: [Step; 2],
    /// Ties each side's next state to its state, the input and its picks.
    pub(super) next: [Bdd; 2],
    /// The input is in range.
    in_range: Bdd,
    /// They send and show the same.
    alike: Bdd,
}

/// One port, through a lens.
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
    pub(super) beyond: Vec<(Bdd, Reason)>,
}

/// An action, a topic or the passing of time, on which the implementation can do what the specification cannot.
pub(crate) struct Change {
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

impl Product {
    pub(super) fn of(pair: &Pair) -> Result<Self, Reason> {
        let layout = Layout::of(pair)?;
        let logic = &layout.logic;
        let steps = layout.ports.ports.iter().map(|port| {
            let sides = [0, 1].map(|side| Step::of(pair, &layout, side, port));
            let next = [0, 1].map(|side| {
                let numbers = layout.memory[side].iter().flat_map(|register| &register.bits);
                let mut bits: Vec<(&usize, &Bdd)> = numbers.zip(sides[side].memory.iter().flatten()).collect();
                bits.sort_by_key(|(number, _)| std::cmp::Reverse(**number));
                logic.all(bits.into_iter().map(|(number, value)| logic.iff(&logic.bit(number + 1), value)))
            });
            let in_range = logic.all(port.shape.leaves().into_iter().map(|leaf| layout.inputs[leaf].valid(logic)));
            let shown = sides[0].shown.iter().zip(&sides[1].shown).map(|(a, b)| a.equal(logic, b));
            let alike = logic.all(shown.chain([same_sends(logic, &sides[0].sends, &sides[1].sends)]));
            Steps { sides, next, in_range, alike }
        });
        let steps = steps.collect();
        if logic.is_spent() { Err(over_budget(&pair.setup)) } else { Ok(Self { layout, steps }) }
    }

    /// Where the slots that the two have in common hold the same, given the bits of each side's slots.
    fn same_state(&self, pair: &Pair, memory: [&[Vec<Bdd>]; 2]) -> Bdd {
        let logic = &self.layout.logic;
        logic.all(pair.twins.iter().map(|twin| {
            let [a, b] =
                [0, 1].map(|side| self.layout.memory[side][twin[side]].sort.term(logic, &memory[side][twin[side]]));
            a.equal(logic, &b)
        }))
    }

    /// With `surely`, only the steps in which the implementation's own choices make no difference.
    pub(super) fn moves(&self, pair: &Pair, steps: &Steps, lens: Lens, surely: bool) -> Moves {
        let (logic, [allowed, own]) = (&self.layout.logic, &steps.sides);
        let for_some = |step: &Step, condition: &Bdd| {
            logic.and_exists(&step.is_possible, condition, |it| matches!(it, Role::Pick(_)))
        };
        let mut given = logic.all([&allowed.in_time, &own.in_time, &steps.in_range].map(Bdd::clone));
        let troubles = steps.sides.iter().flat_map(|step| step.beyond.iter().map(move |trouble| (step, trouble)));
        let beyond: Vec<_> =
            troubles.map(|(step, (when, why))| (logic.and(&given, &for_some(step, when)), why.clone())).collect();
        given = beyond.iter().fold(given, |given, (when, _)| logic.but(&given, when));
        if !lens.blocks {
            let skips = if pair.setup.is_device { &logic.constant(false) } else { &allowed.skips };
            given = logic.but(&given, &for_some(allowed, &logic.or(&allowed.crashes, skips)));
        }
        let can = |step: &Step| {
            if lens.blocks { logic.but(&step.is_possible, &step.refuses) } else { step.is_possible.clone() }
        };
        let mut alike = steps.alike.clone();
        if lens.states {
            alike = logic.and(&alike, &self.same_state(pair, [&allowed.memory, &own.memory]));
        }
        let taken = logic.and(&given, &can(own));
        let alike = logic.choose(&own.crashes, &allowed.crashes, &logic.but(&alike, &allowed.crashes));
        let matched = logic.and(&taken, &logic.and(&can(allowed), &alike));
        let is_matched = logic.exists(&matched, |role| role == Role::Pick(SPECIFICATION));
        let (mut unmatched, mut onward) = (logic.but(&taken, &is_matched), logic.but(&matched, &own.crashes));
        if surely {
            let may_part = for_some(own, &unmatched);
            let varies =
                own.memory.iter().flatten().map(|bit| logic.and(&for_some(own, bit), &for_some(own, &bit.not())));
            onward = logic.but(&onward, &logic.any(varies.chain([may_part])));
            unmatched = logic.but(&unmatched, &for_some(own, &is_matched));
        }
        Moves { given, taken, matched, unmatched, onward, beyond }
    }

    pub(super) fn changes(&self, pair: &Pair) -> Vec<Change> {
        let (logic, memory) = (&self.layout.logic, &self.layout.memory);
        logic.refill(pair.setup.budget);
        let now = memory.each_ref().map(|registers| registers.iter().map(|it| it.now(logic)).collect::<Vec<_>>());
        let valid = memory.iter().flatten().map(|register| register.valid(logic));
        let together = logic.all([self.same_state(pair, [&now[0], &now[1]])].into_iter().chain(valid));
        let slots = pair.slots[IMPLEMENTATION].iter().zip(&memory[IMPLEMENTATION]);
        let counted = slots.filter(|(slot, _)| matches!(slot.kind, Kind::State | Kind::Variable(_)));
        let bits: Vec<usize> = counted.flat_map(|(_, register)| register.bits.iter().copied()).collect();
        let changes = self.layout.ports.ports.iter().zip(&self.steps).filter_map(|(port, steps)| {
            let states = logic.and(&together, &self.moves(pair, steps, pair.refinement(), false).unmatched);
            (!states.is_false())
                .then(|| Change { action: port.gate.name(), unsafe_states: logic.count(&states, &bits) })
        });
        Some(changes.collect()).filter(|_| !logic.is_spent()).unwrap_or_default()
    }
}
