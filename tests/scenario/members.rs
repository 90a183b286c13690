//! Scenarios with members, each of which has its own devices and verdicts.

use crate::rig::{Folder, doses_for, mqrig, play, project, received, trace};
use serde_json::{Value as Json, json};

const FLEET: &str = "scenarios/diamh/fleet/patients.yaml";

const ROOMS: &str = "duration: 10s
params: {room: hall, level: 0}
members:
  called: room
  count: 4
  topics: home/${room}/#
  params: {room: 'r${i}', level: '${10 * i}'}
  shared: hub
devices:
  probe: {rules: [{every: 1s, send: {topic: 'home/${room}/level', payload: '${level + tick}'}}]}
  hub: {rules: [{received: home/+r/level, send: {topic: 'home/${r}/seen', payload: '${msg}'}}]}
";

/// Each failing member, with when it first failed and how often.
fn failing(run: &Json) -> Vec<String> {
    let member = |member: &Json| {
        let failure = &member["monitors"][0];
        format!("{}@{}x{}", member["member"], failure["at_seconds"].as_f64().unwrap(), failure["violations"])
    };
    run["members"]["first"].as_array().unwrap().iter().map(member).collect()
}

#[test]
fn every_kind_of_monitor_tells_whose_violation_it_is() {
    let (level, seen) = ("{sent: home/+r/level}", "{sent: 'home/${r}/seen', if: msg == trigger}");
    let machine = "{rules: [{received: home/+r/level, send: {topic: 'home/${r}/seen', payload: '${msg}'}}]}";
    let events = format!("{{level: {level}, seen: {{sent: home/+r/seen}}}}");
    let cases = [
        (format!("{{when: {level}, then: {seen}, within: 500ms}}"), "3@2.5x1 1@5.5x2"),
        (format!("{{machine: {machine}, within: 500ms}}"), "3@2.5x1 1@5.5x2"),
        (format!("{{events: {events}, trace: (level seen within 500ms)*}}"), "3@2.5x1 1@5.5x1"),
        ("{silence: {sent: home/+r/seen}, at_most: 1500ms}".into(), "3@2.5x1 1@5.5x1"),
        ("{count: {sent: home/+r/seen}, at_least: 10}".into(), "1@10x1 3@10x1"),
        ("{when: {sent: home/+r/level, if: msg % 10 > 1}, preceded_by: {sent: 'home/${r}/seen', if: msg == trigger - 1}}".into(), "3@3x1 1@6x2"),
        ("{never: {sent: home/+/level, if: msg == 22}}".into(), "2@2x1"),
        ("{never: {disconnected: probe}}".into(), "0@10x1"),
    ];
    let faults = ["drop nth 2 from probe-3", "drop from probe-1 after 5s for 2s", "disconnect probe-0 at 10s"];
    for (monitor, expected) in cases {
        let faults = &faults[..2 + usize::from(monitor.contains("disconnected"))];
        let run = play(&format!("{ROOMS}faults: {faults:?}\nmonitors: {{m: {monitor}}}"), &[]);
        assert_eq!(failing(&run).join(" "), expected, "{monitor}");
    }
}

#[test]
fn a_mistake_under_members_is_marked() {
    let cases = [
        ("shared: hub", "shared: hubb", "did you mean `hub`?"),
        ("level: '${10", "levl: '${10", "`levl` is not a parameter"),
        ("'${10 * i}'", "high", "must be a number"),
        ("home/${room}/#", "home/#", "members 0 and 1 have the same topics"),
        ("probe: {", "probe: {count: 3, ", "there are 3 of `probe`, for 4 members"),
        ("count: 4", "count: 0", "count"),
        ("count: 4", "count: 1000001", "count"),
    ];
    for (old, new, complaint) in cases {
        let folder = Folder::new().with("s.yaml", format!("mqrig: 1\n{}", ROOMS.replace(old, new)));
        folder.mqrig(&["lint", "s.yaml"]).exits(2).says("s.yaml:").says(complaint);
    }
}

