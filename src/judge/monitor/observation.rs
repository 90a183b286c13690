//! An event as a monitor sees it, and as it stands in the evidence.

use std::fmt;
use std::rc::Rc;

use crate::judge::Finding;
use crate::lang::{Time, Value};
use crate::mqtt::{ClientInfo, End, Event, EventKind, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ObservationKind {
    Sent,
    Received,
    Acknowledged,
    Connected,
    Disconnected,
}

/// One end of one message. A connect or a disconnect is seen as a message whose topic is the client's name.
#[derive(Clone, Copy)]
pub(super) struct Observation<'a> {
    pub(super) at: Time,
    pub(super) kind: ObservationKind,
    /// A capture does not know.
    pub(super) client: Option<&'a ClientInfo>,
    pub(super) message: &'a Rc<Message>,
}

/// An `Observation` kept for later.
#[derive(Clone)]
pub(super) struct OwnedObservation {
    pub(super) at: Time,
    pub(super) kind: ObservationKind,
    pub(super) client: Option<ClientInfo>,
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
        let kind = match self.kind {
            ObservationKind::Sent => EventKind::Message(End::Sent, self.message),
            ObservationKind::Received => EventKind::Message(End::Received, self.message),
            ObservationKind::Acknowledged => EventKind::Acknowledged(self.message),
            ObservationKind::Connected => EventKind::Connected { resumed: false },
            ObservationKind::Disconnected => EventKind::Disconnected(
                self.message.body.payload.value().field("reason").and_then(Value::as_text).unwrap_or(""),
            ),
        };
        Event { at: self.at, client, kind }.fmt(out)
    }
}
