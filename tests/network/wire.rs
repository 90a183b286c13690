//! What the faults on packets and connections do to simulated devices.

use serde_json::Value as Json;

use crate::rig::{Folder, fault_flags, play, received, times, trace};

/// `a` sends 1 to 6, one a second. Each PUBLISH takes 8 bytes.
const PAIR: &str = "
duration: 1m
devices:
  a:
    connection: {keep_alive: 10s, persistent: true}
    rules: [{every: 1s, if: tick <= 6, send: {topic: n, payload: '${tick}', qos: 1}}]
  b:
    connection: {keep_alive: 10s, persistent: true, will: {topic: gone, payload: b}}
    vars: {count: 0}
    show: [count]
    rules: [{received: n, qos: 1, set: {count: '${count + 1}'}}]
  c: {rules: [{received: gone}]}
monitors:
  attempts: {count: {connecting: '+'}, at_least: 1}
  acknowledgements: {count: {acknowledged: n}, at_least: 1}";

fn events(faults: &[&str]) -> Vec<Json> {
    trace(PAIR, &fault_flags(faults))
}

fn heard(faults: &[&str]) -> String {
    received(&events(faults), "b").replace("000:", ":")
}

#[test]
fn lag_slows_acknowledgements_too_and_keeps_the_order() {
    let events = events(&["lag 300ms from b", "lag 2s to b for 1500ms"]);
    assert_eq!(received(&events, "b"), "3000:1 3000:2 3000:3 4000:4 5000:5 6000:6");
    assert_eq!(times(&events, "b", "acknowledged"), "3.3 3.3 3.3 4.3 5.3 6.3");
    let jittered = heard(&["lag 3s jitter 3s to b"]);
    assert_eq!(jittered.split(' ').map(|one| &one[one.len() - 1..]).collect::<String>(), "123456");
}

#[test]
fn a_lag_that_is_longer_than_the_keep_alive_allows_costs_the_connection() {
    assert_eq!(times(&events(&["lag 4s from b after 8s"]), "b", "disconnected"), "");
    // It was last heard at 6 s, and its ping of 16 s would arrive at 22 s.
    assert!(times(&events(&["lag 6s from b after 8s"]), "b", "disconnected").starts_with("21"));
}

#[test]
fn a_throttled_link_sends_one_packet_after_another_until_the_fault_ends() {
    assert_eq!(heard(&["throttle 4B/s from a"]), "3:1 5:2 7:3 9:4 11:5 13:6");
    assert_eq!(heard(&["throttle 4B/s to b for 6s"]), "3:1 5:2 6:3 6:4 6:5 6:6");
}

#[test]
fn a_message_that_is_cut_is_sent_again_above_qos_0() {
    assert_eq!(heard(&["cut nth 3 to b"]), "1:1 2:2 4:3 4:4 5:5 6:6");
    assert_eq!(heard(&["cut nth 3 from a"]), "1:1 2:2 4:3 4:4 5:5 6:6");
    let run = play(&PAIR.replace(", qos: 1}}", "}}"), &["--fault", "cut nth 3 to b"]);
    assert_eq!((&run["shown"]["b"]["count"], &run["messages"]["dropped"]), (&5.into(), &1.into()));
}

#[test]
fn each_end_of_a_half_open_connection_finds_out_by_its_keep_alive() {
    let events = events(&["half-open b at 3500ms"]);
    // It was last heard at 3 s. Its ping of 13 s goes unanswered for a period, and it then waits a second.
    assert_eq!(received(&events, "c"), "18000:b");
    assert_eq!(received(&events, "b"), "1000:1 2000:2 3000:3 24000:4 24000:5 24000:6");
}

#[test]
fn a_device_gives_up_on_a_missing_connack_or_pingresp() {
    let unanswered = events(&["withhold connack first 2 to b"]);
    assert_eq!(
        (times(&unanswered, "b", "connecting"), times(&unanswered, "b", "connected")),
        ("0 11 23".into(), "23".into())
    );
    assert_eq!(times(&events(&["withhold pingresp nth 2 to b"]), "b", "connected"), "0 31");
}

