//! Judging traces and captures offline.

use std::fs::File;

use crate::rig::{Folder, Ran, command, mqrig, project, verdicts};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const MONITORS: &str = "mqrig: 1
monitors:
  answered: {when: {sent: q}, then: {received: a}, within: 1s}
  small: {never: {sent: q, if: msg > 5}}
  arrives: {when: {sent: q}, then: {received: q}, within: 1s}
  by name: {never: {sent: q, by: someone}}
";

#[test]
fn a_capture_decides_only_what_one_point_of_view_can() {
    let capture = |answered_at| format!("1700000000.0\t0\t0\tq\t31\n{answered_at}\t0\t0\ta\t31\n");
    let folder = Folder::new()
        .with("m.yaml", MONITORS)
        .with("ok", capture("1700000001.0"))
        .with("late", capture("1700000001.1"))
        .with("v", "q 9\na 1\n");
    let judged = |file, code| {
        verdicts(&folder.mqrig(&["check", "m.yaml", file, "--json"]).exits(code).json()["runs"][0]["monitors"])
    };
    assert_eq!(judged("ok", 0), "pass pass inconclusive inconclusive");
    assert_eq!(judged("late", 1), "fail@1 pass inconclusive inconclusive");
    assert_eq!(judged("v", 1), "inconclusive fail@0 inconclusive inconclusive");
    let piped = Ran::of(
        command(folder.path(), &["check", "m.yaml", "-"]).stdin(File::open(folder.path().join("late")).unwrap()),
    );
    piped.exits(1).says("nothing received on a");
}

#[test]
fn a_trace_brings_its_parameters_and_needs_no_logs() {
    let folder = Folder::new();
    let trace = folder.path().join("t.jsonl").display().to_string();
    let scenario = "scenarios/diamh/path-02-more-insulin.yaml";
    mqrig(&["run", scenario, "--set", "deadline=3s", "--fault", "delay 2s from sensor", "--trace", &trace]).exits(0);
    mqrig(&["check", scenario, &trace, "--set", "log=gone.csv"]).exits(0);
    mqrig(&["check", scenario, &trace, "--set", "deadline=1s"]).exits(1);
}

#[test]
fn a_trace_that_is_cut_off_is_read_up_to_there_and_one_damaged_within_is_refused() {
    let whole = std::fs::read_to_string(project().join("tests/frozen/trace.jsonl")).unwrap();
    let folder = Folder::new()
        .with("cut", &whole[..whole.len() - 10])
        .with("bad", whole.replacen("\"event\":\"sent\"", "\"event\":", 1));
    let folder = folder
        .with("new", whole.replacen("\"mqrig_trace\":1", "\"mqrig_trace\":9", 1))
        .with("m.yaml", MONITORS)
        .with("empty", "");
    folder.mqrig(&["check", "m.yaml", "cut"]).exits(0).says("cut off");
    folder.mqrig(&["check", "m.yaml", "bad"]).exits(2).says("not a trace event");
    folder.mqrig(&["check", "m.yaml", "new"]).exits(2).says("version 9");
    folder.mqrig(&["check", "m.yaml", "empty"]).exits(2).says("empty");
}

fn faults(clients: &'static str) -> impl Strategy<Value = Vec<String>> {
    let kind = "(delay (500ms|1s|2s|40s)( jitter 1s)?|drop|duplicate|corrupt|reorder within 6m)";
    let pattern = format!("{kind}( (every [2-7]|first 2|nth 3|30%))? (from|to) ({clients})( after 2m)?");
    prop::collection::vec(prop::string::string_regex(&pattern).unwrap(), 0..4)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn checking_a_runs_trace_repeats_its_monitor_verdicts(
        (scenario, faults) in prop_oneof![
            (Just("scenarios/diamh/path-07-problematic-more-insulin-normal.yaml"), faults("sensor|phone|cloud|pump")),
            (Just("scenarios/greenhouse/greenhouse.yaml"), faults("probe|controller|valve-1")),
            (Just("tests/frozen/scenario.yaml"), faults("meter|switch")),
        ],
        seed in "[0-9]{1,3}",
    ) {
        let folder = Folder::new();
        let trace = folder.path().join("t.jsonl").display().to_string();
        let flags: Vec<&str> = faults.iter().flat_map(|fault| ["--fault", fault]).collect();
        let run = mqrig(&[&["run", scenario, "--json", "--seed", &seed, "--trace", &trace], &flags[..]].concat()).json()["runs"][0].take();
        let checked = mqrig(&["check", scenario, &trace, "--json"]).json()["runs"][0].take();
        prop_assert_eq!(&run["messages"], &checked["messages"]);
        for (ran, checked) in run["monitors"].as_array().unwrap().iter().zip(checked["monitors"].as_array().unwrap()) {
            for key in ["name", "verdict", "at_seconds", "reason", "checked", "violations", "pending"] {
                prop_assert_eq!(&ran[key], &checked[key]);
            }
        }
    }
}
