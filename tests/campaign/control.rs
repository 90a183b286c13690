//! `mqrig broker --control`, as a test in another language would use it.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::server::{Server, wait_until};
use crate::rig::wire::Wire;
use crate::rig::{Folder, Ran, command, events, project};

struct Controlled(Server);

impl Controlled {
    fn start(folder: &Folder, flags: &[&str]) -> Self {
        let arguments = [&["broker", "--control", "--port", "0"], flags].concat();
        let mut broker = Self(Server::start(command(folder.path(), &arguments).stdin(Stdio::piped())));
        let greeting = broker.line_with("");
        assert_eq!((&greeting["mqrig_control"], &greeting["host"]), (&json!(1), &json!("127.0.0.1")));
        broker.0.port = greeting["port"].as_u64().unwrap() as u16;
        broker
    }

    fn line_with(&mut self, words: &str) -> Value {
        serde_json::from_str(&self.0.line_with(words)).unwrap()
    }

    fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.0.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line);
        self.line_with(r#"{"reply":"#)
    }

    fn add(&mut self, fault: &str) -> Value {
        self.ask(json!({"do": "add_fault", "fault": fault}))["result"]["id"].take()
    }

    fn remove(&mut self, id: &Value) {
        let reply = self.ask(json!({"do": "remove_fault", "id": id}));
        assert!(reply["result"].is_object(), "{reply}");
    }

    fn client(&self, name: &str) -> Wire {
        Wire::new(self.0.port, 4, name)
    }
}

#[test]
fn a_fault_acts_from_the_reply_that_adds_it_to_the_reply_that_removes_it() {
    let mut broker = Controlled::start(&Folder::new(), &[]);
    let mut client = broker.client("bell");
    client.subscribed("t", 0);
    for _ in 0..50 {
        let id = broker.add("drop from bell");
        client.send("t", "lost").hears_nothing();
        broker.remove(&id);
        client.send("t", "kept").hears("t kept q0");
    }
    let faults = broker.ask(json!({"do": "list_faults"}))["result"]["faults"].take();
    assert_eq!(faults.as_array().unwrap().iter().map(|fault| &fault["hits"]).collect::<Vec<_>>(), [1; 50]);
}

#[test]
fn an_outage_has_closed_the_connection_by_its_reply_and_can_be_ended_early() {
    let mut broker = Controlled::start(&Folder::new(), &[]);
    let mut client = broker.client("bell");
    let id = broker.add("restart broker for 1h");
    if cfg!(target_os = "linux") {
        assert!(TcpStream::connect(("127.0.0.1", broker.0.port)).is_err());
    }
    client.hears("closed");
    broker.remove(&id);
    broker.client("bell").hears_nothing();
}

#[test]
fn ids_still_name_their_faults_after_one_that_never_began_is_removed() {
    let mut broker = Controlled::start(&Folder::new(), &["--fault", "drop topic a"]);
    let (later, second) = (broker.add("drop after 1h"), broker.add("drop topic b"));
    broker.add("drop topic c");
    for id in [&later, &later, &second, &json!(1)] {
        broker.remove(id);
    }
    let mut client = broker.client("bell");
    client.subscribed("#", 0).send("c", "3").send("a", "1").send("b", "2").hears("a 1 q0").hears("b 2 q0");
}

#[test]
fn a_message_is_routed_only_once_it_is_past_the_faults_and_keeps_its_bytes() {
    let mut broker = Controlled::start(&Folder::new(), &["--fault", "drop first 1", "--fault", "delay 50ms"]);
    let mut client = broker.client("button");
    client.send("t", "first").send("t", "{\"a\":\"\u{2028}\u{85}\",\"b\":1e21}");
    let line = broker.0.line_with(r#""routed""#);
    let event: Value = serde_json::from_str(&line).unwrap();
    assert!(line.is_ascii() && event["us"].as_u64().unwrap() >= 50_000, "{line}");
    assert_eq!((&event["client"], &event["text"]), (&json!("button"), &json!("{\"a\":\"\u{2028}\u{85}\",\"b\":1e21}")));
}

#[test]
fn a_bad_request_gets_an_error_and_the_broker_goes_on() {
    let mut broker = Controlled::start(&Folder::new(), &[]);
    let bad = [
        ("drop 10%", "not a request"),
        (r#"{"do":"add_fault","fault":"dorp"}"#, "did you mean `drop`"),
        (r#"{"do":"add_fault","fault":"kill cloud"}"#, "starts no service"),
        (r#"{"do":"add_fault","fault":"drop after 1us for 1us"}"#, "that time has passed"),
        (r#"{"do":"remove_fault","id":1}"#, "there is no fault 1"),
    ];
    for (at, (line, reason)) in bad.iter().enumerate() {
        let reply = broker.ask(line);
        assert!(reply["reply"] == at + 1 && reply["error"].to_string().contains(reason), "{reply}");
    }
    let mut client = broker.client("bell");
    client.subscribed("t", 1);
    broker.ask(json!({"do": "publish", "topic": "t", "text": "on", "qos": 1}));
    client.hears("t on q1");
}

#[test]
fn the_broker_finishes_its_trace_and_ends_with_its_input_or_on_a_signal() {
    for has_signal in [false, true] {
        let folder = Folder::new();
        let mut broker = Controlled::start(&folder, &["--trace", "t.jsonl"]);
        broker.client("bell").send("t", "1").hears_nothing();
        if has_signal {
            broker.0.signal("TERM");
        } else {
            broker.0.child.stdin.take();
        }
        wait_until("the broker ends", || broker.0.child.try_wait().unwrap().is_some());
        assert_eq!(broker.0.end().0, Some(0));
        let trace = events(&folder.read("t.jsonl"));
        assert!(trace.iter().any(|event| event["payload"] == 1) && trace.last().unwrap()["event"] == "end");
    }
}

#[test]
fn the_frozen_requests_get_the_frozen_output() {
    let folder = project().join("tests/frozen/control");
    let requests = std::fs::File::open(folder.join("requests.jsonl")).unwrap();
    let now = Ran::of(command(&folder, &["broker", "--control", "--port", "0"]).stdin(requests)).exits(0).out;
    // The port and the times differ from run to run, and a fault's text holds its times.
    let comparable = |line: &str| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        for place in ["/port", "/us", "/result/us", "/fault", "/result/faults/0/fault"] {
            if let Some(value) = line.pointer_mut(place) {
                *value = json!(value.is_number());
            }
        }
        line
    };
    let then = std::fs::read_to_string(folder.join("output.jsonl")).unwrap();
    let mut lines = now.lines().map(comparable);
    for then in then.lines().map(comparable) {
        assert!(lines.any(|now| crate::rig::holds_all_of(&now, &then)), "no {then} in its place in:\n{now}");
    }
}
