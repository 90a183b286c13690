//! A folder's verdicts: a row for each scenario, with a column for each kind of judge.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};

use super::{Snapshot, badge, boxed, first_visible, theirs};
use crate::judge::{Judge, Outcome, Verdict};

pub(super) fn height(snapshot: &Snapshot) -> u16 {
    3 + snapshot.campaign.scenarios.len().min(1000) as u16
}

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, selected: Option<usize>) {
    let (scenarios, playing) = (&snapshot.campaign.scenarios, snapshot.earlier.len());
    let room = usize::from(area.height.saturating_sub(3));
    let begun = || (0..=playing).filter_map(|number| snapshot.outcome_of(number));
    let judges = Judge::shown_for(begun());
    let row = |number: usize| {
        let outcome = snapshot.outcome_of(number);
        let name = theirs(&scenarios[number].name);
        let name = match outcome {
            _ if selected == Some(number) => name.reversed(),
            None => name.dim(),
            Some(_) => name,
        };
        let marker = if number == playing && !snapshot.is_finished { "▶ ".green() } else { "  ".into() };
        let judges_disagree = outcome.is_some_and(|outcome| outcome.only_failing_judge().is_some());
        let sign = if judges_disagree { "≠".yellow().bold() } else { "".into() };
        let mut cells: Vec<Line> = judges.iter().map(|judge| cell(outcome, *judge)).collect();
        cells.insert(1, sign.into());
        Row::new([Line::from(vec![marker, name])].into_iter().chain(cells))
    };
    let rows = (first_visible(selected.unwrap_or(playing), scenarios.len(), room)..scenarios.len()).take(room).map(row);
    let failed = |judge: &Judge| {
        format!("by {}: {}", judge.key(), begun().filter(|outcome| outcome.verdict_of(*judge) == Verdict::Fail).count())
    };
    let totals = format!(" failed {} ", judges.iter().map(failed).collect::<Vec<_>>().join(", "));
    let block = boxed(format!("Scenario {} of {}", playing + 1, scenarios.len()))
        .title_bottom(Line::from(totals).not_dim().right_aligned());
    let columns = [("Acceptance", 11), ("", 2), ("Monitors", 11), ("Contracts", 11)].into_iter().take(judges.len() + 1);
    let widths = [Constraint::Fill(1)].into_iter().chain(columns.clone().map(|(_, width)| Constraint::Length(width)));
    let header = Row::new([""].into_iter().chain(columns.map(|(title, _)| title))).bold();
    frame.render_widget(Table::new(rows, widths).header(header).block(block), area);
}

fn cell(outcome: Option<&Outcome>, judge: Judge) -> Line<'static> {
    let Some(outcome) = outcome else { return Line::default() };
    let verdict = outcome.verdict_of(judge);
    let all = outcome.judged_by(judge);
    if all.is_empty() {
        return "-".dim().into();
    }
    let share = format!(" {}/{}", all.iter().filter(|judged| judged.verdict == verdict).count(), all.len());
    Line::from(vec![badge(verdict, outcome.complete), share.dim()])
}
