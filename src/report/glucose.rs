//! A glucose log as a summary with a chart, as JSON and as a clean CSV.

use std::io::{self, Write};

use serde_json::json;

use crate::data::glucose::{GlucoseLog, IN_RANGE, Reading, Shares, Subject, Summary, Unit};
use crate::lang::{Duration, counted, printable};

pub(crate) fn text(log: &GlucoseLog, subject: &Subject) -> String {
    let summary = Summary::of(subject);
    let Summary { first, last, mean, min, max, gmi, .. } = summary;
    let Shares { below, in_range, above } = Shares::of(subject, log.unit);
    let target = if log.unit == Unit::MgPerDl { "70 to 180 mg/dL" } else { "3.9 to 10.0 mmol/L" };
    let mut facts = vec![("format", log.format.to_owned())];
    if log.subjects.len() > 1 {
        facts.push(("subject", format!("{}, one of {}", printable(&subject.id), log.subjects.len())));
    }
    let pace = summary.step.map(|step| format!(", every {step}")).unwrap_or_default();
    facts.extend([
        ("readings", format!("{}{pace}", subject.readings.len())),
        ("span", format!("{} to {} ({})", first.at, last.at, last.at - first.at)),
        ("gaps", gaps(&summary)),
        ("mean", format!("{mean:.1} mg/dL, from {min:.0} to {max:.0}")),
        ("in range", format!("{in_range:.1}% from {target}, {below:.1}% below, {above:.1}% above")),
        ("GMI", format!("{gmi:.1}%")),
        ("CV", summary.cv.map_or("needs two readings".into(), |cv| format!("{cv:.1}%"))),
    ]);
    for (index, (reason, tally)) in log.left_out.iter().enumerate() {
        let label = if index == 0 { "left out" } else { "" };
        facts.push((label, format!("{} {}", counted(tally.count, "row"), reason.phrase())));
    }
    let facts: String = facts.iter().map(|(label, fact)| format!("{label:<10}{fact}\n")).collect();
    if last.at == first.at { facts } else { format!("{facts}\n{}", chart(&subject.readings, &summary)) }
}

fn gaps(summary: &Summary) -> String {
    let Some((after, longest)) = summary.gaps.iter().max_by_key(|(_, length)| *length) else { return "none".into() };
    let total = summary.gaps.iter().fold(Duration::ZERO, |total, (_, length)| total + *length);
    format!("{}, {total} in all; the longest is {longest} after {after}", summary.gaps.len())
}

/// Each column spans the lowest to the highest reading of its stretch of time, so no low is averaged away.
fn chart(readings: &[Reading], summary: &Summary) -> String {
    const WIDEST: usize = 68;
    /// The least value of each line, with the target's ends on lines' edges.
    const FLOORS: [f64; 9] = [300.0, 250.0, 215.0, 180.0, 150.0, 125.0, 100.0, 70.0, 0.0];
    let width = readings.len().min(WIDEST);
    let span = (summary.last.at - summary.first.at).seconds();
    let mut columns = vec![None::<(usize, usize)>; width];
    for reading in readings {
        let column = ((reading.at - summary.first.at).seconds() / span * (width - 1) as f64).round() as usize;
        let reaches = |floor: &f64| reading.mgdl > *floor || (reading.mgdl == *floor && floor != IN_RANGE.end());
        let line = FLOORS.iter().position(reaches).unwrap_or(FLOORS.len() - 1);
        let (top, bottom) = columns[column].unwrap_or((line, line));
        columns[column] = Some((top.min(line), bottom.max(line)));
    }
    let mut chart = String::new();
    for (line, floor) in FLOORS.iter().enumerate() {
        let in_range = (*IN_RANGE.start()..*IN_RANGE.end()).contains(floor);
        let mark = |column: &Option<(usize, usize)>| match column {
            Some((top, bottom)) if (*top..=*bottom).contains(&line) => '█',
            _ if in_range => '·',
            _ => ' ',
        };
        let label = if *floor == 0.0 { "<70".to_owned() } else { format!("{floor}+") };
        chart += format!("{label:>8} │{}", columns.iter().map(mark).collect::<String>()).trim_end();
        chart.push('\n');
    }
    chart + &format!("{:>8} └{}\n", "mg/dL", "─".repeat(width))
}

pub(crate) fn json(log: &GlucoseLog, subject: &Subject) -> serde_json::Value {
    let summary = Summary::of(subject);
    let rounded = |figure: f64| (figure * 1e3).round() / 1e3;
    let reading = |reading: Reading| json!({ "time": reading.at.to_string(), "mgdl": rounded(reading.mgdl) });
    let left_out: std::collections::BTreeMap<_, _> =
        log.left_out.iter().map(|(why, tally)| (why, tally.count)).collect();
    let shares = Shares::of(subject, Unit::MgPerDl);
    let mut json = json!({
        "format": log.format,
        "readings": subject.readings.len(),
        "first": reading(summary.first),
        "last": reading(summary.last),
        "mean_mgdl": rounded(summary.mean),
        "min_mgdl": rounded(summary.min),
        "max_mgdl": rounded(summary.max),
        "tir_70_180": rounded(shares.in_range),
        "below_70": rounded(shares.below),
        "above_180": rounded(shares.above),
        "gmi": rounded(summary.gmi),
        "cv": summary.cv.map(rounded),
        "step_seconds": summary.step.map(Duration::seconds),
        "gaps": summary.gaps.len(),
        "longest_gap_seconds": summary.gaps.iter().map(|(_, length)| *length).max().map(Duration::seconds),
        "subjects": log.subjects.len(),
        "subject": (log.subjects.len() > 1).then_some(subject.id.as_str()),
        "left_out": left_out,
    });
    if log.unit == Unit::MmolPerL {
        let Shares { below, in_range, above } = Shares::of(subject, log.unit);
        for (key, share) in [("tir_3_9_10_0", in_range), ("below_3_9", below), ("above_10_0", above)] {
            json[key] = rounded(share).into();
        }
    }
    json
}

pub(crate) fn write_csv(subject: &Subject, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "time,mgdl")?;
    for reading in &subject.readings {
        writeln!(out, "{},{}", reading.at, reading.mgdl)?;
    }
    Ok(())
}
