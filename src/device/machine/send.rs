//! A message that a rule sends, and the parts of it that one device need work out only once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::envelope::Envelope;
use crate::lang::{Cause, Env, EvalResult, Expression, Formats, Pattern, Payload, Template, TopicId, Topics};
use crate::mqtt::Publication;

const MOST_CAUSES: usize = 4096;

/// A message that a rule sends, before its expressions are evaluated.
#[derive(Clone, Debug)]
pub(crate) struct Send {
    pub(crate) topic: Pattern,
    pub(crate) payload: Option<Template>,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    pub(crate) envelope: Option<Envelope>,
    /// Only if one of them may apply.
    pub(crate) formats: Option<Arc<Formats>>,
}

/// The parts of a device's message that need not be worked out again.
#[derive(Clone, Default)]
pub(crate) struct ConstantParts {
    topic: KnownTopic,
    is_payload_fixed: bool,
    payload: Option<Box<Payload>>,
}

type NumberedTopic = (SmolStr, Option<TopicId>);

#[derive(Clone, Default)]
enum KnownTopic {
    #[default]
    Varies,
    Fixed(Option<NumberedTopic>),
    /// By the topic of the message that it answers.
    ByCause(Box<FxHashMap<TopicId, NumberedTopic>>),
}

impl Send {
    pub(crate) fn eval(&self, env: &mut Env) -> EvalResult<Publication> {
        self.eval_knowing(&mut ConstantParts::default(), None, None, env)
    }

    /// Room for those parts. Only the first of a fleet keeps topics by their causes, or each might keep thousands.
    pub(crate) fn constant_parts(&self, env: &Env) -> ConstantParts {
        let topic = if self.topic.expression().is_constant_for_a_device() {
            KnownTopic::Fixed(None)
        } else if env.position == 0 && self.topic.is_made_of(|slot| env.locals.is_of_topic(slot)) {
            KnownTopic::ByCause(Box::default())
        } else {
            KnownTopic::Varies
        };
        let is_fixed = self.payload.iter().flat_map(Template::expressions).all(Expression::is_constant_for_a_device);
        ConstantParts { topic, is_payload_fixed: is_fixed && self.formats.is_none(), payload: None }
    }

    /// `cause` is the topic of the message that has fired its rule.
    #[inline(always)]
    pub(crate) fn eval_knowing(
        &self,
        parts: &mut ConstantParts,
        cause: Option<TopicId>,
        topics: Option<&Topics>,
        env: &mut Env,
    ) -> EvalResult<Publication> {
        let (topic, topic_id) = match parts.topic.get(cause) {
            Some(topic) => topic.clone(),
            None => self.eval_topic(&mut parts.topic, cause, topics, env)?,
        };
        let payload = match &parts.payload {
            Some(payload) => Payload::clone(payload),
            None => self.eval_payload(&topic, env)?,
        };
        if parts.is_payload_fixed && parts.payload.is_none() {
            parts.payload = Some(Box::new(payload.clone()));
        }
        let mut message =
            Publication { topic, topic_id, payload, qos: self.qos, retain: self.retain, properties: None };
        if let Some(envelope) = &self.envelope {
            envelope.apply(&mut message, env)?;
        }
        Ok(message)
    }

    #[inline(never)]
    fn eval_topic(
        &self,
        known: &mut KnownTopic,
        cause: Option<TopicId>,
        topics: Option<&Topics>,
        env: &mut Env,
    ) -> EvalResult<NumberedTopic> {
        let text = self.topic.eval_topic(env)?;
        let id = topics.and_then(|topics| topics.id(&text));
        let topic = (text, id);
        match (known, cause) {
            (KnownTopic::Fixed(known), _) => *known = Some(topic.clone()),
            (KnownTopic::ByCause(known), Some(cause)) if known.len() < MOST_CAUSES => {
                known.insert(cause, topic.clone());
            }
            _ => {}
        }
        Ok(topic)
    }

    #[inline(always)]
    fn eval_payload(&self, topic: &str, env: &mut Env) -> EvalResult<Payload> {
        let Some(payload) = &self.payload else { return Ok(Payload::from_bytes(&[])) };
        let value = payload.eval(env)?;
        match self.formats.as_ref().and_then(|formats| formats.of(topic)) {
            Some(format) => format.encode(&value).map_err(|why| payload.stuck(Cause::Data, why)),
            None => Ok(Payload::from_value(value)),
        }
    }
}

impl KnownTopic {
    #[inline(always)]
    fn get(&self, cause: Option<TopicId>) -> Option<&NumberedTopic> {
        match self {
            Self::Varies => None,
            Self::Fixed(topic) => topic.as_ref(),
            Self::ByCause(topics) => topics.get(&cause?),
        }
    }
}
