//! `mqrig report`.

use std::path::{Path, PathBuf};

use super::flags::Publishing;
use super::scoring::Scoring;
use super::{Ending, console};
use crate::campaign::Shard;
use crate::judge::Outcome;
use crate::judge::mutation::Findings;
use crate::lang::{Diagnostic, Result, counted};
use crate::report::hunt::HuntReport;
use crate::report::saved::{self, Saved};

/// Merge saved results, such as a campaign's shards, and write them in another format
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig report shard-*.json --html study.html --min-score 90")]
pub(super) struct Options {
    /// What `run --json`, `check --json`, `hunt --json` or `mutate --json` printed
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Go on although a shard is missing or unfinished
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    publishing: Publishing,
    #[command(flatten)]
    scoring: Scoring,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (mut runs, mut studies, mut shards) = (Vec::new(), Vec::new(), Vec::new());
    let (mut hunts, mut was_strict) = (Vec::new(), false);
    for file in &options.files {
        let (saved, shard) = saved::read(file)?;
        if shard != Shard::WHOLE {
            shards.push(shard);
        }
        match saved {
            Saved::Runs(saved) => {
                was_strict |= saved.strict;
                runs.push((shard, saved.runs));
            }
            Saved::Hunt(account) => hunts.push((shard, file, account)),
            Saved::Study(findings) => studies.push((file, *findings)),
        }
    }
    let missing = if shards.is_empty() { Vec::new() } else { Shard::missing(&shards).map_err(Diagnostic::new)? };
    let missing: Vec<String> = missing.iter().map(Shard::to_string).collect();
    let gap = match &missing[..] {
        [] => None,
        [only] => Some(format!("shard {only} is missing")),
        _ => Some(format!("shards {} are missing", crate::lang::shorten(&missing.join(", "), 200))),
    };
    let taken: Vec<&Path> = options.files.iter().map(PathBuf::as_path).collect();
    let Scoring { stryker, compare, min_score } = &options.scoring;
    let wants_score = stryker.is_some() || compare.is_some() || min_score.is_some();
    match (runs.is_empty(), studies.is_empty()) {
        (true, true) if !wants_score => {
            let account = merged_hunt(hunts, gap.is_none())?;
            options.allow(gap.or((!account.complete).then(|| "the hunt was stopped early".into())))?;
            super::hunt::publish(&account, options.publishing.open(taken.into_iter())?)
        }
        _ if !hunts.is_empty() => {
            Err(Diagnostic::new("a hunt has no score, and can be merged only with its other shards"))
        }
        (true, _) if options.publishing.junit.is_some() => {
            Err(Diagnostic::new("a mutation study has no JUnit form")
                .help("use `--html`, `--stryker` or `--min-score`"))
        }
        (true, _) => {
            let mut findings = merged(studies)?;
            let untried = findings.planned - findings.mutants.len();
            let unfinished = format!("the study is unfinished, with {} to go", counted(untried, "mutant"));
            options.allow(gap.or((untried > 0).then_some(unfinished)))?;
            if findings.is_complete() {
                findings.shard = Shard::WHOLE.to_string();
            }
            let board =
                options.scoring.open(options.publishing.html.as_deref(), compare.clone().map(PathBuf::from), &taken)?;
            board.write(&findings, false, &[], &options.publishing.reporting)
        }
        (_, true) if wants_score => Err(Diagnostic::new(
            "`--stryker`, `--compare` and `--min-score` are for mutation studies, and these are runs",
        )),
        (_, true) => {
            options.allow(gap)?;
            let mut reports = options.publishing.open(taken.into_iter())?;
            reports.strict |= was_strict;
            reports.write(in_campaign_order(runs))
        }
        _ => Err(Diagnostic::new("runs and mutation studies cannot be merged with each other")),
    }
}

impl Options {
    fn allow(&self, gap: Option<String>) -> Result<()> {
        let Some(gap) = gap.map(Diagnostic::new) else { return Ok(()) };
        if !self.partial {
            return Err(gap.help("give every shard's file, or add `--partial`"));
        }
        console::warn(&gap);
        Ok(())
    }
}

fn merged_hunt(mut hunts: Vec<(Shard, &PathBuf, HuntReport)>, has_every_shard: bool) -> Result<HuntReport> {
    hunts.sort_by_key(|(shard, ..)| shard.number);
    if let Some((_, file, _)) = hunts.iter().find(|(shard, ..)| *shard == Shard::WHOLE && hunts.len() > 1) {
        return Err(Diagnostic::new("this is a whole hunt, and only shards can be merged").in_file(file.display()));
    }
    let mut hunts = hunts.into_iter();
    let (_, first, mut whole) = hunts.next().ok_or_else(|| Diagnostic::new("there is nothing to merge"))?;
    for (_, file, account) in hunts {
        let misfit = |why| Diagnostic::new(format!("{why} than `{}`", first.display())).in_file(file.display());
        whole.absorb(account).map_err(misfit)?;
    }
    whole.shard = Shard::WHOLE.to_string();
    whole.complete &= has_every_shard;
    Ok(whole)
}

fn merged(studies: Vec<(&PathBuf, Findings)>) -> Result<Findings> {
    let mut studies = studies.into_iter();
    let (first, mut whole) = studies.next().ok_or_else(|| Diagnostic::new("there is nothing to merge"))?;
    whole.absorb(Findings { mutants: Vec::new(), ..whole.clone() });
    for (file, findings) in studies {
        if (&findings.fingerprint, findings.planned, findings.scenarios.len())
            != (&whole.fingerprint, whole.planned, whole.scenarios.len())
        {
            let message = format!("this study was made from other files or flags than `{}`", first.display());
            let help = "to set two studies side by side, use `--compare`";
            return Err(Diagnostic::new(message).in_file(file.display()).help(help));
        }
        whole.absorb(findings);
    }
    Ok(whole)
}

/// Shards' runs in the order that one whole campaign has them, after those of the files that are no shards.
fn in_campaign_order(files: Vec<(Shard, Vec<Outcome>)>) -> Vec<Outcome> {
    let place = |(shard, runs): (Shard, Vec<Outcome>)| {
        runs.into_iter().enumerate().map(move |(at, run)| ((shard != Shard::WHOLE).then_some((at, shard.number)), run))
    };
    let mut runs: Vec<_> = files.into_iter().flat_map(place).collect();
    runs.sort_by_key(|(place, _)| *place);
    runs.into_iter().map(|(_, run)| run).collect()
}
