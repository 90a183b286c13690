//! Subscriptions and retained messages: who gets each message, and at which QoS.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::{Broker, BrokerContext, BrokerOutput, ClientState, Transit, denies};
use crate::lang::{Diagnostic, Filter, Index, PerTopic, Result};
use crate::mqtt::{
    ClientId, Copies, Delivery, Denial, End, Message, Peer, Publication, RetainHandling, Role, ServerPacket,
    SharedFilter, SubscribeOptions, Subscription,
};

/// Every client's subscriptions, by filter.
#[derive(Default)]
pub(super) struct Subscriptions {
    subscribers: Index<Subscriber>,
    /// How many shared subscriptions there have been.
    groups_made: usize,
    /// The recipients of each topic that was used since the subscriptions last changed.
    recipients: PerTopic<Recipient>,
}

#[derive(Clone)]
pub(super) struct Subscriber {
    pub(super) client: ClientId,
    pub(super) options: SubscribeOptions,
    group: Option<Rc<Group>>,
}

/// A shared subscription. It ends when its last member leaves.
struct Group {
    name: SmolStr,
    number: usize,
    /// How many messages it has had.
    turns: Cell<usize>,
}

/// One copy of a message: for all of a client's own subscriptions that match, or for one shared subscription.
pub(super) struct Recipient {
    client: ClientId,
    qos: u8,
    retain_as_published: bool,
    subscription_ids: Option<Rc<Vec<u32>>>,
}

impl Subscriber {
    fn group_name(&self) -> Option<&SmolStr> {
        self.group.as_ref().map(|group| &group.name)
    }

    pub(super) fn group_number(&self) -> Option<usize> {
        self.group.as_ref().map(|group| group.number)
    }

    /// Those that make one copy of a message go together, with the highest QoS first.
    fn rank(&self) -> impl Ord + use<> {
        (self.client, self.group_number(), std::cmp::Reverse(self.options.qos))
    }
}

impl Recipient {
    /// There is at least one subscription, and the first has the highest QoS.
    pub(super) fn of(subscriptions: &[Subscriber]) -> Self {
        let Subscriber { client, options: SubscribeOptions { qos, retain_as_published, .. }, .. } = subscriptions[0];
        let mut ids: Vec<u32> = subscriptions.iter().filter_map(|each| each.options.subscription_id).collect();
        ids.sort_unstable();
        Self { client, qos, retain_as_published, subscription_ids: (!ids.is_empty()).then(|| Rc::new(ids)) }
    }

    /// The retain flag of a message that is passed on to it as it is published.
    #[inline]
    fn retain_flag(&self, message: &Message) -> bool {
        message.body.retain && self.retain_as_published
    }
}

impl Subscriptions {
    fn add(&mut self, client: ClientId, Subscription { topics, options }: &Subscription) {
        self.recipients.clear();
        let subscribers = self.subscribers.entries(&topics.filter);
        let mut group = None;
        if let Some(name) = &topics.group {
            group =
                subscribers.iter().find(|other| other.group_name() == Some(name)).and_then(|other| other.group.clone());
            if group.is_none() {
                self.groups_made += 1;
                group = Some(Rc::new(Group { name: name.clone(), number: self.groups_made, turns: Cell::new(0) }));
            }
        }
        subscribers.push(Subscriber { client, options: *options, group });
    }

    fn remove(&mut self, client: ClientId, topics: &SharedFilter) {
        self.recipients.clear();
        let group = topics.group.as_ref();
        self.subscribers
            .remove(&topics.filter, |subscriber| subscriber.client == client && subscriber.group_name() == group);
    }

    /// By client, each with its own subscriptions before its shared ones.
    pub(super) fn matching(&self, topic: &str) -> Vec<Subscriber> {
        let mut matched = Vec::new();
        self.subscribers.each_match(topic, |subscriber| matched.push(subscriber.clone()));
        matched.sort_by_key(Subscriber::rank);
        matched
    }

    pub(super) fn of_client_matching(&self, client: ClientId, topic: &str) -> Vec<Subscriber> {
        let mut matched = self.matching(topic);
        matched.retain(|subscriber| subscriber.client == client);
        matched
    }

    /// Where the message's recipients are, in the order of the clients' ids.
    #[inline]
    fn find_recipients(&mut self, message: &Message, clients: &[ClientState]) -> Range<usize> {
        self.recipients.find(message.body.topic_id, |all| list_recipients(&self.subscribers, message, clients, all))
    }
}

