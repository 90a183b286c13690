//! A claim about the screens that is weighed again and again, and each time only as far as they have changed.

use super::ExprKind::*;
use super::claim::{universal, weigh_claim};
use super::tally::{Tally, quantified};
use super::{Env, EvalResult, Evaluator, Expr, Operator, Type};
use crate::lang::Value;
use crate::lang::expr::Expression;

/// Keeps what a claim came to, and what each item of its `forall`, `exists` and `count` did.
pub(crate) struct Watch<'e> {
    claim: &'e Expression,
    /// `None` once something that it reads has changed.
    weighed: Option<Option<bool>>,
    tallies: Vec<Tally<'e>>,
}

/// What must be weighed again when some shown value changes: one item of a tally, or only the rest of the claim.
#[derive(Clone, Copy)]
pub(crate) struct WatchPart(Option<(u32, u32)>);

/// Is told of a device and a position on its screen, and of the part that may read it.
type Note<'n> = &'n mut dyn FnMut((usize, usize), WatchPart);

impl<'e> Watch<'e> {
    /// Where a device is picked only as the claim is weighed, `note` is told of each of its fleet.
    pub(crate) fn new(claim: &'e Expression, env: &mut Env, note: Note) -> Self {
        let mut watch = Self { claim, weighed: None, tallies: Vec::new() };
        watch.take_apart(&claim.root, true, env, note);
        watch
    }

    /// For a node outside any `for`. It `is_claim` if `weigh_claim` would weigh it, and not as a premise.
    fn take_apart(&mut self, expr: &'e Expr, is_claim: bool, env: &mut Env, note: Note) {
        match &expr.kind {
            Binary(operator @ (Operator::And | Operator::Implies), pair) => {
                self.take_apart(&pair[0], is_claim && *operator == Operator::And, env, note);
                self.take_apart(&pair[1], is_claim, env, note);
            }
            Call(..) if self.add_tally(expr, is_claim && universal(expr).is_some(), env, note) => {}
            Shown(..) | Each { .. } => self.each_read(expr, None, env, &mut |shown| note(shown, WatchPart(None))),
            _ => {
                for operand in expr.operands() {
                    self.take_apart(operand, false, env, note);
                }
            }
        }
    }

    /// Says whether `call` goes over a list whose items can be weighed apart.
    fn add_tally(&mut self, call: &'e Expr, is_claim: bool, env: &mut Env, note: Note) -> bool {
        let Some((quantifier, (test, list, filter))) = quantified(call) else { return false };
        // If each item may read a whole fleet, noting all that takes too much room.
        let picks_late = |part: &Expr| matches!(&part.kind, Shown(device, _) if is_picked_late(device, 1));
        if list.any(&|part| matches!(part.kind, Shown(..))) || call.any(&picks_late) {
            return false;
        }
        let Ok(items) = Evaluator::new(env, &self.claim.source).items_of(list) else { return false };
        for (number, item) in items.iter().enumerate() {
            let part = WatchPart(Some((self.tallies.len() as u32, number as u32)));
            for expr in [test].into_iter().chain(filter) {
                self.each_read(expr, Some(item), env, &mut |shown| note(shown, part));
            }
        }
        self.tallies.push(Tally::new(call, quantifier, is_claim, (test, filter), items));
        true
    }

    fn each_read(&self, expr: &Expr, item: Option<&Value>, env: &mut Env, note: &mut dyn FnMut((usize, usize))) {
        if let Shown(device, at) = &expr.kind
            && let Type::Device(screen) = &device.ty
        {
            if is_picked_late(device, usize::from(item.is_some())) {
                for number in screen.devices.clone() {
                    note((number, *at));
                }
            } else {
                let mut evaluator = Evaluator::new(env, &self.claim.source);
                evaluator.items.extend(item.cloned());
                if let Some(number) = evaluator.value(device).ok().and_then(|number| number.as_whole()) {
                    note((number as usize, *at));
                }
            }
        }
        for operand in expr.operands() {
            self.each_read(operand, item, env, note);
        }
    }

    pub(crate) fn note_change(&mut self, part: WatchPart) {
        self.weighed = None;
        if let Some((tally, item)) = part.0 {
            self.tallies[tally as usize].doubt(item);
        }
    }

