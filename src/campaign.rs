//! Runs as commands ask for them: which scenarios, with which seed, faults and broker, and where they are traced.

mod check;
pub(crate) mod export;
mod session;
pub(crate) mod walk;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::engine::Speed;
use crate::fault::Fault;
use crate::files::Files;
use crate::outcome::Outcome;
use crate::scenario::{Purpose, Scenario, Setting};
use crate::time::Duration;

pub(crate) use check::check;
pub(crate) use session::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Broker {
    /// Route messages within the rig
    Memory,
    /// Pass every message through rumqttd
    Embedded,
}

impl Broker {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Memory => "in memory",
            Self::Embedded => "on rumqttd",
        }
    }
}

/// Independent runs, one for each scenario.
pub(crate) struct Campaign {
    pub(crate) scenarios: Vec<Scenario>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) seed: u64,
    pub(crate) faults: Vec<Fault>,
    /// Whether the scenarios' own faults are left out.
    pub(crate) no_faults: bool,
    pub(crate) broker: Broker,
    /// A file, or for several scenarios a folder.
    pub(crate) trace: Option<PathBuf>,
}

/// The files named, and those directly in the folders named, in the order of their names.
pub(crate) fn scenario_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut found: Vec<PathBuf> =
            entries.map_err(|error| Diagnostic::new(format!("cannot read `{}`: {error}", path.display())))?;
        found.retain(|file| is_yaml(file) && !file.is_dir());
        if found.is_empty() {
            return Err(Diagnostic::new(format!("there is no `.yaml` file directly in `{}`", path.display())));
        }
        found.sort();
        files.append(&mut found);
    }
    Ok(files)
}

fn is_yaml(file: &Path) -> bool {
    let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && file
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml"))
}

pub(crate) fn load_all(paths: &[PathBuf], settings: &[Setting]) -> Result<Vec<Scenario>> {
    scenario_files(paths)?.iter().map(|file| Scenario::load(file, settings, Purpose::Run, Files::default())).collect()
}

/// Refuses a `--set` that none of the scenarios has a parameter for.
pub(crate) fn check_settings(scenarios: &[Scenario], settings: &[Setting]) -> Result<()> {
    let Some(unknown) =
        settings.iter().find(|setting| scenarios.iter().all(|scenario| scenario.params.field(&setting.name).is_none()))
    else {
        return Ok(());
    };
    let mut names: Vec<_> =
        scenarios.iter().flat_map(|scenario| Setting::all_in(&scenario.params)).map(|setting| setting.name).collect();
    names.sort();
    names.dedup();
    let error = Diagnostic::new(format!("`--set` names `{}`, which is not a parameter", unknown.name));
    Err(error.help("declare it under `params:`").maybe_help(suggest(&unknown.name, names)))
}

impl Campaign {
    /// Finds what is wrong before anything is run.
    pub(crate) fn check(&self) -> Result<()> {
        check_settings(&self.scenarios, &self.settings)?;
        for scenario in &self.scenarios {
            self.faults
                .iter()
                .try_for_each(|fault| scenario.check_fault(fault))
                .map_err(|error| error.in_file(&scenario.file))?;
        }
        Ok(())
    }

    /// The faults that the `number`th run starts with.
    pub(crate) fn faults_of(&self, number: usize) -> Vec<Fault> {
        let own = self.scenarios[number].faults.iter().filter(|_| !self.no_faults);
        own.chain(&self.faults).cloned().collect()
    }

    /// A speed at which all the scenarios take about a minute, and none is a blur.
    pub(crate) fn watchable_speed(&self, number: usize) -> Speed {
        let share = Duration::from_secs((60 / self.scenarios.len() as u64).max(5));
        Speed::to_fit(self.scenarios[number].expected_length(), share)
    }

    fn trace_of(&self, number: usize) -> Option<PathBuf> {
        let path = self.trace.as_ref()?;
        if self.scenarios.len() == 1 && !path.is_dir() {
            return Some(path.clone());
        }
        let stem = |scenario: &Scenario| {
            Path::new(&scenario.file).file_stem().unwrap_or_default().to_string_lossy().into_owned()
        };
        let name = stem(&self.scenarios[number]);
        let is_shared = self.scenarios.iter().filter(|other| stem(other) == name).count() > 1;
        Some(path.join(if is_shared { format!("{name}.{}.jsonl", number + 1) } else { format!("{name}.jsonl") }))
    }

    /// Runs everything on `jobs` threads. Setting `stop` ends the runs where they are.
    pub(crate) fn run(&self, speed: Speed, jobs: Option<usize>, stop: &AtomicBool) -> Result<Vec<Outcome>> {
        let jobs = jobs
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
            .min(self.scenarios.len());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(8 << 20).build();
        let pool = pool.map_err(|error| Diagnostic::rig(format!("cannot start {jobs} threads: {error}")))?;
        let run = |number| Session::start(self, number, self.faults_of(number))?.play(speed, stop, None);
        // Collected in two steps, so that the error reported is the first scenario's whatever finished first.
        let outcomes: Vec<Result<Outcome>> =
            pool.install(|| (0..self.scenarios.len()).into_par_iter().map(run).collect());
        outcomes.into_iter().collect()
    }
}
