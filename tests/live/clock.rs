//! Programs on the rig's clock. These need only Rust, its C compiler and a shell. Where a test needs a program in Rust,
//! it starts a copy of itself as the service.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::rig::server::with_certificates;
use crate::rig::{Folder, Ran, command, events, project, verdicts};

const LISTEN: &str = "$MQRIG record --broker $MQTT_URL --topic t";

fn scenario(text: &str) -> Folder {
    Folder::new().with("s.yaml", format!("mqrig: 1\nclock: rig\n{text}"))
}

/// With one service, `svc`, which is ready once it has printed that.
fn with_service(line: &str, rest: &str) -> Folder {
    scenario(&format!("services: {{svc: {{command: {line:?}, ready: {{log: ready}}}}}}\n{rest}"))
}

fn run(folder: &Folder, flags: &[&str]) -> Ran {
    let mut rig = command(folder.path(), &[&["run", "s.yaml"], flags].concat());
    Ran::of(rig.env("MQRIG", env!("CARGO_BIN_EXE_mqrig")).env("TESTS", std::env::current_exe().unwrap()))
}

#[track_caller]
fn outcome(folder: &Folder, flags: &[&str]) -> Value {
    run(folder, &[&["--json"], flags].concat()).json()["runs"][0].take()
}

/// What the first service printed after it was ready, with spaces between.
#[track_caller]
fn printed(outcome: &Value) -> String {
    let lines = outcome["services"][0]["output"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    lines.skip_while(|line| !line.ends_with("ready")).skip(1).collect::<Vec<_>>().join(" ")
}

fn compile(folder: &Folder, source: &str, flags: &[&str]) {
    let source = project().join("tests/live/programs").join(source);
    Ran::of(Command::new("cc").arg(source).args(["-o", "program"]).args(flags).current_dir(folder.path())).exits(0);
}

fn with_static_program(folder: Folder) -> Folder {
    let folder = folder.with("static.c", "void _start(void) { __builtin_trap(); }");
    let flags = ["static.c", "-static", "-nostdlib", "-o", "static"];
    Ran::of(Command::new("cc").args(flags).current_dir(folder.path())).exits(0);
    folder
}

/// The line that starts a copy of the running test, for which `is_the_service` is true.
fn this_test() -> String {
    format!("ROLE=service exec $TESTS --exact {} --nocapture --test-threads 1", std::thread::current().name().unwrap())
}

fn is_the_service() -> bool {
    std::env::var_os("ROLE").is_some()
}

#[test]
fn every_kind_of_wait_ends_at_its_time() {
    let folder = with_service("./program", "duration: 1d");
    compile(&folder, "waits.c", &["-O2", "-D_FORTIFY_SOURCE=2", "-pthread", "-lrt"]);
    let printed = printed(&outcome(&folder, &[]));
    assert!(printed.ends_with(" done") && printed.matches(" ok 900000000 ").count() == 27, "{printed}");
}

#[test]
fn a_tokio_timer_of_fifteen_minutes_fires_on_time() {
    if is_the_service() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        return runtime.block_on(async {
            use tokio::io::AsyncWriteExt;
            let address = format!("127.0.0.1:{}", std::env::var("MQTT_PORT").unwrap());
            let mut broker = tokio::net::TcpStream::connect(address).await.unwrap();
            broker.write_all(b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01c").await.unwrap();
            println!("ready");
            tokio::time::sleep(Duration::from_secs(900)).await;
            broker.write_all(b"\x30\x07\0\x05alarm").await.unwrap();
            std::future::pending().await
        });
    }
    let folder = with_service(&this_test(), "duration: 1h");
    run(&folder, &["--trace", "t.jsonl"]).exits(0);
    let sent = events(&folder.read("t.jsonl")).into_iter().find(|event| event["topic"] == "alarm").unwrap();
    assert!((900_000_000..=900_001_000).contains(&sent["us"].as_u64().unwrap()), "{sent}");
}

/// The token goes to a thread, through a pipe to `cat`, to another thread, and home over TCP.
fn pass_a_token(rounds: u32) -> usize {
    // The rig keeps programs to one core, which would hide the races that this is about.
    let mut cores = rustix::thread::CpuSet::new();
    for core in 0..64 {
        cores.set(core);
    }
    rustix::thread::sched_setaffinity(None, &cores).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut home = listener.accept().unwrap().0;
    let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut into_cat, mut from_cat) = (cat.stdin.take().unwrap(), cat.stdout.take().unwrap());
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        while let Ok(token) = receiver.recv_timeout(Duration::from_secs(1)) {
            into_cat.write_all(&[token]).unwrap();
        }
    });
    std::thread::spawn(move || {
        let mut token = [0];
        while from_cat.read_exact(&mut token).is_ok() {
            socket.write_all(&token).unwrap();
        }
    });
    let is_early = |round: &u32| {
        // Half of the rounds are all at one instant.
        std::thread::sleep(Duration::from_millis((*round < rounds / 2).into()));
        let start = Instant::now();
        sender.send(1).unwrap();
        home.read_exact(&mut [0]).unwrap();
        !start.elapsed().is_zero()
    };
    let early = (0..rounds).filter(is_early).count();
    cat.wait().unwrap();
    early
}

