//! A mutation study, as lines of text. The table is laid out once, for the terminal, JSON and HTML alike.

pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod model;
pub(crate) mod stryker;

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::plain::{BOLD, DIM};
use crate::judge::Judge;
use crate::judge::mutation::{Findings, KillFilter, Record, Status, StudyScenario};
use crate::lang::{counted, printable, shorten};

/// Past this many scenarios, the cases of one file share a row.
const MOST_ROWS: usize = 30;

/// Scenario by target by judge. Each target, and then all of them, has a column for each kind of judge.
#[derive(Serialize)]
struct ScoreTable {
    groups: Vec<String>,
    judges: Vec<&'static str>,
    /// A name, a path length, and the kills.
    rows: Vec<(String, String, Vec<String>)>,
    /// A name, and either a cell for each column or one for each group.
    totals: Vec<(&'static str, Vec<String>)>,
}

fn percent(rate: Option<f64>) -> String {
    // Only a whole score may read as 100%.
    rate.map_or("-".into(), |rate| format!("{:.0}%", if rate < 100.0 { rate.min(99.0) } else { rate }))
}

fn abbreviation(judge: Judge) -> &'static str {
    &judge.word()[..3]
}

impl ScoreTable {
    fn of(findings: &Findings) -> Self {
        let targets: Vec<Option<&str>> = findings.targets().into_iter().map(Some).chain([None]).collect();
        let cells = |scenarios: Option<&[usize]>, figure: &dyn Fn(KillFilter) -> String| -> Vec<String> {
            let of =
                |target| findings.judges.iter().map(move |judge| KillFilter { scenarios, target, judge: Some(*judge) });
            targets.iter().copied().flat_map(of).map(figure).collect()
        };
        let kills = |cell: KillFilter| findings.kills(cell).to_string();
        let mut groups: IndexMap<(&str, usize), Vec<usize>> = IndexMap::new();
        for (number, scenario) in findings.scenarios.iter().enumerate() {
            let key = if findings.scenarios.len() > MOST_ROWS { 0 } else { number };
            groups.entry((&scenario.file, key)).or_default().push(number);
        }
        let row = |((file, _), numbers): (&(&str, usize), &Vec<usize>)| {
            let (name, length) = match &numbers[..] {
                [only] => {
                    let StudyScenario { name, path_length, .. } = &findings.scenarios[*only];
                    (name.clone(), path_length.map(|length| length.to_string()).unwrap_or_default())
                }
                _ => (format!("{} of {file}", counted(numbers.len(), "case")), String::new()),
            };
            (printable(&name).into_owned(), length, cells(Some(numbers), &kills))
        };
        let each = |figure: &dyn Fn(Option<&str>) -> String| targets.iter().copied().map(figure).collect::<Vec<_>>();
        let count = |wanted: fn(&Record) -> bool| each(&|target| findings.count(target, wanted).to_string());
        Self {
            groups: each(&|target| printable(target.unwrap_or("all")).into_owned()),
            judges: findings.judges.iter().copied().map(abbreviation).collect(),
            rows: groups.iter().map(row).collect(),
            totals: vec![
                ("killed", cells(None, &kills)),
                ("detection rate", cells(None, &|cell| percent(findings.rate(cell)))),
                ("mutants", count(|_| true)),
                ("crash or loop", count(|mutant| mutant.crash.is_some())),
                ("equivalent or marked", count(|mutant| mutant.crash.is_none() && !mutant.counts())),
                ("the rest, which count", count(Record::counts)),
                (
                    "killed by any judge",
                    each(&|target| findings.kills(KillFilter { target, ..KillFilter::default() }).to_string()),
                ),
                (
                    "combined rate",
                    each(&|target| percent(findings.rate(KillFilter { target, ..KillFilter::default() }))),
                ),
            ],
        }
    }

