//! Precedence: an event may happen only if another has happened before it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{EventPattern, MonitorContext, Observation, OwnedObservation, PropertyChecker};
use crate::judge::Finding;
use crate::lang::{Duration, Time, counted};

/// The most earlier events kept for one key, so that memory does not grow with the run.
const MOST_KEPT: usize = 10_000;

/// `when:` with `preceded_by:`.
#[derive(Clone, Debug)]
pub(super) struct Precedence {
    pub(super) when: EventPattern,
    pub(super) before: EventPattern,
    pub(super) within: Option<Duration>,
    /// Each earlier event allows only one later one.
    pub(super) one_to_one: bool,
}

pub(super) struct PrecedenceChecker<'s> {
    precedence: &'s Precedence,
    /// Whether an earlier event can be judged only once the later one is known.
    depends_on_later: bool,
    pasts: FxHashMap<SmolStr, Past>,
}

#[derive(Default)]
struct Past {
    events: VecDeque<OwnedObservation>,
    /// Some were let go for lack of room, or could not be judged.
    is_partial: bool,
}

impl Precedence {
    pub(super) fn checker(&self) -> PrecedenceChecker<'_> {
        let depends_on_later = self.before.reads_first_locals(self.when.trigger_locals());
        PrecedenceChecker { precedence: self, depends_on_later, pasts: FxHashMap::default() }
    }

    fn forget_old(&self, past: &mut Past, now: Time) {
        while self.within.is_some_and(|within| past.events.front().is_some_and(|event| event.at + within < now)) {
            past.events.pop_front();
        }
    }
}

impl PrecedenceChecker<'_> {
    fn remember(&mut self, seen: Observation, context: &mut MonitorContext) {
        let Precedence { when, before, one_to_one, .. } = self.precedence;
        let Some(captures) = before.captures(seen) else { return };
        context.locals.clear();
        context.locals.resize(when.trigger_locals(), crate::lang::Value::Null);
        let admitted = if self.depends_on_later { Some(true) } else { before.admits(seen, &captures, context) };
        if admitted == Some(false) {
            return;
        }
        let past = self.pasts.entry(before.topic.key_of(&seen.message.body.topic)).or_default();
        past.is_partial |= admitted.is_none();
        if admitted.is_some() {
            self.precedence.forget_old(past, seen.at);
            let room = if self.depends_on_later || *one_to_one { MOST_KEPT } else { 1 };
            if past.events.len() == room {
                past.events.pop_front();
                past.is_partial |= room > 1;
            }
            past.events.push_back(seen.keep());
        }
    }

    fn require(&mut self, seen: Observation, context: &mut MonitorContext) {
        let Precedence { when, before, within, one_to_one } = self.precedence;
        let Some((captures, Some(true))) = when.spot(seen, context) else { return };
        EventPattern::set_trigger_with(seen, &captures, context);
        let key = match before.topic.key(&mut context.env(seen.at)) {
            Ok(key) => key,
            Err(error) => return context.cannot_judge(seen, &error),
        };
        let mut is_partial = false;
        if let Some(past) = self.pasts.get_mut(&key) {
            self.precedence.forget_old(past, seen.at);
            is_partial = past.is_partial;
            let mut allows = |event: &OwnedObservation| {
                let admitted = match before.captures(event.seen()) {
                    Some(captures) if self.depends_on_later => before.admits(event.seen(), &captures, context),
                    _ => Some(true),
                };
                is_partial |= admitted.is_none();
                admitted == Some(true)
            };
            // Pairing uses up the oldest. Otherwise the newest is the likeliest match.
            let mut events = past.events.iter();
            let found = if *one_to_one { events.position(&mut allows) } else { events.rposition(&mut allows) };
            if let Some(at) = found {
                context.checked += u64::from(!context.met_itself(&past.events[at].message, seen.message));
                if *one_to_one {
                    past.events.remove(at);
                }
                return;
            }
        }
        let when = within.map_or("before it".into(), |within| format!("in the {within} before it"));
        let unused = if *one_to_one { " that was not already used" } else { "" };
        let missing = format!("nothing {} {when}{unused}", before.describe(context));
        let finding = |reason| Finding::new(seen.at, reason).witness(seen).clue(seen.at, missing.clone());
        if is_partial {
            let describe = || finding(format!("{missing}, among the last {MOST_KEPT} that are kept"));
            context.first_inconclusive.get_or_insert_with(describe);
        } else {
            let since = seen.at.before(within.unwrap_or_default());
            let describe = || finding(format!("{} came with {missing}", seen.message.body));
            context.untimely(seen.topic(), since, seen.at, describe);
        }
    }
}

impl PropertyChecker for PrecedenceChecker<'_> {
    /// An event does not precede itself.
    fn see(&mut self, seen: Observation, context: &mut MonitorContext) {
        self.require(seen, context);
        self.remember(seen, context);
    }

    fn summary(&self, checked: u64) -> String {
        match checked {
            0 => format!("never triggered: nothing {}", self.precedence.when.describe_any()),
            _ => format!("{} rightly preceded", counted(checked, "event")),
        }
    }
}
