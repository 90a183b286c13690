//! What an audit found, as text, JSON, JUnit and a page.

use serde_json::{Value as Json, json};

use super::junit::{self, Status, TestCase};
use super::plain::{BOLD, DIM, coloured_label, tally, verdict_word};
use crate::campaign::audit::{AuditOutcome, CaseOutcome, CheckOutcome};
use crate::judge::{ClockKind, Verdict};
use crate::lang::{Result, counted, printable};

const VERSION: u32 = 1;

fn conditions(audit: &AuditOutcome) -> String {
    let clock = if audit.clock == ClockKind::Rig { "rig's" } else { "wall's" };
    format!("{}; on the {clock} clock", printable(&audit.habits))
}

fn failures(audit: &AuditOutcome) -> impl Iterator<Item = &CheckOutcome> {
    audit.checks.iter().filter(|checked| checked.finding.verdict == Verdict::Fail)
}

/// A label and a text for each line that explains a failure. They are safe to print.
fn details(CheckOutcome { check, finding, again }: &CheckOutcome) -> Vec<(String, String)> {
    let mut lines: Vec<_> = finding.evidence.iter().map(|clue| (clue.at.to_string(), clue.text.as_str())).collect();
    lines.extend(finding.output.iter().rev().take(5).rev().map(|line| (">".into(), line.as_str())));
    lines.extend([("why:".into(), check.why()), ("fix:".into(), check.fix()), ("again:".into(), again.as_str())]);
    let width = lines.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    lines.into_iter().map(|(label, text)| (format!("{label:width$}"), printable(text).into_owned())).collect()
}

pub(crate) fn text(audit: &AuditOutcome) -> String {
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", printable(&audit.subject)), conditions(audit), String::new()];
    for checked in failures(audit) {
        let (label, reason) = (coloured_label(Verdict::Fail), printable(&checked.finding.reason));
        lines.push(format!("{label} {BOLD}{}{BOLD:#}: {reason}", checked.check.id()));
        lines.extend(details(checked).iter().map(|(label, text)| format!("  {DIM}{label}{DIM:#}  {text}")));
        lines.push(String::new());
    }
    let width = audit.checks.iter().map(|checked| checked.check.id().len()).max().unwrap_or(0);
    for CheckOutcome { check, finding, .. } in &audit.checks {
        let style = if finding.verdict == Verdict::Fail { Default::default() } else { DIM };
        let (label, reason) = (coloured_label(finding.verdict), printable(&finding.reason));
        lines.push(format!("{label} {:width$}  {style}{reason}{style:#}", check.id()));
    }
    let verdicts: Vec<Verdict> = audit.checks.iter().map(|checked| checked.finding.verdict).collect();
    let (word, checks) = (verdict_word(audit.verdict()), counted(verdicts.len(), "check"));
    let stopped = if audit.is_complete { "" } else { "; stopped early" };
    lines.extend([String::new(), format!("{word}  {checks}: {}{stopped}", tally(&verdicts).join(", "))]);
    lines.join("\n") + "\n"
}

/// Programs read these keys, so none is ever renamed or removed.
pub(crate) fn json(audit: &AuditOutcome) -> Json {
    let check = |CheckOutcome { check, finding, again }: &CheckOutcome| {
        let CaseOutcome { verdict, reason, evidence, output } = finding;
        json!({
            "id": check.id(),
            "verdict": verdict,
            "reason": reason,
            "again": again,
            "why": check.why(),
            "fix": check.fix(),
            "evidence": evidence,
            "output": output,
        })
    };
    json!({
        "mqrig_audit": VERSION,
        "verdict": audit.verdict(),
        "subject": audit.subject,
        "clock": audit.clock,
        "clock_reason": audit.clock_reason,
        "complete": audit.is_complete,
        "checks": audit.checks.iter().map(check).collect::<Json>(),
        "warnings": audit.warnings,
    })
}

pub(crate) fn junit(audit: &AuditOutcome) -> Result<String> {
    let case = |name: &str, status, message: &str, details| TestCase {
        class: "audit".into(),
        name: name.into(),
        status,
        message: message.into(),
        details,
    };
    let mut cases = Vec::new();
    for checked in &audit.checks {
        let details = details(checked).iter().map(|(label, text)| format!("{label}  {text}")).collect();
        cases.push(case(checked.check.id(), Status::Judged(checked.finding.verdict), &checked.finding.reason, details));
    }
    if !audit.is_complete {
        cases.push(case("the audit reaches its end", Status::Error, "it was interrupted", Vec::new()));
    }
    Ok(junit::document(&[(&audit.subject, cases, Vec::new())]))
}

pub(crate) fn html(audit: &AuditOutcome) -> Result<String> {
    let check = |checked: &CheckOutcome| {
        let CaseOutcome { verdict, reason, .. } = &checked.finding;
        json!({"id": checked.check.id(), "verdict": verdict, "reason": printable(reason), "details": details(checked)})
    };
    let page = json!({
        "subject": printable(&audit.subject),
        "verdict": audit.verdict(),
        "conditions": conditions(audit),
        "is_complete": audit.is_complete,
        "warnings": audit.warnings.iter().map(super::html::warning).collect::<Json>(),
        "checks": audit.checks.iter().map(check).collect::<Json>(),
    });
    super::html::page(include_str!("html/audit.html"), page)
}
