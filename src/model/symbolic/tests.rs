//! The solver against the interpreter, on random action systems and on cases worked out by hand.

use proptest::prelude::*;

use super::layout::longest_timer;
use super::*;
use crate::data::Files;
use crate::device::LoadContext;
use crate::lang::{Dice, Node};

/// `messages` are topics or actions, each with its declaration.
fn load(text: &str, messages: &[(&str, &str)]) -> (Machine, Vec<(Filter, Domain)>) {
    let mut files = Files::default();
    let (mut context, node) = (LoadContext::new(&mut files), |text: &str| Node::parse("m.yaml", text.into()).unwrap());
    for (name, domain) in messages {
        context.messages.push((Filter::parse(name).unwrap(), Domain::read(&node(domain), &context.scope).unwrap()));
    }
    let machine = node(text).read().and_then(|text| Machine::load_model(&text, &mut context));
    (machine.unwrap_or_else(|error| panic!("{}\n{text}", error.message())), context.messages)
}

struct Author {
    dice: Dice,
    has_timers: bool,
    /// How the rule at hand names the number that came.
    brought: &'static str,
}

impl Author {
    fn one_of(&mut self, words: &[&'static str]) -> &'static str {
        words[self.dice.position(words.len())]
    }

    fn number(&mut self) -> String {
        let atom = |this: &mut Self| this.one_of(&["x", "y", this.brought, this.brought, "0", "1", "2"]);
        match self.dice.position(5) {
            0 => format!("({} {} {})", atom(self), self.one_of(&["+", "-", "*"]), atom(self)),
            1 => format!("({} + {}) % 3", atom(self), atom(self)),
            _ => atom(self).into(),
        }
    }

    fn guard(&mut self) -> String {
        match self.dice.position(7) {
            0 => self.one_of(&["on", "not on", "mode == red", "mode != blue"]).into(),
            1 => format!("({} {} {})", self.guard(), self.one_of(&["and", "or"]), self.guard()),
            _ => {
                let (name, operator) = (self.one_of(&["x", "y"]), self.one_of(&["==", "!=", "<", "<=", ">", ">="]));
                format!("{name} {operator} {}", self.number())
            }
        }
    }

    fn branch(&mut self, depth: usize) -> String {
        let mut parts = Vec::new();
        if self.dice.position(3) > 0 {
            parts.push(format!("if: '{}'", self.guard()));
        }
        if self.dice.position(6) == 0 {
            parts.push(format!("in: {}", self.one_of(&["a", "b"])));
        }
        parts.push(match self.dice.position(5) {
            0 => format!("set: {{on: '${{{}}}'}}", self.guard()),
            1 => format!("set: {{mode: {}}}", self.one_of(&["red", "green", "blue"])),
            2 => format!("set: {{y: '${{{}}}'}}", self.number()),
            _ => format!("set: {{x: '${{(x + {}) % 4}}'}}", self.number()),
        });
        parts.extend(match self.dice.position(7) {
            0 => Some(format!("send: {{topic: out, payload: '${{{}}}'}}", self.number())),
            1 => Some(format!("send: {{topic: {}, payload: {{on: '${{on}}'}}}}", self.one_of(&["out", "other"]))),
            2 => Some(format!("goto: {}", self.one_of(&["a", "b"]))),
            3 if self.has_timers => Some(self.one_of(&["stop_timer: t", "start_timer: {t: 2us}"]).into()),
            _ => None,
        });
        if depth > 0 && self.dice.position(2) == 0 {
            let (kind, first, second) =
                (self.one_of(&["do", "either", "choose"]), self.branch(depth - 1), self.branch(depth - 1));
            let is_dead = kind == "choose" && !first.starts_with("if:");
            parts.push(format!("{}: [{{{first}}}, {{{second}}}]", if is_dead { "do" } else { kind }));
        }
        parts.join(", ")
    }

    fn system(seed: u64) -> String {
        let mut author = Self { dice: Dice::stream(seed, &[]), has_timers: seed.is_multiple_of(3), brought: "" };
        let mut text = "states: [a, b]\nvars: {x: {start: 0, range: 0..3}, y: {start: 0, range: -1..2}, on: false, \
            mode: {start: red, one_of: [red, green, blue]}}\nrules:\n"
            .to_owned();
        let timed = [
            ("action: arm, start_timer: {t: 3us}, do: [{", "1"),
            ("timeout: t, do: [{", "1"),
            ("after: 2us, in: b, do: [{", "2"),
        ];
        let plain =
            [("action: go, either: [{", "input"), ("action: stop, do: [{", "1"), ("received: in, do: [{", "msg.n")];
        for (trigger, brought) in if author.has_timers { [plain, timed].concat() } else { plain.to_vec() } {
            author.brought = brought;
            text += &format!("  - {{{trigger}{}}}]}}\n", author.branch(1));
        }
        text
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap()), max_shrink_iters: 0, ..crate::lang::property_tests() })]

    #[test]
    fn the_solver_agrees_with_explicit_search_on_verdict_and_length(seed: u64) {
        let text = Author::system(seed);
        let (machine, messages) = load(&text, &[("go", "0..2"), ("in", "{n: -1..1}")]);
        let (mutants, mut dice) = (crate::device::mutate::mutants("m", &machine), Dice::stream(seed, &["mutants"]));
        let store = Store::default();
        for mutant in (0..3).map(|_| &mutants[dice.position(mutants.len())]) {
            let (mut mutated, setup) = (machine.clone(), Setup { messages: &messages, ..Setup::default() });
            let displaced = mutant.plant(&mut mutated);
            if longest_timer(&mutated) > 6 {
                continue;
            }
            let solver = Solver::of_mutant([&machine, &mutated], &displaced, setup, &store).ok().unwrap();
            for lens in [solver.pair.refinement(), Lens::OUTPUTS] {
                let ours = solver.decide(lens);
                // With timers and hidden choices together, the solver tries only the waits that end on a timer.
                let is_partial = !lens.states && solver.pair.has_choices(SPECIFICATION) && longest_timer(&machine) > 0;
                if is_partial && ours.holds().is_none() {
                    continue;
                }
                let theirs = explicit::decide(&solver.pair, lens, Duration::from_micros(1), 6);
                let length = |verdict: &SolverVerdict| verdict.witness().map(|witness| witness.inputs.len());
                let story = format!("{lens:?} {}\n{text}\n{ours:?}\n{theirs:?}", mutant.description);
                prop_assert!(ours.holds().is_some() && ours.holds() == theirs.holds(), "{story}");
                prop_assert!(length(&ours) == length(&theirs) || is_partial && length(&ours) > length(&theirs), "{story}");
                if let Some(witness) = ours.witness() {
                    let replayed = explicit::replay(&solver.pair, lens, &witness.inputs).unwrap();
                    prop_assert_eq!(replayed.map(|it| it.inputs.len()), length(&ours), "{}", story);
                }
            }
        }
    }
}

