//! Scenarios, logs and captures that others made.

use crate::rig::{corpus, doses_for, files_under, mqrig, verdicts};

#[test]
#[ignore = "needs the corpus"]
fn the_fans_example_gives_its_stated_verdicts_on_both_buses() {
    let fans = corpus("examples/fans.yaml");
    let cases = [
        ("drop 0%", "pass", "pass"),
        ("delay 1s from thermometer-*", "pass", "pass"),
        ("delay 2s from thermometer-*", "pass", "fail@61"),
        ("delay 6s from thermometer-*", "fail@65", "fail@61"),
        ("drop every 6 from thermometer-0", "fail@65", "fail@61"),
    ];
    for broker in ["memory", "embedded"] {
        let run = |flags: &[&str]| {
            mqrig(&[&["run", fans.to_str().unwrap(), "--json", "--broker", broker], flags].concat()).json()["runs"][0]
                .take()
        };
        assert_eq!(run(&[])["messages"]["sent"], 57);
        for (fault, acceptance, monitor) in cases {
            let run = run(&["--fault", fault]);
            assert_eq!([verdicts(&run["acceptance"]), verdicts(&run["monitors"])], [acceptance, monitor], "{fault}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_export_passes_the_replay_with_the_right_doses_on_both_buses() {
    let expected: serde_json::Value =
        serde_json::from_slice(&std::fs::read(corpus("glucose/expected.json")).unwrap()).unwrap();
    for name in expected.as_object().unwrap().keys() {
        let log = corpus("glucose").join(name);
        for broker in ["memory", "embedded"] {
            let setting = format!("log={}", log.display());
            let results =
                mqrig(&["run", "scenarios/diamh/replay.yaml", "--json", "--broker", broker, "--set", &setting])
                    .exits(0)
                    .json();
            assert_eq!(results["verdict"], "pass", "{name}");
            assert_eq!(results["runs"][0]["shown"]["pump"]["units"], doses_for(&log), "{name}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_captures_get_their_stated_verdicts() {
    let captures: Vec<_> =
        files_under(&corpus("captures"), "").into_iter().filter(|file| !file.ends_with("README.md")).collect();
    assert!(captures.len() >= 8);
    for capture in captures {
        let name = capture.file_name().unwrap().to_str().unwrap();
        let expected = if name.contains("verbose") {
            "inconclusive"
        } else if name.starts_with("late") {
            "fail"
        } else {
            "pass"
        };
        let results =
            mqrig(&["check", corpus("examples/fans.yaml").to_str().unwrap(), capture.to_str().unwrap(), "--json"])
                .json();
        assert_eq!(results["verdict"], expected, "{name}");
    }
}
