//! Alarms, POSIX timers and timerfds. A thread of the shim's own waits for the next of them, and fires it.
//!
//! A timerfd is an eventfd, which is read in the same way.

use core::cell::UnsafeCell;
use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use super::libc::{
    self, Any, CLOCK_MONOTONIC, EINVAL, Itimerspec, Itimerval, Pollfd, Seconds, Setting, Sigset, Timespec, Timeval,
    c_int, c_uint, call, fail, keeping_errno, real,
};
use super::rig;
use super::time::{Clock, now};
use super::wait::Deadline;

const MOST: usize = 256;
const ITIMER_REAL: c_int = 0;

#[derive(Clone, Copy, PartialEq)]
enum Id {
    Alarm,
    Posix(usize),
    File(c_int),
}

#[derive(Clone, Copy)]
struct Timer {
    id: Id,
    clock: c_int,
    /// In the rig's time.
    next: Option<i64>,
    /// Zero if it fires once.
    interval: i64,
}

struct Timers(UnsafeCell<[Option<Timer>; MOST]>);

// SAFETY: they are used only through `locked`.
unsafe impl Sync for Timers {}

static TIMERS: Timers = Timers(UnsafeCell::new([None; MOST]));
static IS_LOCKED: AtomicBool = AtomicBool::new(false);
static HAS_TIMERFDS: AtomicBool = AtomicBool::new(false);
static HAS_THREAD: AtomicBool = AtomicBool::new(false);
/// The futex that the thread waits on.
static CHANGES: AtomicU32 = AtomicU32::new(0);

/// Signals are blocked meanwhile, since a handler may set a timer too.
unsafe fn locked<T>(work: impl FnOnce(&mut [Option<Timer>]) -> T) -> T {
    let mut mask = Sigset::default();
    libc::pthread_sigmask(libc::SIG_SETMASK, &Sigset([u64::MAX; 16]), &mut mask);
    while IS_LOCKED.swap(true, Acquire) {
        libc::sched_yield();
    }
    let result = work(&mut *TIMERS.0.get());
    IS_LOCKED.store(false, Release);
    libc::pthread_sigmask(libc::SIG_SETMASK, &mask, null_mut());
    result
}

fn find(timers: &mut [Option<Timer>], id: Id) -> Option<&mut Timer> {
    timers.iter_mut().flatten().find(|timer| timer.id == id)
}

/// Unless it is there already.
unsafe fn add(id: Id, clock: c_int) {
    locked(|timers| {
        if find(timers, id).is_some() {
            return;
        }
        match timers.iter_mut().find(|timer| timer.is_none()) {
            Some(free) => *free = Some(Timer { id, clock, next: None, interval: 0 }),
            None => rig::unsupported(format_args!("has more than {MOST} timers of the kernel's")),
        }
    });
}

unsafe fn remove(id: Id) {
    locked(|timers| {
        for timer in timers {
            timer.take_if(|timer| timer.id == id);
        }
    });
}

/// `None` if the shim has no such timer.
unsafe fn get<const PARTS: i64>(id: Id, setting: *mut Setting<PARTS>) -> Option<c_int> {
    let timer = locked(|timers| find(timers, id).copied())?;
    if let Some(setting) = setting.as_mut() {
        let left = timer.next.map_or(0, |next| (next - now()).max(1));
        *setting = Setting { interval: Seconds::from_micros(timer.interval), value: Seconds::from_micros(left) };
    }
    Some(0)
}

unsafe fn set<const PARTS: i64>(
    id: Id,
    flags: c_int,
    setting: *const Setting<PARTS>,
    old: *mut Setting<PARTS>,
) -> Option<c_int> {
    let Setting { interval, value } = setting.as_ref().copied().unwrap_or_default();
    get(id, old)?;
    let (Some(interval), Some(value)) = (interval.micros(), value.micros()) else { return Some(fail(EINVAL)) };
    locked(|timers| {
        let timer = find(timers, id)?;
        let deadline = match flags & libc::TIMER_ABSTIME {
            0 => Deadline::after(value),
            _ => Deadline::on(timer.clock, &Timespec::from_micros(value))?,
        };
        (timer.next, timer.interval) = ((value > 0).then(|| deadline.time()), interval);
        if let Id::File(fd) = id
            && real::poll(&mut Pollfd { fd, events: 1, revents: 0 }, 1, 0) == 1
        {
            real::read(fd, [0_u64].as_mut_ptr().cast(), 8);
        }
        // It starts with every signal blocked, so it takes none of the program's.
        if value > 0 && !HAS_THREAD.swap(true, Relaxed) {
            libc::pthread_create(&mut 0, null_mut(), keep_time, null_mut());
        }
        Some(())
    })?;
    CHANGES.fetch_add(1, Release);
    futex(FUTEX_WAKE, 1, null());
    Some(0)
}

const FUTEX_WAIT: usize = 0;
const FUTEX_WAKE: usize = 1;

unsafe fn futex(operation: usize, value: u32, limit: *const Timespec) {
    real::syscall(call::FUTEX, CHANGES.as_ptr() as usize, operation, value as usize, limit as usize, 0, 0);
}

