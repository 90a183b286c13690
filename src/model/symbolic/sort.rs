//! The values that a variable or a field can hold in the solver, and how they are kept in bits.

use super::flow::Group;
use super::logic::{Bdd, Logic};
use super::number::{Number, width};
use super::term::{Atom, Term};
use crate::lang::{Domain, Type, Value};

/// For a number that nothing declares.
const GUESSED: i64 = i32::MAX as i64;

/// A finite set of values, with an encoding in bits.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sort {
    /// Both ends included. One that may be null has a last bit for that.
    Whole {
        low: i64,
        high: i64,
        nullable: bool,
    },
    Cases(Vec<Value>),
}

/// The values at which a domain begins or ends.
pub(super) fn landmarks(domain: &Domain) -> Vec<Value> {
    match domain {
        Domain::Whole(low, high) => low.iter().chain(high).copied().map(Value::Int).collect(),
        Domain::Real(low, high) => low.iter().chain(high).copied().map(Value::number).collect(),
        Domain::OneOf(choices) => choices.to_vec(),
        _ => Vec::new(),
    }
}

pub(super) fn add_distinct(values: &mut Vec<Value>, more: impl IntoIterator<Item = Value>) {
    for value in more {
        if !values.contains(&value) {
            values.push(value);
        }
    }
}

/// Texts that are none of the constants.
pub(super) fn fresh_texts(constants: &[Value]) -> impl Iterator<Item = Value> {
    let names =
        ["one", "two", "three"].into_iter().map(String::from).chain((4..).map(|number| format!("text{number}")));
    names.map(Value::text).filter(|text| !constants.contains(text))
}

/// Each constant, and from each stretch between them two whole numbers and two others, where it has them. Two, so that
/// an old value can be told from a new.
fn fractions(constants: &[Value]) -> Vec<Value> {
    let mut marks: Vec<f64> = constants.iter().filter_map(Value::as_number).collect();
    if marks.is_empty() {
        marks.push(0.0);
    }
    marks.sort_by(f64::total_cmp);
    marks.dedup();
    let mut numbers = marks.clone();
    for mark in &marks {
        numbers.extend([1.0, 2.0].into_iter().flat_map(|step| [mark.floor() + step, mark.ceil() - step]));
    }
    for pair in marks.windows(2) {
        let step = ((pair[1] - pair[0]) / 4.0).min(0.25);
        numbers.extend([1.0, 2.0].into_iter().flat_map(|times| [pair[0] + times * step, pair[1] - times * step]));
    }
    let (first, last) = (marks[0], marks[marks.len() - 1]);
    let step = |end: f64| (end.abs() / 1e9).max(0.25);
    numbers
        .extend([1.0, 2.0, 3.0].into_iter().flat_map(|times| [last + times * step(last), first - times * step(first)]));
    numbers.into_iter().filter(|number| number.is_finite()).map(Value::number).collect()
}

impl Sort {
    pub(super) fn whole(low: i64, high: i64) -> Self {
        Self::Whole { low, high, nullable: false }
    }

    /// For a domain that the solver holds in full.
    pub(super) fn exactly(domain: &Domain) -> Option<Self> {
        match domain {
            Domain::Whole(low, high) => Some(Self::whole(low.unwrap_or(i64::MIN), high.unwrap_or(i64::MAX))),
            Domain::OneOf(choices) => Some(Self::Cases(choices.to_vec())),
            Domain::Of(Type::Bool) => Some(Self::Cases(vec![Value::Bool(false), Value::Bool(true)])),
            Domain::Of(Type::Choice(words)) => Some(Self::Cases(words.iter().cloned().map(Value::Text).collect())),
            _ => None,
        }
    }

    /// Values that stand for an endless domain, and whether they stand for all of it.
    pub(super) fn sample(domain: &Domain, group: &Group) -> (Self, bool) {
        let constants = [&group.constants[..], &landmarks(domain)].concat();
        let texts = || constants.iter().cloned().chain(fresh_texts(&constants).take(2));
        let (mut values, is_all): (Vec<Value>, bool) = match domain {
            Domain::Real(..) | Domain::Of(Type::Number) => (fractions(&constants), !group.is_computed),
            Domain::Of(Type::Text) => (texts().collect(), !group.is_computed),
            Domain::Of(Type::Any) if !group.is_computed => {
                let record = Value::Record([("other".into(), Value::Int(0))].into());
                let others =
                    [Value::Bool(false), Value::Bool(true), Value::Null, Value::List([Value::Null].into()), record];
                let is_scalar =
                    |value: &Value| !matches!(value, Value::List(_) | Value::Record(_) | Value::Duration(_));
                let values = constants.iter().cloned().chain(fractions(&constants)).chain(texts()).chain(others);
                (values.collect(), constants.iter().all(is_scalar))
            }
            Domain::Of(Type::Any) if constants.iter().all(|it| it.as_whole().is_some() || *it == Value::Null) => {
                return (Self::whole(-GUESSED, GUESSED), false);
            }
            Domain::Of(Type::Any) if constants.iter().any(|it| it.as_number().is_some()) => {
                ([&constants[..], &fractions(&constants)].concat(), false)
            }
            Domain::Of(Type::Any) if constants.iter().any(|it| it.as_text().is_some()) => (texts().collect(), false),
            _ => (constants.iter().cloned().chain([Value::List([].into())]).collect(), false),
        };
        // No payload decodes to a length of time.
        values.retain(|value| domain.check(&"", value).is_ok() && !matches!(value, Value::Duration(_)));
        (Self::cases(values), is_all)
    }

