//! Simulated devices' connections, and the faults that act on them. Each case is run on both buses.

use crate::rig::{play, received, trace, verdicts};

/// `a` counts from 1 each second at the given QoS. `b` listens, and has these settings. `ear` hears of wills.
fn system(qos: u8, b: &str) -> String {
    format!(
        "duration: 30s
devices:
  a:
    connection: {{persistent: true}}
    rules: [{{every: 1s, if: tick <= 6, send: {{topic: n, qos: {qos}, payload: '${{tick}}'}}}}]
  b:
    connection: {{will: {{topic: state, payload: gone, retain: true}}, {b}}}
    rules:
      - received: n
      - {{connection: up, send: {{topic: state, payload: here, retain: true}}}}
  ear: {{rules: [received: state]}}
"
    )
}

#[track_caller]
fn check(scenario: &str, faults: &[&str], expected: &[(&str, &str)]) {
    let flags: Vec<&str> = faults.iter().flat_map(|fault| ["--fault", fault]).collect();
    let events = trace(scenario, &flags);
    assert_eq!(events, trace(scenario, &[&flags[..], &["--broker", "embedded"]].concat()));
    for (client, heard) in expected {
        assert_eq!(received(&events, client).replace("000:", ":"), *heard, "{client}");
    }
}

#[test]
fn a_disconnect_publishes_the_will_and_the_device_backs_off_until_it_is_let_in() {
    // It tries again after 1, 2 and 4 seconds: at 3.5, 5.5 and 9.5.
    check(
        &system(1, ""),
        &["disconnect b at 2500ms for 4s"],
        &[("b", "1:1 2:2"), ("ear", "0:here 2500:gone 9500:here")],
    );
    check(
        &system(1, "reconnect_at_most: 1s"),
        &["disconnect b at 2500ms for 4s"],
        &[("ear", "0:here 2500:gone 6500:here")],
    );
    check(&system(1, "reconnect_after: never"), &["disconnect b at 2500ms"], &[("ear", "0:here 2500:gone")]);
}

#[test]
fn a_persistent_session_keeps_what_is_above_qos_0() {
    let fault = ["disconnect b at 2500ms for 2s"];
    check(&system(1, "persistent: true"), &fault, &[("b", "1:1 2:2 5500:3 5500:4 5500:5 6:6")]);
    check(&system(0, "persistent: true"), &fault, &[("b", "1:1 2:2 6:6")]);
}

#[test]
fn a_sender_that_is_away_keeps_what_is_above_qos_0() {
    check(&system(1, ""), &["disconnect a at 1500ms"], &[("b", "1:1 2500:2 3:3 4:4 5:5 6:6")]);
    check(&system(0, ""), &["disconnect a at 1500ms"], &[("b", "1:1 3:3 4:4 5:5 6:6")]);
}

#[test]
fn a_withheld_acknowledgement_doubles_a_message_at_qos_1_and_not_at_qos_2() {
    let (twice, once) = ("1:1 2:2 3:3 4:4 5:5 6:6 8:2", "1:1 2:2 3:3 4:4 5:5 6:6");
    check(&system(1, ""), &["withhold puback nth 2 to a", "disconnect a at 7s"], &[("b", twice)]);
    check(&system(1, "persistent: true"), &["withhold puback nth 2 from b", "disconnect b at 7s"], &[("b", twice)]);
    check(&system(2, ""), &["withhold pubrec nth 2 to a", "disconnect a at 7s"], &[("b", once)]);
    check(&system(2, "persistent: true"), &["withhold pubrec nth 2 from b", "disconnect b at 7s"], &[("b", once)]);
}

#[test]
fn a_short_blackhole_only_delays_and_a_long_one_is_noticed_by_keep_alive() {
    let scenario = system(0, "keep_alive: 4s");
    check(&scenario, &["blackhole b at 1500ms for 2s"], &[("b", "1:1 3500:2 3500:3 4:4 5:5 6:6"), ("ear", "0:here")]);
    // Its last ping got through at 4 s. The broker gives up at 10 s, and the device at 12 s, to try at 13, 15 and 19.
    check(
        &scenario,
        &["blackhole b at 5500ms for 10s"],
        &[("b", "1:1 2:2 3:3 4:4 5:5"), ("ear", "0:here 10:gone 19:here")],
    );
}

#[test]
fn a_restarted_broker_has_forgotten_everything_and_publishes_no_wills() {
    let scenario = system(0, "persistent: true, reconnect_after: 3s");
    check(&scenario, &["restart broker at 2500ms"], &[("b", "1:1 2:2 6:6"), ("ear", "0:here 5500:here")]);
}

#[test]
fn a_retained_message_reaches_a_device_when_it_subscribes_again() {
    check(&system(0, ""), &["disconnect ear at 4s"], &[("ear", "0:here 5:here")]);
}

#[test]
fn monitors_see_connects_and_disconnects() {
    let monitors = "monitors:
  back: {when: {disconnected: +who}, then: {connected: '${who}'}, within: 2s}
  steady: {never: {disconnected: a}}
  excused: {when: {sent: n}, then: {received: n}, within: 2s, unless: {disconnected: b, if: msg.reason == 'fault'}}";
    let judged = |faults: [&str; 2]| {
        verdicts(&play(&(system(0, "") + monitors), &["--fault", faults[0], "--fault", faults[1]])["monitors"])
    };
    assert_eq!(judged(["drop nth 6 from a", "disconnect b at 7s"]), "pass pass pass");
    assert_eq!(judged(["disconnect a at 9s", "disconnect b at 7s for 5s"]), "fail@9 fail@9 pass");
}
