//! A claim about the screens that is weighed again and again, and each time only as far as they have changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ExprKind::*;
use super::claim::{Forall, universal, weigh_claim};
use super::{Env, EvalResult, Evaluator, Expr, Operator, Type};
use crate::lang::Value;
use crate::lang::expr::Expression;

/// Keeps what a claim came to, and what each item of its `forall`s did.
pub(crate) struct Watch<'e> {
    claim: &'e Expression,
    /// `None` once something that it reads has changed.
    weighed: Option<Option<bool>>,
    tallies: Vec<Tally<'e>>,
}

/// What must be weighed again when some shown value changes: one item of a `forall`, or only the rest of the claim.
#[derive(Clone, Copy)]
pub(crate) struct WatchPart(Option<(u32, u32)>);

/// A `forall` over a list that no screen can change.
struct Tally<'e> {
    call: &'e Expr,
    forall: Forall<'e>,
    items: Arc<[Value]>,
    /// For each item, whether it held when it was last weighed.
    has_held: Vec<bool>,
    holding: usize,
    /// The items that have failed, or that have not been weighed since they changed.
    doubtful: BTreeSet<u32>,
}

fn reads_screens(expr: &Expr) -> bool {
    expr.any(&|part| matches!(part.kind, Shown(..)))
}

impl<'e> Watch<'e> {
    /// `note` is told of each device and position on its screen that a part may read. For a device that is picked only
    /// as the claim is weighed, that is each of its fleet.
    pub(crate) fn new(claim: &'e Expression, env: &mut Env, mut note: impl FnMut((usize, usize), WatchPart)) -> Self {
        let mut watch = Self { claim, weighed: None, tallies: Vec::new() };
        let mut parts = vec![&claim.root];
        while let Some(part) = parts.pop() {
            match &part.kind {
                Binary(Operator::And, pair) => parts.extend(&**pair),
                Binary(Operator::Implies, pair) => {
                    watch.each_read(&pair[0], None, env, &mut |shown| note(shown, WatchPart(None)));
                    parts.push(&pair[1]);
                }
                _ if watch.add_tally(part, env, &mut note) => {}
                _ => watch.each_read(part, None, env, &mut |shown| note(shown, WatchPart(None))),
            }
        }
        watch
    }

    /// Says whether `call` is a `forall` whose items can be weighed apart.
    fn add_tally(&mut self, call: &'e Expr, env: &mut Env, note: &mut impl FnMut((usize, usize), WatchPart)) -> bool {
        let Some(forall @ (test, list, filter)) = universal(call) else { return false };
        // If each item may read a whole fleet, noting all that takes too much room.
        let picks_late = |part: &Expr| matches!(&part.kind, Shown(device, _) if is_picked_late(device, 1));
        if reads_screens(list) || test.any(&picks_late) || filter.is_some_and(|filter| filter.any(&picks_late)) {
            return false;
        }
        let Ok(items) = Evaluator::new(env, &self.claim.source).items_of(list) else { return false };
        for (number, item) in items.iter().enumerate() {
            let part = WatchPart(Some((self.tallies.len() as u32, number as u32)));
            for expr in [test].into_iter().chain(filter) {
                self.each_read(expr, Some(item), env, &mut |shown| note(shown, part));
            }
        }
        let (has_held, doubtful) = (vec![false; items.len()], (0..items.len() as u32).collect());
        self.tallies.push(Tally { call, forall, items, has_held, holding: 0, doubtful });
        true
    }

    fn each_read(&self, expr: &Expr, item: Option<&Value>, env: &mut Env, note: &mut impl FnMut((usize, usize))) {
        match &expr.kind {
            Shown(device, at) if is_picked_late(device, usize::from(item.is_some())) => {
                // Only the type of a device has screens.
                let Type::Device(screen) = &device.ty else { return };
                for number in screen.devices.clone() {
                    note((number, *at));
                }
            }
            Shown(device, at) => {
                let mut evaluator = Evaluator::new(env, &self.claim.source);
                evaluator.items.extend(item.cloned());
                if let Some(number) = evaluator.value(device).ok().and_then(|number| number.as_whole()) {
                    note((number as usize, *at));
                }
            }
            _ => {}
        }
        for operand in expr.operands() {
            self.each_read(operand, item, env, note);
        }
    }

    pub(crate) fn note_change(&mut self, part: WatchPart) {
        self.weighed = None;
        if let Some((tally, item)) = part.0 {
            self.tallies[tally as usize].doubtful.insert(item);
        }
    }

    /// As `Expression::weigh`.
    pub(crate) fn weigh(&mut self, env: &mut Env) -> EvalResult<Option<bool>> {
        if let Some(weighed) = self.weighed {
            return Ok(weighed);
        }
        if self.tallies.is_empty() {
            return Ok(*self.weighed.insert(self.claim.weigh(env)?));
        }
        let mut evaluator = Evaluator::new(env, &self.claim.source);
        let weighed = weigh_claim(&self.claim.root, &mut |part, is_premise| match self
            .tallies
            .iter_mut()
            .find(|tally| std::ptr::eq(tally.call, part))
        {
            Some(tally) => tally.weigh(&mut evaluator),
            None => evaluator.weigh_part(part, is_premise),
        })?;
        Ok(*self.weighed.insert(weighed))
    }
}

/// Whether it takes a screen, or the item of an inner `for`, to tell which device this is.
fn is_picked_late(device: &Expr, known_items: usize) -> bool {
    device.any(&|part| matches!(part.kind, Shown(..)) || matches!(part.kind, Item(depth) if depth >= known_items))
}

impl<'e> Tally<'e> {
    /// The first item that fails, or has no value, decides.
    fn weigh<'v>(&mut self, evaluator: &mut Evaluator<'v, '_>) -> EvalResult<Option<bool>>
    where
        'e: 'v,
    {
        let (test, _, filter) = self.forall;
        while let Some(&number) = self.doubtful.first() {
            let item = &self.items[number as usize];
            let weighed = evaluator.with_item(item, filter, |this| this.weigh(test))?.flatten();
            if weighed == Some(false) {
                return Ok(weighed);
            }
            let had_held = std::mem::replace(&mut self.has_held[number as usize], weighed.is_some());
            self.holding = self.holding + usize::from(weighed.is_some()) - usize::from(had_held);
            self.doubtful.pop_first();
        }
        Ok(if self.holding > 0 { Some(true) } else { None })
    }
}
