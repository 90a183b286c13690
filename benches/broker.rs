//! `mqrig broker` beside mosquitto, rmqtt and the first release, on loopback: QoS 1 throughput, a QoS 1 echo, 1,000
//! clients, and the memory that 50,000 short-lived ones leave behind.

#[allow(dead_code, reason = "this uses only a part of it")]
#[path = "../tests/rig/mod.rs"]
mod rig;

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Instant;

use rig::server::{Server, wait_until};
use rig::wire::Wire;
use rig::{Folder, Ran};

const PUBACK: u8 = 0x40;
const ROUNDS: usize = 7;
const PAYLOAD: &str = r#"{"celsius":21.5,"humidity":40,"battery":97,"id":"sensor-0001"}"#;

/// Messages a second, from one publisher with 100 unacknowledged to one subscriber.
fn throughput(port: u16) -> f64 {
    const MESSAGES: u32 = 100_000;
    let (mut subscriber, mut publisher) = (Wire::new(port, 4, "subscriber"), Wire::new(port, 4, "publisher"));
    subscriber.subscribed("t", 1);
    let start = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..MESSAGES + 100 {
                if number >= 100 {
                    assert!(publisher.next().starts_with("puback"));
                }
                if number < MESSAGES {
                    publisher.publish("t", PAYLOAD, 1, 1 + (number % 1000) as u16, 0);
                }
            }
        });
        for _ in 0..MESSAGES {
            assert!(subscriber.next().contains(PAYLOAD));
            subscriber.ack(PUBACK, subscriber.last_id);
        }
    });
    f64::from(MESSAGES) / start.elapsed().as_secs_f64()
}

/// The median microseconds until a client has both its own message back and its acknowledgement.
fn echo(port: u16) -> f64 {
    let mut client = Wire::new(port, 4, "echo");
    client.subscribed("e", 1);
    let once = |_| {
        let start = Instant::now();
        let answers = [client.publish("e", PAYLOAD, 1, 1, 0).next(), client.next()];
        let taken = start.elapsed().as_secs_f64() * 1e6;
        assert!(answers.iter().any(|answer| answer.contains(PAYLOAD)));
        client.ack(PUBACK, client.last_id);
        taken
    };
    median((0..3000).map(once).collect())
}

/// Milliseconds for 1,000 clients to connect, subscribe, and each pass a message to the next.
fn crowd(port: u16) -> f64 {
    const CLIENTS: usize = 1000;
    let start = Instant::now();
    let mut clients: Vec<Wire> = (0..CLIENTS).map(|number| Wire::new(port, 4, &format!("c{number}"))).collect();
    for (number, client) in clients.iter_mut().enumerate() {
        client.subscribed(&format!("c/{number}"), 0);
    }
    for number in 0..CLIENTS {
        let next = (number + 1) % CLIENTS;
        clients[number].send(&format!("c/{next}"), "1");
        clients[next].hears(&format!("c/{next} 1 q0"));
    }
    start.elapsed().as_secs_f64() * 1e3
}

/// The megabytes that a broker holds after 50,000 clients have each subscribed to a topic, used it and left.
fn churn(broker: &Server) -> f64 {
    for number in 0..50_000 {
        let (mut client, topic) = (Wire::new(broker.port, 4, &format!("c{number}")), format!("c/{number}"));
        client.subscribed(&topic, 0).send(&topic, "1").hears(&format!("{topic} 1 q0")).raw(&[0xe0, 0]).hears("closed");
    }
    let resident = Ran::of(Command::new("ps").args(["-o", "rss=", "-p", &broker.child.id().to_string()]));
    resident.out.trim().parse::<f64>().expect("kilobytes") / 1000.0
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn rmqtt(program: &str) -> Server {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = Server::start(Command::new(program).arg(port.to_string()));
    server.port = port;
    wait_until("rmqtt listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    server
}

fn main() {
    let programs: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [rmqtt_program, release] = &programs[..] else { panic!("run this with `just bench broker`") };
    let folder = Folder::new();
    let first_release = Server::listening(Command::new(release).args(["broker", "--port", "0"]));
    let report = |work: &str, unit: &str, figures: &[f64]| {
        let ours = figures[0];
        for (name, theirs) in ["mosquitto", "rmqtt", "the first release"].into_iter().zip(&figures[1..]) {
            println!("| {work}, beside {name} | {:.2} times: {ours:.0} {unit} against {theirs:.0} |", ours / theirs);
        }
    };
    let settings = "set_tcp_nodelay true\nmax_inflight_messages 1000\nmax_queued_messages 0";
    let brokers =
        [Server::broker(&folder, &[]), Server::mosquitto(&folder, settings), rmqtt(rmqtt_program), first_release];
    let measure = |work: fn(u16) -> f64| -> Vec<f64> {
        let rounds: Vec<_> = (0..ROUNDS).map(|_| brokers.each_ref().map(|broker| work(broker.port))).collect();
        (0..brokers.len()).map(|broker| median(rounds.iter().map(|round| round[broker]).collect())).collect()
    };
    report("QoS 1 throughput", "a second", &measure(throughput));
    report("QoS 1 echo", "µs", &measure(echo));
    report("1,000 clients", "ms", &measure(crowd));
    // rmqtt keeps a connection open after a DISCONNECT, and the first release takes gigabytes for this.
    let fresh = [Server::broker(&folder, &[]), Server::mosquitto(&folder, "")];
    report("Memory after 50,000 short-lived clients", "MB", &fresh.each_ref().map(churn));
}
