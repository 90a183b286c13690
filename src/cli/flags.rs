//! The flags that mean the same in every command.

use std::path::{Path, PathBuf};

use super::{Ending, console, warn_all};
use crate::campaign::{BrokerChoice, Campaign};
use crate::data::{FileOptions, InputFile, Output, TextEncoding, encoding_named};
use crate::judge::{Outcome, Results, Verdict};
use crate::lang::{Diagnostic, Mistake, Result, printable};
use crate::live::{Address, Speed, Trust};
use crate::report;
use crate::scenario::{ClockChoice, Scenario, Selection, Setting};

/// The values of a scenario's parameters.
#[derive(clap::Args)]
pub(super) struct Parameters {
    /// Give a scenario's parameter a value; paths start from the current folder
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub(super) settings: Vec<Setting>,
}

/// The flags that say how to get text out of a log or a recording.
#[derive(clap::Args)]
pub(super) struct FileFlags {
    /// The file's text encoding, such as `windows-1252` or `utf-16le` [default: detected]
    #[arg(long, value_name = "LABEL", value_parser = encoding_named)]
    pub(super) encoding: Option<TextEncoding>,
    /// Which file of an archive or sheet of a workbook to read, by name or by position from 1
    #[arg(long, value_name = "NAME")]
    pub(super) part: Option<String>,
}

impl FileFlags {
    /// `-` is standard input.
    pub(super) fn open(&self, file: &Path) -> Result<InputFile> {
        InputFile::open_or_stdin(file, &FileOptions { encoding: self.encoding, part: self.part.clone() })
    }
}

/// The flags that choose a broker.
#[derive(clap::Args)]
pub(super) struct Brokering {
    /// What carries the messages: `memory`, `embedded` (rumqttd), or your own broker as mqtt://[USER@]HOST:PORT
    /// or mqtts://..., with any password in MQRIG_BROKER_PASSWORD
    #[arg(long, value_name = "BROKER")]
    broker: Option<String>,
    /// For mqtts, the authority to trust in place of the system's
    #[arg(long, value_name = "PEM", requires = "broker", hide_short_help = true)]
    broker_ca: Option<PathBuf>,
    /// For mqtts, a client certificate
    #[arg(long, value_name = "PEM", requires_all = ["broker", "broker_key"], hide_short_help = true)]
    broker_cert: Option<PathBuf>,
    /// For mqtts, that certificate's key
    #[arg(long, value_name = "PEM", requires = "broker_cert", hide_short_help = true)]
    broker_key: Option<PathBuf>,
}

/// The flags of every command that runs scenarios.
#[derive(clap::Args)]
pub(super) struct RunFlags {
    /// Add a network fault, such as 'delay 2s from sensor' or 'disconnect pump at 40s for 5s'
    #[arg(long = "fault", value_name = "SPEC")]
    faults: Vec<String>,
    /// Leave out the scenario's own faults; those given with --fault still apply
    #[arg(long)]
    no_faults: bool,
    #[command(flatten)]
    pub(super) parameters: Parameters,
    /// Of a test pattern, take only the cases with this name, in which `*` stands for anything
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// Of a test pattern, take just enough cases to make every pair of choices
    #[arg(long)]
    pairwise: bool,
    /// The seed of everything random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The clock that services go by, in place of the scenario's `clock:`
    #[arg(long, value_name = "rig|wall|auto")]
    clock: Option<ClockChoice>,
    /// Save every event as JSON Lines; for several scenarios, name a folder
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    brokering: Brokering,
}

/// How results are printed, and whether a warning fails.
#[derive(clap::Args)]
pub(super) struct Reporting {
    /// Print the results as JSON, and nothing else on standard output
    #[arg(long)]
    pub(super) json: bool,
    /// Fail on a warning too
    #[arg(long)]
    pub(super) strict: bool,
}

/// The speed of runs that nobody watches.
#[derive(clap::Args)]
pub(super) struct SpeedFlag {
    /// Simulated seconds for each real one [default: `max`, or 1 for services on the wall's clock]
    #[arg(long, value_name = "N|max")]
    pub(super) speed: Option<Speed>,
}

/// The limit on the solver's work.
#[derive(clap::Args)]
pub(super) struct SolverFlags {
    /// The solver's steps for each search, past which the answer is `unknown`
    #[arg(long, value_name = "N", default_value_t = crate::model::symbolic::BUDGET, value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) budget: u64,
}

/// How the results of runs are printed and saved.
#[derive(clap::Args)]
pub(super) struct Publishing {
    #[command(flatten)]
    pub(super) reporting: Reporting,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(super) junit: Option<PathBuf>,
    /// Also write the results as one self-contained page
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
}

