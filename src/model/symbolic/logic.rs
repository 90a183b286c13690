//! Binary decision diagrams on a budget.
//!
//! Once the budget is spent every operation ends at once, with a meaningless result. So nothing may be concluded from
//! a diagram without asking `is_spent` afterwards.

use std::cell::Cell;

use biodivine_lib_bdd::{BddValuation, BddVariable, BddVariableSet, op_function};

pub(super) use biodivine_lib_bdd::Bdd;

/// Bounds the memory that one operation can take.
const MOST_IN_ONE_OPERATION: u64 = 16_000_000;
/// What an operation costs however small it is.
const OVERHEAD: u64 = 20;
pub(super) const MOST_BITS: usize = 30_000;

/// What a bit stands for. Each machine has a side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BitRole {
    Now(usize),
    /// It comes straight after its `Now`.
    Next(usize),
    /// Which way an `either:` goes.
    Pick(usize),
    Input,
}

/// Makes and combines diagrams, and counts the steps that this takes.
pub(super) struct Logic {
    variables: BddVariableSet,
    roles: Vec<BitRole>,
    left: Cell<u64>,
}

type Truth = Option<bool>;

impl Logic {
    pub(super) fn new(roles: Vec<BitRole>, budget: u64) -> Self {
        Self { variables: BddVariableSet::new_anonymous(roles.len() as u16), roles, left: Cell::new(budget) }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.left.get() == 0
    }

    pub(super) fn refill(&self, budget: u64) {
        self.left.set(budget);
    }

    /// `None` if the work does not fit in the budget.
    pub(super) fn within<T>(&self, budget: u64, work: impl FnOnce(&Self) -> T) -> Option<T> {
        self.refill(budget);
        let result = work(self);
        if self.is_spent() { None } else { Some(result) }
    }

    pub(super) fn charge(&self, steps: u64) {
        self.left.set(self.left.get().saturating_sub(steps));
    }

    /// The library asks for a result at each pair of nodes. Answering `false` to all unwinds it.
    fn meter(&self) -> impl Fn(Truth) -> Truth + Copy {
        self.charge(OVERHEAD);
        let floor = self.left.get().saturating_sub(MOST_IN_ONE_OPERATION);
        move |result| {
            let left = self.left.get();
            self.left.set(if left > floor { left - 1 } else { 0 });
            if left > floor { result } else { Some(false) }
        }
    }

    fn apply(&self, a: &Bdd, b: &Bdd, operation: impl Fn(Truth, Truth) -> Truth) -> Bdd {
        match (a.as_bool(), b.as_bool()) {
            (None, None) => {
                let meter = self.meter();
                Bdd::binary_op(a, b, |a, b| meter(operation(a, b)))
            }
            (x, y) => match [false, true].map(|open| operation(x.or(Some(open)), y.or(Some(open))) == Some(true)) {
                [low, high] if low == high => self.constant(low),
                [_, true] => if x.is_none() { a } else { b }.clone(),
                _ => if x.is_none() { a } else { b }.not(),
            },
        }
    }

    pub(super) fn constant(&self, truth: bool) -> Bdd {
        if truth { self.variables.mk_true() } else { self.variables.mk_false() }
    }

    pub(super) fn bit(&self, number: usize) -> Bdd {
        self.variables.mk_var(BddVariable::from_index(number))
    }

    pub(super) fn and(&self, a: &Bdd, b: &Bdd) -> Bdd {
        self.apply(a, b, op_function::and)
    }

    pub(super) fn or(&self, a: &Bdd, b: &Bdd) -> Bdd {
        self.apply(a, b, op_function::or)
    }

    pub(super) fn but(&self, a: &Bdd, not: &Bdd) -> Bdd {
        self.apply(a, not, op_function::and_not)
    }

    pub(super) fn xor(&self, a: &Bdd, b: &Bdd) -> Bdd {
        if a == b { self.constant(false) } else { self.apply(a, b, op_function::xor) }
    }

    pub(super) fn iff(&self, a: &Bdd, b: &Bdd) -> Bdd {
        self.xor(a, b).into_not()
    }

