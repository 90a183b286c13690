//! Monitors: judges of the messages that are sent and received. Each kind is a `Watch`.

mod backlog;
mod load;
mod machine;
mod members;
mod pairing;
mod precedence;
mod protocol;
mod rate;
mod response;
mod safety;
mod sighting;

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::stalls::Stalls;
use super::{Counts, Finding, Judgement, Roster, Verdict};
use crate::lang::expr::{Env, EvalError};
use crate::lang::yaml::At;
use crate::lang::{Duration, Filter, Moment, Payload, Time, Value};
use crate::mqtt::{ClientInfo, ClientPattern, End, Event, EventKind, Message, Publication};

pub(crate) use load::MonitorText;
use members::Ledger;
use sighting::Sighting;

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
    Response(response::Response),
    Precedence(precedence::Precedence),
    Safety(safety::Safety),
    Rate(rate::Rate),
    Machine(machine::Specification),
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
enum Sight {
    Sent,
    Received,
    Connected,
    Disconnected,
}

/// One end of one message. A connect or a disconnect is seen as a message whose topic is the client's name.
#[derive(Clone, Copy)]
struct Seen<'a> {
    at: Time,
    sight: Sight,
    /// A capture does not know.
    client: Option<&'a ClientInfo>,
    message: &'a Rc<Message>,
}

/// A `Seen` kept for later.
#[derive(Clone)]
struct Kept {
    at: Time,
    sight: Sight,
    client: Option<ClientInfo>,
    message: Rc<Message>,
}

/// The running form of a property.
trait Watch {
    fn see(&mut self, seen: Seen, desk: &mut Desk);

    /// Every instant up to and including `now` is over.
    fn close(&mut self, _now: Time, _desk: &mut Desk) {}

    /// The whole run is over.
    fn finish(&mut self, _end: Time, _desk: &mut Desk) {}

    fn next_deadline(&self) -> Option<Time> {
        None
    }

    fn pending(&self) -> usize {
        0
    }

    /// Why it passes, or if it has checked nothing why it is inconclusive.
    fn summary(&self, checked: u64) -> String;
}

/// What a watch works with, and writes its findings on.
struct Desk {
    origin: Moment,
    view: View,
    locals: Vec<Value>,
    checked: u64,
    violations: u64,
    first_violation: Option<Finding>,
    first_doubt: Option<Finding>,
    /// Why this view cannot decide the property.
    blind: Option<&'static str>,
    stalls: Stalls,
    ledger: Option<Ledger>,
}

pub(crate) struct Monitors<'s> {
    running: Vec<(&'s str, Box<dyn Watch + 's>, Desk)>,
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

    fn sightings(&self) -> Vec<&Sighting> {
        match &self.property {
            Property::Response(response) => {
                [&response.when, &response.then].into_iter().chain(&response.unless).collect()
            }
            Property::Precedence(precedence) => vec![&precedence.when, &precedence.before],
            Property::Safety(safety) => vec![&safety.event],
            Property::Rate(rate) => vec![&rate.event],
            Property::Machine(specification) => specification.outputs.iter().collect(),
            Property::Protocol(protocol) => protocol.sightings(),
        }
    }

    fn specification(&self) -> Option<&machine::Specification> {
        if let Property::Machine(specification) = &self.property { Some(specification) } else { None }
    }

    pub(crate) fn named_clients(&self) -> impl Iterator<Item = &At<ClientPattern>> {
        self.sightings()
            .into_iter()
            .filter_map(Sighting::named_client)
            .chain(self.specification().and_then(|machine| machine.inputs_by.as_ref()))
    }

    /// Filters that take in every message which it looks at.
    pub(crate) fn topics(&self) -> impl Iterator<Item = Filter> {
        let events = self
            .sightings()
            .into_iter()
            .filter(|sighting| sighting.is_of_messages())
            .map(|sighting| sighting.pattern.shape());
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
        let sightings = self.sightings();
        if needs_client || sightings.iter().any(|sighting| sighting.needs_client()) {
            return Some("it needs to know the clients, and a capture does not say who sent, received or connected");
        }
        (!timed && (needs_time || sightings.iter().any(|sighting| sighting.reads_clock())))
            .then_some("it needs times, and this capture has none")
    }
}

