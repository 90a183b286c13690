//! The loop that moves a run on: as fast as it can, at a set speed, or with outside programs, on the wall's clock or in
//! lockstep with them.

mod lockstep;

use std::net::SocketAddr;
use std::time::{Duration as Wall, Instant};

use super::clock::ProgramClock;
use super::outside::Outside;
use super::service::Services;
use super::{Listener, Pace, Speed};
use crate::engine::{Input, Observer, Run};
use crate::judge::{ClockKind, Outcome};
use crate::lang::{Duration, Moment, Result, Time};
use crate::mqtt::{End, Event, EventKind};
use crate::scenario::Scenario;

/// The longest single wait, and the shortest stall worth noting.
const POLL: Wall = Wall::from_millis(10);

/// What an outside program may need for an answer, however fast its own clock runs.
const ANSWER_TIME: Wall = Wall::from_millis(20);

/// The clock of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockPlan {
    /// No outside program takes part.
    Simulated,
    Wall,
    /// `lead` is how long the services take to be ready, if that is known. They start so much before the run's date.
    Rig {
        lead: Option<Duration>,
    },
}

impl ClockPlan {
    pub(crate) fn is_lockstep(self) -> bool {
        matches!(self, Self::Rig { .. })
    }

    fn lead(self) -> Option<Duration> {
        if let Self::Rig { lead } = self { lead } else { None }
    }
}

/// Decides when each instant of a run happens, and passes packets between the run and the outside.
pub(crate) struct Pacer<'s> {
    scenario: &'s Scenario,
    /// A port for guests, which outlasts the run.
    listener: Option<&'s Listener>,
    pace: Pace,
    /// How far the run has come, which between events is later than its last instant.
    clock: Time,
    /// The calendar at time zero. On the wall's clock, it is settled only when the run begins.
    origin: Moment,
    /// Opened when the run is first advanced, so that ports and programs are held no longer than needed.
    outside: Option<Outside<'s>>,
    has_begun: bool,
    plan: ClockPlan,
    seed: u64,
    /// Whether the rig has fallen behind the wall's clock at some time.
    has_stalled: bool,
    /// In lockstep, how long the programs had run for at time zero.
    start_up: Duration,
    /// In lockstep, whether all has been done up to the last limit.
    is_settled: bool,
    patience: lockstep::Patience,
}

/// The calendar at time zero, as far as it is known before the run.
fn origin_of(scenario: &Scenario, plan: ClockPlan) -> Moment {
    const HOUR: i64 = 3_600_000_000;
    match plan {
        _ if scenario.calendar.is_some() => scenario.origin(),
        ClockPlan::Wall => Moment::now(),
        // A program checks the gateway's certificate against its own calendar.
        ClockPlan::Rig { .. } if scenario.gateway.tls.is_some() => {
            Moment::from_unix_micros((Moment::now().unix_micros() / HOUR + 1) * HOUR)
        }
        _ => scenario.origin(),
    }
}

impl<'s> Pacer<'s> {
    pub(crate) fn new(
        scenario: &'s Scenario,
        plan: ClockPlan,
        seed: u64,
        speed: Speed,
        listener: Option<&'s Listener>,
    ) -> Self {
        Self {
            scenario,
            listener,
            pace: Pace::new(speed, Time::ZERO),
            clock: Time::ZERO,
            origin: origin_of(scenario, plan),
            outside: None,
            has_begun: false,
            plan,
            seed,
            has_stalled: false,
            start_up: Duration::ZERO,
            is_settled: true,
            patience: lockstep::Patience::default(),
        }
    }

    /// Outside programs then keep their own time, so the run cannot be paused, stepped or sped up.
    pub(crate) fn is_on_wall(&self) -> bool {
        self.plan == ClockPlan::Wall
    }

    pub(crate) fn has_stalled(&self) -> bool {
        self.has_stalled
    }

