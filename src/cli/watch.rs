//! `mqrig watch`.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::flags::{Publishing, Running};
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::campaign::{Campaign, Runner};
use crate::dashboard;
use crate::data::files::{BUILT_IN, Files, SHIPPED};
use crate::engine::Observer;
use crate::judge::outcome::Outcome;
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
    running: Running,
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
    let scenarios = match options.paths.is_empty() {
        true => {
            vec![Scenario::load(&Path::new(BUILT_IN).join(SHIPPED[0].0), settings, Purpose::Run, Files::default())?]
        }
        false => options.running.load(&options.paths)?,
    };
    let campaign = options.running.campaign(scenarios)?.at_speed(options.speed)?;
    let listener = Listener::open((Ipv4Addr::LOCALHOST, options.port.unwrap_or(0)).into())?;
    let campaign = Campaign { listener: Some(listener), keeps_readings: true, ..campaign };
    let reports = options.publishing.open(campaign.inputs().chain(campaign.trace.as_deref()))?;
    let interrupt = Interrupt::catch()?;
    let is_for_a_person = !options.publishing.reporting.json;
    let runs = match console::has_screen() && is_for_a_person {
        true => dashboard::show(&campaign, interrupt.flag())?,
        false => narrate(&campaign, &interrupt, is_for_a_person)?,
    };
    reports.write(runs).map(|ending| interrupt.or(ending))
}

struct Narrator;

impl Observer for Narrator {
    fn see(&mut self, event: &Event) -> Result<()> {
        console::print(format_args!("{:>12}  {}\n", event.at, printable(&event.to_string())))
    }
}

fn narrate(campaign: &Campaign, interrupt: &Interrupt, aloud: bool) -> Result<Vec<Outcome>> {
    let play = |(number, scenario): (usize, &Scenario)| {
        let mut runner = Runner::start(campaign, number, campaign.faults_of(number))?;
        let (name, broker) = (printable(&scenario.name), campaign.broker_of(scenario).describe());
        let port = runner.pacer.open()?.map(|address| format!("\nlistening on {address}")).unwrap_or_default();
        let heading = format!("{name}: {broker}, at speed {}{port}", runner.pacer.speed());
        if aloud {
            console::print(heading + "\n")?
        } else {
            console::note(heading)
        }
        runner.play(interrupt.flag(), aloud.then_some(&mut Narrator))
    };
    let begun = campaign
        .scenarios
        .iter()
        .enumerate()
        .take_while(|(number, _)| *number == 0 || !interrupt.flag().load(Ordering::Relaxed));
    begun.map(play).collect()
}