impl<'s> Monitors<'s> {
    pub(crate) fn new(monitors: &'s [Monitor], origin: Moment, view: View) -> Self {
        let start = |monitor: &'s Monitor| {
            let blind = monitor.blind_in(view);
            let mut desk = Desk {
                origin,
                view,
                locals: Vec::new(),
                checked: 0,
                violations: 0,
                first_violation: None,
                first_doubt: None,
                blind,
                stalls: Stalls::default(),
                ledger: monitor.roster.clone().map(Ledger::new),
            };
            let watch: Box<dyn Watch> = match &monitor.property {
                Property::Response(response) => Box::new(response.watch()),
                Property::Precedence(precedence) => Box::new(precedence.watch()),
                Property::Safety(safety) => Box::new(safety),
                Property::Rate(rate) => Box::new(rate.watch()),
                Property::Machine(specification) => Box::new(specification.watch(&mut desk)),
                Property::Protocol(protocol) => Box::new(protocol.watch(&mut desk)),
            };
            (monitor.name.as_str(), watch, desk)
        };
        let watch_connections = monitors.iter().flat_map(Monitor::sightings).any(|sighting| !sighting.is_of_messages());
        Self { running: monitors.iter().map(start).collect(), watch_connections }
    }

    fn each(&mut self, mut work: impl FnMut(&mut dyn Watch, &mut Desk)) {
        self.running
            .iter_mut()
            .filter(|(.., desk)| desk.blind.is_none())
            .for_each(|(_, watch, desk)| work(&mut **watch, desk));
    }

    /// Every earlier instant must have been closed.
    pub(crate) fn see_event(&mut self, &Event { at, client, kind }: &Event) {
        let (sight, field, value) = match kind {
            EventKind::Message(End::Sent, message) => {
                return self.see(Seen { at, sight: Sight::Sent, client: Some(client), message });
            }
            EventKind::Message(_, message) => {
                return self.see(Seen { at, sight: Sight::Received, client: Some(client), message });
            }
            EventKind::Connected { resumed } if self.watch_connections => {
                (Sight::Connected, "resumed", Value::Bool(resumed))
            }
            EventKind::Disconnected(reason) if self.watch_connections => {
                (Sight::Disconnected, "reason", Value::text(reason))
            }
            _ => return,
        };
        let name = client.label();
        let body = Publication::new(
            name.clone(),
            Payload::from_value(Value::Record([(field.into(), value)].into())),
            0,
            false,
        );
        let message = &Rc::new(Message {
            id: Default::default(),
            chain: Default::default(),
            sender: client.id,
            sent_at: at,
            body,
        });
        self.see(Seen { at, sight, client: Some(client), message });
    }

    /// A captured message counts as both sent and received.
    pub(crate) fn see_captured(&mut self, at: Time, message: &Rc<Message>) {
        [Sight::Sent, Sight::Received]
            .into_iter()
            .for_each(|sight| self.see(Seen { at, sight, client: None, message }));
    }

    fn see(&mut self, seen: Seen) {
        self.each(|watch, desk| watch.see(seen, desk));
    }

    pub(crate) fn set_origin(&mut self, origin: Moment) {
        self.each(|_, desk| desk.origin = origin);
    }

    pub(crate) fn note_stall(&mut self, from: Time, until: Time) {
        self.each(|_, desk| desk.stalls.note(from, until));
    }

    /// Judges the deadlines up to and including `now`, which has no events left.
    pub(crate) fn close(&mut self, now: Time) {
        self.each(|watch, desk| watch.close(now, desk));
    }

    pub(crate) fn finish(&mut self, end: Time) {
        self.close(end);
        self.each(|watch, desk| watch.finish(end, desk));
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.running.iter().filter_map(|(_, watch, _)| watch.next_deadline()).min()
    }

    pub(crate) fn explain(&mut self, mut explain: impl FnMut(&mut Finding)) {
        for (.., Desk { first_violation, first_doubt, ledger, .. }) in &mut self.running {
            // What other members were doing meanwhile tells nothing.
            let has_members = ledger.is_some();
            let mut explain = |finding: &mut Finding| {
                explain(finding);
                finding.hops.retain(|hop| hop.is_concerned || !has_members);
            };
            [first_violation, first_doubt].into_iter().flatten().for_each(|finding| finding.explain(&mut explain));
            ledger.iter_mut().for_each(|ledger| ledger.explain(&mut explain));
        }
    }

    pub(crate) fn judgements(&self) -> Vec<Judgement> {
        let judge = |(name, watch, desk): &(&str, Box<dyn Watch + 's>, Desk)| {
            let counts = Counts { checked: desk.checked, violations: desk.violations, pending: watch.pending() as u64 };
            match (desk.blind, &desk.first_violation, &desk.first_doubt) {
                (Some(why), ..) => Judgement::plain(name, Verdict::Inconclusive, why.into(), Counts::default()),
                (_, Some(violation), _) => violation.judgement(name, Verdict::Fail, counts),
                (_, _, Some(doubt)) => doubt.judgement(name, Verdict::Inconclusive, counts),
                _ => {
                    let verdict = if counts.checked > 0 { Verdict::Pass } else { Verdict::Inconclusive };
                    let pending =
                        if counts.pending > 0 { format!("; {} pending", counts.pending) } else { String::new() };
                    Judgement::plain(name, verdict, watch.summary(counts.checked) + &pending, counts)
                }
            }
        };
        self.running.iter().map(judge).collect()
    }
}

