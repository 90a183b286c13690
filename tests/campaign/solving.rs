//! `mqrig mutate --solve`, and the scenarios with `isolate:` that it writes.

use crate::rig::{Folder, holds_all_of, project};
use serde_json::{Value, json};

const METER: &str = include_str!("../frozen/mutation/meter.yaml");

fn solve(folder: &Folder, flags: &[&str]) -> Vec<Value> {
    let study = folder.mqrig(&[&["mutate", "s.yaml", "--solve", "--json"], flags].concat()).exits(0).json();
    study["mutants"].as_array().unwrap().clone()
}

/// The meter's mutant with these words, once it is solved.
fn solved(operator: &str, words: &str, flags: &[&str]) -> (Folder, Value) {
    let folder = Folder::new().with("s.yaml", METER);
    let mutants = solve(&folder, &[&["--operators", operator], flags].concat());
    let mutant = mutants.into_iter().find(|mutant| mutant["description"].as_str().unwrap().contains(words));
    (folder, mutant.expect(words))
}

/// Runs the written scenario on the file as it is, and then with the mutation made by hand.
#[track_caller]
fn assert_kills(folder: Folder, mutant: &Value, right: &str, wrong: &str) {
    assert_eq!(mutant["status"], "killed", "{mutant:#}");
    let (file, text) = (mutant["solution"].as_str().unwrap(), folder.read("s.yaml"));
    folder.mqrig(&["run", file, "--strict"]).exits(0);
    assert!(text.contains(right));
    folder.with("s.yaml", text.replace(right, wrong)).mqrig(&["run", file]).exits(1);
}

#[test]
fn a_survivor_that_no_inputs_expose_is_proved_equivalent() {
    let (_, mutant) = solved("guard-true", "last >= 0", &[]);
    assert_eq!((&mutant["status"], &mutant["solution"]), (&json!("equivalent"), &Value::Null));
}

#[test]
fn a_repeat_is_brought_by_a_fault_and_caught_by_the_scenarios_own_judge() {
    let (folder, mutant) = solved("relational", "msg.id >= last", &[]);
    assert_eq!(mutant["killed_by"]["monitors"], json!(["each use is billed once"]));
    assert!(folder.read(mutant["solution"].as_str().unwrap()).contains("duplicate to meter"));
    assert_kills(folder, &mutant, "msg.id > last", "msg.id >= last");
}

#[test]
fn a_boundary_gets_a_scenario_of_the_device_alone() {
    let (folder, mutant) = solved("relational", "msg.units >= 40", &[]);
    let frozen = std::fs::read(project().join("tests/frozen/mutation/solved.json")).unwrap();
    assert!(holds_all_of(&mutant, &serde_json::from_slice(&frozen).unwrap()), "{mutant:#}");
    assert!(mutant["witness"][0].as_str().unwrap().contains("\"units\":40"));
    assert_kills(folder, &mutant, "msg.units > 40", "msg.units >= 40");
}

#[test]
fn an_output_that_nobody_looks_at_is_a_missing_judge_until_one_is_added() {
    let (folder, mutant) = solved("increment-constant", "`7` becomes `8`", &[]);
    assert_eq!(mutant["status"], "survived");
    assert!(
        mutant["reason"]
            .as_str()
            .unwrap()
            .starts_with("a judge is missing: in `meter`, the mutant sends `meter/log 8`")
    );
    let folder =
        folder.with("s.yaml", format!("{METER}  it logs 7: {{always: {{sent: meter/log}}, holds: msg == 7}}\n"));
    assert_eq!(solve(&folder, &["--mutant", mutant["id"].as_str().unwrap()])[0]["status"], "killed");
}

#[test]
fn past_the_budget_a_survivor_is_unknown_and_a_mark_still_counts() {
    let (folder, mutant) = solved("guard-true", "last >= 0", &["--budget", "10"]);
    assert!(mutant["status"] == "unknown" && mutant["reason"].as_str().unwrap().contains("budget"), "{mutant:#}");
    let id = mutant["id"].as_str().unwrap();
    let folder = folder.with("mutation/study.yaml", format!("mqrig: 1\nmarks: {{{id}: it is never negative}}"));
    let status = |budget| solve(&folder, &["--mutant", id, "--budget", budget])[0]["status"].take();
    assert_eq!([status("10"), status("10000000")], ["marked", "equivalent"]);
}

