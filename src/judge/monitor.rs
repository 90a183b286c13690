//! Monitors: judges of the messages that are sent and received. Each kind is a `PropertyChecker`.

mod backlog;
mod event_pattern;
mod load;
mod machine;
mod members;
mod pairing;
mod precedence;
mod protocol;
mod rate;
mod response;
mod safety;

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::stalls::Stalls;
use super::{Counts, Finding, Judgement, Roster, Verdict};
use crate::lang::{At, Duration, Env, EvalError, Filter, Moment, Payload, Time, Value};
use crate::mqtt::{ClientInfo, ClientPattern, End, Event, EventKind, Message, Publication};
use event_pattern::EventPattern;
use members::MemberFailures;

pub(crate) use load::MonitorText;

/// A monitor, once loaded.
#[derive(Clone, Debug)]
pub(crate) struct Monitor {
    pub(crate) name: String,
    property: Property,
    /// The members, whose violations it keeps apart.
    roster: Option<Arc<Roster>>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ObservationKind {
    Sent,
    Received,
    Connected,
    Disconnected,
}

/// One end of one message. A connect or a disconnect is seen as a message whose topic is the client's name.
#[derive(Clone, Copy)]
struct Observation<'a> {
    at: Time,
    kind: ObservationKind,
    /// A capture does not know.
    client: Option<&'a ClientInfo>,
    message: &'a Rc<Message>,
}

/// An `Observation` kept for later.
#[derive(Clone)]
struct OwnedObservation {
    at: Time,
    kind: ObservationKind,
    client: Option<ClientInfo>,
    message: Rc<Message>,
}

/// The running form of a property.
trait PropertyChecker {
    fn see(&mut self, seen: Observation, context: &mut MonitorContext);

    /// Every instant up to and including `now` is over.
    fn close(&mut self, _now: Time, _context: &mut MonitorContext) {}

    /// The whole run is over.
    fn finish(&mut self, _end: Time, _context: &mut MonitorContext) {}

    fn next_deadline(&self) -> Option<Time> {
        None
    }

    fn pending(&self) -> usize {
        0
    }

    /// Why it passes, or if it has checked nothing why it is inconclusive.
    fn summary(&self, checked: u64) -> String;
}

/// What a checker evaluates conditions with, and where it records what it finds.
struct MonitorContext {
    origin: Moment,
    view: View,
    locals: Vec<Value>,
    checked: u64,
    violations: u64,
    first_violation: Option<Finding>,
    first_inconclusive: Option<Finding>,
    /// Why this view cannot decide the property.
    blind: Option<&'static str>,
    stalls: Stalls,
    members: Option<MemberFailures>,
}

/// A scenario's monitors, as they judge one run.
pub(crate) struct Monitors<'s> {
    running: Vec<(&'s str, Box<dyn PropertyChecker + 's>, MonitorContext)>,
    watch_connections: bool,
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

    /// Filters that take in every message which it looks at.
    pub(crate) fn topics(&self) -> impl Iterator<Item = Filter> {
        let events = self.events().into_iter().filter(|event| event.is_of_messages()).map(|event| event.topic.shape());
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
        if needs_client || events.iter().any(|event| event.needs_client()) {
            return Some("it needs to know the clients, and a capture does not say who sent, received or connected");
        }
        (!timed && (needs_time || events.iter().any(|event| event.reads_clock())))
            .then_some("it needs times, and this capture has none")
    }
}

