//! A condition as a claim: whether its premise held, and the value of each of its parts.

use super::ExprKind::*;
use super::tally::{Quantifier, quantified};
use super::{Env, EvalResult, Evaluator, Expr, Operator};
use crate::lang::expr::Expression;
use crate::lang::{Value, one_line};

const MOST_PARTS: usize = 16;

/// The test, the list and the filter of `forall(test for item in list if filter)`.
pub(super) type Forall<'e> = (&'e Expr, &'e Expr, Option<&'e Expr>);

pub(super) fn universal(expr: &Expr) -> Option<Forall<'_>> {
    if let (Quantifier::Forall, parts) = quantified(expr)? { Some(parts) } else { None }
}

/// Weighs the `implies` and `and` at the top of a claim. `weigh` is given each of their parts that is needed, and
/// whether it is a premise.
pub(super) fn weigh_claim<'e>(
    expr: &'e Expr,
    weigh: &mut impl FnMut(&'e Expr, bool) -> EvalResult<Option<bool>>,
) -> EvalResult<Option<bool>> {
    match &expr.kind {
        Binary(Operator::Implies, pair) if weigh(&pair[0], true)? == Some(false) => Ok(None),
        Binary(Operator::Implies, pair) => weigh_claim(&pair[1], weigh),
        Binary(Operator::And, pair) => match weigh_claim(&pair[0], weigh)? {
            Some(false) => Ok(Some(false)),
            first => Ok(weigh_claim(&pair[1], weigh)?.or(first)),
        },
        _ => weigh(expr, false),
    }
}

impl Expression {
    /// `None` if it holds only because a premise does not, or because `forall` has nothing to look at.
    pub(crate) fn weigh(&self, env: &mut Env) -> EvalResult<Option<bool>> {
        self.code.weigh(env).map_or_else(|| Evaluator::new(env, &self.source).weigh(&self.root), Ok)
    }

    /// A line for each part that is not a constant. Inside a `forall`, those of the first item that fails.
    pub(crate) fn parts(&self, env: &mut Env) -> Vec<String> {
        let mut lines = Vec::new();
        Evaluator::new(env, &self.source).dissect(&self.root, &mut lines);
        lines
    }
}

impl<'e> Evaluator<'e, '_> {
    pub(in crate::lang::expr) fn weigh(&mut self, expr: &'e Expr) -> EvalResult<Option<bool>> {
        weigh_claim(expr, &mut |part, is_premise| self.weigh_part(part, is_premise))
    }

    pub(super) fn weigh_part(&mut self, part: &'e Expr, is_premise: bool) -> EvalResult<Option<bool>> {
        match universal(part) {
            Some(forall) if !is_premise => self.search(forall).map(|(verdict, _)| verdict),
            _ => self.truth(part).map(Some),
        }
    }

    /// Weighs a `forall`, and gives the item that it fails for.
    fn search(&mut self, (test, list, filter): Forall<'e>) -> EvalResult<(Option<bool>, Value)> {
        let mut verdict = None;
        for item in self.items_of(list)?.iter() {
            verdict = self.with_item(item, filter, |this| this.weigh(test))?.flatten().or(verdict);
            if verdict == Some(false) {
                return Ok((verdict, item.clone()));
            }
        }
        Ok((verdict, Value::Null))
    }

    fn dissect(&mut self, expr: &'e Expr, lines: &mut Vec<String>) {
        let source = self.source;
        let mut say = |expr: &Expr, words: String| {
            let text = one_line(expr.span.of(&source.text));
            let line = format!("`{text}` {words}");
            if lines.len() < MOST_PARTS && !lines.contains(&line) {
                lines.push(line);
            }
        };
        if let Some(forall @ (test, ..)) = universal(expr)
            && let Ok((Some(false), item)) = self.search(forall)
        {
            say(expr, format!("is false for {}", item.quoted()));
            self.items.push(item);
            self.dissect(test, lines);
            self.items.pop();
            return;
        }
        let is_literal = matches!(expr.kind, Constant(_));
        let is_whole = expr.span.of(&self.source.text).len() >= self.source.text.trim().len();
        match self.value(expr) {
            Ok(value) if !is_literal && !is_whole => say(expr, format!("is {}", value.quoted())),
            _ => {}
        }
        let is_split = match &expr.kind {
            Call(function, _) => function.name != "len",
            kind => {
                matches!(kind, Not(_) | Negate(_) | Binary(..) | Conditional(_))
            }
        };
        if is_split {
            for operand in expr.operands() {
                self.dissect(operand, lines);
            }
        }
    }
}
