//! With other people's brokers, clients and runtimes. These keep real time, so run them one at a time.

mod rig;

use std::process::Command;

use rig::server::{Server, with_certificates};
use rig::wire::Wire;
use rig::{Folder, Ran, corpus, mqrig, project, verdicts};

const VERSIONS: [&str; 3] = ["mqttv31", "mqttv311", "mqttv5"];

#[test]
#[ignore = "needs mosquitto-clients"]
fn mosquittos_clients_work_in_every_version_plain_and_over_tls() {
    let folder = with_certificates(Folder::new());
    let secure = ["--certificate", "server.pem", "--key", "server.key", "--client-ca", "ca.pem"];
    for (ours, theirs) in
        [(&[][..], &[][..]), (&secure, &["--cafile", "ca.pem", "--cert", "client.pem", "--key", "client.key"])]
    {
        let broker = Server::broker(&folder, ours);
        for version in VERSIONS {
            let client = |name: &str, flags: &[&str]| {
                let common = ["-h", "127.0.0.1", "-p", &broker.port.to_string(), "-V", version, "-q", "2", "-t", "é/t"];
                Ran::of(Command::new(name).args(common).args(theirs).args(flags).current_dir(folder.path())).exits(0)
            };
            client("mosquitto_pub", &["-r", "-m", version]);
            assert_eq!(client("mosquitto_sub", &["-C", "1", "-W", "30"]).out.trim(), version);
        }
    }
}

const PAHO: &str = r#"
import sys
from paho.mqtt import client as mqtt, publish, subscribe
for transport in ("tcp", "websockets"):
    for protocol in (mqtt.MQTTv31, mqtt.MQTTv311, mqtt.MQTTv5):
        where = dict(hostname="127.0.0.1", port=int(sys.argv[1]), protocol=protocol, transport=transport)
        if len(sys.argv) > 2:
            where["tls"] = {"ca_certs": "ca.pem"}
        payload = f"{transport}{protocol}".encode() * 20000
        publish.single("t", payload, qos=2, retain=True, **where)
        assert subscribe.simple("t", qos=1, clean_session=None if protocol == mqtt.MQTTv5 else True, **where).payload == payload
"#;

#[test]
#[ignore = "needs paho-mqtt"]
fn paho_works_in_every_version_over_tcp_websockets_and_tls() {
    let folder = with_certificates(Folder::new());
    for (ours, theirs) in [(&[][..], None), (&["--certificate", "server.pem", "--key", "server.key"], Some("tls"))] {
        let broker = Server::broker(&folder, ours);
        Ran::of(
            Command::new("python3")
                .args(["-c", PAHO, &broker.port.to_string()])
                .args(theirs)
                .current_dir(folder.path()),
        )
        .exits(0);
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn mosquitto_gives_the_traces_that_memory_does() {
    let folder = with_certificates(Folder::new());
    let plain = Server::mosquitto(&folder, "");
    let secure = Server::mosquitto(&folder, "certfile server.pem\nkeyfile server.key");
    let scenario = project().join("scenarios/diamh/path-07-problematic-more-insulin-normal.yaml");
    let trace = |broker: &[&str]| {
        let faults = [
            "--fault",
            "duplicate 10%",
            "--fault",
            "disconnect cloud at 1h for 20m",
            "--fault",
            "restart broker at 3h",
        ];
        folder
            .mqrig(&[&["run", scenario.to_str().unwrap(), "--trace", "t.jsonl", "--broker"], broker, &faults].concat())
            .exits(1);
        folder.read("t.jsonl")
    };
    assert!(trace(&["memory"]) == trace(&[&plain.url()]));
    assert!(trace(&["memory"]) == trace(&[&secure.url().replace("mqtt:", "mqtts:"), "--broker-ca", "ca.pem"]));
}

#[test]
#[ignore = "needs mosquitto"]
fn devices_talk_with_the_other_clients_of_the_users_broker() {
    let scenario = "mqrig: 1
devices: {echo: {vars: {n: 0}, show: [n], rules: [{received: ask/+, set: {n: '${n + 1}'}, send: {topic: answer, payload: '${msg}'}}]}}
acceptance: {t: [{expect: echo.n == 2, within: 60s}]}
monitors: {m: {when: {sent: ask/#}, then: {sent: answer}, within: 1s}}";
    let folder = Folder::new().with("s.yaml", scenario);
    let broker = Server::mosquitto(&folder, "");
    let mut other = Wire::new(broker.port, 4, "other");
    other.subscribed("answer", 0).publish("ask/kept", "1", 1, 1, 1).hears("puback 1");
    let mut rig =
        Server::start(&mut rig::command(folder.path(), &["run", "s.yaml", "--speed", "1", "--broker", &broker.url()]));
    other.hears("answer 1 q0").send("ask/live", "2").hears("answer 2 q0");
    let (code, out) = rig.end();
    Ran { code: code.unwrap(), out, err: String::new() }.exits(0).says("2 triggers answered").says("2 passed");
}

#[test]
#[ignore = "needs the corpus, paho-mqtt and mosquitto"]
fn the_service_example_gives_its_stated_verdicts() {
    let example = corpus("examples/fans-service.yaml");
    let mosquitto = Server::mosquitto(&Folder::new(), "");
    let judged = |flags: &[&str]| {
        let run = mqrig(&[&["run", example.to_str().unwrap(), "--json"], flags].concat()).json()["runs"][0].take();
        format!("{} {}", verdicts(&run["acceptance"]), verdicts(&run["monitors"]))
    };
    assert_eq!(judged(&[]), "pass pass");
    assert_eq!(judged(&["--broker", &mosquitto.url()]), "pass pass");
    assert_eq!(judged(&["--fault", "delay 600ms from thermometer-*"]), "pass fail@3.4");
}

#[test]
#[ignore = "needs paho-mqtt and Node-RED"]
fn the_outside_clouds_pass_the_longest_path_and_fail_with_a_wrong_threshold() {
    for (cloud, code, right, wrong) in
        [("python", "cloud.py", "= 160", "= 180"), ("node-red", "flows.json", "> 160", "> 180")]
    {
        let (scenario, code) =
            (format!("scenarios/diamh/{cloud}/longest-path.yaml"), format!("scenarios/diamh/{cloud}/{code}"));
        let folder = Folder::with_project();
        folder.mqrig(&["run", &scenario, "--strict"]).exits(0);
        let changed = folder.read(&code).replace(right, wrong);
        folder
            .with(&code, changed)
            .mqrig(&["run", &scenario])
            .exits(1)
            .says("FAIL monitor     the system follows")
            .says("FAIL acceptance");
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_classic_bugs_are_caught_and_pass_once_fixed() {
    let runs = mqrig(&["run", "scenarios/classic-bugs", "--json"]).exits(1).json()["runs"].take();
    assert_eq!([&runs[0]["shown"]["display"]["cents"], &runs[1]["shown"]["display"]["cents"]], [500, 0]);
    assert_eq!([&runs[0]["verdict"], &runs[1]["verdict"]], ["fail", "fail"]);
    mqrig(&["run", "scenarios/classic-bugs", "--strict", "--set", "fixed=true"]).exits(0);
    mqrig(&["run", "scenarios/classic-bugs", "--no-faults"]).exits(0);
}

#[test]
#[ignore = "needs paho-mqtt and Node-RED"]
fn the_starters_with_a_service_pass() {
    for starter in ["python", "node-red"] {
        let folder = Folder::new();
        folder.mqrig(&["init", "demo", "--starter", starter]).exits(0);
        folder.mqrig(&["run", "demo", "--strict"]).exits(0);
    }
}
