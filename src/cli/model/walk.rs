//! `mqrig model walk`.

use std::path::{Path, PathBuf};

use super::{ModelFlags, check_settings, step, up_to, warn_if_cut};
use crate::cli::flags::{Reporting, RunFlags};
use crate::cli::interrupt::Interrupt;
use crate::cli::{Ending, warn_all};
use crate::data::Files;
use crate::judge::{Outcome, Verdict};
use crate::lang::{Diagnostic, Duration, Result, command_line};
use crate::model::Automaton;
use crate::model::conform::{Bounds, Simulated, Walk};
use crate::scenario::{Purpose, Scenario};
use crate::{campaign, report};

/// Test a running system against a model on the fly, or step through the model by hand
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mqrig model walk model.yaml --scenario system.yaml --steps 2000\n  \
    mqrig model walk model.dot --save suite.json")]
pub(super) struct Options {
    /// The model
    file: PathBuf,
    /// Test this scenario's devices and services
    #[arg(long, value_name = "FILE", group = "system")]
    scenario: Option<PathBuf>,
    /// Test another model, which makes its choices at random
    #[arg(long, value_name = "MODEL", group = "system", conflicts_with_all = OF_A_RUN)]
    against: Option<PathBuf>,
    /// When stepping by hand, keep the steps as a suite
    #[arg(long, value_name = "SUITE", conflicts_with = "system")]
    save: Option<PathBuf>,
    /// Stop after this many inputs and observations
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = up_to(10_000_000))]
    steps: usize,
    /// Start the scenario at most this many times, to reach what only a fresh one can
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = up_to(1_000_000))]
    runs: usize,
    /// How long a silence counts as quiescence [default: the binding's, or 100ms]
    #[arg(long, value_name = "TIME", requires = "scenario", value_parser = quiescence)]
    quiescence: Option<Duration>,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    reading: ModelFlags,
    #[command(flatten)]
    reporting: Reporting,
}

const OF_A_RUN: [&str; 4] = ["faults", "trace", "broker", "runs"];

fn quiescence(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Duration>().map_err(|why| why.to_string())?;
    if length == Duration::ZERO { Err("it must be longer than zero".into()) } else { Ok(length) }
}

pub(super) fn run(options: Options) -> Result<Ending> {
    match (options.scenario.clone(), options.against.clone()) {
        (Some(scenario), _) => on_scenario(options, &scenario),
        (None, Some(other)) => on_model(options, &other),
        (None, None) if options.reporting.json => {
            Err(Diagnostic::new("there is no system to test").help("name one with `--scenario` or `--against`"))
        }
        (None, None) => {
            let (model, automaton) = options.reading.only(&options.file, &options.running.parameters.settings)?;
            warn_if_cut(&automaton);
            step::by_hand(&automaton, options.save.as_ref(), &model.inputs)?;
            Ok(Ending::NothingFailed)
        }
    }
}

fn on_model(mut options: Options, other: &Path) -> Result<Ending> {
    let (reading, settings) = (&options.reading, std::mem::take(&mut options.running.parameters.settings));
    let models = (reading.load(other, &settings)?, reading.load(&options.file, &settings)?);
    check_settings(&settings, [&models.0.params, &models.1.params])?;
    let (implementation, specification) = models.0.unfold_with(&models.1)?;
    implementation.require_whole()?;
    implementation.require_directions("a walk")?;
    specification.require_directions("a walk")?;
    let specification = reading.amend(specification)?;
    let seed = options.running.campaign(Vec::new())?.seed;
    let bounds = Bounds { seed, steps: options.steps, runs: options.steps };
    let walk = Walk::take(&specification, &mut Simulated::new(&implementation, &specification, seed), bounds)?;
    conclude(&specification, &walk, None, &options.reporting)
}

fn on_scenario(mut options: Options, file: &Path) -> Result<Ending> {
    let settings = &mut options.running.parameters.settings;
    let model = options.reading.load(&options.file, settings)?;
    let mut scenario = Scenario::load(file, settings, Purpose::Run, Files::default())?;
    check_settings(settings, [&model.params, &scenario.params])?;
    settings.retain(|setting| scenario.params.field(&setting.name).is_some());
    let mut binding = scenario.binding.clone().unwrap_or_default();
    binding.quiescence = options.quiescence.unwrap_or(binding.quiescence);
    let automaton = options.reading.amend(model.unfold(&binding.captures, &mut [])?)?;
    automaton.require_directions("a walk")?;
    let automaton = binding.bind(&automaton)?;
    campaign::walk::prepare(&mut scenario, &binding)?;
    scenario.inputs.extend(model.inputs);
    let campaign = options.running.campaign(vec![scenario])?;
    let bounds = Bounds { seed: campaign.seed, steps: options.steps, runs: options.runs };
    let interrupt = Interrupt::catch(campaign.stop.clone())?;
    let (walk, outcome) = campaign::walk::walk(&campaign, &binding, &automaton, bounds)?;
    Ok(interrupt.or(conclude(&automaton, &walk, outcome, &options.reporting)?))
}

fn conclude(automaton: &Automaton, walk: &Walk, outcome: Option<Outcome>, reporting: &Reporting) -> Result<Ending> {
    let (mut monitors, warnings) = outcome.map(|outcome| (outcome.monitors, outcome.warnings)).unwrap_or_default();
    monitors.retain(|monitor| monitor.verdict == Verdict::Fail);
    warn_all(&warnings);
    warn_if_cut(automaton);
    let verdict = match walk.failure {
        None if monitors.is_empty() && walk.inputs + walk.outputs == 0 => Verdict::Inconclusive,
        None if monitors.is_empty() => Verdict::Pass,
        _ => Verdict::Fail,
    };
    let again = command_line(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    reporting.print(
        || report::model::walk::json(automaton, walk, verdict, &monitors, &again),
        || report::model::walk::text(automaton, walk, verdict, &monitors, &again),
    )?;
    let is_incomplete = !warnings.is_empty() || automaton.cut.is_some() || walk.coverage.0.contains(&false);
    Ok(reporting.ending(verdict == Verdict::Fail, is_incomplete))
}
