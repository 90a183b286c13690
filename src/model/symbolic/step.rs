//! One machine's reaction to one port, for every state and value at once. It mirrors `device`, effect for effect.

mod timers;

use super::Pair;
use super::evaluate::{BddEvaluator, Failures};
use super::layout::BitLayout;
use super::logic::{Bdd, Logic};
use super::ports::{InputKind, InputShape, Port};
use super::sort::Sort;
use super::term::{Atom, Term};
use crate::device::{Branch, Effect, Machine, Send, Trigger};
use crate::lang::{Cause, Expression, Payload, Template, Value};

/// A message that a step may send.
pub(super) struct Sent {
    pub(super) when: Bdd,
    pub(super) topic: Term,
    pub(super) payload: Term,
    /// The QoS, and whether it is retained.
    pub(super) manner: (u8, bool),
}

/// What one machine does on one port. Each part depends on the state, the input and the picks.
pub(super) struct BddStep {
    /// Time does not pass a timer by. It does not depend on the picks.
    pub(super) in_time: Bdd,
    /// Each `either:` that has an open branch picks one.
    pub(super) is_possible: Bdd,
    pub(super) failures: Failures,
    pub(super) skips: Bdd,
    pub(super) refuses: Bdd,
    pub(super) sends: Vec<Sent>,
    pub(super) shown: Vec<Term>,
    /// The bits of each slot afterwards.
    pub(super) memory: Vec<Vec<Bdd>>,
    /// Ties the next state to those.
    pub(super) next: Bdd,
    /// Whether a timer can run out in it.
    pub(super) fires_timer: bool,
}

struct StepEncoder<'s> {
    logic: &'s Logic,
    pair: &'s Pair<'s>,
    layout: &'s BitLayout,
    side: usize,
    machine: &'s Machine,
    step: BddStep,
    timers: timers::Timers,
    /// Where the rule at hand has come to a `goto`.
    entered: Bdd,
    picked: usize,
}

/// A rule that the stimulus triggers: its number, where it does, and its locals.
type Triggered = (usize, Bdd, Vec<Term>);

/// As a receiver would decode it.
fn on_the_wire(logic: &Logic, payload: Term) -> Term {
    payload.map(logic, |value| Payload::from_value(value).value().clone())
}

fn brought(layout: &BitLayout, shape: &InputShape) -> Term {
    let logic = &layout.logic;
    let field = |(name, presence, shape): &(_, Option<usize>, InputShape)| {
        let Some(presence) = presence else { return (Clone::clone(name), brought(layout, shape)) };
        let (presence, mut term) = (layout.inputs[*presence].term(logic), Term::default());
        term.include(logic, &presence.is(logic, &Value::Bool(true)), brought(layout, shape));
        term.add(logic, presence.is(logic, &Value::Null), Atom::Known(Value::Null));
        (Clone::clone(name), term)
    };
    match shape {
        InputShape::Leaf(leaf) => layout.inputs[*leaf].term(logic),
        InputShape::Record(fields) => Term::of(logic, Atom::Record(fields.iter().map(field).collect())),
    }
}

impl BddStep {
    pub(super) fn of(pair: &Pair, layout: &BitLayout, side: usize, port: &Port) -> Self {
        let (logic, machine) = (&layout.logic, pair.machines[side]);
        let (always, never) = (logic.constant(true), logic.constant(false));
        let step = Self {
            in_time: always.clone(),
            is_possible: always.clone(),
            failures: Failures::none(logic),
            skips: never.clone(),
            refuses: never.clone(),
            sends: Vec::new(),
            next: always.clone(),
            fires_timer: false,
            shown: Vec::new(),
            memory: layout.memory[side].iter().map(|register| register.now(logic)).collect(),
        };
        let timers = timers::Timers::of(logic, &pair.slots[side]);
        let mut encoder =
            StepEncoder { logic, pair, layout, side, machine, step, timers, entered: never.clone(), picked: 0 };
        let fired = encoder.take(port);
        let BddStep { refuses, skips, .. } = &encoder.step;
        let is_action = matches!(port.kind, InputKind::Action(_));
        let refuses = if is_action { logic.or(&logic.or(refuses, skips), &fired.not()) } else { never };
        let refuses = logic.but(&refuses, &encoder.step.failures.logic);
        encoder.fire_due();
        for (_, shown) in if pair.setup.is_device { &machine.shows[..] } else { &[] } {
            let term = encoder.evaluate(shown, &[], |mut it| it.or_null(&shown.root, &always));
            encoder.step.shown.push(term);
        }
        let numbers = layout.memory[side].iter().flat_map(|register| &register.bits);
        let mut bits: Vec<(&usize, &Bdd)> = numbers.zip(encoder.step.memory.iter().flatten()).collect();
        bits.sort_by_key(|(number, _)| std::cmp::Reverse(**number));
        let next = logic.all(bits.into_iter().map(|(number, value)| logic.iff(&logic.bit(number + 1), value)));
        Self { next, refuses, ..encoder.step }
    }
}

