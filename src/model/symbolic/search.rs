//! A breadth-first search of the pairs of states that two machines can be in together, a whole layer at a time.

use super::layout::Register;
use super::logic::{Bdd, BitRole, Logic};
use super::ports::InputKind;
use super::product::{Moves, Product};
use super::slot::SlotKind;
use super::sort::Sort;
use super::{IMPLEMENTATION, Input, Lens, Pair, SPECIFICATION, Undecided, explicit, over_budget};
use crate::lang::Value;

/// A variable with more values than this may be a counter that no search would see the end of.
const WIDE: i128 = 4096;
/// A counter is followed exactly up to the constants that it meets, but no further than this.
const MOST_EXACT: i128 = 256;
const LONGEST_WITNESS: usize = 100_000;

struct Search<'s> {
    pair: &'s Pair<'s>,
    product: &'s Product,
    logic: &'s Logic,
    /// For each port.
    moves: Vec<&'s Moves>,
}

/// Inputs after which one run of the specification cannot follow the implementation, or `None` if there are none.
pub(super) fn inputs(
    pair: &Pair,
    product: &Product,
    lens: Lens,
    surely: bool,
) -> Result<Option<Vec<Input>>, Undecided> {
    let (layout, logic, prelude) = (&product.layout, &product.layout.logic, pair.prelude());
    let moves = product.moves(pair, lens, surely)?;
    logic.refill(pair.setup.budget);
    let Some(nodes) = explicit::after(pair, lens, &prelude)? else { return Ok(Some(prelude)) };
    let mut start = logic.constant(false);
    for (own, allowed) in nodes.iter().flat_map(|node| node.allowed.iter().map(|allowed| (&node.own, allowed))) {
        let both = logic.and(&layout.state(pair, IMPLEMENTATION, own)?, &layout.state(pair, SPECIFICATION, allowed)?);
        start = logic.or(&start, &both);
    }
    let search = Search { pair, product, logic, moves };
    let counters = search.counters();
    if logic.is_spent() {
        return Err(over_budget(&pair.setup));
    }
    if !counters.is_empty() {
        let widen = |states| counters.iter().fold(states, |states, counter| counter.widen(logic, states));
        if matches!(search.layers(&start, widen), Ok(None)) {
            return Ok(None);
        }
        logic.refill(pair.setup.budget);
    }
    let Some(layers) = search.layers(&start, |states| states)? else { return Ok(None) };
    logic.refill(pair.setup.budget);
    let inputs = search.trace(&layers, prelude);
    if inputs.is_none() || logic.is_spent() { Err(over_budget(&pair.setup)) } else { Ok(inputs) }
}

/// A wide variable, in one machine or both. Far from zero it is taken to be any such value, which adds runs and loses
/// none: so a search with it can prove, but its witnesses mean nothing.
struct Counter {
    bits: Vec<usize>,
    /// Each is kept as it is: the value is far above zero, or far below, and the two machines agree on it or not.
    classes: Vec<Bdd>,
}

impl Counter {
    fn of(logic: &Logic, registers: &[&Register]) -> Self {
        let constants = registers.iter().flat_map(|register| &register.constants);
        let far = constants.map(|constant| i128::from(*constant).abs()).max().unwrap_or(0).min(MOST_EXACT) + 2;
        let mut classes = vec![logic.all(registers.iter().map(|register| register.valid(logic)))];
        let mut any_far = logic.constant(false);
        for register in registers {
            let number = register.sort.number(logic, &register.now(logic));
            let [above, below] =
                [number.within(logic, far, i64::MAX.into()), number.within(logic, i64::MIN.into(), -far)];
            any_far = logic.any([any_far, above.clone(), below.clone()]);
            let parts = [logic.or(&above, &below).into_not(), above, below];
            classes = classes.iter().flat_map(|class| parts.iter().map(|part| logic.and(class, part))).collect();
        }
        if let [a, b] = registers {
            let same = a.term(logic).equal(logic, &b.term(logic));
            classes = classes.iter().flat_map(|class| [logic.and(class, &same), logic.but(class, &same)]).collect();
        }
        let classes =
            classes.iter().map(|class| logic.and(class, &any_far)).filter(|class| !class.is_false()).collect();
        let mut bits: Vec<usize> = registers.iter().flat_map(|register| register.bits.iter().copied()).collect();
        bits.sort_unstable();
        Self { bits, classes }
    }

