//! Reading models and suites: the frozen samples, each property with its witness, and located errors.

use crate::rig::{Folder, Ran, mqrig};
use serde_json::json;

fn info(name: &str, text: &str) -> Ran {
    Folder::new().with(name, text).mqrig(&["model", "info", name])
}

fn dot(edges: &str) -> String {
    format!("digraph {{\n__start0 -> a\n{edges}\n}}\n")
}

fn graphwalker(guard: &str) -> String {
    let edge = json!({"id": "e", "sourceVertexId": "v", "targetVertexId": "v", "guard": guard, "actions": ["n++"]});
    let model = json!({"startElementId": "v", "actions": ["n = 0"], "vertices": [{"id": "v"}], "edges": [edge]});
    format!("{{\"models\":\n[{model}]}}")
}

#[test]
fn the_frozen_models_are_still_read() {
    for (file, sizes) in [
        ("turnstile.dot", [3, 2, 6, 3]),
        ("drinks.aut", [4, 1, 5, 4]),
        ("safe.json", [3, 3, 4, 5]),
        ("stairs.yaml", [2, 3, 2, 2]),
    ] {
        let info = mqrig(&["model", "info", &format!("tests/frozen/models/{file}"), "--json"]).exits(0).json();
        assert_eq!(["states", "inputs", "transitions", "unfolded_states"].map(|key| &info[key]), sizes, "{file}");
    }
}

#[test]
fn the_frozen_suite_is_still_read_and_gets_its_missing_outputs() {
    let words =
        ["model", "tests", "tests/frozen/models/turnstile.dot", "--from", "tests/frozen/models/suite.json", "--json"];
    let suite = mqrig(&words).exits(0).json();
    assert_eq!(
        (&suite["mqrig_tests"], &suite["tests"][1]["outputs"]),
        (&json!(1), &json!(["green", "green", "refund"]))
    );
}

