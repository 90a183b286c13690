//! Reads back what `--json` printed, so that it can be merged and written in another format.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use super::hunt::HuntReport;
use crate::campaign::Shard;
use crate::data::decode_text;
use crate::judge::Outcome;
use crate::judge::mutation::Findings;
use crate::lang::{Diagnostic, Result};

/// What a file of results holds.
pub(crate) enum Saved {
    Runs(SavedRuns),
    Study(Box<Findings>),
    Hunt(HuntReport),
}

#[derive(Deserialize)]
pub(crate) struct SavedRuns {
    pub(crate) runs: Vec<Outcome>,
    /// Whether they were run with `--strict`.
    #[serde(default)]
    pub(crate) strict: bool,
}

/// What is in the file, and which shard of its campaign it is.
pub(crate) fn read(path: &Path) -> Result<(Saved, Shard)> {
    let name = path.display().to_string();
    let bytes = std::fs::read(path).map_err(|error| Diagnostic::new(format!("cannot read `{name}`: {error}")))?;
    let text = decode_text(&name, &bytes)?;
    let help = "save what `run --json`, `check --json`, `hunt --json` or `mutate --json` prints";
    let unfit = |error: serde_json::Error| {
        let why = error.to_string();
        let message = format!("these are not saved results: {}", why.split(" at line ").next().unwrap_or(&why));
        Diagnostic::new(message).at_line(&name, error.line() as u64).help(help)
    };
    let refuse = |why: String| Diagnostic::new(why).in_file(&name);
    let whole: Json = serde_json::from_str(&text).map_err(unfit)?;
    let saved = match (whole["mqrig_results"].as_u64(), whole["mqrig_mutation"].as_u64()) {
        (Some(1), _) => Saved::Runs(serde_json::from_str(&text).map_err(unfit)?),
        (_, Some(1)) => {
            let findings: Findings = serde_json::from_str(&text).map_err(unfit)?;
            findings.check().map_err(refuse)?;
            Saved::Study(Box::new(findings))
        }
        _ if whole["mqrig_hunt"] == 1 => Saved::Hunt(serde_json::from_str(&text).map_err(unfit)?),
        _ if !whole["mqrig_audit"].is_null() => {
            return Err(refuse("an audit writes its own reports".into()).help("give it `--html` or `--junit`"));
        }
        (None, None) if whole["mqrig_hunt"].is_null() => {
            return Err(refuse("these are not saved results".into()).help(help));
        }
        _ => {
            return Err(refuse("these results are of a version that this mqrig does not read".into())
                .help("install a newer mqrig"));
        }
    };
    let shard = whole["shard"].as_str().map_or(Ok(Shard::WHOLE), str::parse);
    Ok((saved, shard.map_err(|why| refuse(format!("its shard is malformed: {why}")))?))
}

pub(crate) fn read_study(path: &Path) -> Result<Findings> {
    match read(path)?.0 {
        Saved::Study(findings) => Ok(*findings),
        Saved::Runs(_) | Saved::Hunt(_) => {
            Err(Diagnostic::new("these are the results of runs, not of a mutation study").in_file(path.display()))
        }
    }
}
