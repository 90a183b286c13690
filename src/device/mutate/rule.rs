//! The mistakes that can be made in a rule: in its trigger, its conditions and its effects.

use smol_str::SmolStr;

use super::{MachinePart, values};
use crate::device::{Branch, Effect, Machine, Rule, Send, Trigger};
use crate::lang::{At, Edit, MOST_ALTERNATIVES, MutationOperator, PathStep, Template, Type, Variant, each_variant};

struct Mutator<'m> {
    machine: &'m Machine,
    /// The words that the machine sends, by field.
    words: Vec<(&'m str, SmolStr)>,
}

pub(super) fn variants(machine: &Machine) -> Vec<Variant<MachinePart>> {
    let mut words = Vec::new();
    for effect in machine.effects() {
        if let Effect::Send(Send { payload: Some(payload), .. }) = effect {
            payload.words("payload", &mut words);
        }
    }
    words.sort();
    words.dedup();
    let mutator = Mutator { machine, words };
    let mut variants = Vec::new();
    for (at, rule) in machine.rules.iter().enumerate() {
        let context = mutator.trigger_words(&rule.trigger);
        let bodies = Variant::map_all(mutator.branch(&rule.body), |body| Rule { body, ..rule.clone() });
        for variant in triggers(rule).into_iter().chain(bodies) {
            variants.push(variant.inside(&context).map(|rule| MachinePart::Rule(at, Box::new(rule))));
        }
    }
    variants
}

fn lengths(length: &Template) -> Vec<Variant<Template>> {
    length.variants("", &Type::Duration, &[])
}

fn triggers(rule: &Rule) -> Vec<Variant<Rule>> {
    let with = |value| Rule { trigger: At { value, place: rule.trigger.place.clone() }, body: rule.body.clone() };
    match rule.trigger.value.clone() {
        Trigger::Every { period, first, jitter } => {
            let every = |period| with(Trigger::Every { period, first: first.clone(), jitter: jitter.clone() });
            Variant::map_all(lengths(&period), every)
        }
        Trigger::After { delay, jitter } => {
            Variant::map_all(lengths(&delay), |delay| with(Trigger::After { delay, jitter: jitter.clone() }))
        }
        Trigger::When(condition) => Variant::map_all(condition.guard_variants(), |it| with(Trigger::When(it))),
        Trigger::Received { pattern, qos, declared } => {
            let received = |pattern| with(Trigger::Received { pattern, qos, declared: declared.clone() });
            Variant::map_all(pattern.variants(true), received)
        }
        _ => Vec::new(),
    }
}

fn key(name: &str) -> PathStep {
    PathStep::Key(name.into())
}

