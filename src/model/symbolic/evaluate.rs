//! Works out an expression for every state and input at once, with the conditions under which the interpreter fails.

use super::logic::{Bdd, Logic};
use super::number::Number;
use super::term::{Atom, Term};
use crate::lang::ExprKind::*;
use crate::lang::Operator::*;
use crate::lang::{Cause, Expr, Expression, Nesting, Operation, Template, Value};

/// An operation that has no circuit is worked out value by value, for up to this many combinations.
const MOST_CASES: usize = 1024;
/// Beyond this the interpreter's division, which is of floats, is not exact.
const EXACT: i128 = 1 << 52;

/// Where an evaluation goes wrong, by cause. Only the first thing to go wrong counts.
pub(super) struct Failures {
    pub(super) data: Bdd,
    pub(super) logic: Bdd,
    /// What the solver cannot follow, and why.
    pub(super) unsupported: Vec<(Bdd, String)>,
}

/// Evaluates an expression into diagrams.
pub(super) struct BddEvaluator<'e> {
    pub(super) logic: &'e Logic,
    pub(super) position: usize,
    /// The state at 0, and then the variables.
    pub(super) memory: &'e dyn Fn(usize) -> Term,
    pub(super) locals: &'e [Term],
    pub(super) failures: &'e mut Failures,
    /// The tree whose nodes it is given.
    pub(super) expression: &'e Expression,
    /// How messages quote it.
    pub(super) source: &'e str,
}

impl Failures {
    pub(super) fn none(logic: &Logic) -> Self {
        Self { data: logic.constant(false), logic: logic.constant(false), unsupported: Vec::new() }
    }

    pub(super) fn fail(&mut self, logic: &Logic, cause: Cause, when: &Bdd) {
        match cause {
            Cause::Data => self.data = logic.or(&self.data, &logic.but(when, &self.logic)),
            Cause::Logic => self.logic = logic.or(&self.logic, &logic.but(when, &self.data)),
        }
    }

    pub(super) fn give_up(&mut self, logic: &Logic, when: &Bdd, why: impl FnOnce() -> String) {
        let when = logic.but(when, &logic.or(&self.data, &self.logic));
        if !when.is_false() {
            self.unsupported.push((when, why()));
        }
    }
}

/// Each case followed by each option that can hold together with it.
fn extend_cases<T: Clone>(logic: &Logic, cases: &[(Bdd, Vec<T>)], options: &[(Bdd, T)]) -> Vec<(Bdd, Vec<T>)> {
    let longer = cases.iter().flat_map(|(so_far, row)| {
        options.iter().map(move |(when, item)| (logic.and(so_far, when), [row, std::slice::from_ref(item)].concat()))
    });
    longer.filter(|(condition, _)| !condition.is_false()).collect()
}

