//! Follows what a run's faults destroy, and whether each client that they cut off comes back.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::habits::Habits;
use super::quiet::Quiet;
use super::shown::Shown;
use super::site::TICK;
use crate::lang::{Duration, Filter, Time};
use crate::mqtt::{ClientId, ClientInfo, End, Event, EventKind, Harm, Message, Publication, Role};
use crate::network::{Fault, FaultType};

const INSTANT: Duration = Duration::from_micros(1);
/// Of absences, and of topics.
const MOST_KEPT: usize = 5000;

/// A client, the end of the journey that it is at, and a topic.
type Stream = (SmolStr, End, SmolStr);

/// Watches one run that is judged with patience.
pub(super) struct Recovery<'r> {
    faults: &'r [Fault],
    /// As events spell those of them that drop or corrupt messages.
    droppers: Vec<String>,
    habits: &'r Habits,
    pub(super) shown: Shown,
    /// By connection.
    filters: FxHashMap<ClientId, Vec<Filter>>,
    /// By client, when it last did.
    connected: FxHashMap<ClientId, Time>,
    open: Vec<Absence>,
    closed: Vec<Absence>,
    /// How many messages were seen to be destroyed. For those that a connection took with it, also when.
    seen_lost: BTreeMap<Stream, (u64, Option<(Time, Time)>)>,
    retained: BTreeSet<SmolStr>,
    /// The retained messages that a restart has discarded.
    forgotten: BTreeSet<SmolStr>,
    /// The last HTTP request that was failed or dropped, unless the same has been made again since.
    unrepeated: Option<(Time, Publication, Harm)>,
    first_rejection: Option<Time>,
    last_disturbance: Time,
    pub(super) quiet: Quiet<'r>,
    /// Each client that received a message in the very instant that it was back, with that time.
    is_back_in_time: FxHashSet<(ClientId, Time)>,
}

/// The time from a client's being cut off until it has subscribed again.
struct Absence {
    client: ClientInfo,
    /// From when messages may have been lost.
    from: Time,
    /// When the broker saw its connection end. `None` if it had never connected.
    closed_at: Option<Time>,
    /// When it connected again, and when it had last subscribed.
    back: Option<(Time, Time)>,
    /// Whether what it sent may have gone into a connection that was already dead.
    is_silent: bool,
    has_kept_session: bool,
    /// Whether the connection ended in the instant that it began.
    was_unused: bool,
    /// The filters that it has yet to subscribe to again. `None` if it had never connected.
    missing: Option<Vec<Filter>>,
    /// How many messages those would have brought it, by topic.
    missed: BTreeMap<SmolStr, u64>,
}

impl Absence {
    fn new(client: &ClientInfo, from: Time) -> Self {
        let (client, missed) = (client.clone(), BTreeMap::new());
        Self {
            client,
            from,
            closed_at: None,
            back: None,
            is_silent: false,
            has_kept_session: false,
            was_unused: false,
            missing: None,
            missed,
        }
    }

    fn until(&self) -> Time {
        self.back.map_or(Time::NEVER, |(_, subscribed)| subscribed)
    }

    /// A filter that it has not subscribed to again, although it had a use for it.
    fn needed_filter(&self) -> Option<&Filter> {
        self.missing.iter().flatten().find(|filter| self.missed.keys().any(|topic| filter.matches(topic)))
    }
}

impl<'r> Recovery<'r> {
    pub(super) fn new(faults: &'r [Fault], habits: &'r Habits, usual_end: Time) -> Self {
        let destroys = |fault: &&Fault| matches!(fault.fault_type(), FaultType::Drop | FaultType::Corrupt);
        Self {
            faults,
            droppers: faults.iter().filter(destroys).map(Fault::to_string).collect(),
            habits,
            shown: Shown::until(usual_end),
            filters: FxHashMap::default(),
            connected: FxHashMap::default(),
            open: Vec::new(),
            closed: Vec::new(),
            seen_lost: BTreeMap::new(),
            retained: BTreeSet::new(),
            forgotten: BTreeSet::new(),
            unrepeated: None,
            first_rejection: None,
            last_disturbance: Time::ZERO,
            quiet: Quiet::new(habits),
            is_back_in_time: FxHashSet::default(),
        }
    }

