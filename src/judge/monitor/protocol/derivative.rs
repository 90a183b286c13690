//! Gives one event to a term, and returns each term that could be left: Antimirov's partial derivatives, with
//! variables and time.
//!
//! `due` is when a term's time bounds start, which is when it last took an event, or else when it became due.

use std::fmt;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::Protocol;
use super::grammar::{Grammar, Limit, PartId, PartKind};
use super::nullable::Nullability;
use super::operand::Argument;
use super::term::{Placeholder, TermKind, TraceTerm, VarSlot, VarSlots};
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

/// Takes derivatives by one event, within limits on work and depth.
pub(super) struct Deriver<'a> {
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

type Bindings = Vec<(Placeholder, Value)>;
/// What is left, with the values that the event gave to names from further out.
type Derivatives = Vec<(TraceTerm, Bindings)>;

fn wrap(derived: Derivatives, around: impl Fn(TraceTerm) -> TermKind) -> Derivatives {
    derived.into_iter().map(|(term, bindings)| (TraceTerm::of(around(term)), bindings)).collect()
}

fn waiting(term: &TraceTerm, due: Time) -> TraceTerm {
    TraceTerm::of(TermKind::Since(due, term.clone()))
}

impl Protocol {
    pub(super) fn deriver<'a>(&'a self, now: Time, arguments: &'a [Option<Vec<Value>>]) -> Deriver<'a> {
        let (grammar, most_alternatives) = (&self.grammar, self.most_alternatives);
        Deriver { grammar, now, arguments, most_alternatives, work: 0, depth: 0, refusals: None }
    }
}

impl<'a> Deriver<'a> {
    /// The alternatives that are left after the event, each once, and their joint nullability.
    pub(super) fn advance(&mut self, terms: &[TraceTerm], due: Time) -> Result<(Vec<TraceTerm>, Nullability), Halt> {
        let (mut left, mut together) = (IndexSet::with_hasher(FxBuildHasher), Nullability::NONE);
        for alternative in terms {
            for (term, _) in self.derive(alternative, due)? {
                if term.size() > LARGEST {
                    return Err(Halt::Limit(LARGEST, "parts still to come"));
                }
                let nullability = self.nullability(&term, self.now)?;
                if nullability.can_end || nullability.can_step(self.now) {
                    left.insert(term);
                    together = together.or(nullability);
                }
            }
            if left.len() > self.most_alternatives {
                return Err(Halt::Limit(self.most_alternatives, "alternatives"));
            }
        }
        Ok((left.into_iter().collect(), together))
    }

