//! What each fault does to a counter that sends 1 to 6, one a second.

use crate::rig::{fault_flags, play, received, trace};

const COUNTER: &str = "
duration: 20s
devices:
  a:
    rules: [{every: 1s, if: tick <= 6, send: {topic: 'n/${tick % 2}', payload: '${tick}'}}]
  b: {count: 2, rules: [{received: n/+}]}";

fn heard(faults: &[&str]) -> String {
    received(&trace(COUNTER, &fault_flags(faults)), "b-1").replace("000:", ":")
}

#[test]
fn each_selector_picks_the_messages_that_it_names() {
    let cases = [
        ("drop every 3 from a", "1:1 2:2 4:4 5:5"),
        ("drop first 4 to b-*", "5:5 6:6"),
        ("drop nth 2 to b", "1:1 3:3 4:4 5:5 6:6"),
        ("drop to b-0", "1:1 2:2 3:3 4:4 5:5 6:6"),
        ("drop topic n/1", "2:2 4:4 6:6"),
        ("drop after 2s for 3s", "1:1 5:5 6:6"),
        ("drop nth 2 topic n/0 after 3s", "1:1 2:2 3:3 4:4 5:5"),
        ("drop nth 2 in bursts of 3", "1:1 5:5 6:6"),
        ("drop if msg > 2 and topic == 'n/1'", "1:1 2:2 4:4 6:6"),
        ("drop first 1 to b if msg > 2", "1:1 2:2 4:4 5:5 6:6"),
        ("drop if msg.missing > 2", "1:1 2:2 3:3 4:4 5:5 6:6"),
        ("drop 100%", ""),
        ("drop 0%", "1:1 2:2 3:3 4:4 5:5 6:6"),
    ];
    for (fault, expected) in cases {
        assert_eq!(heard(&[fault]), expected, "{fault}");
    }
}

#[test]
fn a_delayed_message_is_overtaken_and_delays_add_up() {
    assert_eq!(heard(&["delay 2500ms nth 2 from a"]), "1:1 3:3 4:4 4500:2 5:5 6:6");
    assert_eq!(heard(&["delay 1s", "delay 2s to b", "drop after 3s"]), "4:1 5:2");
}

#[test]
fn faults_count_originals_and_not_copies() {
    assert_eq!(heard(&["duplicate first 2 from a", "drop nth 3 to b"]), "1:1 1:1 2:2 2:2 4:4 5:5 6:6");
}

#[test]
fn each_fault_counts_by_itself() {
    assert_eq!(heard(&["drop every 2 from a", "drop every 3 from a"]), "1:1 5:5");
}

#[test]
fn a_reordered_message_goes_on_right_behind_the_next_or_when_its_time_is_up() {
    assert_eq!(heard(&["reorder nth 2 within 2s"]), "1:1 3:3 3:2 4:4 5:5 6:6");
    assert_eq!(heard(&["reorder within 2s to b"]), "2:2 2:1 4:4 4:3 6:6 6:5");
    assert_eq!(heard(&["reorder nth 6 within 2s"]), "1:1 2:2 3:3 4:4 5:5 8:6");
}

#[test]
fn corruption_flips_one_bit_for_one_receiver() {
    let events = trace(COUNTER, &["--fault", "corrupt nth 1 to b-1"]);
    assert!(received(&events, "b-0").starts_with("1000:1 "));
    let first = events.iter().find(|event| event["event"] == "received" && event["client"] == "b-1").unwrap();
    let byte = match (first["hex"].as_str(), first["text"].as_str()) {
        (Some(hex), _) => u8::from_str_radix(hex, 16).unwrap(),
        (_, Some(text)) => text.as_bytes()[0],
        _ => first["payload"].to_string().as_bytes()[0],
    };
    assert_eq!((byte ^ b'1').count_ones(), 1);
}

const FLOOD: &str =
    "duration: 10s\ndevices:\n  a: {rules: [{every: 5ms, send: {topic: t}}]}\n  b: {rules: [{received: t}]}";

#[test]
fn a_share_of_messages_is_about_that_share() {
    let dropped = play(FLOOD, &["--fault", "drop 10%"])["messages"]["dropped"].as_u64().unwrap();
    assert!((160..240).contains(&dropped), "{dropped} of 2000");
}

#[test]
fn bursts_keep_to_the_share_and_come_whole() {
    let events = trace(&FLOOD.replace("10s", "200s"), &["--fault", "drop 20% in bursts of 10"]);
    let dropped: Vec<u64> =
        events.iter().filter(|event| event["event"] == "dropped").map(|event| event["id"].as_u64().unwrap()).collect();
    assert!((7200..8800).contains(&dropped.len()), "{} of 40,000", dropped.len());
    let runs: Vec<usize> = dropped.chunk_by(|a, b| a + 1 == *b).map(<[u64]>::len).collect();
    assert!(runs[..runs.len() - 1].iter().all(|length| length % 10 == 0));
}

#[test]
fn jitter_spreads_a_delay_to_both_sides() {
    let events = trace(FLOOD, &["--fault", "delay 300ms jitter 100ms"]);
    let delays: Vec<u64> = events.iter().filter_map(|event| event["delay_us"].as_u64()).collect();
    assert!((200_000..202_000).contains(delays.iter().min().unwrap()));
    assert!((398_000..=400_000).contains(delays.iter().max().unwrap()));
    let link = &play(FLOOD, &["--fault", "delay 300ms jitter 100ms"])["latency"][0];
    assert!(
        (link["p50_seconds"].as_f64().unwrap() - 0.3).abs() < 0.01
            && (link["p90_seconds"].as_f64().unwrap() - 0.38).abs() < 0.01
    );
}
