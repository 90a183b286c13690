//! `mqrig record`.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::flags::Brokering;
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::data::output::Output;
use crate::lang::{Diagnostic, Duration, Filter, Result, counted};
use crate::live::Upstream;
use crate::live::playback;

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
    let output = options.trace.as_deref().map(|path| Output::create(path, [])).transpose()?;
    let interrupt = Interrupt::catch()?;
    let mut upstream = Upstream::connect(&address)?;
    options.topics.iter().try_for_each(|filter| upstream.subscribe(filter))?;
    console::note(format_args!("recording from {address}"));
    let count = match output {
        Some(mut output) => {
            let recorded = playback::record(&mut upstream, options.duration, interrupt.flag(), &mut output);
            let count = recorded.written.map_err(|error| output.failed(&error))?;
            // What was recorded before the broker went is kept.
            output.finish().and(recorded.heard).map(|()| count)?
        }
        None => {
            match playback::record(&mut upstream, options.duration, interrupt.flag(), &mut std::io::stdout().lock()) {
                playback::Recorded { written: Ok(count), heard } => heard.map(|()| count)?,
                playback::Recorded { written: Err(error), .. } if error.kind() == ErrorKind::BrokenPipe => {
                    return Ok(Ending::NothingFailed);
                }
                playback::Recorded { written: Err(error), .. } => {
                    return Err(Diagnostic::rig(format!("cannot write to standard output: {error}")));
                }
            }
        }
    };
    console::note(format_args!("recorded {}", counted(count, "message")));
    Ok(Ending::NothingFailed)
}
