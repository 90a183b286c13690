//! Results as JSON. Programs read these keys, so none is ever renamed or removed.

use serde_json::{Value as Json, json};

use crate::diagnostic::Diagnostic;
use crate::judge::Judgement;
use crate::outcome::{Latency, Outcome, Results, ServiceReport};

const VERSION: u32 = 1;

pub(crate) fn results(results: &Results) -> Json {
    json!({
        "mqrig_results": VERSION,
        "verdict": results.verdict(),
        "shard": results.shard,
        "runs": results.runs.iter().map(run).collect::<Json>(),
        "warnings": results.warnings.iter().map(diagnostic).collect::<Json>(),
    })
}

pub(crate) fn diagnostic(diagnostic: &Diagnostic) -> Json {
    json!({"message": diagnostic.message(), "location": diagnostic.location()})
}

fn run(outcome: &Outcome) -> Json {
    json!({
        "scenario": outcome.scenario,
        "file": outcome.file,
        "recording": outcome.recording,
        "case": outcome.case,
        "seed": outcome.seed,
        "verdict": outcome.verdict(),
        "complete": outcome.complete,
        "simulated_seconds": outcome.simulated.seconds(),
        "messages": outcome.messages,
        "acceptance": outcome.acceptance.iter().map(judgement).collect::<Json>(),
        "monitors": outcome.monitors.iter().map(judgement).collect::<Json>(),
        "contracts": outcome.contracts.iter().map(judgement).collect::<Json>(),
        "shown": outcome.shown.iter().map(|(device, shown)| (device.as_str(), json!(shown))).collect::<Json>(),
        "faults": outcome.faults.iter().map(|(fault, hits)| json!({"fault": fault, "hits": hits})).collect::<Json>(),
        "latency": outcome.latency.iter().map(latency).collect::<Json>(),
        "services": outcome.services.iter().map(service).collect::<Json>(),
        "warnings": outcome.warnings.iter().map(diagnostic).collect::<Json>(),
        "again": outcome.again,
    })
}

fn judgement(judgement: &Judgement) -> Json {
    json!({
        "name": judgement.name,
        "verdict": judgement.verdict,
        "at_seconds": judgement.at.map(|at| at.seconds()),
        "reason": judgement.reason,
        "checked": judgement.counts.checked,
        "violations": judgement.counts.violations,
        "pending": judgement.counts.pending,
        "evidence": judgement.evidence.iter().map(|clue| json!({"at_seconds": clue.at.seconds(), "text": clue.text})).collect::<Json>(),
        "cause": judgement.cause,
    })
}

fn service(service: &ServiceReport) -> Json {
    json!({
        "name": service.name.as_str(),
        "crash": service.complaint(),
        "crash_seconds": service.crash.as_ref().map(|(at, _)| at.seconds()),
        "crash_status": service.crash.as_ref().map(|(_, status)| status),
        "output": service.output,
    })
}

fn latency(link: &Latency) -> Json {
    json!({
        "from": link.from.as_str(),
        "to": link.to.as_str(),
        "messages": link.count,
        "p50_seconds": link.p50.seconds(),
        "p90_seconds": link.p90.seconds(),
        "p99_seconds": link.p99.seconds(),
        "max_seconds": link.max.seconds(),
    })
}
