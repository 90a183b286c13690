//! Bounded response: each trigger opens an obligation, which an answer must settle in time.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Desk, Kept, Seen, Sighting, Watch};
use crate::expr::Stuck;
use crate::judge::Finding;
use crate::text::counted;
use crate::time::{Duration, Time};
use crate::topic::Captures;
use crate::trace::Role;

#[derive(Clone, Debug)]
pub(super) struct Response {
    pub(super) when: Sighting,
    pub(super) then: Sighting,
    /// Any of these cancels the obligations that it matches.
    pub(super) unless: Vec<Sighting>,
    pub(super) within: Duration,
    pub(super) not_before: Duration,
    pub(super) one_to_one: bool,
}

pub(super) struct Obligations<'s> {
    response: &'s Response,
    /// In the order they opened, which is that of their deadlines. The first is never a gap.
    open: VecDeque<Option<Obligation>>,
    /// The serial number of the first.
    first: u64,
    count: usize,
    /// For `then`, and next for each `unless`.
    awaited: Vec<Awaited<'s>>,
    slowest: Duration,
    cancelled: u64,
}

struct Obligation {
    trigger: Kept,
    /// One for each of `awaited`.
    keys: SmallVec<[SmolStr; 1]>,
    /// Something came that may have been its answer.
    in_doubt: bool,
}

/// The open obligations that wait for one event, found by what that event's topic must hold.
struct Awaited<'s> {
    event: &'s Sighting,
    /// With no wildcards the key is the whole topic, so a computed part may span levels.
    is_exact: bool,
    serials: FxHashMap<SmolStr, SmallVec<[u64; 2]>>,
}

impl Response {
    pub(super) fn watch(&self) -> Obligations<'_> {
        let events = [&self.then].into_iter().chain(&self.unless);
        let awaited = events.map(|event| Awaited {
            event,
            is_exact: !event.pattern.has_wildcards(),
            serials: FxHashMap::default(),
        });
        Obligations {
            response: self,
            open: VecDeque::new(),
            first: 0,
            count: 0,
            awaited: awaited.collect(),
            slowest: Duration::ZERO,
            cancelled: 0,
        }
    }
}

impl Awaited<'_> {
    fn key(&self, at: Time, desk: &Desk) -> Result<SmolStr, Stuck> {
        let (pattern, env) = (&self.event.pattern, &mut desk.env(at));
        if self.is_exact { pattern.render(env) } else { pattern.key(env) }
    }

    /// The obligations that this message may be for, oldest first, and its captures.
    fn candidates<'a>(&self, seen: Seen<'a>) -> Option<(SmallVec<[u64; 2]>, Captures<'a>)> {
        let topic = &seen.message.body.topic;
        if self.serials.is_empty() || !self.event.is_at(seen) {
            return None;
        }
        if self.is_exact {
            return Some((self.serials.get(topic)?.clone(), Captures::new()));
        }
        let captures = self.event.captures(seen)?;
        Some((self.serials.get(&self.event.pattern.key_of(topic))?.clone(), captures))
    }

    fn forget(&mut self, key: SmolStr, serial: u64) {
        if let std::collections::hash_map::Entry::Occupied(mut entry) = self.serials.entry(key) {
            if let Ok(at) = entry.get().binary_search(&serial) {
                entry.get_mut().remove(at);
            }
            if entry.get().is_empty() {
                entry.remove();
            }
        }
    }
}

