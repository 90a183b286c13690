//! A model's mutants by operator, the suites by size and score, and the survivors.

use serde::Serialize;
use serde_json::json;

use super::{lines, listed, sequence};
use crate::automaton::Automaton;
use crate::generate::{Operator, Status, Study, Suite};
use crate::text::counted;

#[derive(Serialize)]
struct Mutant<'m> {
    id: &'m str,
    operator: String,
    status: &'static str,
    witness: Option<Vec<&'m str>>,
    /// For each suite, the number of a test that kills it, from 1.
    killed_by: Vec<Option<usize>>,
}

#[derive(Serialize)]
struct Document<'d> {
    score: f64,
    sampled: bool,
    suites: Vec<serde_json::Value>,
    mutants: Vec<Mutant<'d>>,
}

fn names<'a>(automaton: &'a Automaton, word: &[usize]) -> Vec<&'a str> {
    word.iter().map(|input| automaton.inputs[*input].name.as_str()).collect()
}

/// Rounded down, so that only a full score reads as one.
fn percent(score: f64) -> String {
    format!("{:.1}%", (score * 10.0).floor() / 10.0)
}

pub(crate) fn text(automaton: &Automaton, operators: &[Operator], suites: &[Suite], study: &Study) -> String {
    let mut text =
        vec![format!("{:22}{:>9}{:>9}{:>10}{:>12}", "operator", "mutants", "killed", "survived", "equivalent")];
    for operator in operators.iter().map(Some).chain([None]) {
        let own = study.mutants.iter().filter(|mutant| operator.is_none_or(|operator| mutant.operator == *operator));
        let count = |status| own.clone().filter(|mutant| mutant.status() == status).count();
        let [killed, survived, equivalent] = [Status::Killed, Status::Survived, Status::Equivalent].map(count);
        let name = operator.map_or("all".into(), |operator| operator.word());
        text.push(format!("{name:22}{:9}{killed:9}{survived:10}{equivalent:12}", killed + survived + equivalent));
    }
    if !suites.is_empty() {
        text.push(String::new());
        text.push(format!("{:>8}{:>10}{:>9}{:>8}  suite", "tests", "inputs", "killed", "score"));
    }
    for (at, suite) in suites.iter().enumerate() {
        let (killed, name) = (study.killed_by(at), &suite.name);
        let score = percent(study.score(killed));
        text.push(format!("{:8}{:10}{killed:9}{score:>8}  {name}", suite.tests.len(), suite.symbols()));
    }
    let survivors: Vec<_> = study.mutants.iter().filter(|mutant| mutant.status() == Status::Survived).collect();
    if !survivors.is_empty() {
        text.extend([
            String::new(),
            format!("{}, each with the inputs that would kill it:", counted(survivors.len(), "survivor")),
        ]);
    }
    text.extend(listed(survivors.iter().map(|mutant| {
        format!("  {}  <-  {}", mutant.id, sequence(names(automaton, mutant.witness.as_deref().unwrap_or_default())))
    })));
    lines(text)
}

pub(crate) fn json<'a>(automaton: &'a Automaton, suites: &[Suite], study: &'a Study) -> impl Serialize + 'a {
    let suite = |(at, suite): (usize, &Suite)| {
        let (tests, killed) = (suite.tests.len(), study.killed_by(at));
        json!({"name": suite.name, "tests": tests, "symbols": suite.symbols(), "killed": killed, "score": study.score(killed)})
    };
    let mutants = study.mutants.iter().map(|mutant| Mutant {
        id: &mutant.id,
        operator: mutant.operator.word(),
        status: match mutant.status() {
            Status::Killed => "killed",
            Status::Survived => "survived",
            Status::Equivalent => "equivalent",
        },
        witness: mutant.witness.as_ref().map(|word| names(automaton, word)),
        killed_by: mutant.killers.iter().map(|test| test.map(|test| test + 1)).collect(),
    });
    Document {
        score: study.score(study.count(Status::Killed)),
        sampled: study.is_sample,
        suites: suites.iter().enumerate().map(suite).collect(),
        mutants: mutants.collect(),
    }
}