    pub(super) fn all(&self, parts: impl IntoIterator<Item = Bdd>) -> Bdd {
        parts.into_iter().fold(self.constant(true), |all, part| self.and(&all, &part))
    }

    pub(super) fn any(&self, parts: impl IntoIterator<Item = Bdd>) -> Bdd {
        parts.into_iter().fold(self.constant(false), |any, part| self.or(&any, &part))
    }

    pub(super) fn choose(&self, condition: &Bdd, then: &Bdd, otherwise: &Bdd) -> Bdd {
        match (condition.as_bool(), then.as_bool(), otherwise.as_bool()) {
            _ if then == otherwise => then.clone(),
            (Some(holds), ..) => if holds { then } else { otherwise }.clone(),
            (_, Some(true), _) => self.or(condition, otherwise),
            (_, Some(false), _) => self.but(otherwise, condition),
            (.., Some(false)) => self.and(condition, then),
            _ => {
                let meter = self.meter();
                Bdd::ternary_op(condition, then, otherwise, |condition, then, otherwise| {
                    meter(match condition {
                        Some(true) => then,
                        Some(false) => otherwise,
                        None if then == otherwise => then,
                        None => None,
                    })
                })
            }
        }
    }

    /// Both hold for some values of the `hidden` bits, which are given by their numbers.
    pub(super) fn and_hiding(&self, a: &Bdd, b: &Bdd, hidden: impl Fn(usize) -> bool) -> Bdd {
        if a.is_false() || b.is_false() {
            return self.constant(false);
        }
        let meter = self.meter();
        let (outer, inner) = (|a, b| meter(op_function::and(a, b)), |a, b| meter(op_function::or(a, b)));
        Bdd::binary_op_nested(a, b, |bit| bit.to_index() < self.roles.len() && hidden(bit.to_index()), outer, inner)
    }

    pub(super) fn and_exists(&self, a: &Bdd, b: &Bdd, hidden: impl Fn(BitRole) -> bool) -> Bdd {
        self.and_hiding(a, b, |bit| hidden(self.roles[bit]))
    }

    pub(super) fn exists(&self, set: &Bdd, hidden: impl Fn(BitRole) -> bool) -> Bdd {
        self.and_exists(set, &self.constant(true), hidden)
    }

    /// Turns a set of next states into one of present states, or the other way round.
    pub(super) fn shifted(&self, set: &Bdd) -> Bdd {
        let mut nodes = set.clone().to_nodes();
        for node in nodes.iter_mut().skip(2) {
            let bit = node.var.to_index();
            node.var = BddVariable::from_index(match self.roles[bit] {
                BitRole::Now(_) => bit + 1,
                BitRole::Next(_) => bit - 1,
                _ => bit,
            });
        }
        Bdd::from_nodes(&nodes).expect("neighbouring bits keep their order")
    }

    /// The member with the most leading zeros.
    pub(super) fn member(&self, set: &Bdd) -> Option<Vec<bool>> {
        set.first_valuation().map(BddValuation::into_vector)
    }

    /// The bits of these roles are as in `member`.
    pub(super) fn agreeing(&self, member: &[bool], fixed: impl Fn(BitRole) -> bool) -> Bdd {
        let bits = (0..self.roles.len()).filter(|bit| fixed(self.roles[*bit]));
        self.cube(bits.map(|bit| (bit, member[bit])))
    }

    pub(super) fn cube(&self, bits: impl IntoIterator<Item = (usize, bool)>) -> Bdd {
        let bits: Vec<_> = bits.into_iter().map(|(bit, value)| (BddVariable::from_index(bit), value)).collect();
        self.variables.mk_conjunctive_clause(&biodivine_lib_bdd::BddPartialValuation::from_values(&bits))
    }

    /// How many values of `bits` are in the set, in decimal.
    pub(super) fn count(&self, set: &Bdd, bits: &[usize]) -> String {
        let kept = self.and_hiding(set, &self.constant(true), |bit| !bits.contains(&bit));
        (kept.exact_cardinality() >> (self.roles.len() - bits.len())).to_string()
    }
}
