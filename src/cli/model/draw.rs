//! `mqrig model draw`.

use std::path::PathBuf;

use super::{ModelFlags, write_out};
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
    #[arg(long, value_enum, default_value_t = DiagramLanguage::Dot)]
    format: DiagramLanguage,
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reading: ModelFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DiagramLanguage {
    Dot,
    Mermaid,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (model, automaton) = options.reading.only(&options.file, &options.parameters.settings)?;
    let text = match options.format {
        DiagramLanguage::Dot => draw::dot(&automaton),
        DiagramLanguage::Mermaid => draw::mermaid(&automaton),
    };
    write_out(&text, options.out.as_ref(), &model.inputs)?;
    Ok(Ending::NothingFailed)
}
