//! When each of many numbered things is next due, so that an instant need not look at them all.

use std::collections::BTreeSet;

use super::Time;

/// At most one time for each number.
#[derive(Default)]
pub(crate) struct Agenda {
    times: Vec<Option<Time>>,
    order: BTreeSet<(Time, usize)>,
    first: Option<Time>,
}

impl Agenda {
    #[inline]
    pub(crate) fn set(&mut self, number: usize, time: Option<Time>) {
        if self.times.get(number).copied().flatten() != time {
            self.change(number, time);
        }
    }

    fn change(&mut self, number: usize, time: Option<Time>) {
        self.times.resize(self.times.len().max(number + 1), None);
        if let Some(old) = std::mem::replace(&mut self.times[number], time) {
            self.order.remove(&(old, number));
        }
        self.order.extend(time.map(|time| (time, number)));
        self.first = self.order.first().map(|(time, _)| *time);
    }

    pub(crate) fn first(&self) -> Option<Time> {
        self.first
    }

    #[inline]
    pub(crate) fn has_due(&self, now: Time) -> bool {
        self.first.is_some_and(|first| first <= now)
    }

    /// By time, and then by number.
    pub(crate) fn due(&self, now: Time) -> impl Iterator<Item = usize> {
        self.order.range(..=(now, usize::MAX)).map(|(_, number)| *number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_time_of_each_counts() {
        let (mut agenda, at) = (Agenda::default(), Time::from_micros);
        for (number, micros) in [(3, Some(5)), (0, Some(1)), (1, Some(2)), (2, Some(5)), (0, Some(9)), (1, None)] {
            agenda.set(number, micros.map(at));
        }
        assert_eq!((agenda.first(), agenda.has_due(at(4)), agenda.has_due(at(5))), (Some(at(5)), false, true));
        assert_eq!(agenda.due(at(8)).collect::<Vec<_>>(), [2, 3]);
    }
}
