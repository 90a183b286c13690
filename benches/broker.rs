//! `mqrig broker` beside mosquitto, on loopback: QoS 1 throughput, a QoS 1 echo, 1,000 clients, and the memory
//! that 50,000 short-lived ones leave behind.

#[allow(dead_code, reason = "this uses only a part of it")]
#[path = "../tests/rig/mod.rs"]
mod rig;

use std::process::Command;
use std::time::Instant;

use rig::server::Server;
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

fn main() {
    let folder = Folder::new();
    let brokers = [
        Server::broker(&folder, &[]),
        Server::mosquitto(&folder, "set_tcp_nodelay true\nmax_inflight_messages 1000\nmax_queued_messages 0"),
    ];
    let measure = |work: fn(u16) -> f64| {
        let rounds: Vec<_> = (0..ROUNDS).map(|_| brokers.each_ref().map(|broker| work(broker.port))).collect();
        [0, 1].map(|broker| median(rounds.iter().map(|round| round[broker]).collect()))
    };
    let [ours, theirs] = measure(throughput);
    let ratio = ours / theirs;
    println!("| QoS 1 throughput beside mosquitto | {ratio:.2} times: {ours:.0} a second against {theirs:.0} |");
    let [ours, theirs] = measure(echo);
    println!("| QoS 1 echo beside mosquitto | {:.2} times: {ours:.0} µs against {theirs:.0} |", ours / theirs);
    let [ours, theirs] = measure(crowd);
    println!("| 1,000 clients | {ours:.0} ms against mosquitto's {theirs:.0} |");
    let [ours, theirs] = [Server::broker(&folder, &[]), Server::mosquitto(&folder, "")].each_ref().map(churn);
    println!("| Memory after 50,000 short-lived clients | {ours:.0} MB against mosquitto's {theirs:.0} |");
}
