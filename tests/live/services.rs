//! Outside programs in a scenario. `mqrig record` stands in for one, so that only Rust and a shell are needed.
#![cfg(unix)]

use crate::rig::server::{Server, wait_until};
use crate::rig::{Folder, Ran, command};

const LISTEN: &str = "$MQRIG record --broker $MQTT_URL --topic t";

fn folder(command: &str, rest: &str) -> Folder {
    let service = format!(
        "command: '{command}'\n    env: {{MQRIG: '{}'}}\n    ready: {{subscribed: t}}",
        env!("CARGO_BIN_EXE_mqrig")
    );
    Folder::new().with("in/s.yaml", format!("mqrig: 1\nservices:\n  svc:\n    {service}\n{rest}"))
}

/// A zombie counts as gone, since only its new parent can reap it.
fn is_alive(pid: &str) -> bool {
    let state = Ran::of(std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).out;
    !state.is_empty() && !state.starts_with('Z')
}

const PING: &str = "
devices: {d: {rules: [{every: 100ms, send: {topic: t, payload: '${tick}'}}]}}
monitors: {arrives: {when: {sent: t}, then: {received: t, by: svc, if: msg == trigger}, within: 1s}}
";

#[test]
fn faults_find_a_service_by_its_name_and_a_failure_shows_its_output() {
    let folder =
        folder(&format!("echo in $(basename $PWD) at $MQRIG_SPEED; {LISTEN}"), &format!("duration: 1200ms{PING}"));
    folder.mqrig(&["run", "in/s.yaml"]).exits(0).says("PASS monitor");
    let run = folder.mqrig(&["run", "in/s.yaml", "--json", "--fault", "drop nth 1 to svc"]).json()["runs"][0].take();
    assert!(run["monitors"][0]["reason"].as_str().unwrap().starts_with("nothing received on t by svc"));
    assert_eq!((&run["services"][0]["output"][0], &run["messages"]["dropped"]), (&"in in at 1".into(), &1.into()));
}

#[test]
fn a_service_that_cannot_start_or_never_gets_ready_is_exit_code_3() {
    folder("echo oops; exit 4", "duration: 1s")
        .mqrig(&["run", "in/s.yaml"])
        .exits(3)
        .says("ended before it was ready")
        .says("> oops");
    let scenario =
        |service| Folder::new().with("s.yaml", format!("mqrig: 1\nduration: 1s\nservices: {{svc: {service}}}"));
    scenario("{command: [no-such-program]}").mqrig(&["run", "s.yaml"]).exits(3).says("cannot start `svc`");
    scenario("{command: sleep 60, ready: {within: 100ms}}")
        .mqrig(&["run", "s.yaml"])
        .exits(3)
        .says("not ready within 100ms");
}

#[test]
fn a_crash_fails_the_run_and_a_planned_restart_does_not() {
    let crashing = folder(&format!("{LISTEN} | grep -q payload; echo dying; exit 7"), &format!("duration: 3s{PING}"));
    crashing.mqrig(&["run", "in/s.yaml"]).exits(1).says("svc crashed at").says("> dying");
    let back = "duration: 2s\nmonitors: {back: {count: {connected: svc}, at_least: 2}}";
    folder(LISTEN, back).mqrig(&["run", "in/s.yaml", "--strict", "--fault", "kill svc at 100ms for 100ms"]).exits(0);
    folder(LISTEN, back).mqrig(&["run", "in/s.yaml", "--fault", "kill svc at 100ms"]).exits(1).says("only 1 of 2");
}

#[test]
fn the_whole_process_group_is_gone_however_the_rig_ends() {
    for (signal, code) in [("", Some(0)), ("INT", Some(130)), ("TERM", Some(143)), ("KILL", None)] {
        let duration = if signal.is_empty() { "300ms" } else { "1h" };
        let folder = folder(
            &format!("(trap \"\" TERM; exec sleep 600) & echo $! >pid; {LISTEN}"),
            &format!("duration: {duration}{PING}"),
        );
        let mut rig = Server::start(&mut command(folder.path(), &["watch", "in/s.yaml"]));
        rig.line_with("d sent t 1");
        if !signal.is_empty() {
            assert!(is_alive(&folder.read("in/pid")));
            rig.signal(signal);
        }
        assert_eq!(rig.end().0, code);
        wait_until("the service's child has gone", || !is_alive(&folder.read("in/pid")));
    }
}

#[test]
fn another_speed_needs_any_speed_on_each_service() {
    folder(LISTEN, PING).mqrig(&["run", "in/s.yaml", "--speed", "10"]).exits(2).says("any_speed");
    let folder = folder(&format!("echo $MQRIG_SPEED; {LISTEN}"), &format!("    any_speed: true\nduration: 2s{PING}"));
    assert_eq!(
        folder.mqrig(&["run", "in/s.yaml", "--speed", "10", "--json"]).json()["runs"][0]["services"][0]["output"][0],
        "10"
    );
    folder.mqrig(&["run", "in/s.yaml", "--speed", "max"]).exits(2);
}

#[test]
fn a_deadline_that_passes_while_the_rig_is_stalled_is_inconclusive() {
    let monitor = "duration: 2s\nacceptance: {t: [send: {topic: t}]}\nmonitors: {m: {when: {sent: t}, then: {sent: u}, within: 2s}}";
    // The service stops the rig itself, for half the time that the monitor allows.
    let folder =
        folder(&format!("{LISTEN} | (grep -q seen; kill -STOP $PPID; sleep 1; kill -CONT $PPID; cat)"), monitor);
    folder.mqrig(&["run", "in/s.yaml", "--trace", "t.jsonl"]).exits(0).says("cannot vouch");
    folder.mqrig(&["check", "in/s.yaml", "t.jsonl"]).exits(0).says("cannot vouch");
}

