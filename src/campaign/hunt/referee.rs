//! Notices when a hunt's faults do what MQTT forbids, so that the system is not blamed for it.
//!
//! Which message a fault hits depends on the faults before it, so this is known only as the run goes.

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::diagnostic::Result;
use crate::engine::Observer;
use crate::fault::Fault;
use crate::scenario::Scenario;
use crate::time::Time;
use crate::trace::{ClientId, End, Event, Harm, Message, MessageId, What};

/// Messages with one sender, topic and QoS, which MQTT keeps in order.
type Stream = (ClientId, SmolStr, u8);

#[derive(Default)]
pub(super) struct Referee {
    /// As events spell them.
    faults: Vec<String>,
    has_foul: bool,
    held: FxHashSet<MessageId>,
    /// The latest message that each receiver has had, on the streams in which one was held.
    latest: FxHashMap<Stream, FxHashMap<ClientId, MessageId>>,
    /// When the last retained message to be delayed reaches the broker. One that passes it would be replaced by it,
    /// and no subscriber need be there to see that.
    retained_until: FxHashMap<Stream, Time>,
    passing: FxHashSet<MessageId>,
}

fn stream(message: &Message) -> Stream {
    (message.sender, message.body.topic.clone(), message.body.qos)
}

impl Referee {
    pub(super) fn new(scenario: &Scenario, faults: &[Fault]) -> Self {
        let judged = faults.iter().filter(|fault| !scenario.network.beyond_mqtt && fault.outage().is_none());
        Self { faults: judged.map(Fault::to_string).collect(), ..Self::default() }
    }

    pub(super) fn is_fair(&self) -> bool {
        !self.has_foul && self.passing.is_empty()
    }

    fn harmed(&mut self, at: Time, end: End, message: &Message, harm: Harm) {
        match harm {
            Harm::Dropped => self.has_foul |= message.body.qos > 0,
            Harm::Duplicated => self.has_foul |= message.body.qos != 1,
            Harm::Delayed(_) | Harm::Reordered => {
                self.held.insert(message.id);
                self.latest.entry(stream(message)).or_default();
            }
            Harm::Corrupted | Harm::Denied => {}
        }
        match harm {
            _ if end == End::Received || !message.body.retain => {}
            Harm::Delayed(delay) => {
                let until = self.retained_until.entry(stream(message)).or_default();
                if at + delay >= *until {
                    *until = at + delay;
                    self.passing.remove(&message.id);
                }
            }
            Harm::Reordered => self.has_foul = true,
            _ => {}
        }
    }
}

impl Observer for Referee {
    fn see(&mut self, &Event { at, client, what }: &Event) -> Result<()> {
        match what {
            What::Harmed { end, message, harm, fault } if self.faults.iter().any(|own| own == fault) => {
                self.harmed(at, end, message, harm);
            }
            _ if self.held.is_empty() => {}
            What::Message(End::Sent, message) => {
                if self.retained_until.get(&stream(message)).is_some_and(|until| at <= *until) {
                    self.passing.insert(message.id);
                }
            }
            What::Message(End::Received, message) => {
                if let Some(receivers) = self.latest.get_mut(&stream(message)) {
                    let latest = receivers.entry(client.id).or_default();
                    self.has_foul |= message.id < *latest && self.held.contains(&message.id);
                    *latest = message.id.max(*latest);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
