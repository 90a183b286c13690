//! What simulated devices do, seen in their traces.

use crate::rig::{Folder, play, received, trace};
use serde_json::json;

const EAR: &str = "  ear: {rules: [{received: '#'}]}\n";

/// What a listener hears from one device in ten seconds.
fn heard(device: &str, flags: &[&str]) -> String {
    received(&trace(&format!("duration: 10s\ndevices:\n{EAR}  d:\n{device}"), flags), "ear")
}

#[test]
fn a_timer_first_fires_after_one_period_and_the_run_includes_its_last_instant() {
    assert_eq!(heard("    rules: [{every: 5s, send: {topic: t, payload: '${tick}'}}]", &[]), "5000:1 10000:2");
}

#[test]
fn a_timer_can_start_at_an_offset_for_each_device() {
    let fleet = "    count: 2\n    rules: [{every: 6s, first: '${i * 1s}', send: {topic: t, payload: '${i}'}}]";
    assert_eq!(heard(fleet, &[]), "0:0 1000:1 6000:0 7000:1");
}

#[test]
fn jitter_makes_a_tick_late_without_drift_and_follows_the_seed() {
    let device = "    rules: [{every: 1s, jitter: 400ms, send: {topic: t, payload: '${tick}'}}]";
    let ticks = heard(device, &[]);
    assert_eq!(ticks.split(' ').count(), 9);
    for tick in ticks.split(' ') {
        let (at, number) = tick.split_once(':').unwrap();
        assert!((0..=400).contains(&(at.parse::<i64>().unwrap() - 1000 * number.parse::<i64>().unwrap())), "{ticks}");
    }
    assert_ne!(ticks, heard(device, &["--seed", "2"]));
}

#[test]
fn conditions_see_the_device_as_it_was_when_the_message_came() {
    let toggle = "
    states: [off, on]
    rules:
      - {every: 4s, send: {topic: $press}}
      - {received: $press, in: off, goto: on, send: {topic: t, payload: ON}}
      - {received: $press, in: on, goto: off, send: {topic: t, payload: OFF}}";
    assert_eq!(heard(toggle, &[]), "4000:ON 8000:OFF");
}

#[test]
fn effects_happen_in_the_order_written() {
    let device = "
    vars: {n: 0}
    rules:
      - {after: 1s, send: {topic: t, payload: '${n}'}, set: {n: 1}}
      - {after: 2s, set: {n: 2}, send: {topic: t, payload: '${n}'}}";
    assert_eq!(heard(device, &[]), "1000:0 2000:2");
}

#[test]
fn leaving_a_state_cancels_its_wait_and_entering_it_again_restarts_it() {
    let device = "
    states: [a, b]
    rules:
      - {after: 3s, in: a, send: {topic: t, payload: rang}}
      - {after: 2s, goto: b}
      - {after: 4s, goto: a}
      - {after: 5s, goto: a}";
    assert_eq!(heard(device, &[]), "8000:rang");
}

#[test]
fn a_named_timer_can_be_restarted_and_stopped() {
    let device = "
    rules:
      - {after: 0s, start_timer: {x: 2s, y: 4s}}
      - {after: 1s, start_timer: {x: 2s}, stop_timer: y}
      - {timeout: x, send: {topic: t, payload: x}}
      - {timeout: y, send: {topic: t, payload: y}}";
    assert_eq!(heard(device, &[]), "3000:x");
}

#[test]
fn a_rule_that_meets_a_bad_payload_does_nothing_and_is_reported() {
    let scenario = "mqrig: 1
devices:
  d:
    vars: {seen: 0, level: {start: 0, range: 0..9}}
    show: [seen, level]
    rules: [{received: t, set: {seen: '${seen + 1}', level: '${msg.level}'}}]
acceptance:
  t:
    - send: {topic: t, payload: {level: 4}}
    - send: {topic: t, payload: junk}
    - send: {topic: t, payload: {level: 10}}
    - expect: d.seen == 1 and d.level == 4";
    let folder = Folder::new().with("s.yaml", scenario);
    folder.mqrig(&["run", "s.yaml"]).exits(0).says("s.yaml:6:").says("skipped 2 times");
    folder.mqrig(&["run", "s.yaml", "--strict"]).exits(1);
}

#[test]
fn awkward_topics_and_overlapping_filters_work_alike_on_both_buses() {
    let scenario = "
duration: 1s
devices:
  b: {rules: [{received: é/+}, {received: é/#}, {received: $aws/things/+/shadow}]}
  a: {rules: [{received: '#'}, {received: +/things/t/shadow}]}
  talker:
    rules:
      - after: 1s
        send:
          - {topic: é/a, payload: 1}
          - {topic: $aws/things/t/shadow, payload: 2}
          - {topic: é, payload: '${bytes(\"ff00\")}'}
          - {topic: /, payload: ''}";
    let events = trace(scenario, &["--broker", "embedded"]);
    assert_eq!(events, trace(scenario, &["--broker", "memory"]));
    let receipts = events.iter().filter(|event| event["event"] == "received");
    let receipts: Vec<_> =
        receipts.map(|event| format!("{}{}", event["client"].as_str().unwrap(), event["id"])).collect();
    assert_eq!(receipts, ["b1", "a1", "b2", "b3", "a3", "a4"]);
}

#[test]
fn a_device_draws_the_same_numbers_whatever_other_devices_there_are() {
    let device = "  d: {vars: {id: '${uuid()}'}, show: [id]}\n";
    let alone = play(&format!("devices:\n{device}"), &[]);
    let among = play(&format!("devices:\n{}{device}", device.replace(" d:", " c:")), &[]);
    assert_eq!(alone["shown"]["d"], among["shown"]["d"]);
    assert_ne!(among["shown"]["c"], among["shown"]["d"]);
}

#[test]
fn parameters_take_their_type_from_their_default() {
    let scenario = "params: {n: 1, code: '007', wait: 1s, twice: '${2 * wait}'}\ndevices: {d: {show: {n: n, code: code, twice: twice}}}";
    let run = play(scenario, &["--set", "n=2.5", "--set", "code=010", "--set", "wait=1m"]);
    assert_eq!(run["shown"]["d"], json!({"n": 2.5, "code": "010", "twice": 120}));
}
