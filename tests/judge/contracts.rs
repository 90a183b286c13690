//! Devices that join and leave, their discovery, and contracts.

use crate::rig::{Folder, mqrig, play, received, trace, verdicts};
use serde_json::json;

/// A hub that shows the names of its peers, and how often one has left.
const HALL: &str = "
devices:
  lamp:
    count: 3
    present: 1
    vars: {room: hall}
    announce: {room: '${room}'}
    connection: {keep_alive: 2s}
    rules: [{action: move, set: {room: attic}}]
  hub:
    vars: {left: 0}
    peers: {lamps: {kind: lamp, if: peer.room == \"hall\"}}
    show: {names: '[l.name for l in lamps]', left: left}
    rules: [{unbind: lamps, set: {left: '${left + 1}'}}]
duration: 10s
";

fn hub_after(steps: &str, flags: &[&str]) -> serde_json::Value {
    play(&format!("{HALL}acceptance: {{t: [{{wait: 1s}}, {steps}]}}"), flags)["shown"]["hub"].take()
}

#[test]
fn peers_are_held_in_the_order_that_they_joined() {
    assert_eq!(
        hub_after("{add: 'lamp[2]'}, {add: lamp}", &[]),
        json!({"names": ["lamp-0", "lamp-2", "lamp-1"], "left": 0})
    );
}

#[test]
fn a_peer_is_unbound_by_its_goodbye_its_will_its_silence_or_no_longer_fitting() {
    let gone = json!({"names": [], "left": 1});
    assert_eq!(hub_after("{remove: lamp}", &[]), gone);
    assert_eq!(hub_after("{remove: lamp, goodbye: false}", &[]), gone);
    assert_eq!(hub_after("{wait: 1s}", &["--fault", "blackhole lamp-0 at 1s for 1m"]), gone);
    assert_eq!(hub_after("{act: 'lamp[0].move'}", &[]), gone);
}

#[test]
fn only_a_device_that_vanishes_leaves_without_a_goodbye() {
    for (goodbye, reason) in [(true, "goodbye"), (false, "closed")] {
        let events = trace(&format!("{HALL}acceptance: {{t: [{{remove: lamp, goodbye: {goodbye}}}]}}"), &[]);
        assert_eq!(events.iter().find(|event| event["event"] == "disconnected").unwrap()["reason"], reason);
    }
}

#[test]
fn faults_reach_discovery_and_a_hub_that_was_away_misses_no_departure() {
    assert_eq!(hub_after("{add: lamp}", &["--fault", "drop from lamp-1"])["names"], json!(["lamp-0"]));
    let away = ["--fault", "disconnect hub at 2s for 3s"];
    assert_eq!(hub_after("{add: lamp}, {wait: 2s}, {remove: 'lamp[0]'}", &away)["names"], json!(["lamp-1"]));
}

#[test]
fn any_client_can_announce_itself_and_a_bad_announcement_is_reported() {
    let send = |name, payload| format!("{{send: {{topic: discovery/lamp/{name}, payload: {payload}}}}}");
    let steps = format!("[{}, {}]", send("guest", "{room: hall}"), send("junk", "hello"));
    let run = play(&format!("{HALL}acceptance: {{t: {steps}}}"), &[]);
    assert_eq!(run["shown"]["hub"]["names"], json!(["lamp-0", "guest"]));
    assert!(run["warnings"][0]["message"].as_str().unwrap().contains("an announcement is a JSON object"));
}

#[test]
fn a_device_that_is_added_again_starts_afresh_and_its_old_timers_are_dead() {
    let scenario = "
duration: 9s
devices:
  clock: {rules: [{every: 2s, send: {topic: t, payload: '${tick}'}}]}
  ear: {rules: [{received: t}]}
acceptance: {t: [{wait: 1s}, {remove: clock}, {wait: 500ms}, {add: clock}, {wait: 5s}, {remove: clock}]}";
    assert_eq!(received(&trace(scenario, &[]), "ear"), "3500:1 5500:2");
}

#[test]
fn adding_what_is_not_absent_is_an_error_at_the_step() {
    let folder = Folder::new().with("s.yaml", "mqrig: 1\ndevices: {d: {}}\nacceptance:\n  t:\n    - add: d\n");
    folder.mqrig(&["run", "s.yaml"]).exits(2).says("s.yaml:5:12").says("no such device that is absent");
}

#[test]
fn acting_on_an_absent_device_is_an_error_but_a_fleet_leaves_it_out() {
    assert_eq!(hub_after("{act: lamp.move}, {add: lamp}", &[])["names"], json!(["lamp-1"]));
    let acting =
        |on| Folder::new().with("s.yaml", format!("mqrig: 1\n{HALL}acceptance: {{t: [{{act: '{on}.move'}}]}}"));
    acting("lamp[1]").mqrig(&["run", "s.yaml"]).exits(2).says("lamp-1 is absent");
    acting("lamp-1").mqrig(&["run", "s.yaml"]).exits(2).says("write `lamp[1]`");
    acting("lamp[0]").mqrig(&["run", "s.yaml", "--fault", "drop from lamp[0]"]).exits(2).says("write `lamp-0`");
}

/// A counter that goes 1, 2, 3, 4 by the second, and drops to 0 half a second after each.
fn counter(on_rule: &str, on_device: &str) -> serde_json::Value {
    let scenario = format!(
        "
duration: 4s
devices:
  d:
    vars: {{n: 0, high: false}}
    rules:
      - {{every: 1s, set: {{n: '${{n + 1}}', high: true}}, start_timer: {{low: 500ms}}, {on_rule}}}
      - {{timeout: low, set: {{high: false}}}}
    {on_device}"
    );
    play(&scenario, &[])["contracts"].take()
}

#[test]
fn requires_sees_the_state_before_and_ensures_the_state_after() {
    let contracts = counter("requires: [n == tick - 1, n < 2], ensures: [n == old(n) + 1, n < 2]", "");
    // Two contracts of one name are one judge, which the `ensures` fails first.
    assert_eq!(verdicts(&contracts), "pass fail@2 pass");
    assert_eq!((&contracts[1]["violations"], &contracts[0]["checked"]), (&json!(5), &json!(4)));
}

#[test]
fn a_settling_time_is_inclusive() {
    let both = |within| {
        counter(
            &format!("ensures: {{e: {{expect: not high, within: {within}}}}}"),
            &format!("invariant: {{i: {{expect: not high, within: {within}}}}}"),
        )
    };
    assert_eq!(verdicts(&both("500ms")), "pass pass");
    assert_eq!(both("500ms")[1]["pending"], 1);
    assert_eq!(verdicts(&both("499ms")), "fail@1.499 fail@1.499");
}

#[test]
fn one_lapse_of_an_invariant_is_one_violation() {
    let contracts = counter("", "invariant: n < 2");
    assert_eq!((verdicts(&contracts), &contracts[0]["violations"]), ("fail@2".into(), &json!(1)));
}

#[test]
fn a_contract_that_held_vacuously_or_cannot_be_evaluated_is_inconclusive() {
    let never = "n > 9 implies false, forall(k < 0 for k in range(n - 9)), 'range(2)[n] >= 0', n > 3 implies n == 4";
    assert_eq!(verdicts(&counter("", &format!("invariant: [{never}]"))), "inconclusive inconclusive inconclusive pass");
}

#[test]
fn a_failure_shows_each_part_and_the_item_that_breaks_it() {
    let contracts = counter("ensures: n > old(n) implies forall(k * n < 6 for k in range(4))", "");
    let evidence = contracts[0]["evidence"].to_string();
    for part in ["`old(n)` is 1", "`n` is 2", "is false for 3", "`k * n` is 6"] {
        assert!(evidence.contains(part), "no {part} in {evidence}");
    }
}

#[test]
fn mistakes_in_contracts_and_peers_are_refused_at_load() {
    for (device, complaint) in [
        ("{vars: {n: 0}, invariant: old(n) == 0}", "only under `ensures:`"),
        ("{invariant: random() < 1}", "is random"),
        ("{rules: [{bind: lamps}]}", "no list of peers"),
        ("{peers: {p: {kind: k}}, rules: [{bind: p, set: {p: []}}]}", "only as they join"),
        ("{announce: {}, connection: {will: {topic: t}}}", "no other `will:`"),
        ("{rules: [{action: a, for: x in 3}]}", "expected a list"),
        ("{count: 2, present: 3}", "present"),
    ] {
        Folder::new()
            .with("s.yaml", format!("mqrig: 1\ndevices:\n  d: {device}\n"))
            .mqrig(&["lint", "s.yaml"])
            .exits(2)
            .says(complaint);
    }
}

#[test]
fn the_home_passes_its_135_cases_and_those_added_to_them() {
    let runs = mqrig(&["run", "scenarios/home", "--json", "--strict"]).exits(0).json()["runs"].take();
    assert_eq!(runs.as_array().unwrap().iter().filter(|run| run["verdict"] == "pass").count(), 135);
    mqrig(&["run", "scenarios/home/more", "--strict"]).exits(0);
}

#[test]
fn as_published_n5_fails_just_where_a_heater_appears_at_a_difference_of_20() {
    let results = mqrig(&["run", "scenarios/home", "--json", "--set", "as_published=true"]).exits(1).json();
    let mut failures = Vec::new();
    for run in results["runs"].as_array().unwrap() {
        let failed = ["acceptance", "contracts"]
            .iter()
            .flat_map(|kind| run[kind].as_array().unwrap())
            .filter(|judge| judge["verdict"] == "fail");
        failures.extend(
            failed.map(|judge| format!("{} {}", &judge["name"].as_str().unwrap()[..2], run["case"].as_str().unwrap())),
        );
    }
    let at_20 = |heaters| {
        ["room=20,target=40", "room=80,target=100"].map(|start| format!("N5 heaters={heaters},{start},change=add"))
    };
    assert_eq!(failures, (3..=5).flat_map(at_20).collect::<Vec<_>>());
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn exhaustively_no_mutant_of_the_home_survives_unmarked() {
    mqrig(&["mutate", "scenarios/home", "--min-score", "100", "--strict"])
        .exits(0)
        .says("162 mutants")
        .says("153 killed, 9 marked");
}
