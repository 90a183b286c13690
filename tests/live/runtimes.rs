//! Other people's runtimes and clients on the rig's clock.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::process::Command;

use crate::rig::server::{Server, with_certificates};
use crate::rig::{Folder, Ran, doses_for, events, mqrig, project};

// Each of these answers `start` with something random, fifteen minutes later.

const PAHO: &str = r#"
import os, random, threading, uuid
from paho.mqtt import client as mqtt
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, transport=os.environ.get("TRANSPORT", "tcp"))
if os.environ["MQTT_URL"].startswith("mqtts"):
    client.tls_set("ca.pem")
drawn = f"{random.random()} {uuid.uuid4()} {list(set('abcdef'))}"
client.on_message = lambda *_: threading.Timer(900, client.publish, ["alarm", drawn]).start()
client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.subscribe("start")
client.loop_start()
threading.Event().wait()
"#;

const ASYNCIO: &str = r#"
import aiomqtt, asyncio, os, secrets
async def main():
    async with aiomqtt.Client(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"])) as client:
        await client.subscribe("start")
        async for _ in client.messages:
            await asyncio.sleep(900)
            await client.publish("alarm", secrets.token_hex())
asyncio.run(main())
"#;

const NODE: &str = r#"
const client = require("mqtt").connect(process.env.MQTT_URL);
const drawn = `${Math.random()} ${require("crypto").randomUUID()}`;
client.on("connect", () => client.subscribe("start"));
client.on("message", () => setTimeout(() => client.publish("alarm", drawn), 900000));
"#;

const SHELL: &str = r#"
at="-h $MQTT_HOST -p $MQTT_PORT"
mosquitto_sub $at -t start | while read -r line; do sleep 15m; mosquitto_pub $at -t alarm -m "$(mktemp -u XXXXXXXX)"; done
"#;

fn with_timer(runner: &str, code: &str, rest: &str) -> Folder {
    let scenario = format!(
        "mqrig: 1
clock: rig
duration: 20m
services: {{timer: {{command: {runner} timer, ready: {{subscribed: start}}}}}}
devices: {{button: {{rules: [{{after: 100s, send: {{topic: start, payload: go}}}}]}}}}
monitors: {{on time: {{when: {{sent: start}}, then: {{sent: alarm}}, not_before: 15m, within: 15m1ms}}}}
{rest}"
    );
    Folder::new().with("s.yaml", scenario).with("timer", code)
}

#[test]
#[ignore = "needs paho-mqtt, aiomqtt, MQTT.js and mosquitto-clients"]
fn a_timer_of_fifteen_minutes_fires_within_a_millisecond_and_the_seed_decides_what_it_says() {
    for (runner, code) in [("python3", PAHO), ("python3", ASYNCIO), ("node", NODE), ("sh", SHELL)] {
        let folder = with_timer(runner, code, "");
        let drawn = |seed| {
            let flags = ["run", "s.yaml", "--strict", "--repeat", "2", "--seed", seed, "--trace", "t.jsonl"];
            folder.mqrig(&flags).exits(0).says("1 trigger answered in time");
            events(&folder.read("t.jsonl")).into_iter().find(|event| event["topic"] == "alarm").unwrap()["text"].take()
        };
        assert_ne!(drawn("1"), drawn("2"), "{code}");
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_timer_is_as_exact_over_tls_and_websockets() {
    for runner in ["python3", "TRANSPORT=websockets python3"] {
        let folder = with_timer(runner, PAHO, "gateway: {tls: {certificate: server.pem, key: server.key}}");
        with_certificates(folder).mqrig(&["run", "s.yaml", "--strict"]).exits(0);
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_python_starter_gives_the_same_trace_fifty_times_while_every_core_is_busy() {
    let folder = Folder::new();
    folder.mqrig(&["init", "demo", "--starter", "python"]).exits(0);
    let trace = || {
        folder.mqrig(&["run", "demo", "--strict", "--trace", "t.jsonl"]).exits(0);
        folder.read("t.jsonl")
    };
    let (calm, cores) = (trace(), std::thread::available_parallelism().unwrap().get());
    let _load =
        Vec::from_iter((0..cores).map(|_| Server::start(Command::new("sh").args(["-c", "while :; do :; done"]))));
    for _ in 0..50 {
        assert_eq!(trace(), calm);
    }
}

#[test]
#[ignore = "needs Go"]
fn a_go_program_is_refused_however_it_is_linked() {
    let source =
        "package main\nimport (\"time\"; _ \"os/user\")\nfunc main() { println(\"ready\"); time.Sleep(time.Hour) }";
    let scenario = "mqrig: 1\nclock: rig\nduration: 1m\nservices: {s: {command: ./timer, ready: {log: ready}}}";
    let folder = Folder::new().with("timer.go", source).with("s.yaml", scenario);
    let build = |cgo, flag| {
        let mut go = Command::new("go");
        go.args(["build", flag, "-o", "timer", "timer.go"]).env("CGO_ENABLED", cgo).env("CC", "cc");
        Ran::of(go.env("GOCACHE", env!("CARGO_TARGET_TMPDIR").to_owned() + "/go").current_dir(folder.path())).exits(0);
    };
    for (cgo, flag) in [("0", "-buildmode=exe"), ("1", "-buildmode=exe"), ("1", "-ldflags=-s -w -linkmode=external")] {
        build(cgo, flag);
        folder.mqrig(&["run", "s.yaml"]).exits(3).says("`timer`").says("is a Go program").says("--clock wall");
    }
    // Even if nothing says what it is, its waits give it away.
    let disguise = ["--rename-section", ".go.buildinfo=.a", "--rename-section", ".note.go.buildid=.note.b", "timer"];
    Ran::of(Command::new("objcopy").args(disguise).current_dir(folder.path())).exits(0);
    folder.mqrig(&["run", "s.yaml"]).exits(3).says("`timer`").says("out of the shim's sight");
}

fn assert_doses_of_a_week(cloud: &str) {
    let log = project().join("glucose-data/adolescent.csv");
    let (scenario, setting) = (format!("scenarios/diamh/{cloud}/replay.yaml"), format!("log={}", log.display()));
    let run = mqrig(&["run", &scenario, "--set", &setting, "--json"]).exits(0).json()["runs"][0].take();
    assert!(
        run["clock"] == "rig" && run["simulated_seconds"].as_f64().unwrap() > 6.99 * 86_400.0,
        "{}",
        run["warnings"]
    );
    assert_eq!(run["shown"]["pump"]["units"], doses_for(&log));
}

#[test]
#[ignore = "needs Node-RED"]
fn the_node_red_cloud_replays_a_week_and_gives_the_right_doses() {
    assert_doses_of_a_week("node-red");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn exhaustively_the_python_cloud_replays_a_week_and_gives_the_right_doses() {
    assert_doses_of_a_week("python");
}
