//! The bus that passes every message through rumqttd's router, with a connection for each subscriber.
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
use rumqttd::{Notification, Router, RouterConfig};
use rustc_hash::FxHashMap;

use crate::engine::{Bus, MOST_OUTSIDERS};
use crate::lang::topic::Index;
use crate::lang::{Diagnostic, Filter, Result};
use crate::mqtt::{ClientId, Message, Publication};

const PATIENCE: Duration = Duration::from_secs(30);
/// A log keeps three segments of this size, and no more than one is ever unread.
const SEGMENT: usize = 4 << 10;

/// A router's thread cannot be stopped, so a finished run leaves it here for the next.
static IDLE: Mutex<Vec<Broker>> = Mutex::new(Vec::new());

type Connect = dyn Fn(&str) -> Result<Link> + Send;

struct Broker {
    capacity: usize,
    connect: Box<Connect>,
    publisher: Link,
}

struct Link(LinkTx, LinkRx);

pub(crate) struct Embedded {
    /// Taken only on drop.
    broker: Option<Broker>,
    subscribers: FxHashMap<ClientId, (Option<Link>, Vec<Filter>)>,
    /// Says who should get each message, and so what to wait for. rumqttd sends a copy for each filter.
    expected: Index<ClientId>,
    /// Those that have given up a filter. rumqttd mishandles that, so they connect afresh before the next message.
    stale: Vec<ClientId>,
}

impl Broker {
    fn start(capacity: usize) -> Result<Self> {
        let config = RouterConfig {
            max_connections: capacity,
            max_outgoing_packet_count: 200,
            max_segment_size: SEGMENT,
            max_segment_count: 3,
            ..RouterConfig::default()
        };
        let router = Router::new(0, config).spawn();
        let connect = move |id: &str| {
            LinkBuilder::new(id, router.clone()).build().map(|(tx, rx, _)| Link(tx, rx)).map_err(broken)
        };
        Ok(Self { capacity, publisher: connect("rig")?, connect: Box::new(connect) })
    }
}

/// rumqttd panics on a topic that starts outside ASCII, and never matches one that starts with `$`. A first
/// level of our own cures both, and a second such level keeps `$` topics away from wildcards as MQTT asks.
fn escaped(topic: &str) -> String {
    [if topic.starts_with('$') { "s/" } else { "t/" }, topic].concat()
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

    fn subscribe(&mut self, filter: &Filter) -> Result<()> {
        self.0.subscribe(escaped(&filter.to_string())).map_err(broken)?;
        match self.next()? {
            Notification::DeviceAck(_) => Ok(()),
            other => Err(broken(format_args!("it answered a subscription to `{filter}` with {other:?}"))),
        }
    }

    /// False if the router has gone.
    fn close(mut self) -> bool {
        let goodbye = Packet::Disconnect(Disconnect { reason_code: DisconnectReasonCode::NormalDisconnection }, None);
        // Though `send` is async, it waits for nothing.
        matches!(std::pin::pin!(self.0.send(goodbye)).poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(_)))
    }
}

impl Embedded {
    pub(crate) fn new(devices: usize) -> Result<Self> {
        let capacity = devices + MOST_OUTSIDERS;
        let reused = IDLE.lock().ok().and_then(|mut idle| {
            idle.iter().position(|broker| broker.capacity >= capacity).map(|at| idle.swap_remove(at))
        });
        let broker = reused.map_or_else(|| Broker::start(capacity + 1024), Ok)?;
        Ok(Self {
            broker: Some(broker),
            subscribers: FxHashMap::default(),
            expected: Index::default(),
            stale: Vec::new(),
        })
    }

    /// Its id is its number, since rumqttd refuses some of the characters that a name may have.
    fn link(&mut self, client: ClientId) -> Result<&mut Link> {
        let (Some(broker), (link, filters)) = (&self.broker, self.subscribers.entry(client).or_default()) else {
            return Err(broken("it has stopped"));
        };
        match link {
            Some(link) => Ok(link),
            None => {
                let link = link.insert((broker.connect)(&client.0.to_string())?);
                filters.iter().try_for_each(|filter| link.subscribe(filter)).map(|()| link)
            }
        }
    }

    /// Waits for the copies of what was published: for each subscriber, positions in `sent`.
    fn collect(&mut self, sent: &mut Vec<(Bytes, Bytes)>, owed: &mut Vec<(ClientId, usize)>) -> Result<()> {
        owed.sort_unstable();
        for owed in owed.chunk_by_mut(|a, b| a.0 == b.0) {
            let link = self.link(owed[0].0)?;
            for next in 0..owed.len() {
                let came = link.next()?;
                let is_it = |(_, at): &(ClientId, usize)| matches!(&came, Notification::Forward(copy) if (&copy.publish.topic, &copy.publish.payload) == (&sent[*at].0, &sent[*at].1));
                let found = owed[next..]
                    .iter()
                    .position(is_it)
                    .ok_or_else(|| broken(format_args!("it delivered {came:?}, which nobody sent")))?;
                owed.swap(next, next + found);
            }
        }
        sent.clear();
        owed.clear();
        Ok(())
    }
}

impl Bus for Embedded {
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
        link.map(Link::close);
        filters.retain(|known| known != filter);
        if !filters.is_empty() {
            self.subscribers.insert(client, (None, filters));
            self.stale.push(client);
        }
        Ok(())
    }

    fn carry(&mut self, messages: &[Rc<Message>]) -> Result<()> {
        while let Some(client) = self.stale.pop() {
            self.subscribers.contains_key(&client).then(|| self.link(client).map(drop)).transpose()?;
        }
        let (mut sent, mut owed, mut unread) = (Vec::new(), Vec::new(), 0);
        for Message { body, .. } in messages.iter().map(Rc::as_ref) {
            let (topic, payload) = (Bytes::from(escaped(&body.topic)), Bytes::from(body.payload.bytes().into_owned()));
            unread += topic.len() + payload.len() + 4;
            self.broker
                .as_mut()
                .map(|broker| broker.publisher.0.publish(topic.clone(), payload.clone()).map_err(broken))
                .transpose()?;
            self.expected.each_match(&body.topic, |client| owed.push((*client, sent.len())));
            sent.push((topic, payload));
            if unread >= SEGMENT {
                self.collect(&mut sent, &mut owed)?;
                unread = 0;
            }
        }
        self.collect(&mut sent, &mut owed)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let unsound = self
            .subscribers
            .drain()
            .filter_map(|(_, (link, _))| link)
            .map(Link::close)
            .filter(|closed| !closed)
            .count();
        if let Ok(mut idle) = IDLE.lock() {
            idle.extend(self.broker.take().filter(|_| unsound == 0));
        }
    }
}
