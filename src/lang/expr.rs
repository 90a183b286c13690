//! The expression language: parsed and type-checked at load, evaluated without I/O.

mod boundary;
mod check;
mod code;
mod domain;
mod eval;
mod function;
mod lex;
mod locals;
mod operation;
mod operator;
mod parse;
mod pattern;
mod scope;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod variant;

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use super::{Diagnostic, Mistake, Node, Place, Result, Span, Value};
use code::Code;
use function::Function;
use parse::Piece;

pub(crate) use boundary::{GuardMargin, Read};
pub(crate) use domain::Domain;
pub(crate) use eval::{Env, Gaps, Watch, WatchPart, gap_between};
pub(crate) use function::packet::{PacketPart, packet};
pub(crate) use locals::{HasPacket, Locals, MessageLocals};
pub(crate) use operation::Operation;
pub(crate) use operator::Operator;
pub(crate) use pattern::Pattern;
pub(crate) use scope::Scope;
pub(crate) use template::{Nesting, Template};
pub(crate) use types::{Screen, Type};
pub(crate) use variant::{MOST_ALTERNATIVES, MutationOperator, Variant, each as each_variant};

/// A checked expression, with the text and the place it came from.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub(crate) root: Expr,
    /// Compiled from `root`.
    code: Code,
    source: Arc<ExprSource>,
}

#[derive(Debug)]
struct ExprSource {
    place: Place,
    text: SmolStr,
}

/// A node of the checked tree.
#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    ty: Type,
    pub(crate) span: Span,
}

/// What an `Expr` computes, and from which operands.
#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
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

/// A value on a device's screen that an expression has read.
pub(crate) struct ShownValue {
    pub(crate) device: usize,
    /// As a test spells it: `fan[0].running`.
    pub(crate) name: String,
    pub(crate) value: Value,
}

/// Why an expression has no value.
#[derive(Clone, Debug)]
pub(crate) struct EvalError(Box<(Cause, Mistake, Arc<ExprSource>)>);

pub(crate) type EvalResult<T = ()> = Result<T, EvalError>;

/// Whose fault an `EvalError` is.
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
    fn from(error: EvalError) -> Self {
        error.diagnostic()
    }
}

impl ExprSource {
    fn of(node: &Node) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { place: node.place.clone(), text: node.text()? }))
    }

    fn blame(&self, mistake: Mistake) -> Diagnostic {
        self.place.blame(&self.text, mistake)
    }
}

impl Expression {
    fn new(root: Expr, source: Arc<ExprSource>) -> Self {
        Self { code: Code::of(&root), root, source }
    }

    /// An expression written bare, as after `if:`. A `${...}` around it is forgiven.
    pub(crate) fn bare(node: &Node, scope: &Scope) -> Result<Self> {
        let source = ExprSource::of(node)?;
        let text = &source.text;
        let root = match parse::template(text) {
            Ok(pieces) if matches!(pieces[..], [Piece::Code(_)]) => check::pieces(&pieces, text, scope, &Type::Any),
            _ => parse::expression(text).and_then(|ast| check::expression(&ast, text, scope, &Type::Any)),
        };
        Ok(Self::new(root.map_err(|mistake| source.blame(mistake))?, source))
    }

    /// The names and the list of `item in list`, or of `position, item in list`.
    pub(crate) fn iteration(node: &Node, scope: &Scope) -> Result<(Vec<SmolStr>, Self)> {
        let source = ExprSource::of(node)?;
        let split = source.text.split_once(" in ").filter(|(names, _)| names.matches(',').count() < 2);
        let (names, _) = split.ok_or_else(|| node.expected("`item in list`, or `position, item in list`"))?;
        // Blanked and not cut, so that a mistake is still found where it stands.
        let blanked = format!("{:1$}{2}", "", names.len() + 4, &source.text[names.len() + 4..]);
        let root = parse::expression(&blanked).and_then(|ast| check::expression(&ast, &blanked, scope, &Type::Any));
        let names = names.split(',').map(|name| name.trim().into()).collect();
        let list = Self::new(root.map_err(|mistake| source.blame(mistake))?, source);
        list.expect(&Type::list(Type::Any))?;
        Ok((names, list))
    }

    pub(crate) fn condition(node: &Node, scope: &Scope) -> Result<Self> {
        let condition = Self::bare(node, scope)?;
        condition.expect(&Type::Bool)?;
        Ok(condition)
    }

