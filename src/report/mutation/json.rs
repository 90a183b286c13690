//! A study as JSON: what was found, which `report` reads back, and the figures worked out from it.

use serde_json::{Value as Json, json};

use crate::judge::Judge;
use crate::judge::mutation::{Findings, KillFilter, Record};

/// A figure for each kind of judge, and for them together.
fn by_judge(figure: impl Fn(Option<Judge>) -> Json) -> Json {
    Judge::ALL.into_iter().map(|judge| (judge.key(), figure(Some(judge)))).chain([("combined", figure(None))]).collect()
}

pub(crate) fn findings(findings: &Findings, earlier: Option<&Findings>) -> Json {
    let targets = findings.targets();
    let totals = |target: Option<&str>| {
        json!({
            "mutants": findings.count(target, |_| true),
            "crashed": findings.count(target, |mutant| mutant.crash.is_some()),
            "counted": findings.count(target, Record::counts),
            "killed": by_judge(|judge| findings.kills(KillFilter { target, judge, scenarios: None }).into()),
            "percent": by_judge(|judge| findings.rate(KillFilter { target, judge, scenarios: None }).into()),
        })
    };
    let row = |number: usize| {
        let kills =
            |target| by_judge(|judge| findings.kills(KillFilter { scenarios: Some(&[number]), target, judge }).into());
        json!({"all": kills(None), "targets": targets.iter().map(|target| (*target, kills(Some(target)))).collect::<Json>()})
    };
    let (suite, is_proved) = findings.smallest_suite();
    let change = |(mutant, was, is): (&Record, _, _)| json!({"id": mutant.id, "was": was, "is": is});
    let mut whole = json!({
        "mqrig_mutation": findings.mqrig_mutation,
        "complete": findings.is_complete(),
        "full": findings.is_full(),
        "score": findings.rate(KillFilter::default()),
        "executions": findings.mutants.iter().map(|mutant| mutant.executions).sum::<u64>(),
        "messages": findings.mutants.iter().map(|mutant| mutant.messages).sum::<u64>(),
        "totals": totals(None),
        "targets": targets.iter().map(|target| (*target, totals(Some(target)))).collect::<Json>(),
        "table": (0..findings.scenarios.len()).map(row).collect::<Json>(),
        "correlation": by_judge(|judge| findings.correlation(judge).into()),
        "smallest_suite": {"scenarios": suite, "proved": is_proved},
        "changes": earlier.map(|earlier| findings.changes(earlier).into_iter().map(change).collect::<Json>()),
    });
    if let (Json::Object(whole), Json::Object(found)) = (&mut whole, json!(findings)) {
        whole.extend(found);
    }
    whole
}
