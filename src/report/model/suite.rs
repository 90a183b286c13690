//! A suite of tests, as a summary and in the JSON form that is also read back.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{coverage_json, coverage_lines, lines, listed, sequence};
use crate::automaton::Automaton;
use crate::conform::Tree;
use crate::generate::{Suite, VERSION};
use crate::text::{counted, shorten};

/// Borrows its words, since a suite may have millions.
#[derive(Serialize)]
struct Document<'d, T> {
    mqrig_tests: u64,
    model: &'d str,
    method: &'d str,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<Json>,
    tests: Vec<T>,
}

#[derive(Serialize)]
struct Test<'t> {
    inputs: Vec<&'t str>,
    outputs: Vec<&'t str>,
    /// The start, and the state after each transition.
    path: Vec<&'t str>,
}

fn path<'a>(automaton: &'a Automaton, test: &[usize]) -> Vec<&'a str> {
    automaton.path(test).map(|state| automaton.diagram.states[state].as_str()).collect()
}

pub(crate) fn text(automaton: &Automaton, suite: &Suite) -> String {
    let line = |(at, test): (usize, &Vec<usize>)| {
        let steps = match automaton.diagram.cases.is_empty() {
            true => sequence(test.iter().map(|edge| automaton.input_name(&automaton.edges[*edge]))),
            false => format!("start -> {}", path(automaton, test).join(" -> ")),
        };
        format!("{:4}  {:>10}  {}", at + 1, counted(test.len(), "input"), shorten(&steps, 100))
    };
    let total =
        format!("{}: {}, {}", suite.name, counted(suite.tests.len(), "test"), counted(suite.symbols(), "input"));
    let tests = listed(suite.tests.iter().enumerate().map(line));
    lines(tests.chain([total]).chain(coverage_lines(automaton, &suite.coverage(automaton))))
}

/// The output of each edge as one text, for `json` to borrow.
pub(crate) fn answers(automaton: &Automaton) -> Vec<String> {
    automaton.edges.iter().map(|edge| automaton.spell(&edge.outputs)).collect()
}

pub(crate) fn json<'a>(automaton: &'a Automaton, suite: &'a Suite, answers: &'a [String]) -> impl Serialize + 'a {
    let test = |test: &Vec<usize>| Test {
        inputs: test.iter().map(|edge| automaton.input_name(&automaton.edges[*edge])).collect(),
        outputs: test.iter().map(|edge| answers[*edge].as_str()).collect(),
        path: path(automaton, test),
    };
    Document {
        mqrig_tests: VERSION,
        model: &automaton.name,
        method: &suite.name,
        truncated: suite.is_cut || automaton.cut.is_some(),
        coverage: Some(coverage_json(automaton, &suite.coverage(automaton))),
        tests: suite.tests.iter().map(test).collect(),
    }
}

pub(crate) fn trees_text(trees: &[Tree]) -> String {
    fn branches(tree: &Tree, indent: usize, text: &mut Vec<String>) {
        let pad = " ".repeat(indent);
        let Tree::Node { give, on } = tree else { return text.push(format!("{pad}pass")) };
        let names: Vec<&str> = on.iter().map(|(output, _)| output.as_str()).collect();
        if let (None, [(only, next)]) = (give, &on[..]) {
            text.push(format!("{pad}hear {only}, or fail"));
            return branches(next, indent, text);
        }
        text.extend(give.is_none().then(|| format!("{pad}hear {}, or fail", names.join(" or "))));
        for (output, next) in on {
            text.push(format!("{pad}on {output}{}:", if give.is_some() { " before the next input" } else { "" }));
            branches(next, indent + 2, text);
        }
        if let Some((input, next)) = give {
            text.push(format!("{pad}give {input}"));
            branches(next, indent, text);
        }
    }
    let mut text = Vec::new();
    for (at, tree) in trees.iter().enumerate() {
        text.push(format!("test {}", at + 1));
        branches(tree, 2, &mut text);
    }
    lines(text)
}

pub(crate) fn trees_json<'a>(automaton: &'a Automaton, trees: &[Tree]) -> impl Serialize + 'a {
    fn node(tree: &Tree) -> Json {
        let Tree::Node { give, on } = tree else { return json!("pass") };
        let on: Json = on.iter().map(|(output, next)| (output.clone(), node(next))).collect();
        match give {
            Some((input, next)) => json!({"give": input, "then": node(next), "on": on, "otherwise": "fail"}),
            None => json!({"on": on, "otherwise": "fail"}),
        }
    }
    let test = |tree: &Tree| {
        let (inputs, outputs) = tree.main_line();
        json!({"inputs": inputs, "outputs": outputs, "tree": node(tree)})
    };
    let (tests, truncated) = (trees.iter().map(test).collect(), automaton.cut.is_some());
    Document { mqrig_tests: VERSION, model: &automaton.name, method: "ioco", truncated, coverage: None, tests }
}