impl BddEvaluator<'_> {
    pub(super) fn template(&mut self, template: &Template, when: &Bdd) -> Term {
        let (logic, expression) = (self.logic, &template.head);
        match &template.nesting {
            _ if when.is_false() || logic.is_spent() => Term::default(),
            Nesting::Scalar => {
                BddEvaluator { expression, failures: self.failures, ..*self }.value(&expression.root, when)
            }
            Nesting::List(items) => {
                if let Some(list) = template.known() {
                    return Term::known(logic, list);
                }
                let items: Vec<Term> = items.iter().map(|item| self.template(item, when)).collect();
                self.combine(Operation::List, &items, when)
            }
            Nesting::Record(fields) => {
                let fields = fields.iter().map(|(name, field)| (name.clone(), self.template(field, when)));
                Term::of(logic, Atom::Record(fields.collect()))
            }
        }
    }

    /// `when` says where the node is reached. Elsewhere the result means nothing.
    pub(super) fn truth(&mut self, expr: &Expr, when: &Bdd) -> Bdd {
        let (logic, varies) = (self.logic, self.expression.known(expr).is_none());
        match &expr.kind {
            _ if when.is_false() => logic.constant(false),
            Not(inner) if varies => self.truth(inner, when).into_not(),
            Binary(operator @ (And | Or | Implies | Iff), pair) if varies => {
                let left = self.truth(&pair[0], when);
                match operator {
                    And => logic.and(&left, &self.truth(&pair[1], &logic.and(when, &left))),
                    Or => logic.or(&left, &self.truth(&pair[1], &logic.but(when, &left))),
                    Implies => logic.or(&left.not(), &self.truth(&pair[1], &logic.and(when, &left))),
                    _ => logic.iff(&left, &self.truth(&pair[1], when)),
                }
            }
            _ => {
                let term = self.value(expr, when);
                let unfit = term.satisfies(logic, |atom| logic.constant(!matches!(atom, Atom::Known(Value::Bool(_)))));
                self.failures.fail(logic, Cause::Data, &logic.and(when, &unfit));
                term.is(logic, &Value::Bool(true))
            }
        }
    }

    pub(super) fn value(&mut self, expr: &Expr, when: &Bdd) -> Term {
        let (logic, mut term) = (self.logic, Term::default());
        if when.is_false() || logic.is_spent() {
            return term;
        }
        if let Some(value) = self.expression.known(expr) {
            return Term::known(logic, value);
        }
        if let Some((base, name)) = expr.as_field() {
            for (condition, atom) in self.value(base, when).0 {
                term.include(logic, &condition, atom.field(logic, name));
            }
            self.failures.fail(logic, Cause::Data, &logic.but(when, &term.is_there(logic)));
            return term;
        }
        match &expr.kind {
            State => return (self.memory)(0),
            Variable(slot) => return (self.memory)(slot + 1),
            Local(slot) => match self.locals.get(*slot) {
                Some(local) => return local.clone(),
                None => self.failures.give_up(logic, when, || format!("the solver cannot follow `{}`", self.source)),
            },
            Position => return Term::known(logic, Value::Int(self.position as i64)),
            Not(_) | Binary(And | Or | Implies | Iff, _) => {
                return Term::flag(logic, self.truth(expr, when));
            }
            Negate(inner) => {
                let factors = [Term::known(logic, Value::Int(-1)), self.value(inner, when)];
                return self.combine(Operation::Binary(Multiply), &factors, when);
            }
            Conditional(parts) => {
                let holds = self.truth(&parts[0], when);
                term.include(logic, &holds, self.value(&parts[1], &logic.and(when, &holds)));
                term.include(logic, &holds.not(), self.value(&parts[2], &logic.but(when, &holds)));
            }
            Has(path) => return Term::flag(logic, self.or_null(path, when).has_value(logic)),
            Default(pair) => {
                let first = self.or_null(&pair[0], when);
                let is_given = first.has_value(logic);
                term.include(logic, &is_given, first);
                term.include(logic, &is_given.not(), self.value(&pair[1], &logic.but(when, &is_given)));
            }
            _ => {
                if let Some((operation, arguments)) = expr.as_operation() {
                    return self.apply(operation, arguments, when);
                }
                let text = expr.span.of(self.expression.text());
                self.failures.give_up(logic, when, || format!("the solver cannot follow `{text}`"));
            }
        }
        term
    }

    /// Null where a value that it needs is missing.
    pub(super) fn or_null(&mut self, expr: &Expr, when: &Bdd) -> Term {
        let (logic, before) = (self.logic, self.failures.data.clone());
        let value = self.value(expr, when);
        let missing = logic.but(&self.failures.data, &before);
        self.failures.data = before;
        let mut term = Term::default();
        term.include(logic, &missing.not(), value);
        term.add(logic, missing, Atom::Known(Value::Null));
        term
    }

    fn apply(&mut self, operation: Operation, arguments: &[Expr], when: &Bdd) -> Term {
        if let (Operation::Call("floor"), [Expr { kind: Binary(Divide, pair), .. }]) = (operation, arguments) {
            let terms = pair.each_ref().map(|part| self.value(part, when));
            return self.each_case(&terms, when, |this, atoms, when| match this.wholes(atoms).as_deref() {
                Some([a, b]) if b.low > 0 && -EXACT < a.low && a.high < EXACT => {
                    Term::of(this.logic, Atom::Number(a.divided(this.logic, b).0))
                }
                _ => this.by_value(atoms, when, |pair| operation.apply(&[Operation::Binary(Divide).apply(pair)?])),
            });
        }
        let terms: Vec<Term> = arguments.iter().map(|argument| self.value(argument, when)).collect();
        self.combine(operation, &terms, when)
    }

    fn combine(&mut self, operation: Operation, terms: &[Term], when: &Bdd) -> Term {
        self.each_case(terms, when, |this, atoms, when| {
            let is_known = atoms.iter().all(|atom| matches!(atom, Atom::Known(_)));
            let circuit = if is_known { None } else { this.circuit(operation, atoms, when) };
            circuit.unwrap_or_else(|| this.by_value(atoms, when, |values| operation.apply(values)))
        })
    }

    fn each_case(&mut self, terms: &[Term], when: &Bdd, work: impl Fn(&mut Self, &[&Atom], &Bdd) -> Term) -> Term {
        let (logic, mut result) = (self.logic, Term::default());
        let mut cases: Vec<(Bdd, Vec<&Atom>)> = vec![(logic.constant(true), Vec::new())];
        for term in terms {
            if cases.len() * term.0.len() > MOST_CASES * 16 {
                return self.too_many(when);
            }
            cases =
                extend_cases(logic, &cases, &Vec::from_iter(term.0.iter().map(|(when, atom)| (when.clone(), atom))));
        }
        for (condition, atoms) in cases {
            let term = work(self, &atoms, &logic.and(when, &condition));
            result.include(logic, &condition, term);
        }
        result
    }

    fn too_many(&mut self, when: &Bdd) -> Term {
        let source = self.source;
        self.failures.give_up(self.logic, when, || format!("the solver cannot work out `{source}` for so many values"));
        Term::default()
    }

    fn by_value(&mut self, atoms: &[&Atom], when: &Bdd, work: impl Fn(&[Value]) -> Result<Value, Cause>) -> Term {
        let logic = self.logic;
        let mut cases = vec![(logic.constant(true), Vec::new())];
        for atom in atoms {
            let values = match atom {
                Atom::Known(value) => vec![(logic.constant(true), value.clone())],
                Atom::Number(number) if number.high - number.low < (MOST_CASES / cases.len().max(1)) as i128 => {
                    (number.low..=number.high).map(|it| (number.is(logic, it), Value::Int(it as i64))).collect()
                }
                _ => return self.too_many(when),
            };
            cases = extend_cases(logic, &cases, &values);
        }
        let mut term = Term::default();
        for (condition, values) in cases {
            match work(&values) {
                Ok(value) => term.add(logic, condition, Atom::Known(value)),
                Err(cause) => self.failures.fail(logic, cause, &logic.and(when, &condition)),
            }
        }
        term
    }

    /// Not floats, whose arithmetic rounds even where they are whole.
    fn wholes(&self, atoms: &[&Atom]) -> Option<Vec<Number>> {
        let whole = |atom: &&Atom| if let Atom::Known(Value::Float(_)) = atom { None } else { atom.whole(self.logic) };
        atoms.iter().map(whole).collect()
    }

    /// The result for all values at once, where there is a way.
    fn circuit(&mut self, operation: Operation, atoms: &[&Atom], when: &Bdd) -> Option<Term> {
        let logic = self.logic;
        if let (Operation::Binary(operator), [left, right]) = (operation, atoms) {
            let holds = match (operator, right) {
                (Equal | NotEqual, _) => Some(left.equal(logic, right)),
                (In | NotIn, Atom::Known(Value::List(items))) => {
                    Some(logic.any(items.iter().map(|item| left.equal(logic, &Atom::Known(item.clone())))))
                }
                (Less | AtLeast, _) => self.less(left, right),
                (Greater | AtMost, _) => self.less(right, left),
                _ => None,
            };
            if let Some(holds) = holds {
                let is_negated = matches!(operator, NotEqual | NotIn | AtLeast | AtMost);
                return Some(Term::flag(logic, if is_negated { holds.into_not() } else { holds }));
            }
            if atoms.iter().any(|atom| matches!(atom, Atom::Known(Value::Null | Value::Bool(_) | Value::Text(_)))) {
                if !atoms.iter().any(|atom| matches!(atom, Atom::Number(_))) {
                    return None;
                }
                self.failures.fail(logic, Cause::Data, when);
                return Some(Term::default());
            }
        }
        let extreme = |a: &Number, b: &Number, is_least: bool| {
            let (first, second) = if is_least { (a, b) } else { (b, a) };
            Number::choose(logic, &a.less(logic, b), first, second)
        };
        let number = match (operation, &self.wholes(atoms)?[..]) {
            (Operation::Binary(Add), [a, b]) => a.plus(logic, b),
            (Operation::Binary(Subtract), [a, b]) => a.minus(logic, b),
            (Operation::Binary(Multiply), [a, b]) => a.times(logic, b),
            (Operation::Binary(Remainder), [a, b]) if b.low > 0 => a.divided(logic, b).1,
            (Operation::Call("round" | "floor" | "ceil" | "number"), [a]) => a.clone(),
            (Operation::Call("abs"), [a]) => extreme(a, &Number::constant(logic, 0).minus(logic, a), false),
            (Operation::Call(name @ ("min" | "max")), [first, rest @ ..]) if !rest.is_empty() => {
                rest.iter().fold(first.clone(), |best, next| extreme(&best, next, name == "min"))
            }
            _ => return None,
        };
        let (low, high) = (i64::MIN.into(), i64::MAX.into());
        self.failures.fail(logic, Cause::Logic, &logic.but(when, &number.within(logic, low, high)));
        Some(Term::of(logic, Atom::Number(number.narrowed(logic, low, high))))
    }

    /// Of two numbers, one of which may be a fraction.
    fn less(&self, left: &Atom, right: &Atom) -> Option<Bdd> {
        let whole = |atom: &Atom, round: fn(f64) -> f64| match atom {
            Atom::Known(Value::Float(number)) => {
                (number.abs() < EXACT as f64).then(|| Number::constant(self.logic, round(*number) as i128))
            }
            _ => atom.whole(self.logic),
        };
        Some(whole(left, f64::floor)?.less(self.logic, &whole(right, f64::ceil)?))
    }
}
