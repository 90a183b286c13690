//! A device that leaves of its own accord, and what it holds back while it is away.

use std::rc::Rc;

use crate::engine::Turn;
use crate::engine::hub::{Arrival, Hub, Timer, Upward};
use crate::engine::packet::{Reason, Up};
use crate::lang::{Duration, Result};
use crate::mqtt::{Buffer, ClientId, End, EventKind, Harm, Message};

impl Hub<'_> {
    /// Says goodbye, so that no will is published, and stays away for `length` or until it is woken.
    pub(in crate::engine) fn sleep(
        &mut self,
        device: ClientId,
        length: Option<Duration>,
        turn: &mut Turn,
    ) -> Result<()> {
        self.flush(device, turn)?;
        let tether = &mut self.tethers[device.0];
        (tether.is_asleep, tether.waited, tether.epoch) = (true, None, tether.epoch + 1);
        let keep_alive = tether.settings.keep_alive.micros();
        if tether.is_up {
            self.device_up(device, Upward::Other(Up::Goodbye { leaves_will: false, expiry: None }), turn)?;
            // Behind a blackhole the goodbye does not get through, and the device goes all the same.
            self.device_is_cut_off(device, turn);
            if self.is_connected(device) && keep_alive > 0 {
                let patience = Duration::from_micros(keep_alive + keep_alive / 2);
                self.set_timer(device, Timer::GoodbyeIsLost, turn.now() + patience, turn);
            }
        }
        length.into_iter().for_each(|length| self.set_timer(device, Timer::Wake, turn.now() + length, turn));
        Ok(())
    }

    /// Without a goodbye its connection just closes, so that its will is published. What it had yet to send is gone.
    pub(in crate::engine) fn switch_off(
        &mut self,
        device: ClientId,
        says_goodbye: bool,
        turn: &mut Turn,
    ) -> Result<()> {
        let tether = &mut self.tethers[device.0];
        tether.is_asleep = true;
        if !says_goodbye && tether.is_up {
            self.device_up(device, Upward::Other(Up::Lost(Reason::Closed)), turn)?;
        }
        self.sleep(device, None, turn)?;
        let tether = &mut self.tethers[device.0];
        tether.unconfirmed.clear();
        tether.held = None;
        Ok(())
    }

    /// Does nothing to a device that is not asleep.
    pub(in crate::engine) fn wake(&mut self, device: ClientId) {
        let tether = &mut self.tethers[device.0];
        if std::mem::take(&mut tether.is_asleep) {
            tether.epoch += 1;
            self.arrivals.push_back((device, Arrival::Dial));
        }
    }

    pub(in crate::engine::hub) fn is_away(&self, device: ClientId) -> bool {
        !self.tethers[device.0].is_up
    }

    pub(super) fn hold(
        &mut self,
        device: ClientId,
        buffer: Buffer,
        message: Rc<Message>,
        turn: &mut Turn,
    ) -> Result<()> {
        let held = self.tethers[device.0].held.get_or_insert_default();
        held.push_back(message);
        if held.len() <= buffer.room {
            return Ok(());
        }
        let Some(message) = &(if buffer.drops_oldest { held.pop_front() } else { held.pop_back() }) else {
            return Ok(());
        };
        self.counts.dropped += 1;
        turn.tell(device, EventKind::Harmed { end: End::Sent, message, harm: Harm::Dropped, fault: "a full buffer" })
    }

    pub(in crate::engine) fn flush(&mut self, device: ClientId, turn: &mut Turn) -> Result<()> {
        let tether = &mut self.tethers[device.0];
        let Some(held) = tether.held.take_if(|_| tether.is_up) else { return Ok(()) };
        held.into_iter().try_for_each(|message| self.hand_over(device, message, turn))
    }
}
