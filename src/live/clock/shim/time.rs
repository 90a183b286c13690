//! Answers the calls that read a clock, and refuses those that would set one.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use super::layout::Note;
use super::libc::{Any, CLOCK_REALTIME, Timespec, Timeval, c_int, c_long, keeping_errno, real};
use super::rig::{self, shared};

/// What the monotonic clock reads when the first program starts: the machine has been up for a day.
const UPTIME: i64 = 86_400_000_000;
/// A process that reads the clock this often, with no wait or I/O between, is waiting for it to move.
const READS_BEFORE_A_NAP: u32 = 20_000;
const READS_BETWEEN_NAPS: u32 = 100;
const NAP: i64 = 1000;
/// One nap ends a wait for a deadline to be strictly past, which is not worth a warning.
const NAPS_BEFORE_A_WARNING: u32 = 10;

static READS: AtomicU32 = AtomicU32::new(0);

/// One of the clocks that the rig takes over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clock {
    Monotonic,
    Calendar,
}

impl Clock {
    /// `None` for those that count CPU time.
    pub(super) fn of(id: c_int) -> Option<Self> {
        match id {
            0 | 5 | 8 | 11 => Some(Self::Calendar),
            1 | 4 | 6 | 7 | 9 => Some(Self::Monotonic),
            _ => None,
        }
    }

    /// What it adds to the rig's time.
    pub(super) unsafe fn offset(self) -> i64 {
        match self {
            Self::Monotonic => UPTIME,
            Self::Calendar => shared().calendars[rig::owner() as usize].load(Relaxed),
        }
    }

    unsafe fn read(self) -> i64 {
        let reads = READS.fetch_add(1, Relaxed);
        if reads >= READS_BEFORE_A_NAP && reads.is_multiple_of(READS_BETWEEN_NAPS) {
            if reads == READS_BEFORE_A_NAP + NAPS_BEFORE_A_WARNING * READS_BETWEEN_NAPS {
                rig::post(Note::POLLS, b"");
            }
            keeping_errno(|| super::sleep::pause_for(NAP));
            READS.store(reads + 1, Relaxed);
        }
        now() + self.offset()
    }
}

/// The rig's time.
pub(super) unsafe fn now() -> i64 {
    shared().now.load(Acquire) as i64
}

/// The process has done something other than read the clock.
pub(super) fn note_progress() {
    READS.store(0, Relaxed);
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn clock_gettime(id: c_int, time: *mut Timespec) -> c_int {
    let Some(clock) = Clock::of(id) else { return real::clock_gettime(id, time) };
    *time = Timespec::from_micros(clock.read());
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gettimeofday(time: *mut Timeval, zone: Any) -> c_int {
    if let Some(time) = time.as_mut() {
        *time = Timeval::from_micros(Clock::Calendar.read());
    }
    if let Some(zone) = zone.cast::<[c_int; 2]>().as_mut() {
        *zone = [0; 2];
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn time(copy: *mut i64) -> i64 {
    let seconds = Timeval::from_micros(Clock::Calendar.read()).whole;
    if let Some(copy) = copy.as_mut() {
        *copy = seconds;
    }
    seconds
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timespec_get(time: *mut Timespec, base: c_int) -> c_int {
    const TIME_UTC: c_int = 1;
    if base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 { base } else { 0 }
}

/// A `timeb` has seconds, milliseconds, and two fields for a zone.
#[unsafe(no_mangle)]
unsafe extern "C" fn ftime(time: *mut i64) -> c_int {
    let now = Timeval::from_micros(Clock::Calendar.read());
    *time = now.whole;
    *time.add(1).cast() = [(now.parts / 1000) as u16, 0, 0];
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn times(used: Any) -> c_long {
    const TICK: i64 = 10_000;
    real::times(used);
    Clock::Monotonic.read() / TICK
}

/// Its first field is the uptime.
#[unsafe(no_mangle)]
unsafe extern "C" fn sysinfo(info: *mut c_long) -> c_int {
    let result = real::sysinfo(info);
    if result == 0 {
        *info = Timeval::from_micros(Clock::Monotonic.read()).whole;
    }
    result
}

// A program that has the right would set the real clock by the rig's.
rig::refuse!("which deals with the system's real clock":
    adjtime, adjtimex, clock_adjtime, clock_settime, ntp_adjtime, ntp_gettime, ntp_gettimex, settimeofday);
