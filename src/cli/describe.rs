//! `mqrig completions` and `mqrig schema`: what shells and editors need to know of the tool.

use clap::CommandFactory;

use super::{Arguments, Ending, console};
use crate::lang::Result;

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig completions bash > ~/.local/share/bash-completion/completions/mqrig")]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

/// Print the JSON Schema of scenario files, with which editors complete and check them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig schema > mqrig.schema.json")]
pub(super) struct Schema {}

pub(super) fn completions(options: &Completions) -> Result<Ending> {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut Arguments::command(), "mqrig", &mut script);
    console::print(String::from_utf8_lossy(&script))?;
    Ok(Ending::NothingFailed)
}

pub(super) fn schema() -> Result<Ending> {
    console::print_json(&crate::scenario::schema())?;
    Ok(Ending::NothingFailed)
}
