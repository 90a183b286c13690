//! One shown number over the whole run, with the scenario's level lines across it and its marks beneath.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use ratatui::widgets::canvas::{Canvas, Context, Line as Stroke};

use super::{Snapshot, boxed, frame_in, stopwatch, theirs};
use crate::judge::outcome::{Plot, Series};
use crate::lang::{Time, figure};

const GUTTER: u16 = 6;
const MARK_COLOURS: [Color; 3] = [Color::Magenta, Color::Red, Color::Blue];

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, switches: usize) {
    let Some(chart) =
        snapshot.readings.and_then(|readings| readings.plot(snapshot.scenario, snapshot.member, switches))
    else {
        return frame.render_widget(Paragraph::new("no device shows a number yet".dim()).block(boxed("Chart")), area);
    };
    let Plot { series, lines: levels, marks, .. } = &chart;
    let latest = series.points.last().map_or(0.0, |(_, value)| *value);
    let mut title = vec![theirs(&series.name), format!(" {}", figure(latest)).cyan()];
    title.extend(
        levels.iter().map(|(name, level)| theirs(&format!("  ╌ {name} {}", figure(*level))).yellow().not_bold()),
    );
    let span = Line::from(format!(" to {} ", stopwatch(snapshot.horizon, snapshot.horizon))).right_aligned();
    let inner = frame_in(frame, area, boxed(title).title_bottom(span));
    let strips = (marks.len() as u16).min(inner.height.saturating_sub(3));
    let [graph, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(strips)]).areas(inner);
    let [scale, plot] = Layout::horizontal([Constraint::Length(GUTTER), Constraint::Fill(1)]).areas(graph);

    let (low, high) = chart.range();
    let mut labels = vec![Line::default(); scale.height.into()];
    for (row, value) in [(labels.len().saturating_sub(1), low), (0, high)] {
        labels
            .get_mut(row)
            .into_iter()
            .for_each(|label| *label = Line::from(figure(value) + " ").dim().right_aligned());
    }
    frame.render_widget(Paragraph::new(labels), scale);
    let end = snapshot.horizon.seconds().max(1e-6);
    let paint = |canvas: &mut Context| {
        let dash = end / f64::from(plot.width.max(1));
        for (x, (_, level)) in (0..plot.width)
            .map(|column| f64::from(column) * dash)
            .flat_map(|x| levels.iter().map(move |level| (x, level)))
        {
            canvas.draw(&Stroke::new(x, *level, x, *level, Color::Yellow));
        }
        let ends = series.points.iter().skip(1).copied().chain([(snapshot.clock, latest)]);
        for ((from, value), (to, next)) in series.points.iter().zip(ends) {
            canvas.draw(&Stroke::new(from.seconds(), *value, to.seconds(), *value, Color::Cyan));
            canvas.draw(&Stroke::new(to.seconds(), *value, to.seconds(), next, Color::Cyan));
        }
    };
    frame.render_widget(
        Canvas::default().marker(Marker::Braille).x_bounds([0.0, end]).y_bounds([low, high]).paint(paint),
        plot,
    );

    let strips = marks.iter().zip(MARK_COLOURS.iter().cycle()).map(|((name, mark), colour)| {
        Line::from(vec![
            format!("{:>5.5} ", theirs(name).content).dim(),
            strip(mark, snapshot, plot.width.into()).fg(*colour),
        ])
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
        cells
            .get_mut(column(from)..=column(until))
            .into_iter()
            .flatten()
            .for_each(|cell| *cell = if series.is_flag { '■' } else { '▲' });
    }
    cells.into_iter().collect()
}
