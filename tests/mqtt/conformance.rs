//! One suite of packets, which `mqrig broker` and mosquitto must both answer as MQTT says.

use crate::rig::Folder;
use crate::rig::server::Server;
use crate::rig::wire::{CLEAN, DUP, RETAIN, Wire, packet, text};

const PUBACK: u8 = 0x40;
const PUBREC: u8 = 0x50;
const PUBREL: u8 = 0x62;
const PUBCOMP: u8 = 0x70;
const WILL: u8 = 0x04;

macro_rules! suite {
    ($(fn $name:ident($port:ident) $body:block)+) => {
        $(mod $name {
            use super::*;

            fn case($port: u16) $body

            #[test]
            fn on_mqrig() {
                let folder = Folder::new();
                let broker = Server::broker(&folder, &[]);
                case(broker.port);
            }

            #[test]
            #[ignore = "needs mosquitto"]
            fn on_mosquitto() {
                let folder = Folder::new();
                let broker = Server::mosquitto(&folder, "set_tcp_nodelay true");
                case(broker.port);
            }
        })+
    };
}

fn pair(port: u16, filter: &str, qos: u8) -> (Wire, Wire) {
    let mut subscriber = Wire::new(port, 4, "subscriber");
    subscriber.subscribed(filter, qos);
    (Wire::new(port, 4, "publisher"), subscriber)
}

fn persistent(port: u16, answer: &str) -> Wire {
    let mut wire = Wire::open(port, 4);
    wire.connect("lasting", 0, 60, &[]).hears(answer);
    wire
}

