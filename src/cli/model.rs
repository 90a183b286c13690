//! `mqrig model`.

/// Inspect, compare and derive tests from state machines
#[derive(clap::Args)]
pub(super) struct Options {}

pub(super) fn run(_: Options) -> crate::diagnostic::Result<super::Ending> {
    Ok(super::Ending::NothingFailed)
}

/// `lint` asks this first. `None` if the file is not a model in another tool's format.
pub(super) fn lint(_: &std::path::Path) -> Option<crate::diagnostic::Result<()>> {
    None
}