    /// A condition that is part of a line of words, and has no place of its own in a file.
    pub(crate) fn condition_in_line(text: &str, scope: &Scope) -> Result<Self, Mistake> {
        let root = check::expression(&parse::expression(text)?, text, scope, &Type::Any)?;
        check::expect(&root, text, &Type::Bool)?;
        Ok(Self::new(root, Arc::new(ExprSource { place: Place::nowhere(), text: text.into() })))
    }

    /// A string in which `${...}` embeds expressions. `wanted` lets its choices be written as bare words.
    pub(crate) fn embedded(node: &Node, scope: &Scope, wanted: &Type) -> Result<Self> {
        let source = ExprSource::of(node)?;
        let root = parse::template(&source.text).and_then(|pieces| check::pieces(&pieces, &source.text, scope, wanted));
        Ok(Self::new(root.map_err(|mistake| source.blame(mistake))?, source))
    }

    fn literal(value: Value, place: &Place) -> Self {
        let text = SmolStr::from(value.to_string());
        let root = Expr::constant(value, Span::new(0, text.len()));
        Self::new(root, Arc::new(ExprSource { place: place.clone(), text }))
    }

    /// Another tree with the same source.
    fn with_root(&self, root: Expr) -> Self {
        Self::new(root, self.source.clone())
    }

    /// The pieces of a string, or else the whole.
    fn pieces(&self) -> &[Expr] {
        if let ExprKind::Join(pieces) = &self.root.kind { pieces } else { std::slice::from_ref(&self.root) }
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

    /// The value of `expr`, which is a node of this tree outside any `for`.
    #[inline(never)]
    pub(crate) fn eval_part(&self, expr: &Expr, env: &mut Env) -> EvalResult<Value> {
        eval::Evaluator::new(env, &self.source).value(expr)
    }

    pub(crate) fn as_constant(&self) -> Option<Value> {
        self.known(&self.root)
    }

    /// Whether one device always gets the same value from it.
    pub(crate) fn is_constant_for_a_device(&self) -> bool {
        !self.root.any(&|expr| expr.varies() && !matches!(expr.kind, ExprKind::Position))
    }

    pub(crate) fn text(&self) -> &str {
        &self.source.text
    }

    #[inline]
    pub(crate) fn eval(&self, env: &mut Env) -> EvalResult<Value> {
        match self.code.value(env.variables, env) {
            Some(value) => Ok(value),
            None => self.eval_part(&self.root, env),
        }
    }

    /// Whether it is quick to see that it comes to `value`.
    #[inline(always)]
    pub(crate) fn is_plainly(&self, value: &Value, env: &Env) -> bool {
        self.code.is(value, env)
    }

    pub(crate) fn items(&self, env: &mut Env) -> EvalResult<Arc<[Value]>> {
        eval::Evaluator::new(env, &self.source).items_of(&self.root)
    }

    #[inline]
    pub(crate) fn holds(&self, env: &mut Env) -> EvalResult<bool> {
        match self.holds_plainly(env.variables, env) {
            Some(holds) => Ok(holds),
            None => self.holds_slowly(env),
        }
    }

    /// As `holds`, if that is quick to see, and with these variables in place of those in `env`.
    #[inline(always)]
    pub(crate) fn holds_plainly(&self, variables: &[Value], env: &Env) -> Option<bool> {
        self.code.truth(variables, env)
    }

    #[inline(never)]
    fn holds_slowly(&self, env: &mut Env) -> EvalResult<bool> {
        eval::Evaluator::new(env, &self.source).truth(&self.root)
    }

    pub(crate) fn stuck(&self, cause: Cause, message: impl Into<String>) -> EvalError {
        self.stuck_at(&self.root, cause, message)
    }

    pub(crate) fn stuck_at(&self, expr: &Expr, cause: Cause, message: impl Into<String>) -> EvalError {
        EvalError(Box::new((cause, Mistake::new(expr.span, message), self.source.clone())))
    }

    /// Whether any of the first `count` locals is read.
    pub(crate) fn reads_first_locals(&self, count: usize) -> bool {
        self.root.any(&|expr| matches!(expr.kind, ExprKind::Local(slot) if slot < count))
    }

    /// Whether any local after the first `count` is read.
    pub(crate) fn reads_later_locals(&self, count: usize) -> bool {
        self.root.any(&|expr| matches!(expr.kind, ExprKind::Local(slot) if slot >= count))
    }

    /// Each path of fields that it reads from this local, such as `a.b` for `msg.a.b` or `"b" in msg.a`.
    pub(crate) fn fields_of(&self, local: usize) -> Vec<Vec<SmolStr>> {
        let (mut paths, mut unvisited) = (Vec::new(), vec![&self.root]);
        while let Some(expr) = unvisited.pop() {
            match expr.path_from(local) {
                Some(path) if !path.is_empty() => paths.push(path),
                _ => unvisited.extend(expr.operands()),
            }
        }
        paths
    }

    /// Whether `error` is the fault of bad data in a local after the first `count`. Where such a local meets one of
    /// the first, which `env` holds, that is so only if the other side is a number, as it ought to be.
    pub(crate) fn blames_later_locals(&self, error: &EvalError, count: usize, env: &Env) -> bool {
        let is_later = |expr: &Expr| matches!(expr.kind, ExprKind::Local(slot) if slot >= count);
        let is_earlier = |expr: &Expr| matches!(expr.kind, ExprKind::Local(slot) if slot < count);
        let is_sound = |operand: &&Expr| {
            if !operand.any(&is_earlier) {
                return true;
            }
            let stands_alone = !operand.any(&|expr| is_later(expr) || matches!(expr.kind, ExprKind::Item(_)));
            let env = &mut Env { dice: None, ..*env };
            stands_alone
                && eval::Evaluator::new(env, &self.source).value(operand).is_ok_and(|value| value.as_number().is_some())
        };
        let (cause, mistake, source) = &*error.0;
        let is_culprit =
            |expr: &Expr| expr.span == mistake.span && expr.any(&is_later) && expr.operands().iter().all(is_sound);
        *cause == Cause::Data && Arc::ptr_eq(source, &self.source) && self.root.any(&is_culprit)
    }

    /// The device and position of what it shows, if this is just one shown value.
    pub(crate) fn as_shown(&self) -> Option<(usize, usize)> {
        let ExprKind::Shown(device, at) = &self.root.kind else { return None };
        Some((self.known(device)?.as_whole()? as usize, *at))
    }

    pub(crate) fn reads_clock(&self) -> bool {
        self.root.any(&Expr::is_clock)
    }

    pub(crate) fn reads_variable(&self, wanted: usize) -> bool {
        self.root.any(&|expr| matches!(expr.kind, ExprKind::Variable(slot) if slot == wanted))
    }

    /// Each shown value that evaluating this reads, once.
    pub(crate) fn shown_read(&self, env: &mut Env) -> Vec<ShownValue> {
        eval::Evaluator::new(env, &self.source).shown_read(&self.root)
    }
}

impl Expr {
    fn constant(value: Value, span: Span) -> Self {
        Self { ty: Type::of(&value), kind: ExprKind::Constant(value), span }
    }

