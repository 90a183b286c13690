//! `mqrig init`.

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;

use super::{Ending, console};
use crate::data::{Output, SHIPPED};
use crate::lang::{Diagnostic, Result, command_line, counted, printable};

const STARTERS: &str = "starters";
const DATA: &str = "glucose-data";

/// Write a starter scenario that passes, or one of the case studies
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig init demo --starter python && mqrig run demo")]
pub(super) struct Options {
    /// The folder to write it in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What the controller is written in
    #[arg(long, value_enum, default_value_t = Starter::Simulated)]
    starter: Starter,
    /// Write this case study or example in place of a starter
    #[arg(long, value_name = "NAME", conflicts_with = "starter", value_parser = examples())]
    example: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Starter {
    /// A simulated device, which needs nothing installed
    Simulated,
    /// A Python service, which needs paho-mqtt
    Python,
    /// A Node-RED flow, which needs `node-red` on the PATH
    NodeRed,
}

fn examples() -> PossibleValuesParser {
    let names = SHIPPED.iter().filter_map(|(path, _)| path.strip_prefix("scenarios/")?.split('/').next());
    names.filter(|name| *name != STARTERS).collect::<std::collections::BTreeSet<_>>().into()
}

/// The files in one of the project's folders, as they would be under `within`.
fn shipped(folder: &str, within: &str) -> Vec<(String, String)> {
    let file = |(path, bytes): &(&str, &[u8])| {
        let name = path.strip_prefix(folder)?.strip_prefix('/')?;
        Some((format!("{within}{name}"), String::from_utf8_lossy(bytes).into_owned()))
    };
    SHIPPED.iter().filter_map(file).collect()
}

impl Options {
    /// The written folder gets its own copy of the files that the shipped folders share.
    fn files(&self) -> Vec<(String, String)> {
        let starter = self.starter.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let (own, shared, above, within) = match &self.example {
            Some(name) => (format!("scenarios/{name}"), DATA.to_owned(), "../../", DATA),
            None => (format!("scenarios/{STARTERS}/{starter}"), format!("scenarios/{STARTERS}/parts"), "../", "parts"),
        };
        let (mut files, reference) = (shipped(&own, ""), format!("{above}{within}"));
        if files.iter().any(|(_, text)| text.contains(&reference)) {
            for (_, text) in &mut files {
                *text = text.replace(&reference, within);
            }
            files.extend(shipped(&shared, &format!("{within}/")));
        }
        files
    }
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (folder, files) = (&options.folder, options.files());
    if let Some(taken) = files.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Diagnostic::new(format!("`{}` is there already, so nothing was written", taken.display()))
            .help("name a new folder"));
    }
    let shown = |path: PathBuf| printable(&path.display().to_string()).into_owned();
    for (name, text) in &files {
        Output::create(&folder.join(name), [])?.put(text.as_bytes())?;
        if options.example.is_none() {
            console::print(format_args!("wrote {}\n", shown(folder.join(name))))?;
        }
    }
    let run = command_line(["run".into(), folder.display().to_string()]);
    let steps = match (&options.example, options.starter) {
        (Some(_), _) => {
            console::print(format_args!("wrote {} in {}\n", counted(files.len(), "file"), shown(folder.clone())))?;
            vec![run]
        }
        (None, starter) => {
            let needs = match starter {
                Starter::Simulated => None,
                Starter::Python => Some("pip install paho-mqtt"),
                Starter::NodeRed => Some("npm install --global node-red@4"),
            };
            let broken = format!("{run} --fault 'delay 600ms from thermometer'");
            let hunt = command_line(["hunt".into(), folder.display().to_string(), "--lasting".into()]);
            let hunt = if needs.is_some() { hunt + " --time 60s" } else { hunt };
            needs.map(str::to_owned).into_iter().chain([run, broken, hunt]).collect()
        }
    };
    console::print(format_args!("\nNext:\n  {}\n", steps.join("\n  ")))?;
    Ok(Ending::NothingFailed)
}