impl<'s> Monitors<'s> {
    pub(crate) fn new(monitors: &'s [Monitor], origin: Moment, view: View) -> Self {
        let start = |monitor: &'s Monitor| {
            let blind = monitor.blind_in(view);
            let mut context = MonitorContext {
                origin,
                view,
                locals: Vec::new(),
                checked: 0,
                violations: 0,
                first_violation: None,
                first_inconclusive: None,
                blind,
                stalls: Stalls::default(),
                members: monitor.roster.clone().map(MemberFailures::new),
            };
            let checker: Box<dyn PropertyChecker> = match &monitor.property {
                Property::Response(response) => Box::new(response.checker()),
                Property::Precedence(precedence) => Box::new(precedence.checker()),
                Property::Safety(safety) => Box::new(safety),
                Property::Rate(rate) => Box::new(rate.checker()),
                Property::Machine(specification) => Box::new(specification.checker(&mut context)),
                Property::Protocol(protocol) => Box::new(protocol.checker(&mut context)),
            };
            (monitor.name.as_str(), checker, context)
        };
        let watch_connections = monitors.iter().flat_map(Monitor::events).any(|event| !event.is_of_messages());
        Self { running: monitors.iter().map(start).collect(), watch_connections }
    }

    fn each(&mut self, mut work: impl FnMut(&mut dyn PropertyChecker, &mut MonitorContext)) {
        for (_, checker, context) in self.running.iter_mut().filter(|(.., context)| context.blind.is_none()) {
            work(&mut **checker, context);
        }
    }

    /// Every earlier instant must have been closed.
    pub(crate) fn see_event(&mut self, &Event { at, client, kind }: &Event) {
        let (kind, field, value) = match kind {
            EventKind::Message(end, message) => {
                let kind = if end == End::Sent { ObservationKind::Sent } else { ObservationKind::Received };
                return self.see(Observation { at, kind, client: Some(client), message });
            }
            EventKind::Connected { resumed } if self.watch_connections => {
                (ObservationKind::Connected, "resumed", Value::Bool(resumed))
            }
            EventKind::Disconnected(reason) if self.watch_connections => {
                (ObservationKind::Disconnected, "reason", Value::text(reason))
            }
            _ => return,
        };
        let payload = Payload::from_value(Value::Record([(field.into(), value)].into()));
        let body = Publication::new(client.label().clone(), payload, 0, false);
        let message = &Rc::new(Message { sender: client.id, ..Message::captured(0, at, body) });
        self.see(Observation { at, kind, client: Some(client), message });
    }

    /// A captured message counts as both sent and received.
    pub(crate) fn see_captured(&mut self, at: Time, message: &Rc<Message>) {
        for kind in [ObservationKind::Sent, ObservationKind::Received] {
            self.see(Observation { at, kind, client: None, message });
        }
    }

    fn see(&mut self, seen: Observation) {
        self.each(|checker, context| checker.see(seen, context));
    }

    pub(crate) fn set_origin(&mut self, origin: Moment) {
        self.each(|_, context| context.origin = origin);
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.each(|_, context| context.stalls.note(from, until));
    }

    /// Judges the deadlines up to and including `now`, which has no events left.
    pub(crate) fn close(&mut self, now: Time) {
        self.each(|checker, context| checker.close(now, context));
    }

    pub(crate) fn finish(&mut self, end: Time) {
        self.close(end);
        self.each(|checker, context| checker.finish(end, context));
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.running.iter().filter_map(|(_, checker, _)| checker.next_deadline()).min()
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        for (.., MonitorContext { first_violation, first_inconclusive, members, .. }) in &mut self.running {
            // What other members were doing meanwhile tells nothing.
            let has_members = members.is_some();
            let mut explain = |finding: &mut Finding| {
                explain(finding);
                finding.hops.retain(|hop| hop.is_concerned || !has_members);
            };
            for finding in [first_violation, first_inconclusive].into_iter().flatten() {
                finding.explain(&mut explain);
            }
            if let Some(members) = members {
                members.explain(&mut explain);
            }
        }
    }

    pub(crate) fn judgements(&self) -> Vec<Judgement> {
        let judge = |(name, checker, context): &(&str, Box<dyn PropertyChecker + 's>, MonitorContext)| {
            let counts =
                Counts { checked: context.checked, violations: context.violations, pending: checker.pending() as u64 };
            match (context.blind, &context.first_violation, &context.first_inconclusive) {
                (Some(why), ..) => Judgement::plain(name, Verdict::Inconclusive, why.into(), Counts::default()),
                (_, Some(violation), _) => violation.judgement(name, Verdict::Fail, counts),
                (_, _, Some(finding)) => finding.judgement(name, Verdict::Inconclusive, counts),
                _ => {
                    let verdict = if counts.checked > 0 { Verdict::Pass } else { Verdict::Inconclusive };
                    let pending =
                        if counts.pending > 0 { format!("; {} pending", counts.pending) } else { String::new() };
                    Judgement::plain(name, verdict, checker.summary(counts.checked) + &pending, counts)
                }
            }
        };
        self.running.iter().map(judge).collect()
    }
}

