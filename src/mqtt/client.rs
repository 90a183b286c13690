//! The simulated client: what an MQTT client library does for a device.

mod outbox;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{
    Ack, ClientPacket, Connect, Delivery, Message, Publication, Reason, ServerPacket, SharedFilter, SubscribeOptions,
    Subscription, Will,
};
use crate::lang::{Duration, Filter};
use outbox::Outbox;

/// The settings of a simulated client, which its fleet shares.
#[derive(Default)]
pub(crate) struct ClientOptions {
    /// Zero turns it off.
    pub(crate) keep_alive: Duration,
    /// Whether the broker keeps its session while it is away.
    pub(crate) persistent: bool,
    /// The first wait before it reconnects, and the longest that doubling makes it. With none, it never does.
    pub(crate) back_off: Option<(Duration, Duration)>,
    pub(crate) buffer: Option<Buffer>,
}

/// Holds what a device sends while it is away, whatever the QoS.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub(crate) room: usize,
    pub(crate) drops_oldest: bool,
}

/// One device's end of its connection.
#[derive(Default)]
pub(crate) struct Client {
    options: Rc<ClientOptions>,
    state: State,
    /// How many connections it has opened.
    connections: u64,
    is_asleep: bool,
    /// Pings take time to simulate, so it sends none until a fault may make them matter.
    sends_pings: bool,
    awaits_ping_response: bool,
    /// Goes up whenever the timer that it has set no longer applies.
    epoch: u64,
    /// How long it waited before its last try to connect.
    waited: Option<Duration>,
    /// What to subscribe to, from its CONNECT until the answer.
    subscriptions: Vec<Subscription>,
    /// Most have none, and are the quicker to reach for being small.
    outbox: Option<Box<Outbox>>,
    buffered: VecDeque<Rc<Message>>,
    received: ExactlyOnce,
}

/// As far as the client knows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Disconnected,
    Connecting,
    Connected,
}

/// What a client wants done.
#[derive(Debug)]
pub(crate) enum ClientOutput {
    Send(ClientPacket),
    /// A message for the device.
    Received(Delivery),
    /// Tell the device that its connection has come up or gone down.
    IsConnected(bool),
    /// Call `connect`, with the device's will as it is now.
    ShouldConnect,
    /// Call `flush_one` until it is done, once the device has reacted to what came before.
    ShouldFlush,
    /// Call `ring` with this epoch after so long.
    SetTimer(Duration, u64),
    Resent(Rc<Message>),
    /// Sent at QoS 0 with no connection.
    Lost(Rc<Message>),
    /// It came at QoS 0 on a connection that the client had left.
    Missed(Delivery),
    /// Pushed out of a full buffer.
    Evicted(Rc<Message>),
    /// More is waiting to be acknowledged than the rig will hold.
    Overflow,
}

impl Client {
    pub(crate) fn new(options: Rc<ClientOptions>) -> Self {
        Self { options, ..Self::default() }
    }

    /// The number of its latest connection.
    pub(crate) fn connection(&self) -> u64 {
        self.connections
    }

    /// While it is, a message at QoS 0 passes straight through it, either way.
    pub(crate) fn is_connected(&self) -> bool {
        self.state == State::Connected
    }

    /// Unless the broker has kept its session, it then subscribes to each filter at the highest QoS asked for.
    pub(crate) fn connect(
        &mut self,
        will: Option<Publication>,
        filters: Vec<(Filter, u8)>,
        out: &mut Vec<ClientOutput>,
    ) {
        if self.state != State::Disconnected || self.is_asleep {
            return;
        }
        (self.state, self.connections) = (State::Connecting, self.connections + 1);
        self.start_keep_alive(self.options.keep_alive, out);
        let mut highest = IndexMap::<Filter, u8, FxBuildHasher>::default();
        for (filter, qos) in filters {
            highest.entry(filter).and_modify(|known| *known = qos.max(*known)).or_insert(qos);
        }
        let subscription = |(filter, qos)| Subscription {
            topics: SharedFilter { filter, group: None },
            options: SubscribeOptions { qos, ..Default::default() },
        };
        self.subscriptions = highest.into_iter().map(subscription).collect();
        out.push(ClientOutput::Send(ClientPacket::Connect(Box::new(Connect {
            clean_start: !self.options.persistent,
            session_expiry: if self.options.persistent { Duration::LONGEST } else { Duration::ZERO },
            keep_alive: self.options.keep_alive,
            will: will.map(|body| Will { body, delay: Duration::ZERO }),
            receive_maximum: u16::MAX,
            ..Connect::default()
        }))));
    }

