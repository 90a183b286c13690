//! Turns a part that has not begun into a term that can take an event.

use super::grammar::{Kind, PartId};
use super::step::{Halt, Stepper};
use super::term::{Shape, Slot, Slots, Term};
use crate::lang::{Time, Value};

impl Stepper<'_> {
    /// Begins a part, through any calls and conditions. Only an event is left as it is.
    pub(super) fn unfold(&mut self, term: &Term, due: Time) -> Result<Term, Halt> {
        let (grammar, mut term) = (self.grammar, term.clone());
        while let Shape::Part(id, slots) = term.shape() {
            self.spend(1)?;
            let begin = |id: &PartId| Term::begin(grammar, *id, slots);
            term = match &grammar.part(*id).kind {
                Kind::Any | Kind::Event { .. } => break,
                Kind::Empty | Kind::All => begin(id),
                Kind::Call(definition, arguments) => {
                    let given = arguments.iter().map(|argument| argument.slot(slots)).collect::<Result<Slots, _>>()?;
                    Term::begin(grammar, grammar.bodies[*definition], &given)
                }
                Kind::If(condition, [then, otherwise]) => match condition.value(slots)? {
                    Value::Bool(holds) => begin(if holds { then } else { otherwise }),
                    other => return Err(condition.misfit(&other, "true or false")),
                },
                Kind::Then(parts) => {
                    parts.iter().rfold(Term::of(Shape::Empty), |rest, part| Term::of(Shape::Then(begin(part), rest)))
                }
                Kind::Either(parts) => Term::of(Shape::Either(parts.iter().map(begin).collect())),
                Kind::Both(left, right) => Term::of(Shape::Both(begin(left), begin(right))),
                Kind::Shuffle(parts) => Term::of(Shape::Shuffle(parts.iter().map(begin).collect())),
                Kind::Filter(parts) => Term::of(Shape::Filter(parts.each_ref().map(begin))),
                Kind::Let(variable, body) => {
                    let (name, mut slots) = (term.new_name(), slots.clone());
                    slots.resize(*variable, Slot::Unused);
                    slots.push(Slot::Open(name));
                    Term::of(Shape::Let(name, Term::begin(grammar, *body, &slots)))
                }
                Kind::Repeat { body, least, most } => {
                    match (least.value(slots)?, most.as_ref().map(|most| most.value(slots)).transpose()?) {
                        (least, Some(most)) if least > most => Term::of(Shape::Either(Vec::new())),
                        (least, most) => Term::of(Shape::Repeat { body: begin(body), least, most }),
                    }
                }
                Kind::Prefix(body) => Term::of(Shape::Prefix(begin(body))),
                Kind::Bound { body, .. } => Term::of(Shape::Bound(*id, due, begin(body))),
            };
        }
        Ok(term)
    }
}
