//! An event that obligations wait for. They are found by what its topic and its `if:` must have of the trigger.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;

use crate::judge::monitor::pairing::Pairing;
use crate::judge::monitor::{EventPattern, Interest, Observation};
use crate::lang::{Env, EvalResult, Filter, Level, TopicId, Topics};

/// A `then` or an `unless`.
pub(super) struct AwaitedEvent<'s> {
    pub(super) event: &'s EventPattern,
    /// With no wildcards the key is the whole topic, so a computed part may span levels.
    is_exact: bool,
    /// Only if one may: what every such topic ends with, so that the pairing is not worked out for others.
    end: Option<Box<str>>,
    /// Only if its keys are the topics of MQTT messages, which have numbers.
    topics: Option<Topics>,
    known: KnownKeys,
    pub(super) pairing: Pairing,
    /// Whether a trigger has lacked what the pairing reads. Such a one is filed under its key alone.
    pub(super) has_unpaired: bool,
}

/// What an answer's topic must be, or else must have for its computed levels.
#[derive(Clone, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Key {
    Topic(TopicId),
    Text(SmolStr),
}

/// The keys that need not be worked out for each trigger.
enum KnownKeys {
    None,
    Fixed(Key),
    ByTrigger(Box<FxHashMap<TopicId, TopicId>>),
}

impl Key {
    #[inline]
    pub(super) fn digest(&self) -> u64 {
        match self {
            Self::Topic(id) => FxBuildHasher.hash_one(id),
            Self::Text(text) => FxBuildHasher.hash_one(text),
        }
    }
}

impl<'s> AwaitedEvent<'s> {
    pub(super) fn new(event: &'s EventPattern, when: &EventPattern, topics: &Topics) -> Self {
        let (topic, shape) = (&event.topic, event.topic.shape());
        // The trigger's captures follow its payload.
        let captures: Vec<&Level> = when.topic.shape().levels().iter().filter(|level| level.name().is_some()).collect();
        let is_capture = |slot: usize| (1..=captures.len()).contains(&slot);
        let is_one_level = |slot: usize| is_capture(slot) && matches!(captures[slot - 1], Level::One(_));
        let is_exact = !topic.has_wildcards();
        // Nor does a wildcard match a first level that starts with `$`.
        let may_stray = is_exact && !(topic.is_made_of(is_one_level) && matches!(shape.levels()[0], Level::Exact(_)));
        let has_numbers = is_exact && event.kind.has_message() && !event.kind.is_of_requests();
        let known = if has_numbers && topic.is_computed() && topic.is_made_of(is_capture) {
            KnownKeys::ByTrigger(Box::default())
        } else {
            KnownKeys::None
        };
        Self {
            event,
            is_exact,
            end: may_stray.then(|| shape.to_string().rsplit('+').next().unwrap_or_default().into()),
            topics: has_numbers.then(|| topics.clone()),
            known,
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
    #[inline(always)]
    pub(super) fn file(&mut self, trigger: Observation, env: &mut Env) -> EvalResult<(Key, u64)> {
        let cause = trigger.message.body.topic_id;
        let known = match (&self.known, cause) {
            (KnownKeys::Fixed(key), _) => Some(key.clone()),
            (KnownKeys::ByTrigger(keys), Some(cause)) => keys.get(&cause).copied().map(Key::Topic),
            _ => None,
        };
        let key = known.map_or_else(|| self.work_out_key(cause, env), Ok)?;
        let of_key = key.digest();
        let digest = self.pairing.of_trigger(of_key, env);
        self.has_unpaired |= digest.is_err();
        Ok((key, digest.unwrap_or(of_key)))
    }

    #[inline(never)]
    fn work_out_key(&mut self, cause: Option<TopicId>, env: &mut Env) -> EvalResult<Key> {
        let text = if self.is_exact { self.event.topic.render(env) } else { self.event.topic.key(env) }?;
        let key = self.topics.as_ref().and_then(|topics| topics.id(&text)).map_or(Key::Text(text), Key::Topic);
        match (&mut self.known, cause, &key) {
            (KnownKeys::ByTrigger(keys), Some(cause), Key::Topic(id)) => _ = keys.insert(cause, *id),
            (known, ..) if !self.event.topic.is_computed() => *known = KnownKeys::Fixed(key.clone()),
            _ => {}
        }
        Ok(key)
    }

    /// The key of the obligations that an observation of its `interest` may meet.
    #[inline(always)]
    pub(super) fn key_of(&self, seen: Observation) -> Option<Key> {
        let body = &seen.message.body;
        if !self.event.may_be_by(seen) || self.end.as_ref().is_some_and(|end| !body.topic.ends_with(&**end)) {
            return None;
        }
        Some(match body.topic_id {
            Some(id) if self.topics.is_some() => Key::Topic(id),
            _ if self.is_exact => Key::Text(body.topic.clone()),
            _ => Key::Text(self.event.topic.key_of(&body.topic)),
        })
    }
}