    pub(super) fn see(&mut self, event: &Event) {
        let &Event { at, client, kind } = event;
        match kind {
            EventKind::Shown { .. } => self.shown.see(event),
            EventKind::Message(End::Sent, message) => self.note_sent(at, client, message),
            EventKind::Message(End::Received, message) => self.note_received(at, client, &message.body.topic),
            EventKind::Harmed { end, message, harm, fault } if harm != Harm::Denied => {
                self.last_disturbance = at;
                if message.body.is_request() {
                    self.note_harmed_request(at, message, harm);
                } else if matches!(harm, Harm::Dropped | Harm::Corrupted) {
                    let span = (!self.droppers.iter().any(|own| own == fault)).then_some((message.sent_at, at));
                    self.note_lost((client.label().clone(), end, message.body.topic.clone()), span);
                }
            }
            EventKind::Outage { .. } | EventKind::Withheld { .. } => self.last_disturbance = at,
            EventKind::Rejected(_) if self.cutting_off(client, at).next().is_some() => {
                self.first_rejection.get_or_insert(at);
            }
            EventKind::Disconnected(reason) => self.note_disconnected(at, client, reason),
            EventKind::Connected { resumed } => self.note_connected(at, client, resumed),
            EventKind::Subscribed { filter, is_denied: false, .. } => {
                if let Ok(filter) = Filter::parse(filter) {
                    self.note_subscribed(at, client, filter);
                }
            }
            EventKind::Unsubscribed(filter) => {
                self.filters.entry(client.id).or_default().retain(|own| own.to_string() != filter);
            }
            _ => {}
        }
    }

    fn note_sent(&mut self, at: Time, sender: &ClientInfo, message: &Message) {
        let topic = &message.body.topic;
        self.quiet.note_sent(at, sender, topic);
        if message.body.is_request() {
            self.unrepeated.take_if(|(_, failed, _)| failed.topic == *topic && failed.payload == message.body.payload);
            return;
        }
        if message.body.retain && self.retained.len() < MOST_KEPT {
            self.retained.insert(topic.clone());
            self.forgotten.remove(topic);
        }
        for absence in &mut self.open {
            let is_wanted = absence.missing.iter().flatten().any(|filter| filter.matches(topic));
            if is_wanted && absence.client.identity() != sender.identity() && absence.missed.len() < MOST_KEPT {
                *absence.missed.entry(topic.clone()).or_default() += 1;
            }
        }
    }

    fn note_received(&mut self, at: Time, client: &ClientInfo, topic: &SmolStr) {
        self.quiet.note_received(at, client, topic, self.calm());
        if at == self.last_disturbance && self.is_back_in_time.len() < MOST_KEPT {
            self.is_back_in_time.insert((client.identity().0, at));
        }
    }

    /// Such a request is not counted as destroyed, since its caller can tell that it had no success.
    fn note_harmed_request(&mut self, at: Time, message: &Message, harm: Harm) {
        if matches!(harm, Harm::Dropped | Harm::Failed(_)) && message.body.status().is_none() {
            self.unrepeated = Some((at, message.body.clone(), harm));
        }
    }

    /// In words, a request that never reached its device.
    pub(super) fn unrepeated_request(&self) -> Option<String> {
        let (at, request, harm) = self.unrepeated.as_ref()?;
        Some(format!("the request {} was {} at {at}, and the same was never made again", request.topic, harm.word()))
    }

    fn note_lost(&mut self, stream: Stream, span: Option<(Time, Time)>) {
        if self.seen_lost.len() < MOST_KEPT {
            let (count, known) = self.seen_lost.entry(stream).or_default();
            *count += 1;
            *known = span.map(|(from, until)| (known.map_or(from, |(first, _)| first.min(from)), until)).or(*known);
        }
    }