suite! {
    fn a_topic_may_start_outside_ascii(port) {
        let (mut publisher, mut subscriber) = pair(port, "é/+", 0);
        publisher.send("é/a", "1");
        subscriber.hears("é/a 1 q0");
    }

    fn an_id_may_hold_any_character(port) {
        for _ in 0..2 {
            Wire::new(port, 4, "a+$#/b").hears_nothing();
        }
    }

    fn properties_reach_only_those_who_speak_version_5(port) {
        let (_, mut old) = pair(port, "t", 0);
        let mut new = Wire::new(port, 5, "new");
        let message = packet(0x30, &[&text("t")[..], &[7, 0x26], &text("k"), &text("v"), b"1"].concat());
        new.subscribed("t", 0).raw(&message).hears("t 1 q0 2600016b000176");
        old.hears("t 1 q0");
    }

    fn three_versions_share_one_port(port) {
        let mut clients = [3, 4, 5].map(|version| Wire::new(port, version, &format!("v{version}")));
        for client in &mut clients {
            client.subscribed("t", 0);
        }
        clients[0].send("t", "1");
        for client in &mut clients {
            client.hears("t 1 q0");
        }
        Wire::open(port, 6).connect("future", CLEAN, 60, &[]).hears("connack 0 1");
    }

    fn keep_alive_ends_a_silent_client_unless_it_is_zero(port) {
        let mut patient = Wire::open(port, 4);
        patient.connect("patient", CLEAN, 0, &[]).hears("connack 0 0").subscribed("will", 0);
        let mut silent = Wire::open(port, 4);
        silent.connect("silent", CLEAN | WILL, 1, &["will", "gone"]).hears("connack 0 0").hears("closed");
        patient.hears("will gone q0").hears_nothing();
    }

    fn dollar_topics_are_granted_and_hidden_from_wildcards(port) {
        let (mut publisher, mut subscriber) = pair(port, "#", 0);
        Wire::new(port, 4, "system").subscribed("$SYS/nothing/#", 0).hears_nothing();
        publisher.subscribed("$aws/things/+", 0).send("$aws/things/t", "1").hears("$aws/things/t 1 q0").send("t", "2");
        subscriber.hears("t 2 q0");
    }

    fn delivery_is_at_the_lower_qos(port) {
        let (mut publisher, mut subscriber) = pair(port, "t", 1);
        publisher.send("t", "0").publish("t", "2", 2, 1, 0).hears("pubrec 1").ack(PUBREL, 1).hears("pubcomp 1");
        subscriber.hears("t 0 q0").hears("t 2 q1");
    }

    fn odd_acknowledgements_do_no_harm(port) {
        let (mut publisher, mut subscriber) = pair(port, "t", 1);
        publisher.publish("t", "a", 1, 1, 0).publish("t", "b", 1, 2, 0);
        let first = subscriber.hears("t a q1").last_id;
        let second = subscriber.hears("t b q1").last_id;
        subscriber.ack(PUBACK, second).ack(PUBACK, first).ack(PUBACK, first).ack(PUBACK, 999).hears_nothing();
    }

    fn a_repeated_qos_2_message_is_delivered_once(port) {
        let (mut publisher, mut subscriber) = pair(port, "t", 0);
        publisher.publish("t", "A", 2, 1, 0).hears("pubrec 1").publish("t", "A", 2, 1, DUP).hears("pubrec 1").ack(PUBREL, 1).hears("pubcomp 1");
        publisher.publish("t", "B", 2, 1, 0).hears("pubrec 1").ack(PUBREL, 1).hears("pubcomp 1");
        subscriber.hears("t A q0").hears("t B q0").hears_nothing();
    }

    fn a_session_queues_while_away_and_redelivers_with_dup(port) {
        let (mut publisher, _) = pair(port, "x", 0);
        let mut subscriber = persistent(port, "connack 0 0");
        subscriber.subscribed("t", 1);
        publisher.publish("t", "unacknowledged", 1, 1, 0).hears("puback 1");
        subscriber.hears("t unacknowledged q1").raw(&[0xe0, 0]).hears("closed");
        publisher.send("t", "lost").publish("t", "queued", 1, 2, 0).hears("puback 2");
        persistent(port, "connack 1 0").hears("t unacknowledged q1 dup").hears("t queued q1");
        Wire::new(port, 4, "lasting").hears_nothing().raw(&[0xe0, 0]).hears("closed");
        persistent(port, "connack 0 0").hears_nothing();
    }

    fn qos_2_resumes_where_it_was(port) {
        let mut subscriber = persistent(port, "connack 0 0");
        subscriber.subscribed("t", 2).publish("t", "1", 2, 7, 0).ack(PUBREL, 7);
        let mut came = [subscriber.next(), subscriber.next(), subscriber.next()];
        came.sort();
        assert_eq!(came, ["pubcomp 7", "pubrec 7", "t 1 q2"]);
        let id = subscriber.last_id;
        subscriber.ack(PUBREC, id).hears(&format!("pubrel {id}"));
        persistent(port, "connack 1 0").hears(&format!("pubrel {id}")).ack(PUBCOMP, id).hears_nothing();
        subscriber.hears("closed");
    }

    fn unsubscribing_is_always_acknowledged_and_takes_effect(port) {
        let mut client = Wire::new(port, 4, "client");
        client.unsubscribe("unknown").hears("unsuback").subscribed("a", 0).subscribed("b", 0).unsubscribe("a").hears("unsuback");
        client.send("a", "1").send("b", "2").hears("b 2 q0").subscribed("a", 0).send("a", "3").hears("a 3 q0").hears_nothing();
    }

    fn subscribing_again_takes_the_new_qos(port) {
        let (mut publisher, mut subscriber) = pair(port, "t", 0);
        subscriber.subscribed("t", 1);
        publisher.publish("t", "1", 1, 1, 0);
        subscriber.hears("t 1 q1").hears_nothing();
    }

    fn overlapping_filters_bring_one_copy(port) {
        let (mut publisher, mut subscriber) = pair(port, "a/+", 0);
        subscriber.subscribed("a/#", 0);
        publisher.send("a/b", "1").send("a", "2");
        subscriber.hears("a/b 1 q0").hears("a 2 q0");
    }

    fn a_will_is_published_unless_the_client_says_goodbye(port) {
        let (_, mut subscriber) = pair(port, "will", 1);
        Wire::open(port, 4).connect("polite", CLEAN | WILL, 60, &["will", "no"]).hears("connack 0 0").raw(&[0xe0, 0]).hears("closed");
        Wire::open(port, 5).connect("sudden", CLEAN | WILL | 0x28, 60, &["will", "yes"]).hears("connack 0 0");
        subscriber.hears("will yes q1");
        Wire::new(port, 4, "later").subscribed("will", 0).hears("will yes q0 retained");
    }

    fn the_last_retained_message_is_kept_until_an_empty_one(port) {
        let (mut publisher, mut subscriber) = pair(port, "a/+", 0);
        publisher.publish("a/1", "old", 0, 0, RETAIN).publish("a/1", "new", 0, 0, RETAIN);
        subscriber.hears("a/1 old q0").hears("a/1 new q0").subscribed("a/#", 0).hears("a/1 new q0 retained");
        publisher.publish("a/1", "", 1, 1, RETAIN).hears("puback 1");
        Wire::new(port, 4, "later").subscribed("a/#", 0).hears_nothing();
    }

    fn version_5_subscription_options_are_honoured(port) {
        let mut client = Wire::new(port, 5, "client");
        client.subscribe("own", 0x04).hears("suback 0").subscribe("kept", 0x08).hears("suback 0");
        client.send("own", "1").publish("kept", "2", 0, 0, RETAIN).hears("kept 2 q0 retained");
        let tagged = packet(0x82, &[&[0, 1, 2, 0x0b, 5][..], &text("kept"), &[0x20]].concat());
        client.raw(&tagged).hears("suback 0").send("kept", "3").hears("kept 3 q0 0b05");
    }

    fn a_shared_subscription_gives_each_message_to_one_member(port) {
        let mut members = ["a", "b"].map(|name| Wire::new(port, 5, name));
        for member in &mut members {
            member.subscribed("$share/g/t", 0);
        }
        Wire::new(port, 4, "publisher").send("t", "1").send("t", "2").hears_nothing();
        members[0].hears("t 1 q0").hears_nothing();
        members[1].hears("t 2 q0").hears_nothing();
    }

    fn a_malformed_packet_closes_only_its_own_connection(port) {
        let (mut publisher, mut subscriber) = pair(port, "t", 0);
        let malformed: [&[u8]; 6] =
            [b"\x00\x00", b"\x30\xff\xff\xff\xff\x01", b"\x30\x03\x00\x09t", b"\x30\x03\x00\x01#", b"\x30\x03\x00\x01\xff", b"\x36\x05\x00\x01t\x00\x01"];
        for bytes in malformed {
            Wire::new(port, 4, "bad").raw(bytes).hears("closed");
        }
        Wire::open(port, 4).send("t", "before connecting").hears("closed");
        Wire::new(port, 4, "twice").connect("twice", CLEAN, 60, &[]).hears("closed");
        publisher.send("t", "1");
        subscriber.hears("t 1 q0");
    }
}
