//! `mqrig glucose`.

use std::path::PathBuf;

use super::console;
use super::flags::FileFlags;
use crate::data::glucose::{self, Unit};
use crate::data::{DateOrder, Output};
use crate::lang::Result;
use crate::lang::decimal::Decimal;
use crate::report;

/// Read a glucose log and summarise it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mqrig glucose export.csv --csv clean.csv")]
pub(super) struct Options {
    /// A sensor app's export or a table of times and values, as text, a workbook, gzip or ZIP; `-` is standard input
    file: PathBuf,
    /// The column of glucose values, by heading or by position from 1, if the file does not show it
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// How to read 01/02/2025, if the file does not show it
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    dates: Option<DateOrder>,
    /// The unit of the values, if the file does not show it
    #[arg(long, ignore_case = true)]
    unit: Option<Unit>,
    /// The decimal mark, if the file does not show it
    #[arg(long, value_name = "MARK", ignore_case = true)]
    decimal: Option<Decimal>,
    #[command(flatten)]
    opening: FileFlags,
    /// Whose readings to use, by id or by position from 1 [default: the first]
    #[arg(long, value_name = "ID")]
    subject: Option<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Also write the readings, and nothing else, as `time,mgdl`
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

pub(super) fn run(options: &Options) -> Result<()> {
    let Options { dates, unit, decimal, .. } = *options;
    let answers = glucose::GlucoseOptions { column: options.column.clone(), dates, unit, decimal };
    let log = glucose::read(options.opening.open(&options.file)?, &answers)?;
    let subject = log.pick(options.subject.as_deref())?;
    let unpicked = if options.subject.is_none() { log.choice_of_subject() } else { None };
    for warning in log.warnings.iter().chain(&unpicked) {
        console::warn(warning);
    }
    if let Some(path) = &options.csv {
        let mut output = Output::create(path, [options.file.as_path()])?;
        report::glucose::write_csv(subject, &mut output).map_err(|error| output.failed(&error))?;
        output.finish()?;
    }
    if options.json {
        console::print_json(&report::glucose::json(&log, subject))
    } else {
        console::print(report::glucose::text(&log, subject))
    }
}
