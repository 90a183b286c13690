//! The monitors that made-up traffic leads to.

use super::monitors::{Evidence, Sender, propose};
use super::stream::Stream;
use super::traffic::Traffic;
use crate::lang::{Dice, Duration, Moment, Payload, Time};
use crate::mqtt::Publication;

/// A time in milliseconds, a topic and a payload.
type Sent = (u64, String, String);

fn sent(millis: u64, topic: impl ToString, payload: impl ToString) -> Sent {
    (millis, topic.to_string(), payload.to_string())
}

/// Topics under `out/` are the program's. With no `sender`, all are judged, as for `check`.
fn proposed(mut messages: Vec<Sent>, sender: Sender) -> String {
    messages.sort_by_key(|(millis, ..)| *millis);
    let at = |millis: u64| Time::ZERO + Duration::from_micros(millis * 1000);
    let end = at(messages.last().unwrap().0);
    let body =
        |topic: String, text: String| Publication::new(topic.into(), Payload::from_bytes(text.as_bytes()), 0, false);
    let timed = messages.into_iter().map(|(millis, topic, text)| (at(millis), body(topic, text)));
    let traffic = Traffic::of(timed, Some(Moment::ORIGIN), end);
    let streams = Stream::all_of(&traffic, |topic| sender != Sender::Unknown && !topic.starts_with("out/"), &[]);
    let judged: Vec<_> = streams.iter().filter(|stream| !stream.is_input).map(|stream| (stream, sender)).collect();
    let requests: Vec<_> = streams.iter().filter(|stream| stream.is_input || sender == Sender::Unknown).collect();
    let proposals = propose(&[Evidence { traffic: &traffic, judged, requests }]).unwrap().monitors;
    let lines = proposals.iter().flat_map(|proposal| [&proposal.name].into_iter().chain(&proposal.keys));
    lines.map(|line| line.trim().to_owned()).collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in: {text}");
}

#[test]
fn answers_that_overtake_each_other_are_matched_by_their_id() {
    let call = |n: u64| {
        let took = if n.is_multiple_of(2) { 400 } else { 20 };
        [
            sent(n * 100, "ask", format!(r#"{{"id":{n}}}"#)),
            sent(n * 100 + took, "out/reply", format!(r#"{{"ref":{n}}}"#)),
        ]
    };
    let monitors = proposed((0..40).flat_map(call).collect(), Sender::Program);
    assert_has(&monitors, "when: | sent: ask | then: | sent: out/reply | if: msg.ref == trigger.id | within: 1.5s");
}

#[test]
fn an_id_can_be_a_level_of_the_answers_topic() {
    let call = |n: u64| {
        [sent(n * 1000, "ask", format!(r#"{{"job":"j{n}"}}"#)), sent(n * 1000 + 5, format!("out/j{n}"), "done")]
    };
    assert_has(
        &proposed((0..9).flat_map(call).collect(), Sender::Program),
        "sent: out/${trigger.job} | if: msg == 'done'",
    );
}

#[test]
fn what_decides_an_answer_is_claimed_only_as_far_as_it_was_seen() {
    let reading = |(n, celsius): (u64, u64)| {
        let command = if celsius < 20 { "ON" } else { "OFF" };
        [sent(n * 1000, "temp", celsius), sent(n * 1000 + 3, "out/relay", command)]
    };
    let monitors = proposed((0..).zip([23, 17, 25, 18, 22, 15]).flat_map(reading).collect(), Sender::Program);
    assert_has(&monitors, "(trigger >= 22 implies msg == 'OFF')");
    assert_has(&monitors, "(trigger <= 18 implies msg == 'ON')");
}

#[test]
fn a_program_that_answers_only_changes_is_not_expected_to_answer_all() {
    let mut messages = Vec::new();
    for (n, is_open) in (0..).zip([false, true, true, false, false, true, true, true, false, false]) {
        messages.push(sent(n * 1000, "door", is_open));
        if [1, 3, 5, 8].contains(&n) {
            messages.push(sent(n * 1000 + 2, "out/lamp", is_open));
        }
    }
    let monitors = proposed(messages, Sender::Program);
    assert_has(&monitors, "out/lamp comes only in answer to door");
    assert!(!monitors.contains("then:"), "{monitors}");
}

#[test]
fn an_answer_keeps_to_its_own_thing_even_if_another_speaks_first() {
    let mut messages = Vec::new();
    for n in 0..30_u64 {
        let (lamp, state) = (format!("lamp{}", n % 3), ["ON", "OFF"][n as usize % 2]);
        messages.push(sent(n * 1000, format!("set/{lamp}"), state));
        if n.is_multiple_of(7) {
            messages.push(sent(n * 1000 + 5, "out/lamp9", state));
        }
        messages.push(sent(n * 1000 + 9, format!("out/{lamp}"), state));
    }
    let monitors = proposed(messages, Sender::Program);
    assert_has(&monitors, "sent: out/${lamp} | if: msg == trigger");
}

#[test]
fn one_slow_answer_lengthens_the_deadline_and_a_missing_one_rules_the_monitor_out() {
    let calls = |slow: Option<u64>| {
        let answer = |n: u64| if n == 20 { slow } else { Some(4) }.map(|took| sent(n * 5000 + took, "out/pong", "x"));
        (0..40).flat_map(|n| [Some(sent(n * 5000, "ping", "")), answer(n)]).flatten().collect()
    };
    assert_has(&proposed(calls(Some(900)), Sender::Program), "sent: out/pong | if: msg == 'x' | within: 3s");
    assert!(!proposed(calls(None), Sender::Program).contains("then:"));
}

#[test]
fn sensors_that_report_in_step_get_periods_and_ranges_but_answer_nothing() {
    let report = |n: u64| [sent(n * 10_000, "a/temp", 18 + n % 5), sent(n * 10_000 + 2, "b/wind", 40 + n * 7 % 11)];
    let monitors = proposed((0..30).flat_map(report).collect(), Sender::Unknown);
    assert_has(&monitors, "a/temp keeps coming | silence: | sent: a/temp | at_most: 15s");
    assert_has(&monitors, "holds: msg >= 12 and msg <= 28");
    assert!(!monitors.contains("when:"), "{monitors}");
}

#[test]
fn streams_that_have_nothing_to_do_with_each_other_get_no_response() {
    for seed in 0..40 {
        let mut dice = Dice::stream(seed, &["traffic"]);
        let mut messages = Vec::new();
        for (topic, count) in [("a", 8), ("b", 60), ("c", 200)] {
            for _ in 0..count {
                messages.push(sent(
                    dice.position(600_000) as u64,
                    topic,
                    format!(r#"{{"level":{}}}"#, dice.position(50)),
                ));
            }
        }
        let monitors = proposed(messages, Sender::Unknown);
        assert!(!monitors.contains("when:"), "seed {seed}: {monitors}");
    }
}
