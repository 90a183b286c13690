//! Looks at each file that is opened. Behind a device or a stranger's named pipe, things happen in real time.
//!
//! That goes for a pseudo-terminal too: the kernel passes its bytes on while both ends sleep, and times its reads.

use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::libc::{self, Any, Statx, c_char, c_int, c_uint, keeping_errno, real};
use super::random;
use super::rig::{self, shared};

const AT_FDCWD: c_int = -100;
const AT_EMPTY_PATH: c_int = 0x1000;
const S_IFMT: u16 = 0o170_000;
const S_IFIFO: u16 = 0o010_000;
const S_IFCHR: u16 = 0o020_000;

/// The major number of `/dev/null` and its like.
const MEMORY: u32 = 1;
const RANDOM: [u32; 2] = [MEMORY, 8];
const URANDOM: [u32; 2] = [MEMORY, 9];
/// `/dev/tty`, which shells open to find out whether they have a terminal.
const OWN_TERMINAL: [u32; 2] = [5, 0];

unsafe fn status(folder: c_int, path: &CStr) -> Option<Statx> {
    const STATX_TYPE_AND_INO: c_uint = 0x101;
    let mut status = Statx::default();
    (libc::statx(folder, path.as_ptr(), AT_EMPTY_PATH, STATX_TYPE_AND_INO, &mut status) == 0).then_some(status)
}

/// A pipe with no name can be opened too, as `/dev/stdout` for one.
unsafe fn is_named(pipe: c_int) -> bool {
    const PIPEFS_MAGIC: i64 = 0x5049_5045;
    let mut file_system = [0; 15];
    libc::fstatfs(pipe, &mut file_system);
    file_system[0] != PIPEFS_MAGIC
}

unsafe fn is_own_pipe(status: &Statx) -> &'static AtomicBool {
    &shared().named_pipes[usize::from(status.inode as u16)]
}

unsafe fn note_opened(fd: c_int, path: *const c_char) {
    if fd < 0 {
        return;
    }
    let Some(status) = keeping_errno(|| status(fd, c"")) else { return };
    let name = || CStr::from_ptr(path).to_str().unwrap_or("a file");
    match (status.mode & S_IFMT, status.device) {
        (S_IFCHR, RANDOM | URANDOM) => random::note_source(fd),
        (S_IFCHR, [MEMORY, _] | OWN_TERMINAL) => {}
        (S_IFCHR, _) => rig::unsupported(format_args!("opens the device {}, which works in real time", name())),
        (S_IFIFO, _) if is_named(fd) && !is_own_pipe(&status).load(Relaxed) => {
            rig::unsupported(format_args!("opens the named pipe {}, which was made outside the run", name()));
        }
        _ => {}
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn openat(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    let fd = real::openat(folder, path, flags, mode);
    note_opened(fd, path);
    fd
}

#[unsafe(no_mangle)]
unsafe extern "C" fn openat64(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    openat(folder, path, flags, mode)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    openat(AT_FDCWD, path, flags, mode)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    open(path, flags, mode)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __open_2(path: *const c_char, flags: c_int) -> c_int {
    open(path, flags, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __open64_2(path: *const c_char, flags: c_int) -> c_int {
    open(path, flags, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> Any {
    let stream = real::fopen(path, mode);
    if !stream.is_null() {
        note_opened(libc::fileno(stream), path);
    }
    stream
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen64(path: *const c_char, mode: *const c_char) -> Any {
    fopen(path, mode)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mkfifoat(folder: c_int, path: *const c_char, mode: c_uint) -> c_int {
    let result = real::mkfifoat(folder, path, mode);
    if result == 0
        && let Some(status) = status(folder, CStr::from_ptr(path))
    {
        is_own_pipe(&status).store(true, Relaxed);
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mkfifo(path: *const c_char, mode: c_uint) -> c_int {
    mkfifoat(AT_FDCWD, path, mode)
}

rig::refuse!("which opens a terminal that works in real time": forkpty, getpt, openpty, posix_openpt);
