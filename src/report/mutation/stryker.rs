//! A study in version 2 of the Stryker project's mutation-report schema, which its viewer and dashboard read.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::judge::mutation::{Findings, Location, Record, Status};
use crate::lang::Result;

/// Every mutant needs a place in a file, so those that have none each get a line of this one.
const UNPLACED: &str = "network";

pub(crate) fn findings(findings: &Findings) -> Result<String> {
    let mut files: BTreeMap<&str, (String, Vec<Json>)> = BTreeMap::new();
    let mut tests: BTreeMap<&str, BTreeMap<String, String>> = BTreeMap::new();
    for mutant in &findings.mutants {
        let name = mutant.location.as_ref().map_or(UNPLACED, |location| &location.file);
        let (source, mutants) =
            files.entry(name).or_insert_with(|| (findings.sources.get(name).cloned().unwrap_or_default(), Vec::new()));
        let Location { start, end, replacement, .. } = mutant.location.clone().unwrap_or_else(|| {
            *source += &format!("{}\n", mutant.description);
            let (line, replacement) = (mutants.len() + 1, mutant.description.clone());
            let end = (line, replacement.chars().count() + 1);
            Location { file: String::new(), start: (line, 1), end, replacement }
        });
        let mut killers = Vec::new();
        for catch in &mutant.caught {
            let scenario = &findings.scenarios[catch.scenario];
            for (judge, name) in catch.by.iter() {
                let id = format!("{}/{}/{name}", catch.scenario, judge.word());
                let title = format!("{}: {} {name}", scenario.name, judge.word());
                tests.entry(&scenario.file).or_default().insert(id.clone(), title);
                killers.push(id);
            }
        }
        let position = |(line, column)| json!({"line": line, "column": column});
        mutants.push(json!({
            "id": mutant.id,
            "mutatorName": mutant.operator,
            "description": mutant.description,
            "replacement": replacement,
            "location": {"start": position(start), "end": position(end)},
            "status": status(mutant),
            "statusReason": mutant.why().unwrap_or_default(),
            "killedBy": killers,
        }));
    }
    let listed = |tests: BTreeMap<String, String>| {
        tests.into_iter().map(|(id, name)| json!({"id": id, "name": name})).collect::<Json>()
    };
    let report = json!({
        "schemaVersion": "2",
        "thresholds": {"high": 80, "low": 60},
        "framework": {"name": "mqrig", "version": env!("CARGO_PKG_VERSION")},
        "files": files.into_iter().map(|(name, (source, mutants))| (name, json!({"language": language(name), "source": source, "mutants": mutants}))).collect::<Json>(),
        "testFiles": tests.into_iter().map(|(file, tests)| (file, json!({"tests": listed(tests)}))).collect::<Json>(),
    });
    Ok(format!("{report:#}\n"))
}

/// By which its viewer colours a file.
fn language(file: &str) -> &str {
    match std::path::Path::new(file).extension().and_then(|ending| ending.to_str()) {
        Some("py") => "python",
        Some("js" | "mjs" | "cjs") => "javascript",
        Some("yml") | None => "yaml",
        Some(ending) => ending,
    }
}

/// Stryker scores a `Timeout` as a kill, so a loop is a `RuntimeError`, which like ours counts for nothing.
fn status(mutant: &Record) -> &'static str {
    match mutant.status {
        _ if mutant.crash.is_some() => "RuntimeError",
        Status::Killed => "Killed",
        Status::Survived | Status::Unknown => "Survived",
        Status::Equivalent | Status::Marked => "Ignored",
    }
}