#[test]
fn the_clock_stands_still_while_a_token_goes_round_threads_and_processes() {
    if is_the_service() {
        println!("ready");
        println!("{} early jumps", pass_a_token(20_000));
        return std::thread::park();
    }
    let outcome = outcome(&with_service(&this_test(), "duration: 1m"), &[]);
    assert_eq!(printed(&outcome), "0 early jumps");
}

#[test]
fn the_set_up_the_tests_and_the_teardown_are_on_the_clock() {
    let folder = scenario(
        "calendar: 2031-02-28T23:59:50Z
services:
  svc:
    setup: sleep 50
    command: sleep 5; touch $MQRIG_TMP/up; sleep 1d
    ready: {command: test -e $MQRIG_TMP/up}
    teardown: sleep 50; date -u +%F >torn-down
acceptance:
  t:
    - run: date -u +%FT%T; sleep 9; date -u +%FT%T
      expect: starts_with(output, '2031-02-28T23:59:50') and ends_with(output, '23:59:59') and now == 9s
  too slow: [{run: sleep 1h, timeout: 10m}]",
    );
    let outcome = outcome(&folder, &[]);
    assert_eq!((verdicts(&outcome["acceptance"]).as_str(), &outcome["clock"]), ("pass fail@600", &"rig".into()));
    assert_eq!(folder.read("torn-down"), "2031-03-01\n");
}

#[test]
fn summer_time_begins_for_a_program_in_its_zone() {
    let line = "echo ready; export TZ=CET-1CEST,M3.5.0,M10.5.0/3; date +%T; sleep 20; date +%T; sleep 1d";
    let folder = with_service(line, "calendar: 2025-03-30T01:59:50+01:00\nduration: 1m");
    assert_eq!(printed(&outcome(&folder, &[])), "01:59:50 03:00:10");
}

#[test]
fn skew_moves_one_calendar_and_no_timer() {
    let rest = "calendar: 2025-03-01T12:00:00Z
duration: 200s
faults: [skew svc by -2h at 30s for 1m, skew d by 1h at 30s]
devices: {d: {vars: {h: 0}, show: [h], rules: [{after: 1m, set: {h: '${hour()}'}}]}}
acceptance: {t: [wait: 1m, {run: date -u +%Hh, expect: output == '12h' and d.h == 13 and hour() == 12}]}";
    let folder = with_service("echo ready; while sleep 60; do date -u +%T; done", rest);
    let outcome = outcome(&folder, &[]);
    assert_eq!((printed(&outcome).as_str(), &outcome["verdict"]), ("10:01:00 12:02:00 12:03:00", &"pass".into()));
    run(&folder, &["--clock", "wall"]).exits(2).says("`calendar:` in a scenario with services needs the rig's clock");
    run(&with_service("true", "duration: 1s"), &["--clock", "wall", "--fault", "skew svc by 1s"])
        .exits(2)
        .says("`skew`");
}

