//! The C library's types, constants and functions. `real` has the originals of those that the shim takes over.

use core::ffi::CStr;
pub(super) use core::ffi::{c_char, c_int, c_long, c_uint, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Something that is only passed on.
pub(super) type Any = *mut c_void;
pub(super) type Strings = *const *const c_char;

pub(super) const EPERM: c_int = 1;
pub(super) const EINTR: c_int = 4;
pub(super) const EAGAIN: c_int = 11;
pub(super) const EINVAL: c_int = 22;
pub(super) const ENOSYS: c_int = 38;
pub(super) const ETIMEDOUT: c_int = 110;
pub(super) const EINPROGRESS: c_int = 115;

pub(super) const CLOCK_REALTIME: c_int = 0;
pub(super) const CLOCK_MONOTONIC: c_int = 1;
pub(super) const TIMER_ABSTIME: c_int = 1;
pub(super) const SIG_BLOCK: c_int = 0;
pub(super) const SIG_UNBLOCK: c_int = 1;
pub(super) const SIG_SETMASK: c_int = 2;
pub(super) const SOL_SOCKET: c_int = 1;
pub(super) const O_NONBLOCK: c_int = 0o4000;

/// The numbers of system calls.
pub(super) mod call {
    const fn number(x86_64: i64, aarch64: i64) -> i64 {
        if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
    }

    pub(crate) const CLOCK_GETTIME: i64 = number(228, 113);
    pub(crate) const FUTEX: i64 = number(202, 98);
    pub(crate) const GETRANDOM: i64 = number(318, 278);
    pub(crate) const GETTID: i64 = number(186, 178);
    pub(crate) const IO_URING_SETUP: i64 = 425;
}

/// A `timespec`, whose parts are nanoseconds, or a `timeval`, whose parts are microseconds.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Seconds<const PARTS: i64> {
    pub(super) whole: i64,
    pub(super) parts: i64,
}

pub(super) type Timespec = Seconds<1_000_000_000>;
pub(super) type Timeval = Seconds<1_000_000>;

impl<const PARTS: i64> Seconds<PARTS> {
    pub(super) fn from_micros(micros: i64) -> Self {
        Self { whole: micros.div_euclid(1_000_000), parts: micros.rem_euclid(1_000_000) * (PARTS / 1_000_000) }
    }

    /// Rounded up. `None` if the kernel would refuse it.
    pub(super) fn micros(&self) -> Option<i64> {
        if self.whole < 0 || !(0..PARTS).contains(&self.parts) {
            return None;
        }
        Some(self.whole.saturating_mul(1_000_000).saturating_add((self.parts * 1_000_000 + PARTS - 1) / PARTS))
    }
}

/// An `itimerspec` or an `itimerval`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Setting<const PARTS: i64> {
    pub(super) interval: Seconds<PARTS>,
    pub(super) value: Seconds<PARTS>,
}

pub(super) type Itimerspec = Setting<1_000_000_000>;
pub(super) type Itimerval = Setting<1_000_000>;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Sigset(pub(super) [u64; 16]);

#[repr(C)]
#[derive(Default)]
pub(super) struct Sigaction {
    pub(super) handler: usize,
    pub(super) mask: Sigset,
    pub(super) flags: c_int,
    pub(super) restorer: usize,
}

#[repr(C)]
pub(super) struct Pollfd {
    pub(super) fd: c_int,
    pub(super) events: i16,
    pub(super) revents: i16,
}

#[repr(C)]
#[derive(Default)]
pub(super) struct Statx {
    _start: [u32; 7],
    pub(super) mode: u16,
    pub(super) inode: u64,
    _sizes_and_times: [u64; 11],
    /// The major and minor numbers, if the file is a device.
    pub(super) device: [u32; 2],
    _rest: [u64; 15],
}

const _: () = assert!(size_of::<Statx>() == 256);

/// The address that a send is given, as a `msghdr` begins with it.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub(super) address: *const u8,
    pub(super) size: u32,
}

impl Destination {
    pub(super) const NONE: Self = Self { address: core::ptr::null(), size: 0 };
}

type Handler = Option<unsafe extern "C" fn()>;

