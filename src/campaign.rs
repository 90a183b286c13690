//! Runs as commands ask for them: which scenarios, with which seed, faults and broker, and where they are traced.

mod admission;
pub(crate) mod audit;
mod check;
mod clocks;
pub(crate) mod control;
pub(crate) mod draft;
mod execute;
pub(crate) mod export;
pub(crate) mod hunt;
pub(crate) mod margins;
mod repeat;
mod runner;
mod shard;
pub(crate) mod solve;
pub(crate) mod study;
pub(crate) mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::data::{BUILT_IN, is_yaml};
use crate::judge::Outcome;
use crate::lang::{Diagnostic, Duration, Result, command_line, suggest};
use crate::live::{Address, ClockPlan, LeftRetained, Listener, Speed};
use crate::network::Fault;
use crate::scenario::{ClockChoice, Purpose, Scenario, Selection, Setting};
use admission::Admission;
use clocks::Clocks;
use execute::Execution;

pub(crate) use check::check;
pub(crate) use execute::{FailureSource, RunSpec, Trial};
pub(crate) use runner::Runner;
pub(crate) use shard::Shard;

/// What carries the messages of a run.
#[derive(Clone)]
pub(crate) enum BrokerChoice {
    Memory,
    Embedded,
    Remote(Box<Address>, LeftRetained),
    /// The one that the scenario has a command for.
    Started,
}

impl BrokerChoice {
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Memory => "in memory".into(),
            Self::Embedded => "on rumqttd".into(),
            Self::Remote(address, _) => format!("on {address}"),
            Self::Started => "on its own broker".into(),
        }
    }
}

/// Independent runs, one for each scenario.
#[derive(Default)]
pub(crate) struct Campaign {
    pub(crate) scenarios: Vec<Scenario>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) seed: u64,
    pub(crate) faults: Vec<Fault>,
    /// Whether the scenarios' own faults are left out.
    pub(crate) no_faults: bool,
    /// With none, the scenario's own, or the embedded one wherever outside clients can connect, and otherwise memory.
    pub(crate) broker: Option<BrokerChoice>,
    pub(crate) clocks: Clocks,
    /// How often `run` repeats a run on the rig's clock, to compare them. With none, once if it fails.
    pub(crate) repeats: Option<u64>,
    /// With none, as fast as possible, unless a person is watching or the clock is the wall's.
    pub(crate) speed: Option<Speed>,
    /// When a person is watching, the port at which their own clients can connect to every run. Or else a service's
    /// port, which is to stay open between runs.
    pub(crate) listener: Option<Listener>,
    /// Whether the history of shown numbers is kept, for charts.
    pub(crate) keeps_readings: bool,
    /// A file, or for several scenarios a folder.
    pub(crate) trace: Option<PathBuf>,
    /// Setting this ends the runs where they are.
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) admission: Admission,
}

/// What is directly in a folder, in the order of its names.
fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.map_err(|error| Diagnostic::new(format!("cannot read `{}`: {error}", folder.display())))?;
    paths.sort();
    Ok(paths)
}

/// The files named, and those directly in the folders named, in the order of their names.
pub(crate) fn scenario_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut found = entries_of(path)?;
        let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        found.retain(|file| is_yaml(file) && !is_hidden(file) && !file.is_dir());
        if found.is_empty() {
            return Err(Diagnostic::new(format!("there is no `.yaml` file directly in `{}`", path.display())));
        }
        files.append(&mut found);
    }
    Ok(files)
}

pub(crate) fn load_all(paths: &[PathBuf], settings: &[Setting], selection: &Selection) -> Result<Vec<Scenario>> {
    let mut scenarios = Vec::new();
    for file in scenario_files(paths)? {
        scenarios.append(&mut Scenario::load_cases(&file, settings, selection, Purpose::Run)?);
    }
    let is_found =
        |name: &&String| scenarios.iter().flat_map(|scenario| &scenario.case).any(|case| Selection::fits(name, case));
    match selection.names.iter().find(|name| !is_found(name)) {
        Some(name) => {
            Err(Diagnostic::new(format!("there is no case `{name}`")).help("`mqrig run --list` names them all"))
        }
        None => Ok(scenarios),
    }
}