#[test]
fn each_no_comes_with_a_witness() {
    let cases = [
        (r#"a -> b [label="i/x"]"#, "state `b` has no transition for `i`"),
        (r#"a -> b [label="i/x"]"#, "there is no way from `b` back to `a`"),
        (r#"a -> a [label="i/x"] a -> a [label="i/y"]"#, "state `a` has both `i / x` to `a` and `i / y` to `a`"),
        (r#"a -> b -> a [label="i/x"]"#, "states `a` and `b` behave alike"),
        (r#"a -> a [label="i/x"] b -> a [label="i/y"]"#, "state `b` cannot be reached"),
    ];
    for (edges, witness) in cases {
        info("m.dot", &dot(edges)).exits(0).says(&format!("no: {witness}"));
    }
}

#[test]
fn a_transition_whose_guard_never_holds_is_found() {
    let model = "mqrig: 1\nmachine:\n  states: [a]\n  vars: {n: 0}\n  rules:\n    - {action: go, if: n > 0, goto: a}\n";
    info("m.yaml", model).exits(0).says("`go [n > 0]` is never taken from state `a`");
}

#[test]
fn dot_may_have_comments_defaults_subgraphs_and_html_labels() {
    let edges =
        "/* c */ node [shape=circle]; rankdir=LR // c\nsubgraph s { a -> b [color=red, label=<i | j<br />x &amp; y>] }";
    let folder = Folder::new().with("m.dot", format!("\u{feff}{}", dot(edges).replace('\n', "\r\n")));
    let suite = folder.mqrig(&["model", "tests", "m.dot", "--method", "tour", "--json"]).exits(0).json();
    assert_eq!((&suite["tests"][1]["inputs"], &suite["tests"][1]["outputs"]), (&json!(["j"]), &json!(["x & y"])));
}

#[test]
fn graphwalker_models_meet_at_shared_states_and_share_only_global_variables() {
    let edge = |name, guard, action| json!({"id": name, "sourceVertexId": "v", "targetVertexId": "v", "guard": guard, "actions": [action]});
    let model = |actions, edge| json!({"startElementId": "v", "actions": [actions], "vertices": [{"id": "v", "sharedState": "S"}], "edges": [edge]});
    let first = model("n = 0; global.done = false", edge("up", "n < 2", "n += 1; global.done = n === 2"));
    let second = model("n = 7", edge("on", "global.done && n == 7", ""));
    let folder = Folder::new().with("m.json", json!({"models": [first, second]}).to_string());
    folder.mqrig(&["model", "tests", "m.json", "--method", "tour"]).exits(0).says("up x2, on");
}

#[test]
fn graphwalker_json_may_have_tabs_and_escaped_pairs() {
    let text = graphwalker("n < 1").replace(r#""id":"e""#, "\n\t\"id\":\t\"\\ud83d\\ude00\\\\\"");
    let info = Folder::new().with("m.json", text).mqrig(&["model", "info", "m.json", "--json"]).exits(0).json();
    assert_eq!(info["input_names"], json!(["😀\\"]));
}

#[test]
fn malformed_models_get_located_errors() {
    let machine =
        |rule: &str| format!("mqrig: 1\nmachine:\n  vars: {{n: {{start: 0, range: 0..2}}}}\n  rules:\n    - {rule}\n");
    let cases = [
        ("m.dot", String::new(), "m.dot:1", "empty"),
        ("m.dot", "graph {}".into(), "m.dot:1:1", "expected `digraph`"),
        ("m.dot", "digraph {\na -> b [label=\"i/x]\n}".into(), "m.dot:2:15", "never closed"),
        ("m.dot", "digraph {\na -> b [label=\"i/x\"]\n".into(), "m.dot:2:21", "the end of the file"),
        ("m.dot", "digraph {\na -> a [label=\"i/x\"]\n}".into(), "m.dot:3", "no state is the start"),
        ("m.dot", dot("a -> b [label=i] b -> a [label=\"j/x\"]"), "m.dot:3:15", "input and output"),
        ("m.dot", dot("a -> b [label=i] a -> a [label=i] b [shape=doublecircle]"), "m.dot", "not a DFA"),
        ("m.mmd", "graph TD".into(), "m.mmd:1:1", "not a Mermaid state diagram"),
        ("m.mmd", "stateDiagram\n[*] --> a\nstate a {".into(), "m.mmd:3:1", "not a state or a transition"),
        ("m.dot", dot("__start0 -> b"), "m.dot:3:10", "one start"),
        ("m.aut", "(0, \"?a\", 0)".into(), "m.aut:1:1", "header"),
        ("m.aut", "des (0, 1, 1)\n(0, \"?a\", 1)".into(), "m.aut:2:11", "no state 1"),
        ("m.aut", "des (0, 1, 1)\n(0, \"\", 0)".into(), "m.aut:2:5", "empty"),
        ("m.aut", "des (0, 2, 1)\n(0, \"?a\", 0)".into(), "m.aut:1:9", "the file has 1"),
        ("m.aut", "des (0, 0, 99999999999)".into(), "m.aut:1:12", "at most"),
        ("m.json", "{\"models\": [\n}".into(), "m.json:2", "not valid JSON"),
        ("m.json", graphwalker("Math.random() > 0.5"), "m.json:2", "`Math.random(...)` is beyond"),
        ("m.json", graphwalker("ready()"), "m.json:2", "`ready(...)` is beyond"),
        ("m.json", graphwalker("n <"), "m.json:2", "not valid JavaScript"),
        ("m.json", format!("/*\n*/{}", graphwalker("n & 1")), "m.json:3", "`&` is beyond"),
        ("m.json", graphwalker(&"-(".repeat(10_000)), "m.json:2", "JavaScript"),
        ("m.json", graphwalker(&("!".repeat(1000) + "n")), "m.json:2", "nested"),
        ("m.json", graphwalker("m < 2"), "m.json:2", "`m`"),
        ("m.yaml", "mqrig: 1\n".into(), "m.yaml:1", "not a model"),
        ("m.yaml", machine("{action: a, set: {n: '${n + 1}'}}"), "m.yaml:5", "in state `running n=2` on `a`"),
        ("m.yaml", machine("{received: t, if: msg.on}"), "m.yaml:5", "declare `t` under `messages:`"),
        ("m.yaml", machine("{action: a, if: now > 1s}"), "m.yaml:5", "reads the clock"),
        ("m.yaml", machine("{action: a, either: []}"), "m.yaml:5", "nothing to pick from"),
    ];
    for (name, text, location, cause) in cases {
        info(name, &text).exits(2).says(location).says(cause);
    }
}

#[test]
fn malformed_suites_get_located_errors() {
    let cases = [
        ("{\"mqrig_tests\": 2, \"tests\": 0}", "s.json:1:17", "version 2"),
        ("{\"tests\": [\n{\"inputs\": [\"coin\", \"cion\"]}]}", "s.json:2:21", "did you mean `coin`?"),
        ("{\"tests\": [\n{\"inputs\": [\"coin\"], \"outputs\": [\"red\"]}]}", "s.json:2:34", "with `green`"),
        ("{\"tests\": [\n{\"inputs\": [\"coin\"], \"outputs\": []}]}", "s.json:2", "1 input and 0 outputs"),
        ("{\"tests\": [\n{}]}", "s.json:2", "`inputs`"),
    ];
    let model = crate::rig::project().join("tests/frozen/models/turnstile.dot").display().to_string();
    for (suite, location, cause) in cases {
        let folder = Folder::new().with("s.json", suite);
        folder.mqrig(&["model", "mutants", &model, "--tests", "s.json"]).exits(2).says(location).says(cause);
    }
}

#[test]
fn a_model_with_no_end_of_states_is_refused_or_used_in_part() {
    let folder = Folder::new().with("m.json", graphwalker("n >= 0"));
    folder.mqrig(&["model", "compare", "m.json", "m.json", "--max-states", "50"]).exits(2).says("more than 50 states");
    let tour = ["model", "tests", "m.json", "--max-states", "50", "--method", "tour"];
    folder.mqrig(&tour).exits(0).says("only those nearest the start").says("covered 1 of 1");
}

#[test]
fn info_on_a_model_with_no_end_of_states_says_what_it_could_not_decide() {
    let model = "mqrig: 1\nmachine:\n  states: [on, off]\n  vars: {n: 0}\n  rules:
    - {action: count, in: on, set: {n: '${n + 1}'}, goto: on}\n    - {action: stop, in: on, if: n > 9, goto: off}\n";
    let folder = Folder::new().with("m.yaml", model);
    let info = |most| folder.mqrig(&["model", "info", "m.yaml", "--max-states", most, "--json"]).exits(0).json();
    let keys = ["states", "transitions", "reachable", "strongly_connected", "minimal", "undecided"];
    let undecided = ["complete", "deterministic", "minimal"];
    assert_eq!(json!(keys.map(|key| info("50")[key].clone())), json!([2, 2, true, false, null, undecided]));
    assert_eq!(info("5")["undecided"].as_array().unwrap().len(), 5);
    folder.mqrig(&["model", "info", "m.yaml", "--max-states", "50"]).says("minimal             undecided");
}

#[test]
fn inputs_lie_on_both_sides_of_each_kind_of_boundary() {
    let cases = [
        ("0..100", "2 * msg + 1 > 9", json!(["t 4", "t 5"])),
        ("0..100", "msg == 50", json!(["t 49", "t 50", "t 51"])),
        ("0..100", "msg >= 100", json!(["t 99", "t 100"])),
        ("0.0..1.0", "msg < 0.5", json!(["t 0.499", "t 0.5"])),
        ("any", "msg < -3", json!(["t -4", "t -3"])),
        ("any", "msg == 'ON'", json!(["t ON", "t text"])),
        ("[low, high]", "msg == low", json!(["t low", "t high"])),
        ("{a: 0..9, b: bool}", "msg.a > 3", json!([r#"t {"a":3,"b":false}"#, r#"t {"a":4,"b":false}"#])),
    ];
    for (domain, guard, inputs) in cases {
        let model =
            format!("mqrig: 1\nmessages:\n  t: {domain}\nmachine:\n  rules:\n    - received: t\n      if: {guard}\n");
        let info = Folder::new().with("m.yaml", model).mqrig(&["model", "info", "m.yaml", "--json"]).exits(0).json();
        assert_eq!(info["input_names"], inputs, "{guard}");
    }
}
