//! Reads back what `--json` printed, so that it can be merged and written in another format.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use super::hunt::Account;
use crate::campaign::Shard;
use crate::judge::mutation::Findings;
use crate::judge::outcome::{Latency, Messages, Outcome, ServiceReport};
use crate::judge::{Clue, Counts, Judgement, Members, Verdict};
use crate::lang::{Diagnostic, Duration, Result, Time, Value};

pub(crate) enum Saved {
    Runs(Vec<Outcome>),
    Study(Box<Findings>),
    Hunt(Account),
}

#[derive(Deserialize)]
struct Runs {
    runs: Vec<Run>,
}

#[derive(Deserialize)]
pub(super) struct Run {
    scenario: String,
    file: String,
    recording: Option<String>,
    case: Option<String>,
    seed: u64,
    complete: bool,
    simulated_seconds: f64,
    messages: Messages,
    acceptance: Vec<Judged>,
    monitors: Vec<Judged>,
    #[serde(default)]
    contracts: Vec<Judged>,
    shown: serde_json::Map<String, Json>,
    faults: Vec<Hits>,
    latency: Vec<Link>,
    #[serde(default)]
    services: Vec<Service>,
    #[serde(default)]
    warnings: Vec<Warning>,
    again: String,
    members: Option<SavedMembers>,
}

#[derive(Deserialize)]
struct SavedMembers {
    called: String,
    count: usize,
    failing: Vec<usize>,
    first: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    monitors: Vec<Judged>,
}

#[derive(Deserialize)]
struct Judged {
    name: String,
    verdict: Verdict,
    at_seconds: Option<f64>,
    reason: String,
    #[serde(flatten)]
    counts: Counts,
    evidence: Vec<Line>,
    cause: Option<String>,
}

#[derive(Deserialize)]
struct Line {
    at_seconds: f64,
    text: String,
}

#[derive(Deserialize)]
struct Hits {
    fault: String,
    hits: u64,
}

#[derive(Deserialize)]
struct Link {
    from: String,
    to: String,
    messages: u64,
    p50_seconds: f64,
    p90_seconds: f64,
    p99_seconds: f64,
    max_seconds: f64,
}

#[derive(Deserialize)]
struct Service {
    name: String,
    crash_seconds: Option<f64>,
    crash_status: Option<String>,
    output: Vec<String>,
}

#[derive(Deserialize)]
struct Warning {
    message: String,
    location: Option<String>,
}

/// What is in the file, and which shard of its campaign it is.
pub(crate) fn read(path: &Path) -> Result<(Saved, Shard)> {
    let name = path.display().to_string();
    let bytes = std::fs::read(path).map_err(|error| Diagnostic::new(format!("cannot read `{name}`: {error}")))?;
    let text = crate::data::table::decode_text(&name, &bytes)?;
    let help = "save what `run --json`, `check --json`, `hunt --json` or `mutate --json` prints";
    let unfit = |error: serde_json::Error| {
        let why = error.to_string();
        let message = format!("these are not saved results: {}", why.split(" at line ").next().unwrap_or(&why));
        Diagnostic::new(message).at_line(&name, error.line() as u64).help(help)
    };
    let refuse = |why: String| Diagnostic::new(why).in_file(&name);
    let whole: Json = serde_json::from_str(&text).map_err(unfit)?;
    let saved = match (whole["mqrig_results"].as_u64(), whole["mqrig_mutation"].as_u64()) {
        (Some(1), _) => Saved::Runs(
            serde_json::from_str::<Runs>(&text).map_err(unfit)?.runs.into_iter().map(Run::outcome).collect(),
        ),
        (_, Some(1)) => {
            let findings: Findings = serde_json::from_str(&text).map_err(unfit)?;
            findings.check().map_err(refuse)?;
            Saved::Study(Box::new(findings))
        }
        _ if whole["mqrig_hunt"] == 1 => Saved::Hunt(serde_json::from_str(&text).map_err(unfit)?),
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

fn length(seconds: f64) -> Duration {
    Duration::from_micros((seconds * 1e6).round() as u64).min(Duration::LONGEST)
}

fn time(seconds: f64) -> Time {
    Time::ZERO + length(seconds)
}

fn judgements(judged: Vec<Judged>) -> Vec<Judgement> {
    let judgement = |Judged { name, verdict, at_seconds, reason, counts, evidence, cause }| {
        let evidence = evidence.into_iter().map(|line| Clue { at: time(line.at_seconds), text: line.text }).collect();
        Judgement { name, verdict, at: at_seconds.map(time), reason, evidence, cause, counts, hops: Vec::new() }
    };
    judged.into_iter().map(judgement).collect()
}

impl Run {
    pub(super) fn outcome(self) -> Outcome {
        let link = |link: Link| Latency {
            from: link.from.into(),
            to: link.to.into(),
            count: link.messages,
            p50: length(link.p50_seconds),
            p90: length(link.p90_seconds),
            p99: length(link.p99_seconds),
            max: length(link.max_seconds),
        };
        let service = |service: Service| ServiceReport {
            name: service.name.into(),
            crash: service.crash_seconds.map(time).zip(service.crash_status),
            output: service.output,
        };
        let warning =
            |Warning { message, location }| location.into_iter().fold(Diagnostic::new(message), Diagnostic::in_file);
        Outcome {
            scenario: self.scenario,
            file: self.file,
            recording: self.recording,
            case: self.case,
            seed: self.seed,
            simulated: time(self.simulated_seconds),
            complete: self.complete,
            messages: self.messages,
            acceptance: judgements(self.acceptance),
            monitors: judgements(self.monitors),
            contracts: judgements(self.contracts),
            shown: self
                .shown
                .into_iter()
                .map(|(name, shown)| (name.into(), Value::deserialize(shown).unwrap_or_default()))
                .collect(),
            faults: self.faults.into_iter().map(|Hits { fault, hits }| (fault, hits)).collect(),
            latency: self.latency.into_iter().map(link).collect(),
            services: self.services.into_iter().map(service).collect(),
            warnings: self.warnings.into_iter().map(warning).collect(),
            again: self.again,
            members: self.members.map(|SavedMembers { called, count, failing, first }| Members {
                first: first.into_iter().map(|member| judgements(member.monitors)).collect(),
                called,
                count,
                failing,
            }),
            ..Outcome::default()
        }
    }
}
