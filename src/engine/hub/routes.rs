//! Subscriptions and retained messages: who gets what, and on which terms.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Hub;
use crate::engine::Turn;
use crate::engine::packet::{Delivery, Down, Retained, Share, Subscription, Terms};
use crate::lang::topic::Index;
use crate::lang::{Filter, Result};
use crate::mqtt::{ClientId, End, EventKind, Message, Publication, Role};

/// How many topics and subscribers are remembered: so many, and so many more for each client.
const MOST_KNOWN: (usize, usize) = (8192, 8);

#[derive(Default)]
pub(super) struct Routes {
    subscribers: Index<Subscriber>,
    /// Each shared subscription, with how many messages it has had.
    groups: Vec<(Share, usize)>,
    pub(super) retained: BTreeMap<SmolStr, Rc<Message>>,
    /// Who got each topic since the subscriptions last changed.
    known: FxHashMap<SmolStr, Rc<[Subscriber]>>,
    known_entries: usize,
}

#[derive(Clone, Copy)]
struct Subscriber {
    client: ClientId,
    terms: Terms,
    group: Option<usize>,
}

impl Routes {
    fn group(&mut self, share: &Share) -> Option<usize> {
        share.group.as_ref()?;
        self.groups.iter().position(|(known, _)| known == share).or_else(|| {
            self.groups.push((share.clone(), 0));
            Some(self.groups.len() - 1)
        })
    }

    fn forget(&mut self) {
        if self.known_entries > 0 {
            (self.known, self.known_entries) = Default::default();
        }
    }

    /// Each once, in the order they were declared, on the best terms that it has.
    fn recipients(&mut self, message: &Message, ports: &[super::Port]) -> Rc<[Subscriber]> {
        let topic = &message.body.topic;
        if let Some(known) = self.known.get(topic) {
            return known.clone();
        }
        let mut matched = Vec::new();
        self.subscribers.each_match(topic, |subscriber| matched.push(*subscriber));
        let is_steady = matched.iter().all(|subscriber| !subscriber.terms.skips_own && subscriber.group.is_none());
        if !is_steady {
            matched.retain(|subscriber| !subscriber.terms.skips_own || subscriber.client != message.sender);
            self.share_out(&mut matched, |client| ports[client.0].peer.is_some());
        }
        matched.sort_unstable_by_key(|subscriber| (subscriber.client, std::cmp::Reverse(subscriber.terms.qos)));
        matched.dedup_by_key(|subscriber| subscriber.client);
        let recipients: Rc<[Subscriber]> = matched.into();
        if is_steady && self.known_entries < MOST_KNOWN.0 + MOST_KNOWN.1 * ports.len() {
            self.known_entries += 1 + topic.len() / 64 + recipients.len();
            self.known.insert(topic.clone(), recipients.clone());
        }
        recipients
    }

    fn remove(&mut self, client: ClientId, share: &Share) {
        self.forget();
        let group = self.group(share);
        self.subscribers
            .entries(&share.filter)
            .retain(|subscriber| (subscriber.client, subscriber.group) != (client, group));
    }

    /// Of each group's members keeps one, taking in turn those that are connected.
    fn share_out(&mut self, matched: &mut Vec<Subscriber>, is_connected: impl Fn(ClientId) -> bool) {
        let mut members: Vec<Subscriber> = matched.extract_if(.., |subscriber| subscriber.group.is_some()).collect();
        members.sort_by_key(|member| (member.group, !is_connected(member.client)));
        for group in members.chunk_by(|a, b| a.group == b.group) {
            let present = group.iter().filter(|member| is_connected(member.client)).count().max(1);
            let turns = &mut self.groups[group[0].group.unwrap_or_default()].1;
            matched.push(group[*turns % present]);
            *turns += 1;
        }
    }
}