#[test]
fn a_program_sees_as_many_cores_as_on_the_walls_clock() {
    let folder = with_service("echo ready; nproc; sleep 1d", "duration: 1s");
    assert_eq!(printed(&outcome(&folder, &[])), Ran::of(&mut Command::new("nproc")).out.trim());
}

#[test]
fn a_calendar_needs_no_service() {
    let judged = "duration: 10s
devices: {d: {rules: [{after: 10s, send: {topic: t, payload: '${iso_time()}'}}]}}
monitors: {m: {always: {sent: t}, holds: msg == '2024-02-29T00:00:00.000Z' and weekday() == 4}}";
    run(&scenario(&format!("calendar: 2024-02-28 23:59:50\n{judged}")), &["--strict"]).exits(0);
    run(&scenario(&format!("calendar: 1/2/2024\n{judged}")), &[]).exits(2).says("s.yaml:3").says("a date");
}

#[test]
fn the_seed_decides_what_a_program_draws() {
    let draw = "head -c 8 /dev/urandom | od -An -tx8; mktemp -u XXXXXXXX";
    let folder = with_service(&format!("echo ready; {draw}; {draw}; sleep 1d"), "duration: 1s");
    let drawn = |seed| printed(&outcome(&folder, &["--seed", seed]));
    let first = drawn("1");
    let words: Vec<&str> = first.split_whitespace().collect();
    assert!(first == drawn("1") && words[0] != words[2] && words[1] != words[3], "{first}");
    assert!(words.iter().all(|word| !drawn("2").contains(word)));
}

#[test]
fn a_repeat_that_differs_is_reported() {
    let publish = |what: &str| {
        let packets = r"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01c\x30\x0d\0\x01t%10d";
        let script =
            format!("exec 3<>/dev/tcp/$MQTT_HOST/$MQTT_PORT; sleep 7; printf '{packets}' {what} >&3; sleep 1d");
        let rest = "duration: 1m\nmonitors: {m: {never: {sent: t, if: msg > 0}}}";
        with_service("echo ready; bash publish.sh", rest).with("publish.sh", script)
    };
    run(&publish("$$"), &[]).exits(1).says("a repeat with the same seed differs from 7.000s on");
    assert!(!run(&publish("$$"), &["--repeat", "0"]).exits(1).err.contains("repeat"));
    run(&publish("-$$"), &["--strict"]).exits(0);
    run(&publish("-$$"), &["--strict", "--repeat", "1"]).exits(1).says("does not repeat");
    run(&publish("0"), &["--strict", "--repeat", "5"]).exits(0);
}

#[test]
fn an_answer_exactly_at_the_deadline_is_in_time() {
    let folder = scenario(&format!(
        "services: {{svc: {{command: {LISTEN}, ready: {{subscribed: t}}}}}}
acceptance: {{t: [send: {{topic: t, qos: 1}}]}}
monitors: {{m: {{when: {{sent: t}}, then: {{acknowledged: t, by: svc}}, within: 10s}}}}"
    ));
    let judged = |fault| verdicts(&outcome(&folder, &["--fault", fault])["monitors"]);
    assert_eq!([judged("delay 10s to svc"), judged("delay 10s1us to svc")], ["pass", "fail@10"]);
}

#[test]
fn a_keep_alive_goes_by_the_rigs_clock() {
    let folder = scenario(&format!(
        "duration: 5m
services: {{svc: {{command: 'echo $$ >$MQRIG_TMP/pid; exec {LISTEN}', ready: {{subscribed: t}}}}}}
acceptance: {{t: [wait: 100s, send: {{topic: t, qos: 1}}, wait: 1s, run: kill -STOP $(cat $MQRIG_TMP/pid)]}}
monitors: {{m: {{never: {{disconnected: svc, if: msg.reason == 'keep_alive'}}}}}}"
    ));
    assert_eq!(verdicts(&outcome(&folder, &["--repeat", "0"])["monitors"]), "fail@190");
}