impl MonitorContext {
    fn env(&self, now: Time) -> Env<'_> {
        Env { now, origin: self.origin, locals: &self.locals, ..Env::default() }
    }

    /// Only the first violation, and each member's first, are described, so the rest cost little.
    fn would_describe(&self, topic: &str) -> bool {
        self.first_violation.is_none() || self.members.as_ref().is_some_and(|members| members.is_first(topic))
    }

    /// `topic` tells which member's it is.
    fn violation(&mut self, topic: &str, describe: impl FnOnce() -> Finding) {
        self.violations += 1;
        if let Some(members) = &mut self.members
            && let Some(member) = members.count(topic)
        {
            let finding = members.record_first(member, describe());
            self.first_violation.get_or_insert_with(|| finding.clone());
        } else {
            self.first_violation.get_or_insert_with(describe);
        }
    }

    /// A violation of a bound on the time from `from` to `until`, which is inconclusive if the rig lagged then.
    /// Returns whether it was a violation.
    fn untimely(&mut self, topic: &str, from: Time, until: Time, describe: impl FnOnce() -> Finding) -> bool {
        let lag = self.stalls.lag_that_matters(from, until);
        if let Some(lag) = lag {
            self.first_inconclusive.get_or_insert_with(|| describe().with_lag(lag));
        } else {
            self.violation(topic, describe);
        }
        lag.is_none()
    }

    /// A condition could not be worked out for this message, so the monitor can no longer pass.
    fn cannot_judge(&mut self, seen: Observation, error: &EvalError) {
        let describe = || {
            Finding::new(seen.at, format!("cannot judge `{}`: {}", seen.message.body, error.message())).witness(seen)
        };
        self.first_inconclusive.get_or_insert_with(describe);
    }

    /// Whether the monitor has just compared a captured message with itself, and so has to give up.
    fn met_itself(&mut self, earlier: &Message, later: &Message) -> bool {
        let is_same = self.view != View::Whole && earlier.id == later.id;
        if is_same {
            self.blind = Some("it needs both ends of one message, and a capture sees each message once");
        }
        is_same
    }
}

impl Finding {
    fn witness(mut self, seen: Observation) -> Self {
        self.chains.push(seen.message.chain);
        self.clue(seen.at, seen.to_string())
    }

    fn witness_any<'a>(self, kept: impl IntoIterator<Item = &'a OwnedObservation>) -> Self {
        kept.into_iter().fold(self, |finding, kept| finding.witness(kept.seen()))
    }
}

impl<'a> Observation<'a> {
    fn topic(self) -> &'a str {
        &self.message.body.topic
    }

    fn keep(self) -> OwnedObservation {
        OwnedObservation { at: self.at, kind: self.kind, client: self.client.cloned(), message: self.message.clone() }
    }
}

impl OwnedObservation {
    fn topic(&self) -> &str {
        &self.message.body.topic
    }

    fn seen(&self) -> Observation<'_> {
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
            ObservationKind::Connected => EventKind::Connected { resumed: false },
            ObservationKind::Disconnected => EventKind::Disconnected(
                self.message.body.payload.value().field("reason").and_then(Value::as_text).unwrap_or(""),
            ),
        };
        Event { at: self.at, client, kind }.fmt(out)
    }
}
