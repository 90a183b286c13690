//! Follows values through two machines, to group the variables and fields that meet.
//!
//! The bits of a group are interleaved, which keeps sums and comparisons small. A group whose values are only copied
//! and compared with constants can also be stood for by a few values, with nothing lost.

use indexmap::IndexSet;
use smol_str::SmolStr;

use crate::device::machine::{Branch, Effect, Machine, Trigger};
use crate::lang::Value;
use crate::lang::expr::{Formula, Operation, Operator};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    Variable(SmolStr),
    /// Of a payload or an action's input, by its path.
    Field(Vec<SmolStr>),
    /// The topic that came, and its levels.
    Topic,
    Tick,
    /// What is sent or shown under one name, which is compared between the machines.
    Output(String),
    /// The result of one part of an expression.
    Part(usize),
}

#[derive(Clone, Default)]
pub(super) struct Group {
    pub(super) constants: Vec<Value>,
    /// Whether more is done with its values than copying them and comparing them with constants.
    pub(super) is_computed: bool,
    pub(super) is_stored: bool,
}

#[derive(Default)]
pub(super) struct Flow {
    holders: IndexSet<Holder>,
    /// Each holder's group.
    numbers: Vec<usize>,
    groups: Vec<Group>,
}

struct Walker<'w> {
    flow: &'w mut Flow,
    machine: &'w Machine,
    has_tick: bool,
}

impl Flow {
    pub(super) fn of(machines: [&Machine; 2]) -> Self {
        let mut flow = Self::default();
        for machine in machines {
            let mut walker = Walker { flow: &mut flow, machine, has_tick: false };
            for (slot, variable) in machine.variables.iter().enumerate() {
                walker.assign(slot, &variable.start.formula());
            }
            machine.shows.iter().for_each(|(name, shown)| walker.output(name.to_string(), &shown.formula()));
            for rule in &machine.rules {
                walker.has_tick = matches!(*rule.trigger, Trigger::Every { .. });
                walker.branch(&rule.body);
            }
        }
        flow
    }

    /// `None` if nothing reads or writes it.
    pub(super) fn number(&self, holder: &Holder) -> Option<usize> {
        self.holders.get_index_of(holder).map(|at| self.numbers[at])
    }

    pub(super) fn group(&self, holder: &Holder) -> Group {
        self.number(holder).map(|number| self.groups[number].clone()).unwrap_or_default()
    }

    /// Whether a record that the field is in is used whole for more than passing it on.
    pub(super) fn is_in_used_record(&self, path: &[SmolStr]) -> bool {
        let groups = (0..path.len()).map(|length| self.group(&Holder::Field(path[..length].to_vec())));
        { groups }.any(|group| group.is_computed || !group.constants.is_empty())
    }

    fn add(&mut self, holder: Holder) -> usize {
        let is_stored = matches!(holder, Holder::Variable(_));
        let (at, is_new) = self.holders.insert_full(holder);
        if is_new {
            self.numbers.push(at);
            self.groups.push(Group { is_stored, ..Group::default() });
        }
        at
    }

    fn part(&mut self, constants: &[Value]) -> usize {
        let at = self.add(Holder::Part(self.holders.len()));
        self.groups[at].constants = constants.to_vec();
        at
    }

    fn join(&mut self, a: usize, b: usize) -> usize {
        let (kept, gone) = (self.numbers[a].min(self.numbers[b]), self.numbers[a].max(self.numbers[b]));
        if kept != gone {
            self.numbers[gone..].iter_mut().filter(|number| **number == gone).for_each(|number| *number = kept);
            let (other, group) = (std::mem::take(&mut self.groups[gone]), &mut self.groups[kept]);
            for constant in other.constants {
                group.constants.extend((!group.constants.contains(&constant)).then_some(constant));
            }
            group.is_computed |= other.is_computed;
            group.is_stored |= other.is_stored;
        }
        a
    }

    fn computed(&mut self, holder: usize) -> usize {
        self.groups[self.numbers[holder]].is_computed = true;
        holder
    }
}

fn path(formula: &Formula) -> Option<Vec<SmolStr>> {
    match formula {
        Formula::Local(0) => Some(Vec::new()),
        Formula::Field(base, name) => Some([path(base)?, vec![name.clone()]].concat()),
        _ => None,
    }
}

const FLAGS: &[Value] = &[Value::Bool(false), Value::Bool(true)];

