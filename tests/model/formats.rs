//! Models mean what they mean in the tools that wrote them.

use serde_json::{Value, json};

use crate::rig::{Folder, Ran, project};

fn model(files: &[(&str, &str)], words: &[&str]) -> Ran {
    let folder = files.iter().fold(Folder::new(), |folder, (name, text)| folder.with(name, text));
    folder.mqrig(&[&["model"], words].concat())
}

fn info(name: &str, text: &str) -> Value {
    model(&[(name, text)], &["info", name, "--json"]).exits(0).json()
}

fn edge(name: &str, from: &str, to: &str, more: Value) -> Value {
    let mut edge = json!({"id": name, "sourceVertexId": from, "targetVertexId": to});
    edge.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    edge
}

const BUFFER: &str = "des (0, 3, 3)\n(0, \"in(1, 2)\", 1)\n(1, i, 2)\n(2, \"OUT !1\", 0)\n";
const MOORE: &str = r#"digraph { __start0 -> a; a [label="{ a | off }"]; b [label="b|on"]; c [label="c / on"]
    a -> b [label=tap]; b -> c [label=tap]; c -> a [label="wall/tap"] }"#;
const DFA: &str = r#"digraph { { node [shape=doublecircle]; even } start [shape=point]; start -> even
    even -> odd [label="a, b"]; odd -> even [label="a,b"] }"#;

#[test]
fn plain_labels_serve_for_everything_but_ioco() {
    let direct = "des (0, 2, 2)\n(0, \"in(1, 2)\", 1)\n(1, \"OUT !1\", 0)\n";
    let (other, marked) = (direct.replace("!1", "!2"), direct.replace("in(", "?in("));
    let files = [("a.aut", BUFFER), ("b.aut", direct), ("c.aut", &other), ("d.aut", &marked)];
    for relation in ["bisim", "equivalent", "failures"] {
        model(&files, &["compare", "a.aut", "b.aut", "--relation", relation]).exits(0);
        model(&files, &["compare", "a.aut", "c.aut", "--relation", relation]).exits(1).says("steps: in(1, 2), OUT !");
    }
    model(&files, &["tests", "b.aut", "--method", "tour"]).exits(0).says("covered 2 of 2");
    for words in ["compare a.aut b.aut --relation ioco", "tests a.aut --method ioco", "walk a.aut --against b.aut"] {
        model(&files, &words.split(' ').collect::<Vec<_>>()).exits(2).says("neither an input nor an output");
    }
    model(&files, &["compare", "b.aut", "d.aut"]).exits(2).says("in both files, or in neither");
}

#[test]
fn a_moore_machine_answers_with_the_output_of_the_state_that_it_enters() {
    let suite = model(&[("m.dot", MOORE)], &["tests", "m.dot", "--method", "tour", "--json"]).exits(0).json();
    let test = &suite["tests"][0];
    assert_eq!((&test["inputs"], &test["outputs"]), (&json!(["tap", "tap", "wall/tap"]), &json!(["on", "on", "off"])));
}

