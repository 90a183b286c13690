//! Binary payloads, schemas, and the rest of a message.

use crate::rig::{Folder, Ran, events, play, trace, verdicts};
use serde_json::{Value, json};

const READING: &str = r#"
syntax = "proto3";
package farm;
import "google/protobuf/timestamp.proto";
import "parts/mode.proto";
message Reading {
  int32 a = 1;
  string b = 2;
  repeated int32 d = 4;
  float celsius = 5;
  Mode mode = 6;
  map<int32, string> names = 7;
  Reading inner = 8;
  optional uint32 battery = 9;
  oneof either { bool flag = 10; bytes raw = 11; }
  google.protobuf.Timestamp at = 12;
}
message Other {}
"#;
const PROTOBUF: &str = "{protobuf: reading.proto, message: Reading}";

fn folder(format: &str, rest: &str) -> Folder {
    Folder::new()
        .with("reading.proto", READING)
        .with("parts/mode.proto", "syntax = \"proto3\"; package farm; enum Mode { IDLE = 0; BUSY = 1; }")
        .with("s.yaml", format!("mqrig: 1\npayloads:\n  t/+: {format}\n{rest}"))
}

fn sending(format: &str, payload: &str) -> Folder {
    folder(format, &format!("acceptance:\n  t:\n    - send:\n        topic: t/1\n        payload: {payload}\n"))
}

fn run(folder: &Folder) -> Ran {
    folder.mqrig(&["run", "s.yaml", "--trace", "t.jsonl"])
}

/// What went on the wire, in hex, and what rules see.
#[track_caller]
fn sent(format: &str, payload: &str) -> (String, Value) {
    let folder = sending(format, payload);
    run(&folder).exits(0);
    let event = events(&folder.read("t.jsonl")).into_iter().find(|event| event["event"] == "sent").unwrap();
    let spelt = || event["text"].as_str().map_or_else(|| event["payload"].to_string(), str::to_owned);
    (event["hex"].as_str().map_or_else(|| hex::encode(spelt()), str::to_owned), event["decoded"].clone())
}

#[test]
fn protobuf_is_written_as_its_encoding_guide_shows() {
    assert_eq!(sent(PROTOBUF, "{a: 150}").0, "089601");
    assert_eq!(sent(PROTOBUF, "{b: testing}").0, "120774657374696e67");
    assert_eq!(sent(PROTOBUF, "{d: [3, 270, 86942]}").0, "2206038e029ea705");
    assert_eq!(sent(PROTOBUF, "{inner: {a: 150}, a: -2}").0, "08feffffffffffffffff014203089601");
    assert_eq!(sent(PROTOBUF, "{names: {2: b, 1: a}}").0, "3a0508021201623a050801120161");
}

#[test]
fn a_protobuf_field_that_was_not_sent_has_its_default_unless_the_wire_can_tell() {
    let (_, seen) = sent(PROTOBUF, "{celsius: 21.3, mode: BUSY, flag: false, names: {2: b}, at: {seconds: 5}}");
    let rest = json!({"a": 0, "b": "", "d": [], "celsius": 21.3, "mode": "BUSY", "names": {"2": "b"}, "flag": false,
        "at": {"seconds": 5, "nanos": 0}});
    assert_eq!(seen, rest);
}

