//! A trace expression as it was written: numbered parts that refer to each other.

use std::fmt::Display;

use smol_str::SmolStr;

use super::operand::{Argument, Count, TraceOperand};
use crate::lang::{Duration, Value};

/// A position in `Grammar::parts`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PartId(pub(super) usize);

/// A parsed trace expression, with its events and definitions.
#[derive(Clone, Debug, Default)]
pub(super) struct Grammar {
    pub(super) events: Vec<Signature>,
    pub(super) definitions: Vec<Signature>,
    /// By definition.
    pub(super) bodies: Vec<PartId>,
    /// Each comes after those that it holds.
    pub(super) parts: Vec<GrammarPart>,
    pub(super) root: PartId,
}

/// As in `release(id)`.
#[derive(Clone, Debug)]
pub(super) struct Signature {
    pub(super) name: SmolStr,
    pub(super) parameters: Vec<SmolStr>,
}

#[derive(Clone, Debug)]
pub(super) struct GrammarPart {
    pub(super) kind: PartKind,
    /// A bit for each variable that it uses. Variables are numbered from the definition's first parameter.
    pub(super) uses: u64,
    /// For some outcome of its conditions.
    pub(super) may_be_empty: bool,
    /// Whether a time bound may start as soon as this part is due.
    pub(super) is_timed: bool,
}

/// A part's operator, with its operands.
#[derive(Clone, Debug)]
pub(super) enum PartKind {
    Empty,
    All,
    Any,
    Event {
        event: usize,
        arguments: Vec<Argument>,
        is_negated: bool,
    },
    Call(usize, Vec<Argument>),
    Then(Vec<PartId>),
    Either(Vec<PartId>),
    Both(PartId, PartId),
    Shuffle(Vec<PartId>),
    /// Which events, what they must do, and what the others must.
    Filter([PartId; 3]),
    Let(usize, PartId),
    If(TraceOperand, [PartId; 2]),
    Repeat {
        body: PartId,
        least: Count,
        most: Option<Count>,
    },
    Prefix(PartId),
    Bound {
        body: PartId,
        limit: Limit,
        length: Duration,
        text: SmolStr,
    },
}

/// Which way a time bound points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limit {
    Within,
    NotBefore,
}

impl Signature {
    pub(super) fn spell(&self, arguments: impl Iterator<Item = impl Display>) -> String {
        let arguments: Vec<String> = arguments.map(|argument| argument.to_string()).collect();
        if arguments.is_empty() { self.name.to_string() } else { format!("{}({})", self.name, arguments.join(", ")) }
    }
}

impl PartKind {
    fn children(&self) -> Vec<PartId> {
        match self {
            Self::Empty | Self::All | Self::Any | Self::Event { .. } | Self::Call(..) => Vec::new(),
            Self::Then(parts) | Self::Either(parts) | Self::Shuffle(parts) => parts.clone(),
            Self::Both(left, right) => vec![*left, *right],
            Self::Filter(parts) => parts.to_vec(),
            Self::If(_, branches) => branches.to_vec(),
            Self::Let(_, body) | Self::Repeat { body, .. } | Self::Prefix(body) | Self::Bound { body, .. } => {
                vec![*body]
            }
        }
    }
}

impl Grammar {
    pub(super) fn part(&self, id: PartId) -> &GrammarPart {
        &self.parts[id.0]
    }

    pub(super) fn add(&mut self, kind: PartKind) -> PartId {
        let below = kind.children().iter().fold(0, |uses, child| uses | self.part(*child).uses);
        let uses = match &kind {
            PartKind::Event { arguments, .. } | PartKind::Call(_, arguments) => {
                arguments.iter().fold(0, |uses, argument| match argument {
                    Argument::Anything => uses,
                    Argument::Variable(variable, _) => uses | 1 << variable,
                    Argument::Computed(operand) => uses | operand.uses(),
                })
            }
            PartKind::Repeat { least, most, .. } => most.iter().chain([least]).fold(below, |uses, count| match count {
                Count::Fixed(_) => uses,
                Count::Computed(operand) => uses | operand.uses(),
            }),
            PartKind::If(condition, _) => below | condition.uses(),
            PartKind::Let(variable, _) => below & !(1 << variable),
            _ => below,
        };
        self.parts.push(GrammarPart { kind, uses, may_be_empty: false, is_timed: false });
        PartId(self.parts.len() - 1)
    }