#[link(name = "c")]
#[link(name = "dl")]
#[link(name = "pthread")]
unsafe extern "C" {
    pub(super) static environ: Strings;
    pub(super) static program_invocation_short_name: *const c_char;
    pub(super) fn __errno_location() -> *mut c_int;
    pub(super) fn __register_atfork(before: Handler, parent: Handler, child: Handler, library: *const c_void) -> c_int;
    pub(super) fn _exit(code: c_int) -> !;
    pub(super) fn access(path: *const c_char, mode: c_int) -> c_int;
    pub(super) fn dlerror() -> *const c_char;
    pub(super) fn dlsym(library: Any, name: *const c_char) -> Any;
    pub(super) fn dlvsym(library: Any, name: *const c_char, version: *const c_char) -> Any;
    pub(super) fn eventfd(count: c_uint, flags: c_int) -> c_int;
    pub(super) fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
    pub(super) fn fileno(stream: Any) -> c_int;
    pub(super) fn fstatfs(fd: c_int, status: *mut [i64; 15]) -> c_int;
    pub(super) fn getcwd(buffer: *mut u8, size: usize) -> *mut u8;
    pub(super) fn getenv(name: *const c_char) -> *const c_char;
    pub(super) fn getpeername(fd: c_int, address: Any, size: *mut u32) -> c_int;
    pub(super) fn getpid() -> c_int;
    pub(super) fn getsockname(fd: c_int, address: Any, size: *mut u32) -> c_int;
    pub(super) fn getsockopt(fd: c_int, level: c_int, name: c_int, value: Any, size: *mut u32) -> c_int;
    pub(super) fn ioctl(fd: c_int, request: u64, ...) -> c_int;
    pub(super) fn kill(pid: c_int, signal: c_int) -> c_int;
    pub(super) fn mmap(at: Any, size: usize, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> Any;
    pub(super) fn prctl(option: c_int, ...) -> c_int;
    pub(super) fn pthread_cond_init(condition: Any, attributes: Any) -> c_int;
    pub(super) fn pthread_condattr_setclock(attributes: Any, clock: c_int) -> c_int;
    pub(super) fn pthread_create(id: *mut usize, how: Any, run: unsafe extern "C" fn(Any) -> Any, with: Any) -> c_int;
    pub(super) fn pthread_sigmask(how: c_int, set: *const Sigset, old: *mut Sigset) -> c_int;
    pub(super) fn readlink(path: *const c_char, buffer: *mut u8, size: usize) -> isize;
    pub(super) fn sched_yield() -> c_int;
    pub(super) fn statx(folder: c_int, path: *const c_char, flags: c_int, wanted: c_uint, to: *mut Statx) -> c_int;
}

pub(super) unsafe fn errno() -> c_int {
    *__errno_location()
}

/// Sets `errno`, and gives what a failed call returns.
pub(super) unsafe fn fail<T: From<i8>>(error: c_int) -> T {
    *__errno_location() = error;
    T::from(-1)
}

/// Does the shim's own work without the program's seeing a change in `errno`.
pub(super) unsafe fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let error = errno();
    let result = work();
    *__errno_location() = error;
    result
}

/// The value of a socket's option, if it has that one.
pub(super) unsafe fn socket_option<T: Default>(fd: c_int, name: c_int) -> Option<T> {
    let (mut value, mut size) = (T::default(), size_of::<T>() as u32);
    (getsockopt(fd, SOL_SOCKET, name, (&raw mut value).cast(), &mut size) == 0).then_some(value)
}

/// The function of this name that the shim's own hides.
unsafe fn find(name: &CStr, known: &AtomicPtr<c_void>) -> Any {
    const RTLD_NEXT: Any = usize::MAX as Any;
    let mut function = known.load(Relaxed);
    // Before glibc 2.36, `dlsym` gives the oldest version of these, which takes other arguments.
    if function.is_null() && name.to_bytes().starts_with(b"timer_") {
        function = dlvsym(RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.3".as_ptr());
    }
    if function.is_null() {
        function = keeping_errno(|| dlsym(RTLD_NEXT, name.as_ptr()));
    }
    if function.is_null() {
        super::rig::unsupported(format_args!("needs {name:?}, which this C library lacks"));
        _exit(127);
    }
    known.store(function, Relaxed);
    function
}

macro_rules! originals {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        pub(super) mod real {
            use super::*;

            $(#[allow(clippy::too_many_arguments)]
            pub(crate) unsafe fn $name($($argument: $type),*) -> $result {
                static KNOWN: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
                let name = CStr::from_bytes_with_nul_unchecked(concat!(stringify!($name), "\0").as_bytes());
                core::mem::transmute::<Any, unsafe extern "C" fn($($type),*) -> $result>(find(name, &KNOWN))($($argument),*)
            })*
        }
    };
}

