//! Variables that flow: their values against closed forms, and who notices them when.

use serde_json::Value;

use crate::rig::{Folder, Ran, play, times, trace, verdicts};

/// A device `d` that shows `x`, with rates for each minute.
fn flowing(vars: &str, rates: &str, more: &str) -> String {
    format!("devices:\n  d:\n    vars: {{{vars}}}\n    show: [x]\n    flow: {{per: 1m, rates: {{{rates}}}}}\n{more}\n")
}

fn x_after(length: &str, scenario: &str) -> f64 {
    play(&format!("duration: {length}\n{scenario}"), &[])["shown"]["d"]["x"].as_f64().unwrap()
}

fn run(scenario: &str) -> Ran {
    Folder::new().with("s.yaml", format!("mqrig: 1\nduration: 1h\n{scenario}")).mqrig(&["run", "s.yaml"])
}

#[test]
fn flows_with_closed_forms_match_them_to_a_millionth() {
    let t = 47.5_f64;
    for (vars, rates, exact) in [
        ("x: 15", "x: '(5 - x) / 60'", 5.0 + 10.0 * (-t / 60.0).exp()),
        ("x: 1", "x: 'x / 2'", (t / 2.0).exp()),
        ("x: 0.01", "x: 'x * (1 - x) / 10'", 1.0 / (1.0 + 99.0 * (-t / 10.0).exp())),
        ("x: 1, v: 0", "x: v, v: -x", t.cos()),
        ("x: 0", "x: 'cos(now / 1m)'", t.sin()),
        ("x: 0", "x: '200 * (3 - x)'", 3.0),
        ("x: 900", "x: '-sqrt(x)'", (30.0 - t / 2.0).powi(2)),
        ("x: 4", "x: '-sqrt(x) if x > 0 else 0'", 0.0),
        ("x: 0", "x: 'max(0, now / 1m - 40)'", 7.5 * 7.5 / 2.0),
        ("x: 0", "x: '60 if now % 20m >= 11m and now % 20m < 11m1s else 0'", 2.0),
        ("x: 0", "x: 'max(0, 1 - abs(now / 1s - 2000) / 6)'", 0.1),
        ("x: 0", "x: 'exp(-pow(now / 1s - 2000, 2))'", std::f64::consts::PI.sqrt() / 60.0),
        ("x: 4", "x: '-sqrt(max(x, 0))'", 0.0),
        ("x: 0", "x: 'floor(now / 10m)'", 10.0 * (1.0 + 2.0 + 3.0) + 7.5 * 4.0),
    ] {
        let found = x_after("47m30s", &flowing(vars, rates, ""));
        assert!((found - exact).abs() <= 1e-6 * exact.abs().max(1.0), "{rates}: {found} against {exact}");
    }
}

#[test]
fn a_rule_reads_a_value_at_its_own_instant_and_changes_it_at_once() {
    let rules = "    rules:
      - {every: 45s, send: {topic: t, payload: '${x}'}}
      - {after: 1m, set: {x: '${x + 100}', speed: -4}}";
    let events = trace(&format!("duration: 3m\n{}", flowing("x: 0, speed: 2", "x: speed", rules)), &[]);
    let sent = events.iter().filter(|event| event["event"] == "sent").map(|event| event["payload"].as_f64().unwrap());
    assert_eq!(sent.collect::<Vec<_>>(), [1.5, 100.0, 97.0, 94.0]);
}

#[test]
fn when_fires_at_each_crossing_and_for_what_is_true_on_entering_a_state() {
    let rules = "    states: [cooling, heating]
    rules:
      - {when: x <= 18, in: cooling, goto: heating}
      - {when: x >= 20, in: heating, goto: cooling}";
    let events =
        trace(&format!("duration: 8m\n{}", flowing("x: 17", "x: '2 if state == heating else -0.5'", rules)), &[]);
    assert_eq!(times(&events, "d", "entered"), "0 0 90 330 390");
    let decay = flowing("x: 8", "x: -x", "    rules: [{when: x < 1, send: {topic: t}}]");
    let at: f64 = times(&trace(&format!("duration: 1h\n{decay}"), &[]), "d", "sent").parse().unwrap();
    assert!((at - 60.0 * 8.0_f64.ln()).abs() < 1e-4, "{at}");
}

