//! What is left of a trace expression after some events. Terms are shared, and are tidied as they are built, so that
//! what has finished takes no room and equal alternatives are seen to be equal.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::grammar::{Grammar, PartId, PartKind};
use crate::lang::{Time, Value};

/// What the rest of a trace must match.
#[derive(Clone, Debug)]
pub(super) struct TraceTerm(Rc<Built>);

#[derive(Debug)]
struct Built {
    kind: TermKind,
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

/// A term's operator, with its operands.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(super) enum TermKind {
    Empty,
    All,
    /// One that has not begun, with only the variables that it uses.
    Part(PartId, VarSlots),
    /// The first is never itself a `Then`, so a long one is a list and not a deep tree.
    Then(TraceTerm, TraceTerm),
    Either(Vec<TraceTerm>),
    Both(TraceTerm, TraceTerm),
    /// In the order of their hashes.
    Shuffle(Vec<TraceTerm>),
    Filter([TraceTerm; 3]),
    Let(Placeholder, TraceTerm),
    Repeat {
        body: TraceTerm,
        least: u64,
        most: Option<u64>,
    },
    Prefix(TraceTerm),
    /// Under the time bound of that part, which started then.
    Bound(PartId, Time, TraceTerm),
    /// It became due then, and the events since have gone to others.
    Since(Time, TraceTerm),
}

/// Stands for a variable until an event gives it a value. Less than 64.
pub(super) type Placeholder = u32;
pub(super) type VarSlots = SmallVec<[VarSlot; 2]>;

/// What is known of one variable.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum VarSlot {
    Unused,
    Open(Placeholder),
    Known(Value),
}

