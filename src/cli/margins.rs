//! `mqrig margins`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::flags::{Publishing, Reporting, RunFlags, SpeedFlag};
use super::interrupt::Interrupt;
use super::{Ending, console, warn_all};
use crate::campaign::margins::Measured;
use crate::data::Output;
use crate::lang::{Diagnostic, Duration, Result};
use crate::report::margins as report;

/// Measure, for each link, the largest delay, the highest loss rate and the longest outage that each judge tolerates
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig margins scenarios/greenhouse/greenhouse.yaml --html margins.html")]
pub(super) struct Options {
    /// A scenario file
    #[arg(value_name = "SCENARIO")]
    path: PathBuf,
    /// On how many seeds, from --seed up, a judge must hold [default: 10, or 1 where there are services]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: Option<u64>,
    /// The longest delay to try [default: ten times the longest that a hunt tries]
    #[arg(long, value_name = "LENGTH")]
    up_to: Option<Duration>,
    /// Also cut each client off, for up to this long [default: the `longest_outage` that the scenario gives, if any]
    #[arg(long, value_name = "LENGTH")]
    outage: Option<Duration>,
    /// How many runs at once [default: one for each core, and more on the wall's clock]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pace: SpeedFlag,
    /// Also write the table and its plots as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let scenarios = options.running.load(&[options.path])?;
    let campaign = options.running.campaign(scenarios)?.at_speed(options.pace.speed)?;
    let [scenario] = &campaign.scenarios[..] else {
        return Err(Diagnostic::new("margins are measured on one scenario at a time")
            .help("name one file, and of a pattern one `--case`"));
    };
    if campaign.trace.is_some() {
        let error = Diagnostic::new("margins take many runs, and `--trace` can follow only one");
        return Err(error.help("use `mqrig run`"));
    }
    for (flag, length) in [("--up-to", options.up_to), ("--outage", options.outage)] {
        if length == Some(Duration::ZERO) {
            return Err(Diagnostic::new(format!("`{flag}` must be longer than zero")));
        }
    }
    let outage = options.outage.or(scenario.network.longest_outage);
    let page = options.html.map(|path| Output::create(&path, campaign.inputs())).transpose()?;
    let seeds = options.seeds.unwrap_or(if scenario.is_live() { 1 } else { 10 });
    let longest = options.up_to.unwrap_or(scenario.longest_delay().times(10).min(Duration::LONGEST));
    let (interrupt, bar) = (Interrupt::catch(campaign.stop.clone())?, console::spinner("runs"));
    let pool = campaign.pool(options.jobs.map(usize::from), 256)?;
    let measured = pool.install(|| campaign.margins(seeds, longest, outage, &|| bar.inc(1)))?;
    drop(bar);
    match measured {
        Measured::Stopped => Ok(interrupt.or(Ending::NothingFailed)),
        Measured::Fails(trial) => {
            console::note("there are no margins, since it fails with no fault added");
            let publishing = Publishing { reporting: options.reporting, junit: None, html: None };
            publishing.open([].into_iter())?.write(vec![trial.outcome])
        }
        Measured::Margins(margins) => {
            warn_all(&margins.warnings);
            options.reporting.print(|| report::json(&margins), || report::text(&margins))?;
            if let Some(page) = page {
                page.put(report::html(&margins)?.as_bytes())?;
            }
            Ok(options.reporting.ending(false, !margins.warnings.is_empty()))
        }
    }
}
