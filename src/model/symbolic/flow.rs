//! Follows values through two machines, to group the variables and fields that meet.
//!
//! The bits of a group are interleaved, which keeps sums and comparisons small. A group whose values are only copied
//! and compared with constants can also be stood for by a few values, with nothing lost.

use indexmap::IndexSet;
use smol_str::SmolStr;

use super::sort::{add_distinct, landmarks};
use crate::device::{Branch, Effect, Machine, Trigger};
use crate::lang::ExprKind::*;
use crate::lang::Operator::*;
use crate::lang::{Expr, Expression, Nesting, Operator, Template, Value};

/// A place that holds a value.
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

/// What is known of the holders whose values meet.
#[derive(Clone, Default)]
pub(super) struct Group {
    pub(super) constants: Vec<Value>,
    /// Whether more is done with its values than copying them and comparing them with constants.
    pub(super) is_computed: bool,
    pub(super) is_stored: bool,
}

/// The holders of two machines, in groups.
#[derive(Default)]
pub(super) struct Flow {
    holders: IndexSet<Holder>,
    /// Each holder's group.
    numbers: Vec<usize>,
    groups: Vec<Group>,
}

struct FlowWalker<'w> {
    flow: &'w mut Flow,
    machine: &'w Machine,
    has_tick: bool,
}

impl Flow {
    pub(super) fn of(machines: [&Machine; 2]) -> Self {
        let mut flow = Self::default();
        for machine in machines {
            let mut walker = FlowWalker { flow: &mut flow, machine, has_tick: false };
            for (slot, variable) in machine.variables.iter().enumerate() {
                walker.assign(slot, &variable.start);
            }
            for (name, shown) in &machine.shows {
                let (output, value) =
                    (walker.flow.add(Holder::Output(name.to_string())), walker.value(shown, &shown.root));
                walker.flow.join(output, value);
            }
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
        let mut groups = (0..path.len()).map(|length| self.group(&Holder::Field(path[..length].to_vec())));
        groups.any(|group| group.is_computed || !group.constants.is_empty())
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
            for number in self.numbers[gone..].iter_mut().filter(|number| **number == gone) {
                *number = kept;
            }
            let (other, group) = (std::mem::take(&mut self.groups[gone]), &mut self.groups[kept]);
            add_distinct(&mut group.constants, other.constants);
            group.is_computed |= other.is_computed;
            group.is_stored |= other.is_stored;
        }
        a
    }
}

fn path(expr: &Expr) -> Option<Vec<SmolStr>> {
    match expr.as_field() {
        Some((base, name)) => Some([path(base)?, vec![name.clone()]].concat()),
        None => matches!(expr.kind, Local(0)).then(Vec::new),
    }
}

const FLAGS: &[Value] = &[Value::Bool(false), Value::Bool(true)];

