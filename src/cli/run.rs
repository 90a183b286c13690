//! `mqrig run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use indicatif::ProgressBar;

use super::flags::{Publishing, Reporting, RunFlags, SpeedFlag};
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::campaign::{Campaign, Shard};
use crate::judge::Judge;
use crate::lang::{Diagnostic, Result, counted, printable};
use crate::scenario::Scenario;

/// Every run's results are held until the end.
const MOST_RUNS: u64 = 100_000;

/// Run scenarios as fast as possible, and judge them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig run demo --fault 'delay 2s from thermometer'")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    running: RunFlags,
    /// Run each scenario on so many seeds, from --seed up, and give the pass rate and the failing seeds
    #[arg(long, value_name = "N", default_value_t = 1, hide_default_value = true, conflicts_with = "trace",
        value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Repeat each run of services on the rig's clock so often, and warn if a repeat differs [default: 1 if it fails]
    #[arg(long, value_name = "N")]
    repeat: Option<u64>,
    #[command(flatten)]
    pace: SpeedFlag,
    /// How many scenarios to run at once [default: one for each core, and more on the wall's clock]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only the Kth of N parts; `mqrig report` merges their JSON
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// List the scenarios and the cases of their patterns, and run none
    #[arg(long, conflicts_with_all = ["junit", "html", "trace"])]
    list: bool,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let scenarios = options.running.load(&options.paths)?;
    if options.list {
        list(&scenarios, &options.publishing.reporting)?;
        return Ok(Ending::NothingFailed);
    }
    let campaign = options.running.campaign(scenarios)?.at_speed(options.pace.speed)?;
    let may_be_drawn = options.publishing.html.is_some() || options.publishing.reporting.json;
    let campaign = Campaign { keeps_readings: may_be_drawn && options.seeds == 1, repeats: options.repeat, ..campaign };
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let count = options.seeds.saturating_mul(campaign.scenarios.len() as u64);
    if count > MOST_RUNS && options.seeds > 1 {
        let error = Diagnostic::new(format!("that would be {count} runs, and `--seeds` makes at most {MOST_RUNS}"));
        return Err(error.help("go on from a later `--seed` in another command"));
    }
    let mut reports = options.publishing.open(campaign.inputs().chain(campaign.trace.as_deref()))?;
    reports.shard = options.shard;
    let interrupt = Interrupt::catch(campaign.stop.clone())?;
    let bar =
        if count > 1 { console::progress_bar(count.div_ceil(shard.of as u64), "runs") } else { ProgressBar::hidden() };
    let runs = campaign.run(options.seeds, shard, options.jobs.map(usize::from), &|| bar.inc(1))?;
    drop(bar);
    Ok(interrupt.or(reports.write(runs)?))
}

fn list(scenarios: &[Scenario], reporting: &Reporting) -> Result<()> {
    let entry = |one: &Scenario| {
        let mut entry = serde_json::json!({"scenario": one.name, "file": one.file, "case": one.case});
        for judge in Judge::ALL {
            entry[judge.key()] = one.names_of(judge).into();
        }
        entry["services"] = one.services.iter().map(|service| service.name.as_str()).collect();
        entry
    };
    let line =
        |one: &Scenario| format!("{}  {}\n", printable(&one.file), printable(one.case.as_ref().unwrap_or(&one.name)));
    reporting.print(
        || serde_json::json!({"cases": scenarios.iter().map(entry).collect::<Vec<_>>()}),
        || scenarios.iter().map(line).collect::<String>() + &counted(scenarios.len(), "case") + "\n",
    )
}
