//! With a connection for each client to the user's own broker. Where no rule of mosquitto's is needed, that broker is
//! another mqrig.
#![cfg(unix)]

use std::process::Command;

use serde_json::Value as Json;

use crate::rig::server::{Server, with_certificates};
use crate::rig::wire::{RETAIN, Wire};
use crate::rig::{Folder, Ran, command, corpus, events, fault_flags, play, received, times, trace, verdicts};

/// `a` sends 1 to 6, one a second.
const PAIR: &str = "
duration: 20s
devices:
  a:
    connection: {will: {topic: gone, payload: a}}
    rules: [{every: 1s, if: tick <= 6, send: {topic: n, payload: '${tick}', qos: 1}}]
  b:
    connection: {client_id: B-1, persistent: true}
    rules: [{received: n, qos: 1}, {received: '#'}]
";

#[test]
fn the_broker_sees_each_device_come_and_go_under_its_own_id_and_publishes_its_will() {
    let folder = Folder::new();
    let mut broker = Server::broker(&folder, &["--trace", "t.jsonl"]);
    let ours = trace(PAIR, &["--broker", &broker.url(), "--fault", "disconnect a at 10s"]);
    assert!(received(&ours, "B-1").ends_with("6000:6 10000:a"));
    broker.signal("INT");
    broker.end();
    let theirs = events(&folder.read("t.jsonl"));
    let of_a = theirs.iter().filter(|event| event["client"] == "a");
    let told: Vec<_> =
        of_a.map(|event| event["reason"].as_str().or(event["topic"].as_str()).unwrap_or("connected")).collect();
    assert_eq!(told.join(" "), "connected n n n n n n closed gone connected goodbye");
    assert_eq!(times(&theirs, "B-1", "received").split(' ').count(), 7);
}

fn gives_the_traces_that_memory_does(url: &str) {
    let suite: [&[&str]; 6] = [
        &["disconnect b at 2500ms for 2s", "delay 3s nth 3 to b"],
        &["delay 2s from a", "disconnect a at 3s for 5s"],
        &["withhold puback from b", "reset b at 3s"],
        &["restart broker at 2500ms for 1s", "duplicate 50%"],
        &["restart broker at 2500ms for 3s keeping sessions"],
        &["lag 300ms to b", "cut nth 2 from a", "reboot a at 4s", "half-open b at 5s"],
    ];
    for version in ["3.1.1", "5"] {
        let scenario = PAIR.replace("persistent: true", &format!("persistent: true, version: {version}"));
        for faults in suite {
            let on = |broker| trace(&scenario, &[&["--broker", broker][..], &fault_flags(faults)].concat());
            assert_eq!(on(url), on("memory"), "{version} {faults:?}");
        }
    }
}

#[test]
fn faults_mean_the_same_on_another_broker() {
    gives_the_traces_that_memory_does(&Server::broker(&Folder::new(), &[]).url());
}

#[test]
#[ignore = "needs mosquitto"]
fn faults_mean_the_same_on_mosquitto() {
    gives_the_traces_that_memory_does(&Server::mosquitto(&Folder::new(), "").url());
}

#[test]
fn the_clock_waits_for_a_broker_that_is_slow_to_deliver() {
    let broker = Server::broker(&Folder::new(), &["--fault", "delay 30ms"]);
    assert_eq!(trace(PAIR, &["--broker", &broker.url()]), trace(PAIR, &[]));
}

#[test]
fn a_run_neither_inherits_a_session_nor_leaves_one() {
    let broker = Server::broker(&Folder::new(), &[]);
    for version in ["3.1.1", "5"] {
        let mut earlier = Wire::open(broker.port, 4);
        earlier.connect("B-1", 0, 60, &[]).hears("connack 0 0").subscribed("n", 1).publish("n", "old", 1, 1, 0);
        earlier.hears("puback 1").hears("n old q1");
        let scenario = PAIR.replace("persistent: true", &format!("persistent: true, version: {version}"));
        assert!(received(&trace(&scenario, &["--broker", &broker.url()]), "B-1").starts_with("1000:1 "));
    }
}

#[test]
fn a_run_does_not_find_what_the_one_before_it_retained_and_the_last_leaves_its_own() {
    let scenario = "mqrig: 1
duration: 3s
devices:
  a:
    connection: {will: {topic: kept/will, payload: x, retain: true}}
    rules: [{after: 1s, send: {topic: kept/a, payload: x, retain: true}}]
  b: {vars: {n: 0}, show: [n], rules: [{received: kept/+, set: {n: '${n + 1}'}}]}
faults: [disconnect a at 2s]
acceptance: {t: [expect: b.n == 0, wait: 2s, expect: b.n == 2]}";
    let folder = Folder::new().with("s.yaml", scenario);
    let broker = Server::broker(&folder, &[]);
    folder.mqrig(&["run", "s.yaml", "--seeds", "3", "--broker", &broker.url()]).exits(0).says("3 of 3");
    folder.mqrig(&["run", "s.yaml", "--broker", &broker.url()]).exits(1).says("b.n is 2");
}