    fn lines(&self) -> Vec<String> {
        const WIDEST_NAME: usize = 44;
        let names = self.rows.iter().map(|(name, ..)| name.width().min(WIDEST_NAME));
        let names = names.chain(self.totals.iter().map(|(name, _)| name.len()));
        let (margin, each) = (names.max().unwrap_or(0), self.judges.len().max(1));
        let line = |name: &str, length: &str, cells: &[String]| {
            let name = shorten(name, WIDEST_NAME);
            let groups =
                cells.chunks((cells.len() / self.groups.len()).max(1)).zip(&self.groups).map(|(cells, group)| {
                    let cells: String = cells.iter().map(|cell| format!(" {cell:>4}")).collect();
                    format!("  {:>width$}", cells.trim_start(), width = group.width().max(5 * each - 1))
                });
            let padding = " ".repeat(margin.saturating_sub(name.width()));
            format!("{name}{padding} {length:>6}{}", groups.collect::<String>())
        };
        let judges: Vec<String> = self.groups.iter().flat_map(|_| &self.judges).map(|judge| (*judge).into()).collect();
        let head = [
            format!("{BOLD}{}{BOLD:#}", line("", "", &self.groups)),
            format!("{DIM}{}{DIM:#}", line("scenario", "length", &judges)),
        ];
        let rows = self.rows.iter().map(|(name, length, cells)| line(name, length, cells));
        let totals = self.totals.iter().map(|(name, cells)| {
            let style = if name.ends_with("rate") { BOLD } else { Style::new() };
            format!("{style}{}{style:#}", line(name, "", cells))
        });
        head.into_iter().chain(rows).chain([String::new()]).chain(totals).collect()
    }
}

/// What the table does not say, as sentences.
fn remarks(findings: &Findings) -> Vec<String> {
    let key = findings.judges.iter().map(|judge| format!("{}: {}", abbreviation(*judge), judge.plural()));
    let mut remarks = vec![key.collect::<Vec<_>>().join(", ")];
    if !findings.is_full() {
        remarks.push("each kill counts only for the first scenario that makes it; `--full` tries the rest too".into());
    }
    let correlation =
        |judge: &Judge| Some(format!("{:.2} for {}", findings.correlation(Some(*judge))?, judge.plural()));
    let correlations: Vec<_> = findings.judges.iter().filter_map(correlation).collect();
    if findings.scenarios.len() > 2 && !correlations.is_empty() {
        remarks.push(format!("path length against kills (Pearson): {}", correlations.join(", ")));
    }
    let (suite, is_smallest) = findings.smallest_suite();
    if findings.scenarios.len() > 1 && !suite.is_empty() {
        let proof = if is_smallest { "no fewer can" } else { "fewer might" };
        let (kept, all) = (suite.len(), findings.scenarios.len());
        remarks.push(format!("every kill is kept by {kept} of the {all} scenarios ({proof}):"));
        remarks.extend(suite.iter().map(|number| format!("  {}", printable(&findings.scenarios[*number].name))));
    }
    remarks
}

fn summary(findings: &Findings) -> String {
    let fates = ["killed", "survived", "unknown", "equivalent", "marked", "crashed", "looped"];
    let counts = fates.iter().map(|fate| (findings.count(None, |mutant| mutant.fate() == *fate), fate));
    let counts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, fate)| format!("{count} {fate}")).collect();
    let written = match findings.count(None, |mutant| mutant.solution.is_some()) {
        0 => String::new(),
        1 => "; a scenario was written for 1 of the kills".into(),
        count => format!("; scenarios were written for {count} of the kills"),
    };
    let part = if findings.is_complete() { String::new() } else { format!(" of {}", findings.planned) };
    let executions = counted(findings.mutants.iter().map(|mutant| mutant.executions).sum::<u64>(), "execution");
    let score = percent(findings.rate(KillFilter::default()));
    let mutants = counted(findings.mutants.len(), "mutant");
    format!("score {score}  {mutants}{part}, {executions}: {}{written}", counts.join(", "))
}

