//! Runs scenarios from a Rust program, as `mqrig run` does.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::campaign::{self, Campaign, Shard};
use crate::device::plugin::{Device, Maker};
use crate::judge::{Results, Verdict};
use crate::lang::{Diagnostic, Mistake, Value};
use crate::report;
use crate::scenario::{Selection, Setting};

/// A scenario file, or a folder of them, and how to run it. Each setting is the flag of the same name.
#[derive(Clone)]
#[must_use]
pub struct Rig {
    path: PathBuf,
    seed: u64,
    settings: Vec<Setting>,
    faults: Vec<String>,
    devices: Vec<(String, Maker)>,
}

/// What the judges made of the runs. It displays as `mqrig run` prints it.
#[must_use = "a run that fails is not an `Error`; ask `passed`"]
pub struct Report(Results);

/// Why there is no report: a bad file, a scenario whose own logic broke, or a rig that could not do the run.
pub struct Error(Diagnostic);

impl Rig {
    /// Nothing is read until [`run`](Self::run).
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), seed: 1, settings: Vec::new(), faults: Vec::new(), devices: Vec::new() }
    }

    /// The seed of everything random. The default is 1.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives a parameter a value, spelt as after `--set NAME=`.
    pub fn set(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.settings.push(Setting { name: name.into(), value: Value::text(value.to_string()) });
        self
    }

    /// Adds a fault, such as `delay 2s from sensor`.
    pub fn fault(mut self, fault: &str) -> Self {
        self.faults.push(fault.into());
        self
    }

    /// Puts Rust code in place of the `rules:` of the device or fleet called `name`.
    ///
    /// The rest of it stays as the scenario has it: its `count`, `connection`, `vars`, `show` and `invariant`. `make`
    /// is called for each device in each run, with its position in the fleet.
    pub fn device<D: Device + 'static>(
        mut self,
        name: &str,
        make: impl Fn(usize) -> D + Send + Sync + 'static,
    ) -> Self {
        self.devices.push((name.into(), Arc::new(move |position| Box::new(make(position)))));
        self
    }

    /// Runs every scenario, and every case of a pattern.
    pub fn run(&self) -> Result<Report, Error> {
        self.results().map(Report).map_err(Error)
    }

    fn results(&self) -> Result<Results, Diagnostic> {
        let mut scenarios =
            campaign::load_all(std::slice::from_ref(&self.path), &self.settings, &Selection::default())?;
        for scenario in &mut scenarios {
            for (name, make) in &self.devices {
                scenario.plug(name, make.clone())?;
            }
        }
        let parse = |text: &String| text.parse().map_err(|mistake: Mistake| mistake.within("fault", text));
        let faults = self.faults.iter().map(parse).collect::<Result<_, _>>()?;
        let campaign = Campaign { settings: self.settings.clone(), seed: self.seed, faults, ..Campaign::of(scenarios) };
        campaign.check()?;
        let mut runs = campaign.run(1, Shard::WHOLE, None, &|| ())?;
        // The command would run the scenario's own rules.
        if !self.devices.is_empty() {
            for run in &mut runs {
                run.again += "  # with the devices in Rust";
            }
        }
        Ok(Results::new(runs, false))
    }
}

impl Report {
    /// Whether no judge failed, and at least one passed.
    pub fn passed(&self) -> bool {
        self.0.verdict() == Verdict::Pass
    }

    /// The name of each judge that failed, once for each run that it failed in.
    pub fn failures(&self) -> Vec<&str> {
        let all = self.0.runs.iter().flat_map(|run| run.judgements()).map(|(_, judgement)| judgement);
        all.filter(|judgement| judgement.verdict == Verdict::Fail).map(|judgement| judgement.name.as_str()).collect()
    }

    /// Everything, as `mqrig run --json` prints it.
    pub fn to_json(&self) -> String {
        report::json::results(&self.0).to_string()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for warning in &self.0.warnings {
            writeln!(out, "warning: {warning}")?;
        }
        write!(out, "{}", anstream::adapter::strip_str(&report::plain::results(&self.0)))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, out)
    }
}

/// As it displays, since `unwrap` and a test's `?` print this.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
