//! A suite of tests, as a summary and in the JSON form that is also read back.

use serde_json::{Value as Json, json};

use super::{coverage_json, coverage_lines, lines, listed, sequence};
use crate::judge::mutation::{Findings, Status};
use crate::lang::{counted, printable_json, shorten};
use crate::model::Automaton;
use crate::model::conform::Tree;
use crate::model::generate::{Suite, VERSION};
use crate::model::symbolic::Response;
use crate::model::symbolic::suite::{AdaptiveStep, AdaptiveTest};
use crate::report::mutation::model::{chances, leftovers};

fn test_line(at: usize, inputs: usize, steps: &str) -> String {
    format!("{:4}  {:>10}  {}", at + 1, counted(inputs, "input"), shorten(steps, 100))
}

pub(crate) fn text(automaton: &Automaton, suite: &Suite) -> String {
    let line = |(at, test): (usize, &Vec<usize>)| {
        let steps = if automaton.diagram.cases.is_empty() || automaton.diagram.arrows.is_empty() {
            sequence(test.iter().map(|edge| automaton.input_name(&automaton.edges[*edge])))
        } else {
            automaton.path(test).fold("start".to_owned(), |path, at| path + " -> " + &automaton.diagram.states[at])
        };
        test_line(at, test.len(), &steps)
    };
    let total =
        format!("{}: {}, {}", suite.name, counted(suite.tests.len(), "test"), counted(suite.symbols(), "input"));
    let tests = listed(suite.tests.iter().enumerate().map(line));
    lines(tests.chain([total]).chain(coverage_lines(automaton, &suite.coverage(automaton))))
}

fn escaped(json: &Json) -> String {
    printable_json(json.to_string())
}

/// One line for each field of `head`, and one for each test.
fn document<T>(model: &str, head: Json, tests: &[T], write: impl Fn(&T, &mut String)) -> String {
    let mut text = format!("{{\n  \"mqrig_tests\": {VERSION},\n  \"model\": {},\n", escaped(&json!(model)));
    for (key, value) in head.as_object().into_iter().flatten() {
        text += &format!("  \"{key}\": {},\n", escaped(value));
    }
    text += "  \"tests\": [";
    for (at, test) in tests.iter().enumerate() {
        text += if at == 0 { "\n    " } else { ",\n    " };
        write(test, &mut text);
    }
    text + "\n  ]\n}\n"
}

/// Each word is spelt once and then copied, since a suite may have millions.
pub(crate) fn json(automaton: &Automaton, suite: &Suite) -> String {
    fn list(text: &mut String, opening: &str, words: &[String], numbers: impl Iterator<Item = usize>) {
        *text += opening;
        for (at, number) in numbers.enumerate() {
            if at > 0 {
                text.push(',');
            }
            *text += &words[number];
        }
    }
    let edges = automaton.edges.iter();
    let inputs: Vec<String> = edges.clone().map(|edge| escaped(&json!(automaton.input_name(edge)))).collect();
    let outputs: Vec<String> = edges.map(|edge| escaped(&json!(automaton.spell(&edge.outputs)))).collect();
    let states: Vec<String> = automaton.diagram.states.iter().map(|name| escaped(&json!(name))).collect();
    let head = json!({
        "method": suite.name,
        "truncated": suite.is_cut || automaton.cut.is_some(),
        "coverage": coverage_json(automaton, &suite.coverage(automaton)),
    });
    document(&automaton.name, head, &suite.tests, |test, text| {
        list(text, "{\"inputs\":[", &inputs, test.iter().copied());
        list(text, "],\"outputs\":[", &outputs, test.iter().copied());
        list(text, "],\"path\":[", &states, automaton.path(test));
        *text += "]}";
    })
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
        if give.is_none() {
            text.push(format!("{pad}hear {}, or fail", names.join(" or ")));
        }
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

pub(crate) fn trees_json(automaton: &Automaton, trees: &[Tree]) -> String {
    fn node(tree: &Tree) -> Json {
        let Tree::Node { give, on } = tree else { return json!("pass") };
        let on: Json = on.iter().map(|(output, next)| (output.clone(), node(next))).collect();
        match give {
            Some((input, next)) => json!({"give": input, "then": node(next), "on": on, "otherwise": "fail"}),
            None => json!({"on": on, "otherwise": "fail"}),
        }
    }
    document(&automaton.name, json!({"method": "ioco", "truncated": automaton.cut.is_some()}), trees, |tree, text| {
        let (inputs, outputs) = tree.main_line();
        *text += &escaped(&json!({"inputs": inputs, "outputs": outputs, "tree": node(tree)}));
    })
}

/// `findings` scores these tests, and no others.
pub(crate) fn adaptive_text(tests: &[AdaptiveTest], findings: &Findings) -> String {
    let line = |(at, test): (usize, &AdaptiveTest)| {
        let inputs: Vec<String> = test.steps.iter().map(|step| step.input.to_string()).collect();
        test_line(at, inputs.len(), &sequence(inputs.iter().map(String::as_str)))
    };
    let [killed, equivalent] = [Status::Killed, Status::Equivalent].map(|status| findings.with_status(status).count());
    let mutants = counted(findings.mutants.len(), "mutant");
    let totals = [
        format!("mutants: {}, {}", counted(tests.len(), "test"), counted(findings.model.suites[0].symbols, "input")),
        format!("they kill {killed} of {mutants}, and {equivalent} are proved equivalent"),
    ];
    let left = chances(findings).into_iter().chain(leftovers(findings, &[Status::Survived, Status::Unknown]));
    lines(listed(tests.iter().enumerate().map(line)).chain(totals).chain(left))
}

pub(crate) fn adaptive_json(model: &str, tests: &[AdaptiveTest], findings: &Findings) -> String {
    let mutants = [Status::Killed, Status::Survived, Status::Equivalent, Status::Unknown]
        .map(|it| (it.word(), findings.with_status(it).count()));
    let head = json!({"method": "mutants", "truncated": findings.model.is_sample, "mutants": Json::from_iter(mutants)});
    document(model, head, tests, |test, text| {
        let each = |part: &dyn Fn(&AdaptiveStep) -> Json| test.steps.iter().map(part).collect::<Json>();
        let words = |responses: &[Response]| responses.iter().map(Response::words).collect::<Json>();
        *text += &escaped(&json!({
            "inputs": each(&|step| step.input.to_string().into()),
            "outputs": each(&|step| step.onward[0].words().into()),
            "allowed": each(&|step| words(&step.onward)),
            "inconclusive": each(&|step| words(&step.inconclusive)),
        }));
    })
}
