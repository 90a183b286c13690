//! What is left of a trace expression after some events. Terms are shared, and are tidied as they are built, so that
//! what has finished takes no room and equal alternatives are seen to be equal.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::grammar::{Grammar, Kind, PartId};
use crate::judge::monitor::pairing::digest;
use crate::lang::{Time, Value};

#[derive(Clone, Debug)]
pub(super) struct Term(Rc<Built>);

#[derive(Debug)]
struct Built {
    shape: Shape,
    hash: u64,
    facts: Facts,
}

#[derive(Clone, Copy, Debug, Default)]
struct Facts {
    size: usize,
    /// A bit for each name that has no value yet.
    open: u64,
    may_be_empty: bool,
    /// Whether it matters when it became due.
    is_timed: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(super) enum Shape {
    Empty,
    All,
    /// One that has not begun, with only the variables that it uses.
    Part(PartId, Slots),
    /// The first is never itself a `Then`, so a long one is a list and not a deep tree.
    Then(Term, Term),
    Either(Vec<Term>),
    Both(Term, Term),
    /// In the order of their hashes.
    Shuffle(Vec<Term>),
    Filter([Term; 3]),
    Let(Name, Term),
    Repeat {
        body: Term,
        least: u64,
        most: Option<u64>,
    },
    Prefix(Term),
    /// Under the time bound of that part, which started then.
    Bound(PartId, Time, Term),
    /// It became due then, and the events since have gone to others.
    Since(Time, Term),
}

/// Stands for a variable until an event gives it a value. Less than 64.
pub(super) type Name = u32;
pub(super) type Slots = SmallVec<[Slot; 2]>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Slot {
    Unused,
    Open(Name),
    Known(Value),
}

impl Term {
    pub(super) fn shape(&self) -> &Shape {
        &self.0.shape
    }

    pub(super) fn size(&self) -> usize {
        self.0.facts.size
    }

    pub(super) fn is_timed(&self) -> bool {
        self.0.facts.is_timed
    }

    pub(super) fn may_be_empty(&self) -> bool {
        self.0.facts.may_be_empty
    }

    /// A name that this term does not use. The choice depends on nothing else, so equal terms get equal names.
    pub(super) fn new_name(&self) -> Name {
        self.0.facts.open.trailing_ones()
    }

    fn with(shape: Shape, facts: Facts) -> Self {
        Self(Rc::new(Built { hash: FxBuildHasher.hash_one(&shape), shape, facts }))
    }

    pub(super) fn begin(grammar: &Grammar, mut id: PartId, slots: &[Slot]) -> Self {
        while let Kind::Call(definition, arguments) = &grammar.part(id).kind
            && arguments.is_empty()
        {
            id = grammar.bodies[*definition];
        }
        let part = grammar.part(id);
        let kept = |at: usize| if part.uses >> at & 1 == 1 { slots[at].clone() } else { Slot::Unused };
        let slots = (0..(u64::BITS - part.uses.leading_zeros()) as usize).map(kept).collect();
        match part.kind {
            Kind::Empty => Self::of(Shape::Empty),
            Kind::All => Self::of(Shape::All),
            _ => Self::part(
                id,
                slots,
                Facts { size: 1, open: 0, may_be_empty: part.may_be_empty, is_timed: part.is_timed },
            ),
        }
    }

    fn part(id: PartId, slots: Slots, facts: Facts) -> Self {
        let open = slots.iter().fold(0, |open, slot| if let Slot::Open(name) = slot { open | 1 << name } else { open });
        Self::with(Shape::Part(id, slots), Facts { open, ..facts })
    }

    /// The simplest term that means the same. For a `Part`, use `begin`.
    pub(super) fn of(shape: Shape) -> Self {
        let is = |term: &Term, shape: Shape| *term.shape() == shape;
        match shape {
            Shape::Then(first, rest) if is(&rest, Shape::Empty) => first,
            Shape::Then(first, rest) if is(&first, Shape::Empty) => rest,
            Shape::Then(first, rest) if matches!(first.shape(), Shape::Then(..)) => {
                let parts: Vec<&Term> = first.sequence().collect();
                parts.into_iter().rfold(rest, |rest, part| Self::of(Shape::Then(part.clone(), rest)))
            }
            Shape::Both(left, right) if is(&right, Shape::All) || left == right => left,
            Shape::Both(left, right) if is(&left, Shape::All) => right,
            Shape::Filter([_, inside, outside]) if is(&inside, Shape::All) && is(&outside, Shape::All) => inside,
            Shape::Shuffle(parts) => Self::shuffle(&parts),
            Shape::Let(name, body) if body.0.facts.open >> name & 1 == 0 => body,
            Shape::Repeat { most: Some(0), .. } => Self::of(Shape::Empty),
            Shape::Prefix(body) if matches!(body.shape(), Shape::Empty | Shape::All | Shape::Prefix(_)) => body,
            Shape::Bound(.., body) if is(&body, Shape::Empty) => body,
            Shape::Since(_, body) if !body.is_timed() => body,
            _ => Self::as_it_is(shape),
        }
    }

    fn shuffle(parts: &[Term]) -> Self {
        let mut flat = Vec::with_capacity(parts.len());
        for part in parts {
            match part.shape() {
                Shape::Empty => {}
                Shape::Shuffle(inner) => flat.extend_from_slice(inner),
                _ => flat.push(part.clone()),
            }
        }
        flat.sort_by_key(|part| part.0.hash);
        match &flat[..] {
            [] => Self::of(Shape::Empty),
            [only] => only.clone(),
            _ => Self::as_it_is(Shape::Shuffle(flat)),
        }
    }

