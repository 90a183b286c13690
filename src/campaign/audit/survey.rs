//! What a program does when nothing goes wrong.

use std::fmt;
use std::time::Instant;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::witness::Witness;
use super::{Audit, Case, CaseOutcome, Check, PROGRAM};
use crate::campaign::execute::Execution;
use crate::engine::Observer;
use crate::judge::{ClockKind, Outcome, Verdict};
use crate::lang::{Diagnostic, Duration, ErrorKind, Result, Time, counted};
use crate::mqtt::{ClientId, Connect, End, Event, EventKind, Publication, Version};
use crate::scenario::ClockChoice;

/// Long enough to see what is done once a minute. On the wall's clock, a short keep-alive shortens it.
const LONGEST: Duration = Duration::from_secs(70);
const SHORTEST: Duration = Duration::from_secs(5);
const MOST_SUBSCRIPTIONS: usize = 100;

pub(super) struct Survey {
    pub(super) clock: ClockKind,
    pub(super) clock_reason: Option<String>,
    pub(super) habits: Habits,
    /// How long it was watched for.
    pub(super) length: Duration,
    /// What `follows-protocol` finds, if the program could not even connect for breaking the protocol.
    pub(super) never_connected: Option<CaseOutcome>,
    pub(super) warnings: Vec<Diagnostic>,
}

#[derive(Default)]
pub(super) struct Habits {
    version: Option<Version>,
    pub(super) keep_alive: Duration,
    pub(super) keeps_session: bool,
    pub(super) will: Option<(Publication, Duration)>,
    /// What it last published on the will's topic.
    pub(super) status: Option<Publication>,
    /// The most bytes that it takes in one packet, if it says.
    pub(super) largest_packet: Option<usize>,
    /// The first few that it still had in the end, each with its QoS.
    pub(super) subscriptions: IndexMap<SmolStr, u8>,
    /// When it had last added to those, or to its connections.
    pub(super) settled_at: Time,
    pub(super) first_acknowledged_message: Option<Time>,
    /// When it first said goodbye, as one that connects only to send does.
    pub(super) left_at: Option<Time>,
    /// When it ended, and with which status.
    pub(super) ended: Option<(Time, String)>,
    /// How long it took on the wall to connect.
    pub(super) start_up: Option<Duration>,
    /// Whether it makes short connections beside one that lasts.
    pub(super) has_short_connections: bool,
    connected: FxHashSet<ClientId>,
    most_connected: usize,
}

struct Surveyor {
    habits: Habits,
    witness: Witness,
    started: Instant,
    is_on_wall: bool,
}

impl Habits {
    /// How many connections it keeps open, and so must make again after a fault.
    pub(super) fn connections(&self) -> usize {
        if self.has_short_connections { 1 } else { self.connected.len().max(1) }
    }

    fn note_connect(&mut self, connect: &Connect) {
        (self.version, self.keep_alive) = (connect.version, connect.keep_alive);
        self.keeps_session = !connect.clean_start && connect.session_expiry > Duration::ZERO;
        self.largest_packet = connect.largest_packet;
        self.will = connect.will.as_ref().map(|will| (will.body.clone(), will.delay));
    }

    fn note_sent(&mut self, at: Time, body: &Publication) {
        if body.qos > 0 {
            self.first_acknowledged_message.get_or_insert(at);
        }
        if self.will.as_ref().is_some_and(|(will, _)| will.topic == body.topic) {
            self.status = Some(body.clone());
        }
    }
}

