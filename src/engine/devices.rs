//! The run's devices: carries out their acts, and keeps what they show up to date.

mod acts;
mod code;
mod flows;
mod http;
mod presence;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use smol_str::SmolStr;

use super::Tick;
use super::queue::Task;
use super::transport::Arrival;
use crate::device::{Alarm, Interpreter, Power, Reaction, Stimulus};
use crate::judge::Contracts;
use crate::lang::{At, Diagnostic, Dice, Env, EvalError, Moment, Result, Time, Topics, Value, counted};
use crate::mqtt::{ClientId, EventKind, MessageId, Publication};
use crate::scenario::Scenario;
use flows::Flows;

pub(super) use flows::FlowTask;
pub(super) use presence::Presence;

const MOST_REPORTED: usize = 100;

/// Every simulated device, by client id.
#[derive(Default)]
pub(super) struct Devices<'s> {
    seed: u64,
    interpreters: Vec<Interpreter<'s>>,
    presences: Vec<Presence>,
    flows: Flows<'s>,
    /// For those that are written in Rust.
    code: rustc_hash::FxHashMap<ClientId, Box<dyn crate::device::plugin::Device>>,
    pub(super) contracts: Contracts<'s>,
    /// The scenario's retained messages, until the broker has them.
    retained: Vec<Publication>,
    screens: Vec<Vec<Value>>,
    pub(super) has_started: bool,
    logs_playing: usize,
    /// The devices that lost their power in the middle of a log, which they will play again.
    interrupted: rustc_hash::FxHashSet<ClientId>,
    reaction: Reaction,
    /// By kind of device and rule: how often it was skipped, and the first time.
    skipped: BTreeMap<(SmolStr, usize), (u64, Diagnostic)>,
}

fn during(error: &EvalError, device: &str, now: Time) -> Diagnostic {
    error.diagnostic().context(format_args!("in {device} at {now}"))
}

impl<'s> Devices<'s> {
    pub(super) fn new(scenario: &'s Scenario, topics: &Topics, seed: u64, origin: Moment) -> Result<Self> {
        let contracts = Contracts::new(scenario.fleets.iter().map(|fleet| &fleet.machine));
        let mut all = Self { seed, contracts, ..Self::default() };
        all.reaction.topics = Some(topics.clone());
        all.interpreters.reserve_exact(scenario.clients.len());
        for fleet in &scenario.fleets {
            for (position, client) in scenario.clients[fleet.devices.clone()].iter().enumerate() {
                let dice = Dice::stream(seed, &["device", &client.name]);
                let device = Interpreter::new(&fleet.machine, position, origin, dice);
                all.interpreters.push(device.map_err(|error| during(&error, &client.name, Time::ZERO))?);
                all.presences.push(Presence::new(position < fleet.present));
                all.screens.push(vec![Value::Null; fleet.machine.shows.len()]);
            }
        }
        all.flows = Flows::new(scenario, &mut all.interpreters)?;
        let env = &mut Env { origin, dice: Some(&mut Dice::stream(seed, &["retained"])), ..Env::default() };
        all.retained = scenario.retained.iter().map(|send| send.eval(env)).collect::<Result<_, _>>()?;
        let coded = scenario.fleets.iter().filter(|fleet| fleet.code.is_some()).flat_map(|fleet| fleet.devices.clone());
        for id in coded {
            all.plug(ClientId(id), scenario)?;
        }
        Ok(all)
    }

    pub(super) fn set_origin(&mut self, origin: Moment) {
        for device in &mut self.interpreters {
            device.origin = origin;
        }
    }

    pub(super) fn skew(&mut self, id: ClientId, micros: i64) {
        if let Some(device) = self.interpreters.get_mut(id.0) {
            device.origin = device.origin.shifted(micros);
        }
    }

    /// They were there before the run, so no fault can touch them on their way in.
    pub(super) fn publish_retained(&mut self, tick: &mut Tick) -> Result<()> {
        for body in std::mem::take(&mut self.retained) {
            let message = tick.send(tick.scenario.tester(), body, None)?;
            tick.queue.push(Time::ZERO, Task::Route { message, is_original: true });
        }
        Ok(())
    }

    pub(super) fn connect_all(&mut self, tick: &mut Tick) -> Result<()> {
        for (id, device) in self.interpreters.iter().enumerate() {
            tick.transport.bridges.add_device(ClientId(id), device.subscriptions());
        }
        for id in (0..self.interpreters.len()).map(ClientId) {
            if self.interpreters[id.0].machine().http.is_some() {
                tick.emit(id, EventKind::Listening)?;
            }
            match self.interpreters[id.0].first_sleep() {
                _ if !self.presences[id.0].is_present => tick.sleep(id, None)?,
                Ok(Some(Power::Sleep(length))) => tick.sleep(id, length)?,
                Ok(_) => self.connect(id, tick)?,
                Err(error) => return Err(during(&error, tick.name(id), Time::ZERO)),
            }
        }
        Ok(())
    }

    fn connect(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        self.catch_up(id, tick)?;
        let device = &mut self.interpreters[id.0];
        let will = device.will(tick.now()).map_err(|error| during(&error, tick.name(id), tick.now()))?;
        tick.connect(id, will, device.subscriptions())
    }

