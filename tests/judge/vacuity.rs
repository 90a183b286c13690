//! A pass means that something was judged.

use super::monitors::{check, judged};
use crate::rig::{Folder, play, verdicts};

const OVEN: &str = "duration: 1s
devices: {oven: {rules: [{every: 200ms, send: {topic: oven/temp, payload: {celsius: 500, mode: hot}}}]}}
";

fn with_monitor(scenario: &str, monitor: &str) -> Folder {
    Folder::new().with("s.yaml", format!("mqrig: 1\n{scenario}monitors:\n  m: {monitor}"))
}

#[test]
fn a_monitor_that_saw_nothing_is_inconclusive_and_says_why() {
    let cases = [
        ("{always: {sent: oven/temp, by: ovn}, holds: msg.celsius < 300}", "no client is called `ovn`"),
        ("{always: {received: oven/temp}, holds: msg.celsius < 300}", "nothing received on oven/temp"),
        (
            "{always: {sent: oven/temp, if: msg.mode == 'Hot'}, holds: msg.celsius < 300}",
            "nothing sent on oven/temp where",
        ),
        (
            "{always: {sent: oven/temp}, holds: msg.mode == 'Hot' implies msg.celsius < 300}",
            "never had anything to judge",
        ),
        ("{never: {received: oven/temp, if: msg.celsius > 300}}", "nothing received on oven/temp"),
        ("{never: {received: oven/temp}}", "nobody tried to receive oven/temp"),
        (
            "{within: 1s, machine: {rules: [{received: oven/temp, if: msg.mode == 'Hot', send: {topic: u}}]}}",
            "rules fired",
        ),
        ("{never: {sent: oven/temp, by: ovn}}", "no client is called `ovn`"),
        ("{never: {sent: +name/temp, by: '${name}-1', if: msg.celsius > 300}}", "nothing sent on"),
        ("{never: {acknowledged: oven/temp}}", "no message on oven/temp at QoS 1 or 2"),
        ("{never: {disconnected: ovn}}", "no client is called `ovn`"),
    ];
    for (monitor, reason) in cases {
        let ran = with_monitor(OVEN, monitor).mqrig(&["run", "s.yaml"]).exits(0).says("???? monitor").says(reason);
        assert!(ran.out.ends_with("; nothing was judged\n"), "{}", ran.out);
        with_monitor(OVEN, monitor).mqrig(&["run", "s.yaml", "--strict"]).exits(1);
    }
}

#[test]
fn an_unknown_name_gets_a_hint_also_where_outside_clients_can_join() {
    let open = format!("{OVEN}services: {{controller: {{command: 'echo up; sleep 9', ready: {{log: up}}}}}}\n");
    let ran = with_monitor(&open, "{never: {disconnected: controler}}").mqrig(&["run", "s.yaml"]);
    ran.says("warning: no client is called `controler`").says("did you mean `controller`?");
    with_monitor(&open, "{never: {disconnected: controller}}")
        .mqrig(&["run", "s.yaml"])
        .says("no such client connected");
    with_monitor(&open, "{never: {disconnected: oven}}")
        .mqrig(&["run", "s.yaml", "--strict"])
        .exits(0)
        .says("over 1 connection");
}

#[test]
fn a_slip_that_no_verdict_would_show_is_a_warning() {
    let field = "{never: {sent: oven/temp, if: 'default(msg.celcius, 0) > 300'}}";
    with_monitor(OVEN, field).mqrig(&["run", "s.yaml", "--strict"]).exits(1).says("did you mean `celsius`?");
    with_monitor(OVEN, "{never: {sent: oven/temp, if: \"'mdoe' in msg\"}}")
        .mqrig(&["run", "s.yaml"])
        .says("did you mean `mode`?");
    with_monitor(OVEN, "{never: {disconnected: oven, if: msg.reason == 'closd'}}")
        .mqrig(&["run", "s.yaml"])
        .exits(2)
        .says("`closed`");
    let unless = |topic| {
        format!("{{when: {{sent: oven/temp}}, then: {{sent: oven/temp}}, within: 1s, unless: {{sent: {topic}}}}}")
    };
    with_monitor(OVEN, &unless("ovn/temp")).mqrig(&["run", "s.yaml", "--strict"]).exits(1).says("did you mean `oven`?");
    with_monitor(OVEN, &unless("oven/off")).mqrig(&["run", "s.yaml", "--strict"]).exits(0);
}

