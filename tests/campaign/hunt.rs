//! Hunts, margins and runs on many seeds.

use crate::rig::{Folder, mqrig, project};
use serde_json::{Value as Json, json};

/// Each shipped bug, and the kinds of fault that trigger it. `reorder` counts as `delay`.
const BUGS: [(&str, &str); 7] = [
    ("double-dose", "duplicate"),
    ("forgotten-ids", "disconnect withhold"),
    ("late-will", "delay disconnect"),
    ("lost-acknowledgement", "drop"),
    ("single-retry", ""),
    ("stale-command", "disconnect"),
    ("swapped-alarm", "delay"),
];

fn words(list: &Json) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

fn as_flags<'a>(faults: &[&'a str]) -> Vec<&'a str> {
    faults.iter().flat_map(|fault| ["--fault", fault]).collect()
}

/// A bell that must ring once, with `changes` made to its text.
fn bell(changes: &[(&str, &str)]) -> Folder {
    let text = std::fs::read_to_string(project().join("tests/frozen/hunt/bell.yaml")).unwrap();
    let change = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    };
    Folder::new().with("s.yaml", changes.iter().fold(text, change))
}

fn hunt(folder: &Folder, flags: &[&str]) -> Json {
    folder.mqrig(&[&["hunt", "s.yaml", "--json", "--runs", "150"], flags].concat()).json()
}

/// Each judge that failed, and the fault schedules that fail it, separated by `;`.
fn found(hunt: &Json) -> Vec<String> {
    let failure = |failure: &Json| {
        let ways = failure["ways"].as_array().unwrap().iter().map(|way| words(&way["faults"]).join(" + "));
        format!("{}: {}", failure["judge"].as_str().unwrap(), ways.collect::<Vec<_>>().join("; "))
    };
    let mut all: Vec<String> = hunt["scenarios"][0]["failures"].as_array().unwrap().iter().map(failure).collect();
    all.sort();
    all
}

fn check_bugs(seeds: std::ops::RangeInclusive<u64>, flags: &[&str]) {
    for ((name, kinds), seed) in BUGS.iter().flat_map(|bug| seeds.clone().map(move |seed| (bug, seed.to_string()))) {
        let file = format!("scenarios/bugs/{name}.yaml");
        let hunt = mqrig(&[&["hunt", &file, "--json", "--seed", &seed], flags].concat()).exits(1).json();
        let faults = words(&hunt["faults"]);
        let mut verbs: Vec<_> =
            faults.iter().map(|fault| fault.split(' ').next().unwrap().replace("reorder", "delay")).collect();
        verbs.sort();
        assert!(verbs.join(" ") == *kinds || kinds.is_empty() && verbs.len() == 2, "{name}, seed {seed}: {faults:?}");
        let run = |faults: &[&str], fixed| {
            mqrig(&[&["run", &file, "--seed", &seed, "--set", fixed], &as_flags(faults)[..]].concat())
        };
        run(&faults, "fixed=false").exits(1);
        run(&faults, "fixed=true").exits(0);
        for at in 0..faults.len() {
            run(&[&faults[..at], &faults[at + 1..]].concat(), "fixed=false").exits(0);
        }
    }
}

