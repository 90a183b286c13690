//! One scenario's verdicts: acceptance tests, monitors and any contracts, side by side.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::BorderType;

use super::{Snapshot, badge, boxed, clipped, first_visible, frame_in, theirs};
use crate::judge::{Judge, Judgement, Outcome, Verdict};

/// With a line for each reason too, where the screen is tall enough.
pub(super) fn height(snapshot: &Snapshot, screen: u16) -> u16 {
    let most = longest(&snapshot.outcome).min(1000) as u16;
    2 + if 2 + 2 * most <= screen / 3 { 2 * most } else { most }
}

fn longest(outcome: &Outcome) -> usize {
    Judge::ALL.into_iter().map(|judge| outcome.judged_by(judge).len()).max().unwrap_or(0)
}

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, mut selected: Option<usize>) {
    let outcome = &snapshot.outcome;
    let mut judges = Judge::shown_for([outcome]).to_vec();
    judges.retain(|judge| outcome.contracts.is_empty() || !outcome.judged_by(*judge).is_empty());
    let has_reasons = 2 + 2 * longest(outcome) <= area.height.into();
    let areas = Layout::horizontal(judges.iter().map(|_| Constraint::Fill(1))).split(area);
    for (judge, area) in judges.iter().zip(areas.iter()) {
        side(frame, *area, snapshot, *judge, selected, has_reasons);
        selected = selected.and_then(|at| at.checked_sub(outcome.judged_by(*judge).len()));
    }
}

fn side(frame: &mut Frame, area: Rect, snapshot: &Snapshot, judge: Judge, selected: Option<usize>, has_reasons: bool) {
    let outcome = &snapshot.outcome;
    let ((title, view), judgements) = (judge.heading(), outcome.judged_by(judge));
    let mut block = boxed(vec![title.into(), format!(" {view}").not_bold().dim()]);
    if outcome.verdict_of(judge) == Verdict::Fail {
        block = block.border_type(BorderType::Thick).border_style(Style::new().red());
    }
    match outcome.only_failing_judge() {
        Some(failing) if failing == judge => {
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
    if judgements.is_empty() {
        text.push("none in this scenario".dim().into());
    }
    frame.render_widget(clipped(text, inner.width), inner);
}
