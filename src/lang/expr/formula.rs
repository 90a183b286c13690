//! A read-only copy of an expression's tree, for analyses that do not run it.

use smol_str::SmolStr;

use super::eval::Evaluator;
use super::function::{FUNCTIONS, Needs};
use super::template::Shape;
use super::{Cause, Env, Expr, Expression, Kind, Operator, Template};
use crate::lang::Value;

/// What is known at load has been worked out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Formula {
    Constant(Value),
    Variable(usize),
    Local(usize),
    Position,
    State,
    Field(Box<Formula>, SmolStr),
    Not(Box<Formula>),
    Binary(Operator, Box<[Formula; 2]>),
    /// The condition, then the value if it holds and the value if not.
    Conditional(Box<[Formula; 3]>),
    Has(Box<Formula>),
    Default(Box<[Formula; 2]>),
    Record(Vec<(SmolStr, Formula)>),
    Apply(Operation, Vec<Formula>),
    /// The text of a part that reads the clock, is random or loops.
    Opaque(SmolStr),
}

/// Its result depends on its arguments alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Call(&'static str),
    Binary(Operator),
    Index,
    List,
    Join,
}

impl Operation {
    pub(crate) fn apply(self, values: &[Value]) -> Result<Value, Cause> {
        match self {
            Self::Call(name) => {
                let function = FUNCTIONS.iter().find(|function| function.name == name).ok_or(Cause::Logic)?;
                (function.run)(values, &mut Env::default()).ok_or(Cause::Data)?.map_err(|(cause, _)| cause)
            }
            Self::Binary(operator) => operator.apply(&values[0], &values[1]).map_err(|(cause, _)| cause),
            Self::Index => super::eval::part(&values[0], &values[1]).ok_or(Cause::Data),
            Self::List => Ok(Value::List(values.into())),
            Self::Join => Ok(Value::text(values.iter().map(Value::to_string).collect::<String>())),
        }
    }
}

impl Formula {
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Field(inner, _) | Self::Not(inner) | Self::Has(inner) => inner.any(test),
                Self::Binary(_, pair) | Self::Default(pair) => pair.iter().any(|part| part.any(test)),
                Self::Conditional(parts) => parts.iter().any(|part| part.any(test)),
                Self::Record(fields) => fields.iter().any(|(_, part)| part.any(test)),
                Self::Apply(_, parts) => parts.iter().any(|part| part.any(test)),
                _ => false,
            }
    }
}

impl Expression {
    pub(crate) fn formula(&self) -> Formula {
        self.copy(&self.root)
    }

    fn copy(&self, expr: &Expr) -> Formula {
        if expr.is_constant()
            && let Ok(value) = Evaluator::new(&mut Env::default(), &self.source).value(expr)
        {
            return Formula::Constant(value);
        }
        let one = |inner: &Expr| Box::new(self.copy(inner));
        let two = |pair: &[Expr; 2]| Box::new(pair.each_ref().map(|part| self.copy(part)));
        let apply =
            |operation, parts: &[Expr]| Formula::Apply(operation, parts.iter().map(|it| self.copy(it)).collect());
        match &expr.kind {
            Kind::Variable(slot) => Formula::Variable(*slot),
            Kind::Local(slot) => Formula::Local(*slot),
            Kind::Position => Formula::Position,
            Kind::State => Formula::State,
            Kind::Field(base, name) => Formula::Field(one(base), name.clone()),
            Kind::Index(pair) => match &pair[1].kind {
                Kind::Constant(Value::Text(name)) => Formula::Field(one(&pair[0]), name.clone()),
                _ => apply(Operation::Index, &pair[..]),
            },
            Kind::Not(inner) => Formula::Not(one(inner)),
            Kind::Negate(inner) => {
                Formula::Binary(Operator::Multiply, Box::new([Formula::Constant(Value::Int(-1)), self.copy(inner)]))
            }
            Kind::Binary(operator, pair) => Formula::Binary(*operator, two(pair)),
            Kind::Conditional(parts) => Formula::Conditional(Box::new(parts.each_ref().map(|part| self.copy(part)))),
            Kind::List(items) => apply(Operation::List, items),
            Kind::Has(path) => Formula::Has(one(path)),
            Kind::Default(pair) => Formula::Default(two(pair)),
            Kind::Call(function, arguments) if function.needs == Needs::Nothing => {
                apply(Operation::Call(function.name), arguments)
            }
            Kind::Join(pieces) => apply(Operation::Join, pieces),
            _ => Formula::Opaque(expr.span.of(&self.source.text).into()),
        }
    }
}

impl Template {
    pub(crate) fn formula(&self) -> Formula {
        match &self.shape {
            Shape::Scalar => self.head.formula(),
            Shape::List(items) => {
                let list = Formula::Apply(Operation::List, items.iter().map(Self::formula).collect());
                let is_constant = self.expressions().iter().all(|part| part.is_constant());
                is_constant.then(|| self.eval(&mut Env::default()).ok()).flatten().map_or(list, Formula::Constant)
            }
            Shape::Record(fields) => {
                Formula::Record(fields.iter().map(|(name, field)| (name.clone(), field.formula())).collect())
            }
        }
    }
}
