//! `mqrig check`.

use std::path::PathBuf;

use super::Ending;
use super::flags::{Parameters, Publishing};
use crate::campaign;
use crate::data::{TextEncoding, TextInput, encoding_named};
use crate::lang::Result;

/// Judge a saved trace or capture with a scenario's monitors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mosquitto_sub -t '#' -F %j -W 60 | mqrig check monitors.yaml -")]
pub(super) struct Options {
    /// The scenario whose monitors judge; it needs nothing else
    scenario: PathBuf,
    /// A trace, or a capture by mosquitto_sub, MQTTX or mqtt-recorder; `-` for standard input
    file: PathBuf,
    /// The file's text encoding, such as `windows-1252` or `utf-16le` [default: detected]
    #[arg(long, value_name = "LABEL", value_parser = encoding_named)]
    encoding: Option<TextEncoding>,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (scenario, file) = (options.scenario.as_path(), options.file.as_path());
    let reports = options.publishing.open([scenario, file].into_iter())?;
    let input = TextInput::open_or_stdin(file, options.encoding)?;
    let mut outcome = campaign::check(scenario, file, &options.parameters.settings, input)?;
    if let Some(encoding) = options.encoding {
        outcome.again += &format!(" --encoding {}", encoding.name());
    }
    reports.write(vec![outcome])
}
