//! Runs a draft in a scratch folder, to see what the program does and whether the monitors hold.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use indexmap::IndexSet;
use smol_str::SmolStr;
use tempfile::TempDir;

use super::program::Home;
use super::{Drafter, Program, SCENARIO};
use crate::campaign::{BrokerChoice, Campaign};
use crate::data::{Files, Output};
use crate::engine::Observer;
use crate::judge::Outcome;
use crate::lang::{Diagnostic, Duration, Filter, Moment, Result, Time};
use crate::mqtt::{End, Event, EventKind, Publication, Role};
use crate::scenario::{ClockChoice, Purpose, Scenario};

/// Long enough to see what is done once a minute.
const ALONE: Duration = Duration::from_secs(70);
const ALONE_ON_WALL: Duration = Duration::from_secs(3);
pub(super) const MOST_MESSAGES: usize = 1_000_000;
const MOST_SUBSCRIPTIONS: usize = 10_000;

/// What a run showed.
pub(super) struct Rehearsal {
    pub(super) seen: Seen,
    pub(super) outcome: Outcome,
    pub(super) origin: Moment,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) is_on_wall: bool,
    /// The program's, as it spelt them.
    pub(super) subscriptions: IndexSet<SmolStr>,
    /// Each message, and whether the program sent it.
    pub(super) messages: Vec<(Time, Publication, bool)>,
    longest_on_wall: Duration,
}

impl Observer for Seen {
    fn see(&mut self, event: &Event) -> Result<()> {
        let is_program = event.client.role != Role::Device;
        match event.kind {
            EventKind::Subscribed { filter, .. } if is_program && self.subscriptions.len() < MOST_SUBSCRIPTIONS => {
                self.subscriptions.insert(filter.into());
            }
            EventKind::Message(End::Sent, message) if self.messages.len() < MOST_MESSAGES => {
                self.messages.push((event.at, message.body.clone(), is_program));
            }
            _ => {}
        }
        Ok(())
    }

    fn stops_at(&self) -> Time {
        if self.is_on_wall { Time::ZERO + self.longest_on_wall } else { Time::NEVER }
    }
}

impl Seen {
    /// The topic of each message that the program sent.
    pub(super) fn published(&self) -> impl Iterator<Item = &SmolStr> {
        self.messages.iter().filter(|(_, _, is_own)| *is_own).map(|(_, body, _)| &body.topic)
    }

    /// The clock for later rehearsals, which need not find it out again.
    pub(super) fn home(&self) -> Home<'static> {
        Home::Scratch(if self.is_on_wall { ClockChoice::Wall } else { ClockChoice::Rig })
    }
}

/// The topics that a subscription takes, shared or not.
pub(super) fn filter_of(subscription: &str) -> Option<Filter> {
    let shared = subscription.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
    Filter::parse(shared.map_or(subscription, |(_, filter)| filter)).ok()
}

/// Writes `files` into a new folder, which lasts as long as the result. Also returns the scenario's path.
pub(super) fn scratch(files: &[(String, String)]) -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::Builder::new().prefix("mqrig-").tempdir();
    let folder = folder.map_err(|error| Diagnostic::rig(format!("cannot make a scratch folder: {error}")))?;
    for (name, text) in files {
        Output::create(&folder.path().join(name), [])?.put(text.as_bytes())?;
    }
    let path = folder.path().join(SCENARIO);
    Ok((folder, path))
}

impl Drafter<'_> {
    pub(super) fn rehearse(&self, files: &[(String, String)], longest_on_wall: Duration) -> Result<Rehearsal> {
        let (_folder, path) = scratch(files)?;
        let scenario = Scenario::load(&path, &[], Purpose::Run, Files::default()).map_err(Diagnostic::unplaced)?;
        let recorded_origin = scenario.origin();
        let mut campaign =
            Campaign { broker: Some(BrokerChoice::Memory), stop: self.stop.clone(), ..Campaign::of(vec![scenario]) };
        campaign.clocks.on_fallback = Some(self.on_fallback);
        let (seen, execution) =
            campaign.observe(|is_on_wall| Seen { is_on_wall, longest_on_wall, ..Seen::default() })?;
        if self.stop.load(Ordering::Relaxed) {
            return Err(Diagnostic::new("stopped, so nothing was written"));
        }
        let outcome = execution.outcome().map_err(Diagnostic::unplaced)?;
        let origin =
            if seen.is_on_wall { Moment::now().shifted(-(outcome.simulated.micros() as i64)) } else { recorded_origin };
        Ok(Rehearsal { seen, outcome, origin })
    }

    /// Runs the program with nothing around it.
    pub(super) fn watch_alone(&self, program: &Program) -> Result<Rehearsal> {
        (self.tell)("starting the program, to see what it subscribes to");
        let services = program.sections(Home::Scratch(program.clock), &[])?;
        let text = format!("mqrig: 1\nduration: {ALONE}\n{services}{}", program.devices_section(Vec::new()));
        self.rehearse(&[(SCENARIO.into(), text)], ALONE_ON_WALL)
    }
}
