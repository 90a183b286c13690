//! Trace expressions as monitors.

use crate::rig::{Folder, files_under, mqrig, play, project, verdicts};

const EVENTS: &str = "{a(v): {sent: +k/a, with: {v: msg}}, b(v): {sent: +k/b, with: {v: msg}}, c: {sent: +k/c}}";

/// `script` is `second topic payload`, with commas between. A topic's first level is `x` unless it has two.
fn judged(trace: &str, more: &str, script: &str) -> serde_json::Value {
    let step = |entry: &str| {
        let words: Vec<&str> = entry.split_whitespace().collect();
        let (key, payload) = (if words[1].contains('/') { "" } else { "x/" }, words.get(2).unwrap_or(&"0"));
        format!("    - wait_until: {}s\n    - send: {{topic: {key}{}, payload: {payload}}}\n", words[0], words[1])
    };
    let steps: String = script.split(", ").map(step).collect();
    let monitor = format!("{{events: {EVENTS}, trace: '{trace}', {more}}}");
    play(&format!("duration: 20s\nmonitors:\n  m: {monitor}\nacceptance:\n  t:\n{steps}"), &[])["monitors"].take()
}

#[track_caller]
fn check(trace: &str, more: &str, cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(verdicts(&judged(trace, more, script)), *expected, "{trace} on {script}");
    }
}

#[track_caller]
fn reason(trace: &str, more: &str, script: &str) -> String {
    let judge = &judged(trace, more, script)[0];
    format!("{}: {}", judge["verdict"].as_str().unwrap(), judge["reason"].as_str().unwrap())
}

#[test]
fn a_choice_waits_for_the_event_that_settles_it() {
    check(r"a b \/ a c", "", &[("1 a, 2 b", "pass"), ("1 a, 2 c", "pass"), ("1 a, 2 a", "fail@2")]);
    check("a* a b", "must_finish: true", &[("1 a, 2 a, 3 b", "pass")]);
}

#[test]
fn a_variable_keeps_its_first_value_throughout_its_scope() {
    check("{let v; a(v) b(v + 1)}*", "", &[("1 a 1, 2 b 2, 3 a 7, 4 b 8", "pass"), ("1 a 1, 2 b 1", "fail@2")]);
    check("{let v; (a(v) | b(v))*}", "", &[("1 b 1, 2 a 1.0", "pass"), ("1 b 1, 2 a 1, 3 a 2", "fail@3")]);
    check("{let n; a(n) b{n} c}", "", &[("1 a 2, 2 b, 3 b, 4 c", "pass"), ("1 a 2, 2 b, 3 c", "fail@3")]);
    check("{let v; a(v) >> a(v){2}}", "", &[("1 a 5, 2 a 6, 3 a 6, 4 a 5", "pass"), ("1 a 5, 2 a 5, 3 a 5", "fail@3")]);
}

#[test]
fn each_captured_key_has_an_instance_of_its_own() {
    check("(a b)*", "", &[("1 x/a, 2 y/a, 3 x/b, 4 y/b, 5 x/a", "pass"), ("1 x/a, 2 y/b", "fail@2")]);
    check("a b", "", &[("1 x/a, 2 x/b, 3 x/a", "fail@3")]);
}

#[test]
fn a_time_bound_is_inclusive_and_fails_at_its_deadline() {
    check("a b within 2s", "", &[("1 a, 3 b", "pass"), ("1 a, 3.000001 b", "fail@3"), ("1 a", "fail@3")]);
    check("a (b within 2.5s | c*)", "", &[("1 a, 2 c, 3 c, 4 b", "fail@3.5")]);
    check(r"a (b within 1s \/ c within 5s)", "", &[("1 a, 4 c", "pass"), ("1 a, 4 b", "fail@4"), ("1 a", "fail@6")]);
    check("a b not_before 2s", "", &[("1 a, 3 b", "pass"), ("1 a, 2 b", "fail@2")]);
    check("Beat", "where: {Beat: a within 8s Beat}", &[("1 a, 9 a, 17 a", "pass"), ("1 a, 9 a", "fail@17")]);
}

#[test]
fn what_is_unfinished_at_the_end_is_pending_unless_it_must_finish() {
    assert_eq!(reason("a b", "", "1 a"), "pass: 1 event as the trace expression allows; 1 pending");
    check("a b", "must_finish: true", &[("1 a", "fail@20"), ("1 a, 2 b", "pass")]);
    check("(a b)!", "must_finish: true", &[("1 a", "pass"), ("1 b", "fail@1")]);
    check("a b", "", &[("1 other", "inconclusive")]);
}

#[test]
fn a_failure_says_what_came_and_what_was_allowed() {
    assert_eq!(
        reason(r"{let v; a(v) (b(v) \/ c)}", "", "1 a 4, 2 b 5"),
        "fail: `b(5)` came, where only `b(4)` or `c` may"
    );
    assert_eq!(reason("a b not_before 2s", "", "1 a, 2 b"), "fail: `b(0)` came 1s into `b not_before 2s`");
    assert_eq!(
        reason("a b within 2s", "", "1 a"),
        "fail: `b within 2s` was due from 1.000s, and was not finished in time"
    );
}

#[test]
fn what_cannot_be_worked_out_is_inconclusive() {
    assert!(reason("{let v; a(v + 1)}", "", "1 a").starts_with("inconclusive: the trace expression cannot work out"));
    check("{let v; a(v) if (v > 1) b}", "", &[("1 a word", "inconclusive"), ("1 a 2, 2 b", "pass")]);
}

