//! Nothing outlives a session that MQTT would have ended, and a hunt goes by the QoS of each leg.

use crate::rig::{Folder, play, received, trace};

fn order_and_door(persistent: bool, qos: u8) -> String {
    format!(
        "duration: 10s
devices:
  controller: {{rules: [{{after: 1s, send: {{topic: open, qos: {qos}, payload: 1}}}}]}}
  door: {{connection: {{persistent: {persistent}}}, rules: [{{received: open}}]}}"
    )
}

#[test]
fn a_delayed_message_dies_with_its_receivers_session() {
    let flags = ["--fault", "delay 5s to door", "--fault", "disconnect door at 2s"];
    assert_eq!(received(&trace(&order_and_door(false, 1), &flags), "door"), "");
    assert_eq!(play(&order_and_door(false, 1), &flags)["messages"]["dropped"], 1);
    assert_eq!(received(&trace(&order_and_door(true, 1), &flags), "door"), "6000:1");
}

#[test]
fn a_delayed_or_held_message_dies_when_the_broker_restarts() {
    for fault in [
        "delay 5s to door",
        "delay 5s from controller",
        "reorder within 5s to door",
        "reorder within 5s from controller",
    ] {
        assert_eq!(received(&trace(&order_and_door(true, 1), &["--fault", fault]), "door"), "6000:1", "{fault}");
        let flags = ["--fault", fault, "--fault", "restart broker at 2s"];
        assert_eq!(received(&trace(&order_and_door(true, 1), &flags), "door"), "", "{fault}");
    }
}

#[test]
fn a_packet_id_in_flight_is_not_used_again() {
    let scenario = "duration: 66s
devices: {a: {rules: [{every: 1ms, send: {topic: t, qos: 2}}]}, b: {rules: [{received: t, qos: 0}]}}";
    assert_eq!(play(scenario, &["--fault", "withhold pubrec first 1 to a"])["messages"]["received"], 66_000);
}

#[test]
fn messages_wait_for_a_free_packet_id() {
    let scenario = "duration: 69s
devices:
  a: {connection: {keep_alive: 0s}, rules: [{every: 1ms, send: {topic: t, qos: 1, payload: '${tick}'}}]}
  b: {vars: {last: 0}, show: [last], rules: [{received: t, qos: 0, if: msg == last + 1, set: {last: '${msg}'}}]}";
    assert_eq!(play(scenario, &["--fault", "blackhole a at 1ms for 68s"])["shown"]["b"]["last"], 69_000);
}

/// One order, which must give one dose, and a status at QoS 1 that does not matter.
fn pump(sent: u8, subscribed: u8, claim: &str) -> Folder {
    let scenario = format!(
        "mqrig: 1
devices:
  controller: {{rules: [{{after: 1s, send: [{{topic: dose, qos: {sent}}}, {{topic: status, qos: 1}}]}}]}}
  pump:
    vars: {{doses: 0}}
    show: [doses]
    rules: [{{received: dose, qos: {subscribed}, set: {{doses: '${{doses + 1}}'}}}}, {{received: status}}]
network: {{links: [to pump], faults: [drop, duplicate]}}
acceptance: {{t: [wait: 5s, expect: {claim}]}}"
    );
    Folder::new().with("s.yaml", scenario)
}

#[test]
fn a_hunt_goes_by_the_qos_of_each_leg() {
    let found = |sent, subscribed| {
        let hunt =
            pump(sent, subscribed, "pump.doses == 1").mqrig(&["hunt", "s.yaml", "--runs", "60", "--json"]).json();
        let ways = hunt["scenarios"][0]["failures"][0]["ways"].as_array().cloned().unwrap_or_default();
        ways.iter()
            .map(|way| way["faults"][0].as_str().unwrap().split(' ').next().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!([found(2, 2), found(2, 1), found(2, 0), found(1, 0)], ["", "duplicate", "drop", "drop"]);
}

#[test]
fn margins_drop_what_has_qos_0_on_the_link_and_say_so() {
    let link = pump(1, 0, "pump.doses == 1").mqrig(&["margins", "s.yaml", "--json"]).json()["links"][0].take();
    assert_eq!((&link["loses_only_qos_0"], &link["judges"][0]["failed_by_loss"][8]), (&true.into(), &10.into()));
    pump(0, 1, "pump.doses <= 1").mqrig(&["margins", "s.yaml"]).says("to pump (only its QoS 0 messages were dropped)");
}

#[test]
fn a_device_that_is_switched_on_again_uses_no_id_that_the_broker_still_holds() {
    let scenario = "devices:
  a: {connection: {persistent: true}, rules: [{connection: up, send: {topic: t, qos: 2}}]}
  b: {rules: [{received: t}]}
acceptance: {t: [wait: 1s, remove: a, wait: 1s, add: a, wait: 1s]}";
    assert_eq!(play(scenario, &["--fault", "withhold pubrel first 1 from a"])["messages"]["received"], 2);
}

#[test]
fn a_hunt_blames_no_system_for_an_order_that_mqtt_rules_out() {
    for (options, persistent) in [("qos: 2, retain: true", false), ("qos: 1", true)] {
        let scenario = format!(
            "mqrig: 1
devices:
  c: {{connection: {{persistent: true}}, rules: [{{every: 1s, if: tick <= 3, send: {{topic: x, {options}, payload: '${{tick}}'}}}}]}}
  d: {{connection: {{persistent: {persistent}}}, vars: {{last: 0}}, show: [last], rules: [{{received: x, set: {{last: '${{msg}}'}}}}]}}
acceptance: {{the last wins: [wait: 1m, expect: d.last == 3]}}"
        );
        Folder::new()
            .with("s.yaml", scenario)
            .mqrig(&["hunt", "s.yaml", "--runs", "4000"])
            .exits(0)
            .says("nothing found");
    }
}
