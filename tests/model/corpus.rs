//! Machines that others learned or published, against figures that other tools computed.

use crate::rig::{Ran, corpus, mqrig};
use serde_json::Value;

fn expected(folder: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(corpus(&format!("{folder}/expected.json"))).unwrap()).unwrap()
}

fn path(folder: &str, name: &str) -> String {
    corpus(&format!("{folder}/{name}")).display().to_string()
}

fn models() -> Vec<(String, Value)> {
    let all = expected("models")["models"].as_object().unwrap().clone();
    assert!(!all.is_empty());
    all.into_iter().map(|(name, facts)| (path("models", &name), facts)).collect()
}

fn compare(folder: &str, one: &Value, other: &Value, relation: &str) -> Ran {
    let [one, other] = [one, other].map(|name| path(folder, name.as_str().unwrap()));
    mqrig(&["model", "compare", &one, &other, "--relation", relation, "--json"])
}

#[test]
#[ignore = "needs the corpus"]
fn counts_and_properties_are_those_that_aalpy_finds() {
    for (file, facts) in models() {
        let info = mqrig(&["model", "info", &file, "--json"]).exits(0).json();
        for key in ["states", "inputs", "outputs", "transitions", "complete", "deterministic", "minimal"] {
            assert_eq!(info[key], facts[key], "{key} of {file}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn brokers_differ_by_witnesses_of_the_shortest_length() {
    for pair in expected("models")["pairs"].as_array().unwrap() {
        for relation in ["equivalent", "traces", "completed", "failure-traces", "bisim", "ioco"] {
            let found = compare("models", &pair["a"], &pair["b"], relation).json();
            assert_eq!(found["holds"], pair["equivalent"], "{relation} {pair}");
            let length = pair["shortest_distinguishing_length"].as_u64().unwrap_or(0);
            assert_eq!(found["witness"].as_array().unwrap().len() as u64, length, "{relation} {pair}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_ioco_verdict_matches_whether_decided_or_walked() {
    for case in expected("ioco").as_array().unwrap() {
        let code = i32::from(case["ioco"] == false);
        let found = compare("ioco", &case["impl"], &case["spec"], "ioco").exits(code).json();
        assert_eq!((&found["holds"], &found["input_enabled"]), (&case["ioco"], &Value::Bool(true)), "{case}");
        let [implementation, specification] = ["impl", "spec"].map(|key| path("ioco", case[key].as_str().unwrap()));
        let walk = ["model", "walk", &specification, "--against", &implementation, "--steps", "5000"];
        assert_eq!(mqrig(&walk).code, code, "{case}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn our_wp_suites_are_no_larger_than_aalpys() {
    for (file, facts) in models() {
        for extra in ["0", "1"] {
            let suite = mqrig(&["model", "tests", &file, "--method", "wp", "--extra-states", extra, "--json"]).json();
            let tests = suite["tests"].as_array().unwrap();
            let symbols: usize = tests.iter().map(|test| test["inputs"].as_array().unwrap().len()).sum();
            assert!(symbols as u64 <= facts["suites"][format!("wp_{extra}")]["symbols"].as_u64().unwrap(), "{file}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn exhaustively_complete_suites_kill_every_different_mutant_within_their_bound() {
    let no_extra_state = "arc-missing,wrong-start,event-missing,event-exchanged,event-extra,state-missing,\
        output-exchanged,output-missing,output-extra,destination-exchanged";
    for (file, _) in models() {
        for (extra, operators) in [("0", no_extra_state), ("1", "state-extra")] {
            let words = ["model", "mutants", &file, "--method", "w,wp,hsi", "--extra-states", extra, "--json"];
            let study = mqrig(&[&words[..], &["--operators", operators]].concat()).exits(0).json();
            assert_eq!(study["sampled"], false);
            for suite in study["suites"].as_array().unwrap() {
                assert!(suite["score"] == 100.0 && suite["killed"] != 0, "{file} {suite}");
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_graphwalker_model_is_toured_through_its_guards() {
    let (file, facts) = (path("models", "Login.json"), &expected("models")["graphwalker"]["Login.json"]);
    let info = mqrig(&["model", "info", &file, "--json"]).exits(0).json();
    assert_eq!((&info["states"], &info["transitions"]), (&facts["vertices"], &facts["edges"]));
    mqrig(&["model", "tests", &file, "--method", "tour"]).exits(0).says("covered 9 of 9 transitions");
}
