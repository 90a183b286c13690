//! The link alone, with the test in the place of a client called `a` and of the broker.

use super::*;
use crate::mqtt::{Ack, Connect, Connection, Registry};

const A: Peer = Peer { client: ClientId(0), connection: Connection::Simulated(1) };

struct LinkUnderTest {
    link: Link,
    registry: Registry<'static>,
    timers: Vec<LinkTimer>,
}

impl LinkUnderTest {
    /// The client is connected, with a keep-alive of 10 seconds.
    fn new(faults: &[&str]) -> Self {
        let link = Link::new(Faults::new(1, faults.iter().map(|fault| fault.parse().unwrap())));
        let mut bench = Self { link, registry: Registry::of(&["a"]), timers: Vec::new() };
        assert_eq!(bench.connect(0), ["to broker: Connect"]);
        bench.at(0, |link, cx| link.broker_sends(A, ServerPacket::ConnAck { session_present: false }, cx));
        bench
    }

    /// The outputs of a call at so many seconds, in a few words each.
    fn at<T>(&mut self, seconds: u64, call: impl FnOnce(&mut Link, &mut LinkContext) -> T) -> Vec<String> {
        let (now, mut outputs) = (Time::ZERO + Duration::from_secs(seconds), Vec::new());
        call(&mut self.link, &mut RunContext { now, registry: &mut self.registry, outputs: &mut outputs });
        let name = |debug: String| debug.split(['(', ' ']).next().unwrap().to_owned();
        let describe = |output| match output {
            LinkOutput::ToBroker(_, packet) => format!("to broker: {}", name(format!("{packet:?}"))),
            LinkOutput::ToClient(_, packet) => format!("to client: {}", name(format!("{packet:?}"))),
            LinkOutput::Arrives(at, Transit::Inbound { message, is_original, .. }) => {
                format!(
                    "{} {} at {}",
                    if is_original { "original" } else { "copy" },
                    message.body.payload,
                    at.elapsed()
                )
            }
            LinkOutput::SetTimer(at, timer) => {
                self.timers.push(timer);
                format!("{} at {}", name(format!("{timer:?}")), at.elapsed())
            }
            LinkOutput::Harmed { harm, .. } => harm.word().into(),
            other => name(format!("{other:?}")),
        };
        outputs.into_iter().map(describe).collect()
    }

    fn send(&mut self, seconds: u64, packet: ClientPacket) -> Vec<String> {
        self.at(seconds, |link, cx| link.client_sends(A, packet, cx))
    }

    fn connect(&mut self, seconds: u64) -> Vec<String> {
        let connect = Connect { keep_alive: Duration::from_secs(10), ..Connect::default() };
        self.send(seconds, ClientPacket::Connect(Box::new(connect)))
    }

    fn publish(&mut self, seconds: u64) -> Vec<String> {
        let message = self.registry.message("t", "x", 0);
        self.send(seconds, ClientPacket::Publish { message, id: 0, dup: false })
    }

    fn carry(&mut self, seconds: u64, text: &str) -> Vec<String> {
        let message = self.registry.message("t", text, 0);
        self.at(seconds, |link, cx| link.carry(Transit::Inbound { client: A.client, message, is_original: true }, cx))
    }

    fn ring(&mut self, seconds: u64, number: usize) -> Vec<String> {
        let timer = self.timers[number];
        self.at(seconds, |link, cx| link.ring(timer, cx))
    }
}

#[test]
fn a_message_is_delayed_duplicated_or_dropped_as_the_faults_say() {
    let mut bench = LinkUnderTest::new(&["delay 2s from a", "duplicate nth 2", "drop nth 3", "drop to a"]);
    assert_eq!(bench.carry(1, "x"), ["delayed", "original x at 3s"]);
    assert_eq!(bench.carry(2, "y"), ["delayed", "duplicated", "original y at 4s", "copy y at 4s"]);
    assert_eq!(bench.carry(3, "z"), ["dropped"]);
}

#[test]
fn a_reordered_message_goes_on_once_behind_the_next() {
    let mut bench = LinkUnderTest::new(&["reorder first 1 within 5s"]);
    assert_eq!(bench.carry(1, "x"), ["reordered", "Release at 6s"]);
    assert_eq!(bench.carry(2, "y"), ["original y at 2s", "Release at 2s"]);
    assert_eq!(bench.ring(2, 1), ["original x at 1s"]);
    assert!(bench.ring(6, 0).is_empty());
}

#[test]
fn only_the_chosen_acknowledgement_is_withheld() {
    let mut bench = LinkUnderTest::new(&["withhold puback first 1 from a"]);
    assert_eq!(bench.at(1, |link, cx| link.broker_sends(A, ServerPacket::ack(Ack::Puback, 1), cx)), ["to client: Ack"]);
    let sent = [Ack::Pubrec, Ack::Puback, Ack::Puback].map(|ack| bench.send(1, ClientPacket::Ack(ack, 1)).join(""));
    assert_eq!(sent, ["to broker: Ack", "Withheld", "to broker: Ack"]);
}

#[test]
fn a_disconnect_closes_the_connection_and_refuses_new_ones_while_it_lasts() {
    let mut bench = LinkUnderTest::new(&["disconnect a at 1s for 2s"]);
    assert_eq!(bench.at(1, Link::apply_next_outage), ["Outage", "to broker: Abort"]);
    assert_eq!(bench.connect(2), ["to client: Close"]);
    assert_eq!(bench.at(3, Link::apply_next_outage), ["Outage"]);
    assert_eq!(bench.connect(3), ["to broker: Connect"]);
}

#[test]
fn a_short_blackhole_holds_packets_and_its_end_cancels_the_keep_alive_timers() {
    let mut bench = LinkUnderTest::new(&["blackhole a at 24s for 2s"]);
    bench.publish(3);
    // Its last ping was at 23s.
    assert_eq!(bench.at(24, Link::apply_next_outage), ["Outage", "BrokerGivesUp at 38s", "ClientGivesUp at 43s"]);
    assert!(bench.publish(25).is_empty());
    assert!(bench.at(25, |link, cx| link.broker_sends(A, ServerPacket::PingResp, cx)).is_empty());
    assert_eq!(bench.at(26, Link::apply_next_outage), ["Outage", "ReleasedToClient", "ReleasedToBroker"]);
    assert!(bench.ring(38, 0).is_empty() && bench.ring(43, 1).is_empty());
}

#[test]
fn a_long_blackhole_loses_what_it_held_and_each_end_gives_up_by_itself() {
    let mut bench = LinkUnderTest::new(&["blackhole a at 1s"]);
    bench.at(1, Link::apply_next_outage);
    bench.publish(2);
    assert_eq!(bench.ring(15, 0), ["to broker: Abort"]);
    assert_eq!(bench.at(15, |link, cx| link.broker_sends(A, ServerPacket::Close(Reason::KeepAlive), cx)), ["Lost"]);
    assert_eq!(bench.publish(16), ["Lost"]);
    assert_eq!(bench.ring(20, 1), ["to client: Close"]);
    assert_eq!(bench.connect(21), ["to client: Close"]);
}

#[test]
fn a_link_is_clear_just_when_it_passes_a_publish_at_once() {
    let mut bench = LinkUnderTest::new(&["drop", "withhold puback from a", "blackhole a at 2s for 1s"]);
    for (seconds, is_clear) in [(1, true), (2, false), (3, true)] {
        bench.at(seconds, Link::apply_next_outage);
        assert_eq!(bench.link.is_clear(A.client), is_clear);
        assert_eq!(bench.publish(seconds) == ["to broker: Publish"], is_clear);
    }
}
