//! `init` from a recording, from a program, or from both.

use crate::rig::{Folder, Ran, command, corpus};

const CONTROLLER: &str = "scenarios/starters/python/controller.py";

/// With a recording of the example's run, and the scenario that `init` makes of it in `out`, which must pass.
#[track_caller]
fn drafted(example: &[&str], program: &[&str]) -> Folder {
    let folder = Folder::with_project();
    folder.mqrig(&[&["run", "--trace", "recording.jsonl"], example].concat()).exits(0);
    let ran = folder.mqrig(&[&["init", "out", "--from", "recording.jsonl", "--"], program].concat()).exits(0);
    assert!(!ran.err.contains("holds on the recording, but"), "{}", ran.err);
    folder.mqrig(&["run", "out", "--strict"]).exits(0);
    folder.mqrig(&["check", "out/scenario.yaml", "recording.jsonl", "--strict"]).exits(0);
    folder
}

fn with_bug(folder: &Folder, bug: &str) -> Ran {
    Ran::of(command(folder.path(), &["run", "out"]).env("BUG", bug))
}

/// Runs `out` with `old` replaced in a file, and then puts the file back.
#[track_caller]
fn with_edit(folder: &Folder, file: &str, old: &str, new: &str) -> Ran {
    let text = folder.read(file);
    assert!(text.contains(old), "{file} has no `{old}`");
    std::fs::write(folder.path().join(file), text.replace(old, new)).unwrap();
    let ran = folder.mqrig(&["run", "out"]);
    std::fs::write(folder.path().join(file), text).unwrap();
    ran
}

#[test]
fn with_no_program_the_monitors_hold_on_the_recording_and_catch_a_worse_one() {
    let folder = Folder::with_project();
    let record = |faults: &[&str]| {
        folder.mqrig(&[&["run", "scenarios/greenhouse/greenhouse.yaml", "--trace", "run.jsonl"], faults].concat())
    };
    record(&[]).exits(0);
    folder.mqrig(&["init", "out", "--from", "run.jsonl"]).exits(0).says("mqrig check out/scenario.yaml run.jsonl");
    folder.mqrig(&["check", "out/scenario.yaml", "run.jsonl", "--strict"]).exits(0);
    record(&["--fault", "drop from probe-1"]);
    folder.mqrig(&["check", "out/scenario.yaml", "run.jsonl"]).exits(1).says("is answered on");
}

