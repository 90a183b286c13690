//! Margins as a table, with a plot of how often each judge holds at each step.

use serde_json::{Value as Json, json};
use unicode_width::UnicodeWidthStr;

use super::plain::{BOLD, DIM};
use crate::campaign::margins::outage::{ClientOutages, OutageMargin, STARTS};
use crate::campaign::margins::{LOSS_RATES, LinkMargins, Margin, Margins};
use crate::lang::{Result, counted, printable};

const VERSION: u32 = 1;

pub(crate) fn json(margins: &Margins) -> Json {
    let link = |link: &LinkMargins| {
        let judge = |margin: &Margin| {
            json!({
                "judge": margin.judge.kind,
                "name": margin.judge.name,
                "delay_seconds": margin.delay,
                "loss_percent": margin.loss_percent,
                "failed_by_delay": margin.failed_by_delay,
                "failed_by_loss": margin.failed_by_loss,
            })
        };
        json!({"link": link.name, "can_lose": link.can_lose, "loses_only_qos_0": link.loses_only_qos_0, "judges": link.judges.iter().map(judge).collect::<Json>()})
    };
    let outages = |outages: &ClientOutages| {
        let judge = |OutageMargin { judge, limit }: &OutageMargin| {
            let (length, fault) = limit.as_ref().map(|(length, fault)| (length, fault.to_string())).unzip();
            json!({"judge": judge.kind, "name": judge.name, "outage_seconds": length, "fails_with": fault})
        };
        json!({"client": outages.client, "judges": outages.judges.iter().map(judge).collect::<Json>()})
    };
    json!({
        "mqrig_margins": VERSION,
        "scenario": margins.scenario.name,
        "file": margins.scenario.file,
        "seed": margins.seed,
        "seeds": margins.seeds,
        "executions": margins.executions,
        "delays_seconds": margins.delays,
        "loss_percents": LOSS_RATES,
        "links": margins.links.iter().map(link).collect::<Json>(),
        "longest_outage_seconds": margins.longest_outage,
        "outages": margins.outages.iter().map(outages).collect::<Json>(),
        "warnings": margins.warnings,
    })
}

fn title(link: &LinkMargins) -> String {
    let note = if link.loses_only_qos_0 { " (only its QoS 0 messages were dropped)" } else { "" };
    format!("{}{note}", printable(&link.name))
}

/// The delay and the loss that are tolerated.
fn figures(margins: &Margins, link: &LinkMargins, margin: &Margin) -> [String; 2] {
    let longest = margins.delays.last().copied().unwrap_or_default();
    let delay = margin.delay.map_or_else(|| format!(">={longest}"), |delay| delay.to_string());
    [delay, if link.can_lose { format!("{}%", margin.loss_percent.unwrap_or(100)) } else { "-".into() }]
}

/// The outage that is tolerated, and the fault that is not.
fn outage_figures(margins: &Margins, margin: &OutageMargin) -> [String; 2] {
    match &margin.limit {
        Some((length, fault)) => [length.to_string(), format!("fails with `{}`", printable(&fault.to_string()))],
        None => [format!(">={}", margins.longest_outage.unwrap_or_default()), String::new()],
    }
}

/// A bar for each step, as high as the share of seeds on which the judge held. A full bar means all, and a dot none.
fn bars(failed: &[u64], seeds: u64) -> String {
    let bar = |failed: &u64| match seeds - failed {
        0 => '·',
        held => ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(held * 7 / seeds) as usize],
    };
    failed.iter().map(bar).collect()
}

