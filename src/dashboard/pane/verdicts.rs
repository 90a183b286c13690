//! One scenario's verdicts: acceptance tests on the left, monitors on the right.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::BorderType;

use super::{Snapshot, badge, boxed, clipped, first_visible, frame_in, theirs};
use crate::judge::{Judgement, Verdict};
use crate::outcome::Judge;

/// With a line for each reason too, where the screen is tall enough.
pub(super) fn height(snapshot: &Snapshot, screen: u16) -> u16 {
    let most = snapshot.outcome.acceptance.len().max(snapshot.outcome.monitors.len()).min(1000) as u16;
    2 + if 2 + 2 * most <= screen / 3 { 2 * most } else { most }
}

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, selected: Option<usize>) {
    let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
    let outcome = &snapshot.outcome;
    let has_reasons = 2 + 2 * outcome.acceptance.len().max(outcome.monitors.len()) <= area.height.into();
    side(frame, left, snapshot, Judge::Acceptance, selected, has_reasons);
    side(
        frame,
        right,
        snapshot,
        Judge::Monitor,
        selected.and_then(|at| at.checked_sub(outcome.acceptance.len())),
        has_reasons,
    );
}

fn side(frame: &mut Frame, area: Rect, snapshot: &Snapshot, judge: Judge, selected: Option<usize>, has_reasons: bool) {
    let outcome = &snapshot.outcome;
    let (title, view, judgements) = match judge {
        Judge::Acceptance => ("Acceptance", " what a person sees", &outcome.acceptance),
        Judge::Monitor => ("Monitors", " what crosses the wire", &outcome.monitors),
    };
    let mut block = boxed(vec![title.into(), view.not_bold().dim()]);
    if outcome.verdict_of(judge) == Verdict::Fail {
        block = block.border_type(BorderType::Thick).border_style(Style::new().red());
    }
    match outcome.lone_accuser() {
        Some(accuser) if accuser == judge => {
            block = block.title_bottom(Line::from(" CAUGHT ONLY HERE ".red().bold().reversed()).centered())
        }
        Some(_) => block = block.title_bottom(Line::from(" NOTICED NOTHING ".yellow().not_dim().bold()).centered()),
        None => {}
    }
    let rows = usize::from(area.height.saturating_sub(2)) / if has_reasons { 2 } else { 1 };
    if judgements.len() > rows {
        block = block.title_bottom(Line::from(format!(" ↓ {} ", judgements.len())).right_aligned());
    }
    let inner = frame_in(frame, area, block);
    let selected = selected.filter(|at| *at < judgements.len());
    let focus = selected.or(judgements.iter().position(|judgement| judgement.verdict == Verdict::Fail)).unwrap_or(0);
    let lines = |(at, judgement): (usize, &Judgement)| {
        let name = if selected == Some(at) { theirs(&judgement.name).reversed() } else { theirs(&judgement.name) };
        let reason = has_reasons.then(|| Line::from(vec!["     ".into(), theirs(&judgement.reason).dim()]));
        [Line::from(vec![badge(judgement.verdict, outcome.complete), " ".into(), name])].into_iter().chain(reason)
    };
    let visible = judgements.iter().enumerate().skip(first_visible(focus, judgements.len(), rows)).take(rows);
    let mut text: Vec<Line> = visible.flat_map(lines).collect();
    text.extend(judgements.is_empty().then(|| "none in this scenario".dim().into()));
    frame.render_widget(clipped(text, inner.width), inner);
}
