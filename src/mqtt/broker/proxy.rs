//! Our broker in front of the user's own, which then decides who may connect, which sessions last and who gets what.
//!
//! Ours still acknowledges and resends, so that a fault has the same meaning on any broker. It also keeps the
//! subscriptions, to know which copies to wait for before the clock moves on.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::subscriptions::{Recipient, Subscriber};
use super::{Broker, BrokerContext, BrokerOutput, Denier};
use crate::lang::{Diagnostic, Duration, Result};
use crate::mqtt::{
    Ack, ClientId, Connect, End, Leaving, Load, Message, MessageId, Peer, Reason, Receipt, RemoteBroker, Role,
    ServerPacket,
};

/// Some brokers keep messages at QoS 0 for a client that is away. So many are remembered, to be known again.
const MOST_OWED_AT_QOS_0: usize = 1000;

pub(super) struct Proxy<'s> {
    pub(super) remote: Box<dyn RemoteBroker + 's>,
    clients: FxHashMap<ClientId, RemoteClient>,
    /// Those that have left us. Their connections stay until what they last sent has been routed.
    leaving: Vec<ClientId>,
    /// The acknowledgements that outside clients are owed, which wait to say whether the broker has denied the message.
    pub(super) unanswered: Vec<(Peer, Ack, u16, MessageId)>,
    denied: FxHashSet<MessageId>,
}

/// A client as the user's broker has it.
#[derive(Default)]
struct RemoteClient {
    is_connected: bool,
    /// Whether that broker holds its will, and the will's number once it is due.
    has_will: bool,
    will: Option<MessageId>,
    /// What that broker should be keeping while it is away, each with whether our session has it too.
    owed: Vec<(Rc<Message>, bool)>,
    load: Load,
    /// Whether that broker has been seen to send it one copy for several subscriptions.
    gets_one_copy: bool,
}

/// How a message has come to the user's broker.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// From one of the run's clients.
    Run(Receipt),
    /// From one of its other clients.
    External,
    /// Likewise, at some earlier time, and it was kept for a client that was away.
    Queued,
}

impl Proxy<'_> {
    fn client(&mut self, client: ClientId) -> &mut RemoteClient {
        self.clients.entry(client).or_default()
    }

    fn close(&mut self, client: ClientId, leaving: Leaving) -> Result<()> {
        let state = self.client(client);
        (state.has_will, state.will) = (false, None);
        if std::mem::take(&mut state.is_connected) {
            self.remote.disconnect(client, leaving)?;
        }
        Ok(())
    }

    /// For one client's subscriptions that match.
    fn take_copies(&mut self, message: &Message, subscriptions: &[Subscriber]) -> Result<usize> {
        let client = subscriptions[0].client;
        let own = subscriptions.iter().filter(|subscriber| subscriber.group_number().is_none()).count();
        let merged = if self.client(client).gets_one_copy { own.saturating_sub(1) } else { 0 };
        let copies = self.remote.take_copies(client, &message.body, subscriptions.len() - merged)?;
        self.client(client).gets_one_copy |= (1..own).contains(&copies);
        Ok(copies)
    }

    pub(super) fn note_leaving(&mut self, client: ClientId) {
        self.leaving.push(client);
    }

    pub(super) fn note_will(&mut self, will: &Message) {
        let state = self.client(will.sender);
        state.will = state.has_will.then_some(will.id);
    }

    pub(super) fn note_session_ended(&mut self, client: ClientId) {
        let state = self.client(client);
        (state.owed, state.load) = Default::default();
    }
}

impl<'s> Broker<'s> {
    pub(crate) fn stand_in_front_of(&mut self, remote: Box<dyn RemoteBroker + 's>) {
        let (clients, leaving, unanswered, denied) = Default::default();
        self.proxy = Some(Box::new(Proxy { remote, clients, leaving, unanswered, denied }));
    }