#[test]
fn the_output_of_a_moore_machines_first_state_counts() {
    let machine = |first| {
        format!(r#"digraph {{ __start0 -> a; a [label="a|{first}"]; b [label="b|on"]; a -> b -> b [label=tap] }}"#)
    };
    let files = [("a.dot", &*machine("off")), ("b.dot", &machine("on"))];
    model(&files, &["compare", "a.dot", "b.dot"]).exits(1).says("starts with `off`");
    assert_eq!(files.map(|(name, text)| info(name, text)["minimal"].clone()), [true, false]);
}

#[test]
fn a_dfa_accepts_or_rejects_after_each_input() {
    let found = info("m.dot", DFA);
    assert_eq!(json!([found["states"], found["transitions"], found["input_names"]]), json!([2, 4, ["a", "b"]]));
    let all = DFA.replace("{ node [shape=doublecircle]; even }", "node [shape=doublecircle]");
    model(&[("a.dot", DFA), ("b.dot", &all)], &["compare", "a.dot", "b.dot"]).exits(1).says("only `a / accept`");
}

fn with_blocked() -> String {
    let blocked = json!({"blocked": true});
    let vertices =
        json!([{"id": "a", "properties": {"blocked": false}}, {"id": "b"}, {"id": "c", "properties": blocked}]);
    let edges = [
        edge("go", "a", "b", json!({})),
        edge("back", "b", "a", json!({})),
        edge("skip", "a", "a", json!({"properties": blocked})),
        edge("enter", "a", "c", json!({})),
        edge("leave", "c", "a", json!({})),
    ];
    json!({"models": [{"startElementId": "a", "vertices": vertices, "edges": edges}]}).to_string()
}

#[test]
fn graphwalkers_blocked_edges_and_vertices_are_left_out() {
    let files = [("m.json", &*with_blocked()), ("n.json", &with_blocked().replace("false", "true"))];
    model(&files, &["tests", "m.json", "--method", "tour"]).exits(0).says("go, back\n").says("covered 2 of 2");
    model(&files, &["info", "n.json"]).exits(2).says("the start is blocked");
}

#[test]
fn graphwalker_json_may_have_comments() {
    let text = with_blocked().replace("\"go\"", "/* où */ \"http://go/*\" // \"\n");
    assert_eq!(info("m.json", &format!("/* A\n header */\n{text}"))["input_names"], json!(["http://go/*", "back"]));
}

#[test]
fn graphwalkers_guards_are_javascript() {
    for (guard, holds) in
        [("n % 4 == -2", true), ("n % 4 == 2", false), ("n", true), ("!n == 1", false), ("n / 4 < 0", true)]
    {
        let edges = [edge("e", "a", "a", json!({"guard": guard}))];
        let only = json!({"startElementId": "a", "actions": ["n = -6"], "vertices": [{"id": "a"}], "edges": edges});
        assert_eq!(info("m.json", &json!({"models": [only]}).to_string())["reachable"], holds, "{guard}");
    }
}

#[test]
fn a_shared_vertex_runs_its_actions_when_a_walk_jumps_to_it() {
    let models = |own_guard, other_guard| {
        let own = json!({"startElementId": "v", "actions": ["global.seen = 0"], "vertices": [{"id": "v", "sharedState": "S"}, {"id": "end"}],
            "edges": [edge("own", "v", "end", json!({"guard": own_guard}))]});
        let other = json!({"vertices": [{"id": "v", "sharedState": "S", "actions": ["global.seen++"]}, {"id": "end"}],
            "edges": [edge("other", "v", "end", json!({"guard": other_guard}))]});
        info("m.json", &json!({"models": [own, other]}).to_string())["reachable"].clone()
    };
    assert_eq!(models("global.seen == 0", "global.seen == 1"), true);
    assert_eq!(models("global.seen == 1", "global.seen == 1"), true);
    assert_eq!(models("global.seen == 0", "global.seen == 0"), false);
}

#[test]
fn every_drawing_reads_back() {
    let frozen = |name| std::fs::read_to_string(project().join("tests/frozen/models").join(name)).unwrap();
    let topics = "des (0, 2, 2)\n(0, \"?a/b; \"c\" #1\", 1)\n(1, \"!direction x/y\", 0)\n";
    let silent = "mqrig: 1\nmachine:\n  states: [a, b]\n  rules: [{received: door/open, goto: b}]\n";
    for (name, text, has_data) in [
        ("m.dot", frozen("turnstile.dot"), false),
        ("m.aut", frozen("drinks.aut"), false),
        ("m.aut", BUFFER.into(), false),
        ("m.aut", topics.into(), false),
        ("m.dot", MOORE.into(), false),
        ("m.dot", DFA.into(), false),
        ("m.json", with_blocked(), false),
        ("m.json", frozen("safe.json"), true),
        ("m.yaml", frozen("stairs.yaml"), true),
        ("m.yaml", silent.into(), true),
    ] {
        let own = info(name, &text);
        for (format, drawn) in [("dot", "drawn.dot"), ("mermaid", "drawn.mmd")] {
            let drawing = model(&[(name, &text)], &["draw", name, "--format", format]).exits(0).out;
            let read = info(drawn, &drawing);
            assert_eq!([&read["states"], &read["transitions"]], [&own["states"], &own["transitions"]], "{drawing}");
            if text == silent {
                assert_eq!(read["input_names"], json!(["door/open"]));
            } else if !has_data {
                model(&[(name, &text), (drawn, &drawing)], &["compare", drawn, name, "--relation", "bisim"]).exits(0);
            }
        }
    }
}
