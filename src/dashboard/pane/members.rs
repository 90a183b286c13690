//! One line on the members: how many have failed and where they are, and which one the panes below show.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{Snapshot, badge, clipped, stopwatch, theirs};
use crate::judge::Verdict;

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let (Some(members), Some(member)) = (&snapshot.outcome.members, snapshot.member) else { return };
    let summary = theirs(&format!(" {} ", members.summary()));
    let mut line = vec![
        if members.failing.is_empty() { summary.green() } else { summary.red().bold() },
        theirs(&format!(" {} ", members.name(member))).bold().reversed(),
    ];
    if let Some(failure) = snapshot.member_failures.first() {
        let at = stopwatch(failure.at.unwrap_or_default(), snapshot.horizon);
        line.extend([" ".into(), badge(Verdict::Fail, true), format!(" {at} ").dim(), theirs(&failure.name)]);
    }
    let width = usize::from(area.width.saturating_sub(90)).min(members.count).min(60);
    let [left, right] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(width as u16 + 1)]).areas(area);
    frame.render_widget(clipped(vec![Line::from(line)], left.width), left);
    let mut cells = vec!["·".dim(); width];
    for member in &members.failing {
        if let Some(cell) = cells.get_mut(member * width / members.count) {
            *cell = "■".red();
        }
    }
    frame.render_widget(Line::from(cells), right);
}
