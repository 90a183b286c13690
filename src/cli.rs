//! The command line: one file a command, and the exit code that each ending earns.

mod audit;
mod broker;
mod check;
mod console;
mod describe;
mod flags;
mod glucose;
mod hunt;
mod init;
mod interrupt;
mod lint;
mod margins;
mod model;
mod mutate;
mod record;
mod replay;
mod report;
mod run;
mod scoring;
mod values;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::lang::{Blame, Diagnostic};

/// A test rig for MQTT systems: simulated devices, network faults, acceptance tests and runtime monitors
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = "Start with:\n  mqrig watch\n  mqrig audit -- YOUR PROGRAM")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Options),
    Watch(watch::Options),
    Audit(audit::Options),
    Lint(lint::Options),
    Init(init::Options),
    Check(check::Options),
    Broker(broker::Options),
    Record(record::Options),
    Replay(replay::Options),
    Glucose(glucose::Options),
    Hunt(hunt::Options),
    Margins(margins::Options),
    Mutate(Box<mutate::Options>),
    Model(model::Options),
    Report(report::Options),
    Schema(describe::Schema),
    Completions(describe::Completions),
}

/// How a command ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    NothingFailed,
    Failed,
    Error(Blame),
    Signal(u8),
}

/// A flag's `LEFT=RIGHT`.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(left, right)| (left.into(), right.into())).ok_or("this needs an `=`")
}

fn warn_all(warnings: &[Diagnostic]) {
    for warning in warnings {
        console::warn(warning);
    }
}

/// Runs the `mqrig` command with this process's arguments.
pub fn main() -> ExitCode {
    let ending = match Arguments::parse().command {
        Command::Run(options) => run::run(options),
        Command::Watch(options) => watch::run(options),
        Command::Audit(options) => audit::run(options),
        Command::Lint(options) => lint::run(&options),
        Command::Init(options) => init::run(&options),
        Command::Broker(options) => broker::run(options),
        Command::Record(options) => record::run(&options),
        Command::Replay(options) => replay::run(options),
        Command::Check(options) => check::run(&options),
        Command::Hunt(options) => hunt::run(options),
        Command::Margins(options) => margins::run(options),
        Command::Mutate(options) => mutate::run(*options),
        Command::Report(options) => report::run(&options),
        Command::Schema(_) => describe::schema(),
        Command::Completions(options) => describe::completions(&options),
        Command::Model(options) => model::run(options),
        Command::Glucose(options) => glucose::run(&options).map(|()| Ending::NothingFailed),
    };
    let ending = ending.unwrap_or_else(|error| {
        console::error(&error);
        Ending::Error(error.blame())
    });
    ExitCode::from(match ending {
        Ending::NothingFailed => 0,
        Ending::Failed => 1,
        Ending::Error(Blame::Input) => 2,
        Ending::Error(Blame::Rig) => 3,
        Ending::Signal(number) => 128 + number,
    })
}
