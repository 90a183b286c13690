//! A hunt as lines of text.

use super::{Allowed, FailingJudge, HuntReport, ScenarioHunt, StatesReached};
use crate::campaign::hunt::FailureKind;
use crate::judge::Verdict;
use crate::lang::{counted, printable, shell_word};
use crate::report::plain::{BOLD, DIM, coloured, coloured_label, evidence, heading, some_of};

pub(crate) fn text(account: &HuntReport) -> String {
    let mut lines = Vec::new();
    for hunted in &account.scenarios {
        lines.push(heading(&hunted.baseline));
        let is_searched = hunted.baseline.verdict() != Verdict::Fail || hunted.tried.possible_singles > 0;
        let facts = [
            ("network", network(&hunted.network)),
            ("tried", tried(hunted)),
            ("struck", struck(hunted)),
            ("covered", covered(hunted)),
            ("failed", failed(hunted)),
            ("note", forgiven(hunted)),
            ("note", hunted.tried.stuck.as_deref().map(stuck).unwrap_or_default()),
        ];
        let facts = facts.iter().filter(|(_, text)| is_searched && !text.is_empty());
        lines.extend(facts.map(|(label, text)| format!("{DIM}{label:7}{DIM:#}  {}", printable(text))));
        for own in &hunted.failures {
            failure(own, &mut lines);
        }
        folded(hunted, &mut lines);
        lines.push(String::new());
    }
    lines.push(summary(account));
    lines.join("\n") + "\n"
}

fn summary(account: &HuntReport) -> String {
    let shard = if account.shard == "1/1" { String::new() } else { format!(" of shard {}", printable(&account.shard)) };
    let stopped = if account.complete { "" } else { "; stopped early" };
    let runs = format!("{}{shard}, with seed {}{stopped}", counted(account.executions(), "run"), account.seed);
    let failures = account.ways().count();
    if failures > 0 {
        let lasting = match account.ways().filter(|way| way.kind == Some(FailureKind::Lasting)).count() {
            _ if account.ways().all(|way| way.kind.is_none()) => String::new(),
            0 => "; none is lasting".into(),
            count => format!("; {count} lasting"),
        };
        return format!(
            "{}  {} found in {runs}{lasting}",
            coloured(Verdict::Fail, "FAIL"),
            counted(failures, "failure")
        );
    }
    let (inconclusive, scenarios) = (coloured(Verdict::Inconclusive, "INCONCLUSIVE"), &account.scenarios);
    let only = if account.has_only_lasting { "; leave out `--lasting` to see any late and lost failures" } else { "" };
    match scenarios.iter().find_map(ScenarioHunt::doubt) {
        _ if scenarios.iter().all(|hunted| !hunted.is_judged()) => {
            format!("{inconclusive}  nothing was judged in {runs}")
        }
        Some(doubt) => {
            let names = scenarios
                .iter()
                .filter(|hunted| hunted.doubt() == Some(doubt))
                .map(|hunted| printable(&hunted.scenario));
            format!("{inconclusive}  nothing found in {runs}; {doubt} in {}", some_of(names, 5))
        }
        None if account.complete => format!("{}  nothing found in {runs}{only}", coloured(Verdict::Pass, "PASS")),
        None => format!("{inconclusive}  nothing found in {runs}"),
    }
}

fn network(Allowed { faults, links, longest_delay, longest_outage, at_once, beyond_mqtt, .. }: &Allowed) -> String {
    let links = if links.is_empty() { "any link".into() } else { format!("the links [{}]", links.join(", ")) };
    let kinds = counted(faults.len(), "kind");
    let rule = if *beyond_mqtt { "beyond" } else { "within" };
    format!(
        "{kinds} of fault on {links}, {at_once} at once, delays to {longest_delay}, outages to {longest_outage}, {rule} what MQTT permits"
    )
}

fn tried(ScenarioHunt { tried, .. }: &ScenarioHunt) -> String {
    let sample = if tried.is_sampled { " on a sample of the messages" } else { "" };
    let mut text = format!("{} of {}{sample}", tried.singles, counted(tried.possible_singles, "single fault"));
    text += &format!(", then {} random {}", tried.mixes, if tried.mixes == 1 { "mix" } else { "mixes" });
    if tried.set_aside > 0 {
        text += &format!("; {} set aside for doing more than the network may", tried.set_aside);
    }
    text
}