#[test]
fn a_denial_that_the_broker_cannot_report_leaves_open_the_monitors_that_it_could_change() {
    let broker = Server::broker(&Folder::new(), &["--deny", "publish locked/#"]);
    let verdicts_at = |qos| {
        let scenario = format!(
            "duration: 2s
devices:
  a: {{rules: [{{after: 1s, send: [{{topic: locked/read, qos: {qos}}}, {{topic: locked/unread, qos: {qos}}}, {{topic: open}}]}}]}}
  b: {{rules: [{{received: locked/read}}, {{received: open}}]}}
monitors:
  unread: {{never: {{denied: locked/unread}}}}
  read: {{never: {{denied: locked/read}}}}
  the reader may read: {{never: {{denied: locked/read, by: b}}}}
  open: {{never: {{denied: open}}}}"
        );
        verdicts(&play(&scenario, &["--broker", &broker.url()])["monitors"])
    };
    assert_eq!(verdicts_at(0), "inconclusive fail@1 inconclusive pass");
    assert_eq!(verdicts_at(1), "fail@1 fail@1 pass pass");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_message_at_qos_0_that_the_broker_keeps_is_not_taken_for_a_new_one() {
    let broker = Server::mosquitto(&Folder::new(), "queue_qos0_messages true");
    let scenario = PAIR.replace("'${tick}', qos: 1", "'${tick}'").replace(", {received: '#'}", "");
    let events = trace(&scenario, &["--broker", &broker.url(), "--fault", "disconnect b at 2500ms for 900ms"]);
    assert_eq!(received(&events, "B-1"), "1000:1 2000:2 3500:3 4000:4 5000:5 6000:6");
    assert_eq!(times(&events, "broker", "sent"), "");
}

#[test]
#[ignore = "needs mosquitto and mosquitto-clients"]
fn a_member_of_a_group_takes_no_message_once_it_has_gone() {
    let scenario = "
clock: rig
duration: 6s
devices: {a: {rules: [{every: 1s, send: [{topic: job}, {topic: job}]}]}}
services:
  worker:
    count: 2
    command: [mosquitto_sub, -h, $MQTT_HOST, -p, $MQTT_PORT, -t, $share/g/job]
    ready: {subscribed: $share/g/job}
faults: [refuse worker-0 at 3s]";
    let broker = Server::mosquitto(&Folder::new(), "");
    let counts = &play(scenario, &["--broker", &broker.url()])["messages"];
    assert_eq!((&counts["sent"], &counts["received"]), (&12.into(), &12.into()));
}

#[test]
fn a_password_from_the_environment_is_masked_in_a_services_output() {
    let scenario = "mqrig: 1
services: {svc: {command: 'echo my $KEY; exit 1', connection: {username: ann, password_env: KEY}}}";
    let folder = Folder::new().with("s.yaml", scenario);
    Ran::of(command(folder.path(), &["run", "s.yaml"]).env("KEY", "hunter2")).exits(3).says("my [secret]");
}

#[test]
fn a_device_that_tries_to_share_a_subscription_is_warned_of() {
    let folder =
        Folder::new().with("s.yaml", "mqrig: 1\nduration: 1s\ndevices: {a: {rules: [{received: $share/g/t}]}}");
    folder.mqrig(&["lint", "--strict", "s.yaml"]).exits(1).says("cannot share a subscription");
}

#[test]
fn runs_take_turns_on_one_broker_whatever_the_jobs() {
    let scenario = "mqrig: 1
devices:
  a: {rules: [{every: 100ms, send: {topic: t}}]}
  b: {vars: {n: 0}, show: [n], rules: [{received: t, set: {n: '${n + 1}'}}]}
acceptance: {t: [wait: 350ms, expect: b.n == 3]}";
    let folder = Folder::new().with("s.yaml", scenario);
    let url = Server::broker(&folder, &[]);
    let flags = ["--seeds", "4", "--jobs", "4", "--speed", "1", "--broker", &url.url()];
    folder.mqrig(&[&["run", "s.yaml"][..], &flags].concat()).exits(0).says("4 of 4");
}

fn counts_every_message(broker: &Server) {
    let mut other = Wire::new(broker.port, 4, "other");
    for number in 1..=100 {
        other.publish(&format!("kept/{number}"), "1", 1, number, RETAIN).hears(&format!("puback {number}"));
    }
    let scenario = "mqrig: 1
devices:
  first: {connection: {version: 3.1.1}, vars: {n: 0}, show: [n], rules: [{received: kept/+, qos: 1, set: {n: '${n + 1}'}}]}
  door: {vars: {n: 0}, show: [n], rules: [{received: door/+, set: {n: '${n + 1}'}}, {after: 1ms, send: {topic: ready}}]}
acceptance: {t: [expect: first.n == 100, {expect: door.n == 10, within: 50s}, {expect: door.n == 10, throughout: 200ms}]}
monitors: {m: {count: {sent: door/#}, at_least: 10, at_most: 10}}";
    let folder = Folder::new().with("s.yaml", scenario);
    other.subscribed("ready", 0);
    let mut rig =
        Server::start(&mut command(folder.path(), &["run", "s.yaml", "--speed", "1", "--broker", &broker.url()]));
    other.hears("ready  q0");
    for _ in 0..10 {
        other.send("door/a", "ring");
    }
    let (code, out) = rig.end();
    Ran { code: code.unwrap(), out, err: String::new() }.exits(0).says("2 passed");
}

#[test]
fn no_retained_message_is_lost_to_a_window_and_equal_messages_are_each_counted() {
    counts_every_message(&Server::broker(&Folder::new(), &["--max-inflight", "20"]));
}

#[test]
#[ignore = "needs mosquitto"]
fn no_message_is_lost_or_merged_on_mosquitto() {
    counts_every_message(&Server::mosquitto(&Folder::new(), ""));
}

const LOGINS: &str = "
duration: 3s
devices:
  user:
    count: 2
    connection: {username: 'user${i}', password: 'secret${i}'}
    rules: [{every: 1s, send: {topic: 'mine/${i}', qos: 1}}, {received: mine/+}]
  intruder:
    connection: {username: user0, password: guess}
monitors:
  the first may publish: {never: {denied: mine/0}}
  the second may publish: {never: {denied: mine/1, by: user-1}}
  the intruder is turned away: {count: {rejected: intruder, if: msg.reason == 'not_authorized'}, at_least: 1}
";

/// A mosquitto with a password for `user0` and `user1`. Both may read, and only the first may write.
fn guarded(folder: Folder) -> (Folder, Server) {
    let folder = folder.with("users", "user0:secret0\nuser1:secret1\n");
    let folder = folder.with("acl", "user user0\ntopic mine/#\nuser user1\ntopic read mine/#\n");
    Ran::of(Command::new("mosquitto_passwd").args(["-U", "users"]).current_dir(folder.path())).exits(0);
    let broker = Server::mosquitto(&folder, "password_file users\nacl_file acl\nallow_anonymous false");
    (folder, broker)
}

#[test]
#[ignore = "needs mosquitto"]
fn devices_log_in_as_themselves_and_one_is_denied() {
    let (_folder, broker) = guarded(Folder::new());
    let run = play(LOGINS, &["--broker", &broker.url()]);
    assert_eq!(verdicts(&run["monitors"]), "pass fail@1 pass");
    assert_eq!(run["messages"]["received"], 6);
    let unexpected = play(LOGINS.split("monitors:").next().unwrap(), &["--broker", &broker.url()]);
    assert!(unexpected["warnings"][0]["message"].as_str().unwrap().starts_with("`intruder` was not let in"));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_retained_or_queued_message_that_does_not_come_may_have_been_denied() {
    let scenario = "
duration: 9s
devices:
  a: {rules: [{after: 1s, send: [{topic: kept, payload: x, qos: 1, retain: true}, {topic: queued, qos: 1}]}]}
  late: {connection: {connect_after: 2s}, rules: [{received: kept}]}
  away: {connection: {persistent: true}, rules: [{received: queued}]}
faults: [disconnect away at 500ms for 2s]
monitors: {kept: {never: {denied: kept}}, queued: {never: {denied: queued}}}";
    for (access, expected) in [("write", "inconclusive inconclusive"), ("readwrite", "pass pass")] {
        let folder = Folder::new().with("acl", format!("topic {access} #\n"));
        let broker = Server::mosquitto(&folder, "acl_file acl");
        assert_eq!(verdicts(&play(scenario, &["--broker", &broker.url()])["monitors"]), expected);
    }
}

const SERVICE: &str = r#"
import os
from paho.mqtt import client as mqtt
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
client.username_pw_set("user1", "secret1")
client.on_connect = lambda client, *_: client.publish("mine/1", qos=1)
client.on_publish = lambda client, _, id, reason, properties: print(reason)
client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.loop_forever()
"#;

#[test]
#[ignore = "needs mosquitto and paho-mqtt"]
fn a_service_logs_in_as_it_says_and_hears_of_its_denial() {
    let scenario = "mqrig: 1
services: {svc: {command: python3 svc.py}}
acceptance: {t: [{expect: {logged: svc, if: msg == 'Not authorized'}, within: 50s}]}";
    let (folder, broker) = guarded(Folder::new().with("s.yaml", scenario).with("svc.py", SERVICE));
    for clock in ["rig", "wall"] {
        folder.mqrig(&["run", "s.yaml", "--clock", clock, "--broker", &broker.url(), "--strict"]).exits(0);
    }
}

#[test]
fn each_device_can_have_a_certificate_and_a_password_from_the_environment() {
    let scenario = "mqrig: 1
duration: 1s
devices:
  a: {connection: {certificate: client.pem, key: client.key, username: ann, password_env: KEY}}
  b: {connection: {username: ann, password_env: KEY}}
monitors: {a: {never: {rejected: a}}, b: {never: {rejected: b}}}";
    let folder = with_certificates(Folder::new()).with("s.yaml", scenario);
    let flags = "broker --port 0 --certificate server.pem --key server.key --client-ca ca.pem --password ann=KEY";
    let broker = Server::listening(command(folder.path(), &Vec::from_iter(flags.split(' '))).env("KEY", "hunter2"));
    let url = broker.url().replace("mqtt:", "mqtts:");
    let run = ["run", "s.yaml", "--json", "--broker", &url, "--broker-ca", "ca.pem"];
    assert_eq!(
        verdicts(&Ran::of(command(folder.path(), &run).env("KEY", "hunter2")).json()["runs"][0]["monitors"]),
        "pass fail@0"
    );
    folder.mqrig(&run).exits(2).says("is not set");
}

/// With a broker that `command` starts, which is restarted while `b` is away and has two messages waiting.
fn after_a_restart(command: &str) -> Vec<Json> {
    let faults = ["disconnect b at 4500ms for 4s", "restart broker at 7s for 1s"];
    trace(&format!("broker:\n  command: >\n    {command}{PAIR}"), &fault_flags(&faults))
}

#[test]
fn a_scenario_can_start_its_broker_and_a_restart_is_of_that_program() {
    let events = after_a_restart(&format!("{} broker --port $MQTT_PORT", env!("CARGO_BIN_EXE_mqrig")));
    assert_eq!(received(&events, "B-1"), "1000:1 2000:2 3000:3 4000:4");
    let broken =
        Folder::new().with("s.yaml", format!("mqrig: 1\nbroker: {{command: 'echo no licence; exit 4'}}{PAIR}"));
    broken.mqrig(&["run", "s.yaml"]).exits(3).says("`broker` ended before it was ready").says("no licence");
    broken.mqrig(&["run", "s.yaml", "--broker", "memory"]).exits(0);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_queued_message_survives_mosquittos_restart_only_with_persistence() {
    let heard = |is_on| {
        let settings =
            format!("user $(id -un)\\nlistener $MQTT_PORT 127.0.0.1\\nallow_anonymous true\\npersistence {is_on}\\n");
        received(&after_a_restart(&format!("cd $MQRIG_TMP; printf \"{settings}\" > conf; mosquitto -c conf")), "B-1")
    };
    assert_eq!(heard(true), "1000:1 2000:2 3000:3 4000:4 11500:5 11500:6");
    assert_eq!(heard(false), "1000:1 2000:2 3000:3 4000:4");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_thousand_devices_hold_a_thousand_connections() {
    let scenario = "
devices:
  lamp: {count: 1000, vars: {lit: false}, show: [lit], rules: [{received: all, set: {lit: true}}]}
  meter: {vars: {n: 0}, show: [n], rules: [{received: $SYS/broker/clients/connected, set: {n: '${msg}'}}]}
acceptance: {t: [send: {topic: all}, expect: forall(own.lit for own in lamp), {expect: meter.n == 1002, within: 50s}]}";
    let broker = Server::mosquitto(&Folder::new(), "sys_interval 1");
    assert_eq!(verdicts(&play(scenario, &["--broker", &broker.url(), "--speed", "1"])["acceptance"]), "pass");
}

#[test]
#[ignore = "needs the corpus and mosquitto"]
fn the_sample_cases_give_their_right_results() {
    let folder = Folder::new().with("acl", "topic open/#\ntopic t\n");
    let broker = Server::mosquitto(&folder, "acl_file acl");
    let run = |name: &str, flags: &[&str]| {
        let path = corpus(&format!("cases/verdicts/{name}.yaml"));
        folder.mqrig(&[&["run", path.to_str().unwrap(), "--broker", &broker.url()], flags].concat()).exits(0)
    };
    run("denied", &[]).says("2 passed");
    run("cross-talk", &["--seeds", "4", "--jobs", "4", "--speed", "1"]).says("4 of 4");
}