#[test]
fn a_fleet_of_services_is_named_as_a_whole_and_one_by_one() {
    let folder = scenario(
        "duration: 6s
services:
  plug:
    count: 3
    command: $MQRIG record --broker $MQTT_URL --topic plug/${i} --topic $OWN
    env: {OWN: 'own/${i + 1}'}
    ready: {subscribed: ['plug/${i}', 'own/${i + 1}']}
devices: {hub: {count: 3, rules: [{every: 1s, send: {topic: 'plug/${i}'}}]}}
monitors:
  all: {count: {received: plug/+, by: plug}, at_least: 18}
  one: {count: {received: plug/+, by: plug-1}, at_least: 6, at_most: 6}
  back: {count: {connected: plug-2}, at_most: 1}",
    );
    let judged = |flags: &[&str]| verdicts(&outcome(&folder, flags)["monitors"]);
    assert_eq!(judged(&["--trace", "t.jsonl"]), "pass pass pass");
    folder.mqrig(&["check", "s.yaml", "t.jsonl", "--strict"]).exits(0);
    assert_eq!(judged(&["--fault", "drop nth 2 to plug-0"]), "fail@6 pass pass");
    assert_eq!(outcome(&folder, &["--fault", "drop nth 2 to plug"])["messages"]["dropped"], 3);
    assert_eq!(judged(&["--fault", "restart plug-2 at 1.5s"]), "pass pass fail@1.5");
    assert_eq!(judged(&["--fault", "kill plug at 1.5s for 1s"]), "fail@6 fail@6 fail@2.5");
    run(&scenario("services: {s: {count: 2, port: 1883}}"), &[]).exits(2).says("${1883 + i}");
}

#[test]
fn a_program_trusts_the_gateways_certificate() {
    let line = format!("{LISTEN} --broker-ca ca.pem");
    let folder = with_certificates(scenario(&format!(
        "gateway: {{tls: {{certificate: server.pem, key: server.key}}}}
services: {{svc: {{command: {line}, ready: {{subscribed: t}}}}}}
acceptance: {{t: [wait: 5s, send: {{topic: t, qos: 1}}]}}
monitors: {{m: {{when: {{sent: t}}, then: {{acknowledged: t}}, within: 1ms}}}}"
    )));
    run(&folder, &[]).exits(0).says("PASS monitor");
}

/// Answers one request at a time, each after `delay`.
fn serve_http(listener: &TcpListener, delay: Duration) {
    for mut client in listener.incoming().flatten() {
        let _ = client.read(&mut [0; 4096]);
        std::thread::sleep(delay);
        let _ = client.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    }
}

/// With one service, `api`, which is a copy of the running test.
fn with_api(rest: &str) -> Folder {
    scenario(&format!("services: {{api: {{command: {}, http_port: any, ready: {{log: ready}}}}}}\n{rest}", this_test()))
}

fn be_the_api(delay: Duration) {
    let listener = TcpListener::bind(format!("127.0.0.1:{}", std::env::var("HTTP_PORT").unwrap())).unwrap();
    println!("ready");
    serve_http(&listener, delay);
}

#[test]
fn a_request_waits_for_a_server_on_the_clock() {
    if is_the_service() {
        return be_the_api(Duration::from_secs(300));
    }
    let folder = with_api(
        "acceptance: {t: [{http: 'http://api/', timeout: 6m, expect: now == 5m}, {http: 'http://api/', timeout: 4m}]}",
    );
    assert_eq!(verdicts(&outcome(&folder, &[])["acceptance"]), "fail@540");
}

#[test]
fn a_crowd_of_clients_fits_a_short_backlog() {
    if is_the_service() {
        return be_the_api(Duration::from_millis(1));
    }
    // The standard library asks for a backlog of 128.
    let tests: String = (0..150).map(|number| format!("  t{number}: [http: 'http://api/']\n")).collect();
    run(&with_api(&format!("acceptance:\n{tests}")), &[]).exits(0).says("150 passed");
}