impl Observer for Surveyor {
    fn see(&mut self, event: &Event) -> Result<()> {
        let habits = &mut self.habits;
        match event.kind {
            EventKind::Connecting(Some(connect)) => habits.note_connect(connect),
            EventKind::Connected { .. } => {
                habits.connected.insert(event.client.id);
                if habits.connected.len() > habits.most_connected {
                    (habits.most_connected, habits.settled_at) = (habits.connected.len(), event.at);
                }
                habits.start_up.get_or_insert(Duration::from_micros(self.started.elapsed().as_micros() as u64));
            }
            EventKind::Disconnected(reason) => {
                habits.connected.remove(&event.client.id);
                if reason == "goodbye" {
                    habits.left_at.get_or_insert(event.at);
                    habits.has_short_connections |= !habits.connected.is_empty();
                }
            }
            // What is sent in its name after it has gone is its will.
            EventKind::Message(End::Sent, message) if habits.connected.contains(&event.client.id) => {
                habits.note_sent(event.at, &message.body);
            }
            EventKind::Subscribed { filter, qos, .. } if habits.subscriptions.len() < MOST_SUBSCRIPTIONS => {
                let is_new = habits.subscriptions.insert(filter.into(), qos).is_none();
                if is_new {
                    habits.settled_at = event.at;
                }
            }
            EventKind::Unsubscribed(filter) => _ = habits.subscriptions.shift_remove(filter),
            EventKind::Exited(status) => habits.ended = Some((event.at, status.into())),
            _ => {}
        }
        self.witness.see(event)
    }

    fn stops_at(&self) -> Time {
        let is_brisk = self.is_on_wall && self.habits.keep_alive > Duration::ZERO;
        let enough = if is_brisk { Time::ZERO + self.habits.keep_alive.times(2).max(SHORTEST) } else { Time::NEVER };
        enough.min(self.witness.stops_at())
    }
}

/// The warnings which say that a run may not be exact. The others are about its scenario, which is not the user's.
pub(super) fn doubts(outcome: &Outcome) -> Vec<Diagnostic> {
    outcome.warnings.iter().filter(|warning| warning.kind() == ErrorKind::Inexact).cloned().collect()
}

impl Survey {
    pub(super) fn take(audit: &Audit, on_fallback: fn(&str)) -> Result<Self> {
        let case = Case::new(Check::FollowsProtocol, "survey", "").lasting(LONGEST);
        let case = case.monitor("it connects", format!("count: {{connecting: {PROGRAM}}}, at_least: 1"));
        let wanted = if audit.is_of_a_device() { ClockChoice::Wall } else { audit.clock.unwrap_or(ClockChoice::Auto) };
        let mut campaign = audit.campaign(std::slice::from_ref(&case), wanted)?;
        campaign.clocks.on_fallback = Some(on_fallback);
        let scenario = &campaign.scenarios[0];
        let (surveyor, execution) = campaign.observe(|is_on_wall| Surveyor {
            habits: Habits::default(),
            witness: Witness::of(&case),
            started: Instant::now(),
            is_on_wall,
        })?;
        let mut survey = Self {
            clock: if surveyor.is_on_wall { ClockKind::Wall } else { ClockKind::Rig },
            clock_reason: campaign.clocks.fallback(scenario),
            habits: surveyor.habits,
            length: Duration::ZERO,
            never_connected: None,
            warnings: Vec::new(),
        };
        match (execution, surveyor.witness.violation) {
            (Execution::Aborted(_), Some(what)) if survey.habits.start_up.is_none() => {
                survey.never_connected = Some(CaseOutcome::plain(Verdict::Fail, format!("it {what}")));
            }
            (execution, _) => {
                let explain = |error: Diagnostic| {
                    let is_late = error.message().ends_with(&format!("within {}", audit.time_to_start()));
                    if is_late { error.context("which `--patience` can lengthen") } else { error }
                };
                let outcome = execution.outcome().map_err(|error| explain(error.unplaced()))?;
                (survey.length, survey.warnings) = (outcome.simulated.elapsed(), doubts(&outcome));
            }
        }
        Ok(survey)
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let habits = &self.habits;
        let version = match habits.version {
            None => return write!(out, "it did not connect"),
            Some(Version::V31) => "3.1",
            Some(Version::V311) => "3.1.1",
            Some(Version::V5) => "5",
        };
        if habits.connections() > 1 {
            write!(out, "{} connections, ", habits.connections())?;
        }
        let session = if habits.keeps_session { "persistent" } else { "clean" };
        write!(out, "MQTT {version}, keep-alive {}, a {session} session, ", habits.keep_alive)?;
        let more = if habits.subscriptions.len() == MOST_SUBSCRIPTIONS { " or more" } else { "" };
        write!(out, "{}{more}", counted(habits.subscriptions.len(), "subscription"))?;
        if let Some((will, _)) = &habits.will {
            write!(out, ", a will on {}", will.topic)?;
        }
        Ok(())
    }
}
