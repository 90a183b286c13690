//! The recent past, kept so that a failure can show the events that led to it and the fault that may be behind it.

use std::collections::VecDeque;
use std::rc::Rc;

use smol_str::SmolStr;

use crate::judge::{Clue, Finding, Hop, HopKind};
use crate::lang::{Time, shorten};
use crate::mqtt::{ClientId, ClientInfo, End, Event, EventKind, Harm, Message, Role};

const MESSAGES_KEPT: usize = 2048;
/// Members' devices may all speak at one instant, so with many members more are kept.
const KEPT_PER_MEMBER: usize = 16;
const MOST_KEPT: usize = 1 << 17;
const HARMS_KEPT: usize = 65_536;
/// For the messages, and as much again for the fault hits.
const BYTES_KEPT: usize = 48 << 20;
const MOST_ADDED: usize = 8;

/// The latest messages and fault hits.
pub(super) struct History {
    pub(super) is_wanted: bool,
    messages: Recent<()>,
    /// Each with the fault that did it.
    harms: Recent<(Harm, SmolStr)>,
    /// How many messages it has been told of.
    count: usize,
    /// The latest since the clock started.
    connections: VecDeque<ConnectionEvent>,
    /// The latest fault that acted on a connection or a program.
    outage: Option<(Time, SmolStr)>,
}

struct MessageEvent {
    at: Time,
    client: ClientId,
    end: End,
    message: Rc<Message>,
}

struct ConnectionEvent {
    client: ClientId,
    /// How many messages came before it.
    order: usize,
    hop: Hop,
}

/// The latest events, within a number and a size. Each may have something more to it.
struct Recent<T> {
    /// Old ones are let go many at a time, which is quicker. So it may have some too many, until `trim`.
    events: VecDeque<(MessageEvent, T)>,
    room: usize,
    bytes: usize,
}

impl MessageEvent {
    #[inline]
    fn of(event: &Event, end: End, message: &Rc<Message>) -> Self {
        Self { at: event.at, client: event.client.id, end, message: message.clone() }
    }

    /// In words, what a fault met on this leg of an HTTP request.
    fn part_of_exchange(&self, clients: &[Rc<ClientInfo>]) -> String {
        let (device, topic) = (clients[self.client.0].label(), shorten(&self.message.body.topic, 200));
        match self.end {
            End::Received => format!("the request {topic} to {device}"),
            End::Sent => format!("the answer from {device} to {topic}"),
        }
    }
}

impl<T> Recent<T> {
    const SLACK: usize = 64;

    fn new(room: usize) -> Self {
        Self { events: VecDeque::new(), room, bytes: 0 }
    }

    #[inline]
    fn keep(&mut self, event: MessageEvent, more: T) {
        if self.events.len() == self.room + Self::SLACK {
            self.trim();
        }
        self.bytes += event.message.footprint;
        self.events.push_back((event, more));
        if self.bytes > BYTES_KEPT {
            self.trim();
        }
    }

    /// The latest stays, however large it is.
    #[inline(never)]
    fn trim(&mut self) {
        let mut surplus = 0;
        for (oldest, _) in &self.events {
            if self.events.len() - surplus <= self.room && self.bytes <= BYTES_KEPT || surplus + 1 == self.events.len()
            {
                break;
            }
            self.bytes -= oldest.message.footprint;
            surplus += 1;
        }
        self.events.drain(..surplus);
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = &MessageEvent> + ExactSizeIterator {
        self.events.iter().map(|(event, _)| event)
    }
}

impl History {
    pub(super) fn new(members: usize) -> Self {
        let room = (members * KEPT_PER_MEMBER).clamp(MESSAGES_KEPT, MOST_KEPT);
        Self {
            is_wanted: true,
            messages: Recent::new(room),
            harms: Recent::new(HARMS_KEPT),
            count: 0,
            connections: VecDeque::new(),
            outage: None,
        }
    }

    #[inline(always)]
    pub(super) fn note(&mut self, event: &Event) {
        match event.kind {
            _ if !self.is_wanted => {}
            EventKind::Message(End::Received, _) if event.client.role == Role::Guest => {}
            EventKind::Message(end, message) => self.note_message(MessageEvent::of(event, end, message)),
            EventKind::Shown { .. } => {}
            _ => self.note_disturbance(event),
        }
    }

    #[inline(always)]
    fn note_message(&mut self, seen: MessageEvent) {
        self.count += 1;
        self.messages.keep(seen, ());
    }