    /// Whether all has happened that will up to and including `time`.
    pub(crate) fn has_reached(&self, run: &Run, time: Time) -> bool {
        run.next_instant().is_none_or(|next| next > time && self.clock >= time && self.is_settled)
    }

    pub(crate) fn clock(&self) -> Time {
        self.clock
    }

    pub(crate) fn origin(&self) -> Moment {
        self.origin
    }

    pub(crate) fn speed(&self) -> Speed {
        self.pace.speed()
    }

    /// The shortest deadline that outside programs can be held to, if they run faster than life.
    pub(crate) fn resolution(&self) -> Option<Duration> {
        (self.is_on_wall() && self.speed() > Speed::Times(1.0)).then(|| self.pace.length_of(ANSWER_TIME))
    }

    /// Also the way to go on after a pause. On the wall's clock it does nothing.
    pub(crate) fn set_speed(&mut self, speed: Speed) {
        if !self.is_on_wall() {
            self.pace = Pace::new(speed, self.clock);
        }
    }

    /// Whether the clock has started, which it does once every service is ready.
    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Opens the ports. Returns where guests can connect, if anywhere.
    pub(crate) fn open(&mut self) -> Result<Option<SocketAddr>> {
        if self.outside.is_none() && !self.has_begun {
            let clock = match self.plan {
                ClockPlan::Rig { lead } => {
                    let date = self.origin.shifted(-(lead.unwrap_or_default().micros() as i64));
                    ProgramClock::of_rig(&self.scenario.services, self.seed, date)?
                }
                _ => ProgramClock::Wall(Instant::now()),
            };
            self.outside = Outside::open(self.listener, self.scenario, self.speed(), self.seed, clock)?;
        }
        Ok(self.address())
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.outside.as_ref()?.address
    }

    /// Closes the ports and stops the services.
    pub(crate) fn close(&mut self) {
        if let Some(outside) = &mut self.outside {
            outside.close(self.clock);
        }
    }

    /// Adds what became of the services.
    pub(crate) fn report(&self, outcome: &mut Outcome) {
        outcome.clock = Some(if self.is_on_wall() { ClockKind::Wall } else { ClockKind::Rig });
        if let Some(outside) = &self.outside {
            outcome.warnings.extend(outside.warnings());
            outcome.set_services(outside.services.reports());
        }
    }

