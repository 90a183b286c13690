//! Monitors: judges of the messages that are sent and received. Each kind is a `PropertyChecker`.

mod backlog;
mod context;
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
mod safety;
mod spelling;

use std::rc::Rc;
use std::sync::Arc;

use super::uncertainty::Uncertainty;
use super::{Counts, Finding, Judgement, Patience, Roster, Verdict};
use crate::lang::{At, Diagnostic, Duration, Filter, Moment, PacketPart, Time};
use crate::mqtt::{ClientInfo, ClientPattern, Event, EventKind, Harm, Message, Role};
use context::MonitorContext;
use event_pattern::EventPattern;
use names::UnseenClients;
use observation::{Observation, OwnedObservation, message_of, stand_in_for};
use spelling::Spelling;

pub(super) use event_pattern::EventPatternText;
pub(super) use expected::{ExpectedEvent, Inbox};
pub(crate) use load::MonitorText;
pub(crate) use observation::ObservationKind;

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
    fn see(&mut self, seen: Observation, context: &mut MonitorContext);

    /// Somebody might have received a message on this topic or filter.
    fn note_would_be_receiver(&mut self, _topics: &str) {}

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

/// A scenario's monitors, as they judge one run.
pub(crate) struct Monitors<'s> {
    running: Vec<RunningMonitor<'s>>,
    unseen: UnseenClients<'s>,
    spelling: Spelling<'s>,
    /// Whether any looks for an event that has no message of its own.
    need_stand_ins: bool,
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

impl<'s> Monitors<'s> {
    /// `declared` are the clients that are known before any is seen.
    pub(crate) fn new(monitors: &'s [Monitor], declared: &[ClientInfo], origin: Moment, view: View) -> Self {
        let start = |monitor: &'s Monitor| {
            let mut context = MonitorContext::new(monitor, origin, view);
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
        let need_stand_ins = monitors.iter().flat_map(Monitor::events).any(|event| !event.kind.has_message());
        let unseen = UnseenClients::new(monitors.iter().flat_map(Monitor::named_clients), declared);
        let spelling = Spelling::new(monitors.iter().flat_map(Monitor::events));
        Self { running: monitors.iter().map(start).collect(), unseen, spelling, need_stand_ins }
    }

    fn each(&mut self, mut work: impl FnMut(&mut dyn PropertyChecker, &mut MonitorContext)) {
        for RunningMonitor { checker, context, .. } in &mut self.running {
            if context.blind.is_none() {
                work(&mut **checker, context);
            }
        }
    }

    /// Every earlier instant must have been closed.
    pub(crate) fn see_event(&mut self, event: &Event) {
        let (at, client) = (event.at, Some(event.client));
        self.unseen.see(event.client);
        if let Some((kind, message)) = message_of(event.kind) {
            return self.see(Observation { at, kind, client, message });
        }
        match event.kind {
            // Unlike a device, an outside client may subscribe to anything.
            EventKind::Connected { .. } if event.client.role != Role::Device => self.note_would_be_receiver("#"),
            EventKind::Harmed { message, harm: Harm::Dropped | Harm::Denied, .. } => {
                self.note_would_be_receiver(&message.body.topic);
            }
            EventKind::Subscribed { filter, is_denied: true, .. } => self.note_would_be_receiver(filter),
            _ => {}
        }
        if self.need_stand_ins
            && let Some((kind, message)) = stand_in_for(event)
        {
            self.see(Observation { at, kind, client, message: &message });
        }
    }

    /// A captured message counts as both sent and received.
    pub(crate) fn see_captured(&mut self, at: Time, message: &Rc<Message>) {
        for kind in [ObservationKind::Sent, ObservationKind::Received] {
            self.see(Observation { at, kind, client: None, message });
        }
    }

    fn see(&mut self, seen: Observation) {
        if matches!(seen.kind, ObservationKind::Sent | ObservationKind::Requested) {
            self.spelling.see(&seen.message.body);
        }
        self.each(|checker, context| checker.see(seen, context));
    }

    /// As when a message on this topic was dropped or denied, or a subscription to this filter was denied.
    pub(crate) fn note_would_be_receiver(&mut self, topics: &str) {
        self.each(|checker, _| checker.note_would_be_receiver(topics));
    }

    pub(crate) fn set_origin(&mut self, origin: Moment) {
        self.each(|_, context| context.origin = origin);
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.each(|_, context| context.uncertainties.note_stall(from, until));
    }

    /// A recording lacks whatever was sent between these times.
    pub(crate) fn note_gap(&mut self, from: Time, until: Time) {
        for RunningMonitor { monitor, context, .. } in &mut self.running {
            context.uncertainties.note_gap(from, until);
            if monitor.needs_every_message() {
                context.lost_track = Some(Uncertainty::Gap(from, until));
            }
        }
    }

    /// Events of this kind cannot all be seen, so the monitors that look for them give this reason for no verdict.
    pub(crate) fn do_without(&mut self, kind: ObservationKind, why: &'static str) {
        for RunningMonitor { monitor, context, .. } in &mut self.running {
            if monitor.watches(kind) {
                context.blind = Some(why);
            }
        }
    }

    /// The recording lacks this part of each packet, so the monitors that read it give no verdict.
    pub(crate) fn do_without_part(&mut self, part: PacketPart) {
        for RunningMonitor { monitor, context, .. } in &mut self.running {
            if monitor.reads.contains(&part) {
                context.blind = Some(match part {
                    PacketPart::Flags => "it needs the QoS or the retain flag, and this form of capture has neither",
                    PacketPart::Properties => "it needs MQTT 5 properties, and this form of capture has none",
                });
            }
        }
    }

    /// A message on `topic` may have been denied. If it `is_reported`, a denial follows, but may name the wrong end.
    pub(crate) fn doubt_denial(&mut self, at: Time, topic: &str, is_reported: bool) {
        let is_affected = |event: &&EventPattern| {
            let could_match = event.kind == ObservationKind::Denied && event.topic.shape().matches(topic);
            could_match && (!is_reported || event.is_choosy())
        };
        for RunningMonitor { monitor, context, .. } in &mut self.running {
            if !monitor.events().iter().any(is_affected) {
                continue;
            }
            let describe = || Finding::new(at, format!("a message on {topic} may have been denied"));
            context.cannot_vouch(Uncertainty::Unconfirmed, describe);
            // A denial that is merely missed cannot make a `never` fail wrongly.
            if is_reported || !matches!(monitor.property, Property::Safety(_)) {
                context.lost_track = Some(Uncertainty::Unconfirmed);
            }
        }
    }

    pub(crate) fn set_resolution(&mut self, resolution: Duration) {
        self.each(|_, context| context.uncertainties.resolution = resolution);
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
            let monitor = running.monitor;
            let mut explain = |finding: &mut Finding| {
                finding.is_about_requests = monitor.events().iter().any(|event| event.kind.is_of_requests());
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
            return Judgement { breach: context.breach.clone(), ..violation.judgement(name, Verdict::Fail, counts) };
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
