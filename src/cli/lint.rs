//! `mqrig lint`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::flags::{Parameters, Reporting};
use super::{Ending, console, warn_all};
use crate::campaign;
use crate::campaign::study::StudyFile;
use crate::engine::Run;
use crate::lang::{Blame, Diagnostic, Result, printable};
use crate::model::Automaton;
use crate::mqtt::Memory;
use crate::scenario::{ClockChoice, Purpose, Scenario, Setting};

/// Check scenarios and models without running them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig lint demo")]
pub(super) struct Options {
    /// Scenario or model files, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let settings = &options.parameters.settings;
    let (mut sound, mut reports, mut has_errors) = (Vec::new(), Vec::new(), false);
    for file in campaign::scenario_files(&options.paths)? {
        let loaded = load(&file, settings);
        let (error, warnings): (Option<&Diagnostic>, &[Diagnostic]) = match &loaded {
            Ok(scenario) => (None, &scenario.warnings),
            Err(error) => (Some(error), &[]),
        };
        warn_all(warnings);
        if let Some(error) = error {
            console::error(error);
        }
        let file = file.display().to_string();
        if !options.reporting.json {
            console::print(format_args!("{:5}  {}\n", if error.is_some() { "error" } else { "ok" }, printable(&file)))?;
        }
        reports.push(json!({"file": file, "error": error, "warnings": warnings}));
        has_errors |= error.is_some();
        sound.extend(loaded);
    }
    if !has_errors {
        campaign::check_settings(&sound, settings)?;
    }
    if options.reporting.json {
        console::print_json(&json!({"files": reports}))?;
    }
    let has_warned = sound.iter().any(|scenario| !scenario.warnings.is_empty());
    Ok(if has_errors { Ending::Error(Blame::Input) } else { options.reporting.ending(false, has_warned) })
}

/// Returns the file's first case. A study file, or a model in another tool's format, gives an empty scenario.
fn load(file: &Path, settings: &[Setting]) -> Result<Scenario> {
    if StudyFile::is_usual(file) {
        StudyFile::open(file)?;
        return Ok(Scenario::default());
    }
    if Automaton::read(file, super::model::MOST_STATES).transpose()?.is_some() {
        return Ok(Scenario::default());
    }
    let cases = Scenario::load_cases(file, settings, &Default::default(), Purpose::Lint)?;
    for case in &cases {
        // Setting a run up works out each device's starting values and subscriptions.
        Run::new(case, 1, case.origin(), Vec::new(), Box::new(Memory))?;
    }
    let mut first = cases.into_iter().next().unwrap_or_default();
    if first.clock == ClockChoice::Wall {
        first.warnings.extend(first.check_on_wall(&first.faults).err());
    }
    Ok(first)
}
