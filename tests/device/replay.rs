//! Devices that replay tables, glucose logs and captures.

use crate::rig::{Folder, events, received};

fn replayed(folder: &Folder, device: &str, flags: &[&str]) -> String {
    let scenario = format!(
        "mqrig: 1\nparams: {{log: log.csv}}\nduration: 1m\ndevices:\n  ear: {{rules: [received: '#']}}\n  d: {device}"
    );
    std::fs::create_dir_all(folder.path().join("in")).unwrap();
    std::fs::write(folder.path().join("in/s.yaml"), scenario).unwrap();
    folder.mqrig(&[&["run", "in/s.yaml", "--trace", "t.jsonl"], flags].concat()).exits(0);
    received(&events(&folder.read("t.jsonl")), "ear").replace("000:", ":")
}

const LOG: &str =
    "time;Temp C\n2025-03-01 08:00:30;2,5\n2025-03-01 08:00:00;1\n2025-03-01 08:00:10;1,5\n2025-03-01 08:00:20;2\n";

fn replaying(options: &str) -> String {
    format!(
        "{{rules: [{{replay: {{table: '${{log}}', {options}}}, send: {{topic: t, payload: '${{row[\"Temp C\"]}}'}}}}]}}"
    )
}

#[test]
fn rows_come_at_their_own_times_in_a_window_in_a_loop_or_at_a_period() {
    let folder = Folder::new().with("in/log.csv", LOG);
    let cases = [
        ("", "0:1 10:1.5 20:2 30:2.5"),
        ("from: 5s, to: 20s", "5:1.5 15:2"),
        ("from: '2025-03-01 08:00:20'", "0:2 10:2.5"),
        ("loop: true", "0:1 10:1.5 20:2 30:2.5 40:1 50:1.5 60:2"),
        ("period: 2s, to: 10s", "0:1 2:1.5"),
    ];
    for (options, expected) in cases {
        assert_eq!(replayed(&folder, &replaying(options), &[]), expected, "{options}");
    }
}

#[test]
fn a_path_given_with_set_starts_from_the_current_folder() {
    let folder =
        Folder::new().with("in/log.csv", LOG).with("log.csv", "{\"t\": 3, \"Temp C\": 7}\n{\"t\": 5, \"Temp C\": 8}\n");
    assert_eq!(replayed(&folder, &replaying(""), &["--set", "log=log.csv"]), "0:7 2:8");
}

#[test]
fn the_calendar_starts_at_the_logs_first_row() {
    let device = "{rules: [{replay: {table: log.csv, from: 30s}, send: {topic: t, payload: '${iso_time()}'}}]}";
    assert_eq!(replayed(&Folder::new().with("in/log.csv", LOG), device, &[]), "0:2025-03-01T08:00:30.000Z");
}

#[test]
fn each_device_of_a_fleet_can_have_a_subject_or_a_file_of_its_own() {
    let log = "id,time,gl\nA,2025-01-01 00:00:00,100\nB,2020-05-05 00:00:00,200\nB,2020-05-05 00:00:09,210\n";
    let folder = Folder::new().with("in/log.csv", log).with("in/0.csv", "t,v\n0,5\n").with("in/1.csv", "t,v\n0,6\n");
    let fleet = |subject| {
        format!(
            "{{count: 2, rules: [{{replay: {{glucose: log.csv, subject: {subject}}}, send: {{topic: t, payload: '${{row.mgdl + i}}'}}}}]}}"
        )
    };
    assert_eq!(replayed(&folder, &fleet("each"), &[]), "0:100 0:201 9:211");
    assert_eq!(replayed(&folder, &fleet("A"), &[]), "0:100 0:101");
    assert_eq!(
        replayed(&folder, "{count: 2, rules: [{replay: '${i}.csv', send: {topic: t, payload: '${row.v}'}}]}", &[]),
        "0:5 0:6"
    );
}

#[test]
fn a_capture_is_sent_again_as_it_was_and_a_filter_does_not_shift_it() {
    let folder = Folder::new()
        .with("in/c.tsv", "1700000000.0\t0\t0\thub/up\t31\n1700000004.0\t1\t0\troom/7/temp\t7b2263223a2033327d\n");
    assert_eq!(replayed(&folder, "{rules: [replay: {capture: c.tsv, topic: room/#}]}", &[]), "4:{\"c\": 32}");
    let rewriting =
        "{rules: [{replay: {capture: c.tsv, topic: room/+room/temp}, send: {topic: t, payload: '${room}=${msg.c}'}}]}";
    assert_eq!(replayed(&folder, rewriting, &[]), "4:7=32");
}

#[test]
fn a_log_is_read_in_the_encoding_that_is_named_or_else_detected() {
    let device = |option| {
        format!("{{rules: [{{replay: {{table: log.csv, {option}}}, send: {{topic: t, payload: '${{row.v}}'}}}}]}}")
    };
    let late = [b"t,v\n".as_slice(), &b"\n".repeat(200_000), b"0,n\xe3o\n"].concat();
    let folder = Folder::new().with("in/log.csv", late);
    assert_eq!(replayed(&folder, &device(""), &[]), "0:não");
    assert_eq!(replayed(&folder, &device("encoding: windows-1250"), &[]), "0:năo");
    let folder = folder.with("s.yaml", format!("mqrig: 1\ndevices:\n  d: {}", device("encoding: ansi")));
    folder.mqrig(&["lint", "s.yaml"]).exits(2).says("s.yaml:3:51").says("such as `utf-8`, `windows-1252`");
}

#[test]
fn check_takes_an_encoding_and_repeats_it_in_its_command() {
    let scenario = "mqrig: 1\nmonitors: {quiet: {never: {sent: дом}}}";
    let folder = Folder::new().with("s.yaml", scenario).with("c.txt", b"\xe4\xee\xec 1\n");
    let ran = folder.mqrig(&["check", "s.yaml", "c.txt", "--encoding", "cp1251"]);
    ran.exits(1).says("mqrig check s.yaml c.txt --encoding windows-1251");
}

#[test]
fn a_column_that_the_log_lacks_is_caught_at_load() {
    let scenario = "mqrig: 1\ndevices: {d: {rules: [{replay: log.csv, send: {topic: t, payload: '${row.tmp}'}}]}}";
    let folder = Folder::new().with("s.yaml", scenario).with("log.csv", "t,temp\n0,1\n");
    folder.mqrig(&["lint", "s.yaml"]).exits(2).says("did you mean `temp`?");
}