#[test]
fn a_password_that_a_service_prints_is_blanked() {
    let service = "echo is $KEY; $MQRIG record --broker mqtt://ann:$KEY@$MQTT_HOST:$MQTT_PORT --topic t";
    let folder = folder(service, &format!("duration: 200ms\ngateway: {{passwords: {{ann: KEY}}}}{PING}"));
    let ran = Ran::of(
        command(folder.path(), &["run", "in/s.yaml", "--json", "--junit", "j", "--html", "h"]).env("KEY", "hunter2"),
    );
    assert!(!(ran.exits(0).says("is [secret]").out + &folder.read("j") + &folder.read("h")).contains("hunter2"));
}

#[test]
fn a_service_that_leaves_early_is_a_warning_unless_it_may() {
    let leaving = |more: &str| {
        let monitor = "monitors: {m: {always: {sent: t}, holds: msg > 0}}";
        let devices = PING.lines().nth(1).unwrap();
        folder(&format!("{LISTEN} --duration 200ms"), &format!("{more}duration: 2s\n{devices}\n{monitor}"))
    };
    leaving("").mqrig(&["run", "in/s.yaml", "--strict"]).exits(1).says("the service `svc` ended at").says("may_end");
    leaving("    may_end: true\n").mqrig(&["run", "in/s.yaml", "--strict"]).exits(0);
}

#[test]
fn a_frozen_service_has_received_but_not_acknowledged() {
    let rest = "duration: 2s
acceptance: {t: [run: kill -$SIGNAL $(cat $MQRIG_TMP/pid), send: {topic: t, qos: 1}]}
monitors:
  handed over: {when: {sent: t}, then: {received: t, by: svc}, within: 1s}
  read: {when: {sent: t}, then: {acknowledged: t, by: svc}, within: 1s}";
    let folder = folder(&format!("echo $$ > $MQRIG_TMP/pid; exec {LISTEN}"), rest);
    let run = |signal| Ran::of(command(folder.path(), &["run", "in/s.yaml", "--strict"]).env("SIGNAL", signal));
    run("CONT").exits(0);
    run("STOP")
        .says("PASS monitor     handed over")
        .says("FAIL monitor     read")
        .says("`svc` never acknowledged 1 message");
}

#[test]
fn the_rigs_variables_are_filled_in_where_no_shell_would() {
    let service = "{command: [sh, show.sh, $MQTT_PORT], env: {APP: $MQTT_HOST/pa$word$}, ready: {log: is}}";
    let folder = Folder::new()
        .with("s.yaml", format!("mqrig: 1\nduration: 1ms\nservices: {{s: {service}}}"))
        .with("show.sh", "echo $APP is $(($1 - MQTT_PORT)); sleep 9");
    let run = folder.mqrig(&["run", "s.yaml", "--json"]).json()["runs"][0].take();
    assert_eq!(run["services"][0]["output"][0], "127.0.0.1/pa$word$ is 0");
}

#[test]
fn a_keep_alive_in_a_blackhole_follows_the_speed() {
    let rest = "    any_speed: true
duration: 2m
faults: [blackhole svc at 1s]
monitors: {m: {when: {connected: svc}, then: {disconnected: svc, if: msg.reason == 'keep_alive'}, within: 91s}}";
    folder(LISTEN, rest).mqrig(&["run", "in/s.yaml", "--speed", "200"]).exits(0).says("the slowest after 1m30s");
}

#[test]
fn a_deadline_that_is_too_short_for_the_speed_is_inconclusive() {
    let rest = |within| {
        let monitor = format!("{{when: {{sent: t}}, then: {{sent: u}}, within: {within}}}");
        format!(
            "    any_speed: true\nduration: 1m\nacceptance: {{t: [send: {{topic: t}}]}}\nmonitors: {{m: {monitor}}}"
        )
    };
    let short = folder(LISTEN, &rest("1s"));
    short
        .mqrig(&["run", "in/s.yaml", "--speed", "100", "--trace", "t.jsonl"])
        .exits(0)
        .says("cannot measure less than 2s");
    short.mqrig(&["check", "in/s.yaml", "t.jsonl"]).exits(0).says("cannot measure less than 2s");
    let rate = "mqrig: 1\nmonitors: {m: {count: {sent: t}, at_most: 0, per: 1h}}";
    short.with("rate.yaml", rate).mqrig(&["check", "rate.yaml", "t.jsonl"]).exits(1);
    assert!(!folder(LISTEN, &rest("1m")).mqrig(&["run", "in/s.yaml", "--speed", "100"]).out.contains("cannot measure"));
}

#[test]
fn an_expectation_that_comes_true_too_soon_after_to_measure_is_inconclusive() {
    let verdict = |mends_after: &str| {
        let device =
            format!("{{vars: {{on: false}}, show: [on], rules: [{{after: {mends_after}, set: {{on: true}}}}]}}");
        let rest = format!("    any_speed: true\ndevices: {{d: {device}}}\nacceptance: {{t: [expect: d.on]}}");
        folder(LISTEN, &rest).mqrig(&["run", "in/s.yaml", "--speed", "100", "--json"]).json()["verdict"].take()
    };
    assert_eq!([verdict("1s"), verdict("3s")], ["inconclusive", "fail"]);
}
