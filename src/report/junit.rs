//! Results as JUnit XML: a suite for each scenario, and a case for each judge and each service. A pattern is one
//! suite, with a test case for each of its own.

use super::plain;
use crate::judge::{Outcome, Results, ServiceReport, Verdict};
use crate::lang::{Result, printable};

struct TestCase {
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

fn cases(run: &Outcome) -> Vec<TestCase> {
    let line = |(label, text)| format!("{label}  {text}");
    let details = |judgement| plain::evidence(judgement, &run.again).into_iter().map(line).collect();
    let judged = run.judgements().map(|(judge, judgement)| TestCase {
        class: format!("{}.{}", run.scenario, judge.word()),
        name: judgement.name.clone(),
        verdict: judgement.verdict,
        message: judgement.reason.clone(),
        details: details(judgement),
    });
    let services = run.services.iter().map(|service| TestCase {
        class: format!("{}.service", run.scenario),
        name: format!("{} does not crash", service.name),
        verdict: if service.crash.is_some() { Verdict::Fail } else { Verdict::Pass },
        message: service.complaint().unwrap_or_default(),
        details: service.tail().to_vec(),
    });
    judged.chain(services).collect()
}

/// With the message of the first judge that failed, and the details of all that did.
fn case_of_pattern(run: &Outcome, name: &str) -> TestCase {
    let failed: Vec<TestCase> = cases(run).into_iter().filter(|case| case.verdict == Verdict::Fail).collect();
    TestCase {
        class: run.file.clone(),
        name: name.into(),
        verdict: run.verdict(),
        message: failed.first().map_or("no judge decided".into(), |case| format!("{}: {}", case.name, case.message)),
        details: failed.into_iter().flat_map(|case| [case.name].into_iter().chain(case.details)).collect(),
    }
}

fn totals<'a>(cases: impl Iterator<Item = &'a TestCase> + Clone) -> String {
    let count = |verdict| cases.clone().filter(|case| case.verdict == verdict).count();
    let (tests, failures, skipped) = (cases.clone().count(), count(Verdict::Fail), count(Verdict::Inconclusive));
    format!(r#"tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}""#)
}

fn case_element(TestCase { class, name, verdict, message, details }: &TestCase) -> String {
    let content = match verdict {
        Verdict::Pass => String::new(),
        Verdict::Fail => format!(r#"<failure message="{}">{}</failure>"#, xml(message), xml_lines(details)),
        Verdict::Inconclusive => format!(r#"<skipped message="{}"/>"#, xml(message)),
    };
    format!("    <testcase classname=\"{}\" name=\"{}\">{content}</testcase>\n", xml(class), xml(name))
}

/// An inconclusive judge is a skipped case. Under `--strict`, each warning is a failed one.
pub(crate) fn results(results: &Results) -> Result<String> {
    let output = |service: &ServiceReport| -> Vec<String> {
        service.output.iter().map(|line| format!("{}: {line}", service.name)).collect()
    };
    let runs = if results.has_many_seeds() {
        &results.runs.iter().map(Outcome::named_with_seed).collect()
    } else {
        &results.runs
    };
    let mut suites: Vec<(&str, Vec<TestCase>, Vec<String>)> = Vec::new();
    for runs in runs.chunk_by(|a, b| a.file == b.file && a.case.is_some()) {
        let own: Vec<TestCase> = runs.iter().filter_map(|run| Some(case_of_pattern(run, run.case.as_ref()?))).collect();
        let (name, cases) = if own.is_empty() { (&runs[0].scenario, cases(&runs[0])) } else { (&runs[0].file, own) };
        suites.push((name, cases, runs.iter().flat_map(|run| &run.services).flat_map(output).collect()));
    }
    if results.strict && !results.warnings.is_empty() {
        let failed = |message: &str| TestCase {
            class: "warnings".into(),
            name: message.into(),
            verdict: Verdict::Fail,
            message: message.into(),
            details: Vec::new(),
        };
        let cases = results.warnings.iter().map(|warning| failed(warning.message())).collect();
        suites.push(("warnings", cases, Vec::new()));
    }
    let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    text += &format!("<testsuites name=\"mqrig\" {}>\n", totals(suites.iter().flat_map(|(_, cases, _)| cases)));
    for (name, cases, output) in &suites {
        text += &format!("  <testsuite name=\"{}\" {}>\n", xml(name), totals(cases.iter()));
        text.extend(cases.iter().map(case_element));
        text += &format!("    <system-out>{}</system-out>\n  </testsuite>\n", xml_lines(output));
    }
    Ok(text + "</testsuites>\n")
}