    pub(crate) fn operands(&self) -> SmallVec<[&Expr; 3]> {
        match &self.kind {
            ExprKind::Shown(one, _)
            | ExprKind::Field(one, _)
            | ExprKind::Not(one)
            | ExprKind::Negate(one)
            | ExprKind::Has(one) => {
                smallvec![&**one]
            }
            ExprKind::Index(pair) | ExprKind::Binary(_, pair) | ExprKind::Default(pair) => pair.iter().collect(),
            ExprKind::Conditional(parts) => parts.iter().collect(),
            ExprKind::List(parts) | ExprKind::Call(_, parts) | ExprKind::Join(parts) => parts.iter().collect(),
            ExprKind::Each { value, list, filter } => {
                [value, list].into_iter().chain(filter).map(Box::as_ref).collect()
            }
            _ => SmallVec::new(),
        }
    }

    pub(crate) fn is_clock(&self) -> bool {
        match self.kind {
            ExprKind::Call(function, _) => function.needs == function::Needs::Clock,
            _ => matches!(self.kind, ExprKind::Now),
        }
    }

    fn path_from(&self, local: usize) -> Option<Vec<SmolStr>> {
        match &self.kind {
            ExprKind::Local(slot) if *slot == local => Some(Vec::new()),
            ExprKind::Binary(Operator::In | Operator::NotIn, pair) => {
                let ExprKind::Constant(Value::Text(name)) = &pair[0].kind else { return None };
                Some([pair[1].path_from(local)?, vec![name.clone()]].concat())
            }
            ExprKind::Field(base, name) => Some([base.path_from(local)?, vec![name.clone()]].concat()),
            _ => None,
        }
    }

    fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    /// Whether the value is known at load.
    fn is_constant(&self) -> bool {
        !self.any(&Self::varies)
    }

    /// Of itself, whatever its parts do.
    fn varies(&self) -> bool {
        match self.kind {
            ExprKind::Variable(_)
            | ExprKind::Local(_)
            | ExprKind::Position
            | ExprKind::State
            | ExprKind::Now
            | ExprKind::Shown(..) => true,
            ExprKind::Call(function, _) => function.needs != function::Needs::Nothing,
            _ => false,
        }
    }
}