originals! {
    fn accept4(fd: c_int, address: Any, size: Any, flags: c_int) -> c_int;
    fn bind(fd: c_int, address: *const u8, size: u32) -> c_int;
    fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int;
    fn clock_nanosleep(clock: c_int, flags: c_int, time: *const Timespec, left: *mut Timespec) -> c_int;
    fn close(fd: c_int) -> c_int;
    fn connect(fd: c_int, address: *const u8, size: u32) -> c_int;
    fn epoll_pwait(fd: c_int, events: Any, most: c_int, millis: c_int, mask: *const Sigset) -> c_int;
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int;
    fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int;
    fn fopen(path: *const c_char, mode: *const c_char) -> Any;
    fn getaddrinfo(a: Any, b: Any, c: Any, d: Any) -> c_int;
    fn gethostbyaddr_r(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> c_int;
    fn gethostbyname(a: Any) -> Any;
    fn gethostbyname_r(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> c_int;
    fn getitimer(which: c_int, setting: *mut Itimerval) -> c_int;
    fn getnameinfo(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> c_int;
    fn listen(fd: c_int, backlog: c_int) -> c_int;
    fn mkfifoat(folder: c_int, path: *const c_char, mode: c_uint) -> c_int;
    fn mq_timedreceive(queue: c_int, message: Any, size: usize, priority: Any, until: *const Timespec) -> isize;
    fn mq_timedsend(queue: c_int, message: Any, size: usize, priority: c_uint, until: *const Timespec) -> c_int;
    fn openat(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
    fn poll(fds: *mut Pollfd, count: usize, millis: c_int) -> c_int;
    fn posix_spawn(pid: Any, path: *const c_char, actions: Any, how: Any, words: Strings, env: Strings) -> c_int;
    fn posix_spawnp(pid: Any, name: *const c_char, actions: Any, how: Any, words: Strings, env: Strings) -> c_int;
    fn ppoll(fds: *mut Pollfd, count: usize, length: *const Timespec, mask: *const Sigset) -> c_int;
    fn pselect(count: c_int, a: Any, b: Any, c: Any, length: *const Timespec, mask: *const Sigset) -> c_int;
    fn pthread_clockjoin_np(thread: usize, result: Any, clock: c_int, until: *const Timespec) -> c_int;
    fn pthread_cond_clockwait(condition: Any, mutex: Any, clock: c_int, until: *const Timespec) -> c_int;
    fn pthread_mutex_timedlock(mutex: Any, until: *const Timespec) -> c_int;
    fn pthread_rwlock_timedrdlock(lock: Any, until: *const Timespec) -> c_int;
    fn pthread_rwlock_timedwrlock(lock: Any, until: *const Timespec) -> c_int;
    fn read(fd: c_int, buffer: Any, size: usize) -> isize;
    fn readv(fd: c_int, buffers: Any, count: c_int) -> isize;
    fn recvfrom(fd: c_int, buffer: Any, size: usize, flags: c_int, address: Any, address_size: Any) -> isize;
    fn recvmsg(fd: c_int, message: Any, flags: c_int) -> isize;
    fn sched_getaffinity(pid: c_int, size: usize, cores: *mut u64) -> c_int;
    fn sem_timedwait(semaphore: Any, until: *const Timespec) -> c_int;
    fn semtimedop(set: c_int, operations: Any, count: usize, length: *const Timespec) -> c_int;
    fn sendmmsg(fd: c_int, messages: *const Destination, count: c_uint, flags: c_int) -> c_int;
    fn sendmsg(fd: c_int, message: *const Destination, flags: c_int) -> isize;
    fn sendto(fd: c_int, buffer: Any, size: usize, flags: c_int, address: *const u8, address_size: u32) -> isize;
    fn setitimer(which: c_int, setting: *const Itimerval, old: *mut Itimerval) -> c_int;
    fn setsockopt(fd: c_int, level: c_int, name: c_int, value: *const c_void, size: u32) -> c_int;
    fn sigaction(signal: c_int, action: *const Sigaction, old: *mut Sigaction) -> c_int;
    fn signal(signal: c_int, handler: usize) -> usize;
    fn sigtimedwait(set: *const Sigset, info: Any, length: *const Timespec) -> c_int;
    fn syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long;
    fn sysinfo(info: *mut c_long) -> c_int;
    fn timer_create(clock: c_int, event: Any, id: *mut usize) -> c_int;
    fn timer_delete(id: usize) -> c_int;
    fn timer_gettime(id: usize, setting: *mut Itimerspec) -> c_int;
    fn timer_settime(id: usize, flags: c_int, setting: *const Itimerspec, old: *mut Itimerspec) -> c_int;
    fn times(used: Any) -> c_long;
    fn write(fd: c_int, buffer: *const c_void, size: usize) -> isize;
    fn writev(fd: c_int, buffers: Any, count: c_int) -> isize;
}
