//! One run of a campaign, with its pacer and its trace file.

use std::io::Write;
use std::time::Duration as Wall;

use super::{BrokerChoice, Campaign, RunSpec};
use crate::data::{Output, TraceHeader, TraceWriter};
use crate::engine::readings::Readings;
use crate::engine::{Observer, Run};
use crate::judge::Outcome;
use crate::lang::{Blame, Diagnostic, Duration, Moment, Result, Time};
use crate::live::{Embedded, Pacer, Remote, Speed};
use crate::mqtt::{Event, Memory, Router};
use crate::network::Fault;
use crate::scenario::Scenario;

/// The longest that a run goes on without checking whether it should stop.
const STOP_CHECK: Wall = Wall::from_millis(50);

/// A run with all that it needs to be played and to give its outcome.
pub(crate) struct Runner<'c> {
    campaign: &'c Campaign,
    pub(crate) scenario: &'c Scenario,
    pub(crate) run: Run<'c>,
    pub(crate) pacer: Pacer<'c>,
    records: RunRecords,
}

/// What is kept of the run's events.
struct RunRecords {
    trace: Option<Output>,
    /// The trace's header and first events, held until the clock starts, since only then is its calendar known.
    opening: Option<(TraceHeader, Vec<u8>)>,
    readings: Option<Readings>,
}

impl RunRecords {
    fn write_opening(&mut self, origin: Moment) -> Result<()> {
        let (Some(output), Some((header, events))) = (&mut self.trace, self.opening.take()) else { return Ok(()) };
        let header = TraceHeader { origin_us: origin.unix_micros(), ..header };
        let written = TraceWriter::new(&mut *output).header(&header).and_then(|()| output.write_all(&events));
        written.map_err(|error| output.failed(&error))
    }
}

/// Keeps the records, and passes each event on to the caller's own observer.
struct Observers<'a, 'o> {
    records: &'a mut RunRecords,
    other: Option<&'a mut (dyn Observer + 'o)>,
}

impl Observer for Observers<'_, '_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        if let Some(output) = &mut self.records.trace {
            let written = match &mut self.records.opening {
                Some((_, events)) => TraceWriter::new(events).event(event),
                None => TraceWriter::new(&mut *output).event(event),
            };
            written.map_err(|error| output.failed(&error))?;
        }
        if let Some(readings) = &mut self.records.readings {
            readings.note(event);
        }
        if let Some(other) = &mut self.other {
            other.see(event)?;
        }
        Ok(())
    }

    fn begin(&mut self, origin: Moment) -> Result<()> {
        self.records.write_opening(origin)
    }
}

impl<'c> Runner<'c> {
    pub(crate) fn start(campaign: &'c Campaign, number: usize, faults: Vec<Fault>) -> Result<Self> {
        Self::with_faults(&RunSpec::new(campaign, number, Vec::new()), faults)
    }

    /// `faults` are all that the run starts with.
    pub(super) fn with_faults(spec: &RunSpec<'c>, faults: Vec<Fault>) -> Result<Self> {
        let RunSpec { campaign, number, scenario, seed, .. } = *spec;
        let speed = campaign.speed_of(number);
        if speed == Speed::Max
            && let Some((step, _)) = scenario.asks().next()
        {
            return Err(step.error("`--speed max` cannot wait for this step's answer").help("give a number"));
        }
        let pacer = Pacer::new(scenario, speed, campaign.listener.as_ref());
        let trace = campaign.trace_of(number).map(|path| Output::create(&path, campaign.inputs())).transpose()?;
        let trace = if scenario.is_live() { trace.map(Output::keeping_a_part) } else { trace };
        let has_acknowledgements = scenario.is_open() || scenario.watches_acknowledgements();
        let header = || TraceHeader {
            scenario: scenario.name.clone(),
            seed,
            origin_us: pacer.origin().unix_micros(),
            params: scenario.params.clone(),
            faults: faults.iter().map(Fault::to_string).collect(),
            is_capture: false,
            has_acknowledgements,
            resolution_us: pacer.resolution().map(Duration::micros),
        };
        let opening = trace.is_some().then(|| (header(), Vec::new()));
        let router: Box<dyn Router> = match campaign.broker_of(scenario) {
            BrokerChoice::Memory => Box::new(Memory),
            BrokerChoice::Embedded => Box::new(Embedded::new(scenario.clients.len())?),
            BrokerChoice::Remote(address) => Box::new(Remote::connect(address, &scenario.watched_topics())?),
        };
        let mut run = Run::new(scenario, seed, pacer.origin(), faults, router)?;
        run.set_resolution(pacer.resolution().unwrap_or_default());
        if trace.is_some() {
            run.show_flags();
        }
        if trace.is_some() && has_acknowledgements {
            run.show_acknowledgements();
        }
        let records = RunRecords { trace, opening, readings: campaign.keeps_readings.then(|| Readings::new(scenario)) };
        Ok(Self { campaign, scenario, run, pacer, records })
    }