#[test]
fn an_expression_that_explodes_stops_at_its_limit_and_says_so() {
    let script = (1..=15).map(|n| format!("{n} a {n}")).collect::<Vec<_>>().join(", ");
    let subsets = r"where: {Some(kept): '{let v; a(v) (Some(kept) \/ Some(kept + [v]))} b'}";
    let stopped = |limit: &str| format!("inconclusive: the trace expression stopped at its limit of {limit}");
    assert_eq!(reason("Some([])", subsets, &script), stopped("1000 alternatives"));
    assert_eq!(reason("Some([])", &format!("most_alternatives: 9, {subsets}"), &script), stopped("9 alternatives"));
    assert_eq!(reason("Up(0)", "where: {Up(n): if (n >= 0) Up(n + 1) b}", "1 a"), stopped("400 levels of nesting"));
    assert_eq!(reason("Up(0)", "where: {Up(n): if (n >= 0) Up(n)}", "1 a"), stopped("1000000 steps for one event"));
}

#[test]
fn a_mistake_is_marked_where_it_is() {
    let deep = "(".repeat(1000);
    let cases = [
        ("a bb", "", "s.yaml:4:15", "did you mean `b`?"),
        ("a (b", "", "s.yaml:4:", "expected `)`, found the end"),
        ("a(1, 2)", "", "s.yaml:4:13", "`a` takes 1 value, not 2"),
        ("a b(w)", "", "s.yaml:4:17", "`w`"),
        ("a within 5", "", "s.yaml:4:22", "a length of time"),
        ("a b >> c", "", "s.yaml:4:13", "a filter starts with an event"),
        ("a{3,2}", "", "s.yaml:4:15", "the smaller number comes first"),
        ("a & b", "", "s.yaml:4:15", "the operators are"),
        ("A", "where: {A: 'b? A a'}", "s.yaml:6:13", "comes back to itself before any event"),
        ("a", "where: {a: b}", "s.yaml:6:13", "already has that name"),
        (&deep, "", "s.yaml:4:63", "at most 50 deep"),
    ];
    for (trace, more, place, words) in cases {
        let text = format!("mqrig: 1\nmonitors:\n  m:\n    trace: '{trace}'\n    events: {EVENTS}\n    {more}\n");
        Folder::new().with("s.yaml", text).mqrig(&["lint", "s.yaml"]).exits(2).says(place).says(words);
    }
}

#[test]
fn the_examples_hold_locks_to_nesting_and_jobs_to_their_order() {
    mqrig(&["run", "scenarios/protocols", "--strict"]).exits(0);
    let runs =
        mqrig(&["run", "scenarios/protocols", "--json", "--set", "careless=true"]).exits(1).json()["runs"].take();
    assert_eq!(verdicts(&runs[0]["monitors"]), "fail@2.5 fail@2.5");
    assert!(runs[1]["monitors"][0]["reason"].as_str().unwrap().contains("`release("));
}

#[test]
fn diamhs_trace_expression_and_state_machine_agree_on_every_path_under_every_fault() {
    let paths = files_under(&project().join("scenarios/diamh"), ".yaml");
    let paths: Vec<_> =
        paths.iter().filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("path-")).collect();
    let protocol = project().join("scenarios/diamh/parts/protocol.yaml");
    let folder = paths.iter().enumerate().fold(Folder::new(), |folder, (number, path)| {
        folder.with(&format!("{number}.yaml"), format!("mqrig: 1\ninclude: [{path:?}, {protocol:?}]"))
    });
    let papers = ["delay 2s from sensor", "delay 4s from sensor", "delay 2s to pump", "delay 4s to pump"];
    let losses = ["drop every 5 from sensor", "drop every 10 from sensor", "drop every 15 from sensor"];
    let others = ["duplicate from sensor", "drop nth 2 to pump", "delay 1s to pump"];
    for fault in [None].into_iter().chain(papers.into_iter().chain(losses).chain(others).map(Some)) {
        let flags: Vec<&str> = fault.iter().flat_map(|fault| ["--fault", fault]).collect();
        let runs = folder.mqrig(&[&["run", ".", "--json"], &flags[..]].concat()).json()["runs"].take();
        let of = |name: &str| {
            let monitors = runs.as_array().unwrap().iter().flat_map(|run| run["monitors"].as_array().unwrap());
            verdicts(&monitors.filter(|monitor| monitor["name"] == name).cloned().collect())
        };
        let protocol = of("the system follows its protocol");
        assert_eq!(protocol, of("the system follows its specification"), "{fault:?}");
        assert_eq!(protocol.split(' ').count(), 10);
        assert_eq!(protocol.contains("fail"), fault.is_some_and(|fault| !fault.contains("1s")), "{fault:?}");
    }
}

#[test]
fn a_saved_trace_gets_the_verdict_of_its_run() {
    let (folder, scenario) = (Folder::new(), project().join("scenarios/protocols/fifo-queue.yaml"));
    let scenario = scenario.to_str().unwrap();
    folder.mqrig(&["run", scenario, "--fault", "drop nth 3 to printer", "--trace", "t.jsonl"]).exits(1);
    folder.mqrig(&["check", scenario, "t.jsonl"]).exits(1).says("`done(4)` came, where only `done(3)`");
}
