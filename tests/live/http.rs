//! Devices that answer HTTP: their rules, the faults and monitors on their requests, and real clients.

use crate::rig::{Folder, events, fault_flags, mqrig, play, times, trace, verdicts};

const CLOCK: &str = if cfg!(all(target_os = "linux", target_env = "gnu")) { "rig" } else { "wall" };

const STORE: &str = r##"
devices:
  store:
    http: true
    vars: {last: null, writes: 0}
    show: [last, writes]
    rules:
      - requested: PUT /rooms/+room
        set: {last: "${room} ${msg.celsius}", writes: "${writes + 1}"}
        respond: {status: 201, body: {writes: "${writes}"}, headers: {Location: "/rooms/${room}"}}
      - requested: /echo
        respond: {body: "${request.method} ${request.query.word} ${request.headers['x-key']}"}
      - requested: GET /#
        respond: 404
"##;

#[test]
fn rules_choose_the_answer_and_change_what_the_device_shows() {
    let tests = r#"
acceptance:
  a:
    - {http: PUT http://store/rooms/big%20hall, json: {celsius: 21}, expect: status == 201 and json.writes == 1}
    - expect: store.last == "big hall 21"
    - http: PUT http://store/rooms/attic
      body: celsius=%2B9
      headers: {Content-Type: application/x-www-form-urlencoded}
      expect: headers.location == "/rooms/attic"
    - expect: store.last == "attic +9"
    - {http: "GET http://store/echo?word=a+b", headers: {X-Key: k}, expect: status == 200 and body == "GET a b k"}
    - {http: GET http://store/other, expect: status == 404}
    - {http: POST http://store/other, expect: 'status == 200 and body == "{}"'}
    - {http: PUT http://store/rooms/hall, json: {}, expect: status == 400}
    - expect: store.writes == 2
"#;
    let run = play(&[STORE, tests].concat(), &[]);
    assert_eq!(verdicts(&run["acceptance"]), "pass", "{run:#}");
    assert!(run["warnings"][0].to_string().contains("celsius"), "{run:#}");
}

const WRITE: &str = r##"
  eavesdropper:
    vars: {heard: 0}
    show: [heard]
    rules: [{received: "#", set: {heard: "${heard + 1}"}}]
duration: 1s
acceptance:
  a:
    - {http: PUT http://store/rooms/hall, json: {celsius: 21}, expect: status > 0, timeout: 500ms}
    - expect: eavesdropper.heard == 0
monitors:
  served:
    when: {requested: PUT /rooms/+room}
    then: {served: "/rooms/${room}", by: store, if: msg == trigger and request.status == 201}
    within: 300ms
  answered:
    when: {requested: PUT /rooms/+room}
    then: {answered: "PUT /rooms/${room}", if: request.status < 500}
    within: 300ms
  no message:
    never: {sent: "#"}
"##;

#[test]
fn monitors_tell_what_became_of_a_request_in_a_run_and_in_its_trace() {
    let folder = Folder::new().with("s.yaml", ["mqrig: 1", STORE, WRITE].concat());
    for (faults, expected) in [
        (&[][..], "pass pass"),
        (&["drop", "drop topic #", "fail to store topic /other"], "pass pass"),
        (&["fail with 429"], "fail pass"),
        (&["fail first 1 to store topic /rooms/+"], "fail fail"),
        (&["drop to store if request.method == 'PUT' and msg.celsius == 21"], "fail fail"),
        (&["delay 400ms to store"], "fail fail"),
        (&["drop from store"], "pass fail"),
        (&["fail from store"], "pass fail"),
        (&["reboot store at 0s for 1s"], "fail fail"),
    ] {
        let flags = ["run", "s.yaml", "--json", "--trace", "t.jsonl", "--clock", CLOCK];
        let run = folder.mqrig(&[&flags[..], &fault_flags(faults)].concat()).json()["runs"][0].take();
        let checked = folder.mqrig(&["check", "s.yaml", "t.jsonl", "--json"]).json()["runs"][0].take();
        let judged = run["monitors"].as_array().unwrap().iter().map(|own| own["verdict"].as_str().unwrap());
        assert_eq!(judged.collect::<Vec<_>>().join(" "), format!("{expected} inconclusive"), "{faults:?}");
        assert_eq!(
            (verdicts(&checked["monitors"]), &checked["messages"]),
            (verdicts(&run["monitors"]), &run["messages"])
        );
        assert_eq!(times(&events(&folder.read("t.jsonl")), "eavesdropper", "received"), "");
    }
}

#[test]
#[ignore = "needs curl"]
fn a_delayed_request_arrives_though_its_caller_has_given_up() {
    let test = "duration: 2s\nacceptance:\n  a: [{run: curl -m 0.3 $MQRIG_URL_STORE/a, expect: exit_code == 28}]";
    let events = trace(&[STORE, test].concat(), &["--clock", CLOCK, "--fault", "delay 1s to store"]);
    assert_ne!(times(&events, "store", "handled"), "");
    assert_eq!(times(&events, "acceptance-test", "answered"), "");
}

#[test]
fn a_stored_trace_with_requests_is_still_read() {
    let checked = mqrig(&["check", "scenarios/webhook/alerts.yaml", "tests/frozen/requests.jsonl", "--strict"]);
    checked.exits(0).says("the slowest after 2s");
}

#[test]
fn a_trace_knows_of_a_device_that_was_never_asked() {
    let rest = "
acceptance:
  a: [{send: {topic: ping}}]
monitors:
  m: {when: {sent: ping}, then: {sent: ping}, within: 1s, unless: {served: /#, by: store}}
";
    let folder = Folder::new().with("s.yaml", ["mqrig: 1", STORE, rest].concat());
    folder.mqrig(&["run", "s.yaml", "--trace", "t.jsonl"]);
    let checked = folder.mqrig(&["check", "s.yaml", "t.jsonl", "--json"]).json();
    assert_eq!(checked["warnings"], serde_json::json!([]));
}

#[test]
fn a_request_can_make_a_device_publish() {
    let scenario = r#"
devices:
  relay:
    count: 2
    http: true
    rules: [{requested: POST /on, send: {topic: "lamp/${i}", payload: "${request.device}"}}]
acceptance:
  a:
    - http: POST http://relay-1/on
    - expect: {sent: lamp/1, if: msg == "relay-1"}
"#;
    assert_eq!(verdicts(&play(scenario, &[])["acceptance"]), "pass");
}

#[test]
fn what_cannot_work_over_http_is_refused() {
    let folder = Folder::new().with("s.yaml", ["mqrig: 1", STORE, WRITE].concat());
    for (fault, words) in [
        ("duplicate to store", "`store` speaks only HTTP"),
        ("disconnect store at 1s", "`store` speaks only HTTP"),
        ("drop to store qos 0", "`store` speaks only HTTP"),
        ("fail to eavesdropper", "no device called `eavesdropper` answers HTTP"),
        ("fail to stor", "did you mean `store`?"),
    ] {
        folder.mqrig(&["run", "s.yaml", "--fault", fault]).exits(2).says(words);
    }
    mqrig(&["run", "scenarios/greenhouse", "--fault", "fail 5%"]).exits(2).says("no device answers HTTP");
    for (device, words) in [
        ("{rules: [{requested: /a}]}", "give it `http: true`"),
        ("{http: true, rules: [{requested: post /a}]}", "write `POST /alerts`"),
        ("{http: true, rules: [{requested: 'GET /a?b=1'}]}", "`request.query`"),
        ("{http: true, rules: [{received: a, respond: 200}]}", "only a rule with `requested:`"),
        ("{http: true, rules: [{requested: /a, respond: 99}]}", "200"),
        ("{http: true, rules: [{requested: /a, respond: {headers: {Content-Length: 1}}}]}", "sets this header itself"),
        ("{http: true, count: 2001}", "the limit is 2000"),
    ] {
        let folder = Folder::new().with("s.yaml", format!("mqrig: 1\ndevices:\n  web: {device}"));
        folder.mqrig(&["lint", "s.yaml"]).exits(2).says(words).says("s.yaml:3");
    }
}

const COUNTER: &str = r#"
mqrig: 1
gateway: {max_packet: 4000000}
devices:
  web:
    http: true
    vars: {seen: []}
    show: [seen]
    rules:
      - requested: /+name
        set: {seen: "${seen + [name + ':' + text(len(msg))]}"}
"#;

/// Runs a client as a test's command, and expects what it prints and what the device has seen.
fn expect_of_client(file: &str, code: &str, command: &str, clocks: &[&str], output: &str, seen: &str) {
    let test = format!(
        "acceptance:\n  a:\n    - run: {command}\n      timeout: 1m\n      expect: output == '{output}'\n    - expect: web.seen == {seen}\n      within: 5s"
    );
    let folder = Folder::new().with(file, code).with("s.yaml", [COUNTER, &test].concat());
    for clock in clocks {
        folder.mqrig(&["run", "s.yaml", "--strict", "--clock", clock]).exits(0);
    }
}

#[test]
#[ignore = "needs curl"]
fn curl_can_send_chunks_wait_to_continue_and_ask_for_the_head() {
    let code = r#"
ask() { curl -s -o /dev/null -w '%{http_code} ' --expect100-timeout 100 "$@"; }
letters() { head -c "$1" /dev/zero | tr '\0' a; }
letters 70000 | ask -T - "$MQRIG_URL_WEB/chunked"
letters 3000000 | ask -H 'Expect: 100-continue' --data-binary @- "$MQRIG_URL_WEB/large"
letters 4000001 | ask --data-binary @- "$MQRIG_URL_WEB/refused"
ask -I "$MQRIG_URL_WEB/head"
curl -s -w '%{num_connects}' "$MQRIG_URL_WEB/one" "$MQRIG_URL_WEB/two"
"#;
    let seen = r#"["chunked:70000", "large:3000000", "head:0", "one:0", "two:0"]"#;
    expect_of_client("c.sh", code, "sh c.sh", &[CLOCK, "wall"], "200 200 413 200 {}1{}0", seen);
}

#[test]
#[ignore = "needs Python"]
fn nonsense_gets_an_error_and_a_request_counts_though_its_caller_hangs_up() {
    let code = r#"
import os, socket
def send(data):
    own = socket.create_connection(("127.0.0.1", int(os.environ["MQRIG_URL_WEB"].rsplit(":")[-1])))
    own.sendall(data)
    return own
for data in [b"\x10\x00 no\r\n\r\n", b"GET /big HTTP/1.1\r\nA: " + b"a" * 66000 + b"\r\n\r\n"]:
    print(send(data).recv(12)[9:].decode(), end="")
send(b"POST /half HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc").close()
send(b"POST /whole HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc").close()
"#;
    expect_of_client("c.py", code, "python3 c.py", &[CLOCK, "wall"], "400431", r#"["whole:3"]"#);
}

#[test]
#[ignore = "needs Node"]
fn node_can_fetch_and_stream() {
    let code = r#"
const url = process.env.MQRIG_URL_WEB;
fetch(`${url}/fetch`, {method: "POST", body: "abc"}).then((answer) => answer.json()).then(() => {
  const request = require("http").request(`${url}/stream`, {method: "POST"}, (answer) => console.log(answer.resume().statusCode));
  request.write("ab");
  setTimeout(() => request.end("cd"), 50);
});
"#;
    expect_of_client("c.js", code, "node c.js", &[CLOCK, "wall"], "200", r#"["fetch:3", "stream:4"]"#);
}

#[test]
#[ignore = "needs curl"]
fn a_service_is_answered_while_it_starts_whatever_the_delay() {
    let scenario = r#"
duration: 3s
devices:
  web:
    http: true
    states: [out, in]
    vars: {expiries: 0}
    show: [expiries]
    rules:
      - {requested: POST /login, goto: in}
      - {after: 1s, in: in, set: {expiries: "${expiries + 1}"}}
services:
  app:
    command: curl -sf -X POST $MQRIG_URL_WEB/login && echo in && sleep 60
    ready: {log: in}
acceptance:
  a: [{wait: 2s}, {expect: web.expiries == 1}]
"#;
    assert_eq!(verdicts(&play(scenario, &["--clock", CLOCK, "--fault", "delay 1m to web"])["acceptance"]), "pass");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_service_that_does_not_retry_loses_an_alert_when_the_webhook_fails_once() {
    let folder = Folder::with_project();
    let run = |bug, fault, trace| {
        folder.mqrig(&["run", "scenarios/webhook", "--strict", "--set", bug, "--fault", fault, "--trace", trace])
    };
    run("bug=no_retry", "fail first 1 to pager", "lost.jsonl")
        .exits(1)
        .says("FAIL monitor     each alarm reaches the pager")
        .says("failed with 503 to pager: POST /alerts")
        .says("the request POST /alerts to pager was failed by `fail first 1 to pager`");
    folder.mqrig(&["check", "scenarios/webhook/alerts.yaml", "lost.jsonl"]).exits(1);
    run("bug=none", "fail first 1 to pager", "retried.jsonl").exits(0);
    run("bug=no_timeout", "drop first 1 to pager", "stuck.jsonl").exits(1);
    run("bug=no_key", "drop first 1 from pager", "twice.jsonl").exits(1).says("pager.pages is 2");
    for trace in ["a.jsonl", "b.jsonl"] {
        run("bug=none", "drop first 2 to pager", trace).exits(0);
    }
    assert_eq!(times(&events(&folder.read("a.jsonl")), "alerter", "requested"), "0 12 24");
    assert_eq!(folder.read("a.jsonl"), folder.read("b.jsonl"));
}

#[test]
#[ignore = "needs paho-mqtt"]
fn the_alert_is_lost_on_the_walls_clock_too() {
    let flags =
        ["--clock", "wall", "--set", "bug=no_retry", "--set", "deadline=1s", "--fault", "fail first 1 to pager"];
    mqrig(&[&["run", "scenarios/webhook"], &flags[..]].concat()).exits(1).says("failed with 503 to pager");
}

#[test]
#[ignore = "needs paho-mqtt"]
fn a_hunt_finds_each_mistake_of_the_alerter_and_nothing_once_it_is_mended() {
    let hunt = |bug| mqrig(&["hunt", "scenarios/webhook", "--lasting", "--first", "--runs", "8", "--set", bug]);
    hunt("bug=no_retry").exits(1).says("fail first 1 to pager").says("never made again");
    hunt("bug=no_timeout").exits(1).says("drop first 1 to pager");
    hunt("bug=no_key").exits(1).says("first 1 from pager");
    hunt("bug=none").exits(0);
}
