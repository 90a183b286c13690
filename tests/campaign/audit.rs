//! `mqrig audit`, on programs that are sound, that have one flaw each, and that others wrote.
#![cfg(target_os = "linux")]

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;

use crate::rig::server::Server;
use crate::rig::{Folder, Ran, command, holds_all_of, mqrig, project};

const CLIENT: &str = "tests/campaign/programs/client.py";
const CHECKS: &str = "starts-before-broker reconnects resubscribes backs-off keeps-alive notices-silence resends \
    undoes-will takes-split-packets survives-payloads follows-protocol";

fn audit(flags: &[&str], program: &[&str]) -> Json {
    mqrig(&[&["audit", "--json"], flags, &["--"], program].concat()).json()
}

/// The ids of the checks with this verdict, with spaces between.
fn with(verdict: &str, audit: &Json) -> String {
    let checks = audit["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] == verdict);
    checks.map(|check| check["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// It ends if its first connect fails, and has a clean session and no will.
const RECORDER: [&str; 6] = [env!("CARGO_BIN_EXE_mqrig"), "record", "--broker", "$MQTT_URL", "--topic", "a/<b>"];

#[test]
fn a_failure_is_explained_in_every_report_and_its_command_repeats_it() {
    let folder = Folder::new();
    let flags = "audit --check resends --check starts-before-broker --check resubscribes --junit r.xml --html r.html --save checks --";
    let ran = folder.mqrig(&[&Vec::from_iter(flags.split(' '))[..], &RECORDER].concat()).exits(1);
    let ran = ran.says("FAIL starts-before-broker: after it started with the port closed, it ended (exit status: 3)");
    let ran = ran.says("Connection refused").says("why:").says("fix:").says("PASS resubscribes").says("???? resends");
    let again = ran.out.lines().find_map(|line| line.trim().strip_prefix("again:")).unwrap();
    let script = again.replacen("mqrig", "\"$0\"", 1);
    Ran::of(Command::new("sh").args(["-c", &script, RECORDER[0]])).exits(1).says("1 check: 1 failed");
    assert!(folder.read("r.xml").contains(r#"tests="3" failures="1" errors="0" skipped="1""#));
    assert!(folder.read("r.html").contains("power cut") && !folder.read("r.html").contains("a/<b>"));
    folder.mqrig(&["run", "checks/resubscribes.yaml", "--strict"]).exits(0);
    folder.mqrig(&["run", "checks/starts-before-broker.yaml"]).exits(1);
}

#[test]
fn the_json_holds_all_that_the_frozen_sample_does() {
    let path = format!("{}:{}", Path::new(RECORDER[0]).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let line = "audit --json --check starts-before-broker --check resubscribes --check resends -- \
        mqrig record --broker $MQTT_URL --topic room/#";
    let now = Ran::of(command(project(), &Vec::from_iter(line.split(' '))).env("PATH", path)).json();
    let mut then: Json = serde_json::from_str(include_str!("../frozen/audit.json")).unwrap();
    // It has a port's number in it.
    then["checks"][0]["output"][0] = now["checks"][0]["output"][0].as_str().unwrap().into();
    assert!(holds_all_of(&now, &then), "{now:#}");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_readme_shows_what_an_audit_prints_and_the_example_tells_its_programs_apart() {
    let example = include_str!("../../README.md").split_once("$ mqrig audit").unwrap().1;
    let mut lines = example.lines().take_while(|line| *line != "```");
    let words = ["audit"].into_iter().chain(lines.next().unwrap().split_whitespace());
    let mut ran = mqrig(&Vec::from_iter(words)).exits(1);
    for line in lines.filter(|line| *line != "...") {
        ran = ran.says(line);
    }
    mqrig(&["run", "scenarios/audit", "--strict"]).exits(0);
    mqrig(&["run", "scenarios/audit", "--set", "program=naive.py"]).exits(1).says("nothing sent on lamp/state");
}

#[test]
fn patience_covers_a_slow_start() {
    let slow = [&["sh", "-c", "sleep 90; exec \"$@\"", "sh"][..], &RECORDER].concat();
    assert_eq!(with("pass", &audit(&["--check", "resubscribes", "--patience", "5m"], &slow)), "resubscribes");
    mqrig(&[&["audit", "--"][..], &slow].concat()).exits(3).says("within 1m").says("--patience");
}

#[test]
fn a_program_that_cannot_be_audited_is_an_error_that_says_why() {
    mqrig(&["audit"]).exits(2);
    mqrig(&["audit", "--check", "reconects", "--", "true"]).exits(2).says("did you mean `reconnects`?");
    mqrig(&["audit", "--", "no-such-program"]).exits(3).says("cannot start");
    mqrig(&["audit", "--patience", "1s", "--", "sleep", "100"]).exits(3).says("it must connect to MQTT_HOST");
    mqrig(&["audit", "--", "sh", "-c", "echo no config; exit 9"]).exits(3).says("no config");
}

#[test]
#[ignore = "needs Python"]
fn each_check_fails_the_client_with_its_flaw_and_no_other_does() {
    assert_eq!(with("pass", &audit(&[], &["python3", CLIENT, "none"])), CHECKS);
    for check in CHECKS.split(' ') {
        assert_eq!(with("fail", &audit(&[], &["python3", CLIENT, check])), check);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_copy_with_no_dup_flag_may_be_a_new_message_and_so_proves_no_resend() {
    let audit = audit(&["--check", "resends"], &["python3", CLIENT, "follows-protocol"]);
    assert_eq!(with("inconclusive", &audit), "resends");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_programs_style_gets_it_no_wrong_verdict() {
    let cases = [
        ("dead-thread", "survives-payloads", "fail", "no longer noticed a closed connection"),
        ("one-of-two-stays-away", "reconnects", "fail", "not all of its 2 clients"),
        ("three-steady", "backs-off", "pass", "at a closed port"),
        ("three-steady", "notices-silence", "pass", "it was back"),
        ("deaf-beside-short-connections", "notices-silence", "inconclusive", "short connections"),
        ("sleeper", "reconnects", "pass", "after a rejection"),
        ("status-not-retained", "undoes-will", "fail", "left the will retained"),
        ("status-stays-off", "undoes-will", "fail", "left the will retained"),
        ("reply-topics", "resubscribes", "inconclusive", "other topics"),
        ("small-packets", "survives-payloads", "pass", ", 3 kB"),
    ];
    for (style, check, verdict, words) in cases {
        let audit = audit(&["--check", check], &["python3", "tests/campaign/programs/styles.py", style]);
        let found = &audit["checks"][0];
        assert!(found["verdict"] == verdict && found["reason"].as_str().unwrap().contains(words), "{style}: {found:#}");
    }
}

#[test]
#[ignore = "needs Python"]
fn the_walls_clock_gives_the_same_verdicts() {
    let on_wall = |flaw, flags: &[&str]| {
        audit(&[&["--clock", "wall", "--patience", "5s"], flags].concat(), &["python3", CLIENT, flaw, "2"])
    };
    let all_but_the_longest: Vec<&str> = CHECKS.split(' ').filter(|check| *check != "backs-off").collect();
    let flags: Vec<&str> = all_but_the_longest.iter().flat_map(|check| ["--check", check]).collect();
    assert_eq!(with("pass", &on_wall("none", &flags)), all_but_the_longest.join(" "));
    for check in ["starts-before-broker", "backs-off", "takes-split-packets", "survives-payloads"] {
        assert_eq!(with("fail", &on_wall(check, &["--check", check])), check);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_device_on_the_bench_is_audited_at_a_port() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut device = Command::new("python3");
    device
        .args([CLIENT, "undoes-will", "2"])
        .current_dir(project())
        .envs([("MQTT_HOST", "127.0.0.1"), ("MQTT_PORT", &port)]);
    let _device = Server::start(&mut device);
    let flags = "audit --json --patience 6s --check starts-before-broker --check reconnects --check undoes-will --port";
    let audit = Ran::of(command(project(), &Vec::from_iter(flags.split(' '))).arg(&port)).exits(1).json();
    assert_eq!(
        ["inconclusive", "pass", "fail"].map(|verdict| with(verdict, &audit)),
        ["starts-before-broker", "reconnects", "undoes-will"]
    );
}

#[test]
#[ignore = "needs Python"]
fn a_connect_that_breaks_the_protocol_fails_that_check_and_leaves_the_rest_open() {
    let script = r#"import os, socket, time
s = socket.create_connection((os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"])))
s.sendall(b"\x10\x0d\x00\x04MQTT\x04\x03\x00\x00\x00\x01a")
time.sleep(1000)"#;
    let audit = audit(&[], &["python3", "-c", script]);
    assert_eq!((with("fail", &audit), with("pass", &audit)), ("follows-protocol".into(), String::new()));
}

/// The manual explains each of these failures.
#[test]
#[ignore = "needs paho-mqtt, MQTT.js and mosquitto-clients, and `cargo build --examples`"]
fn other_peoples_clients_fail_only_where_their_own_sources_say_that_they_will() {
    let rumqttc = Path::new(RECORDER[0]).with_file_name("examples/rumqttc");
    let clients: [(&[&str], &str); 5] = [
        (&["python3", "scenarios/audit/sound.py"], ""),
        (&["python3", "scenarios/audit/naive.py"], "starts-before-broker resubscribes undoes-will survives-payloads"),
        (
            &["mosquitto_sub", "-h", "$MQTT_HOST", "-p", "$MQTT_PORT", "-t", "commands/+", "-q", "1"],
            "starts-before-broker reconnects",
        ),
        (&["node", "tests/campaign/programs/mqtt.js"], "reconnects"),
        (&[rumqttc.to_str().unwrap()], "resubscribes backs-off"),
    ];
    for (program, failures) in clients {
        let audit = audit(&[], program);
        assert_eq!((with("fail", &audit).as_str(), &audit["clock"]), (failures, &"rig".into()), "{program:?}");
        assert!(!failures.is_empty() || with("pass", &audit) == CHECKS);
    }
}
