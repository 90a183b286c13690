//! The model commands as a user runs them, on small machines.

use std::fs::File;

use crate::rig::{Folder, Ran};
use serde_json::json;

/// A scratch copy of the frozen models.
fn samples() -> Folder {
    let files =
        std::fs::read_dir(crate::rig::project().join("tests/frozen/models")).unwrap().map(|entry| entry.unwrap());
    files.fold(Folder::new(), |folder, file| {
        folder.with(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap())
    })
}

fn run(folder: &Folder, line: &str) -> Ran {
    folder.mqrig(&line.split(' ').collect::<Vec<_>>())
}

const COIN: &str = "mqrig: 1
machine:
  rules:
    - received: toss
      either:
        - send: {topic: coin, payload: heads}
        - send: {topic: coin, payload: tails}
";

/// Its names would be markup, code or an expression if they were not kept as text.
const HOSTILE: &str = "digraph { __start0 -> a; a [label=\"<b>\u{1b}[2J\"]
a -> a [label=\"\\\"); ${1 + 1} #x / \\\\'; %%{init} ${no}\"] }";

#[test]
fn a_method_names_its_failed_precondition_and_the_flag_that_mends_it() {
    let folder = samples().with("m.dot", r#"digraph { __start0 -> a; a -> b -> a [label="i/x"]; }"#);
    run(&folder, "model tests m.dot --method w").exits(2).says("needs a minimal machine").says("--minimise");
    run(&folder, "model tests m.dot --method w --minimise").exits(0).says("w: 1 test, 1 input");
    run(&folder, "model tests safe.json --method wp").exits(2).says("needs a complete machine").says("--complete");
    run(&folder, "model tests safe.json --method wp --complete").exits(0).says("covered 4 of 4");
    run(&folder, "model tests drinks.aut --method tour").exits(2).says("needs a deterministic").says("ioco");
}

#[test]
fn a_machine_with_no_inputs_needs_no_tests() {
    let folder = Folder::new().with("m.dot", "digraph { __start0 -> a }");
    for method in ["tour", "switch", "w", "wp", "hsi", "uio", "ds"] {
        run(&folder, &format!("model tests m.dot --method {method}")).exits(0).says("0 tests");
    }
}

#[test]
fn paths_stop_at_their_bound_and_say_so() {
    let folder = samples();
    run(&folder, "model tests turnstile.dot --method paths --max-paths 2").exits(0).says("more than 2 paths");
    run(&folder, "model tests turnstile.dot --method paths --max-paths 2 --strict").exits(1);
}

#[test]
fn random_tests_follow_their_seed() {
    let folder = samples();
    let tests = |seed| run(&folder, &format!("model tests turnstile.dot --method random --json --seed {seed}")).out;
    assert_eq!(tests(1), tests(1));
    assert_ne!(tests(1), tests(2));
}

#[test]
fn a_tree_lists_what_is_allowed_and_fails_the_rest() {
    let suite = run(&samples(), "model tests drinks.aut --method ioco --length 2 --json").exits(0).json();
    let tree = json!({"on": {"tea": "pass", "coffee": "pass"}, "otherwise": "fail"});
    assert!(suite["tests"].as_array().unwrap().iter().any(|test| test["tree"]["then"] == tree), "{suite}");
}

#[test]
fn ioco_finds_forbidden_quiescence_and_notes_an_implementation_that_refuses_inputs() {
    let found = run(&samples(), "model compare stingy.aut drinks.aut --relation ioco --json").exits(1).json();
    assert_eq!(found["witness"], json!(["?coin", "quiescence"]));
    run(&samples(), "model compare drinks.aut drinks.aut --relation ioco").exits(0).says("not input-enabled");
}

#[test]
fn timers_of_different_lengths_are_told_apart() {
    let folder = samples();
    let shorter = folder.read("stairs.yaml").replace("30s", "20s");
    let found = run(&folder.with("short.yaml", shorter), "model compare short.yaml stairs.yaml --json").exits(1).json();
    assert_eq!(found["witness"], json!([r#"stairs/motion {"lux":39}"#, "wait 10s", "wait 10s"]));
}

#[test]
fn a_walk_holds_a_system_to_its_timers() {
    let (folder, walk) = (samples(), "model walk stairs.yaml --scenario stairs-system.yaml");
    run(&folder, &format!("{walk} --strict")).exits(0);
    run(&folder, &format!("{walk} --set burn=28s")).exits(1).says("allows only quiescence");
    run(&folder, &format!("{walk} --set burn=32s")).exits(1).says("allows only stairs/lamp OFF");
    run(&folder, &format!("{walk} --quiescence 10s")).exits(2).says("`--quiescence` to 3s or less");
}

#[test]
fn exported_scenarios_hold_a_system_to_its_timers() {
    let folder = samples();
    run(&folder, "model tests stairs.yaml --method tour --scenario stairs-system.yaml --out made").exits(0);
    run(&folder, "run made --strict").exits(0);
    run(&folder, "run made --set burn=29s").exits(1);
    run(&folder, "run made --set burn=31s").exits(1);
}

#[test]
fn a_binding_turns_the_words_of_a_dot_file_into_messages() {
    let (folder, walk) = (samples(), "model walk turnstile.dot --scenario turnstile-system.yaml");
    run(&folder, &format!("{walk} --strict")).exits(0).says("covered 6 of 6");
    run(&folder, &format!("{walk} --set most=3")).exits(1).says("allows only gate/out refund");
    run(&folder, "model tests turnstile.dot --method wp --scenario turnstile-system.yaml --out made").exits(0);
    run(&folder, "run made --strict").exits(0);
    run(&folder, "run made --set most=3").exits(1);
    run(&folder, "model walk turnstile.dot --scenario stairs-system.yaml").exits(2).says("no state `dark`");
    let unbound = folder.read("turnstile-system.yaml").replace("\"*\": {topic: gate/in", "coin: {topic: gate/in");
    run(&folder.with("turnstile-system.yaml", unbound), walk).exits(2).says("the input `push`").says("system.yaml:");
}

#[test]
fn a_network_fault_fails_a_walk() {
    let words =
        ["model", "walk", "turnstile.dot", "--scenario", "turnstile-system.yaml", "--fault", "drop every 3 to gate"];
    samples().mqrig(&words).exits(1).says("again: mqrig model walk");
}

#[test]
fn a_device_picks_any_branch_of_either_and_a_walk_allows_each() {
    let device = COIN.replace("machine:", "devices:\n coin:");
    let folder = Folder::new().with("coin.yaml", COIN).with("fair.yaml", &device);
    run(&folder, "model info coin.yaml").exits(0).says("deterministic       no");
    run(&folder, "model walk coin.yaml --scenario fair.yaml --strict").exits(0).says("2 of 2 updates");
    run(&folder.with("odd.yaml", device.replace("tails", "edge")), "model walk coin.yaml --scenario odd.yaml").exits(1);
}

#[test]
fn a_monitor_refuses_a_machine_with_either() {
    let scenario = "mqrig: 1\nmonitors:\n  fair: {machine: coin.yaml, within: 1s}\n";
    run(&Folder::new().with("coin.yaml", COIN).with("s.yaml", scenario), "lint s.yaml").exits(2).says("coin.yaml:6");
}

#[test]
fn steps_taken_by_hand_become_a_suite() {
    let folder = samples().with("keys", "coin\n1\nundo\npush\nnew\n2\nquit\n").with("typo", "coin\npsuh\n");
    let typing = |keys| {
        let mut command =
            crate::rig::command(folder.path(), &["model", "walk", "turnstile.dot", "--save", "mine.json"]);
        Ran::of(command.stdin(File::open(folder.path().join(keys)).unwrap()))
    };
    typing("keys").exits(0);
    typing("typo").exits(2).says("standard input:2").says("did you mean `push`?");
    let suite = run(&folder, "model tests turnstile.dot --from mine.json --json").exits(0).json();
    assert_eq!(
        [&suite["tests"][0]["inputs"], &suite["tests"][1]["inputs"]],
        [&json!(["coin", "push"]), &json!(["push"])]
    );
}

#[test]
fn a_weak_suite_leaves_survivors_and_a_complete_one_none() {
    let folder = samples();
    let study = run(&folder, "model mutants turnstile.dot --tests suite.json --json").exits(0).json();
    let mutant = |id: &str| study["mutants"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap().clone();
    assert_eq!(mutant("output-missing:locked:coin")["status"], "killed");
    assert_eq!(mutant("output-missing:paid_twice:push")["status"], "survived");
    assert_eq!(mutant("output-missing:paid_twice:push")["witness"], json!(["coin", "coin", "push"]));
    run(&folder, "model mutants turnstile.dot --tests suite.json --min-score 100").exits(1);
    run(&folder, "model tests turnstile.dot --method w --extra-states 1 --out w.json").exits(0);
    run(&folder, "model mutants turnstile.dot --tests w.json --min-score 100").exits(0).says("100.0%  w.json");
    run(&folder, "model mutants turnstile.dot --max-mutants 20").exits(0).says("are a sample");
}

#[test]
fn a_mutant_that_goes_to_a_twin_state_is_proved_equivalent() {
    let folder = Folder::new().with("m.dot", r#"digraph { __start0 -> a; a -> b -> a [label="i/x"]; }"#);
    let study = run(&folder, "model mutants m.dot --operators destination-exchanged,output-missing --json").json();
    let statuses: Vec<_> = study["mutants"].as_array().unwrap().iter().map(|mutant| &mutant["status"]).collect();
    assert_eq!(statuses, ["killed", "killed", "equivalent", "equivalent"]);
}

#[test]
fn a_template_sees_the_json_form_and_its_mistakes_are_located() {
    let lines = "{% for test in tests %}{{ test.inputs | join(' ') }};{% endfor %}";
    let folder = samples().with("t.jinja", lines).with("bad.jinja", "\n{{ tsets }}");
    let words = "model tests turnstile.dot --from suite.json --template";
    assert_eq!(run(&folder, &format!("{words} t.jinja")).exits(0).out, "coin push push;coin coin coin;\n");
    run(&folder, &format!("{words} bad.jinja")).exits(2).says("bad.jinja:2");
    run(&folder, &format!("{words} pytest")).exits(0).says("    assert system.step(\"push\") == \"turn\"\n");
    run(&folder, &format!("{words} t.jinja --out t.jinja")).exits(2).says("inputs");
}

#[test]
fn a_drawing_reads_back_as_the_same_machine() {
    let folder = samples().with("hostile.dot", HOSTILE);
    for model in ["turnstile.dot", "drinks.aut", "hostile.dot"] {
        run(&folder, &format!("model draw {model} --out drawn.dot")).exits(0);
        run(&folder, &format!("model compare drawn.dot {model} --relation bisim")).exits(0);
    }
}

#[test]
fn names_stay_text_in_every_output() {
    let echo = "mqrig: 1
devices:
  echo:
    rules:
      - {received: in, if: len(msg) == 15, send: {topic: out, payload: '\\''; %%{init} $${no}'}}
binding:
  inputs: {'*': {topic: in, payload: '${name}'}}
  outputs: {'*': {topic: out, payload: '${name}'}}
";
    let folder = Folder::new().with("m.dot", HOSTILE).with("echo.yaml", echo);
    let mermaid = run(&folder, "model draw m.dot --format mermaid").exits(0).out;
    assert!(!mermaid.contains(['<', '%', '{', '\u{1b}']), "{mermaid}");
    assert!(!run(&folder, "model walk m.dot").exits(0).out.contains('\u{1b}'));
    run(&folder, "model tests m.dot --method tour --template pytest").exits(0).says(r#"step("\"); ${1 + 1} #x")"#);
    run(&folder, "model tests m.dot --method tour --scenario echo.yaml --out made").exits(0);
    run(&folder, "run made --strict").exits(0);
}
