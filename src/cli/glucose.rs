//! `mqrig glucose`.

/// Read a glucose log and summarise it
#[derive(clap::Args)]
pub(super) struct Options {}

pub(super) fn run(_: &Options) -> crate::diagnostic::Result<()> {
    Ok(())
}