#[test]
fn odd_topics_and_fields_stay_text() {
    let line = |n: u64, topic: &str, payload: String| {
        let tst = format!("2025-03-01T08:00:{:02}.{:06}Z", n, topic.len());
        format!("{}\n", serde_json::json!({"tst": tst, "topic": topic, "qos": 0, "retain": 0, "payload": payload}))
    };
    let pair = |n| {
        let state = ["it's ${on}", "a: #b"][n as usize % 2];
        line(n, "${a}: [b]/x", format!(r#"{{"in":{n},"a b?":"{state}","\n":1}}"#))
            + &line(n, "${a}: [b]/'out' *", format!(r#"{{"${{id}}":{n},"if":"{state}"}}"#))
    };
    let folder = Folder::new().with("odd.jsonl", (0..12).map(pair).collect::<String>());
    folder.mqrig(&["init", "out", "--from", "odd.jsonl"]).exits(0).says("${a}: [b]/x is answered on ${a}: [b]/'out' *");
    folder.mqrig(&["check", "out/scenario.yaml", "odd.jsonl", "--strict"]).exits(0);
}

#[test]
fn what_gives_no_scenario_is_refused_and_nothing_is_written() {
    let folder = Folder::new().with("one.txt", "door/ring 1\n").with("taken/scenario.yaml", "mine");
    folder.mqrig(&["init", "out", "--from", "one.txt"]).exits(2).says("no answer, period or range");
    folder.mqrig(&["init", "out", "--from", "none.txt"]).exits(2).says("none.txt");
    folder.mqrig(&["init", "out", "--from", "one.txt", "--", "false"]).exits(3);
    folder.mqrig(&["init", "out", "--from", "one.txt", "--starter", "python"]).exits(2);
    assert!(!folder.path().join("out").exists());
    folder.mqrig(&["init", "taken", "--from", "one.txt"]).exits(2).says("is there already");
    assert_eq!(folder.read("taken/scenario.yaml"), "mine");
}

#[test]
#[ignore = "needs the corpus"]
fn each_kind_of_capture_gives_monitors_that_hold_on_it_and_catch_a_late_answer() {
    for (kind, when_late) in [("embedded.jsonl", 1), ("hex.tsv", 1), ("j.jsonl", 1), ("verbose.txt", 0)] {
        let [in_time, late] = ["in-time", "late"].map(|name| corpus(&format!("captures/{name}.{kind}")));
        let folder = Folder::new();
        folder.mqrig(&["init", "out", "--from", in_time.to_str().unwrap()]).exits(0);
        folder.mqrig(&["check", "out/scenario.yaml", in_time.to_str().unwrap()]).exits(0).says("PASS monitor");
        folder.mqrig(&["check", "out/scenario.yaml", late.to_str().unwrap()]).exits(when_late);
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_starters_scenario_catches_a_wrong_threshold_room_or_command() {
    let folder = drafted(&["scenarios/starters/simulated"], &["python3", CONTROLLER]);
    folder.mqrig(&["run", "out", "--strict", "--clock", "wall"]).exits(0);
    let (unanswered, unasked) =
        ("FAIL monitor     room/+/temp is answered", "FAIL monitor     room/+/fan comes only in answer");
    with_edit(&folder, CONTROLLER, "> 30", "> 32").exits(1).says(unanswered);
    with_edit(&folder, CONTROLLER, "> 30", ">= 30").exits(1).says(unasked);
    with_edit(&folder, CONTROLLER, "reading.topic.replace(\"/temp\", \"/fan\")", "\"room/0/fan\"")
        .exits(1)
        .says(unanswered);
    with_edit(&folder, CONTROLLER, "True}", "False}").exits(1).says(unanswered);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_home_automations_scenario_has_its_retained_messages_and_catches_two_bugs() {
    let folder = drafted(&["scenarios/home-automation"], &["python3", "scenarios/home-automation/automation.py"]);
    for bug in ["cold_start", "full_commands"] {
        with_bug(&folder, bug).exits(1).says("FAIL monitor     zigbee2mqtt/+ is answered on zigbee2mqtt/+/set/state");
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_device_shadows_scenario_catches_a_wrong_token_and_a_wrong_unit_of_time() {
    let line = "cd scenarios/device-shadow; python3 shadows.py create; SILENCE_SECONDS=240 HTTP_PORT=0 python3 shadows.py serve";
    let folder = drafted(&["scenarios/device-shadow"], &["sh", "-c", line]);
    with_bug(&folder, "wrong_token").exits(1).says("FAIL monitor     $aws/things/+/shadow/update is answered");
    with_bug(&folder, "milliseconds")
        .exits(1)
        .says("FAIL monitor     $aws/things/+/shadow/update/accepted has its usual");
}

/// Its own bugs show only in its database, so the one here is in the only message that it sends.
#[test]
#[ignore = "needs paho-mqtt and grpcio-tools"]
fn the_historians_scenario_replays_protobuf_and_catches_a_state_that_is_not_retained() {
    let line = "cd scenarios/trackers; python3 -m grpc_tools.protoc -I. --python_out=$MQRIG_TMP sparkplug.proto; python3 historian.py serve";
    let folder = drafted(&["scenarios/trackers", "--set", "trackers=20"], &["sh", "-c", line]);
    let birth = "True, \"timestamp\": started}), qos=1";
    with_edit(&folder, "scenarios/trackers/historian.py", &format!("{birth}, retain=True"), birth).exits(1);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_ledgers_scenario_catches_its_forgotten_subscription() {
    let example = ["scenarios/classic-bugs/forgotten-subscription.yaml", "--set", "fixed=true"];
    let folder = drafted(&example, &["python3", "scenarios/classic-bugs/ledger.py"]);
    let run = || command(folder.path(), &["run", "out", "--fault", "restart broker at 500ms"]);
    Ran::of(&mut run()).exits(1).says("FAIL monitor     payments is answered on balance");
    Ran::of(run().env("FIXED", "true")).exits(0);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_alerters_scenario_stands_in_for_its_webhook_and_catches_a_lost_alarm() {
    let folder = Folder::with_project();
    folder.mqrig(&["run", "scenarios/webhook", "--trace", "run.jsonl"]).exits(0);
    let program = ["env", "WEBHOOK=$MQRIG_URL_PAGER/alerts", "python3", "scenarios/webhook/alerter.py"];
    folder.mqrig(&[&["init", "out", "--from", "run.jsonl", "--"], &program[..]].concat()).exits(0);
    folder.mqrig(&["run", "out", "--strict"]).exits(0).says("PASS monitor     alarm/+ is answered on POST /alerts");
    let hunt = || command(folder.path(), &["hunt", "out", "--lasting", "--runs", "10"]);
    Ran::of(hunt().env("BUG", "no_retry")).exits(1).says("--fault 'fail ");
    Ran::of(&mut hunt()).exits(0);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_recording_with_no_times_or_with_no_outputs_will_do() {
    let readings = [28, 33, 25, 35, 31].map(|celsius| format!("room/a/temp {{\"celsius\":{celsius}}}\n")).concat();
    let folder = Folder::with_project().with("in.txt", readings).with("other.txt", "door/ring 1\n");
    let folder = folder.with("cold.txt", "room/a/temp {\"celsius\":5}\n".repeat(9));
    let init = |name, file| folder.mqrig(&["init", name, "--from", file, "--", "python3", CONTROLLER]);
    init("out", "in.txt").exits(0);
    assert!(folder.read("out/scenario.yaml").contains("if: msg.celsius >= 31"));
    folder.mqrig(&["run", "out", "--strict"]).exits(0).says("3 triggers answered");
    init("cold", "cold.txt").exits(0).says("no monitor judges what controller does with room/+/temp");
    init("other", "other.txt").exits(2).says("subscribed to room/+/temp").says("the recording has door/ring");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_monitor_that_the_program_fails_is_reported_and_kept_as_a_comment() {
    let folder = Folder::with_project();
    let colder = folder.read(CONTROLLER).replace("> 30", "> 32");
    let folder = folder.with("colder.py", colder);
    folder.mqrig(&["run", "scenarios/starters/simulated", "--trace", "run.jsonl"]).exits(0);
    folder
        .mqrig(&["init", "out", "--from", "run.jsonl", "--", "python3", "colder.py"])
        .exits(0)
        .says("`room/+/temp is answered on room/+/fan` holds on the recording, but not on colder");
    assert!(folder.read("out/scenario.yaml").contains("# room/+/temp is answered on room/+/fan:"));
    folder.mqrig(&["run", "out", "--strict"]).exits(0);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_program_alone_gets_a_device_for_each_subscription() {
    let folder = Folder::with_project();
    folder.mqrig(&["init", "out", "--", "python3", CONTROLLER]).exits(0);
    let test = "acceptance:\n  heat:\n    - {act: room_temp.send, with: {celsius: 40}}\n    - {expect: {sent: room/1/fan}, within: 1s}\n";
    let scenario = folder.read("out/scenario.yaml") + test;
    folder
        .with("out/scenario.yaml", scenario)
        .mqrig(&["run", "out", "--strict"])
        .exits(0)
        .says("PASS acceptance  heat");
}
