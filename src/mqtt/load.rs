//! How much is waiting for one client, and how much may.

use super::Message;

const MOST_MESSAGES: usize = 1_000_000;
const MOST_BYTES: usize = 256 << 20;

/// The size of one queue: in a session, in a simulated client, or in a blackhole.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    messages: usize,
    bytes: usize,
}

impl Load {
    pub(crate) fn add(&mut self, message: &Message) {
        self.messages += 1;
        self.bytes += message.footprint;
    }

    /// For a packet that carries no message.
    pub(crate) fn add_packet(&mut self) {
        self.messages += 1;
    }

    pub(crate) fn remove(&mut self, message: &Message) {
        self.messages -= 1;
        self.bytes -= message.footprint;
    }

    /// One message fits, however large.
    pub(crate) fn is_too_much(self) -> bool {
        self.messages > MOST_MESSAGES || self.messages > 1 && self.bytes > MOST_BYTES
    }
}
