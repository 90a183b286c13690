//! A model's mutants by operator, the suites by size and score, and the mutants that are left.

use serde::Serialize;
use serde_json::json;

use super::{lines, listed, sequence};
use crate::judge::mutation::Status;
use crate::judge::mutation::Status::{Equivalent, Killed, Marked, Survived, Unknown};
use crate::lang::counted;
use crate::model::generate::{Entrant, Row, Scorecard};

#[derive(Serialize)]
struct Document<'d> {
    score: f64,
    sampled: bool,
    suites: Vec<serde_json::Value>,
    mutants: &'d [Row<'d>],
}

/// Rounded down, so that only a full score reads as one.
fn percent(score: f64) -> String {
    format!("{:.1}%", (score * 10.0).floor() / 10.0)
}

fn table(card: &Scorecard) -> Vec<String> {
    let is_decided_by_solver = card.mutants.iter().any(|mutant| mutant.description.is_some());
    let mut statuses = vec![Killed, Survived, Equivalent];
    statuses
        .extend(is_decided_by_solver.then_some(Unknown).into_iter().chain((card.count(Marked) > 0).then_some(Marked)));
    let line = |name: &str, all: String, cell: &dyn Fn(Status) -> String| {
        let cells = statuses.iter().map(|status| format!("{:>1$}", cell(*status), (status.word().len() + 2).max(9)));
        format!("{name:22}{all:>9}{}", cells.collect::<String>())
    };
    let mut text = vec![line("operator", "mutants".into(), &|status| status.word().into())];
    for operator in card.operators.iter().map(Some).chain([None]) {
        let own = card.mutants.iter().filter(|mutant| operator.is_none_or(|operator| mutant.operator == *operator));
        let count = |status| own.clone().filter(|mutant| mutant.status == status).count().to_string();
        text.push(line(operator.map_or("all", String::as_str), own.clone().count().to_string(), &count));
    }
    if is_decided_by_solver {
        let unrefined = card.mutants.iter().filter(|mutant| mutant.refines == Some(false));
        let hidden = unrefined.clone().filter(|mutant| mutant.status == Equivalent).count();
        text.push(format!("{} do not refine the model; in {hidden} of those, no test can see it", unrefined.count()));
    }
    text
}

pub(crate) fn text(card: &Scorecard) -> String {
    let mut text = table(card);
    if !card.suites.is_empty() {
        text.push(String::new());
        text.push(format!("{:>8}{:>10}{:>9}{:>8}  suite", "tests", "inputs", "killed", "score"));
    }
    for (at, Entrant { name, tests, symbols }) in card.suites.iter().enumerate() {
        let killed = card.killed_by(at);
        text.push(format!("{tests:8}{symbols:10}{killed:9}{:>8}  {name}", percent(card.score(killed))));
    }
    text.extend(chances(card));
    text.extend(leftovers(card, &[Survived, Unknown, Equivalent]));
    lines(text)
}

pub(super) fn chances(card: &Scorecard) -> Option<String> {
    let count = card.mutants.iter().filter(|mutant| mutant.by_chance).count();
    (count > 0)
        .then(|| format!("{} can pass too, by choosing another branch of `either:`", counted(count, "killed mutant")))
}

pub(super) fn leftovers(card: &Scorecard, statuses: &[Status]) -> Vec<String> {
    let mut text = Vec::new();
    for status in statuses {
        let is_listed =
            |mutant: &&Row| mutant.status == *status && (*status != Equivalent || mutant.description.is_some());
        let mutants: Vec<&Row> = card.mutants.iter().filter(is_listed).collect();
        let heading = match status {
            _ if mutants.is_empty() => continue,
            Survived => format!("{}, each with the inputs that would kill it:", counted(mutants.len(), "survivor")),
            _ => format!("{} {}:", mutants.len(), status.word()),
        };
        text.extend([String::new(), heading]);
        text.extend(listed(mutants.iter().map(|mutant| {
            let witness = mutant.witness.as_ref().map(|inputs| format!("<-  {}", sequence(inputs.iter().copied())));
            let last = witness.as_deref().or(mutant.reason);
            [Some(mutant.id), mutant.place.as_deref(), mutant.description, last]
                .iter()
                .flatten()
                .map(|it| format!("  {it}"))
                .collect()
        })));
    }
    text
}

pub(crate) fn json<'c>(card: &'c Scorecard) -> impl Serialize + 'c {
    let suite = |(at, Entrant { name, tests, symbols }): (usize, &Entrant)| {
        let killed = card.killed_by(at);
        json!({"name": name, "tests": tests, "symbols": symbols, "killed": killed, "score": card.score(killed)})
    };
    Document {
        score: card.score(card.count(Killed)),
        sampled: card.is_sample,
        suites: card.suites.iter().enumerate().map(suite).collect(),
        mutants: &card.mutants,
    }
}
