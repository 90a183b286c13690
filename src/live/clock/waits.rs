//! The rig's side of the waits in the shared memory: finds the next deadline, and ends the waits that are due.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::layout::{OWNERS, Shared, Wait};
use super::memory;
use super::processes::Processes;

impl Wait {
    fn is(&self, state: u32) -> bool {
        self.state.load(Acquire) == state
    }

    fn change(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, AcqRel, Relaxed).is_ok()
    }

    /// The signal would kill a process that lacks the shim, so it goes only to the run's own.
    fn signal(&self, processes: &Processes) {
        let pid = self.pid.load(Relaxed);
        if processes.get(pid).is_some() {
            memory::signal(pid, self.tid.load(Relaxed));
        }
    }
}

impl Shared {
    fn used_waits(&self) -> impl Iterator<Item = &Wait> {
        self.waits.iter().take(self.waits_used.load(Acquire))
    }

    /// On the scale of `now`.
    fn deadline_of(&self, wait: &Wait) -> u64 {
        let offset = match wait.calendar.load(Relaxed) {
            Wait::MONOTONIC => 0,
            owner => self.calendars[owner as usize % OWNERS].load(Relaxed),
        };
        wait.deadline.load(Relaxed).saturating_sub(offset).max(0) as u64
    }

    /// Of those with the same deadline, the oldest thread's.
    fn first_wait(&self) -> Option<&Wait> {
        let timed = self.used_waits().filter(|wait| wait.is(Wait::TIMED));
        timed.min_by_key(|wait| (self.deadline_of(wait), wait.tid.load(Relaxed)))
    }

    pub(super) fn next_deadline(&self) -> Option<u64> {
        self.first_wait().map(|wait| self.deadline_of(wait))
    }

    /// Ends one wait that is due, and says whether there was one.
    pub(super) fn end_next_wait(&self, processes: &Processes) -> bool {
        let is_due = |wait: &Wait| self.deadline_of(wait) <= self.now.load(Relaxed);
        let Some(wait) = self.first_wait().filter(|wait| is_due(wait)) else { return false };
        // A thread that is awake may have left the wait, and begun another in its place.
        if wait.change(Wait::TIMED, Wait::EXPIRING) {
            if is_due(wait) {
                wait.limit[0].store(0, Relaxed);
                wait.state.store(Wait::EXPIRED, Release);
                wait.signal(processes);
            } else {
                wait.state.store(Wait::TIMED, Release);
            }
        }
        true
    }

    /// A signal is lost if it comes just before its thread falls asleep. Once all are asleep, a second cannot be.
    pub(super) fn signal_again(&self, processes: &Processes, are_asleep: bool) -> bool {
        let mut has_signalled = false;
        for wait in self.used_waits().filter(|wait| wait.is(Wait::EXPIRED)) {
            if !are_asleep || wait.change(Wait::EXPIRED, Wait::ABANDONED) {
                wait.signal(processes);
                has_signalled = true;
            }
        }
        has_signalled
    }

    /// Only while all are asleep, when every live thread is known.
    pub(super) fn free_waits_of_the_ended(&self, processes: &Processes) {
        for wait in self.used_waits().filter(|wait| !wait.is(Wait::FREE) && !wait.is(Wait::CLAIMED)) {
            let (state, process) = (wait.state.load(Acquire), processes.get(wait.pid.load(Relaxed)));
            let process = process.filter(|process| process.code.is_some());
            if !process.is_some_and(|process| state == Wait::OUTSIDE || process.has_thread(wait.tid.load(Relaxed))) {
                wait.change(state, Wait::FREE);
            }
        }
    }

    /// Whether the shim knows what this thread is waiting for.
    pub(super) fn has_wait_of(&self, tid: i32) -> bool {
        self.used_waits().any(|wait| !wait.is(Wait::FREE) && wait.tid.load(Relaxed) == tid)
    }

    pub(super) fn is_owed_an_answer(&self) -> bool {
        self.used_waits().any(|wait| wait.is(Wait::OUTSIDE))
    }
}
