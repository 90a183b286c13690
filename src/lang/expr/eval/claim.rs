//! A condition as a claim: whether its premise held, and the value of each of its parts.

use super::{Env, EvalError, Evaluator, Expr, Kind, Operator};
use crate::lang::expr::Expression;
use crate::lang::{Value, one_line};

const MOST_PARTS: usize = 16;

/// The test, the list and the filter of `forall(test for item in list if filter)`.
fn universal(expr: &Expr) -> Option<(&Expr, &Expr, Option<&Expr>)> {
    let Kind::Call(function, arguments) = &expr.kind else { return None };
    match &arguments.first().filter(|_| function.name == "forall")?.kind {
        Kind::Each { value, list, filter } => Some((value, list, filter.as_deref())),
        _ => None,
    }
}

impl Expression {
    /// `None` if it holds only because a premise does not, or because `forall` has nothing to look at.
    pub(crate) fn weigh(&self, env: &mut Env) -> Result<Option<bool>, EvalError> {
        Evaluator::new(env, &self.source).weigh(&self.root)
    }

    /// A line for each part that is not a constant. Inside a `forall`, those of the first item that fails.
    pub(crate) fn parts(&self, env: &mut Env) -> Vec<String> {
        let mut lines = Vec::new();
        Evaluator::new(env, &self.source).dissect(&self.root, &mut lines);
        lines
    }
}

impl<'e> Evaluator<'e, '_> {
    fn weigh(&mut self, expr: &'e Expr) -> Result<Option<bool>, EvalError> {
        if let Some((test, list, filter)) = universal(expr) {
            return self.search(test, list, filter).map(|(verdict, _)| verdict);
        }
        Ok(match &expr.kind {
            Kind::Binary(Operator::Implies, pair) if self.truth(&pair[0])? => self.weigh(&pair[1])?,
            Kind::Binary(Operator::Implies, _) => None,
            Kind::Binary(Operator::And, pair) => match self.weigh(&pair[0])? {
                Some(false) => Some(false),
                first => self.weigh(&pair[1])?.or(first),
            },
            _ => Some(self.truth(expr)?),
        })
    }

    /// Weighs a `forall`, and gives the item that it fails for.
    fn search(
        &mut self,
        test: &'e Expr,
        list: &'e Expr,
        filter: Option<&'e Expr>,
    ) -> Result<(Option<bool>, Value), EvalError> {
        let mut verdict = None;
        for item in self.items_of(list)?.iter() {
            self.items.push(item.clone());
            let kept = filter.map_or(Ok(true), |filter| self.truth(filter));
            let weighed = kept.and_then(|kept| if kept { self.weigh(test) } else { Ok(None) });
            self.items.pop();
            verdict = weighed?.or(verdict);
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
            lines.extend((lines.len() < MOST_PARTS && !lines.contains(&line)).then_some(line));
        };
        if let Some((test, list, filter)) = universal(expr)
            && let Ok((Some(false), item)) = self.search(test, list, filter)
        {
            say(expr, format!("is false for {}", item.quoted()));
            self.items.push(item);
            self.dissect(test, lines);
            self.items.pop();
            return;
        }
        let is_literal = matches!(expr.kind, Kind::Constant(_));
        let is_whole = expr.span.of(&self.source.text).len() >= self.source.text.trim().len();
        match self.value(expr) {
            Ok(value) if !is_literal && !is_whole => say(expr, format!("is {}", value.quoted())),
            _ => {}
        }
        let inner: &[Expr] = match &expr.kind {
            Kind::Not(inner) | Kind::Negate(inner) => std::slice::from_ref(inner),
            Kind::Binary(_, pair) => &pair[..],
            Kind::Conditional(parts) => &parts[..],
            Kind::Call(function, arguments) if function.name != "len" => arguments,
            _ => &[],
        };
        inner.iter().for_each(|part| self.dissect(part, lines));
    }
}
