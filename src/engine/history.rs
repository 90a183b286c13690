//! The recent past, kept so that a failure can show the events that led to it and the fault that may be behind it.

use std::collections::VecDeque;
use std::rc::Rc;

use smol_str::SmolStr;

use crate::judge::{Clue, Finding, Hop};
use crate::lang::Time;
use crate::mqtt::{ClientId, ClientInfo, End, Event, EventKind, Harm, Message, Role};

const MESSAGES_KEPT: usize = 2048;
/// So many for each member, whose devices may all speak at one instant, up to so many in all.
const MEMBERS_MESSAGES_KEPT: (usize, usize) = (16, 1 << 17);
const HARMS_KEPT: usize = 65_536;
const MOST_ADDED: usize = 8;

pub(super) struct History {
    pub(super) is_wanted: bool,
    messages: VecDeque<Passage>,
    room: usize,
    harms: VecDeque<(Passage, Harm, SmolStr)>,
    /// The latest fault that acted on a connection or a program.
    outage: Option<(Time, SmolStr)>,
}

struct Passage {
    at: Time,
    client: ClientId,
    end: End,
    message: Rc<Message>,
}

fn keep<T>(ring: &mut VecDeque<T>, room: usize, item: T) {
    if ring.len() == room {
        ring.pop_front();
    }
    ring.push_back(item);
}

impl History {
    pub(super) fn new(members: usize) -> Self {
        let room = (members * MEMBERS_MESSAGES_KEPT.0).clamp(MESSAGES_KEPT, MEMBERS_MESSAGES_KEPT.1);
        Self { is_wanted: true, room, messages: VecDeque::new(), harms: VecDeque::new(), outage: None }
    }

    pub(super) fn note(&mut self, event: &Event) {
        let passage = |end, message: &Rc<Message>| Passage {
            at: event.at,
            client: event.client.id,
            end,
            message: message.clone(),
        };
        match event.kind {
            _ if !self.is_wanted => {}
            EventKind::Message(End::Received, _) if event.client.role == Role::Guest => {}
            EventKind::Outage { fault, begins: true } | EventKind::Withheld { fault, .. } => {
                self.outage = Some((event.at, fault.into()))
            }
            EventKind::Message(end, message) => keep(&mut self.messages, self.room, passage(end, message)),
            EventKind::Harmed { end, message, harm, fault } => {
                let same = self.harms.back().map(|(.., last)| last).filter(|last| *last == fault).cloned();
                keep(&mut self.harms, HARMS_KEPT, (passage(end, message), harm, same.unwrap_or_else(|| fault.into())));
            }
            _ => {}
        }
    }

    pub(super) fn explain(&self, finding: &mut Finding, clients: &[Rc<ClientInfo>]) {
        self.add_events(finding, clients);
        finding.cause = self.cause(finding, clients);
        finding.hops = self.hops(finding, clients);
    }

    /// The traffic around a failure: that of its chains and devices, and the latest of the rest.
    fn hops(&self, finding: &Finding, clients: &[Rc<ClientInfo>]) -> Vec<Hop> {
        let concerns = |passage: &Passage| {
            finding.chains.contains(&passage.message.chain) || finding.devices.contains(&passage.client)
        };
        let latest = |wanted: bool, most| {
            self.messages.iter().enumerate().rev().filter(move |(_, passage)| concerns(passage) == wanted).take(most)
        };
        let mut passages: Vec<_> = latest(true, 12).chain(latest(false, 6)).collect();
        passages.sort_by_key(|(order, _)| *order);
        let hop = |passage: &Passage, harm| Hop {
            at: passage.at,
            client: clients[passage.client.0].label().clone(),
            end: passage.end,
            text: passage.message.body.to_string(),
            harm,
            is_concerned: concerns(passage),
        };
        let mut hops = Vec::new();
        for (_, passage) in passages {
            hops.push(hop(passage, None));
            let harms = self
                .harms
                .iter()
                .filter(|(harmed, ..)| passage.end == End::Sent && harmed.message.id == passage.message.id);
            hops.extend(harms.take(3).map(|(harmed, harm, _)| hop(harmed, Some(*harm))));
        }
        hops.sort_by_key(|hop| hop.at);
        hops
    }

    /// For a monitor, the answers that did come. For a test, the last that its devices heard.
    fn add_events(&self, finding: &mut Finding, clients: &[Rc<ClientInfo>]) {
        let clue = |passage: &Passage| {
            let event = Event {
                at: passage.at,
                client: &clients[passage.client.0],
                kind: EventKind::Message(passage.end, &passage.message),
            };
            Clue { at: passage.at, text: event.to_string() }
        };
        let in_chain =
            self.messages.iter().filter(|passage| finding.chains.contains(&passage.message.chain)).take(MOST_ADDED);
        let heard = self
            .messages
            .iter()
            .rev()
            .filter(|passage| passage.end == End::Received && finding.devices.contains(&passage.client))
            .filter(|passage| !finding.chains.contains(&passage.message.chain));
        let mut clues: Vec<Clue> = heard.take(2).map(clue).collect();
        clues.reverse();
        clues.extend(in_chain.map(clue));
        // The judge's own lines keep their order, each after the events that it does not repeat.
        let mut merged = Vec::new();
        for own in std::mem::take(&mut finding.evidence) {
            let upto = clues
                .iter()
                .position(|clue| *clue == own)
                .map_or_else(|| clues.iter().take_while(|clue| clue.at <= own.at).count(), |at| at + 1);
            merged.extend(clues.drain(..upto));
            if !merged.contains(&own) {
                merged.push(own);
            }
        }
        merged.extend(clues);
        merged.sort_by_key(|clue| clue.at);
        finding.evidence = merged;
    }

    fn cause(&self, finding: &Finding, clients: &[Rc<ClientInfo>]) -> Option<String> {
        let latest =
            |concerns: &dyn Fn(&Passage) -> bool| self.harms.iter().rev().find(|(passage, ..)| concerns(passage));
        if let Some((passage, harm, fault)) = latest(&|passage| finding.chains.contains(&passage.message.chain)) {
            let is_only_witness = finding.chains == [passage.message.id];
            let which = if is_only_witness {
                "that message".into()
            } else {
                format!("the message on {}", passage.message.body.topic)
            };
            return Some(format!("{which} was {} by `{fault}`", harm.word()));
        }
        if let Some((at, fault)) =
            self.outage.as_ref().filter(|(at, _)| self.harms.back().is_none_or(|(harmed, ..)| harmed.at <= *at))
        {
            return Some(format!("at {at} there was `{fault}`"));
        }
        let topic =
            finding.chains.iter().find_map(|chain| self.messages.iter().find(|passage| passage.message.id == *chain));
        // Members of different fleets that have the same number usually belong together.
        let position =
            |id: ClientId| clients[id.0].name.strip_prefix(clients[id.0].kind.as_str()).filter(|rest| !rest.is_empty());
        let positions: Vec<&str> = finding.devices.iter().filter_map(|id| position(*id)).take(MOST_ADDED).collect();
        let (passage, harm, fault) = latest(&|passage| finding.devices.contains(&passage.client))
            .or_else(|| {
                latest(&|passage| topic.is_some_and(|first| first.message.body.topic == passage.message.body.topic))
            })
            .or_else(|| latest(&|passage| position(passage.client).is_some_and(|at| positions.contains(&at))))
            .or(self.harms.back())?;
        let leg = format!("{} {}", passage.end.preposition(), clients[passage.client.0].label());
        Some(format!(
            "at {}, a message {leg} on {} was {} by `{fault}`",
            passage.at,
            passage.message.body.topic,
            harm.word()
        ))
    }
}
