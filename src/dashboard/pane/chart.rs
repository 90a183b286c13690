//! One shown number over the whole run, with the scenario's level lines across it and its marks beneath.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use ratatui::widgets::canvas::{Canvas, Context, Line as Stroke};

use super::{Snapshot, boxed, frame_in, stopwatch, theirs};
use crate::dashboard::feed::Series;
use crate::time::Time;

const GUTTER: u16 = 6;
const MARK_COLOURS: [Color; 3] = [Color::Magenta, Color::Red, Color::Blue];

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot, switches: usize) {
    let drawable: Vec<&Series> = snapshot.feed.series.iter().filter(|series| !series.points.is_empty()).collect();
    let Some(series) = drawable.get(switches % drawable.len().max(1)) else {
        return frame.render_widget(Paragraph::new("no device shows a number yet".dim()).block(boxed("Chart")), area);
    };
    let chart = snapshot.scenario.chart.as_ref().filter(|chart| chart.value == series.readout);
    let (levels, marks) = chart.map_or((&[][..], &[][..]), |chart| (&chart.lines, &chart.marks));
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

    let heights = series.points.iter().map(|(_, value)| *value).chain(levels.iter().map(|(_, level)| *level));
    let (low, high) = heights.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let high = if high > low { high } else { low + 1.0 };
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

    let strips = marks.iter().zip(MARK_COLOURS.iter().cycle()).filter_map(|((name, readout), colour)| {
        let label = format!("{:>5.5} ", theirs(name).content);
        Some(Line::from(vec![
            label.dim(),
            strip(snapshot.feed.find(*readout)?, snapshot, plot.width.into()).fg(*colour),
        ]))
    });
    frame.render_widget(Paragraph::new(strips.collect::<Vec<_>>()), below);
}

/// A character for each column: where a number changed, or a flag was up.
fn strip(series: &Series, snapshot: &Snapshot, width: usize) -> String {
    let column = |at: Time| {
        (at.seconds() / snapshot.horizon.seconds().max(1e-6) * width.saturating_sub(1) as f64).round() as usize
    };
    let mut cells = vec![' '; width];
    let ends = series.points.iter().skip(1).map(|(at, _)| *at).chain([snapshot.clock]);
    for (number, ((at, value), until)) in series.points.iter().zip(ends).enumerate() {
        let (mark, columns) = match series.is_flag {
            true if *value > 0.0 => ('■', column(*at)..=column(until)),
            false if number > 0 => ('▲', column(*at)..=column(*at)),
            _ => continue,
        };
        cells.get_mut(columns).into_iter().flatten().for_each(|cell| *cell = mark);
    }
    cells.into_iter().collect()
}

/// Short enough for the gutter.
fn figure(value: f64) -> String {
    match value.abs() {
        1e5.. => format!("{value:.0e}"),
        size if size >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}
