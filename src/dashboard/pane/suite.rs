//! A folder's verdicts: a row for each scenario, with acceptance on its left and monitors on its right.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};

use super::{Snapshot, badge, boxed, first_visible, theirs};
use crate::judge::Verdict;
use crate::outcome::{Judge, Outcome};

pub(super) fn height(snapshot: &Snapshot) -> u16 {
    3 + snapshot.campaign.scenarios.len().min(1000) as u16
}

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, selected: Option<usize>) {
    let (scenarios, playing) = (&snapshot.campaign.scenarios, snapshot.earlier.len());
    let room = usize::from(area.height.saturating_sub(3));
    let row = |number: usize| {
        let outcome = snapshot.outcome_of(number);
        let name = theirs(&scenarios[number].name);
        let name = if selected == Some(number) {
            name.reversed()
        } else if outcome.is_none() {
            name.dim()
        } else {
            name
        };
        let marker = if number == playing && !snapshot.is_finished { "▶ ".green() } else { "  ".into() };
        let sign = if outcome.is_some_and(|outcome| outcome.lone_accuser().is_some()) {
            "≠".yellow().bold()
        } else {
            "".into()
        };
        Row::new([
            Line::from(vec![marker, name]),
            cell(outcome, Judge::Acceptance),
            sign.into(),
            cell(outcome, Judge::Monitor),
        ])
    };
    let rows = (first_visible(selected.unwrap_or(playing), scenarios.len(), room)..scenarios.len()).take(room).map(row);
    let begun = || (0..=playing).filter_map(|number| snapshot.outcome_of(number));
    let failed = |judge| begun().filter(|outcome| outcome.verdict_of(judge) == Verdict::Fail).count();
    let totals =
        format!(" failed by acceptance: {}, by monitors: {} ", failed(Judge::Acceptance), failed(Judge::Monitor));
    let block = boxed(format!("Scenario {} of {}", playing + 1, scenarios.len()))
        .title_bottom(Line::from(totals).not_dim().right_aligned());
    let widths = [Constraint::Fill(1), Constraint::Length(11), Constraint::Length(2), Constraint::Length(11)];
    frame.render_widget(
        Table::new(rows, widths).header(Row::new(["", "Acceptance", "", "Monitors"]).bold()).block(block),
        area,
    );
}

fn cell(outcome: Option<&Outcome>, judge: Judge) -> Line<'static> {
    let Some(outcome) = outcome else { return Line::default() };
    let verdict = outcome.verdict_of(judge);
    let all: Vec<Verdict> =
        outcome.judgements().filter(|(kind, _)| *kind == judge).map(|(_, judgement)| judgement.verdict).collect();
    if all.is_empty() {
        return "-".dim().into();
    }
    let share = format!(" {}/{}", all.iter().filter(|found| **found == verdict).count(), all.len());
    Line::from(vec![badge(verdict, outcome.complete), share.dim()])
}
