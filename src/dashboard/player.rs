//! Plays a campaign's scenarios one after another, as the person at the keys directs.

use super::feed::Feed;
use crate::campaign::{Campaign, Runner};
use crate::judge::Outcome;
use crate::lang::{Diagnostic, Duration, Result, Time};
use crate::live::Speed;
use crate::network::Fault;

/// The run on the screen, and the changes that a person has made to it.
pub(super) struct Player<'c> {
    pub(super) campaign: &'c Campaign,
    /// The outcomes of the scenarios before the one being played.
    pub(super) earlier: Vec<Outcome>,
    pub(super) runner: Runner<'c>,
    pub(super) feed: Feed,
    /// The member that a person has gone to. Until then, it is the first to fail.
    pub(super) member: Option<usize>,
    pub(super) is_paused: bool,
    /// A speed that a person asked for, which then holds for every scenario.
    chosen_speed: Option<Speed>,
    /// Changes made by hand, which hold from the start of every later run.
    added: Vec<Fault>,
    removed: Vec<Fault>,
    /// For each fault of this run, the form in which it was given.
    given: Vec<Fault>,
}

impl<'c> Player<'c> {
    pub(super) fn new(campaign: &'c Campaign) -> Result<Self> {
        let given = campaign.faults_of(0);
        Ok(Self {
            campaign,
            earlier: Vec::new(),
            runner: Runner::start(campaign, 0, given.clone())?,
            feed: Feed::new(&campaign.scenarios[0]),
            member: None,
            is_paused: false,
            chosen_speed: None,
            added: Vec::new(),
            removed: Vec::new(),
            given,
        })
    }

