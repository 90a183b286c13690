//! `mqrig audit`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use super::flags::Publishing;
use super::interrupt::Interrupt;
use super::{Ending, console, warn_all};
use crate::campaign::audit::{Audit, AuditOutcome, Check};
use crate::data::Output;
use crate::judge::Verdict;
use crate::lang::{Diagnostic, Duration, Result, counted};
use crate::live::Listener;
use crate::report::audit as report;
use crate::scenario::ClockChoice;

/// Put any MQTT program through the failures that it will meet in the field, with no scenario
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig audit -- python3 controller.py\n  \
    mqrig audit -- mosquitto_sub -h '$MQTT_HOST' -p '$MQTT_PORT' -t 'room/#'\n  mqrig audit --port 1883 --bind 0.0.0.0")]
pub(super) struct Options {
    /// The program and its arguments. It is told where the broker is in MQTT_HOST, MQTT_PORT and MQTT_URL
    #[arg(last = true, required_unless_present = "port", value_name = "COMMAND")]
    command: Vec<String>,
    /// The port that the program connects to; with no command, a device on the bench is audited there
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", requires = "port")]
    bind: Option<IpAddr>,
    /// Make only this check; repeatable
    #[arg(long = "check", value_name = "ID")]
    checks: Vec<Check>,
    /// How long the program may take to come back [default: 5m], and to connect at its start [default: 1m]
    #[arg(long, value_name = "LENGTH")]
    patience: Option<Duration>,
    /// The clock that the program goes by [default: auto]
    #[arg(long, value_name = "rig|wall|auto")]
    clock: Option<ClockChoice>,
    /// The seed of the program's random numbers, on the rig's clock
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write the checks into this folder, as scenarios to run and edit
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let Options { command, port, bind, checks, patience, clock, seed, save, publishing } = options;
    if patience == Some(Duration::ZERO) {
        return Err(Diagnostic::new("`--patience` must be longer than zero"));
    }
    if command.is_empty() && clock == Some(ClockChoice::Rig) {
        return Err(Diagnostic::new("a device on the bench cannot be put on the rig's clock"));
    }
    type Format = fn(&AuditOutcome) -> Result<String>;
    let wanted: [(_, Format); 2] =
        [(publishing.junit.as_deref(), report::junit), (publishing.html.as_deref(), report::html)];
    let files = Output::create_each(wanted, &Vec::from_iter(command.iter().map(AsRef::as_ref)))?;
    let checks = Check::ALL.iter().copied().filter(|check| checks.is_empty() || checks.contains(check)).collect();
    let mut listener = None;
    if let (Some(port), []) = (port, &command[..]) {
        let address = SocketAddr::new(bind.unwrap_or(Ipv4Addr::LOCALHOST.into()), port);
        listener = Some(Listener::open(address)?);
        console::note(format_args!("listening on {address} for the device; the checks run one by one, in real time"));
    }
    let audit = Audit { command, port, bind, clock, seed, patience, checks, stop: Default::default(), listener };
    let interrupt = Interrupt::catch(audit.stop.clone())?;
    let bar = console::spinner("runs");
    bar.set_message("watching it with no fault");
    console::note_now_and_then(&bar);
    let progress = |done: usize, all: usize| {
        bar.set_message(format!("of {all}"));
        bar.set_position(done as u64);
    };
    let outcome = audit.run(&progress, console::note_fallback)?;
    drop(bar);
    warn_all(&outcome.warnings);
    publishing.reporting.print(|| report::json(&outcome), || report::text(&outcome))?;
    for (output, format) in files {
        output.put(format(&outcome)?.as_bytes())?;
    }
    if let Some(folder) = save {
        console::note(format_args!(
            "saved {} in {}",
            counted(audit.save(&outcome, &folder)?, "scenario"),
            folder.display()
        ));
    }
    let has_warned = !outcome.warnings.is_empty() || outcome.verdict() == Verdict::Inconclusive;
    Ok(interrupt.or(publishing.reporting.ending(outcome.verdict() == Verdict::Fail, has_warned)))
}
