//! An event as a monitor sees it, and as it stands in the evidence.

use std::fmt;
use std::rc::Rc;

use smol_str::SmolStr;

use crate::judge::Finding;
use crate::lang::{Payload, Time, Value, shorten};
use crate::mqtt::{ClientInfo, End, Event, EventKind, Harm, Message, MessageId, Publication};

/// The kinds of event that a scenario can name, as it spells them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ObservationKind {
    Sent,
    Received,
    Acknowledged,
    Resent,
    Requested,
    /// A device has answered a request with success.
    Served,
    Answered,
    Denied,
    Connecting,
    Rejected,
    Connected,
    Disconnected,
    Subscribed,
    Violation,
    Logged,
}

/// One end of one message. An event with no topic is seen as a message whose topic is the client's name.
#[derive(Clone, Copy)]
pub(super) struct Observation<'a> {
    pub(super) at: Time,
    pub(super) kind: ObservationKind,
    /// A capture does not know.
    pub(super) client: Option<&'a Rc<ClientInfo>>,
    pub(super) message: &'a Rc<Message>,
}

impl ObservationKind {
    /// Those that a trace has only if its header says so.
    pub(crate) const OPTIONAL: [Self; 6] =
        [Self::Resent, Self::Connecting, Self::Rejected, Self::Subscribed, Self::Violation, Self::Logged];

    pub(crate) fn word(self) -> &'static str {
        self.into()
    }

    /// Whether it is on a topic, and not about a client alone.
    pub(super) fn has_topic(self) -> bool {
        self.has_message() || self == Self::Denied
    }

    /// Whether `msg` is a message's payload.
    pub(super) fn has_message(self) -> bool {
        matches!(self, Self::Sent | Self::Received | Self::Acknowledged | Self::Resent) || self.is_of_requests()
    }

    pub(super) fn is_of_requests(self) -> bool {
        matches!(self, Self::Requested | Self::Served | Self::Answered)
    }
}

/// The message of an event that has one.
#[inline]
pub(super) fn message_of<'a>(kind: EventKind<'a>) -> Option<(ObservationKind, &'a Rc<Message>)> {
    match kind {
        EventKind::Message(_, message) if message.body.is_request() => match message.body.status() {
            None => Some((ObservationKind::Requested, message)),
            Some(200..300) => Some((ObservationKind::Served, message)),
            Some(_) => None,
        },
        EventKind::Answered(message) => Some((ObservationKind::Answered, message)),
        EventKind::Message(End::Sent, message) => Some((ObservationKind::Sent, message)),
        EventKind::Message(End::Received, message) => Some((ObservationKind::Received, message)),
        EventKind::Acknowledged(message) => Some((ObservationKind::Acknowledged, message)),
        EventKind::Resent(message) => Some((ObservationKind::Resent, message)),
        _ => None,
    }
}

/// The message that stands for any other event that a scenario can name.
pub(super) fn stand_in_for(&Event { at, client, kind }: &Event) -> Option<(ObservationKind, Rc<Message>)> {
    let record = |name: &str, value| Payload::from_value(Value::Record([(name.into(), value)].into()));
    let (mut topic, mut chain) = (client.label().clone(), MessageId::default());
    let (kind, payload) = match kind {
        EventKind::Harmed { end, message, harm: Harm::Denied, .. } => {
            (topic, chain) = (message.body.topic.clone(), message.chain);
            let action = if end == End::Sent { "publish" } else { "receive" };
            (ObservationKind::Denied, record("action", Value::text(action)))
        }
        EventKind::Subscribed { filter, is_denied: true, .. } => {
            topic = SmolStr::new(filter);
            (ObservationKind::Denied, record("action", Value::text("subscribe")))
        }
        EventKind::Subscribed { filter, .. } => (ObservationKind::Subscribed, record("filter", Value::text(filter))),
        EventKind::Connecting(_) => (ObservationKind::Connecting, Payload::from_value(Value::Record([].into()))),
        EventKind::Rejected(reason) => (ObservationKind::Rejected, record("reason", Value::text(reason))),
        EventKind::Connected { resumed } => (ObservationKind::Connected, record("resumed", Value::Bool(resumed))),
        EventKind::Disconnected(reason) => (ObservationKind::Disconnected, record("reason", Value::text(reason))),
        EventKind::Violation(what) => (ObservationKind::Violation, Payload::verbatim(what)),
        EventKind::Logged(line) => (ObservationKind::Logged, Payload::verbatim(line)),
        _ => return None,
    };
    let body = Publication::new(topic, payload, 0, false);
    Some((kind, Rc::new(Message::new(MessageId::default(), chain, client.id, at, body))))
}

/// An `Observation` kept for later.
#[derive(Clone)]
pub(super) struct OwnedObservation {
    pub(super) at: Time,
    pub(super) kind: ObservationKind,
    pub(super) client: Option<Rc<ClientInfo>>,
    pub(super) message: Rc<Message>,
}

impl Finding {
    pub(super) fn witness(mut self, seen: Observation) -> Self {
        self.chains.push(seen.message.chain);
        self.clue(seen.at, seen.to_string())
    }

    pub(super) fn witness_any<'a>(self, kept: impl IntoIterator<Item = &'a OwnedObservation>) -> Self {
        kept.into_iter().fold(self, |finding, kept| finding.witness(kept.seen()))
    }
}

impl<'a> Observation<'a> {
    pub(super) fn topic(self) -> &'a str {
        &self.message.body.topic
    }

    #[inline]
    pub(super) fn keep(self) -> OwnedObservation {
        OwnedObservation { at: self.at, kind: self.kind, client: self.client.cloned(), message: self.message.clone() }
    }
}

impl OwnedObservation {
    pub(super) fn topic(&self) -> &str {
        &self.message.body.topic
    }

    pub(super) fn seen(&self) -> Observation<'_> {
        Observation { at: self.at, kind: self.kind, client: self.client.as_ref(), message: &self.message }
    }
}

/// As the trace's events read, so that the same event is not listed twice in the evidence.
impl fmt::Display for Observation<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(client) = self.client else { return self.message.body.fmt(out) };
        let value = self.message.body.payload.value();
        let text = |name| value.field(name).and_then(Value::as_text).unwrap_or_default();
        let whole = value.as_text().unwrap_or_default();
        let kind = match self.kind {
            ObservationKind::Sent | ObservationKind::Requested => EventKind::Message(End::Sent, self.message),
            ObservationKind::Answered => EventKind::Answered(self.message),
            ObservationKind::Received | ObservationKind::Served => EventKind::Message(End::Received, self.message),
            ObservationKind::Acknowledged => EventKind::Acknowledged(self.message),
            ObservationKind::Resent => EventKind::Resent(self.message),
            ObservationKind::Denied => {
                let topic = shorten(self.topic(), 200);
                return write!(out, "{} was not allowed to {} on {topic}", client.label(), text("action"));
            }
            ObservationKind::Connecting => EventKind::Connecting(None),
            ObservationKind::Rejected => EventKind::Rejected(text("reason")),
            ObservationKind::Connected => EventKind::Connected { resumed: false },
            ObservationKind::Disconnected => EventKind::Disconnected(text("reason")),
            ObservationKind::Subscribed => EventKind::Subscribed { filter: text("filter"), qos: 0, is_denied: false },
            ObservationKind::Violation => EventKind::Violation(whole),
            ObservationKind::Logged => EventKind::Logged(whole),
        };
        Event { at: self.at, client, kind }.fmt(out)
    }
}