impl Obligations<'_> {
    fn get(&mut self, serial: u64) -> &mut Obligation {
        self.open[(serial - self.first) as usize].as_mut().expect("only open obligations are awaited")
    }

    fn take(&mut self, serial: u64) -> Option<(Kept, bool)> {
        let Obligation { trigger, keys, in_doubt } = self.open[(serial - self.first) as usize].take()?;
        self.awaited.iter_mut().zip(keys).for_each(|(awaited, key)| awaited.forget(key, serial));
        self.count -= 1;
        while self.open.front().is_some_and(Option::is_none) {
            self.open.pop_front();
            self.first += 1;
        }
        Some((trigger, in_doubt))
    }

    /// Whether `event`'s conditions hold of this message for that obligation.
    fn concerns(&mut self, serial: u64, event: &Sighting, seen: Seen, captures: &[&str], desk: &mut Desk) -> bool {
        let when = &self.response.when;
        let obligation = self.get(serial);
        if event.is_conditional() {
            when.set_trigger(obligation.trigger.seen(), desk);
        }
        let admitted = event.admits(seen, captures, desk);
        obligation.in_doubt |= admitted.is_none();
        admitted == Some(true)
    }

    fn answer(&mut self, seen: Seen, desk: &mut Desk) {
        let response = self.response;
        let Some((serials, captures)) = self.awaited[0].candidates(seen) else { return };
        let mut settled = false;
        for serial in serials {
            if !self.concerns(serial, &response.then, seen, &captures, desk) {
                continue;
            }
            let trigger = &self.get(serial).trigger;
            let taken = seen.at - trigger.at;
            if desk.met_itself(&trigger.message, seen.message) {
                return;
            }
            if taken < response.not_before {
                // An answer that an older obligation was ready for says nothing of a newer one.
                if let Some((trigger, _)) = (!settled).then(|| self.take(serial)).flatten() {
                    let reason = || format!("answered after {taken}, which is sooner than {}", response.not_before);
                    desk.untimely(seen.at.before(response.not_before), seen.at, || {
                        Finding::new(seen.at, reason()).witness(trigger.seen()).witness(seen)
                    });
                }
                return;
            }
            // An outside client's message is stamped when the rig reads it, which after a stall is too late.
            let is_outside = trigger.client.as_ref().is_some_and(|client| client.role != Role::Device);
            if let Some(lag) =
                desk.stalls.ending_at(trigger.at).filter(|lag| is_outside && taken + *lag > response.within)
            {
                let finding =
                    Finding::new(seen.at, format!("answered after {taken}")).witness(trigger.seen()).witness(seen);
                desk.first_doubt.get_or_insert(finding.unvouched(lag));
            }
            self.take(serial);
            self.slowest = self.slowest.max(taken);
            desk.checked += 1;
            settled = true;
            if response.one_to_one {
                return;
            }
        }
    }

    fn cancel(&mut self, seen: Seen, desk: &mut Desk) {
        for (at, event) in self.response.unless.iter().enumerate() {
            let Some((serials, captures)) = self.awaited[at + 1].candidates(seen) else { continue };
            for serial in serials {
                if self.concerns(serial, event, seen, &captures, desk)
                    && !desk.met_itself(&self.get(serial).trigger.message, seen.message)
                {
                    self.take(serial);
                    self.cancelled += 1;
                }
            }
        }
    }

    fn oblige(&mut self, seen: Seen, desk: &mut Desk) {
        let Some((captures, Some(true))) = self.response.when.spot(seen, desk) else { return };
        Sighting::set_trigger_with(seen, &captures, desk);
        let keys: SmallVec<[SmolStr; 1]> = match self.awaited.iter().map(|awaited| awaited.key(seen.at, desk)).collect()
        {
            Ok(keys) => keys,
            Err(stuck) => return desk.doubt(seen, &stuck),
        };
        let serial = self.first + self.open.len() as u64;
        for (awaited, key) in self.awaited.iter_mut().zip(&keys) {
            awaited.serials.entry(key.clone()).or_default().push(serial);
        }
        self.open.push_back(Some(Obligation { trigger: seen.keep(), keys, in_doubt: false }));
        self.count += 1;
    }
}

impl Watch for Obligations<'_> {
    /// The trigger comes last, so that one event can close an obligation and open the next.
    fn see(&mut self, seen: Seen, desk: &mut Desk) {
        self.answer(seen, desk);
        self.cancel(seen, desk);
        self.oblige(seen, desk);
    }

    fn close(&mut self, now: Time, desk: &mut Desk) {
        let Response { when, then, within, .. } = self.response;
        while let Some(deadline) = self.next_deadline().filter(|deadline| *deadline <= now) {
            let Some((trigger, false)) = self.take(self.first) else { continue };
            let missing = desk.first_violation.is_none().then(|| {
                when.set_trigger(trigger.seen(), desk);
                format!("nothing {}", then.describe(desk))
            });
            let missing = missing.unwrap_or_default();
            desk.untimely(trigger.at, deadline, || {
                Finding::new(deadline, format!("{missing} within {within}"))
                    .witness(trigger.seen())
                    .clue(deadline, missing)
            });
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        Some(self.open.front()?.as_ref()?.trigger.at + self.response.within)
    }

    fn pending(&self) -> usize {
        self.count
    }

    fn summary(&self, checked: u64) -> String {
        let cancelled = if self.cancelled > 0 { format!("; {} cancelled", self.cancelled) } else { String::new() };
        match checked {
            0 if self.count == 0 && self.cancelled == 0 => {
                format!("never triggered: nothing {}", self.response.when.describe_any())
            }
            0 => format!("none answered{cancelled}"),
            _ => format!(
                "{} answered in time, the slowest after {}{cancelled}",
                counted(checked, "trigger"),
                self.slowest
            ),
        }
    }
}
