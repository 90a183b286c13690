//! Our broker: connections, sessions, wills, subscriptions and retained messages. It knows nothing of faults.
//!
//! It pauses twice in each message's way: after accepting it, and after choosing each recipient. Each time it outputs
//! a `Transit`, and goes on when that is handed back. This is where the link can delay or drop a message that has
//! already been acknowledged, or one for a client that is away.

mod filters;
mod proxy;
mod session;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use smol_str::SmolStr;

use super::{
    Ack, ClientId, ClientPacket, Connect, Delivery, Denial, End, Message, Peer, Reason, Router, RunContext,
    ServerPacket, Will,
};
use crate::lang::{Duration, Filter, Result, Time};
use proxy::Proxy;
use session::Session;
use subscriptions::Subscriptions;

/// The broker that simulated and outside clients alike connect to.
pub(crate) struct Broker<'s> {
    router: Box<dyn Router>,
    has_router: bool,
    /// Only if it stands in front of the user's broker.
    proxy: Option<Box<Proxy<'s>>>,
    denials: &'s [Denial],
    /// By client id.
    clients: Vec<ClientState>,
    subscriptions: Subscriptions,
    retained: BTreeMap<SmolStr, Rc<Message>>,
    /// The clients that may have a queued message which can be sent now.
    ready: VecDeque<ClientId>,
    /// Whether to output `Acknowledged`, which most runs have no use for.
    pub(crate) reports_acknowledgements: bool,
    /// Likewise for the subscriptions that devices are granted.
    pub(crate) reports_devices_subscriptions: bool,
    /// The most messages that may be on their way to one client unacknowledged, however many it would take.
    pub(crate) max_inflight: u16,
}

/// What a restart does with the persistent sessions and the retained messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sessions {
    Lost,
    Kept,
}

#[derive(Default)]
struct ClientState {
    peer: Option<Peer>,
    /// Goes up with each connect and disconnect, which cancels the timers set before.
    epoch: u64,
    session: Option<Box<Session>>,
    /// How many of its sessions have ended. A message that was routed for one of those is lost with it.
    sessions_ended: u32,
    will: Option<Box<Will>>,
}

/// A message on its way between one client and the broker. A duplicate or a resent message is not an original.
#[derive(Clone, Debug)]
pub(crate) enum Transit {
    /// Accepted, and to be handed to `route`.
    Inbound { client: ClientId, message: Rc<Message>, is_original: bool },
    /// Routed, and to be handed to `deliver`.
    Outbound { client: ClientId, delivery: Delivery, is_original: bool },
}

/// What the broker wants done.
#[derive(Debug)]
pub(crate) enum BrokerOutput<'s> {
    Send(Peer, ServerPacket),
    Carry(Transit),
    /// A will, to be handed to `route`. The broker has it already, so it crosses no link.
    Route(Rc<Message>),
    /// Call `ring` at this time.
    SetTimer(Time, BrokerTimer),
    /// It has numbered a message: a will, or one from the user's broker.
    Sent(Rc<Message>),
    Subscribed {
        client: ClientId,
        filter: Filter,
        /// As granted. `None` if it is denied.
        qos: Option<u8>,
    },
    Unsubscribed(ClientId, Filter),
    Denied {
        end: End,
        client: ClientId,
        message: Rc<Message>,
        by: Denier<'s>,
    },
    Acknowledged(ClientId, Delivery),
    /// The session that this message was for has ended, or the client is away and the message is at QoS 0.
    Lost(ClientId, Delivery),
    /// The user's broker has not kept this for a client that was away.
    NotKept(ClientId, Delivery),
    /// The user's broker has not passed this message on, and cannot say why. If it `is_reported`, a denial of a copy
    /// follows, though it may be the message itself that was denied.
    MaybeDenied {
        message: Rc<Message>,
        is_reported: bool,
    },
    /// The client's queue is full.
    Overflow(ClientId),
}

/// What has denied a message.
#[derive(Debug)]
pub(crate) enum Denier<'s> {
    Rule(&'s Denial),
    /// The user's broker.
    Remote,
    /// The same, where it may have denied the message itself and not this copy.
    RemoteAtEitherEnd,
}