    pub(crate) fn readings(&self) -> Option<&Readings> {
        self.records.readings.as_ref()
    }

    /// As `Pacer::step`.
    pub(crate) fn step(&mut self, other: Option<&mut (dyn Observer + '_)>) -> Result<()> {
        self.pacer.step(&mut self.run, &mut Observers { records: &mut self.records, other })
    }

    /// As `Pacer::idle`.
    pub(crate) fn idle(&mut self, wait: Wall, other: Option<&mut (dyn Observer + '_)>) -> Result<()> {
        self.pacer.idle(&mut self.run, wait, &mut Observers { records: &mut self.records, other })
    }

    /// As `Pacer::advance`.
    pub(crate) fn advance(&mut self, limit: Time, budget: Wall, other: Option<&mut (dyn Observer + '_)>) -> Result<()> {
        self.pacer.advance(&mut self.run, limit, budget, &mut Observers { records: &mut self.records, other })
    }

    /// Runs every instant up to and including `until`.
    pub(crate) fn run_until(&mut self, until: Time, observer: &mut dyn Observer) -> Result<()> {
        while self.run.next_instant().is_some_and(|next| next <= until || self.pacer.clock() < until) {
            self.advance(until, Wall::from_secs(1), Some(observer))?;
        }
        Ok(())
    }

    /// Runs to the end, or until the campaign is stopped. After an error, the trace holds what led up to it.
    pub(crate) fn play(mut self, mut observer: Option<&mut dyn Observer>) -> Result<Outcome> {
        while self.run.next_instant().is_some() && !self.campaign.is_stopped() {
            if let Err(error) = self.advance(Time::NEVER, STOP_CHECK, observer.as_deref_mut()) {
                return Err(self.abandon(error));
            }
        }
        self.finish()
    }

    /// Keeps the trace of a run that `error` ended. If the rig failed before the run began, there is none.
    pub(crate) fn abandon(mut self, error: Diagnostic) -> Diagnostic {
        if error.blame() == Blame::Rig && !self.pacer.has_begun() {
            return error;
        }
        self.pacer.close();
        // The first error is the one to tell of.
        let _ = self.finish_trace(self.run.now(), false);
        error
    }

    fn finish_trace(&mut self, end: Time, is_whole: bool) -> Result<()> {
        self.records.write_opening(self.pacer.origin())?;
        let Some(mut output) = self.records.trace.take() else { return Ok(()) };
        TraceWriter::new(&mut output).end(end, is_whole).map_err(|error| output.failed(&error))?;
        output.finish()
    }

    pub(crate) fn finish(mut self) -> Result<Outcome> {
        self.pacer.close();
        let mut outcome = self.outcome();
        let failing = outcome.members.as_ref().map_or(&[][..], |members| &members.failing);
        outcome.plots =
            self.records.readings.take().map(|readings| readings.plots(self.scenario, failing)).unwrap_or_default();
        // Stopping is the only way for a bare broker to end.
        self.finish_trace(outcome.simulated, outcome.complete || self.scenario.is_bare_broker())?;
        Ok(outcome)
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let mut outcome = self.run.outcome();
        self.pacer.report(&mut outcome);
        Outcome {
            again: self.campaign.again(self.scenario, &outcome),
            simulated: if self.scenario.is_bare_broker() { self.pacer.clock() } else { outcome.simulated },
            ..outcome
        }
    }
}
