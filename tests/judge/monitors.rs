//! Each kind of monitor, on messages sent at chosen seconds.

use crate::rig::{Folder, play, verdicts};

/// `script` is `second topic payload`, with commas between. The run lasts 20 seconds.
pub(super) fn judged(monitor: &str, script: &str) -> serde_json::Value {
    let step = |entry: &str| {
        let words: Vec<&str> = entry.split_whitespace().collect();
        format!(
            "    - wait_until: {}s\n    - send: {{topic: {}, payload: {}}}\n",
            words[0],
            words[1],
            words.get(2).unwrap_or(&"0")
        )
    };
    let steps: String = script.split(", ").map(step).collect();
    let scenario = format!(
        "duration: 20s\ndevices: {{ear: {{rules: [{{received: '#'}}]}}}}\nmonitors:\n  m: {monitor}\nacceptance:\n  t:\n{steps}"
    );
    play(&scenario, &[])["monitors"].take()
}

#[track_caller]
pub(super) fn check(monitor: &str, cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(verdicts(&judged(monitor, script)), *expected, "{script}");
    }
}

fn response(more: &str) -> String {
    format!("{{when: {{sent: q/+k}}, then: {{received: 'a/${{k}}'}}, within: 2s, {more}}}")
}

#[test]
fn a_reply_exactly_at_the_deadline_is_in_time() {
    check(&response(""), &[("1 q/x, 3 a/x", "pass"), ("1 q/x, 3.000001 a/x", "fail@3")]);
}

#[test]
fn a_reply_settles_only_the_obligations_of_its_own_key() {
    check(&response(""), &[("1 q/x, 1 q/y, 2 a/x", "fail@3"), ("1 q/x, 2 q/x, 2 a/x", "pass")]);
    let wild = "{when: {sent: q/+k}, then: {sent: a/+/+k}, within: 2s}";
    check(wild, &[("1 q/x, 2 a/any/x", "pass"), ("1 q/x, 2 a/x/y", "fail@3")]);
}

#[test]
fn pairing_one_to_one_needs_a_reply_for_each_trigger() {
    check(&response("one_to_one: true"), &[("1 q/x, 2 q/x, 2 a/x", "fail@4"), ("1 q/x, 2 q/x, 2 a/x, 4 a/x", "pass")]);
}

#[test]
fn a_reply_can_be_correlated_with_its_trigger() {
    let monitor = "{when: {sent: q}, then: {sent: '${trigger.to}', if: msg == trigger.id}, within: 2s}";
    check(monitor, &[("1 q {\"id\":7,\"to\":a/b}, 2 a/b 7", "pass"), ("1 q {\"id\":7,\"to\":a/b}, 2 a/b 8", "fail@3")]);
}

/// `not (a != b)` says the same as `a == b`, but cannot be looked up, so it is tried on every obligation.
#[test]
fn looking_obligations_up_gives_the_verdicts_of_trying_each() {
    let scripts = [
        r#"1 q {"id":1}, 1 q {"id":2}, 1 q {"id":1}, 2 a {"id":2.0}, 2 a {"id":1}"#,
        r#"1 q {"id":{"a":1,"b":[0]}}, 2 a {"id":{"b":[-0.0],"a":1}}"#,
        r#"1 q {"id":1}, 2 a {"id":"1"}"#,
        r#"1 q {"id":1}, 2 a {"di":1}"#,
        r#"1 q {"di":1}, 1 q {"id":1}, 2 a {"id":1}"#,
        r#"1 q {"id":1}, 1 q {"id":2}, 2 a {"skip":true}, 2 off {"id":1}, 2 a {"id":2}"#,
    ];
    let mut seen = Vec::new();
    for (script, one_to_one) in scripts.iter().flat_map(|script| [(script, false), (script, true)]) {
        let [found, tried] = ["trigger.id == msg.id", "not (trigger.id != msg.id)"].map(|same| {
            let events =
                format!("then: {{sent: a, if: not has(msg.skip) and {same}}}, unless: {{sent: off, if: {same}}}");
            judged(&format!("{{when: {{sent: q}}, {events}, within: 2s, one_to_one: {one_to_one}}}"), script)
        });
        assert_eq!((verdicts(&found), &found[0]["checked"]), (verdicts(&tried), &tried[0]["checked"]), "{script}");
        if one_to_one {
            seen.push(verdicts(&found));
        }
    }
    assert_eq!(seen, ["fail@3", "pass", "fail@3", "fail@3", "inconclusive", "pass"]);
}