impl StepEncoder<'_> {
    /// Returns where any rule fires.
    fn take(&mut self, port: &Port) -> Bdd {
        let (logic, value) = (self.logic, brought(self.layout, &port.shape));
        let with = |wanted: &dyn Fn(&Trigger) -> bool| {
            let rules = self.machine.rules.iter().enumerate().filter(|(_, rule)| wanted(&rule.trigger));
            rules.map(|(number, _)| (number, logic.constant(true), vec![value.clone()])).collect()
        };
        let triggered: Vec<Triggered> = match &port.kind {
            InputKind::Action(name) => with(&|trigger| matches!(trigger, Trigger::Action(own) if own == name)),
            InputKind::Connection(is_up) => {
                with(&|trigger| matches!(trigger, Trigger::Connection(own) if own == is_up))
            }
            InputKind::Topic(topic) => {
                let message = on_the_wire(logic, value.clone());
                let heard = self.pair.listeners(self.side).filter_map(|(number, _, filter)| {
                    let texts = [topic.as_str()].into_iter().chain(filter.captures(topic)?);
                    let locals =
                        [message.clone()].into_iter().chain(texts.map(|it| Term::known(logic, Value::text(it))));
                    Some((number, logic.constant(true), locals.collect()))
                });
                heard.collect()
            }
            InputKind::Wait => {
                let register = &self.layout.inputs[port.shape.leaves()[0]];
                self.elapse(&register.sort.number(logic, &register.now(logic)));
                Vec::new()
            }
        };
        self.react(triggered)
    }

    fn sort(&self, slot: usize) -> &Sort {
        &self.layout.memory[self.side][slot].sort
    }

    fn evaluate<T>(&mut self, expression: &Expression, locals: &[Term], work: impl FnOnce(BddEvaluator) -> T) -> T {
        let (logic, registers, bits) = (self.logic, &self.layout.memory[self.side], &self.step.memory);
        let memory = &|slot: usize| registers[slot].sort.term(logic, &bits[slot]);
        let (position, source) = (self.pair.setup.position, expression.text());
        work(BddEvaluator { logic, position, memory, locals, failures: &mut self.step.failures, expression, source })
    }

    fn value(&mut self, template: &Template, locals: &[Term], when: &Bdd) -> Term {
        let source = &template.texts().join(", ");
        self.evaluate(&template.head, locals, |it| BddEvaluator { source, ..it }.template(template, when))
    }

    fn is_in(&self, branch: &Branch) -> Bdd {
        let Some(states) = &branch.states else { return self.logic.constant(true) };
        // The state's cases are in the order that the machine lists them.
        let state = self.sort(0).number(self.logic, &self.step.memory[0]);
        self.logic.any(states.iter().map(|at| state.is(self.logic, *at as i128)))
    }

    fn applies(&mut self, branch: &Branch, locals: &[Term], when: &Bdd) -> Bdd {
        let when = self.logic.and(when, &self.is_in(branch));
        let Some(guard) = &branch.guard else { return when };
        let holds = self.evaluate(guard, locals, |mut it| it.truth(&guard.root, &when));
        self.logic.and(&when, &holds)
    }

    /// Where the rule at hand could not use what came. The next rule starts afresh.
    fn skipped(&mut self) -> Bdd {
        let skipped = std::mem::replace(&mut self.step.failures.data, self.logic.constant(false));
        self.step.skips = self.logic.or(&self.step.skips, &skipped);
        skipped
    }

    /// All the conditions see the machine as it is now. Returns where any rule fires.
    fn react(&mut self, triggered: Vec<Triggered>) -> Bdd {
        let (logic, rules, mut firing) = (self.logic, &self.machine.rules, Vec::new());
        for (number, when, locals) in triggered {
            if let Trigger::Received { declared: Some(domain), .. } = &*rules[number].trigger {
                let unfit = logic.but(&self.is_in(&rules[number].body), &locals[0].fits(logic, domain));
                self.step.failures.fail(logic, Cause::Data, &unfit);
            }
            let applies = self.applies(&rules[number].body, &locals, &when);
            firing.push((number, logic.but(&applies, &self.skipped()), locals));
        }
        for (number, when, locals) in &firing {
            let (memory, timers, sent) = (self.step.memory.clone(), self.timers.clone(), self.step.sends.len());
            self.entered = logic.constant(false);
            self.perform(&rules[*number].body, locals, when);
            let undone = self.skipped();
            if !undone.is_false() {
                for (slot, old) in memory.iter().enumerate() {
                    self.store(slot, &undone, old);
                }
                self.timers.restore(logic, &undone, &timers);
                for sent in &mut self.step.sends[sent..] {
                    sent.when = logic.but(&sent.when, &undone);
                }
            }
            self.restart_state_timers(&logic.but(&self.entered, &undone));
        }
        logic.any(firing.into_iter().map(|(_, when, _)| when))
    }

    fn store(&mut self, slot: usize, when: &Bdd, bits: &[Bdd]) {
        for (old, new) in self.step.memory[slot].iter_mut().zip(bits) {
            *old = self.logic.choose(when, new, old);
        }
    }

    fn perform(&mut self, branch: &Branch, locals: &[Term], when: &Bdd) {
        let logic = self.logic;
        if when.is_false() {
            return;
        }
        for effect in &branch.effects {
            match effect {
                Effect::Set { variable, value, from_outside } => {
                    self.set(*variable, value, *from_outside, locals, when)
                }
                Effect::Send(send) => self.send(send, locals, when),
                Effect::Goto(state) => {
                    let state = Term::known(logic, Value::Text(self.machine.states[*state].clone()));
                    self.store(0, when, &self.sort(0).encode(logic, &state).0);
                    self.entered = logic.or(&self.entered, when);
                }
                Effect::StartTimer(timer, length) => self.start(self.machine.rules.len() + timer, length, locals, when),
                Effect::StopTimer(timer) => self.stop(self.machine.rules.len() + timer, when),
                Effect::Power(_) | Effect::Respond(_) | Effect::Act { .. } | Effect::Each { .. } => {
                    self.step.failures.give_up(logic, when, || "an effect is beyond the solver".into())
                }
                Effect::Either(branches) => self.either(branches, locals, when),
                Effect::Do(branches) | Effect::Choose(branches) => {
                    let mut left = when.clone();
                    for branch in branches {
                        let applies = self.applies(branch, locals, &left);
                        self.perform(branch, locals, &applies);
                        if matches!(effect, Effect::Choose(_)) {
                            left = logic.but(&left, &applies);
                        }
                    }
                }
            }
        }
    }

    fn either(&mut self, branches: &[Branch], locals: &[Term], when: &Bdd) {
        let logic = self.logic;
        let open: Vec<Bdd> = branches.iter().map(|branch| self.applies(branch, locals, when)).collect();
        let (mut any_open, mut has_choice) = (logic.constant(false), logic.constant(false));
        for open in &open {
            has_choice = logic.or(&has_choice, &logic.and(&any_open, open));
            any_open = logic.or(&any_open, open);
        }
        // A pick counts only where there is a choice, so that elsewhere nothing depends on it.
        let sort = Sort::whole(0, branches.len() as i64 - 1);
        let picks = self.layout.picks[self.side][self.picked..][..sort.width()].iter();
        let pick = sort.number(logic, &picks.map(|bit| logic.bit(*bit)).collect::<Vec<_>>());
        self.picked += sort.width();
        let is_passed_over = |at| logic.but(&has_choice, &pick.is(logic, at));
        let taken: Vec<Bdd> = open.iter().zip(0..).map(|(open, at)| logic.but(open, &is_passed_over(at))).collect();
        self.step.is_possible =
            logic.but(&self.step.is_possible, &logic.but(&any_open, &logic.any(taken.iter().cloned())));
        self.step.refuses = logic.or(&self.step.refuses, &logic.but(when, &any_open));
        for (branch, when) in branches.iter().zip(&taken) {
            self.perform(branch, locals, when);
        }
    }

    fn set(&mut self, at: usize, value: &Template, from_outside: bool, locals: &[Term], when: &Bdd) {
        let (logic, variable, term) = (self.logic, &self.machine.variables[at], self.value(value, locals, when));
        let mut admitted = term.fits(logic, &variable.domain);
        if variable.nullable {
            admitted = logic.or(&admitted, &term.is(logic, &Value::Null));
        }
        let own_doing = term.satisfies(logic, |atom| {
            let like = match atom {
                Atom::Known(value) => value.clone(),
                Atom::Number(_) => Value::Int(0),
                Atom::Record(_) => Value::Record([].into()),
            };
            logic.constant(!from_outside && variable.domain.is_kind_of(&like))
        });
        let refused = logic.but(when, &admitted);
        self.step.failures.fail(logic, Cause::Logic, &logic.and(&refused, &own_doing));
        self.step.failures.fail(logic, Cause::Data, &refused);
        let (bits, fits) = self.sort(at + 1).encode(logic, &term);
        self.step.failures.give_up(logic, &logic.but(when, &fits), || {
            format!("the solver cannot hold every value of `{}`: give it a whole `range:` or `one_of:`", variable.name)
        });
        self.store(at + 1, when, &bits);
    }

    fn send(&mut self, send: &Send, locals: &[Term], when: &Bdd) {
        let (logic, written) = (self.logic, send.topic.expression());
        let topic = self.evaluate(written, locals, |mut it| it.value(&written.root, when));
        let is_topic =
            |text: &str| crate::lang::topic::check(text).is_ok() && (text != "null" || !send.topic.is_computed());
        let is_unfit = |atom: &Atom| !matches!(atom, Atom::Known(Value::Text(text)) if is_topic(text));
        let unfit = topic.satisfies(logic, |atom| logic.constant(is_unfit(atom)));
        self.step.failures.fail(logic, Cause::Data, &logic.and(when, &unfit));
        let payload = match &send.payload {
            Some(payload) => on_the_wire(logic, self.value(payload, locals, when)),
            None => Term::known(logic, Value::text("")),
        };
        let manner = if self.pair.setup.is_device { (send.qos, send.retain) } else { (0, false) };
        self.step.sends.push(Sent { when: when.clone(), topic, payload, manner });
    }
}