    fn widen(&self, logic: &Logic, states: Bdd) -> Bdd {
        let others = |class| logic.and_hiding(&states, class, |bit| self.bits.binary_search(&bit).is_ok());
        let wider = logic.any(self.classes.iter().map(|class| logic.and(&others(class), class)));
        logic.or(&states, &wider)
    }
}

impl Search<'_> {
    fn counters(&self) -> Vec<Counter> {
        let (pair, memory) = (self.pair, &self.product.layout.memory);
        let wide = |side: usize, slot: usize| {
            let is_wide = matches!(memory[side][slot].sort, Sort::Whole { low, high, .. } if i128::from(high) - i128::from(low) > WIDE);
            (is_wide && !matches!(pair.slots[side][slot].kind, SlotKind::Remaining(_))).then_some(&memory[side][slot])
        };
        let mut groups: Vec<Vec<&Register>> =
            pair.twins.iter().map(|twin| (0..2).filter_map(|side| wide(side, twin[side])).collect()).collect();
        for (side, slots) in pair.slots.iter().enumerate() {
            let alone = (0..slots.len()).filter(|slot| pair.twins.iter().all(|twin| twin[side] != *slot));
            groups.extend(alone.map(|slot| Vec::from_iter(wide(side, slot))));
        }
        groups.iter().filter(|group| !group.is_empty()).map(|group| Counter::of(self.logic, group)).collect()
    }

    /// Where `steps`, which are among one port's onward moves, lead.
    fn after(&self, port: usize, steps: &Bdd) -> Bdd {
        let (logic, [allowed, own]) = (self.logic, self.product.steps[port].sides.each_ref().map(|step| &step.next));
        let half = logic
            .and_exists(steps, allowed, |it| matches!(it, BitRole::Now(SPECIFICATION) | BitRole::Pick(SPECIFICATION)));
        logic.shifted(&logic.and_exists(&half, own, |role| !matches!(role, BitRole::Next(_))))
    }

    /// The states first reached at each distance, up to those with an unmatched step. `None` if there are no such.
    fn layers(&self, start: &Bdd, widen: impl Fn(Bdd) -> Bdd) -> Result<Option<Vec<Bdd>>, Undecided> {
        let (logic, mut unproved) = (self.logic, None);
        let (mut layers, mut reached, mut layer) = (Vec::new(), start.clone(), start.clone());
        while !layer.is_false() && !logic.is_spent() {
            if layers.len() == LONGEST_WITNESS {
                return Err(format!("there was no answer within {LONGEST_WITNESS} inputs"));
            }
            let meets = |condition: &Bdd| !logic.and(&layer, condition).is_false();
            layers.push(layer.clone());
            if self.moves.iter().any(|moves| meets(&moves.unmatched)) && !logic.is_spent() {
                return Ok(Some(layers));
            }
            unproved =
                unproved.or_else(|| self.moves.iter().flat_map(|it| &it.unsupported).find(|(when, _)| meets(when)));
            let next = self.moves.iter().enumerate().map(|(port, it)| self.after(port, &logic.and(&layer, &it.onward)));
            layer = logic.but(&widen(logic.any(next)), &reached);
            reached = logic.or(&reached, &layer);
        }
        match unproved {
            _ if logic.is_spent() => Err(over_budget(&self.pair.setup)),
            Some((_, why)) => Err(why.clone()),
            None => Ok(None),
        }
    }

    /// Goes back to find the steps that lead to the end, and then forward to choose among them.
    fn trace(&self, layers: &[Bdd], mut inputs: Vec<Input>) -> Option<Vec<Input>> {
        let (logic, (last, earlier)) = (self.logic, layers.split_last()?);
        let mut useful: Vec<Vec<Bdd>> = vec![self.moves.iter().map(|it| logic.and(last, &it.unmatched)).collect()];
        for layer in earlier.iter().rev() {
            let goal = useful.last()?.iter().map(|steps| logic.exists(steps, |role| !matches!(role, BitRole::Now(_))));
            let goal = logic.shifted(&logic.any(goal));
            let leading = self.moves.iter().zip(&self.product.steps).map(|(moves, steps)| {
                let half = logic.and(&logic.and(layer, &moves.onward), &steps.sides[SPECIFICATION].next);
                let half = logic.and_exists(&half, &goal, |role| role == BitRole::Next(SPECIFICATION));
                logic.and_exists(&half, &steps.sides[IMPLEMENTATION].next, |role| role == BitRole::Next(IMPLEMENTATION))
            });
            useful.push(leading.collect());
        }
        let mut states = layers[0].clone();
        for by_port in useful.iter().rev() {
            let (port, steps) =
                by_port.iter().map(|it| logic.and(&states, it)).enumerate().find(|(_, it)| !it.is_false())?;
            let (input, member) = choose(self.pair, self.product, port, steps, &inputs)?;
            inputs.push(input);
            states = self.after(port, &logic.agreeing(&member, |role| !matches!(role, BitRole::Next(_))));
        }
        Some(inputs)
    }
}

