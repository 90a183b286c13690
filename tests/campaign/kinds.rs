//! How a hunt tells a bug from what a bad network does to any system.

use serde_json::{Value as Json, json};

use crate::rig::{Folder, mqrig};

/// A client asks each second, and a server answers, with `changes` made to the text.
fn asking(changes: &[(&str, &str)]) -> Folder {
    let text = "mqrig: 1
duration: 6s
network: {faults: [drop, delay, disconnect], recover_within: 10s, at_once: 2}
devices:
  client:
    rules: [{every: 1s, send: {topic: ask, payload: '${tick}'}}, {received: answer}]
  server:
    vars: {next: 1}
    rules:
      - {received: ask, set: {next: '${msg + 1}'}, send: {topic: answer, payload: '${msg}'}}
monitors:
  answered: {when: {sent: ask}, then: {received: answer, if: msg == trigger}, within: 500ms}
";
    let change = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    };
    Folder::new().with("s.yaml", changes.iter().fold(text.to_owned(), change))
}

/// The kind and the reason of the first failure that these faults cause.
#[track_caller]
fn diagnosis(folder: &Folder, faults: &[&str]) -> String {
    let hunt = folder.mqrig(&[&["hunt", "s.yaml", "--json"], &crate::rig::fault_flags(faults)[..]].concat()).json();
    let way = &hunt["scenarios"][0]["failures"][0]["ways"][0];
    assert_eq!(way["faults"], json!([]), "those faults fail nothing");
    format!("{}: {}", way["kind"].as_str().unwrap(), way["why"].as_str().unwrap())
}

fn ways(hunt: &Json) -> Vec<String> {
    let failures = hunt["scenarios"][0]["failures"].as_array().unwrap().iter();
    let ways = failures.flat_map(|failure| failure["ways"].as_array().unwrap());
    ways.map(|way| format!("{} {}", way["kind"].as_str().unwrap(), way["faults"][0].as_str().unwrap())).collect()
}

#[test]
fn a_sound_system_is_only_ever_late_or_loses_messages() {
    let folder = asking(&[]);
    let all = folder.mqrig(&["hunt", "s.yaml", "--runs", "200", "--json"]).exits(1).json();
    assert_eq!(ways(&all), ["lost drop first 1 from client", "late delay 501ms first 1 from client"]);
    assert_eq!(all["scenarios"][0]["failures"][0]["kind"], "lost");
    let lasting = folder.mqrig(&["hunt", "s.yaml", "--runs", "600", "--lasting", "--json"]).exits(0).json();
    assert_eq!(json!([lasting["found"], lasting["faults"], ways(&lasting)]), json!([false, [], []]));
    assert!(lasting["scenarios"][0]["tried"]["failed"]["lost"].as_u64() > Some(100));
}

#[test]
fn no_kind_of_fault_makes_a_sound_system_fail_for_good() {
    let all = "[drop, duplicate, reorder, delay, withhold, lag, throttle, cut, withhold-connack, withhold-pingresp, \
        disconnect, reset, refuse, reject, blackhole, half-open, flap, restart]";
    for (qos, session) in [("0", "false"), ("1", "false"), ("1", "true")] {
        let connection = format!("    connection: {{persistent: {session}, keep_alive: 5s}}\n    rules");
        let sent = format!("qos: {qos}, payload");
        let changes =
            [("[drop, delay, disconnect]", all), ("    rules", &connection), ("payload", &sent), ("10s", "30s")];
        asking(&changes).mqrig(&["hunt", "s.yaml", "--runs", "150", "--lasting"]).exits(0);
    }
}

#[test]
fn a_loss_that_wedges_the_system_is_lasting_even_at_the_end_of_the_run() {
    let in_order = asking(&[("received: ask,", "received: ask, if: msg == next,")]);
    assert_eq!(diagnosis(&asking(&[]), &["drop nth 5 to server"]), "lost: a message to server on ask was lost");
    assert!(diagnosis(&in_order, &["drop nth 5 to server"]).starts_with("lasting: what was asked at "));
    let found = in_order.mqrig(&["hunt", "s.yaml", "--runs", "100", "--lasting", "--first", "--json"]).exits(1).json();
    assert_eq!(json!([found["kind"], found["faults"]]), json!(["lasting", ["drop first 1 from client"]]));
}