impl Hub<'_> {
    pub(super) fn subscribe(
        &mut self,
        client: ClientId,
        id: u16,
        subscriptions: Vec<Subscription>,
        turn: &mut Turn,
    ) -> Result<()> {
        let who = turn.client(client);
        let (mut granted, mut deliveries) = (Vec::new(), Vec::new());
        for Subscription { share, terms, retained } in subscriptions {
            let is_denied = self
                .denials
                .iter()
                .any(|denial| denial.applies(End::Received, &who) && denial.topics.covers(&share.filter));
            granted.push((!is_denied).then_some(terms.qos));
            if who.role != Role::Device || is_denied {
                turn.tell(client, EventKind::Subscribed { filter: &share.filter.to_string(), is_denied })?;
            }
            let Some(session) = self.ports[client.0].session.as_mut().filter(|_| !is_denied) else { continue };
            let is_new = !session.shares.contains(&share);
            if is_new {
                session.shares.push(share.clone())
            } else {
                self.routes.remove(client, &share)
            }
            let group = self.routes.group(&share);
            self.routes.forget();
            self.routes.subscribers.entries(&share.filter).push(Subscriber { client, terms, group });
            let brokers_own = self.bus.subscribe(client, &share.filter)?;
            if group.is_none() && (retained == Retained::Always || retained == Retained::IfNew && is_new) {
                let delivery = |message: Rc<Message>| Delivery {
                    qos: terms.qos.min(message.body.qos),
                    retain: true,
                    tag: terms.tag,
                    message,
                };
                deliveries.extend(self.retained(&share.filter, brokers_own, turn)?.into_iter().map(delivery));
            }
        }
        self.down(client, Down::Subscribed(id, granted), turn)?;
        let mut given = rustc_hash::FxHashSet::default();
        deliveries.retain(|delivery| who.role != Role::Device || given.insert(delivery.message.id));
        deliveries.into_iter().try_for_each(|delivery| self.dispatch(client, delivery, true, turn))
    }

    /// In the order of their topics.
    fn retained(
        &mut self,
        filter: &Filter,
        brokers_own: Option<Vec<Publication>>,
        turn: &mut Turn,
    ) -> Result<Vec<Rc<Message>>> {
        let Some(mut bodies) = brokers_own else {
            let start = filter.fixed_start();
            let near =
                self.routes.retained.range(SmolStr::new(&start)..).take_while(|(topic, _)| topic.starts_with(&start));
            return Ok(near
                .filter(|(topic, message)| filter.matches(topic) && !message.has_expired(turn.now()))
                .map(|(_, message)| message.clone())
                .collect());
        };
        bodies.sort_by(|a, b| a.topic.cmp(&b.topic));
        let mut messages = Vec::new();
        for body in bodies {
            let known = self
                .routes
                .retained
                .get(&body.topic)
                .filter(|known| known.body.payload.bytes() == body.payload.bytes())
                .cloned();
            let message = known.map_or_else(|| self.record_overheard(body, turn), Ok)?;
            self.routes.retained.insert(message.body.topic.clone(), message.clone());
            messages.push(message);
        }
        Ok(messages)
    }

    /// Whether there was such a subscription.
    pub(super) fn unsubscribe(&mut self, client: ClientId, share: &Share) -> Result<bool> {
        let Some(session) = &mut self.ports[client.0].session else { return Ok(false) };
        let Some(at) = session.shares.iter().position(|known| known == share) else { return Ok(false) };
        session.shares.remove(at);
        self.routes.remove(client, share);
        if session.shares.iter().all(|other| other.filter != share.filter) {
            self.bus.unsubscribe(client, &share.filter)?;
        }
        Ok(true)
    }

    /// Whether a connected client has a subscription that takes in all of `filter`.
    pub(in crate::engine) fn is_subscribed(&self, client: ClientId, filter: &Filter) -> bool {
        let session = self.ports[client.0].session.as_ref().filter(|_| self.is_connected(client));
        session.is_some_and(|session| session.shares.iter().any(|share| share.filter.covers(filter)))
    }

    /// Hands a message that has passed the bus to each subscriber once, in the order they were declared.
    pub(super) fn route(&mut self, message: &Rc<Message>, original: bool, turn: &mut Turn) -> Result<()> {
        let body = &message.body;
        match body.retain {
            true if body.payload.bytes().is_empty() => drop(self.routes.retained.remove(&body.topic)),
            true => drop(self.routes.retained.insert(body.topic.clone(), message.clone())),
            false => {}
        }
        for &Subscriber { client, terms, .. } in self.routes.recipients(message, &self.ports).iter() {
            let (qos, retain) = (terms.qos.min(body.qos), body.retain && terms.keeps_retain_flag);
            self.dispatch(client, Delivery { message: message.clone(), qos, retain, tag: terms.tag }, original, turn)?;
        }
        Ok(())
    }
}
