//! The packet ids that one side of a session has in flight.

use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct PacketIds {
    last: u16,
    in_flight: FxHashSet<u16>,
}

impl PacketIds {
    pub(super) fn has_free(&self) -> bool {
        self.in_flight.len() < usize::from(u16::MAX)
    }

    /// The next after the last that is not in flight. One must be free.
    pub(super) fn take(&mut self) -> u16 {
        loop {
            self.last = self.last % u16::MAX + 1;
            if self.in_flight.insert(self.last) {
                return self.last;
            }
        }
    }

    pub(super) fn release(&mut self, id: u16) {
        self.in_flight.remove(&id);
    }

    /// With none in flight, but going on from the last, since the other side may still be holding those that were.
    pub(super) fn all_released(&self) -> Self {
        Self { last: self.last, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_wrap_around_past_zero_and_those_in_flight() {
        let mut ids = PacketIds::default();
        assert!((1..=u16::MAX).all(|id| ids.has_free() && ids.take() == id));
        assert!(!ids.has_free());
        ids.release(3);
        assert_eq!(ids.take(), 3);
        assert_eq!(ids.all_released().take(), 4);
    }
}
