//! A mutation study as it goes: a row for each mutant, a column for each scenario, and the diff of the chosen row.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ratatui::Frame;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::pane::{boxed, clipped, first_visible, frame_in, has_colour, strip_colour, theirs};
use super::{FRAME, TerminalGuard, lost};
use crate::judge::Judge;
use crate::judge::mutation::{Findings, KillFilter, Record, Status};
use crate::lang::{Result, printable, shorten};

/// The screen of `mutate --watch`.
pub(crate) struct Matrix {
    screen: TerminalGuard,
    view: MatrixView,
}

#[derive(Default)]
struct MatrixView {
    total: usize,
    /// With none, the newest row.
    chosen: Option<usize>,
    only_alive: bool,
}

impl Matrix {
    pub(crate) fn open(total: usize) -> Result<Self> {
        Ok(Self { screen: TerminalGuard::open()?, view: MatrixView { total, ..MatrixView::default() } })
    }

    /// Draws one frame. Quitting before the end sets `stop`.
    pub(crate) fn show(&mut self, findings: &Findings, stop: &AtomicBool) -> Result<()> {
        if self.frame(findings, Duration::ZERO)? {
            stop.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Stays until the person quits.
    pub(crate) fn wait_for_quit(mut self, findings: &Findings, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Ordering::Relaxed) && !self.frame(findings, FRAME)? {}
        Ok(())
    }

    /// Returns whether the person wants to quit.
    fn frame(&mut self, findings: &Findings, mut wait: Duration) -> Result<bool> {
        self.screen.0.draw(|frame| self.view.draw(frame, findings)).map_err(lost)?;
        while event::poll(std::mem::take(&mut wait)).map_err(lost)? {
            match event::read().map_err(lost)? {
                Event::Key(key) if key.kind == KeyEventKind::Release => {}
                Event::Key(key) if key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL => {
                    return Ok(true);
                }
                Event::Key(key) if matches!(key.code, KeyCode::Char('q') | KeyCode::Esc) => return Ok(true),
                Event::Key(key) => self.view.press(key.code, findings),
                _ => {}
            }
        }
        Ok(false)
    }
}

/// Who caught a mutant in one scenario. The letter carries the meaning, so that it reads without colour too.
fn mark(mutant: &Record, scenarios: std::ops::Range<usize>) -> Span<'static> {
    let caught =
        |judge| mutant.caught.iter().any(|catch| scenarios.contains(&catch.scenario) && catch.by.has(Some(judge)));
    match Judge::ALL.map(caught) {
        _ if mutant.crash.as_ref().is_some_and(|crash| scenarios.contains(&crash.scenario)) => "!".yellow(),
        [false, false, false] if mutant.skipped.contains(&scenarios.start) => " ".into(),
        [false, false, false] => "·".dim(),
        [true, false, false] => "A".cyan(),
        [false, true, false] => "M".magenta(),
        [false, false, true] => "C".blue(),
        _ => "#".green(),
    }
}