    /// As `Expression::weigh`, but only what is weighed again counts towards the limits on its work.
    pub(crate) fn weigh(&mut self, env: &mut Env) -> EvalResult<Option<bool>> {
        let weighed = match self.weighed {
            Some(weighed) => weighed,
            None if self.tallies.is_empty() => self.claim.weigh(env)?,
            None => self.weigh_by_tallies(env)?,
        };
        Ok(*self.weighed.insert(weighed))
    }

    fn weigh_by_tallies(&mut self, env: &mut Env) -> EvalResult<Option<bool>> {
        let mut known = Vec::new();
        for tally in self.tallies.iter_mut().filter(|tally| !tally.is_claim) {
            known.push((tally.call, tally.value(&mut Evaluator::new(env, &self.claim.source))));
        }
        let mut evaluator = Evaluator { known: &known, ..Evaluator::new(env, &self.claim.source) };
        weigh_claim(&self.claim.root, &mut |part, is_premise| match self
            .tallies
            .iter_mut()
            .find(|tally| tally.is_claim && std::ptr::eq(tally.call, part))
        {
            Some(tally) => tally.weigh(&mut evaluator),
            None => evaluator.weigh_part(part, is_premise),
        })
    }
}

/// Whether it takes a screen, or the item of an inner `for`, to tell which device this is.
fn is_picked_late(device: &Expr, known_items: usize) -> bool {
    device.any(&|part| matches!(part.kind, Shown(..)) || matches!(part.kind, Item(depth) if depth >= known_items))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::lang::{Node, Place, Scope, Screen};

    const CLAIMS: [&str; 12] = [
        "forall(d.n < 3 for d in fleet)",
        "forall(d.n < 3 for d in fleet if d.n > hub.n)",
        "forall(d.n == 1 implies hub.n < 3 for d in fleet)",
        "forall(6 / d.n > 2 for d in fleet)",
        "hub.n > 1 implies forall(d.n > 0 for d in fleet) and not exists(d.n == hub.n for d in fleet)",
        "forall(d.n > 0 for d in fleet) implies hub.n == 2",
        "forall(d.n > 0 for d in fleet if d.n < 3) or hub.n == 2",
        "count(d.n > 1 for d in fleet if d.n != 3) <= hub.n",
        "exists(6 / d.n == 3 for d in fleet)",
        "fleet[hub.n].n == 1",
        "forall(exists(e.n == d.n + 1 for e in fleet) or d.n == 3 for d in fleet)",
        "forall(fleet[k].n <= fleet[k + 1].n for k in [0, 1]) and sum(d.n for d in fleet) > 2",
    ];

    proptest! {
        #![proptest_config(crate::lang::property_tests())]

        #[test]
        fn a_watch_agrees_with_weighing_afresh(
            text in prop::sample::select(&CLAIMS[..]),
            changes in prop::collection::vec((0..4_usize, -1..4_i64, any::<bool>()), 0..40),
        ) {
            let mut scope = Scope::default();
            for (name, devices, is_fleet) in [("fleet", 0..3, true), ("hub", 3..4, false)] {
                let shows = vec![("n".into(), Type::Number)];
                scope.add_screen(Screen { name: name.into(), devices, is_fleet, shows, actions: Vec::new() });
            }
            let claim = Expression::condition(&Node::scalar(&Place::nowhere(), Value::text(text)), &scope).unwrap();
            let (mut screens, mut readers) = (vec![vec![Value::Int(1)]; 4], Vec::new());
            let mut watch = Watch::new(&claim, &mut Env::default(), &mut |shown, part| readers.push((shown, part)));
            for (device, number, is_weighed) in changes {
                screens[device][0] = if number < 0 { Value::Null } else { Value::Int(number) };
                for (_, part) in readers.iter().filter(|(shown, _)| *shown == (device, 0)) {
                    watch.note_change(*part);
                }
                if is_weighed {
                    let env = &mut Env { screens: &screens, ..Env::default() };
                    let [kept, afresh] = [watch.weigh(env), claim.weigh(env)].map(|it| it.map_err(|error| error.cause()));
                    prop_assert_eq!(kept, afresh);
                }
            }
        }
    }
}
