//! A model's states and transitions as a Graphviz or a Mermaid diagram.

use crate::lang::printable;
use crate::model::Automaton;

pub(crate) fn dot(automaton: &Automaton) -> String {
    let quoted = |text: &str| format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\""));
    let diagram = &automaton.diagram;
    let mut text = format!("digraph {} {{\n  __start0 [label=\"\", shape=none];\n", quoted(&automaton.name));
    for (number, name) in state_labels(automaton).iter().enumerate() {
        text += &format!("  s{number} [label={}];\n", quoted(name));
    }
    text += &format!("  __start0 -> s{};\n", automaton.states[automaton.start].drawn);
    for arrow in &diagram.arrows {
        text += &format!("  s{} -> s{} [label={}];\n", arrow.from, arrow.to, quoted(&arrow.caption));
    }
    text + "}\n"
}

pub(crate) fn mermaid(automaton: &Automaton) -> String {
    let diagram = &automaton.diagram;
    let mut text = String::from("stateDiagram-v2\n");
    for (number, name) in state_labels(automaton).iter().enumerate() {
        text += &format!("  state \"{}\" as s{number}\n", escaped(name));
    }
    text += &format!("  [*] --> s{}\n", automaton.states[automaton.start].drawn);
    for arrow in &diagram.arrows {
        text += &format!("  s{} --> s{}: {}\n", arrow.from, arrow.to, escaped(&arrow.caption));
    }
    text
}

fn state_labels(automaton: &Automaton) -> Vec<String> {
    let mut labels = automaton.diagram.states.clone();
    for (label, output) in labels.iter_mut().zip(&automaton.diagram.state_outputs) {
        *label = if output.is_empty() { format!("{label} |") } else { format!("{label} / {output}") };
    }
    labels
}

/// Mermaid reads markup, directives and statement ends in a label, but not in an entity code.
fn escaped(text: &str) -> String {
    let spell = |c: char| match c {
        _ if c.is_alphanumeric() || " _/+=.,?!()".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    let spelt: String = printable(text).chars().map(spell).collect();
    // A line that holds `direction` and then `LR` or the like is taken for a statement wherever it stands.
    if spelt.is_empty() { "#32;".into() } else { spelt.replace("direction ", "direction#32;") }
}
