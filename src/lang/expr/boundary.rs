//! What an expression reads and compares, for choosing inputs on both sides of its boundaries.

use std::cmp::Ordering;

use smol_str::SmolStr;

use super::eval::Evaluator;
use super::operator::Operator::{self, *};
use super::{Env, Expr, Expression, Kind};
use crate::lang::{Span, Value};

/// A local, or a field of one: `msg.a.b`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Read {
    pub(crate) local: usize,
    pub(crate) path: Vec<SmolStr>,
}

pub(crate) struct Comparison {
    whole: Expression,
    sides: [Expr; 2],
}

/// How far a comparison of numbers was from turning out the other way.
#[derive(Clone, Debug)]
pub(crate) struct Margin {
    /// In the guard's text.
    pub(crate) span: Span,
    /// Tells apart the sides of the boundary, of which an equality has three.
    pub(crate) side: i8,
    pub(crate) gap: f64,
    /// Of the operand that varies.
    pub(crate) value: Value,
}

impl Expression {
    /// One for each time that a local is named.
    pub(crate) fn reads(&self) -> Vec<Read> {
        let (mut reads, mut inner) = (Vec::new(), 0);
        self.root.any(&mut |expr| {
            if inner > 0 {
                inner -= 1;
            } else if let Some(read) = expr.read() {
                inner = read.path.len();
                reads.push(read);
            }
            false
        });
        reads
    }

    pub(crate) fn comparisons(&self) -> Vec<Comparison> {
        let mut found = Vec::new();
        self.root.any(&mut |expr| {
            if let Kind::Binary(Equal | NotEqual | Less | AtMost | Greater | AtLeast | In | NotIn, sides) = &expr.kind
                && !expr.any(&mut |inner| matches!(inner.kind, Kind::Item(_)))
            {
                let whole = Self { root: expr.clone(), source: self.source.clone() };
                found.push(Comparison { whole, sides: (**sides).clone() });
            }
            false
        });
        found
    }

    /// Of each comparison that decides this condition: had it alone turned out otherwise, so would the whole.
    pub(crate) fn margins(&self, env: &mut Env) -> Vec<Margin> {
        let evaluator = &mut Evaluator::new(env, &self.source);
        let (mut margins, mut deciding) = (Vec::new(), vec![&self.root]);
        while let Some(expr) = deciding.pop() {
            match &expr.kind {
                Kind::Not(inner) => deciding.push(inner),
                Kind::Binary(Iff, sides) => deciding.extend(sides.iter()),
                Kind::Binary(operator @ (And | Or | Implies), sides) => {
                    let (left, right) = (evaluator.truth(&sides[0]).ok(), evaluator.truth(&sides[1]).ok());
                    deciding.extend((left == Some(*operator != Or)).then_some(&sides[1]));
                    deciding.extend((right == Some(*operator == And)).then_some(&sides[0]));
                }
                Kind::Binary(operator, sides) => {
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

fn margin(operator: Operator, span: Span, left: Value, right: Value, right_varies: bool) -> Option<Margin> {
    let gap = left.as_number()? - right.as_number()?;
    let side = match operator {
        Equal | NotEqual => left.order(&right)? as i8,
        Less | AtLeast => i8::from(gap >= 0.0),
        AtMost | Greater => i8::from(gap > 0.0),
        _ => return None,
    };
    Some(Margin { span, side, gap: gap.abs(), value: if right_varies { right } else { left } })
}

impl Expr {
    fn read(&self) -> Option<Read> {
        match &self.kind {
            Kind::Local(local) => Some(Read { local: *local, path: Vec::new() }),
            Kind::Field(base, name) => base.read().map(|mut read| {
                read.path.push(name.clone());
                read
            }),
            _ => None,
        }
    }
}

impl Comparison {
    /// What it reads, if that is one local or field, named once, and nothing else that varies.
    pub(crate) fn only_read(&self) -> Option<Read> {
        let varies = |expr: &Expr| matches!(expr.kind, Kind::Variable(_) | Kind::State | Kind::Position | Kind::Now);
        let mut reads = self.whole.reads();
        reads.pop().filter(|_| reads.is_empty() && !self.whole.root.any(&mut { varies }))
    }

    /// The side that is known at load, or the items of one that is a list.
    pub(crate) fn constants(&self) -> Vec<Value> {
        let known = self.sides.iter().filter(|side| side.is_constant());
        let values = known.filter_map(|side| Evaluator::new(&mut Env::default(), &self.whole.source).value(side).ok());
        values.flat_map(|value| if let Value::List(items) = value { items.to_vec() } else { vec![value] }).collect()
    }

    /// With `only_read` having this value: how the two sides are ordered, if they can be, and whether it holds.
    pub(crate) fn outcome(&self, read: &Read, value: Value) -> Option<(Option<Ordering>, bool)> {
        let mut locals = vec![Value::Null; read.local];
        locals.push(read.path.iter().rev().fold(value, |inner, name| Value::Record([(name.clone(), inner)].into())));
        let env = &mut Env { locals: &locals, ..Env::default() };
        let mut evaluator = Evaluator::new(env, &self.whole.source);
        let (left, right) = (evaluator.value(&self.sides[0]).ok()?, evaluator.value(&self.sides[1]).ok()?);
        Some((left.order(&right), evaluator.truth(&self.whole.root).ok()?))
    }
}
