//! Keeps a run and its programs on one core. They take turns anyway, and waking another core costs more than a jump.

use std::sync::{Mutex, PoisonError};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The core of each run that is going on.
static TAKEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// While this lasts, the thread that made it, and all that it starts, stay on one core.
pub(super) struct Pin {
    core: usize,
    allowed: CpuSet,
}

impl Pin {
    /// Takes the core that the fewest runs have, and of those the one that the kernel has chosen already.
    pub(super) fn new() -> Option<Self> {
        let (allowed, current) = (sched_getaffinity(None).ok()?, sched_getcpu());
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        let cores = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
        let core = cores.min_by_key(|core| (taken.iter().filter(|other| *other == core).count(), *core != current))?;
        let mut only = CpuSet::new();
        only.set(core);
        sched_setaffinity(None, &only).ok()?;
        taken.push(core);
        Some(Self { core, allowed })
    }

    /// The cores that the programs would otherwise have had.
    pub(super) fn allowed(&self) -> impl Iterator<Item = usize> {
        (0..CpuSet::MAX_CPU).filter(|core| self.allowed.is_set(*core))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.allowed);
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(at) = taken.iter().position(|core| *core == self.core) {
            taken.swap_remove(at);
        }
    }
}
