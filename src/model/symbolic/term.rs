//! A value that depends on the state and the input: a list of cases, each with the condition under which it holds.

use smol_str::SmolStr;

use super::logic::{Bdd, Logic};
use super::number::Number;
use crate::lang::{Domain, Type, Value};

/// Cases whose conditions exclude each other. Where none holds, the value is missing or could not be worked out.
#[derive(Clone, Default)]
pub(super) struct Term(pub(super) Vec<(Bdd, Atom)>);

/// The value in one case.
#[derive(Clone)]
pub(super) enum Atom {
    Known(Value),
    Number(Number),
    Record(Vec<(SmolStr, Term)>),
}

impl Atom {
    pub(super) fn whole(&self, logic: &Logic) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            Self::Known(value) => value.as_whole().map(|whole| Number::constant(logic, whole.into())),
            Self::Record(_) => None,
        }
    }

    pub(super) fn fields(&self, logic: &Logic) -> Option<Vec<(SmolStr, Term)>> {
        match self {
            Self::Record(fields) => Some(fields.clone()),
            Self::Known(Value::Record(fields)) => {
                Some(fields.iter().map(|(name, value)| (name.clone(), Term::known(logic, value.clone()))).collect())
            }
            _ => None,
        }
    }

    /// Empty if there is none.
    pub(super) fn field(&self, logic: &Logic, name: &str) -> Term {
        let found = match self {
            Self::Record(fields) => fields.iter().find(|(known, _)| known == name).map(|(_, term)| term.clone()),
            Self::Known(value) => value.field(name).map(|value| Term::known(logic, value.clone())),
            Self::Number(_) => None,
        };
        found.unwrap_or_default()
    }

    pub(super) fn equal(&self, logic: &Logic, other: &Self) -> Bdd {
        if let (Self::Known(a), Self::Known(b)) = (self, other) {
            return logic.constant(a == b);
        }
        if let (Some(a), Some(b)) = (self.whole(logic), other.whole(logic)) {
            return a.equal(logic, &b);
        }
        let (Some(mine), Some(theirs)) = (self.fields(logic), other.fields(logic)) else {
            return logic.constant(false);
        };
        let only_theirs = theirs.iter().filter(|(name, _)| mine.iter().all(|(known, _)| known != name));
        logic.all(mine.iter().chain(only_theirs).map(|(name, _)| {
            let (a, b) = (self.field(logic, name), other.field(logic, name));
            logic.or(&a.equal(logic, &b), &logic.or(&a.is_there(logic), &b.is_there(logic)).into_not())
        }))
    }

    fn fits(&self, logic: &Logic, domain: &Domain) -> Bdd {
        let within = |number: &Number, low: Option<i128>, high: Option<i128>| {
            number.within(logic, low.unwrap_or(number.low), high.unwrap_or(number.high))
        };
        match (self, domain) {
            (Self::Known(value), _) => logic.constant(domain.check(&"", value).is_ok()),
            (_, Domain::OneOf(choices)) => {
                logic.any(choices.iter().map(|it| self.equal(logic, &Self::Known(it.clone()))))
            }
            (Self::Number(number), Domain::Whole(low, high)) => {
                within(number, low.map(i128::from), high.map(i128::from))
            }
            (Self::Number(number), Domain::Real(low, high)) => {
                within(number, low.map(|low| low.ceil() as i128), high.map(|high| high.floor() as i128))
            }
            (Self::Record(_), Domain::Record(fields)) => logic.all(fields.iter().map(|field| {
                let term = self.field(logic, &field.name);
                let fits = term.fits(logic, &field.domain);
                if field.optional { logic.or(&fits, &term.has_value(logic).into_not()) } else { fits }
            })),
            (_, Domain::Of(ty)) => logic.constant(matches!(
                (self, ty),
                (_, Type::Any) | (Self::Number(_), Type::Number) | (Self::Record(_), Type::Record(_))
            )),
            _ => logic.constant(false),
        }
    }
}

impl Term {
    pub(super) fn of(logic: &Logic, atom: Atom) -> Self {
        let mut term = Self::default();
        term.add(logic, logic.constant(true), atom);
        term
    }

    pub(super) fn known(logic: &Logic, value: Value) -> Self {
        Self::of(logic, Atom::Known(value))
    }

    pub(super) fn flag(logic: &Logic, holds: Bdd) -> Self {
        let mut term = Self::default();
        term.add(logic, holds.not(), Atom::Known(Value::Bool(false)));
        term.add(logic, holds, Atom::Known(Value::Bool(true)));
        term
    }

    pub(super) fn add(&mut self, logic: &Logic, when: Bdd, atom: Atom) {
        if when.is_false() {
            return;
        }
        let atom = match atom {
            Atom::Number(number) if number.low == number.high => Atom::Known(Value::Int(number.low as i64)),
            other => other,
        };
        logic.charge(self.0.len() as u64);
        for (condition, case) in &mut self.0 {
            match (case, &atom) {
                (Atom::Known(a), Atom::Known(b)) if a == b && a.to_string() == b.to_string() => {}
                (Atom::Number(a), Atom::Number(b)) => *a = Number::choose(logic, &when, b, a),
                _ => continue,
            }
            *condition = logic.or(condition, &when);
            return;
        }
        self.0.push((when, atom));
    }

    /// Adds the cases of `other`, where `when` holds.
    pub(super) fn include(&mut self, logic: &Logic, when: &Bdd, other: Self) {
        for (condition, atom) in other.0 {
            self.add(logic, logic.and(when, &condition), atom);
        }
    }

    pub(super) fn satisfies(&self, logic: &Logic, test: impl Fn(&Atom) -> Bdd) -> Bdd {
        logic.any(self.0.iter().map(|(when, atom)| logic.and(when, &test(atom))))
    }

    pub(super) fn is_there(&self, logic: &Logic) -> Bdd {
        self.satisfies(logic, |_| logic.constant(true))
    }

    /// It is neither missing nor null.
    pub(super) fn has_value(&self, logic: &Logic) -> Bdd {
        self.satisfies(logic, |atom| logic.constant(!matches!(atom, Atom::Known(Value::Null))))
    }

    pub(super) fn is(&self, logic: &Logic, value: &Value) -> Bdd {
        let known = Atom::Known(value.clone());
        self.satisfies(logic, |atom| atom.equal(logic, &known))
    }

    pub(super) fn equal(&self, logic: &Logic, other: &Self) -> Bdd {
        logic.charge((self.0.len() * other.0.len()) as u64);
        self.satisfies(logic, |mine| other.satisfies(logic, |theirs| mine.equal(logic, theirs)))
    }

    pub(super) fn fits(&self, logic: &Logic, domain: &Domain) -> Bdd {
        self.satisfies(logic, |atom| atom.fits(logic, domain))
    }

    /// Changes the cases that are known values.
    pub(super) fn map(self, logic: &Logic, change: impl Fn(Value) -> Value) -> Self {
        let mut term = Self::default();
        for (when, atom) in self.0 {
            term.add(logic, when, if let Atom::Known(value) = atom { Atom::Known(change(value)) } else { atom });
        }
        term
    }
}
