//! A hunt as lines of text.

use super::{Allowed, FailingJudge, FailingRun, HuntReport, ScenarioHunt, StatesReached};
use crate::judge::Verdict;
use crate::lang::{counted, printable, shell_word};
use crate::report::plain::{BOLD, DIM, coloured, coloured_label, evidence, heading, some_of};

pub(crate) fn text(account: &HuntReport) -> String {
    let mut lines = Vec::new();
    for hunted in &account.scenarios {
        lines.push(heading(&hunted.baseline));
        let is_searched = hunted.baseline.verdict() != Verdict::Fail;
        let facts = [
            ("network", network(&hunted.network)),
            ("tried", tried(hunted)),
            ("struck", struck(hunted)),
            ("covered", covered(hunted)),
        ];
        let facts = facts.iter().filter(|(_, text)| is_searched && !text.is_empty());
        lines.extend(facts.map(|(label, text)| format!("{DIM}{label:7}{DIM:#}  {}", printable(text))));
        for own in &hunted.failures {
            failure(own, &mut lines);
        }
        lines.push(String::new());
    }
    let failures: usize = account.scenarios.iter().map(|hunted| hunted.failures.len()).sum();
    let shard = if account.shard == "1/1" { String::new() } else { format!(" of shard {}", printable(&account.shard)) };
    let runs = format!("{}{shard}, with seed {}", counted(account.executions(), "run"), account.seed);
    let stopped = if account.complete { "" } else { "; stopped early" };
    let unjudged: Vec<_> = account
        .scenarios
        .iter()
        .filter(|hunted| !hunted.is_judged())
        .map(|hunted| printable(&hunted.scenario))
        .collect();
    let inconclusive = coloured(Verdict::Inconclusive, "INCONCLUSIVE");
    lines.push(match failures {
        0 if unjudged.len() == account.scenarios.len() => {
            format!("{inconclusive}  nothing was judged in {runs}{stopped}")
        }
        0 if !unjudged.is_empty() => {
            format!(
                "{inconclusive}  nothing found in {runs}{stopped}; nothing was judged in {}",
                some_of(unjudged.iter(), 5)
            )
        }
        0 if account.complete => format!("{}  nothing found in {runs}", coloured(Verdict::Pass, "PASS")),
        0 => format!("{inconclusive}  nothing found in {runs}{stopped}"),
        _ => format!("{}  {} found in {runs}{stopped}", coloured(Verdict::Fail, "FAIL"), counted(failures, "failure")),
    });
    lines.join("\n") + "\n"
}

fn network(Allowed { faults, links, longest_delay, longest_outage, at_once, beyond_mqtt }: &Allowed) -> String {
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

fn flags(example: &FailingRun) -> impl Iterator<Item = String> {
    example.faults.iter().map(|fault| format!("--fault {}", shell_word(fault)))
}

fn failure(failure: &FailingJudge, lines: &mut Vec<String>) {
    let Some((example, others)) = failure.ways.split_first() else { return };
    let how_often = if example.faults.is_empty() {
        "with no fault added".into()
    } else {
        format!("in {}", counted(failure.runs, "run"))
    };
    let (word, judge, name) = (coloured_label(Verdict::Fail), printable(&failure.judge), printable(&failure.name));
    lines.extend([String::new(), format!("{word} {judge:10}  {name}  {DIM}({how_often}){DIM:#}")]);
    lines.extend(flags(example).map(|flag| format!("  {BOLD}{flag}{BOLD:#}")));
    let run = &example.run;
    let judged = run.judgements().find(|(judge, own)| judge.word() == failure.judge && own.name == failure.name);
    let mut details = match judged {
        Some((_, judgement)) => evidence(judgement, &run.again),
        None => {
            vec![("so    ".into(), printable(&example.reason).into()), ("again:".into(), printable(&run.again).into())]
        }
    };
    let width = details[0].0.len();
    for other in others {
        details.push((format!("{:width$}", "or"), flags(other).collect::<Vec<_>>().join(" ")));
    }
    if !failure.repeats {
        details.push((format!("{:width$}", "but"), "it passed when it was run once more".into()));
    }
    lines.extend(details.iter().map(|(label, text)| format!("  {DIM}{label}{DIM:#}  {text}")));
}
