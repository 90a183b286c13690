//! The interpreter and the stepper, on machines whose every answer is worked out by hand.

use super::{LoadContext, Machine, *};
use crate::data::Files;
use crate::lang::{Dice, Duration, Moment, Node, Time, Value};

fn load(text: &str) -> Machine {
    let text = Node::parse("device.yaml", text.into()).unwrap().read().unwrap();
    Machine::load_device("device", &text, 1, &mut LoadContext::new(&mut Files::default())).unwrap()
}

fn start(machine: &Machine) -> Stepper<'_> {
    let device = Interpreter::new(machine, 0, Moment::ORIGIN, Dice::stream(0, &[])).unwrap();
    Stepper::start(device, Time::ZERO, &mut Reaction::default()).unwrap()
}

/// Takes an action, or waits for a length of time. Tells what was sent and which rules were skipped.
fn step(stepper: &mut Stepper, input: &str) -> String {
    let mut out = Reaction::default();
    if let Ok(length) = input.parse::<Duration>() {
        let end = stepper.now() + length;
        while stepper.advance(end, &mut out).unwrap() {}
    } else {
        stepper.react(Stimulus::Action(input, &Value::Null), stepper.now(), &mut out).unwrap();
    }
    let told = out.acts.iter().filter_map(|act| match act {
        Act::Send(message) => Some(message.topic.to_string()),
        Act::Skipped { rule, .. } => Some(format!("skipped {rule}")),
        _ => None,
    });
    told.collect::<Vec<_>>().join(", ")
}

fn answers<const N: usize>(text: &str, inputs: [&str; N]) -> [String; N] {
    let machine = load(text);
    let mut stepper = start(&machine);
    inputs.map(|input| step(&mut stepper, input))
}

#[test]
fn rules_fire_in_the_order_written_and_each_sees_what_the_last_one_set() {
    let text = "{vars: {n: 1}, rules: [
        {action: go, set: {n: '${n + 2}'}, send: {topic: 'sum/${n}'}},
        {action: go, send: {topic: 'before/${n}'}, set: {n: '${n * 10}'}}]}";
    assert_eq!(answers(text, ["go", "other", "go"]), ["sum/3, before/3", "", "sum/32, before/32"]);
}

#[test]
fn every_guard_sees_the_device_as_it_was_before_any_rule_fired() {
    let text = "{states: [idle, busy], vars: {n: 0}, rules: [
        {action: go, if: n == 0, set: {n: 1}, goto: busy, send: {topic: first}},
        {action: go, if: n == 1, send: {topic: second}},
        {action: go, in: idle, send: {topic: idle}}]}";
    assert_eq!(answers(text, ["go", "go"]), ["first, idle", "second"]);
}

#[test]
fn a_timer_is_cancelled_by_stopping_it_and_by_starting_it_again() {
    let text = "rules: [{action: arm, start_timer: {t: 5s}}, {action: disarm, stop_timer: t},
        {timeout: t, send: {topic: 'rang/${now}'}}]";
    assert_eq!(answers(text, ["arm", "3s", "arm", "4s", "1s", "1h"]), ["", "", "", "", "rang/8s", ""]);
    assert_eq!(answers(text, ["arm", "4s", "disarm", "1h"]), [""; 4]);
}

#[test]
fn a_goto_cancels_the_old_states_wait_even_if_the_state_stays_the_same() {
    let text = "{states: [lit, dark], rules: [{action: press, goto: lit}, {action: cut, goto: dark},
        {after: 10s, in: lit, send: {topic: 'dim/${now}'}}]}";
    assert_eq!(answers(text, ["6s", "press", "1m"]), ["", "", "dim/16s"]);
    assert_eq!(answers(text, ["6s", "cut", "1m"]), [""; 3]);
}

#[test]
fn a_rule_that_cannot_use_its_input_has_no_effect_at_all_and_the_next_still_fires() {
    let text = "{states: [a, b], vars: {n: 0}, rules: [
        {action: go, set: {n: 5}, goto: b, start_timer: {t: 1s}, send: [{topic: early}, {topic: '${input.x}'}]},
        {action: go, send: {topic: '${state}/${n}'}}, {timeout: t, send: {topic: rang}}]}";
    assert_eq!(answers(text, ["go", "1m"]), ["skipped 0, a/0", ""]);
}

#[test]
fn a_division_by_zero_is_an_error_and_not_a_skipped_rule() {
    let machine = load("{vars: {n: 0}, rules: [{action: go, set: {n: '${1 / n}'}}]}");
    let result = start(&machine).react(Stimulus::Action("go", &Value::Null), Time::ZERO, &mut Reaction::default());
    assert_eq!(result.unwrap_err().message(), "division by zero");
}

#[test]
fn timers_that_are_due_together_fire_in_the_order_that_they_were_set() {
    let text = "rules: [{every: 2s, send: {topic: 'tick/${tick}'}}, {after: 4s, send: {topic: once}}]";
    assert_eq!(answers(text, ["3s", "3s"]), ["tick/1", "once, tick/2, tick/3"]);
}

#[test]
fn the_stepper_tries_every_combination_of_the_open_branches_of_either() {
    let machine = load(
        "rules: [{action: go, either: [{send: {topic: a}}, {if: false, send: {topic: shut}}, {send: {topic: b}}]},
        {action: go, either: [{send: {topic: x}}, {send: {topic: y}}]}]",
    );
    let ways: Vec<_> = start(&machine).each_way(|copy| step(copy, "go")).map(|(.., sent)| sent).collect();
    assert_eq!(ways, ["a, x", "a, y", "b, x", "b, y"]);
}
