//! What a walk found, and the choices that a person has at each step of one.

use serde_json::{Value as Json, json};

use super::{MOST_LISTED, coverage_json, coverage_lines, lines, sequence};
use crate::judge::{Judgement, Verdict};
use crate::lang::counted;
use crate::model::Automaton;
use crate::model::conform::{QUIESCENCE, Walk, WalkStep};
use crate::report::plain::label;

fn word(automaton: &Automaton, step: &WalkStep) -> String {
    match step {
        WalkStep::Input(input) => format!("?{}", automaton.inputs[*input].name),
        WalkStep::Output(text) => format!("!{text}"),
        WalkStep::Quiescence => QUIESCENCE.into(),
    }
}

/// `monitors` are those of the scenario that failed. `again` is the command that repeats the walk.
pub(crate) fn text(
    automaton: &Automaton,
    walk: &Walk,
    verdict: Verdict,
    monitors: &[Judgement],
    again: &str,
) -> String {
    let mut text = vec![format!(
        "{}  {}: {}, {} and {} in {}",
        label(verdict),
        automaton.name,
        counted(walk.inputs, "input"),
        counted(walk.outputs, "output"),
        counted(walk.quiescences, "silence"),
        counted(walk.runs, "run")
    )];
    if let Some(failure) = &walk.failure {
        let runs: Vec<&[WalkStep]> = walk.trace.chunk_by(|a, b| a == b).collect();
        let (earlier, latest) = runs.split_at(runs.len().saturating_sub(MOST_LISTED));
        if !earlier.is_empty() {
            text.push("  ...".into());
        }
        for run in latest {
            text.push(format!("  {}", sequence(vec![word(automaton, &run[0]).as_str(); run.len()])));
        }
        let states: Vec<&str> = failure.states.iter().take(MOST_LISTED).map(String::as_str).collect();
        text.push(format!("  in {}, the model allows only {}", states.join(" or "), failure.allowed.join(" or ")));
    }
    text.extend(monitors.iter().map(|monitor| format!("  monitor `{}` failed: {}", monitor.name, monitor.reason)));
    if verdict == Verdict::Fail {
        text.push(format!("  again: {again}"));
    }
    let shown = if walk.failure.is_some() { 1 } else { usize::MAX };
    lines(text.into_iter().chain(coverage_lines(automaton, &walk.coverage).into_iter().take(shown)))
}

pub(crate) fn json(automaton: &Automaton, walk: &Walk, verdict: Verdict, monitors: &[Judgement], again: &str) -> Json {
    let failure = walk.failure.as_ref().map(|failure| {
        let trace: Vec<String> = walk.trace.iter().map(|step| word(automaton, step)).collect();
        json!({"trace": trace, "states": failure.states, "allowed": failure.allowed})
    });
    json!({
        "verdict": verdict,
        "runs": walk.runs,
        "inputs": walk.inputs,
        "outputs": walk.outputs,
        "quiescences": walk.quiescences,
        "coverage": coverage_json(automaton, &walk.coverage),
        "failure": failure,
        "failed_monitors": monitors.iter().map(|it| json!({"name": it.name, "reason": it.reason})).collect::<Vec<_>>(),
        "again": again,
    })
}

pub(crate) fn menu(automaton: &Automaton, state: usize) -> String {
    let choices = automaton.leaving(state).enumerate().map(|(at, (_, edge))| {
        format!("  {:2}  {}  ->  {}", at + 1, automaton.label(edge), automaton.states[edge.to].name)
    });
    lines(std::iter::once(format!("in {}", automaton.states[state].name)).chain(choices))
}
