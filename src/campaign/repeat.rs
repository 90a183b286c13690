//! Finds out whether a run on the rig's clock repeats. It may not, if a program's own threads race.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};

use crate::data::TraceWriter;
use crate::lang::{Diagnostic, Time};
use crate::mqtt::{Event, EventKind};

/// After so many instants, a difference is found but not placed.
const MOST_PLACED: usize = 100_000;

/// A digest of a run's trace.
#[derive(Default)]
pub(super) struct Fingerprint {
    hasher: DefaultHasher,
    /// Each instant with events, and the digest of all up to its end.
    instants: Vec<(Time, u64)>,
}

impl Write for Fingerprint {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Fingerprint {
    pub(super) fn note(&mut self, event: &Event) {
        // A program's output may hold what differs by nature, such as its pid.
        if matches!(event.kind, EventKind::Logged(_)) {
            return;
        }
        // Writing to a hasher cannot fail.
        let _ = TraceWriter::new(&mut *self).event(event);
        let (digest, is_full) = (self.hasher.finish(), self.instants.len() == MOST_PLACED);
        match self.instants.last_mut() {
            Some((at, last)) if *at == event.at || is_full => *last = digest,
            _ => self.instants.push((event.at, digest)),
        }
    }

    /// A warning, unless `repeat` had the same events.
    pub(super) fn compare(&self, repeat: &Self) -> Option<Diagnostic> {
        let same = self.instants.iter().zip(&repeat.instants).take_while(|(own, other)| own == other).count();
        let (at, _) = [self, repeat].into_iter().filter_map(|run| run.instants.get(same)).min()?;
        let help = "a program's own threads may race, or it may keep something from one run to the next";
        Some(
            Diagnostic::new(format!("this run does not repeat: a repeat with the same seed differs from {at} on"))
                .help(help),
        )
    }
}