fn heading(mutant: &Record, label: &str) -> String {
    let place = mutant.place();
    let [id, description, operator, place] =
        [&mutant.id, &mutant.description, &mutant.operator, &place].map(|text| printable(text));
    format!("{label} {BOLD}{id}{BOLD:#}  {description}  {DIM}{operator} {place}{DIM:#}")
}

/// One mutant, with its diff and what became of it.
fn details(findings: &Findings, mutant: &Record) -> Vec<String> {
    let painted = |line: &str| {
        let colour = match line.chars().next() {
            Some('-') => Some(AnsiColor::Red.into()),
            Some('+') => Some(AnsiColor::Green.into()),
            _ => None,
        };
        let style = Style::new().fg_color(colour);
        format!("  {style}{}{style:#}", printable(line))
    };
    let mut lines = vec![heading(mutant, &mutant.fate().to_uppercase())];
    lines.extend(mutant.diff_lines().map(painted));
    let name = |scenario: usize| printable(&findings.scenarios[scenario].name);
    let mut note = |label: &str, text: &str| lines.push(format!("  {DIM}{label}{DIM:#}  {}", printable(text)));
    if let Some(witness) = mutant.witness.as_ref().filter(|witness| !witness.is_empty()) {
        note("witness", &shorten(&witness.join(", "), 300));
    }
    if let Some(file) = &mutant.solution {
        note("wrote", file);
    }
    if let Some(reason) = &mutant.reason {
        note("why", reason);
    }
    if let Some(crash) = &mutant.crash {
        lines.push(format!("  {DIM}in {}:{DIM:#} {}", name(crash.scenario), printable(&crash.reason)));
    }
    for catch in &mutant.caught {
        let judges = catch.by.iter().map(|(judge, name)| format!("{} `{}`", judge.word(), printable(name)));
        lines.push(format!("  {DIM}in {}:{DIM:#} {}", name(catch.scenario), judges.collect::<Vec<_>>().join(", ")));
    }
    lines
}

/// What the solver proved and wrote.
fn solved(findings: &Findings) -> Vec<String> {
    let proved = findings.with_status(Status::Equivalent);
    let mut lines: Vec<String> = proved.map(|mutant| heading(mutant, "EQUIVALENT")).collect();
    for (mutant, file) in findings.mutants.iter().filter_map(|mutant| Some((mutant, mutant.solution.as_ref()?))) {
        lines.extend([heading(mutant, "SOLVED"), format!("  {DIM}wrote{DIM:#}  {}", printable(file))]);
    }
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines
}

/// With `tells_all`, the details of every mutant, and otherwise of those that are still alive.
pub(crate) fn text(findings: &Findings, tells_all: bool, earlier: Option<&Findings>) -> String {
    let mut lines = Vec::new();
    for mutant in findings.mutants.iter().filter(|mutant| tells_all || mutant.is_alive()) {
        lines.extend(details(findings, mutant).into_iter().chain([String::new()]));
    }
    if !tells_all {
        lines.extend(solved(findings));
        for part in [ScoreTable::of(findings).lines(), remarks(findings)] {
            lines.extend(part);
            lines.push(String::new());
        }
    }
    if let Some(earlier) = earlier {
        let changes = findings.changes(earlier);
        lines.extend(changes.iter().map(|(mutant, then, now)| heading(mutant, &format!("{then:>10} -> {now:10}"))));
        lines.push(format!("{} changed, since: {}\n", counted(changes.len(), "mutant"), summary(earlier)));
    }
    lines.push(format!("{BOLD}{}{BOLD:#}\n", summary(findings)));
    lines.join("\n")
}

pub(crate) fn list(mutants: &[Record]) -> String {
    let lines = mutants.iter().map(|mutant| heading(mutant, "").trim_start().to_owned() + "\n");
    lines.chain([counted(mutants.len(), "mutant") + "\n"]).collect()
}