    /// With no connection and no buffer, a message at QoS 0 is lost and any other waits.
    pub(crate) fn publish(&mut self, message: Rc<Message>, out: &mut Vec<ClientOutput>) {
        if !self.is_connected()
            && let Some(Buffer { room, drops_oldest }) = self.options.buffer
        {
            self.buffered.push_back(message);
            if self.buffered.len() > room {
                let evicted = if drops_oldest { self.buffered.pop_front() } else { self.buffered.pop_back() };
                out.extend(evicted.map(ClientOutput::Evicted));
            }
            return;
        }
        if message.body.qos > 0 {
            let outbox = self.outbox.get_or_insert_default();
            outbox.add(message, out);
            if self.state == State::Connected {
                outbox.send_next(out);
            }
        } else if self.is_connected() {
            out.push(ClientOutput::Send(ClientPacket::Publish { message, id: 0, dup: false }));
        } else {
            out.push(ClientOutput::Lost(message));
        }
    }

    /// Publishes the oldest message that is waiting for a packet id or in the buffer, and says whether it could. One
    /// goes at a time, so that its acknowledgement can free its id for the next.
    pub(crate) fn flush_one(&mut self, out: &mut Vec<ClientOutput>) -> bool {
        if !self.is_connected() {
            return false;
        }
        if self.outbox.as_mut().is_some_and(|outbox| outbox.send_next(out)) {
            return true;
        }
        let Some(message) = self.buffered.pop_front() else { return false };
        self.publish(message, out);
        true
    }

    /// Takes a packet that came on its connection with this number. Once it has left the latest, it still takes the
    /// acknowledgements, as a device waits for those before it sleeps.
    pub(crate) fn receive_on(&mut self, connection: u64, packet: ServerPacket, out: &mut Vec<ClientOutput>) {
        let is_open = self.state != State::Disconnected || matches!(packet, ServerPacket::Ack { .. });
        if connection == self.connections && is_open {
            self.receive(packet, out);
        } else if let ServerPacket::Publish { delivery, id: 0, .. } = packet {
            out.push(ClientOutput::Missed(delivery));
        }
    }

    fn receive(&mut self, packet: ServerPacket, out: &mut Vec<ClientOutput>) {
        let is_new = self.received.brings_new_message(&packet);
        match packet {
            ServerPacket::Publish { delivery, id, .. } => {
                let qos = delivery.qos;
                if is_new {
                    out.push(ClientOutput::Received(delivery));
                }
                if qos > 0 {
                    out.push(ClientOutput::Send(ClientPacket::Ack(Ack::first_for(qos), id)));
                }
            }
            ServerPacket::Ack { ack: Ack::Pubrel, id, .. } => {
                out.push(ClientOutput::Send(ClientPacket::Ack(Ack::Pubcomp, id)));
            }
            ServerPacket::Ack { ack, id, .. } => self.outbox.get_or_insert_default().acknowledge(ack, id, out),
            ServerPacket::ConnAck { session_present } => {
                (self.state, self.waited) = (State::Connected, None);
                self.start_keep_alive(self.options.keep_alive, out);
                out.push(ClientOutput::IsConnected(true));
                if !self.buffered.is_empty() {
                    out.push(ClientOutput::ShouldFlush);
                }
                if let Some(outbox) = &mut self.outbox {
                    outbox.resend(out);
                }
                let subscriptions = std::mem::take(&mut self.subscriptions);
                if !session_present {
                    out.push(ClientOutput::Send(ClientPacket::Subscribe(0, subscriptions)));
                }
            }
            ServerPacket::Rejected(_) | ServerPacket::Close(_) => {
                self.close(out);
                self.back_off(out);
            }
            ServerPacket::PingResp => self.awaits_ping_response = false,
            ServerPacket::SubAck(..) | ServerPacket::UnsubAck(..) => {}
        }
    }

    fn close(&mut self, out: &mut Vec<ClientOutput>) {
        if self.is_connected() {
            out.push(ClientOutput::IsConnected(false));
        }
        (self.state, self.epoch) = (State::Disconnected, self.epoch + 1);
    }

