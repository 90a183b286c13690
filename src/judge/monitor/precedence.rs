//! Precedence: an event may happen only if another has happened before it.

mod past;

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::event_pattern::Fit;
use super::pairing::Pairing;
use super::{EventPattern, Interest, Matched, MonitorContext, Observation, OwnedObservation, PropertyChecker};
use crate::judge::breach::Violation::Forbidden;
use crate::judge::{Finding, Patience};
use crate::lang::{Duration, EvalError, EvalResult, MessageLocals, Time, counted};
use past::Past;

/// `when:` with `preceded_by:`.
#[derive(Clone, Debug)]
pub(super) struct Precedence {
    pub(super) when: EventPattern,
    pub(super) before: EventPattern,
    pub(super) within: Option<Duration>,
    /// Each earlier event allows only one later one.
    pub(super) one_to_one: bool,
    /// With patience, the shorter time for an earlier event that has allowed a later one already. What comes of it
    /// after that is a repeat, and not late.
    pub(super) again_within: Option<Duration>,
}

pub(super) struct PrecedenceChecker<'s> {
    precedence: &'s Precedence,
    /// Whether an earlier event can be judged only once the later one is known.
    depends_on_later: bool,
    pairing: Pairing,
    /// By a digest of what the topic and the `if:` must have in common with the later event.
    past: Past,
    /// By the same digest. Only with patience.
    uses: FxHashMap<u64, Uses>,
}

/// What tells a repeat from the answers to a backlog, which all come after its last event.
#[derive(Default)]
struct Uses {
    /// When the last earlier event came that has allowed a later one.
    used: Option<Time>,
    /// How many earlier events may still be owed one: those since the last that came in time, less those that were late.
    backlog: u64,
}

impl Precedence {
    pub(super) fn lengthen(&mut self, patience: Patience) {
        self.again_within = self.within.map(|within| within + patience.held);
        self.within = self.within.map(|within| within + patience.total);
    }

    pub(super) fn checker(&self) -> PrecedenceChecker<'_> {
        let outer = self.when.trigger_local_count();
        PrecedenceChecker {
            precedence: self,
            depends_on_later: self.before.reads_first_locals(outer),
            pairing: self.before.guard.as_ref().map(|guard| Pairing::of(guard, outer)).unwrap_or_default(),
            past: Past::default(),
            uses: FxHashMap::default(),
        }
    }
}

