//! Reads and writes. They keep a socket's timeouts on the rig's clock, and tell `peers` and `random` what passes.

use core::ptr::{null, null_mut};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::libc::{self, Any, Destination, EAGAIN, EINTR, Timeval, c_int, c_uint, c_void, fail, keeping_errno, real};
use super::wait::Deadline;
use super::{peers, random, time, timers};

const SO_RCVTIMEO: c_int = 20;
const SO_SNDTIMEO: c_int = 21;
const MSG_DONTWAIT: c_int = 0x40;

/// Whether any socket has been given a timeout. Until then, no call needs to ask.
static HAS_TIMEOUTS: AtomicBool = AtomicBool::new(false);

/// How long a call on this socket may block, if it blocks and has a timeout.
unsafe fn timeout(fd: c_int, option: c_int, flags: c_int) -> Option<i64> {
    const F_GETFL: c_int = 3;
    if !HAS_TIMEOUTS.load(Relaxed) || flags & MSG_DONTWAIT != 0 {
        return None;
    }
    let micros = libc::socket_option::<Timeval>(fd, option)?.micros()?;
    (micros > 0 && libc::fcntl(fd, F_GETFL) & libc::O_NONBLOCK == 0).then_some(micros)
}

/// The kernel still times the call out by the wall's clock, so it is made again until the rig's agrees.
unsafe fn with_timeout(fd: c_int, option: c_int, flags: c_int, call: impl Fn() -> isize) -> isize {
    let Some(length) = keeping_errno(|| timeout(fd, option, flags)) else { return call() };
    let deadline = Deadline::after(length);
    deadline.wait(|_| {
        loop {
            let result = call();
            match libc::errno() {
                EAGAIN | EINTR if result < 0 && deadline.left() == 0 => return fail(EAGAIN),
                EAGAIN if result < 0 => {}
                _ => return result,
            }
        }
    })
}

unsafe fn receiving(fd: c_int, flags: c_int, call: impl Fn() -> isize) -> isize {
    let result = with_timeout(fd, SO_RCVTIMEO, flags, call);
    if result > 0 {
        time::note_progress();
    }
    if result >= 0 || !matches!(libc::errno(), EAGAIN | EINTR) {
        peers::note_answered(fd);
    }
    result
}

unsafe fn sending(fd: c_int, flags: c_int, to: Destination, call: impl Fn() -> isize) -> isize {
    time::note_progress();
    peers::note_asked(fd);
    let result = with_timeout(fd, SO_SNDTIMEO, flags, call);
    if result >= 0 {
        keeping_errno(|| peers::note_sent(fd, to));
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setsockopt(fd: c_int, level: c_int, name: c_int, value: *const c_void, size: u32) -> c_int {
    if level == libc::SOL_SOCKET && matches!(name, SO_RCVTIMEO | SO_SNDTIMEO) {
        HAS_TIMEOUTS.store(true, Relaxed);
    }
    real::setsockopt(fd, level, name, value, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(listener: c_int, address: Any, size: Any, flags: c_int) -> c_int {
    let fd = with_timeout(listener, SO_RCVTIMEO, 0, || real::accept4(listener, address, size, flags) as isize) as c_int;
    if fd >= 0 {
        keeping_errno(|| peers::note_accepted(fd));
    }
    fd
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept(listener: c_int, address: Any, size: Any) -> c_int {
    accept4(listener, address, size, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn close(fd: c_int) -> c_int {
    peers::note_closed(fd);
    timers::note_closed(fd);
    real::close(fd)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn read(fd: c_int, buffer: Any, size: usize) -> isize {
    if random::is_source(fd) {
        return random::getrandom(buffer.cast(), size);
    }
    receiving(fd, 0, || real::read(fd, buffer, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __read_chk(fd: c_int, buffer: Any, size: usize) -> isize {
    read(fd, buffer, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readv(fd: c_int, buffers: Any, count: c_int) -> isize {
    receiving(fd, 0, || real::readv(fd, buffers, count))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn recvfrom(fd: c_int, buffer: Any, size: usize, flags: c_int, from: Any, from_size: Any) -> isize {
    receiving(fd, flags, || real::recvfrom(fd, buffer, size, flags, from, from_size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __recvfrom_chk(
    fd: c_int,
    buffer: Any,
    size: usize,
    _room: usize,
    flags: c_int,
    from: Any,
    from_size: Any,
) -> isize {
    recvfrom(fd, buffer, size, flags, from, from_size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn recv(fd: c_int, buffer: Any, size: usize, flags: c_int) -> isize {
    recvfrom(fd, buffer, size, flags, null_mut(), null_mut())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __recv_chk(fd: c_int, buffer: Any, size: usize, _room: usize, flags: c_int) -> isize {
    recv(fd, buffer, size, flags)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn recvmsg(fd: c_int, message: Any, flags: c_int) -> isize {
    receiving(fd, flags, || real::recvmsg(fd, message, flags))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, buffer: *const c_void, size: usize) -> isize {
    sending(fd, 0, Destination::NONE, || real::write(fd, buffer, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn writev(fd: c_int, buffers: Any, count: c_int) -> isize {
    sending(fd, 0, Destination::NONE, || real::writev(fd, buffers, count))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sendto(fd: c_int, buffer: Any, size: usize, flags: c_int, to: *const u8, to_size: u32) -> isize {
    sending(fd, flags, Destination { address: to, size: to_size }, || {
        real::sendto(fd, buffer, size, flags, to, to_size)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn send(fd: c_int, buffer: Any, size: usize, flags: c_int) -> isize {
    sendto(fd, buffer, size, flags, null(), 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sendmsg(fd: c_int, message: *const Destination, flags: c_int) -> isize {
    let to = message.as_ref().copied().unwrap_or(Destination::NONE);
    sending(fd, flags, to, || real::sendmsg(fd, message, flags))
}

/// Only the first message's address is looked at.
#[unsafe(no_mangle)]
unsafe extern "C" fn sendmmsg(fd: c_int, messages: *const Destination, count: c_uint, flags: c_int) -> c_int {
    let to = if count == 0 { None } else { messages.as_ref().copied() };
    sending(fd, flags, to.unwrap_or(Destination::NONE), || real::sendmmsg(fd, messages, count, flags) as isize) as c_int
}
