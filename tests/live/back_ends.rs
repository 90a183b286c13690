//! Tests that run commands and make requests, and services that are set up and waited for.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::rig::server::wait_until;
use crate::rig::{Folder, Ran, command, play, received, trace};

fn folder(scenario: &str) -> Folder {
    Folder::new().with("s.yaml", format!("mqrig: 1\n{scenario}"))
}

fn run_in(folder: &Folder) -> Ran {
    Ran::of(command(folder.path(), &["run", "s.yaml"]).env("MQRIG", env!("CARGO_BIN_EXE_mqrig")))
}

const SCREEN: &str =
    "devices: {d: {vars: {name: null}, show: [name], rules: [{received: t, set: {name: '${msg}'}}]}}\n";

fn steps(steps: &str) -> Ran {
    run_in(&folder(&format!("{SCREEN}acceptance:\n  t:{steps}")))
}

/// Answers `/size/N` with N bytes, `/missing` with 404, and otherwise with how many requests it has had. Keeps their text.
fn server() -> (u16, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, heard) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(Vec::new())));
    let requests = heard.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
            while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap_or(0) > 0 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let status = if request.contains("/missing") { 404 } else { 200 };
            let size = request.strip_prefix("GET /size/").and_then(|rest| rest.split(' ').next()?.parse().ok());
            let mut requests = requests.lock().unwrap();
            requests.push(request);
            let body = size.map_or(format!(r#"{{"n": {}}}"#, requests.len()), |size| "x".repeat(size));
            let head = format!("HTTP/1.1 {status} X\r\nETag: e1\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.get_mut().write_all((head + &body).as_bytes());
        }
    });
    (port, heard)
}

#[test]
fn a_command_is_judged_on_its_exit_code_its_output_or_its_json() {
    steps(
        r#"
    - run: echo '{"id":7}'; echo careful >&2
      expect: exit_code == 0 and json.id == 7 and errors == "careful"
      keep: {id: "${json.id}"}
    - run: [cat]
      stdin: {next: "${id + 1}"}
      expect: json.next == 8
    - run: exit 3
      expect: exit_code == 3
    - run: "true"
    - expect: id == 7"#,
    )
    .exits(0)
    .says("5 expectations met");
    steps("\n    - run: echo why >&2; exit 3").exits(1).says("did not give exit code 0").says("exit code 3: why");
    steps("\n    - {run: echo text, expect: json.id == 7}").exits(1).says("has no field `id`");
    steps("\n    - run: [no-such-program]").exits(3).says("cannot run `no-such-program`").says("s.yaml:5");
}

#[test]
fn a_value_from_a_message_reaches_a_command_as_it_is_and_never_as_code() {
    let scenario = r#"acceptance:
  t:
    - send: {topic: t, payload: "a'; touch spliced; $(touch spliced) b"}
    - run: [printf, "%s", "${d.name}"]
      expect: output == d.name
    - run: printf %s "$NAME"
      env: {NAME: "${d.name}"}
      expect: output == d.name
    - run: [sh, -c, 'printf %s "$1"', sh, "${d.name}"]
      expect: output == d.name"#;
    let folder = folder(&format!("{SCREEN}{scenario}"));
    run_in(&folder).exits(0).says("3 expectations met");
    assert!(!folder.path().join("spliced").exists());
    for line in ["echo ${d.name}", r#"[/bin/bash, -lc, "echo ${d.name}"]"#, r#"[env, sh, -c, -e, "${d.name}"]"#] {
        steps(&format!("\n    - run: {line}")).exits(2).says("cannot go into a shell line").says("s.yaml:5");
    }
    steps("\n    - run: ['${d.name}']").exits(2).says("only a program's arguments");
    steps("\n    - run: [echo, '${d.name}']").exits(1).says("still null");
}

#[test]
fn a_command_is_polled_within_its_time_and_throughout_it() {
    let counting = "echo >>$MQRIG_TMP/n; wc -l <$MQRIG_TMP/n";
    let step = |rest: &str| steps(&format!("\n    - run: {counting}\n      every: 10ms\n      {rest}"));
    step("expect: json == 3\n      within: 60s").exits(0).says("PASS");
    step("expect: json > 0\n      throughout: 200ms").exits(0).says("PASS");
    assert!(
        step("expect: json < 3\n      throughout: 60s").says("did not keep giving").says("exit code 0: 3").code < 2
    );
    assert!(!step("expect: json == 0\n      within: 300ms").says("within 300ms").out.contains("PASS"));
}

