//! Shown numbers over the whole run, with the scenario's level lines across them and its marks beneath.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use ratatui::widgets::canvas::{Canvas, Context, Line as Stroke};

use super::{Snapshot, boxed, frame_in, stopwatch, theirs};
use crate::judge::{Plot, Series};
use crate::lang::{Time, figure};

const GUTTER: u16 = 6;
const CURVE_COLOURS: [Color; 3] = [Color::Cyan, Color::Green, Color::White];
const MARK_COLOURS: [Color; 3] = [Color::Magenta, Color::Red, Color::Blue];

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, switches: usize) {
    let chart = snapshot.readings.and_then(|readings| readings.plot(snapshot.scenario, snapshot.member, switches));
    let Some(chart) = chart else {
        return frame.render_widget(Paragraph::new("no device shows a number yet".dim()).block(boxed("Chart")), area);
    };
    let Plot { lines: levels, marks, .. } = &chart;
    let curves: Vec<(&Series, Color)> = chart.curves().zip(CURVE_COLOURS.into_iter().cycle()).collect();
    let mut title = Vec::new();
    for (series, colour) in &curves {
        let Some((_, latest)) = series.points.last() else { continue };
        if !title.is_empty() {
            title.push("  ".into());
        }
        title.extend([theirs(&series.name), format!(" {}", figure(*latest)).fg(*colour)]);
    }
    for (name, level) in levels {
        title.push(theirs(&format!("  ╌ {name} {}", figure(*level))).yellow().not_bold());
    }
    let span = Line::from(format!(" to {} ", stopwatch(snapshot.horizon, snapshot.horizon))).right_aligned();
    let inner = frame_in(frame, area, boxed(title).title_bottom(span));
    let strips = (marks.len() as u16).min(inner.height.saturating_sub(3));
    let [graph, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(strips)]).areas(inner);
    let [scale, plot] = Layout::horizontal([Constraint::Length(GUTTER), Constraint::Fill(1)]).areas(graph);

    let (low, high) = chart.range();
    let mut labels = vec![Line::default(); scale.height.into()];
    for (row, value) in [(labels.len().saturating_sub(1), low), (0, high)] {
        if let Some(label) = labels.get_mut(row) {
            *label = Line::from(figure(value) + " ").dim().right_aligned();
        }
    }
    frame.render_widget(Paragraph::new(labels), scale);
    let end = snapshot.horizon.seconds().max(1e-6);
    let paint = |canvas: &mut Context| {
        let dash = end / f64::from(plot.width.max(1));
        for x in (0..plot.width).map(|column| f64::from(column) * dash) {
            for (_, level) in levels {
                canvas.draw(&Stroke::new(x, *level, x, *level, Color::Yellow));
            }
        }
        for &(series, colour) in curves.iter().rev() {
            let latest = series.points.last().map(|(_, value)| (snapshot.clock, *value));
            let ends = series.points.iter().skip(1).copied().chain(latest);
            for ((from, value), (to, next)) in series.points.iter().zip(ends) {
                let reached = if series.flows { next } else { *value };
                canvas.draw(&Stroke::new(from.seconds(), *value, to.seconds(), reached, colour));
                canvas.draw(&Stroke::new(to.seconds(), reached, to.seconds(), next, colour));
            }
        }
    };
    let canvas = Canvas::default().marker(Marker::Braille).x_bounds([0.0, end]).y_bounds([low, high]);
    frame.render_widget(canvas.paint(paint), plot);

    let strips = marks.iter().zip(MARK_COLOURS.iter().cycle()).map(|((name, mark), colour)| {
        let label = format!("{:>5.5} ", theirs(name).content).dim();
        Line::from(vec![label, strip(mark, snapshot, plot.width.into()).fg(*colour)])
    });
    frame.render_widget(Paragraph::new(strips.collect::<Vec<_>>()), below);
}

/// A character for each column: where a number changed, or a flag was up.
fn strip(series: &Series, snapshot: &Snapshot, width: usize) -> String {
    let column = |at: Time| {
        (at.seconds() / snapshot.horizon.seconds().max(1e-6) * width.saturating_sub(1) as f64).round() as usize
    };
    let mut cells = vec![' '; width];
    for (from, until) in series.spans(snapshot.clock) {
        if let Some(cells) = cells.get_mut(column(from)..=column(until)) {
            cells.fill(if series.is_flag { '■' } else { '▲' });
        }
    }
    cells.into_iter().collect()
}