/// Each method that gives a number gives the holder of a value. `tree` is the expression that a node belongs to.
impl FlowWalker<'_> {
    fn branch(&mut self, branch: &Branch) {
        if let Some(guard) = &branch.guard {
            self.condition(guard, &guard.root);
        }
        for effect in &branch.effects {
            match effect {
                Effect::Set { variable, value, .. } => self.assign(*variable, value),
                Effect::StartTimer(_, length) => _ = self.computed([length], Self::template),
                Effect::Send(send) => {
                    let tree = send.topic.expression();
                    for piece in tree.root.operands() {
                        // Any text but a level of a topic that came may be unfit for a topic.
                        if !matches!(piece.kind, Local(1..)) && tree.known(piece).is_none() {
                            self.computed([piece], |this, piece| this.value(tree, piece));
                        }
                    }
                    if let Some(payload) = &send.payload {
                        self.output(send.topic.shape().unnamed().to_string(), payload);
                    }
                }
                _ => {}
            }
            for inner in effect.branches() {
                self.branch(inner);
            }
        }
    }

    fn variable(&mut self, slot: usize) -> usize {
        self.flow.add(Holder::Variable(self.machine.variables[slot].name.clone()))
    }

    fn assign(&mut self, slot: usize, template: &Template) {
        let (variable, value) = (self.variable(slot), self.template(template));
        // The ends of its range are boundaries too, since a value beyond them is refused.
        let ends = self.flow.part(&landmarks(&self.machine.variables[slot].domain));
        self.flow.join(variable, value);
        self.flow.join(variable, ends);
    }

    fn output(&mut self, name: String, template: &Template) {
        if let Nesting::Record(fields) = &template.nesting {
            for (field, template) in fields {
                self.output(format!("{name} {field}"), template);
            }
        } else {
            let (output, value) = (self.flow.add(Holder::Output(name)), self.template(template));
            self.flow.join(output, value);
        }
    }

    fn condition(&mut self, tree: &Expression, expr: &Expr) {
        let (value, flags) = (self.value(tree, expr), self.flow.part(FLAGS));
        self.flow.join(value, flags);
    }

    /// Puts the value that `walk` finds for each part in one group.
    fn joined<T>(&mut self, parts: impl IntoIterator<Item = T>, walk: impl Fn(&mut Self, T) -> usize) -> usize {
        let all = self.flow.part(&[]);
        for part in parts {
            let part = walk(self, part);
            self.flow.join(all, part);
        }
        all
    }

    fn computed<T>(&mut self, parts: impl IntoIterator<Item = T>, walk: impl Fn(&mut Self, T) -> usize) -> usize {
        let all = self.joined(parts, walk);
        self.flow.groups[self.flow.numbers[all]].is_computed = true;
        all
    }

    fn template(&mut self, template: &Template) -> usize {
        match (&template.nesting, template.known()) {
            (Nesting::Scalar, _) => self.value(&template.head, &template.head.root),
            (Nesting::List(_), Some(list)) => self.flow.part(&[list]),
            (Nesting::List(items), None) => self.computed(items, Self::template),
            (Nesting::Record(fields), _) => self.computed(fields, |this, (_, field)| this.template(field)),
        }
    }

    fn value(&mut self, tree: &Expression, expr: &Expr) -> usize {
        let walk = |this: &mut Self, operand| this.value(tree, operand);
        if let Some(value) = tree.known(expr) {
            return self.flow.part(&[value]);
        }
        if let Some(path) = path(expr) {
            return self.flow.add(if self.has_tick { Holder::Tick } else { Holder::Field(path) });
        }
        if let Some((base, _)) = expr.as_field() {
            return self.computed([base], walk);
        }
        match &expr.kind {
            Variable(slot) => return self.variable(*slot),
            Local(_) => return self.flow.add(Holder::Topic),
            State => {
                return self.flow.part(&Vec::from_iter(self.machine.states.iter().cloned().map(Value::Text)));
            }
            Default(pair) => return self.joined(&pair[..], walk),
            Conditional(parts) => {
                self.condition(tree, &parts[0]);
                return self.joined(&parts[1..], walk);
            }
            Negate(inner) => {
                let (factor, value) = (self.flow.part(&[Value::Int(-1)]), self.computed([&**inner], walk));
                return self.flow.join(factor, value);
            }
            Has(inner) => _ = self.value(tree, inner),
            Not(_) | Binary(And | Or | Implies | Iff, _) => {
                for operand in expr.operands() {
                    self.condition(tree, operand);
                }
            }
            Binary(operator, pair) if operator.compares() => self.comparison(tree, *operator, pair),
            _ => return self.computed(expr.as_operation().map_or(&[][..], |(_, operands)| operands), walk),
        }
        self.flow.part(FLAGS)
    }

    fn comparison(&mut self, tree: &Expression, operator: Operator, pair: &[Expr; 2]) {
        let walk = |this: &mut Self, operand| this.value(tree, operand);
        match (operator, tree.known(&pair[1]), pair.iter().find_map(|side| tree.known(side))) {
            (In | NotIn, Some(Value::List(items)), _) => {
                let (value, items) = (self.value(tree, &pair[0]), self.flow.part(&items));
                self.flow.join(value, items)
            }
            (In | NotIn, ..) | (.., None) => self.computed(pair, walk),
            (Equal | NotEqual, ..) | (.., Some(Value::Int(_) | Value::Large(_) | Value::Float(_))) => {
                self.joined(pair, walk)
            }
            _ => self.computed(pair, walk),
        };
    }
}
