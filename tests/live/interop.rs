//! With other people's brokers, clients and runtimes. Some run in real time, so run them one at a time.

use std::process::Command;

use crate::rig::server::{Server, with_certificates};
use crate::rig::wire::Wire;
use crate::rig::{Folder, Ran, corpus, mqrig, project, verdicts};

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
    let mut rig = Server::start(&mut crate::rig::command(
        folder.path(),
        &["run", "s.yaml", "--speed", "1", "--broker", &broker.url()],
    ));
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
        let broken = Folder::with_project().with(&code, folder.read(&code).replace(right, wrong));
        for clock in [&["--clock", "rig", "--repeat", "0"], &["--clock", "wall", "--set", "period=50ms"]] {
            let run = [&["run", &scenario, "--strict"][..], clock].concat();
            folder.mqrig(&run).exits(0);
            broken.mqrig(&run).exits(1).says("FAIL monitor     the system follows").says("FAIL acceptance");
        }
    }
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_classic_bugs_are_caught_and_pass_once_fixed() {
    for clock in ["rig", "wall"] {
        let run = |flags: &[&str]| mqrig(&[&["run", "scenarios/classic-bugs", "--clock", clock], flags].concat());
        let runs = run(&["--json"]).exits(1).json()["runs"].take();
        assert_eq!([&runs[0]["shown"]["display"]["cents"], &runs[1]["shown"]["display"]["cents"]], [500, 0]);
        assert_eq!([&runs[0]["verdict"], &runs[1]["verdict"]], ["fail", "fail"]);
        run(&["--strict", "--set", "fixed=true"]).exits(0);
        run(&["--no-faults"]).exits(0);
    }
}

#[test]
#[ignore = "needs paho-mqtt and Node-RED"]
fn the_starters_with_a_service_pass() {
    for starter in ["python", "node-red"] {
        let folder = Folder::new();
        folder.mqrig(&["init", "demo", "--starter", starter]).exits(0);
        assert_eq!(folder.mqrig(&["run", "demo", "--strict", "--json"]).exits(0).json()["runs"][0]["clock"], "rig");
        folder.mqrig(&["run", "demo", "--strict", "--clock", "wall"]).exits(0);
    }
}

const SECURE_SERVER: &str = r#"
import http.server, os, ssl
server = http.server.HTTPServer(("127.0.0.1", int(os.environ["HTTP_PORT"])), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening")
server.serve_forever()
"#;

#[test]
#[ignore = "needs Python"]
fn https_accepts_only_a_trusted_certificate() {
    let scenario = "mqrig: 1
services: {api: {command: python3 api.py, http_port: any, ready: {log: listening}}}
acceptance: {t: [{http: 'https://api/a.json', expect: json.n == 7}]}";
    let folder = with_certificates(Folder::new()).with("api.py", SECURE_SERVER).with("a.json", r#"{"n": 7}"#);
    let folder = folder.with("s.yaml", scenario);
    for clock in ["rig", "wall"] {
        let run = ["run", "s.yaml", "--clock", clock];
        Ran::of(crate::rig::command(folder.path(), &run).env("SSL_CERT_FILE", "ca.pem")).exits(0);
        folder.mqrig(&run).exits(1).says("certificate");
    }
}

const RESPONDER: &str = r#"
import os
from paho.mqtt import client as mqtt
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
def answer(client, _, request):
    asked, reply = request.properties, mqtt.Properties(mqtt.PacketTypes.PUBLISH)
    reply.CorrelationData, reply.ContentType, reply.MessageExpiryInterval = asked.CorrelationData, asked.ContentType, 90
    reply.UserProperty = asked.UserProperty + [("by", "paho")]
    client.publish(asked.ResponseTopic, request.payload, qos=1, retain=True, properties=reply)
client.on_message = answer
client.connect(os.environ["MQTT_HOST"], int(os.environ["MQTT_PORT"]))
client.subscribe("ask")
client.loop_forever()
"#;

#[test]
#[ignore = "needs paho-mqtt"]
fn a_services_reply_is_matched_by_its_properties() {
    let scenario = "mqrig: 1
services: {echo: {command: python3 echo.py, ready: {subscribed: ask}}}
acceptance:
  t: [send: {topic: ask, response_topic: re/1, correlation_data: k, content_type: a/b, user_properties: {n: 1}}]
monitors:
  m:
    when: {sent: ask}
    then:
      sent: ${trigger_packet.response_topic}
      if: >
        packet.correlation_data == 'k' and packet.content_type == 'a/b' and packet.expiry == 90s and packet.qos == 1
        and packet.retain and packet.user_properties.n == '1' and packet.user_properties.by == 'paho'
    within: 3s";
    Folder::new()
        .with("echo.py", RESPONDER)
        .with("s.yaml", scenario)
        .mqrig(&["run", "s.yaml"])
        .exits(0)
        .says("PASS monitor");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_walk_passes_the_python_cloud_and_finds_a_copy_that_counts_160_as_critical() {
    let (spec, system) = ("scenarios/diamh/parts/spec.yaml", "scenarios/diamh/python/system.yaml");
    let walk = ["model", "walk", spec, "--scenario", system, "--quiescence", "1us"];
    let (folder, code) = (Folder::with_project(), "scenarios/diamh/python/cloud.py");
    folder.mqrig(&walk).exits(0).says("35 of 35 boundaries");
    folder.mqrig(&[&walk[..6], &["300ms", "--clock", "wall"]].concat()).exits(0).says("35 of 35 boundaries");
    let changed = folder.read(code).replace("> THRESHOLD", ">= THRESHOLD");
    folder.with(code, changed).mqrig(&walk).exits(1).says("160");
}