/// Says whether they are the same for every message on that topic.
fn list_recipients(
    subscribers: &Index<Subscriber>,
    message: &Message,
    clients: &[ClientState],
    recipients: &mut Vec<Recipient>,
) -> bool {
    let mut matched = Vec::new();
    subscribers.each_match(&message.body.topic, |subscriber| matched.push(subscriber.clone()));
    let is_fixed = matched.iter().all(|subscriber| !subscriber.options.no_local && subscriber.group.is_none());
    if !is_fixed {
        matched.retain(|subscriber| !subscriber.options.no_local || subscriber.client != message.sender);
        keep_one_of_each_group(&mut matched, |client| clients[client.0].peer.is_some());
    }
    let copy = |subscriber: &Subscriber| (subscriber.client, subscriber.group_number());
    matched.sort_unstable_by_key(Subscriber::rank);
    recipients.extend(matched.chunk_by(|a, b| copy(a) == copy(b)).map(Recipient::of));
    is_fixed
}

/// The members that are connected take turns.
fn keep_one_of_each_group(matched: &mut Vec<Subscriber>, is_connected: impl Fn(ClientId) -> bool) {
    let mut members: Vec<Subscriber> = matched.extract_if(.., |subscriber| subscriber.group.is_some()).collect();
    members.sort_by_key(|member| (member.group_number(), !is_connected(member.client)));
    for members in members.chunk_by(|a, b| a.group_number() == b.group_number()) {
        let connected = members.iter().filter(|member| is_connected(member.client)).count().max(1);
        let turn = members[0].group.as_ref().map_or(0, |group| group.turns.replace(group.turns.get() + 1));
        matched.push(members[turn % connected].clone());
    }
}

impl<'s> Broker<'s> {
    pub(super) fn subscribe(
        &mut self,
        peer: Peer,
        id: u16,
        subscriptions: Vec<Subscription>,
        cx: &mut BrokerContext<'_, 's>,
    ) -> Result<()> {
        let client = peer.client;
        let is_device = cx.registry.client(client).role == Role::Device;
        let (mut granted, mut deliveries) = (Vec::new(), Vec::new());
        for mut subscription in subscriptions {
            let stops = |rule: &Denial| {
                rule.applies(End::Received, cx.registry.client(client))
                    && rule.topics.covers(&subscription.topics.filter)
            };
            let (mut is_denied, mut external) = (self.denials.iter().any(stops), None);
            if !is_denied && let Some(proxy) = &mut self.proxy {
                match proxy.remote.subscribe(client, &subscription)? {
                    Some((qos, retained)) => (subscription.options.qos, external) = (qos, Some(retained)),
                    None => is_denied = true,
                }
            }
            let Subscription { topics, options } = &subscription;
            let qos = (!is_denied).then_some(options.qos);
            granted.push(qos);
            if !is_device || is_denied || self.reports_devices_subscriptions {
                cx.outputs.push(BrokerOutput::Subscribed { client, filter: topics.filter.clone(), qos });
            }
            let (false, Some(session)) = (is_denied, &mut self.clients[client.0].session) else { continue };
            let is_new = session.filters.add(topics);
            if !is_new {
                self.subscriptions.remove(client, topics);
            }
            self.subscriptions.add(client, &subscription);
            self.router.subscribe(client, &topics.filter)?;
            let wants_retained = match options.retain_handling {
                RetainHandling::Always => true,
                RetainHandling::IfNew => is_new,
                RetainHandling::Never => false,
            };
            if wants_retained && topics.group.is_none() {
                let retained = match external {
                    Some(bodies) => self.adopt_retained(&topics.filter, bodies, cx),
                    None => self.retained_on(&topics.filter, cx),
                };
                let recipient = Recipient::of(&[Subscriber { client, options: *options, group: None }]);
                deliveries.extend(retained.into_iter().map(|message| self.delivery(message, &recipient, true)));
            }
        }
        cx.outputs.push(BrokerOutput::Send(peer, ServerPacket::SubAck(id, granted)));
        // A device gets a retained message once, however many of its filters match.
        let mut given = FxHashSet::default();
        for delivery in deliveries {
            if !is_device || given.insert(delivery.message.id) {
                self.dispatch(client, delivery, true, cx);
            }
        }
        Ok(())
    }

    /// In the order of their topics.
    fn retained_on(&self, filter: &Filter, cx: &BrokerContext) -> Vec<Rc<Message>> {
        let start = filter.fixed_start();
        let near = self.retained.range(SmolStr::new(&start)..).take_while(|(topic, _)| topic.starts_with(&start));
        near.filter(|(topic, message)| filter.matches(topic) && !message.has_expired(cx.now))
            .map(|(_, message)| message.clone())
            .collect()
    }

    /// Takes in the retained messages of the user's broker, and numbers those that are new to the run.
    fn adopt_retained(
        &mut self,
        filter: &Filter,
        mut bodies: Vec<Publication>,
        cx: &mut BrokerContext,
    ) -> Vec<Rc<Message>> {
        bodies.sort_by(|a, b| a.topic.cmp(&b.topic));
        for message in self.retained_on(filter, cx) {
            if bodies.binary_search_by(|body| body.topic.cmp(&message.body.topic)).is_err() {
                cx.outputs.push(BrokerOutput::MaybeDenied { message, is_reported: false });
            }
        }
        let mut messages = Vec::new();
        for body in bodies {
            match self.retained.get(&body.topic) {
                Some(known) if known.body.payload.bytes() == body.payload.bytes() => messages.push(known.clone()),
                _ => {
                    let message = cx.registry.add_external_message(body, cx.now);
                    cx.outputs.push(BrokerOutput::Sent(message.clone()));
                    self.retained.insert(message.body.topic.clone(), message.clone());
                    messages.push(message);
                }
            }
        }
        messages
    }

