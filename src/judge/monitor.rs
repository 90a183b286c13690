//! Monitors: judges of the messages that are sent and received. Each kind is a `PropertyChecker`.

mod backlog;
mod context;
mod dispatch;
mod event_pattern;
mod expected;
mod load;
mod machine;
mod members;
mod names;
mod observation;
mod pairing;
mod precedence;
mod protocol;
mod rate;
mod response;
mod running;
mod safety;
mod spelling;

use std::sync::Arc;

use super::uncertainty::Uncertainty;
use super::{Patience, Roster};
use crate::lang::{At, Duration, Filter, PacketPart, Time};
use crate::mqtt::ClientPattern;
use context::MonitorContext;
use dispatch::{Interest, Matched};
use event_pattern::EventPattern;
use observation::{Observation, OwnedObservation, message_of, stand_in_for};

pub(super) use event_pattern::EventPatternText;
pub(super) use expected::{ExpectedEvent, Inbox};
pub(crate) use load::MonitorText;
pub(crate) use observation::ObservationKind;
pub(crate) use running::Monitors;

/// A monitor, once loaded.
#[derive(Clone, Debug)]
pub(crate) struct Monitor {
    pub(crate) name: String,
    property: Property,
    /// The members, whose violations it keeps apart.
    roster: Option<Arc<Roster>>,
    reads: Vec<PacketPart>,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a scenario has few monitors")]
enum Property {
    Response(response::BoundedResponse),
    Precedence(precedence::Precedence),
    Safety(safety::Safety),
    Rate(rate::Rate),
    Machine(machine::MachineProperty),
    Protocol(protocol::Protocol),
}

/// How much of the system the monitors are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    /// Both ends of every message, and who was at each.
    Whole,
    /// What one subscriber saw.
    Capture { timed: bool },
}

/// The running form of a property.
trait PropertyChecker {
    /// It is shown no other observations.
    fn interests(&self) -> Vec<Interest<'_>>;

    fn see(&mut self, seen: Observation, matched: Matched, context: &mut MonitorContext);

    /// Whether it wants `note_would_be_receiver`.
    fn awaits_a_receiver(&self) -> bool {
        false
    }

    /// Somebody might have received a message on one of these topics.
    fn note_would_be_receiver(&mut self, _topics: &Filter) {}

    /// Every instant up to and including `now` is over. It is told so only if it has seen something since it last was,
    /// or has come to a deadline or a milestone.
    fn close(&mut self, _now: Time, _context: &mut MonitorContext) {}

    /// The whole run is over.
    fn finish(&mut self, _end: Time, _context: &mut MonitorContext) {}

    fn next_deadline(&self) -> Option<Time> {
        None
    }

    /// A time by which its counts change, but for which the run need not stop.
    fn next_milestone(&self) -> Option<Time> {
        None
    }

    /// Of all that it remembers which could make it find a violation later. `None` if it cannot tell.
    fn digest(&self, _now: Time) -> Option<u64> {
        None
    }

    fn pending(&self) -> usize {
        0
    }

    /// Whether what it has checked is enough for a pass.
    fn is_decided(&self, checked: u64) -> bool {
        checked > 0
    }

    /// Why it passes, or else why it is inconclusive.
    fn summary(&self, checked: u64) -> String;
}

impl Monitor {
    pub(crate) fn among(self, roster: Option<Arc<Roster>>) -> Self {
        Self { roster, ..self }
    }

    /// The longest that the system may take to answer.
    pub(crate) fn deadline(&self) -> Duration {
        match &self.property {
            Property::Response(response) => response.within,
            Property::Machine(specification) => specification.within,
            Property::Protocol(protocol) => protocol.longest_bound(),
            _ => Duration::ZERO,
        }
    }

    /// Gives the system so much longer for each deadline.
    pub(crate) fn lengthen(&mut self, patience: Patience) {
        let by = patience.total;
        match &mut self.property {
            Property::Response(response) => response.lengthen(by),
            Property::Precedence(precedence) => precedence.lengthen(patience),
            Property::Safety(_) => {}
            Property::Rate(rate) => rate.lengthen(patience),
            Property::Machine(specification) => specification.within = specification.within + by,
            Property::Protocol(protocol) => protocol.lengthen(by),
        }
    }

    fn events(&self) -> Vec<&EventPattern> {
        match &self.property {
            Property::Response(response) => {
                [&response.when, &response.then].into_iter().chain(&response.unless).collect()
            }
            Property::Precedence(precedence) => vec![&precedence.when, &precedence.before],
            Property::Safety(safety) => vec![&safety.event],
            Property::Rate(rate) => vec![&rate.event],
            Property::Machine(specification) => specification.outputs.iter().collect(),
            Property::Protocol(protocol) => protocol.events(),
        }
    }

    fn specification(&self) -> Option<&machine::MachineProperty> {
        if let Property::Machine(specification) = &self.property { Some(specification) } else { None }
    }

    pub(crate) fn named_clients(&self) -> impl Iterator<Item = &At<ClientPattern>> {
        let inputs_by = self.specification().and_then(|machine| machine.inputs_by.as_ref());
        self.events().into_iter().filter_map(EventPattern::named_client).chain(inputs_by)
    }

    pub(crate) fn watches(&self, kind: ObservationKind) -> bool {
        self.events().iter().any(|event| event.kind == kind)
    }

    /// Whether one message that it missed, however long ago, may make it see a violation where there is none.
    fn needs_every_message(&self) -> bool {
        match &self.property {
            Property::Machine(_) | Property::Protocol(_) => true,
            Property::Response(_) | Property::Precedence(_) | Property::Safety(_) | Property::Rate(_) => false,
        }
    }

    /// Filters that take in every message which it looks at.
    pub(crate) fn topics(&self) -> impl Iterator<Item = Filter> {
        let is_on_broker = |event: &&EventPattern| event.kind.has_message() && !event.kind.is_of_requests();
        let events = self.events().into_iter().filter(is_on_broker).map(|event| event.topic.shape());
        events.chain(self.specification().into_iter().flat_map(|machine| &machine.inputs)).map(Filter::unnamed)
    }

    fn blind_in(&self, view: View) -> Option<&'static str> {
        let View::Capture { timed } = view else { return None };
        let (needs_time, needs_client) = match &self.property {
            Property::Response(_) => (true, false),
            Property::Machine(specification) => (true, specification.inputs_by.is_some()),
            Property::Precedence(precedence) => (precedence.within.is_some(), false),
            Property::Protocol(protocol) => (protocol.needs_time(), false),
            Property::Rate(rate) => (rate.per.is_some(), false),
            Property::Safety(safety) => (safety.holds.as_ref().is_some_and(|holds| holds.reads_clock()), false),
        };
        let events = self.events();
        if events.iter().any(|event| event.kind.is_of_requests()) {
            return Some("it needs HTTP requests, and a capture has none");
        }
        if needs_client || events.iter().any(|event| event.needs_client()) {
            return Some("it needs to know the clients, and a capture does not say who sent, received or connected");
        }
        (!timed && (needs_time || events.iter().any(|event| event.reads_clock())))
            .then_some("it needs times, and this capture has none")
    }
}
