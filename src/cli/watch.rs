//! `mqrig watch`.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use super::flags::{Publishing, RunFlags};
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::campaign::{Campaign, Runner};
use crate::dashboard;
use crate::data::{BUILT_IN, Files, SHIPPED};
use crate::engine::Observer;
use crate::judge::Outcome;
use crate::lang::{Result, printable};
use crate::live::{Listener, Speed};
use crate::mqtt::Event;
use crate::scenario::{Purpose, Scenario};

/// Run scenarios on the embedded broker, at a pace that a person can follow, in the dashboard
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig watch --set log=my-export.csv --fault 'drop every 15 from sensor'")]
pub(super) struct Options {
    /// Scenario files, or folders that hold them [default: the built-in replay of a glucose log]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    running: RunFlags,
    /// The port at which your own MQTT clients can look in [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Simulated seconds for each real one, or `max` [default: enough to finish in a minute]
    #[arg(long, value_name = "N|max")]
    speed: Option<Speed>,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let settings = &options.running.parameters.settings;
    let scenarios = if options.paths.is_empty() {
        vec![Scenario::load(&Path::new(BUILT_IN).join(SHIPPED[0].0), settings, Purpose::Run, Files::default())?]
    } else {
        options.running.load(&options.paths)?
    };
    let campaign = options.running.campaign(scenarios)?.at_speed(options.speed)?;
    let listener = Listener::open((Ipv4Addr::LOCALHOST, options.port.unwrap_or(0)).into())?;
    let mut campaign = Campaign { listener: Some(listener), keeps_readings: true, ..campaign };
    let is_for_a_person = !options.publishing.reporting.json;
    let has_dashboard = console::has_screen() && is_for_a_person;
    if has_dashboard {
        campaign.clocks.on_fallback = None;
    }
    let reports = options.publishing.open(campaign.inputs().chain(campaign.trace.as_deref()))?;
    let interrupt = Interrupt::catch(campaign.stop.clone())?;
    let runs = if has_dashboard { dashboard::show(&campaign)? } else { run_plainly(&campaign, is_for_a_person)? };
    if has_dashboard {
        for reason in runs.iter().filter_map(|run| run.clock_reason.as_ref()) {
            console::note_fallback(reason);
        }
    }
    Ok(interrupt.or(reports.write(runs)?))
}

struct EventPrinter;

impl Observer for EventPrinter {
    fn see(&mut self, event: &Event) -> Result<()> {
        console::print(format_args!("{:>12}  {}\n", event.at, printable(&event.to_string())))
    }
}

fn run_plainly(campaign: &Campaign, prints_events: bool) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for (number, scenario) in campaign.scenarios.iter().enumerate() {
        outcomes.push(loop {
            match play(campaign, number, prints_events) {
                Err(error) if campaign.adapts_to(&error, scenario, campaign.seed) => {}
                outcome => break outcome?,
            }
        });
        if campaign.is_stopped() {
            break;
        }
    }
    Ok(outcomes)
}

fn play(campaign: &Campaign, number: usize, prints_events: bool) -> Result<Outcome> {
    let mut runner = Runner::start(campaign, number, campaign.faults_of(number))?;
    let (name, broker) = (printable(&runner.scenario.name), campaign.broker_of(runner.scenario).describe());
    let port = runner.pacer.open()?.map(|address| format!("\nlistening on {address}")).unwrap_or_default();
    let heading = format!("{name}: {broker}, at speed {}{port}", runner.pacer.speed());
    if prints_events {
        console::print(heading + "\n")?
    } else {
        console::note(heading)
    }
    runner.play(prints_events.then_some(&mut EventPrinter))
}
