//! Results as JSON. Programs read these keys, so none is ever renamed or removed.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::judge::outcome::{Latency, Outcome, Results, Seeds, ServiceReport};
use crate::judge::{Judgement, Members, Verdict};
use crate::lang::Diagnostic;

const VERSION: u32 = 1;

pub(crate) fn results(results: &Results) -> Json {
    let all = Seeds(results.runs.iter().collect());
    let failing: BTreeSet<u64> = all.with(Verdict::Fail).map(|run| run.seed).collect();
    json!({
        "mqrig_results": VERSION,
        "verdict": results.verdict(),
        "shard": results.shard,
        "pass_rate": all.pass_rate(),
        "failing_seeds": failing,
        "seeds": results.has_many_seeds().then(|| results.by_scenario().iter().map(seeds).collect::<Json>()),
        "runs": results.runs.iter().map(run).collect::<Json>(),
        "warnings": results.warnings.iter().map(diagnostic).collect::<Json>(),
    })
}

pub(crate) fn diagnostic(diagnostic: &Diagnostic) -> Json {
    json!({"message": diagnostic.message(), "location": diagnostic.location()})
}

pub(super) fn run(outcome: &Outcome) -> Json {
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
        "members": outcome.members.as_ref().map(members),
        "shown": outcome.shown.iter().map(|(device, shown)| (device.as_str(), json!(shown))).collect::<Json>(),
        "faults": outcome.faults.iter().map(|(fault, hits)| json!({"fault": fault, "hits": hits})).collect::<Json>(),
        "latency": outcome.latency.iter().map(latency).collect::<Json>(),
        "services": outcome.services.iter().map(service).collect::<Json>(),
        "warnings": outcome.warnings.iter().map(diagnostic).collect::<Json>(),
        "again": outcome.again,
    })
}

fn seeds(seeds: &Seeds) -> Json {
    json!({
        "scenario": seeds.0[0].scenario,
        "file": seeds.0[0].file,
        "case": seeds.0[0].case,
        "runs": seeds.0.len(),
        "pass_rate": seeds.pass_rate(),
        "failing_seeds": seeds.with(Verdict::Fail).map(|run| run.seed).collect::<Json>(),
    })
}

fn members(members: &Members) -> Json {
    let member = |(member, failures): (&usize, &Vec<Judgement>)| json!({"member": member, "monitors": failures.iter().map(judgement).collect::<Json>()});
    json!({
        "called": members.called,
        "count": members.count,
        "failing": members.failing,
        "first": members.failing.iter().zip(&members.first).map(member).collect::<Json>(),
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