    /// Works out what each part may do first. Returns a definition that always calls itself before any event.
    pub(super) fn analyse(&mut self) -> Option<usize> {
        let may_be_empty = self.empties(true);
        let is_timed = self.least_set(|kind, is_timed| {
            matches!(kind, PartKind::Bound { .. })
                || self.front(kind, &may_be_empty).iter().any(|part| is_timed[part.0])
        });
        for (at, part) in self.parts.iter_mut().enumerate() {
            (part.may_be_empty, part.is_timed) = (may_be_empty[at], is_timed[at]);
        }
        let is_empty = self.empties(false);
        self.bodies.iter().position(|body| {
            let mut reached = vec![false; self.parts.len()];
            let mut waiting = vec![*body];
            while let Some(kind) = waiting.pop().map(|part| &self.part(part).kind) {
                if !matches!(kind, PartKind::If(..)) {
                    let front = self.front(kind, &is_empty).into_iter();
                    waiting.extend(front.filter(|part| !std::mem::replace(&mut reached[part.0], true)));
                }
            }
            reached[body.0]
        })
    }

    /// The parts that accept no events at all, for some outcome of their conditions or else for every one.
    fn empties(&self, for_some: bool) -> Vec<bool> {
        self.least_set(|kind, is_empty| match kind {
            PartKind::Empty | PartKind::All | PartKind::Prefix(_) | PartKind::Repeat { least: Count::Fixed(0), .. } => {
                true
            }
            PartKind::Repeat { least: Count::Computed(_), .. } if for_some => true,
            PartKind::Any | PartKind::Event { .. } => false,
            PartKind::Call(definition, _) => is_empty[self.bodies[*definition].0],
            PartKind::Filter([_, inside, outside]) => is_empty[inside.0] && is_empty[outside.0],
            PartKind::Either(parts) => parts.iter().any(|part| is_empty[part.0]),
            PartKind::If(_, branches) if for_some => branches.iter().any(|part| is_empty[part.0]),
            _ => kind.children().iter().all(|part| is_empty[part.0]),
        })
    }

    /// The parts that are due as soon as this one is.
    fn front(&self, kind: &PartKind, is_empty: &[bool]) -> Vec<PartId> {
        match kind {
            PartKind::Call(definition, _) => vec![self.bodies[*definition]],
            PartKind::Then(parts) => {
                parts.split_inclusive(|part| !is_empty[part.0]).next().unwrap_or_default().to_vec()
            }
            _ => kind.children(),
        }
    }

    fn least_set(&self, belongs: impl Fn(&PartKind, &[bool]) -> bool) -> Vec<bool> {
        let mut set = vec![false; self.parts.len()];
        loop {
            let before = set.clone();
            for (at, part) in self.parts.iter().enumerate() {
                set[at] = set[at] || belongs(&part.kind, &set);
            }
            if set == before {
                return set;
            }
        }
    }

    pub(super) fn bounds(&self) -> impl Iterator<Item = Duration> {
        let kinds = self.parts.iter().map(|part| &part.kind);
        kinds.filter_map(|kind| if let PartKind::Bound { length, .. } = *kind { Some(length) } else { None })
    }

    pub(super) fn lengthen(&mut self, by: Duration) {
        for part in &mut self.parts {
            if let PartKind::Bound { limit: Limit::Within, length, .. } = &mut part.kind {
                *length = *length + by;
            }
        }
    }

    pub(super) fn describe_bound(&self, id: PartId) -> &str {
        if let PartKind::Bound { text, .. } = &self.part(id).kind { text } else { "" }
    }

    /// Names the event by the first of `events:` that it matches.
    pub(super) fn describe_event(&self, arguments: &[Option<Vec<Value>>]) -> String {
        let mut types = self.events.iter().zip(arguments);
        let spelt = types.find_map(|(event, values)| Some(event.spell(values.as_ref()?.iter().map(Value::quoted))));
        spelt.unwrap_or_default()
    }
}