impl fmt::Display for Denier<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(rule) => rule.fmt(out),
            Self::Remote => out.write_str("your broker"),
            Self::RemoteAtEitherEnd => out.write_str("your broker, to the sender or to the receiver"),
        }
    }
}

/// The end of a will's delay, or of a session.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BrokerTimer {
    client: ClientId,
    epoch: u64,
    ends_session: bool,
}

type BrokerContext<'r, 's> = RunContext<'r, 's, BrokerOutput<'s>>;

impl<'s> Broker<'s> {
    pub(crate) fn new(router: Box<dyn Router>, denials: &'s [Denial]) -> Self {
        Self {
            has_router: router.carries(),
            router,
            proxy: None,
            denials,
            clients: Vec::new(),
            subscriptions: Subscriptions::default(),
            retained: BTreeMap::new(),
            ready: VecDeque::new(),
            reports_acknowledgements: false,
            reports_devices_subscriptions: false,
            max_inflight: u16::MAX,
        }
    }

    /// Adds the messages that it holds while every client is connected: those retained, and the wills.
    pub(crate) fn add_to_digest(&self, digest: &mut impl Hasher) {
        for message in self.retained.values() {
            message.sent_at.hash(digest);
            message.body.add_to_digest(digest);
        }
        for will in self.clients.iter().filter_map(|client| client.will.as_ref()) {
            will.body.add_to_digest(digest);
        }
    }

    pub(crate) fn has_session(&self, client: ClientId) -> bool {
        self.session(client).is_some()
    }

    /// Whether the client has sent a QoS 2 message with this id, and not yet released it.
    pub(crate) fn is_unreleased(&self, client: ClientId, id: u16) -> bool {
        self.session(client).is_some_and(|session| session.unreleased.contains(&id))
    }

    fn session(&self, client: ClientId) -> Option<&Session> {
        self.clients.get(client.0)?.session.as_deref()
    }

    /// Whether all that a PUBLISH at QoS 0 from this peer would bring about is its `Transit`.
    #[inline]
    pub(crate) fn takes_plainly(&self, peer: Peer) -> bool {
        self.denials.is_empty() && self.clients.get(peer.client.0).is_some_and(|state| state.peer == Some(peer))
    }

