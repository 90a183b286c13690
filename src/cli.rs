//! The command line: one file a command, and the exit code that each ending earns.

mod console;
mod glucose;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::diagnostic::Blame;

/// A test rig for MQTT systems
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Glucose(glucose::Options),
}

/// Runs the `mqrig` command with this process's arguments.
pub fn main() -> ExitCode {
    let ending = match Arguments::parse().command {
        Command::Glucose(options) => glucose::run(&options).map(|()| 0),
    };
    ExitCode::from(ending.unwrap_or_else(|error| {
        console::error(&error);
        match error.blame() {
            Blame::Input => 2,
            Blame::Rig => 3,
        }
    }))
}
