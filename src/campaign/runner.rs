//! One run of a campaign, with its clock, its trace file and whatever is outside it.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration as Wall, Instant};

use super::{BrokerChoice, Campaign};
use crate::data::output::Output;
use crate::data::trace::{Header, Writer};
use crate::engine::packet::{LineId, Up};
use crate::engine::readings::Readings;
use crate::engine::{Bus, Memory, Observer, Run};
use crate::judge::outcome::Outcome;
use crate::lang::{Blame, Diagnostic, Moment, Result, Time};
use crate::live::{Embedded, Outside, Pace, Remote, Speed, Waiting};
use crate::mqtt::Event;
use crate::network::Fault;
use crate::scenario::Scenario;

/// The longest that a runner waits without looking up, and the shortest stall worth noting.
const GLANCE: Wall = Wall::from_millis(10);

pub(crate) struct Runner<'c> {
    campaign: &'c Campaign,
    pub(crate) scenario: &'c Scenario,
    pub(crate) run: Run<'c>,
    keepers: Keepers,
    pace: Pace,
    /// How far the run has come, which between events is later than its last instant.
    clock: Time,
    /// Opened when the run is first advanced, so that ports and programs are held no longer than needed.
    outside: Option<Outside<'c>>,
    has_begun: bool,
    /// Whether the clock is the wall's.
    is_live: bool,
}

/// Those who keep a record of the run.
struct Keepers {
    trace: Option<Output>,
    /// The trace's header and first events, held until the clock starts, since only then is its calendar known.
    opening: Option<(Header, Vec<u8>)>,
    readings: Option<Readings>,
}

impl Keepers {
    fn write_opening(&mut self) -> Result<()> {
        let (Some(output), Some((header, events))) = (&mut self.trace, self.opening.take()) else { return Ok(()) };
        let written = Writer::new(&mut *output).header(&header).and_then(|()| output.write_all(&events));
        written.map_err(|error| output.failed(&error))
    }
}

struct Watchers<'w, 'o>(&'w mut Keepers, Option<&'w mut (dyn Observer + 'o)>);

impl Observer for Watchers<'_, '_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        if let Some(output) = &mut self.0.trace {
            let written = match &mut self.0.opening {
                Some((_, events)) => Writer::new(events).event(event),
                None => Writer::new(&mut *output).event(event),
            };
            written.map_err(|error| output.failed(&error))?;
        }
        self.0.readings.iter_mut().for_each(|readings| readings.note(event));
        self.1.as_mut().map_or(Ok(()), |other| other.see(event))
    }
}

type Onlooker<'a, 'o> = Option<&'a mut (dyn Observer + 'o)>;

impl<'c> Runner<'c> {
    pub(crate) fn start(campaign: &'c Campaign, number: usize, faults: Vec<Fault>) -> Result<Self> {
        Self::of(campaign, number, &campaign.scenarios[number], faults)
    }

    /// With `scenario` in place of the campaign's own.
    pub(crate) fn of(
        campaign: &'c Campaign,
        number: usize,
        scenario: &'c Scenario,
        faults: Vec<Fault>,
    ) -> Result<Self> {
        Self::seeded(campaign, number, scenario, faults, campaign.seed)
    }

    pub(super) fn seeded(
        campaign: &'c Campaign,
        number: usize,
        scenario: &'c Scenario,
        faults: Vec<Fault>,
        seed: u64,
    ) -> Result<Self> {
        if let Some((step, _)) = scenario.asks().next().filter(|_| campaign.speed_of(number) == Speed::Max) {
            return Err(step.error("`--speed max` cannot wait for this step's answer").help("give a number"));
        }
        let origin = if scenario.is_live() { Moment::now() } else { scenario.origin() };
        let trace = campaign.trace_of(number).map(|path| Output::create(&path, campaign.inputs())).transpose()?;
        let header = || Header {
            scenario: scenario.name.clone(),
            seed,
            origin_us: origin.unix_micros(),
            params: scenario.params.clone(),
            faults: faults.iter().map(Fault::to_string).collect(),
            is_capture: false,
        };
        let opening = trace.is_some().then(|| (header(), Vec::new()));
        let bus: Box<dyn Bus> = match campaign.broker_of(scenario) {
            BrokerChoice::Memory => Box::new(Memory),
            BrokerChoice::Embedded => Box::new(Embedded::new(scenario.clients.len())?),
            BrokerChoice::Remote(address) => Box::new(Remote::connect(address, &scenario.watched_topics())?),
        };
        Ok(Self {
            campaign,
            scenario,
            run: Run::new(scenario, seed, origin, faults, bus)?.telling_terms(trace.is_some()),
            keepers: Keepers { trace, opening, readings: campaign.keeps_readings.then(|| Readings::new(scenario)) },
            pace: Pace::new(campaign.speed_of(number), Time::ZERO),
            clock: Time::ZERO,
            outside: None,
            has_begun: false,
            is_live: scenario.is_live(),
        })
    }

