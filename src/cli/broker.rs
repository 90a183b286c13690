//! `mqrig broker`.

use std::io::{self, BufReader, BufWriter};
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use super::flags::RunFlags;
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::campaign::{Campaign, Runner, control};
use crate::dashboard;
use crate::lang::Result;
use crate::live::{Gateway, Listener};
use crate::mqtt::Denial;
use crate::scenario::{GatewaySettings, Scenario, Tls};

/// Run the embedded broker on its own, with faults, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig broker --port 1883 --fault 'drop 10% topic room/#' --trace seen.jsonl")]
#[command(mut_arg("no_faults", |flag| flag.hide(true)), mut_arg("settings", |flag| flag.hide(true)))]
pub(super) struct Options {
    /// The one port for MQTT 3.1, 3.1.1 and 5, plain or over WebSockets; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 1883)]
    port: u16,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    #[command(flatten)]
    running: RunFlags,
    /// Take only TLS, with this certificate
    #[arg(long, value_name = "PEM", requires = "key")]
    certificate: Option<PathBuf>,
    /// The certificate's key
    #[arg(long, value_name = "PEM", requires = "certificate")]
    key: Option<PathBuf>,
    /// Require client certificates that this authority signed
    #[arg(long, value_name = "PEM", requires = "certificate")]
    client_ca: Option<PathBuf>,
    /// Let in only users named like this, each with the password that the environment variable holds
    #[arg(long = "password", value_name = "USER=VARIABLE", value_parser = super::pair)]
    passwords: Vec<(String, String)>,
    /// Refuse 'publish TOPIC' or 'subscribe TOPIC', perhaps only 'by CLIENT'
    #[arg(long = "deny", value_name = "RULE")]
    denials: Vec<Denial>,
    /// The largest packet taken
    #[arg(long, value_name = "BYTES", default_value_t = GatewaySettings::default().max_packet)]
    max_packet: usize,
    /// The most messages that may be on their way to one client unacknowledged
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_inflight: Option<u16>,
    /// Show no dashboard, even on a terminal
    #[arg(long)]
    plain: bool,
    /// Take requests on standard input until it ends, and give replies and events on standard output, as JSON Lines
    #[arg(long)]
    control: bool,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let Options {
        port,
        bind,
        running,
        certificate,
        key,
        client_ca,
        passwords,
        denials,
        max_packet,
        max_inflight,
        plain,
        control,
    } = options;
    let tls = certificate.zip(key).map(|(certificate, key)| Tls { certificate, key, client_ca });
    let settings = GatewaySettings { port: Some(0), tls, passwords, denials, max_packet };
    // Finds a bad certificate or a missing password before anyone is told to connect.
    Gateway::new(&settings, None)?;
    let mut scenario = Scenario::bare_broker(settings);
    scenario.broker.max_inflight = max_inflight;
    let campaign = running.campaign(vec![scenario])?;
    let listener = Listener::open((bind, port).into())?;
    let address = listener.address;
    let campaign = Campaign { listener: Some(listener), ..campaign };
    Interrupt::catch(campaign.stop.clone())?;
    if control {
        let runner = Runner::start(&campaign, 0, campaign.faults_of(0))?;
        control::serve(runner, address, BufReader::new(io::stdin()), BufWriter::new(io::stdout().lock()))?;
        return Ok(Ending::NothingFailed);
    }
    let is_plain = plain || !console::has_screen();
    let runner = if is_plain { Some(Runner::start(&campaign, 0, campaign.faults_of(0))?) } else { None };
    console::print(format_args!("listening on {address}\n"))?;
    let outcomes = match runner {
        Some(runner) => vec![runner.play(None)?],
        None => dashboard::show(&campaign)?,
    };
    for outcome in &outcomes {
        console::print(crate::report::plain::traffic(outcome).join("\n") + "\n")?;
    }
    Ok(Ending::NothingFailed)
}
