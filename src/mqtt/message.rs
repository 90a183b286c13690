//! A message: what its sender published, and the number that the run gave it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::load::Share;
use super::{ClientId, Properties};
use crate::lang::{
    Duration, Filter, HasPacket, HttpRequest, MessageLocals, Payload, Time, TopicId, Value, packet, shorten,
};

/// What a client hands to the broker, or an HTTP request that a program makes of a device.
#[derive(Clone, Debug)]
pub(crate) struct Publication {
    pub(crate) topic: SmolStr,
    /// Set by the time that a run numbers the message, if it has room for the topic.
    pub(crate) topic_id: Option<TopicId>,
    pub(crate) payload: Payload,
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    pub(crate) properties: Option<Box<Properties>>,
}

/// The packets that acknowledge a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ack {
    Puback,
    Pubrec,
    Pubrel,
    Pubcomp,
}

impl Ack {
    pub(crate) const ALL: [Self; 4] = [Self::Puback, Self::Pubrec, Self::Pubrel, Self::Pubcomp];

    /// What the receiver of a message at QoS 1 or 2 answers first.
    pub(crate) fn first_for(qos: u8) -> Self {
        if qos == 1 { Self::Puback } else { Self::Pubrec }
    }

    pub(crate) fn word(self) -> &'static str {
        ["puback", "pubrec", "pubrel", "pubcomp"][self as usize]
    }
}

impl Publication {
    pub(crate) fn new(topic: SmolStr, payload: Payload, qos: u8, retain: bool) -> Self {
        Self { topic, topic_id: None, payload, qos, retain, properties: None }
    }

    pub(crate) fn of_request(topic: SmolStr, request: HttpRequest, body: &[u8]) -> Self {
        let payload = request.payload(body);
        let properties = Properties { request: Some(Box::new(request)), ..Properties::default() };
        Self { properties: Some(Box::new(properties)), ..Self::new(topic, payload, 0, false) }
    }

    #[inline]
    pub(crate) fn request(&self) -> Option<&HttpRequest> {
        self.properties.as_ref()?.request.as_deref()
    }

    #[inline]
    pub(crate) fn is_request(&self) -> bool {
        self.request().is_some()
    }

    /// That of a request which has been answered.
    pub(crate) fn status(&self) -> Option<u16> {
        self.request()?.status
    }

    pub(crate) fn set_status(&mut self, status: u16) {
        if let Some(request) = self.properties.as_mut().and_then(|properties| properties.request.as_mut()) {
            request.status = Some(status);
        }
    }

    /// About how many bytes its PUBLISH takes on the wire, at this QoS.
    pub(crate) fn size(&self, qos: u8) -> usize {
        let of_properties = self.properties.as_ref().map_or(0, |properties| properties.size());
        let rest = 2 + self.topic.len() + if qos > 0 { 2 } else { 0 } + of_properties + self.payload.bytes().len();
        2 + rest.ilog(128) as usize + rest
    }

    pub(crate) fn add_to_digest(&self, digest: &mut impl Hasher) {
        (&self.topic, self.payload.bytes()).hash(digest);
        self.packet().add_to_digest(digest);
    }

    /// What a rule or an event sees of it. `filter` matches its topic, and names the captures.
    #[inline]
    pub(crate) fn locals<'a>(&'a self, filter: Option<&'a Filter>) -> MessageLocals<'a> {
        MessageLocals::new(self.payload.value(), &self.topic, filter, self)
    }
}

impl HasPacket for Publication {
    fn packet(&self) -> Value {
        match self.request() {
            Some(request) => request.record(&self.topic),
            None => packet(self.qos, self.retain, &self.payload, self.properties.as_deref()),
        }
    }
}

/// Numbers messages from 1 in the order they were sent. A duplicate has its original's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct MessageId(pub(crate) u64);

/// A publication, with its sender and its place in the run.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) id: MessageId,
    /// The message that began the chain of answers that this one is part of, which may be itself.
    pub(crate) chain: MessageId,
    pub(crate) sender: ClientId,
    pub(crate) sent_at: Time,
    pub(crate) body: Publication,
    /// About how many bytes of memory it takes to keep.
    pub(crate) footprint: usize,
    /// `None` unless a run has numbered it.
    pub(super) share: Option<Share>,
}

impl Message {
    #[inline]
    pub(crate) fn new(id: MessageId, chain: MessageId, sender: ClientId, sent_at: Time, body: Publication) -> Self {
        let of_properties = body.properties.as_ref().map_or(0, |properties| properties.footprint());
        let footprint = size_of::<Self>() + body.topic.len() + body.payload.footprint() + of_properties;
        Self { id, chain, sender, sent_at, body, footprint, share: None }
    }

    /// The `number`th of a capture, which knows no senders.
    pub(crate) fn captured(number: u64, sent_at: Time, body: Publication) -> Self {
        Self::new(MessageId(number), MessageId(number), ClientId::default(), sent_at, body)
    }

    /// It is copied only if it has other flags.
    pub(crate) fn with_flags(mut self: Rc<Self>, qos: u8, retain: bool) -> Rc<Self> {
        if (qos, retain) != (self.body.qos, self.body.retain) {
            let body = &mut Rc::make_mut(&mut self).body;
            (body.qos, body.retain) = (qos, retain);
        }
        self
    }

    pub(crate) fn has_expired(&self, now: Time) -> bool {
        let expiry = self.body.properties.as_ref().and_then(|properties| properties.expiry_seconds);
        expiry.is_some_and(|seconds| now - self.sent_at > Duration::from_secs(seconds.into()))
    }
}

impl fmt::Display for Publication {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", shorten(&self.topic, 200))?;
        if let Some(request) = self.request().filter(|request| !request.query.is_empty()) {
            write!(out, "?{}", shorten(&request.query, 200))?;
        }
        write!(out, " {}", shorten(&self.payload.to_string(), 200))?;
        if let Some(problem) = self.payload.problem() {
            write!(out, " ({problem})")?;
        }
        Ok(())
    }
}
