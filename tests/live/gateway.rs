//! What the gateway adds to MQTT: faults, limits, access, and the commands that are its clients.

use crate::rig::server::{Server, with_certificates};
use crate::rig::wire::{CLEAN, DUP, Wire};
use crate::rig::{Folder, Ran, command, events};

#[test]
fn a_slow_subscriber_gets_every_message_in_order() {
    let broker = Server::broker(&Folder::new(), &[]);
    let mut subscribers = [0, 1].map(|qos| Wire::new(broker.port, 4, &format!("slow-{qos}")));
    subscribers[0].subscribed("t", 0);
    subscribers[1].subscribed("t", 1);
    let mut publisher = Wire::new(broker.port, 4, "fast");
    let payload = |number: u32| format!("n{number:0100}");
    for batch in 0..100 {
        for number in 0..1000 {
            publisher.publish("t", &payload(batch * 1000 + number), 1, 1 + number as u16, 0);
        }
        for id in 1..=1000 {
            publisher.hears(&format!("puback {id}"));
        }
    }
    for number in 0..100_000 {
        subscribers[0].hears(&format!("t {} q0", payload(number)));
        let id = subscribers[1].hears(&format!("t {} q1", payload(number))).last_id;
        subscribers[1].ack(0x40, id);
    }
}

#[test]
fn an_oversized_packet_closes_only_its_own_connection() {
    let broker = Server::broker(&Folder::new(), &["--max-packet", "100000"]);
    let mut client = Wire::new(broker.port, 4, "client");
    let largest = "x".repeat(100_000 - 7);
    Wire::new(broker.port, 5, "greedy").raw(&[0x30, 0x9d, 0x8d, 0x06]).hears("closed");
    client.subscribed("t", 0).send("t", &largest).hears(&format!("t {largest} q0"));
}

#[test]
fn faults_act_on_outside_clients_and_are_in_the_trace() {
    let folder = Folder::new();
    let faults = [
        "--fault",
        "drop nth 1 from a",
        "--fault",
        "withhold puback nth 2 to a",
        "--fault",
        "delay 50ms nth 1 to b",
        "--trace",
        "t.jsonl",
    ];
    let mut broker = Server::broker(&folder, &faults);
    let mut b = Wire::new(broker.port, 4, "b");
    b.subscribed("t", 0);
    let mut a = Wire::new(broker.port, 4, "a");
    a.publish("t", "1", 1, 1, 0).hears("puback 1").publish("t", "2", 1, 2, 0).hears_nothing();
    b.hears("t 2 q0");
    Wire::new(broker.port, 4, "a").publish("t", "2", 1, 2, DUP).hears("puback 2");
    b.hears("t 2 q0");
    broker.signal("TERM");
    assert_eq!(broker.end().0, Some(0));
    let told: Vec<_> =
        events(&folder.read("t.jsonl")).iter().map(|event| event["event"].as_str().unwrap().to_owned()).collect();
    let expected = "connected subscribed connected sent dropped sent withheld delayed received disconnected connected resent received";
    assert!(told.join(" ").starts_with(expected), "{told:?}");
}

#[test]
fn only_keep_alive_notices_a_blackhole() {
    let broker = Server::broker(&Folder::new(), &["--fault", "blackhole lost at 1s"]);
    let mut watcher = Wire::new(broker.port, 4, "watcher");
    watcher.subscribed("will", 0);
    Wire::open(broker.port, 4).connect("lost", CLEAN | 0x04, 1, &["will", "gone"]).hears("connack 0 0").hears_nothing();
    watcher.hears("will gone q0");
}

#[test]
fn passwords_and_denials_are_enforced_and_no_secret_is_written() {
    let folder = Folder::new();
    let flags = [
        "broker",
        "--port",
        "0",
        "--password",
        "ann=SECRET",
        "--deny",
        "publish locked/#",
        "--deny",
        "subscribe hidden/# by spy",
        "--trace",
        "t.jsonl",
    ];
    folder.mqrig(&flags).exits(2).says("not set");
    let mut broker = Server::listening(command(folder.path(), &flags).env("SECRET", "hunter2"));
    Wire::open(broker.port, 4).connect("spy", CLEAN, 60, &[]).hears("connack 0 5").hears("closed");
    Wire::open(broker.port, 5).connect("spy", CLEAN | 0xc0, 60, &["ann", "wrong"]).hears("connack 0 135");
    let mut spy = Wire::open(broker.port, 4);
    spy.connect("spy", CLEAN | 0xc0, 60, &["ann", "hunter2"])
        .hears("connack 0 0")
        .subscribe("hidden/a", 0)
        .hears("suback 128");
    spy.subscribed("#", 0).send("locked/a", "1").send("hidden/a", "2").send("open", "3").hears("open 3 q0");
    broker.signal("INT");
    assert!(!(broker.end().1 + &folder.read("t.jsonl")).contains("hunter2"));
}

