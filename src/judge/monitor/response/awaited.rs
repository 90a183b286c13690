//! An event that obligations wait for. They are found by what its topic and its `if:` must have of the trigger.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;

use crate::judge::monitor::pairing::Pairing;
use crate::judge::monitor::{EventPattern, Interest, Observation};
use crate::lang::{Env, EvalResult, Filter, Level, TopicId};

/// A `then` or an `unless`.
pub(super) struct AwaitedEvent<'s> {
    pub(super) event: &'s EventPattern,
    /// With no wildcards the key is the whole topic, so a computed part may span levels.
    is_exact: bool,
    /// Only if one may: what every such topic ends with, so that the pairing is not worked out for others.
    end: Option<Box<str>>,
    /// Only if the trigger's topic alone decides the key: the key for each, and its digest.
    keys: Option<Box<FxHashMap<TopicId, (SmolStr, u64)>>>,
    pub(super) pairing: Pairing,
    /// Whether a trigger has lacked what the pairing reads. Such a one is filed under its key alone.
    pub(super) has_unpaired: bool,
}

#[inline]
pub(super) fn digest_of(key: &str) -> u64 {
    FxBuildHasher.hash_one(key)
}

impl<'s> AwaitedEvent<'s> {
    pub(super) fn new(event: &'s EventPattern, when: &EventPattern) -> Self {
        let (topic, shape) = (&event.topic, event.topic.shape());
        // The trigger's captures follow its payload.
        let captures: Vec<&Level> = when.topic.shape().levels().iter().filter(|level| level.name().is_some()).collect();
        let is_capture = |slot: usize| (1..=captures.len()).contains(&slot);
        let is_one_level = |slot: usize| is_capture(slot) && matches!(captures[slot - 1], Level::One(_));
        let is_exact = !topic.has_wildcards();
        // Nor does a wildcard match a first level that starts with `$`.
        let may_stray = is_exact && !(topic.is_made_of(is_one_level) && matches!(shape.levels()[0], Level::Exact(_)));
        Self {
            event,
            is_exact,
            end: may_stray.then(|| shape.to_string().rsplit('+').next().unwrap_or_default().into()),
            keys: (topic.is_computed() && topic.is_made_of(is_capture)).then(Box::default),
            pairing: event
                .guard
                .as_ref()
                .map(|guard| Pairing::of(guard, when.trigger_local_count()))
                .unwrap_or_default(),
            has_unpaired: false,
        }
    }

    pub(super) fn interest(&self) -> Interest<'s> {
        if self.end.is_none() {
            return self.event.interest();
        }
        let plain = self.event.topic.shape().levels().iter().take_while(|level| matches!(level, Level::Exact(_)));
        let levels: Vec<Level> = plain.cloned().chain([Level::Rest(None)]).collect();
        Interest { topics: if levels.len() > 1 { Filter::of(levels).ok() } else { None }, ..self.event.interest() }
    }

    /// The key and the digest to file an obligation under. `env` has its trigger's locals.
    #[inline]
    pub(super) fn file(&mut self, trigger: Observation, env: &mut Env) -> EvalResult<(SmolStr, u64)> {
        let topic = trigger.message.body.topic_id;
        let (key, of_key) = match topic.and_then(|topic| self.keys.as_ref()?.get(&topic)) {
            Some(known) => known.clone(),
            None => self.work_out_key(topic, env)?,
        };
        let digest = self.pairing.of_trigger(of_key, env);
        self.has_unpaired |= digest.is_err();
        Ok((key, digest.unwrap_or(of_key)))
    }

    #[inline(never)]
    fn work_out_key(&mut self, topic: Option<TopicId>, env: &mut Env) -> EvalResult<(SmolStr, u64)> {
        let key = if self.is_exact { self.event.topic.render(env) } else { self.event.topic.key(env) }?;
        let digest = digest_of(&key);
        if let (Some(keys), Some(topic)) = (&mut self.keys, topic) {
            keys.insert(topic, (key.clone(), digest));
        }
        Ok((key, digest))
    }

    /// The key of the obligations that an observation of its `interest` may meet.
    #[inline]
    pub(super) fn key_of(&self, seen: Observation) -> Option<SmolStr> {
        let topic = &seen.message.body.topic;
        if !self.event.may_be_by(seen) || self.end.as_ref().is_some_and(|end| !topic.ends_with(&**end)) {
            return None;
        }
        Some(if self.is_exact { topic.clone() } else { self.event.topic.key_of(topic) })
    }
}
