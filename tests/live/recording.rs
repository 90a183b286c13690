//! Nothing that `mqrig record` has heard is lost, to a broker's restart, its window or a full disk.
#![cfg(unix)]

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::rig::server::Server;
use crate::rig::wire::{RETAIN, Wire, packet, text};
use crate::rig::{Folder, Ran, command, events, verdicts};

fn recorder(folder: &Folder, url: &str, flags: &[&str]) -> Server {
    Server::start(&mut command(folder.path(), &[&["record", "--broker", url], flags].concat()))
}

fn next_seen(recorder: &mut Server) -> Json {
    serde_json::from_str(&recorder.line_with("\"seen\"")).unwrap()
}

#[test]
fn retain_flags_and_properties_are_recorded_and_replayed() {
    let folder = Folder::new();
    let broker = Server::broker(&folder, &[]);
    let mut recorder = recorder(&folder, &broker.url(), &[]);
    let header = recorder.line_with("mqrig_trace");
    let mut client = Wire::new(broker.port, 5, "client");
    client.raw(&packet(0x30 | RETAIN, &[&text("t")[..], &[7, 0x26], &text("k"), &text("v"), b"1"].concat()));
    let seen = next_seen(&mut recorder);
    assert_eq!((&seen["retain"], &seen["properties"]["user"]), (&json!(true), &json!([["k", "v"]])));
    client.subscribe("t", 0x20).hears("suback 0");
    folder
        .with("t.jsonl", format!("{header}\n{seen}\n"))
        .mqrig(&["replay", "t.jsonl", "--broker", &broker.url()])
        .exits(0);
    client.hears("t 1 q0 2600016b000176");
}

#[test]
fn after_a_restart_it_connects_again_and_marks_the_gap() {
    let folder = Folder::new();
    let broker = Server::broker(&folder, &["--fault", "disconnect tap at 2s for 500ms"]);
    let mut client = Wire::new(broker.port, 4, "client");
    client.publish("kept", "1", 0, 0, RETAIN).hears_nothing();
    let mut recorder = recorder(&folder, &broker.url(), &["--client-id", "tap"]);
    assert_eq!(next_seen(&mut recorder)["topic"], "kept");
    let gap: Json = serde_json::from_str(&recorder.line_with("\"gap\"")).unwrap();
    assert!(gap["until_us"].as_u64().unwrap() - gap["from_us"].as_u64().unwrap() >= 500_000);
    client.send("later", "2");
    assert_eq!(next_seen(&mut recorder)["topic"], "later");
}

#[test]
fn a_recording_that_ends_without_its_broker_is_not_marked_whole() {
    let folder = Folder::new();
    let broker = Server::broker(&folder, &[]);
    let mut recorder = recorder(&folder, &broker.url(), &["--duration", "2s"]);
    recorder.line_with("mqrig_trace");
    drop(broker);
    let (code, rest) = recorder.end();
    assert!(code == Some(3) && rest.contains("\"gap\"") && rest.contains("\"stopped\""), "{code:?} {rest}");
}

#[test]
fn what_a_gap_may_hide_is_no_failure() {
    let seen =
        |second, topic| json!({"us": second * 1_000_000, "event": "seen", "id": second, "topic": topic, "payload": 1});
    let header = json!({"mqrig_trace": 1, "scenario": "r", "seed": 1, "origin_us": 0, "params": {}, "faults": [], "is_capture": true});
    let gap = json!({"us": 2_000_000, "event": "gap", "from_us": 2_000_000, "until_us": 2_100_000});
    let monitors = "mqrig: 1
monitors:
  answered: {when: {sent: ask}, then: {sent: answer}, within: 5s}
  answered later: {when: {sent: again}, then: {sent: answer}, within: 5s}
  preceded: {when: {sent: again}, preceded_by: {sent: answer}}
  in order: {events: {a: {sent: ask}, b: {sent: answer}, c: {sent: again}}, trace: a b c}
  forbidden: {never: {sent: again}}
  keeps asking: {silence: {sent: ask}, at_most: 5s}";
    let judged = |lines: &[Json]| {
        let end = json!({"us": 20_000_000, "event": "end"});
        let trace: String = [&header].into_iter().chain(lines).chain([&end]).map(|line| format!("{line}\n")).collect();
        Folder::new()
            .with("s.yaml", monitors)
            .with("t.jsonl", trace)
            .mqrig(&["check", "s.yaml", "t.jsonl", "--json"])
            .json()
    };
    let whole = judged(&[seen(1, "ask"), seen(10, "again")]);
    assert_eq!(verdicts(&whole["runs"][0]["monitors"]), "fail@6 fail@15 fail@10 fail@10 fail@10 fail@6");
    let broken = judged(&[seen(1, "ask"), gap, seen(10, "again")]);
    assert_eq!(
        verdicts(&broken["runs"][0]["monitors"]),
        "inconclusive fail@15 inconclusive inconclusive fail@10 fail@7.1"
    );
    assert_eq!(broken["warnings"][0]["message"], "this recording lacks 100ms, in 1 gap");
}