#[test]
fn a_system_may_take_as_long_to_recover_as_the_scenario_says() {
    let slow = ("    vars: {next", "    connection: {reconnect_after: 20s}\n    vars: {next");
    let cut = ["disconnect server at 1500ms"];
    let impatient = diagnosis(&asking(&[slow]), &cut);
    assert_eq!(impatient, "lasting: server lost its connection at 1.500s, and took until 21.500s to connect again");
    assert!(diagnosis(&asking(&[slow, ("10s", "21s")]), &cut).starts_with("lost"));
}

#[test]
fn a_queued_message_is_late_if_it_is_answered_and_lasting_if_it_is_ignored() {
    let kept = [
        ("    vars: {next", "    connection: {persistent: true}\n    vars: {next"),
        ("topic: ask,", "topic: ask, qos: 1,"),
    ];
    let cut = ["disconnect server at 1500ms for 2s"];
    assert_eq!(diagnosis(&asking(&kept), &cut), "late: it holds if each deadline is 12s longer");
    let ignores = ("received: ask,", "received: ask, if: seconds(now) == msg,");
    assert!(diagnosis(&asking(&[kept[0], kept[1], ignores]), &cut).ends_with("no message was lost"));
}

#[test]
fn the_loss_of_other_messages_excuses_nothing() {
    let noise = ("{received: answer}]", "{received: answer}, {every: 100ms, send: {topic: noise}}]");
    let once = ("every: 1s,", "after: 4s,");
    let sulks = (
        "      - {received: ask,",
        "      - {received: noise}\n      - {connection: down, set: {next: 0}}\n      - {received: ask, if: next > 0,",
    );
    let said = diagnosis(&asking(&[noise, once, sulks, ("'${tick}'", "1")]), &["disconnect server at 1s"]);
    assert_eq!(said, "lasting: what was asked at 4.000s, when the faults were over, was never answered either");
}

#[test]
fn an_expectation_may_come_true_late_but_may_not_lapse() {
    let lamp = |steps: &str| {
        Folder::new().with(
            "s.yaml",
            format!(
                "mqrig: 1
devices:
  switch: {{rules: [{{action: press, send: {{topic: toggle, qos: 1}}}}]}}
  lamp: {{vars: {{lit: false}}, show: [lit], rules: [{{received: toggle, set: {{lit: '${{not lit}}'}}}}]}}
acceptance: {{lit: [{{act: switch.press}}, {steps}]}}"
            ),
        )
    };
    for steps in
        ["{expect: lamp.lit}", "{expect: lamp.lit, throughout: 5s}", "{expect: {received: toggle}, within: 1s}"]
    {
        assert!(diagnosis(&lamp(steps), &["delay 2s to lamp"]).starts_with("late"), "{steps}");
    }
    let twice = ["withhold puback first 1 to switch", "disconnect switch at 1s"];
    let said = diagnosis(&lamp("{expect: lamp.lit, throughout: 5s}"), &twice);
    assert_eq!(said, "lasting: what happened at 2.000s is wrong, however long the deadlines are");
}

#[test]
fn a_silence_that_only_the_longer_run_has_is_not_held_against_the_system() {
    let finite = ("every: 1s,", "every: 1s, if: tick <= 5,");
    let silence = (
        "{when: {sent: ask}, then: {received: answer, if: msg == trigger}, within: 500ms}",
        "{silence: {received: ask}, at_most: 1200ms}",
    );
    assert!(diagnosis(&asking(&[finite, silence]), &["delay 500ms nth 5 to server"]).starts_with("late"));
}

#[test]
fn a_poller_that_waits_for_ever_for_a_lost_reply_has_not_recovered() {
    let poller = |timeout: &str| {
        Folder::new().with(
            "s.yaml",
            format!(
                "mqrig: 1
duration: 20s
devices:
  poller:
    states: [idle, waiting]
    rules:
      - {{after: 2s, in: idle, send: {{topic: get}}, goto: waiting}}
      - {{received: reply, goto: idle}}
      - {{after: {timeout}, in: waiting, goto: idle}}
  meter: {{rules: [{{received: get, send: {{topic: reply}}}}]}}
monitors: {{polled: {{silence: {{received: reply}}, at_most: 3s}}}}"
            ),
        )
    };
    let lost = ["drop first 1 from meter"];
    assert_eq!(
        diagnosis(&poller("1h"), &lost),
        "lasting: poller usually goes on sending get, and never did again after 2.000s"
    );
    assert!(diagnosis(&poller("1s"), &lost).starts_with("late"));
}

