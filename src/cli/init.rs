//! `mqrig init`.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;

use super::interrupt::Interrupt;
use super::{Ending, console, warn_all};
use crate::campaign::draft::{Drafter, Program, SCENARIO};
use crate::data::{Output, SHIPPED};
use crate::lang::{Diagnostic, Result, command_line, counted, printable};
use crate::scenario::ClockChoice;

const STARTERS: &str = "starters";
const DATA: &str = "glucose-data";

/// Write a scenario from a recording, an AsyncAPI document or your program, or else a starter
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig init tests --from night.jsonl -- python3 controller.py\n  \
    mqrig init tests --from asyncapi.yaml\n  mqrig init demo --starter python && mqrig run demo")]
pub(super) struct Options {
    /// The folder to write it in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A recording, or an AsyncAPI document, to make devices and monitors from
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Your program and its arguments. It is told where the broker is in MQTT_HOST, MQTT_PORT and MQTT_URL
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// The port that the program connects to, if it cannot be told
    #[arg(long, value_name = "N", requires = "command", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The clock that the program goes by [default: auto]
    #[arg(long, value_name = "rig|wall|auto", requires = "command")]
    clock: Option<ClockChoice>,
    /// What the starter's controller is written in
    #[arg(long, value_enum, default_value_t = Starter::Simulated, conflicts_with_all = ["from", "command"])]
    starter: Starter,
    /// Write this case study or example in place of a starter
    #[arg(long, value_name = "NAME", conflicts_with_all = ["starter", "from", "command"], value_parser = examples())]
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

fn example_names() -> std::collections::BTreeSet<&'static str> {
    let names = SHIPPED.iter().filter_map(|(path, _)| path.strip_prefix("scenarios/")?.split('/').next());
    names.filter(|name| *name != STARTERS).collect()
}

fn examples() -> PossibleValuesParser {
    example_names().into()
}

/// The files in one of the project's folders, as they would be under `within`.
fn shipped(folder: &str, within: &str) -> Vec<(String, String)> {
    let file = |(path, bytes): &(&str, &[u8])| {
        let name = path.strip_prefix(folder)?.strip_prefix('/')?;
        Some((format!("{within}{name}"), String::from_utf8_lossy(bytes).into_owned()))
    };
    SHIPPED.iter().filter_map(file).collect()
}

/// If the files refer to the project's `folder` as `above` and then `within`, adds a copy and leaves out `above`.
fn add_copy(files: &mut Vec<(String, String)>, folder: &str, above: &str, within: &str) {
    let reference = format!("{above}{within}");
    if files.iter().any(|(_, text)| text.contains(&reference)) {
        for (_, text) in files.iter_mut() {
            *text = text.replace(&reference, within);
        }
        files.extend(shipped(folder, &format!("{}/", within.trim_start_matches("../"))));
    }
}

impl Options {
    /// The written folder gets its own copy of the files that the shipped folders share.
    fn files(&self) -> Vec<(String, String)> {
        let starter = self.starter.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let (own, shared, above, within) = match &self.example {
            Some(name) => (format!("scenarios/{name}"), DATA.to_owned(), "../../", DATA),
            None => (format!("scenarios/{STARTERS}/{starter}"), format!("scenarios/{STARTERS}/parts"), "../", "parts"),
        };
        let mut files = shipped(&own, "");
        add_copy(&mut files, &shared, above, within);
        for other in example_names() {
            // From an example's own `parts`, another example is one folder further up than its copy will be.
            add_copy(&mut files, &format!("scenarios/{other}/parts"), "../", &format!("../{other}/parts"));
        }
        files
    }
}

fn shown(path: &Path) -> String {
    printable(&path.display().to_string()).into_owned()
}

fn check_free<'n>(folder: &Path, names: impl IntoIterator<Item = &'n str>) -> Result<()> {
    match names.into_iter().map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        Some(taken) => Err(Diagnostic::new(format!("`{}` is there already, so nothing was written", taken.display()))
            .help("name a new folder")),
        None => Ok(()),
    }
}

fn write(folder: &Path, files: &[(String, String)]) -> Result<()> {
    check_free(folder, files.iter().map(|(name, _)| name.as_str()))?;
    for (name, text) in files {
        Output::create(&folder.join(name), [])?.put(text.as_bytes())?;
    }
    Ok(())
}

fn print_written(folder: &Path, files: &[(String, String)]) -> Result<()> {
    for (name, _) in files {
        console::print(format_args!("wrote {}\n", shown(&folder.join(name))))?;
    }
    Ok(())
}

fn print_next(steps: &[String]) -> Result<Ending> {
    console::print(format_args!("\nNext:\n  {}\n", steps.join("\n  ")))?;
    Ok(Ending::NothingFailed)
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    if options.from.is_some() || !options.command.is_empty() { write_draft(options) } else { write_shipped(options) }
}

fn write_draft(Options { folder, from, command, port, clock, .. }: &Options) -> Result<Ending> {
    check_free(folder, [SCENARIO])?;
    let program = Program { command: command.clone(), port: *port, clock: clock.unwrap_or(ClockChoice::Auto) };
    let drafter = Drafter {
        folder,
        source: from.as_deref(),
        program: (!command.is_empty()).then_some(program),
        stop: Default::default(),
        tell: |step| console::note(step),
        on_fallback: console::note_fallback,
    };
    let interrupt = Interrupt::catch(drafter.stop.clone())?;
    let draft = match drafter.draft() {
        Err(_) if interrupt.flag().load(Ordering::Relaxed) => return Ok(interrupt.or(Ending::NothingFailed)),
        draft => draft?,
    };
    write(folder, &draft.files)?;
    warn_all(&draft.warnings);
    print_written(folder, &draft.files)?;
    console::print(format_args!("\nIt has {}:\n", counted(draft.monitors.len(), "monitor")))?;
    for name in &draft.monitors {
        console::print(format_args!("  {name}\n"))?;
    }
    let scenario = folder.join(SCENARIO).display().to_string();
    let line = |words: &[&str]| command_line(words.iter().map(|word| word.to_string()));
    match from {
        Some(from) if draft.is_only_monitors => print_next(&[line(&["check", &scenario, &from.display().to_string()])]),
        _ => print_next(&[line(&["run", &scenario]), line(&["hunt", &scenario, "--lasting", "--time", "60s"])]),
    }
}

fn write_shipped(options: &Options) -> Result<Ending> {
    let (folder, files) = (&options.folder, options.files());
    write(folder, &files)?;
    let run = command_line(["run".into(), folder.display().to_string()]);
    let steps = match (&options.example, options.starter) {
        (Some(_), _) => {
            console::print(format_args!("wrote {} in {}\n", counted(files.len(), "file"), shown(folder)))?;
            vec![run]
        }
        (None, starter) => {
            print_written(folder, &files)?;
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
    print_next(&steps)
}
