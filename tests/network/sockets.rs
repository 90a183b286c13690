//! What the faults on packets and connections do to real sockets and real programs.
#![cfg(target_os = "linux")]

use std::io::{ErrorKind, Read};
use std::net::TcpStream;

use crate::rig::server::{Server, wait_until};
use crate::rig::wire::{CLEAN, Wire};
use crate::rig::{Folder, events, fault_flags, play, project, times, trace, verdicts};

fn broker(faults: &[&str]) -> Server {
    Server::broker(&Folder::new(), &fault_flags(faults))
}

#[test]
fn a_rejection_has_the_code_of_the_clients_version() {
    let broker = broker(&["reject a", "reject b with banned", "reject c first 1 with 4"]);
    for (version, name, answer) in
        [(4, "a", 3), (5, "a", 0x88), (4, "b", 5), (5, "b", 0x8a), (5, "c", 0x86), (5, "c", 0)]
    {
        let mut wire = Wire::open(broker.port, version);
        wire.connect(name, CLEAN, 60, &[]).hears(&format!("connack 0 {answer}"));
        if answer != 0 {
            wire.hears("closed");
        }
    }
}

#[test]
fn a_cut_ends_the_connection_in_the_middle_of_a_packet() {
    let broker = broker(&["cut nth 2 to a"]);
    let mut a = Wire::new(broker.port, 4, "a");
    a.subscribed("t", 0).send("t", "1").hears("t 1 q0").send("t", "1234567");
    let mut rest = Vec::new();
    a.socket().read_to_end(&mut rest).unwrap();
    assert_eq!(rest, b"\x30\x0a\x00\x01t1");
}

#[test]
fn a_suback_or_a_pingresp_can_be_withheld_and_the_subscription_still_holds() {
    let broker = broker(&["withhold suback", "withhold pingresp first 1"]);
    Wire::new(broker.port, 4, "a").subscribe("t", 0).raw(&[0xc0, 0]).send("t", "1").hears("t 1 q0").hears_nothing();
}