#[test]
fn a_reply_can_be_too_early() {
    let cases = [("1 q/x, 1.5 a/x", "fail@1.5"), ("1 q/x, 2 a/x", "pass"), ("1 q/x, 2 q/x, 2.5 a/x, 3.5 a/x", "pass")];
    check(&response("not_before: 1s"), &cases);
}

#[test]
fn unless_cancels_what_is_owed_for_its_key() {
    let cases =
        [("1 q/x, 1 q/y, 2 off/x, 2 a/y", "pass"), ("1 q/x, 2 off/y", "fail@3"), ("1 q/x, 2 off/x", "inconclusive")];
    check(&response("unless: {sent: 'off/${k}'}"), &cases);
}

#[test]
fn an_obligation_still_in_time_at_the_end_is_pending() {
    let monitors = judged(&response(""), "1 q/x, 2 a/x, 19 q/x");
    assert_eq!((verdicts(&monitors).as_str(), monitors[0]["pending"].as_u64()), ("pass", Some(1)));
    check(&response(""), &[("19 q/x", "inconclusive"), ("18 q/x", "fail@20"), ("1 other", "inconclusive")]);
}

#[test]
fn a_guard_that_cannot_be_evaluated_never_yields_a_pass() {
    let monitor = "{when: {sent: q, if: msg.n > 0}, then: {sent: a, if: msg.ok}, within: 2s}";
    let good = "1 q {\"n\":1}, 2 a {\"ok\":true}";
    check(monitor, &[(good, "pass"), (&format!("{good}, 5 q {{\"n\":1}}, 6 a junk"), "fail@7")]);
    let monitors = judged(monitor, &format!("{good}, 5 q junk"));
    assert_eq!(verdicts(&monitors), "inconclusive");
    assert!(monitors[0]["reason"].as_str().unwrap().contains("q junk"));
}

#[test]
fn never_and_always_judge_each_message_on_their_topic() {
    check(
        "{never: {sent: t, if: msg > 5}}",
        &[("1 t 5", "pass"), ("1 t 5, 2 t 6", "fail@2"), ("1 u 9", "inconclusive"), ("1 t x", "inconclusive")],
    );
    check(
        "{always: {received: t, by: ear, if: msg != 0}, holds: msg > 5}",
        &[("1 t 6, 2 t 0", "pass"), ("1 t 6, 2 t 5", "fail@2")],
    );
    check("{never: {sent: t, by: ear}}", &[("1 t", "pass")]);
}

#[test]
fn silence_is_tracked_for_each_key() {
    let monitor = "{silence: {sent: t/+k}, at_most: 10s}";
    check(monitor, &[("10 t/a, 20 t/a", "pass"), ("5 t/a, 6 t/b, 15 t/a", "fail@16"), ("1 other", "fail@10")]);
    check("{silence: {sent: t/+k}, at_most: 10s, for_each: {k: [a, b]}}", &[("9 t/a, 18 t/a", "fail@10")]);
}

#[test]
fn counts_slide_with_their_window() {
    let most = "{count: {sent: t/+k}, at_most: 2, per: 5s}";
    check(most, &[("1 t/a, 2 t/a, 6 t/a, 6 t/b", "pass"), ("1 t/a, 4 t/a, 6 t/a, 8 t/a", "fail@8")]);
    check(
        "{count: {sent: t}, at_least: 2, per: 10s}",
        &[("5 t, 10 t, 15 t, 20 t", "pass"), ("5 t, 10 t, 16 t", "fail@15"), ("9 t", "fail@10")],
    );
    check(
        "{count: {sent: t}, at_least: 2, at_most: 2}",
        &[("1 t, 2 t", "pass"), ("1 t", "fail@20"), ("1 t, 2 t, 3 t", "fail@3")],
    );
}

