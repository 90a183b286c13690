//! A simulated device's end of its connection: what a client library does for it.

mod away;

use std::collections::VecDeque;
use std::rc::Rc;

use super::{Arrival, Hub, Peer, Timer, Upward};
use crate::device::machine::Connection;
use crate::engine::Turn;
use crate::engine::packet::{Down, Hello, Retained, Share, Subscription, Terms, Up};
use crate::lang::{Duration, Filter, Result, Time};
use crate::mqtt::{Ack, ClientId, End, EventKind, Message, MessageId, Publication};

pub(super) struct Tether<'s> {
    settings: &'s Connection,
    /// As far as the device knows.
    is_up: bool,
    is_asleep: bool,
    /// Goes up whenever the timers that were set for it no longer apply.
    pub(super) epoch: u64,
    last_sent: Time,
    /// How long it waited before its last try, while it is away.
    waited: Option<Duration>,
    last_id: u16,
    unconfirmed: VecDeque<Unconfirmed>,
    held: Option<Box<Held>>,
}

/// What a buffer holds, oldest first.
type Held = VecDeque<Rc<Message>>;

struct Unconfirmed {
    id: u16,
    message: Rc<Message>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unsent,
    Sent,
    Released,
}

impl<'s> Tether<'s> {
    pub(super) fn new(settings: &'s Connection) -> Self {
        Self {
            settings,
            is_up: false,
            is_asleep: false,
            held: None,
            epoch: 0,
            last_sent: Time::ZERO,
            waited: None,
            last_id: 0,
            unconfirmed: VecDeque::new(),
        }
    }
}

