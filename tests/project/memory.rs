//! Memory follows what is live. These give the process too little address space for it to do otherwise.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::rig::Folder;
use crate::rig::server::Server;
use crate::rig::wire::Wire;

fn small_broker(folder: &Folder) -> Server {
    let script = r#"ulimit -v 700000; exec "$0" broker --port 0"#;
    Server::listening(Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_mqrig")]).current_dir(folder.path()))
}

#[test]
fn a_filter_that_nobody_has_any_more_takes_no_room() {
    let broker = small_broker(&Folder::new());
    for number in 0..4000 {
        let (mut client, topic) = (Wire::new(broker.port, 4, &format!("c{number}")), format!("t/{number}"));
        client.subscribed(&topic, 0).send(&topic, "1").hears(&format!("{topic} 1 q0")).raw(&[0xe0, 0]).hears("closed");
    }
}

#[test]
fn large_messages_are_let_go_once_they_are_delivered() {
    let broker = small_broker(&Folder::new());
    let (mut client, payload) = (Wire::new(broker.port, 4, "client"), "x".repeat(4 << 20));
    for number in 0..200 {
        let topic = format!("t/{number}");
        assert!(client.subscribed(&topic, 0).send(&topic, &payload).next().len() > payload.len());
    }
}