#[test]
fn an_event_must_be_preceded_by_one_of_its_own_key() {
    let monitor = |more| format!("{{when: {{sent: go/+k}}, preceded_by: {{sent: 'ok/${{k}}'}}, {more}}}");
    check(
        &monitor(""),
        &[("1 ok/a, 9 go/a, 10 go/a", "pass"), ("1 ok/b, 2 go/a", "fail@2"), ("1 go/a, 1 ok/a", "fail@1")],
    );
    check(&monitor("within: 2s"), &[("1 ok/a, 3 go/a", "pass"), ("1 ok/a, 4 go/a", "fail@4")]);
    check(&monitor("one_to_one: true"), &[("1 ok/a, 2 go/a, 3 go/a", "fail@3")]);
    let correlated = "{when: {sent: go}, preceded_by: {sent: ok, if: msg == trigger}}";
    check(correlated, &[("1 ok 1, 2 ok 2, 3 go 1", "pass"), ("1 ok 1, 3 go 2", "fail@3")]);
}

#[test]
fn a_machine_fails_on_a_late_missing_wrong_or_unexpected_output() {
    let machine = "
    within: 1s
    machine:
      states: [off, on]
      rules:
        - {received: press/+k, in: off, goto: on, send: {topic: 'lamp/${k}', payload: {on: true}}}
        - {received: press/+k, in: on, goto: off, send: {topic: 'lamp/${k}', payload: {on: false}}}";
    let (on, off) = ("{\"on\":true,\"extra\":1}", "{\"on\":false}");
    let cases = [
        (format!("1 press/a, 1 press/b, 2 lamp/b {on}, 2 lamp/a {on}, 3 press/a, 3 lamp/a {off}"), "pass"),
        (format!("1 press/a, 2.5 lamp/a {on}"), "fail@2"),
        (format!("1 press/a, 1 press/a, 1.5 lamp/a {off}, 1.5 lamp/a {on}"), "fail@1.5"),
        (format!("1 press/a, 1 lamp/a {on}, 4 lamp/a {on}"), "fail@4"),
        ("1 other".into(), "inconclusive"),
    ];
    for (script, expected) in &cases {
        check(machine, &[(script, expected)]);
    }
}

#[test]
fn a_machine_expects_the_outputs_of_its_own_timers() {
    let machine = "
    within: 1s
    machine:
      states: [idle, armed]
      rules: [{received: arm, goto: armed}, {after: 5s, in: armed, goto: idle, send: {topic: ring, payload: 1}}]";
    check(machine, &[("1 arm, 6.5 ring 1", "pass"), ("1 arm", "fail@7"), ("1 arm, 3 arm, 6 ring 1", "fail@6")]);
}

