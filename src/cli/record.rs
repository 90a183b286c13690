//! `mqrig record`.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::flags::Brokering;
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::data::Output;
use crate::lang::{Diagnostic, Duration, Filter, Result, counted};
use crate::live::{Upstream, playback};

/// Save a broker's traffic, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig record --broker mqtt://localhost:1883 --topic 'room/#' --trace night.jsonl")]
pub(super) struct Options {
    #[command(flatten)]
    brokering: Brokering,
    /// What to subscribe to; repeatable
    #[arg(long = "topic", value_name = "FILTER", default_value = "#", value_parser = Filter::parse)]
    topics: Vec<Filter>,
    /// Stop after so long, such as 10m
    #[arg(long, value_name = "LENGTH")]
    duration: Option<Duration>,
    /// Where to save it [default: standard output]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let address = options.brokering.address()?;
    let mut output = options.trace.as_deref().map(|path| Output::create(path, [])).transpose()?;
    let interrupt = Interrupt::catch(Default::default())?;
    let mut upstream = Upstream::connect(&address)?;
    for filter in &options.topics {
        upstream.subscribe(filter)?;
    }
    console::note(format_args!("recording from {address}"));
    let recorded = match &mut output {
        Some(output) => playback::record(&mut upstream, options.duration, interrupt.flag(), output),
        None => playback::record(&mut upstream, options.duration, interrupt.flag(), &mut std::io::stdout().lock()),
    };
    let count = match (recorded.written, &output) {
        (Ok(count), _) => count,
        (Err(error), Some(output)) => return Err(output.failed(&error)),
        (Err(error), None) if error.kind() == ErrorKind::BrokenPipe => return Ok(Ending::NothingFailed),
        (Err(error), None) => return Err(Diagnostic::rig(format!("cannot write to standard output: {error}"))),
    };
    // What was recorded before the broker went is kept.
    if let Some(output) = output {
        output.finish()?;
    }
    recorded.heard?;
    console::note(format_args!("recorded {}", counted(count, "message")));
    Ok(Ending::NothingFailed)
}