#[test]
fn the_count_beside_a_pass_is_of_what_was_judged() {
    let checked = |monitor| judged(monitor, "1 t/a 1, 2 t/a 7, 3 t/a 8, 11 t/a 9, 15 t/b 9")[0]["checked"].take();
    assert_eq!(checked("{always: {sent: t/a, if: msg > 5}, holds: msg < 10}"), 3);
    assert_eq!(checked("{always: {sent: t/a}, holds: msg > 7 implies msg < 10}"), 2);
    assert_eq!(checked("{silence: {sent: t/+k}, at_most: 10s}"), 4);
}

#[test]
fn a_window_that_never_closed_is_no_pass() {
    for monitor in [
        "{silence: {sent: t/+k}, at_most: 1m, for_each: {k: [a, b]}}",
        "{count: {sent: t/a}, at_least: 1000, per: 1m}",
        "{within: 1m, machine: {rules: [{received: t/a, send: {topic: u}}]}}",
        "{events: {ask: {sent: t/a}, answer: {sent: u}}, trace: ask (answer within 1m)}",
    ] {
        check(monitor, &[("1 t/a", "inconclusive")]);
    }
    check("{count: {sent: t}, at_most: 5, per: 1m}", &[("1 t", "pass")]);
    check(
        "{events: {ask: {sent: t}, answer: {sent: u}}, trace: (ask (answer within 1m))*}",
        &[("1 t, 2 u, 3 t", "pass")],
    );
}

#[test]
fn an_expectation_whose_premise_never_held_is_no_pass() {
    let test = |step: &str| {
        let device =
            "{vars: {on: false, level: 9}, show: [on, level], rules: [{after: 1s, set: {on: true, level: 1}}]}";
        verdicts(
            &play(&format!("duration: 2s\ndevices: {{d: {device}}}\nacceptance: {{t: [{step}]}}"), &[])["acceptance"],
        )
    };
    assert_eq!(test("{expect: d.on implies d.level < 5}"), "inconclusive");
    assert_eq!(test("{expect: d.level > 9 implies d.on, throughout: run}"), "inconclusive");
    assert_eq!(test("{expect: d.on implies d.level < 5, throughout: run}"), "pass");
    assert_eq!(test("{expect: d.on implies d.level < 5, throughout: 1500ms}"), "pass");
}

#[test]
fn a_hunt_or_margins_in_which_nothing_was_judged_say_so() {
    let folder = with_monitor(OVEN, "{never: {sent: elsewhere}}");
    let ran = folder.mqrig(&["hunt", "s.yaml", "--runs", "20"]).exits(0);
    assert!(ran.out.lines().last().unwrap().starts_with("INCONCLUSIVE  nothing was judged in 21 runs"), "{}", ran.out);
    assert_eq!(folder.mqrig(&["hunt", "s.yaml", "--runs", "20", "--json"]).json()["judged"], false);
    folder.mqrig(&["margins", "s.yaml"]).exits(2).says("a judge that passes");
}

#[test]
fn that_nobody_receives_a_message_is_a_pass_if_somebody_was_denied_it() {
    let guarded =
        OVEN.replace("devices: {", "gateway: {deny: subscribe oven/#}\ndevices: {spy: {rules: [{received: oven/+}]}, ");
    let folder = with_monitor(&guarded, "{never: {received: oven/temp}}");
    folder.mqrig(&["run", "s.yaml", "--strict", "--trace", "t.jsonl"]).exits(0);
    folder.mqrig(&["check", "s.yaml", "t.jsonl", "--strict"]).exits(0);
}

#[test]
fn an_invariant_that_is_false_and_has_never_settled_is_no_pass() {
    let oven = |rules: &str| {
        let device =
            format!("{{vars: {{c: 20}}, invariant: {{cool: {{expect: c < 300, within: 1m}}}}, rules: [{rules}]}}");
        verdicts(&play(&format!("duration: 9s\ndevices: {{oven: {device}}}"), &[])["contracts"])
    };
    assert_eq!(oven("{after: 1s, set: {c: 500}}"), "inconclusive");
    assert_eq!(oven("{every: 1s, set: {c: '${520 - c}'}}"), "pass");
}
