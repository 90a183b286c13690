//! `mqrig model info`.

use std::path::PathBuf;

use super::ModelFlags;
use crate::cli::flags::Parameters;
use crate::cli::{Ending, console};
use crate::lang::Result;
use crate::model::AutomatonProperties;
use crate::report;

/// Say whether a model is complete, deterministic, minimal, reachable and strongly connected
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig model info model.dot")]
pub(super) struct Options {
    /// The model
    file: PathBuf,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reading: ModelFlags,
    /// Print the properties as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (_, automaton) = options.reading.only(&options.file, &options.parameters.settings)?;
    let properties = AutomatonProperties::of(&automaton);
    if options.json {
        console::print_json(&report::model::info_json(&automaton, &properties))?;
    } else {
        console::print(report::model::info(&automaton, &properties))?;
    }
    Ok(Ending::NothingFailed)
}