#[test]
fn a_busy_port_or_a_broker_that_is_not_there_is_exit_code_3() {
    let folder = Folder::new().with("s.yaml", "mqrig: 1\ndevices: {d: {}}");
    let broker = Server::broker(&folder, &[]);
    folder.mqrig(&["broker", "--port", &broker.port.to_string()]).exits(3).says("cannot listen");
    let url = broker.url().replace("//", "//ann:hunter2@");
    drop(broker);
    assert!(!folder.mqrig(&["run", "s.yaml", "--broker", &url]).exits(3).says("cannot reach").err.contains("hunter2"));
}

#[test]
fn a_scenario_runs_on_another_broker_over_tls_with_a_client_certificate() {
    let folder = with_certificates(Folder::new());
    let broker =
        Server::broker(&folder, &["--certificate", "server.pem", "--key", "server.key", "--client-ca", "ca.pem"]);
    let scenario = crate::rig::project().join("scenarios/greenhouse/greenhouse.yaml");
    let url = broker.url().replace("mqtt:", "mqtts:");
    let run = |flags: &[&str]| folder.mqrig(&[&["run", scenario.to_str().unwrap(), "--broker"], flags].concat());
    run(&[&url, "--broker-ca", "ca.pem", "--broker-cert", "client.pem", "--broker-key", "client.key"])
        .exits(0)
        .says("3 passed");
    run(&[&url, "--broker-ca", "ca.pem"]).exits(3);
    run(&[&url]).exits(3).says("certificate");
    run(&[&broker.url()]).exits(3);
}

#[test]
fn what_is_replayed_can_be_recorded_and_judged() {
    let monitors = "mqrig: 1\nmonitors: {m: {count: {received: lab/a, if: msg == 1}, at_least: 2, at_most: 2}, n: {never: {sent: '#', by: x}}}";
    let folder = Folder::new()
        .with("m.yaml", monitors)
        .with("c.tsv", "1700000000.0\t1\t0\tsite/a\t31\n1700000600.0\t0\t0\tother\tff\n");
    let broker = Server::broker(&folder, &[]);
    Wire::new(broker.port, 4, "marker").publish("ready", "1", 1, 1, 1).hears("puback 1");
    let mut recorder = Server::start(&mut command(folder.path(), &["record", "--broker", &broker.url()]));
    let mut recording = vec![recorder.line_with("mqrig_trace"), recorder.line_with("ready")];
    folder
        .mqrig(&[
            "replay",
            "c.tsv",
            "--broker",
            &broker.url(),
            "--speed",
            "60000",
            "--loop",
            "2",
            "--rewrite",
            "site/=lab/",
        ])
        .exits(0)
        .says("sent 4 messages");
    recording.extend(
        [r#""topic":"lab/a","qos":1"#, r#""hex":"ff""#, "lab/a", "other"].map(|words| recorder.line_with(words)),
    );
    recorder.signal("INT");
    recording.push(recorder.end().1);
    let folder = folder.with("r.jsonl", recording.join("\n"));
    assert_eq!(
        crate::rig::verdicts(&folder.mqrig(&["check", "m.yaml", "r.jsonl", "--json"]).json()["runs"][0]["monitors"]),
        "pass inconclusive"
    );
}

#[test]
fn a_guest_that_only_subscribes_changes_no_verdict() {
    let scenario = "mqrig: 1
duration: 1000d
devices: {d: {rules: [{every: 1h, send: {topic: t, payload: 1}}]}}
monitors:
  nobody hears: {never: {received: t}}
  the spy does not: {never: {received: t, by: spy}}";
    let folder = Folder::new().with("s.yaml", scenario);
    let mut watch = Server::listening(&mut command(folder.path(), &["watch", "s.yaml", "--speed", "100000"]));
    Wire::new(watch.port, 5, "spy").subscribed("#", 0).hears("t 1 q0");
    watch.signal("INT");
    let (code, out) = watch.end();
    Ran { code: code.unwrap(), out, err: String::new() }
        .exits(130)
        .says("PASS monitor     nobody hears")
        .says("FAIL monitor     the spy")
        .says(" 0 received");
}
