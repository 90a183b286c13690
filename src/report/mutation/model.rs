//! A model's mutants by operator, the suites by size and score, and the mutants that are left.

use serde::Serialize;
use serde_json::json;

use crate::judge::mutation::Status::{Equivalent, Killed, Marked, Survived, Unknown};
use crate::judge::mutation::{Findings, Record, Status, SuiteSize};
use crate::lang::counted;
use crate::report::model::{lines, listed, sequence};

#[derive(Serialize)]
struct StudyJson<'s> {
    score: f64,
    sampled: bool,
    suites: Vec<serde_json::Value>,
    mutants: Vec<MutantJson<'s>>,
}

#[derive(Serialize)]
struct MutantJson<'m> {
    id: &'m str,
    operator: &'m str,
    status: Status,
    witness: &'m Option<Vec<smol_str::SmolStr>>,
    killed_by: &'m [Option<usize>],
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: &'m Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'m str,
    #[serde(skip_serializing_if = "String::is_empty")]
    place: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    refines: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    by_chance: bool,
}

/// A mutant of a model's arcs has only its id to describe it.
fn edits_text(mutant: &Record) -> bool {
    !mutant.description.is_empty()
}

/// Each suite, with how many mutants it kills.
fn suites(findings: &Findings) -> impl Iterator<Item = (&SuiteSize, usize)> {
    let kills = move |suite: usize| findings.count(None, |mutant| mutant.model.killing_tests[suite].is_some());
    findings.model.suites.iter().zip((0..).map(kills))
}

/// Rounded down, so that only a full score reads as one.
fn percent(score: f64) -> String {
    format!("{:.1}%", (score * 10.0).floor() / 10.0)
}

fn table(findings: &Findings) -> Vec<String> {
    let is_decided_by_solver = findings.mutants.iter().any(edits_text);
    let mut statuses = vec![Killed, Survived, Equivalent];
    if is_decided_by_solver {
        statuses.push(Unknown);
    }
    if findings.with_status(Marked).next().is_some() {
        statuses.push(Marked);
    }
    let line = |name: &str, all: String, cell: &dyn Fn(Status) -> String| {
        let cells = statuses.iter().map(|status| format!("{:>1$}", cell(*status), (status.word().len() + 2).max(9)));
        format!("{name:22}{all:>9}{}", cells.collect::<String>())
    };
    let mut text = vec![line("operator", "mutants".into(), &|status| status.word().into())];
    for operator in findings.model.operators.iter().map(Some).chain([None]) {
        let own = findings.mutants.iter().filter(|mutant| operator.is_none_or(|operator| mutant.operator == *operator));
        let count = |status| own.clone().filter(|mutant| mutant.status == status).count().to_string();
        text.push(line(operator.map_or("all", String::as_str), own.clone().count().to_string(), &count));
    }
    if is_decided_by_solver {
        let unrefined = findings.mutants.iter().filter(|mutant| mutant.model.refines == Some(false));
        let hidden = unrefined.clone().filter(|mutant| mutant.status == Equivalent).count();
        text.push(format!("{} do not refine the model; in {hidden} of those, no test can see it", unrefined.count()));
    }
    text
}

pub(crate) fn text(findings: &Findings) -> String {
    let mut text = table(findings);
    if !findings.model.suites.is_empty() {
        text.push(String::new());
        text.push(format!("{:>8}{:>10}{:>9}{:>8}  suite", "tests", "inputs", "killed", "score"));
    }
    for (SuiteSize { name, tests, symbols }, killed) in suites(findings) {
        text.push(format!("{tests:8}{symbols:10}{killed:9}{:>8}  {name}", percent(findings.model_score(killed))));
    }
    text.extend(chances(findings));
    text.extend(leftovers(findings, &[Survived, Unknown, Equivalent]));
    lines(text)
}

pub(in crate::report) fn chances(findings: &Findings) -> Option<String> {
    let count = findings.count(None, |mutant| mutant.model.by_chance);
    (count > 0)
        .then(|| format!("{} can pass too, by choosing another branch of `either:`", counted(count, "killed mutant")))
}

pub(in crate::report) fn leftovers(findings: &Findings, statuses: &[Status]) -> Vec<String> {
    let mut text = Vec::new();
    for status in statuses {
        let is_listed = |mutant: &&Record| *status != Equivalent || edits_text(mutant);
        let mutants: Vec<&Record> = findings.with_status(*status).filter(is_listed).collect();
        let heading = match status {
            _ if mutants.is_empty() => continue,
            Survived => format!("{}, each with the inputs that would kill it:", counted(mutants.len(), "survivor")),
            _ => format!("{} {}:", mutants.len(), status.word()),
        };
        text.extend([String::new(), heading]);
        text.extend(listed(mutants.iter().map(|mutant| {
            let inputs = mutant.witness.as_ref().map(|inputs| sequence(inputs.iter().map(|input| input.as_str())));
            let last = inputs.map(|inputs| format!("<-  {inputs}")).or(mutant.reason.clone()).unwrap_or_default();
            let parts = [&mutant.id, &mutant.place(), &mutant.description, &last];
            parts.iter().filter(|part| !part.is_empty()).map(|part| format!("  {part}")).collect()
        })));
    }
    text
}

pub(crate) fn json(findings: &Findings) -> impl Serialize {
    let suite = |(SuiteSize { name, tests, symbols }, killed): (&SuiteSize, usize)| json!({"name": name, "tests": tests, "symbols": symbols, "killed": killed, "score": findings.model_score(killed)});
    let mutants = findings.mutants.iter().map(|mutant| MutantJson {
        id: &mutant.id,
        operator: &mutant.operator,
        status: mutant.status,
        witness: &mutant.witness,
        killed_by: &mutant.model.killing_tests,
        reason: &mutant.reason,
        description: &mutant.description,
        place: mutant.place(),
        refines: mutant.model.refines,
        by_chance: mutant.model.by_chance,
    });
    StudyJson {
        score: findings.model_score(findings.with_status(Killed).count()),
        sampled: findings.model.is_sample,
        suites: suites(findings).map(suite).collect(),
        mutants: mutants.collect(),
    }
}
