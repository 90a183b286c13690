//! Gives one event to a term, and returns each term that could be left: Antimirov's partial derivatives, with
//! variables and time.
//!
//! `due` is when a term's time bounds start, which is when it last took an event, or else when it became due.

use std::fmt;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::formula::Argument;
use super::grammar::{Grammar, Kind, Limit, PartId};
use super::outlook::Outlook;
use super::term::{Name, Shape, Slot, Slots, Term};
use crate::lang::{Time, Value};

const DEEPEST: usize = 400;
const MOST_WORK: usize = 1_000_000;
const MOST_INTERLEAVED: usize = 10_000;
const LARGEST: usize = 1_000_000;

/// Why the expression cannot be followed any further.
#[derive(Debug)]
pub(super) enum Halt {
    Limit(usize, &'static str),
    /// An expression needs a variable that no event has given a value yet.
    Open(String),
    EvalError(String),
}

/// As it follows "the trace expression".
impl fmt::Display for Halt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit(most, what) => write!(out, "stopped at its limit of {most} {what}"),
            Self::Open(what) | Self::EvalError(what) => write!(out, "cannot work out {what}"),
        }
    }
}

pub(super) struct Stepper<'a> {
    pub(super) grammar: &'a Grammar,
    pub(super) now: Time,
    /// For each type of event, its arguments if this event is of that type.
    arguments: &'a [Option<Vec<Value>>],
    most_alternatives: usize,
    work: usize,
    depth: usize,
    refusals: Option<Refusals>,
}

/// Why an event was not taken.
#[derive(Default)]
struct Refusals {
    wanted: IndexSet<String, FxBuildHasher>,
    /// A time bound that alone was against it, and when that started.
    bound: Option<(Time, PartId)>,
}

type Bindings = Vec<(Name, Value)>;
/// What is left, with the values that the event gave to names from further out.
type Steps = Vec<(Term, Bindings)>;

fn wrap(steps: Steps, around: impl Fn(Term) -> Shape) -> Steps {
    steps.into_iter().map(|(term, bindings)| (Term::of(around(term)), bindings)).collect()
}

fn waiting(term: &Term, due: Time) -> Term {
    Term::of(Shape::Since(due, term.clone()))
}

impl<'a> Stepper<'a> {
    pub(super) fn new(
        grammar: &'a Grammar,
        now: Time,
        arguments: &'a [Option<Vec<Value>>],
        most_alternatives: usize,
    ) -> Self {
        Self { grammar, now, arguments, most_alternatives, work: 0, depth: 0, refusals: None }
    }

    /// The alternatives that are left after the event, each once, and their outlook together.
    pub(super) fn advance(&mut self, alternatives: &[Term], due: Time) -> Result<(Vec<Term>, Outlook), Halt> {
        let (mut left, mut together) = (IndexSet::with_hasher(FxBuildHasher), Outlook::NONE);
        for alternative in alternatives {
            for (term, _) in self.step(alternative, due)? {
                if term.size() > LARGEST {
                    return Err(Halt::Limit(LARGEST, "parts still to come"));
                }
                let outlook = self.outlook(&term, self.now)?;
                if outlook.can_end || outlook.can_step(self.now) {
                    left.insert(term);
                    together = together.or(outlook);
                }
            }
            if left.len() > self.most_alternatives {
                return Err(Halt::Limit(self.most_alternatives, "alternatives"));
            }
        }
        Ok((left.into_iter().collect(), together))
    }

