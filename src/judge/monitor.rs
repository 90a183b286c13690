//! Monitors: judges of the messages that are sent and received. Each kind is a `PropertyChecker`.

mod backlog;
mod event_pattern;
mod load;
mod machine;
mod members;
mod names;
mod pairing;
mod precedence;
mod protocol;
mod rate;
mod response;
mod safety;
mod spelling;

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::doubt::{Doubt, Doubts};
use super::{Counts, Finding, Judgement, Roster, Verdict};
use crate::lang::{At, Diagnostic, Duration, Env, EvalError, Filter, Moment, Payload, Time, Value};
use crate::mqtt::{ClientInfo, ClientPattern, End, Event, EventKind, Message, Publication};
use event_pattern::EventPattern;
use members::MemberFailures;
use names::UnseenClients;
use spelling::Spelling;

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
    Acknowledged,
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

    /// Whether what it has checked is enough for a pass.
    fn is_decided(&self, checked: u64) -> bool {
        checked > 0
    }

    /// Why it passes, or else why it is inconclusive.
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
    doubts: Doubts,
    /// A gap in the recording that has left it unsure of its own state.
    lost_track: Option<Doubt>,
    members: Option<MemberFailures>,
}

/// A scenario's monitors, as they judge one run.
pub(crate) struct Monitors<'s> {
    running: Vec<RunningMonitor<'s>>,
    unseen: UnseenClients<'s>,
    spelling: Spelling<'s>,
    watch_connections: bool,
}