/// What a test could see of `text` with `old` replaced: the witness, `holds`, or why it is unknown.
fn seen(text: &str, messages: &[(&str, &str)], old: &str, new: &str, budget: u64) -> String {
    assert!(text.contains(old));
    let ((machine, declared), (mutated, _)) = (load(text, messages), load(&text.replacen(old, new, 1), messages));
    let setup = Setup { messages: &declared, budget, ..Setup::default() };
    match Solver::new(&machine, &mutated, setup).map_or_else(|verdict| verdict, |solver| solver.conforms()) {
        SolverVerdict::Holds => "holds".into(),
        SolverVerdict::Fails(witness) => witness.words().join(", "),
        SolverVerdict::Unknown(reason) => format!("unknown: {reason}"),
    }
}

fn when(guard: &str) -> String {
    format!("rules: [{{received: in, if: '{guard}', send: {{topic: out}}}}]")
}

#[test]
fn one_value_in_a_trillion_is_found_without_trying_each() {
    let (text, declared) = (when("3 * msg > 2999999999997"), [("in", "0..1000000000000")]);
    assert_eq!(seen(&text, &declared, ">", ">=", BUDGET), "in 999999999999");
    assert_eq!(seen(&text, &declared, "997", "999", BUDGET), "holds");
}

#[test]
fn past_its_budget_it_proves_nothing_however_small_the_budget() {
    let (text, declared) = (when("3 * msg > 2997"), [("in", "0..1000")]);
    let answers: Vec<String> = (0..40).map(|step| seen(&text, &declared, ">", ">=", 1 + step * step * 60)).collect();
    assert!(answers.iter().all(|answer| answer == "in 999" || answer.contains("budget")), "{answers:?}");
    assert!(answers[0].starts_with("unknown") && answers[39] == "in 999", "{answers:?}");
}