#[test]
fn a_command_that_is_obeyed_late_is_told_from_one_that_is_obeyed_again() {
    let folder = Folder::new().with(
        "s.yaml",
        "mqrig: 1
duration: 20s
devices:
  app: {rules: [{after: 1s, send: {topic: open, payload: now, retain: true}}]}
  door: {rules: [{received: open, send: {topic: opened}}]}
monitors: {asked: {when: {sent: opened}, preceded_by: {sent: open}, within: 2s}}",
    );
    assert!(diagnosis(&folder, &["disconnect door at 500ms for 5s"]).starts_with("late"));
    assert!(diagnosis(&folder, &["disconnect door at 10s"]).starts_with("lasting: what happened at 11.000s"));
}

#[test]
fn the_answers_to_a_backlog_are_late_but_one_more_than_was_asked_for_is_lasting() {
    let relay = |copies: u32| {
        let text = format!(
            "mqrig: 1
duration: 20s
devices:
  app: {{rules: [{{every: 2s, if: tick < 3, send: {{topic: ask}}}}]}}
  relay:
    vars: {{owed: 0, pause: 100ms}}
    rules:
      - {{received: ask, set: {{owed: '${{owed + 1}}'}}, start_timer: {{work: '${{pause}}'}}}}
      - {{connection: down, set: {{pause: 5s, owed: {copies}}}}}
      - {{timeout: work, for: n in range(owed), send: {{topic: answer}}}}
      - {{timeout: work, set: {{owed: 0}}}}
monitors: {{asked: {{when: {{sent: answer}}, preceded_by: {{sent: ask}}, within: 500ms}}}}"
        );
        diagnosis(&Folder::new().with("s.yaml", text), &["disconnect relay at 100ms for 100ms"])
    };
    assert!(relay(0).starts_with("late"), "{}", relay(0));
    assert!(relay(1).starts_with("lasting"), "{}", relay(1));
}

#[test]
fn no_delay_does_lasting_harm_to_a_sound_system_whose_tests_go_by_the_clock() {
    let folder = Folder::new().with(
        "s.yaml",
        "mqrig: 1
duration: 14s
network: {faults: [delay, reorder, disconnect]}
devices:
  till:
    connection: {persistent: true}
    rules: [{every: 2s, if: tick < 6, send: {topic: pay, qos: 1, payload: '${tick}'}}]
  ledger:
    connection: {persistent: true}
    vars: {last: 0}
    show: [last]
    rules: [{received: pay, if: msg > last, set: {last: '${msg}'}, send: {topic: booked}}]
monitors:
  prompt: {when: {sent: pay}, then: {sent: booked}, within: 2s}
  paced: {count: {sent: booked}, at_most: 2, per: 3s}
acceptance:
  sampled: [{wait: 3s}, {expect: ledger.last == 1}, {wait: 2s}, {expect: ledger.last == 2}]
  held: [{expect: ledger.last == 1, within: 3s}, {expect: ledger.last == 1, throughout: 1500ms}]",
    );
    folder.mqrig(&["hunt", "s.yaml", "--lasting", "--runs", "1000"]).exits(0).says(" late, given");
}

#[test]
fn the_second_half_of_a_lost_message_may_go_unanswered() {
    let halves = ("{received: answer}]", "{received: answer}, {after: 900ms, send: {topic: head}}]");
    let needs_head =
        ("      - {received: ask,", "      - {received: head, set: {next: 2}}\n      - {received: ask, if: next > 1,");
    let folder = asking(&[halves, needs_head, ("every: 1s,", "after: 1s,"), ("'${tick}'", "1")]);
    assert_eq!(diagnosis(&folder, &["drop topic head"]), "lost: a message from client on head was lost");
}

#[test]
fn a_message_that_comes_just_as_its_receiver_is_back_is_not_taken_for_lost() {
    let sulks = (
        "      - {received: ask,",
        "      - {connection: down, set: {next: 0}}\n      - {received: ask, if: next > 0,",
    );
    let folder = asking(&[sulks, ("every: 1s,", "after: 1s,"), ("'${tick}'", "1")]);
    assert!(diagnosis(&folder, &["disconnect server at 0s"]).starts_with("lasting"));
}

#[test]
fn a_disconnect_that_a_fault_inflicts_is_no_bug() {
    let stays = (
        "{when: {sent: ask}, then: {received: answer, if: msg == trigger}, within: 500ms}",
        "{never: {disconnected: server}}",
    );
    asking(&[stays]).mqrig(&["hunt", "s.yaml", "--runs", "100", "--lasting"]).exits(0).says(" lost, given 10s");
}

