//! The order in which the engine does things, on small scenarios.

use super::*;
use crate::data::Files;
use crate::judge::Judge;
use crate::mqtt::Memory;
use crate::scenario::Purpose;

impl Observer for Vec<String> {
    fn see(&mut self, event: &Event) -> Result<()> {
        self.push(format!("{} {event}", event.at.elapsed()));
        Ok(())
    }
}

/// Of three seconds.
fn scenario(devices: &str) -> Scenario {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.yaml");
    std::fs::write(&path, format!("mqrig: 1\nduration: 3s\ndevices:\n{devices}")).unwrap();
    Scenario::load(&path, &[], Purpose::Run, Files::default()).unwrap()
}

fn start<'s>(scenario: &'s Scenario, faults: &[&str]) -> Run<'s> {
    let faults = faults.iter().map(|fault| fault.parse().unwrap()).collect();
    Run::new(scenario, 1, scenario.origin(), faults, Box::new(Memory)).unwrap()
}

/// The events of a run with these devices.
fn events(devices: &str, faults: &[&str]) -> Result<Vec<String>> {
    let scenario = scenario(devices);
    let mut run = start(&scenario, faults);
    let mut events = Vec::new();
    while run.next_instant().is_some() {
        run.step(&mut events)?;
    }
    Ok(events)
}

const BELL: &str = "
  a: {rules: [{every: 2s, send: {topic: ring, payload: 1, qos: 1}}]}
  b: {connection: {persistent: true}, rules: [{received: ring, qos: 1, send: {topic: answer, payload: 2}}]}
  c: {rules: [{received: ring}]}
";

#[test]
fn recipients_get_a_message_in_the_order_they_were_declared_and_each_reacts_before_the_next_gets_it() {
    let expected = ["2s a sent ring 1", "2s b received ring 1", "2s b sent answer 2", "2s c received ring 1"];
    assert_eq!(events(BELL, &[]).unwrap()[3..], expected);
}

#[test]
fn an_outage_begins_before_anything_else_in_its_instant_and_a_session_delivers_at_the_reconnect() {
    let events = events(BELL, &["disconnect b at 2s"]).unwrap();
    let of_b: Vec<&String> = events.iter().filter(|event| event.contains("s b ") || event.contains("a sent")).collect();
    let expected = [
        "0s b connected",
        "2s b disconnected (fault)",
        "2s a sent ring 1",
        "3s b connected, resuming its session",
        "3s b received ring 1",
        "3s b sent answer 2",
    ];
    assert_eq!(of_b, expected);
}

#[test]
fn a_message_that_is_due_after_the_end_never_arrives() {
    let is_received = |fault| events(BELL, &[fault]).unwrap().contains(&"3s c received ring 1".to_owned());
    assert!(is_received("delay 1s to c"));
    assert!(!is_received("delay 1001ms to c"));
}

#[test]
fn devices_that_answer_each_other_forever_end_the_run_with_an_error() {
    let echo = "  a: {rules: [{every: 1s, send: {topic: t}}, {received: t, send: {topic: t}}]}";
    assert!(events(echo, &[]).unwrap_err().to_string().contains("at 1.000s, the devices have acted"));
}

#[test]
fn a_run_has_the_digest_of_the_run_with_no_fault_only_once_nothing_is_left_of_its_faults() {
    let scenario = scenario(
        "
  source: {rules: [{every: 500ms, send: [{topic: counted}, {topic: ignored}, {topic: diced}, {topic: timed}, {topic: first}]}]}
  sink:
    vars: {count: 0, seen: null}
    show: [count]
    rules:
      - {received: counted, set: {count: '${count + 1}'}}
      - {received: ignored}
      - {received: diced, if: 'random() > 2'}
      - {received: timed, start_timer: {wait: 1m}}
      - {timeout: wait}
      - {received: first, if: now < 1s, set: {seen: 0}}
acceptance:
  bounded: [{expect: 'sink.count < 9', throughout: run}]
monitors:
  prompt: {when: {sent: ignored}, then: {received: ignored}, within: 100ms}
",
    );
    let digest = |judge, faults: &[&str]| {
        let mut run = start(&scenario, faults);
        while run.next_instant() <= Some(Time::from_micros(2_200_000)) {
            run.step(&mut Vec::new()).unwrap();
        }
        run.digest((judge, 0))
    };
    for (fault, for_test, for_monitor) in [
        ("delay 50ms nth 2 to sink topic counted", true, true),
        ("delay 50ms to sink topic ignored for 1s", true, true),
        ("drop nth 2 to sink topic ignored", true, false),
        ("drop nth 2 to sink topic counted", false, false),
        ("drop nth 2 to sink topic diced", false, false),
        ("drop first 1 to sink topic first", false, false),
        ("delay 50ms nth 2 to sink topic timed", false, false),
        ("delay 2s nth 2 to sink topic counted", false, false),
        ("drop nth 5 to sink topic counted", false, false),
        ("drop every 6 to sink topic counted", false, false),
        ("disconnect sink at 2500ms", false, false),
    ] {
        for (judge, has_rejoined) in [(Judge::Acceptance, for_test), (Judge::Monitor, for_monitor)] {
            let usual = digest(judge, &[]).unwrap();
            assert_eq!(digest(judge, &[fault]) == Some(usual), has_rejoined, "{fault}, for {judge:?}");
        }
    }
}