    /// Takes a packet. One on a connection that the broker has closed is ignored.
    pub(crate) fn receive(&mut self, peer: Peer, packet: ClientPacket, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        if let ClientPacket::Connect(connect) = packet {
            return self.connect(peer, *connect, cx);
        }
        let client = peer.client;
        let Some(state) = self.clients.get_mut(client.0).filter(|state| state.peer == Some(peer)) else {
            return Ok(());
        };
        let Some(session) = &mut state.session else { return Ok(()) };
        match packet {
            ClientPacket::Publish { message, id, dup } => {
                let (qos, number) = (message.body.qos, message.id);
                let is_denied = denies(self.denials, End::Sent, client, &message, cx);
                if !is_denied && (qos < 2 || session.unreleased.insert(id)) {
                    cx.outputs.push(BrokerOutput::Carry(Transit::Inbound { client, message, is_original: !dup }));
                }
                let ack = Ack::first_for(qos);
                match &mut self.proxy {
                    _ if qos == 0 => {}
                    Some(proxy) if !is_denied && !peer.is_simulated() => proxy.unanswered.push((peer, ack, id, number)),
                    _ => cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::Ack { ack, id, is_denied })),
                }
            }
            ClientPacket::Ack(ack, id) => {
                if self.reports_acknowledgements
                    && let Some(delivery) = session.acknowledged_by(ack, id)
                {
                    cx.outputs.push(BrokerOutput::Acknowledged(client, delivery.clone()));
                }
                match session.acknowledge(ack, id) {
                    Some(answer) => cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::ack(answer, id))),
                    None if session.queued() > 0 => self.ready.push_back(client),
                    None => {}
                }
            }
            ClientPacket::Subscribe(id, subscriptions) => self.subscribe(peer, id, subscriptions, cx)?,
            ClientPacket::Unsubscribe(id, filters) => {
                let mut existed = Vec::new();
                for topics in filters {
                    if let Some(proxy) = &mut self.proxy {
                        proxy.remote.unsubscribe(client, &topics)?;
                    }
                    existed.push(self.unsubscribe(client, &topics)?);
                    cx.outputs.push(BrokerOutput::Unsubscribed(client, topics.filter));
                }
                cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::UnsubAck(id, existed)));
            }
            ClientPacket::PingReq => cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::PingResp)),
            // MQTT 5, 3.14.2.2.2: a session that was to end with its connection cannot be given longer.
            ClientPacket::Disconnect { session_expiry: Some(expiry), .. }
                if session.expiry == Duration::ZERO && expiry > Duration::ZERO =>
            {
                self.disconnect(client, Reason::ProtocolError, cx)?;
            }
            ClientPacket::Disconnect { keeps_will, session_expiry } => {
                if !keeps_will {
                    state.will = None;
                }
                session.expiry = session_expiry.unwrap_or(session.expiry);
                self.disconnect(client, Reason::Goodbye, cx)?;
            }
            ClientPacket::Close(reason) | ClientPacket::Abort(reason) => self.disconnect(client, reason, cx)?,
            ClientPacket::Connect(_) => {}
        }
        Ok(())
    }

    fn connect(&mut self, peer: Peer, mut connect: Connect, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        let client = peer.client;
        if self.clients.len() <= client.0 {
            self.clients.resize_with(cx.registry.clients().len(), ClientState::default);
        }
        self.disconnect(client, Reason::TakenOver, cx)?;
        if connect.clean_start {
            self.end_session(client, cx)?;
        }
        if self.proxy.is_some() && !self.connect_remotely(peer, &mut connect, cx)? {
            return Ok(());
        }
        let state = &mut self.clients[client.0];
        (state.peer, state.will, state.epoch) = (Some(peer), connect.will.map(Box::new), state.epoch + 1);
        cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::ConnAck { session_present: state.session.is_some() }));
        let session = state.session.get_or_insert_default();
        session.expiry = connect.session_expiry;
        session.receive_maximum = connect.receive_maximum.min(self.max_inflight).into();
        for packet in session.unacknowledged(cx.now) {
            cx.outputs.push(BrokerOutput::Send(peer, packet));
        }
        self.ready.push_back(client);
        if self.proxy.is_some() {
            self.take_queued(client, cx)?;
        }
        Ok(())
    }

    /// Closes the client's connection, if it has one.
    fn disconnect(&mut self, client: ClientId, reason: Reason, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        let state = &mut self.clients[client.0];
        let Some(peer) = state.peer.take() else { return Ok(()) };
        state.epoch += 1;
        if let Some(proxy) = &mut self.proxy {
            proxy.note_leaving(client);
        }
        let timer = BrokerTimer { client, epoch: state.epoch, ends_session: false };
        let expiry = state.session.as_ref().map_or(Duration::ZERO, |session| session.expiry);
        cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::Close(reason)));
        match state.will.as_ref().map_or(Duration::ZERO, |will| will.delay) {
            Duration::ZERO => self.publish_will(client, cx),
            delay => cx.outputs.push(BrokerOutput::SetTimer(cx.now + delay, timer)),
        }
        match expiry {
            Duration::ZERO => self.end_session(client, cx)?,
            Duration::LONGEST => {}
            _ => cx.outputs.push(BrokerOutput::SetTimer(cx.now + expiry, BrokerTimer { ends_session: true, ..timer })),
        }
        Ok(())
    }

    fn publish_will(&mut self, client: ClientId, cx: &mut BrokerContext<'_, 's>) {
        let Some(will) = self.clients[client.0].will.take() else { return };
        let message = cx.registry.add_message(client, will.body, None, cx.now);
        cx.outputs.push(BrokerOutput::Sent(message.clone()));
        if let Some(proxy) = &mut self.proxy {
            proxy.note_will(&message);
        }
        if !denies(self.denials, End::Sent, client, &message, cx) {
            cx.outputs.push(BrokerOutput::Route(message));
        }
    }

    fn end_session(&mut self, client: ClientId, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        self.publish_will(client, cx);
        for topics in self.session(client).map_or(Vec::new(), |session| session.filters.iter().cloned().collect()) {
            self.unsubscribe(client, &topics)?;
            // Its connection there may stay for a moment, and must not take a group's messages meanwhile.
            if let (Some(proxy), Some(_)) = (&mut self.proxy, &topics.group) {
                proxy.remote.unsubscribe(client, &topics)?;
            }
        }
        if let Some(proxy) = &mut self.proxy {
            proxy.note_session_ended(client);
        }
        let state = &mut self.clients[client.0];
        state.session = None;
        state.sessions_ended = state.sessions_ended.wrapping_add(1);
        Ok(())
    }

    pub(crate) fn ring(&mut self, timer: BrokerTimer, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        if timer.epoch == self.clients[timer.client.0].epoch {
            self.publish_will(timer.client, cx);
            if timer.ends_session {
                self.end_session(timer.client, cx)?;
            }
        }
        Ok(())
    }

    /// Closes the client's connection and ends its session.
    pub(crate) fn evict(&mut self, client: ClientId, reason: Reason, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        if client.0 < self.clients.len() {
            self.disconnect(client, reason, cx)?;
            self.end_session(client, cx)?;
        }
        Ok(())
    }

    /// A broker that crashes publishes no wills. One that the rig has started keeps what it keeps.
    pub(crate) fn restart(&mut self, sessions: Sessions, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        let sessions = if self.proxy.is_some() && self.restart_remotely()? { Sessions::Kept } else { sessions };
        for client in (0..self.clients.len()).map(ClientId) {
            self.clients[client.0].will = None;
            self.disconnect(client, Reason::Restart, cx)?;
            if sessions == Sessions::Lost {
                self.end_session(client, cx)?;
            }
        }
        if sessions == Sessions::Lost && self.proxy.is_none() {
            self.retained.clear();
        }
        Ok(())
    }

    /// The peer, if all that `deliver` would do is send it this message at QoS 0.
    #[inline]
    pub(crate) fn delivers_plainly(&self, client: ClientId, delivery: &Delivery) -> Option<Peer> {
        let state = &self.clients[client.0];
        if delivery.qos == 0 && delivery.session == state.sessions_ended { state.peer } else { None }
    }

    /// Sends a routed message to its recipient at QoS 0, or else queues it in the session for `send_queued`.
    pub(crate) fn deliver(&mut self, client: ClientId, delivery: Delivery, cx: &mut BrokerContext<'_, 's>) {
        let state = &mut self.clients[client.0];
        match (state.peer, &mut state.session) {
            _ if delivery.session != state.sessions_ended => cx.outputs.push(BrokerOutput::Lost(client, delivery)),
            (Some(peer), _) if delivery.qos == 0 => {
                cx.outputs.push(BrokerOutput::Send(peer, session::publish(delivery, 0, cx.now)));
            }
            (_, Some(session)) if delivery.qos > 0 => {
                session.enqueue(delivery);
                self.ready.push_back(client);
                if session.load.is_too_much() {
                    cx.outputs.push(BrokerOutput::Overflow(client));
                }
            }
            _ => cx.outputs.push(BrokerOutput::Lost(client, delivery)),
        }
    }

    /// The next queued message that a client has room for. Call this after each input, until it gives none.
    #[inline]
    pub(crate) fn send_queued(&mut self, now: Time) -> Option<(Peer, ServerPacket)> {
        loop {
            if let ClientState { peer: Some(peer), session: Some(session), .. } =
                &mut self.clients[self.ready.front()?.0]
                && let Some(packet) = session.dequeue(now)
            {
                return Some((*peer, packet));
            }
            self.ready.pop_front();
        }
    }
}

/// Whether an access rule stops this message. If so, that is output too.
fn denies<'s>(
    denials: &'s [Denial],
    end: End,
    client: ClientId,
    message: &Rc<Message>,
    cx: &mut BrokerContext<'_, 's>,
) -> bool {
    let stops =
        |rule: &&Denial| rule.applies(end, cx.registry.client(client)) && rule.topics.matches(&message.body.topic);
    let Some(rule) = denials.iter().find(stops) else { return false };
    cx.outputs.push(BrokerOutput::Denied { end, client, message: message.clone(), by: Denier::Rule(rule) });
    true
}
