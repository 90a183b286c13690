//! No shipped monitor passes in silence once one name in it is misspelt.

use rayon::prelude::*;
use serde_json::Value as Json;
use serde_yaml::Value as Yaml;

use crate::rig::{Folder, files_under, project};

/// Each file under `scenarios` that has monitors, and a scenario in which they all pass.
const SIMULATED: [(&str, &str); 8] = [
    ("diamh/parts/monitors.yaml", "diamh/path-10-problematic-again.yaml"),
    ("diamh/parts/numbering.yaml", "diamh/path-10-problematic-again.yaml"),
    ("diamh/parts/protocol.yaml", "diamh/with-protocol.yaml"),
    ("greenhouse/greenhouse.yaml", "greenhouse/greenhouse.yaml"),
    ("home/more/evening.yaml", "home/more/evening.yaml"),
    ("protocols/fifo-queue.yaml", "protocols/fifo-queue.yaml"),
    ("protocols/nested-locks.yaml", "protocols/nested-locks.yaml"),
    ("starters/parts/rooms.yaml", "starters/simulated/scenario.yaml"),
];
/// These have services, so each is run once, and its trace is then judged.
const LIVE: [&str; 7] = [
    "audit/lamp.yaml",
    "classic-bugs/double-booking.yaml",
    "classic-bugs/forgotten-subscription.yaml",
    "device-shadow/shadow.yaml",
    "home-automation/home.yaml",
    "trackers/fleet.yaml",
    "webhook/alerts.yaml",
];

const TOPICS: [&str; 5] = ["sent", "received", "acknowledged", "served", "topic"];
const CLIENTS: [&str; 5] = ["by", "inputs_by", "connected", "disconnected", "logged"];

/// The text with a letter doubled in one of its names, in each way that can be done. `key` says what the text is.
fn misspelt_texts(key: &str, text: &str) -> Vec<String> {
    let mut starts = Vec::new();
    for (at, letter) in text.char_indices().filter(|(_, letter)| letter.is_ascii_alphabetic()) {
        let before = &text[..at];
        let is_level = TOPICS.contains(&key) && (at == 0 || before.ends_with('/'));
        let is_client = CLIENTS.contains(&key) && at == 0;
        let path = before.rsplit(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter)).next().unwrap();
        let is_field = path.ends_with('.') && (path.starts_with("msg.") || path.starts_with("trigger."));
        if is_level || is_client || is_field {
            starts.push((at, letter));
        }
    }
    starts.iter().map(|(at, letter)| format!("{}{letter}{}", &text[..*at], &text[*at..])).collect()
}

/// Each with the text that was changed.
fn misspellings(key: &str, yaml: &Yaml) -> Vec<(Yaml, String)> {
    let mut all = Vec::new();
    match yaml {
        Yaml::String(text) => all.extend(misspelt_texts(key, text).into_iter().map(|text| (text.clone().into(), text))),
        Yaml::Sequence(items) => {
            for (at, item) in items.iter().enumerate() {
                for (changed, text) in misspellings(key, item) {
                    let mut whole = yaml.clone();
                    whole[at] = changed;
                    all.push((whole, text));
                }
            }
        }
        Yaml::Mapping(entries) => {
            for (name, value) in entries {
                for (changed, text) in misspellings(name.as_str().unwrap_or_default(), value) {
                    let mut whole = yaml.clone();
                    whole[name] = changed;
                    all.push((whole, text));
                }
            }
        }
        _ => {}
    }
    all
}

fn read(file: &str) -> Yaml {
    serde_yaml::from_str(&std::fs::read_to_string(project().join("scenarios").join(file)).unwrap()).unwrap()
}

fn project_copy() -> Folder {
    let with_protocol = "mqrig: 1\ninclude: [path-10-problematic-again.yaml, parts/protocol.yaml]";
    Folder::with_project().with("scenarios/diamh/with-protocol.yaml", with_protocol)
}

fn passes(run: &Json, monitor: &str) -> bool {
    run["monitors"].as_array().unwrap().iter().any(|own| own["name"] == monitor && own["verdict"] == "pass")
}

/// Misspells each name in each monitor of `file`, and returns those with which it still passes and `command`
/// has no new warning, which is what `--strict` fails on.
fn silent_misspellings(file: &str, command: &[&str]) -> Vec<String> {
    let (content, command) = (read(file), [command, &["--strict", "--json"]].concat());
    let usual = project_copy().mqrig(&command).json();
    let warnings = |results: &Json| results["warnings"].as_array().unwrap().len();
    let mut trials = Vec::new();
    for (name, monitor) in content["monitors"].as_mapping().unwrap() {
        let name = name.as_str().unwrap();
        assert!(passes(&usual["runs"][0], name), "{file}: {name}");
        let own = misspellings("", monitor);
        assert!(!own.is_empty() || monitor["machine"].is_string(), "{file}: {name}");
        trials.extend(own.into_iter().map(|(changed, text)| (name, changed, text)));
    }
    let is_silent = |(name, changed, _): &(&str, Yaml, String)| {
        let mut content = content.clone();
        content["monitors"][name] = changed.clone();
        let folder = project_copy().with(&format!("scenarios/{file}"), serde_yaml::to_string(&content).unwrap());
        let ran = folder.mqrig(&command);
        ran.code != 2 && passes(&ran.json()["runs"][0], name) && warnings(&ran.json()) <= warnings(&usual)
    };
    trials.into_par_iter().filter(is_silent).map(|(name, _, text)| format!("{file}, `{name}`: {text}")).collect()
}

#[test]
fn every_file_with_monitors_is_listed_here() {
    let scenarios = project().join("scenarios");
    for path in files_under(&scenarios, ".yaml") {
        let file = path.strip_prefix(&scenarios).unwrap().to_str().unwrap();
        let is_listed = LIVE.contains(&file) || SIMULATED.iter().any(|(own, _)| *own == file);
        assert_eq!(read(file)["monitors"].is_mapping(), is_listed, "{file}");
    }
}

#[test]
fn no_misspelt_monitor_of_a_simulated_system_passes_in_silence() {
    let mut silent = Vec::new();
    for (file, scenario) in SIMULATED {
        silent.extend(silent_misspellings(file, &["run", &format!("scenarios/{scenario}")]));
    }
    assert!(silent.is_empty(), "{}", silent.join("\n"));
}

#[test]
#[ignore = "needs paho-mqtt"]
fn no_misspelt_monitor_of_a_real_program_passes_in_silence() {
    let (folder, mut silent) = (project_copy(), Vec::new());
    for file in LIVE {
        let (scenario, trace) = (format!("scenarios/{file}"), folder.path().join("trace.jsonl"));
        // With its faults, this one shows a bug that its monitor catches.
        let flags: &[&str] = if file.contains("double-booking") { &["--no-faults"] } else { &[] };
        folder.mqrig(&[&["run", &scenario, "--trace", "trace.jsonl"], flags].concat());
        silent.extend(silent_misspellings(file, &["check", &scenario, trace.to_str().unwrap()]));
    }
    assert!(silent.is_empty(), "{}", silent.join("\n"));
}