impl Walker<'_> {
    fn branch(&mut self, branch: &Branch) {
        branch.guard.iter().for_each(|guard| self.condition(&guard.formula()));
        for effect in &branch.effects {
            match effect {
                Effect::Set { variable, value, .. } => self.assign(*variable, &value.formula()),
                Effect::StartTimer(_, length) => _ = self.all(&[length.formula()]),
                Effect::Send(send) => {
                    if let Formula::Apply(Operation::Join, pieces) = send.topic.expression().formula() {
                        // Any text but a level of a topic that came may be unfit for a topic.
                        let is_plain = |piece: &&Formula| matches!(piece, Formula::Local(1..) | Formula::Constant(_));
                        pieces
                            .iter()
                            .filter(|piece| !is_plain(piece))
                            .for_each(|piece| _ = self.all(std::slice::from_ref(piece)));
                    }
                    let topic = send.topic.shape().unnamed().to_string();
                    send.payload.iter().for_each(|payload| self.output(topic.clone(), &payload.formula()));
                }
                _ => effect.branches().iter().for_each(|branch| self.branch(branch)),
            }
        }
    }

    fn assign(&mut self, slot: usize, formula: &Formula) {
        let (variable, value) = (self.value(&Formula::Variable(slot)), self.value(formula));
        // The ends of its range are boundaries too, since a value beyond them is refused.
        let ends = self.flow.part(&super::sort::landmarks(&self.machine.variables[slot].domain));
        self.flow.join(variable, value);
        self.flow.join(variable, ends);
    }

    fn output(&mut self, name: String, formula: &Formula) {
        if let Formula::Record(fields) = formula {
            return fields.iter().for_each(|(field, formula)| self.output(format!("{name} {field}"), formula));
        }
        let (output, value) = (self.flow.add(Holder::Output(name)), self.value(formula));
        self.flow.join(output, value);
    }

    fn condition(&mut self, formula: &Formula) {
        let (value, flags) = (self.value(formula), self.flow.part(FLAGS));
        self.flow.join(value, flags);
    }

    fn joined(&mut self, parts: &[Formula]) -> usize {
        let first = self.flow.part(&[]);
        parts.iter().fold(first, |all, part| {
            let part = self.value(part);
            self.flow.join(all, part)
        })
    }

    fn all(&mut self, parts: &[Formula]) -> usize {
        let all = self.joined(parts);
        self.flow.computed(all)
    }

    fn value(&mut self, formula: &Formula) -> usize {
        use Operator::*;
        match (formula, path(formula)) {
            (_, Some(_)) if self.has_tick => return self.flow.add(Holder::Tick),
            (_, Some(path)) => return self.flow.add(Holder::Field(path)),
            (Formula::Constant(value), _) => return self.flow.part(std::slice::from_ref(value)),
            (Formula::Variable(slot), _) => {
                return self.flow.add(Holder::Variable(self.machine.variables[*slot].name.clone()));
            }
            (Formula::Local(_), _) => return self.flow.add(Holder::Topic),
            (Formula::State, _) => {
                return self.flow.part(&self.machine.states.iter().cloned().map(Value::Text).collect::<Vec<_>>());
            }
            (Formula::Position | Formula::Opaque(_), _) => return self.all(&[]),
            (Formula::Field(base, _), _) => return self.all(std::slice::from_ref(base)),
            (Formula::Default(pair), _) => return self.joined(&pair[..]),
            (Formula::Conditional(parts), _) => {
                self.condition(&parts[0]);
                return self.joined(&parts[1..]);
            }
            (Formula::Record(fields), _) => {
                return self.all(&fields.iter().map(|(_, field)| field.clone()).collect::<Vec<_>>());
            }
            (Formula::Apply(_, parts), _) => return self.all(parts),
            (Formula::Binary(Add | Subtract | Multiply | Divide | Remainder, pair), _) => return self.all(&pair[..]),
            (Formula::Has(inner), _) => _ = self.value(inner),
            (Formula::Not(inner), _) => self.condition(inner),
            (Formula::Binary(And | Or | Implies | Iff, pair), _) => pair.iter().for_each(|part| self.condition(part)),
            (Formula::Binary(operator, pair), _) => self.comparison(*operator, pair),
        }
        self.flow.part(FLAGS)
    }

    fn comparison(&mut self, operator: Operator, pair: &[Formula; 2]) {
        let constant =
            pair.iter().find_map(|side| if let Formula::Constant(value) = side { Some(value) } else { None });
        match (operator, &pair[1], constant) {
            (Operator::In | Operator::NotIn, Formula::Constant(Value::List(items)), _) => {
                let (value, items) = (self.value(&pair[0]), self.flow.part(items));
                self.flow.join(value, items)
            }
            (Operator::In | Operator::NotIn, ..) | (.., None) => self.all(pair),
            (Operator::Equal | Operator::NotEqual, ..) | (.., Some(Value::Int(_) | Value::Float(_))) => {
                self.joined(pair)
            }
            _ => self.all(pair),
        };
    }
}