#[test]
fn each_shipped_bug_is_found_and_shrunk_to_faults_that_are_all_needed() {
    mqrig(&["run", "scenarios/bugs", "--strict"]).exits(0).says(&format!("{} passed", BUGS.len()));
    check_bugs(1..=1, &["--runs", "600"]);
    mqrig(&["hunt", "scenarios/bugs", "--set", "fixed=true", "--runs", "200"])
        .exits(0)
        .says("nothing found in 1407 runs");
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn exhaustively_the_default_budget_finds_each_bug_on_twenty_seeds_and_nothing_once_fixed() {
    check_bugs(1..=20, &["--first"]);
    mqrig(&["hunt", "scenarios/bugs", "--set", "fixed=true"]).exits(0).says("nothing found in 70007 runs");
}

#[test]
fn failures_are_grouped_by_judge_and_delays_shrink_to_just_past_the_deadline() {
    let found = found(&hunt(&bell(&[]), &[]));
    assert_eq!(found[1], "monitor: drop first 1 from button; delay 701ms first 1 from button");
    // The test waits 1.5 s, and no one delay may pass 1 s.
    let (drop, delays) = found[0].split_once("; ").unwrap();
    let lengths = delays.split(" + ").map(|delay| delay.split(' ').nth(1).unwrap().replace("1s", "1000ms"));
    let total: u32 = lengths.map(|length| length.trim_end_matches("ms").parse::<u32>().unwrap()).sum();
    assert_eq!((drop, total), ("acceptance: drop first 1 from button", 1501));
}

#[test]
fn only_what_mqtt_permits_is_blamed_on_the_system() {
    let kinds = ("[drop, duplicate, delay]", "[drop, duplicate]");
    let first = |folder: &Folder, qos| words(&hunt(folder, &["--set", qos])["faults"]).join("");
    let within = bell(&[kinds]);
    assert_eq!(first(&within, "qos=0"), "drop first 1 from button");
    assert_eq!(first(&within, "qos=1"), "duplicate first 1 from button");
    within.mqrig(&["hunt", "s.yaml", "--set", "qos=2"]).exits(2).says("can touch nothing");
    assert_eq!(first(&bell(&[kinds, ("at_once: 2", "beyond_mqtt: true")]), "qos=2"), "drop first 1 from button");
    // QoS 2 is exactly once only if the sender's session is kept too.
    let kept = ("  button:\n", "  button:\n    connection: {persistent: true}\n");
    let usual = bell(&[("  faults: [drop, duplicate, delay]\n", ""), ("700ms", "2m"), kept]);
    let exactly_once = hunt(&usual, &["--set", "qos=2", "--set", "patience=2m"]);
    assert!(exactly_once["found"] == false && exactly_once["scenarios"][0]["tried"]["struck"]["withhold"] != 0);
}

#[test]
fn messages_on_one_topic_keep_their_order_unless_the_network_says_otherwise() {
    let scenario = "mqrig: 1
duration: 10s
params: {beyond: false}
network: {faults: [delay, reorder], beyond_mqtt: '${beyond}'}
devices:
  clock: {rules: [{every: 1s, if: tick < 4, send: {topic: t, payload: '${tick}'}}]}
  face: {vars: {last: 0}, show: [last], rules: [{received: t, set: {last: '${msg}'}}]}
acceptance: {ends at three: [{wait: 10s}, {expect: face.last == 3 or face.last == 0}]}";
    let folder = Folder::new().with("s.yaml", scenario.replace("network: {", "network: {at_once: 1, "));
    let fair = hunt(&folder, &[]);
    assert!(fair["found"] == false && fair["scenarios"][0]["tried"]["set_aside"].as_u64() > Some(0), "{fair}");
    assert_eq!(hunt(&folder, &["--set", "beyond=true"])["found"], true);
}

#[test]
fn a_hunt_keeps_to_the_links_lengths_and_count_that_the_network_allows() {
    let (delays, links) = (("[drop, duplicate, delay]", "delay"), ("[from button, to bell]", "to bell"));
    // The acceptance test can fail only with a delay on each of the two links.
    assert_eq!(found(&hunt(&bell(&[delays, links]), &[])), ["monitor: delay 701ms first 1 to bell"]);
    assert_eq!(found(&hunt(&bell(&[delays, ("at_once: 2", "at_once: 1")]), &[])).len(), 1);
    assert_eq!(found(&hunt(&bell(&[delays]), &[])).len(), 2);
    let brief = bell(&[delays, ("longest_delay: 1s", "longest_delay: 350ms")]);
    brief.mqrig(&["hunt", "s.yaml", "--runs", "150"]).exits(0).says("delays to 350ms").says("random mixes");
}

#[test]
fn a_mistake_under_network_is_marked() {
    let cases = [
        ("[drop, duplicate, delay]", "[dorp]", "did you mean `drop`?"),
        ("[drop, duplicate, delay]", "[]", "this list is empty"),
        ("to bell]", "to bel]", "no device is called `bel`"),
        ("to bell]", "via the bell]", "write `from NAME`"),
        ("at_once: 2", "at_once: 101", "at_once"),
    ];
    for (old, new, complaint) in cases {
        bell(&[(old, new)]).mqrig(&["hunt", "s.yaml"]).exits(2).says("s.yaml:").says(complaint);
    }
    bell(&[("at_once: 2", "at_once: 100")]).mqrig(&["hunt", "s.yaml", "--runs", "40"]).exits(1);
}

#[test]
fn a_failure_with_no_fault_and_a_run_that_breaks_down_are_found_too() {
    let broken = hunt(&bell(&[("rings == 1", "rings == 2")]), &[]);
    assert_eq!([&broken["found"], &broken["faults"], &broken["executions"]], [&json!(true), &json!([]), &json!(1)]);
    let narrow = bell(&[("{rings: 0}", "{rings: {start: 0, range: 0..1}}"), ("[drop, duplicate, delay]", "duplicate")]);
    assert_eq!(
        found(&hunt(&narrow, &["--set", "qos=1", "--junit", "j.xml"])),
        ["error: duplicate first 1 from button"]
    );
    assert!(narrow.read("j.xml").contains(r#"failures="1""#));
}

#[test]
fn the_number_of_jobs_changes_nothing() {
    let hunt =
        |jobs| mqrig(&["hunt", "scenarios/bugs/single-retry.yaml", "--json", "--runs", "600", "--jobs", jobs]).out;
    assert_eq!(hunt("1"), hunt("3"));
}

#[test]
fn a_budget_in_time_ends_the_hunt() {
    let brief = bell(&[("[drop, duplicate, delay]", "delay"), ("longest_delay: 1s", "longest_delay: 1ms")]);
    brief.mqrig(&["hunt", "s.yaml", "--time", "50ms"]).exits(0).says("nothing found");
    brief.mqrig(&["hunt", "s.yaml", "--time", "0s"]).exits(2);
}

#[test]
fn shards_share_the_budget_and_merge() {
    let mut folder = bell(&[]);
    for (name, flags) in [("a", ["1/2", "1"]), ("b", ["2/2", "1"]), ("other", ["2/2", "5"])] {
        let shard = hunt(&folder, &["--shard", flags[0], "--seed", flags[1]]);
        folder = folder.with(name, shard.to_string());
    }
    let (merged, whole) =
        (folder.mqrig(&["report", "b", "a", "--json", "--html", "r.html"]).exits(1).json(), hunt(&folder, &[]));
    for key in ["singles", "possible_singles", "mixes"] {
        assert_eq!(merged["scenarios"][0]["tried"][key], whole["scenarios"][0]["tried"][key]);
    }
    assert_eq!((found(&merged).len(), words(&merged["faults"]).len()), (2, 1));
    assert!(folder.read("r.html").contains("the bell hears in time"));
    folder.mqrig(&["report", "a"]).exits(2).says("shard 2/2 is missing");
    folder.mqrig(&["report", "a", "--partial"]).exits(1).says("--fault 'drop first 1");
    folder.mqrig(&["report", "a", "other"]).exits(2).says("other files or flags");
}

#[test]
fn the_smallest_failure_is_saved_and_traced_with_its_settings() {
    let folder = bell(&[]);
    hunt(&folder, &["--set", "qos=1", "--set", "patience=1m", "--save", "kept/r.yaml", "--trace", "t.jsonl"]);
    let run = folder.mqrig(&["run", "kept/r.yaml", "--json"]).exits(1).json()["runs"][0].take();
    assert_eq!(
        (&run["shown"]["bell"]["rings"], crate::rig::verdicts(&run["acceptance"]).as_str()),
        (&json!(2), "fail@61")
    );
    assert_eq!(crate::rig::received(&crate::rig::events(&folder.read("t.jsonl")), "bell"), "1000:DING 1000:DING");
    folder.mqrig(&["run", "kept/r.yaml", "--no-faults"]).exits(0);
    folder.mqrig(&["hunt", "s.yaml", "--save", "s.yaml"]).exits(2).says("inputs");
    folder.mqrig(&["hunt", "s.yaml", "--save", "x", "--html", "x"]).exits(2).says("two things");
    let quiet = bell(&[("[drop, duplicate, delay]", "delay"), ("longest_delay: 1s", "longest_delay: 1ms")]);
    hunt(&quiet, &["--save", "r.yaml"]);
    assert_eq!(crate::rig::files_under(quiet.path(), "").len(), 1);
}

#[cfg(unix)]
#[test]
fn a_hunt_reaches_an_outside_service() {
    let scenario = format!(
        "mqrig: 1
duration: 1300ms
network: {{faults: drop, links: to svc}}
services: {{svc: {{command: '$MQRIG record --broker $MQTT_URL --topic t', env: {{MQRIG: '{}'}}, ready: {{subscribed: t}}}}}}
devices: {{d: {{rules: [{{after: 100ms, send: {{topic: t}}}}]}}}}
monitors: {{arrives: {{when: {{sent: t}}, then: {{received: t, by: svc}}, within: 1s}}}}",
        env!("CARGO_BIN_EXE_mqrig")
    );
    let hunt =
        Folder::new().with("s.yaml", scenario).mqrig(&["hunt", "s.yaml", "--json", "--runs", "3", "--first"]).json();
    assert!(words(&hunt["faults"])[0].starts_with("drop first 1 to svc"), "{hunt}");
}

#[test]
fn margins_are_each_judges_own_patience_on_each_link() {
    let folder = bell(&[("name: the bell", "name: <script> the bell")]);
    let margins = |flags: &[&str]| folder.mqrig(&[&["margins", "s.yaml", "--json"], flags].concat()).exits(0).json();
    let all = margins(&["--html", "m.html"]);
    for (link, name) in all["links"].as_array().unwrap().iter().zip(["from button", "to bell"]) {
        let [test, monitor] = [&link["judges"][0], &link["judges"][1]];
        assert_eq!(json!([link["link"], test["delay_seconds"], monitor["delay_seconds"]]), json!([name, 1.5, 0.7]));
        assert_eq!(json!([test["loss_percent"], test["failed_by_loss"][8]]), json!([0, 10]));
    }
    let page = folder.read("m.html");
    assert!(page.contains("<b>700ms</b>") && page.contains("100%: failed on 10 of 10") && !page.contains("<script"));
    let safe = &margins(&["--set", "qos=1", "--up-to", "1s", "--seeds", "1"])["links"][0];
    assert_eq!(json!([safe["can_lose"], safe["judges"][0]["delay_seconds"]]), json!([false, null]));
    bell(&[("rings == 1", "rings == 2")]).mqrig(&["margins", "s.yaml"]).exits(1).says("no fault added");
    mqrig(&["margins", "scenarios/bugs"]).exits(2).says("one scenario at a time");
}

#[test]
fn many_seeds_give_the_pass_rate_and_just_the_seeds_that_fail_alone() {
    let folder = bell(&[]);
    let run = |flags: &[&str]| folder.mqrig(&[&["run", "s.yaml", "--fault", "drop 40%"], flags].concat());
    let failing: Vec<u64> = (5..15).filter(|seed: &u64| run(&["--seed", &seed.to_string()]).code == 1).collect();
    let all = run(&["--seed", "5", "--seeds", "10", "--json", "--junit", "j.xml", "--html", "r.html"]).exits(1).json();
    assert!((1..10).contains(&failing.len()));
    assert_eq!(json!([all["failing_seeds"], all["pass_rate"]]), json!([failing, (10 - failing.len()) as f64 / 10.0]));
    assert!(folder.read("j.xml").contains("once, seed 14") && folder.read("r.html").contains("of 10 seeds passed"));
    let shards = ["1/2", "2/2"].map(|shard| run(&["--seed", "5", "--seeds", "10", "--json", "--shard", shard]).out);
    let merged =
        Folder::new().with("a", &shards[0]).with("b", &shards[1]).mqrig(&["report", "a", "b", "--json"]).json();
    assert_eq!(merged["seeds"], all["seeds"]);
    run(&["--seeds", "100001"]).exits(2).says("at most 100000");
    run(&["--seeds", "100000", "--shard", "1/100000", "--json"]).says("\"shard\": \"1/100000\"");
    run(&["--seeds", "2", "--trace", "t"]).exits(2);
}

#[test]
fn margins_try_one_device_of_a_fleet_alone() {
    let scenario = "mqrig: 1
devices:
  valve: {count: 2, vars: {open: false}, show: [open], rules: [{received: open, set: {open: true}}]}
acceptance:
  they open together:
    - {send: {topic: open}}
    - {expect: 'valve[0].open == valve[1].open', throughout: 5s, grace: 100ms}
";
    let margins = Folder::new().with("s.yaml", scenario).mqrig(&["margins", "s.yaml", "--seeds", "1", "--up-to", "1s"]);
    let lines: Vec<_> = margins
        .out
        .lines()
        .filter_map(|line| {
            line.split_whitespace().take(2).find(|word| word.ends_with('s') || word.starts_with("valve"))
        })
        .collect();
    assert!(lines.windows(4).any(|rows| rows == ["valve", ">=1s", "valve-0", "100ms"]), "{}", margins.out);
}

#[test]
fn the_outage_margin_is_the_longest_that_does_no_harm_whenever_it_begins() {
    // A feed comes each minute, and the tank runs dry 5 m 30 s after the last one.
    let scenario = "mqrig: 1
duration: 2h
network: {links: [to tank], longest_outage: 10m}
devices:
  feeder: {rules: [{every: 1m, send: {topic: feed}}]}
  tank:
    connection: {reconnect_at_most: 1s}
    vars: {level: 5.5}
    show: [level]
    flow: {per: 1m, rates: {level: -1}}
    rules: [{received: feed, set: {level: 5.5}}]
acceptance:
  never dry: [{expect: tank.level > 0, throughout: run}]
  never far below: [{expect: tank.level > -20, throughout: run}]";
    let folder = Folder::new().with("s.yaml", scenario);
    let margins = folder.mqrig(&["margins", "s.yaml", "--seeds", "1", "--json", "--html", "m.html"]).exits(0).json();
    let judges = &margins["outages"][0]["judges"];
    // One that begins as a feed is due loses that feed too, and after 4 m the tank is back just too late for another.
    assert_eq!((judges[0]["outage_seconds"].as_f64(), judges[1]["outage_seconds"].as_f64()), (Some(240.0), None));
    folder.mqrig(&["run", "s.yaml", "--fault", judges[0]["fails_with"].as_str().unwrap()]).exits(1);
    assert!(folder.read("m.html").contains("an outage of tank"));
}
