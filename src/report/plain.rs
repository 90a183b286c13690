//! Results as lines of text, with colour codes that the console drops where they are not wanted.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::judge::{Judge, Judgement, Messages, Outcome, Results, Seeds, Verdict};
use crate::lang::{counted, printable};

pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const BOLD: Style = Style::new().bold();

/// Four letters, so that columns of them line up.
pub(crate) fn label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "PASS",
        Verdict::Fail => "FAIL",
        Verdict::Inconclusive => "????",
    }
}

pub(super) fn coloured(verdict: Verdict, text: &str) -> String {
    let colour = match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Fail => AnsiColor::Red,
        Verdict::Inconclusive => AnsiColor::Yellow,
    };
    let style = BOLD.fg_color(Some(colour.into()));
    format!("{style}{text}{style:#}")
}

pub(super) fn coloured_label(verdict: Verdict) -> String {
    coloured(verdict, label(verdict))
}

pub(super) fn disagreement(failing: Judge) -> String {
    format!("only the {} caught this", failing.plural())
}

/// What led to a verdict, as a label and a text for each line. They are safe to print.
pub(crate) fn evidence(judgement: &Judgement, again: &str) -> Vec<(String, String)> {
    let mut lines: Vec<(String, String)> =
        judgement.evidence.iter().map(|clue| (clue.at.to_string(), clue.text.clone())).collect();
    if lines.last().is_none_or(|(_, last)| !judgement.reason.contains(last.as_str())) {
        lines.push(("so".into(), judgement.reason.clone()));
    }
    if judgement.counts.violations > 1 {
        lines.push(("in all".into(), counted(judgement.counts.violations, "violation")));
    }
    lines.extend(judgement.cause.clone().map(|cause| ("cause?".into(), cause)));
    lines.push(("again:".into(), again.into()));
    let width = lines.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    lines.into_iter().map(|(label, text)| (format!("{label:width$}"), printable(&text).into_owned())).collect()
}

pub(crate) fn results(results: &Results) -> String {
    let mut lines = Vec::new();
    match &results.runs[..] {
        [only] => one_run(only, &mut lines),
        _ if results.has_many_seeds() => {
            let scenarios = results.by_scenario();
            for run in scenarios.iter().filter_map(|seeds| seeds.with(Verdict::Fail).next()) {
                failures(run, &mut lines);
            }
            for seeds in &scenarios {
                pass_rate(seeds, &mut lines);
            }
        }
        runs => {
            for run in runs.iter().filter(|run| run.verdict() == Verdict::Fail) {
                failures(run, &mut lines);
            }
            table(runs, &mut lines);
        }
    }
    lines.push(String::new());
    lines.push(total(results));
    lines.join("\n") + "\n"
}

fn failures(run: &Outcome, lines: &mut Vec<String>) {
    lines.push(heading(run));
    for judged in run.judgements().filter(|(_, judgement)| judgement.verdict == Verdict::Fail) {
        judgement(judged, run, lines);
    }
    services(run, lines);
    members(run, lines);
    lines.push(String::new());
}