    /// From now on it pings once in each keep-alive period, the first time after `wait`. It gives up a connection on
    /// which a ping or its CONNECT has gone unanswered for a period.
    pub(crate) fn begin_pinging(&mut self, wait: Duration, out: &mut Vec<ClientOutput>) {
        if !std::mem::replace(&mut self.sends_pings, true) && self.state != State::Disconnected {
            self.start_keep_alive(wait, out);
        }
    }

    fn start_keep_alive(&mut self, wait: Duration, out: &mut Vec<ClientOutput>) {
        (self.awaits_ping_response, self.epoch) = (false, self.epoch + 1);
        if self.sends_pings && self.options.keep_alive > Duration::ZERO {
            out.push(ClientOutput::SetTimer(wait, self.epoch));
        }
    }

    /// Each wait is twice the last, up to the longest.
    fn back_off(&mut self, out: &mut Vec<ClientOutput>) {
        if !self.is_asleep
            && let Some((first, longest)) = self.options.back_off
        {
            let wait = self.waited.map_or(first, |waited| waited.times(2).min(longest));
            (self.waited, self.epoch) = (Some(wait), self.epoch + 1);
            out.push(ClientOutput::SetTimer(wait, self.epoch));
        }
    }

    /// Disconnects, so that no will is published, and stays away for `length` or until it is woken.
    pub(crate) fn sleep(&mut self, length: Option<Duration>, out: &mut Vec<ClientOutput>) {
        self.leave(ClientPacket::Disconnect { keeps_will: false, session_expiry: None }, out);
        if let Some(length) = length {
            out.push(ClientOutput::SetTimer(length, self.epoch));
        }
    }

    /// Closes its connection with no DISCONNECT, so that its will is published, and forgets what it had yet to send.
    pub(crate) fn power_off(&mut self, out: &mut Vec<ClientOutput>) {
        self.leave(ClientPacket::Close(Reason::Closed), out);
        if let Some(outbox) = &mut self.outbox {
            outbox.clear();
        }
        self.buffered.clear();
    }

    fn leave(&mut self, last: ClientPacket, out: &mut Vec<ClientOutput>) {
        (self.is_asleep, self.waited, self.epoch) = (true, None, self.epoch + 1);
        if self.state != State::Disconnected {
            out.push(ClientOutput::Send(last));
            self.close(out);
        }
    }

    /// Does nothing to a client that is not asleep.
    pub(crate) fn wake(&mut self, out: &mut Vec<ClientOutput>) {
        if std::mem::take(&mut self.is_asleep) {
            self.epoch += 1;
            out.push(ClientOutput::ShouldConnect);
        }
    }

    /// Its sleep, its back-off or a keep-alive period is over.
    pub(crate) fn ring(&mut self, epoch: u64, out: &mut Vec<ClientOutput>) {
        match self.state {
            _ if epoch != self.epoch => {}
            State::Disconnected => {
                self.is_asleep = false;
                out.push(ClientOutput::ShouldConnect);
            }
            State::Connected if !self.awaits_ping_response => {
                self.awaits_ping_response = true;
                out.push(ClientOutput::SetTimer(self.options.keep_alive, epoch));
                out.push(ClientOutput::Send(ClientPacket::PingReq));
            }
            State::Connecting | State::Connected => {
                out.push(ClientOutput::Send(ClientPacket::Close(Reason::Closed)));
                self.close(out);
                self.back_off(out);
            }
        }
    }
}

/// The receiver's half of QoS 2: the ids of the messages that have arrived and that the broker may still repeat.
#[derive(Default)]
pub(crate) struct ExactlyOnce(FxHashSet<u16>);

impl ExactlyOnce {
    /// Must be shown every packet that reaches the client.
    pub(crate) fn brings_new_message(&mut self, packet: &ServerPacket) -> bool {
        match packet {
            ServerPacket::Publish { delivery, id, dup, .. } => return delivery.qos < 2 || self.0.insert(*id) || !dup,
            ServerPacket::Ack { ack: Ack::Pubrel, id, .. } => {
                self.0.remove(id);
            }
            ServerPacket::ConnAck { session_present: false } => self.0.clear(),
            _ => {}
        }
        false
    }
}
