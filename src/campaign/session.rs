//! One run of a campaign, with its trace file and the command that repeats it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Broker, Campaign};
use crate::diagnostic::{Blame, Diagnostic, Result};
use crate::engine::{Bus, Memory, Observer, Pace, Run, Speed};
use crate::fault::Fault;
use crate::files::BUILT_IN;
use crate::live::Embedded;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::scenario::{Scenario, Setting};
use crate::text::command_line;
use crate::time::Time;
use crate::trace::{Event, Header, Writer};

pub(crate) struct Session<'c> {
    campaign: &'c Campaign,
    pub(crate) scenario: &'c Scenario,
    pub(crate) run: Run<'c>,
    trace: Option<Output>,
}

struct Watchers<'w, 'o> {
    trace: Option<&'w mut Output>,
    other: Option<&'w mut (dyn Observer + 'o)>,
}

impl Observer for Watchers<'_, '_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        if let Some(output) = &mut self.trace {
            Writer::new(&mut *output).event(event).map_err(|error| output.failed(&error))?;
        }
        self.other.as_mut().map_or(Ok(()), |other| other.see(event))
    }
}

impl<'c> Session<'c> {
    pub(crate) fn start(campaign: &'c Campaign, number: usize, faults: Vec<Fault>) -> Result<Self> {
        let scenario = &campaign.scenarios[number];
        let inputs = campaign.scenarios.iter().flat_map(|scenario| &scenario.inputs).map(|path| path.as_path());
        let mut trace = campaign.trace_of(number).map(|path| Output::create(&path, inputs)).transpose()?;
        if let Some(output) = &mut trace {
            let header = Header {
                scenario: scenario.name.clone(),
                seed: campaign.seed,
                origin_us: scenario.origin().unix_micros(),
                params: scenario.params.clone(),
                faults: faults.iter().map(Fault::to_string).collect(),
            };
            Writer::new(&mut *output).header(&header).map_err(|error| output.failed(&error))?;
        }
        let bus: Box<dyn Bus> = match campaign.broker {
            Broker::Memory => Box::new(Memory::default()),
            Broker::Embedded => Box::new(Embedded::new(scenario.clients.len())),
        };
        Ok(Self { campaign, scenario, run: Run::new(scenario, campaign.seed, faults, bus)?, trace })
    }

    pub(crate) fn step(&mut self, observer: Option<&mut (dyn Observer + '_)>) -> Result<()> {
        self.run.step(&mut Watchers { trace: self.trace.as_mut(), other: observer })
    }

    /// Runs every instant up to and including `until`.
    pub(crate) fn run_until(&mut self, until: Time, observer: &mut dyn Observer) -> Result<()> {
        while self.run.next_instant().is_some_and(|next| next <= until) {
            self.step(Some(observer))?;
        }
        Ok(())
    }

    /// Runs to the end, or until `stop` is set. After an error, the trace holds what led up to it.
    pub(crate) fn play(
        mut self,
        speed: Speed,
        stop: &AtomicBool,
        mut observer: Option<&mut dyn Observer>,
    ) -> Result<Outcome> {
        const LONGEST_SLEEP: std::time::Duration = std::time::Duration::from_millis(50);
        let pace = Pace::new(speed, Time::ZERO);
        while let Some(next) = self.run.next_instant().filter(|_| !stop.load(Ordering::Relaxed)) {
            let wait = pace.wait_for(next);
            if !wait.is_zero() {
                std::thread::sleep(wait.min(LONGEST_SLEEP));
            } else if let Err(error) = self.step(observer.as_deref_mut()) {
                return Err(self.abandon(error));
            }
        }
        self.finish()
    }

    /// Keeps the trace of a run that `error` ended, unless it is the rig that failed.
    pub(crate) fn abandon(self, error: Diagnostic) -> Diagnostic {
        match error.blame() {
            Blame::Input => self.finish().err().unwrap_or(error),
            Blame::Rig => error,
        }
    }

    pub(crate) fn finish(mut self) -> Result<Outcome> {
        let outcome = self.outcome();
        if let Some(mut output) = self.trace.take() {
            Writer::new(&mut output).end(outcome.simulated, outcome.complete).map_err(|error| output.failed(&error))?;
            output.finish()?;
        }
        Ok(outcome)
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let outcome = self.run.outcome();
        Outcome { again: self.again(&outcome), ..outcome }
    }

    fn again(&self, outcome: &Outcome) -> String {
        let file = &self.scenario.file;
        let mut words: Vec<String> = match file {
            _ if file.starts_with(BUILT_IN) => vec!["watch".into(), "--speed".into(), "max".into()],
            _ if file.starts_with('-') => vec!["run".into(), format!("./{file}")],
            _ => vec!["run".into(), file.clone()],
        };
        words.extend(["--seed".into(), outcome.seed.to_string()]);
        let settings =
            self.campaign.settings.iter().filter(|setting| self.scenario.params.field(&setting.name).is_some());
        words.extend(settings.flat_map(Setting::flag));
        let faults: Vec<String> = outcome.faults.iter().map(|(fault, _)| fault.clone()).collect();
        let own: Vec<String> = self.scenario.faults.iter().map(Fault::to_string).collect();
        let added = faults.strip_prefix(&own[..]).unwrap_or_else(|| {
            words.push("--no-faults".into());
            &faults
        });
        words.extend(added.iter().flat_map(|fault| ["--fault".into(), fault.clone()]));
        command_line(words)
    }
}
