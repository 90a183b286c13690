//! `mqrig model draw`.

use std::path::PathBuf;

use super::{Reading, deliver};
use crate::cli::Ending;
use crate::cli::flags::Parameters;
use crate::lang::Result;
use crate::report::model::draw;

/// Draw a model's states and transitions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig model draw model.yaml --format mermaid")]
pub(super) struct Options {
    /// The model
    file: PathBuf,
    /// The diagram's language
    #[arg(long, value_enum, default_value_t = Format::Dot)]
    format: Format,
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (model, automaton) = options.reading.only(&options.file, &options.parameters.settings, &mut [])?;
    let text = match options.format {
        Format::Dot => draw::dot(&automaton),
        Format::Mermaid => draw::mermaid(&automaton),
    };
    deliver(&text, options.out.as_ref(), &model.inputs).map(|()| Ending::NothingFailed)
}
