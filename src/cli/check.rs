//! `mqrig check`.

use std::path::PathBuf;

use super::Ending;
use super::flags::{Parameters, Publishing};
use crate::campaign;
use crate::data::table::Input;
use crate::lang::Result;

/// Judge a saved trace or capture with a scenario's monitors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mosquitto_sub -t '#' -F %j -W 60 | mqrig check monitors.yaml -")]
pub(super) struct Options {
    /// The scenario whose monitors judge; it needs nothing else
    scenario: PathBuf,
    /// A trace, or a capture by mosquitto_sub, MQTTX or mqtt-recorder; `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (scenario, file) = (options.scenario.as_path(), options.file.as_path());
    let reports = options.publishing.open([scenario, file].into_iter())?;
    reports.write(vec![campaign::check(scenario, file, &options.parameters.settings, Input::open_or_stdin(file)?)?])
}
