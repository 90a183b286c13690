//! Passes every message through rumqttd's router, with a local link for each subscriber, and hands back their copies.
//!
//! The router cannot be stepped, keeps no order across filters, and skips messages once its logs roll over.
//! So messages go in a few at a time, and the clock waits until each subscriber has had each of them.
//! Whatever else comes out is a rig error.

use std::future::Future;
use std::rc::Rc;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rumqttd::local::{LinkBuilder, LinkRx, LinkTx};
use rumqttd::protocol::{Disconnect, DisconnectReasonCode, Packet};
use rumqttd::{Forward, Notification, RouterConfig};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::engine::MOST_OUTSIDE_CLIENTS;
use crate::lang::{Diagnostic, Filter, Index, Payload, Result};
use crate::mqtt::{ClientId, Copies, Message, Publication, Router};

const TIMEOUT: Duration = Duration::from_secs(30);
/// A log keeps three segments of this size, and no more than one is ever unread.
const SEGMENT: usize = 4 << 10;

/// A router's thread cannot be stopped, so a finished run leaves it here for the next.
static IDLE: Mutex<Vec<RouterThread>> = Mutex::new(Vec::new());

type LinkFactory = dyn Fn(&str) -> Result<LocalLink> + Send;

struct RouterThread {
    capacity: usize,
    connect: Box<LinkFactory>,
    publisher: LocalLink,
}

struct LocalLink {
    tx: LinkTx,
    rx: LinkRx,
}

/// rumqttd's router, for one run.
pub(crate) struct Embedded {
    /// Taken only on drop.
    thread: Option<RouterThread>,
    subscribers: FxHashMap<ClientId, (Option<LocalLink>, Vec<Filter>)>,
    /// Says who should get each message, and so what to wait for. rumqttd sends a copy for each filter.
    expected: Index<ClientId>,
    /// Those that have given up a filter. rumqttd mishandles that, so they connect afresh before the next message.
    stale: Vec<ClientId>,
}

impl RouterThread {
    fn start(capacity: usize) -> Result<Self> {
        let config = RouterConfig {
            max_connections: capacity,
            max_outgoing_packet_count: 200,
            max_segment_size: SEGMENT,
            max_segment_count: 3,
            ..RouterConfig::default()
        };
        let router = rumqttd::Router::new(0, config).spawn();
        let connect = move |id: &str| {
            LinkBuilder::new(id, router.clone()).build().map(|(tx, rx, _)| LocalLink { tx, rx }).map_err(broken)
        };
        Ok(Self { capacity, publisher: connect("rig")?, connect: Box::new(connect) })
    }
}

/// rumqttd panics on a topic that starts outside ASCII, and never matches one that starts with `$`. A first
/// level of our own cures both, and a second such level keeps `$` topics away from wildcards as MQTT asks.
fn escaped(topic: &str) -> String {
    [if topic.starts_with('$') { "s/" } else { "t/" }, topic].concat()
}

fn unescaped(topic: &[u8]) -> SmolStr {
    String::from_utf8_lossy(&topic["t/".len()..]).into()
}

fn broken(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::rig(format!("the embedded broker failed: {what}")).help("`--broker memory` runs without it")
}

impl LocalLink {
    fn next(&mut self) -> Result<Notification> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.rx.recv_deadline(deadline).map_err(broken)? {
                Some(Notification::Unschedule) => self.rx.ready().map_err(broken)?,
                Some(notification) => return Ok(notification),
                None => {}
            }
        }
    }

    fn subscribe(&mut self, filter: &Filter) -> Result<()> {
        self.tx.subscribe(escaped(&filter.to_string())).map_err(broken)?;
        match self.next()? {
            Notification::DeviceAck(_) => Ok(()),
            other => Err(broken(format_args!("it answered a subscription to `{filter}` with {other:?}"))),
        }
    }

    /// False if the router has gone.
    fn close(mut self) -> bool {
        let goodbye = Packet::Disconnect(Disconnect { reason_code: DisconnectReasonCode::NormalDisconnection }, None);
        // Though `send` is async, it waits for nothing.
        matches!(
            std::pin::pin!(self.tx.send(goodbye)).poll(&mut Context::from_waker(Waker::noop())),
            Poll::Ready(Ok(_))
        )
    }
}

