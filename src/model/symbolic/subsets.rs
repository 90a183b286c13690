//! The search for a specification whose choices cannot be told from its outputs.
//!
//! It follows one state of the implementation, with the set of all that the specification may be in. Inputs that lead
//! to the same place are taken together.

use indexmap::IndexMap;

use super::logic::{Bdd, Role};
use super::ports::Gate;
use super::product::Product;
use super::search::{choose, timer_ends};
use super::{IMPLEMENTATION, Input, Lens, Pair, Reason, SPECIFICATION, explicit, over_budget};

/// What keeping a set costs, so that the budget bounds memory too.
const RENT: u64 = 20;

/// Inputs after which no run of the specification can follow the implementation, or `None` if there are none.
pub(super) fn inputs(pair: &Pair, product: &Product, lens: Lens) -> Result<Option<Vec<Input>>, Reason> {
    let (layout, logic, prelude) = (&product.layout, &product.layout.logic, pair.prelude());
    let moves = product.moves(pair, lens, false)?;
    logic.refill(pair.setup.budget);
    let Some(nodes) = explicit::after(pair, lens, &prelude)? else { return Ok(Some(prelude)) };
    let mut found = IndexMap::<Bdd, Option<(usize, Input)>>::new();
    for node in nodes {
        let allowed: Vec<Bdd> =
            node.allowed.iter().map(|it| layout.state(pair, SPECIFICATION, it)).collect::<Result<_, _>>()?;
        found.insert(logic.and(&layout.state(pair, IMPLEMENTATION, &node.own)?, &logic.any(allowed)), None);
    }
    // A label is an input with the implementation's picks.
    let is_label = |role| matches!(role, Role::Input | Role::Pick(IMPLEMENTATION));
    let labels = |a: &Bdd, b: &Bdd| logic.and_exists(a, b, |role| !is_label(role));
    let (mut next, mut doubt) = (0, None);
    while let Some(states) = found.get_index(next).map(|(states, _)| states.clone()).filter(|_| !logic.is_spent()) {
        for (port, (moves, steps)) in moves.iter().zip(&product.steps).enumerate() {
            let met = moves.beyond.iter().find(|(when, _)| !logic.and(&states, when).is_false());
            doubt = doubt.or(met.map(|(_, why)| why.clone()));
            let mut open = logic.but(&labels(&states, &moves.taken), &labels(&states, &moves.given.not()));
            let unmatched = logic.but(&open, &labels(&states, &moves.matched));
            if let Some((last, _)) = choose(pair, product, port, logic.and(&states, &unmatched), &[]) {
                let back = std::iter::successors(found[next].as_ref(), |(at, _)| found[*at].as_ref());
                let inputs: Vec<Input> = [last].into_iter().chain(back.map(|(_, input)| input.clone())).collect();
                let inputs = prelude.into_iter().chain(inputs.into_iter().rev()).collect();
                return if logic.is_spent() { Err(over_budget(&pair.setup)) } else { Ok(Some(inputs)) };
            }
            if layout.ports.ports[port].gate == Gate::Wait && !open.is_false() {
                // Each microsecond would lead somewhere else.
                let length = &layout.inputs[layout.ports.ports[port].shape.leaves()[0]];
                let ends = logic.and(&open, &labels(&states, &timer_ends(pair, product, length)));
                if !ends.is_false() {
                    doubt
                        .get_or_insert("the specification has timers, and choices that its outputs do not show".into());
                    open = ends;
                }
            }
            let half = logic.and(&logic.and(&states, &moves.onward), &steps.sides[SPECIFICATION].next);
            let leads = logic.and_exists(&half, &steps.sides[IMPLEMENTATION].next, |it| {
                !is_label(it) && !matches!(it, Role::Next(_))
            });
            while let Some((input, member)) =
                choose(pair, product, port, open.clone(), &[]).filter(|_| !logic.is_spent())
            {
                let target = logic.and_exists(&leads, &logic.agreeing(&member, is_label), is_label);
                open = labels(&open, &logic.xor(&leads, &target));
                logic.charge(RENT * target.size() as u64);
                if !target.is_false() {
                    found.entry(logic.shifted(&target)).or_insert(Some((next, input)));
                }
            }
        }
        next += 1;
    }
    if logic.is_spent() { Err(over_budget(&pair.setup)) } else { doubt.map_or(Ok(None), Err) }
}