#[test]
fn a_device_that_is_refused_or_rejected_backs_off() {
    for fault in ["refuse b at 0s for 5s", "reject b at 0s for 5s", "reject b first 3"] {
        let events = events(&[fault]);
        assert_eq!(
            (times(&events, "b", "connecting"), times(&events, "b", "connected")),
            ("0 1 3 7".into(), "7".into())
        );
    }
    let events = events(&["reject b at 10s for 2s with 5"]);
    let rejected = events.iter().find(|event| event["event"] == "rejected").unwrap();
    assert_eq!((&rejected["us"], &rejected["reason"]), (&11_000_000.into(), &"not_authorized".into()));
}

#[test]
fn a_flap_comes_again_and_again_within_its_window() {
    let events = events(&["flap b every 20s for 2s"]);
    assert_eq!(
        (times(&events, "b", "disconnected"), times(&events, "b", "connected")),
        ("20 40 60".into(), "0 23 43".into())
    );
    assert_eq!(times(&self::events(&["flap b every 5s after 12s until 22s"]), "b", "disconnected"), "12 17");
}

#[test]
fn a_reboot_sends_the_will_and_starts_the_device_afresh() {
    assert_eq!(received(&events(&["reboot b at 2500ms for 2s"]), "c"), "2500:b");
    assert_eq!(play(PAIR, &["--fault", "reboot b at 2500ms for 2s"])["shown"]["b"]["count"], 4);
    assert_eq!(heard(&["reboot a at 2500ms"]), "1:1 2:2 3500:1 4500:2 5500:3 6500:4 7500:5 8500:6");
}

#[test]
fn a_run_waits_for_a_log_that_a_reboot_has_interrupted_and_a_test_may_act_meanwhile() {
    let scenario = "mqrig: 1
devices:
  a: {rules: [{replay: {table: log.csv}, send: {topic: t}}, {action: press, send: {topic: t}}]}
acceptance: {t: [wait: 2s, act: a.press]}";
    let folder = Folder::new().with("s.yaml", scenario).with("log.csv", "time,n\n0,1\n1,2\n2,3\n");
    let run = folder.mqrig(&["run", "s.yaml", "--json", "--fault", "reboot a at 1500ms for 10s"]).exits(0).json();
    assert_eq!((&run["runs"][0]["messages"]["sent"], &run["runs"][0]["simulated_seconds"]), (&5.into(), &13.5.into()));
}

#[test]
fn a_restart_can_keep_the_sessions() {
    let faults = |restart| ["disconnect b at 2500ms for 4s", restart];
    assert_eq!(heard(&faults("restart broker at 4500ms keeping sessions")), "1:1 2:2 9500:3 9500:4 9500:5 9500:6");
    assert_eq!(heard(&faults("restart broker at 4500ms")), "1:1 2:2");
}

#[test]
fn the_brokers_window_holds_messages_back_until_earlier_ones_are_acknowledged() {
    let events = trace(&format!("broker: {{max_inflight: 2}}{PAIR}"), &["--fault", "lag 3s from b"]);
    assert_eq!(received(&events, "b").replace("000:", ":"), "1:1 2:2 4:3 5:4 7:5 8:6");
}

#[test]
fn a_hunt_can_use_each_kind_and_run_repeats_what_it_finds() {
    let kinds = "lag throttle cut withhold-connack withhold-pingresp reset refuse reject half-open flap reboot";
    for kind in kinds.split(' ') {
        let scenario = format!(
            "mqrig: 1
duration: 30s
network: {{faults: [{kind}]}}
devices:
  a: {{rules: [{{every: 1s, send: {{topic: n}}}}]}}
  b: {{connection: {{keep_alive: 5s}}, rules: [{{received: n}}, {{after: 4500ms, sleep: 1ms}}]}}
monitors: {{m: {{when: {{sent: n}}, then: {{received: n}}, within: 500ms}}}}"
        );
        let folder = Folder::new().with("s.yaml", scenario);
        let hunt = folder.mqrig(&["hunt", "s.yaml", "--runs", "100"]).exits(1);
        let again = hunt.out.lines().find_map(|line| line.split_once("mqrig run ")).unwrap().1;
        let fault = again.split('\'').nth(1).unwrap();
        assert!(fault.starts_with(&kind.replace("withhold-", "withhold ")), "{kind}: {again}");
        folder.mqrig(&["run", "s.yaml", "--fault", fault]).exits(1);
    }
}
