//! A progress bar on standard error. It shows only on a terminal, and leaves nothing behind.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// `noun` is plural. Move it with `inc`, and add a remark with `set_message`.
pub(super) fn bar(total: u64, noun: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix}, {eta} left  {wide_msg}");
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(noun)
        .with_finish(ProgressFinish::AndClear)
}

/// The same where the total is not known.
pub(super) fn tally(noun: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {pos} {prefix} in {elapsed}  {wide_msg}");
    bar(u64::MAX, noun).with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}
