//! Puts the rates of one system on a tape. What cannot change between events is left to the usual evaluator.

use rustc_hash::FxHashMap;

use super::Placed;
use super::tape::{Arithmetic, Tape};
use crate::lang::{Cause, EvalError, EvalResult, Expr, ExprKind, Expression, Operation, Operator, Value};

/// A part of a rate that changes only when a rule fires.
pub(super) struct Steady<'m> {
    pub(super) source: Source<'m>,
    pub(super) expr: &'m Expr,
    pub(super) register: usize,
}

/// An expression, and the device that it belongs to.
#[derive(Clone, Copy)]
pub(super) struct Source<'m> {
    pub(super) device: usize,
    pub(super) expression: &'m Expression,
}

/// The first registers hold the quantities, and the next one the time.
pub(super) struct RateCompiler<'c, 'm> {
    devices: &'c [Placed<'m>],
    /// By device and variable.
    quantities: FxHashMap<(usize, usize), usize>,
    pub(super) tape: Tape,
    pub(super) steady: Vec<Steady<'m>>,
}

pub(super) fn as_register(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(flag) => Some(f64::from(*flag)),
        Value::Duration(micros) => Some(*micros as f64),
        other => other.as_number(),
    }
}

impl<'m> Source<'m> {
    /// What `expr` stands for, if it is a flowing thing that an attached device shows.
    pub(super) fn flowing_elsewhere(self, expr: &Expr, devices: &[Placed<'m>]) -> Option<Self> {
        let (Expr { kind: ExprKind::Variable(variable), .. }, name) = expr.as_field()? else { return None };
        let device = devices[self.device].target(*variable)?;
        let machine = devices[device].machine;
        let (_, expression) = machine.shows.iter().find(|(shown, _)| shown == name)?;
        if machine.flows(expression) { Some(Self { device, expression }) } else { None }
    }

    fn unfit(self, expr: &Expr) -> EvalError {
        let message = "a rate can only do arithmetic and comparisons on what flows and on `now`; keep anything else in \
            a variable that a rule sets";
        self.expression.stuck_at(expr, Cause::Logic, message)
    }
}

impl<'c, 'm> RateCompiler<'c, 'm> {
    pub(super) fn new(devices: &'c [Placed<'m>], quantities: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut tape = Tape::default();
        let quantities = quantities.map(|quantity| (quantity, tape.register(0.0))).collect();
        tape.register(0.0);
        Self { devices, quantities, tape, steady: Vec::new() }
    }

    fn varies(&self, source: Source<'m>, expr: &Expr) -> bool {
        let target = |variable: usize| self.devices[source.device].target(variable);
        match (&expr.kind, expr.as_field()) {
            (_, Some((Expr { kind: ExprKind::Variable(variable), .. }, _))) if target(*variable).is_some() => {
                source.flowing_elsewhere(expr, self.devices).is_some()
            }
            (ExprKind::Variable(variable), _) => match target(*variable) {
                Some(other) => self.devices[other].machine.flow.is_some(),
                None => self.quantities.contains_key(&(source.device, *variable)),
            },
            _ => expr.is_clock() || expr.operands().iter().any(|operand| self.varies(source, operand)),
        }
    }

    /// Returns the register that will hold its value.
    pub(super) fn add(&mut self, source: Source<'m>, expr: &'m Expr) -> EvalResult<usize> {
        if let Some(value) = source.expression.known(expr) {
            return Ok(self.tape.register(as_register(&value).ok_or_else(|| source.unfit(expr))?));
        }
        if !self.varies(source, expr) {
            let register = self.tape.register(f64::NAN);
            self.steady.push(Steady { source, expr, register });
            return Ok(register);
        }
        if let Some(shown) = source.flowing_elsewhere(expr, self.devices) {
            return self.add(shown, &shown.expression.root);
        }
        let is_sum = matches!(expr.as_operation(), Some((Operation::Call(_) | Operation::Binary(_), _)));
        let mut operands = Vec::new();
        if is_sum || matches!(expr.kind, ExprKind::Not(_) | ExprKind::Negate(_) | ExprKind::Conditional(_)) {
            for operand in expr.operands() {
                operands.push(self.add(source, operand)?);
            }
        }
        let register = match (&expr.kind, expr.as_operation(), &operands[..]) {
            (ExprKind::Variable(variable), ..) => self.quantities.get(&(source.device, *variable)).copied(),
            (ExprKind::Now, ..) => Some(self.quantities.len()),
            (ExprKind::Not(_), _, &[a]) => Some(self.apply(|a| 1.0 - a, a)),
            (ExprKind::Negate(_), _, &[a]) => Some(self.apply(|a| -a, a)),
            (ExprKind::Conditional(_), _, &[condition, a, b]) => {
                Some(self.tape.add(Arithmetic::Choose(condition), a, b))
            }
            (_, Some((Operation::Binary(operator), _)), &[a, b]) => self.binary(operator, a, b),
            (_, Some((Operation::Call(name), _)), _) => self.call(name, &operands),
            _ => None,
        };
        register.ok_or_else(|| source.unfit(expr))
    }

