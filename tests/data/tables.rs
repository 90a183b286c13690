//! What a device replays from the tables and records that other tools export.

use serde_json::{Value, json};

use crate::rig::{Folder, Ran, events};

/// The run, and each row with its second.
fn replay(log: impl AsRef<[u8]>, options: &str) -> (Ran, Vec<(f64, Value)>) {
    let rule = format!("{{replay: {{table: log, {options}}}, send: {{topic: t, payload: '${{row}}'}}}}");
    let scenario =
        format!("mqrig: 1\ndevices: {{d: {{rules: [{rule}]}}}}\nmonitors: {{m: {{count: {{sent: t}}, at_least: 1}}}}");
    let folder = Folder::new().with("log", log).with("s.yaml", scenario).with("trace", "");
    let ran = folder.mqrig(&["run", "s.yaml", "--trace", "trace"]);
    let sent = events(&folder.read("trace")).into_iter().filter(|event| event["topic"] == "t");
    (ran, sent.map(|event| (event["us"].as_f64().unwrap() / 1e6, event["payload"].clone())).collect())
}

fn column(log: &str, options: &str, name: &str) -> Value {
    replay(log, options).1.iter().map(|(_, row)| row[name].clone()).collect()
}

fn seconds(log: &str, options: &str) -> Vec<f64> {
    replay(log, options).1.iter().map(|(second, _)| *second).collect()
}

#[test]
fn each_table_of_a_file_is_read_under_its_own_headings() {
    let log = "#datatype,long,dateTime:RFC3339,double,string\n,table,_time,_value,site\n\
        ,0,2025-03-01T08:00:00Z,1.5,roof\n,0,2025-03-01T08:00:20Z,2.5,roof\n\n\
        #datatype,long,dateTime:RFC3339,double,string,string\n,table,_time,_value,probe,site\n\
        ,1,2025-03-01T08:00:10Z,7.5,p2,yard\n";
    assert_eq!(column(log, "", "site"), json!(["roof", "yard", "roof"]));
    assert_eq!(column(log, "", "probe"), json!([null, "p2", null]));
}

#[test]
fn a_column_has_one_type_and_the_user_can_name_it() {
    let log = "t,rgb,firmware,id,level\n0,\"200,100,150\",1.9,12e4,3\n1,\"200,100\",1.10,00af,4\n";
    let row = json!({"t": 0, "rgb": "200,100,150", "firmware": "1.9", "id": "12e4", "level": 3});
    assert_eq!(replay(log, "").1[0].1, row);
    assert_eq!(column(log, "types: {level: text}", "level"), json!(["3", "4"]));
    assert_eq!(column("t,n\n0,\"200,100,150\"\n", "types: {n: number}", "n"), json!([200_100_150.0]));
    replay(log, "types: {levl: text}").0.exits(2).says("did you mean `level`?");
}

#[test]
fn a_row_from_an_unset_clock_is_left_out_with_its_line() {
    let log = r#"{"Time": "2025-03-01T08:00:00"}
{"Time": "1970-01-01T00:00:07"}
{"Time": "2025-03-01T08:05:00"}"#;
    replay(log, "").0.exits(0).says("unset clock").says("log:2");
    assert_eq!(seconds(log, ""), [0.0, 300.0]);
}

#[test]
fn a_time_may_be_a_nested_field() {
    let line = |second, early| {
        let (sent, seen) = (format!("2025-03-01T08:00:{early}Z"), format!("2025-03-01T08:00:{second}.000000000Z"));
        json!({"result": {"received_at": seen, "uplink": {"settings": {"time": sent}}}}).to_string() + "\n"
    };
    let log = line("10", "00") + &line("30", "25");
    assert_eq!(seconds(&log, ""), [0.0, 20.0]);
    assert_eq!(seconds(&log, "time: result.uplink.settings.time"), [0.0, 25.0]);
}

#[test]
fn home_assistants_history_is_a_list_for_each_entity() {
    let state = |id, state, second| json!({"entity_id": id, "state": state, "last_changed": format!("2025-03-01T08:00:{second}+00:00")});
    let log =
        json!([[state("sensor.a", "1.5", 10), state("sensor.a", "2", 30)], [state("sensor.b", "7", 20)]]).to_string();
    assert_eq!(column(&log, "", "entity_id"), json!(["sensor.a", "sensor.b", "sensor.a"]));
    assert_eq!(column(&log, "types: {state: number}", "state"), json!([1.5, 7, 2]));
}

#[test]
fn a_named_zone_is_followed_as_the_clocks_change() {
    for (before, after) in [("CET", "CEST"), ("Europe/Berlin", "Europe/Berlin"), ("EST", "EDT")] {
        let log = format!("created_at,n\n2025-03-30 01:59:00 {before},1\n2025-03-30 03:01:00 {after},2\n");
        assert_eq!(seconds(&log, ""), [0.0, 120.0], "{before}");
    }
    replay("created_at,n\n2025-03-01 08:00:00 CST,1\n", "").0.exits(0).says("CST` has no single meaning");
}

#[test]
fn a_scenario_in_a_code_page_is_refused_and_not_misread() {
    let scenario = "mqrig: 1\ndevices: {d: {rules: [{after: 1s, send: {topic: сад/полив}}]}}";
    let folder = Folder::new().with("s.yaml", encoding_rs::WINDOWS_1251.encode(scenario).0);
    folder.mqrig(&["run", "s.yaml"]).exits(2).says("encoding is not UTF-8").says("s.yaml:2");
}