impl Embedded {
    pub(crate) fn new(devices: usize) -> Result<Self> {
        let capacity = devices + MOST_OUTSIDE_CLIENTS;
        let reused = IDLE.lock().ok().and_then(|mut idle| {
            idle.iter().position(|thread| thread.capacity >= capacity).map(|at| idle.swap_remove(at))
        });
        let thread = reused.map_or_else(|| RouterThread::start(capacity + 1024), Ok)?;
        let (subscribers, expected, stale) = Default::default();
        Ok(Self { thread: Some(thread), subscribers, expected, stale })
    }

    /// Its id is its number, since rumqttd refuses some of the characters that a name may have.
    fn link(&mut self, client: ClientId) -> Result<&mut LocalLink> {
        let (Some(thread), (link, filters)) = (&self.thread, self.subscribers.entry(client).or_default()) else {
            return Err(broken("it has stopped"));
        };
        if let Some(link) = link {
            return Ok(link);
        }
        let link = link.insert((thread.connect)(&client.0.to_string())?);
        for filter in filters {
            link.subscribe(filter)?;
        }
        Ok(link)
    }

    /// Waits for each copy that is `owed`: to a subscriber, of the message at a position in `sent`.
    fn collect(
        &mut self,
        sent: &[(Bytes, Bytes)],
        owed: &mut Vec<(ClientId, usize)>,
        copies: &mut [Copies],
    ) -> Result<()> {
        owed.sort_unstable();
        for owed in owed.chunk_by_mut(|a, b| a.0 == b.0) {
            let (client, _) = owed[0];
            let link = self.link(client)?;
            for next in 0..owed.len() {
                let came = link.next()?;
                let unexpected = || broken(format_args!("it delivered {came:?}, which nobody sent"));
                let Notification::Forward(Forward { publish: copy, .. }) = &came else { return Err(unexpected()) };
                let is_it = |(_, at): &(ClientId, usize)| (&copy.topic, &copy.payload) == (&sent[*at].0, &sent[*at].1);
                owed.swap(next, next + owed[next..].iter().position(is_it).ok_or_else(unexpected)?);
                let (_, at) = owed[next];
                copies[at]
                    .entry(client)
                    .or_insert_with(|| (unescaped(&copy.topic), Payload::from_bytes(&copy.payload)));
            }
        }
        owed.clear();
        Ok(())
    }
}

impl Router for Embedded {
    fn subscribe(&mut self, client: ClientId, filter: &Filter) -> Result<Option<Vec<Publication>>> {
        if self.subscribers.get(&client).is_none_or(|(_, filters)| !filters.contains(filter)) {
            self.link(client)?.subscribe(filter)?;
            self.subscribers.entry(client).or_default().1.push(filter.clone());
            self.expected.entries(filter).push(client);
        }
        Ok(None)
    }

    fn unsubscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()> {
        self.expected.entries(filter).retain(|known| *known != client);
        let Some((link, mut filters)) = self.subscribers.remove(&client) else { return Ok(()) };
        if let Some(link) = link {
            link.close();
        }
        filters.retain(|known| known != filter);
        if !filters.is_empty() {
            self.subscribers.insert(client, (None, filters));
            self.stale.push(client);
        }
        Ok(())
    }

    fn carry(&mut self, messages: &[Rc<Message>]) -> Result<Vec<Copies>> {
        while let Some(client) = self.stale.pop() {
            if self.subscribers.contains_key(&client) {
                self.link(client)?;
            }
        }
        let mut copies = vec![Copies::default(); messages.len()];
        let (mut sent, mut owed, mut unread) = (Vec::new(), Vec::new(), 0);
        for Message { body, .. } in messages.iter().map(Rc::as_ref) {
            let (topic, payload) = (Bytes::from(escaped(&body.topic)), Bytes::from(body.payload.bytes().into_owned()));
            unread += topic.len() + payload.len() + 4;
            if let Some(thread) = &mut self.thread {
                thread.publisher.tx.publish(topic.clone(), payload.clone()).map_err(broken)?;
            }
            self.expected.each_match(&body.topic, |client| owed.push((*client, sent.len())));
            sent.push((topic, payload));
            if unread >= SEGMENT {
                self.collect(&sent, &mut owed, &mut copies)?;
                unread = 0;
            }
        }
        self.collect(&sent, &mut owed, &mut copies)?;
        Ok(copies)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let mut is_sound = true;
        for link in self.subscribers.drain().filter_map(|(_, (link, _))| link) {
            is_sound &= link.close();
        }
        if is_sound && let Ok(mut idle) = IDLE.lock() {
            idle.extend(self.thread.take());
        }
    }
}