    pub(crate) fn clock(&self) -> Time {
        self.clock
    }

    pub(crate) fn speed(&self) -> Speed {
        self.pace.speed()
    }

    /// Also the way to go on after a pause. Outside programs keep their own time, so with them it does nothing.
    pub(crate) fn set_speed(&mut self, speed: Speed) {
        if !self.is_live {
            self.pace = Pace::new(speed, self.clock);
        }
    }

    /// Whether the clock has started, which it does once every service is ready.
    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub(crate) fn readings(&self) -> Option<&Readings> {
        self.keepers.readings.as_ref()
    }

    /// Opens the ports and starts the services. Returns where undeclared clients can connect, if anywhere.
    pub(crate) fn open(&mut self) -> Result<Option<std::net::SocketAddr>> {
        if self.outside.is_none() && !self.has_begun {
            self.outside = Outside::open(self.campaign.listener.as_ref(), self.scenario, self.speed())?;
        }
        Ok(self.address())
    }

    pub(crate) fn address(&self) -> Option<std::net::SocketAddr> {
        self.outside.as_ref()?.address
    }

    /// Runs the next instant, however far off it is. Not for a run on the wall's clock.
    pub(crate) fn step(&mut self, observer: Onlooker) -> Result<()> {
        self.open()?;
        self.has_begun = true;
        self.keepers.write_opening()?;
        self.run_instant(observer)
    }

    fn run_instant(&mut self, observer: Onlooker) -> Result<()> {
        self.run.step(&mut Watchers(&mut self.keepers, observer))?;
        self.clock = self.clock.max(self.run.now());
        if let Some(outside) = self.outside.as_mut().filter(|_| self.run.next_instant().is_none()) {
            outside.close(self.clock);
        }
        Ok(())
    }

    /// Serves outside clients for up to `wait`, with the clock standing still.
    pub(crate) fn idle(&mut self, wait: Wall, observer: Onlooker) -> Result<()> {
        let packets = self.exchange(wait)?;
        self.keep_calendar();
        let awaited = self.outside.as_mut().filter(|_| !self.has_begun);
        self.run.hear(self.clock, packets, &mut Waiting(awaited, Watchers(&mut self.keepers, observer)))
    }

    /// The time that services take to start must not put every later timestamp behind theirs.
    fn keep_calendar(&mut self) {
        if self.is_live && !self.has_begun {
            let origin = Moment::now();
            self.run.set_origin(origin);
            self.keepers.opening.iter_mut().for_each(|(header, _)| header.origin_us = origin.unix_micros());
        }
    }

    fn exchange(&mut self, wait: Wall) -> Result<Vec<(LineId, Up)>> {
        match &mut self.outside {
            Some(outside) => outside.exchange(&mut self.run, wait, self.clock),
            None => {
                std::thread::sleep(wait);
                Ok(Vec::new())
            }
        }
    }

