//! The terminal dashboard. Its loop is: play a slice of the run, take a snapshot, draw it, read the keys.

mod controls;
mod feed;
mod matrix;
mod pane;
mod player;
mod snapshot;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use crate::campaign::Campaign;
use crate::judge::Outcome;
use crate::lang::{Diagnostic, Result};
use controls::{Controls, Exit};
use player::Player;
use snapshot::Snapshot;

pub(crate) use matrix::Matrix;

/// The longest that the run may keep the screen and the keys waiting.
const FRAME: Duration = Duration::from_millis(50);

/// Puts the terminal back however the dashboard ends. ratatui's panic hook does the same for a panic's message.
struct TerminalGuard(DefaultTerminal);

impl TerminalGuard {
    fn open() -> Result<Self> {
        ratatui::try_init().map(Self).map_err(lost)
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        // A terminal that has gone away needs no restoring.
        let _ = ratatui::try_restore();
    }
}

fn lost(error: std::io::Error) -> Diagnostic {
    Diagnostic::rig(format!("cannot use the terminal: {error}"))
}

/// Returns the outcome of each scenario that was begun. Ctrl-C sets `stop`, and so may a signal.
pub(crate) fn show(campaign: &Campaign) -> Result<Vec<Outcome>> {
    let mut player = Player::new(campaign)?;
    let mut screen = TerminalGuard::open()?;
    let result = interact(&mut player, &mut screen, &campaign.stop);
    drop(screen);
    player.finish(result.err())
}

fn interact(player: &mut Player, screen: &mut TerminalGuard, stop: &AtomicBool) -> Result<()> {
    let mut controls = Controls::default();
    while !stop.load(Ordering::Relaxed) {
        player.play(FRAME)?;
        let snapshot = Snapshot::of(player);
        screen.0.draw(|frame| pane::draw(frame, &snapshot, &controls, pane::has_colour())).map_err(lost)?;

        while event::poll(Duration::ZERO).map_err(lost)? {
            let Event::Key(key) = event::read().map_err(lost)? else { continue };
            if key.kind == KeyEventKind::Release {
                continue;
            }
            match controls.press(key, player)? {
                Some(Exit::Quit) => return Ok(()),
                Some(Exit::Interrupt) => stop.store(true, Ordering::Relaxed),
                None => {}
            }
        }
    }
    Ok(())
}