#[test]
fn the_clock_waits_for_a_peer_outside_it_and_says_so() {
    if is_the_service() {
        println!("ready");
        let (mut peer, start) = (TcpStream::connect(std::fs::read_to_string("peer").unwrap()).unwrap(), Instant::now());
        peer.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        peer.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        let has_answer = peer.read_to_end(&mut Vec::new()).is_ok();
        println!("{has_answer} after {:?}", start.elapsed());
        return std::thread::park();
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let peer = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || serve_http(&listener, Duration::from_millis(50)));
    let asks = format!("duration: 1h\nacceptance: {{t: [wait: 1m, {{http: 'http://{peer}/', expect: now == 1m}}]}}");
    let ran = run(&with_service(&this_test(), &asks).with("peer", &peer), &["--json"]).exits(0);
    assert_eq!(printed(&ran.json()["runs"][0]), "true after 0ns");
    ran.says(&format!("the service `svc` talks to {peer}, which is not on")).says("a test talks to http://");
}

#[test]
fn a_datagram_is_reported_only_if_it_leaves_the_clock() {
    if is_the_service() {
        let [own, other] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let peers = std::fs::read_to_string("peers").unwrap();
        let (first, second) = peers.split_once(' ').unwrap();
        own.send_to(b"?", other.local_addr().unwrap()).unwrap();
        own.send_to(b"?", first).unwrap();
        own.connect(second).unwrap();
        own.send(b"?").unwrap();
        println!("ready");
        return std::thread::park();
    }
    let peers = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let addresses = peers.each_ref().map(|peer| peer.local_addr().unwrap().to_string());
    let folder = with_service(&this_test(), "duration: 1h").with("peers", addresses.join(" "));
    let warnings = outcome(&folder, &[])["warnings"].to_string();
    assert!(addresses.iter().all(|peer| warnings.contains(&format!("talks to {peer},"))), "{warnings}");
    assert_eq!(warnings.matches("talks to").count(), 2);
}

#[test]
fn a_loop_that_reads_the_clock_is_put_to_sleep_and_reported() {
    if is_the_service() {
        println!("ready");
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(2) {}
        println!("{:?}", start.elapsed());
        return std::thread::park();
    }
    let ran =
        run(&with_service(&this_test(), "duration: 1h"), &["--json"]).says("`svc` reads the clock in a busy loop");
    assert_eq!(printed(&ran.json()["runs"][0]), "2s");
}

#[test]
fn time_flows_past_a_busy_loop_which_is_reported() {
    let folder = with_service(
        "echo ready; (sleep 0.2; kill $$; echo woke; sleep 1d) & trap wait TERM; while :; do :; done",
        "duration: 1h",
    );
    let ran = run(&folder, &["--json"]).exits(0).says("`sh`, in the service `svc`, is in a busy loop");
    assert!(printed(&ran.json()["runs"][0]).starts_with("woke"));
}

#[test]
fn a_program_that_is_not_on_the_clock_is_refused_wherever_it_runs() {
    for text in [
        "services: {svc: {command: [./static]}}",
        "services: {svc: {command: 'echo ready; sleep 5; ./static; sleep 1d', ready: {log: ready}}}",
        "services: {svc: {setup: 'PATH=.:$PATH env static', command: 'true'}}",
        "acceptance: {t: [wait: 5s, run: ./static]}",
    ] {
        let folder = with_static_program(scenario(&format!("duration: 1m\n{text}")));
        run(&folder, &[]).exits(3).says("`static`, in ").says("statically linked").says("--clock wall");
    }
    let unloaded = with_service("echo ready; LD_PRELOAD= sleep 1d", "duration: 1m");
    run(&unloaded, &[]).exits(3).says("`sleep`, in the service `svc`").says("has not loaded");
    run(&scenario("duration: 1s\nservices: {svc: {port: 1883}}"), &[]).exits(3).says("does not start `svc`");
}

#[test]
fn a_wait_that_the_shim_cannot_see_is_refused() {
    for (how, reason) in [
        ("sleep", "waits in nanosleep"),
        ("timerfd", "timerfd"),
        ("adjust", "calls adjtime"),
        ("terminal", "calls posix_openpt"),
    ] {
        let folder = with_service(&format!("./program {how}"), "duration: 1m");
        compile(&folder, "unseen.c", &["-ldl"]);
        run(&folder, &[]).exits(3).says("`program`, in the service `svc`").says(reason).says("--clock wall");
    }
}

