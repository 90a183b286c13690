//! The run's devices: carries out their acts, and keeps what they show up to date.

mod code;
mod presence;

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::Turn;
use super::agenda::Task;
use super::hub::{Arrival, Hub};
use crate::device::machine::Power;
use crate::device::{Act, Alarm, Interpreter, Reaction, Stimulus};
use crate::judge::Contracts;
use crate::lang::expr::{Env, EvalError};
use crate::lang::{Diagnostic, Dice, Moment, Result, Time, Value, counted};
use crate::mqtt::{ClientId, EventKind, MessageId, Publication};
use crate::scenario::Scenario;
pub(super) use presence::Life;

const MOST_REPORTED: usize = 100;

pub(super) struct Stage<'s> {
    seed: u64,
    devices: Vec<Interpreter<'s>>,
    lives: Vec<Life>,
    /// For those that are written in Rust.
    code: rustc_hash::FxHashMap<ClientId, Box<dyn crate::device::plugin::Device>>,
    pub(super) contracts: Contracts<'s>,
    /// The scenario's retained messages, until the broker has them.
    retained: Vec<Publication>,
    screens: Vec<Vec<Value>>,
    /// Goes up whenever a screen changes.
    revision: u64,
    has_started: bool,
    logs_playing: usize,
    reaction: Reaction,
    /// By kind of device and rule: how often it was skipped, and the first time.
    skipped: BTreeMap<(SmolStr, usize), (u64, Diagnostic)>,
}

fn during(stuck: &EvalError, device: &str, now: Time) -> Diagnostic {
    stuck.diagnostic().context(format_args!("in {device} at {now}"))
}

impl<'s> Stage<'s> {
    pub(super) fn new(scenario: &'s Scenario, seed: u64, origin: Moment) -> Result<Self> {
        let mut devices = Vec::with_capacity(scenario.clients.len());
        let mut lives = Vec::with_capacity(scenario.clients.len());
        for fleet in &scenario.fleets {
            for (position, client) in scenario.clients[fleet.devices.clone()].iter().enumerate() {
                let dice = Dice::stream(seed, &["device", &client.name]);
                let device = Interpreter::new(&fleet.machine, position, origin, dice)
                    .map_err(|stuck| during(&stuck, &client.name, Time::ZERO))?;
                devices.push(device);
                lives.push(Life { is_present: position < fleet.present, removals: 0 });
            }
        }
        let screens = devices.iter().map(|device| vec![Value::Null; device.machine().shows.len()]).collect();
        let env = &mut Env { origin, dice: Some(&mut Dice::stream(seed, &["retained"])), ..Env::default() };
        let mut stage = Self {
            code: Default::default(),
            retained: scenario.retained.iter().map(|send| send.eval(env)).collect::<Result<_, _>>()?,
            devices,
            screens,
            revision: 0,
            has_started: false,
            logs_playing: 0,
            seed,
            lives,
            contracts: Contracts::new(scenario.fleets.iter().map(|fleet| &fleet.machine)),
            reaction: Reaction::default(),
            skipped: BTreeMap::new(),
        };
        let coded = scenario.fleets.iter().filter(|fleet| fleet.code.is_some()).flat_map(|fleet| fleet.devices.clone());
        coded.map(ClientId).try_for_each(|id| stage.plug(id, scenario)).map(|()| stage)
    }

    pub(super) fn set_origin(&mut self, origin: Moment) {
        self.devices.iter_mut().for_each(|device| device.origin = origin);
    }

    /// They were there before the run, so no fault can touch them on their way in.
    pub(super) fn lay_retained(&mut self, hub: &mut Hub, turn: &mut Turn) -> Result<()> {
        for body in std::mem::take(&mut self.retained) {
            let message = hub.record(turn.audience.scenario.tester(), body, None, turn)?;
            turn.agenda.push(Time::ZERO, Task::Publish { message, original: true });
        }
        Ok(())
    }

