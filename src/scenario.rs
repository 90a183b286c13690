//! What to run: devices, faults and judges, loaded from a file and those that it includes.

pub(crate) mod binding;
mod chart;
mod load;
pub(crate) mod model;
mod parameter;
mod parts;

use std::ops::Range;
use std::path::PathBuf;

use smol_str::SmolStr;

use crate::diagnostic::{Diagnostic, Result};
use crate::fault::Fault;
use crate::judge::{Monitor, Test};
use crate::model::Machine;
use crate::time::{Duration, Moment};
use crate::trace::{Client, ClientId};
use crate::value::Value;

pub(crate) use chart::{Chart, Readout};
pub(crate) use load::Purpose;
pub(crate) use parameter::Setting;

pub(crate) struct Scenario {
    pub(crate) name: String,
    /// As it was given.
    pub(crate) file: String,
    pub(crate) duration: Option<Duration>,
    /// A record of every parameter's value.
    pub(crate) params: Value,
    pub(crate) fleets: Vec<Fleet>,
    /// Every device, and last the client that acceptance tests send as.
    pub(crate) clients: Vec<Client>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) tests: Vec<Test>,
    pub(crate) monitors: Vec<Monitor>,
    pub(crate) binding: Option<binding::Binding>,
    pub(crate) chart: Option<Chart>,
    pub(crate) warnings: Vec<Diagnostic>,
    /// The files that it was read from.
    pub(crate) inputs: Vec<PathBuf>,
}

/// The devices of one kind. A device with no `count` is a fleet of one that goes by its plain name.
pub(crate) struct Fleet {
    pub(crate) name: SmolStr,
    pub(crate) machine: Machine,
    pub(crate) devices: Range<usize>,
    pub(crate) is_numbered: bool,
}

impl Scenario {
    pub(crate) fn tester(&self) -> ClientId {
        ClientId(self.clients.len() - 1)
    }

    /// The calendar at time zero: that of the first log which has dates.
    pub(crate) fn origin(&self) -> Moment {
        self.fleets
            .iter()
            .flat_map(|fleet| fleet.machine.replays())
            .find_map(|(replay, _)| replay.origin())
            .unwrap_or(Moment::ORIGIN)
    }

    /// How long a run with no `duration` goes on once its logs and tests have finished.
    pub(crate) fn longest_deadline(&self) -> Duration {
        self.monitors
            .iter()
            .map(Monitor::deadline)
            .chain(self.tests.iter().map(Test::longest_grace))
            .max()
            .unwrap_or_default()
    }

    /// How long a run should last. Waiting on a slow system can make it longer.
    pub(crate) fn expected_length(&self) -> Duration {
        let logs = self.fleets.iter().flat_map(|fleet| fleet.machine.replays()).filter(|(replay, _)| !replay.looping);
        let lengths = logs.map(|(replay, _)| replay.length()).chain(self.tests.iter().map(Test::shortest));
        self.duration.unwrap_or_else(|| lengths.max().unwrap_or_default() + self.longest_deadline())
    }

    /// Refuses a fault that names no client of this scenario.
    pub(crate) fn check_fault(&self, fault: &Fault) -> Result<()> {
        match fault.client().and_then(|who| who.unknown_among(&self.clients)) {
            Some((complaint, help)) => {
                Err(Diagnostic::new(format!("{complaint}, in the fault `{fault}`")).maybe_help(help))
            }
            None => Ok(()),
        }
    }
}
