//! Hunts on real programs. Their budgets are in runs, so that a slow machine finds the same.

use serde_json::{Value as Json, json};

use crate::rig::{Folder, fault_flags, mqrig};

/// Hunts for the first lasting failure, and checks that `run` repeats it.
#[track_caller]
fn first_bug(flags: &[&str]) -> Json {
    let hunt = mqrig(&[&["hunt", "--lasting", "--first", "--json", "--runs", "64"], flags].concat()).exits(1).json();
    let faults: Vec<&str> = hunt["faults"].as_array().unwrap().iter().map(|fault| fault.as_str().unwrap()).collect();
    mqrig(&[&["run"], flags, &fault_flags(&faults)].concat()).exits(1);
    assert_eq!(json!([hunt["kind"], hunt["scenarios"][0]["failures"][0]["repeats"]]), json!(["lasting", true]));
    hunt
}

fn verbs(hunt: &Json) -> Vec<&str> {
    hunt["faults"].as_array().unwrap().iter().map(|fault| fault.as_str().unwrap().split(' ').next().unwrap()).collect()
}

/// A paho service that adds up what it is sent, with `on_message` run first for each.
fn adder(on_message: &str, network: &str) -> Folder {
    let program = format!(
        "import os
from paho.mqtt import client as mqtt
client, seen = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), set()
client.on_connect = lambda *_: client.subscribe('add', qos=1)
def add(_client, _data, message):
    {on_message}
    seen.add(int(message.payload))
    client.publish('total', sum(seen), qos=1)
client.on_message = add
client.connect(os.environ['MQTT_HOST'], int(os.environ['MQTT_PORT']))
client.loop_forever()
"
    );
    let scenario = format!(
        "mqrig: 1
clock: rig
network: {{{network}}}
services: {{adder: {{command: python3 adder.py, ready: {{subscribed: add}}}}}}
devices: {{screen: {{vars: {{total: 0}}, show: [total], rules: [{{received: total, set: {{total: '${{msg}}'}}}}]}}}}
acceptance:
  it adds:
    - {{wait: 5s}}
    - {{send: {{topic: add, qos: 1, payload: 1}}}}
    - {{wait: 5s}}
    - {{send: {{topic: add, qos: 1, payload: 2}}}}
    - {{expect: screen.total == 3, within: 1s}}"
    );
    Folder::new().with("adder.py", program).with("s.yaml", scenario)
}

#[test]
#[ignore = "needs paho-mqtt"]
fn both_classic_bugs_are_found_with_or_without_their_own_faults() {
    for (name, verb) in [("double-booking", "duplicate"), ("forgotten-subscription", "restart")] {
        let file = format!("scenarios/classic-bugs/{name}.yaml");
        assert_eq!(verbs(&first_bug(&[&file])), [""; 0]);
        let hunt = first_bug(&[&file, "--no-faults"]);
        assert_eq!(verbs(&hunt), [verb]);
        assert!(hunt["scenarios"][0]["tried"]["singles"].as_u64() <= Some(16), "it is among the first tries");
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn nothing_lasting_is_found_in_the_mended_ledger_or_the_python_starter() {
    mqrig(&["hunt", "scenarios/classic-bugs", "--lasting", "--runs", "32", "--set", "fixed=true"]).exits(0);
    mqrig(&["hunt", "scenarios/starters/python", "--lasting", "--runs", "32"]).exits(0);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_home_automation_keeps_a_report_that_comes_before_the_list_of_devices() {
    mqrig(&["run", "scenarios/home-automation", "--fault", "reorder first 1 within 1ms to automation"]).exits(0);
}

#[test]
#[ignore = "needs paho-mqtt and grpcio-tools"]
fn exhaustively_a_historian_that_skips_history_is_found_without_the_outage_that_was_written_for_it() {
    let small = ["--set", "trackers=3", "--set", "period=10s", "--set", "bug=skips_history"];
    assert_eq!(verbs(&first_bug(&[&["scenarios/trackers", "--no-faults"], &small[..]].concat())), ["disconnect"]);
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_program_must_keep_its_state_through_a_restart_only_if_the_scenario_asks_for_one() {
    let flags = ["hunt", "s.yaml", "--lasting", "--first", "--runs", "32"];
    adder("pass", "").mqrig(&flags).exits(0).says("a restarted program forgot what it knew");
    adder("pass", "faults: kill").mqrig(&flags).exits(1).says("--fault 'restart adder at ");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_crash_is_lasting() {
    let strict = adder("assert int(message.payload) not in seen", "");
    let flags = ["hunt", "s.yaml", "--lasting", "--first", "--runs", "32"];
    strict.mqrig(&flags).exits(1).says("--fault 'duplicate first 1 to adder'").says("lasting: adder crashed at");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_finding_that_does_not_repeat_says_so() {
    // Only the first run that has a duplicate makes the folder.
    let once = adder(
        "if int(message.payload) in seen and not os.path.exists('d'): os.mkdir('d'); os._exit(1)",
        "faults: duplicate",
    );
    once.mqrig(&["hunt", "s.yaml", "--lasting", "--runs", "2", "--jobs", "1"]).exits(1).says("it did not repeat");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_run_that_outlasts_the_time_is_stopped_and_progress_is_printed_meanwhile() {
    // A duplicate makes it compute for ever, so only the time limit can end that run.
    let spins = adder("while int(message.payload) in seen: pass", "faults: duplicate, links: to adder");
    let long = spins.read("s.yaml").replace("within: 1s", "within: 1h");
    let ran = spins.with("s.yaml", long).mqrig(&["hunt", "s.yaml", "--lasting", "--time", "12s"]);
    ran.exits(0).says("runs in 5s").says("INCONCLUSIVE").says("did not end: --fault 'duplicate");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_fault_that_keeps_a_service_from_getting_ready_does_not_end_the_hunt() {
    let folder = adder("pass", "faults: [delay, duplicate], links: to adder");
    let scenario = folder.read("s.yaml").replace("subscribed: add", "sent: total")
        + "\nretained: [{topic: add, payload: 0, qos: 1}]";
    folder.with("s.yaml", scenario).mqrig(&["hunt", "s.yaml", "--lasting", "--runs", "32"]).exits(0).says("set aside");
}
