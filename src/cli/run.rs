//! `mqrig run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::flags::{Publishing, Running};
use super::interrupt::Interrupt;
use super::{Ending, progress};
use crate::campaign::{self, Campaign, Shard};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Speed;

/// Every run's results are held until the end.
const MOST_RUNS: u64 = 100_000;

/// Run scenarios as fast as possible, and judge them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig run scenarios/diamh --fault 'delay 2s from sensor'")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    running: Running,
    /// Run each scenario on so many seeds, from --seed up, and give the pass rate and the failing seeds
    #[arg(long, value_name = "N", default_value_t = 1, hide_default_value = true, conflicts_with = "trace",
        value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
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
    let campaign = Campaign { keeps_readings: options.publishing.html.is_some() && options.seeds == 1, ..campaign };
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let count = options.seeds.saturating_mul(campaign.scenarios.len() as u64);
    if count > MOST_RUNS && options.seeds > 1 {
        let error = Diagnostic::new(format!("that would be {count} runs, and `--seeds` makes at most {MOST_RUNS}"));
        return Err(error.help("go on from a later `--seed` in another command"));
    }
    let mut reports = options.publishing.open(campaign.inputs().chain(campaign.trace.as_deref()))?;
    reports.shard = options.shard;
    let interrupt = Interrupt::catch()?;
    let bar = (count > 1).then(|| progress::bar(count.div_ceil(shard.of as u64), "runs"));
    let advance = || bar.iter().for_each(|bar| bar.inc(1));
    let runs = campaign.run(options.seeds, shard, options.jobs.map(usize::from), interrupt.flag(), &advance)?;
    drop(bar);
    reports.write(runs).map(|ending| interrupt.or(ending))
}
