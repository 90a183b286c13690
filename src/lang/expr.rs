//! The expression language: parsed and type-checked at load, evaluated without I/O.

mod boundary;
mod check;
mod domain;
mod eval;
mod function;
mod lex;
mod operation;
mod operator;
mod parse;
mod pattern;
mod scope;
mod split;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod variant;

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use crate::lang::yaml::{Node, Place};
use crate::lang::{Diagnostic, Mistake, Result, Span, Value};

pub(crate) use boundary::{Comparison, Margin, Read};
pub(crate) use domain::Domain;
pub(crate) use eval::Env;
use function::Function;
pub(crate) use function::packet::packet;
pub(crate) use operation::Operation;
pub(crate) use operator::Operator;
pub(crate) use pattern::Pattern;
pub(crate) use scope::Scope;
pub(crate) use template::{Shape, Template};
pub(crate) use types::{Screen, Type};
pub(crate) use variant::{MOST_ALTERNATIVES, MutationOperator, Variant, each as each_variant};

/// A checked expression, with the text and the place it came from.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub(crate) root: Expr,
    source: Arc<Source>,
}

#[derive(Debug)]
struct Source {
    place: Place,
    text: SmolStr,
}

/// A node of the checked tree.
#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    ty: Type,
    pub(crate) span: Span,
}

/// What an `Expr` computes, and from which operands.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// A literal or a parameter.
    Constant(Value),
    /// A device's variable.
    Variable(usize),
    /// What the event at hand brought: `msg`, `tick`, a capture.
    Local(usize),
    /// The item of an enclosing `for`, counted from the outermost.
    Item(usize),
    /// `i`
    Position,
    State,
    Now,
    /// One of the things that a device shows.
    Shown(Box<Expr>, usize),
    Field(Box<Expr>, SmolStr),
    Index(Box<[Expr; 2]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// The condition, then the value if it holds and the value if not.
    Conditional(Box<[Expr; 3]>),
    List(Vec<Expr>),
    Each {
        value: Box<Expr>,
        list: Box<Expr>,
        filter: Option<Box<Expr>>,
    },
    Has(Box<Expr>),
    Default(Box<[Expr; 2]>),
    Call(&'static Function, Vec<Expr>),
    /// The pieces of a string.
    Join(Vec<Expr>),
}

pub(crate) struct ShownValue {
    pub(crate) device: usize,
    /// As a test spells it: `fan[0].running`.
    pub(crate) name: String,
    pub(crate) value: Value,
}

/// Why an expression has no value.
#[derive(Clone, Debug)]
pub(crate) struct EvalError(Box<(Cause, Mistake, Arc<Source>)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A value from outside is missing or of the wrong kind. This is reported, and the run goes on.
    Data,
    /// The scenario's own logic is at fault, as in a division by zero.
    Logic,
}

impl EvalError {
    pub(crate) fn cause(&self) -> Cause {
        self.0.0
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.1.message
    }

    /// Slow, as it finds the line: for the few that are shown.
    pub(crate) fn diagnostic(&self) -> Diagnostic {
        let (_, mistake, source) = &*self.0;
        source.blame(mistake.clone())
    }
}

impl From<EvalError> for Diagnostic {
    fn from(stuck: EvalError) -> Self {
        stuck.diagnostic()
    }
}

impl Source {
    fn of(node: &Node) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { place: node.place.clone(), text: node.text()? }))
    }

    fn blame(&self, mistake: Mistake) -> Diagnostic {
        self.place.blame(&self.text, mistake)
    }
}

impl Expression {
    /// An expression written bare, as after `if:`. A `${...}` around it is forgiven.
    pub(crate) fn bare(node: &Node, scope: &Scope) -> Result<Self> {
        let source = Source::of(node)?;
        let text = &source.text;
        let root = match parse::template(text) {
            Ok(pieces) if matches!(pieces[..], [parse::Piece::Code(_)]) => {
                check::pieces(&pieces, text, scope, &Type::Any)
            }
            _ => parse::expression(text).and_then(|ast| check::expression(&ast, text, scope, &Type::Any)),
        };
        Ok(Self { root: root.map_err(|mistake| source.blame(mistake))?, source })
    }

    /// The names and the list of `item in list`, or of `position, item in list`.
    pub(crate) fn iteration(node: &Node, scope: &Scope) -> Result<(Vec<SmolStr>, Self)> {
        let source = Source::of(node)?;
        let split = source.text.split_once(" in ").filter(|(names, _)| names.matches(',').count() < 2);
        let (names, _) = split.ok_or_else(|| node.expected("`item in list`, or `position, item in list`"))?;
        // Blanked and not cut, so that a mistake is still found where it stands.
        let blanked = format!("{:1$}{2}", "", names.len() + 4, &source.text[names.len() + 4..]);
        let root = parse::expression(&blanked).and_then(|ast| check::expression(&ast, &blanked, scope, &Type::Any));
        let names = names.split(',').map(|name| name.trim().into()).collect();
        let list = Self { root: root.map_err(|mistake| source.blame(mistake))?, source };
        list.expect(&Type::list(Type::Any)).map(|()| (names, list))
    }

