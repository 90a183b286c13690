//! Timed waits for other threads and processes: conditions, locks, semaphores, queues and futexes.

use super::libc::{self, Any, CLOCK_MONOTONIC, CLOCK_REALTIME, Timespec, c_int, c_long, c_uint, call, fail, real};
use super::wait::Deadline;
use super::{random, time};

/// For a call that no signal interrupts.
unsafe fn wait_until(clock: c_int, until: *const Timespec, call: impl FnOnce(*const Timespec) -> c_int) -> c_int {
    match Deadline::on(clock, until) {
        Some(deadline) => deadline.wait(call),
        None => call(until),
    }
}

/// For a call that a signal interrupts. `limit` is the caller's own.
unsafe fn wait_or_interrupt<T: From<i8> + PartialEq>(
    deadline: Option<Deadline>,
    limit: *const Timespec,
    call: impl Fn(*const Timespec) -> T,
) -> T {
    match deadline {
        Some(deadline) => deadline.wait_or_interrupt(call),
        None => call(limit),
    }
}

/// The clock that a condition was made for. Where it keeps that differs among versions of glibc, and is found by
/// making one for the monotonic clock, in which that is the only bit set.
unsafe fn clock_of(condition: Any) -> c_int {
    #[repr(align(8))]
    struct Condition([u32; 12]);
    let (mut attributes, mut sample) = (0_u64, Condition([0; 12]));
    libc::pthread_condattr_setclock((&raw mut attributes).cast(), CLOCK_MONOTONIC);
    libc::pthread_cond_init((&raw mut sample).cast(), (&raw mut attributes).cast());
    let has = |(at, bit): (usize, &u32)| *bit != 0 && condition.cast::<u32>().add(at).read_volatile() & bit != 0;
    if sample.0.iter().enumerate().any(has) { CLOCK_MONOTONIC } else { CLOCK_REALTIME }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_clockwait(condition: Any, mutex: Any, clock: c_int, until: *const Timespec) -> c_int {
    wait_until(clock, until, |limit| real::pthread_cond_clockwait(condition, mutex, clock, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_timedwait(condition: Any, mutex: Any, until: *const Timespec) -> c_int {
    pthread_cond_clockwait(condition, mutex, clock_of(condition), until)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_mutex_clocklock(mutex: Any, clock: c_int, until: *const Timespec) -> c_int {
    wait_until(clock, until, |limit| real::pthread_mutex_timedlock(mutex, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_mutex_timedlock(mutex: Any, until: *const Timespec) -> c_int {
    pthread_mutex_clocklock(mutex, CLOCK_REALTIME, until)
}

/// C11's conditions and mutexes are POSIX's, with other codes for their results.
fn as_in_c11(error: c_int) -> c_int {
    const THRD_ERROR: c_int = 2;
    const THRD_TIMEDOUT: c_int = 4;
    match error {
        0 => 0,
        libc::ETIMEDOUT => THRD_TIMEDOUT,
        _ => THRD_ERROR,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cnd_timedwait(condition: Any, mutex: Any, until: *const Timespec) -> c_int {
    as_in_c11(pthread_cond_timedwait(condition, mutex, until))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mtx_timedlock(mutex: Any, until: *const Timespec) -> c_int {
    as_in_c11(pthread_mutex_timedlock(mutex, until))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_rwlock_clockrdlock(lock: Any, clock: c_int, until: *const Timespec) -> c_int {
    wait_until(clock, until, |limit| real::pthread_rwlock_timedrdlock(lock, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_rwlock_timedrdlock(lock: Any, until: *const Timespec) -> c_int {
    pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, until)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_rwlock_clockwrlock(lock: Any, clock: c_int, until: *const Timespec) -> c_int {
    wait_until(clock, until, |limit| real::pthread_rwlock_timedwrlock(lock, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_rwlock_timedwrlock(lock: Any, until: *const Timespec) -> c_int {
    pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, until)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_clockjoin_np(thread: usize, result: Any, clock: c_int, until: *const Timespec) -> c_int {
    wait_until(clock, until, |limit| real::pthread_clockjoin_np(thread, result, clock, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_timedjoin_np(thread: usize, result: Any, until: *const Timespec) -> c_int {
    pthread_clockjoin_np(thread, result, CLOCK_REALTIME, until)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sem_clockwait(semaphore: Any, clock: c_int, until: *const Timespec) -> c_int {
    wait_or_interrupt(Deadline::on(clock, until), until, |limit| real::sem_timedwait(semaphore, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sem_timedwait(semaphore: Any, until: *const Timespec) -> c_int {
    sem_clockwait(semaphore, CLOCK_REALTIME, until)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn semtimedop(set: c_int, operations: Any, count: usize, length: *const Timespec) -> c_int {
    wait_or_interrupt(Deadline::from_now(length), length, |limit| real::semtimedop(set, operations, count, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mq_timedreceive(queue: c_int, to: Any, size: usize, rank: Any, until: *const Timespec) -> isize {
    let deadline = Deadline::on(CLOCK_REALTIME, until);
    wait_or_interrupt(deadline, until, |limit| real::mq_timedreceive(queue, to, size, rank, limit))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mq_timedsend(queue: c_int, from: Any, size: usize, rank: c_uint, until: *const Timespec) -> c_int {
    let deadline = Deadline::on(CLOCK_REALTIME, until);
    wait_or_interrupt(deadline, until, |limit| real::mq_timedsend(queue, from, size, rank, limit))
}

/// The standard libraries of Rust and C++ wait for futexes through this.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long {
    const FUTEX_COMMAND: usize = 127;
    const FUTEX_WAIT: usize = 0;
    const FUTEX_WAIT_BITSET: usize = 9;
    const FUTEX_CLOCK_REALTIME: usize = 256;
    match number {
        call::FUTEX => {
            let limit = d as *const Timespec;
            let clock = if b & FUTEX_CLOCK_REALTIME == 0 { CLOCK_MONOTONIC } else { CLOCK_REALTIME };
            let deadline = match b & FUTEX_COMMAND {
                FUTEX_WAIT => Deadline::from_now(limit),
                FUTEX_WAIT_BITSET => Deadline::on(clock, limit),
                _ => None,
            };
            time::note_progress();
            wait_or_interrupt(deadline, limit, |limit| real::syscall(number, a, b, c, limit as usize, e, f))
        }
        call::CLOCK_GETTIME => time::clock_gettime(a as c_int, b as *mut Timespec).into(),
        call::GETRANDOM => random::getrandom(a as *mut u8, b) as c_long,
        // Its timeouts are out of the shim's sight. libuv and others then use epoll.
        call::IO_URING_SETUP => fail(libc::ENOSYS),
        _ => real::syscall(number, a, b, c, d, e, f),
    }
}