#[test]
fn a_condition_that_swings_or_wraps_round_is_followed_through_a_long_step() {
    for (condition, count) in
        [("x % 2.5 > 2.499", 40), ("sin(x * 6.283185307179586) > 0.5", 100), ("floor(x) in [7, 20]", 2)]
    {
        let rules = format!("    rules: [{{when: '{condition}', send: {{topic: t}}}}]");
        assert_eq!(
            play(&format!("duration: 100m\n{}", flowing("x: 0", "x: 1", &rules)), &[])["messages"]["sent"],
            count
        );
    }
    let shaft = "duration: 1h
devices: {d: {vars: {x: 0}, show: {angle: x % 360}, flow: {per: 1m, rates: {x: 3600}}}}
acceptance: {t: [{expect: d.angle < 354, throughout: run}]}";
    assert!(verdicts(&play(shaft, &[])["acceptance"]).starts_with("fail@5.9"));
}

#[test]
fn rules_whose_conditions_come_true_together_all_fire_although_the_first_undoes_it() {
    let rules = "    rules: [{when: x >= 3, set: {x: 0}}, {when: x >= 3, if: x > 2, send: {topic: t}}]
  e: {attached_to: d, rules: [{when: d.x >= 3, send: {topic: t}}]}";
    let events = trace(&format!("duration: 7m\n{}", flowing("x: 0", "x: 1", rules)), &[]);
    assert_eq!(["d", "e"].map(|device| times(&events, device, "sent")), ["180 360"; 2]);
    run(&flowing("x: 0", "x: 1", "    rules: [when: now > 1s]")).exits(2).says("`when:` cannot read the clock");
}

#[test]
fn when_also_serves_a_device_with_no_flow() {
    let scenario = "duration: 9s\ndevices: {d: {vars: {n: 0}, rules: [
        {every: 1s, set: {n: '${(n + 1) % 4}'}}, {when: n >= 2, send: {topic: t}}]}}";
    assert_eq!(times(&trace(scenario, &[]), "d", "sent"), "2 6");
}

/// `x` is (t - 7.3)^2 - 0.0001 in minutes, so it is below zero for 1.2 s from 437.4 s, in the middle of a long step.
const DIP: [&str; 2] = ["x: 53.2899, v: -14.6", "x: v, v: 2"];

#[test]
fn tests_and_contracts_notice_a_brief_dip_with_no_message_near() {
    let more =
        "    invariant: {strict: x >= 0, lenient: {expect: x >= 0, within: 2s}, short: {expect: x >= 0, within: 1s}}
acceptance:
  stays: [{expect: d.x >= 0, throughout: run}]
  forgiven: [{expect: d.x >= 0, throughout: run, grace: 2s}]
  comes: [{expect: d.x < 0, within: 1h}]
  passes through a band: [{expect: d.x > 20 and d.x < 20.001, within: 5m}]
  never so low: [{expect: d.x > -0.001, throughout: run}]";
    let run = play(&format!("duration: 1h\n{}", flowing(DIP[0], DIP[1], more)), &[]);
    let to_the_millisecond = |judges: &Value| verdicts(judges).replace("00001", "").replace("00002", "");
    assert_eq!(to_the_millisecond(&run["acceptance"]), "fail@437.4 pass pass pass pass");
    assert_eq!(to_the_millisecond(&run["contracts"]), "fail@437.4 pass fail@438.4");
}

#[test]
fn a_flag_on_the_screen_and_an_open_contract_follow_the_flow() {
    let scenario = "duration: 1h
devices:
  d:
    vars: {x: 0}
    show: {is_near: abs(x - 7) <= 0.25}
    flow: {per: 1m, rates: {x: 1}}
    rules: [{after: 1m, ensures: {expect: x > old(x) + 2 and x < 3.1, within: 30m}}]";
    assert_eq!(times(&trace(scenario, &[]), "d", "shown"), "0 405 435.000001");
    assert_eq!(verdicts(&play(scenario, &[])["contracts"]), "pass");
}

#[test]
fn a_value_that_settles_on_a_level_does_not_pass_it() {
    let more = "    invariant: x <= 20\nacceptance: {t: [{expect: d.x <= 20, throughout: run}]}";
    let run = play(&format!("duration: 1d\n{}", flowing("x: {start: 0.0, range: 0.0..20.0}", "x: 20 - x", more)), &[]);
    assert_eq!([verdicts(&run["acceptance"]), verdicts(&run["contracts"])], ["pass", "pass"]);
}

