//! Turns a part that has not begun into a term that can take an event.

use super::derivative::{Deriver, Halt};
use super::grammar::{PartId, PartKind};
use super::term::{TermKind, TraceTerm, VarSlot, VarSlots};
use crate::lang::{Time, Value};

impl Deriver<'_> {
    /// Begins a part, through any calls and conditions. Only an event is left as it is.
    pub(super) fn unfold(&mut self, term: &TraceTerm, due: Time) -> Result<TraceTerm, Halt> {
        let (grammar, mut term) = (self.grammar, term.clone());
        while let TermKind::Part(id, slots) = term.kind() {
            self.spend(1)?;
            let begin = |id: &PartId| TraceTerm::begin(grammar, *id, slots);
            term = match &grammar.part(*id).kind {
                PartKind::Any | PartKind::Event { .. } => break,
                PartKind::Empty | PartKind::All => begin(id),
                PartKind::Call(definition, arguments) => {
                    let given =
                        arguments.iter().map(|argument| argument.slot(slots)).collect::<Result<VarSlots, _>>()?;
                    TraceTerm::begin(grammar, grammar.bodies[*definition], &given)
                }
                PartKind::If(condition, [then, otherwise]) => match condition.value(slots)? {
                    Value::Bool(holds) => begin(if holds { then } else { otherwise }),
                    other => return Err(condition.misfit(&other, "true or false")),
                },
                PartKind::Then(parts) => parts.iter().rfold(TraceTerm::of(TermKind::Empty), |rest, part| {
                    TraceTerm::of(TermKind::Then(begin(part), rest))
                }),
                PartKind::Either(parts) => TraceTerm::of(TermKind::Either(parts.iter().map(begin).collect())),
                PartKind::Both(left, right) => TraceTerm::of(TermKind::Both(begin(left), begin(right))),
                PartKind::Shuffle(parts) => TraceTerm::of(TermKind::Shuffle(parts.iter().map(begin).collect())),
                PartKind::Filter(parts) => TraceTerm::of(TermKind::Filter(parts.each_ref().map(begin))),
                PartKind::Let(variable, body) => {
                    let (name, mut slots) = (term.new_name(), slots.clone());
                    slots.resize(*variable, VarSlot::Unused);
                    slots.push(VarSlot::Open(name));
                    TraceTerm::of(TermKind::Let(name, TraceTerm::begin(grammar, *body, &slots)))
                }
                PartKind::Repeat { body, least, most } => {
                    match (least.value(slots)?, most.as_ref().map(|most| most.value(slots)).transpose()?) {
                        (least, Some(most)) if least > most => TraceTerm::of(TermKind::Either(Vec::new())),
                        (least, most) => TraceTerm::of(TermKind::Repeat { body: begin(body), least, most }),
                    }
                }
                PartKind::Prefix(body) => TraceTerm::of(TermKind::Prefix(begin(body))),
                PartKind::Bound { body, .. } => TraceTerm::of(TermKind::Bound(*id, due, begin(body))),
            };
        }
        Ok(term)
    }
}