#[test]
fn a_will_may_go_out_before_its_client_could_speak_but_must_be_right_after_that() {
    let node = |will: u32| {
        Folder::new().with(
            "s.yaml",
            format!(
                "mqrig: 1
duration: 5s
devices:
  node:
    connection: {{will: {{topic: death, payload: {will}}}}}
    rules: [{{connection: up, send: {{topic: birth, payload: 1}}}}]
monitors: {{born: {{when: {{sent: death}}, preceded_by: {{sent: birth, if: msg == trigger}}}}}}"
            ),
        )
    };
    assert!(diagnosis(&node(1), &["disconnect node at 0s"]).starts_with("lost"));
    assert!(diagnosis(&node(2), &["disconnect node at 1s"]).starts_with("lasting"));
    let reborn = "  host: {rules: [{received: birth}]}\nmonitors: {back: {when: {sent: death}, then: {received: birth}, within: 2s}}";
    let scenario = node(1).read("s.yaml").split("monitors").next().unwrap().to_owned() + reborn;
    let faults = ["disconnect node at 0s", "drop first 1 to host"];
    assert!(diagnosis(&Folder::new().with("s.yaml", scenario), &faults).starts_with("lost"));
}

#[test]
fn a_failure_that_needs_no_fault_is_lasting_whatever_faults_there_are() {
    let slow = asking(&[("received: ask,", "received: ask, if: msg != 2,")]);
    assert_eq!(diagnosis(&slow, &["drop nth 2 to server"]), "lasting: it fails with no fault at all");
}

#[test]
fn a_hunt_for_lasting_failures_goes_on_past_a_scenario_that_is_only_late() {
    let flags = ["hunt", "s.yaml", "--runs", "20", "--lasting", "--fault", "delay 1s to client", "--junit", "j.xml"];
    let folder = asking(&[]);
    folder.mqrig(&flags).exits(0).says("nothing found in 21 runs");
    assert!(!folder.read("j.xml").contains("<failure"));
}

#[test]
fn each_shipped_bug_has_its_kind() {
    let hunt = mqrig(&["hunt", "scenarios/bugs", "--runs", "600", "--first", "--json"]).exits(1).json();
    for hunted in hunt["scenarios"].as_array().unwrap() {
        let expected = if hunted["file"].as_str().unwrap().contains("single-retry") { "lost" } else { "lasting" };
        assert_eq!(hunted["failures"][0]["kind"], expected, "{}", hunted["file"]);
    }
}

#[test]
fn reports_put_lasting_failures_first_and_fold_the_rest() {
    let prompt = (
        "monitors:\n",
        "monitors:\n  prompt: {when: {sent: ask}, then: {received: ask, if: msg == trigger}, within: 100ms}\n",
    );
    let folder = asking(&[("received: ask,", "received: ask, if: msg == next,"), prompt]);
    let ran = folder.mqrig(&["hunt", "s.yaml", "--runs", "100", "--html", "r.html"]).exits(1).says("; 2 lasting");
    let (before, folded) = ran.out.split_once("\nLOST ").unwrap();
    assert!(before.contains("FAIL monitor     answered") && !folded.contains("\nFAIL monitor"), "{}", ran.out);
    assert!(
        folded
            .contains("LATE monitor     prompt  mqrig run s.yaml --seed 1 --fault 'delay 101ms first 1 from client'\n"),
        "{folded}"
    );
    assert!(folder.read("r.html").contains(">lasting</b> server received ask"));
    let saved = folder.mqrig(&["hunt", "s.yaml", "--runs", "100", "--json"]).out;
    assert_eq!(folder.with("h.json", saved).mqrig(&["report", "h.json"]).out, ran.out);
}

#[test]
fn shards_for_lasting_failures_do_not_merge_with_others() {
    let folder = asking(&[]);
    let shard = |flags: &[&str]| folder.mqrig(&[&["hunt", "s.yaml", "--runs", "4", "--json"], flags].concat()).out;
    let (one, other) = (shard(&["--shard", "1/2"]), shard(&["--shard", "2/2", "--lasting"]));
    folder.with("a", one).with("b", other).mqrig(&["report", "a", "b"]).exits(2).says("other files or flags");
}

#[test]
fn the_simulated_starter_has_no_lasting_failure() {
    mqrig(&["hunt", "scenarios/starters/simulated", "--lasting", "--runs", "500"]).exits(0);
}