impl MatrixView {
    fn rows<'f>(&self, findings: &'f Findings) -> Vec<&'f Record> {
        findings.mutants.iter().filter(|mutant| !self.only_alive || mutant.is_alive()).collect()
    }

    fn press(&mut self, key: KeyCode, findings: &Findings) {
        let last = self.rows(findings).len().saturating_sub(1);
        let by = |rows: isize| Some(self.chosen.unwrap_or(last).saturating_add_signed(rows).min(last));
        self.chosen = match key {
            KeyCode::Up | KeyCode::Char('k') => by(-1),
            KeyCode::Down | KeyCode::Char('j') => by(1),
            KeyCode::PageUp => by(-10),
            KeyCode::PageDown => by(10),
            KeyCode::Home => Some(0),
            KeyCode::End | KeyCode::Char('s') => None,
            _ => self.chosen,
        };
        self.only_alive ^= key == KeyCode::Char('s');
    }

    fn draw(&self, frame: &mut Frame, findings: &Findings) {
        let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(8), Constraint::Length(1)];
        let [header, matrix, details, keys] = Layout::vertical(heights).areas(frame.area());
        let rate = |judge| {
            findings
                .rate(KillFilter { judge, ..KillFilter::default() })
                .map_or("-".into(), |rate| format!("{:.0}%", rate.floor()))
        };
        let mut line = Line::from(vec![
            " mqrig mutate ".bold().reversed(),
            format!("  {}/{}", findings.mutants.len(), self.total).bold(),
        ]);
        line.extend(findings.judges.iter().map(|judge| format!("  {} {}", judge.key(), rate(Some(*judge))).not_bold()));
        line.push_span(format!("  together {}", rate(None)).bold());
        frame.render_widget(clipped(vec![line], header.width), header);

        let inner = frame_in(frame, matrix, boxed("A acceptance  M monitor  C contract  # several  ! crash"));
        let (rows, count) = (self.rows(findings), findings.scenarios.len());
        let chosen = self.chosen.unwrap_or(usize::MAX).min(rows.len().saturating_sub(1));
        // Where there are more scenarios than room, neighbours share a column.
        let share = count.div_ceil((usize::from(inner.width) / 3).max(1)).max(1);
        let row = |(at, mutant): (usize, &&Record)| {
            let (cursor, id) = (if at == chosen { '>' } else { ' ' }, printable(&mutant.id));
            let mut line = Line::from(format!("{cursor} {:18} ", shorten(&id, 18)));
            line.extend((0..count).step_by(share).map(|first| mark(mutant, first..first + share)));
            let fate = format!(" {:10} ", mutant.fate());
            line.push_span(if mutant.status == Status::Survived { fate.red().bold() } else { fate.dim() });
            line.push_span(theirs(&mutant.description));
            line
        };
        let first = first_visible(chosen, rows.len(), inner.height.into());
        let visible = rows.iter().enumerate().skip(first).take(inner.height.into());
        frame.render_widget(clipped(visible.map(row).collect(), inner.width), inner);

        let place =
            rows.get(chosen).map(|mutant| format!("{} {}", mutant.operator, mutant.place())).unwrap_or_default();
        let inner = frame_in(frame, details, boxed(theirs(&place)));
        let lines = rows.get(chosen).map(|mutant| detail_lines(mutant)).unwrap_or_default();
        frame.render_widget(clipped(lines, inner.width), inner);
        let filter = if self.only_alive { "all mutants" } else { "survivors only" };
        frame.render_widget(format!(" ↑↓ choose   s {filter}   q quit").dim(), keys);
        if !has_colour() {
            strip_colour(frame);
        }
    }
}

fn detail_lines(mutant: &Record) -> Vec<Line<'static>> {
    let changed = mutant.diff_lines().filter(|line| !line.starts_with(' '));
    let paint = |line: &str| if line.starts_with('-') { theirs(line).red() } else { theirs(line).green() };
    let why = mutant.crash.iter().map(|crash| &crash.reason).chain(&mutant.reason).map(|why| theirs(why));
    let killers = mutant.killed_by.iter().map(|(judge, name)| theirs(&format!("{:10}  {name}", judge.word())));
    changed.take(4).map(paint).chain(why).chain(killers).map(Line::from).collect()
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    fn screen(view: &MatrixView, findings: &Findings, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| view.draw(frame, findings)).unwrap();
        terminal.backend().to_string()
    }

    #[test]
    fn the_matrix_shows_who_caught_what_and_can_keep_to_the_survivors() {
        let findings: Findings = serde_json::from_str(include_str!("../../tests/frozen/mutation/first.json")).unwrap();
        let mut view = MatrixView { total: findings.planned, ..MatrixView::default() };
        let all = screen(&view, &findings, 80, 60);
        assert!(all.contains("A killed") && all.contains("M killed") && all.contains("· survived"), "{all}");
        view.press(KeyCode::Char('s'), &findings);
        let alive = screen(&view, &findings, 80, 24);
        assert!(!alive.contains("killed") && alive.contains("survived"), "{alive}");
        assert!(screen(&view, &findings, 9, 3).lines().count() == 3);
    }
}