    /// For an event that was refused: the events that were wanted, and any time bound that it broke.
    pub(super) fn explain(mut self, alternatives: &[TraceTerm], due: Time) -> (String, Option<(Time, &'a str)>) {
        const MOST_LISTED: usize = 8;
        self.refusals = Some(Refusals::default());
        for term in alternatives {
            // Only the refusals are wanted, and those so far still stand after a halt.
            let _ = self.derive(term, due);
        }
        let Refusals { wanted, bound } = self.refusals.unwrap_or_default();
        let mut listed: Vec<String> = wanted.iter().take(MOST_LISTED).map(|event| format!("`{event}`")).collect();
        listed.sort();
        if wanted.len() > MOST_LISTED {
            listed.push(format!("{} more", wanted.len() - MOST_LISTED));
        }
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

    fn derive(&mut self, term: &TraceTerm, due: Time) -> Result<Derivatives, Halt> {
        self.deeper(|deriver| deriver.unfold(term, due).and_then(|term| deriver.derive_unfolded(&term, due)))
    }

    fn derive_unfolded(&mut self, term: &TraceTerm, due: Time) -> Result<Derivatives, Halt> {
        Ok(match term.kind() {
            TermKind::Empty => Vec::new(),
            TermKind::All => vec![(term.clone(), Vec::new())],
            TermKind::Part(id, slots) => self.derive_event(*id, slots)?,
            TermKind::Then(..) => self.derive_sequence(term, due)?,
            TermKind::Either(parts) => {
                let mut derived = Vec::new();
                for part in parts {
                    derived.extend(self.derive(part, due)?);
                }
                derived
            }
            TermKind::Both(left, right) => self.derive_both(left, right, due)?,
            TermKind::Shuffle(parts) => self.derive_shuffle(parts, due)?,
            TermKind::Filter(parts) => self.derive_filter(parts, due)?,
            TermKind::Let(name, body) => {
                let close = |(term, mut bindings): (TraceTerm, Bindings)| {
                    let term = match bindings.iter().position(|(bound, _)| bound == name) {
                        Some(at) => term.given(*name, &bindings.swap_remove(at).1),
                        None => TraceTerm::of(TermKind::Let(*name, term)),
                    };
                    (term, bindings)
                };
                self.derive(body, due)?.into_iter().map(close).collect()
            }
            TermKind::Repeat { body, least, most } => {
                let (least, most) = (least.saturating_sub(1), most.map(|most| most - 1));
                let rest = TraceTerm::of(TermKind::Repeat { body: body.clone(), least, most });
                wrap(self.derive(body, due)?, |first| TermKind::Then(first, rest.clone()))
            }
            TermKind::Prefix(body) => wrap(self.derive(body, due)?, TermKind::Prefix),
            TermKind::Bound(bound, since, body) => self.derive_bound(*bound, *since, body, due)?,
            TermKind::Since(since, body) => self.derive(body, *since)?,
        })
    }

    fn derive_event(&mut self, id: PartId, slots: &[VarSlot]) -> Result<Derivatives, Halt> {
        let bindings = self.fits(id, slots)?;
        if bindings.is_none() && self.refusals.is_some() {
            let wanted = self.describe(id, slots);
            self.refusals.get_or_insert_default().wanted.insert(wanted);
        }
        Ok(bindings.map(|bindings| (TraceTerm::of(TermKind::Empty), bindings)).into_iter().collect())
    }

    fn derive_sequence(&mut self, mut term: &TraceTerm, due: Time) -> Result<Derivatives, Halt> {
        let mut derived = Vec::new();
        while let (first, Some(rest)) = term.split() {
            derived.extend(wrap(self.derive(first, due)?, |first| TermKind::Then(first, rest.clone())));
            if !first.may_be_empty() || !self.nullability(first, due)?.can_end {
                return Ok(derived);
            }
            term = rest;
        }
        derived.extend(self.derive(term, due)?);
        Ok(derived)
    }

    /// Steps with the values that this same event has given already.
    fn derive_given(&mut self, term: &TraceTerm, given: &Bindings, due: Time) -> Result<Derivatives, Halt> {
        let term = given.iter().fold(term.clone(), |term, (name, value)| term.given(*name, value));
        let mut derived = self.derive(&term, due)?;
        for (_, bindings) in &mut derived {
            bindings.extend_from_slice(given);
        }
        Ok(derived)
    }

    fn derive_both(&mut self, left: &TraceTerm, right: &TraceTerm, due: Time) -> Result<Derivatives, Halt> {
        let mut derived = Vec::new();
        for (left, given) in self.derive(left, due)? {
            derived.extend(wrap(self.derive_given(right, &given, due)?, |right| TermKind::Both(left.clone(), right)));
            self.spend(derived.len())?;
        }
        Ok(derived)
    }

    fn derive_shuffle(&mut self, all: &[TraceTerm], due: Time) -> Result<Derivatives, Halt> {
        if all.len() > MOST_INTERLEAVED {
            return Err(Halt::Limit(MOST_INTERLEAVED, "parts in one shuffle"));
        }
        let mut parts = Vec::with_capacity(all.len());
        for part in all {
            if !part.may_be_empty() || !self.nullability(part, due)?.is_over(self.now) {
                parts.push(waiting(part, due));
            }
        }
        let mut derived = Vec::new();
        for (at, part) in parts.iter().enumerate().filter(|(at, part)| *at == 0 || parts[at - 1] != **part) {
            let taken = self.derive(part, due)?;
            self.spend(taken.len() * parts.len())?;
            derived.extend(wrap(taken, |part| TermKind::Shuffle([&parts[..at], &[part], &parts[at + 1..]].concat())));
        }
        Ok(derived)
    }

    fn derive_filter(&mut self, [events, inside, outside]: &[TraceTerm; 3], due: Time) -> Result<Derivatives, Halt> {
        let TermKind::Part(id, slots) = events.kind() else { return Ok(Vec::new()) };
        let filter = |inside, outside| TermKind::Filter([events.clone(), inside, outside]);
        Ok(match self.fits(*id, slots)? {
            Some(given) => {
                wrap(self.derive_given(inside, &given, due)?, |inside| filter(inside, waiting(outside, due)))
            }
            None => wrap(self.derive(outside, due)?, |outside| filter(waiting(inside, due), outside)),
        })
    }

    fn derive_bound(&mut self, bound: PartId, since: Time, body: &TraceTerm, due: Time) -> Result<Derivatives, Halt> {
        let PartKind::Bound { limit, length, .. } = self.grammar.part(bound).kind else { return Ok(Vec::new()) };
        let derived = self.derive(body, due)?;
        match (limit, &mut self.refusals) {
            (Limit::Within, _) if self.now <= since + length => {
                return Ok(wrap(derived, |body| TermKind::Bound(bound, since, body)));
            }
            (Limit::NotBefore, _) if self.now >= since + length => return Ok(derived),
            (_, Some(refusals)) if !derived.is_empty() => refusals.bound = Some((since, bound)),
            _ => {}
        }
        Ok(Vec::new())
    }

    /// Whether the event is one of those that a part stands for, and if so the values that it gives.
    fn fits(&self, id: PartId, slots: &[VarSlot]) -> Result<Option<Bindings>, Halt> {
        match &self.grammar.part(id).kind {
            PartKind::Event { event, arguments, is_negated } => {
                let values = self.arguments.get(*event).and_then(Option::as_ref);
                let bindings = values.map(|values| unify(arguments, values, slots)).transpose()?.flatten();
                Ok(if *is_negated { bindings.is_none().then(Vec::new) } else { bindings })
            }
            PartKind::Either(parts) => parts.iter().find_map(|part| self.fits(*part, slots).transpose()).transpose(),
            _ => Ok((!self.arguments.is_empty()).then(Vec::new)),
        }
    }

    fn describe(&self, id: PartId, slots: &[VarSlot]) -> String {
        let PartKind::Event { event, arguments, is_negated } = &self.grammar.part(id).kind else { return "any".into() };
        let spell = |argument: &Argument| match (argument, argument.slot(slots)) {
            (_, Ok(VarSlot::Known(value))) => value.quoted(),
            (Argument::Variable(_, name), _) => name.to_string(),
            (Argument::Computed(operand), _) => operand.expression.text().into(),
            (Argument::Anything, _) => "_".into(),
        };
        let not = if *is_negated { "not " } else { "" };
        format!("{not}{}", self.grammar.events[*event].spell(arguments.iter().map(spell)))
    }
}

fn unify(arguments: &[Argument], values: &[Value], slots: &[VarSlot]) -> Result<Option<Bindings>, Halt> {
    let (mut slots, mut bindings) = (VarSlots::from(slots), Vec::new());
    for (argument, value) in arguments.iter().zip(values) {
        match argument.slot(&slots)? {
            VarSlot::Known(wanted) if wanted != *value => return Ok(None),
            VarSlot::Open(name) => {
                for slot in slots.iter_mut().filter(|slot| **slot == VarSlot::Open(name)) {
                    *slot = VarSlot::Known(value.clone());
                }
                bindings.push((name, value.clone()));
            }
            _ => {}
        }
    }
    Ok(Some(bindings))
}
