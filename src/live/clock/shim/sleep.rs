//! Sleeps, and timed waits for files and signals.

use core::ptr::{null, null_mut};

use super::libc::{self, Any, CLOCK_MONOTONIC, Pollfd, Sigset, Timespec, Timeval, c_int, c_uint, fail, real};
use super::time::{Clock, note_progress};
use super::wait::{Deadline, without_signal};

/// Whether it slept to the end. A signal of the program's own cuts it short.
unsafe fn pause_until(deadline: Deadline) -> bool {
    if deadline.left() == 0 {
        libc::sched_yield();
    } else {
        deadline.wait(|limit| real::clock_nanosleep(CLOCK_MONOTONIC, 0, limit, null_mut()));
    }
    deadline.left() == 0
}

pub(super) unsafe fn pause_for(micros: i64) -> bool {
    pause_until(Deadline::after(micros))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_nanosleep(clock: c_int, flags: c_int, time: *const Timespec, left: *mut Timespec) -> c_int {
    let is_absolute = flags & libc::TIMER_ABSTIME != 0;
    let deadline = if is_absolute { Deadline::on(clock, time) } else { Clock::of(clock).and(Deadline::from_now(time)) };
    let Some(deadline) = deadline else { return real::clock_nanosleep(clock, flags, time, left) };
    if pause_until(deadline) {
        return 0;
    }
    if !is_absolute && let Some(left) = left.as_mut() {
        *left = Timespec::from_micros(deadline.left());
    }
    libc::EINTR
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nanosleep(length: *const Timespec, left: *mut Timespec) -> c_int {
    match clock_nanosleep(CLOCK_MONOTONIC, 0, length, left) {
        0 => 0,
        error => fail(error),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_sleep(length: *const Timespec, left: *mut Timespec) -> c_int {
    nanosleep(length, left)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn usleep(micros: c_uint) -> c_int {
    nanosleep(&Timespec::from_micros(micros.into()), null_mut())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sleep(seconds: c_uint) -> c_uint {
    let mut left = Timespec::default();
    nanosleep(&Timespec { whole: seconds.into(), parts: 0 }, &mut left);
    left.whole as c_uint
}

/// Makes a call that waits for files, for `length` or for ever, with these signals blocked.
unsafe fn wait_for_files(
    length: *const Timespec,
    mask: *const Sigset,
    call: impl Fn(*const Timespec, *const Sigset) -> c_int,
) -> c_int {
    let Some(deadline) = Deadline::from_now(length) else {
        note_progress();
        return call(length, mask);
    };
    without_signal(mask, |mask| deadline.wait_or_interrupt(|limit| call(limit, mask)))
}

/// Makes a call with a length that was given in milliseconds, of which a negative number means for ever.
fn with_millis(millis: c_int, call: impl FnOnce(*const Timespec) -> c_int) -> c_int {
    let length = Timespec::from_micros(i64::from(millis) * 1000);
    call(if millis < 0 { null() } else { &length })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ppoll(fds: *mut Pollfd, count: usize, length: *const Timespec, mask: *const Sigset) -> c_int {
    wait_for_files(length, mask, |limit, mask| real::ppoll(fds, count, limit, mask))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn poll(fds: *mut Pollfd, count: usize, millis: c_int) -> c_int {
    with_millis(millis, |length| ppoll(fds, count, length, null()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __ppoll_chk(
    fds: *mut Pollfd,
    count: usize,
    length: *const Timespec,
    mask: *const Sigset,
) -> c_int {
    ppoll(fds, count, length, mask)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __poll_chk(fds: *mut Pollfd, count: usize, millis: c_int) -> c_int {
    poll(fds, count, millis)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pselect(
    count: c_int,
    to_read: Any,
    to_write: Any,
    in_error: Any,
    length: *const Timespec,
    mask: *const Sigset,
) -> c_int {
    wait_for_files(length, mask, |limit, mask| real::pselect(count, to_read, to_write, in_error, limit, mask))
}

/// On Linux, it leaves in `length` what was left of it, and takes any number of microseconds.
#[unsafe(no_mangle)]
unsafe extern "C" fn select(count: c_int, to_read: Any, to_write: Any, in_error: Any, length: *mut Timeval) -> c_int {
    let Some(length) = length.as_mut() else { return pselect(count, to_read, to_write, in_error, null(), null()) };
    let micros = length.whole.saturating_mul(1_000_000).saturating_add(length.parts);
    let deadline = Deadline::after(micros);
    let ready = pselect(count, to_read, to_write, in_error, &Timespec::from_micros(micros), null());
    *length = Timeval::from_micros(deadline.left());
    ready
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_pwait2(
    fd: c_int,
    events: Any,
    most: c_int,
    length: *const Timespec,
    mask: *const Sigset,
) -> c_int {
    wait_for_files(length, mask, |limit, mask| {
        let is_over = limit.as_ref().is_some_and(|limit| limit.whole == 0);
        real::epoll_pwait(fd, events, most, if is_over { 0 } else { -1 }, mask)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_pwait(fd: c_int, events: Any, most: c_int, millis: c_int, mask: *const Sigset) -> c_int {
    with_millis(millis, |length| epoll_pwait2(fd, events, most, length, mask))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(fd: c_int, events: Any, most: c_int, millis: c_int) -> c_int {
    epoll_pwait(fd, events, most, millis, null())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigtimedwait(set: *const Sigset, info: Any, length: *const Timespec) -> c_int {
    let Some(deadline) = Deadline::from_now(length) else { return real::sigtimedwait(set, info, length) };
    without_signal(set, |set| deadline.wait_or_interrupt(|limit| real::sigtimedwait(set, info, limit)))
}
