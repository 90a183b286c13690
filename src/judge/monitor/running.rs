//! A scenario's monitors, as they judge one run. An event or an instant costs only those that it concerns.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::dispatch::Dispatch;
use super::names::UnseenClients;
use super::spelling::Spelling;
use super::{
    EventPattern, Monitor, MonitorContext, Observation, ObservationKind, Property, PropertyChecker, Uncertainty, View,
    message_of, stand_in_for,
};
use crate::judge::{Counts, Finding, Judgement, Verdict};
use crate::lang::{Agenda, Diagnostic, Duration, Filter, Moment, PacketPart, Time, Topics};
use crate::mqtt::{ClientInfo, Event, EventKind, Harm, Message, Role};

/// Each monitor is known by its position in `running`.
pub(crate) struct Monitors<'s> {
    pub(super) running: Vec<RunningMonitor<'s>>,
    dispatch: Dispatch,
    /// Those that have seen something since the last `close`.
    stirred: Vec<usize>,
    deadlines: Agenda,
    milestones: Agenda,
    unexplained: BTreeSet<usize>,
    awaiting_receivers: Vec<usize>,
    unseen: UnseenClients<'s>,
    spelling: Spelling<'s>,
    /// Whether any looks for an event that has no message of its own.
    need_stand_ins: bool,
}

pub(super) struct RunningMonitor<'s> {
    pub(super) monitor: &'s Monitor,
    checker: Box<dyn PropertyChecker + 's>,
    pub(super) context: MonitorContext,
    is_stirred: bool,
}

impl<'s> Monitors<'s> {
    /// `declared` are the clients that are known before any is seen.
    pub(crate) fn new(
        monitors: &'s [Monitor],
        declared: &[ClientInfo],
        topics: &Topics,
        origin: Moment,
        view: View,
    ) -> Self {
        let start = |monitor: &'s Monitor| {
            let mut context = MonitorContext::new(monitor, origin, view);
            let checker: Box<dyn PropertyChecker> = match &monitor.property {
                Property::Response(response) => Box::new(response.checker(topics)),
                Property::Precedence(precedence) => Box::new(precedence.checker()),
                Property::Safety(safety) => Box::new(safety.checker()),
                Property::Rate(rate) => Box::new(rate.checker()),
                Property::Machine(specification) => Box::new(specification.checker(&mut context)),
                Property::Protocol(protocol) => Box::new(protocol.checker(&mut context)),
            };
            RunningMonitor { monitor, checker, context, is_stirred: true }
        };
        let (running, mut dispatch) = (Vec::from_iter(monitors.iter().map(start)), Dispatch::default());
        for (number, RunningMonitor { checker, .. }) in running.iter().enumerate() {
            dispatch.add(number, checker.interests());
        }
        Self {
            dispatch,
            stirred: (0..running.len()).collect(),
            deadlines: Agenda::default(),
            milestones: Agenda::default(),
            unexplained: BTreeSet::new(),
            awaiting_receivers: (0..running.len()).filter(|at| running[*at].checker.awaits_a_receiver()).collect(),
            unseen: UnseenClients::new(monitors.iter().flat_map(Monitor::named_clients), declared),
            spelling: Spelling::new(monitors.iter().flat_map(Monitor::events)),
            need_stand_ins: monitors.iter().flat_map(Monitor::events).any(|event| !event.kind.has_message()),
            running,
        }
    }

    fn each(&mut self, mut work: impl FnMut(&mut dyn PropertyChecker, &mut MonitorContext)) {
        for RunningMonitor { checker, context, .. } in &mut self.running {
            if context.blind.is_none() {
                work(&mut **checker, context);
            }
        }
    }

    /// Every earlier instant must have been closed.
    #[inline(always)]
    pub(crate) fn see_event(&mut self, event: &Event) {
        self.unseen.see(event.client);
        if let Some((kind, message)) = message_of(event.kind) {
            self.see(Observation { at: event.at, kind, client: Some(event.client), message });
        } else if !matches!(event.kind, EventKind::Shown { .. }) {
            self.see_other(event);
        }
    }

    fn see_other(&mut self, event: &Event) {
        let (at, client) = (event.at, Some(event.client));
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

    #[inline(always)]
    fn see(&mut self, seen: Observation) {
        if matches!(seen.kind, ObservationKind::Sent | ObservationKind::Requested) {
            self.spelling.see(&seen.message.body);
        }
        let mut listeners = self.dispatch.find(seen);
        while let Some(matched) = listeners.next_monitor() {
            let running = &mut self.running[matched.monitor()];
            if running.context.blind.is_none() {
                running.stir(matched.monitor(), &mut self.stirred);
                running.checker.see(seen, matched, &mut running.context);
            }
        }
    }

    /// As when a message on this topic was dropped or denied, or a subscription to this filter was denied.
    pub(crate) fn note_would_be_receiver(&mut self, topics: &str) {
        if !self.awaiting_receivers.is_empty()
            && let Ok(topics) = Filter::parse(topics)
        {
            for &number in &self.awaiting_receivers {
                self.running[number].checker.note_would_be_receiver(&topics);
            }
            self.awaiting_receivers.retain(|number| self.running[*number].checker.awaits_a_receiver());
        }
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
        for (number, RunningMonitor { monitor, context, .. }) in self.running.iter_mut().enumerate() {
            if !monitor.events().iter().any(is_affected) {
                continue;
            }
            self.unexplained.insert(number);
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
        for agenda in [&self.deadlines, &self.milestones] {
            if agenda.has_due(now) {
                for number in agenda.due(now) {
                    self.running[number].stir(number, &mut self.stirred);
                }
            }
        }
        while let Some(number) = self.stirred.pop() {
            let RunningMonitor { checker, context, is_stirred, .. } = &mut self.running[number];
            *is_stirred = false;
            if context.blind.is_none() {
                checker.close(now, context);
            }
            let can_see = context.blind.is_none();
            self.deadlines.set(number, if can_see { checker.next_deadline() } else { None });
            self.milestones.set(number, if can_see { checker.next_milestone() } else { None });
            if context.is_unexplained() {
                self.unexplained.insert(number);
            }
        }
    }

    pub(crate) fn finish(&mut self, end: Time) {
        self.close(end);
        self.each(|checker, context| checker.finish(end, context));
        self.unexplained.extend(0..self.running.len());
    }

    /// As of the last `close`.
    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first()
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        while let Some(number) = self.unexplained.pop_first() {
            let running = &mut self.running[number];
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

    /// As `PropertyChecker::digest`, for the monitor with this number, unless it has failed.
    pub(crate) fn digest(&self, number: usize, now: Time) -> Option<u64> {
        let RunningMonitor { checker, context, .. } = &self.running[number];
        if context.first_violation.is_some() { None } else { checker.digest(now) }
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
    #[inline]
    fn stir(&mut self, number: usize, stirred: &mut Vec<usize>) {
        if !std::mem::replace(&mut self.is_stirred, true) {
            stirred.push(number);
        }
    }

    fn judgement(&self, unseen: &UnseenClients) -> Judgement {
        let Self { monitor: Monitor { name, .. }, checker, context, .. } = self;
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