    fn note_disturbance(&mut self, event: &Event) {
        match event.kind {
            EventKind::Outage { fault, begins: true } | EventKind::Withheld { fault, .. } => {
                self.outage = Some((event.at, fault.into()))
            }
            EventKind::Connected { .. } if event.at > Time::ZERO => self.note_connection(event, HopKind::Connected),
            EventKind::Disconnected(_) => self.note_connection(event, HopKind::Disconnected),
            EventKind::Harmed { end, message, harm, fault } => {
                let same = self.harms.events.back().map(|(_, (_, last))| last).filter(|last| *last == fault).cloned();
                self.harms.keep(MessageEvent::of(event, end, message), (harm, same.unwrap_or_else(|| fault.into())));
            }
            _ => {}
        }
    }

    fn note_connection(&mut self, event: &Event, kind: HopKind) {
        if self.connections.len() == self.messages.room {
            self.connections.pop_front();
        }
        let (client, text) = (event.client.label().clone(), event.to_string());
        let hop = Hop { at: event.at, client, kind, text, harm: None, is_concerned: false, is_http: false };
        self.connections.push_back(ConnectionEvent { client: event.client.id, order: self.count, hop });
    }

    pub(super) fn explain(&mut self, finding: &mut Finding, clients: &[Rc<ClientInfo>]) {
        self.messages.trim();
        self.harms.trim();
        self.add_events(finding, clients);
        finding.cause = self.cause(finding, clients);
        finding.hops = self.hops(finding, clients);
    }

    /// The traffic around a failure: that of its chains and devices, and the latest of the rest.
    fn hops(&self, finding: &Finding, clients: &[Rc<ClientInfo>]) -> Vec<Hop> {
        let concerns = |seen: &MessageEvent| {
            finding.chains.contains(&seen.message.chain) || finding.devices.contains(&seen.client)
        };
        let latest = |wanted: bool, most| {
            self.messages.iter().enumerate().rev().filter(move |(_, seen)| concerns(seen) == wanted).take(most)
        };
        let mut shown: Vec<_> = latest(true, 12).chain(latest(false, 6)).collect();
        shown.sort_by_key(|(order, _)| *order);
        let hop = |seen: &MessageEvent, harm: Option<Harm>| Hop {
            at: seen.at,
            client: clients[seen.client.0].label().clone(),
            kind: if seen.end == End::Sent { HopKind::Sent } else { HopKind::Received },
            text: seen.message.body.to_string(),
            harm: harm.map(|harm| harm.word().into()),
            is_concerned: concerns(seen),
            is_http: seen.message.body.is_request(),
        };
        let involved: Vec<ClientId> =
            shown.iter().filter(|(_, seen)| concerns(seen)).map(|(_, seen)| seen.client).collect();
        let mut connections = self.connections_of(&[&finding.devices[..], &involved].concat()).into_iter().peekable();
        let forgotten = self.count - self.messages.events.len();
        let mut hops = Vec::new();
        for (position, seen) in shown {
            while let Some((_, earlier)) = connections.next_if(|(order, _)| *order <= forgotten + position) {
                hops.push(earlier);
            }
            hops.push(hop(seen, None));
            let harms = self
                .harms
                .events
                .iter()
                .filter(|(harmed, ..)| seen.end == End::Sent && harmed.message.id == seen.message.id);
            hops.extend(harms.take(3).map(|(harmed, (harm, _))| hop(harmed, Some(*harm))));
        }
        hops.extend(connections.map(|(_, later)| later));
        hops.sort_by_key(|hop| hop.at);
        hops
    }

    /// The latest connects and disconnects of these clients, and a few of others', each with its `order`.
    fn connections_of(&self, involved: &[ClientId]) -> Vec<(usize, Hop)> {
        let (mut own, mut others) = (0, 0);
        let mut shown = Vec::new();
        for ConnectionEvent { client, order, hop } in self.connections.iter().rev() {
            let is_concerned = involved.contains(client);
            let (count, most) = if is_concerned { (&mut own, 6) } else { (&mut others, 4) };
            if *count < most {
                *count += 1;
                shown.push((*order, Hop { is_concerned, ..hop.clone() }));
            }
        }
        shown.reverse();
        shown
    }