#[test]
fn cbor_is_written_and_read_as_rfc_8949_shows() {
    assert_eq!(sent("cbor", "{a: 1, b: [2, 3]}"), ("a26161016162820203".into(), json!({"a": 1, "b": [2, 3]})));
    assert_eq!(sent("cbor", "{1: 2, 3: 4}").0, "a201020304");
    assert_eq!(sent("cbor", "[1.5, -1000, null]").0, "83f93e003903e7f6");
    assert_eq!(sent("cbor", r#"${bytes("c11a514b67b0")}"#).1, 1_363_896_240);
    assert_eq!(sent("cbor", r#"${bytes("bf6346756ef563416d7421ff")}"#).1, json!({"Fun": true, "Amt": -2}));
}

#[test]
fn packed_fields_take_bits_signs_scales_and_either_byte_order() {
    let format = "{packed: {on: u1, level: u7, celsius: i16 / 100, count: u16le, lux: f32, tag: text3}}";
    let (wire, seen) = sent(format, "{on: true, level: 5, celsius: -1.5, count: 258, lux: 1.5, tag: ab}");
    assert_eq!(wire, "85ff6a02013fc00000616200");
    assert_eq!(seen, json!({"on": 1, "level": 5, "celsius": -1.5, "count": 258, "lux": 1.5, "tag": "ab"}));
    assert_eq!(sent("{packed: {a: i16le, b: i64}}", "{a: -2, b: -1}").0, "feffffffffffffffffff");
    run(&sending("{packed: {a: i8}}", "{a: 128}")).exits(2).says("128 does not fit `i8`").says("s.yaml:8");
}

#[test]
fn any_format_can_travel_as_hex_or_base64() {
    assert_eq!(sent("base64", "foob"), (hex::encode("Zm9vYg=="), json!("666f6f62")));
    assert_eq!(sent("{packed: {n: u16}, encoding: hex}", "{n: 4660}"), (hex::encode("1234"), json!({"n": 4660})));
    assert_eq!(sent("{format: json, encoding: base64}", "{}"), (hex::encode("e30="), json!({})));
}

#[test]
fn functions_reach_bytes_inside_a_payload() {
    let checks = [
        r#"base64("foob") == "Zm9vYg==" and utf8(from_base64("Zm9vYg")) == "foob""#,
        r#"hex(pack("u8, i16le / 10", 7, -0.2)) == "07feff""#,
        r#"unpack("u4, u4, i8", from_base64("Ev8=")) == [1, 2, -1]"#,
    ];
    let steps: String = checks.iter().map(|check| format!("\n    - expect: {check}")).collect();
    assert_eq!(play(&format!("acceptance:\n  t:{steps}"), &[])["verdict"], "pass");
}

const FLOW: &str = "duration: 3s
devices:
  probe: {rules: [{every: 1s, send: {topic: t/1, payload: {a: '${tick}', mode: BUSY, names: {1: a, 2: b, 3: c}}}}]}
  screen: {vars: {a: 0}, show: [a], rules: [{received: t/+, if: msg.mode == BUSY, set: {a: '${msg.a}'}}]}
monitors:
  small: {always: {sent: t/+}, holds: msg.a < 3}
  whole: {always: {received: t/+}, holds: packet.valid}
";

#[test]
fn decoded_fields_reach_rules_monitors_reports_and_a_later_check() {
    let folder = folder(PROTOBUF, FLOW);
    let flags = ["run", "s.yaml", "--json", "--html", "h", "--junit", "j", "--trace", "t.jsonl"];
    let run = folder.mqrig(&flags).exits(1).json()["runs"][0].take();
    assert_eq!((verdicts(&run["monitors"]), &run["shown"]["screen"]["a"]), ("fail@3 pass".into(), &json!(3)));
    assert!(folder.read("h").contains("BUSY") && folder.read("j").contains("BUSY"));
    folder.mqrig(&["check", "s.yaml", "t.jsonl"]).exits(1).says(r#"t/1 {"a":3,"#);
    folder.mqrig(&["run", "s.yaml", "--broker", "embedded", "--trace", "again.jsonl"]).exits(1);
    assert_eq!(folder.read("t.jsonl"), folder.read("again.jsonl"));
    let replay = "devices: {d: {vars: {a: 0}, show: [a], rules: [{replay: {capture: t.jsonl}, set: {a: '${msg.a}'}}]}}";
    let folder = folder.with("r.yaml", format!("mqrig: 1\npayloads: {{t/+: {PROTOBUF}}}\n{replay}"));
    assert_eq!(folder.mqrig(&["run", "r.yaml", "--json"]).json()["runs"][0]["shown"]["d"]["a"], 3);
}

#[test]
fn a_damaged_payload_is_reported_and_never_stops_the_run() {
    let long = FLOW.replace("duration: 3s", "duration: 500s").replace("msg.a < 3", "true");
    folder(PROTOBUF, &long).mqrig(&["run", "s.yaml", "--fault", "corrupt"]).exits(1).says("(not a `Reading`: ");
    let deep = format!(r#"${{bytes("{}00")}}"#, "81".repeat(5000));
    for (format, payload, problem) in [
        ("cbor", r#"${bytes("8301")}"#, "ends too soon"),
        ("cbor", r#"${bytes("9bffffffffffffffff")}"#, "ends too soon"),
        ("cbor", &deep, "nested more than"),
        ("{packed: {a: u16}}", r#"${bytes("01")}"#, "1 byte, where the fields take 2"),
        ("json", "ON", "not JSON"),
    ] {
        let folder = sending(format, payload);
        let scenario = folder.read("s.yaml") + "monitors: {m: {always: {sent: t/+}, holds: packet.valid}}";
        run(&folder.with("s.yaml", scenario)).exits(1).says(problem);
    }
}

#[test]
fn a_mistake_about_a_format_is_pointed_at() {
    let refused =
        |format, payload, words: &str| drop(run(&sending(format, payload)).exits(2).says(words).says("--> s.yaml:"));
    refused(PROTOBUF, "{celcius: 1}", "did you mean `celsius`?");
    refused(PROTOBUF, "{a: 1.5}", "`payload.a` is of type int32");
    refused(PROTOBUF, "{flag: true, raw: x}", "not both");
    refused("{protobuf: reading.proto}", "1", "choose from `Reading`, `Other`");
    refused("{protobuf: reading.proto, message: Raeding}", "1", "did you mean `Reading`?");
    refused("{protobuf: gone.proto}", "1", "gone.proto");
    refused("{packed: {a: u3}}", "1", "add a spare `u5`");
    refused("{packed: {a: int}}", "1", "`int` is not a field");
    refused("cobr", "1", "did you mean `cbor`?");
    refused("{schema: {type: 7}}", "1", "cannot be used at /type");
    refused("{schema: {$ref: 'urn:elsewhere'}}", "1", "can name only a file");
    run(&sending(PROTOBUF, "1").with("reading.proto", "syntax = \"proto3\";\nmessage {"))
        .exits(2)
        .says("reading.proto:2:9");
    run(&folder(PROTOBUF, &FLOW.replace("msg.a <", "msg.aa <"))).exits(2).says("`msg` has no field `aa`");
    sending(PROTOBUF, "{}").mqrig(&["run", "s.yaml", "--trace", "parts/mode.proto"]).exits(2);
}

#[test]
fn a_monitor_holds_payloads_to_a_schema_and_says_where_one_breaks_it() {
    let judged = |payload: &str, topic: &str| {
        let folder = sending("{schema: schemas/a.json}", payload)
            .with("schemas/a.json", r#"{"required": ["id"], "properties": {"id": {"$ref": "id.yaml"}}}"#)
            .with("schemas/id.yaml", "{type: integer, minimum: 1}");
        let scenario = folder.read("s.yaml").replace("t/1", topic);
        run(&folder.with("s.yaml", scenario + "monitors: {m: {always: {sent: '#'}, holds: packet.valid}}"))
    };
    judged("{id: 1}", "t/1").exits(0).says("PASS monitor");
    judged("{id: 0}", "t/1").exits(1).says("breaks its schema at /id").says("minimum of 1");
    judged("{}", "t/1").exits(1).says("\"id\" is a required property");
    judged("{}", "no/format").exits(0).says("???? monitor");
    run(&sending("{schema: {$ref: '#'}}", "{}")).exits(0);
}

const ASKING: &str = "
devices:
  clock:
    rules:
      - received: ask
        send:
          topic: ${packet.response_topic}
          qos: ${packet.qos}
          correlation_data: ${packet.correlation_data}
          content_type: text/plain
          expiry: ${packet.expiry / 2}
          user_properties: {hops: '${number(packet.user_properties.hops) + 1}', via: [a, b]}
acceptance:
  t:
    - send: {topic: ask, qos: 1, response_topic: re/7, correlation_data: k, expiry: 1m, user_properties: {hops: 1}}
    - send: {topic: ask, user_properties: {hops: 1}}
monitors:
  answered:
    when: {sent: ask, if: has(packet.response_topic)}
    then:
      sent: ${trigger_packet.response_topic}
      if: packet.correlation_data == trigger_packet.correlation_data and packet.user_properties.via == ['a', 'b']
    within: 1s
";

#[test]
fn rules_and_monitors_read_and_set_all_of_a_message() {
    let reply = trace(ASKING, &[]).into_iter().find(|event| event["topic"] == "re/7").unwrap();
    let properties = json!({"is_utf8": null, "expiry_seconds": 30, "content_type": "text/plain", "response_topic": null,
        "correlation_data": [107], "user": [["hops", "2"], ["via", "a"], ["via", "b"]]});
    assert_eq!((&reply["qos"], &reply["properties"]), (&json!(1), &properties));
    let played = play(ASKING, &[]);
    assert_eq!((verdicts(&played["monitors"]), &played["messages"]["sent"]), ("pass".into(), &json!(3)));
    assert_eq!(verdicts(&play(&ASKING.replace("${packet.correlation_data}", "x"), &[])["monitors"]), "fail@1");
    let folder = Folder::new().with("s.yaml", format!("mqrig: 1{}", ASKING.replace("1m", "1500ms")));
    run(&folder).exits(2).says("whole seconds");
}

#[test]
fn a_receiver_sees_the_qos_and_retain_flag_that_a_message_arrives_with() {
    let scenario = "duration: 9s
devices:
  d:
    vars: {seen: []}
    show: [seen]
    rules: [{received: t, qos: 1, set: {seen: '${seen + [packet.qos, packet.retain]}'}}]
faults: [disconnect d at 1s for 1s]
acceptance: {t: [send: {topic: t, payload: 1, qos: 2, retain: true}]}
monitors: {m: {always: {sent: t}, holds: packet.qos == 2 and packet.retain}}";
    let run = play(scenario, &[]);
    assert_eq!((&run["shown"]["d"]["seen"], verdicts(&run["monitors"])), (&json!([1, false, 1, true]), "pass".into()));
}

#[test]
fn each_limit_takes_what_is_at_it_and_refuses_what_is_past_it() {
    let field = |length: usize| run(&sending(&format!("{{packed: {{a: text{length}}}}}"), "{a: x}"));
    field(65_536).exits(0);
    field(65_537).exits(2).says("is not a field");
    let property = |length: usize| run(&sending("json", &format!("1\n        content_type: {}", "x".repeat(length))));
    property(65_535).exits(0);
    property(65_536).exits(2).says("at most 65535 bytes");
    let nested = |depth: usize| sent("cbor", &format!(r#"${{bytes("{}00")}}"#, "81".repeat(depth))).1.is_array();
    assert!(nested(100) && !nested(129));
    let referring = |files: usize| {
        let references: Vec<_> = (0..files).map(|n| json!({"$ref": format!("{n}.json")})).collect();
        let folder = sending("{schema: all.json}", "1").with("all.json", json!({"allOf": references}).to_string());
        run(&(0..files).fold(folder, |folder, n| folder.with(&format!("{n}.json"), "{}")))
    };
    referring(1000).exits(0);
    referring(1001).exits(2).says("more than 1000 files");
}

#[test]
fn the_frozen_trace_of_formats_and_properties_is_still_written_and_read() {
    let frozen = crate::rig::project().join("tests/frozen/payloads");
    let read = |name: &str| std::fs::read_to_string(frozen.join(name)).unwrap();
    let folder = Folder::new().with("s.yaml", read("scenario.yaml")).with("old.jsonl", read("trace.jsonl"));
    run(&folder).exits(0);
    assert_eq!(folder.read("t.jsonl"), read("trace.jsonl"));
    folder.mqrig(&["check", "s.yaml", "old.jsonl", "--strict"]).exits(0);
}