    pub(super) fn connect(&mut self, hub: &mut Hub, turn: &mut Turn) -> Result<()> {
        self.devices.iter().enumerate().for_each(|(id, device)| hub.enrol(ClientId(id), device.subscriptions()));
        (0..self.devices.len()).map(ClientId).try_for_each(|id| match self.devices[id.0].first_sleep() {
            _ if !self.lives[id.0].is_present => hub.sleep(id, None, turn),
            Ok(Some(Power::Sleep(length))) => hub.sleep(id, length, turn),
            Ok(_) => self.dial(id, hub, turn),
            Err(stuck) => Err(during(&stuck, &turn.client(id).name, Time::ZERO)),
        })
    }

    fn dial(&mut self, id: ClientId, hub: &mut Hub, turn: &mut Turn) -> Result<()> {
        let device = &mut self.devices[id.0];
        let will = device.will(turn.now()).map_err(|stuck| during(&stuck, &turn.client(id).name, turn.now()))?;
        hub.dial(id, will, device.subscriptions(), turn)
    }

    /// Lets the devices react to what has reached them. Until they start, it waits.
    pub(super) fn take_arrivals(&mut self, hub: &mut Hub, turn: &mut Turn<'_, 's>) -> Result<()> {
        while let Some((id, arrival)) = self.has_started.then(|| hub.arrivals.pop_front()).flatten() {
            match arrival {
                Arrival::Message(message) => {
                    self.react(id, Stimulus::Message(&message.body), Some(message.chain), hub, turn)
                }
                Arrival::Connection(is_up) => self.react(id, Stimulus::Connection(is_up), None, hub, turn),
                Arrival::Dial => self.dial(id, hub, turn),
                Arrival::Flush => hub.flush(id, turn),
            }?;
        }
        Ok(())
    }

    pub(super) fn start(&mut self, hub: &mut Hub, turn: &mut Turn<'_, 's>) -> Result<()> {
        self.has_started = true;
        (0..self.devices.len()).map(ClientId).try_for_each(|id| match self.lives[id.0].is_present {
            true => self.switch_on(id, hub, turn),
            false => self.refresh_screen(id, turn),
        })
    }

    fn switch_on(&mut self, id: ClientId, hub: &mut Hub, turn: &mut Turn<'_, 's>) -> Result<()> {
        if let Some(state) = self.state(id) {
            turn.tell(id, EventKind::Entered(state))?;
        }
        self.logs_playing += self.devices[id.0].machine().replays().filter(|(replay, _)| !replay.looping).count();
        self.consult(id, None, turn)?;
        let started = self.devices[id.0].start(turn.now(), &mut self.reaction);
        started.map_err(|stuck| during(&stuck, &turn.client(id).name, turn.now()))?;
        self.carry_out(id, None, None, hub, turn)
    }

    pub(super) fn ring(
        &mut self,
        id: ClientId,
        life: Life,
        alarm: Alarm,
        hub: &mut Hub,
        turn: &mut Turn<'_, 's>,
    ) -> Result<()> {
        if life == self.lives[id.0] { self.react(id, Stimulus::Alarm(alarm), None, hub, turn) } else { Ok(()) }
    }

    pub(super) fn react(
        &mut self,
        id: ClientId,
        stimulus: Stimulus,
        chain: Option<MessageId>,
        hub: &mut Hub,
        turn: &mut Turn<'_, 's>,
    ) -> Result<()> {
        if !self.lives[id.0].is_present {
            return Ok(());
        }
        if !self.code.is_empty() {
            self.consult(id, Some(stimulus), turn)?;
        }
        let reacted = self.devices[id.0].react(stimulus, turn.now(), &mut self.reaction);
        reacted.map_err(|stuck| during(&stuck, &turn.client(id).name, turn.now()))?;
        self.carry_out(id, Some(stimulus), chain, hub, turn)
    }