#[test]
fn a_device_or_a_strangers_named_pipe_is_refused() {
    let opening = |line: &str| scenario(&format!("acceptance: {{t: [run: '{line}']}}"));
    run(&opening("true 3<>/dev/ptmx"), &[]).exits(3).says("opens the device /dev/ptmx").says("--clock wall");
    let folder = opening("test -p pipe || mkfifo pipe; true 3<>pipe 4</dev/zero; echo >/dev/stdout | cat");
    run(&folder, &["--strict"]).exits(0);
    run(&folder, &[]).exits(3).says("opens the named pipe pipe, which was made outside");
}

#[test]
fn what_one_clock_cannot_do_is_said() {
    let text = "duration: 1s\ncalendar: 2025-03-01\nservices: {s: {command: [./static]}}";
    let folder = with_static_program(Folder::new().with("s.yaml", format!("mqrig: 1\n{text}")));
    folder.mqrig(&["lint", "s.yaml"]).exits(0).says("needs the rig's clock");
    run(&folder, &["--clock", "auto"]).exits(3).says("statically linked").says("leave out `calendar:`");
    let folder = scenario("acceptance: {t: [run: 'true']}");
    run(&folder, &["--clock", "wall", "--repeat", "1"]).exits(0).says("`--repeat` was ignored");
}

#[test]
fn a_service_that_has_connected_and_left_is_ready() {
    let line = "$MQRIG replay --broker $MQTT_URL one.jsonl; sleep 1d";
    let folder = scenario(&format!("duration: 1s\nservices: {{s: {{command: '{line}'}}}}"));
    let folder = folder.with("one.jsonl", r#"{"time": 1700000000, "topic": "t", "payload": "x"}"#);
    for clock in ["rig", "wall"] {
        assert_eq!(outcome(&folder, &["--clock", clock])["messages"]["sent"], 1);
    }
}

#[test]
fn auto_takes_the_walls_clock_only_if_it_must_and_says_why() {
    let steps = |line| format!("acceptance: {{t: [wait: 50ms, run: {line}]}}");
    let fit = outcome(&scenario(&steps("date")), &["--clock", "auto"]);
    assert_eq!((&fit["clock"], &fit["clock_reason"]), (&"rig".into(), &Value::Null));
    let folder = with_static_program(scenario(&steps("./static || true")));
    let ran = run(&folder, &["--clock", "auto", "--json", "--strict", "--speed", "max"]).exits(0);
    let outcome = ran.says("taking the wall's clock, since `static`").json()["runs"][0].take();
    assert!(outcome["clock"] == "wall" && outcome["again"].as_str().unwrap().ends_with("--clock wall"), "{outcome}");
    folder.mqrig(&["watch", "s.yaml", "--clock", "auto"]).exits(0).says("taking the wall's clock");
}

#[test]
fn a_daemon_does_not_outlive_its_clock() {
    let folder = with_service("setsid -f sh -c 'echo $$ >pid; exec sleep 1d'; echo ready; sleep 1d", "duration: 1s");
    run(&folder, &[]).exits(0);
    let stat = format!("/proc/{}/stat", folder.read("pid").trim());
    let is_gone = || std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "));
    crate::rig::server::wait_until("the daemon has gone", is_gone);
}

#[test]
fn runs_go_on_together_unless_they_share_a_port() {
    // Each waits until it has seen more runs than there are cores.
    let crowd = std::thread::available_parallelism().unwrap().get() + 1;
    let meet = format!("touch run-$MQTT_PORT; until [ $(ls run-* | wc -l) -ge {crowd} ]; do sleep 0.05; done");
    let folder = with_service("echo ready; sleep 1d", &format!("acceptance: {{t: [{{run: '{meet}', timeout: 1m}}]}}"));
    run(&folder, &["--clock", "wall", "--seeds", &crowd.to_string()]).exits(0);

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let folder = scenario(&format!("duration: 100ms\nservices: {{s: {{port: {port}, command: {LISTEN}}}}}"));
    for clock in ["rig", "wall"] {
        run(&folder, &["--clock", clock, "--seeds", "4", "--jobs", "4"]).exits(0);
    }
}
