//! The flags that mean the same in every command.

use std::path::PathBuf;

use super::{Ending, console};
use crate::campaign::{Broker, Campaign};
use crate::diagnostic::{Mistake, Result};
use crate::judge::Verdict;
use crate::outcome::{Outcome, Results};
use crate::report;
use crate::scenario::{Scenario, Setting};

#[derive(clap::Args)]
pub(super) struct Parameters {
    /// Give a scenario's parameter a value; paths start from the current folder
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub(super) settings: Vec<Setting>,
}

#[derive(clap::Args)]
pub(super) struct Running {
    /// Add a network fault, such as 'delay 2s from sensor' or 'drop 10% topic room/#'
    #[arg(long = "fault", value_name = "SPEC")]
    faults: Vec<String>,
    /// Leave out the scenario's own faults; those given with --fault still apply
    #[arg(long)]
    no_faults: bool,
    #[command(flatten)]
    pub(super) parameters: Parameters,
    /// The seed of everything random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Save every event as JSON Lines; for several scenarios, name a folder
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Reporting {
    /// Print the results as JSON, and nothing else on standard output
    #[arg(long)]
    pub(super) json: bool,
    /// Fail on a warning too
    #[arg(long)]
    pub(super) strict: bool,
}

impl Running {
    pub(super) fn campaign(self, scenarios: Vec<Scenario>, broker: Broker) -> Result<Campaign> {
        let parse = |text: &String| text.parse().map_err(|mistake: Mistake| mistake.within("--fault", text));
        let faults = self.faults.iter().map(parse).collect::<Result<_>>()?;
        let Self { no_faults, parameters, seed, trace, .. } = self;
        let campaign = Campaign {
            settings: parameters.settings,
            seed,
            faults,
            no_faults,
            broker,
            trace,
            ..Campaign::of(scenarios)
        };
        campaign.check().map(|()| campaign)
    }
}

impl Reporting {
    pub(super) fn report(&self, runs: Vec<Outcome>) -> Result<Ending> {
        let results = Results::new(runs, self.strict);
        results.warnings.iter().for_each(console::warn);
        match self.json {
            true => console::print_json(&report::json::results(&results))?,
            false => console::print(report::plain::results(&results))?,
        }
        Ok(if results.verdict() == Verdict::Fail { Ending::Failed } else { Ending::NothingFailed })
    }
}