type ResultsFormat = fn(&Results) -> Result<String>;

/// The report files, opened before the run so that a bad path costs no time.
pub(super) struct Reports<'f> {
    pub(super) reporting: &'f Reporting,
    files: Vec<(Output, ResultsFormat)>,
    pub(super) strict: bool,
    pub(super) shard: Option<crate::campaign::Shard>,
}

impl Brokering {
    pub(super) fn broker(&self) -> Result<Option<BrokerChoice>> {
        let trust = Trust {
            authority: self.broker_ca.clone(),
            identity: self.broker_cert.clone().zip(self.broker_key.clone()),
        };
        let broker = |text: &str| match text {
            "memory" => Ok(BrokerChoice::Memory),
            "embedded" => Ok(BrokerChoice::Embedded),
            url => {
                Address::parse(url, trust).map(|address| BrokerChoice::Remote(Box::new(address), Default::default()))
            }
        };
        self.broker.as_deref().map(broker).transpose()
    }

    /// For commands that are clients of a broker.
    pub(super) fn address(&self) -> Result<Address> {
        match self.broker()? {
            Some(BrokerChoice::Remote(address, _)) => Ok(*address),
            _ => Err(Diagnostic::new("this command needs a running broker")
                .help("give `--broker mqtt://HOST:PORT`; `mqrig broker` starts one")),
        }
    }
}

impl RunFlags {
    pub(super) fn load(&self, paths: &[PathBuf]) -> Result<Vec<Scenario>> {
        let selection = Selection { names: self.cases.clone(), pairwise: self.pairwise };
        let scenarios = crate::campaign::load_all(paths, &self.parameters.settings, &selection)?;
        for cases in scenarios.chunk_by(|a, b| a.file == b.file && a.case != b.case).filter(|cases| cases.len() > 1) {
            console::note(format_args!("{} unfolds into {} cases", printable(&cases[0].file), cases.len()));
        }
        Ok(scenarios)
    }

    pub(super) fn campaign(&self, scenarios: Vec<Scenario>) -> Result<Campaign> {
        let parse = |text: &String| text.parse().map_err(|mistake: Mistake| mistake.within("--fault", text));
        let mut campaign = Campaign {
            settings: self.parameters.settings.clone(),
            seed: self.seed,
            faults: self.faults.iter().map(parse).collect::<Result<_>>()?,
            no_faults: self.no_faults,
            broker: self.brokering.broker()?,
            trace: self.trace.clone(),
            ..Campaign::of(scenarios)
        };
        campaign.clocks.choice = self.clock;
        campaign.clocks.on_fallback = Some(console::note_fallback);
        campaign.check()?;
        Ok(campaign)
    }
}

impl Reporting {
    /// Prints the results in the form that was asked for.
    pub(super) fn print<J: serde::Serialize>(
        &self,
        json: impl FnOnce() -> J,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        if self.json { console::print_json(&json()) } else { console::print(text()) }
    }

    pub(super) fn ending(&self, has_failed: bool, has_warned: bool) -> Ending {
        if has_failed || self.strict && has_warned { Ending::Failed } else { Ending::NothingFailed }
    }
}

impl Publishing {
    /// No report may replace one of `taken`, or the other report.
    pub(super) fn open<'a>(&'a self, taken: impl Iterator<Item = &'a Path> + Clone) -> Result<Reports<'a>> {
        let wanted: [(_, ResultsFormat); 2] =
            [(self.junit.as_deref(), report::junit::results), (self.html.as_deref(), report::html::results)];
        let files = Output::create_each(wanted, &taken.collect::<Vec<_>>())?;
        Ok(Reports { reporting: &self.reporting, files, strict: self.reporting.strict, shard: None })
    }
}

impl Reports<'_> {
    /// Writes the files alone.
    pub(super) fn file(self, results: &Results) -> Result<()> {
        for (output, format) in self.files {
            output.put(format(results)?.as_bytes())?;
        }
        Ok(())
    }

    pub(super) fn write(self, runs: Vec<Outcome>) -> Result<Ending> {
        let results = Results { shard: self.shard.map(|shard| shard.to_string()), ..Results::new(runs, self.strict) };
        warn_all(&results.warnings);
        self.reporting.print(|| report::json::results(&results), || report::plain::results(&results))?;
        self.file(&results)?;
        Ok(if results.verdict() == Verdict::Fail { Ending::Failed } else { Ending::NothingFailed })
    }
}
