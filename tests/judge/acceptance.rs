//! Acceptance tests, on lamps that light a second after they are pressed and go out four seconds later.

use crate::rig::{play, verdicts};

const LAMPS: &str = "
devices:
  lamp:
    count: 2
    vars: {lit: false, level: null}
    show: [lit, level]
    rules:
      - {action: press, start_timer: {on: 1s, off: 5s}}
      - {action: dim, set: {level: '${input.to}'}}
      - {received: 'lamp/${i}', set: {lit: '${msg}'}}
      - {timeout: on, set: {lit: true}}
      - {timeout: off, set: {lit: false}}
";

#[track_caller]
fn check(steps: &str, expected: &str) {
    assert_eq!(verdicts(&play(&format!("{LAMPS}acceptance:\n  t: [{steps}]"), &[])["acceptance"]), expected, "{steps}");
}

#[test]
fn an_expectation_is_judged_once_its_instant_has_no_events_left() {
    check("{send: {topic: lamp/1, payload: true}}, {expect: 'lamp[1].lit and not lamp[0].lit'}", "pass");
    check("{act: 'lamp[0].press'}, {wait: 1s}, {expect: 'lamp[0].lit'}", "pass");
    let two = "acceptance:\n  a: [{expect: 'not lamp[0].lit'}]\n  b: [{send: {topic: lamp/0, payload: true}}, {expect: 'lamp[0].lit'}]";
    assert_eq!(verdicts(&play(&format!("{LAMPS}{two}"), &[])["acceptance"]), "fail@0 pass");
}

#[test]
fn within_includes_its_deadline() {
    check("{act: lamp.press}, {expect: forall(l.lit for l in lamp), within: 1s}", "pass");
    check("{act: lamp.press}, {expect: 'lamp[0].lit', within: 999ms}", "fail@0.999");
}

#[test]
fn throughout_fails_at_the_first_lapse_that_outlasts_its_grace() {
    check("{act: lamp.press}, {wait: 1s}, {expect: 'lamp[0].lit', throughout: 3s}", "pass");
    check("{act: lamp.press}, {wait: 1s}, {expect: 'lamp[0].lit', throughout: 4s}", "fail@5");
    check("{act: lamp.press}, {expect: 'not lamp[0].lit', throughout: 9s, grace: 4s}", "pass");
    check("{act: lamp.press}, {expect: 'not lamp[0].lit', throughout: 9s, grace: 3s}", "fail@4");
}

#[test]
fn an_action_carries_its_input_and_a_blank_value_satisfies_nothing() {
    check("{act: 'lamp[1].dim', with: {to: 3}}, {expect: 'lamp[1].level > 2'}", "pass");
    check("{expect: 'lamp[1].level > 2', within: 2s}", "fail@2");
}

#[test]
fn a_test_that_has_not_finished_is_inconclusive() {
    let run = play(&format!("duration: 1s{LAMPS}acceptance:\n  t: [{{expect: 'lamp[0].lit', within: 2s}}]"), &[]);
    assert_eq!(
        (verdicts(&run["acceptance"]).as_str(), run["verdict"].as_str()),
        ("inconclusive", Some("inconclusive"))
    );
}

#[test]
fn with_no_duration_a_run_ends_the_longest_deadline_after_its_tests() {
    let judges = "acceptance:\n  t: [{wait: 7s}]\nmonitors:\n  m: {when: {sent: a}, then: {sent: b}, within: 2s}";
    assert_eq!(play(&format!("{LAMPS}{judges}"), &[])["simulated_seconds"], 9.0);
}
