//! How much is waiting for one client, and in a whole run, and how much may.

use std::cell::Cell;
use std::rc::Rc;

use super::Message;

const MOST_MESSAGES: usize = 1_000_000;
const MOST_BYTES: usize = 256 << 20;
const MOST_BYTES_IN_A_RUN: usize = 1 << 30;

/// The size of one queue: in a session, in a simulated client, or in the link.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    messages: usize,
    bytes: usize,
}

impl Load {
    pub(crate) fn add(&mut self, message: &Message) {
        self.add_packet(message.footprint);
    }

    pub(crate) fn add_packet(&mut self, size: usize) {
        self.messages += 1;
        self.bytes += size;
    }

    pub(crate) fn remove_packet(&mut self, size: usize) {
        self.messages -= 1;
        self.bytes -= size;
    }

    pub(crate) fn bytes(self) -> usize {
        self.bytes
    }

    pub(crate) fn remove(&mut self, message: &Message) {
        self.remove_packet(message.footprint);
    }

    /// One message fits, however large.
    pub(crate) fn is_too_much(self) -> bool {
        self.messages > MOST_MESSAGES || self.messages > 1 && self.bytes > MOST_BYTES
    }
}

/// The bytes of all the messages that a run holds: delayed, queued, retained, or kept by a judge.
#[derive(Clone, Debug, Default)]
pub(super) struct TotalLoad(Rc<Cell<usize>>);

/// One message's part of the total, for as long as the message lasts.
#[derive(Debug)]
pub(super) struct Share {
    total: TotalLoad,
    bytes: usize,
}

impl TotalLoad {
    pub(super) fn share(&self, bytes: usize) -> Share {
        self.0.set(self.0.get() + bytes);
        Share { total: self.clone(), bytes }
    }

    pub(super) fn is_too_much(&self) -> bool {
        self.0.get() > MOST_BYTES_IN_A_RUN
    }
}

impl Clone for Share {
    fn clone(&self) -> Self {
        self.total.share(self.bytes)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.total.0.set(self.total.0.get() - self.bytes);
    }
}
