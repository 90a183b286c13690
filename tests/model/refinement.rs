//! Refinement, the mutants of a model's text, and the adaptive tests that kill them.

use crate::rig::{Folder, Ran, files_under, holds_all_of, mqrig, project};
use serde_json::{Value, json};

const VAULT: &str = include_str!("../frozen/models/vault.yaml");
const ALARM: &str = "scenarios/car-alarm/parts/spec.yaml";
const THREE: &str = "guard-true,invert-comparison,increment-constant";

/// Tea follows only a green light, and the machine may show either.
const TEA: &str = "mqrig: 1
machine:
  vars: {ready: false}
  rules:
    - received: tea/coin
      either:
        - {set: {ready: true}, send: {topic: tea/light, payload: {colour: green}}}
        - {set: {ready: false}, send: {topic: tea/light, payload: {colour: red}}}
    - {received: tea/push, if: ready, send: {topic: tea/cup, payload: \"it's $${full}\"}}
";

fn run(folder: &Folder, line: &str) -> Ran {
    folder.mqrig(&line.split(' ').collect::<Vec<_>>())
}

fn vault() -> Folder {
    Folder::new().with("vault.yaml", VAULT)
}

fn compared(right: &str, wrong: &str, flags: &str) -> Ran {
    assert!(VAULT.contains(right));
    let folder = vault().with("other.yaml", VAULT.replace(right, wrong));
    run(&folder, &format!("model compare other.yaml vault.yaml --relation refines{flags}"))
}

fn mutants(study: &Value) -> &[Value] {
    study["mutants"].as_array().unwrap()
}

#[track_caller]
fn mutant<'s>(study: &'s Value, words: &str) -> &'s Value {
    mutants(study).iter().find(|mutant| mutant["description"].as_str().unwrap().contains(words)).expect(words)
}

fn verdicts(study: &Value) -> Vec<[&Value; 3]> {
    mutants(study).iter().map(|mutant| [&mutant["id"], &mutant["status"], &mutant["refines"]]).collect()
}

fn frozen(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(project().join("tests/frozen/models").join(name)).unwrap()).unwrap()
}

