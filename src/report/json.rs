//! Results as JSON. Programs read these keys, so none is ever renamed or removed.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::judge::{Results, Seeds, Verdict};

const VERSION: u32 = 1;

pub(crate) fn results(results: &Results) -> Json {
    let all = Seeds(results.runs.iter().collect());
    let failing: BTreeSet<u64> = all.with(Verdict::Fail).map(|run| run.seed).collect();
    json!({
        "mqrig_results": VERSION,
        "verdict": results.verdict(),
        "strict": results.strict,
        "shard": results.shard,
        "pass_rate": all.pass_rate(),
        "failing_seeds": failing,
        "seeds": results.has_many_seeds().then(|| results.by_scenario().iter().map(seeds).collect::<Json>()),
        "runs": results.runs,
        "warnings": results.warnings,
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