    /// Runs the next instant, however far off it is. Not for a run on the wall's clock.
    pub(crate) fn step(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<()> {
        self.open()?;
        if self.plan.is_lockstep() {
            return self.step_in_lockstep(run, observer);
        }
        if !self.has_begun {
            self.begin(observer)?;
        }
        self.run_instant(run, observer)
    }

    fn begin(&mut self, observer: &mut dyn Observer) -> Result<()> {
        (self.has_begun, self.pace) = (true, Pace::new(self.speed(), Time::ZERO));
        observer.begin(self.origin)
    }

    fn run_instant(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<()> {
        run.step(observer)?;
        self.clock = self.clock.max(run.now());
        if self.outside.is_some() && run.next_instant().is_none() {
            self.close();
        }
        Ok(())
    }

    /// Serves outside clients for up to `wait`, with the clock standing still.
    pub(crate) fn idle(&mut self, run: &mut Run, wait: Wall, observer: &mut dyn Observer) -> Result<()> {
        if self.plan.is_lockstep() {
            let until = Instant::now() + wait;
            self.advance(run, self.clock, wait, observer)?;
            std::thread::sleep(until.saturating_duration_since(Instant::now()));
            return Ok(());
        }
        let inputs = self.exchange(run, wait)?;
        self.update_origin(run);
        match &mut self.outside {
            Some(Outside { services, .. }) if !self.has_begun => {
                run.receive(self.clock, inputs, &mut Starting { services, observer })
            }
            _ => run.receive(self.clock, inputs, observer),
        }
    }

    /// The time that services take to start must not put every later timestamp behind theirs.
    fn update_origin(&mut self, run: &mut Run) {
        if self.is_on_wall() && !self.has_begun && self.scenario.calendar.is_none() {
            self.origin = Moment::now();
            run.set_origin(self.origin);
        }
    }

    fn exchange(&mut self, run: &mut Run, wait: Wall) -> Result<Vec<Input>> {
        match &mut self.outside {
            Some(outside) => outside.exchange(run, wait, self.clock),
            None => {
                std::thread::sleep(wait);
                Ok(Vec::new())
            }
        }
    }

    /// Moves the run on at its pace, up to `limit`, and returns after about `budget` on the wall at most.
    pub(crate) fn advance(
        &mut self,
        run: &mut Run,
        limit: Time,
        budget: Wall,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let started = Instant::now();
        self.open()?;
        if self.plan.is_lockstep() {
            return self.advance_in_lockstep(run, limit, started + budget, observer);
        }
        while !self.has_begun {
            let is_ready = match &mut self.outside {
                Some(outside) => {
                    // The faults of 0 s are in force before any service starts.
                    run.receive(Time::ZERO, Vec::new(), observer)?;
                    while outside.carry_out(run)? {}
                    outside.services.start_all()?;
                    outside.is_ready(run)?
                }
                None => true,
            };
            if is_ready {
                self.update_origin(run);
                self.begin(observer)?;
            } else if started.elapsed() < budget {
                self.idle(run, POLL, observer)?;
            } else {
                return Ok(());
            }
        }
        while let Some(next) = run.next_instant().filter(|next| *next <= limit || self.clock < limit) {
            let wait = self.pace.wait_for(next.min(limit)).min(POLL);
            if self.is_on_wall() {
                self.follow_the_wall(run, wait.min(budget), limit, observer)?;
            } else if !wait.is_zero() {
                self.clock = self.clock.max(self.pace.reached().unwrap_or_default().min(next).min(limit));
                self.idle(run, wait, observer)?;
            } else if next <= limit {
                self.run_instant(run, observer)?;
            } else {
                self.clock = limit;
            }
            if started.elapsed() > budget {
                if wait.is_zero() && !self.is_on_wall() {
                    // A run that cannot keep up must not rush later to make up for it.
                    self.set_speed(self.speed());
                    self.idle(run, Wall::ZERO, observer)?;
                }
                break;
            }
        }
        Ok(())
    }

    /// Waits for packets, runs what has come due meanwhile, and takes the packets in at the time it is now.
    fn follow_the_wall(&mut self, run: &mut Run, wait: Wall, limit: Time, observer: &mut dyn Observer) -> Result<()> {
        let inputs = self.exchange(run, wait)?;
        let now = self.pace.reached().unwrap_or_default();
        let waited = self.pace.length_of(wait);
        if now - self.clock > waited + self.pace.length_of(POLL) && !self.scenario.is_bare_broker() {
            self.has_stalled = true;
            run.note_stall(self.clock + waited, now, observer)?;
        }
        self.clock = now.min(limit).max(self.clock);
        while run.next_instant().is_some_and(|next| next <= self.clock) {
            self.run_instant(run, observer)?;
        }
        run.receive(self.clock, inputs, observer)?;
        if let Some(outside) = &mut self.outside {
            for (request_id, answer) in outside.services.answers() {
                run.answer(self.clock, request_id, answer, observer)?;
            }
        }
        Ok(())
    }
}

/// While the run waits for the services to be ready, tells them what they have done, and passes each event on.
struct Starting<'a, 's> {
    services: &'a mut Services<'s>,
    observer: &'a mut dyn Observer,
}

impl Observer for Starting<'_, '_> {
    fn see(&mut self, event: &Event) -> Result<()> {
        match (event.kind, event.client.role.service()) {
            (EventKind::Connected { .. }, Some(service)) => self.services.note_connected(service),
            (EventKind::Message(End::Sent, message), Some(service)) if !message.body.is_request() => {
                self.services.note_sent(service, &message.body.topic);
            }
            _ => {}
        }
        self.observer.see(event)
    }
}