#[test]
fn a_counter_with_no_end_is_no_obstacle_to_a_proof_or_to_a_far_witness() {
    let text = "vars: {n: {start: 0, range: 0..}}\nrules: [{action: go, if: n >= 0, set: {n: '${n + 1}'}, send: {topic: out, payload: '${n}'}}]";
    assert_eq!(seen(text, &[], "n >= 0", "true", BUDGET), "holds");
    assert_eq!(seen(text, &[], "n >= 0", "n != 40", BUDGET), ["go"; 41].join(", "));
}

#[test]
fn an_undeclared_field_is_proved_only_while_it_is_just_compared() {
    assert_eq!(seen(&when("msg.t > 30"), &[], "msg.t > 30", "not msg.t <= 30", BUDGET), "holds");
    assert_eq!(seen(&when("msg.t > 30"), &[], "> 30", ">= 31", BUDGET), r#"in {"t":30.25}"#);
    assert!(seen(&when("2 * msg.t > 60"), &[], "> 60", ">= 62", BUDGET).contains("declare it under `messages:`"));
    assert_ne!(seen(&when("msg == \"ALL\" or msg.t > 1"), &[], "ALL", "ANY", BUDGET), "holds");
}

#[test]
fn a_fraction_stands_for_its_stretch_but_not_for_the_whole_numbers_in_it() {
    let text = "vars: {n: {start: 0, range: 0..9}}\n\
        rules: [{received: in, set: {n: '${msg}'}}, {action: ask, if: n > 0 and n < 9, send: {topic: out}}]";
    assert_eq!(seen(text, &[("in", "number")], "topic: out", "topic: other", BUDGET), "in 1, ask");
}

#[test]
fn a_topic_that_only_the_widest_filter_matches_is_tried() {
    let text = "rules: [{received: a, send: {topic: out}}, {received: a/+, send: {topic: out}}]";
    assert_eq!(seen(text, &[], "a, send: {topic: out}}, {received: a/+", "a/#", BUDGET), "a/one/one");
}

#[test]
fn what_it_cannot_encode_is_unknown_and_says_why() {
    let clock = seen(&when("now > 1h"), &[], "1h", "2h", BUDGET);
    assert_eq!(clock, "unknown: the solver cannot follow `now`");
    let list = "vars: {log: []}\nrules: [{action: go, set: {log: '${log + [1]}'}, do: [{if: len(log) > 5, send: {topic: out}}]}]";
    assert!(seen(list, &[], "> 5", "> 6", BUDGET).contains("cannot hold every value of `log`"));
}

#[test]
fn a_choice_that_the_outputs_hide_is_followed_both_ways() {
    let text = "vars: {n: {start: 0, range: 0..2}}\n\
        rules: [{action: toss, either: [{set: {n: 1}}, {set: {n: 2}}]}, {action: look, send: {topic: out, payload: '${n}'}}]";
    assert_eq!(seen(text, &[], "n: 1", "n: 2", BUDGET), "holds");
    assert_eq!(seen(text, &[], "n: 1", "n: 0", BUDGET), "toss, look");
    assert_eq!(seen(text, &[], "payload: '${n}'", "payload: '${(3 - n) % 3}'", BUDGET), "holds");
}

#[test]
fn each_limit_has_a_side_that_is_answered_and_one_that_is_not() {
    let listeners = |count: usize| {
        let rules = (0..count).map(|at| format!("{{received: t{at}}}, ")).collect::<String>();
        seen(&format!("rules: [{rules}{{action: go, if: true}}]"), &[], "true", "false", BUDGET)
    };
    assert_eq!(listeners(200), "holds");
    assert!(listeners(201).contains("more than 200 different topics"));
    let ways = |tosses: usize| {
        let tosses = "{either: [{}, {}]}, ".repeat(tosses);
        seen(&format!("rules: [{{action: go, do: [{tosses}{{send: {{topic: out}}}}]}}]"), &[], "out", "other", BUDGET)
    };
    assert_eq!(ways(3), "go");
    assert!(ways(10).contains("more than 1000 ways"));
    let wide = (0..120).map(|at| format!("n{at}: 0, ")).collect::<String>();
    assert!(seen(&format!("vars: {{{wide}}}"), &[], "0,", "1,", BUDGET).contains("more than 30000 bits"));
    let by_value = |most: &str| seen(&when("sqrt(msg) > 2"), &[("in", most)], "> 2", ">= 2", BUDGET);
    assert_eq!(by_value("0..1023"), "in 4");
    assert!(by_value("0..1024").contains("for so many values"));
}
