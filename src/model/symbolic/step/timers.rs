//! Timers within one step: time passes, they are set and stopped, and those that run out fire in the order they were set.

use super::super::layout::SPARE_ROUNDS;
use super::super::logic::{Bdd, Logic};
use super::super::number::Number;
use super::super::slot::{Slot, SlotKind};
use super::super::term::{Atom, Term};
use super::{StepEncoder, Triggered};
use crate::device::Trigger;
use crate::lang::{Duration, Template, Value};

/// Which timers are due within a step.
#[derive(Clone)]
pub(super) struct Timers {
    /// Each clock's number and slot, and where it has run out and is yet to fire.
    clocks: Vec<(usize, usize, Bdd)>,
}

impl Timers {
    pub(super) fn of(logic: &Logic, slots: &[Slot]) -> Self {
        let clock = |(at, slot): (usize, &Slot)| match slot.kind {
            SlotKind::Remaining(clock) => Some((clock, at, logic.constant(false))),
            _ => None,
        };
        Self { clocks: slots.iter().enumerate().filter_map(clock).collect() }
    }

    pub(super) fn restore(&mut self, logic: &Logic, when: &Bdd, old: &Self) {
        for ((.., due), (.., old)) in self.clocks.iter_mut().zip(&old.clocks) {
            *due = logic.choose(when, old, due);
        }
    }

    fn position(&self, clock: usize) -> usize {
        self.clocks.iter().position(|(known, ..)| *known == clock).expect("every clock has a slot")
    }
}

