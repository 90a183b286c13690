//! The search for a specification whose choices cannot be told from its outputs.
//!
//! It follows one state of the implementation, with the set of all that the specification may be in. Inputs that lead
//! to the same place are taken together.

use super::logic::{Bdd, BitRole};
use super::ports::InputKind;
use super::product::Product;
use super::search::{choose, timer_ends};
use super::{IMPLEMENTATION, Input, Lens, Pair, SPECIFICATION, Undecided, explicit, over_budget};
use crate::model::search::{Found, steps_to};

/// What keeping a set costs, so that the budget bounds memory too.
const SET_COST: u64 = 20;

/// Inputs after which no run of the specification can follow the implementation, or `None` if there are none.
pub(super) fn inputs(pair: &Pair, product: &Product, lens: Lens) -> Result<Option<Vec<Input>>, Undecided> {
    let (layout, logic, prelude) = (&product.layout, &product.layout.logic, pair.prelude());
    let moves = product.moves(pair, lens, false)?;
    logic.refill(pair.setup.budget);
    let Some(nodes) = explicit::after(pair, lens, &prelude)? else { return Ok(Some(prelude)) };
    let mut found = Found::<Bdd, Input>::default();
    for node in nodes {
        let allowed: Vec<Bdd> =
            node.allowed.iter().map(|it| layout.state(pair, SPECIFICATION, it)).collect::<Result<_, _>>()?;
        found.insert(logic.and(&layout.state(pair, IMPLEMENTATION, &node.own)?, &logic.any(allowed)), None);
    }
    // A label is an input with the implementation's picks.
    let is_label = |role| matches!(role, BitRole::Input | BitRole::Pick(IMPLEMENTATION));
    let labels = |a: &Bdd, b: &Bdd| logic.and_exists(a, b, |role| !is_label(role));
    let (mut next, mut unproved) = (0, None);
    while next < found.len() && !logic.is_spent() {
        let states = found.keys()[next].clone();
        for (port, (moves, steps)) in moves.iter().zip(&product.steps).enumerate() {
            let met = moves.unsupported.iter().find(|(when, _)| !logic.and(&states, when).is_false());
            unproved = unproved.or(met.map(|(_, why)| why.clone()));
            let mut open = logic.but(&labels(&states, &moves.taken), &labels(&states, &moves.given.not()));
            let unmatched = logic.but(&open, &labels(&states, &moves.matched));
            if let Some((last, _)) = choose(pair, product, port, logic.and(&states, &unmatched), &[]) {
                let inputs = [prelude, steps_to(&found, next), vec![last]].concat();
                return if logic.is_spent() { Err(over_budget(&pair.setup)) } else { Ok(Some(inputs)) };
            }
            if layout.ports.ports[port].kind == InputKind::Wait && !open.is_false() {
                // Each microsecond would lead somewhere else.
                let length = &layout.inputs[layout.ports.ports[port].shape.leaves()[0]];
                let ends = logic.and(&open, &labels(&states, &timer_ends(pair, product, length)));
                if !ends.is_false() {
                    let why = "the specification has timers, and choices that its outputs do not show";
                    unproved.get_or_insert(why.into());
                    open = ends;
                }
            }
            let half = logic.and(&logic.and(&states, &moves.onward), &steps.sides[SPECIFICATION].next);
            let is_hidden = |role| !is_label(role) && !matches!(role, BitRole::Next(_));
            let leads = logic.and_exists(&half, &steps.sides[IMPLEMENTATION].next, is_hidden);
            while let Some((input, member)) = choose(pair, product, port, open.clone(), &[])
                && !logic.is_spent()
            {
                let target = logic.and_exists(&leads, &logic.agreeing(&member, is_label), is_label);
                open = labels(&open, &logic.xor(&leads, &target));
                logic.charge(SET_COST * target.size() as u64);
                if !target.is_false() {
                    found.entry(logic.shifted(&target)).or_insert(Some((next, input)));
                }
            }
        }
        next += 1;
    }
    if logic.is_spent() { Err(over_budget(&pair.setup)) } else { unproved.map_or(Ok(None), Err) }
}
