//! A `forall`, `exists` or `count` over a list that stays the same, of which only some items are weighed again.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ExprKind::{Call, Each};
use super::claim::Forall;
use super::{EvalResult, Evaluator, Expr};
use crate::lang::Value;

/// What each item came to when it was last weighed.
pub(super) struct Tally<'e> {
    pub(super) call: &'e Expr,
    /// Whether it is a `forall` that is weighed as a claim, and not only for its value.
    pub(super) is_claim: bool,
    quantifier: Quantifier,
    test: &'e Expr,
    filter: Option<&'e Expr>,
    items: Arc<[Value]>,
    /// `None` for an item that had nothing to judge.
    results: Vec<Option<bool>>,
    /// How many of those are false, and how many true.
    counts: [usize; 2],
    /// The items whose results may be out of date.
    doubtful: BTreeSet<u32>,
}

#[derive(Clone, Copy)]
pub(super) enum Quantifier {
    Forall,
    Exists,
    Count,
}

/// For a call to one of the three, with a `for` in it.
pub(super) fn quantified(expr: &Expr) -> Option<(Quantifier, Forall<'_>)> {
    let Call(function, arguments) = &expr.kind else { return None };
    let Each { value, list, filter } = &arguments.first()?.kind else { return None };
    let quantifier = match function.name {
        "forall" => Quantifier::Forall,
        "exists" => Quantifier::Exists,
        "count" => Quantifier::Count,
        _ => return None,
    };
    Some((quantifier, (value, list, filter.as_deref())))
}

impl<'e> Tally<'e> {
    pub(super) fn new(
        call: &'e Expr,
        quantifier: Quantifier,
        is_claim: bool,
        (test, filter): (&'e Expr, Option<&'e Expr>),
        items: Arc<[Value]>,
    ) -> Self {
        let (results, doubtful) = (vec![None; items.len()], (0..items.len() as u32).collect());
        Self { call, is_claim, quantifier, test, filter, items, results, counts: [0, 0], doubtful }
    }

    pub(super) fn doubt(&mut self, item: u32) {
        self.doubtful.insert(item);
    }

    fn settle_first(&mut self, result: Option<bool>) {
        let Some(item) = self.doubtful.pop_first() else { return };
        if let Some(old) = std::mem::replace(&mut self.results[item as usize], result) {
            self.counts[usize::from(old)] -= 1;
        }
        if let Some(new) = result {
            self.counts[usize::from(new)] += 1;
        }
    }

    /// As a claim. The first item that fails, or has no value, decides, and stays doubtful.
    pub(super) fn weigh<'v>(&mut self, evaluator: &mut Evaluator<'v, '_>) -> EvalResult<Option<bool>>
    where
        'e: 'v,
    {
        while let Some(&item) = self.doubtful.first() {
            match evaluator.with_item(&self.items[item as usize], self.filter, |this| this.weigh(self.test))?.flatten()
            {
                Some(false) => return Ok(Some(false)),
                result => self.settle_first(result),
            }
        }
        Ok(if self.counts[1] > 0 { Some(true) } else { None })
    }

    pub(super) fn value<'v>(&mut self, evaluator: &mut Evaluator<'v, '_>) -> EvalResult<Value>
    where
        'e: 'v,
    {
        while let Some(&item) = self.doubtful.first() {
            let result = evaluator.with_item(&self.items[item as usize], self.filter, |this| this.truth(self.test))?;
            self.settle_first(result);
        }
        let [failing, holding] = self.counts;
        Ok(match self.quantifier {
            Quantifier::Forall => Value::Bool(failing == 0),
            Quantifier::Exists => Value::Bool(holding > 0),
            Quantifier::Count => Value::Int(holding as i64),
        })
    }
}
