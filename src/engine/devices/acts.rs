//! Carries out what a device has done in answer to a stimulus.

use std::fmt::Display;

use super::{Devices, FlowTask, during};
use crate::device::{Act, Power, Stimulus};
use crate::engine::Tick;
use crate::engine::queue::Task;
use crate::judge::TestAction;
use crate::lang::{Diagnostic, ErrorKind, Result};
use crate::mqtt::{Client, ClientId, EventKind, MessageId};

/// Counts one thing that a device does without time passing.
#[inline(always)]
fn spend(id: ClientId, doing: impl FnOnce() -> String, tick: &mut Tick) -> Result<()> {
    tick.queue.spend().map_err(|why| endless(why, &format_args!("{} {}", tick.name(id), doing()), tick))
}

#[cold]
fn endless((kind, why): (ErrorKind, String), last: &dyn Display, tick: &Tick) -> Diagnostic {
    let error = Diagnostic::new(format!("at {}, {why}", tick.now())).of_kind(kind).in_file(&tick.scenario.file);
    error.help(format!("the last was {last}; guard a rule in the loop with `if:`, or let it wait with `after:`"))
}

impl Devices<'_> {
    /// `chain` is that of the message which the device is answering.
    pub(super) fn carry_out(
        &mut self,
        id: ClientId,
        stimulus: Option<Stimulus>,
        chain: Option<MessageId>,
        tick: &mut Tick,
    ) -> Result<()> {
        if self.reaction.acts.len() > 1 {
            self.reaction.acts.reverse();
        }
        while let Some(act) = self.reaction.acts.pop() {
            match act {
                Act::Send(body) => {
                    spend(id, || format!("sending {body}"), tick)?;
                    tick.publish(id, body, chain)?;
                }
                Act::Wake(at, alarm) => {
                    if at <= tick.now() {
                        spend(id, || "setting a timer of no length".into(), tick)?;
                    }
                    tick.queue.push(at, Task::DeviceTimer(id, self.presences[id.0], alarm));
                }
                rarer => self.carry_out_rarer(id, rarer, stimulus, tick)?,
            }
        }
        let machine = self.interpreters[id.0].machine();
        if self.reaction.power.is_some() || !machine.contracts.is_empty() || self.flows.exist() {
            self.follow_up(id, stimulus, tick)?;
        }
        if machine.shows.is_empty() { Ok(()) } else { self.refresh_screen(id, tick) }
    }

    /// Apart, so that the commonest acts need not make room for these.
    #[inline(never)]
    fn carry_out_rarer(&mut self, id: ClientId, act: Act, stimulus: Option<Stimulus>, tick: &mut Tick) -> Result<()> {
        let (client, now) = (&tick.scenario.clients[id.0], tick.now());
        match act {
            Act::Touch(target, touch) => {
                let (action, input) = *touch;
                spend(id, || format!("doing `{}`", action.value), tick)?;
                let action = TestAction::Act(ClientId(target), action, input, false);
                tick.queue.push(now, Task::TestAction(Box::new(action)));
            }
            Act::Notice => {
                spend(id, || "firing a `when:`".into(), tick)?;
                tick.queue.push(now, Task::Flow(FlowTask::Fire(id.0)));
            }
            Act::Entered(state) => {
                tick.emit(id, EventKind::Entered(&self.interpreters[id.0].machine().states[state]))?
            }
            Act::Replayed => self.logs_playing -= 1,
            Act::Skipped { rule, why } => {
                let describe = || match stimulus {
                    Some(Stimulus::Message(message) | Stimulus::Request(message)) => {
                        during(&why, &client.name, now).context(format_args!("on {message}"))
                    }
                    _ => during(&why, &client.name, now),
                };
                self.skipped.entry((client.kind.clone(), rule)).or_insert_with(|| (0, describe())).0 += 1;
            }
            Act::Send(_) | Act::Wake(..) | Act::Respond(_) => {}
        }
        Ok(())
    }

    /// What comes after the acts: a change of power, the contracts, and the devices that are attached to it.
    #[inline(never)]
    fn follow_up(&mut self, id: ClientId, stimulus: Option<Stimulus>, tick: &mut Tick) -> Result<()> {
        if let Some(power) = self.reaction.power.take() {
            spend(id, || "sleeping or waking".into(), tick)?;
            match power {
                Power::Sleep(length) => tick.sleep(id, length)?,
                Power::Wake => tick.call_client(id, Client::wake)?,
            }
        }
        let device = &self.interpreters[id.0];
        if !device.machine().contracts.is_empty() {
            self.contracts.see(&tick.scenario.clients[id.0], device, self.reaction.calls.drain(..), tick.now());
        }
        if self.flows.exist() && !matches!(stimulus, Some(Stimulus::Change)) {
            self.make_felt(id, tick)?;
        }
        Ok(())
    }
}
