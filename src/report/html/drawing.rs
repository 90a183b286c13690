//! Where things go in the page's charts and sequence diagrams.

use serde_json::{Value as Json, json};

use crate::judge::{HopKind, Judgement, Members, Plot, Series};
use crate::lang::{Time, figure, printable, shorten};

const LEFT: f64 = 60.0;
const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 150.0;

fn tidy(position: f64) -> f64 {
    (position * 10.0).round() / 10.0
}

pub(super) fn chart(plot: &Plot, end: Time, failures: &[Time]) -> Json {
    let (low, high) = plot.range();
    let x = |at: Time| tidy(LEFT + WIDTH * at.seconds() / end.seconds().max(1e-6));
    let y = |value: f64| tidy(10.0 + HEIGHT * (high - value) / (high - low));
    let path = |series: &Series| {
        let steps = series.points.iter().enumerate().map(|(number, (at, value))| match number {
            0 => format!("M{} {}", x(*at), y(*value)),
            _ if series.flows => format!("L{} {}", x(*at), y(*value)),
            _ => format!("H{}V{}", x(*at), y(*value)),
        });
        format!("{}H{}", steps.collect::<String>(), x(end))
    };
    let beside = plot.beside.iter().filter(|series| !series.points.is_empty());
    let marks = plot.marks.iter().enumerate().map(|(row, (name, mark))| {
        let spans = mark.spans(end).map(|(from, until)| json!([x(from), tidy(x(until) - x(from)).max(2.0)]));
        json!({"name": name.as_str(), "y": HEIGHT + 36.0 + 16.0 * row as f64, "spans": spans.collect::<Json>()})
    });
    json!({
        "name": plot.series.name,
        "height": HEIGHT + 36.0 + 16.0 * plot.marks.len() as f64,
        "path": path(&plot.series),
        "beside": beside.map(|series| json!({"name": series.name, "path": path(series)})).collect::<Json>(),
        "low": figure(low),
        "high": figure(high),
        "end": end.elapsed().to_string(),
        "lines": plot.lines.iter().map(|(name, level)| json!({"name": format!("{name} {}", figure(*level)), "y": y(*level)})).collect::<Json>(),
        "marks": marks.collect::<Json>(),
        "failures": failures.iter().map(|at| x(*at)).collect::<Json>(),
    })
}

/// A lifeline for what carries messages and one for each client, with a row for each hop and a last for the verdict.
pub(super) fn sequence(judged: &Judgement) -> Option<Json> {
    const FIRST: usize = 140;
    const APART: usize = 105;
    const ROW: usize = 24;
    if judged.hops.is_empty() {
        return None;
    }
    let mut lanes = vec![if judged.hops.iter().any(|hop| hop.is_http) { "network" } else { "broker" }];
    let mut rows = Vec::new();
    for (row, hop) in judged.hops.iter().enumerate() {
        let lane = lanes.iter().skip(1).position(|lane| *lane == hop.client).map_or(lanes.len(), |at| at + 1);
        if lane == lanes.len() {
            lanes.push(&hop.client);
        }
        let ends = [FIRST + APART * lane, FIRST];
        let [from, to] = if hop.kind == HopKind::Received { [ends[1], ends[0]] } else { ends };
        let harm = hop.harm.as_deref().map(printable);
        let text = printable(&shorten(&hop.text, 60)).into_owned();
        rows.push(json!({"y": 50 + ROW * row, "at": hop.at.to_string(), "from": from, "to": to, "text": text, "kind": hop.kind, "harm": harm, "concerned": hop.is_concerned}));
    }
    let (labels, bottom) = (FIRST + APART * lanes.len() - 70, 50 + ROW * rows.len());
    let lane = |(lane, name): (usize, &str)| json!({"x": FIRST + APART * lane, "name": printable(&shorten(name, 14))});
    let lanes: Json = lanes.into_iter().enumerate().map(lane).collect();
    let at = judged.at?.to_string();
    Some(json!({"lanes": lanes, "rows": rows, "labels": labels, "width": labels + 520, "bottom": bottom, "at": at}))
}

/// Rows of cells, each for a member, or for several where there are very many. Only those that failed are listed.
pub(super) fn map(members: &Members) -> Json {
    const COLUMNS: usize = 100;
    const MOST_CELLS: usize = 5000;
    let together = members.count.div_ceil(MOST_CELLS).max(1);
    let mut cells = std::collections::BTreeMap::new();
    for (order, member) in members.failing.iter().enumerate() {
        let cell = member / together;
        cells.entry(cell).or_insert_with(|| {
            json!({"x": cell % COLUMNS, "y": cell / COLUMNS, "number": member, "name": printable(&members.name(*member)), "is_shown": order < members.first.len()})
        });
    }
    let count = members.count.div_ceil(together);
    json!({"full_rows": count / COLUMNS, "rest": count % COLUMNS, "rows": count.div_ceil(COLUMNS), "failing": cells.into_values().collect::<Json>()})
}
