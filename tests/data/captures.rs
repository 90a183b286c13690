//! Monitors over what other tools captured.

use serde_json::json;

use crate::rig::{Folder, Ran, events, verdicts};

fn check(monitor: &str, capture: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let folder = Folder::new().with("s.yaml", format!("mqrig: 1\nmonitors: {{m: {monitor}}}")).with("c", capture);
    folder.mqrig(&[&["check", "s.yaml", "c"], flags].concat())
}

fn verdict(monitor: &str, capture: impl AsRef<[u8]>) -> String {
    verdicts(&check(monitor, capture, &["--json"]).json()["runs"][0]["monitors"])
}

const DRY: &str = "{never: {sent: flat/+, if: msg.leak}}";

#[test]
fn a_topic_may_have_spaces() {
    let capture = "flat/hall {\"leak\":false}\nflat/Guest bath room {\"leak\": true}\n";
    check(DRY, capture, &[]).exits(1).says("flat/Guest bath room {");
    check("{never: {sent: x}}", "flat/Guest bath 21.5\n", &[]).says("c:1").says("space");
}

#[test]
fn home_assistants_dump_and_zigbee2mqtts_log_are_captures() {
    let dump = "flat/hall,{\"leak\": false, \"battery\": 9}\nflat/Guest bath,{\"leak\": true}\n";
    check(DRY, dump, &[]).exits(1).says("read as home_assistant_dump").says("2 sent");
    for (start, between) in [("[2025-03-01 08:00:", "] info: \tz2m:mqtt: "), ("info  2025-03-01 08:00:", ": ")] {
        let line = |second, leak| {
            format!("{start}{second}{between}MQTT publish: topic 'flat/Bob's bath', payload '{{\"leak\":{leak}}}'\n")
        };
        let log = format!("{start}05{between}Starting\n{}{}", line(10, false), line(17, true));
        check(DRY, log.replacen("MQTT ", "MQTT\u{a0}", 1), &[]).says("skipped 1 line");
        check(DRY, log, &[]).exits(1).says("read as zigbee2mqtt_log").says("7.000s  flat/Bob's bath");
    }
}

#[test]
fn mqtt_5_properties_are_kept_and_a_form_without_them_decides_nothing() {
    let monitor = "{always: {sent: a/ask}, holds: packet.response_topic == 'a/reply'}";
    let mqttx = |topic| {
        let message = json!({"createAt": "2025-03-01 08:00:00:000", "out": false, "payload": "1", "qos": 0,
            "retain": false, "topic": "a/ask", "properties": {"responseTopic": topic}});
        json!([{"messages": [message]}]).to_string()
    };
    let mosquitto = json!({"tst": 1_740_816_000, "topic": "a/ask", "qos": 0, "retain": 0, "payload": "1",
        "properties": {"response-topic": "a/reply"}});
    let captures = [mqttx("a/reply"), mqttx("a/other"), format!("{mosquitto}\n"), "a/ask 1\n".into()];
    assert_eq!(captures.map(|capture| verdict(monitor, capture)), ["pass", "fail@0", "pass", "inconclusive"]);
}

#[test]
fn the_largest_protobuf_numbers_are_sent_and_told_apart() {
    let scenario = "mqrig: 1
payloads: {m: {protobuf: m.proto}}
duration: 1s
devices: {d: {rules: [{after: 1ms, send: {topic: m, payload: {n: 18446744073709551613}}}]}}
monitors: {steady: {when: {sent: m}, then: {sent: m, if: msg.n == trigger.n}, within: 2s}}";
    let line = |second, low| format!("174081600{second}.0\t0\t0\tm\t08{low}ffffffffffffffff01\n");
    let folder = Folder::new()
        .with("s.yaml", scenario)
        .with("m.proto", r#"syntax = "proto3"; message M { uint64 n = 1; }"#)
        .with("c", line(0, "fd") + &line(1, "fc") + &line(3, "fc"));
    folder.mqrig(&["check", "s.yaml", "c"]).exits(1).says("18446744073709551613");
    folder.mqrig(&["run", "s.yaml", "--trace", "t"]);
    let sent = events(&folder.read("t")).into_iter().find(|event| event["topic"] == "m").unwrap();
    assert_eq!(sent["hex"], "08fdffffffffffffffff01", "{sent}");
}
