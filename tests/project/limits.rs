//! Each limit of `docs/reference/limits.md`, from both sides, under a cap on memory and processor time.
#![cfg(unix)]

use std::process::Command;

use crate::rig::server::Server;
use crate::rig::wire::Wire;
use crate::rig::{Folder, Ran, gzip, xlsx, zip};

fn capped(folder: &Folder, arguments: &[&str]) -> Ran {
    capped_at(4000, folder, arguments)
}

fn capped_at(megabytes: usize, folder: &Folder, arguments: &[&str]) -> Ran {
    let script = format!(r#"ulimit -v {megabytes}000; ulimit -t 100; exec "$0" "$@""#);
    Ran::of(
        Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_mqrig")])
            .args(arguments)
            .current_dir(folder.path()),
    )
}

fn scenario(text: String) -> Folder {
    Folder::new().with("s.yaml", format!("mqrig: 1\n{text}\n"))
}

/// `make` writes an `s.yaml` of the given size.
#[track_caller]
fn limit(command: &str, most: usize, complaint: &str, make: impl Fn(usize) -> Folder) {
    capped(&make(most), &[command, "s.yaml"]).exits(0);
    let refusal = capped(&make(most + 1), &[command, "s.yaml"]).exits(2).says(complaint);
    assert!(refusal.err.contains(".yaml") && refusal.err.len() < 2000, "{}", refusal.err);
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn the_size_of_a_file() {
    limit("lint", 8 << 20, "larger than 8 MB", |bytes| scenario("#".repeat(bytes - "mqrig: 1\n\n".len())));
}

#[test]
fn nesting() {
    limit("lint", 128, "at most 128 deep", |depth| scenario(format!("params:\n  a: {}", nested("[", "]", depth - 2))));
    capped(&scenario(nested("[", "]", 1_000_000)), &["lint", "s.yaml"]).exits(2).says("brackets");
}

#[test]
fn values_with_aliases_expanded() {
    let rows =
        |rows: usize| scenario(format!("params:\n  a: &a [{}]\n  b: [{}]", "1,".repeat(999), "*a,".repeat(rows - 1)));
    limit("lint", 999, "too many", rows);
}

#[test]
fn services() {
    let fleets =
        |count: usize| scenario(format!("services: {{a: {{command: a}}, b: {{count: {}, command: b}}}}", count - 1));
    limit("lint", 1000, "at most 1000 services", fleets);
}

#[test]
fn includes() {
    let chain = |files: usize| {
        let folder = scenario("include: 2.yaml".into()).with(&format!("{files}.yaml"), "mqrig: 1");
        (2..files).fold(folder, |folder, at| {
            folder.with(&format!("{at}.yaml"), format!("mqrig: 1\ninclude: {}.yaml", at + 1))
        })
    };
    limit("lint", 32, "32 deep", chain);
    let many = |files| {
        let names: Vec<String> = (0..files).map(|at| format!("{at}.yaml")).collect();
        names.iter().fold(scenario(format!("include: {names:?}")), |folder, name| folder.with(name, "mqrig: 1"))
    };
    limit("lint", 1000, "at most 1000 files", many);
    capped(&chain(3).with("3.yaml", "mqrig: 1\ninclude: s.yaml"), &["lint", "s.yaml"]).exits(2).says("includes itself");
}

#[test]
fn expressions() {
    let with = |expression: String| scenario(format!("params:\n  a: ${{{expression}}}"));
    limit("lint", 64, "at most 64 deep", |depth| with(nested("(", ")", depth)));
    limit("lint", 499, "at most 1000 parts", |items| with(format!("[{}]", vec!["1"; items].join(","))));
    limit("lint", 1_000_000, "more than 1000000 items", |items| with(format!("len(range({items}))")));
}

#[test]
fn the_work_of_one_expression() {
    let with = |expression: String| scenario(format!("params:\n  a: ${{{expression}}}"));
    let texts = |times| {
        let padded = format!("len([len(text + 'x') for x in range({times})])");
        scenario(format!("params:\n  text: {}\n  a: ${{{padded}}}", "x".repeat(32 * 9998)))
    };
    limit("lint", 1000, "builds more than ten million items", texts);
    let searches = |times| {
        let search = format!("count(['y' in text for x in range({times})])");
        scenario(format!("params:\n  text: {}\n  a: ${{{search}}}", "x".repeat(32 * 199_990)))
    };
    limit("lint", 1000, "more than 200 million steps", searches);
    capped(
        &scenario("params:\n  all: ${range(20000)}\n  a: ${count(3 in all and all != [] for x in all)}".into()),
        &["lint", "s.yaml"],
    )
    .exits(0);
    let doubled = (0..40).fold("[1]".to_owned(), |inner, _| format!("[[x, x] for x in {inner}]"));
    for endless in
        ["[range(1000000) for x in range(1000000)]", "len([sum(range(1000000)) for x in range(1000000)])", &doubled]
    {
        capped(&with(endless.into()), &["lint", "s.yaml"]).exits(2).says("builds more than ten million items");
    }
}

#[test]
fn a_message_that_is_wrapped_again_and_again() {
    for format in ["json", "text"] {
        let rules =
            "[{after: 1ms, send: {topic: t, payload: 1}}, {received: t, send: {topic: t, payload: {inner: '${msg}'}}}]";
        let relay = scenario(format!("duration: 1s\npayloads: {{t: {format}}}\ndevices: {{d: {{rules: {rules}}}}}"));
        capped(&relay, &["run", "s.yaml"]).exits(2).says("too large or too deep");
    }
}

#[test]
fn bytes_queued_for_one_client() {
    let waiting = |messages: usize, fault: &str| {
        let send =
            format!("{{every: 1ms, if: 'tick <= {messages}', send: {{topic: t, qos: 1, payload: '${{text}}'}}}}");
        let devices = format!(
            "{{sender: {{rules: [{send}]}}, receiver: {{connection: {{persistent: true}}, rules: [{{received: t}}]}}}}"
        );
        let text = "x".repeat((1 << 20) - 1000);
        scenario(format!("duration: 1s\nparams: {{text: {text}}}\ndevices: {devices}\nfaults: [{fault}]"))
    };
    for (client, fault) in [("receiver", "disconnect"), ("receiver", "blackhole"), ("sender", "disconnect")] {
        let fault = format!("{fault} {client} at 0.5ms for 1m");
        capped(&waiting(256, &fault), &["run", "s.yaml"]).exits(0);
        capped(&waiting(257, &fault), &["run", "s.yaml"]).exits(3).says(&format!("waiting for {client}"));
    }
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_bytes_held_in_a_run() {
    let holding = |messages: usize, retain: bool, rest: &str| {
        let send = format!("{{topic: 't/${{tick}}', retain: {retain}, payload: '${{text}}'}}");
        let devices = format!("{{a: {{rules: [{{every: 1ms, if: 'tick <= {messages}', send: {send}}}]}}}}");
        scenario(format!("duration: 2s\nparams: {{text: {}}}\ndevices: {devices}\n{rest}", "x".repeat(1 << 20)))
    };
    let waits = "monitors: {m: {when: {sent: t/+}, then: {sent: u}, within: 1h}}";
    for (retain, rest) in [(true, ""), (false, "faults: [delay 1h]"), (false, waits)] {
        capped(&holding(1024, retain, rest), &["run", "s.yaml"]).exits(0);
        capped(&holding(1025, retain, rest), &["run", "s.yaml"]).exits(3).says("more than 1 GB of messages");
    }
    capped(&holding(2000, false, ""), &["run", "s.yaml"]).exits(0);
}

#[test]
fn steps_of_a_test() {
    let repeated = |times| scenario(format!("acceptance: {{t: [{{repeat: {times}, steps: [{{wait: 1s}}]}}]}}"));
    limit("lint", 100_000, "more than 100000 steps", repeated);
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_cases_of_a_pattern() {
    limit("lint", 10_000, "the most is 10000", |cases| scenario(format!("pattern: {{values: {{a: 1..{cases}}}}}")));
    let filtered = |all| scenario(format!("pattern: {{values: {{a: 1..{all}}}, if: a == 1}}"));
    limit("lint", 100_000, "more than 100000 combinations", filtered);
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_devices() {
    limit("lint", 1_000_000, "count", |count| scenario(format!("devices: {{d: {{count: {count}}}}}")));
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_peers_and_loops() {
    let peers = |count| {
        scenario(format!("devices: {{d: {{count: {count}, announce: {{}}}}, hub: {{peers: {{all: {{kind: d}}}}}}}}"))
    };
    limit("run", 10_000, "at most 10000 peers", peers);
    let turns = |all: usize| {
        let halves = format!("[{{for: a in range(500000)}}, {{for: a in range({})}}]", all - 500_000);
        scenario(format!("devices: {{d: {{rules: [{{connection: up, do: {halves}}}]}}}}"))
    };
    limit("run", 1_000_000, "more than 1000000 times", turns);
}

#[test]
fn a_workbook_or_an_archive_that_expands_too_far_is_refused_before_it_is_held() {
    let corners = r#"<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>2</v></c></row>"#;
    let repeated = r#"<row><c t="s"><v>0</v></c></row>"#.repeat(600);
    let with_size = |size: u32| {
        let mut archive = zip(&[("log.csv", "0".repeat(100_000))]);
        // The size after unpacking, in the central directory.
        let at = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
        archive[at..at + 4].copy_from_slice(&size.to_le_bytes());
        archive
    };
    for (content, complaint) in [
        (xlsx(&[("far", corners)], ""), "more than 512 MB"),
        (xlsx(&[("long", &repeated)], &"x".repeat(1 << 20)), "more than 512 MB"),
        (include_bytes!("../data/workbooks/corners.xls").to_vec(), "more than 512 MB"),
        (with_size(600 << 20), "more than 512 MB"),
        (with_size(10), "ZIP archive"),
    ] {
        capped_at(400, &Folder::new().with("log", content), &["glucose", "log"]).exits(2).says(complaint);
    }
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_what_an_archive_expands_to() {
    let gzipped = |megabytes: usize| {
        let row = format!("2025-01-01 00:00,100,{}\n", "x".repeat((1 << 20) - 100));
        Folder::new().with("log.gz", [gzip(b"time,mgdl,note\n"), gzip(row.as_bytes()).repeat(megabytes)].concat())
    };
    capped(&gzipped(512), &["glucose", "log.gz"]).exits(0);
    capped(&gzipped(513), &["glucose", "log.gz"]).exits(2).says("more than 512 MB");
    capped(&gzipped(20_000), &["glucose", "log.gz"]).exits(2).says("more than 512 MB");
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_messages_queued_for_one_client() {
    let waiting = |messages: usize| {
        let sender = format!("{{rules: [{{every: 1ms, if: 'tick <= {messages}', send: {{topic: t, qos: 1}}}}]}}");
        let sleeper = "{connection: {persistent: true}, rules: [{received: t}, {connection: up, sleep: true}]}";
        scenario(format!("duration: 1001s\ndevices: {{sender: {sender}, sleeper: {sleeper}}}"))
    };
    capped(&waiting(1_000_000), &["run", "s.yaml"]).exits(0);
    capped(&waiting(1_000_001), &["run", "s.yaml"]).exits(3).says("more messages are waiting for sleeper");
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_messages_that_one_client_has_yet_to_send() {
    let waiting = |messages: usize| {
        let rules = format!("[{{every: 1ms, if: 'tick <= {messages}', send: {{topic: t, qos: 1}}}}]");
        let devices = format!("{{d: {{connection: {{keep_alive: 0s}}, rules: {rules}}}}}");
        scenario(format!("duration: 1002s\ndevices: {devices}\nfaults: [blackhole d at 0.5ms for 1001s]"))
    };
    capped(&waiting(1_000_000), &["run", "s.yaml"]).exits(0);
    capped(&waiting(1_000_001), &["run", "s.yaml"]).exits(3).says("more messages are waiting for d");
}

#[test]
#[ignore = "slow in a debug build"]
fn exhaustively_sessions_of_outside_clients() {
    let broker = Server::broker(&Folder::new(), &[]);
    let connect = |number: usize, answer: &str| {
        Wire::open(broker.port, 4).connect(&format!("c{number}"), 0, 0, &[]).hears(answer).raw(&[0xe0, 0]);
    };
    for number in 0..20_000 {
        connect(number, "connack 0 0");
    }
    Wire::open(broker.port, 4).connect("one-more", 0, 0, &[]).hears("closed");
    connect(7, "connack 1 0");
}