    /// Returns whether there was such a subscription.
    pub(super) fn unsubscribe(&mut self, client: ClientId, topics: &SharedFilter) -> Result<bool> {
        let Some(session) = &mut self.clients[client.0].session else { return Ok(false) };
        if !session.filters.remove(topics) {
            return Ok(false);
        }
        self.subscriptions.remove(client, topics);
        if !session.filters.has(&topics.filter) {
            self.router.unsubscribe(client, &topics.filter)?;
        }
        Ok(true)
    }

    /// Whether the client has a subscription that takes in all of `filter`.
    pub(crate) fn is_subscribed(&self, client: ClientId, filter: &Filter) -> bool {
        self.session(client).is_some_and(|session| session.filters.iter().any(|own| own.filter.covers(filter)))
    }

    /// Takes messages through the router together, which is much faster than one at a time. Each is then to be
    /// handed to `route`, with its copies if there are any.
    pub(crate) fn carry(&mut self, messages: &[Rc<Message>]) -> Result<Vec<Copies>> {
        self.router.carry(messages)
    }

    /// Whether `route` would only output a `Transit` for each recipient. If so, the caller may save time with `fan_out`.
    pub(crate) fn routes_plainly(&self) -> bool {
        self.proxy.is_none() && self.denials.is_empty() && !self.has_router
    }

    /// As `route`, with each recipient's delivery handed to `carry`.
    #[inline]
    pub(crate) fn fan_out(&mut self, message: &Rc<Message>, mut carry: impl FnMut(ClientId, Delivery)) {
        self.note_retained(message);
        let place = self.subscriptions.find_recipients(message, &self.clients);
        for recipient in &self.subscriptions.recipients[place] {
            let retain = recipient.retain_flag(message);
            carry(recipient.client, self.delivery(message.clone(), recipient, retain));
        }
    }

    /// Dispatches a message to each of its recipients. Given the router's copies, each gets its own.
    pub(crate) fn route(
        &mut self,
        message: &Rc<Message>,
        is_original: bool,
        mut copies: Option<Copies>,
        cx: &mut BrokerContext<'_, 's>,
    ) -> Result<()> {
        if self.proxy.is_some() {
            return self.route_remotely(message, is_original, cx);
        }
        let body = &message.body;
        self.note_retained(message);
        let place = self.subscriptions.find_recipients(message, &self.clients);
        for same_client in self.subscriptions.recipients[place].chunk_by(|a, b| a.client == b.client) {
            let client = same_client[0].client;
            let own = match &mut copies {
                None => message.clone(),
                Some(copies) => {
                    let lost = || Diagnostic::rig(format!("the broker's router did not hand over {body}"));
                    let (topic, mut payload) = copies.remove(&client).ok_or_else(lost)?;
                    cx.registry.decode(&topic, &mut payload);
                    let body = Publication { topic, payload, properties: body.properties.clone(), ..*body };
                    Rc::new(Message { body, share: message.share.clone(), ..**message })
                }
            };
            for recipient in same_client {
                self.dispatch_to(recipient, own.clone(), is_original, cx);
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn note_retained(&mut self, message: &Rc<Message>) {
        let body = &message.body;
        if body.retain && body.payload.bytes().is_empty() {
            self.retained.remove(&body.topic);
        } else if body.retain {
            self.retained.insert(body.topic.clone(), message.clone());
        }
    }

    #[inline]
    pub(super) fn dispatch_to(
        &self,
        recipient: &Recipient,
        message: Rc<Message>,
        is_original: bool,
        cx: &mut BrokerContext<'_, 's>,
    ) {
        let retain = recipient.retain_flag(&message);
        self.dispatch(recipient.client, self.delivery(message, recipient, retain), is_original, cx);
    }

    #[inline]
    fn delivery(&self, message: Rc<Message>, recipient: &Recipient, retain: bool) -> Delivery {
        Delivery {
            qos: recipient.qos.min(message.body.qos),
            retain,
            subscription_ids: recipient.subscription_ids.clone(),
            session: self.clients[recipient.client.0].sessions_ended,
            message,
        }
    }

    fn dispatch(&self, client: ClientId, delivery: Delivery, is_original: bool, cx: &mut BrokerContext<'_, 's>) {
        if !denies(self.denials, End::Received, client, &delivery.message, cx) {
            cx.outputs.push(BrokerOutput::Carry(Transit::Outbound { client, delivery, is_original }));
        }
    }
}
