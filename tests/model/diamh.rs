//! The DiaMH specification gives the paper's paths, and tests that catch faults at its boundaries.

use crate::rig::{Folder, mqrig, project};

const SPEC: &str = "scenarios/diamh/parts/spec.yaml";
const SYSTEM: &str = "scenarios/diamh/model/system.yaml";

/// A copy of the case study in which the cloud has `right` replaced.
fn with_cloud(right: &str, wrong: &str) -> Folder {
    let parts = ["binding", "cloud", "devices", "messages", "monitors", "spec"];
    let files = parts.map(|part| format!("scenarios/diamh/parts/{part}.yaml"));
    files.iter().map(String::as_str).chain([SYSTEM, "glucose-data/underdosed.csv"]).fold(
        Folder::new(),
        |folder, file| {
            let text = std::fs::read_to_string(project().join(file)).unwrap();
            let is_cloud = file.ends_with("cloud.yaml");
            assert!(!is_cloud || text.contains(right));
            folder.with(file, if is_cloud { text.replace(right, wrong) } else { text })
        },
    )
}

const FAULTS: [(&str, &str); 7] = [
    ("> 160", ">= 160"),
    ("> 160", "> 161"),
    ("critical == 4", "critical == 3"),
    ("critical >= 4", "critical > 4"),
    ("critical > 15", "critical >= 15"),
    ("readings == 20", "readings == 19"),
    ("skip: 5", "skip: 4"),
];

#[test]
fn the_paths_are_the_papers_ten() {
    let suite = mqrig(&["model", "tests", SPEC, "--method", "paths", "--json"]).exits(0).json();
    let lengths = suite["tests"].as_array().unwrap().iter().map(|test| test["path"].as_array().unwrap().len());
    assert_eq!(lengths.collect::<Vec<_>>(), [1, 2, 3, 3, 4, 4, 5, 2, 3, 4]);
}

#[test]
fn the_paths_pass_as_scenarios() {
    let folder = with_cloud("> 160", "> 160");
    folder.mqrig(&["model", "tests", SPEC, "--method", "paths", "--scenario", SYSTEM, "--out", "made"]).exits(0);
    folder.mqrig(&["run", "made"]).exits(0).says("10 scenarios: 10 passed");
}

#[test]
fn the_exported_judges_catch_each_fault_at_a_boundary() {
    for (right, wrong) in FAULTS {
        let folder = with_cloud(right, wrong);
        let export =
            ["model", "tests", SPEC, "--method", "paths", "--boundaries", "--scenario", SYSTEM, "--out", "made"];
        folder.mqrig(&export).exits(0).says("35 of 35 boundaries");
        let results = folder.mqrig(&["run", "made", "--json"]).exits(1).json();
        let runs = results["runs"].as_array().unwrap();
        let fails =
            |judges: &str| runs.iter().any(|run| run[judges].as_array().unwrap().last().unwrap()["verdict"] == "fail");
        // That cloud raises an alarm and takes it back in one instant, which leaves nothing on a screen.
        assert_eq!((fails("acceptance"), fails("monitors")), (wrong != "critical >= 15", true), "{wrong}");
    }
}

#[test]
fn a_walk_passes_the_cloud_and_covers_everything_with_few_waits() {
    let walk = mqrig(&["model", "walk", SPEC, "--scenario", SYSTEM, "--strict", "--json"]).exits(0).json();
    assert_eq!(walk["coverage"]["transitions"]["covered"], 8);
    assert!(walk["quiescences"].as_u64().unwrap() * 10 < walk["inputs"].as_u64().unwrap());
}

#[test]
fn a_walk_finds_each_fault_at_a_boundary_within_a_few_hundred_inputs() {
    for (right, wrong) in FAULTS {
        let walk =
            with_cloud(right, wrong).mqrig(&["model", "walk", SPEC, "--scenario", SYSTEM, "--json"]).exits(1).json();
        assert!(walk["failure"].is_object() && walk["inputs"].as_u64().unwrap() < 400, "{wrong}: {walk}");
    }
}

#[test]
fn comparing_with_another_threshold_finds_the_reading_between_the_two() {
    let folder = with_cloud("> 160", "> 160");
    let other = folder.read(SPEC).replace("mgdl > 160", "mgdl > 200");
    let folder = folder.with("scenarios/diamh/parts/other.yaml", other);
    let found = folder.mqrig(&["model", "compare", "scenarios/diamh/parts/other.yaml", SPEC, "--json"]).exits(1).json();
    assert_eq!(found["witness"].as_array().unwrap().len(), 4);
}

#[test]
fn an_outside_suite_may_use_readings_of_its_own() {
    let reading = r#""diamh/anyone/sensor {\"seq\": 1, \"mgdl\": 250}""#;
    let suite = format!(r#"{{"tests": [{{"inputs": [{}]}}]}}"#, [reading; 4].join(","));
    let folder = with_cloud("> 160", "> 160").with("suite.json", suite);
    let export = ["model", "tests", SPEC, "--from", "suite.json", "--scenario", SYSTEM, "--out", "made"];
    folder.mqrig(&export).exits(0).says("normal -> more_insulin");
    assert!(folder.read("made/test-01.csv").ends_with("T00:15:00,250\n"));
    folder.mqrig(&["run", "made"]).exits(0).says("PASS");
}
