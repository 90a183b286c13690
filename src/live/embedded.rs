//! The bus that passes every message through rumqttd's router, with a connection for each device.
//!
//! The router cannot be stepped, and keeps order only for one message at a time. So each is published
//! alone, and the clock waits until everyone who should get it has. Whatever else comes is a rig error.

use std::future::Future;
use std::rc::Rc;
use std::sync::Mutex;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use rumqttd::local::{LinkBuilder, LinkError, LinkRx, LinkTx};
use rumqttd::protocol::{Disconnect, DisconnectReasonCode, Packet};
use rumqttd::{Notification, Router, RouterConfig};

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Bus, Memory};
use crate::topic::Filter;
use crate::trace::{ClientId, Message};
use crate::value::Payload;

const PATIENCE: Duration = Duration::from_secs(30);

/// A router's thread cannot be stopped, so a finished run leaves it here for the next.
static IDLE: Mutex<Vec<Broker>> = Mutex::new(Vec::new());

struct Broker {
    capacity: usize,
    connect: Box<dyn Fn(&str) -> Result<Link, LinkError> + Send>,
}

struct Link(LinkTx, LinkRx);

pub(crate) struct Embedded {
    /// Taken only on drop.
    broker: Option<Broker>,
    links: Vec<Option<Link>>,
    /// Says who should get each message, and so what to wait for.
    expected: Memory,
}

impl Broker {
    fn start(capacity: usize) -> Self {
        let config = RouterConfig {
            max_connections: capacity,
            max_outgoing_packet_count: 200,
            // Each message is read before the next is written, so the logs can be short.
            max_segment_size: 16 << 10,
            max_segment_count: 3,
            ..RouterConfig::default()
        };
        let router = Router::new(0, config).spawn();
        let connect = move |id: &str| LinkBuilder::new(id, router.clone()).build().map(|(tx, rx, _)| Link(tx, rx));
        Self { capacity, connect: Box::new(connect) }
    }
}

/// rumqttd panics on a topic that starts outside ASCII, and never matches one that starts with `$`. A first
/// level of our own cures both, and a second such level keeps `$` topics away from wildcards as MQTT asks.
fn escaped(topic: &str) -> String {
    format!("{}/{topic}", if topic.starts_with('$') { 's' } else { 't' })
}

fn broken(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::rig(format!("the embedded broker failed: {what}")).help("`--broker memory` runs without it")
}

impl Link {
    fn next(&mut self) -> Result<Notification> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.1.recv_deadline(deadline).map_err(broken)? {
                Some(Notification::Unschedule) => self.1.ready().map_err(broken)?,
                Some(notification) => return Ok(notification),
                None => {}
            }
        }
    }
}

impl Embedded {
    pub(crate) fn new(clients: usize) -> Self {
        let mut idle = IDLE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let reused = idle.iter().position(|broker| broker.capacity >= clients).map(|at| idle.swap_remove(at));
        let broker = reused.unwrap_or_else(|| Broker::start(clients.max(1024)));
        Self { broker: Some(broker), links: (0..clients).map(|_| None).collect(), expected: Memory::default() }
    }

    /// Its id is its number, since rumqttd refuses some of the characters that a name may have.
    fn link(&mut self, client: ClientId) -> Result<&mut Link> {
        let broker = self.broker.as_ref().ok_or_else(|| broken("it has stopped"))?;
        match &mut self.links[client.0] {
            Some(link) => Ok(link),
            empty => Ok(empty.insert((broker.connect)(&client.0.to_string()).map_err(broken)?)),
        }
    }
}

impl Bus for Embedded {
    fn subscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()> {
        if !self.expected.add(client, filter) {
            return Ok(());
        }
        let link = self.link(client)?;
        link.0.subscribe(escaped(&filter.to_string())).map_err(broken)?;
        match link.next()? {
            Notification::DeviceAck(_) => Ok(()),
            other => Err(broken(format_args!("it answered a subscription to `{filter}` with {other:?}"))),
        }
    }

    fn publish(&mut self, mut message: Rc<Message>, recipients: &mut Vec<ClientId>) -> Result<Rc<Message>> {
        let (topic, bytes) = (escaped(&message.body.topic), message.body.payload.bytes().into_owned());
        self.link(message.sender)?.0.publish(topic.clone(), bytes.clone()).map_err(broken)?;
        // rumqttd sends a copy for each matching filter, and a device gets one.
        self.expected.matches(&message.body.topic, recipients);
        let mut delivered = None;
        for recipient in recipients.iter() {
            match self.link(*recipient)?.next()? {
                Notification::Forward(copy) if copy.publish.topic == topic && copy.publish.payload == bytes => {
                    delivered = Some(copy.publish.payload)
                }
                other => return Err(broken(format_args!("it delivered {other:?} in place of {}", message.body))),
            }
        }
        recipients.dedup();
        if let Some(bytes) = delivered {
            Rc::make_mut(&mut message).body.payload = Payload::from_bytes(&bytes);
        }
        Ok(message)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let mut is_sound = true;
        for Link(mut tx, _) in self.links.drain(..).flatten() {
            let goodbye =
                Packet::Disconnect(Disconnect { reason_code: DisconnectReasonCode::NormalDisconnection }, None);
            // Though `send` is async, it waits for nothing.
            let sent = std::pin::pin!(tx.send(goodbye)).poll(&mut Context::from_waker(Waker::noop()));
            is_sound &= matches!(sent, std::task::Poll::Ready(Ok(_)));
        }
        if let Ok(mut idle) = IDLE.lock() {
            idle.extend(self.broker.take().filter(|_| is_sound));
        }
    }
}
