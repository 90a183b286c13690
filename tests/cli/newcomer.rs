//! What someone meets first: help, completions, the schema, `watch`, and the files that `init` writes.

use std::path::Path;

use crate::rig::{Folder, files_under, mqrig, project};
use serde_json::Value;

/// The commands that `--help` lists under this one.
fn commands(words: &[&str]) -> Vec<String> {
    let help = mqrig(&[words, &["--help"]].concat()).exits(0).out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

#[test]
fn every_command_has_an_example_completes_and_is_in_the_reference() {
    let (script, page) =
        (mqrig(&["completions", "bash"]).exits(0).out, include_str!("../../docs/reference/commands.md"));
    let all = commands(&[]);
    assert!(all.len() > 12);
    for command in &all {
        let inner = commands(&[command]);
        for words in inner.iter().map(|inner| vec![command.as_str(), inner]).chain([vec![command.as_str()]]) {
            let spelt = words.join(" ");
            mqrig(&[&words[..], &["--help"]].concat()).says("Example").says(&format!("mqrig {spelt} "));
            assert!(script.contains(words[words.len() - 1]) && page.contains(&format!("`{spelt}")), "{spelt}");
        }
    }
}

fn as_json(text: &str) -> Value {
    let mut yaml: serde_yaml::Value = serde_yaml::from_str(text).unwrap();
    yaml.apply_merge().unwrap();
    serde_json::to_value(yaml).unwrap()
}

#[test]
fn the_schema_takes_every_shipped_scenario_and_refuses_a_misspelt_key() {
    let validator = jsonschema::validator_for(&mqrig(&["schema"]).exits(0).json()).unwrap();
    let files = ["scenarios", "tests/frozen"].iter().flat_map(|folder| files_under(&project().join(folder), ".yaml"));
    for file in files.filter(|file| !file.ends_with("study.yaml")) {
        let scenario = as_json(&std::fs::read_to_string(&file).unwrap());
        validator.validate(&scenario).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    }
    for wrong in [
        "device: {}",
        "devices: {d: {rules: [{recieved: t}]}}",
        "acceptance: {t: [{wiat: 1s}]}",
        "monitors: {m: {never: {snet: t}}}",
    ] {
        assert!(!validator.is_valid(&as_json(&format!("mqrig: 1\n{wrong}"))), "{wrong}");
    }
}

#[test]
fn init_writes_each_example_whole_and_able_to_stand_alone() {
    let names = |folder: &Path| {
        let files = files_under(folder, "").into_iter().map(|file| file.strip_prefix(folder).unwrap().to_owned());
        files
            .filter(|file| ["glucose-data", "diamh"].iter().all(|copied| !file.starts_with(copied)))
            .filter(|file| ["__pycache__", "node_modules"].iter().all(|made| !file.to_string_lossy().contains(made)))
            .collect::<Vec<_>>()
    };
    for entry in std::fs::read_dir(project().join("scenarios")).unwrap().map(Result::unwrap) {
        let (name, folder) = (entry.file_name().into_string().unwrap(), Folder::new());
        if name != "starters" && entry.path().is_dir() {
            folder.mqrig(&["init", "demo", "--example", &name]).exits(0);
            assert_eq!(names(&folder.path().join("demo")), names(&entry.path()), "list each in scenarios/built-in.rs");
            folder.mqrig(&["lint", "demo"]).exits(0);
        }
    }
}

#[test]
fn the_starter_passes_and_is_never_written_over() {
    let folder = Folder::new();
    folder.mqrig(&["init", "demo"]).exits(0);
    folder.mqrig(&["run", "demo", "--strict"]).exits(0);
    folder.mqrig(&["run", "demo", "--fault", "delay 600ms from thermometer"]).exits(1).says("only the monitors");
    folder.mqrig(&["init", "demo", "--starter", "python"]).exits(2);
    assert!(!folder.path().join("demo/controller.py").exists());
}

#[test]
fn watch_needs_no_files_and_no_terminal() {
    Folder::new()
        .mqrig(&["watch", "--speed", "max"])
        .exits(0)
        .says("on rumqttd")
        .says("pump shows units = 1")
        .says("10 passed");
}

#[test]
fn every_shipped_file_lints_clean() {
    let files = files_under(&project().join("scenarios"), ".yaml");
    mqrig(&[vec!["lint", "--strict"], files.iter().map(|file| file.to_str().unwrap()).collect()].concat()).exits(0);
}