    fn as_it_is(shape: Shape) -> Self {
        let together = |terms: &mut dyn Iterator<Item = &Term>| {
            let start = Facts { size: 1, may_be_empty: true, ..Facts::default() };
            terms.map(|term| term.0.facts).fold(start, |all, one| Facts {
                size: all.size.saturating_add(one.size),
                open: all.open | one.open,
                may_be_empty: all.may_be_empty && one.may_be_empty,
                is_timed: all.is_timed || one.is_timed,
            })
        };
        let facts = together(&mut shape.children());
        let facts = match &shape {
            Shape::Then(first, _) if !first.may_be_empty() => Facts { is_timed: first.is_timed(), ..facts },
            Shape::Either(parts) => Facts { may_be_empty: parts.iter().any(Term::may_be_empty), ..facts },
            Shape::Filter([_, parts @ ..]) => Facts { may_be_empty: parts.iter().all(Term::may_be_empty), ..facts },
            Shape::Repeat { least: 0, .. } | Shape::Prefix(_) => Facts { may_be_empty: true, ..facts },
            Shape::Let(name, _) => Facts { open: facts.open & !(1 << name), ..facts },
            Shape::Since(..) => Facts { is_timed: false, ..facts },
            _ => facts,
        };
        Self::with(shape, facts)
    }

    /// The terms that follow one another in this one.
    pub(super) fn sequence(&self) -> impl Iterator<Item = &Term> {
        std::iter::successors(Some(self), |term| term.split().1).map(|term| term.split().0)
    }

    /// What comes first, and whatever follows it.
    pub(super) fn split(&self) -> (&Term, Option<&Term>) {
        if let Shape::Then(first, rest) = self.shape() { (first, Some(rest)) } else { (self, None) }
    }

    /// With a value in place of a name.
    pub(super) fn given(&self, name: Name, value: &Value) -> Self {
        let uses_name = |term: &Term| term.0.facts.open >> name & 1 == 1;
        let given = |term: &Term| term.given(name, value);
        Self::of(match self.shape() {
            _ if !uses_name(self) => return self.clone(),
            Shape::Part(id, slots) => {
                let fill =
                    |slot: &Slot| if *slot == Slot::Open(name) { Slot::Known(value.clone()) } else { slot.clone() };
                return Self::part(*id, slots.iter().map(fill).collect(), self.0.facts);
            }
            Shape::Then(..) => {
                let (mut firsts, mut rest) = (Vec::new(), self);
                while let (first, Some(next)) = rest.split()
                    && uses_name(rest)
                {
                    firsts.push(given(first));
                    rest = next;
                }
                return firsts.into_iter().rfold(given(rest), |rest, first| Self::of(Shape::Then(first, rest)));
            }
            Shape::Empty | Shape::All => return self.clone(),
            Shape::Either(parts) => Shape::Either(parts.iter().map(given).collect()),
            Shape::Shuffle(parts) => Shape::Shuffle(parts.iter().map(given).collect()),
            Shape::Both(left, right) => Shape::Both(given(left), given(right)),
            Shape::Filter(parts) => Shape::Filter(parts.each_ref().map(given)),
            Shape::Let(inner, body) => Shape::Let(*inner, given(body)),
            Shape::Repeat { body, least, most } => Shape::Repeat { body: given(body), least: *least, most: *most },
            Shape::Prefix(body) => Shape::Prefix(given(body)),
            Shape::Bound(bound, since, body) => Shape::Bound(*bound, *since, given(body)),
            Shape::Since(since, body) => Shape::Since(*since, given(body)),
        })
    }
}

impl Shape {
    fn children(&self) -> impl Iterator<Item = &Term> {
        let (several, last): (&[Term], _) = match self {
            Self::Empty | Self::All | Self::Part(..) => (&[], None),
            Self::Then(first, last) | Self::Both(first, last) => (std::slice::from_ref(first), Some(last)),
            Self::Either(parts) | Self::Shuffle(parts) => (parts, None),
            Self::Filter(parts) => (parts, None),
            Self::Let(_, body)
            | Self::Repeat { body, .. }
            | Self::Prefix(body)
            | Self::Bound(.., body)
            | Self::Since(_, body) => (&[], Some(body)),
        };
        several.iter().chain(last)
    }
}

/// This and `drop` walk a sequence in a loop, since a long one would overflow the stack.
impl PartialEq for Term {
    fn eq(&self, other: &Term) -> bool {
        let (mut mine, mut theirs) = (self, other);
        while !Rc::ptr_eq(&mine.0, &theirs.0) {
            match (mine.split(), theirs.split()) {
                _ if mine.0.hash != theirs.0.hash => return false,
                ((first, Some(rest)), (second, Some(others))) if first == second => (mine, theirs) = (rest, others),
                ((_, None), (_, None)) => return mine.shape() == theirs.shape(),
                _ => return false,
            }
        }
        true
    }
}

impl Eq for Term {}

impl Drop for Built {
    fn drop(&mut self) {
        let mut shape = std::mem::replace(&mut self.shape, Shape::Empty);
        while let Shape::Then(_, rest) = shape {
            let Some(mut last_owned) = Rc::into_inner(rest.0) else { return };
            shape = std::mem::replace(&mut last_owned.shape, Shape::Empty);
        }
    }
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.hash);
    }
}

impl Hash for Slot {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(match self {
            Self::Unused => 0,
            Self::Open(name) => u64::from(*name) + 1,
            Self::Known(value) => digest(value),
        });
    }
}
