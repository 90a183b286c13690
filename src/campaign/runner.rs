//! One run of a campaign, with its pacer and its trace file.

use std::io::Write;
use std::time::{Duration as Wall, Instant};

use super::admission::Pass;
use super::repeat::Fingerprint;
use super::{BrokerChoice, Campaign, RunSpec};
use crate::data::{Output, TraceHeader, TraceWriter};
use crate::engine::readings::Readings;
use crate::engine::{Observer, Run};
use crate::judge::{ObservationKind, Outcome};
use crate::lang::{Blame, Diagnostic, Duration, Moment, Result, Time};
use crate::live::{ClockPlan, Embedded, Pacer, Remote};
use crate::mqtt::{ClientInfo, Event, EventKind, Memory, Message, Router};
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
    fingerprint: Option<Fingerprint>,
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

impl Observers<'_, '_> {
    #[inline(never)]
    fn record_and_pass_on(&mut self, event: &Event) -> Result<()> {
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
        if let Some(fingerprint) = &mut self.records.fingerprint {
            fingerprint.note(event);
        }
        self.other.as_mut().map_or(Ok(()), |other| other.see(event))
    }
}

impl Observer for Observers<'_, '_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        let RunRecords { trace, readings, fingerprint, .. } = &self.records;
        let is_reading = readings.is_some() && matches!(event.kind, EventKind::Shown { .. });
        if trace.is_some() || fingerprint.is_some() || is_reading {
            return self.record_and_pass_on(event);
        }
        self.other.as_mut().map_or(Ok(()), |other| other.see(event))
    }

    fn see_routed(&mut self, at: Time, sender: &ClientInfo, message: &Message) -> Result<()> {
        self.other.as_mut().map_or(Ok(()), |other| other.see_routed(at, sender, message))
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
        let plan = campaign.clocks.plan(scenario, seed);
        if plan == ClockPlan::Wall {
            scenario.check_on_wall(&faults)?;
        }
        let pacer = Pacer::new(scenario, plan, seed, campaign.speed_of(scenario, plan), campaign.listener.as_ref());
        let path = if spec.is_traced { campaign.trace_of(number) } else { None };
        let trace = path.map(|path| Output::create(&path, campaign.inputs())).transpose()?;
        let trace = if scenario.is_live() { trace.map(Output::keeping_a_part) } else { trace };
        let has_acknowledgements = scenario.records(ObservationKind::Acknowledged);
        let misses_attempts = plan == ClockPlan::Wall && faults.iter().any(Fault::closes_port);
        let has_all = |kind: &_| scenario.records(*kind) && !(misses_attempts && *kind == ObservationKind::Connecting);
        let header = || TraceHeader {
            scenario: scenario.name.clone(),
            seed,
            origin_us: pacer.origin().unix_micros(),
            params: scenario.params.clone(),
            faults: faults.iter().map(Fault::to_string).collect(),
            is_capture: false,
            has_acknowledgements,
            has_events: ObservationKind::OPTIONAL.into_iter().filter(has_all).map(|kind| kind.word().into()).collect(),
            resolution_us: pacer.resolution().map(Duration::micros),
        };
        let opening = trace.is_some().then(|| (header(), Vec::new()));
        let router: Box<dyn Router> = match campaign.broker_of(scenario) {
            BrokerChoice::Embedded => Box::new(Embedded::new(scenario.clients.len())?),
            _ => Box::new(Memory),
        };
        let mut run = Run::new(scenario, seed, pacer.origin(), faults, router)?;
        match campaign.broker_of(scenario) {
            BrokerChoice::Remote(address, left) => run.use_remote(Box::new(Remote::at(address, left, scenario)?)),
            BrokerChoice::Started => run.use_remote(Box::new(Remote::start(scenario)?)),
            BrokerChoice::Memory | BrokerChoice::Embedded => {}
        }
        run.set_resolution(pacer.resolution().unwrap_or_default());
        if plan.is_lockstep() {
            run.hold_instants();
        }
        let fingerprint = (spec.is_fingerprinted && plan.is_lockstep()).then(Fingerprint::default);
        if trace.is_some() || fingerprint.is_some() {
            run.show_flags();
            if has_acknowledgements {
                run.show_acknowledgements();
            }
        }
        let readings = campaign.keeps_readings.then(|| Readings::new(scenario));
        Ok(Self { campaign, scenario, run, pacer, records: RunRecords { trace, opening, readings, fingerprint } })
    }

    pub(super) fn take_fingerprint(&mut self) -> Option<Fingerprint> {
        self.records.fingerprint.take()
    }

    pub(crate) fn readings(&self) -> Option<&Readings> {
        self.records.readings.as_ref()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.campaign.is_stopped()
    }

    /// Adds a fault to the run as it goes. It acts no earlier than `from`, an instant that has not been run.
    pub(crate) fn add_fault(&mut self, fault: &Fault, from: Time) -> Result<()> {
        self.scenario.check_fault(fault)?;
        let late = || Diagnostic::new("that time has passed").help("`after` counts from the start of the run");
        self.run.faults_mut().add(fault.starting(from).ok_or_else(late)?);
        Ok(())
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
        while !self.pacer.has_reached(&self.run, until) {
            self.advance(until, Wall::from_secs(1), Some(observer))?;
        }
        Ok(())
    }

    /// Runs to the end, or until the campaign is stopped. After an error, the trace holds what led up to it.
    pub(crate) fn play(mut self, observer: Option<&mut dyn Observer>) -> Result<Outcome> {
        match self.run_to_end(observer, None, None) {
            Ok(()) => self.finish(),
            Err(error) => Err(self.abandon(error)),
        }
    }

    pub(super) fn run_to_end(
        &mut self,
        mut observer: Option<&mut dyn Observer>,
        mut pass: Option<&mut Pass>,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        while self.run.next_instant().is_some() && !self.campaign.is_stopped() && has_time() {
            let limit = observer.as_ref().map_or(Time::NEVER, |observer| observer.stops_at());
            if self.pacer.has_begun() && self.pacer.clock() >= limit {
                break;
            }
            self.advance(limit, STOP_CHECK, observer.as_deref_mut())?;
            if let Some(observer) = &mut observer {
                observer.look(&self.run);
            }
            if self.pacer.has_begun()
                && let Some(pass) = &mut pass
            {
                pass.note_begun();
            }
        }
        Ok(())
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
            clock_reason: if self.pacer.is_on_wall() { self.campaign.clocks.fallback(self.scenario) } else { None },
            simulated: if self.scenario.is_bare_broker() { self.pacer.clock() } else { outcome.simulated },
            ..outcome
        }
    }
}
