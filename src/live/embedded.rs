//! Passes every message through rumqttd's router, with a local link for each subscriber, and hands back their copies.
//!
//! The router cannot be stepped, keeps no order across filters, and skips messages once its logs roll over.
//! So messages go in a few at a time, and the clock waits until each subscriber has had each of them.
//! Whatever else comes out is a rig error.
//!
//! It also keeps a log for each filter, and an entry for each topic and client id, that it has ever seen. So it is
//! given none of the real ones. Each live filter and each link goes by a number, which is used again once it is free,
//! and a message is published under the number of each filter that it matches, with its topic inside the payload.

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

use super::process::avoid_huge_pages;
use crate::engine::MOST_OUTSIDE_CLIENTS;
use crate::lang::{Diagnostic, Filter, Index, Payload, Result};
use crate::mqtt::{ClientId, Copies, Message, Publication, Router};

const TIMEOUT: Duration = Duration::from_secs(30);
/// A log keeps so many segments, of this size, and no more than one is ever unread.
const SEGMENTS: usize = 3;
const SEGMENT: usize = 4 << 10;
/// A message larger than this is pushed out of its logs once it has been read.
const LARGE: usize = 16 * SEGMENT;
/// Each log reserves a quarter of a megabyte. Beyond this many, huge pages would make too much of that resident.
const FEW_LOGS: usize = 16;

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
    subscribers: FxHashMap<ClientId, Subscriber>,
    /// The number of each live filter.
    filters: Index<usize>,
    /// By a filter's number, who subscribes to it, and so what to wait for.
    readers: Vec<Vec<ClientId>>,
    filter_numbers: Numbers,
    link_numbers: Numbers,
    /// Those that have given up a filter. rumqttd mishandles that, so they connect afresh before the next message.
    stale: Vec<ClientId>,
}

struct Subscriber {
    number: usize,
    link: Option<LocalLink>,
    /// By their numbers.
    filters: Vec<usize>,
}

/// Hands out small numbers, and takes them back.
#[derive(Default)]
struct Numbers {
    count: usize,
    free: Vec<usize>,
}

