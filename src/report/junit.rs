//! Results as JUnit XML: a suite for each scenario, and a case for each judge and each service. A pattern is one
//! suite, with a test case for each of its own.

use super::plain;
use crate::judge::{Outcome, Results, ServiceReport, Verdict};
use crate::lang::{Result, printable};

pub(super) struct TestCase {
    pub(super) class: String,
    pub(super) name: String,
    pub(super) status: Status,
    pub(super) message: String,
    pub(super) details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Judged(Verdict),
    Error,
}

const FAILED: Status = Status::Judged(Verdict::Fail);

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
        status: Status::Judged(judgement.verdict),
        message: judgement.reason.clone(),
        details: details(judgement),
    });
    let services = run.services.iter().map(|service| TestCase {
        class: format!("{}.service", run.scenario),
        name: format!("{} does not crash", service.name),
        status: if service.crash.is_some() { FAILED } else { Status::Judged(Verdict::Pass) },
        message: service.complaint().unwrap_or_default(),
        details: service.tail().to_vec(),
    });
    judged.chain(services).chain(interruption(run)).collect()
}

/// What has held so far in a run that was stopped must not pass for the whole run's result.
fn interruption(run: &Outcome) -> Option<TestCase> {
    (!run.complete).then(|| TestCase {
        class: format!("{}.run", run.scenario),
        name: "the run reaches its end".into(),
        status: Status::Error,
        message: format!("it was interrupted after {}", run.simulated.elapsed()),
        details: Vec::new(),
    })
}

/// With the message of the first judge that failed, and the details of all that did.
fn case_of_pattern(run: &Outcome, name: &str) -> TestCase {
    let failed: Vec<TestCase> = cases(run).into_iter().filter(|case| case.status == FAILED).collect();
    if failed.is_empty()
        && let Some(interruption) = interruption(run)
    {
        return TestCase { class: run.file.clone(), name: name.into(), ..interruption };
    }
    TestCase {
        class: run.file.clone(),
        name: name.into(),
        status: Status::Judged(run.verdict()),
        message: failed.first().map_or("no judge decided".into(), |case| format!("{}: {}", case.name, case.message)),
        details: failed.into_iter().flat_map(|case| [case.name].into_iter().chain(case.details)).collect(),
    }
}

fn totals<'a>(cases: impl Iterator<Item = &'a TestCase> + Clone) -> String {
    let count = |status| cases.clone().filter(|case| case.status == status).count();
    let (tests, failures, errors) = (cases.clone().count(), count(FAILED), count(Status::Error));
    let skipped = count(Status::Judged(Verdict::Inconclusive));
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
}

fn case_element(TestCase { class, name, status, message, details }: &TestCase) -> String {
    let content = match status {
        Status::Judged(Verdict::Pass) => String::new(),
        Status::Judged(Verdict::Fail) => {
            format!(r#"<failure message="{}">{}</failure>"#, xml(message), xml_lines(details))
        }
        Status::Error => format!(r#"<error message="{}"/>"#, xml(message)),
        Status::Judged(Verdict::Inconclusive) => format!(r#"<skipped message="{}"/>"#, xml(message)),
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
            status: FAILED,
            message: message.into(),
            details: Vec::new(),
        };
        let cases = results.warnings.iter().map(|warning| failed(warning.message())).collect();
        suites.push(("warnings", cases, Vec::new()));
    }
    Ok(document(&suites))
}

/// Of suites, each with its name, its cases and what its programs printed.
pub(super) fn document(suites: &[(&str, Vec<TestCase>, Vec<String>)]) -> String {
    let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    text += &format!("<testsuites name=\"mqrig\" {}>\n", totals(suites.iter().flat_map(|(_, cases, _)| cases)));
    for (name, cases, output) in suites {
        text += &format!("  <testsuite name=\"{}\" {}>\n", xml(name), totals(cases.iter()));
        text.extend(cases.iter().map(case_element));
        text += &format!("    <system-out>{}</system-out>\n  </testsuite>\n", xml_lines(output));
    }
    text + "</testsuites>\n"
}