/// Refuses a `--set` that none of the scenarios has a parameter for.
pub(crate) fn check_settings(scenarios: &[Scenario], settings: &[Setting]) -> Result<()> {
    let mut known: Vec<_> = scenarios.iter().flat_map(|scenario| Setting::all_in(&scenario.params)).collect();
    known.sort_by(|a, b| a.name.cmp(&b.name));
    known.dedup_by(|a, b| a.name == b.name);
    check_settings_among(&known, settings)
}

/// Refuses a `--set` that names none of the `known` parameters.
pub(crate) fn check_settings_among(known: &[Setting], settings: &[Setting]) -> Result<()> {
    let names: Vec<_> = known.iter().map(|setting| &setting.name).collect();
    let Some(unknown) = settings.iter().find(|setting| !names.contains(&&setting.name)) else { return Ok(()) };
    let error = Diagnostic::new(format!("`--set` names `{}`, which is not a parameter", unknown.name));
    Err(error.help("declare it under `params:`").maybe_help(suggest(&unknown.name, names)))
}

fn check_speed_on_wall(scenario: &Scenario, speed: Speed) -> Result<()> {
    for service in &scenario.services {
        if speed == Speed::Max {
            let error = service.place.error("`--speed max` cannot wait for a service on the wall's clock");
            return Err(error.help("give a number, or `--clock rig`"));
        }
        if !service.takes_any_speed && speed != Speed::Times(1.0) {
            let error = service.place.error("this service's own timers would not follow `--speed`");
            return Err(error.help("give `--clock rig`, or add `any_speed: true` if it has none, or reads MQRIG_SPEED"));
        }
    }
    match scenario.asks().next() {
        Some((step, _)) if speed == Speed::Max => {
            Err(step.error("`--speed max` cannot wait for this step's answer").help("give a number"))
        }
        _ => Ok(()),
    }
}

impl Campaign {
    /// With every choice at its default.
    pub(crate) fn of(scenarios: Vec<Scenario>) -> Self {
        Self { scenarios, seed: 1, ..Self::default() }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Finds what is wrong before anything is run.
    pub(crate) fn check(&self) -> Result<()> {
        check_settings(&self.scenarios, &self.settings)?;
        for scenario in &self.scenarios {
            for fault in &self.faults {
                scenario.check_fault(fault).map_err(|error| error.in_file(&scenario.file))?;
            }
        }
        Ok(())
    }

    /// The faults that the `number`th run starts with.
    pub(crate) fn faults_of(&self, number: usize) -> Vec<Fault> {
        self.faults_for(&self.scenarios[number])
    }

    fn faults_for(&self, scenario: &Scenario) -> Vec<Fault> {
        let own = if self.no_faults { &[][..] } else { &scenario.faults };
        [own, &self.faults].concat()
    }

    /// Sets the speed, unless programs on the wall's clock have not agreed to it.
    pub(crate) fn at_speed(self, speed: Option<Speed>) -> Result<Self> {
        for scenario in self.scenarios.iter().filter(|scenario| self.is_on_wall(scenario)) {
            speed.map_or(Ok(()), |speed| check_speed_on_wall(scenario, speed))?;
        }
        Ok(Self { speed, ..self })
    }

    /// When a person is watching, all the scenarios together take about a minute, and each at least five seconds.
    fn speed_of(&self, scenario: &Scenario, plan: ClockPlan) -> Speed {
        let share = Duration::from_secs((60 / self.scenarios.len() as u64).max(5));
        match self.speed {
            Some(speed) if plan != ClockPlan::Wall || check_speed_on_wall(scenario, speed).is_ok() => speed,
            _ if plan == ClockPlan::Wall => Speed::Times(1.0),
            _ if self.listener.is_some() => Speed::to_fit(scenario.expected_length(), share),
            _ => Speed::Max,
        }
    }

    pub(crate) fn broker_of(&self, scenario: &Scenario) -> &BrokerChoice {
        self.broker.as_ref().unwrap_or(if scenario.broker.program.is_some() {
            &BrokerChoice::Started
        } else if scenario.is_live() || self.listener.is_some() {
            &BrokerChoice::Embedded
        } else {
            &BrokerChoice::Memory
        })
    }

    /// The files that the scenarios were read from.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> + Clone {
        self.scenarios.iter().flat_map(|scenario| &scenario.inputs).map(PathBuf::as_path)
    }