#[test]
fn a_weaker_guard_gives_the_changed_action_its_unsafe_states_and_a_shortest_way_to_one() {
    let found = compared("balance >= 1000000", "balance >= 999999", " --json").exits(1).json();
    // One balance, with each of ten counts of knocks.
    assert_eq!(found["changes"], json!([{"action": "open", "unsafe_states": "10"}]));
    let witness: Vec<&str> = found["witness"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let deposits = witness.iter().filter_map(|step| step.strip_prefix("deposit ")?.parse::<u64>().ok());
    assert_eq!((witness.len(), deposits.sum::<u64>(), witness[2]), (3, 999_999, "open"));
    assert!(holds_all_of(&found, &frozen("refines.json")), "{found:#}");
}

#[test]
fn a_stronger_guard_refines_and_so_does_a_change_that_cannot_be_reached() {
    compared("knocks < tries", "knocks < 2", "").exits(0).says("HOLDS");
    compared("knocks < tries", "knocks < tries or knocks == 7", "").exits(0).says("none of which can be reached");
}

#[test]
fn a_difference_in_state_is_followed_to_the_outputs_or_proved_hidden() {
    compared("knocks + 1", "knocks + 2", "").exits(1).says("witness of 1 step: knock").says("no test can see");
    let found = compared("${balance + input}", "${balance + input - 1}", " --json").exits(1).json();
    let length = |answer: &Value| answer["witness"].as_array().unwrap().len();
    assert_eq!((length(&found), length(&found["outputs"])), (1, 3));
}

#[test]
fn past_its_budget_the_answer_is_unknown_and_no_success() {
    let found = compared("knocks < tries", "knocks < 2", " --json --budget 500").exits(3).json();
    assert_eq!((&found["holds"], &found["status"]), (&Value::Null, &json!("unknown")));
    let study = run(&vault(), "model mutants vault.yaml --operators guard-true --budget 500 --json --strict");
    let study = study.exits(1).says("could not be decided").json();
    assert!(mutants(&study).len() == 3 && mutants(&study).iter().all(|mutant| mutant["status"] == "unknown"));
}

#[test]
fn machines_with_no_data_refine_by_their_traces() {
    let folder = Folder::new().with("a.aut", "des (0,1,2)\n(0,\"?a\",1)\n");
    let folder = folder.with("ab.aut", "des (0,2,2)\n(0,\"?a\",1)\n(1,\"!b\",0)\n");
    run(&folder, "model compare a.aut ab.aut --relation refines").exits(0);
    run(&folder, "model compare ab.aut a.aut --relation refines").exits(1).says("?a, !b");
}

#[test]
fn the_sliding_window_parts_from_the_specification_after_17_low_and_4_high_readings() {
    let [sliding, spec] = ["sliding", "spec"].map(|name| format!("scenarios/diamh/parts/{name}.yaml"));
    let found = mqrig(&["model", "compare", &sliding, &spec, "--relation", "refines", "--json"]).exits(1).json();
    let is_high = found["witness"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().contains("161"));
    assert_eq!(is_high.collect::<Vec<_>>(), [&[false; 17][..], &[true; 4]].concat());
}

#[test]
fn each_mutant_is_killed_or_proved_and_one_that_only_changes_the_state_is_equivalent() {
    let study = run(&vault(), "model mutants vault.yaml --operators guard-true --json --strict").exits(0).json();
    let fate = |words| [&mutant(&study, words)["status"], &mutant(&study, words)["refines"]];
    assert_eq!(fate("balance >= 1000000"), [&json!("killed"), &json!(false)]);
    assert_eq!(mutant(&study, "balance >= 1000000")["witness"], json!(["open"]));
    // The tenth knock takes the count out of its range.
    assert_eq!(mutant(&study, "knocks < tries")["witness"].as_array().unwrap().len(), 10);
    assert!(holds_all_of(&study, &frozen("mutants.json")), "{study:#}");
    let study = run(&vault(), "model mutants vault.yaml --operators remove-assignment --json").json();
    let forgetful = mutant(&study, "`knocks`");
    assert_eq!([&forgetful["status"], &forgetful["refines"]], [&json!("equivalent"), &json!(false)]);
}

#[test]
fn a_suite_is_scored_and_a_mark_takes_a_survivor_out_of_the_score() {
    let folder = vault().with("s.json", r#"{"tests": [{"inputs": ["deposit 7", "open"], "outputs": ["", ""]}]}"#);
    let line = "model mutants vault.yaml --operators guard-true --tests s.json --json";
    let study = run(&folder, line).exits(0).json();
    let statuses = |study: &Value| mutants(study).iter().map(|it| it["status"].clone()).collect::<Vec<_>>();
    assert_eq!(statuses(&study), ["survived", "survived", "killed"]);
    let [first, _, last] = [0, 1, 2].map(|at| mutants(&study)[at]["id"].as_str().unwrap());
    let folder = folder.with("mutation/study.yaml", format!("mqrig: 1\nmarks: {{{first}: never so, {last}: wrong}}"));
    let study = run(&folder, line).exits(0).says("is marked as equivalent, but it is killed").json();
    assert_eq!(
        (statuses(&study), &study["score"]),
        (vec![json!("marked"), json!("survived"), json!("killed")], &json!(50.0))
    );
}

#[test]
fn a_suite_that_the_model_contradicts_and_operators_that_do_not_fit_are_refused() {
    let folder = vault().with("s.json", "{\"tests\": [\n{\"inputs\": [\"open\"], \"outputs\": [\"x\"]}]}");
    let folder = folder.with("t.json", r#"{"tests": [{"inputs": ["shut"]}]}"#);
    run(&folder, "model mutants vault.yaml --tests s.json").exits(2).says("s.json:2").says("answers `open` with ``");
    run(&folder, "model mutants vault.yaml --tests t.json").exits(2).says("no input `shut`");
    run(&folder, "model mutants vault.yaml --operators guard-true,arc-missing").exits(2).says("do not go together");
    mqrig(&["model", "mutants", "tests/frozen/models/turnstile.dot", "--operators", "guard-true"])
        .exits(2)
        .says("own notation");
}

#[test]
fn the_method_mutants_kills_all_that_differ_for_arcs_as_for_text() {
    for (model, operators) in
        [("turnstile.dot", "state-extra,destination-exchanged"), ("stairs.yaml", "relational,timer,remove-send")]
    {
        let (folder, model) = (Folder::with_project(), format!("tests/frozen/models/{model} --operators {operators}"));
        run(&folder, &format!("model tests {model} --method mutants --out s.json")).exits(0);
        let study =
            run(&folder, &format!("model mutants {model} --tests s.json --min-score 100 --json")).exits(0).json();
        let (tests, killed) =
            (study["suites"][0]["tests"].as_u64().unwrap(), study["suites"][0]["killed"].as_u64().unwrap());
        assert!(0 < tests && tests < killed, "{study}");
    }
}

#[test]
fn an_adaptive_test_passes_fails_or_is_inconclusive_by_what_it_hears() {
    let system = "mqrig: 1
params: {colour: green, cup: \"it's $${full}\"}
devices:
  machine:
    rules:
      - {received: tea/coin, send: {topic: tea/light, payload: {colour: '${colour}', lumen: 3}}}
      - {received: tea/push, send: {topic: tea/cup, payload: '${cup}'}}
";
    let folder = Folder::new().with("tea.yaml", TEA).with("system.yaml", system);
    let line = "model tests tea.yaml --method mutants --operators guard-false --scenario system.yaml --out made --json";
    let suite = run(&folder, line).exits(0).json();
    assert!(holds_all_of(&suite, &frozen("adaptive.json")), "{suite:#}");
    assert_eq!(suite["tests"][0]["inconclusive"], json!([[r#"tea/light {"colour":"red"}"#], []]));
    let verdict = |flags: &str| run(&folder, &format!("run made --json{flags}")).json()["verdict"].take();
    let verdicts = ["", " --set colour=red", " --set colour=blue", " --set cup=empty"].map(verdict);
    assert_eq!(verdicts, ["pass", "inconclusive", "fail", "fail"]);
}

#[test]
fn adaptive_tests_can_feed_a_system_by_its_log() {
    let folder = Folder::with_project();
    let line = "model tests scenarios/diamh/parts/spec.yaml --method mutants --operators guard-true --max-mutants 2";
    run(&folder, &format!("{line} --scenario scenarios/diamh/model/system.yaml --out made")).exits(0);
    run(&folder, "run made").exits(0).says("PASS");
    let results = folder.mqrig(&["run", "made", "--json", "--fault", "drop to pump"]).exits(1).json();
    assert!(
        results["runs"].as_array().unwrap().iter().any(|run| crate::rig::verdicts(&run["acceptance"]).contains("fail"))
    );
}

fn alarm(flags: &[&str]) -> Value {
    mqrig(&[&["model", "mutants", ALARM, "--operators", THREE, "--json"], flags].concat()).exits(0).json()
}

#[test]
fn the_shipped_suite_passes_on_the_simulated_alarm_and_fails_on_one_that_is_slow() {
    mqrig(&["run", "scenarios/car-alarm", "--strict"]).exits(0);
    let (folder, file) = (Folder::with_project(), "scenarios/car-alarm/parts/alarm.yaml");
    let slow = folder.read(file).replace("300 * scale", "301 * scale");
    run(&folder.with(file, slow), "run scenarios/car-alarm").exits(1);
}

#[test]
fn a_sample_of_the_alarms_mutants_has_the_same_verdicts_at_a_thousand_times_the_scale() {
    let [small, large] = ["scale=1", "scale=1000"].map(|scale| alarm(&["--max-mutants", "4", "--set", scale]));
    assert_eq!(verdicts(&small), verdicts(&large));
    assert!(mutants(&small).iter().all(|mutant| mutant["status"] == "killed"));
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn exhaustively_all_the_alarms_mutants_are_decided_alike_at_each_scale_and_by_explicit_search() {
    let explicit = alarm(&["--engine", "explicit"]);
    assert!(mutants(&explicit).iter().all(|mutant| mutant["status"] != "unknown" && mutant["refines"].is_boolean()));
    for scale in ["scale=1", "scale=10", "scale=100", "scale=1000"] {
        assert_eq!(verdicts(&alarm(&["--set", scale])), verdicts(&explicit), "{scale}");
    }
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn exhaustively_the_shipped_suite_is_the_generated_one_and_kills_every_mutant_that_differs() {
    let folder = Folder::with_project();
    let line = format!("model tests {ALARM} --method mutants --scenario scenarios/car-alarm/parts/alarm.yaml --json");
    let suite = run(&folder, &format!("{line} --out scenarios/car-alarm")).exits(0).json();
    assert_eq!((&suite["mutants"]["survived"], &suite["mutants"]["unknown"]), (&json!(0), &json!(0)));
    let contents = |root: &std::path::Path| {
        files_under(&root.join("scenarios/car-alarm"), "")
            .iter()
            .map(|file| std::fs::read_to_string(file).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(contents(folder.path()), contents(project()));
}
