//! `mqrig hunt`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::flags::{Publishing, RunFlags, SpeedFlag};
use super::interrupt::Interrupt;
use super::{Ending, console, warn_all};
use crate::campaign::hunt::{Budget, Hunt, save};
use crate::campaign::{Campaign, RunSpec, Shard};
use crate::data::{Output, folder_of};
use crate::lang::{Diagnostic, Duration, Result, counted, printable};
use crate::report::hunt::{self as report, HuntReport};
use crate::scenario::Scenario;

/// Search for the network faults that break a scenario, and shrink them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig hunt demo --lasting --time 60s\n  \
    mqrig hunt scenarios/bugs/double-dose.yaml --save regression.yaml")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many runs to try on each scenario, in all shards together [default: 10000; with services 200, or 40 on the wall's clock]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU64>,
    /// How long to spend on each scenario, shrinking included, such as `60s`
    #[arg(long, value_name = "LENGTH")]
    time: Option<Duration>,
    /// Look only for lasting failures, and pass over what a slow or lossy network does to any system
    #[arg(long)]
    lasting: bool,
    /// Stop at a scenario's first failure
    #[arg(long)]
    first: bool,
    /// Write the smallest failure as a scenario of its own
    #[arg(long, value_name = "FILE", conflicts_with = "no_faults")]
    save: Option<PathBuf>,
    /// Try only the Kth of N parts; `mqrig report` merges their JSON
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// How many runs at once [default: one for each core, and more on the wall's clock]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pace: SpeedFlag,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    if options.time == Some(Duration::ZERO) {
        return Err(Diagnostic::new("`--time` must be longer than zero"));
    }
    let mut scenarios = options.running.load(&options.paths)?;
    if options.lasting {
        // A restart loses messages in any system, so it is of use only where that is passed over.
        scenarios.iter_mut().for_each(Scenario::allow_restarts);
    }
    let mut campaign = options.running.campaign(scenarios)?.at_speed(options.pace.speed)?;
    // Only the smallest failure is traced, once it is known.
    let trace = campaign.trace.take();
    let inputs: Vec<&Path> = campaign.inputs().collect();
    let mut own = Output::create_each([(options.save.as_deref(), true), (trace.as_deref(), false)], &inputs)?;
    own.retain(|(_, is_kept)| *is_kept);
    let taken = inputs.iter().copied().chain(options.save.as_deref()).chain(trace.as_deref());
    let reports = options.publishing.open(taken)?;

    let interrupt = Interrupt::catch(campaign.stop.clone())?;
    let hunts = options.search(&campaign)?;
    let is_complete = interrupt.or(Ending::NothingFailed) == Ending::NothingFailed;
    let account = HuntReport::of(&hunts, campaign.seed, options.budget(), is_complete);
    let smallest = hunts.iter().filter_map(|hunt| Some((hunt.number, hunt.failures.smallest()?)));
    let smallest = smallest.min_by_key(|(_, failure)| failure.rank());
    let smallest = smallest.map(|(number, failure)| (number, (&failure.source, failure.ways[0].trial())));
    if let (Some((number, (source, trial))), Some(path), Some((output, _))) = (&smallest, &options.save, own.pop()) {
        let text = save::scenario(&campaign, *number, source, trial, folder_of(&path.to_string_lossy()))?;
        output.put(text.as_bytes())?;
        console::note(format_args!("saved as {}", path.display()));
    }
    let ending = publish(&account, reports)?;
    if let Some((number, (_, trial))) = smallest
        && trace.is_some()
        && is_complete
    {
        let faults = trial.added.clone();
        let scenarios = vec![campaign.scenarios.swap_remove(number)];
        RunSpec::new(&Campaign { scenarios, trace, ..campaign }, 0, faults).trial(None)?;
    }
    Ok(interrupt.or(ending))
}

impl Options {
    fn budget(&self) -> Budget {
        Budget {
            runs: self.runs.map(u64::from),
            time: self.time.map(|time| std::time::Duration::from_micros(time.micros())),
            stops_at_first: self.first,
            wants_only_lasting: self.lasting,
            shard: self.shard.unwrap_or(Shard::WHOLE),
        }
    }

    fn search<'c>(&self, campaign: &'c Campaign) -> Result<Vec<Hunt<'c>>> {
        let budget = self.budget();
        let pool = campaign.pool(self.jobs.map(usize::from), Budget::MOST_AT_ONCE)?;
        let mut hunts = Vec::new();
        for (number, scenario) in campaign.scenarios.iter().enumerate() {
            let bar = budget
                .own_runs(campaign, scenario)
                .map_or_else(|| console::spinner("runs"), |runs| console::progress_bar(runs, "runs"));
            let (name, found) = (printable(&scenario.name), AtomicUsize::new(0));
            bar.set_message(name.to_string());
            console::note_now_and_then(&bar);
            let progress = |failures| {
                bar.inc(1);
                if found.swap(failures, Ordering::Relaxed) != failures {
                    bar.set_message(format!("{name}: {} so far", counted(failures, "failure")));
                }
            };
            hunts.extend(pool.install(|| campaign.hunt(number, budget, &progress))?);
        }
        Ok(hunts)
    }
}

/// The files hold the run of each failure, or where there is none the run with no fault added.
pub(super) fn publish(account: &HuntReport, reports: super::flags::Reports) -> Result<Ending> {
    let warnings = account.warnings();
    warn_all(&warnings);
    reports.reporting.print(|| account.json(&warnings), || report::text(account))?;
    let ending = reports.reporting.ending(account.has_found(), !warnings.is_empty());
    reports.file(&account.results(warnings))?;
    Ok(ending)
}