    /// Moves the run on at its pace, up to `limit`, and returns after about `budget` on the wall at most.
    pub(crate) fn advance(&mut self, limit: Time, budget: Wall, mut observer: Onlooker) -> Result<()> {
        let started = Instant::now();
        self.open()?;
        while !self.has_begun {
            if self.outside.as_mut().map_or(Ok(true), |outside| outside.is_ready(&self.run))? {
                self.keep_calendar();
                (self.has_begun, self.pace) = (true, Pace::new(self.speed(), Time::ZERO));
                self.keepers.write_opening()?;
            } else if started.elapsed() < budget {
                self.idle(GLANCE, observer.as_deref_mut())?;
            } else {
                return Ok(());
            }
        }
        while let Some(next) = self.run.next_instant().filter(|next| *next <= limit || self.clock < limit) {
            let wait = self.pace.wait_for(next.min(limit)).min(GLANCE);
            if self.is_live {
                self.follow_the_wall(wait, limit, observer.as_deref_mut())?;
            } else if !wait.is_zero() {
                self.clock = self.clock.max(self.pace.reached().unwrap_or_default().min(next).min(limit));
                self.idle(wait, observer.as_deref_mut())?;
            } else if next <= limit {
                self.run_instant(observer.as_deref_mut())?;
            } else {
                self.clock = limit;
            }
            if started.elapsed() > budget {
                if wait.is_zero() && !self.is_live {
                    // A run that cannot keep up must not rush later to make up for it.
                    self.set_speed(self.speed());
                    self.idle(Wall::ZERO, observer)?;
                }
                break;
            }
        }
        Ok(())
    }

    /// Waits for packets, runs what has come due meanwhile, and takes the packets in at the time it is now.
    fn follow_the_wall(&mut self, wait: Wall, limit: Time, mut observer: Onlooker) -> Result<()> {
        let packets = self.exchange(wait)?;
        let now = self.pace.reached().unwrap_or_default();
        let (waited, glance) = (self.pace.length_of(wait), self.pace.length_of(GLANCE));
        if now - self.clock > waited + glance && !self.scenario.is_bare_broker() {
            self.run.note_stall(self.clock + waited, now, &mut Watchers(&mut self.keepers, observer.as_deref_mut()))?;
        }
        self.clock = now.min(limit).max(self.clock);
        while self.run.next_instant().is_some_and(|next| next <= self.clock) {
            self.run_instant(observer.as_deref_mut())?;
        }
        let watchers = &mut Watchers(&mut self.keepers, observer);
        self.run.hear(self.clock, packets, watchers)?;
        let answers = self.outside.as_mut().map(Outside::answers).unwrap_or_default();
        answers
            .into_iter()
            .try_for_each(|(request_id, answer)| self.run.answer(self.clock, request_id, answer, watchers))
    }

    /// Runs every instant up to and including `until`.
    pub(crate) fn run_until(&mut self, until: Time, observer: &mut dyn Observer) -> Result<()> {
        while self.run.next_instant().is_some_and(|next| next <= until || self.clock < until) {
            self.advance(until, Wall::from_secs(1), Some(observer))?;
        }
        Ok(())
    }

    /// Runs to the end, or until `stop` is set. After an error, the trace holds what led up to it.
    pub(crate) fn play(mut self, stop: &AtomicBool, mut observer: Option<&mut dyn Observer>) -> Result<Outcome> {
        while self.run.next_instant().is_some() && !stop.load(Ordering::Relaxed) {
            if let Err(error) = self.advance(Time::NEVER, 5 * GLANCE, observer.as_deref_mut()) {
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
        self.outside.iter_mut().for_each(|outside| outside.close(self.clock));
        let mut outcome = self.outcome();
        let failing = outcome.members.as_ref().map_or(&[][..], |members| &members.failing);
        outcome.plots =
            self.keepers.readings.take().map(|readings| readings.plots(self.scenario, failing)).unwrap_or_default();
        self.keepers.write_opening()?;
        if let Some(mut output) = self.keepers.trace.take() {
            // Stopping is the only way for a bare broker to end.
            let is_whole = outcome.complete || self.scenario.is_bare_broker();
            Writer::new(&mut output).end(outcome.simulated, is_whole).map_err(|error| output.failed(&error))?;
            output.finish()?;
        }
        Ok(outcome)
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let mut outcome = self.run.outcome();
        outcome.warnings.extend(self.outside.iter().flat_map(Outside::warnings).cloned());
        outcome.set_services(self.outside.as_ref().map(Outside::reports).unwrap_or_default());
        Outcome {
            again: self.campaign.again(self.scenario, &outcome),
            simulated: if self.scenario.is_bare_broker() { self.clock } else { outcome.simulated },
            ..outcome
        }
    }
}
