//! Results as one page that needs no network and no script. The template escapes all that it is given.

mod drawing;

use serde_json::{Value as Json, json};

use super::plain;
use crate::diagnostic::Result;
use crate::judge::Judgement;
use crate::outcome::{Judge, Outcome, Results};
use crate::text::printable;

pub(crate) fn results(results: &Results) -> Result<String> {
    let page = json!({
        "verdict": results.verdict(),
        "warnings": results.warnings.iter().map(ToString::to_string).collect::<Json>(),
        "runs": results.runs.iter().map(|one| run(one, Judge::shown_for(&results.runs))).collect::<Json>(),
    });
    self::page(include_str!("html/page.html"), page)
}

/// Fills in a template that extends `frame.html`.
pub(super) fn page(template: &str, content: Json) -> Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.add_template("frame.html", include_str!("html/frame.html")).map_err(super::unwritable)?;
    // The name's ending is what turns escaping on.
    templates.render_named_str("page.html", template, minijinja::value::Serde(content)).map_err(super::unwritable)
}

fn run(run: &Outcome, judges: &[Judge]) -> Json {
    let side = |&judge: &Judge| {
        let (title, view) = judge.heading();
        let judged = run.judged_by(judge).iter().map(|judged| judgement(judged, run));
        json!({"title": title, "view": view, "verdict": run.verdict_of(judge), "judges": judged.collect::<Json>()})
    };
    let failures: Vec<_> = run
        .judgements()
        .filter(|(_, judged)| !judged.evidence.is_empty())
        .filter_map(|(_, judged)| judged.at)
        .collect();
    let services = run.services.iter().map(|service| {
        json!({"name": service.name.as_str(), "crash": service.complaint(), "output": service.output.iter().map(|line| printable(line)).collect::<Vec<_>>()})
    });
    let latency = run.latency.iter().map(|link| {
        json!({"link": printable(&format!("{} → {}", link.from, link.to)), "count": link.count, "figures": ([link.p50, link.p90, link.p99, link.max].map(|taken| taken.to_string()))})
    });
    json!({
        "name": printable(&run.scenario),
        "file": run.file,
        "verdict": run.verdict(),
        "traffic": plain::traffic(run),
        "disagreement": run.lone_accuser().map(plain::disagreement),
        "sides": judges.iter().map(side).collect::<Json>(),
        "plots": run.plots.iter().map(|plot| drawing::chart(plot, run.simulated, &failures)).collect::<Json>(),
        "latency": latency.collect::<Json>(),
        "services": services.collect::<Json>(),
    })
}

fn judgement(judged: &Judgement, run: &Outcome) -> Json {
    json!({
        "name": printable(&judged.name),
        "verdict": judged.verdict,
        "reason": printable(&judged.reason),
        "evidence": (!judged.evidence.is_empty()).then(|| plain::evidence(judged, &run.again)),
        "diagram": drawing::sequence(judged),
    })
}