    /// For a monitor, the answers that did come. For a test, the last that its devices heard.
    fn add_events(&self, finding: &mut Finding, clients: &[Rc<ClientInfo>]) {
        let clue = |seen: &MessageEvent| {
            let (client, kind) = (&clients[seen.client.0], EventKind::Message(seen.end, &seen.message));
            Clue { at: seen.at, text: Event { at: seen.at, client, kind }.to_string() }
        };
        let is_in_chain = |seen: &&MessageEvent| finding.chains.contains(&seen.message.chain);
        let is_heard = |seen: &&MessageEvent| seen.end == End::Received && finding.devices.contains(&seen.client);
        let heard = self.messages.iter().rev().filter(|seen| is_heard(seen) && !is_in_chain(seen));
        let mut clues: Vec<Clue> = heard.take(2).map(clue).collect();
        clues.reverse();
        clues.extend(self.messages.iter().filter(is_in_chain).take(MOST_ADDED).map(clue));
        if finding.is_about_requests {
            clues.extend(self.requests(finding, clients));
            clues.sort_by_key(|clue| clue.at);
        }
        // The judge's own lines keep their order, each after the events that it does not repeat.
        let mut merged = Vec::new();
        for own in std::mem::take(&mut finding.evidence) {
            let earlier = clues.iter().take_while(|clue| clue.at <= own.at).count();
            let upto = clues.iter().position(|clue| *clue == own).map_or(earlier, |at| at + 1);
            merged.extend(clues.drain(..upto));
            if !merged.contains(&own) {
                merged.push(own);
            }
        }
        merged.extend(clues);
        merged.sort_by_key(|clue| clue.at);
        finding.evidence = merged;
    }

    /// What became of the first HTTP requests since the evidence begins. No chain leads to them through a program.
    fn requests(&self, finding: &Finding, clients: &[Rc<ClientInfo>]) -> Vec<Clue> {
        let since = finding.evidence.first().map_or(finding.at, |clue| clue.at);
        let is_wanted = |seen: &MessageEvent| {
            seen.at >= since && seen.message.body.is_request() && !finding.chains.contains(&seen.message.chain)
        };
        let passed = self.messages.iter().map(|seen| (seen, EventKind::Message(seen.end, &seen.message)));
        let harmed = self.harms.events.iter().map(|(seen, (harm, fault))| {
            (seen, EventKind::Harmed { end: seen.end, message: &seen.message, harm: *harm, fault })
        });
        let mut events: Vec<_> = passed.chain(harmed).filter(|(seen, _)| is_wanted(seen)).collect();
        // A request is made, meets faults, is handled, and then its answer meets faults.
        events.sort_by_key(|(seen, kind)| {
            (seen.at, seen.message.id, seen.message.body.status().is_some(), matches!(kind, EventKind::Harmed { .. }))
        });
        let clue = |(seen, kind): &(&MessageEvent, EventKind)| Clue {
            at: seen.at,
            text: Event { at: seen.at, client: &clients[seen.client.0], kind: *kind }.to_string(),
        };
        events.iter().take(MOST_ADDED).map(clue).collect()
    }

    fn cause(&self, finding: &Finding, clients: &[Rc<ClientInfo>]) -> Option<String> {
        let latest =
            |concerns: &dyn Fn(&MessageEvent) -> bool| self.harms.events.iter().rev().find(|(seen, ..)| concerns(seen));
        if let Some((seen, (harm, fault))) = latest(&|seen| finding.chains.contains(&seen.message.chain)) {
            let is_only_witness = finding.chains == [seen.message.id];
            let which = if seen.message.body.is_request() {
                seen.part_of_exchange(clients)
            } else if is_only_witness {
                "that message".into()
            } else {
                format!("the message on {}", seen.message.body.topic)
            };
            return Some(format!("{which} was {} by `{fault}`", harm.word()));
        }
        if let Some((at, fault)) =
            self.outage.as_ref().filter(|(at, _)| self.harms.events.back().is_none_or(|(harmed, ..)| harmed.at <= *at))
        {
            return Some(format!("at {at} there was `{fault}`"));
        }
        let topic = finding.chains.iter().find_map(|chain| self.messages.iter().find(|seen| seen.message.id == *chain));
        // Members of different fleets that have the same number usually belong together.
        let position =
            |id: ClientId| clients[id.0].name.strip_prefix(clients[id.0].kind.as_str()).filter(|rest| !rest.is_empty());
        let positions: Vec<&str> = finding.devices.iter().filter_map(|id| position(*id)).take(MOST_ADDED).collect();
        let (seen, (harm, fault)) = latest(&|seen| finding.devices.contains(&seen.client))
            .or_else(|| latest(&|seen| topic.is_some_and(|first| first.message.body.topic == seen.message.body.topic)))
            .or_else(|| latest(&|seen| position(seen.client).is_some_and(|at| positions.contains(&at))))
            .or(self.harms.events.back())?;
        if seen.message.body.is_request() {
            return Some(format!(
                "at {}, {} was {} by `{fault}`",
                seen.at,
                seen.part_of_exchange(clients),
                harm.word()
            ));
        }
        let leg = format!("{} {}", seen.end.preposition(), clients[seen.client.0].label());
        Some(format!("at {}, a message {leg} on {} was {} by `{fault}`", seen.at, seen.message.body.topic, harm.word()))
    }
}
