//! The flags for a mutation study's results, which `mutate` and `report` share.

use std::path::{Path, PathBuf};

use super::flags::Reporting;
use super::{Ending, console, warn_all};
use crate::data::Output;
use crate::judge::mutation::{Findings, KillFilter};
use crate::lang::{Diagnostic, Result};
use crate::report::mutation;

/// The flags for a study's reports and its score.
#[derive(clap::Args)]
pub(super) struct Scoring {
    /// Also write a mutation study in the Stryker mutation-report schema
    #[arg(long, value_name = "FILE")]
    pub(super) stryker: Option<PathBuf>,
    /// List the mutants whose fate differs from that in this saved study
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) compare: Option<String>,
    /// Fail if the judges together kill less than this percentage of the mutants that count
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub(super) min_score: Option<f64>,
}

type StudyFormat = fn(&Findings) -> Result<String>;

/// The report files, opened before the study so that a bad path costs no time.
pub(super) struct StudyReports {
    files: Vec<(Output, StudyFormat)>,
    earlier: Option<Findings>,
    min_score: Option<f64>,
}

pub(super) fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("write a number from 0 to 100")
}

impl Scoring {
    pub(super) fn open(&self, html: Option<&Path>, earlier: Option<PathBuf>, taken: &[&Path]) -> Result<StudyReports> {
        let wanted: [(_, StudyFormat); 2] =
            [(html, mutation::html::findings), (self.stryker.as_deref(), mutation::stryker::findings)];
        let taken: Vec<&Path> = taken.iter().copied().chain(earlier.as_deref()).collect();
        Ok(StudyReports {
            files: Output::create_each(wanted, &taken)?,
            earlier: earlier.as_deref().map(crate::report::saved::read_study).transpose()?,
            min_score: self.min_score,
        })
    }
}

impl StudyReports {
    pub(super) fn write(
        self,
        findings: &Findings,
        tells_all: bool,
        warnings: &[Diagnostic],
        reporting: &Reporting,
    ) -> Result<Ending> {
        warn_all(warnings);
        for (output, format) in self.files {
            output.put(format(findings)?.as_bytes())?;
        }
        let earlier = self.earlier.as_ref();
        reporting
            .print(|| mutation::json::findings(findings, earlier), || mutation::text(findings, tells_all, earlier))?;
        let (score, least) = (findings.rate(KillFilter::default()).unwrap_or(0.0), self.min_score.unwrap_or(0.0));
        if score < least {
            console::note(format_args!("the score, {score:.1}%, is below the minimum of {least}%"));
        }
        Ok(reporting.ending(score < least, !warnings.is_empty()))
    }
}