impl Numbers {
    fn take(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

/// A copy that is yet to come: to a subscriber, of the message at a position in its batch, by a filter's number.
type Owed = (ClientId, usize, usize);

impl RouterThread {
    fn start(capacity: usize) -> Result<Self> {
        let config = RouterConfig {
            max_connections: capacity,
            max_outgoing_packet_count: 200,
            max_segment_size: SEGMENT,
            max_segment_count: SEGMENTS,
            ..RouterConfig::default()
        };
        let router = rumqttd::Router::new(0, config).spawn();
        let connect = move |id: &str| {
            LinkBuilder::new(id, router.clone()).build().map(|(tx, rx, _)| LocalLink { tx, rx }).map_err(broken)
        };
        Ok(Self { capacity, publisher: connect("rig")?, connect: Box::new(connect) })
    }
}

/// A topic holds no zero byte, so one can end it.
fn wrap(body: &Publication) -> Bytes {
    [body.topic.as_bytes(), &[0], &body.payload.bytes()].concat().into()
}

fn unwrap(wrapped: &[u8]) -> (SmolStr, Payload) {
    let end = memchr::memchr(0, wrapped).unwrap_or_default();
    (String::from_utf8_lossy(&wrapped[..end]).into(), Payload::from_bytes(&wrapped[end + 1..]))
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

    fn subscribe(&mut self, filter: usize) -> Result<()> {
        self.tx.subscribe(filter.to_string()).map_err(broken)?;
        match self.next()? {
            Notification::DeviceAck(_) => Ok(()),
            other => Err(broken(format_args!("it answered a subscription with {other:?}"))),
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
        let (subscribers, filters, readers, filter_numbers, link_numbers, stale) = Default::default();
        Ok(Self { thread: Some(thread), subscribers, filters, readers, filter_numbers, link_numbers, stale })
    }

    fn link(&mut self, client: ClientId) -> Result<&mut LocalLink> {
        let (Some(thread), Some(Subscriber { number, link, filters })) =
            (&self.thread, self.subscribers.get_mut(&client))
        else {
            return Err(broken("it has stopped"));
        };
        if let Some(link) = link {
            return Ok(link);
        }
        let link = link.insert((thread.connect)(&number.to_string())?);
        for filter in filters {
            link.subscribe(*filter)?;
        }
        Ok(link)
    }

    /// It is given one if it has none.
    fn number_of(&mut self, filter: &Filter) -> usize {
        let entries = self.filters.entries(filter);
        if entries.is_empty() {
            entries.push(self.filter_numbers.take());
        }
        if self.readers.len() < self.filter_numbers.count {
            self.readers.push(Vec::new());
            if self.readers.len() == FEW_LOGS {
                avoid_huge_pages();
            }
        }
        entries[0]
    }

    fn publish(&mut self, filter: usize, payload: Bytes) -> Result<()> {
        let Some(thread) = &mut self.thread else { return Err(broken("it has stopped")) };
        thread.publisher.tx.publish(filter.to_string(), payload).map(drop).map_err(broken)
    }

    /// Waits for each copy that is `owed` of the messages that were `sent`.
    fn collect(&mut self, sent: &[Bytes], owed: &mut Vec<Owed>, copies: &mut [Copies]) -> Result<()> {
        owed.sort_unstable();
        for owed in owed.chunk_by_mut(|a, b| a.0 == b.0) {
            let (client, ..) = owed[0];
            let link = self.link(client)?;
            for next in 0..owed.len() {
                let came = link.next()?;
                let unexpected = || broken(format_args!("it delivered {came:?}, which nobody sent"));
                let Notification::Forward(Forward { publish: copy, .. }) = &came else { return Err(unexpected()) };
                let number = String::from_utf8_lossy(&copy.topic).parse().ok();
                let is_it = |(_, at, filter): &Owed| number == Some(*filter) && copy.payload == sent[*at];
                owed.swap(next, next + owed[next..].iter().position(is_it).ok_or_else(unexpected)?);
                let (_, at, _) = owed[next];
                copies[at].entry(client).or_insert_with(|| unwrap(&copy.payload));
            }
        }
        owed.clear();
        Ok(())
    }

    /// Fills each segment of a filter's log, so that it lets go of what it held.
    fn flush_log(&mut self, filter: usize) -> Result<()> {
        for _ in 0..SEGMENTS {
            self.publish(filter, Bytes::from_static(&[0; SEGMENT]))?;
            for client in self.readers[filter].clone() {
                self.link(client)?.next()?;
            }
        }
        Ok(())
    }
}

impl Router for Embedded {
    fn subscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()> {
        let filter = self.number_of(filter);
        let newcomer = || Subscriber { number: self.link_numbers.take(), link: None, filters: Vec::new() };
        let subscriber = self.subscribers.entry(client).or_insert_with(newcomer);
        if !subscriber.filters.contains(&filter) {
            subscriber.filters.push(filter);
            self.readers[filter].push(client);
            match &mut subscriber.link {
                Some(link) => link.subscribe(filter)?,
                None => _ = self.link(client)?,
            }
        }
        Ok(())
    }

    fn unsubscribe(&mut self, client: ClientId, filter: &Filter) -> Result<()> {
        let number = self.number_of(filter);
        self.readers[number].retain(|reader| *reader != client);
        if self.readers[number].is_empty() {
            self.filters.remove(filter, |_| true);
            self.filter_numbers.free.push(number);
        }
        let Some(subscriber) = self.subscribers.get_mut(&client) else { return Ok(()) };
        if let Some(link) = subscriber.link.take() {
            link.close();
        }
        subscriber.filters.retain(|known| *known != number);
        if subscriber.filters.is_empty() {
            self.link_numbers.free.push(subscriber.number);
            self.subscribers.remove(&client);
        } else {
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
        let (mut sent, mut owed, mut matched, mut unread) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (at, message) in messages.iter().enumerate() {
            matched.clear();
            self.filters.each_match(&message.body.topic, |filter| matched.push(*filter));
            sent.push(if matched.is_empty() { Bytes::new() } else { wrap(&message.body) });
            for &filter in &matched {
                self.publish(filter, sent[at].clone())?;
                owed.extend(self.readers[filter].iter().map(|client| (*client, at, filter)));
            }
            // A log counts also the filter's number, and four bytes more.
            unread += sent[at].len() + 12;
            if unread >= SEGMENT {
                self.collect(&sent, &mut owed, &mut copies)?;
                unread = 0;
            }
            if sent[at].len() > LARGE {
                for &filter in &matched {
                    self.flush_log(filter)?;
                }
            }
        }
        self.collect(&sent, &mut owed, &mut copies)?;
        Ok(copies)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let mut is_sound = true;
        for link in self.subscribers.drain().filter_map(|(_, subscriber)| subscriber.link) {
            is_sound &= link.close();
        }
        if is_sound && let Ok(mut idle) = IDLE.lock() {
            idle.extend(self.thread.take());
        }
    }
}