struct RunningMonitor<'s> {
    monitor: &'s Monitor,
    checker: Box<dyn PropertyChecker + 's>,
    context: MonitorContext,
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

    pub(crate) fn watches_acknowledgements(&self) -> bool {
        self.events().iter().any(|event| event.kind == ObservationKind::Acknowledged)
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
    /// `declared` are the clients that are known before any is seen.
    pub(crate) fn new(monitors: &'s [Monitor], declared: &[ClientInfo], origin: Moment, view: View) -> Self {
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
                doubts: Doubts::default(),
                lost_track: None,
                members: monitor.roster.clone().map(MemberFailures::new),
            };
            let checker: Box<dyn PropertyChecker> = match &monitor.property {
                Property::Response(response) => Box::new(response.checker()),
                Property::Precedence(precedence) => Box::new(precedence.checker()),
                Property::Safety(safety) => Box::new(safety.checker()),
                Property::Rate(rate) => Box::new(rate.checker()),
                Property::Machine(specification) => Box::new(specification.checker(&mut context)),
                Property::Protocol(protocol) => Box::new(protocol.checker(&mut context)),
            };
            RunningMonitor { monitor, checker, context }
        };
        let watch_connections = monitors.iter().flat_map(Monitor::events).any(|event| !event.is_of_messages());
        let unseen = UnseenClients::new(monitors.iter().flat_map(Monitor::named_clients), declared);
        let spelling = Spelling::new(monitors.iter().flat_map(Monitor::events));
        Self { running: monitors.iter().map(start).collect(), unseen, spelling, watch_connections }
    }

    fn each(&mut self, mut work: impl FnMut(&mut dyn PropertyChecker, &mut MonitorContext)) {
        for RunningMonitor { checker, context, .. } in &mut self.running {
            if context.blind.is_none() {
                work(&mut **checker, context);
            }
        }
    }

    /// Every earlier instant must have been closed.
    pub(crate) fn see_event(&mut self, &Event { at, client, kind }: &Event) {
        self.unseen.see(client);
        let (kind, field, value) = match kind {
            EventKind::Message(end, message) => {
                let kind = if end == End::Sent { ObservationKind::Sent } else { ObservationKind::Received };
                return self.see(Observation { at, kind, client: Some(client), message });
            }
            EventKind::Acknowledged(message) => {
                return self.see(Observation {
                    at,
                    kind: ObservationKind::Acknowledged,
                    client: Some(client),
                    message,
                });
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
        if seen.kind == ObservationKind::Sent {
            self.spelling.see(&seen.message.body);
        }
        self.each(|checker, context| checker.see(seen, context));
    }

    pub(crate) fn set_origin(&mut self, origin: Moment) {
        self.each(|_, context| context.origin = origin);
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.each(|_, context| context.doubts.note_stall(from, until));
    }

    /// A recording lacks whatever was sent between these times.
    pub(crate) fn note_gap(&mut self, from: Time, until: Time) {
        for RunningMonitor { monitor, context, .. } in &mut self.running {
            context.doubts.note_gap(from, until);
            if monitor.needs_every_message() {
                context.lost_track = Some(Doubt::Gap(from, until));
            }
        }
    }

    /// For a trace that does not have them.
    pub(crate) fn do_without_acknowledgements(&mut self) {
        for RunningMonitor { monitor, context, .. } in &mut self.running {
            if monitor.watches_acknowledgements() {
                context.blind = Some("it needs acknowledgements, and this recording has none");
            }
        }
    }

    pub(crate) fn set_resolution(&mut self, resolution: Duration) {
        self.each(|_, context| context.doubts.resolution = resolution);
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
        self.running.iter().filter_map(|running| running.checker.next_deadline()).min()
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        for running in &mut self.running {
            let MonitorContext { first_violation, first_inconclusive, members, .. } = &mut running.context;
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
        self.running.iter().map(|running| running.judgement(&self.unseen)).collect()
    }

    /// For each topic or field in a monitor that seems to be misspelt.
    pub(crate) fn misspellings(&self) -> Vec<Diagnostic> {
        self.spelling.warnings()
    }

    /// For each name in a monitor that no client has had.
    pub(crate) fn unknown_clients(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for RunningMonitor { monitor, context, .. } in &self.running {
            if context.blind.is_none() {
                warnings.extend(monitor.named_clients().filter_map(|name| self.unseen.warning(name)));
            }
        }
        warnings
    }
}

impl RunningMonitor<'_> {
    fn judgement(&self, unseen: &UnseenClients) -> Judgement {
        let Self { monitor: Monitor { name, .. }, checker, context } = self;
        let counts =
            Counts { checked: context.checked, violations: context.violations, pending: checker.pending() as u64 };
        if let Some(why) = context.blind {
            return Judgement::plain(name, Verdict::Inconclusive, why.into(), Counts::default());
        }
        if let Some(violation) = &context.first_violation {
            return violation.judgement(name, Verdict::Fail, counts);
        }
        if let Some(finding) = &context.first_inconclusive {
            return finding.judgement(name, Verdict::Inconclusive, counts);
        }
        if let Some(unknown) = self.monitor.named_clients().find_map(|client| unseen.warning(client)) {
            return Judgement::plain(name, Verdict::Inconclusive, unknown.message().into(), counts);
        }
        let verdict = if checker.is_decided(counts.checked) { Verdict::Pass } else { Verdict::Inconclusive };
        let pending = if counts.pending > 0 { format!("; {} pending", counts.pending) } else { String::new() };
        Judgement::plain(name, verdict, checker.summary(counts.checked) + &pending, counts)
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
        if let Some(doubt) = self.lost_track {
            return self.doubt(doubt, describe);
        }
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

    /// What would be a violation, were it not for `doubt`.
    fn doubt(&mut self, doubt: Doubt, describe: impl FnOnce() -> Finding) {
        self.first_inconclusive.get_or_insert_with(|| describe().doubted(doubt));
    }

    /// A violation of a bound on the time from `from` to `until`, which is inconclusive if the rig cannot vouch for
    /// that time. Returns whether it could.
    fn untimely(&mut self, topic: &str, from: Time, until: Time, describe: impl FnOnce() -> Finding) -> bool {
        let doubt = self.doubts.between(from, until);
        match doubt {
            Some(doubt) => self.doubt(doubt, describe),
            None => self.violation(topic, describe),
        }
        doubt.is_none()
    }

    /// As `untimely`, for a message that did not come in that time. A gap in a recording may hide it.
    fn missing(&mut self, topic: &str, from: Time, until: Time, describe: impl FnOnce() -> Finding) {
        match self.doubts.gap_after(from) {
            Some(gap) => self.doubt(gap, describe),
            None => _ = self.untimely(topic, from, until, describe),
        }
    }

    /// As `missing`, for a message that might have come at any time so far.
    fn never_came(&mut self, topic: &str, describe: impl FnOnce() -> Finding) {
        match self.doubts.gap_after(Time::ZERO) {
            Some(gap) => self.doubt(gap, describe),
            None => self.violation(topic, describe),
        }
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
            ObservationKind::Acknowledged => EventKind::Acknowledged(self.message),
            ObservationKind::Connected => EventKind::Connected { resumed: false },
            ObservationKind::Disconnected => EventKind::Disconnected(
                self.message.body.payload.value().field("reason").and_then(Value::as_text).unwrap_or(""),
            ),
        };
        Event { at: self.at, client, kind }.fmt(out)
    }
}