#[test]
fn a_reply_that_lacks_the_field_is_no_answer() {
    for same in ["msg.id == trigger.id", "not (msg.id != trigger.id)"] {
        let monitor = format!("{{when: {{sent: q}}, then: {{sent: a, if: {same}}}, within: 2s}}");
        let busy = r#"1 q {"id":1}, 2 a {"error":busy}"#;
        check(&monitor, &[(busy, "fail@3"), (&format!(r#"{busy}, 3 a {{"id":1}}"#), "pass")]);
        assert!(judged(&monitor, busy)[0]["evidence"].to_string().contains("is no answer"));
        // A request that lacks it is no fault of whoever answers.
        check(&monitor, &[(r#"1 q {"di":1}, 2 a {"id":1}"#, "inconclusive")]);
    }
    let preceded = "{when: {sent: go}, preceded_by: {sent: ok, if: msg.id == trigger}}";
    check(preceded, &[("1 ok junk, 2 go 1", "fail@2"), (r#"1 ok junk, 1 ok {"id":1}, 2 go 1"#, "pass")]);
}

#[test]
fn a_message_that_cannot_be_judged_hides_no_violation_among_the_others() {
    let count = "{count: {sent: t, if: msg > 0}, at_most: 1, per: 5s}";
    check(count, &[("1 t junk, 2 t 1", "inconclusive"), ("1 t junk, 2 t 1, 3 t 1", "fail@3")]);
    let machine = "{within: 2s, machine: {rules: [{received: q, send: {topic: a, payload: '${msg + 1}'}}]}}";
    check(machine, &[("1 q 1, 2 q junk", "fail@3"), ("1 q 1, 2 q junk, 2 a 2", "inconclusive")]);
    check(machine, &[("1 q junk, 2 a oops", "inconclusive"), ("1 q junk, 5 q 1", "fail@7")]);
    let trace =
        "{events: {q(k): {sent: q, with: {k: msg}}, a(k): {sent: a, with: {k: msg.id}}}, trace: q(1) (a(1) within 2s)}";
    check(trace, &[("1 q 1, 2 a busy", "fail@3"), (r#"1 q 1, 2 a busy, 2 a {"id":1}"#, "inconclusive")]);
}

/// A request of `size` bytes each millisecond for 12 s, and then one reply that names request `id`.
fn reply_after_many_requests(size: usize, id: i64) -> String {
    let requests =
        format!("{{every: 1ms, send: {{topic: q, payload: {{id: '${{tick}}', pad: {}}}}}}}", "x".repeat(size));
    let devices = format!("devices: {{d: {{rules: [{requests}, {{after: 12s, send: {{topic: a, payload: {id}}}}}]}}}}");
    let monitor = "{when: {sent: a}, preceded_by: {sent: q, if: msg.id == trigger}}";
    verdicts(&play(&format!("duration: 12s\n{devices}\nmonitors: {{m: {monitor}}}"), &[])["monitors"])
}

#[test]
fn a_long_past_hides_no_missing_predecessor() {
    assert_eq!([-1, 1].map(|id| reply_after_many_requests(1, id)), ["fail@12", "pass"]);
    // These are more than it keeps.
    assert_eq!([-1, 1, 11_999].map(|id| reply_after_many_requests(8000, id)), ["fail@12", "inconclusive", "pass"]);
}

#[test]
fn an_acknowledgement_is_an_event_of_its_own() {
    let scenario = "mqrig: 1
duration: 5s
devices: {a: {rules: [{every: 2s, send: {topic: t, qos: 1}}]}, b: {rules: [{received: t}]}}
monitors: {arrives: {when: {sent: t}, then: {received: t}, within: 500ms}}
";
    let watching = scenario.replace("received: t}, within", "acknowledged: t, by: b}, within");
    let folder = Folder::new().with("s.yaml", scenario).with("watching.yaml", watching);
    folder.mqrig(&["run", "watching.yaml"]).exits(0).says("2 triggers answered");
    folder.mqrig(&["run", "watching.yaml", "--fault", "withhold puback nth 2 from b", "--trace", "t.jsonl"]).exits(1);
    folder.mqrig(&["check", "watching.yaml", "t.jsonl"]).exits(1).says("4.500s  nothing acknowledged on t by b");
    folder.mqrig(&["run", "s.yaml", "--trace", "t.jsonl"]).exits(0);
    folder.mqrig(&["check", "watching.yaml", "t.jsonl"]).exits(0).says("this recording has none");
}

#[test]
fn an_error_is_blamed_on_the_reply_only_if_the_request_is_sound() {
    let monitor = "{when: {sent: q}, then: {sent: a, if: msg >= trigger}, within: 2s}";
    check(monitor, &[("1 q 1, 2 a junk", "fail@3"), ("1 q junk, 2 a 5", "inconclusive")]);
    let preceded = "{when: {sent: go}, preceded_by: {sent: ok, if: 10 / msg > 1}, within: 1s}";
    check(preceded, &[("1 ok 0, 1.5 go", "inconclusive"), ("1 ok 0, 8 go", "fail@8")]);
    let machine = "{within: 2s, outputs: {sent: a, if: msg > 0}, machine: {rules: [{received: q, send: {topic: a}}]}}";
    check(machine, &[("1 q, 2 a junk", "inconclusive")]);
}