#[test]
fn when_the_disk_fills_what_was_written_is_kept_and_so_is_an_older_file() {
    let folder = Folder::new().with("old.jsonl", "old");
    let broker = Server::broker(&folder, &[]);
    let mut client = Wire::new(broker.port, 4, "client");
    for number in 0..100 {
        client.publish(&format!("t/{number}"), "1", 0, 0, RETAIN);
    }
    client.hears_nothing();
    for name in ["new.jsonl", "old.jsonl"] {
        let script = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" record --broker {} --trace {name}", broker.url());
        let ran =
            Ran::of(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_mqrig")]).current_dir(folder.path()));
        let ran = ran.exits(3).says("cannot write").says("what was written so far is in");
        let kept = ran.err.rsplit('`').nth(1).unwrap();
        assert!(folder.read(kept).matches("\"seen\"").count() > 10 && kept.ends_with(name) == (name == "new.jsonl"));
    }
    assert_eq!(folder.read("old.jsonl"), "old");
}

/// A broker of MQTT 3.1.1 alone, which does not answer a subscription at QoS 2. It sends one message.
fn broker_with_no_qos_2() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mqtt://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().map(Result::unwrap) {
            let mut head = [0; 2];
            while socket.read_exact(&mut head).is_ok() {
                let mut body = vec![0; head[1].into()];
                socket.read_exact(&mut body).unwrap();
                let answer = match (head[0], body.last()) {
                    (0x10, _) => vec![0x20, 2, 0, u8::from(body[6] != 4)],
                    (0x82, Some(&qos @ (0 | 1))) => {
                        [&[0x90, 3, body[0], body[1], qos][..], &packet(0x30, b"\0\x01t1")].concat()
                    }
                    _ => Vec::new(),
                };
                socket.write_all(&answer).unwrap();
            }
        }
    });
    url
}

#[test]
fn a_broker_with_no_qos_2_can_be_recorded() {
    for flags in [&[][..], &["--qos", "1"]] {
        assert_eq!(next_seen(&mut recorder(&Folder::new(), &broker_with_no_qos_2(), flags))["topic"], "t");
    }
}

#[test]
fn filters_that_overlap_are_merged_or_warned_of() {
    let folder = Folder::new();
    let broker = Server::broker(&folder, &[]);
    Wire::new(broker.port, 4, "client").publish("a/b", "1", 0, 0, RETAIN).hears_nothing();
    let record = |first, second| {
        folder.mqrig(&["record", "--broker", &broker.url(), "--duration", "1s", "--topic", first, "--topic", second])
    };
    record("a/b", "a/#").says("recorded 1 message");
    record("a/+", "+/b").says("may be recorded twice");
}

#[test]
#[ignore = "needs mosquitto"]
fn mosquittos_window_loses_no_retained_message() {
    let folder = Folder::new();
    let broker = Server::mosquitto(&folder, "");
    let mut client = Wire::new(broker.port, 4, "client");
    for number in 1..=3000 {
        client.publish(&format!("t/{number}"), "1", 1, number, RETAIN).hears(&format!("puback {number}"));
    }
    folder.mqrig(&["record", "--broker", &broker.url(), "--duration", "3s", "--trace", "t.jsonl"]).exits(0);
    let is_whole = |event: &&Json| event["retain"] == true && event["qos"] == 1;
    assert_eq!(events(&folder.read("t.jsonl")).iter().filter(is_whole).count(), 3000);
}