    fn carry_out(
        &mut self,
        id: ClientId,
        stimulus: Option<Stimulus>,
        chain: Option<MessageId>,
        hub: &mut Hub,
        turn: &mut Turn<'_, 's>,
    ) -> Result<()> {
        let (client, now, machine) = (&turn.audience.scenario.clients[id.0], turn.now(), self.devices[id.0].machine());
        let file = &turn.audience.scenario.file;
        let endless = |(kind, why): (_, String), doing: &dyn std::fmt::Display| {
            let error = Diagnostic::new(format!("at {now}, {why}")).of_kind(kind).in_file(file);
            error.help(format!(
                "the last was {} {doing}; guard a rule in the loop with `if:`, or let it wait with `after:`",
                client.name
            ))
        };
        for act in self.reaction.acts.drain(..) {
            match act {
                Act::Send(body) => {
                    turn.agenda.spend().map_err(|why| endless(why, &format_args!("sending {body}")))?;
                    hub.device_sends(id, body, chain, turn)?;
                }
                Act::Wake(at, alarm) => {
                    if at <= now {
                        turn.agenda.spend().map_err(|why| endless(why, &"setting a timer of no length"))?;
                    }
                    turn.agenda.push(at, Task::Wake(id, self.lives[id.0], alarm));
                }
                Act::Entered(state) => turn.tell(id, EventKind::Entered(&machine.states[state]))?,
                Act::Replayed => self.logs_playing -= 1,
                Act::Skipped { rule, why } => {
                    let describe = || match stimulus {
                        Some(Stimulus::Message(message)) => {
                            during(&why, &client.name, now).context(format_args!("on {message}"))
                        }
                        _ => during(&why, &client.name, now),
                    };
                    self.skipped.entry((client.kind.clone(), rule)).or_insert_with(|| (0, describe())).0 += 1;
                }
            }
        }
        if let Some(power) = self.reaction.power.take() {
            turn.agenda.spend().map_err(|why| endless(why, &"sleeping or waking"))?;
            match power {
                Power::Sleep(length) => hub.sleep(id, length, turn)?,
                Power::Wake => hub.wake(id),
            }
        }
        if !machine.contracts.is_empty() {
            self.contracts.see(client, &self.devices[id.0], self.reaction.calls.drain(..), now);
        }
        self.refresh_screen(id, turn)
    }

    /// Judges the contracts that are due, at an instant that has no events left.
    pub(super) fn close(&mut self, scenario: &Scenario, now: Time) {
        self.contracts.close(now, &scenario.clients, &self.devices);
    }

    fn refresh_screen(&mut self, id: ClientId, turn: &mut Turn<'_, 's>) -> Result<()> {
        let (client, now, machine) = (&turn.audience.scenario.clients[id.0], turn.now(), self.devices[id.0].machine());
        for (at, old) in self.screens[id.0].iter_mut().enumerate() {
            let value = self.devices[id.0].shown(at).map_err(|stuck| during(&stuck, &client.name, now))?;
            if value != *old {
                turn.tell(id, EventKind::Shown { name: &machine.shows[at].0, value: &value })?;
                *old = value;
                self.revision += 1;
            }
        }
        Ok(())
    }

    pub(super) fn screens(&self) -> &[Vec<Value>] {
        &self.screens
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn state(&self, id: ClientId) -> Option<&'s str> {
        self.devices[id.0].state()
    }

    pub(super) fn logs_are_finished(&self) -> bool {
        self.logs_playing == 0
    }

    /// A record for each of the first devices that show anything.
    pub(super) fn shown(&self, scenario: &Scenario) -> Vec<(SmolStr, Value)> {
        let showing = scenario
            .fleets
            .iter()
            .filter(|fleet| !fleet.machine.shows.is_empty())
            .flat_map(|fleet| fleet.devices.clone());
        let record = |id: usize| {
            let names = self.devices[id].machine().shows.iter().map(|(name, _)| name.clone());
            (scenario.clients[id].name.clone(), Value::Record(names.zip(self.screens[id].iter().cloned()).collect()))
        };
        showing.take(MOST_REPORTED).map(record).collect()
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.skipped
            .values()
            .map(|(count, first)| first.clone().help(format!("this rule was skipped {}", counted(*count, "time"))))
    }
}
