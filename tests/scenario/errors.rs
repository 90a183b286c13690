//! Bad input gets a located error and exit code 2.

use crate::rig::Folder;

#[track_caller]
fn refused(scenario: &str, place: &str, words: &str) {
    let folder = Folder::new().with("s.yaml", scenario);
    folder.mqrig(&["run", "s.yaml", "--json"]).exits(2).says(&format!("--> s.yaml{place}")).says(words);
}

fn device(rule: &str) -> String {
    format!(
        "mqrig: 1\nduration: 9s\ndevices:\n  d:\n    vars: {{n: 0, small: {{start: 0, range: 0..2}}}}\n    show: [n]\n    rules:\n      - {rule}\n"
    )
}

#[test]
fn a_mistake_in_a_file_is_pointed_at() {
    refused("", ":1", "empty");
    refused("# nothing\n", ":1", "empty");
    refused("name: x\n", ":1:1", "mqrig: 1");
    refused("mqrig: 2\n", ":1:8", "newer");
    refused("mqrig: 1\ndevcies: {}\n", ":2:1", "did you mean `devices`?");
    refused("mqrig: 1\nname: a: b\n", ":2:8", "not valid YAML");
    refused("mqrig: 1\ninclude: gone.yaml\n", ":2:10", "cannot read `gone.yaml`");
    refused("mqrig: 1\ninclude: ./s.yaml\n", ":2:10", "includes itself");
    refused(&device("evry: 1s"), ":8:9", "did you mean `every`?");
    refused(&device("every: 10"), ":8:16", "its unit");
    refused(&device("every: 0s"), ":8:16", "longer than zero");
    refused(&device("{every: 1s, if: m > 1}"), ":8:25", "nothing is called `m`");
    refused(&device("{every: 1s, if: n + 1}"), ":8:25", "expected true or false");
    refused(&device("{every: 1s, set: {n: n + 1}}"), ":8:30", "`${n + 1}`");
    refused(&device("{every: 1s, set: {small: 3}}"), ":8:34", "0..2");
    refused(&device("{every: 1s, send: {topic: a/+}}"), ":8:35", "cannot be sent");
    refused(&device("{replay: gone.csv, set: {n: 1}}"), ":8:18", "no log at `gone.csv`");
    refused(&(device("every: 1s") + "faults: [drop evry 2]"), ":9:15", "did you mean `every`?");
    refused(&(device("every: 1s") + "faults: [drop from e]"), ":9:10", "no device is called `e`");
    refused(
        &(device("every: 1s") + "acceptance: {t: [expect: d.small == 1]}"),
        ":9:28",
        "`d` shows nothing called `small`",
    );
    refused(
        &(device("every: 1s") + "monitors: {m: {never: {sent: a}, within: 1s}}"),
        ":9:34",
        "does not go with `never:`",
    );
    refused(&(device("{received: t, if: msg.nn > 0}") + "messages: {t: {n: 0..9}}"), ":8:31", "did you mean `n`?");
}

#[test]
fn a_mistake_in_a_flag_is_named() {
    let folder = Folder::new().with("s.yaml", device("every: 1s") + "params: {size: 1}");
    folder.mqrig(&["run", "s.yaml", "--fault", "delay 2 from d"]).exits(2).says("needs a unit");
    folder.mqrig(&["run", "s.yaml", "--fault", "drop to e"]).exits(2).says("no device is called `e`");
    folder.mqrig(&["run", "s.yaml", "--set", "sise=2"]).exits(2).says("did you mean `size`?");
    folder.mqrig(&["run", "s.yaml", "--set", "size=big"]).exits(2).says("must be a number");
    folder.mqrig(&["run", "s.yaml", "--trace", "s.yaml"]).exits(2).says("one of this command's inputs");
    folder.mqrig(&["run", "gone.yaml"]).exits(2).says("cannot read `gone.yaml`");
}

#[test]
fn bad_arithmetic_stops_the_run_and_says_when() {
    refused(&device("{every: 1s, set: {n: '${6 / (3 - tick)}'}}"), ":8:33", "division by zero, in d at 3.000s");
    refused(&device("{every: 1s, set: {n: '${(n + 9) * (n + 9)}'}}"), ":8:", "overflow");
    refused(&device("{every: 1s, set: {small: '${small + 1}'}}"), ":8:", "not 3, in d at 3.000s");
}

#[test]
fn a_loop_within_one_instant_is_an_error_and_not_a_hang() {
    let start = "{after: 1s, send: {topic: t}}\n      - ";
    refused(&device(&format!("{start}{{received: t, send: {{topic: t}}}}")), "", "answer each other forever");
    refused(&device(&format!("{start}{{received: t, send: [topic: t, topic: t]}}")), "", "answer each other forever");
    refused(
        &device("{after: 0s, start_timer: {x: 0s}}\n      - {timeout: x, start_timer: {x: 0s}}"),
        "",
        "without time passing",
    );
}

#[test]
fn a_value_that_grows_without_end_is_stopped() {
    let growing = |value| {
        format!(
            "mqrig: 1\nduration: 1h\ndevices: {{d: {{vars: {{v: []}}, rules: [{{every: 1s, set: {{v: '{value}'}}}}]}}}}"
        )
    };
    refused(&growing("${[v]}"), ":3:", "too large or too deep");
    refused(&growing("${[v, v]}"), ":3:", "too large or too deep");
}

#[test]
fn lint_reports_every_file() {
    let folder = Folder::new()
        .with("a.yaml", "mqrig: 1\nnme: x")
        .with("b.yaml", device("every: 1s"))
        .with("c.yml", "mqrig: 1\nduration: 5");
    let files = folder.mqrig(&["lint", ".", "--json"]).exits(2).json()["files"].take();
    let places: Vec<_> = files.as_array().unwrap().iter().map(|file| file["error"]["location"].as_str()).collect();
    assert_eq!(places, [Some("./a.yaml:2:1"), None, Some("./c.yml:2:11")]);
}

#[test]
fn escape_codes_in_names_and_payloads_never_reach_the_terminal() {
    let scenario = "mqrig: 1\nname: \"\\e[2J\"\nacceptance: {t: [send: {topic: \"t\\e\", payload: \"\\e]0;x\\a\"}]}\nmonitors: {\"m\\e\": {never: {sent: '#'}}}";
    let folder = Folder::new().with("it's.yaml", scenario);
    let ran = crate::rig::Ran::of(crate::rig::command(folder.path(), &["watch", "it's.yaml"]).env_remove("NO_COLOR"))
        .exits(1);
    assert!(!ran.out.contains('\x1b') && !ran.err.contains('\x1b'));
    ran.says(r"t\u{1b} \u{1b}]0;x\u{7}").says(r"mqrig run 'it'\''s.yaml' --seed 1");
}
