//! A failure as a scenario of its own, which includes the one that was hunted.

use std::path::Path;

use crate::campaign::export::spelling;
use crate::campaign::{Campaign, FailureSource, Trial};
use crate::lang::{Diagnostic, Result, Value, printable};
use crate::scenario::Setting;

/// The text of a file in `folder`, which must exist.
pub(crate) fn scenario(
    campaign: &Campaign,
    number: usize,
    source: &FailureSource,
    trial: &Trial,
    folder: &Path,
) -> Result<String> {
    let scenario = &campaign.scenarios[number];
    let seed = if campaign.seed == 1 { String::new() } else { format!(", with --seed {}", campaign.seed) };
    let case = scenario.case.as_ref().map(|case| format!(", in the case {}", printable(case))).unwrap_or_default();
    let mut lines = vec![
        format!("# Found by `mqrig hunt`{seed}{case}. What fails: {} \"{}\".", source.kind, printable(&source.name)),
        "mqrig: 1".into(),
        format!("name: {}", literal(&Value::text(format!("{}, with the faults that broke it", scenario.name)))),
        format!("include: {}", serde_json::Value::from(relative(Path::new(&scenario.file), folder)?)),
    ];
    lines.extend(campaign.clocks.choice.map(|clock| format!("clock: {clock}")));
    let mut params = Vec::new();
    let all = Setting::all_in(&scenario.params);
    for Setting { name, value } in
        all.iter().filter(|own| campaign.settings.iter().any(|setting| setting.name == own.name))
    {
        let file = value.as_text().map(Path::new).filter(|path| path.is_file());
        let moved = file.map(|file| relative(file, folder).map(Value::text)).transpose()?;
        params.push(format!("{name}: {}", literal(moved.as_ref().unwrap_or(value))));
    }
    let faults = campaign.faults.iter().chain(&trial.added);
    let faults = faults.map(|fault| format!("- {}", literal(&Value::text(fault.to_string()))));
    lines.extend(spelling::section("params:", params));
    lines.extend(spelling::section("faults:", faults));
    Ok(lines.join("\n") + "\n")
}

/// JSON is YAML too.
fn literal(value: &Value) -> String {
    serde_json::json!(value)
        .to_string()
        .replace("${", "$${")
        .replace(|c| ('\u{7f}'..='\u{9f}').contains(&c), "\u{fffd}")
}

/// The way from `folder` to `file`, so that the two can be moved together.
fn relative(file: &Path, folder: &Path) -> Result<String> {
    let real = |path: &Path| {
        let missing = |error| Diagnostic::rig(format!("cannot find `{}`: {error}", path.display()));
        Path::new(".").join(path).canonicalize().map_err(missing)
    };
    let file = real(file)?;
    Ok(spelling::path_between(&real(folder)?, &file))
}