impl PrecedenceChecker<'_> {
    /// An earlier message that lacks what the `if:` reads is simply not the one that is needed.
    fn is_ruled_out_by(&self, error: &EvalError, later: MessageLocals, context: &MonitorContext) -> bool {
        self.precedence.before.blames_message(error, later, context)
    }

    fn digest_of_topic(&self, earlier: Observation) -> u64 {
        FxBuildHasher.hash_one(self.precedence.before.topic.key_of(earlier.topic()))
    }

    /// `None` if no later event can be allowed by this one.
    fn digest_of_earlier(
        &self,
        seen: Observation,
        unread: MessageLocals,
        context: &MonitorContext,
    ) -> EvalResult<Option<u64>> {
        let (before, of_key) = (&self.precedence.before, self.digest_of_topic(seen));
        if !self.depends_on_later {
            return Ok((before.fit_after(unread, seen, context)? == Fit::Fits).then_some(of_key));
        }
        self.pairing.of_answer(of_key, &mut context.env(seen.at, &[unread, before.locals(seen)]))
    }

    fn remember(&mut self, seen: Observation, context: &mut MonitorContext) {
        let unread = self.precedence.when.trigger_locals(seen);
        let digest = self.digest_of_earlier(seen, unread, context);
        if let (Ok(Some(digest)), Some(_)) = (&digest, self.precedence.again_within) {
            self.uses.entry(*digest).or_default().backlog += 1;
        }
        match digest {
            Ok(Some(digest)) if self.depends_on_later || self.precedence.one_to_one => self.past.add(digest, seen),
            Ok(Some(digest)) => self.past.replace(digest, seen),
            Ok(None) => {}
            Err(error) if self.is_ruled_out_by(&error, unread, context) => {}
            Err(error) => {
                self.past.pass_over(self.digest_of_topic(seen), seen.at);
                context.cannot_judge(seen, &error);
            }
        }
    }

    fn allows(
        &self,
        earlier: &OwnedObservation,
        later: MessageLocals,
        key: &str,
        context: &MonitorContext,
    ) -> EvalResult<bool> {
        let before = &self.precedence.before;
        if before.topic.key_of(earlier.topic()) != key {
            return Ok(false);
        }
        if !self.depends_on_later {
            return Ok(true);
        }
        match before.fit_after(later, earlier.seen(), context) {
            Err(error) if self.is_ruled_out_by(&error, later, context) => Ok(false),
            fit => Ok(fit? == Fit::Fits),
        }
    }

    /// Looks for the earlier event that `seen` needs.
    fn require(&mut self, seen: Observation, context: &mut MonitorContext) -> EvalResult {
        let Precedence { when, before, one_to_one, again_within, .. } = self.precedence;
        let later = [when.trigger_locals(seen)];
        let env = &mut context.env(seen.at, &later);
        let key = before.topic.key(env)?;
        let of_key = FxBuildHasher.hash_one(&key);
        let digest = if self.past.is_empty() { of_key } else { self.pairing.of_trigger(of_key, env)? };
        let mut candidates = self.past.with(digest);
        // Pairing uses up the oldest. Otherwise the newest is the likeliest match.
        while let Some((serial, earlier)) = if *one_to_one { candidates.next() } else { candidates.next_back() } {
            let is_late = again_within.is_some_and(|within| seen.at - earlier.at > within);
            let is_spent = |uses: &Uses| uses.used == Some(earlier.at) && uses.backlog == 0;
            if !(is_late && self.uses.get(&digest).is_some_and(is_spent))
                && self.allows(earlier, later[0], &key, context)?
            {
                if !one_to_one && let Some(uses) = self.uses.get_mut(&digest) {
                    *uses = Uses {
                        used: Some(earlier.at),
                        backlog: if is_late { uses.backlog.saturating_sub(1) } else { 0 },
                    };
                }
                context.checked += u64::from(!context.met_itself(&earlier.message, seen.message));
                drop(candidates);
                if *one_to_one {
                    self.past.remove(serial);
                }
                return Ok(());
            }
        }
        self.report(seen, [digest, of_key], context);
        Ok(())
    }

    /// `digests` are those under which an event that is not kept may be the one that it needs.
    fn report(&self, seen: Observation, digests: [u64; 2], context: &mut MonitorContext) {
        let Precedence { before, within, one_to_one, .. } = self.precedence;
        let when = within.map_or("before it".into(), |within| format!("in the {within} before it"));
        let unused = if *one_to_one { " that was not already used" } else { "" };
        let missing =
            format!("nothing {} {when}{unused}", before.describe(self.precedence.when.trigger_locals(seen), context));
        let finding = |reason| Finding::new(seen.at, reason).witness(seen).clue(seen.at, missing.clone());
        let describe = || finding(format!("{} came with {missing}", seen.message.body));
        let since = within.map_or(Time::ZERO, |within| seen.at.before(within));
        if digests.iter().any(|digest| self.past.may_have_had(*digest, since)) {
            context.first_inconclusive.get_or_insert_with(|| finding(format!("{missing}, among those that are kept")));
        } else if let Some(within) = *within {
            context.missing(seen.topic(), Forbidden(seen.at), within, seen.at, describe);
        } else {
            context.never_came(seen.topic(), Forbidden(seen.at), describe);
        }
    }
}

impl PropertyChecker for PrecedenceChecker<'_> {
    fn interests(&self) -> Vec<Interest<'_>> {
        vec![self.precedence.when.interest(), self.precedence.before.interest()]
    }

    /// An event does not precede itself.
    fn see(&mut self, seen: Observation, matched: Matched, context: &mut MonitorContext) {
        let Precedence { when, before, within, .. } = self.precedence;
        if let Some(within) = *within {
            self.past.forget_before(seen.at.before(within));
        }
        if matched.has(0)
            && when.spot(seen, context) == Some(true)
            && let Err(error) = self.require(seen, context)
        {
            context.cannot_judge(seen, &error);
        }
        if matched.has(1) && before.may_be_by(seen) {
            self.remember(seen, context);
        }
    }

    fn summary(&self, checked: u64) -> String {
        match checked {
            0 => format!("never triggered: nothing {}", self.precedence.when.describe_any()),
            _ => format!("{} rightly preceded", counted(checked, "event")),
        }
    }
}
