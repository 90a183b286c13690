//! This process's tie to the rig: the memory that they share, and the notes that go through it.

use core::ffi::CStr;
use core::fmt::{self, Write};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicU64};

use super::layout::{Note, OWNERS, Shared, VARIABLE};
use super::libc::{self, c_char, keeping_errno, real};

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(null_mut());
static OWNER: AtomicU32 = AtomicU32::new(0);
static PID: AtomicI32 = AtomicI32::new(0);
static SEED: AtomicU64 = AtomicU64::new(0);

pub(super) unsafe fn shared() -> &'static Shared {
    match SHARED.load(Acquire).as_ref() {
        Some(shared) => shared,
        None => {
            keeping_errno(|| attach()).unwrap_or_else(|| abort("mqrig: this process cannot reach the rig's clock\n"))
        }
    }
}

/// The number of the service that this process belongs to.
pub(super) unsafe fn owner() -> u32 {
    shared();
    OWNER.load(Relaxed)
}

pub(super) unsafe fn seed() -> u64 {
    shared();
    SEED.load(Relaxed)
}

#[cold]
unsafe fn attach() -> Option<&'static Shared> {
    const READ_AND_WRITE: i32 = 2;
    const PROT_READ_WRITE: i32 = 3;
    const MAP_SHARED: i32 = 1;
    let mut fields = variable(VARIABLE)?.to_str().ok()?.splitn(3, ',');
    OWNER.store(fields.next()?.parse().ok().filter(|number| *number < OWNERS as u32)?, Relaxed);
    SEED.store(fields.next()?.parse().ok()?, Relaxed);
    let fd = real::openat(0, fields.next()?.as_ptr().cast(), READ_AND_WRITE, 0);
    let memory = libc::mmap(null_mut(), size_of::<Shared>(), PROT_READ_WRITE, MAP_SHARED, fd, 0);
    real::close(fd);
    if memory as isize == -1 {
        return None;
    }
    super::wait::catch_signal();
    SHARED.store(memory.cast(), Release);
    Some(&*memory.cast())
}

pub(super) unsafe fn variable(name: &CStr) -> Option<&'static CStr> {
    libc::getenv(name.as_ptr()).as_ref().map(|value| CStr::from_ptr(value))
}

pub(super) unsafe fn abort(message: &str) -> ! {
    real::write(2, message.as_ptr().cast(), message.len());
    libc::_exit(127)
}

/// In a PID namespace, the rig would take this process's number for another's.
pub(super) unsafe fn check_in() {
    const PR_GET_NAME: i32 = 16;
    let mut link = [0; 16];
    let length = libc::readlink(c"/proc/self".as_ptr(), link.as_mut_ptr(), link.len()).max(0) as usize;
    if str::from_utf8(&link[..length]).ok().and_then(|pid| pid.parse().ok()) != Some(libc::getpid()) {
        unsupported(format_args!("runs in a container"));
        libc::_exit(127);
    }
    PID.store(libc::getpid(), Relaxed);
    let mut name = [0; 16];
    libc::prctl(PR_GET_NAME, name.as_mut_ptr());
    post(Note::CHECKED_IN, &name);
}

/// A child of `vfork` has its parent's memory, and must leave what that says of files and timers alone.
pub(super) unsafe fn is_in_vfork() -> bool {
    libc::getpid() != PID.load(Relaxed)
}

/// A runtime that saw only the one core would start fewer threads, and a program might then behave otherwise.
#[unsafe(no_mangle)]
unsafe extern "C" fn sched_getaffinity(pid: i32, size: usize, cores: *mut u64) -> i32 {
    let result = real::sched_getaffinity(pid, size, cores);
    for (at, more) in shared().cores.iter().enumerate().take(if result == 0 { size / 8 } else { 0 }) {
        cores.add(at).write_unaligned(cores.add(at).read_unaligned() | more.load(Relaxed));
    }
    result
}

pub(super) unsafe fn unsupported(what: fmt::Arguments) {
    tell(Note::UNSUPPORTED, what);
}

/// Defines functions that fail, and end the run.
macro_rules! refuse {
    ($why:literal: $($name:ident),*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $name() -> core::ffi::c_int {
            super::rig::unsupported(format_args!("calls {}, {}", stringify!($name), $why));
            super::libc::fail(super::libc::EPERM)
        })*
    };
}
pub(super) use refuse;

pub(super) unsafe fn tell(kind: u32, words: fmt::Arguments) {
    let mut text = Text::new();
    let _ = text.write_fmt(words);
    post(kind, text.bytes());
}

/// If every note is taken, waits for the rig to read some.
pub(super) unsafe fn post(kind: u32, text: &[u8]) {
    let shared = shared();
    loop {
        for note in &shared.notes {
            if note.kind.compare_exchange(Note::FREE, Note::CLAIMED, Acquire, Relaxed).is_ok() {
                note.pid.store(libc::getpid(), Relaxed);
                note.owner.store(owner(), Relaxed);
                for (cell, byte) in note.text.iter().zip(text.iter().chain(&[0])) {
                    cell.store(*byte, Relaxed);
                }
                note.kind.store(kind, Release);
                shared.notes_posted.fetch_add(1, Release);
                return;
            }
        }
        libc::sched_yield();
    }
}

/// A C string in a buffer of a fixed size. What does not fit is left out.
pub(super) struct Text {
    buffer: [u8; 1024],
    length: usize,
}

impl Text {
    pub(super) const fn new() -> Self {
        Self { buffer: [0; 1024], length: 0 }
    }

    pub(super) fn of(pieces: &[&[u8]]) -> Self {
        let mut text = Self::new();
        for piece in pieces {
            text.push(piece);
        }
        text
    }

    fn push(&mut self, bytes: &[u8]) {
        let length = bytes.len().min(self.buffer.len() - 1 - self.length);
        self.buffer[self.length..][..length].copy_from_slice(&bytes[..length]);
        self.length += length;
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub(super) fn as_ptr(&self) -> *const c_char {
        self.buffer.as_ptr().cast()
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
