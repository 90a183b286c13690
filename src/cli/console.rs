//! Standard output, standard error and progress bars. Colour is dropped where it is not wanted.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::lang::{Diagnostic, Result, printable_json};

/// A reader that has gone away, as `head` does, is not an error.
pub(super) fn print(text: impl Display) -> Result<()> {
    write(anstream::stdout().lock(), &text.to_string())
}

/// For text that holds no escape codes. The search for them takes longer than making a large suite.
pub(super) fn print_raw(text: &str) -> Result<()> {
    write(std::io::stdout().lock(), text)
}

fn write(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Diagnostic::rig(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Diagnostic::rig(error.to_string()))?;
    print(printable_json(json) + "\n")
}

/// Progress, which is not part of a command's result.
pub(super) fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub(super) fn note_fallback(reason: &str) {
    tell("note", AnsiColor::Cyan, &Diagnostic::new(format!("taking the wall's clock, since {reason}")));
}

/// Whether a dashboard can be shown.
pub(super) fn has_screen() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(super) fn warn(warning: &Diagnostic) {
    tell("warning", AnsiColor::Yellow, warning);
}

pub(super) fn error(error: &Diagnostic) {
    tell("error", AnsiColor::Red, error);
}

fn tell(label: &str, colour: AnsiColor, diagnostic: &Diagnostic) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    // There is nowhere left to report a failure to write this.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {diagnostic}");
}

/// It shows only on a terminal, and leaves nothing behind. `noun` is plural.
pub(super) fn progress_bar(total: u64, noun: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix}, {eta} left  {wide_msg}");
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(noun)
        .with_finish(ProgressFinish::AndClear)
}

/// The same where the total is not known.
pub(super) fn spinner(noun: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {pos} {prefix} in {elapsed}  {wide_msg}");
    progress_bar(u64::MAX, noun).with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

/// Where the bar cannot be drawn, prints a line in its place now and then, for as long as it is kept.
pub(super) fn note_now_and_then(bar: &ProgressBar) {
    if !bar.is_hidden() {
        return;
    }
    let bar = bar.downgrade();
    std::thread::spawn(move || {
        // Soon at first, and then less often, so that a long job does not fill a log.
        for seconds in [5, 10, 15].into_iter().chain([30; 9]).chain(std::iter::repeat(300)) {
            std::thread::sleep(std::time::Duration::from_secs(seconds));
            let Some(bar) = bar.upgrade() else { return };
            let total = bar.length().filter(|total| *total < u64::MAX).map(|total| format!(" of {total}"));
            let (done, elapsed) = (bar.position(), bar.elapsed().as_secs());
            let line = format!("{done}{} {} in {elapsed}s  {}", total.unwrap_or_default(), bar.prefix(), bar.message());
            note(line.trim_end());
        }
    });
}
