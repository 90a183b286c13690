//! Turns a timed wait into one that the rig ends.
//!
//! The thread leaves its deadline in the shared memory, and makes the real call with a limit that is centuries off.
//! When the deadline comes, the rig zeroes that limit and sends a signal. The call then fails with `EINTR`, or the C
//! library tries it again and times out.

use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::layout::{SIGNAL, Wait};
use super::libc::{self, Sigaction, Sigset, Timespec, c_int, call, real};
use super::rig::{self, shared};
use super::time::{self, Clock};

/// In seconds, whether from now or from 1970.
const FAR_OFF: i64 = 1 << 33;
const SIGNAL_BIT: u64 = 1 << (SIGNAL - 1);

/// When a wait ends, in microseconds.
#[derive(Clone, Copy)]
pub(super) enum Deadline {
    /// In the rig's time.
    At(i64),
    /// In Unix time, so that it moves if the calendar does.
    Date(i64),
}

impl Deadline {
    pub(super) unsafe fn after(length: i64) -> Self {
        Self::At(time::now().saturating_add(length))
    }

    /// `None` if there is no length, or a bad one, which the real call then deals with.
    pub(super) unsafe fn from_now(length: *const Timespec) -> Option<Self> {
        Some(Self::after(length.as_ref()?.micros()?))
    }

    /// Likewise, and for a clock that the rig leaves alone.
    pub(super) unsafe fn on(clock: c_int, time: *const Timespec) -> Option<Self> {
        let time = time.as_ref()?.micros()?;
        Some(match Clock::of(clock)? {
            Clock::Monotonic => Self::At(time - Clock::Monotonic.offset()),
            Clock::Calendar => Self::Date(time),
        })
    }

    /// In the rig's time, as the calendar now stands.
    pub(super) unsafe fn time(self) -> i64 {
        match self {
            Self::At(time) => time,
            Self::Date(date) => date.saturating_sub(Clock::Calendar.offset()),
        }
    }

    pub(super) unsafe fn left(self) -> i64 {
        self.time().saturating_sub(time::now()).max(0)
    }

    /// Makes the real call, which is given its limit.
    pub(super) unsafe fn wait<T>(self, call: impl FnOnce(*const Timespec) -> T) -> T {
        if self.left() == 0 {
            return call(&Timespec::default());
        }
        time::note_progress();
        let wait = claim();
        let (calendar, deadline) = match self {
            Self::At(time) => (Wait::MONOTONIC, time),
            Self::Date(date) => (rig::owner(), date),
        };
        wait.calendar.store(calendar, Relaxed);
        wait.deadline.store(deadline, Relaxed);
        wait.limit[0].store(FAR_OFF, Relaxed);
        let (mut signal, mut mask) = (Sigset::default(), Sigset::default());
        signal.0[0] = SIGNAL_BIT;
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal, &mut mask);
        wait.state.store(Wait::TIMED, Release);
        let result = call(wait.limit.as_ptr().cast());
        free(wait);
        if mask.0[0] & SIGNAL_BIT != 0 {
            libc::pthread_sigmask(libc::SIG_BLOCK, &signal, null_mut());
        }
        result
    }

    /// For a call that a signal interrupts. After the deadline it is made once more, and times out in its own way.
    pub(super) unsafe fn wait_or_interrupt<T: From<i8> + PartialEq>(self, call: impl Fn(*const Timespec) -> T) -> T {
        let result = self.wait(&call);
        if result == T::from(-1) && libc::errno() == libc::EINTR && self.left() == 0 {
            return call(&Timespec::default());
        }
        result
    }
}

pub(super) unsafe fn claim() -> &'static Wait {
    let shared = shared();
    for (number, wait) in shared.waits.iter().enumerate() {
        let is_free = wait.state.load(Relaxed) == Wait::FREE;
        if is_free && wait.state.compare_exchange(Wait::FREE, Wait::CLAIMED, Acquire, Relaxed).is_ok() {
            shared.waits_used.fetch_max(number + 1, AcqRel);
            wait.pid.store(libc::getpid(), Relaxed);
            wait.tid.store(real::syscall(call::GETTID, 0, 0, 0, 0, 0, 0) as i32, Relaxed);
            return wait;
        }
    }
    rig::unsupported(format_args!("makes more than {} threads wait at once", shared.waits.len()));
    libc::_exit(127)
}

pub(super) unsafe fn free(wait: &Wait) {
    while wait.state.fetch_update(Release, Relaxed, |state| (state != Wait::EXPIRING).then_some(Wait::FREE)).is_err() {
        libc::sched_yield();
    }
}

/// Those of the program that this one has replaced.
pub(super) unsafe fn free_all_of_this_process() {
    let (shared, pid) = (shared(), libc::getpid());
    for wait in &shared.waits[..shared.waits_used.load(Acquire)] {
        if wait.state.load(Acquire) == Wait::OUTSIDE && wait.pid.load(Relaxed) == pid {
            free(wait);
        }
    }
}

/// Makes a call with a copy of a set of signals that lacks the rig's.
pub(super) unsafe fn without_signal<T>(set: *const Sigset, call: impl FnOnce(*const Sigset) -> T) -> T {
    let Some(mut set) = set.as_ref().copied() else { return call(null()) };
    set.0[0] &= !SIGNAL_BIT;
    call(&set)
}

pub(super) unsafe fn catch_signal() {
    const SA_ONSTACK: c_int = 0x0800_0000;
    const SA_RESTART: c_int = 0x1000_0000;
    extern "C" fn ignore(_: c_int) {}
    let action =
        Sigaction { handler: ignore as *const () as usize, flags: SA_ONSTACK | SA_RESTART, ..Sigaction::default() };
    real::sigaction(SIGNAL, &action, null_mut());
}

/// Some programs reset every signal. The rig's keeps its handler.
#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, action: *const Sigaction, old: *mut Sigaction) -> c_int {
    real::sigaction(signal, if signal == SIGNAL { null() } else { action }, old)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(signal: c_int, handler: usize) -> usize {
    if signal == SIGNAL { 0 } else { real::signal(signal, handler) }
}