#[test]
fn a_replay_can_leave_out_its_first_rows() {
    let log = Folder::new().with("log.csv", "time,n\n2025-01-01 00:00,1\n2025-01-01 00:01,2\n2025-01-01 00:03,3\n");
    let scenario = |skip: &str| {
        let rule = format!(
            "{{replay: {{table: {:?}, skip: '{skip}'}}, send: {{topic: t, payload: '${{row.n}}'}}}}",
            log.path().join("log.csv")
        );
        format!("devices: {{d: {{count: 2, rules: [{rule}]}}, ear: {{rules: [{{received: t}}]}}}}")
    };
    assert_eq!(received(&trace(&scenario("${i + 1}"), &[]), "ear"), "0:2 0:3 120000:3");
    let too_many = Folder::new().with("s.yaml", format!("mqrig: 1\n{}", scenario("${i + 2}")));
    too_many.mqrig(&["run", "s.yaml"]).exits(2).says("from 0 to 2 rows, not 3");
}

#[test]
fn each_patient_gets_the_doses_that_their_own_log_calls_for() {
    let logs = ["01-normal", "07-problematic-more-insulin-normal", "09-more-insulin-again"];
    let logs = logs.map(|log| project().join(format!("glucose-data/paths/{log}.csv")));
    let members = "{count: 3, topics: 'diamh/${patient}/#', params: {patient: 'p${i}', log: 'logs/${i}.csv'}}";
    let folder =
        Folder::new().with("in/s.yaml", format!("mqrig: 1\ninclude: {:?}\nmembers: {members}", project().join(FLEET)));
    let folder = logs
        .iter()
        .enumerate()
        .fold(folder, |folder, (at, log)| folder.with(&format!("in/logs/{at}.csv"), std::fs::read(log).unwrap()));
    let shown = folder.mqrig(&["run", "in/s.yaml", "--json"]).exits(0).json()["runs"][0]["shown"].take();
    let doses = [0, 1, 2].map(|at| shown[format!("pump-{at}")]["units"].as_u64().unwrap());
    assert_eq!((doses, doses), (logs.map(|log| doses_for(&log)), [0, 3, 2]));
}

#[test]
fn every_report_goes_to_the_failing_patient() {
    let folder = Folder::with_project();
    let flags = ["run", FLEET, "--set", "patients=600", "--set", "length=6m"];
    let faults = ["--fault", "drop nth 2 from phone-77", "--fault", "delay 2s from sensor-590"];
    let outputs = ["--json", "--html", "r.html", "--trace", "t.jsonl"];
    let saved = folder.mqrig(&[&flags[..], &faults, &outputs].concat()).exits(1);
    let run = &saved.json()["runs"][0];
    assert_eq!((&run["members"]["failing"], &run["members"]["count"]), (&json!([590, 77]), &json!(600)));
    let second = &run["members"]["first"][1]["monitors"][0];
    assert!(second["cause"].as_str().unwrap().contains("phone-77"), "{second}");
    let heard = |clue: &&Json| clue["at_seconds"] == 300.0 && clue["text"].to_string().contains("phone-77 received");
    assert_eq!(second["evidence"].as_array().unwrap().iter().filter(heard).count(), 1, "{second}");
    let page = folder.read("r.html");
    assert!(
        ["2 of 600 patients failed", "go to patient 590", "phone[77].glucose"].iter().all(|words| page.contains(words))
    );
    folder.mqrig(&["check", FLEET, "t.jsonl"]).exits(1).says("patient 77   301.000s  each reading reaches the cloud");
    folder.with("r.json", &saved.out).mqrig(&["report", "r.json"]).exits(1).says("2 of 600 patients failed");
}

#[test]
fn when_all_fail_all_are_counted_and_only_the_first_explained() {
    let flags = ["run", FLEET, "--set", "patients=40", "--set", "length=2s", "--fault", "drop from sensor"];
    mqrig(&flags).exits(1).says("40 of 40 patients failed").says("then 5, 6, ").says("19 and 20 more");
    let members = mqrig(&[&flags[..], &["--json"]].concat()).json()["runs"][0]["members"].take();
    assert_eq!([&members["failing"], &members["first"]].map(|list| list.as_array().unwrap().len()), [40, 20]);
}