    /// The command that repeats a run.
    fn again(&self, scenario: &Scenario, outcome: &Outcome) -> String {
        let file = &scenario.file;
        let mut words: Vec<String> = match file {
            _ if file.starts_with(BUILT_IN) => vec!["watch".into(), "--speed".into(), "max".into()],
            _ if file.starts_with('-') => vec!["run".into(), format!("./{file}")],
            _ => vec!["run".into(), file.clone()],
        };
        let mut flag = |name: &str, value: &dyn std::fmt::Display| words.extend([name.into(), value.to_string()]);
        if let Some(case) = &scenario.case {
            flag("--case", case);
        }
        flag("--seed", &outcome.seed);
        let is_on_wall = self.is_on_wall(scenario);
        let clock = if is_on_wall { ClockChoice::Wall } else { self.clocks.choice_for(scenario) };
        if scenario.is_live() && clock != scenario.clock {
            flag("--clock", &clock);
        }
        if let Some(speed @ Speed::Times(times)) = self.speed
            && is_on_wall
            && check_speed_on_wall(scenario, speed).is_ok()
        {
            flag("--speed", &times);
        }
        match &self.broker {
            Some(BrokerChoice::Memory) if scenario.broker.program.is_some() => flag("--broker", &"memory"),
            Some(BrokerChoice::Embedded) if scenario.broker.program.is_some() => flag("--broker", &"embedded"),
            _ => {}
        }
        if let Some(BrokerChoice::Remote(address, _)) = &self.broker {
            flag("--broker", address);
            if let Some(path) = &address.trust.authority {
                flag("--broker-ca", &path.display());
            }
            if let Some((certificate, key)) = &address.trust.identity {
                flag("--broker-cert", &certificate.display());
                flag("--broker-key", &key.display());
            }
        }
        let settings = self.settings.iter().filter(|setting| scenario.params.field(&setting.name).is_some());
        words.extend(settings.flat_map(Setting::flag));
        let faults: Vec<String> = outcome.faults.iter().map(|(fault, _)| fault.clone()).collect();
        let own: Vec<String> = scenario.faults.iter().map(Fault::to_string).collect();
        if !faults.starts_with(&own) {
            words.push("--no-faults".into());
        }
        let added = faults.strip_prefix(&own[..]).unwrap_or(&faults);
        words.extend(added.iter().flat_map(|fault| ["--fault".into(), fault.clone()]));
        command_line(words)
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

    /// `count` seeds, from the campaign's own up.
    fn seeds(&self, count: u64) -> impl Iterator<Item = u64> {
        (0..count).map(|later| self.seed.wrapping_add(later))
    }

    /// Runs a shard of each scenario on each of `seeds` seeds, on `jobs` threads.
    pub(crate) fn run(
        &self,
        seeds: u64,
        shard: Shard,
        jobs: Option<usize>,
        progress: &(dyn Fn() + Sync),
    ) -> Result<Vec<Outcome>> {
        let all = (0..self.scenarios.len()).flat_map(|number| self.seeds(seeds).map(move |seed| (number, seed)));
        let own: Vec<(usize, u64)> = all.enumerate().filter(|(at, _)| shard.takes(*at)).map(|(_, run)| run).collect();
        let pool = self.pool(jobs, own.len())?;
        let run = |(number, seed)| {
            let outcome = match (RunSpec { seed, ..RunSpec::new(self, number, Vec::new()) }).execute_and_repeat()? {
                Execution::Crashed(error) | Execution::Aborted(error) if seeds > 1 => {
                    return Err(error.context(format_args!("with `--seed {seed}`")));
                }
                execution => execution.outcome()?,
            };
            progress();
            Ok(outcome)
        };
        let is_wanted = |(_, seed): &(usize, u64)| *seed == self.seed || !self.is_stopped();
        // Collected in two steps, so that the error reported is the first scenario's whatever finished first.
        let outcomes: Vec<Result<Outcome>> =
            pool.install(|| own.into_par_iter().with_max_len(1).filter(is_wanted).map(run).collect());
        outcomes.into_iter().collect()
    }
}
