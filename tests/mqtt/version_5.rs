//! The parts of MQTT 5 that leave a broker a choice, and mosquitto's bridges, on `mqrig broker`.

use crate::rig::server::Server;
use crate::rig::wire::{CLEAN, RETAIN, Wire, packet, text};
use crate::rig::{Folder, events};

fn connect(name: &str, flags: u8, properties: &[u8], rest: &[u8]) -> Vec<u8> {
    packet(
        0x10,
        &[&text("MQTT")[..], &[5, flags, 0, 60, properties.len() as u8], properties, &text(name), rest].concat(),
    )
}

fn aliased(topic: &str, alias: u16, payload: &str) -> Vec<u8> {
    packet(0x30, &[&text(topic)[..], &[3, 0x23], &alias.to_be_bytes(), payload.as_bytes()].concat())
}

#[test]
fn a_message_carries_the_identifier_of_each_subscription_that_it_matches() {
    let broker = Server::broker(&Folder::new(), &[]);
    let mut client = Wire::new(broker.port, 5, "client");
    for (filter, id) in [("a/+", &[0x0b, 5][..]), ("a/#", &[0x0b, 0xac, 0x02]), ("b", &[0x0b, 9])] {
        client.raw(&packet(0x82, &[&[0, 1, id.len() as u8], id, &text(filter), &[1]].concat())).hears("suback 1");
    }
    let long = "x".repeat(200);
    let message = packet(0x30, &[&text("a/1")[..], &[2, 0x01, 1], long.as_bytes()].concat());
    client.raw(&message).hears(&format!("a/1 {long} q0 01010b050bac02")).hears_nothing();
}

#[test]
fn a_client_gets_a_copy_for_each_shared_group() {
    let broker = Server::broker(&Folder::new(), &[]);
    let mut client = Wire::new(broker.port, 5, "client");
    client.subscribed("$share/a/t", 0).subscribed("$share/b/t", 0).subscribed("t", 0).subscribed("#", 0).send("t", "1");
    client.hears("t 1 q0").hears("t 1 q0").hears("t 1 q0").hears_nothing();
    client.unsubscribe("$share/a/t").hears("unsuback").send("t", "2").hears("t 2 q0").hears("t 2 q0").hears_nothing();
}

#[test]
fn a_client_may_use_topic_aliases() {
    let broker = Server::broker(&Folder::new(), &[]);
    let mut client = Wire::new(broker.port, 5, "client");
    client.subscribed("#", 0).raw(&aliased("a", 7, "1")).hears("a 1 q0").raw(&aliased("", 7, "2")).hears("a 2 q0");
    client.raw(&aliased("b", 7, "3")).hears("b 3 q0").raw(&aliased("", 7, "4")).hears("b 4 q0");
    for (topic, alias, code) in [("", 7, 0x82), ("a", 0, 0x94), ("a", 1025, 0x94)] {
        let mut other = Wire::new(broker.port, 5, "other");
        assert_eq!(other.raw(&aliased(topic, alias, "x")).hears("closed").goodbye, Some(code));
    }
}

#[test]
fn a_refusal_says_why() {
    let broker = Server::broker(&Folder::new(), &[]);
    let method = [&[0x15][..], &text("SCRAM-SHA-1")].concat();
    Wire::open(broker.port, 5).raw(&connect("c", CLEAN, &method, &[])).hears("connack 0 140").hears("closed");
    Wire::open(broker.port, 5).raw(&connect("c", CLEAN, &[0x21, 0, 0], &[])).hears("connack 0 130").hears("closed");
}

#[test]
fn a_disconnect_cannot_prolong_a_session_that_was_to_end() {
    let broker = Server::broker(&Folder::new(), &[]);
    let (mut watcher, mut client) = (Wire::new(broker.port, 5, "watcher"), Wire::open(broker.port, 5));
    watcher.subscribed("will", 0);
    client.connect("c", CLEAN | 0x04, 60, &["will", "gone"]).hears("connack 0 0");
    assert_eq!(client.raw(&packet(0xe0, &[0, 5, 0x11, 0, 0, 0, 60])).hears("closed").goodbye, Some(0x82));
    watcher.hears("will gone q0");
    Wire::open(broker.port, 5).connect("c", 0, 60, &[]).hears("connack 0 0");
}

#[test]
fn an_assigned_id_is_one_that_no_client_would_choose() {
    let assigned = || {
        let folder = Folder::new();
        let mut broker = Server::broker(&folder, &["--trace", "t.jsonl"]);
        let mut clients = ["auto-2", "", "auto-1"].map(|name| Wire::new(broker.port, 5, name));
        for client in &mut clients {
            client.hears_nothing();
        }
        broker.signal("INT");
        broker.end();
        events(&folder.read("t.jsonl"))[1]["client"].take()
    };
    assert_ne!(assigned(), assigned());
}

#[test]
fn a_mosquitto_bridge_is_let_in_and_does_not_hear_itself() {
    let broker = Server::broker(&Folder::new(), &[]);
    let mut bridge = Wire::open(broker.port, 0x84);
    bridge.connect("bridge", CLEAN, 60, &[]).hears("connack 0 0").subscribed("#", 0).send("own", "1").hears_nothing();
    Wire::new(broker.port, 4, "other").publish("t", "2", 0, 0, RETAIN).hears_nothing();
    bridge.hears("t 2 q0 retained");
}