impl Mutator<'_> {
    fn trigger_words(&self, trigger: &Trigger) -> String {
        match trigger {
            Trigger::Received { pattern, .. } | Trigger::Requested(pattern) => pattern.expression().text().into(),
            Trigger::Every { period: length, .. } | Trigger::After { delay: length, .. } => length.texts().concat(),
            Trigger::Timeout(timer) => self.machine.timers[*timer].to_string(),
            Trigger::When(condition) => condition.text().into(),
            Trigger::Action(name) => name.to_string(),
            Trigger::Peer { list, joins } => {
                format!("{joins} {}", self.machine.variables[self.machine.peers[*list].variable].name)
            }
            Trigger::Connection(is_up) => is_up.to_string(),
            _ => String::new(),
        }
    }

    fn branch(&self, branch: &Branch) -> Vec<Variant<Branch>> {
        let guards = branch.guard.iter().flat_map(|guard| guard.guard_variants());
        let mut variants = Variant::map_all(guards, |guard| Branch { guard: Some(guard), ..branch.clone() });
        let states: Vec<&str> =
            branch.states.iter().flatten().map(|state| self.machine.states[*state].as_str()).collect();
        if !states.is_empty() && states.len() < self.machine.states.len() {
            let words = format!("`in: {}` is removed", states.join(", "));
            let edit = Edit::removing(&branch.place, vec![key("in")]);
            variants.push(Variant::new(
                MutationOperator::AnyState,
                words,
                edit,
                Branch { states: None, ..branch.clone() },
            ));
        }
        for (at, effect) in branch.effects.iter().enumerate() {
            let earlier = |other: &&Effect| std::mem::discriminant(*other) == std::mem::discriminant(effect);
            let number = branch.effects[..at].iter().filter(earlier).count();
            variants.extend(Variant::map_all(self.effect(effect, branch, number), |effect| {
                let mut branch = branch.clone();
                branch.effects.splice(at..=at, effect);
                branch
            }));
        }
        let context = format!("{} {}", states.join(","), branch.guard.as_ref().map_or("", |guard| guard.text()));
        variants.into_iter().map(|variant| variant.inside(&context)).collect()
    }

    /// For the `number`th effect of its kind in `branch`. `None` is its removal.
    fn effect(&self, effect: &Effect, branch: &Branch, number: usize) -> Vec<Variant<Option<Effect>>> {
        let removal = |operator, what: String, path| {
            Variant::new(operator, format!("{what} is removed"), Edit::removing(&branch.place, path), None)
        };
        let mut variants = Vec::new();
        match effect {
            Effect::Set { variable, value, from_outside } => {
                let declared = &self.machine.variables[*variable];
                let what = format!("the assignment to `{}`", declared.name);
                variants.push(removal(MutationOperator::RemoveAssignment, what, vec![key("set"), key(&declared.name)]));
                let set = |value| Some(Effect::Set { variable: *variable, value, from_outside: *from_outside });
                variants.extend(Variant::map_all(values(declared, value), set));
            }
            Effect::Send(send) => {
                let (topic, path) = (send.topic.expression().text(), vec![key("send"), PathStep::Item(number)]);
                variants.push(removal(MutationOperator::RemoveSend, format!("the send on `{topic}`"), path.clone()));
                let unretained = Edit::replacing(&branch.place, [path, vec![key("retain")]].concat(), "false".into());
                let sends = self.send(send, unretained).into_iter().map(|variant| variant.inside(topic));
                variants.extend(Variant::map_all(sends, |send| Some(Effect::Send(send))));
            }
            Effect::Act { attachment, action, input } => {
                // A `with:` cannot be left behind, so an action that has one gets only wrong inputs.
                if input.is_none() {
                    let what = format!("the action `{}`", action.value);
                    variants.push(removal(MutationOperator::RemoveCall, what, vec![key("act")]));
                }
                let act =
                    |input| Some(Effect::Act { attachment: *attachment, action: action.clone(), input: Some(input) });
                let inputs = input.iter().flat_map(|input| input.variants("with", &input.ty(), &[]));
                variants.extend(inputs.map(|variant| variant.inside(action).map(act)));
            }
            Effect::Goto(state) => {
                let states = &self.machine.states;
                variants.push(removal(
                    MutationOperator::WrongState,
                    format!("`goto: {}`", states[*state]),
                    vec![key("goto")],
                ));
                for other in (1..states.len()).map(|step| (state + step) % states.len()).take(MOST_ALTERNATIVES) {
                    let words = format!("`goto: {}` becomes `goto: {}`", states[*state], states[other]);
                    let edit = Edit::replacing(&branch.place, vec![key("goto")], states[other].to_string());
                    variants.push(Variant::new(MutationOperator::WrongState, words, edit, Some(Effect::Goto(other))));
                }
            }
            Effect::StartTimer(timer, length) => {
                let name = &self.machine.timers[*timer];
                let what = format!("the start of `{name}`");
                variants.push(removal(MutationOperator::Timer, what, vec![key("start_timer"), key(name)]));
                let start = |length| Some(Effect::StartTimer(*timer, length));
                variants.extend(lengths(length).into_iter().map(|variant| variant.inside(name).map(start)));
            }
            Effect::StopTimer(timer) => {
                let what = format!("the stop of `{}`", self.machine.timers[*timer]);
                variants.push(removal(MutationOperator::Timer, what, vec![key("stop_timer"), PathStep::Item(number)]));
            }
            _ => {
                let wrap = |branches| match effect {
                    Effect::Each { list, locals, .. } => {
                        Some(Effect::Each { list: list.clone(), locals: *locals, branches })
                    }
                    Effect::Choose(_) => Some(Effect::Choose(branches)),
                    Effect::Either(_) => Some(Effect::Either(branches)),
                    _ => Some(Effect::Do(branches)),
                };
                variants = each_variant(effect.branches(), |branch| self.branch(branch), wrap);
            }
        }
        variants
    }

    fn send(&self, send: &Send, unretained: Edit) -> Vec<Variant<Send>> {
        let mut variants = Variant::map_all(send.topic.variants(false), |topic| Send { topic, ..send.clone() });
        let payloads = send.payload.iter().flat_map(|payload| payload.variants("payload", &Type::Any, &self.words));
        variants.extend(Variant::map_all(payloads, |payload| Send { payload: Some(payload), ..send.clone() }));
        if send.retain {
            let (words, send) = ("the message is not retained".into(), Send { retain: false, ..send.clone() });
            variants.push(Variant::new(MutationOperator::WrongConstant, words, unretained, send));
        }
        variants
    }
}
