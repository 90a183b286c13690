//! `mqrig record`.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use super::flags::Brokering;
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::data::Output;
use crate::lang::{Diagnostic, Duration, Filter, Result, counted};
use crate::live::{Recorder, Tap};

/// Save a broker's traffic, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig record --broker mqtt://localhost:1883 --topic 'room/#' --trace night.jsonl")]
pub(super) struct Options {
    #[command(flatten)]
    brokering: Brokering,
    /// What to subscribe to; repeatable
    #[arg(long = "topic", value_name = "FILTER", default_value = "#", value_parser = Filter::parse)]
    topics: Vec<Filter>,
    /// The QoS to subscribe with [default: the highest that the broker takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=2))]
    qos: Option<u8>,
    /// The client id to connect with [default: one that is made up]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Stop after so long, such as 10m
    #[arg(long, value_name = "LENGTH")]
    duration: Option<Duration>,
    /// Where to save it [default: standard output]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let address = options.brokering.address()?;
    let mut output =
        options.trace.as_deref().map(|path| Output::create(path, []).map(Output::keeping_a_part)).transpose()?;
    let interrupt = Interrupt::catch(Default::default())?;
    let (client_id, topics) = (options.client_id.clone(), options.topics.clone());
    let mut recorder = Recorder::start(Tap { address: address.clone(), client_id, topics, qos: options.qos })?;
    console::note(format_args!("recording from {address}"));
    for caveat in recorder.caveats() {
        console::warn(&caveat);
    }
    let out: &mut dyn Write = match &mut output {
        Some(output) => output,
        None => &mut std::io::stdout().lock(),
    };
    let written =
        recorder.record(options.duration, interrupt.flag(), out, |news| console::note(format_args!("{news}")));
    match (written, output) {
        (Ok(()), Some(output)) => output.finish()?,
        (Ok(()), None) => {}
        (Err(error), Some(mut output)) => return Err(output.failed(&error)),
        (Err(error), None) if error.kind() == ErrorKind::BrokenPipe => return Ok(Ending::NothingFailed),
        (Err(error), None) => return Err(Diagnostic::rig(format!("cannot write to standard output: {error}"))),
    }
    console::note(format_args!("recorded {}", counted(recorder.count, "message")));
    recorder.trouble().map_or(Ok(Ending::NothingFailed), Err)
}