impl Desk {
    fn env(&self, now: Time) -> Env<'_> {
        Env { now, origin: self.origin, locals: &self.locals, ..Env::default() }
    }

    fn would_describe(&self, topic: &str) -> bool {
        self.first_violation.is_none() || self.ledger.as_ref().is_some_and(|ledger| ledger.newcomer(topic).is_some())
    }

    /// `topic` tells whose it is. Only the first, and each member's first, are described, so the rest cost little.
    fn violation(&mut self, topic: &str, describe: impl FnOnce() -> Finding) {
        self.violations += 1;
        match self.ledger.as_mut().and_then(|ledger| Some((ledger.count(topic)?, ledger))) {
            Some((member, ledger)) => {
                let finding = ledger.admit(member, describe());
                self.first_violation.get_or_insert_with(|| finding.clone());
            }
            None => drop(self.first_violation.get_or_insert_with(describe)),
        }
    }

    /// A violation of a bound on the time from `from` to `until`, or a doubt if the rig lagged then.
    /// Returns whether it was a violation.
    fn untimely(&mut self, topic: &str, from: Time, until: Time, describe: impl FnOnce() -> Finding) -> bool {
        let lag = self.stalls.lag_that_matters(from, until);
        match lag {
            Some(lag) => drop(self.first_doubt.get_or_insert_with(|| describe().unvouched(lag))),
            None => self.violation(topic, describe),
        }
        lag.is_none()
    }

    /// A condition could not be worked out for this message, so the monitor can no longer pass.
    fn doubt(&mut self, seen: Seen, stuck: &EvalError) {
        let describe = || {
            Finding::new(seen.at, format!("cannot judge `{}`: {}", seen.message.body, stuck.message())).witness(seen)
        };
        self.first_doubt.get_or_insert_with(describe);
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
    fn witness(mut self, seen: Seen) -> Self {
        self.chains.push(seen.message.chain);
        self.clue(seen.at, seen.to_string())
    }
}

impl<'a> Seen<'a> {
    fn topic(self) -> &'a str {
        &self.message.body.topic
    }

    fn keep(self) -> Kept {
        Kept { at: self.at, sight: self.sight, client: self.client.cloned(), message: self.message.clone() }
    }
}

impl Kept {
    fn topic(&self) -> &str {
        &self.message.body.topic
    }

    fn seen(&self) -> Seen<'_> {
        Seen { at: self.at, sight: self.sight, client: self.client.as_ref(), message: &self.message }
    }
}

/// As the trace's events read, so that the same event is not listed twice in the evidence.
impl fmt::Display for Seen<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(client) = self.client else { return self.message.body.fmt(out) };
        let kind = match self.sight {
            Sight::Sent => EventKind::Message(End::Sent, self.message),
            Sight::Received => EventKind::Message(End::Received, self.message),
            Sight::Connected => EventKind::Connected { resumed: false },
            Sight::Disconnected => EventKind::Disconnected(
                self.message.body.payload.value().field("reason").and_then(Value::as_text).unwrap_or(""),
            ),
        };
        Event { at: self.at, client, kind }.fmt(out)
    }
}