#[test]
fn a_command_that_hangs_or_floods_is_stopped() {
    let folder = folder("acceptance: {t: [{run: 'echo $$ >pid; exec sleep 600', timeout: 1s}]}");
    run_in(&folder).exits(1).says("took longer than 1s");
    let is_gone = || Ran::of(std::process::Command::new("ps").args(["-p", folder.read("pid").trim()])).code != 0;
    wait_until("the command has gone", is_gone);
    let printing = |bytes: u32| steps(&format!("\n    - {{run: head -c {bytes} /dev/zero, timeout: 60s}}"));
    printing(16 << 20).exits(0);
    printing((16 << 20) + 1).exits(1).says("more than 16 MB");
    folder.mqrig(&["run", "s.yaml", "--speed", "max"]).exits(2).says("cannot wait");
}

#[test]
fn a_command_can_reach_the_broker() {
    let scenario =
        "acceptance: {t: [{run: $MQRIG replay c.txt --broker $MQTT_URL}, {expect: d.name == 'hi', within: 60s}]}";
    run_in(&folder(&format!("{SCREEN}{scenario}")).with("c.txt", "t hi\nt hi\n")).exits(0).says("2 expectations met");
}

#[test]
fn a_request_is_polled_and_judged_on_its_status_headers_and_json() {
    let (port, heard) = server();
    steps(&format!(
        r#"
    - http: http://127.0.0.1:{port}/count
      expect: status == 200 and json.n == 3 and headers.etag == "e1"
      keep: {{tag: "${{headers.etag}}"}}
      within: 60s
    - send: {{topic: t, payload: a/b?c}}
    - http: PUT http://127.0.0.1:{port}/things/${{d.name}}
      headers: {{If-Match: "${{tag}}"}}
      json: {{name: "${{d.name}}"}}
    - http: DELETE http://127.0.0.1:{port}/missing
      expect: status == 404"#
    ))
    .exits(0)
    .says("3 expectations met");
    let put = heard.lock().unwrap()[3].clone();
    assert!(put.starts_with("PUT /things/a%2Fb%3Fc ") && put.ends_with(r#"{"name":"a/b?c"}"#), "{put}");
    assert!(put.contains("if-match: e1") && put.contains("content-type: application/json"), "{put}");
    let upwards = format!("\n    - send: {{topic: t, payload: ..}}\n    - http: http://127.0.0.1:{port}/a/${{d.name}}");
    steps(&upwards).exits(1).says("cannot be a part of a URL");
    let failed = steps(&format!("\n    - http: http://ann:hunter2@127.0.0.1:{port}/missing")).exits(1);
    assert!(!failed.says(r#"status 404: {"n": 6}"#).out.contains("hunter2"));
}

#[test]
fn a_mistake_in_such_a_step_is_pointed_at() {
    for (step, words) in [
        ("{http: localhost/x}", "a request such as"),
        ("{http: 'GET http://localhost', json: 1}", "sends nothing"),
        ("{run: x, json: 1}", "`json:` goes with `http:`"),
        ("{run: x, every: 1s}", "goes with `within:`"),
        ("{run: x, expect: status == 200}", "nothing is called `status`"),
        ("{rnu: x}", "did you mean `run`?"),
    ] {
        steps(&format!("\n    - {step}")).exits(2).says(words).says("s.yaml:5");
    }
}

#[test]
fn retained_messages_are_there_before_anything_connects() {
    let scenario = "duration: 1s
retained: {a/1: {n: 1}, a/2: two}
devices: {d: {rules: [{received: a/+}]}}
monitors: {m: {always: {received: a/+}, holds: packet.retain}}";
    assert_eq!(received(&trace(scenario, &["--fault", "drop"]), "d"), r#"0:{"n":1} 0:two"#);
    assert_eq!(play(scenario, &[])["verdict"], "pass");
    let service = "retained: [{topic: a/1, payload: kept, qos: 1}]
services: {svc: {command: $MQRIG record --broker $MQTT_URL --topic a/+, ready: {log: kept}}}
acceptance: {t: [expect: 'true']}";
    run_in(&folder(service)).exits(0);
}

fn service(settings: &str) -> Folder {
    folder(&format!(
        "services:\n  svc:\n    {}\nacceptance: {{t: [run: echo test >>log]}}",
        settings.replace('\n', "\n    ")
    ))
}

#[test]
fn setup_comes_first_and_teardown_last_whatever_goes_wrong() {
    let stages = |setup: &str, command: &str, teardown: &str| {
        let folder = service(&format!(
            "setup: echo setup >>log; echo $MQRIG_TMP >scratch; {setup}
command: echo start >>log; {command}
teardown: echo teardown >>log; {teardown}
ready: {{log: listening}}"
        ));
        let ran = run_in(&folder);
        assert!(!std::path::Path::new(folder.read("scratch").trim()).exists());
        (folder.read("log").replace('\n', " "), ran)
    };
    let serve = "echo listening; exec sleep 600";
    let (order, ran) = stages("true", serve, "true");
    assert_eq!((order.as_str(), ran.code), ("setup start test teardown ", 0));
    let (order, ran) = stages("echo no room; false; true", serve, "true");
    ran.exits(3).says("the setup of `svc` failed (exit code 1)").says("> no room");
    assert_eq!(order, "setup teardown ");
    let (order, ran) = stages("echo listening", "exit 1", "true");
    ran.exits(3).says("it must print `listening`");
    assert_eq!(order, "setup start teardown ");
    stages("true", serve, "exit 9").1.exits(0).says("the teardown of `svc` failed (exit code 9)");
}

#[test]
fn the_clock_waits_for_every_sign_of_readiness() {
    let publish = "$MQRIG replay c.txt --broker $MQTT_URL";
    let listen = "$MQRIG record --broker $MQTT_URL --topic a --topic b";
    for (command, ready, lack) in [
        (format!("exec {listen}"), "subscribed: [a, b]", "subscribe to a and subscribe to b"),
        (format!("{publish}; exec sleep 600"), "sent: up/+", "send on up/+"),
        ("echo now open; exec sleep 600".into(), "log: open", "print `open`"),
        ("touch $MQRIG_TMP/up; exec sleep 600".into(), "command: test -e $MQRIG_TMP/up", "it got exit code 1"),
    ] {
        let slow = service(&format!("command: sleep 0.2; echo up >>log; {command}\nready: {{{ready}}}"));
        let slow = slow.with("c.txt", "up/1 x\nup/1 x\n");
        run_in(&slow).exits(0);
        assert_eq!(slow.read("log"), "up\ntest\n");
        run_in(&service(&format!("command: sleep 600\nready: {{{ready}, within: 500ms}}"))).exits(3).says(lack);
    }
}

#[test]
fn a_service_is_told_its_ports_and_is_found_by_its_name() {
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let told = service(&format!(
        "port: {free}\nbind: 127.0.0.1\nhttp_port: any\nready: {{log: up}}
command: echo $MQTT_URL http://127.0.0.1:$HTTP_PORT $MQRIG_URL_SVC >told; echo up; exec sleep 600"
    ));
    run_in(&told).exits(0);
    let told = told.read("told");
    let told: Vec<&str> = told.split_whitespace().collect();
    assert_eq!((told[0], told[1]), (format!("mqtt://127.0.0.1:{free}").as_str(), told[2]));
    let (port, heard) = server();
    run_in(&service(&format!("command: sleep 600\nready: {{http: 'http://svc:{port}/health'}}"))).exits(0);
    assert!(heard.lock().unwrap()[0].starts_with("GET /health "));
    run_in(&service(&format!("command: sleep 600\nhttp_port: {port}"))).exits(3).says("in use");
    run_in(&service("command: sleep 600\nready: {http: /health}")).exits(3).says("has no `http_port:`");
}

#[test]
fn the_calendar_is_the_walls_however_long_a_service_takes_to_start() {
    let folder = folder(
        "services: {svc: {command: 'sleep 2; date +%s >$MQRIG_TMP/up; echo up; exec sleep 600', ready: {log: up}}}
devices: {d: {vars: {at: 0}, show: [at], rules: [{connection: up, set: {at: '${unix_s()}'}, send: {topic: t, payload: '${at}'}}]}}
acceptance: {t: [{run: cat $MQRIG_TMP/up, expect: json <= d.at and json <= unix_s()}]}
monitors: {m: {always: {sent: t}, holds: msg == unix_s()}}",
    );
    folder.mqrig(&["run", "s.yaml", "--strict", "--trace", "t.jsonl"]).exits(0);
    folder.mqrig(&["check", "s.yaml", "t.jsonl", "--strict"]).exits(0);
}

#[test]
fn an_answer_over_http_may_have_sixteen_megabytes() {
    let (port, _) = server();
    let fetching =
        |bytes: u32| steps(&format!("\n    - {{http: 'http://127.0.0.1:{port}/size/{bytes}', timeout: 60s}}"));
    fetching(16 << 20).exits(0);
    fetching((16 << 20) + 1).exits(1).says("more than 16 MB");
}

#[test]
fn an_interrupted_run_is_torn_down() {
    let folder = folder(
        "services: {svc: {command: 'echo up; exec sleep 600', teardown: touch down, ready: {log: up}}}
acceptance: {t: [run: touch begun, wait: 10m]}",
    );
    let mut rig = command(folder.path(), &["run", "s.yaml"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the test has begun", || folder.path().join("begun").exists());
    Ran::of(std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", rig.id())])).exits(0);
    assert_eq!(rig.wait().unwrap().code(), Some(130));
    assert!(folder.path().join("down").exists());
}
