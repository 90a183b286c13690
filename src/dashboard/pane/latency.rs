//! Percentiles of the time from sending to receiving, for each link between kinds of device.

use std::cmp::Reverse;

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};

use super::{Snapshot, boxed, theirs};
use crate::judge::Latency;
use crate::lang::Duration;

type Column = (&'static str, fn(&Latency) -> Duration);

const COLUMNS: [Column; 4] =
    [("p50", |link| link.p50), ("p90", |link| link.p90), ("p99", |link| link.p99), ("max", |link| link.max)];

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let columns: Vec<&Column> = COLUMNS.iter().step_by(if area.width >= 44 { 1 } else { 2 }).collect();
    let mut links: Vec<&Latency> = snapshot.outcome.latency.iter().collect();
    // The slowest come first, as there may be no room for all.
    links.sort_by_key(|link| Reverse(link.max));
    let row = |link: &&Latency| {
        let figures = columns.iter().map(|(_, of)| match of(link) {
            Duration::ZERO => Line::from("0").dim().right_aligned(),
            taken => Line::from(brief(taken)).yellow().right_aligned(),
        });
        Row::new([theirs(&format!("{}→{}", link.from, link.to)).into()].into_iter().chain(figures))
    };
    let headings = Line::from(columns.iter().map(|(name, _)| format!("{name:>6}")).collect::<String>()).right_aligned();
    let widths = [Constraint::Fill(1)].into_iter().chain(columns.iter().map(|_| Constraint::Length(5)));
    frame.render_widget(Table::new(links.iter().map(row), widths).block(boxed("Latency").title(headings)), area);
}

fn brief(taken: Duration) -> String {
    match taken.seconds() {
        seconds @ 3600.0.. => format!("{:.1}h", seconds / 3600.0),
        seconds @ 99.5.. => format!("{:.0}m", seconds / 60.0),
        seconds @ 0.9995.. => format!("{seconds:.1}s"),
        seconds @ 0.001.. => format!("{:.0}ms", seconds * 1000.0),
        _ => taken.to_string(),
    }
}
