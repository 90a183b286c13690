//! `mqrig lint`.

use std::path::PathBuf;

use serde_json::json;

use super::flags::{Parameters, Reporting};
use super::{Ending, console};
use crate::campaign;
use crate::campaign::study::StudyFile;
use crate::engine::Run;
use crate::lang::{Blame, Diagnostic, Result, printable};
use crate::mqtt::Memory;
use crate::report::json::diagnostic;
use crate::scenario::{Purpose, Scenario};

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
        let study = StudyFile::is_usual(&file).then(|| StudyFile::open(&file).map(drop));
        let loaded = match study.or_else(|| super::model::lint(&file)) {
            Some(read) => read.map(|()| Scenario::default()),
            // Setting a run up works out each device's starting values and subscriptions.
            None => Scenario::load_cases(&file, settings, &Default::default(), Purpose::Lint).and_then(|cases| {
                let set_up = |case: &Scenario| Run::new(case, 1, case.origin(), Vec::new(), Box::new(Memory)).map(drop);
                cases.iter().try_for_each(set_up)?;
                Ok(cases.into_iter().next().unwrap_or_default())
            }),
        };
        let (error, warnings): (Option<&Diagnostic>, &[Diagnostic]) = match &loaded {
            Ok(scenario) => (None, &scenario.warnings),
            Err(error) => (Some(error), &[]),
        };
        warnings.iter().for_each(console::warn);
        error.into_iter().for_each(console::error);
        let file = file.display().to_string();
        if !options.reporting.json {
            console::print(format_args!("{:5}  {}\n", if error.is_some() { "error" } else { "ok" }, printable(&file)))?;
        }
        reports.push(json!({"file": file, "error": error.map(diagnostic), "warnings": warnings.iter().map(diagnostic).collect::<Vec<_>>()}));
        has_errors |= error.is_some();
        sound.extend(loaded);
    }
    if !has_errors {
        campaign::check_settings(&sound, settings)?;
    }
    if options.reporting.json {
        console::print_json(&json!({"files": reports}))?;
    }
    Ok(match sound.iter().any(|scenario| !scenario.warnings.is_empty()) {
        _ if has_errors => Ending::Error(Blame::Input),
        true if options.reporting.strict => Ending::Failed,
        _ => Ending::NothingFailed,
    })
}
