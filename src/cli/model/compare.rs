//! `mqrig model compare`.

use std::path::PathBuf;

use super::{ModelFlags, check_settings};
use crate::cli::flags::{Parameters, Reporting, SolverFlags};
use crate::cli::{Ending, console};
use crate::lang::{Blame, Result};
use crate::model::conform::{Comparison, Relation};
use crate::model::symbolic::{Refinement, Setup};
use crate::report;
use crate::report::model::refinement;
use crate::scenario::Specification;

/// Decide whether one model conforms to another, with a shortest witness if it does not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig model compare machine.aut specification.aut --relation ioco")]
pub(super) struct Options {
    /// The model of the implementation
    #[arg(value_name = "IMPL")]
    implementation: PathBuf,
    /// The specification
    #[arg(value_name = "SPEC")]
    specification: PathBuf,
    /// What conforming means
    #[arg(long, value_enum, default_value_t = Relation::Equivalent)]
    relation: Relation,
    #[command(flatten)]
    solving: SolverFlags,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    reading: ModelFlags,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(options: &Options) -> Result<Ending> {
    let (reading, settings) = (&options.reading, &options.parameters.settings);
    let models = (reading.load(&options.implementation, settings)?, reading.load(&options.specification, settings)?);
    check_settings(settings, [&models.0.params, &models.1.params])?;
    if let (Relation::Refines, Some(implementation), Some(specification)) =
        (options.relation, models.0.written(), models.1.written())
    {
        return refines(options, implementation, specification);
    }
    let (implementation, specification) = models.0.unfold_with(&models.1)?;
    let (implementation, specification) = (reading.amend(implementation)?, reading.amend(specification)?);
    let comparison = Comparison::of(&implementation, &specification, options.relation)?;
    if let Some(refusal) = &comparison.refusal {
        let warning = implementation.error(format!("the implementation is not input-enabled: {refusal}"));
        console::warn(&warning.help("ioco presumes that it is, so nothing after such an input was checked"));
    }
    options.reporting.print(
        || report::model::comparison_json(&implementation, &specification, &comparison),
        || report::model::comparison(&implementation, &specification, &comparison),
    )?;
    Ok(options.reporting.ending(comparison.difference.is_some(), comparison.refusal.is_some()))
}

fn refines(options: &Options, implementation: &Specification, specification: &Specification) -> Result<Ending> {
    let messages = [&specification.messages[..], &implementation.messages].concat();
    let setup = Setup { messages: &messages, budget: options.solving.budget, ..Setup::default() };
    let found = Refinement::of(&specification.machine, &implementation.machine, setup);
    options
        .reporting
        .print(|| refinement::json(&found), || refinement::text(&implementation.file, &specification.file, &found))?;
    Ok(match found.verdict.holds() {
        Some(true) => Ending::NothingFailed,
        Some(false) => Ending::Failed,
        None => Ending::Error(Blame::Rig),
    })
}