    /// Lets the devices react to what has reached them. Until they start, it waits.
    pub(super) fn take_arrivals(&mut self, tick: &mut Tick) -> Result<()> {
        while self.has_started
            && let Some((id, arrival)) = tick.transport.arrivals.pop_front()
        {
            match arrival {
                Arrival::Message(message) => {
                    self.react(id, Stimulus::Message(&message.body), Some(message.chain), tick)?
                }
                Arrival::IsConnected(is_up) => self.react(id, Stimulus::Connection(is_up), None, tick)?,
                Arrival::ShouldConnect => self.connect(id, tick)?,
                Arrival::ShouldFlush => tick.flush(id)?,
            }
        }
        Ok(())
    }

    pub(super) fn start(&mut self, tick: &mut Tick) -> Result<()> {
        self.has_started = true;
        for id in (0..self.interpreters.len()).map(ClientId) {
            if self.presences[id.0].is_present {
                self.switch_on(id, tick)?;
            } else {
                self.refresh_screen(id, tick)?;
            }
        }
        Ok(())
    }

    fn switch_on(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        if let Some(state) = self.state(id) {
            tick.emit(id, EventKind::Entered(state))?;
        }
        self.logs_playing += self.interpreters[id.0].machine().replays().filter(|(replay, _)| !replay.looping).count();
        self.consult(id, None, tick)?;
        self.catch_up(id, tick)?;
        let started = self.interpreters[id.0].start(tick.now(), &mut self.reaction);
        started.map_err(|error| during(&error, tick.name(id), tick.now()))?;
        self.carry_out(id, None, None, tick)
    }

    pub(super) fn ring(&mut self, id: ClientId, presence: Presence, alarm: Alarm, tick: &mut Tick) -> Result<()> {
        if presence == self.presences[id.0] {
            self.react(id, Stimulus::Alarm(alarm), None, tick)?;
        }
        Ok(())
    }

    /// A person or an attached device does something to a device. It is a mistake to single out one that is absent.
    pub(super) fn act(
        &mut self,
        id: ClientId,
        action: &At<SmolStr>,
        input: &Value,
        is_alone: bool,
        tick: &mut Tick,
    ) -> Result<()> {
        if self.presences[id.0].is_present {
            tick.emit(id, EventKind::Acted(action))?;
            self.react(id, Stimulus::Action(action, input), None, tick)?;
        } else if is_alone {
            let message = format!("at {}, {} is absent", tick.now(), tick.name(id));
            return Err(action.place.error(message).help("switch it on first, with `add:`"));
        }
        Ok(())
    }

    #[inline(always)]
    fn react(&mut self, id: ClientId, stimulus: Stimulus, chain: Option<MessageId>, tick: &mut Tick) -> Result<()> {
        if !self.presences[id.0].is_on() {
            return Ok(());
        }
        if self.flows.exist() {
            self.take_bearings(id, tick)?;
        }
        if !self.code.is_empty() {
            self.consult(id, Some(stimulus), tick)?;
        }
        let reacted = self.interpreters[id.0].react(stimulus, tick.now(), &mut self.reaction);
        reacted.map_err(|error| during(&error, tick.name(id), tick.now()))?;
        self.carry_out(id, Some(stimulus), chain, tick)
    }

    pub(super) fn close(&mut self, scenario: &Scenario, now: Time) {
        self.contracts.close(now, &scenario.clients, &self.interpreters);
    }

    fn refresh_screen(&mut self, id: ClientId, tick: &mut Tick) -> Result<()> {
        let mut from = 0;
        while from < self.screens[id.0].len()
            && let Some(at) = self.interpreters[id.0].next_change(&self.screens[id.0], from)
        {
            self.refresh_shown(id, at, tick)?;
            from = at + 1;
        }
        Ok(())
    }

    #[inline(never)]
    fn refresh_shown(&mut self, id: ClientId, at: usize, tick: &mut Tick) -> Result<()> {
        let device = &self.interpreters[id.0];
        let value = device.shown(at).map_err(|error| during(&error, tick.name(id), tick.now()))?;
        if value != self.screens[id.0][at] {
            tick.emit(id, EventKind::Shown { name: &device.machine().shows[at].0, value: &value })?;
            self.screens[id.0][at] = value;
            tick.tests.note_change(id, at);
        }
        Ok(())
    }

    /// `None` if any is written in Rust or has a flow.
    pub(super) fn add_to_digest(&self, digest: &mut impl Hasher) -> Option<()> {
        if !self.code.is_empty() || self.flows.exist() {
            return None;
        }
        (&self.presences, self.logs_playing).hash(digest);
        for device in &self.interpreters {
            device.add_to_digest(digest);
        }
        Some(())
    }

    pub(super) fn screens(&self) -> &[Vec<Value>] {
        &self.screens
    }

    pub(super) fn state(&self, id: ClientId) -> Option<&'s str> {
        self.interpreters[id.0].state()
    }

    pub(super) fn logs_are_finished(&self) -> bool {
        self.logs_playing == 0 && self.interrupted.is_empty()
    }

    /// A record for each of the first devices that show anything.
    pub(super) fn shown(&self, scenario: &Scenario) -> Vec<(SmolStr, Value)> {
        let showing = scenario.fleets.iter().filter(|fleet| !fleet.machine.shows.is_empty());
        let record = |id: usize| {
            let names = self.interpreters[id].machine().shows.iter().map(|(name, _)| name.clone());
            (scenario.clients[id].name.clone(), Value::Record(names.zip(self.screens[id].iter().cloned()).collect()))
        };
        showing.flat_map(|fleet| fleet.devices.clone()).take(MOST_REPORTED).map(record).collect()
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.skipped
            .values()
            .map(|(count, first)| first.clone().help(format!("this rule was skipped {}", counted(*count, "time"))))
    }
}
