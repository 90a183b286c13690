//! Notices when a hunt's faults do what MQTT forbids, or together hold a message for longer than the network may,
//! so that the system is not blamed for it.
//!
//! Which message a fault hits depends on the faults before it, so this is known only as the run goes.

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use crate::engine::Observer;
use crate::lang::{Duration, Result, Time};
use crate::mqtt::{Ack, ClientId, End, Event, EventKind, Harm, Message, MessageId, Response};
use crate::network::Fault;
use crate::scenario::Scenario;

/// Messages with one sender, topic and QoS on a leg, which MQTT keeps in order.
type OrderedStream = (ClientId, SmolStr, u8);

/// Watches one run for faults that exceed the network's limits.
#[derive(Default)]
pub(super) struct FaultLimits {
    /// As events spell them, each with how long it may hold a message.
    faults: Vec<(String, Duration)>,
    keeps_to_mqtt: bool,
    longest_delay: Duration,
    /// The leg of a message that was last harmed, and by which of `faults`.
    leg: Option<(MessageId, End, ClientId)>,
    on_leg: Vec<usize>,
    /// By how much they have delayed it in all.
    delay_on_leg: Duration,
    is_exceeded: bool,
    held: FxHashSet<MessageId>,
    /// By sender and topic, where a message was held: the latest that each receiver has had at each QoS.
    latest: FxHashMap<(ClientId, SmolStr), FxHashMap<(ClientId, u8), MessageId>>,
    /// When the last retained message to be delayed reaches the broker. One that passes it would be replaced by it,
    /// and no subscriber need be there to see that.
    retained_until: FxHashMap<OrderedStream, Time>,
    passing: FxHashSet<MessageId>,
    /// The latest retained message on each stream. It may be waiting in its client behind one that is then delayed.
    last_retained: FxHashMap<OrderedStream, MessageId>,
    /// For each link on which an acknowledgement has been withheld, how many later messages have had theirs.
    /// They come in order, so a connection that loses one loses all that follow.
    acknowledged_since: FxHashMap<(ClientId, End), i64>,
}

fn stream(message: &Message) -> OrderedStream {
    (message.sender, message.body.topic.clone(), message.body.qos)
}

impl FaultLimits {
    pub(super) fn new(scenario: &Scenario, faults: &[Fault]) -> Self {
        let judged = faults.iter().filter(|fault| fault.outage().is_none() && !fault.is_on_wire());
        Self {
            faults: judged.map(|fault| (fault.to_string(), fault.size())).collect(),
            keeps_to_mqtt: !scenario.network.beyond_mqtt,
            longest_delay: scenario.longest_delay(),
            ..Self::default()
        }
    }

    pub(super) fn are_kept(&self) -> bool {
        !self.is_exceeded && self.passing.is_empty()
    }

    /// Sums the delays on one leg, whose events come in a row. If a fault comes again, it is acting on a copy.
    fn add_up(&mut self, leg: (MessageId, End, ClientId), fault: usize) {
        if self.leg.replace(leg) != Some(leg) || self.on_leg.contains(&fault) {
            self.on_leg.clear();
            self.delay_on_leg = Duration::ZERO;
        }
        self.on_leg.push(fault);
        let held = self.on_leg.iter().fold(Duration::ZERO, |held, fault| held + self.faults[*fault].1);
        self.is_exceeded |= held > self.longest_delay;
    }

    fn harmed(&mut self, at: Time, end: End, message: &Message, harm: Harm) {
        match harm {
            Harm::Dropped => self.is_exceeded |= message.body.qos > 0,
            Harm::Duplicated => self.is_exceeded |= message.body.qos != 1,
            Harm::Delayed(_) | Harm::Reordered => {
                self.held.insert(message.id);
                self.latest.entry((message.sender, message.body.topic.clone())).or_default();
            }
            Harm::Corrupted | Harm::Failed(_) | Harm::Cut | Harm::Denied => {}
        }
        match harm {
            _ if end == End::Received || !message.body.retain => {}
            Harm::Delayed(delay) => {
                self.delay_on_leg = self.delay_on_leg + delay;
                let until = self.retained_until.entry(stream(message)).or_default();
                if at + self.delay_on_leg >= *until {
                    *until = at + self.delay_on_leg;
                    self.passing.remove(&message.id);
                }
                self.passing.extend(self.last_retained.get(&stream(message)).filter(|last| **last > message.id));
            }
            Harm::Reordered => self.is_exceeded = true,
            _ => {}
        }
    }

    /// A withheld acknowledgement shows only when its connection ends, and that is when its order is judged.
    fn follow_acknowledgements(&mut self, client: ClientId, kind: EventKind) {
        let end = match kind {
            EventKind::Message(end, message) if message.body.qos > 0 => end,
            EventKind::Resent(_) => End::Sent,
            EventKind::Withheld { end, response: Response::Ack(ack), fault }
                if self.faults.iter().any(|(own, _)| own == fault) =>
            {
                // A PUBREL goes the way of its message, and the others come back.
                let of_message = if (ack == Ack::Pubrel) == (end == End::Sent) { End::Sent } else { End::Received };
                *self.acknowledged_since.entry((client, of_message)).or_insert(1) -= 1;
                return;
            }
            EventKind::Disconnected(_) => {
                for end in [End::Sent, End::Received] {
                    self.is_exceeded |= self.acknowledged_since.remove(&(client, end)).is_some_and(|count| count > 0);
                }
                return;
            }
            _ => return,
        };
        if let Some(count) = self.acknowledged_since.get_mut(&(client, end)) {
            *count += 1;
        }
    }
}

impl Observer for FaultLimits {
    fn see(&mut self, &Event { at, client, kind }: &Event) -> Result<()> {
        if self.keeps_to_mqtt && !self.faults.is_empty() {
            self.follow_acknowledgements(client.id, kind);
            if let EventKind::Message(End::Sent, message) = kind
                && message.body.retain
            {
                self.last_retained.insert(stream(message), message.id);
            }
        }
        match kind {
            EventKind::Harmed { end, message, harm, fault } => {
                let Some(own) = self.faults.iter().position(|(own, _)| own == fault) else { return Ok(()) };
                self.add_up((message.id, end, client.id), own);
                if self.keeps_to_mqtt && !message.body.is_request() {
                    self.harmed(at, end, message, harm);
                }
            }
            _ if self.held.is_empty() => {}
            EventKind::Message(End::Sent, message)
                if self.retained_until.get(&stream(message)).is_some_and(|until| at <= *until) =>
            {
                self.passing.insert(message.id);
            }
            EventKind::Message(End::Received, message) => {
                if let Some(receivers) = self.latest.get_mut(&(message.sender, message.body.topic.clone())) {
                    let latest = receivers.entry((client.id, message.body.qos)).or_default();
                    self.is_exceeded |= message.id < *latest && self.held.contains(&message.id);
                    *latest = message.id.max(*latest);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
