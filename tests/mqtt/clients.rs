//! Devices as they are built: their ids, their sleep, their buffers and their bridges.

use crate::rig::{Folder, play, received, trace, verdicts};
use serde_json::{Value, json};

const EAR: &str = "  ear: {rules: [{received: up/#}]}\n";

/// Each connect and disconnect of `client`, as `seconds:up` or `seconds:reason`.
fn comings(events: &[Value], client: &str) -> String {
    let mine = events.iter().filter(|event| event["client"] == client);
    let of_links = mine.filter(|event| event["event"] == "connected" || event["event"] == "disconnected");
    let line =
        |event: &Value| format!("{}:{}", event["us"].as_f64().unwrap() / 1e6, event["reason"].as_str().unwrap_or("up"));
    of_links.map(line).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn refused(devices: &str, words: &str) {
    let folder = Folder::new().with("s.yaml", format!("mqrig: 1\nduration: 1s\ndevices:\n{devices}"));
    folder.mqrig(&["run", "s.yaml"]).exits(2).says("--> s.yaml").says(words);
}

#[test]
fn a_device_goes_by_its_client_id_and_still_belongs_to_its_fleet() {
    let scenario = format!(
        "duration: 1s
devices:
  tag:
    count: 3
    connection: {{client_id: 'SN-${{100 + i}}'}}
    rules: [{{every: 1s, send: {{topic: 'up/${{client_id}}', payload: '${{client_id}}'}}}}]
{EAR}"
    );
    assert_eq!(received(&trace(&scenario, &["--fault", "drop from SN-101"]), "ear"), "1000:SN-100 1000:SN-102");
    assert_eq!(received(&trace(&scenario, &["--fault", "drop from tag"]), "ear"), "");
    refused("  d: {count: 2, connection: {client_id: same}}", "two clients would be called `same`");
    refused("  d: {connection: {client_id: a}, rules: [{every: 1s, set: {client_id: b}}]}", "keeps its `client_id`");
}

const SLEEPER: &str = "duration: 25s
devices:
  d:
    connection: {persistent: true, connect_after: 2s, keep_alive: 4s, will: {topic: up/will, payload: gone}}
    rules:
      - {connection: up, send: {topic: up/d, payload: hello}}
      - {every: 10s, first: 3s, sleep: 9s}
      - {received: down}
  ear: {rules: [{received: up/#}]}
acceptance: {t: [wait: 5s, send: {topic: down, payload: kept, qos: 1}, send: {topic: down, payload: lost}]}
";

#[test]
fn a_sleeping_device_says_goodbye_and_finds_what_its_session_kept() {
    let events = trace(SLEEPER, &[]);
    assert_eq!(comings(&events, "d"), "2:up 3:goodbye 12:up 13:goodbye 22:up 23:goodbye");
    assert_eq!(received(&events, "ear"), "2000:hello 12000:hello 22000:hello");
    assert_eq!(received(&events, "d"), "12000:kept");
}

#[test]
fn a_goodbye_that_a_blackhole_holds_arrives_late_or_leaves_the_will_to_keep_alive() {
    let events = trace(SLEEPER, &["--fault", "blackhole d at 2500ms for 3s"]);
    assert!(comings(&events, "d").starts_with("2:up 5.5:goodbye 12:up"));
    assert_eq!(received(&events, "d"), "12000:kept");
    let events = trace(SLEEPER, &["--fault", "blackhole d at 2500ms for 8s"]);
    assert!(comings(&events, "d").starts_with("2:up 9:keep_alive 12:up"));
    assert!(received(&events, "ear").starts_with("2000:hello 9000:gone"));
}

#[test]
fn a_rule_wakes_a_device_and_a_sleep_of_no_length_cannot_hang_the_run() {
    let scenario = "duration: 1m
devices:
  button:
    connection: {connect_after: never}
    rules:
      - {action: press, wake: true}
      - {connection: up, send: {topic: up/b, payload: click}, sleep: true}
  ear: {rules: [{received: up/#}]}
acceptance: {t: [wait: 7s, act: button.press, act: button.press]}";
    let events = trace(scenario, &[]);
    assert!(comings(&events, "button").starts_with("7:up 7:goodbye") && !comings(&events, "button").contains("8:"));
    assert!(received(&events, "ear").starts_with("7000:click"));
    refused("  d: {rules: [{connection: up, sleep: 0s}]}", "sleeping or waking");
}

#[test]
fn a_buffer_keeps_its_newest_or_oldest_and_follows_the_greeting() {
    let heard = |settings: &str| {
        let scenario = format!(
            "duration: 6s
devices:
  d:
    connection: {{connect_after: 5500ms, {settings}}}
    rules: [{{every: 1s, send: {{topic: up/d, payload: '${{tick}}'}}}}, {{connection: up, send: {{topic: up/d, payload: hi}}}}]
{EAR}"
        );
        (
            received(&trace(&scenario, &[]), "ear").replace("5500:", ""),
            play(&scenario, &[])["messages"]["dropped"].take(),
        )
    };
    assert_eq!(heard(""), ("hi 6000:6".into(), json!(5)));
    assert_eq!(heard("buffer: 9"), ("hi 1 2 3 4 5 6000:6".into(), json!(0)));
    assert_eq!(heard("buffer: 2"), ("hi 4 5 6000:6".into(), json!(3)));
    assert_eq!(heard("buffer: 2, when_full: drop_newest"), ("hi 1 2 6000:6".into(), json!(3)));
}

const BRIDGED: &str = "duration: 9s
devices:
  lamp:
    count: 4
    connection: {through: 'hub-${i % 2}'}
    vars: {ups: 0}
    show: [ups]
    rules:
      - {connection: up, set: {ups: '${ups + 1}'}}
      - {received: 'lamp/${i}', send: {topic: up/lamp, payload: '${i}'}}
      - {received: all}
  hub: {count: 2, connection: {will: {topic: up/hub, payload: 'hub${i}'}}}
  ear: {rules: [{received: up/#}]}
acceptance: {t: [wait: 2s, send: {topic: lamp/1}, send: {topic: lamp/2}, wait: 5s, send: {topic: lamp/3}, send: {topic: all}]}
monitors: {m: {when: {sent: lamp/+n}, then: {sent: up/lamp, by: 'lamp-${n}'}, within: 1s}}
";

#[test]
fn devices_behind_a_bridge_share_its_connection_its_will_and_its_faults() {
    let outage = ["--fault", "disconnect hub-1 at 1s for 2s"];
    let events = trace(BRIDGED, &outage);
    assert_eq!(received(&events, "ear"), "1000:hub1 2000:2 7000:3");
    assert_eq!((received(&events, "lamp-0"), received(&events, "hub-0")), ("7000:".into(), String::new()));
    assert_eq!((comings(&events, "lamp-1"), comings(&events, "hub-1")), (String::new(), "0:up 1:fault 4:up".into()));
    let run = play(BRIDGED, &outage);
    assert_eq!([&run["shown"]["lamp-0"]["ups"], &run["shown"]["lamp-1"]["ups"]], [1, 2]);
    assert_eq!(
        (verdicts(&run["monitors"]), verdicts(&play(BRIDGED, &[])["monitors"])),
        ("fail@3".into(), "pass".into())
    );
    assert_eq!(received(&trace(BRIDGED, &["--fault", "drop from hub-0"]), "ear"), "2000:1 7000:3");
    assert_eq!(trace(BRIDGED, &[&outage[..], &["--broker", "embedded"]].concat()), events);
}

#[test]
fn what_a_bridged_device_cannot_have_is_refused() {
    refused("  d: {connection: {through: hbu}}\n  hub: {}", "did you mean `hub`?");
    refused("  d: {connection: {through: d}}", "no connection of its own to share");
    refused("  d: {connection: {through: hub, buffer: 3}}\n  hub: {}", "set this on its bridge");
    refused(
        "  d: {connection: {through: hub}, rules: [{every: 1s, sleep: 1s}]}\n  hub: {}",
        "no connection of its own",
    );
    refused("  d: {connection: {through: hub}}\n  hub: {}\nfaults: [drop to d]", "name its bridge, `hub`");
}

#[test]
fn a_will_is_worked_out_afresh_at_each_connect() {
    let scenario = format!(
        "duration: 9s
devices:
  d:
    vars: {{life: 0}}
    connection: {{will: {{topic: up/d, payload: '${{life}}'}}}}
    rules: [{{connection: down, set: {{life: '${{life + 1}}'}}}}]
{EAR}faults: [disconnect d at 1s for 1ms, disconnect d at 5s]"
    );
    assert_eq!(received(&trace(&scenario, &[]), "ear"), "1000:0 5000:1");
}

#[test]
fn a_buffer_and_a_client_id_have_their_limits() {
    let device = |setting: &str| format!("  d: {{connection: {{{setting}}}}}");
    let id = |length: usize| device(&format!("client_id: {}", "x".repeat(length)));
    for fitting in [device("buffer: 1000000"), id(65_535)] {
        Folder::new()
            .with("s.yaml", format!("mqrig: 1\nduration: 1s\ndevices:\n{fitting}"))
            .mqrig(&["run", "s.yaml"])
            .exits(0);
    }
    refused(&device("buffer: 1000001"), "1000000");
    refused(&id(65_536), "1 to 65535 bytes");
}
