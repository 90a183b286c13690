//! `mqrig check`.

use std::path::PathBuf;

use super::Ending;
use super::flags::{FileFlags, Parameters, Publishing};
use crate::campaign;
use crate::lang::{Result, shell_word};

/// Judge a saved trace or capture with a scenario's monitors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mosquitto_sub -t '#' -F %j -W 60 | mqrig check monitors.yaml -")]
pub(super) struct Options {
    /// The scenario whose monitors judge; it needs nothing else
    scenario: PathBuf,
    /// A trace, or a capture by mosquitto_sub, MQTTX, mqtt-recorder, Home Assistant or Zigbee2MQTT; `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    opening: FileFlags,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    publishing: Publishing,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (scenario, file) = (options.scenario.as_path(), options.file.as_path());
    let reports = options.publishing.open([scenario, file].into_iter())?;
    let input = options.opening.open(file)?.into_text()?;
    let mut outcome = campaign::check(scenario, file, &options.parameters.settings, input)?;
    if let Some(encoding) = options.opening.encoding {
        outcome.again += &format!(" --encoding {}", encoding.name());
    }
    if let Some(part) = &options.opening.part {
        outcome.again += &format!(" --part {}", shell_word(part));
    }
    reports.write(vec![outcome])
}
