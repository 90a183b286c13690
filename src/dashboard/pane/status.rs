//! The single lines: the run's progress above, and its faults and the keys below.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{Snapshot, clipped, stopwatch, theirs};

pub(super) fn header(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    const BAR: usize = 10;
    let &Snapshot { clock, horizon, campaign, .. } = snapshot;
    let done = (BAR as f64 * clock.seconds() / horizon.seconds().max(1e-6)).round() as usize;
    let mut status = vec![
        match snapshot {
            Snapshot { is_finished: true, .. } => " finished ".bold().reversed(),
            Snapshot { has_begun: false, .. } => " starting services ".yellow().bold().reversed(),
            Snapshot { is_paused: true, .. } => " paused ".yellow().bold().reversed(),
            Snapshot { is_on_wall: true, .. } => format!(" ▶ {} wall clock", snapshot.speed).green().bold(),
            _ => format!(" ▶ {}", snapshot.speed).green().bold(),
        },
        format!(" {} ", stopwatch(clock, horizon)).into(),
        "━".repeat(done).cyan(),
        "─".repeat(BAR.saturating_sub(done)).dim(),
        " ".into(),
    ];
    if area.width >= 100 {
        status.push(format!("{}, seed {} ", campaign.broker_of(snapshot.scenario).describe(), campaign.seed).dim());
    }
    let status = Line::from(status);
    let [left, right] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(status.width() as u16)]).areas(area);
    let title = vec![" mqrig ".cyan().bold().reversed(), " ".into(), theirs(&snapshot.scenario.name).bold()];
    frame.render_widget(Line::from(title), left);
    frame.render_widget(status, right);
}

pub(super) fn faults(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let mut line = vec![" faults: ".bold()];
    for (fault, hits) in &snapshot.faults {
        line.extend([theirs(fault).yellow(), format!(" ({hits} hit)  ").dim()]);
    }
    if snapshot.faults.is_empty() {
        line.push("none; press f to break the network".dim());
    } else if snapshot.is_finished {
        line.insert(1, "(r runs again with these) ".dim());
    }
    let port = Line::from(snapshot.address.map(|address| format!(" MQTT at {address} ")).unwrap_or_default()).dim();
    let [left, right] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(port.width() as u16)]).areas(area);
    frame.render_widget(clipped(vec![Line::from(line)], left.width), left);
    frame.render_widget(port, right);
}

pub(super) fn keys(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let pause = if snapshot.is_paused { "go on" } else { "pause" };
    // Where there is no room for all, those of a higher rank go first.
    let mut keys = vec![
        (1, "space", pause),
        (3, "s", "step"),
        (2, "+-", "speed"),
        (1, "f", "fault"),
        (4, "x", "unfault"),
        (1, "enter", "why"),
        (1, "n", "next"),
        (3, "g", "go to"),
        (5, "c", "chart"),
        (3, "r", "restart"),
        (0, "?", "help"),
        (0, "q", "quit"),
    ];
    keys.retain(|(_, key, _)| {
        !snapshot.campaign.is_on_wall(snapshot.scenario) || !matches!(*key, "space" | "s" | "+-")
    });
    keys.retain(|(_, key, _)| snapshot.member.is_some() || !matches!(*key, "n" | "g"));
    for rank in (1..=5).rev() {
        if keys.iter().map(|(_, key, does)| key.len() + does.len() + 3).sum::<usize>() > usize::from(area.width) + 1 {
            keys.retain(|(other, ..)| *other < rank);
        }
    }
    let spans =
        keys.into_iter().flat_map(|(_, key, does)| [format!(" {key}").cyan().bold(), format!(" {does} ").dim()]);
    frame.render_widget(Line::from(spans.collect::<Vec<Span>>()), area);
}
