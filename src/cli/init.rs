//! `mqrig init`.

use std::io::Write;
use std::path::PathBuf;

use super::{Ending, console};
use crate::diagnostic::{Diagnostic, Result};
use crate::output::Output;
use crate::text::{command_line, printable};

/// Write a starter scenario that passes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig init demo --starter python && mqrig run demo")]
pub(super) struct Options {
    /// The folder to write it in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What the controller is written in
    #[arg(long, value_enum, default_value_t = Starter::Simulated)]
    starter: Starter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Starter {
    /// A simulated device, which needs nothing installed
    Simulated,
    /// A Python service, which needs paho-mqtt
    Python,
    /// A Node-RED flow, which needs `node-red` on the PATH
    NodeRed,
}

macro_rules! starter {
    ($folder:literal: $($file:literal),+) => {
        &[("parts/rooms.yaml", include_str!("../../scenarios/starters/parts/rooms.yaml")),
            $(($file, include_str!(concat!("../../scenarios/starters/", $folder, "/", $file)))),+]
    };
}

pub(super) fn run(Options { folder, starter }: &Options) -> Result<Ending> {
    let (files, needs): (&[(&str, &str)], _) = match starter {
        Starter::Simulated => (starter!("simulated": "scenario.yaml"), None),
        Starter::Python => (starter!("python": "scenario.yaml", "controller.py"), Some("pip install paho-mqtt")),
        Starter::NodeRed => {
            (starter!("node-red": "scenario.yaml", "flows.json", "start.sh"), Some("npm install --global node-red@4"))
        }
    };
    if let Some(taken) = files.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Diagnostic::new(format!("`{}` is there already, so nothing was written", taken.display()))
            .help("name a new folder"));
    }
    for (name, text) in files {
        let path = folder.join(name);
        let mut output = Output::create(&path, [])?;
        // In the project the starters share one `parts` folder, and here each has its own.
        output.write_all(text.replace("../parts/", "parts/").as_bytes()).map_err(|error| output.failed(&error))?;
        output.finish()?;
        console::print(format_args!("wrote {}\n", printable(&path.display().to_string())))?;
    }
    let run = command_line(["run".into(), folder.display().to_string()]);
    let steps = needs.into_iter().chain([run.as_str()]).fold(String::new(), |steps, step| format!("{steps}  {step}\n"));
    console::print(format_args!("\nNext:\n{steps}  {run} --fault 'delay 600ms from thermometer'\n"))?;
    Ok(Ending::NothingFailed)
}