    fn proxy(&mut self) -> &mut Proxy<'s> {
        self.proxy.as_mut().expect("the broker stands in front of another")
    }

    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        self.proxy.as_ref().map(|proxy| proxy.remote.warnings()).unwrap_or_default()
    }

    /// Whether `take_external` or `settle` has anything to do.
    pub(crate) fn poll(&mut self) -> Result<bool> {
        self.proxy.as_mut().map_or(Ok(false), |proxy| proxy.remote.poll())
    }

    /// Says whether the client is let in. Our session for it ends if the user's broker has not kept its own.
    pub(super) fn connect_remotely(
        &mut self,
        peer: Peer,
        connect: &mut Connect,
        cx: &mut BrokerContext<'_, 's>,
    ) -> Result<bool> {
        let (client, resumes) = (peer.client, self.has_session(peer.client));
        self.close_remotely(client, Leaving::Goodbye)?;
        // That broker would time a will's delay by the wall, so such a will is ours to publish.
        let own_will = connect.will.take_if(|will| will.delay > Duration::ZERO);
        let has_will = connect.will.is_some();
        let answer = self.proxy().remote.connect(cx.registry.client(client), connect, resumes)?;
        connect.will = connect.will.take().or(own_will);
        match answer {
            Err(reason) => {
                cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::Rejected(reason)));
                return Ok(false);
            }
            Ok(false) if resumes => self.end_session(client, cx)?,
            Ok(_) => {}
        }
        let state = self.proxy().client(client);
        (state.is_connected, state.has_will) = (true, has_will);
        Ok(true)
    }

    /// Keeps in a resumed session only what the user's broker has kept too.
    pub(super) fn take_queued(&mut self, client: ClientId, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        let state = self.proxy().client(client);
        state.load = Load::default();
        let mut lost = FxHashSet::default();
        for (message, is_in_session) in std::mem::take(&mut state.owed) {
            let subscriptions = self.subscriptions.of_client_matching(client, &message.body.topic);
            let remote = &mut self.proxy().remote;
            if is_in_session {
                remote.await_copy(&[client], &message.body)?;
            }
            match (remote.take_copies(client, &message.body, subscriptions.len())?, is_in_session) {
                (0, true) => _ = lost.insert(message.id),
                (copies @ 1.., false) => self.dispatch_copies(&message, &subscriptions, copies, true, cx),
                _ => {}
            }
        }
        if let Some(session) = &mut self.clients[client.0].session {
            let unsent = session.take_unsent(|delivery| lost.contains(&delivery.message.id));
            for delivery in unsent {
                cx.outputs.push(BrokerOutput::MaybeDenied { message: delivery.message.clone(), is_reported: false });
                cx.outputs.push(BrokerOutput::NotKept(client, delivery));
            }
        }
        self.route_unknown(Origin::Queued, cx)
    }

    fn close_remotely(&mut self, client: ClientId, leaving: Leaving) -> Result<()> {
        let has_session = self.has_session(client);
        self.proxy().close(client, leaving)?;
        if !has_session {
            self.proxy().remote.empty_inbox(client);
        }
        Ok(())
    }

    pub(super) fn route_remotely(
        &mut self,
        message: &Rc<Message>,
        is_original: bool,
        cx: &mut BrokerContext<'_, 's>,
    ) -> Result<()> {
        let receipt = if self.proxy().client(message.sender).will == Some(message.id) {
            self.close_remotely(message.sender, Leaving::Vanishing)?;
            Receipt::Unconfirmed
        } else {
            self.proxy().remote.publish(message.sender, &message.body)?
        };
        if receipt == Receipt::Denied {
            self.proxy().denied.insert(message.id);
            let (client, message) = (message.sender, message.clone());
            cx.outputs.push(BrokerOutput::Denied { end: End::Sent, client, message, by: Denier::Remote });
            return Ok(());
        }
        self.collect_copies(message, Origin::Run(receipt), is_original, cx)
    }

    /// Takes in what others have published to the user's broker.
    pub(crate) fn take_external(&mut self, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        self.route_unknown(Origin::External, cx)
    }

    fn route_unknown(&mut self, origin: Origin, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        while let Some((client, body)) = self.proxy().remote.first_unknown() {
            let message = cx.registry.add_external_message(body, cx.now);
            cx.outputs.push(BrokerOutput::Sent(message.clone()));
            self.collect_copies(&message, origin, true, cx)?;
            // No subscription of ours may account for the copy by which it was found.
            if let Some(client) = client
                && self.subscriptions.of_client_matching(client, &message.body.topic).is_empty()
            {
                self.proxy().remote.take_copies(client, &message.body, 1)?;
            }
        }
        Ok(())
    }

    /// Dispatches a message that the user's broker has, to each client that it gives a copy to.
    fn collect_copies(
        &mut self,
        message: &Rc<Message>,
        origin: Origin,
        is_original: bool,
        cx: &mut BrokerContext<'_, 's>,
    ) -> Result<()> {
        self.note_retained(message);
        let (matching, body) = (self.subscriptions.matching(&message.body.topic), &message.body);
        let proxy = self.proxy();
        let mut groups: FxHashMap<usize, Vec<ClientId>> = FxHashMap::default();
        let (mut was_awaited, mut has_come) = (false, false);
        for subscriber in &matching {
            match subscriber.group_number() {
                _ if origin == Origin::Queued || !proxy.client(subscriber.client).is_connected => {}
                Some(group) => groups.entry(group).or_default().push(subscriber.client),
                None => {
                    was_awaited = true;
                    has_come |= proxy.remote.await_copy(&[subscriber.client], body)?;
                }
            }
        }
        for members in groups.values() {
            has_come |= proxy.remote.await_copy(members, body)?;
        }
        proxy.remote.note_known(body)?;
        let is_in_doubt = origin == Origin::Run(Receipt::Unconfirmed) && !has_come;
        if is_in_doubt {
            cx.outputs.push(BrokerOutput::MaybeDenied { message: message.clone(), is_reported: was_awaited });
        }
        for subscriptions in matching.chunk_by(|a, b| a.client == b.client) {
            let client = subscriptions[0].client;
            let is_certain = matches!(origin, Origin::Run(_)) && subscriptions[0].group_number().is_none();
            let copies = self.proxy().take_copies(message, subscriptions)?;
            let state = self.proxy().client(client);
            if copies > 0 {
                self.dispatch_copies(message, subscriptions, copies, is_original, cx);
            } else if !state.is_connected {
                if body.qos.min(subscriptions[0].options.qos) > 0 {
                    state.owed.push((message.clone(), is_certain));
                    state.load.add(message);
                } else if state.owed.len() < MOST_OWED_AT_QOS_0 {
                    state.owed.push((message.clone(), false));
                }
                if state.load.is_too_much() {
                    cx.outputs.push(BrokerOutput::Overflow(client));
                }
                if is_certain {
                    self.dispatch_copies(message, subscriptions, 1, is_original, cx);
                }
            } else if is_certain {
                let by = if is_in_doubt { Denier::RemoteAtEitherEnd } else { Denier::Remote };
                cx.outputs.push(BrokerOutput::Denied { end: End::Received, client, message: message.clone(), by });
            }
        }
        Ok(())
    }

    /// A broker may send a copy for each subscription that matches. A device takes only one.
    fn dispatch_copies(
        &self,
        message: &Rc<Message>,
        subscriptions: &[Subscriber],
        copies: usize,
        is_original: bool,
        cx: &mut BrokerContext<'_, 's>,
    ) {
        let mut wanting = subscriptions.to_vec();
        wanting.retain(|subscriber| !subscriber.options.no_local || subscriber.client != message.sender);
        let Some(client) = wanting.first().map(|subscriber| subscriber.client) else { return };
        let is_one_each = copies == subscriptions.len() && cx.registry.client(client).role != Role::Device;
        for subscriptions in wanting.chunk_by(|a, b| !is_one_each && a.group_number() == b.group_number()).take(copies)
        {
            self.dispatch_to(&Recipient::of(subscriptions), message.clone(), is_original, cx);
        }
    }

    /// Call this whenever all that was accepted has been routed or held up.
    pub(crate) fn settle(&mut self, cx: &mut BrokerContext<'_, 's>) -> Result<()> {
        let Some(proxy) = &mut self.proxy else { return Ok(()) };
        for (peer, ack, id, message) in proxy.unanswered.drain(..) {
            let is_denied = proxy.denied.contains(&message);
            if is_denied && let Some(session) = &mut self.clients[peer.client.0].session {
                session.unreleased.remove(&id);
            }
            cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::Ack { ack, id, is_denied }));
        }
        proxy.denied.clear();
        for client in proxy.remote.take_closed() {
            // That broker publishes the will itself.
            self.clients[client.0].will = None;
            self.disconnect(client, Reason::Closed, cx)?;
        }
        for client in std::mem::take(&mut self.proxy().leaving) {
            if self.clients[client.0].peer.is_none() {
                self.close_remotely(client, Leaving::Goodbye)?;
            }
        }
        Ok(())
    }

    /// Closes every connection, and says whether the user's broker has itself been restarted.
    pub(super) fn restart_remotely(&mut self) -> Result<bool> {
        for client in (0..self.clients.len()).map(ClientId) {
            self.close_remotely(client, Leaving::Goodbye)?;
        }
        self.proxy().remote.restart()
    }
}
