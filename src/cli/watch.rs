//! `mqrig watch`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::flags::{Reporting, Running};
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::campaign::{self, Broker, Campaign, Session};
use crate::dashboard;
use crate::diagnostic::Result;
use crate::engine::{Observer, Speed};
use crate::files::{BUILT_IN, Files};
use crate::outcome::Outcome;
use crate::scenario::{Purpose, Scenario};
use crate::text::printable;
use crate::trace::Event;

/// The scenario that is watched when none is named, and the files that it reads.
const DEMONSTRATION: &[(&str, &[u8])] = &include!("../../scenarios/built-in.rs");

/// Run scenarios on the embedded broker, at a pace that a person can follow, in the dashboard
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig watch --set log=my-export.csv --fault 'drop every 15 from sensor'")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them [default: the built-in replay of a glucose log]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    running: Running,
    /// What carries the messages
    #[arg(long, value_enum, default_value_t = Broker::Embedded)]
    broker: Broker,
    /// Simulated seconds for each real one, or `max` [default: enough to finish in a minute]
    #[arg(long, value_name = "N|max")]
    speed: Option<Speed>,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let settings = &options.running.parameters.settings;
    let scenarios = match options.paths.is_empty() {
        true => vec![Scenario::load(
            &Path::new(BUILT_IN).join(DEMONSTRATION[0].0),
            settings,
            Purpose::Run,
            Files::with_built_in(DEMONSTRATION),
        )?],
        false => campaign::load_all(&options.paths, settings)?,
    };
    let campaign = options.running.campaign(scenarios, options.broker)?;
    let interrupt = Interrupt::catch()?;
    let has_screen = std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let runs = match has_screen && !options.reporting.json {
        true => dashboard::show(&campaign, options.speed, interrupt.flag())?,
        false => narrate(&campaign, options.speed, &interrupt, !options.reporting.json)?,
    };
    options.reporting.report(runs).map(|ending| interrupt.or(ending))
}

struct Narrator;

impl Observer for Narrator {
    fn see(&mut self, event: &Event) -> Result<()> {
        console::print(format_args!("{:>12}  {}\n", event.at, printable(&event.to_string())))
    }
}

fn narrate(campaign: &Campaign, speed: Option<Speed>, interrupt: &Interrupt, aloud: bool) -> Result<Vec<Outcome>> {
    let play = |(number, scenario): (usize, &Scenario)| {
        let speed = speed.unwrap_or_else(|| campaign.watchable_speed(number));
        if aloud {
            console::print(format_args!(
                "{}: {}, at speed {speed}\n",
                printable(&scenario.name),
                campaign.broker.describe()
            ))?;
        }
        Session::start(campaign, number, campaign.faults_of(number))?.play(
            speed,
            interrupt.flag(),
            aloud.then_some(&mut Narrator),
        )
    };
    campaign.scenarios.iter().enumerate().map(play).collect()
}
