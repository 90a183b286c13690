//! Takes a condition apart: what it reads and compares, and how near it came to turning out the other way.

use std::cmp::Ordering;

use smol_str::SmolStr;

use super::ExprKind::*;
use super::eval::Evaluator;
use super::operator::Operator::*;
use super::{Env, Expr, Expression, Operator};
use crate::lang::{Locals, Span, Value};

/// A local, or a field of one: `msg.a.b`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Read {
    pub(crate) local: usize,
    pub(crate) path: Vec<SmolStr>,
}

/// How far a comparison of numbers was from turning out the other way.
#[derive(Clone, Debug)]
pub(crate) struct GuardMargin {
    /// In the guard's text.
    pub(crate) span: Span,
    /// Tells apart the sides of the boundary, of which an equality has three.
    pub(crate) side: i8,
    pub(crate) gap: f64,
    /// Of the operand that varies.
    pub(crate) value: Value,
}

impl Expression {
    /// The conditions that `and` joins, in order.
    pub(crate) fn conjuncts(&self) -> Vec<Self> {
        let Binary(And, pair) = &self.root.kind else { return vec![self.clone()] };
        pair.iter().flat_map(|side| self.with_root(side.clone()).conjuncts()).collect()
    }

    /// The two sides, if it is an `==`.
    pub(crate) fn equated(&self) -> Option<[Self; 2]> {
        let Binary(Equal, pair) = &self.root.kind else { return None };
        Some(pair.clone().map(|side| self.with_root(side)))
    }

    /// One for each time that a local is named.
    pub(crate) fn reads(&self) -> Vec<Read> {
        self.root.reads()
    }

    pub(crate) fn comparisons(&self) -> Vec<Self> {
        let (mut found, mut waiting) = (Vec::new(), vec![&self.root]);
        while let Some(expr) = waiting.pop() {
            if matches!(expr.kind, Binary(operator, _) if operator.compares())
                && !expr.any(&|inner| matches!(inner.kind, Item(_)))
            {
                found.push(self.with_root(expr.clone()));
            }
            waiting.extend(expr.operands().into_iter().rev());
        }
        found
    }

    /// Of each comparison that decides this condition: had it alone turned out otherwise, so would the whole.
    pub(crate) fn margins(&self, env: &mut Env) -> Vec<GuardMargin> {
        let evaluator = &mut Evaluator::new(env, &self.source);
        let (mut margins, mut deciding) = (Vec::new(), vec![&self.root]);
        while let Some(expr) = deciding.pop() {
            match &expr.kind {
                Not(inner) => deciding.push(inner),
                Binary(Iff, sides) => deciding.extend(sides.iter()),
                Binary(operator @ (And | Or | Implies), sides) => {
                    let (left, right) = (evaluator.truth(&sides[0]).ok(), evaluator.truth(&sides[1]).ok());
                    if left == Some(*operator != Or) {
                        deciding.push(&sides[1]);
                    }
                    if right == Some(*operator == And) {
                        deciding.push(&sides[0]);
                    }
                }
                Binary(operator, sides) => {
                    if let (Ok(left), Ok(right)) = (evaluator.value(&sides[0]), evaluator.value(&sides[1])) {
                        margins.extend(margin(*operator, expr.span, left, right, sides[0].is_constant()));
                    }
                }
                _ => {}
            }
        }
        margins
    }
}

fn margin(operator: Operator, span: Span, left: Value, right: Value, right_varies: bool) -> Option<GuardMargin> {
    let gap = left.as_number()? - right.as_number()?;
    let side = match operator {
        Equal | NotEqual => left.order(&right)? as i8,
        Less | AtLeast => i8::from(gap >= 0.0),
        AtMost | Greater => i8::from(gap > 0.0),
        _ => return None,
    };
    Some(GuardMargin { span, side, gap: gap.abs(), value: if right_varies { right } else { left } })
}

impl Expr {
    fn reads(&self) -> Vec<Read> {
        self.read().map_or_else(|| self.operands().into_iter().flat_map(Self::reads).collect(), |read| vec![read])
    }

    fn read(&self) -> Option<Read> {
        match &self.kind {
            Local(local) => Some(Read { local: *local, path: Vec::new() }),
            Field(base, name) => base.read().map(|it| Read { path: [it.path, vec![name.clone()]].concat(), ..it }),
            _ => None,
        }
    }
}

/// For an expression that is one comparison.
impl Expression {
    /// What it reads, if that is one local or field, named once, and nothing else that varies.
    pub(crate) fn only_read(&self) -> Option<Read> {
        let varies = |expr: &Expr| matches!(expr.kind, Variable(_) | State | Position | Now);
        let mut reads = self.reads();
        if reads.len() == 1 && !self.root.any(&varies) { reads.pop() } else { None }
    }

    /// The side that is known at load, or the items of one that is a list.
    pub(crate) fn constants(&self) -> Vec<Value> {
        let values = self.root.operands().into_iter().filter_map(|side| self.known(side));
        values.flat_map(|value| if let Value::List(items) = value { items.to_vec() } else { vec![value] }).collect()
    }

    /// With `only_read` having this value: how the two sides are ordered, if they can be, and whether it holds.
    pub(crate) fn outcome(&self, read: &Read, value: Value) -> Option<(Option<Ordering>, bool)> {
        let mut locals = vec![Value::Null; read.local];
        locals.push(read.path.iter().rev().fold(value, |inner, name| Value::Record([(name.clone(), inner)].into())));
        let env = &mut Env { locals: Locals::of(&locals), ..Env::default() };
        let (mut evaluator, sides) = (Evaluator::new(env, &self.source), self.root.operands());
        let (left, right) = (evaluator.value(sides[0]).ok()?, evaluator.value(sides[1]).ok()?);
        Some((left.order(&right), evaluator.truth(&self.root).ok()?))
    }
}
