//! `mqrig run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::Ending;
use super::flags::{Publishing, Running};
use super::interrupt::Interrupt;
use crate::campaign::{self, Campaign, Shard};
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
    /// Simulated seconds for each real one [default: `max`, or 1 where there are services]
    #[arg(long, value_name = "N|max")]
    speed: Option<Speed>,
    /// How many scenarios to run at once [default: one for each core, or 1 where there are services]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only the Kth of N parts; `mqrig report` merges their JSON
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let scenarios = campaign::load_all(&options.paths, &options.running.parameters.settings)?;
    let campaign = options.running.campaign(scenarios)?.at_speed(options.speed)?;
    let campaign = Campaign { keeps_readings: options.publishing.html.is_some(), ..campaign };
    let mut reports = options.publishing.open(campaign.inputs().chain(campaign.trace.as_deref()))?;
    reports.shard = options.shard;
    let interrupt = Interrupt::catch()?;
    let runs = campaign.run(options.shard.unwrap_or(Shard::WHOLE), options.jobs.map(usize::from), interrupt.flag())?;
    reports.write(runs).map(|ending| interrupt.or(ending))
}
