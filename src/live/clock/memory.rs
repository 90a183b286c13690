//! The memory that the rig shares with its programs, and the two other calls that have no safe form.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use super::layout::{SIGNAL, Shared};

/// What `/proc/PID/maps` calls the shared memory.
pub(super) const NAME: &str = "mqrig-clock";

/// The shim and the memory are files with no name on any disk. So they need no folder in which programs may be run,
/// and nothing is left of them if the rig is killed.
static SHIM: LazyLock<io::Result<File>> = LazyLock::new(|| {
    let mut file = File::from(memfd_create("mqrig-shim", MemfdFlags::CLOEXEC)?);
    file.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/shim.so")))?;
    Ok(file)
});

/// A mapping of one run's `Shared`.
pub(super) struct Memory {
    file: File,
    shared: *mut Shared,
}

/// Where another process of this user's can open the file.
fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

pub(super) fn shim_path() -> io::Result<String> {
    SHIM.as_ref().map(path_of).map_err(|error| io::Error::new(error.kind(), error.to_string()))
}

impl Memory {
    pub(super) fn new() -> io::Result<Self> {
        let file = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
        file.set_len(size_of::<Shared>() as u64)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let shared =
            unsafe { libc::mmap(null_mut(), size_of::<Shared>(), access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if shared == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { file, shared: shared.cast() })
        }
    }

    pub(super) fn path(&self) -> String {
        path_of(&self.file)
    }
}

impl Deref for Memory {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: the mapping is aligned to a page and lasts as long as `self`. `Shared` holds only atomics, which
        // other processes may change, and of which every pattern of bits that the shim writes is valid.
        unsafe { &*self.shared }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: no reference into the mapping outlives `self`.
        unsafe { libc::munmap(self.shared.cast(), size_of::<Shared>()) };
    }
}

/// Ends a thread's wait. Nothing happens if it has gone.
pub(super) fn signal(pid: i32, tid: i32) {
    // SAFETY: the call takes only numbers.
    unsafe {
        libc::syscall(libc::SYS_tgkill, libc::c_long::from(pid), libc::c_long::from(tid), libc::c_long::from(SIGNAL))
    };
}

/// For how long a process has run. `None` if it has gone.
pub(super) fn cpu_time_of_process(pid: i32) -> Option<Duration> {
    read_clock(!pid << 3 | 2)
}

/// Likewise, for one of the rig's own threads.
pub(super) fn cpu_time_of_thread(tid: i32) -> Option<Duration> {
    read_clock(!tid << 3 | 6)
}

/// The ids are those that `clock_getcpuclockid` and `pthread_getcpuclockid` give.
fn read_clock(id: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    let is_read = unsafe { libc::clock_gettime(id, &mut time) } == 0;
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