impl StepEncoder<'_> {
    fn number(&self, slot: usize) -> Number {
        self.sort(slot).number(self.logic, &self.step.memory[slot])
    }

    fn store_number(&mut self, slot: usize, when: &Bdd, number: &Number) {
        let bits: Vec<Bdd> = (0..self.sort(slot).width()).map(|at| number.bit(at).clone()).collect();
        self.store(slot, when, &bits);
    }

    /// Each slot that orders two clocks, with those two.
    fn orders(&self) -> Vec<(usize, usize, usize)> {
        let order = |(at, slot): (usize, &Slot)| match slot.kind {
            SlotKind::Earlier(first, second) => Some((at, first, second)),
            _ => None,
        };
        self.pair.slots[self.side].iter().enumerate().filter_map(order).collect()
    }

    pub(super) fn elapse(&mut self, length: &Number) {
        let logic = self.logic;
        for at in 0..self.timers.clocks.len() {
            let slot = self.timers.clocks[at].1;
            let left = self.number(slot);
            let is_running = left.is(logic, 0).into_not();
            self.step.in_time = logic.but(&self.step.in_time, &logic.and(&is_running, &left.less(logic, length)));
            self.timers.clocks[at].2 = logic.and(&is_running, &left.equal(logic, length));
            self.store_number(slot, &is_running, &left.minus(logic, length));
        }
    }

    pub(super) fn stop(&mut self, clock: usize, when: &Bdd) {
        let (logic, at) = (self.logic, self.timers.position(clock));
        self.store_number(self.timers.clocks[at].1, when, &Number::constant(logic, 0));
        self.timers.clocks[at].2 = logic.but(&self.timers.clocks[at].2, when);
    }

    pub(super) fn start(&mut self, clock: usize, length: &Template, locals: &[Term], when: &Bdd) {
        let (logic, at) = (self.logic, self.timers.position(clock));
        let slot = self.timers.clocks[at].1;
        let mut micros = Term::default();
        for (condition, atom) in self.value(length, locals, when).0 {
            let length = match atom {
                Atom::Known(Value::Duration(micros)) => Some(micros),
                Atom::Known(Value::Text(text)) => text.parse::<Duration>().ok().map(|it| it.micros() as i64),
                _ => None,
            };
            let Some(length) = length else { continue };
            micros.add(logic, condition, Atom::Known(Value::Int(length)));
        }
        let (bits, mut fits) = self.sort(slot).encode(logic, &micros);
        let is_zero = micros.is(logic, &Value::Int(0));
        if self.machine.rules.get(clock).is_some_and(|rule| matches!(*rule.trigger, Trigger::Every { .. })) {
            fits = logic.but(&fits, &is_zero);
        }
        self.step
            .failures
            .give_up(logic, &logic.but(when, &fits), || "a timer is given a length that it cannot have".into());
        self.store(slot, when, &bits);
        self.timers.clocks[at].2 = logic.choose(when, &is_zero, &self.timers.clocks[at].2);
        for (order, _, second) in self.orders().into_iter().filter(|it| it.1 == clock || it.2 == clock) {
            self.store(order, when, &[logic.constant(second == clock)]);
        }
    }

    /// For a length that is worked out after its rule, when it is too late to undo that.
    fn restart(&mut self, clock: usize, length: &Template, when: &Bdd) {
        self.start(clock, length, &[], when);
        let error = std::mem::replace(&mut self.step.failures.data, self.logic.constant(false));
        self.step.failures.give_up(self.logic, &error, || "a timer's length cannot be worked out".into());
    }

    pub(super) fn restart_state_timers(&mut self, entered: &Bdd) {
        if entered.is_false() {
            return;
        }
        for (clock, rule) in self.machine.rules.iter().enumerate() {
            if let (Trigger::After { delay, .. }, Some(_)) = (&*rule.trigger, &rule.body.states) {
                self.stop(clock, entered);
                self.restart(clock, delay, &self.logic.and(entered, &self.is_in(&rule.body)));
            }
        }
    }

    /// Fires the timers that have run out.
    pub(super) fn fire_due(&mut self) {
        let (logic, count, orders) = (self.logic, self.timers.clocks.len(), self.orders());
        let any_due = |this: &Self| logic.any(this.timers.clocks.iter().map(|(.., due)| due.clone()));
        for _ in 0..count + SPARE_ROUNDS {
            if any_due(self).is_false() {
                break;
            }
            let mut first: Vec<Bdd> = self.timers.clocks.iter().map(|(.., due)| due.clone()).collect();
            for (order, a, b) in &orders {
                let (a, b, is_earlier) =
                    (self.timers.position(*a), self.timers.position(*b), &self.step.memory[*order][0]);
                first[a] = logic.but(&first[a], &logic.but(&self.timers.clocks[b].2, is_earlier));
                first[b] = logic.but(&first[b], &logic.and(&self.timers.clocks[a].2, is_earlier));
            }
            for (at, when) in first.iter().enumerate().filter(|(_, when)| !when.is_false()) {
                self.fire(at, when);
            }
        }
        self.step.failures.give_up(logic, &any_due(self), || "timers keep firing in one instant".into());
        for (order, a, b) in orders {
            let [a, b] = [a, b].map(|clock| self.number(self.timers.clocks[self.timers.position(clock)].1));
            let is_tie = logic.but(&a.equal(logic, &b), &a.is(logic, 0));
            self.store(order, &is_tie.not(), &[logic.constant(false)]);
        }
    }

    fn fire(&mut self, at: usize, when: &Bdd) {
        self.step.fires_timer = true;
        let (logic, rules, clock) = (self.logic, &self.machine.rules, self.timers.clocks[at].0);
        self.timers.clocks[at].2 = logic.but(&self.timers.clocks[at].2, when);
        let mut locals = Vec::new();
        if let Some(slot) = self.pair.slots[self.side].iter().position(|slot| slot.kind == SlotKind::Ticks(clock)) {
            let tick = self.number(slot).plus(logic, &Number::constant(logic, 1));
            self.store_number(slot, when, &tick);
            locals.push(Term::of(logic, Atom::Number(tick)));
        }
        let listens = |number: &usize| match *rules[*number].trigger {
            Trigger::Timeout(timer) => rules.len() + timer == clock,
            _ => *number == clock,
        };
        let triggered: Vec<Triggered> =
            (0..rules.len()).filter(listens).map(|it| (it, when.clone(), locals.clone())).collect();
        self.react(triggered);
        if let Some(Trigger::Every { period, .. }) = rules.get(clock).map(|rule| &*rule.trigger) {
            self.restart(clock, period, when);
        }
    }
}
