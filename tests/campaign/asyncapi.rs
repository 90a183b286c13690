//! `init --from` an AsyncAPI document.

use crate::rig::{Folder, Ran, corpus, project};

/// With the scenario for `locks.yaml` in `out`.
fn locks() -> (Folder, Ran) {
    let (folder, document) = (Folder::new(), project().join("tests/campaign/documents/locks.yaml"));
    let ran = folder.mqrig(&["init", "out", "--from", document.to_str().unwrap()]).exits(0);
    (folder, ran)
}

/// The monitors that fail once `old` is `new` in the scenario.
#[track_caller]
fn failures_with(folder: &Folder, old: &str, new: &str) -> Vec<String> {
    let text = folder.read("out/scenario.yaml");
    assert!(text.contains(old), "no `{old}` in:\n{text}");
    std::fs::write(folder.path().join("out/edited.yml"), text.replacen(old, new, 1)).unwrap();
    let run = folder.mqrig(&["run", "out/edited.yml", "--json"]).json()["runs"][0].take();
    let failed = run["monitors"].as_array().unwrap().iter().filter(|monitor| monitor["verdict"] == "fail");
    failed.map(|monitor| monitor["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_scenario_passes_on_any_seed_and_names_what_it_leaves_out() {
    let (folder, ran) = locks();
    ran.says("https://schemas.invalid/shared.json, since nothing is fetched")
        .says("the payload of picture, whose schema is in application/vnd.apache.avro")
        .says("log, whose servers do not speak MQTT")
        .says("sending odd, since no payload is known to fit");
    folder.mqrig(&["run", "out", "--seeds", "20"]).exits(0).says("Locks: ${all} of them");
    let text = folder.read("out/scenario.yaml");
    assert!(text.contains("topic: locks/front/open") && text.contains("serial: ABC"), "{text}");
    assert!(!text.contains("broker.invalid") && !text.contains("topic: pictures"), "{text}");
}

#[test]
fn each_promise_of_the_document_has_a_monitor_that_can_fail() {
    let (folder, _) = locks();
    let fails = |old, new| failures_with(&folder, old, new);
    assert_eq!(fails("seconds: ${random_int(1, 25) / 10}", "seconds: 0"), ["open fits its schema"]);
    assert_eq!(fails("${random_choice(['0', 'locked'])}", "open"), ["state fits its schema"]);
    assert_eq!(fails("qos: 1", "qos: 2"), ["open is sent at QoS 1 and not retained"]);
    assert_eq!(fails("retain: true", "retain: false"), ["state is retained"]);
    assert_eq!(fails("ref: ${msg.request.id}", "ref: 0"), ["open gets its reply"]);
    assert_eq!(fails("topic: locks/${lock_id}/opened", "topic: locks/back/opened"), ["open gets its reply"]);
    assert_eq!(
        fails("correlation_data: ${packet.correlation_data}", "correlation_data: x"),
        ["askTime gets its reply"]
    );
}

#[test]
fn in_version_2_the_application_receives_what_is_published_and_a_trait_overrides() {
    let document = r#"{"asyncapi": "2.6.0", "channels": {"lamp": {
        "publish": {"operationId": "set", "bindings": {"mqtt": {"qos": 0}}, "traits": [{"bindings": {"mqtt": {"qos": 2}}}],
            "message": {"oneOf": [{"payload": {"const": 1}}, {"payload": {"const": 2}}]}},
        "subscribe": {"operationId": "tell", "message": {"payload": {"const": 3}}}}}}"#;
    let folder = Folder::new().with("api.json", document);
    folder.mqrig(&["init", "out", "--from", "api.json"]).exits(0).says("set is sent at QoS 2");
    let text = folder.read("out/scenario.yaml");
    assert!(
        text.contains("set:  # sends to application") && text.contains("tell:  # listens to application"),
        "{text}"
    );
    folder.mqrig(&["run", "out", "--strict"]).exits(0).says("30 sent");
    assert_eq!(failures_with(&folder, "payload: 3", "payload: 4"), ["set fits its schema"]);
}

#[test]
fn a_bad_document_is_refused_at_its_line_and_nothing_is_written() {
    let refused = |text: &str| {
        let folder = Folder::new().with("api.yaml", text);
        let ran = folder.mqrig(&["init", "out", "--from", "api.yaml"]).exits(2);
        assert!(!folder.path().join("out").exists());
        ran
    };
    let operation = |keys: &str| format!("asyncapi: 3.0.0\noperations:\n  a: {{{keys}}}\n");
    refused("asyncapi: 1.2.0").says("version 1.2.0").says("api.yaml:1:11");
    refused("openapi: 3.0.0").says("no `asyncapi` key");
    refused("asyncapi: 3.0.0").says("no operation");
    refused(&operation("action: publish")).says("`send` or `receive`").says("api.yaml:3:15");
    refused(&operation("action: send, channel: {$ref: '#/none'}")).says("leads to nothing").says("api.yaml:3:");
    refused(&operation("action: send, channel: {$ref: '#/operations/a/channel'}")).says("back to itself");
    refused(&operation("action: send, channel: {$ref: other.yaml}")).says("no file at `other.yaml`");
    refused(&operation("action: send, channel: {address: 'a+b'}")).says("a+b is no MQTT topic");
    refused(&operation("action: send, channel: {address: t, messages: {m: {payload: {minimum: low}}}}"))
        .says("schema of a cannot be used at /minimum");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_program_takes_the_place_of_the_application() {
    let document = "asyncapi: 3.0.0
operations:
  temp:
    action: receive
    channel:
      address: room/{room}/temp
      messages: {it: {payload: {required: [celsius], properties: {celsius: {type: integer, minimum: 31}}}}}
    reply: {channel: {address: 'room/{room}/fan', messages: {it: {payload: {properties: {run: {type: KIND}}}}}}}";
    for (kind, code) in [("boolean", 0), ("string", 1)] {
        let folder = Folder::new().with("api.yaml", document.replace("KIND", kind));
        let program = project().join("scenarios/starters/python/controller.py");
        folder.mqrig(&["init", "out", "--from", "api.yaml", "--", "python3", program.to_str().unwrap()]).exits(0);
        folder.mqrig(&["run", "out", "--strict"]).exits(code).says("PASS monitor     temp gets its reply");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn each_sample_gives_a_scenario_that_fails_when_a_payload_breaks_its_schema() {
    for name in ["streetlights-2.yml", "streetlights-3.yml"] {
        let folder = Folder::new();
        folder.mqrig(&["init", "out", "--from", corpus("asyncapi").join(name).to_str().unwrap()]).exits(0);
        folder.mqrig(&["run", "out", "--strict", "--seeds", "10"]).exits(0);
        let fails = |old, new| failures_with(&folder, old, new);
        assert_eq!(fails("lumens: ${random_int(0, 100)}", "lumens: -1"), ["receiveLightMeasurement fits its schema"]);
        assert_eq!(fails("percentage: ${random_int(0, 100)}", "percentage: 101"), ["dimLight fits its schema"]);
    }
}
