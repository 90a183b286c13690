//! The events that judges see besides messages, and the steps that expect an event.

use crate::rig::{Folder, play, verdicts};

const ECHO: &str = "
devices:
  echo:
    rules:
      - received: ask/+who
        send: [{topic: 'first/${who}', payload: {n: '${msg}'}}, {topic: 'second/${who}', payload: x, qos: 1}]
      - every: 10s
        send: {topic: beat}
";

fn verdict_of(steps: &str, flags: &[&str]) -> String {
    verdicts(&play(&format!("{ECHO}acceptance:\n  t: [{steps}]"), flags)["acceptance"])
}

#[test]
fn a_step_takes_one_message_that_has_come_since_its_test_last_acted_or_waited() {
    let ask = "send: {topic: ask/a, payload: 7}";
    let cases = [
        ("ASK, {expect: {sent: first/+who, if: msg.n == 7 and who == 'a', by: echo}}", "pass"),
        ("ASK, {expect: {sent: second/a}}, {expect: {sent: first/a}}", "pass"),
        ("ASK, {expect: {sent: first/a}}, {expect: {sent: first/a}, within: 2s}", "fail@2"),
        ("ASK, {expect: {sent: first/a, if: msg.n == 8}, within: 2s}", "fail@2"),
        ("ASK, {expect: {sent: second/a, if: msg.n == 7}}", "fail@0"),
        ("ASK, wait: 1s, {expect: {sent: first/a}}", "fail@1"),
        ("ASK, send: {topic: other}, {expect: {received: ask/a, by: echo}}", "pass"),
        ("wait: 10s, {expect: {sent: beat}}", "pass"),
        ("wait: 11s, {expect: {sent: beat}, within: 8s}", "fail@19"),
        ("wait: 11s, {expect: {sent: beat}, within: 9s}", "pass"),
    ];
    for (steps, expected) in cases {
        assert_eq!(verdict_of(&steps.replace("ASK", ask), &[]), expected, "{steps}");
    }
}

#[test]
fn a_failed_step_shows_the_message_that_came_closest() {
    let scenario = format!(
        "mqrig: 1{ECHO}acceptance:
  t: [send: {{topic: ask/a, payload: 7}}, {{expect: {{sent: first/a, if: msg.n == 8}}, within: 2s}}]"
    );
    let ran = Folder::new().with("s.yaml", scenario).mqrig(&["run", "s.yaml"]).exits(1);
    ran.says(r#"echo sent first/a {"n":7}"#).says("nothing sent on first/a where `msg.n == 8`");
}

#[test]
fn a_step_can_expect_any_event_that_a_monitor_can() {
    let steps = "wait: 1s, {expect: {rejected: echo, if: msg.reason == 'busy'}, within: 2s},
        {expect: {subscribed: echo, if: msg.filter == 'ask/+'}, within: 3s}";
    assert_eq!(verdict_of(steps, &["--fault", "reject echo first 1 at 1s with busy"]), "pass");
    assert_eq!(verdict_of(steps, &[]), "fail@3");
}

const JUDGED: &str = "mqrig: 1
duration: 1m
gateway: {deny: [publish locked/#, subscribe hidden/#]}
devices:
  a:
    connection: {reconnect_at_most: 2s}
    rules: [{every: 5s, send: [{topic: locked/a}, {topic: open/a, qos: 1}]}, {received: hidden/+}]
monitors:
  backs off: {count: {connecting: a}, at_most: 5, per: 20s}
  may publish: {never: {denied: '#', if: msg.action == publish}}
  may subscribe: {never: {denied: hidden/#, by: a}}
  open is open: {never: {denied: open/#}}
  once is enough: {never: {resent: open/+}}
";

#[test]
fn monitors_see_attempts_denials_and_resends_in_a_run_and_in_its_trace() {
    let folder = Folder::new().with("s.yaml", JUDGED);
    let faults = ["--fault", "withhold puback nth 2 to a", "--fault", "refuse a at 12s for 20s"];
    let run = folder.mqrig(&[&["run", "s.yaml", "--json", "--trace", "t.jsonl"][..], &faults].concat()).json();
    let checked = folder.mqrig(&["check", "s.yaml", "t.jsonl", "--json"]).json();
    for results in [run, checked] {
        assert_eq!(verdicts(&results["runs"][0]["monitors"]), "fail@23 fail@5 fail@0 pass fail@33");
    }
}

#[test]
fn a_trace_that_lacks_a_kind_of_event_gives_no_verdict_on_it() {
    let folder = Folder::new().with("s.yaml", JUDGED).with("plain.yaml", JUDGED.split("monitors:").next().unwrap());
    folder.mqrig(&["run", "plain.yaml", "--trace", "t.jsonl"]).exits(0);
    let checked = folder.mqrig(&["check", "s.yaml", "t.jsonl", "--json"]).json();
    assert!(verdicts(&checked["runs"][0]["monitors"]).starts_with("inconclusive fail@5"));
}

#[test]
#[cfg(unix)]
fn a_monitor_sees_what_a_service_prints() {
    let scenario = |line: &str| {
        format!(
            "services: {{svc: {{command: 'echo ready; echo {line} >&2; echo done; sleep 60', ready: {{log: ready}}}}}}
acceptance: {{t: [{{expect: {{logged: svc, if: msg == 'done'}}, within: 50s}}]}}
monitors: {{never a traceback: {{never: {{logged: svc, if: '\"Traceback\" in msg'}}}}}}"
        )
    };
    for clock in ["auto", "wall"] {
        let broken = play(&scenario("Traceback here"), &["--clock", clock]);
        assert_eq!(
            (&broken["acceptance"][0]["verdict"], &broken["monitors"][0]["verdict"]),
            (&"pass".into(), &"fail".into())
        );
        assert_eq!(broken["monitors"][0]["reason"], "svc printed: Traceback here");
        assert_eq!(play(&scenario("7"), &["--clock", clock])["monitors"][0]["reason"], "held over 3 lines");
    }
}
