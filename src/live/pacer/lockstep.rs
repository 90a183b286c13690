//! Moves a run on in step with programs that are on the rig's clock.
//!
//! The rig does one thing at a time, and waits after each until the programs are idle. When nothing is left to do at
//! an instant, the clock jumps to the next at which a device, a judge or a program has something due.

use std::time::{Duration as Wall, Instant};

use super::{ClockPlan, POLL, Pacer, Starting};
use crate::engine::{Observer, Run};
use crate::lang::{Diagnostic, Duration, ErrorKind, Result, Time};
use crate::live::clock::Activity;
use crate::live::outside::Outside;
use crate::live::{Pace, Speed};

/// For how long the clock stands still for a peer outside it.
const WAIT_FOR_PEER: Wall = Wall::from_secs(2);
/// For how long it stands still for work that no one process accounts for, such as a loop that starts others.
const WAIT_FOR_WORK: Wall = Wall::from_secs(20);
/// How often a long wait is checked for being a busy loop.
const CHECK_EVERY: Wall = Wall::from_millis(20);
/// While time flows, it does so in steps of about this length. A stall of the rig's counts for no more than `POLL`.
const FLOW: Wall = Wall::from_micros(500);

const FLOWED: &str = "time then passed at the wall's speed, so the run may not repeat exactly";
/// How often each service may try to connect at one instant, before time flows.
const MOST_ATTEMPTS: usize = 1000;

/// How long the rig has waited at this instant.
#[derive(Default)]
pub(super) struct Patience {
    /// How many looks in a row have found the programs awake.
    looks: u32,
    /// How often they have tried to connect.
    attempts: usize,
    waited: Wall,
    waited_outside: Wall,
    checked: Wall,
    /// Once it has run out, time flows at the wall's speed until the programs come to rest.
    has_run_out: bool,
    last_flow: Option<Instant>,
}

/// How far the work of one instant has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Settling {
    Done,
    /// The caller's time is up.
    Unfinished,
    /// The programs do not come to rest, and time must pass all the same.
    Restless,
}

/// One thing that the rig can do at an instant. It says whether there was anything to do.
type Turn<'s> = fn(&mut Pacer<'s>, &mut Run, &mut dyn Observer) -> Result<bool>;

impl Patience {
    /// Most answers take microseconds, and a start takes seconds.
    fn let_them_work(&mut self) {
        self.looks += 1;
        if self.looks < 20 {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Wall::from_micros(u64::from(self.looks)).min(FLOW));
        }
    }
}

