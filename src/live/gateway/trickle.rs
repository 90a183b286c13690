//! The packets of one connection that go a piece at a time, and those that wait behind them.

use std::collections::VecDeque;

/// So many of a packet's bytes go one by one, and the rest so many at a time.
const FINE: usize = 1000;

#[derive(Default)]
pub(super) struct Trickle {
    /// Each with whether it is to be split.
    packets: VecDeque<(Vec<u8>, bool)>,
    /// How much of the first has gone.
    sent: usize,
    pub(super) bytes: usize,
}

impl Trickle {
    pub(super) fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    pub(super) fn push(&mut self, packet: Vec<u8>, is_split: bool) {
        self.bytes += packet.len();
        self.packets.push_back((packet, is_split));
    }

    pub(super) fn next_piece(&mut self) -> Option<Vec<u8>> {
        let (packet, is_split) = self.packets.front()?;
        let size = match (is_split, self.sent) {
            (false, _) => packet.len(),
            (true, ..FINE) => 1,
            (true, _) => FINE,
        };
        let piece = packet[self.sent..packet.len().min(self.sent + size)].to_vec();
        (self.sent, self.bytes) = (self.sent + piece.len(), self.bytes - piece.len());
        if self.sent == packet.len() {
            self.packets.pop_front();
            self.sent = 0;
        }
        Some(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_packet_goes_by_bytes_and_then_in_larger_pieces_and_the_next_waits_for_it() {
        let mut trickle = Trickle::default();
        trickle.push(vec![0; 2500], true);
        trickle.push(vec![1; 7], false);
        let sizes: Vec<usize> = std::iter::from_fn(|| trickle.next_piece()).map(|piece| piece.len()).collect();
        assert_eq!(sizes, [&[1; 1000][..], &[1000, 500, 7]].concat());
    }
}