#[test]
fn nobody_changes_a_value_by_watching_it() {
    let values =
        |more: &str| x_after("3h", &flowing("x: 2, v: 0, n: 0", "x: v, v: '(1 - x * x) * v - x'", more)).to_bits();
    for watcher in [
        "    rules: [{every: 7s, jitter: 5s, set: {n: '${n + 1}'}, send: {topic: t, payload: '${x}'}}]",
        "    rules: [{when: x > 1, send: {topic: t}}]\n    invariant: {expect: x < 1.5, within: 1h}",
        "  sensor: {attached_to: d, rules: [{every: 11s, send: {topic: t, payload: '${d.x}'}}]}",
        "acceptance: {t: [{expect: d.x < 0, throughout: run, grace: 1h}]}",
    ] {
        assert_eq!(values(watcher), values(""), "{watcher}");
    }
}

#[test]
fn a_flow_that_cannot_be_followed_is_an_error_at_its_rate() {
    for (vars, rates, when, complaint) in [
        ("x: 1", "x: x * x", "59.99", "`x` blows up"),
        ("x: 1", "x: 10 * x", "in d at", "`x` has blown up"),
        ("x: 0", "x: '1 / (5 - now / 1m)'", "299.99", "`x` blows up"),
        ("x: 1, y: 2", "y: -1, x: sqrt(y)", "120.000", "not a number"),
        ("x: 1, n: 0", "x: x / n", "0.000", "division by zero"),
        ("x: {start: 1.0, range: 0.0..}", "x: -0.5", "120.000", "`x` flows out of its range, past 0"),
        ("x: 0", "x: '1 if x < 1 else -1'", "in d at 60", "use two levels"),
    ] {
        run(&flowing(vars, rates, "")).exits(2).says("s.yaml:7:").says(when).says(complaint);
    }
}

#[test]
fn a_mistake_in_a_flow_is_found_at_load() {
    for (vars, rates, complaint) in [
        ("x: 1", "y: 1", "there is no variable `y`"),
        ("x: {start: 1, range: 0..9}", "x: 1", "cannot hold a fraction"),
        ("x: 1", "x: x > 1", "a rate is a number"),
        ("x: 1", "x: random()", "is random"),
        ("x: 1", "x: hour()", "can only do arithmetic"),
        ("x: 1", "x: 'sum([x, 1])'", "can only do arithmetic"),
    ] {
        let folder = Folder::new().with("s.yaml", format!("mqrig: 1\n{}", flowing(vars, rates, "")));
        folder.mqrig(&["lint", "s.yaml"]).exits(2).says("s.yaml:6:").says(complaint);
    }
    let model = Folder::new().with("m.yaml", "mqrig: 1\nmachine: {vars: {x: 1}, flow: {per: 1s, rates: {x: 1}}}");
    model.mqrig(&["model", "info", "m.yaml"]).exits(2).says("only a device can have `flow:`");
}

#[test]
fn a_quantity_outlasts_a_reboot_and_stands_still_while_its_device_is_absent() {
    let rules = "    rules: [{after: 0s, set: {speed: 3}, send: {topic: t}}]";
    let scenario = flowing("x: 0, speed: 1", "x: speed", rules);
    assert_eq!(x_after("4m", &format!("{scenario}faults: [reboot d at 1m for 2m]")), 3.0 + 2.0 + 3.0);
    let late = "    present: false\nacceptance: {t: [{wait: 3m}, {add: d}]}";
    assert_eq!(x_after("4m", &flowing("x: 0", "x: 1", late)), 1.0);
}

#[test]
fn rates_are_mutated_and_the_solver_cannot_tell() {
    let more = "acceptance: {t: [{wait: 1m}, {expect: d.x > 1.5 and d.x < 4}]}";
    let folder =
        Folder::new().with("s.yaml", format!("mqrig: 1\n{}", flowing("x: 1", "x: 3 - x if x < 50 else 0", more)));
    let study = folder.mqrig(&["mutate", "s.yaml", "--solve", "--json"]).json();
    let mutant = |words: &str| {
        let is_it =
            |mutant: &&Value| mutant["description"].as_str().unwrap().starts_with(&format!("the rate of `x`: {words}"));
        study["mutants"].as_array().unwrap().iter().find(is_it).unwrap_or_else(|| panic!("{study}")).to_string()
    };
    let (subtle, gross) = (mutant("`50` becomes `51`"), mutant("`3 - x` becomes `3 + x`"));
    assert!(subtle.contains("\"unknown\"") && subtle.contains("cannot follow a quantity that flows"), "{subtle}");
    assert!(gross.contains("\"killed\""), "{gross}");
}