unsafe extern "C" fn keep_time(_: Any) -> Any {
    loop {
        let changes = CHANGES.load(Acquire);
        let next = locked(|timers| {
            for timer in timers.iter_mut().flatten() {
                timer.fire_if_due();
            }
            timers.iter().flatten().filter_map(|timer| timer.next).min()
        });
        match next {
            Some(next) => Deadline::At(next).wait(|limit| futex(FUTEX_WAIT, changes, limit)),
            None => futex(FUTEX_WAIT, changes, null()),
        }
    }
}

impl Timer {
    unsafe fn fire_if_due(&mut self) {
        const SIGALRM: c_int = 14;
        let Some(next) = self.next.filter(|next| *next <= now()) else { return };
        let count = 1 + (now() - next).checked_div(self.interval).unwrap_or(0);
        self.next = (self.interval > 0).then(|| next.saturating_add(count.saturating_mul(self.interval)));
        match self.id {
            Id::Alarm => _ = libc::kill(libc::getpid(), SIGALRM),
            Id::File(fd) => _ = real::write(fd, (&raw const count).cast(), 8),
            // The real timer knows how to notify. This thread stays busy until it has, so that the clock waits.
            Id::Posix(id) => {
                let mut setting = Itimerspec { value: Timespec { whole: 0, parts: 1 }, ..Setting::default() };
                real::timer_settime(id, 0, &setting, null_mut());
                while real::timer_gettime(id, &mut setting) == 0 && setting.value.parts > 0 {}
            }
        }
    }
}

/// A child has neither its parent's timers nor the thread.
pub(super) unsafe fn forget_all() {
    IS_LOCKED.store(false, Release);
    HAS_THREAD.store(false, Relaxed);
    locked(|timers| {
        for timer in timers {
            *timer = timer.filter(|timer| matches!(timer.id, Id::File(_))).map(|timer| Timer { next: None, ..timer });
        }
    });
}

/// Whether an alarm is set. A real one would outlast an `exec`.
pub(super) unsafe fn has_alarm() -> bool {
    HAS_THREAD.load(Relaxed)
        && !rig::is_in_vfork()
        && locked(|timers| find(timers, Id::Alarm).is_some_and(|alarm| alarm.next.is_some()))
}

pub(super) unsafe fn note_closed(fd: c_int) {
    if HAS_TIMERFDS.load(Relaxed) && !rig::is_in_vfork() {
        remove(Id::File(fd));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setitimer(which: c_int, setting: *const Itimerval, old: *mut Itimerval) -> c_int {
    if which != ITIMER_REAL {
        return real::setitimer(which, setting, old);
    }
    add(Id::Alarm, CLOCK_MONOTONIC);
    set(Id::Alarm, 0, setting, old).unwrap_or_else(|| fail(EINVAL))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getitimer(which: c_int, setting: *mut Itimerval) -> c_int {
    let own = if which == ITIMER_REAL { get(Id::Alarm, setting) } else { None };
    own.unwrap_or_else(|| real::getitimer(which, setting))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ualarm(micros: c_uint, interval: c_uint) -> c_uint {
    let setting =
        Setting { interval: Timeval::from_micros(interval.into()), value: Timeval::from_micros(micros.into()) };
    let mut old = Setting::default();
    setitimer(ITIMER_REAL, &setting, &mut old);
    old.value.micros().unwrap_or(0) as c_uint
}

#[unsafe(no_mangle)]
unsafe extern "C" fn alarm(seconds: c_uint) -> c_uint {
    let setting = Setting { value: Timeval { whole: seconds.into(), parts: 0 }, ..Setting::default() };
    let mut old = Setting::default();
    keeping_errno(|| setitimer(ITIMER_REAL, &setting, &mut old));
    (old.value.whole + i64::from(old.value.parts > 0)) as c_uint
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_create(clock: c_int, event: Any, id: *mut usize) -> c_int {
    let result = real::timer_create(clock, event, id);
    if result == 0 && Clock::of(clock).is_some() {
        add(Id::Posix(*id), clock);
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_settime(id: usize, flags: c_int, setting: *const Itimerspec, old: *mut Itimerspec) -> c_int {
    set(Id::Posix(id), flags, setting, old).unwrap_or_else(|| real::timer_settime(id, flags, setting, old))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_gettime(id: usize, setting: *mut Itimerspec) -> c_int {
    get(Id::Posix(id), setting).unwrap_or_else(|| real::timer_gettime(id, setting))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_delete(id: usize) -> c_int {
    remove(Id::Posix(id));
    real::timer_delete(id)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timerfd_create(clock: c_int, flags: c_int) -> c_int {
    let fd = if Clock::of(clock).is_some() { libc::eventfd(0, flags) } else { fail(EINVAL) };
    if fd >= 0 {
        HAS_TIMERFDS.store(true, Relaxed);
        remove(Id::File(fd));
        add(Id::File(fd), clock);
    }
    fd
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timerfd_settime(fd: c_int, flags: c_int, new: *const Itimerspec, old: *mut Itimerspec) -> c_int {
    set(Id::File(fd), flags, new, old).unwrap_or_else(|| unknown_timerfd())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timerfd_gettime(fd: c_int, setting: *mut Itimerspec) -> c_int {
    get(Id::File(fd), setting).unwrap_or_else(|| unknown_timerfd())
}

unsafe fn unknown_timerfd() -> c_int {
    rig::unsupported(format_args!("uses a copy of a timerfd"));
    fail(EINVAL)
}
