//! Results as JUnit XML: a suite for each scenario, and a case for each judge and each service. A pattern is one
//! suite, with a test case for each of its own.

use std::fmt::Write;

use super::plain;
use crate::judge::Verdict;
use crate::judge::outcome::{Outcome, Results};
use crate::lang::{Result, printable};

struct Case {
    class: String,
    name: String,
    verdict: Verdict,
    message: String,
    details: Vec<String>,
}

/// XML 1.0 cannot hold most control characters, even escaped, so they are spelt out.
fn xml(text: &str) -> String {
    quick_xml::escape::escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

fn xml_lines<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    lines.into_iter().map(|line| xml(line) + "\n").collect()
}

fn cases(run: &Outcome) -> Vec<Case> {
    let judged = run.judgements().map(|(judge, judgement)| Case {
        class: format!("{}.{}", run.scenario, judge.word()),
        name: judgement.name.clone(),
        verdict: judgement.verdict,
        message: judgement.reason.clone(),
        details: plain::evidence(judgement, &run.again)
            .iter()
            .map(|(label, text)| format!("{label}  {text}"))
            .collect(),
    });
    let services = run.services.iter().map(|service| Case {
        class: format!("{}.service", run.scenario),
        name: format!("{} does not crash", service.name),
        verdict: if service.crash.is_some() { Verdict::Fail } else { Verdict::Pass },
        message: service.complaint().unwrap_or_default(),
        details: service.tail().to_vec(),
    });
    judged.chain(services).collect()
}

/// With the message of the first judge that failed, and the details of all that did.
fn case_of_pattern(run: &Outcome, name: &str) -> Case {
    let failed: Vec<Case> = cases(run).into_iter().filter(|case| case.verdict == Verdict::Fail).collect();
    Case {
        class: run.file.clone(),
        name: name.into(),
        verdict: run.verdict(),
        message: failed.first().map_or("no judge decided".into(), |case| format!("{}: {}", case.name, case.message)),
        details: failed.into_iter().flat_map(|case| [case.name].into_iter().chain(case.details)).collect(),
    }
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let count = |verdict| cases.clone().filter(|case| case.verdict == verdict).count();
    format!(
        r#"tests="{}" failures="{}" errors="0" skipped="{}""#,
        cases.clone().count(),
        count(Verdict::Fail),
        count(Verdict::Inconclusive)
    )
}

/// An inconclusive judge is a skipped case. Under `--strict`, each warning is a failed one.
pub(crate) fn results(results: &Results) -> Result<String> {
    let output = |run: &Outcome| {
        run.services
            .iter()
            .flat_map(|service| service.output.iter().map(|line| format!("{}: {line}", service.name)))
            .collect::<Vec<_>>()
    };
    let mut suites: Vec<(&str, Vec<Case>, Vec<String>)> = Vec::new();
    let seeded: Vec<Outcome> = results
        .runs
        .iter()
        .take(if results.has_many_seeds() { usize::MAX } else { 0 })
        .map(Outcome::named_with_seed)
        .collect();
    for runs in
        if seeded.is_empty() { &results.runs } else { &seeded }.chunk_by(|a, b| a.file == b.file && a.case.is_some())
    {
        let own: Vec<Case> = runs.iter().filter_map(|run| Some(case_of_pattern(run, run.case.as_ref()?))).collect();
        let (name, cases) = if own.is_empty() { (&runs[0].scenario, cases(&runs[0])) } else { (&runs[0].file, own) };
        suites.push((name, cases, runs.iter().flat_map(output).collect()));
    }
    let warnings = results.warnings.iter().map(|warning| warning.message().to_owned());
    let failed = |message: String| Case {
        class: "warnings".into(),
        name: message.clone(),
        verdict: Verdict::Fail,
        message,
        details: Vec::new(),
    };
    suites.extend(
        (results.strict && !results.warnings.is_empty())
            .then(|| ("warnings", warnings.map(failed).collect(), Vec::new())),
    );
    let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let mut write = || -> std::fmt::Result {
        writeln!(text, r#"<testsuites name="mqrig" {}>"#, totals(suites.iter().flat_map(|(_, cases, _)| cases)))?;
        for (name, cases, output) in &suites {
            writeln!(text, r#"  <testsuite name="{}" {}>"#, xml(name), totals(cases.iter()))?;
            for Case { class, name, verdict, message, details } in cases {
                write!(text, r#"    <testcase classname="{}" name="{}">"#, xml(class), xml(name))?;
                match verdict {
                    Verdict::Pass => {}
                    Verdict::Fail => {
                        write!(text, r#"<failure message="{}">{}</failure>"#, xml(message), xml_lines(details))?
                    }
                    Verdict::Inconclusive => write!(text, r#"<skipped message="{}"/>"#, xml(message))?,
                }
                writeln!(text, "</testcase>")?;
            }
            writeln!(text, "    <system-out>{}</system-out>\n  </testsuite>", xml_lines(output))?;
        }
        writeln!(text, "</testsuites>")
    };
    write().map_err(super::unwritable).map(|()| text)
}
