//! What a release wrote or read, every later release must too.

use crate::rig::{Folder, Ran, command, holds_all_of, project};
use serde_json::Value;

fn frozen(name: &str) -> String {
    std::fs::read_to_string(project().join("tests/frozen").join(name)).unwrap()
}

#[test]
fn the_frozen_scenario_gives_the_frozen_trace_and_results() {
    let folder = Folder::new().with("scenario.yaml", frozen("scenario.yaml"));
    let results = folder.mqrig(&["run", "scenario.yaml", "--json", "--trace", "trace.jsonl"]).json();
    assert_eq!(folder.read("trace.jsonl"), frozen("trace.jsonl"));
    assert!(holds_all_of(&results, &serde_json::from_str(&frozen("results.json")).unwrap()), "{results:#}");
}

#[test]
fn the_frozen_trace_gets_the_frozen_verdicts() {
    let checked =
        Ran::of(&mut command(&project().join("tests/frozen"), &["check", "scenario.yaml", "trace.jsonl", "--json"]))
            .json();
    let results: Value = serde_json::from_str(&frozen("results.json")).unwrap();
    assert_eq!(
        crate::rig::verdicts(&checked["runs"][0]["monitors"]),
        crate::rig::verdicts(&results["runs"][0]["monitors"])
    );
}

#[test]
fn a_scenario_saved_by_windows_runs_the_same() {
    let crlf = frozen("scenario.yaml").replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{crlf}").into_bytes(), utf16] {
        let folder = Folder::new().with("s.yaml", bytes);
        folder.mqrig(&["run", "s.yaml", "--trace", "trace.jsonl"]);
        assert_eq!(folder.read("trace.jsonl"), frozen("trace.jsonl"));
    }
}

#[test]
fn hunts_margins_seeds_and_members_give_their_frozen_json() {
    let run = |arguments: &[&str]| Ran::of(&mut command(&project().join("tests/frozen/hunt"), arguments));
    let commands: [(&str, &[&str]); 3] = [
        ("hunt", &["hunt", "bell.yaml", "--runs", "40", "--first"]),
        ("margins", &["margins", "bell.yaml", "--seeds", "2", "--up-to", "1s"]),
        ("seeds", &["run", "bells.yaml", "--seeds", "2"]),
    ];
    for (name, arguments) in commands {
        let now = run(&[arguments, &["--json"]].concat()).json();
        assert!(holds_all_of(&now, &serde_json::from_str(&frozen(&format!("hunt/{name}.json"))).unwrap()), "{now:#}");
    }
    run(&["report", "hunt.json"]).exits(1).says("--fault 'drop first 1 from button'");
    run(&["report", "seeds.json"]).exits(1).says("1 of 2 houses failed");
}

#[test]
fn saved_kinds_of_failure_and_saved_studies_of_code_still_open() {
    let run = |arguments: &[&str]| Ran::of(&mut command(&project().join("tests/frozen"), arguments));
    run(&["report", "hunt/kinds.json"]).exits(1).says("lasting: bell.rings changed more often").says("LATE monitor");
    run(&["report", "mutation/code.json"]).exits(0).says("+payload.celsius > 31").says("1 killed, 1 survived");
    for sample in ["hunt/kinds.json", "mutation/code.json"] {
        let now = run(&["report", sample, "--json"]).json();
        assert!(holds_all_of(&now, &serde_json::from_str(&frozen(sample)).unwrap()), "{now:#}");
    }
}

#[test]
fn the_other_commands_give_their_frozen_json() {
    let samples: serde_json::Map<String, Value> = serde_json::from_str(&frozen("commands.json")).unwrap();
    assert!(samples.len() >= 9);
    for (line, then) in &samples {
        let words: Vec<&str> = line.split(' ').chain(["--json"]).collect();
        let now = Ran::of(&mut command(&project().join("tests/frozen"), &words)).json();
        assert!(holds_all_of(&now, then), "mqrig {line}\n{now:#}");
    }
}