impl Hub<'_> {
    /// The device tries to connect, and subscribes unless the broker remembers it.
    pub(in crate::engine) fn dial<'f>(
        &mut self,
        device: ClientId,
        will: Option<Publication>,
        filters: impl Iterator<Item = (&'f Filter, u8)>,
        turn: &mut Turn,
    ) -> Result<()> {
        let (port, tether) = (&self.ports[device.0], &self.tethers[device.0]);
        if tether.is_up || tether.is_asleep || tether.settings.through.is_some() {
            return Ok(());
        }
        if port.silence.is_some() {
            self.redial(device, turn);
            return Ok(());
        }
        let persistent = self.tethers[device.0].settings.persistent;
        let is_remembered = persistent && port.session.is_some();
        let expiry = if persistent { Duration::LONGEST } else { Duration::ZERO };
        let will = will.map(|will| (will, Duration::ZERO));
        let hello =
            Hello { name: Default::default(), service: None, is_fresh: !persistent, expiry, will, window: u16::MAX };
        self.connect(device, Peer::Device, hello, turn)?;
        if is_remembered || !self.is_connected(device) {
            return Ok(());
        }
        let mut subscriptions: Vec<Subscription> = Vec::new();
        let bridged = self.bridged_filters(device).into_iter().map(|(filter, qos)| (filter.unnamed(), qos));
        for (filter, qos) in filters.map(|(filter, qos)| (filter.unnamed(), qos)).chain(bridged) {
            let share = Share { filter, group: None };
            match subscriptions.iter_mut().find(|subscription| subscription.share == share) {
                Some(same) => same.terms.qos = same.terms.qos.max(qos),
                None => subscriptions.push(Subscription {
                    share,
                    terms: Terms { qos, ..Terms::default() },
                    retained: Retained::Always,
                }),
            }
        }
        self.subscribe(device, 0, subscriptions, turn)
    }

    /// While the device is away, a message at QoS 0 is lost and any other waits, unless it has a buffer.
    pub(in crate::engine) fn device_sends(
        &mut self,
        device: ClientId,
        body: Publication,
        chain: Option<MessageId>,
        turn: &mut Turn,
    ) -> Result<()> {
        let message = self.record(device, body, chain, turn)?;
        self.hand_over(self.carrier(device), message, turn)
    }

    /// To the client library of the device whose connection carries it.
    fn hand_over(&mut self, device: ClientId, message: Rc<Message>, turn: &mut Turn) -> Result<()> {
        let tether = &mut self.tethers[device.0];
        if !tether.is_up
            && let Some(buffer) = tether.settings.buffer
        {
            return self.hold(device, buffer, message, turn);
        }
        let mut id = 0;
        if message.body.qos > 0 {
            if tether.unconfirmed.len() == usize::from(u16::MAX) {
                return self.overflow(device, turn);
            }
            tether.last_id = tether.last_id % u16::MAX + 1;
            id = tether.last_id;
            tether.unconfirmed.push_back(Unconfirmed {
                id,
                message: message.clone(),
                stage: if tether.is_up { Stage::Sent } else { Stage::Unsent },
            });
        }
        match (tether.is_up, id) {
            (true, _) => self.device_up(device, Upward::Message { message, id, original: true }, turn),
            (false, 0) => self.lose(End::Sent, device, &message, turn),
            (false, _) => Ok(()),
        }
    }

    fn device_up(&mut self, device: ClientId, upward: Upward, turn: &mut Turn) -> Result<()> {
        self.tethers[device.0].last_sent = turn.now();
        match &upward {
            // The broker has hung up behind a blackhole, and the device does not know it yet.
            Upward::Message { message, id: 0, .. } if !self.is_connected(device) => {
                self.lose(End::Sent, device, message, turn)
            }
            _ if !self.is_connected(device) => Ok(()),
            _ => self.up(device, Peer::Device, upward, turn),
        }
    }

    fn device_acks(&mut self, device: ClientId, ack: Ack, id: u16, turn: &mut Turn) -> Result<()> {
        self.device_up(device, Upward::Other(Up::Ack(ack, id)), turn)
    }

    pub(super) fn device_hears(&mut self, device: ClientId, down: Down, turn: &mut Turn) -> Result<()> {
        let tether = &mut self.tethers[device.0];
        match down {
            Down::Publish { id: 0, .. } => Ok(()),
            Down::Publish { delivery, id, .. } => {
                self.device_acks(device, if delivery.qos == 1 { Ack::Puback } else { Ack::Pubrec }, id, turn)
            }
            Down::Ack { ack: Ack::Pubrel, id, .. } => self.device_acks(device, Ack::Pubcomp, id, turn),
            Down::Ack { ack, id, .. } => match tether.unconfirmed.iter().position(|unconfirmed| unconfirmed.id == id) {
                Some(at) if ack == Ack::Pubrec => {
                    tether.unconfirmed[at].stage = Stage::Released;
                    self.device_acks(device, Ack::Pubrel, id, turn)
                }
                at => {
                    at.and_then(|at| tether.unconfirmed.remove(at));
                    Ok(())
                }
            },
            Down::Welcome { .. } => {
                (tether.is_up, tether.waited, tether.last_sent, tether.epoch) =
                    (true, None, turn.now(), tether.epoch + 1);
                let holds_any = tether.held.is_some();
                self.announce(device, true);
                self.arrivals.extend(holds_any.then_some((device, Arrival::Flush)));
                self.send_again(device, turn)
            }
            Down::Close(_) => {
                self.device_is_cut_off(device, turn);
                Ok(())
            }
            Down::Subscribed(..) | Down::Unsubscribed(..) | Down::Pong | Down::Silence(_) => Ok(()),
        }
    }

    /// All that was never acknowledged, as common client libraries do even for a session that was not kept.
    fn send_again(&mut self, device: ClientId, turn: &mut Turn) -> Result<()> {
        let advance = |unconfirmed: &mut Unconfirmed| {
            let was = unconfirmed.stage;
            unconfirmed.stage = if was == Stage::Unsent { Stage::Sent } else { was };
            (unconfirmed.id, unconfirmed.message.clone(), was)
        };
        for (id, message, stage) in self.tethers[device.0].unconfirmed.iter_mut().map(advance).collect::<Vec<_>>() {
            if stage == Stage::Sent {
                turn.tell(device, EventKind::Resent(&message))?;
            }
            match stage {
                Stage::Released => self.device_acks(device, Ack::Pubrel, id, turn)?,
                _ => self.device_up(device, Upward::Message { message, id, original: stage == Stage::Unsent }, turn)?,
            }
        }
        Ok(())
    }

    pub(super) fn device_is_cut_off(&mut self, device: ClientId, turn: &mut Turn) {
        if std::mem::take(&mut self.tethers[device.0].is_up) {
            self.announce(device, false);
        }
        self.ports[device.0].silence.iter_mut().for_each(|silence| silence.down.clear());
        self.redial(device, turn);
    }

    /// Each wait is twice the last, up to the longest.
    fn redial(&mut self, device: ClientId, turn: &mut Turn) {
        let tether = &mut self.tethers[device.0];
        if tether.is_asleep {
            return;
        }
        tether.epoch += 1;
        let Some((first, longest)) = tether.settings.back_off else { return };
        let wait = *tether.waited.insert(tether.waited.map_or(first, |waited| waited.times(2).min(longest)));
        self.set_timer(device, Timer::Redial, turn.now() + wait, turn);
    }

    /// Pings are not simulated one by one. An idle device would have sent one every keep-alive, so the broker
    /// gives up one and a half after the last that got through, and the device a whole one after the next.
    pub(super) fn start_keep_alive(&mut self, device: ClientId, turn: &mut Turn) {
        let Tether { settings, last_sent, is_up, .. } = self.tethers[device.0];
        let period = settings.keep_alive.micros();
        if is_up && period > 0 {
            let heard =
                last_sent + settings.keep_alive.times((turn.now() - last_sent).micros().saturating_sub(1) / period);
            self.set_timer(device, Timer::BrokerGivesUp, heard + Duration::from_micros(period + period / 2), turn);
            self.set_timer(device, Timer::DeviceGivesUp, heard + settings.keep_alive.times(2), turn);
        }
    }

    pub(super) fn stop_keep_alive(&mut self, device: ClientId) {
        let tether = &mut self.tethers[device.0];
        tether.epoch += u64::from(tether.is_up);
    }
}