    /// For an event that was refused: the events that were wanted, and any time bound that it broke.
    pub(super) fn explain(mut self, alternatives: &[Term], due: Time) -> (String, Option<(Time, &'a str)>) {
        const MOST_LISTED: usize = 8;
        self.refusals = Some(Refusals::default());
        alternatives.iter().for_each(|term| drop(self.step(term, due)));
        let Refusals { wanted, bound } = self.refusals.unwrap_or_default();
        let mut listed: Vec<String> = wanted.iter().take(MOST_LISTED).map(|event| format!("`{event}`")).collect();
        listed.sort();
        listed.extend((wanted.len() > MOST_LISTED).then(|| format!("{} more", wanted.len() - MOST_LISTED)));
        let wanted = if listed.is_empty() { "no such event".into() } else { format!("only {}", listed.join(" or ")) };
        (wanted, bound.map(|(since, bound)| (since, self.grammar.describe_bound(bound))))
    }

    pub(super) fn spend(&mut self, work: usize) -> Result<(), Halt> {
        self.work += work;
        if self.work > MOST_WORK { Err(Halt::Limit(MOST_WORK, "steps for one event")) } else { Ok(()) }
    }

    pub(super) fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Halt>) -> Result<T, Halt> {
        self.spend(1)?;
        if self.depth == DEEPEST {
            return Err(Halt::Limit(DEEPEST, "levels of nesting"));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn step(&mut self, term: &Term, due: Time) -> Result<Steps, Halt> {
        self.deeper(|stepper| stepper.unfold(term, due).and_then(|term| stepper.step_unfolded(&term, due)))
    }

    fn step_unfolded(&mut self, term: &Term, due: Time) -> Result<Steps, Halt> {
        Ok(match term.shape() {
            Shape::Empty => Vec::new(),
            Shape::All => vec![(term.clone(), Vec::new())],
            Shape::Part(id, slots) => self.step_event(*id, slots)?,
            Shape::Then(..) => self.step_sequence(term, due)?,
            Shape::Either(parts) => {
                let mut steps = Vec::new();
                parts.iter().try_for_each(|part| self.step(part, due).map(|more| steps.extend(more)))?;
                steps
            }
            Shape::Both(left, right) => self.step_both(left, right, due)?,
            Shape::Shuffle(parts) => self.step_shuffle(parts, due)?,
            Shape::Filter(parts) => self.step_filter(parts, due)?,
            Shape::Let(name, body) => {
                let close =
                    |(term, mut bindings): (Term, Bindings)| match bindings.iter().position(|(bound, _)| bound == name)
                    {
                        Some(at) => (term.given(*name, &bindings.swap_remove(at).1), bindings),
                        None => (Term::of(Shape::Let(*name, term)), bindings),
                    };
                self.step(body, due)?.into_iter().map(close).collect()
            }
            Shape::Repeat { body, least, most } => {
                let (least, most) = (least.saturating_sub(1), most.map(|most| most - 1));
                let rest = Term::of(Shape::Repeat { body: body.clone(), least, most });
                wrap(self.step(body, due)?, |first| Shape::Then(first, rest.clone()))
            }
            Shape::Prefix(body) => wrap(self.step(body, due)?, Shape::Prefix),
            Shape::Bound(bound, since, body) => self.step_bound(*bound, *since, body, due)?,
            Shape::Since(since, body) => self.step(body, *since)?,
        })
    }

    fn step_event(&mut self, id: PartId, slots: &[Slot]) -> Result<Steps, Halt> {
        let bindings = self.fits(id, slots)?;
        if bindings.is_none() && self.refusals.is_some() {
            let wanted = self.describe(id, slots);
            self.refusals.get_or_insert_default().wanted.insert(wanted);
        }
        Ok(bindings.map(|bindings| (Term::of(Shape::Empty), bindings)).into_iter().collect())
    }

    fn step_sequence(&mut self, mut term: &Term, due: Time) -> Result<Steps, Halt> {
        let mut steps = Vec::new();
        while let (first, Some(rest)) = term.split() {
            steps.extend(wrap(self.step(first, due)?, |first| Shape::Then(first, rest.clone())));
            if !first.may_be_empty() || !self.outlook(first, due)?.can_end {
                return Ok(steps);
            }
            term = rest;
        }
        steps.extend(self.step(term, due)?);
        Ok(steps)
    }

    /// Steps with the values that this same event has given already.
    fn step_given(&mut self, term: &Term, given: &Bindings, due: Time) -> Result<Steps, Halt> {
        let mut steps =
            self.step(&given.iter().fold(term.clone(), |term, (name, value)| term.given(*name, value)), due)?;
        steps.iter_mut().for_each(|(_, bindings)| bindings.extend_from_slice(given));
        Ok(steps)
    }

    fn step_both(&mut self, left: &Term, right: &Term, due: Time) -> Result<Steps, Halt> {
        let mut steps = Vec::new();
        for (left, given) in self.step(left, due)? {
            steps.extend(wrap(self.step_given(right, &given, due)?, |right| Shape::Both(left.clone(), right)));
            self.spend(steps.len())?;
        }
        Ok(steps)
    }

    fn step_shuffle(&mut self, all: &[Term], due: Time) -> Result<Steps, Halt> {
        if all.len() > MOST_INTERLEAVED {
            return Err(Halt::Limit(MOST_INTERLEAVED, "parts in one shuffle"));
        }
        let mut parts = Vec::with_capacity(all.len());
        for part in all {
            let is_over = part.may_be_empty() && self.outlook(part, due)?.is_over(self.now);
            parts.extend((!is_over).then(|| waiting(part, due)));
        }
        let mut steps = Vec::new();
        for (at, part) in parts.iter().enumerate().filter(|(at, part)| *at == 0 || parts[at - 1] != **part) {
            let taken = self.step(part, due)?;
            self.spend(taken.len() * parts.len())?;
            steps.extend(wrap(taken, |part| Shape::Shuffle([&parts[..at], &[part], &parts[at + 1..]].concat())));
        }
        Ok(steps)
    }

    fn step_filter(&mut self, [events, inside, outside]: &[Term; 3], due: Time) -> Result<Steps, Halt> {
        let Shape::Part(id, slots) = events.shape() else { return Ok(Vec::new()) };
        let filter = |inside, outside| Shape::Filter([events.clone(), inside, outside]);
        Ok(match self.fits(*id, slots)? {
            Some(given) => wrap(self.step_given(inside, &given, due)?, |inside| filter(inside, waiting(outside, due))),
            None => wrap(self.step(outside, due)?, |outside| filter(waiting(inside, due), outside)),
        })
    }

    fn step_bound(&mut self, bound: PartId, since: Time, body: &Term, due: Time) -> Result<Steps, Halt> {
        let Kind::Bound { limit, length, .. } = self.grammar.part(bound).kind else { return Ok(Vec::new()) };
        let steps = self.step(body, due)?;
        match limit {
            Limit::Within if self.now <= since + length => {
                return Ok(wrap(steps, |body| Shape::Bound(bound, since, body)));
            }
            Limit::NotBefore if self.now >= since + length => return Ok(steps),
            _ => {}
        }
        if let Some(refusals) = self.refusals.as_mut().filter(|_| !steps.is_empty()) {
            refusals.bound = Some((since, bound));
        }
        Ok(Vec::new())
    }

    /// Whether the event is one of those that a part stands for, and if so the values that it gives.
    fn fits(&self, id: PartId, slots: &[Slot]) -> Result<Option<Bindings>, Halt> {
        match &self.grammar.part(id).kind {
            Kind::Event { event, arguments, is_negated } => {
                let values = self.arguments.get(*event).and_then(Option::as_ref);
                let bindings = values.map(|values| unify(arguments, values, slots)).transpose()?.flatten();
                Ok(if *is_negated { bindings.is_none().then(Vec::new) } else { bindings })
            }
            Kind::Either(parts) => parts.iter().find_map(|part| self.fits(*part, slots).transpose()).transpose(),
            _ => Ok((!self.arguments.is_empty()).then(Vec::new)),
        }
    }

    fn describe(&self, id: PartId, slots: &[Slot]) -> String {
        let Kind::Event { event, arguments, is_negated } = &self.grammar.part(id).kind else { return "any".into() };
        let spell = |argument: &Argument| match (argument, argument.slot(slots)) {
            (_, Ok(Slot::Known(value))) => value.quoted(),
            (Argument::Variable(_, name), _) => name.to_string(),
            (Argument::Computed(formula), _) => formula.expression.text().into(),
            (Argument::Anything, _) => "_".into(),
        };
        let not = if *is_negated { "not " } else { "" };
        format!("{not}{}", self.grammar.events[*event].spell(arguments.iter().map(spell)))
    }
}

fn unify(arguments: &[Argument], values: &[Value], slots: &[Slot]) -> Result<Option<Bindings>, Halt> {
    let (mut slots, mut bindings) = (Slots::from(slots), Vec::new());
    for (argument, value) in arguments.iter().zip(values) {
        match argument.slot(&slots)? {
            Slot::Known(wanted) if wanted != *value => return Ok(None),
            Slot::Open(name) => {
                let same = slots.iter_mut().filter(|slot| **slot == Slot::Open(name));
                same.for_each(|slot| *slot = Slot::Known(value.clone()));
                bindings.push((name, value.clone()));
            }
            _ => {}
        }
    }
    Ok(Some(bindings))
}
