//! Results as one page that needs no network and no script. The template escapes all that it is given.

mod drawing;

use serde_json::{Value as Json, json};

use super::plain;
use crate::judge::{FailedMember, Judge, Judgement, Members, Outcome, Results, Seeds, Verdict};
use crate::lang::{Diagnostic, Result, printable};

pub(crate) fn results(results: &Results) -> Result<String> {
    const MOST_SEEDS_SHOWN: usize = 5;
    let scenarios = if results.has_many_seeds() { results.by_scenario() } else { Vec::new() };
    let rate = |seeds: &Seeds| {
        let failing = plain::some_of(seeds.with(Verdict::Fail).map(|run| run.seed), 1000);
        json!({"name": printable(&seeds.0[0].scenario), "verdict": seeds.verdict(), "rate": plain::rate(seeds), "failing": failing})
    };
    let telling = scenarios.iter().flat_map(|seeds| {
        seeds.with(seeds.verdict()).take(if seeds.verdict() == Verdict::Fail { MOST_SEEDS_SHOWN } else { 1 })
    });
    let judges = Judge::shown_for(&results.runs);
    let seeded = telling.map(|own| run(&own.named_with_seed(), judges));
    let runs: Json =
        if scenarios.is_empty() { results.runs.iter().map(|own| run(own, judges)).collect() } else { seeded.collect() };
    let page = json!({
        "seeds": scenarios.iter().map(rate).collect::<Json>(),
        "verdict": results.verdict(),
        "warnings": results.warnings.iter().map(warning).collect::<Json>(),
        "runs": runs,
    });
    self::page(include_str!("html/page.html"), page)
}

/// With no more than saved results keep of it, so that they give the same page.
pub(super) fn warning(warning: &Diagnostic) -> String {
    let place = warning.location().map(|location| format!("\n --> {}", printable(location))).unwrap_or_default();
    let help = warning.advice().map(|help| format!("\nhelp: {}", printable(help))).unwrap_or_default();
    format!("{}{place}{help}", printable(warning.message()))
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
    let explained = run.judgements().filter(|(_, judged)| !judged.evidence.is_empty());
    let failures: Vec<_> = explained.filter_map(|(_, judged)| judged.at).collect();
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
        "kind": run.diagnosis.as_ref().map(|(kind, _)| kind),
        "why": run.diagnosis.as_ref().map(|(_, why)| printable(why)),
        "is_folded": run.is_folded,
        "traffic": plain::traffic(run),
        "disagreement": run.only_failing_judge().map(plain::disagreement),
        "sides": judges.iter().map(side).collect::<Json>(),
        "members": run.members.as_ref().map(|own| members(own, run)),
        "plots": run.plots.iter().filter(|plot| plot.member.is_none()).map(|plot| drawing::chart(plot, run.simulated, &failures)).collect::<Json>(),
        "latency": latency.collect::<Json>(),
        "services": services.collect::<Json>(),
    })
}

fn members(members: &Members, run: &Outcome) -> Json {
    let member = |FailedMember { member, monitors: failures }: &FailedMember| {
        let times: Vec<_> = failures.iter().filter_map(|failure| failure.at).collect();
        let plot = run.plots.iter().find(|plot| plot.member == Some(*member));
        json!({
            "number": member,
            "name": printable(&members.name(*member)),
            "at": times.first().map(ToString::to_string),
            "judges": failures.iter().map(|failure| judgement(failure, run)).collect::<Json>(),
            "plot": plot.map(|plot| drawing::chart(plot, run.simulated, &times)),
        })
    };
    json!({
        "summary": printable(&members.summary()),
        "map": drawing::map(members),
        "first": members.first.iter().map(member).collect::<Json>(),
        "others": plain::some_of(members.failing.iter().skip(members.first.len()), 1000),
    })
}

fn judgement(judged: &Judgement, run: &Outcome) -> Json {
    json!({
        "name": printable(&judged.name),
        "verdict": judged.verdict,
        "reason": printable(&judged.reason),
        "evidence": (!judged.evidence.is_empty()).then(|| plain::evidence(judged, &run.again)),
        "is_members": run.members.iter().flat_map(|members| &members.first).flat_map(|failed| &failed.monitors).any(|own| (&own.name, &own.evidence) == (&judged.name, &judged.evidence)),
        "diagram": drawing::sequence(judged),
    })
}