/// One of `steps`, with the values that a person would pick: a timer's end, a boundary, the next in a count.
pub(super) fn choose(
    pair: &Pair,
    product: &Product,
    port: usize,
    mut steps: Bdd,
    before: &[Input],
) -> Option<(Input, Vec<bool>)> {
    let (layout, logic) = (&product.layout, &product.layout.logic);
    let port = &layout.ports.ports[port];
    let is_alike = |input: &&Input| matches!((input, &port.kind), (Input::Message(it), InputKind::Topic(topic)) if it.topic == *topic);
    let count = before.iter().filter(is_alike).count() as i64;
    for register in port.shape.leaves().into_iter().map(|leaf| &layout.inputs[leaf]) {
        let Sort::Whole { low, high, .. } = register.sort else { continue };
        let constants = register.constants.iter();
        let is_count = high == i64::MAX && low >= 0 && constants.clone().all(|it| it.unsigned_abs() <= 1);
        let wanted: Vec<i64> = match port.kind {
            InputKind::Wait => vec![1_000_000, 1000],
            _ if is_count && pair.setup.is_device => vec![low.saturating_add(count)],
            _ => constants.take(8).flat_map(|it| [*it, it.saturating_add(1), it.saturating_sub(1)]).collect(),
        };
        let ends = (port.kind == InputKind::Wait).then(|| timer_ends(pair, product, register));
        let mut liked =
            ends.into_iter().chain(wanted.into_iter().filter_map(|it| register.holding(logic, &Value::Int(it))));
        steps = liked.find_map(|liked| Some(logic.and(&steps, &liked)).filter(|it| !it.is_false())).unwrap_or(steps);
    }
    let member = logic.member(&steps)?;
    let value = |register: &Register| register.sort.value_of(register.bits.iter().map(|bit| member[*bit]));
    Some((port.input(|leaf| value(&layout.inputs[leaf]).unwrap_or_default()), member))
}

/// Where a wait of this `length` lasts just until a timer runs out.
pub(super) fn timer_ends(pair: &Pair, product: &Product, length: &Register) -> Bdd {
    let logic = &product.layout.logic;
    let slots = pair.slots.iter().flatten().zip(product.layout.memory.iter().flatten());
    let clocks = slots.filter(|(slot, _)| matches!(slot.kind, SlotKind::Remaining(_)));
    logic.any(clocks.map(|(_, left)| left.term(logic).equal(logic, &length.term(logic))))
}
