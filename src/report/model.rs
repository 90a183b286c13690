//! What the `model` commands found, as text and as JSON.

pub(crate) mod draw;
pub(crate) mod refinement;
pub(crate) mod suite;
pub(crate) mod template;
pub(crate) mod walk;

use serde_json::{Value as Json, json};

use crate::lang::{counted, printable};
use crate::model::conform::{Comparison, Counterexample};
use crate::model::{Arrow, Automaton, AutomatonProperties, Coverage, PropertyAnswer, Symbol};

/// How much of a long list is printed. JSON has the whole.
const MOST_LISTED: usize = 20;

/// Users' text is in most of them, so all are made safe to print.
pub(super) fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(line.trim_end()).into_owned() + "\n").collect()
}

pub(super) fn listed(items: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = items.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
    items.take(MOST_LISTED).chain(more.map(|more| format!("  ... and {more} more, which --json lists")))
}

/// With each run of one word written once.
pub(super) fn sequence<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    let words: Vec<&str> = words.into_iter().collect();
    let runs = words.chunk_by(|a, b| a == b).map(|run| match run.len() {
        1 => run[0].to_owned(),
        count => format!("{} x{count}", run[0]),
    });
    runs.collect::<Vec<_>>().join(", ")
}

fn answers(properties: &AutomatonProperties) -> [(&'static str, &PropertyAnswer); 5] {
    [
        ("complete", &properties.complete),
        ("deterministic", &properties.deterministic),
        ("minimal", &properties.minimal),
        ("reachable", &properties.reachable),
        ("strongly_connected", &properties.strongly_connected),
    ]
}

pub(crate) fn info(automaton: &Automaton, properties: &AutomatonProperties) -> String {
    let Automaton { name, diagram, inputs, outputs, states, .. } = automaton;
    let mut sizes = vec![counted(diagram.states.len(), "state"), counted(diagram.arrows.len(), "transition")];
    if inputs.iter().any(Symbol::is_plain) {
        sizes.push(counted(inputs.len() + outputs.len(), "action"));
    } else {
        sizes.extend([counted(inputs.len(), "input"), counted(outputs.len(), "output")]);
    }
    let mut text = vec![format!("{name}: {}", sizes.join(", "))];
    if let Some(cut) = &automaton.cut {
        text.push(cut.why.clone());
    } else if states.len() > diagram.states.len() {
        text.push(format!("with its variables and timers, it unfolds into {}", counted(states.len(), "state")));
    }
    for (property, answer) in answers(properties) {
        let answer = match answer {
            PropertyAnswer::Yes => "yes".into(),
            PropertyAnswer::No(witness) => format!("no: {witness}"),
            PropertyAnswer::Undecided => "undecided".into(),
        };
        text.push(format!("  {:18}  {answer}", property.replace('_', " ")));
    }
    if automaton.cut.is_some() {
        text.push("to decide every property, bound each variable, or raise `--max-states`".into());
    }
    if automaton.sampled {
        text.push("these inputs stand for all the others:".into());
        text.extend(listed(inputs.iter().map(|input| format!("  {}", input.name))));
    }
    lines(text)
}

pub(crate) fn info_json(automaton: &Automaton, properties: &AutomatonProperties) -> Json {
    let mut json = json!({
        "name": automaton.name,
        "states": automaton.diagram.states.len(),
        "inputs": automaton.inputs.len(),
        "outputs": automaton.outputs.len(),
        "transitions": automaton.diagram.arrows.len(),
        "unfolded_states": automaton.states.len(),
        "input_names": automaton.inputs.iter().map(|input| &input.name).collect::<Vec<_>>(),
        "sampled_inputs": automaton.sampled,
        "truncated": automaton.cut.is_some(),
        "witnesses": {},
    });
    let mut undecided = Vec::new();
    for (property, answer) in answers(properties) {
        json[property] = match answer {
            PropertyAnswer::Yes => true.into(),
            PropertyAnswer::No(witness) => {
                json["witnesses"][property] = json!(witness);
                false.into()
            }
            PropertyAnswer::Undecided => {
                undecided.push(property);
                Json::Null
            }
        };
    }
    json["undecided"] = undecided.into();
    json
}

pub(crate) fn comparison(implementation: &Automaton, specification: &Automaton, comparison: &Comparison) -> String {
    let claim = format!("{} {} {}", implementation.file, comparison.relation.word(), specification.file);
    lines(match &comparison.difference {
        None if implementation.sampled || specification.sampled => {
            let inputs = counted(specification.inputs.len(), "input");
            vec![format!("HOLDS  {claim}"), format!("  over {inputs} chosen at the boundaries of both")]
        }
        None => vec![format!("HOLDS  {claim}")],
        Some(Counterexample { witness, reason }) if witness.is_empty() => {
            vec![format!("FAILS  {claim}"), format!("  {reason}")]
        }
        Some(Counterexample { witness, reason }) => {
            let (steps, words) = (counted(witness.len(), "step"), sequence(witness.iter().map(String::as_str)));
            vec![format!("FAILS  {claim}"), format!("  witness of {steps}: {words}"), format!("  {reason}")]
        }
    })
}

pub(crate) fn comparison_json(implementation: &Automaton, specification: &Automaton, comparison: &Comparison) -> Json {
    let difference = comparison.difference.as_ref();
    let mut json = json!({
        "holds": difference.is_none(),
        "witness": difference.map_or(&[][..], |difference| &difference.witness),
        "relation": comparison.relation.word(),
        "reason": difference.map(|difference| &difference.reason),
        "sampled_inputs": implementation.sampled || specification.sampled,
    });
    if comparison.relation == crate::model::conform::Relation::Ioco {
        json["input_enabled"] = comparison.refusal.is_none().into();
    }
    json
}

/// The goals of one kind.
struct GoalTally {
    kind: &'static str,
    total: usize,
    missed: Vec<String>,
}

fn tallies(automaton: &Automaton, coverage: &Coverage) -> [GoalTally; 3] {
    let diagram = &automaton.diagram;
    let mut tallies =
        ["transitions", "updates", "boundaries"].map(|kind| GoalTally { kind, total: 0, missed: Vec::new() });
    for (goal, is_met) in coverage.0.iter().enumerate() {
        let case = goal.checked_sub(diagram.arrows.len()).map(|case| &diagram.cases[case]);
        let tally = &mut tallies[case.map_or(0, |case| 1 + usize::from(case.is_boundary))];
        tally.total += 1;
        match case {
            _ if *is_met => {}
            Some(case) => tally.missed.push(case.label.clone()),
            None => {
                let Arrow { from, label, to, .. } = &diagram.arrows[goal];
                tally.missed.push(format!("{} -> {}: {label}", diagram.states[*from], diagram.states[*to]));
            }
        }
    }
    tallies
}

fn coverage_lines(automaton: &Automaton, coverage: &Coverage) -> Vec<String> {
    let tallies = tallies(automaton, coverage);
    let shares = tallies.iter().filter(|tally| tally.total > 0 || tally.kind == "transitions");
    let shares = shares.map(|GoalTally { kind, total, missed }| format!("{} of {total} {kind}", total - missed.len()));
    let missed: Vec<String> =
        tallies.iter().flat_map(|it| &it.missed).map(|goal| format!("  missed  {goal}")).collect();
    let summary = format!("covered {}", shares.collect::<Vec<_>>().join(", "));
    std::iter::once(summary).chain(listed(missed.into_iter())).collect()
}

fn coverage_json(automaton: &Automaton, coverage: &Coverage) -> Json {
    let entry = |GoalTally { kind, total, missed }| {
        (kind.to_owned(), json!({"covered": total - missed.len(), "total": total, "missed": missed}))
    };
    Json::Object(tallies(automaton, coverage).into_iter().map(entry).collect())
}