    /// Those that have begun, and may keep this client from the broker.
    fn cutting_off(&self, client: &ClientInfo, at: Time) -> impl Iterator<Item = &'r Fault> {
        self.faults.iter().filter(move |fault| fault.may_cut_off() && fault.names(client) && fault.start() <= at)
    }

    fn note_disconnected(&mut self, at: Time, client: &ClientInfo, reason: &str) {
        if reason == "restart" {
            self.forgotten.append(&mut self.retained);
        }
        if reason == "goodbye" || client.role == Role::Guest || self.cutting_off(client, at).next().is_none() {
            return;
        }
        // What a blackhole has held up arrives as it ends.
        let is_silencing = |fault: &&Fault| fault.is_silent() && fault.end().is_none_or(|end| end >= at);
        let silence = self.cutting_off(client, at).filter(is_silencing).map(Fault::start).min();
        let missing = Some(self.filters.remove(&client.id).unwrap_or_default());
        let was_unused = self.connected.get(&client.identity().0) == Some(&at);
        let absence = Absence { was_unused, ..Absence::new(client, silence.unwrap_or(at)) };
        self.begin_absence(Absence { closed_at: Some(at), is_silent: silence.is_some(), missing, ..absence });
        self.last_disturbance = at;
    }

    fn begin_absence(&mut self, absence: Absence) {
        if self.open.len() + self.closed.len() < MOST_KEPT {
            self.open.push(absence);
        }
    }

    fn note_connected(&mut self, at: Time, client: &ClientInfo, resumed: bool) {
        if self.connected.insert(client.identity().0, at).is_none()
            && at > Time::ZERO
            && let Some(from) = self.cutting_off(client, at).map(Fault::start).min()
        {
            self.begin_absence(Absence::new(client, from));
        }
        // A program with several connections may keep their ids, or pick new ones.
        let is_away = |absence: &Absence| absence.client.identity() == client.identity() && absence.back.is_none();
        let same = self.open.iter().position(|absence| is_away(absence) && absence.client.id == client.id);
        let Some(position) = same.or_else(|| self.open.iter().position(is_away)) else { return };
        let absence = &mut self.open[position];
        (absence.back, absence.has_kept_session, self.last_disturbance) = (Some((at, at)), resumed, at);
        if resumed {
            self.filters.insert(client.id, absence.missing.replace(Vec::new()).unwrap_or_default());
            absence.missed.clear();
        }
        self.close_absences();
    }

    fn note_subscribed(&mut self, at: Time, client: &ClientInfo, filter: Filter) {
        let mut is_renewed = false;
        for absence in self.open.iter_mut().filter(|absence| absence.client.identity() == client.identity()) {
            let Some((_, subscribed)) = &mut absence.back else { continue };
            let was_missing = absence.missing.as_ref().map(Vec::len);
            let missing = absence.missing.get_or_insert_default();
            missing.retain(|old| !filter.covers(old));
            if was_missing != Some(missing.len()) {
                (*subscribed, self.last_disturbance) = (at, at);
                is_renewed |= was_missing.is_some();
            }
        }
        self.close_absences();
        // A client that has lived through the restart has had the retained messages already.
        if !is_renewed || self.cutting_off(client, at).any(Fault::cuts_power) {
            for topic in Vec::from_iter(self.forgotten.iter().filter(|topic| filter.matches(topic)).cloned()) {
                self.note_lost((client.label().clone(), End::Received, topic), None);
            }
        }
        let own = self.filters.entry(client.id).or_default();
        if !own.contains(&filter) && own.len() < MOST_KEPT {
            own.push(filter);
        }
    }

    fn close_absences(&mut self) {
        let is_over =
            |absence: &mut Absence| absence.back.is_some() && absence.missing.as_ref().is_some_and(Vec::is_empty);
        self.closed.extend(self.open.extract_if(.., is_over));
    }

    fn absences(&self) -> impl Iterator<Item = &Absence> + Clone {
        self.closed.iter().chain(&self.open)
    }

    /// Whether a fault ended a connection then, or first rejected one.
    pub(super) fn cuts_off_at(&self, at: Time) -> bool {
        self.first_rejection == Some(at) || self.absences().any(|absence| absence.closed_at == Some(at))
    }

    /// Whether a fault ended a connection then, so that its will went out before its client could say anything.
    pub(super) fn cuts_short_at(&self, at: Time) -> bool {
        self.absences().any(|absence| absence.was_unused && absence.closed_at == Some(at))
    }

    /// From when no fault holds, loses or cuts off anything.
    pub(super) fn calm(&self) -> Time {
        let mut calm = self.last_disturbance;
        for fault in self.faults.iter().filter(|fault| fault.outage().is_none()) {
            let is_unseen = matches!(fault.fault_type(), FaultType::Lag | FaultType::Throttle);
            calm = if is_unseen { calm.max(fault.end().unwrap_or(Time::NEVER)) } else { calm } + fault.size();
        }
        if self.open.iter().any(|absence| absence.back.is_none()) { Time::NEVER } else { calm }
    }

    /// The faults that never end, and under which a link may never work.
    pub(super) fn relentless(&self) -> impl Iterator<Item = &Fault> {
        let is_severe = |fault: &&Fault| match fault.fault_type() {
            // A ping and its answer may both be late.
            FaultType::Lag => fault.size().times(4) >= self.habits.longest_keep_alive,
            // That is 10 kB/s, or slower.
            FaultType::Throttle => fault.size() >= TICK,
            _ => true,
        };
        self.faults.iter().filter(|fault| fault.cuts_off_for_good()).filter(is_severe)
    }

    /// In words, a client that stayed away for `allowed` or longer, in a run that ended at `end`.
    pub(super) fn straggler(&self, allowed: Duration, end: Time) -> Option<String> {
        self.absences().find_map(|absence| {
            let (name, from) = (absence.client.label(), absence.closed_at?);
            let is_held_off = self.relentless().any(|fault| fault.names(&absence.client));
            match (absence.back, absence.needed_filter()) {
                _ if is_held_off || end - absence.from < allowed => None,
                (None, _) if end - from >= allowed => {
                    Some(format!("{name} lost its connection at {from}, and did not connect again"))
                }
                (_, Some(filter)) => Some(format!("{name} connected again, but did not subscribe to {filter} again")),
                (Some((back, _)), _) if back - from >= allowed => {
                    Some(format!("{name} lost its connection at {from}, and took until {back} to connect again"))
                }
                _ => None,
            }
        })
    }

    /// How many messages were destroyed. What a program's own library discards cannot be seen.
    pub(super) fn destroyed(&self) -> BTreeMap<Stream, u64> {
        let mut streams: BTreeMap<Stream, u64> = BTreeMap::new();
        for absence in self.absences() {
            for (topic, count) in &absence.missed {
                *streams.entry((absence.client.label().clone(), End::Received, topic.clone())).or_default() += count;
            }
        }
        for (stream, (count, _)) in &self.seen_lost {
            *streams.entry(stream.clone()).or_default() += count;
        }
        streams
    }

    /// Faults that lose all that these may have lost, but leave every connection alone. `None` if these do.
    pub(super) fn losses_alone(&self, end: Time) -> Option<Vec<Fault>> {
        let is_kept =
            |fault: &&Fault| fault.fault_type() != FaultType::Cut && (fault.outage().is_none() || fault.is_skew());
        let mut faults: Vec<Fault> = self.faults.iter().filter(is_kept).cloned().collect();
        if faults.len() == self.faults.len() {
            return None;
        }
        let dropping = |side, name: &str, from, until: Time| {
            Fault::of(FaultType::Drop, Duration::ZERO, side, name).between(from, until.min(end) + INSTANT)
        };
        for absence in self.absences() {
            let (name, until) = (absence.client.label(), absence.until().min(end));
            let is_in_time = self.is_back_in_time.contains(&(absence.client.identity().0, until));
            let until = if is_in_time && !absence.has_kept_session { until.before(INSTANT) } else { until };
            // What comes during this absence may have been held up by an earlier one.
            let overlapping = self.absences().filter(|other| other.until() >= absence.from);
            let from = overlapping.map(|other| other.from).fold(absence.from, Time::min);
            if absence.has_kept_session {
                let queued = Fault::of(FaultType::Delay, (until - absence.from) + INSTANT, End::Received, name);
                faults.push(queued.between(absence.from, until + INSTANT));
            } else {
                faults.push(dropping(End::Received, name, from, until));
            }
            if absence.client.role != Role::Device {
                let loses_any = absence.is_silent && !absence.has_kept_session;
                faults.push(dropping(End::Sent, name, absence.from, until).on_leg_qos((!loses_any).then_some(0)));
            }
        }
        for ((name, side, topic), (_, span)) in &self.seen_lost {
            faults.extend(span.and_then(|(from, until)| dropping(*side, name, from, until).on_topic(topic)));
        }
        Some(faults)
    }
}
