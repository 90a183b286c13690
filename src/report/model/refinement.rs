//! Whether one model refines another: the actions that break it, a way to reach one, and what a test could see.

use serde_json::{Value as Json, json};

use super::{lines, listed, sequence};
use crate::lang::counted;
use crate::model::symbolic::{Refinement, SolverVerdict, Witness};

const WIDEST: usize = 100;

/// A long witness has a line for each run of one input.
fn witness_lines(label: &str, witness: &Witness) -> Vec<String> {
    let words = witness.words();
    let (opening, inputs) =
        (format!("  {label} of {}:", counted(words.len(), "step")), sequence(words.iter().map(String::as_str)));
    let mut text = vec![format!("{opening} {inputs}")];
    if inputs.len() > WIDEST {
        let runs = words.chunk_by(|a, b| a == b).map(|run| format!("    {}", sequence(run.iter().map(String::as_str))));
        text = [opening].into_iter().chain(runs).collect();
    }
    text.into_iter().chain([format!("  {}", witness.reason)]).collect()
}

pub(crate) fn text(implementation: &str, specification: &str, refinement: &Refinement) -> String {
    let Refinement { verdict, compares_states, changes, observed } = refinement;
    let word = verdict.holds().map_or("UNKNOWN", |holds| if holds { "HOLDS" } else { "FAILS" });
    let mut text = vec![format!("{word}  {implementation} refines {specification}")];
    let never = if verdict.holds() == Some(true) { ", none of which can be reached" } else { "" };
    text.extend(listed(changes.iter().map(|change| {
        let plural = if change.unsafe_states == "1" { "" } else { "s" };
        format!("  changed: `{}`, with {} unsafe state{plural}{never}", change.action, change.unsafe_states)
    })));
    match verdict {
        SolverVerdict::Holds => {}
        SolverVerdict::Fails(witness) => text.extend(witness_lines("witness", witness)),
        SolverVerdict::Unknown(reason) => text.push(format!("  {reason}")),
    }
    match observed {
        None => {}
        Some(SolverVerdict::Holds) => text.push("  no test can see a difference".into()),
        Some(SolverVerdict::Fails(witness)) => text.extend(witness_lines("a test can see it, by a witness", witness)),
        Some(SolverVerdict::Unknown(reason)) => text.push(format!("  whether a test can see it is unknown: {reason}")),
    }
    if !compares_states && verdict.holds().is_some() {
        text.push(
            "  the two have different states, variables or timers, so only inputs and outputs were compared".into(),
        );
    }
    lines(text)
}

pub(crate) fn json(refinement: &Refinement) -> Json {
    let answer = |verdict: &SolverVerdict| json!({"holds": verdict.holds(), "witness": verdict.witness().map(Witness::words).unwrap_or_default(), "reason": verdict.reason()});
    let changes = refinement.changes.iter().map(|it| json!({"action": it.action, "unsafe_states": it.unsafe_states}));
    let mut json = answer(&refinement.verdict);
    json["relation"] = "refines".into();
    json["status"] = refinement.verdict.holds().map_or("unknown", |holds| if holds { "holds" } else { "fails" }).into();
    json["compares_states"] = refinement.compares_states.into();
    json["changes"] = changes.collect();
    json["outputs"] = refinement.observed.as_ref().map(answer).into();
    json
}