fn struck(hunted: &ScenarioHunt) -> String {
    let runs = |kind| hunted.tried.by_type.get(kind).copied().unwrap_or(0);
    hunted.network.faults.iter().map(|kind| format!("{} {}", kind.word(), runs(kind))).collect::<Vec<_>>().join(", ")
}

fn covered(ScenarioHunt { usual, covered: StatesReached { states, transitions }, .. }: &ScenarioHunt) -> String {
    if states.is_empty() {
        return String::new();
    }
    let found = format!("{} and {}", counted(states.len(), "state"), counted(transitions.len(), "transition"));
    format!("{found}, where a run with no fault has {} and {}", usual.states.len(), usual.transitions.len())
}

fn failed(ScenarioHunt { tried, network, .. }: &ScenarioHunt) -> String {
    let mut counts: Vec<_> = tried.failed.iter().map(|(kind, runs)| format!("{runs} {}", kind.word())).collect();
    if tried.undiagnosed > 0 {
        counts.push(format!("{} that could not be run again to the end", tried.undiagnosed));
    }
    match &network.recover_within {
        Some(length) if !counts.is_empty() => format!("{}, given {length} to recover", counts.join(", ")),
        _ => String::new(),
    }
}

fn forgiven(hunted: &ScenarioHunt) -> String {
    match hunted.tried.forgiven {
        0 => String::new(),
        runs => format!(
            "a restarted program forgot what it knew in {}; that is lasting only if `network:` lists `kill` in `faults:`",
            counted(runs, "run")
        ),
    }
}

fn stuck(faults: &[String]) -> String {
    format!("a run took over half of the time, and did not end: {}", flags(faults).collect::<Vec<_>>().join(" "))
}

/// A line for each late or lost failure.
fn folded(hunted: &ScenarioHunt, lines: &mut Vec<String>) {
    let all = hunted.failures.iter().flat_map(|failure| failure.ways.iter().map(move |way| (failure, way)));
    let mut ways: Vec<_> = all.filter(|(_, way)| way.is_folded()).collect();
    ways.sort_by_key(|(_, way)| way.kind);
    if !ways.is_empty() {
        lines.push(String::new());
    }
    for (failure, way) in &ways {
        let kind = coloured(Verdict::Inconclusive, &way.kind.map_or("", FailureKind::word).to_uppercase());
        let doubt = if way.repeats { "" } else { " (it did not repeat)" };
        let [judge, name, again] = [&failure.judge, &failure.name, &way.run.again].map(|text| printable(text));
        lines.push(format!("{kind} {judge:10}  {name}{doubt}  {DIM}{again}{DIM:#}"));
    }
}

fn flags(faults: &[String]) -> impl Iterator<Item = String> {
    faults.iter().map(|fault| format!("--fault {}", shell_word(fault)))
}

fn failure(failure: &FailingJudge, lines: &mut Vec<String>) {
    let mut ways = failure.ways.iter().filter(|way| !way.is_folded());
    let Some(example) = ways.next() else { return };
    let how_often = if example.faults.is_empty() {
        "with no fault added".into()
    } else {
        format!("in {}", counted(failure.runs, "run"))
    };
    let (word, judge, name) = (coloured_label(Verdict::Fail), printable(&failure.judge), printable(&failure.name));
    lines.extend([String::new(), format!("{word} {judge:10}  {name}  {DIM}({how_often}){DIM:#}")]);
    lines.extend(flags(&example.faults).map(|flag| format!("  {BOLD}{flag}{BOLD:#}")));
    let run = &example.run;
    let judged = run.judgements().find(|(judge, own)| judge.word() == failure.judge && own.name == failure.name);
    let mut details = match judged {
        Some((_, judgement)) => evidence(judgement, &run.again),
        None => {
            vec![("so    ".into(), printable(&example.reason).into()), ("again:".into(), printable(&run.again).into())]
        }
    };
    let width = details[0].0.len();
    let mut add = |label: &str, text: &str| details.push((format!("{label:width$}"), text.into()));
    for other in ways {
        add("or", &flags(&other.faults).collect::<Vec<_>>().join(" "));
    }
    if let Some(why) = &example.why {
        add("kind", &format!("lasting: {}", printable(why)));
    }
    if !failure.repeats {
        add("but", "it did not repeat: it passed when it was run once more");
    }
    if !example.shrunk {
        add("but", "the time ran out before it was fully shrunk");
    }
    lines.extend(details.iter().map(|(label, text)| format!("  {DIM}{label}{DIM:#}  {text}")));
}