/// A lamp of a fleet with this guard and these effects, in a scenario that hardly tests it.
fn lamps(count: usize, guard: &str, effects: &str) -> Folder {
    let scenario = format!(
        "mqrig: 1
devices:
  hall-lamp:
    count: {count}
    vars: {{lit: false}}
    show: [lit]
    rules:
      - {{action: press, if: '{guard}', set: {{lit: true}}, start_timer: {{out: 90s}}, {effects}}}
      - {{timeout: out, set: {{lit: false}}, send: {{topic: 'lamp/${{i}}', payload: OFF}}}}
acceptance:
  it starts dark: [{{expect: 'not hall_lamp[0].lit'}}]
monitors:
  none fails: {{never: {{sent: lamp/+, if: msg == \"FAILED\"}}}}
"
    );
    Folder::new().with("s.yaml", scenario)
}

#[test]
fn a_timer_and_a_single_member_of_a_fleet_are_reached() {
    let folder = lamps(3, "i != 1", "");
    let mutant = solve(&folder, &["--operators", "guard-true"]).remove(0);
    assert!(folder.read(mutant["solution"].as_str().unwrap()).contains("hall_lamp[1].press"));
    assert_kills(folder, &mutant, "i != 1", "true");
    let folder = lamps(1, "not lit", "");
    let mutants = solve(&folder, &["--operators", "increment-constant"]);
    assert_kills(folder, &mutants[0], "90s", "91s");
}

#[test]
fn nothing_is_proved_of_what_the_solver_cannot_encode_or_of_too_large_a_fleet() {
    let fate = |folder: Folder| {
        let mutant = solve(&folder, &["--operators", "guard-true"]).remove(0);
        format!("{} {}", mutant["status"], mutant["reason"])
    };
    assert!(
        fate(lamps(1, "i >= 0", "sleep: 5s")).contains("\"unknown\" \"the solver cannot follow a device that sleeps")
    );
    assert!(fate(lamps(1, "random() < 2", "")).contains("cannot follow `random()`"));
    let plain = |count| {
        let device =
            format!("{{count: {count}, vars: {{on: false}}, show: [on], rules: [{{action: go, if: i >= 0}}]}}");
        Folder::new()
            .with("s.yaml", format!("mqrig: 1\ndevices: {{d: {device}}}\nacceptance: {{t: [expect: 'not d[0].on']}}"))
    };
    assert!(fate(plain(100)).starts_with("\"equivalent\""));
    assert!(fate(plain(101)).contains("only the first 100"));
}

#[test]
fn isolate_keeps_the_named_devices_of_included_files_and_none_of_their_judges() {
    let alone = "mqrig: 1\ninclude: s.yaml\nisolate: meter\nacceptance: {mine: [expect: not meter.high]}";
    let folder =
        Folder::new().with("s.yaml", METER.replace("devices:\n", "devices:\n  other: {vars: {n: 1}, show: [n]}\n"));
    let folder = folder.with("alone.yaml", alone).with("bad.yaml", alone.replace("isolate: meter", "isolate: metre"));
    let run = folder.mqrig(&["run", "alone.yaml", "--json"]).exits(0).json()["runs"][0].take();
    assert_eq!((crate::rig::verdicts(&run["acceptance"]), &run["monitors"]), ("pass".into(), &json!([])));
    assert_eq!(run["shown"], json!({"meter": {"high": false}}));
    folder.mqrig(&["run", "bad.yaml"]).exits(2).says("bad.yaml:3").says("`meter`");
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn exhaustively_no_mutant_of_diamh_is_left_open() {
    let folder = Folder::with_project();
    let study = folder.mqrig(&["mutate", "scenarios/diamh", "--solve", "--json", "--min-score", "100"]).exits(0).json();
    let is_open = |mutant: &&Value| mutant["status"] != "killed" && mutant["status"] != "equivalent";
    assert_eq!(study["mutants"].as_array().unwrap().iter().find(is_open), None);
    folder.mqrig(&["run", "scenarios/diamh/mutation/solved"]).exits(0);
}