    /// Begins a scenario, and returns the runner that it replaces.
    fn begin(&mut self, number: usize) -> Result<Runner<'c>> {
        let scenario = &self.campaign.scenarios[number];
        self.given = self.campaign.faults_of(number);
        self.given.retain(|fault| !self.removed.contains(fault));
        self.given.extend(self.added.iter().filter(|fault| scenario.check_fault(fault).is_ok()).cloned());
        let mut runner = Runner::start(self.campaign, number, self.given.clone())?;
        if let Some(speed) = self.chosen_speed {
            runner.pacer.set_speed(speed);
        }
        self.feed = Feed::new(scenario);
        self.member =
            self.member.filter(|member| scenario.roster.as_ref().is_some_and(|roster| *member < roster.count));
        self.is_paused &= !runner.pacer.is_on_wall();
        Ok(std::mem::replace(&mut self.runner, runner))
    }

    /// The member that is shown, where there are members.
    pub(super) fn shown_member(&self, failing: &[usize]) -> Option<usize> {
        self.runner.scenario.roster.as_ref().map(|_| self.member.or(failing.first().copied()).unwrap_or(0))
    }

    /// Goes to the next or the last member that has failed, or while none has to a neighbour.
    pub(super) fn next_member(&mut self, is_forward: bool) {
        let failing = self.runner.run.monitors().members().map(|members| members.failing).unwrap_or_default();
        let (Some(now), Some(roster)) = (self.shown_member(&failing), &self.runner.scenario.roster) else { return };
        let step = |at: usize, count: usize| (at + if is_forward { 1 } else { count - 1 }) % count;
        self.member = Some(match failing.iter().position(|member| *member == now) {
            Some(at) => failing[step(at, failing.len())],
            None => failing.first().copied().unwrap_or(step(now, roster.count)),
        });
    }

    pub(super) fn restart(&mut self) -> Result<()> {
        self.earlier.clear();
        self.begin(0)?;
        Ok(())
    }

    pub(super) fn is_finished(&self) -> bool {
        self.runner.run.next_instant().is_none() && self.earlier.len() + 1 == self.campaign.scenarios.len()
    }

    /// When something next happens, moving on to the next scenario if this one is over.
    fn next_instant(&mut self) -> Result<Option<Time>> {
        if self.runner.run.next_instant().is_none() && !self.is_finished() {
            let finished = self.begin(self.earlier.len() + 1)?;
            self.earlier.push(finished.finish()?);
        }
        Ok(self.runner.run.next_instant())
    }

    /// Runs what is due and serves outside clients, for about `budget`.
    pub(super) fn play(&mut self, budget: std::time::Duration) -> Result<()> {
        let played = if self.is_paused || self.next_instant()?.is_none() {
            self.runner.idle(budget, Some(&mut self.feed))
        } else {
            self.runner.advance(Time::NEVER, budget, Some(&mut self.feed))
        };
        self.recover_from(played)
    }

    /// Begins the scenario again if its clock has to change.
    fn recover_from(&mut self, played: Result<()>) -> Result<()> {
        match played {
            Err(error) if self.campaign.adapts_to(&error, self.runner.scenario, self.campaign.seed) => {
                self.begin(self.earlier.len()).map(drop)
            }
            played => played,
        }
    }

    /// Pauses, and runs on to the next instant at which there is something to see.
    pub(super) fn step(&mut self) -> Result<()> {
        const MOST_QUIET_INSTANTS: usize = 10_000;
        const LONGEST: std::time::Duration = std::time::Duration::from_secs(1);
        let started = std::time::Instant::now();
        for _ in 0..MOST_QUIET_INSTANTS {
            if self.next_instant()?.is_none() || self.runner.pacer.is_on_wall() {
                break;
            }
            self.is_paused = true;
            let seen = self.feed.events;
            let stepped = self.runner.step(Some(&mut self.feed));
            self.recover_from(stepped)?;
            if self.feed.events != seen || self.runner.scenario.is_live() && started.elapsed() > LONGEST {
                break;
            }
        }
        Ok(())
    }

    /// Programs on the wall's clock cannot be paused.
    pub(super) fn toggle_pause(&mut self) {
        self.is_paused = !self.is_paused && !self.runner.pacer.is_on_wall();
        self.runner.pacer.set_speed(self.runner.pacer.speed());
    }

    pub(super) fn change_speed(&mut self, faster: bool) {
        let now = self.runner.pacer.speed();
        let next =
            if faster { Speed::steps().find(|speed| *speed > now) } else { Speed::steps().rfind(|speed| *speed < now) };
        self.chosen_speed = Some(next.unwrap_or(now));
        self.runner.pacer.set_speed(next.unwrap_or(now));
    }

    /// An instant that has not been run and that nothing comes before, so that a change made from then on
    /// acts just as it will when the run is repeated.
    fn next_free_instant(&self) -> Time {
        let round = Time::ZERO + Duration::from_secs(self.runner.pacer.clock().micros() / 1_000_000 + 1);
        self.runner.run.next_instant().map_or(round, |next| {
            next.min(round).max(self.runner.run.now() + Duration::from_micros(self.runner.pacer.has_begun().into()))
        })
    }

    pub(super) fn add_fault(&mut self, fault: Fault) -> Result<()> {
        if self.runner.run.next_instant().is_some() {
            self.runner.add_fault(&fault, self.next_free_instant())?;
            self.given.push(fault.clone());
        } else {
            self.runner.scenario.check_fault(&fault)?;
        }
        self.added.push(fault);
        Ok(())
    }

    /// The faults that are acting or yet to act, each with its number in this run and its hits.
    /// Once the run is over, those added since have no number.
    pub(super) fn live_faults(&self) -> Vec<(Option<usize>, &Fault, u64)> {
        let armed = self.runner.run.faults().all().zip(&self.given).enumerate();
        let is_live = |armed: &Fault, given: &Fault| {
            armed.end().is_none_or(|end| end > self.next_free_instant()) && self.is_kept(given)
        };
        let mut live: Vec<_> = armed
            .filter(|(_, ((armed, _), given))| is_live(armed, given))
            .map(|(number, ((_, hits), given))| (Some(number), given, hits))
            .collect();
        if self.is_finished() {
            live.extend(self.added.iter().filter(|fault| !self.given.contains(fault)).map(|fault| (None, fault, 0)));
        }
        live
    }

    fn is_kept(&self, fault: &Fault) -> bool {
        self.added.contains(fault) || !self.removed.contains(fault)
    }

    /// Removes the `position`th of `live_faults`.
    pub(super) fn remove_fault(&mut self, position: usize) {
        let Some(&(number, fault, _)) = self.live_faults().get(position) else { return };
        let (fault, at) = (fault.clone(), self.next_free_instant());
        if let Some(number) = number
            && self.runner.run.next_instant().is_some()
            && self.runner.run.faults_mut().stop(number, at)
        {
            self.given.remove(number);
        }
        if let Some(added) = self.added.iter().position(|added| *added == fault) {
            self.added.remove(added);
        }
        self.removed.push(fault);
    }

    /// Ends the run being played where it is. After an `error`, that is what is returned.
    pub(super) fn finish(mut self, error: Option<Diagnostic>) -> Result<Vec<Outcome>> {
        if let Some(error) = error {
            return Err(self.runner.abandon(error));
        }
        self.earlier.push(self.runner.finish()?);
        Ok(self.earlier)
    }
}