impl TraceTerm {
    pub(super) fn kind(&self) -> &TermKind {
        &self.0.kind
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
    pub(super) fn new_name(&self) -> Placeholder {
        self.0.facts.open.trailing_ones()
    }

    fn with(kind: TermKind, facts: Facts) -> Self {
        Self(Rc::new(Built { hash: FxBuildHasher.hash_one(&kind), kind, facts }))
    }

    pub(super) fn begin(grammar: &Grammar, mut id: PartId, slots: &[VarSlot]) -> Self {
        while let PartKind::Call(definition, arguments) = &grammar.part(id).kind
            && arguments.is_empty()
        {
            id = grammar.bodies[*definition];
        }
        let part = grammar.part(id);
        let kept = |at: usize| if part.uses >> at & 1 == 1 { slots[at].clone() } else { VarSlot::Unused };
        let slots = (0..(u64::BITS - part.uses.leading_zeros()) as usize).map(kept).collect();
        let facts = Facts { size: 1, open: 0, may_be_empty: part.may_be_empty, is_timed: part.is_timed };
        match part.kind {
            PartKind::Empty => Self::of(TermKind::Empty),
            PartKind::All => Self::of(TermKind::All),
            _ => Self::part(id, slots, facts),
        }
    }

    fn part(id: PartId, slots: VarSlots, facts: Facts) -> Self {
        let open =
            slots.iter().fold(0, |open, slot| if let VarSlot::Open(name) = slot { open | 1 << name } else { open });
        Self::with(TermKind::Part(id, slots), Facts { open, ..facts })
    }

    /// The simplest term that means the same. For a `Part`, use `begin`.
    pub(super) fn of(kind: TermKind) -> Self {
        let is = |term: &TraceTerm, kind: TermKind| *term.kind() == kind;
        match kind {
            TermKind::Then(first, rest) if is(&rest, TermKind::Empty) => first,
            TermKind::Then(first, rest) if is(&first, TermKind::Empty) => rest,
            TermKind::Then(first, rest) if matches!(first.kind(), TermKind::Then(..)) => {
                let parts: Vec<&TraceTerm> = first.sequence().collect();
                parts.into_iter().rfold(rest, |rest, part| Self::of(TermKind::Then(part.clone(), rest)))
            }
            TermKind::Both(left, right) if is(&right, TermKind::All) || left == right => left,
            TermKind::Both(left, right) if is(&left, TermKind::All) => right,
            TermKind::Filter([_, inside, outside]) if is(&inside, TermKind::All) && is(&outside, TermKind::All) => {
                inside
            }
            TermKind::Shuffle(parts) => Self::shuffle(&parts),
            TermKind::Let(name, body) if body.0.facts.open >> name & 1 == 0 => body,
            TermKind::Repeat { most: Some(0), .. } => Self::of(TermKind::Empty),
            TermKind::Prefix(body) if matches!(body.kind(), TermKind::Empty | TermKind::All | TermKind::Prefix(_)) => {
                body
            }
            TermKind::Bound(.., body) if is(&body, TermKind::Empty) => body,
            TermKind::Since(_, body) if !body.is_timed() => body,
            _ => Self::as_it_is(kind),
        }
    }

    fn shuffle(parts: &[TraceTerm]) -> Self {
        let mut flat = Vec::with_capacity(parts.len());
        for part in parts {
            match part.kind() {
                TermKind::Empty => {}
                TermKind::Shuffle(inner) => flat.extend_from_slice(inner),
                _ => flat.push(part.clone()),
            }
        }
        flat.sort_by_key(|part| part.0.hash);
        match &flat[..] {
            [] => Self::of(TermKind::Empty),
            [only] => only.clone(),
            _ => Self::as_it_is(TermKind::Shuffle(flat)),
        }
    }

    fn as_it_is(kind: TermKind) -> Self {
        let start = Facts { size: 1, may_be_empty: true, ..Facts::default() };
        let facts = kind.children().map(|term| term.0.facts).fold(start, |all, one| Facts {
            size: all.size.saturating_add(one.size),
            open: all.open | one.open,
            may_be_empty: all.may_be_empty && one.may_be_empty,
            is_timed: all.is_timed || one.is_timed,
        });
        let facts = match &kind {
            TermKind::Then(first, _) if !first.may_be_empty() => Facts { is_timed: first.is_timed(), ..facts },
            TermKind::Either(parts) => Facts { may_be_empty: parts.iter().any(TraceTerm::may_be_empty), ..facts },
            TermKind::Filter([_, parts @ ..]) => {
                Facts { may_be_empty: parts.iter().all(TraceTerm::may_be_empty), ..facts }
            }
            TermKind::Repeat { least: 0, .. } | TermKind::Prefix(_) => Facts { may_be_empty: true, ..facts },
            TermKind::Let(name, _) => Facts { open: facts.open & !(1 << name), ..facts },
            TermKind::Since(..) => Facts { is_timed: false, ..facts },
            _ => facts,
        };
        Self::with(kind, facts)
    }

    /// The terms that follow one another in this one.
    pub(super) fn sequence(&self) -> impl Iterator<Item = &TraceTerm> {
        std::iter::successors(Some(self), |term| term.split().1).map(|term| term.split().0)
    }

    /// What comes first, and whatever follows it.
    pub(super) fn split(&self) -> (&TraceTerm, Option<&TraceTerm>) {
        if let TermKind::Then(first, rest) = self.kind() { (first, Some(rest)) } else { (self, None) }
    }

    /// With a value in place of a name.
    pub(super) fn given(&self, name: Placeholder, value: &Value) -> Self {
        let uses_name = |term: &TraceTerm| term.0.facts.open >> name & 1 == 1;
        let given = |term: &TraceTerm| term.given(name, value);
        Self::of(match self.kind() {
            _ if !uses_name(self) => return self.clone(),
            TermKind::Part(id, slots) => {
                let fill = |slot: &VarSlot| {
                    if *slot == VarSlot::Open(name) { VarSlot::Known(value.clone()) } else { slot.clone() }
                };
                return Self::part(*id, slots.iter().map(fill).collect(), self.0.facts);
            }
            TermKind::Then(..) => {
                let (mut firsts, mut rest) = (Vec::new(), self);
                while let (first, Some(next)) = rest.split()
                    && uses_name(rest)
                {
                    firsts.push(given(first));
                    rest = next;
                }
                return firsts.into_iter().rfold(given(rest), |rest, first| Self::of(TermKind::Then(first, rest)));
            }
            TermKind::Empty | TermKind::All => return self.clone(),
            TermKind::Either(parts) => TermKind::Either(parts.iter().map(given).collect()),
            TermKind::Shuffle(parts) => TermKind::Shuffle(parts.iter().map(given).collect()),
            TermKind::Both(left, right) => TermKind::Both(given(left), given(right)),
            TermKind::Filter(parts) => TermKind::Filter(parts.each_ref().map(given)),
            TermKind::Let(inner, body) => TermKind::Let(*inner, given(body)),
            TermKind::Repeat { body, least, most } => {
                TermKind::Repeat { body: given(body), least: *least, most: *most }
            }
            TermKind::Prefix(body) => TermKind::Prefix(given(body)),
            TermKind::Bound(bound, since, body) => TermKind::Bound(*bound, *since, given(body)),
            TermKind::Since(since, body) => TermKind::Since(*since, given(body)),
        })
    }
}

impl TermKind {
    fn children(&self) -> impl Iterator<Item = &TraceTerm> {
        let (several, last): (&[TraceTerm], _) = match self {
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
impl PartialEq for TraceTerm {
    fn eq(&self, other: &TraceTerm) -> bool {
        let (mut mine, mut theirs) = (self, other);
        while !Rc::ptr_eq(&mine.0, &theirs.0) {
            match (mine.split(), theirs.split()) {
                _ if mine.0.hash != theirs.0.hash => return false,
                ((first, Some(rest)), (second, Some(others))) if first == second => (mine, theirs) = (rest, others),
                ((_, None), (_, None)) => return mine.kind() == theirs.kind(),
                _ => return false,
            }
        }
        true
    }
}

impl Eq for TraceTerm {}

impl Drop for Built {
    fn drop(&mut self) {
        let mut kind = std::mem::replace(&mut self.kind, TermKind::Empty);
        while let TermKind::Then(_, rest) = kind {
            let Some(mut last_owned) = Rc::into_inner(rest.0) else { return };
            kind = std::mem::replace(&mut last_owned.kind, TermKind::Empty);
        }
    }
}

impl Hash for TraceTerm {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.hash);
    }
}

impl Hash for VarSlot {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(match self {
            Self::Unused => 0,
            Self::Open(name) => u64::from(*name) + 1,
            Self::Known(value) => value.digest(),
        });
    }
}
