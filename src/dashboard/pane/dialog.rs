//! The boxes that open over the panes: help, evidence, and adding or removing a fault.

use ratatui::Frame;
use ratatui::layout::Constraint;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::{Snapshot, badge, boxed, first_visible, theirs};
use crate::dashboard::controls::{Controls, Dialog, KEYS};
use crate::judge::{Judge, Verdict};
use crate::report::plain;

pub(super) fn draw(frame: &mut Frame, snapshot: &Snapshot, controls: &Controls) {
    let Some(dialog) = &controls.dialog else { return };
    let screen = frame.area();
    let (width, room) = ((screen.width - 2).min(110), usize::from(screen.height) - 4);
    let text_width = usize::from(width) - 4;
    let (title, hint, lines) = match dialog {
        Dialog::Help => {
            let lines = KEYS.map(|(key, does)| Line::from(vec![format!("{key:>5}  ").cyan().bold(), does.into()]));
            ("Keys", "any key closes", lines.into())
        }
        Dialog::Evidence { scroll } => {
            let lines = evidence(snapshot, controls.selected, text_width);
            let first = usize::from(*scroll).min(lines.len().saturating_sub(room));
            ("Evidence", "↑ ↓ scroll, esc closes", lines.into_iter().skip(first).collect())
        }
        Dialog::AddFault { typed, presets, picked, error } => {
            let mut lines = vec![Line::from(vec!["> ".cyan().bold(), theirs(typed), " ".reversed()])];
            let complaint = error.as_ref().map(|error| error.to_string().replace("\n  help:", ";")).unwrap_or_default();
            lines.extend(wrapped(&complaint, text_width).into_iter().map(|line| Line::from(line.red())));
            lines.extend(menu(presets, *picked, room.saturating_sub(lines.len()).min(12)));
            ("Add a fault", "type, or ↑ ↓ to pick; enter adds, esc closes", lines)
        }
        Dialog::GoTo { typed } => {
            let (called, last) =
                snapshot.scenario.roster.as_ref().map_or(("", 0), |roster| (&roster.called, roster.count - 1));
            let (label, range) = (theirs(&format!("{called} ")).bold(), format!("  0 to {last}").dim());
            let line = vec![label, theirs(typed), " ".reversed(), range];
            ("Go to", "enter goes, or with no number follows the first failure", vec![Line::from(line)])
        }
        Dialog::RemoveFault { .. } if snapshot.faults.is_empty() => {
            ("Remove a fault", "esc closes", vec!["no fault is on".dim().into()])
        }
        Dialog::RemoveFault { picked } => {
            let faults: Vec<String> = snapshot.faults.iter().map(|(fault, _)| fault.clone()).collect();
            ("Remove a fault", "↑ ↓ to pick; enter removes, esc closes", menu(&faults, Some(*picked), room))
        }
    };
    let area = screen.centered(Constraint::Length(width), Constraint::Length(lines.len().min(room) as u16 + 2));
    let block = boxed(title)
        .border_style(Style::new().cyan())
        .padding(Padding::horizontal(1))
        .title_bottom(Line::from(format!(" {hint} ")).right_aligned());
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn menu(items: &[String], picked: Option<usize>, room: usize) -> Vec<Line<'static>> {
    let line = |(at, item): (usize, &String)| {
        Line::from(vec!["  ".into(), if picked == Some(at) { theirs(item).reversed() } else { theirs(item) }])
    };
    items.iter().enumerate().skip(first_visible(picked.unwrap_or(0), items.len(), room)).take(room).map(line).collect()
}

/// For the selected judge; with none selected, or in a folder, for all of a scenario's, failures first.
fn evidence(snapshot: &Snapshot, selected: Option<usize>, width: usize) -> Vec<Line<'static>> {
    let (number, only) =
        if snapshot.is_suite() { (selected.unwrap_or(snapshot.earlier.len()), None) } else { (0, selected) };
    let Some(outcome) = snapshot.outcome_of(number) else { return vec!["this scenario has not begun".dim().into()] };
    let mut judged: Vec<_> = match only {
        Some(at) => outcome.judgements().nth(at).into_iter().collect(),
        None => outcome.judgements().collect(),
    };
    if selected.is_none() && !snapshot.member_failures.is_empty() {
        judged = snapshot.member_failures.iter().map(|failure| (Judge::Monitor, failure)).collect();
    }
    judged.sort_by_key(|(_, judgement)| judgement.verdict != Verdict::Fail);
    let mut lines = Vec::new();
    for (judge, judgement) in judged {
        let (kind, name) = (format!(" {}  ", judge.word()).dim(), theirs(&judgement.name).bold());
        lines.push(Line::from(vec![badge(judgement.verdict, outcome.complete), kind, name]));
        let details = if judgement.evidence.is_empty() {
            vec![("   ".into(), theirs(&judgement.reason).to_string())]
        } else {
            plain::evidence(judgement, &outcome.again)
        };
        for (label, text) in details {
            for (at, piece) in wrapped(&text, width.saturating_sub(label.len() + 2).max(10)).into_iter().enumerate() {
                let label = if at == 0 { label.clone() } else { " ".repeat(label.len()) };
                lines.push(Line::from(vec![label.dim(), "  ".into(), piece.into()]));
            }
        }
    }
    lines
}

/// Breaks between words, and within one only if it is longer than a line.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in text.split_inclusive(' ') {
        let is_too_long = word.width() > width;
        for piece in word.split_inclusive(|_| is_too_long) {
            match lines.last_mut().filter(|line| line.width() + piece.trim_end().width() <= width) {
                Some(line) => line.push_str(piece),
                None => lines.push(piece.into()),
            }
        }
    }
    lines
}