impl<'s> Pacer<'s> {
    fn programs(&mut self) -> &mut Outside<'s> {
        self.outside.as_mut().expect("a run on the rig's clock has an outside")
    }

    /// As `advance`.
    pub(super) fn advance_in_lockstep(
        &mut self,
        run: &mut Run,
        limit: Time,
        until: Instant,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        // A guest may have sent something meanwhile.
        self.programs().rig_clock().disturb();
        self.is_settled = false;
        while run.next_instant().is_some() {
            let settling = self.settle(run, until, observer)?;
            if settling == Settling::Unfinished {
                return Ok(());
            }
            if run.next_instant().is_none() {
                self.programs().rig_clock().audit()?;
                self.close();
            } else if !self.has_begun {
                self.move_while_starting(settling);
            } else if self.clock >= limit && !run.is_instant_open() {
                break;
            } else {
                self.move_on(run, limit, settling, observer)?;
            }
            if Instant::now() > until && run.next_instant().is_some() {
                return Ok(());
            }
        }
        self.is_settled = true;
        Ok(())
    }

    /// As `step`. If the programs take long over it, it returns before they have finished.
    pub(super) fn step_in_lockstep(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<()> {
        let limit = if self.has_begun && self.is_settled { self.next_stop(run) } else { self.clock };
        let speed = self.speed();
        self.set_speed(Speed::Max);
        let stepped = self.advance_in_lockstep(run, limit, Instant::now() + 10 * POLL, observer);
        self.set_speed(speed);
        stepped
    }

    /// When something is next due, for the engine or for a program.
    fn next_stop(&mut self, run: &Run) -> Time {
        let programs = self.programs().next_deadline().map(|due| Time::ZERO + due.saturating_sub(self.start_up));
        programs.into_iter().chain(run.next_instant()).min().unwrap_or(Time::NEVER)
    }

    /// How far the clock may move in one go.
    fn reach(&mut self, settling: Settling) -> Duration {
        if settling == Settling::Done {
            self.patience = Patience::default();
            self.programs().rig_clock().note_jump();
            return Duration::LONGEST;
        }
        std::thread::sleep(FLOW);
        let flowed = self.patience.last_flow.replace(Instant::now()).map_or(FLOW, |last| last.elapsed());
        Duration::from_micros(flowed.min(POLL).as_micros() as u64)
    }

    /// The programs' time passes while they start. The run's does not.
    fn move_while_starting(&mut self, settling: Settling) {
        let now = self.programs().rig_clock().now();
        let (furthest, lead) = (now + self.reach(settling), self.plan.lead().filter(|lead| *lead > now));
        let next = self.programs().next_deadline().into_iter().chain(lead).fold(furthest, Duration::min);
        self.programs().rig_clock().move_to(next);
    }

    fn move_on(&mut self, run: &mut Run, limit: Time, settling: Settling, observer: &mut dyn Observer) -> Result<()> {
        let mut next = self.next_stop(run).min(limit).min(self.clock + self.reach(settling));
        let wait = self.pace.wait_for(next);
        if !wait.is_zero() {
            std::thread::sleep(wait.min(POLL));
            next = next.min(self.pace.reached().unwrap_or_default());
            self.programs().rig_clock().disturb();
        } else if self.speed() != Speed::Max && self.pace.reached() > Some(next + self.pace.length_of(10 * POLL)) {
            // A run that cannot keep up must not rush later to make up for it.
            self.pace = Pace::new(self.speed(), next);
        }
        self.clock = self.clock.max(next);
        let time = self.start_up + self.clock.elapsed();
        self.programs().rig_clock().move_to(time);
        if run.next_instant().is_some_and(|instant| instant <= self.clock) {
            run.step(observer)?;
        }
        Ok(())
    }

    /// Does all that can be done without moving the clock.
    fn settle(&mut self, run: &mut Run, until: Instant, observer: &mut dyn Observer) -> Result<Settling> {
        // Judges come last, so that an answer exactly at a deadline is in time.
        let turns: [Turn<'s>; 8] = [
            Self::carry_out_effects,
            |pacer, _, _| Ok(pacer.programs().trickle()),
            Self::take_inputs,
            |pacer, _, _| Ok(pacer.programs().rig_clock().wake_next()),
            Self::take_answers,
            Self::watch_services,
            Self::begin_if_ready,
            |_, run, observer| run.conclude_instant(observer),
        ];
        let mut last = Instant::now();
        loop {
            let activity = self.programs().look()?;
            let now = Instant::now();
            self.spend_patience(activity, now - std::mem::replace(&mut last, now))?;
            let is_restless = self.patience.has_run_out;
            if activity == Activity::Idle || is_restless {
                let mut has_acted = false;
                for turn in turns {
                    if is_restless || !has_acted {
                        has_acted |= turn(self, run, observer)?;
                    }
                }
                if activity == Activity::Idle && !has_acted || run.next_instant().is_none() {
                    return Ok(Settling::Done);
                }
                if is_restless {
                    return Ok(Settling::Restless);
                }
                self.patience.looks = 0;
            }
            if now > until {
                return Ok(Settling::Unfinished);
            }
            if self.programs().rig_clock().is_disturbed() {
                self.patience.let_them_work();
            }
        }
    }

    fn spend_patience(&mut self, activity: Activity, spent: Wall) -> Result<()> {
        let Self { outside: Some(outside), patience, .. } = self else { return Ok(()) };
        patience.waited += spent;
        patience.waited_outside += if activity == Activity::WaitingOutside { spent } else { Wall::ZERO };
        patience.has_run_out |= patience.waited_outside > WAIT_FOR_PEER;
        // It would keep the clock at one instant for as long as it is turned away.
        let attempts = patience.attempts + outside.rig_clock().refused();
        if !patience.has_run_out && attempts > MOST_ATTEMPTS * self.scenario.services.len().max(1) {
            patience.has_run_out = true;
            outside.rig_clock().warn("a program connects again and again with no pause".into(), FLOWED);
        }
        if patience.has_run_out || patience.waited > patience.checked + CHECK_EVERY {
            patience.checked = patience.waited;
            patience.has_run_out |= outside.rig_clock().find_busy_loop()?;
        }
        if !patience.has_run_out && patience.waited > WAIT_FOR_WORK {
            patience.has_run_out = true;
            let message = format!("the programs stayed busy for {} s at one instant", WAIT_FOR_WORK.as_secs());
            outside.rig_clock().warn(message, FLOWED);
        }
        Ok(())
    }

    fn carry_out_effects(&mut self, run: &mut Run, _: &mut dyn Observer) -> Result<bool> {
        self.programs().carry_out(run)
    }

    fn take_inputs(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<bool> {
        let inputs = self.programs().take_inputs()?;
        let has_inputs = !inputs.is_empty();
        self.patience.attempts += inputs.iter().filter(|input| input.is_attempt_to_connect()).count();
        let was_open = run.is_instant_open();
        if self.has_begun {
            run.receive(self.clock, inputs, observer)?;
        } else {
            run.receive(Time::ZERO, inputs, &mut Starting { services: &mut self.programs().services, observer })?;
        }
        Ok(has_inputs || run.has_side_effects() || run.is_instant_open() != was_open)
    }

    fn take_answers(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<bool> {
        let answers = self.programs().services.answers();
        let has_answers = !answers.is_empty();
        for (request_id, answer) in answers {
            self.programs().rig_clock().disturb();
            run.answer(self.clock, request_id, answer, observer)?;
        }
        Ok(has_answers)
    }

    fn watch_services(&mut self, _: &mut Run, _: &mut dyn Observer) -> Result<bool> {
        let now = self.clock;
        let has_ended = self.has_begun && self.programs().services.watch(now);
        if has_ended {
            self.programs().rig_clock().disturb();
        }
        Ok(self.programs().end_silent_connections() || has_ended)
    }

    /// Starts the next program that is to start, or else the run.
    fn begin_if_ready(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<bool> {
        if self.has_begun {
            return Ok(false);
        }
        if self.programs().services.start_next()? {
            (self.patience.waited, self.patience.checked) = (Wall::ZERO, Wall::ZERO);
            return Ok(true);
        }
        if !self.programs().is_ready(run)? {
            return Ok(false);
        }
        let start_up = self.programs().rig_clock().now();
        match self.plan {
            ClockPlan::Rig { lead: Some(lead) } if start_up < lead => return Ok(false),
            ClockPlan::Rig { lead: None } if start_up > Duration::ZERO && self.scenario.calendar.is_some() => {
                let error =
                    Diagnostic::rig(format!("the services took {start_up} to start, which put the calendar off"));
                return Err(error.of_kind(ErrorKind::SlowStart(start_up)));
            }
            _ => {}
        }
        let late = start_up.saturating_sub(self.plan.lead().unwrap_or_default());
        if late > Duration::ZERO && self.scenario.calendar.is_some() {
            let message = format!("the run began {late} after the date in `calendar:`");
            self.programs().rig_clock().warn(message, "the services took longer to start than they had before");
        }
        (self.start_up, self.origin) = (start_up, self.origin + late);
        run.set_origin(self.origin);
        self.begin(observer)?;
        run.step(observer)?;
        Ok(true)
    }
}
