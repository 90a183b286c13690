//! Lays the panes out. Each is a function of the snapshot, in a file of its own.

mod chart;
mod devices;
mod dialog;
mod latency;
mod members;
mod messages;
mod status;
mod suite;
mod verdicts;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Wrap};
use unicode_width::UnicodeWidthChar;

use super::controls::Controls;
use super::snapshot::Snapshot;
use crate::judge::Verdict;
use crate::lang::{Time, printable};
use crate::report::plain;

const SMALLEST: (u16, u16) = (50, 12);

pub(super) fn draw(frame: &mut Frame, snapshot: &Snapshot, controls: &Controls, has_colour: bool) {
    let area = frame.area();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let plea = format!("mqrig needs {} by {} characters. q quits.", SMALLEST.0, SMALLEST.1);
        return frame.render_widget(Paragraph::new(plea).wrap(Wrap { trim: true }), area);
    }
    let wanted = if snapshot.is_suite() { suite::height(snapshot) } else { verdicts::height(snapshot, area.height) };
    // A bare broker has no judges and shows no numbers, so its messages take their room.
    let is_bare = snapshot.scenario.is_bare_broker();
    let rows = [1, if is_bare { 0 } else { wanted.min(area.height * 2 / 5).max(4) }].map(Constraint::Length);
    let [header, judges, middle, faults, keys] =
        Layout::vertical([rows[0], rows[1], Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)])
            .areas(area);
    status::header(frame, header, snapshot);
    let draw_judges = if snapshot.is_suite() { suite::draw } else { verdicts::draw };
    draw_judges(frame, judges, snapshot, controls.selected);
    let [members, middle] =
        Layout::vertical([Constraint::Length(snapshot.member.is_some().into()), Constraint::Fill(1)]).areas(middle);
    members::draw(frame, members, snapshot);
    let [upper, lower] = Layout::vertical([Constraint::Percentage(55), Constraint::Fill(1)]).areas(middle);
    let columns = Layout::horizontal([Constraint::Fill(1), Constraint::Length((area.width * 2 / 5).min(56))]);
    let ([chart, devices], [messages, latency]) = (columns.areas(upper), columns.areas(lower));
    if !is_bare {
        chart::draw(frame, chart, snapshot, controls.chart);
    }
    devices::draw(frame, devices, snapshot);
    messages::draw(frame, if is_bare { messages.union(chart) } else { messages }, snapshot);
    latency::draw(frame, latency, snapshot);
    status::faults(frame, faults, snapshot);
    status::keys(frame, keys, snapshot);
    dialog::draw(frame, snapshot, controls);
    if !has_colour {
        strip_colour(frame);
    }
}

pub(super) fn has_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub(super) fn strip_colour(frame: &mut Frame) {
    for cell in &mut frame.buffer_mut().content {
        (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
    }
}

pub(super) fn boxed<'a>(title: impl Into<Line<'a>>) -> Block<'a> {
    let mut title: Line = title.into();
    title.spans.insert(0, " ".into());
    title.spans.push(" ".into());
    Block::bordered().border_type(BorderType::Rounded).border_style(Style::new().dim()).title(title.not_dim().bold())
}

/// Draws a box, and returns the room inside it.
pub(super) fn frame_in(frame: &mut Frame, area: Rect, block: Block) -> Rect {
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// Lines that end in an ellipsis where they do not fit.
pub(super) fn clipped(mut lines: Vec<Line>, width: u16) -> Paragraph {
    for line in lines.iter_mut().filter(|line| line.width() > width.into()) {
        let mut room = usize::from(width).saturating_sub(1);
        for span in &mut line.spans {
            let mut kept = String::new();
            for character in span.content.chars() {
                let Some(left) = room.checked_sub(character.width().unwrap_or(0)) else { break };
                room = left;
                kept.push(character);
            }
            span.content = kept.into();
        }
        line.push_span("…".dim());
    }
    Paragraph::new(lines)
}

/// Text that came from a user or from the wire.
pub(super) fn theirs(text: &str) -> Span<'static> {
    printable(text).into_owned().into()
}

/// The word carries the meaning, so that it reads without colour too.
fn badge(verdict: Verdict, is_final: bool) -> Span<'static> {
    match verdict {
        Verdict::Pass => plain::label(verdict).green().bold(),
        Verdict::Fail => plain::label(verdict).red().bold().reversed(),
        Verdict::Inconclusive if is_final => plain::label(verdict).yellow().bold(),
        Verdict::Inconclusive => "····".dim(),
    }
}

/// As a stopwatch shows it, with as much detail as a run up to `horizon` calls for.
fn stopwatch(time: Time, horizon: Time) -> String {
    let seconds = time.micros() / 1_000_000;
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    match horizon.micros() / 1_000_000 {
        86_400.. => format!("{days}d {hours:02}:{minutes:02}"),
        3600.. => format!("{hours}:{minutes:02}:{:02}", seconds % 60),
        _ => format!("{minutes}:{:02}.{}", seconds % 60, time.micros() / 100_000 % 10),
    }
}

/// The first of `count` rows to draw, so that `selected` is among the `room` that fit.
pub(super) fn first_visible(selected: usize, count: usize, room: usize) -> usize {
    (selected + 1).saturating_sub(room).min(count.saturating_sub(room))
}
