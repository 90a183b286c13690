//! The broker alone, with the test in the place of the link and the clients.

use super::*;
use crate::lang::Payload;
use crate::mqtt::{Copies, Memory, Publication, Registry, SharedFilter, SubscribeOptions, Subscription};

const MINUTE: Duration = Duration::from_secs(60);

/// A broker with the clients 0, 1 and 2, whose messages cross at once.
struct BrokerUnderTest {
    broker: Broker<'static>,
    registry: Registry<'static>,
    timers: Vec<(Time, BrokerTimer)>,
}

impl BrokerUnderTest {
    fn new(router: impl Router + 'static) -> Self {
        Self {
            broker: Broker::new(Box::new(router), &[]),
            registry: Registry::of(&["a", "b", "c"]),
            timers: Vec::new(),
        }
    }

    /// The packets that follow from a call, each as its client's number and a few words.
    fn call(
        &mut self,
        call: impl FnOnce(&mut Broker<'static>, &mut BrokerContext<'_, 'static>) -> Result<()>,
    ) -> Vec<String> {
        let mut cx = RunContext { now: Time::ZERO, registry: &mut self.registry, outputs: &mut Vec::new() };
        call(&mut self.broker, &mut cx).unwrap();
        let mut sent = Vec::new();
        while !cx.outputs.is_empty() {
            match cx.outputs.remove(0) {
                BrokerOutput::Send(peer, packet) => sent.push((peer, packet)),
                BrokerOutput::Carry(Transit::Inbound { message, .. }) | BrokerOutput::Route(message) => {
                    let copies = self.broker.carry(std::slice::from_ref(&message)).unwrap().pop();
                    self.broker.route(&message, true, copies, &mut cx).unwrap();
                }
                BrokerOutput::Carry(Transit::Outbound { client, delivery, .. }) => {
                    self.broker.deliver(client, delivery, &mut cx)
                }
                BrokerOutput::SetTimer(at, timer) => self.timers.push((at, timer)),
                _ => {}
            }
        }
        sent.extend(std::iter::from_fn(|| self.broker.send_queued(Time::ZERO)));
        let describe = |packet| match packet {
            ServerPacket::Publish { delivery: Delivery { message, qos, .. }, dup, .. } => {
                format!("{} qos {qos}{}", message.body, if dup { " dup" } else { "" })
            }
            ServerPacket::Ack { ack, .. } => ack.word().into(),
            ServerPacket::ConnAck { session_present } => if session_present { "resumed" } else { "fresh" }.into(),
            other => format!("{other:?}"),
        };
        sent.into_iter().map(|(peer, packet)| format!("{}: {}", peer.client.0, describe(packet))).collect()
    }

    fn send(&mut self, client: usize, packet: ClientPacket) -> Vec<String> {
        self.call(|broker, cx| broker.receive(Peer::simulated(ClientId(client), 1), packet, cx))
    }

    /// With a session that lasts a minute, and room for one message in flight.
    fn connect(&mut self, client: usize, will: Option<Will>) -> Vec<String> {
        let connect = Connect { session_expiry: MINUTE, receive_maximum: 1, will, ..Connect::default() };
        self.send(client, ClientPacket::Connect(Box::new(connect)))
    }

    fn subscribe(&mut self, client: usize, filter: &str, group: Option<&str>, qos: u8) -> Vec<String> {
        let topics = SharedFilter { filter: Filter::parse(filter).unwrap(), group: group.map(Into::into) };
        let options = SubscribeOptions { qos, ..Default::default() };
        self.send(client, ClientPacket::Subscribe(1, vec![Subscription { topics, options }]))
    }

    /// From client 0, on the topic `t`.
    fn publish(&mut self, text: &str, qos: u8) -> Vec<String> {
        let message = self.registry.message("t", text, qos);
        self.send(0, ClientPacket::Publish { message, id: qos.into(), dup: false })
    }

    /// Client 0 is connected, and client 1 is subscribed to everything.
    fn with_subscriber(router: impl Router + 'static, qos: u8) -> Self {
        let mut bench = Self::new(router);
        bench.connect(0, None);
        bench.connect(1, None);
        bench.subscribe(1, "#", None, qos);
        bench
    }
}

fn will(delay: Duration) -> Option<Will> {
    Some(Will { body: Publication::new("w".into(), Payload::from_bytes(b"gone"), 0, true), delay })
}

#[test]
fn a_subscriber_gets_one_copy_at_the_lower_of_the_two_qos() {
    let mut bench = BrokerUnderTest::with_subscriber(Memory, 0);
    bench.subscribe(1, "t", None, 1);
    assert_eq!(bench.publish("x", 0), ["1: t x qos 0"]);
    assert_eq!(bench.publish("y", 2), ["0: pubrec", "1: t y qos 1"]);
}

#[test]
fn a_qos_2_message_is_routed_once_until_its_id_is_released() {
    let mut bench = BrokerUnderTest::with_subscriber(Memory, 0);
    assert_eq!(bench.publish("x", 2), ["0: pubrec", "1: t x qos 0"]);
    assert_eq!(bench.publish("x", 2), ["0: pubrec"]);
    assert_eq!(bench.send(0, ClientPacket::Ack(Ack::Pubrel, 2)), ["0: pubcomp"]);
    assert_eq!(bench.publish("y", 2), ["0: pubrec", "1: t y qos 0"]);
}

#[test]
fn a_session_repeats_what_was_in_flight_and_then_sends_its_queue_as_there_is_room() {
    let mut bench = BrokerUnderTest::with_subscriber(Memory, 1);
    bench.publish("first", 1);
    bench.send(1, ClientPacket::Close(Reason::Closed));
    bench.publish("lost", 0);
    bench.publish("second", 1);
    assert_eq!(bench.connect(1, None), ["1: resumed", "1: t first qos 1 dup"]);
    assert_eq!(bench.send(1, ClientPacket::Ack(Ack::Puback, 1)), ["1: t second qos 1"]);
}

#[test]
fn a_session_ends_when_it_expires() {
    let mut bench = BrokerUnderTest::with_subscriber(Memory, 1);
    bench.send(1, ClientPacket::Close(Reason::Closed));
    let (at, timer) = bench.timers.pop().unwrap();
    assert_eq!(at, Time::ZERO + MINUTE);
    bench.call(|broker, cx| broker.ring(timer, cx));
    assert_eq!(bench.connect(1, None), ["1: fresh"]);
    assert!(bench.publish("x", 0).is_empty());
}

#[test]
fn a_will_is_published_and_retained_unless_the_client_sends_a_disconnect() {
    let mut bench = BrokerUnderTest::with_subscriber(Memory, 0);
    bench.connect(2, will(Duration::ZERO));
    assert_eq!(
        bench.send(2, ClientPacket::Disconnect { keeps_will: false, session_expiry: None }),
        ["2: Close(Goodbye)"]
    );
    bench.connect(2, will(Duration::ZERO));
    assert_eq!(bench.send(2, ClientPacket::Close(Reason::Closed)), ["2: Close(Closed)", "1: w gone qos 0"]);
    assert_eq!(bench.subscribe(0, "+", None, 0), ["0: SubAck(1, [Some(0)])", "0: w gone qos 0"]);
}

#[test]
fn a_delayed_will_is_cancelled_by_coming_back() {
    for (comes_back, expected) in [(false, &["1: w gone qos 0"][..]), (true, &[])] {
        let mut bench = BrokerUnderTest::with_subscriber(Memory, 0);
        bench.connect(2, will(Duration::from_secs(5)));
        assert_eq!(bench.send(2, ClientPacket::Close(Reason::Closed)), ["2: Close(Closed)"]);
        if comes_back {
            bench.connect(2, will(Duration::ZERO));
        }
        let (_, timer) = bench.timers[0];
        assert_eq!(bench.call(|broker, cx| broker.ring(timer, cx)), expected);
    }
}

#[test]
fn a_restart_forgets_every_session_and_publishes_no_will() {
    let mut bench = BrokerUnderTest::with_subscriber(Memory, 0);
    bench.connect(0, will(Duration::ZERO));
    assert_eq!(bench.call(|broker, cx| broker.restart(Sessions::Lost, cx)), ["0: Close(Restart)", "1: Close(Restart)"]);
    assert_eq!(bench.connect(1, None), ["1: fresh"]);
}

#[test]
fn the_members_of_a_shared_subscription_take_turns() {
    let mut bench = BrokerUnderTest::new(Memory);
    for client in 0..3 {
        bench.connect(client, None);
    }
    bench.subscribe(1, "t", Some("g"), 0);
    bench.subscribe(2, "t", Some("g"), 0);
    assert_eq!(
        ["x", "y", "z"].map(|text| bench.publish(text, 0).join("")),
        ["1: t x qos 0", "2: t y qos 0", "1: t z qos 0"]
    );
}

#[test]
fn a_subscriber_gets_the_copy_that_the_router_handed_over() {
    struct Rewriter;
    impl Router for Rewriter {
        fn carry(&mut self, _: &[Rc<Message>]) -> Result<Vec<Copies>> {
            Ok(vec![Copies::from_iter([(ClientId(1), ("other".into(), Payload::from_bytes(b"copy")))])])
        }
    }
    assert_eq!(BrokerUnderTest::with_subscriber(Rewriter, 0).publish("x", 0), ["1: other copy qos 0"]);
}