    fn apply(&mut self, function: fn(f64) -> f64, operand: usize) -> usize {
        self.tape.add(Arithmetic::Apply(function), operand, operand)
    }

    fn floor(&mut self, operand: usize) -> usize {
        self.tape.add(Arithmetic::Floor, operand, operand)
    }

    /// `a`, unless it `loses` to `b`.
    fn extreme(&mut self, loses: Operator, a: usize, b: usize) -> usize {
        let has_lost = self.tape.add(Arithmetic::Compare(loses), a, b);
        self.tape.add(Arithmetic::Choose(has_lost), b, a)
    }

    fn binary(&mut self, operator: Operator, a: usize, b: usize) -> Option<usize> {
        let arithmetic = match operator {
            Operator::Add => Arithmetic::Add,
            Operator::Subtract => Arithmetic::Subtract,
            Operator::Multiply => Arithmetic::Multiply,
            Operator::Divide => Arithmetic::Divide,
            Operator::And => return Some(self.tape.add(Arithmetic::Choose(a), b, a)),
            Operator::Or => return Some(self.tape.add(Arithmetic::Choose(a), a, b)),
            Operator::Iff => Arithmetic::Compare(Operator::Equal),
            Operator::Implies => Arithmetic::Compare(Operator::AtMost),
            Operator::In | Operator::NotIn => return None,
            Operator::Remainder => {
                let size = self.apply(f64::abs, b);
                let ratio = self.tape.add(Arithmetic::Divide, a, size);
                let times = self.floor(ratio);
                let whole = self.tape.add(Arithmetic::Multiply, times, size);
                return Some(self.tape.add(Arithmetic::Subtract, a, whole));
            }
            comparison => Arithmetic::Compare(comparison),
        };
        Some(self.tape.add(arithmetic, a, b))
    }

    fn call(&mut self, name: &str, operands: &[usize]) -> Option<usize> {
        Some(match (name, operands) {
            ("abs", &[a]) => {
                let negated = self.apply(|a| -a, a);
                self.extreme(Operator::Less, a, negated)
            }
            ("sqrt", &[a]) => self.apply(f64::sqrt, a),
            ("exp", &[a]) => {
                // Nothing reads this switch. It keeps a step from passing over a pulse whose tails are flat.
                let negligible = self.tape.register(-20.0);
                self.tape.add(Arithmetic::Compare(Operator::Greater), a, negligible);
                self.apply(libm::exp, a)
            }
            ("log", &[a]) => self.apply(libm::log, a),
            ("sin", &[a]) => self.apply(libm::sin, a),
            ("cos", &[a]) => self.apply(libm::cos, a),
            ("seconds", &[a]) => self.apply(|micros| micros / 1e6, a),
            ("number", &[a]) => a,
            ("pow", &[a, b]) => self.tape.add(Arithmetic::Power, a, b),
            ("floor", &[a]) => self.floor(a),
            ("round", &[a]) => {
                let raised = self.apply(|a| a + 0.5, a);
                self.floor(raised)
            }
            ("ceil", &[a]) => {
                let negated = self.apply(|a| -a, a);
                let floor = self.floor(negated);
                self.apply(|a| -a, floor)
            }
            ("min" | "max", [first, rest @ ..]) if !rest.is_empty() => {
                let loses = if name == "min" { Operator::Greater } else { Operator::Less };
                rest.iter().fold(*first, |best, next| self.extreme(loses, best, *next))
            }
            _ => return None,
        })
    }
}