    pub(super) fn cases(values: impl IntoIterator<Item = Value>) -> Self {
        let mut distinct = Vec::new();
        add_distinct(&mut distinct, values);
        Self::Cases(distinct)
    }

    pub(super) fn or_null(self) -> Self {
        match self {
            Self::Whole { low, high, .. } => Self::Whole { low, high, nullable: true },
            Self::Cases(values) => Self::cases(values.into_iter().chain([Value::Null])),
        }
    }

    pub(super) fn width(&self) -> usize {
        match self {
            Self::Whole { nullable, .. } => self.digits() + usize::from(*nullable),
            Self::Cases(_) => self.digits(),
        }
    }

    fn range(&self) -> (i128, i128) {
        match self {
            Self::Whole { low, high, .. } => ((*low).into(), (*high).into()),
            Self::Cases(values) => (0, values.len().saturating_sub(1) as i128),
        }
    }

    fn digits(&self) -> usize {
        let (low, high) = self.range();
        width(low, high) - usize::from(low >= 0)
    }

    /// For cases, the position of the value.
    pub(super) fn number(&self, logic: &Logic, bits: &[Bdd]) -> Number {
        let (low, high) = self.range();
        Number::new(logic, low, high, |at| bits[at].clone())
    }

    /// Where the bits stand for a value.
    pub(super) fn valid(&self, logic: &Logic, bits: &[Bdd]) -> Bdd {
        let ((low, high), span) = (self.range(), 1i128 << self.digits());
        let (least, most) = if low < 0 { (-span / 2, span / 2 - 1) } else { (0, span - 1) };
        let raw = Number::new(logic, least, most, |at| bits[at].clone());
        let within = raw.within(logic, low, high);
        match self {
            Self::Cases(values) if values.is_empty() => logic.constant(false),
            _ => bits.get(self.digits()).map_or(within.clone(), |null| logic.choose(null, &raw.is(logic, 0), &within)),
        }
    }

    pub(super) fn term(&self, logic: &Logic, bits: &[Bdd]) -> Term {
        let number = self.number(logic, bits);
        match self {
            Self::Whole { .. } => {
                let (null, mut term) =
                    (bits.get(self.digits()).cloned().unwrap_or(logic.constant(false)), Term::default());
                term.add(logic, null.not(), Atom::Number(number));
                term.add(logic, null, Atom::Known(Value::Null));
                term
            }
            Self::Cases(values) => {
                let cases =
                    values.iter().zip(0..).map(|(value, at)| (number.is(logic, at), Atom::Known(value.clone())));
                Term(cases.filter(|(when, _)| !when.is_false()).collect())
            }
        }
    }

    /// The bits of `term`, and where it is a value of this sort.
    pub(super) fn encode(&self, logic: &Logic, term: &Term) -> (Vec<Bdd>, Bdd) {
        let (mut bits, mut fits) = (vec![logic.constant(false); self.width()], logic.constant(false));
        let mut put = |when: &Bdd, number: &Number| {
            for (at, bit) in bits.iter_mut().enumerate().take(self.digits()) {
                *bit = logic.or(bit, &logic.and(when, number.bit(at)));
            }
        };
        match self {
            Self::Whole { low, high, nullable } => {
                for (when, number) in term.0.iter().filter_map(|(when, atom)| Some((when, atom.whole(logic)?))) {
                    put(when, &number);
                    fits = logic.or(&fits, &logic.and(when, &number.within(logic, (*low).into(), (*high).into())));
                }
                if *nullable {
                    bits[self.digits()] = term.is(logic, &Value::Null);
                    fits = logic.or(&fits, &bits[self.digits()]);
                }
            }
            Self::Cases(values) => {
                for (value, at) in values.iter().zip(0..) {
                    let when = logic.but(&term.is(logic, value), &fits);
                    put(&when, &Number::constant(logic, at));
                    fits = logic.or(&fits, &when);
                }
            }
        }
        (bits, fits)
    }

    pub(super) fn bits_of(&self, value: &Value) -> Option<Vec<bool>> {
        let (low, high) = self.range();
        let number = match (self, value) {
            (Self::Cases(values), _) => values.iter().position(|known| known == value)? as i128,
            (Self::Whole { nullable: true, .. }, Value::Null) => 1 << self.digits(),
            _ => {
                Some(i128::from(value.as_whole()?)).filter(|it| (low..=high).contains(it))? & ((1 << self.digits()) - 1)
            }
        };
        Some((0..self.width()).map(|at| number >> at & 1 == 1).collect())
    }

    /// For a sort that is never null.
    pub(super) fn value_of(&self, bits: impl Iterator<Item = bool>) -> Option<Value> {
        let number: i128 = bits.enumerate().map(|(at, bit)| i128::from(bit) << at).sum();
        match self {
            Self::Cases(values) => values.get(number as usize).cloned(),
            Self::Whole { low, .. } => {
                let is_negative = *low < 0 && number >> (self.digits() - 1) == 1;
                Some(Value::Int((number - (i128::from(is_negative) << self.digits())) as i64))
            }
        }
    }
}
