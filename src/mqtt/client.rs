//! A simulated client.

/// Holds what a device sends while it is away, whatever the QoS.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub(crate) room: usize,
    pub(crate) drops_oldest: bool,
}
