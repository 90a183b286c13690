//! `mqrig run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::Ending;
use super::flags::{Reporting, Running};
use super::interrupt::Interrupt;
use crate::campaign::{self, Broker};
use crate::diagnostic::Result;
use crate::engine::Speed;

/// Run scenarios as fast as possible, and judge them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig run scenarios/diamh --fault 'delay 2s from sensor'")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    running: Running,
    /// What carries the messages
    #[arg(long, value_enum, default_value_t = Broker::Memory)]
    broker: Broker,
    /// Simulated seconds for each real one, or `max`
    #[arg(long, value_name = "N|max", default_value = "max")]
    speed: Speed,
    /// How many scenarios to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let scenarios = campaign::load_all(&options.paths, &options.running.parameters.settings)?;
    let campaign = options.running.campaign(scenarios, options.broker)?;
    let interrupt = Interrupt::catch()?;
    let runs = campaign.run(options.speed, options.jobs.map(usize::from), interrupt.flag())?;
    options.reporting.report(runs).map(|ending| interrupt.or(ending))
}