/// The first few, with commas between.
pub(super) fn some_of(numbers: impl Iterator<Item = impl ToString>, most: usize) -> String {
    let mut words: Vec<String> = numbers.map(|number| number.to_string()).collect();
    let more = words.split_off(most.min(words.len())).len();
    words.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// Such as `97 of 100 seeds passed (97%)`. Only all and none are rounded to 100% and 0%.
pub(super) fn rate(seeds: &Seeds) -> String {
    let (passed, all) = (seeds.with(Verdict::Pass).count(), seeds.0.len());
    let percent = (seeds.pass_rate() * 1000.0).round() / 10.0;
    let percent = if passed == 0 || passed == all { percent } else { percent.clamp(0.1, 99.9) };
    format!("{passed} of {} passed ({percent}%)", counted(all, "seed"))
}

fn pass_rate(seeds: &Seeds, lines: &mut Vec<String>) {
    lines.push(format!("{} {}  {}", coloured_label(seeds.verdict()), rate(seeds), heading(seeds.0[0])));
    let failing = some_of(seeds.with(Verdict::Fail).map(|run| run.seed), 20);
    if !failing.is_empty() {
        lines.push(format!("     failing seeds: {failing}"));
    }
}

/// The first few that failed, each with what it failed first.
fn members(run: &Outcome, lines: &mut Vec<String>) {
    const MOST_LISTED: usize = 5;
    let Some(members) = &run.members else { return };
    lines.extend([String::new(), format!("{BOLD}{}{BOLD:#}", printable(&members.summary()))]);
    let listed = members.first.iter().take(MOST_LISTED);
    let width = listed.clone().map(|failed| members.name(failed.member).chars().count()).max().unwrap_or(0);
    for failed in listed {
        let Some(failure) = failed.monitors.first() else { continue };
        let (at, name) = (failure.at.unwrap_or_default(), printable(&failure.name));
        lines.push(format!("  {:width$}  {DIM}{at}{DIM:#}  {name}", printable(&members.name(failed.member))));
    }
    let others = some_of(members.failing.iter().skip(MOST_LISTED), 15);
    if !others.is_empty() {
        lines.push(format!("  {DIM}then{DIM:#} {others}"));
    }
}

pub(super) fn heading(run: &Outcome) -> String {
    format!("{BOLD}{}{BOLD:#}  {DIM}{}{DIM:#}", printable(&run.scenario), printable(&run.file))
}

/// How long a run took, what was sent, and what the faults did.
pub(crate) fn traffic(run: &Outcome) -> Vec<String> {
    let Messages { sent, received, dropped } = run.messages;
    let stopped = if run.complete { "" } else { "stopped after " };
    let mut lines =
        vec![format!("{stopped}{}: {sent} sent, {received} received, {dropped} dropped", run.simulated.elapsed())];
    lines.extend(run.recording.iter().map(|format| format!("read as {format}")));
    for (fault, hits) in &run.faults {
        lines.push(format!("fault: {} ({})", printable(fault), counted(*hits, "hit")));
    }
    lines
}

fn one_run(run: &Outcome, lines: &mut Vec<String>) {
    lines.push(heading(run));
    lines.extend(traffic(run));
    lines.push(String::new());
    for judged in run.judgements() {
        judgement(judged, run, lines);
    }
    services(run, lines);
    members(run, lines);
}

/// Crashes, and after any failure the last that each service printed.
fn services(run: &Outcome, lines: &mut Vec<String>) {
    if run.verdict() != Verdict::Fail {
        return;
    }
    for service in &run.services {
        let name = printable(&service.name);
        if let Some(complaint) = service.complaint() {
            lines.push(format!("{} service     {name} {complaint}", coloured_label(Verdict::Fail)));
        } else if !service.output.is_empty() {
            lines.push(format!("{DIM}the last that {name} printed:{DIM:#}"));
        }
        lines.extend(service.tail().iter().map(|line| format!("  {DIM}>{DIM:#} {}", printable(line))));
    }
}

fn judgement((judge, judgement): (Judge, &Judgement), run: &Outcome, lines: &mut Vec<String>) {
    let start = format!("{} {:10}  {}", coloured_label(judgement.verdict), judge.word(), printable(&judgement.name));
    if judgement.evidence.is_empty() {
        return lines.push(format!("{start}  {DIM}({}){DIM:#}", printable(&judgement.reason)));
    }
    lines.push(start);
    lines.extend(evidence(judgement, &run.again).iter().map(|(label, text)| format!("  {DIM}{label}{DIM:#}  {text}")));
}

fn table(runs: &[Outcome], lines: &mut Vec<String>) {
    // Of a pattern, the cases that pass share a row.
    let mut rows: Vec<(&Outcome, String)> = Vec::new();
    for cases in runs.chunk_by(|a, b| a.file == b.file && a.case.is_some()) {
        let (passed, others): (Vec<_>, Vec<_>) =
            cases.iter().partition(|run| cases.len() > 1 && run.complete && run.verdict() == Verdict::Pass);
        rows.extend(others.iter().map(|run| (*run, printable(&run.scenario).into_owned())));
        let others = if others.is_empty() { "case" } else { "other case" };
        rows.extend(passed.first().map(|run| (*run, counted(passed.len(), others))));
    }
    let width = rows.iter().map(|(_, name)| name.width()).max().unwrap_or(0);
    let judges = Judge::shown_for(runs);
    let keys: String = judges.iter().map(|judge| format!("{}  ", judge.key())).collect();
    lines.push(format!("{DIM}{keys}scenario{DIM:#}"));
    for (run, name) in rows {
        let cell = |&judge: &Judge| {
            let word =
                if run.judged_by(judge).is_empty() { "-   ".into() } else { coloured_label(run.verdict_of(judge)) };
            word + &" ".repeat(judge.key().len() - 2)
        };
        let cells: String = judges.iter().map(cell).collect();
        let has_crash = run.services.iter().any(|service| service.crash.is_some());
        let stopped = if has_crash {
            " (a service crashed)"
        } else if run.complete {
            ""
        } else {
            " (stopped)"
        };
        let padding = " ".repeat(width - name.width());
        lines.push(format!("{cells}{name}{padding}  {DIM}{}{stopped}{DIM:#}", printable(&run.file)));
    }
}

/// Such as `3 passed` and `1 failed`.
pub(super) fn tally(verdicts: &[Verdict]) -> Vec<String> {
    let words = [(Verdict::Pass, "passed"), (Verdict::Fail, "failed"), (Verdict::Inconclusive, "inconclusive")];
    let counts = words.iter().map(|(verdict, word)| (verdicts.iter().filter(|found| *found == verdict).count(), word));
    counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect()
}

/// For the last line.
pub(super) fn verdict_word(verdict: Verdict) -> String {
    coloured(verdict, if verdict == Verdict::Inconclusive { "INCONCLUSIVE" } else { label(verdict) })
}

fn total(results: &Results) -> String {
    let verdicts: Vec<Verdict> = match &results.runs[..] {
        [only] => only.judgements().map(|(_, judgement)| judgement.verdict).collect(),
        runs => runs.iter().map(Outcome::verdict).collect(),
    };
    let noun = match results.runs.len() {
        1 => "judge",
        _ if results.has_many_seeds() => "run",
        _ => "scenario",
    };
    let mut parts = tally(&verdicts);
    let crashes = results.runs.iter().flat_map(|run| &run.services).filter(|service| service.crash.is_some()).count();
    if crashes > 0 {
        parts.push(format!("{} crashed", counted(crashes, "service")));
    }
    if !results.warnings.is_empty() {
        parts.push(counted(results.warnings.len(), "warning"));
    }
    let failing = if let [only] = &results.runs[..] { only.only_failing_judge() } else { None };
    let mut line =
        format!("{}  {}: {}", verdict_word(results.verdict()), counted(verdicts.len(), noun), parts.join(", "));
    if let Some(failing) = failing {
        line += &format!("; {}", disagreement(failing));
    }
    if results.has_judged_nothing() {
        line += "; nothing was judged";
    }
    if results.runs.iter().any(|run| !run.complete) {
        line += "; stopped early";
    }
    line
}