#[test]
fn a_reset_is_no_orderly_close_and_a_restart_closes_the_port() {
    let broker = broker(&["reset a at 3s", "restart broker at 4s for 2s"]);
    let mut a = Wire::new(broker.port, 4, "a");
    assert_eq!(a.socket().read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    let is_refused = || {
        TcpStream::connect(("127.0.0.1", broker.port)).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    };
    wait_until("the port is closed", is_refused);
    wait_until("the port is open", || !is_refused());
    Wire::new(broker.port, 4, "a").hears_nothing();
}

/// A service that connects once, and ends if it cannot.
fn fragile(more: &str) -> String {
    let mqrig = env!("CARGO_BIN_EXE_mqrig");
    format!(
        "duration: 20s\nservices: {{svc: {{command: ['{mqrig}', record, --broker, $MQTT_URL, --topic, t]}}}}\n{more}"
    )
}

#[test]
fn a_fault_at_0_s_is_in_force_before_a_service_starts() {
    for (clock, length) in [("rig", "20s"), ("wall", "3s")] {
        for fault in ["refuse svc at 0s for 5s", "restart broker at 0s for 5s"] {
            let run = play(&fragile("").replace("20s", length), &["--clock", clock, "--fault", fault]);
            assert!(run["verdict"] == "fail" && run["services"][0].to_string().contains("Connection refused"), "{run}");
        }
    }
}

#[test]
fn attempts_at_a_closed_port_are_judged_on_the_rigs_clock_and_are_inconclusive_on_the_walls() {
    let scenario = fragile("monitors: {m: {count: {connecting: svc}, at_most: 3}}");
    let judged =
        |clock, fault| play(&scenario.replace("20s", "2s"), &["--clock", clock, "--fault", fault])["monitors"].take();
    assert!(verdicts(&judged("rig", "refuse svc at 1ms")).starts_with("fail"));
    assert_eq!(judged("wall", "refuse svc at 1ms")[0]["reason"], "only the rig's clock shows who tries a closed port");
}

#[test]
fn the_rules_that_a_client_breaks_are_in_the_trace() {
    let folder = Folder::new();
    let mut broker = Server::broker(&folder, &["--trace", "t.jsonl", "--fault", "withhold puback to a"]);
    let mut a = Wire::new(broker.port, 4, "a");
    a.publish("t", "1", 1, 1, 0).publish("t", "1", 1, 1, 0).publish("t", "2", 1, 1, 0).send("t/+", "3").hears("closed");
    Wire::new(broker.port, 4, "b").connect("b", CLEAN, 60, &[]).hears("closed");
    broker.signal("INT");
    broker.end();
    let events = events(&folder.read("t.jsonl"));
    let told: Vec<_> = events
        .iter()
        .filter(|event| event["event"] == "violation")
        .map(|event| event["text"].as_str().unwrap())
        .collect();
    let expected = ["without the DUP flag", "the packet id of one", "malformed PUBLISH", "a second CONNECT"];
    assert!(told.len() == 4 && told.iter().zip(expected).all(|(told, words)| told.contains(words)), "{told:?}");
}

const CONNECTED: &str = r#"
import os, socket, time
s = socket.create_connection((os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"])))
s.sendall(b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01a")
"#;

/// What a bare client prints, once it has sent its CONNECT and then run `script`.
fn printed(script: &str, clock: &str, faults: &[&str]) -> String {
    let scenario = "mqrig: 1
services: {svc: {command: python3 a.py, may_end: true}}
acceptance: {t: [{expect: {logged: svc}, within: 1m}]}";
    let folder = Folder::new().with("s.yaml", scenario).with("a.py", format!("{CONNECTED}{script}"));
    let run = folder.mqrig(&[&["run", "s.yaml", "--json", "--clock", clock][..], &fault_flags(faults)].concat());
    run.exits(0).json()["runs"][0]["services"][0]["output"][0].as_str().unwrap().into()
}

#[test]
#[ignore = "needs Python"]
fn a_split_packet_takes_several_reads() {
    let script = "print(len(s.recv(4)))";
    assert_eq!([printed(script, "rig", &[]), printed(script, "rig", &["split to svc"])], ["4", "1"]);
    let script = r#"
s.sendall(b"\xc0\x00" * 50)
sizes = []
while sum(sizes) < 104:
    sizes.append(len(s.recv(200)))
print(len(sizes) > 20)"#;
    assert_eq!(printed(script, "wall", &["split to svc"]), "True");
}

#[test]
#[ignore = "needs Python"]
fn throttle_makes_a_real_sender_block() {
    let script = r#"
s.settimeout(2)
try:
    for _ in range(2000):
        s.sendall(b"\x30\x80\x80\x01\x00\x01t" + bytes(16381))
    print("sent 32 MB")
except socket.timeout:
    print("blocked")"#;
    for clock in ["rig", "wall"] {
        assert_eq!(
            [printed(script, clock, &[]), printed(script, clock, &["throttle 2kB/s from svc"])],
            ["sent 32 MB", "blocked"]
        );
    }
}

#[test]
#[ignore = "needs Python"]
fn lag_holds_up_a_ping() {
    let script = r#"
s.recv(4)
time.sleep(1)
start = time.monotonic()
s.sendall(b"\xc0\x00")
s.recv(2)
print(round(time.monotonic() - start, 3))"#;
    assert_eq!(printed(script, "rig", &["lag 300ms to svc", "lag 50ms from svc"]), "0.35");
}

const TWIN: &str = "
devices:
  twin:
    connection: {keep_alive: 23s, persistent: true, will: {topic: gone, payload: twin}}
    rules: [{received: ask, qos: 1, send: {topic: answer, payload: '${msg}', qos: 1}}]";
const ASKER: &str = "
  asker:
    connection: {persistent: true}
    rules: [{every: 10s, if: tick <= 10, send: {topic: ask, payload: '${tick}', qos: 1}}, {received: answer, qos: 1}]
duration: 5m
monitors:
  promptly: {when: {sent: ask}, then: {received: answer, if: msg == trigger}, within: 500ms}
  soon: {when: {sent: ask}, then: {received: answer, if: msg == trigger}, within: 12s}
  in the end: {when: {sent: ask}, then: {received: answer, if: msg == trigger}, within: 2m}
  once each: {count: {sent: answer}, at_most: 10}
  stays: {never: {disconnected: twin}}
  comes back: {when: {disconnected: twin}, then: {connected: twin}, within: 1m}
  calmly: {count: {connecting: twin}, at_most: 3, per: 30s}
";

fn paho_twin() -> String {
    let program = project().join("tests/network/programs/twin.py");
    format!(
        "clock: rig\nservices: {{twin: {{command: [python3, '{}'], ready: {{subscribed: ask}}}}}}\ndevices:{ASKER}",
        program.display()
    )
}

#[test]
#[ignore = "needs paho-mqtt"]
fn one_suite_of_faults_gets_the_same_verdicts_from_a_device_and_from_its_twin_in_paho() {
    let suite: [&[&str]; 19] = [
        &[],
        &["lag 200ms to twin"],
        &["lag 2s jitter 1s from twin"],
        &["throttle 10B/s to twin"],
        &["drop 30% in bursts of 2 to twin"],
        &["drop from twin if msg == 3"],
        &["refuse twin at 0s for 15s"],
        &["refuse twin at 15s for 20s"],
        &["reject twin at 15s for 20s"],
        &["half-open twin at 15s"],
        &["reset twin at 15s"],
        &["cut nth 3 to twin"],
        &["cut nth 3 from twin"],
        &["split to twin"],
        &["withhold connack first 1 after 15s", "disconnect twin at 15s"],
        &["withhold pingresp first 1 to twin"],
        &["flap twin every 45s for 6s"],
        &["reboot twin at 15s for 20s"],
        &["restart broker at 15s for 4s keeping sessions"],
    ];
    let mut all = std::collections::BTreeSet::new();
    for faults in suite {
        let [simulated, real] = [format!("{TWIN}{ASKER}"), paho_twin()].map(|scenario| {
            let run = play(&scenario, &[&["--repeat", "0"][..], &fault_flags(faults)].concat());
            run["monitors"].as_array().unwrap().iter().map(|judged| judged["verdict"].to_string()).collect::<Vec<_>>()
        });
        assert_eq!(simulated, real, "{faults:?}");
        all.insert(real);
    }
    assert!(all.len() >= 8, "the faults must differ in what they break: {all:?}");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn half_open_fails_a_client_that_ignores_missing_pings_and_passes_paho() {
    assert_eq!(
        times(&trace(&paho_twin(), &["--fault", "half-open twin at 15s"]), "twin", "connected").split(' ').count(),
        2
    );
    let deaf = CONNECTED.replace(r"\x02\x00\x00", r"\x02\x00\x14")
        + "while True:\n    time.sleep(20)\n    s.sendall(b'\\xc0\\x00')";
    let scenario = paho_twin().replace(project().join("tests/network/programs/twin.py").to_str().unwrap(), "deaf.py");
    let folder = Folder::new()
        .with("deaf.py", deaf)
        .with("s.yaml", format!("mqrig: 1\n{}", scenario.replace("{subscribed: ask}", "{}")));
    let comes_back = |flags: &[&str]| {
        folder.mqrig(&[&["run", "s.yaml", "--json"], flags].concat()).json()["runs"][0]["monitors"][5]["verdict"].take()
    };
    assert_eq!([comes_back(&[]), comes_back(&["--fault", "half-open twin at 15s"])], ["inconclusive", "fail"]);
}