    pub(crate) fn condition(node: &Node, scope: &Scope) -> Result<Self> {
        let condition = Self::bare(node, scope)?;
        condition.expect(&Type::Bool)?;
        Ok(condition)
    }

    /// A string in which `${...}` embeds expressions. `wanted` lets its choices be written as bare words.
    pub(crate) fn embedded(node: &Node, scope: &Scope, wanted: &Type) -> Result<Self> {
        let source = Source::of(node)?;
        let root = parse::template(&source.text).and_then(|pieces| check::pieces(&pieces, &source.text, scope, wanted));
        Ok(Self { root: root.map_err(|mistake| source.blame(mistake))?, source })
    }

    fn literal(value: Value, place: &Place) -> Self {
        let text = SmolStr::from(value.to_string());
        Self {
            root: Expr::constant(value, Span::new(0, text.len())),
            source: Arc::new(Source { place: place.clone(), text }),
        }
    }

    fn expect(&self, wanted: &Type) -> Result<()> {
        check::expect(&self.root, &self.source.text, wanted).map_err(|mistake| self.source.blame(mistake))
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.root.ty
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.root.is_constant()
    }

    /// The value of `expr`, which is a node of this tree, if it is known at load.
    pub(crate) fn known(&self, expr: &Expr) -> Option<Value> {
        if !expr.is_constant() {
            return None;
        }
        eval::Evaluator::new(&mut Env::default(), &self.source).value(expr).ok()
    }

    pub(crate) fn as_constant(&self) -> Option<Value> {
        self.known(&self.root)
    }

    /// Whether one device always gets the same value from it.
    pub(crate) fn is_steady(&self) -> bool {
        !self.root.any(&mut |expr| expr.varies() && !matches!(expr.kind, Kind::Position))
    }

    pub(crate) fn text(&self) -> &str {
        &self.source.text
    }

    #[inline]
    pub(crate) fn eval(&self, env: &mut Env) -> Result<Value, EvalError> {
        match &self.root.kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Variable(slot) => Ok(env.variables[*slot].clone()),
            _ => eval::Evaluator::new(env, &self.source).value(&self.root),
        }
    }

    pub(crate) fn items(&self, env: &mut Env) -> Result<Arc<[Value]>, EvalError> {
        eval::Evaluator::new(env, &self.source).items_of(&self.root)
    }

    pub(crate) fn holds(&self, env: &mut Env) -> Result<bool, EvalError> {
        eval::Evaluator::new(env, &self.source).truth(&self.root)
    }

    pub(crate) fn stuck(&self, cause: Cause, message: impl Into<String>) -> EvalError {
        EvalError(Box::new((cause, Mistake::new(self.root.span, message), self.source.clone())))
    }

    /// Whether any of the first `count` locals is read.
    pub(crate) fn reads_first_locals(&self, count: usize) -> bool {
        self.root.any(&mut |expr| matches!(expr.kind, Kind::Local(slot) if slot < count))
    }

    /// The device and position of what it shows, if this is just one shown value.
    pub(crate) fn as_shown(&self) -> Option<(usize, usize)> {
        let Kind::Shown(device, at) = &self.root.kind else { return None };
        Some((self.known(device)?.as_whole()? as usize, *at))
    }

    pub(crate) fn reads_clock(&self) -> bool {
        self.root.any(&mut |expr| match expr.kind {
            Kind::Call(function, _) => function.needs == function::Needs::Clock,
            _ => matches!(expr.kind, Kind::Now),
        })
    }

    pub(crate) fn reads_variable(&self, wanted: usize) -> bool {
        self.root.any(&mut |expr| matches!(expr.kind, Kind::Variable(slot) if slot == wanted))
    }

    /// Each shown value that evaluating this reads, once.
    pub(crate) fn shown_read(&self, env: &mut Env) -> Vec<ShownValue> {
        eval::Evaluator::new(env, &self.source).shown_read(&self.root)
    }
}

impl Expr {
    fn constant(value: Value, span: Span) -> Self {
        Self { ty: Type::of(&value), kind: Kind::Constant(value), span }
    }

    pub(crate) fn operands(&self) -> SmallVec<[&Expr; 3]> {
        match &self.kind {
            Kind::Shown(one, _) | Kind::Field(one, _) | Kind::Not(one) | Kind::Negate(one) | Kind::Has(one) => {
                smallvec![&**one]
            }
            Kind::Index(pair) | Kind::Binary(_, pair) | Kind::Default(pair) => pair.iter().collect(),
            Kind::Conditional(parts) => parts.iter().collect(),
            Kind::List(parts) | Kind::Call(_, parts) | Kind::Join(parts) => parts.iter().collect(),
            Kind::Each { value, list, filter } => [value, list].into_iter().chain(filter).map(Box::as_ref).collect(),
            _ => SmallVec::new(),
        }
    }

    fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    /// Whether the value is known at load.
    fn is_constant(&self) -> bool {
        !self.any(&mut Self::varies)
    }

    /// Of itself, whatever its parts do.
    fn varies(&self) -> bool {
        match self.kind {
            Kind::Variable(_) | Kind::Local(_) | Kind::Position | Kind::State | Kind::Now | Kind::Shown(..) => true,
            Kind::Call(function, _) => function.needs != function::Needs::Nothing,
            _ => false,
        }
    }
}