pub(crate) fn text(margins: &Margins) -> String {
    let Margins { scenario, seeds, delays, .. } = margins;
    let span = |first: String, last: String| format!("{first} to {last}");
    let titles = [
        "delay".into(),
        span(delays[0].to_string(), delays[delays.len() - 1].to_string()),
        "loss".into(),
        span(format!("{}%", LOSS_RATES[0]), "100%".into()),
        String::new(),
    ];
    let row = |link: &LinkMargins, margin: &Margin| {
        let ([delay, loss], judge) = (figures(margins, link, margin), &margin.judge);
        let name = format!("{:10}  {}", judge.kind, printable(&judge.name));
        [delay, bars(&margin.failed_by_delay, *seeds), loss, bars(&margin.failed_by_loss, *seeds), name]
    };
    let rows: Vec<Vec<[String; 5]>> =
        margins.links.iter().map(|link| link.judges.iter().map(|margin| row(link, margin)).collect()).collect();
    let widths =
        [0, 1, 2, 3].map(|at| rows.iter().flatten().chain([&titles]).map(|row| row[at].width()).max().unwrap_or(0));
    let line = |[delay, by_delay, loss, by_loss, name]: &[String; 5]| {
        let [a, b, c, d] = widths;
        format!("  {delay:>a$}  {by_delay:b$}  {loss:>c$}  {by_loss:d$}  {name}").trim_end().to_owned()
    };
    let mut lines =
        vec![format!("{BOLD}{}{BOLD:#}  {DIM}{}{DIM:#}", printable(&scenario.name), printable(&scenario.file))];
    lines.extend([String::new(), format!("{DIM}{}{DIM:#}", line(&titles))]);
    for (link, rows) in margins.links.iter().zip(&rows) {
        lines.push(format!("{BOLD}{}{BOLD:#}", title(link)));
        lines.extend(rows.iter().map(line));
    }
    for outages in &margins.outages {
        lines.push(format!("{BOLD}an outage of {}{BOLD:#}", printable(&outages.client)));
        for margin in &outages.judges {
            let ([length, fault], judge) = (outage_figures(margins, margin), &margin.judge);
            let fault = if fault.is_empty() { fault } else { format!("  {DIM}({fault}){DIM:#}") };
            lines.push(format!("  {length:>8}  {:10}  {}{fault}", judge.kind, printable(&judge.name)));
        }
    }
    let (seeds, runs) = (counted(*seeds, "seed"), counted(margins.executions, "run"));
    lines.push(format!("\nEach figure is the most that a judge tolerated on {seeds}, in {runs}."));
    lines.push("A bar is the share of seeds on which it did not fail, at steps of 1, 2, 5, 10, ...".into());
    if !margins.outages.is_empty() {
        lines.push(format!("Each outage was begun at {STARTS} times in the run, on the first seed."));
    }
    if margins.links.iter().any(|link| !link.can_lose) {
        let note = "A link with no QoS 0 messages has no loss figure, unless `network:` has `beyond_mqtt: true`.";
        lines.push(note.into());
    }
    lines.join("\n") + "\n"
}

/// A row of cells for each judge, shaded by the share of seeds on which it failed.
pub(crate) fn html(margins: &Margins) -> Result<String> {
    let link = |link: &LinkMargins| {
        let judge = |margin: &Margin| {
            let [delay, loss] = figures(margins, link, margin);
            let (kind, name) = (margin.judge.kind, printable(&margin.judge.name));
            json!({"kind": kind, "name": name, "figures": [delay, loss], "failed": [margin.failed_by_delay, margin.failed_by_loss]})
        };
        json!({"name": title(link), "judges": link.judges.iter().map(judge).collect::<Json>()})
    };
    let outages = |outages: &ClientOutages| {
        let judge = |margin: &OutageMargin| json!({"kind": margin.judge.kind, "name": printable(&margin.judge.name), "figures": outage_figures(margins, margin)});
        json!({"client": printable(&outages.client), "judges": outages.judges.iter().map(judge).collect::<Json>()})
    };
    let delays: Json = margins.delays.iter().map(ToString::to_string).collect();
    let page = json!({
        "name": printable(&margins.scenario.name),
        "file": margins.scenario.file,
        "seeds": margins.seeds,
        "executions": margins.executions,
        "outages": margins.outages.iter().map(outages).collect::<Json>(),
        "steps": [delays, LOSS_RATES.map(|rate| format!("{rate}%"))],
        "links": margins.links.iter().map(link).collect::<Json>(),
    });
    super::html::page(include_str!("html/margins.html"), page)
}
