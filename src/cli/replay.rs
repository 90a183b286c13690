//! `mqrig replay`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::flags::{Brokering, FileFlags};
use super::interrupt::Interrupt;
use super::{Ending, console};
use crate::data::Recording;
use crate::lang::{Diagnostic, Filter, Result, counted};
use crate::live::playback::Playback;
use crate::live::{Speed, Upstream};

/// Play a trace or a capture back to a broker
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mqrig replay night.jsonl --broker mqtt://localhost:1883 --speed 60 --rewrite site1/=lab/"
)]
pub(super) struct Options {
    /// A trace or a capture; `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    opening: FileFlags,
    #[command(flatten)]
    brokering: Brokering,
    /// Recorded seconds for each real one, or `max`
    #[arg(long, value_name = "N|max", default_value = "1")]
    speed: Speed,
    /// Play it again and again, or N times in all
    #[arg(long = "loop", value_name = "N", num_args = 0..=1, default_value_t = 1, default_missing_value = "0", hide_default_value = true)]
    passes: u64,
    /// Play only these topics; repeatable
    #[arg(long = "topic", value_name = "FILTER", value_parser = Filter::parse)]
    topics: Vec<Filter>,
    /// Replace the start of a topic; repeatable, and the first that fits applies
    #[arg(long = "rewrite", value_name = "FROM=TO", value_parser = super::pair)]
    rewrites: Vec<(String, String)>,
}

pub(super) fn run(options: Options) -> Result<Ending> {
    let Options { file, opening, brokering, speed, passes, topics, rewrites } = options;
    if file.as_os_str() == "-" && passes != 1 {
        return Err(Diagnostic::new("standard input cannot be played twice").help("save it to a file first"));
    }
    let open = || Recording::open(opening.open(&file)?.into_text()?);
    let mut recording = open()?;
    let interrupt = Interrupt::catch(Default::default())?;
    let mut upstream = Upstream::connect(&brokering.address()?, None)?;
    let playback = Playback { speed, topics, rewrites };
    let mut sent = playback.play(&mut recording, &mut upstream, interrupt.flag())?;
    if !interrupt.flag().load(Ordering::Relaxed) {
        for warning in recording.warnings() {
            console::warn(&warning);
        }
    }
    let more = if sent == 0 { 0 } else { passes.wrapping_sub(1) };
    for _ in (0..more).take_while(|_| !interrupt.flag().load(Ordering::Relaxed)) {
        sent += playback.play(&mut open()?, &mut upstream, interrupt.flag())?;
    }
    console::print(format_args!("sent {}\n", counted(sent, "message")))?;
    Ok(interrupt.or(Ending::NothingFailed))
}
